// The fast way to publish, and the only place that knows rabbitmq-client's insides: package.json pins its version.
// Its own basicPublish takes a generator, a stream and four promises for each message, and a system call. At full speed
// that is more CPU than all the lab's recording, taken from the brokers that are being measured.
import type { Socket } from 'node:net';
import type { Channel, Connection } from 'rabbitmq-client';
import type { Envelope } from '../driver.js';

/** The library resolves it on an ack, and rejects it on a nack or when the channel closes. */
export interface Unconfirmed {
  resolve(): void;
  reject(error: unknown): void;
}

const [METHOD, HEADER, BODY] = [1, 2, 3];
const FRAME_END = 0xce;
/** A frame's type, channel and size, and its end. */
const FRAMING = 8;
const BASIC = 60;
const PUBLISH = 40;
const HAS_DELIVERY_MODE_AND_ID = 0x1080;
const HAS_PRIORITY = 0x0800;
const HAS_EXPIRATION = 0x0100;

/** One message as AMQP 0-9-1 frames: basic.publish, the content header, and the body in pieces. */
export function publishFrames(channel: number, envelope: Envelope, body: Buffer, frameMax: number): Buffer {
  const { exchange, routingKey, messageId, durable, mandatory, priority, expiration } = envelope;
  const methodSize = 9 + Buffer.byteLength(exchange) + Buffer.byteLength(routingKey);
  const headerSize =
    16 + Buffer.byteLength(messageId) + (priority === undefined ? 0 : 1) + (expiration ? 1 + expiration.length : 0);
  const piece = frameMax - FRAMING;
  const frames = 2 + Math.ceil(body.length / piece);
  const out = Buffer.allocUnsafe(frames * FRAMING + methodSize + headerSize + body.length);
  const begin = (type: number, size: number, at: number): number => {
    out[at + FRAMING - 1 + size] = FRAME_END;
    return out.writeUInt32BE(size, out.writeUInt16BE(channel, out.writeUInt8(type, at)));
  };
  const shortString = (text: string, at: number): number => {
    const length = out.write(text, at + 1);
    return out.writeUInt8(length, at) + length;
  };

  let at = out.writeUInt16BE(BASIC, begin(METHOD, methodSize, 0));
  at = out.writeUInt16BE(PUBLISH, at);
  at = shortString(exchange, out.writeUInt16BE(0, at));
  at = out.writeUInt8(Number(mandatory), shortString(routingKey, at));

  at = out.writeUInt16BE(BASIC, begin(HEADER, headerSize, at + 1));
  // The weight, which is unused, and the upper half of the body's size.
  at = out.writeUInt32BE(body.length, out.writeUIntBE(0, at, 6));
  at = out.writeUInt16BE(
    HAS_DELIVERY_MODE_AND_ID | (priority === undefined ? 0 : HAS_PRIORITY) | (expiration ? HAS_EXPIRATION : 0),
    at,
  );
  at = out.writeUInt8(durable ? 2 : 1, at);
  if (priority !== undefined) at = out.writeUInt8(priority, at);
  if (expiration) at = shortString(expiration, at);
  at = shortString(messageId, at);

  for (let from = 0; from < body.length; from += piece) {
    const to = Math.min(body.length, from + piece);
    at = begin(BODY, to - from, at + 1);
    at += body.copy(out, at, from, to);
  }
  return out;
}

interface Insides {
  connection: { _socket: Socket; _state: { frameMax: number } };
  channel: { id: number; _state: { deliveryCount: number; unconfirmed: Map<number, Unconfirmed> } };
}

/** The socket under an open channel. */
export class Wire {
  readonly #connection: Insides['connection'];
  readonly #channel: Insides['channel'];
  #isGathering = false;

  constructor(connection: Connection, channel: Channel) {
    this.#connection = connection as unknown as Insides['connection'];
    this.#channel = channel as unknown as Insides['channel'];
  }

  /** What is written in this turn of the event loop leaves together. */
  gather(): void {
    if (this.#isGathering) return;
    this.#isGathering = true;
    const socket = this.#connection._socket;
    socket.cork();
    setImmediate(() => {
      this.#isGathering = false;
      socket.uncork();
    });
  }

  /** For a channel in confirm mode that publishes in no other way. The caller bounds what is in flight. */
  publish(envelope: Envelope, body: Buffer, unconfirmed: Unconfirmed): void {
    const { id, _state: channel } = this.#channel;
    const frames = publishFrames(id, envelope, body, this.#connection._state.frameMax);
    channel.unconfirmed.set(channel.deliveryCount++, unconfirmed);
    this.#connection._socket.write(frames);
  }
}
