// A place on loopback from which to watch a client's traffic. It changes no byte.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { createServer as createTlsServer, TLSSocket } from 'node:tls';
import { codeOf } from '../base/errors.js';
import { withDeadline } from '../base/wait.js';
import { LOOPBACK } from '../scenario/endpoint.js';

/** What a client has written by the time its broker is gone gets this long to be read, so that it is not missed. */
const LAST_BYTES_MS = 10;

const DRAIN_MS = 2000;

export type Side = 'client' | 'broker';

/** Watches one connection. It must not throw. */
export interface Watcher {
  data(from: Side, bytes: Buffer): void;
  /** This side was the first to end or reset the connection. The other may stay silent for long. */
  ended?(by: Side): void;
  /** Both sockets are closed. `by` is the side that ended the connection first. */
  closed(by: Side): void;
}

export interface Interposed {
  readonly port: number;
  /** For when the client is gone: passes on what it wrote last, and resets the connections that then are still open. */
  drain(): Promise<void>;
  /** Resets every connection, and takes no more. Both return once the watchers have heard of it. */
  close(): Promise<void>;
}

/** In PEM. */
export interface ServerIdentity {
  readonly cert: string;
  readonly key: string;
}

interface Tls {
  readonly identity: ServerIdentity;
  /** A client and the lab could not agree, for OpenSSL's reason. */
  refused(why: string): void;
}

function reset(socket: Socket): void {
  // A socket that has sent its FIN, or never connected, cannot send a reset, and Node sends none under TLS.
  if (socket instanceof TLSSocket || socket.connecting || socket.writableEnded || socket.destroyed) socket.destroy();
  else socket.resetAndDestroy();
}

/** An orderly end is passed on as one, and a reset as a reset. A side that stops reading holds up the other. */
function join(sockets: Readonly<Record<Side, Socket>>, watcher: Watcher): Promise<void> {
  let first: Side | undefined;
  const ends = (['client', 'broker'] as const).map((side) => {
    const [own, other] = [sockets[side], sockets[side === 'client' ? 'broker' : 'client']];
    own.pipe(other);
    own.on('data', (bytes: Buffer) => watcher.data(side, bytes));
    const ended = (): void => {
      if (first === undefined) watcher.ended?.(side);
      first ??= side;
    };
    own.on('end', ended);
    own.on('error', () => {
      ended();
      other.unpipe(own).resume();
      setTimeout(reset, LAST_BYTES_MS, other);
    });
    return new Promise((resolve) => own.on('close', resolve));
  });
  return Promise.all(ends).then(() => watcher.closed(first ?? 'client'));
}

export async function interpose(
  target: { host: string; port: number },
  watch: () => Watcher,
  tls?: Tls,
): Promise<Interposed> {
  const open = new Map<Promise<void>, Socket[]>();
  const options = { allowHalfOpen: true, noDelay: true };
  const accept = (client: Socket): void => {
    const broker = connect({ host: target.host, port: target.port, ...options });
    const closed = join({ client, broker }, watch());
    open.set(closed, [client, broker]);
    void closed.then(() => open.delete(closed));
  };
  const server = tls ? createTlsServer({ ...options, ...tls.identity }, accept) : createServer(options, accept);
  server.on('tlsClientError', (error: Error, client: Socket) => {
    client.destroy();
    // One that only looks whether the port is open has not been refused.
    const why = /^ERR_SSL_(.+)/.exec(codeOf(error) ?? '')?.[1];
    if (why) tls?.refused(why.toLowerCase().replaceAll('_', ' '));
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const resetAll = async (): Promise<void> => {
    for (const sockets of open.values()) sockets.forEach(reset);
    await Promise.all(open.keys());
  };
  return {
    port: (server.address() as AddressInfo).port,
    drain: () => withDeadline(Promise.all(open.keys()), { what: 'end', ms: DRAIN_MS }).then(resetAll, resetAll),
    close() {
      server.close();
      return resetAll();
    },
  };
}
