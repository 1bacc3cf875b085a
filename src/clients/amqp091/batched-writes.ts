import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { getDefaultHighWaterMark, setDefaultHighWaterMark } from 'node:stream';

const NEW_SOCKET = 'net.client.socket';
/** Room for the frames around a body. */
const FRAMES_BYTES = 1024;
/** A socket's high-water mark from Node 22 on. Node 20 has a quarter of it. */
const BATCH_BYTES = 65_536;

/**
 * Sends the publishes of one turn together. The library makes a system call and a packet for each, which costs the lab
 * and the broker more than all the recording does. It does not hand out its socket, but Node announces each new one.
 */
export class BatchedWrites {
  #socket: Socket | undefined;
  #isHolding = false;

  /** Calls `connect`, and takes the socket that it opens. */
  of<T>(connect: () => T): T {
    const take = (message: unknown): void => {
      this.#socket = (message as { socket: Socket }).socket;
    };
    const usual = getDefaultHighWaterMark(false);
    subscribe(NEW_SOCKET, take);
    setDefaultHighWaterMark(false, BATCH_BYTES);
    try {
      return connect();
    } finally {
      setDefaultHighWaterMark(false, usual);
      unsubscribe(NEW_SOCKET, take);
    }
  }

  /** Call before a publish. A batch stays below the socket's high-water mark, so that it never makes the library wait. */
  hold(bytes: number): void {
    const socket = this.#socket;
    if (!socket) return;
    if (socket.writableLength + bytes + FRAMES_BYTES >= socket.writableHighWaterMark) this.#release();
    if (this.#isHolding || bytes + FRAMES_BYTES >= socket.writableHighWaterMark) return;
    this.#isHolding = true;
    socket.cork();
    setImmediate(() => this.#release());
  }

  #release(): void {
    if (this.#isHolding) this.#socket?.uncork();
    this.#isHolding = false;
  }
}
