import type { Endpoint, Protocol } from '../scenario/endpoint.js';
import type { ClientProtocol } from '../scenario/protocols.js';
import { Session } from './amqp091/session.js';
import type { ClientDriver, ClientSession, SessionOptions } from './driver.js';

/** Each library but the first loads only when its protocol is used. */
const DRIVERS: Readonly<Record<ClientProtocol, () => Promise<{ default: ClientDriver }>>> = {
  amqp091: async () => ({ default: Session }),
  amqp10: () => import('./amqp10/driver.js'),
  mqtt: () => import('./mqtt/driver.js'),
  stream: () => import('./stream/driver.js'),
};

/** Loading one holds up the lab's clock for a moment, so a run does that before its first step. */
export async function loadDriver(protocol: Protocol): Promise<ClientDriver> {
  if (protocol === 'management') throw new Error('no driver speaks to the management API');
  return (await DRIVERS[protocol]()).default;
}

/** Opens a session with the driver of the endpoint's protocol. */
export async function connect(endpoint: Endpoint, options: SessionOptions): Promise<ClientSession> {
  return (await loadDriver(endpoint.protocol)).open(endpoint, options);
}
