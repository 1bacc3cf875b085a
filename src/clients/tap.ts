import type { WireEvent } from '../history/wire.js';
import { type Endpoint, LOOPBACK } from '../scenario/endpoint.js';
import { Tap } from './amqp091/tap.js';
import type { Listener } from './amqp091/tapped-channel.js';
import { type Interposed, interpose } from './interpose.js';

export interface TapOptions extends Pick<Listener, 'identities' | 'requestsIn'> {
  /** Connections count from 1. */
  hear(connection: number, event: WireEvent): void;
}

export interface OpenTap extends Omit<Interposed, 'port'> {
  /** What a client dials in place of the tapped endpoint. */
  readonly endpoint: Endpoint;
}

/** Reads the traffic of whoever connects, on its way to the endpoint. */
export async function openTap(endpoint: Endpoint, { hear, ...options }: TapOptions): Promise<OpenTap> {
  let connections = 0;
  const { port, ...ways } = await interpose(endpoint, () => {
    const connection = ++connections;
    return new Tap(endpoint.name, { ...options, hear: (event) => hear(connection, event) });
  });
  return { endpoint: { ...endpoint, host: LOOPBACK, port }, ...ways };
}
