import type { WireEvent } from '../history/wire.js';
import { type Endpoint, LOOPBACK } from '../scenario/endpoint.js';
import { Tap } from './amqp091/tap.js';
import type { Listener } from './amqp091/tapped-channel.js';
import { type Interposed, interpose, type ServerIdentity } from './interpose.js';

export interface TapOptions extends Pick<Listener, 'identities' | 'requestsIn' | 'shapes'> {
  /** With it, the clients speak TLS to the tap, and the tap none to the broker. */
  readonly tls?: ServerIdentity | undefined;
  /** Connections count from 1. */
  hear(connection: number, event: WireEvent): void;
}

export interface OpenTap extends Omit<Interposed, 'port'> {
  /** What a client dials in place of the tapped endpoints. */
  readonly endpoints: readonly Endpoint[];
}

/** Reads the traffic of whoever connects, on its way to each endpoint. */
export async function openTap(endpoints: readonly Endpoint[], { hear, tls, ...options }: TapOptions): Promise<OpenTap> {
  let connections = 0;
  const open = (endpoint: Endpoint): Promise<Interposed> => {
    const watch = (): Tap => {
      const connection = ++connections;
      return new Tap(endpoint.name, { ...options, hear: (event) => hear(connection, event) });
    };
    const refused = (why: string): void =>
      hear(++connections, { kind: 'refused', reason: `the TLS handshake failed (${why})` });
    return interpose(endpoint, watch, tls && { identity: tls, refused });
  };
  const all = await Promise.all(endpoints.map(open));
  return {
    endpoints: all.map(({ port }, index) => ({ ...(endpoints[index] as Endpoint), host: LOOPBACK, port })),
    drain: async () => void (await Promise.all(all.map((each) => each.drain()))),
    close: async () => void (await Promise.all(all.map((each) => each.close()))),
  };
}
