// Where a node listens, by the table of protocols, and how a client dials it.
import { type ClientProtocol, type PluginProtocol, PROTOCOL_NAMES, PROTOCOLS } from './protocols.js';

export type Protocol = ClientProtocol | 'management';

const LISTENERS = { ...PROTOCOLS, management: { port: 15672, scheme: 'http' } };

export function portOf(protocol: Protocol): number {
  return LISTENERS[protocol].port;
}

/** Protocols may share a port, as both versions of AMQP do. */
function portsOf(protocols: readonly Protocol[]): number[] {
  return [...new Set(protocols.map(portOf))];
}

/** Every port through which a client can publish or consume. */
export const CLIENT_PORTS = portsOf(PROTOCOL_NAMES);
/** Those that every node has. The others are published only if the plugin of one of them is enabled. */
export const BASIC_PORTS = portsOf([...PROTOCOL_NAMES.filter((name) => !PROTOCOLS[name].plugin), 'management']);
export const NODE_PORTS = [...new Set([...BASIC_PORTS, ...CLIENT_PORTS])];

/** The port on this machine's loopback for each protocol whose own port is published. */
export type PublishedPorts = Readonly<Partial<Record<Protocol, number>>> & { readonly amqp091: number };

/** `outer` has the port on this machine's loopback for each of `inner`. */
export function publishedAs(inner: readonly number[], outer: readonly number[]): PublishedPorts {
  const published = (Object.keys(LISTENERS) as Protocol[]).filter((each) => inner.includes(portOf(each)));
  return Object.fromEntries(published.map((each) => [each, outer[inner.indexOf(portOf(each))]])) as PublishedPorts;
}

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

export interface ConnectionUrls extends Readonly<Partial<Record<PluginProtocol, string>>> {
  readonly node: string;
  readonly amqp: string;
  readonly management: string;
}

export function urlOf({ protocol, username, password, host, port }: Endpoint): string {
  return `${LISTENERS[protocol].scheme}://${username}:${password}@${host}:${port}`;
}
