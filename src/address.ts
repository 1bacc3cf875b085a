/** Where a client reaches one node. The lab only ever talks to this machine's loopback. */
export interface Address {
  readonly node: string;
  readonly amqpPort: number;
  readonly managementPort: number;
  readonly username: string;
  readonly password: string;
}

export const LOOPBACK = '127.0.0.1';

export function urlsOf({
  node,
  amqpPort,
  managementPort,
  username,
  password,
}: Address): Record<'node' | 'amqp' | 'management', string> {
  const at = `${username}:${password}@${LOOPBACK}`;
  return { node, amqp: `amqp://${at}:${amqpPort}`, management: `http://${at}:${managementPort}` };
}
