/** The ports on which a node listens. Those of the plugins are published only if one of the two is enabled. */
export const PORTS = { amqp091: 5672, management: 15672, mqtt: 1883, stream: 5552 } as const;
export type Listener = keyof typeof PORTS;
export const LISTENERS = Object.keys(PORTS) as Listener[];
export const BASIC_LISTENERS: readonly Listener[] = ['amqp091', 'management'];

/** Both versions of AMQP share a port. */
export type Protocol = Listener | 'amqp10';

/** The lab only ever talks to this machine's loopback. */
export const LOOPBACK = '127.0.0.1';

/** What `via` calls the cluster's load balancer, and the name of its endpoint. */
export const BALANCER = 'balancer';

/** An address that a client can dial. */
export interface Endpoint {
  /** What a scenario calls it in `via`. */
  readonly name: string;
  readonly protocol: Protocol;
  readonly host: string;
  readonly port: number;
  /** The nodes that a connection to it can reach. */
  readonly nodes: readonly string[];
  readonly username: string;
  readonly password: string;
}

export interface NodeUrls {
  readonly node: string;
  readonly amqp: string;
  readonly management: string;
  readonly mqtt?: string;
  readonly stream?: string;
}

const SCHEMES: Readonly<Record<Protocol, string>> = {
  amqp091: 'amqp',
  amqp10: 'amqp',
  management: 'http',
  mqtt: 'mqtt',
  stream: 'rabbitmq-stream',
};

export function urlOf({ protocol, username, password, host, port }: Endpoint): string {
  return `${SCHEMES[protocol]}://${username}:${password}@${host}:${port}`;
}
