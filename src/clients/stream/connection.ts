// The library's Client pools its connections, cannot end one whose peer is silent, and lets the error of a handshake end
// the process. So the lab uses the Connection beneath it, which is why package.json names an exact version.
import type { Socket } from 'node:net';
import { Connection } from 'rabbitmq-stream-js-client/dist/connection.js';
import { NullLogger } from 'rabbitmq-stream-js-client/dist/logger.js';
import { HeartbeatRequest } from 'rabbitmq-stream-js-client/dist/requests/heartbeat_request.js';
import { messageOf } from '../../base/errors.js';
import type { Endpoint } from '../../scenario/endpoint.js';
import { HEARTBEAT_SECONDS } from '../base-session.js';
import { connectionName, type SessionOptions } from '../driver.js';
import { FrameSplitter, isDelivery, messagesIn, type StreamMessage } from './frames.js';

/** The library allocates this much for each request, and more as it needs it. */
const FIRST_BUFFER_BYTES = 1024;

export interface Dialled {
  readonly connection: Connection;
  readonly opened: Promise<unknown>;
  cut(): void;
}

interface Listeners {
  onChunk(messages: readonly StreamMessage[]): void;
  /** Hears whatever goes wrong, until `cut`. */
  onEnd(reason: string, isOwnError: boolean): void;
}

export function dial(
  { host, port, username, password }: Pick<Endpoint, 'host' | 'port' | 'username' | 'password'>,
  { name, vhost, heartbeatSeconds = HEARTBEAT_SECONDS }: SessionOptions,
  { onChunk, onEnd }: Listeners,
): Dialled {
  const params = { hostname: host, port, username, password, vhost, heartbeat: heartbeatSeconds };
  const naming = { connectionId: name, connectionName: connectionName(name) };
  const connection = Connection.create(
    { ...params, ...naming, bufferSizeSettings: { initialSize: FIRST_BUFFER_BYTES } },
    new NullLogger(),
  );
  const { socket, heartbeat } = connection as unknown as { socket: Socket; heartbeat: { start(): void } };
  let isCut = false;
  const end = (error: unknown, isOwnError = false): void => {
    if (!isCut)
      onEnd(typeof error === 'number' ? `the broker answered with the code ${error}` : messageOf(error), isOwnError);
  };
  // Its own heartbeat never gives up on a silent peer while messages are being sent.
  heartbeat.start = (): void => {};
  const opened = connection.start();
  const [greet] = socket.listeners('connect') as [() => Promise<unknown>];
  const [decode] = socket.listeners('data') as [(data: Buffer) => void];
  const frames = new FrameSplitter();
  socket.removeAllListeners('connect').on('connect', () => void (async () => greet())().catch(end));
  socket.removeAllListeners('data').on('data', (data: Buffer) => {
    try {
      for (const frame of frames.take(data)) {
        if (isDelivery(frame)) onChunk(messagesIn(frame));
        else decode(frame);
      }
    } catch (error) {
      end(error, true);
    }
  });
  const silence = setTimeout(() => end('no heartbeat came'), heartbeatSeconds * 2000);
  const beats = setInterval(() => connection.send(new HeartbeatRequest()).catch(end), heartbeatSeconds * 500);
  socket.setNoDelay().on('data', () => silence.refresh());
  socket.on('error', end).on('close', () => end('the connection was closed'));
  const cut = (): void => {
    isCut = true;
    clearTimeout(silence);
    clearInterval(beats);
    socket.destroy();
  };
  return { connection, opened, cut };
}
