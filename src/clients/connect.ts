import type { Endpoint, Protocol } from '../base/endpoint.js';
import { Session } from './amqp091/session.js';
import type { ClientDriver, ClientSession, SessionOptions } from './driver.js';

/** Each library but the first loads only when its protocol is used. */
const DRIVERS: Readonly<Partial<Record<Protocol, () => Promise<ClientDriver>>>> = {
  amqp091: async () => Session,
  amqp10: async () => (await import('./amqp10/session.js')).Session,
  mqtt: async () => (await import('./mqtt/session.js')).Session,
  stream: async () => (await import('./stream/session.js')).Session,
};

/** Loading one holds up the lab's clock for a moment, so a run does that before its first step. */
export function loadDriver(protocol: Protocol): Promise<ClientDriver> {
  const load = DRIVERS[protocol];
  if (!load) throw new Error(`no client speaks ${protocol}`);
  return load();
}

/** Opens a session with the driver of the endpoint's protocol. */
export async function connect(endpoint: Endpoint, options: SessionOptions): Promise<ClientSession> {
  return (await loadDriver(endpoint.protocol)).open(endpoint, options);
}
