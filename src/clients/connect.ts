import type { Endpoint, Protocol } from '../endpoint.js';
import { Session } from './amqp091/session.js';
import type { ClientDriver, ClientSession, SessionOptions } from './driver.js';

const DRIVERS: Readonly<Partial<Record<Protocol, ClientDriver>>> = { amqp091: { connect: Session.open } };

/** Opens a session with the driver of the endpoint's protocol. */
export function connect(endpoint: Endpoint, options: SessionOptions): Promise<ClientSession> {
  const driver = DRIVERS[endpoint.protocol];
  if (!driver) throw new Error(`no client speaks ${endpoint.protocol}`);
  return driver.connect(endpoint, options);
}
