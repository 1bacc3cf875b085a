// What a Compose project and a `docker run` are both told of the lab.
import { EnvironmentError } from '../../base/errors.js';
import { deadEnd, isAddress } from '../inherited.js';

/** The gateway's name, and so the broker's host in every container. */
export const GATEWAY = 'quorum-lab';
/** Where each container has the sandbox's volume. */
export const STATE_FOLDER = '/quorum-lab';

export interface Placing {
  /** The name of the sandbox's project, network and volume. */
  readonly id: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The lab's own URL. */
  readonly url: string;
  /** The variables that the lab adds to those that a container has. */
  variablesFor(own: Readonly<Record<string, string | null | undefined>>): Record<string, string>;
  /** The port in the URL that the lab calls, and the engine's port that stands in for it. */
  readonly http?: { readonly port: number; readonly published: number } | undefined;
}

/** Each is `[published, target]`, and both can be a range such as `4000-4002`. */
export function targetOf(port: number, mappings: readonly (readonly [string, string])[]): number | undefined {
  for (const [published, target] of mappings) {
    const [first = Number.NaN, last = first] = published.split('-').map(Number);
    if (port >= first && port <= last) return Number.parseInt(target, 10) + (target.includes('-') ? port - first : 0);
  }
  return undefined;
}

export function unpublished(port: number): EnvironmentError {
  return new EnvironmentError(`no container of the service publishes the port ${port}, at which the lab is to call it`);
}

export function amqpUrlIn(value: string): { host: string; query: string } | undefined {
  const [, host, query = ''] = /^(?:py)?amqps?:\/\/(?:[^/?]*@)?([^:/?]*)[^?]*(\?.*)?$/.exec(value) ?? [];
  return host === undefined ? undefined : { host, query };
}

/** The hosts that a variable's value may name. */
export function hostsIn(value: string): string[] {
  return value.replace(/[a-z+]+:\/\/([^@/\s]*@)?/gi, ' ').split(/[^\w.-]+/);
}

/**
 * What a container gets in place of its own value. A URL of one of `brokers`, which the lab stands in for, becomes the
 * lab's. Their bare names and ports lead to the gateway anyway, and any other broker's address is held back.
 */
export function redirected(name: string, value: string, brokers: readonly string[], url: string): string {
  const own = amqpUrlIn(value);
  if (own && brokers.includes(own.host)) return url + own.query;
  if (!isAddress(name, value) || /^\d+$/.test(value)) return value;
  return value.split(/[,;\s]+/).every((each) => isOneOf(each, brokers)) ? value : deadEnd(value);
}

/** An entry of a list of hosts, or a setting of a connection string that names no other host. */
function isOneOf(entry: string, brokers: readonly string[]): boolean {
  const [, key, value = entry] = /^([\w.-]+)=(.*)$/.exec(entry) ?? [];
  if (key !== undefined && !/(?<!v|virtual[-_]?)host|addr|ur[il]|server/i.test(key)) return true;
  const [host] = hostsIn(value).filter(Boolean);
  return host === undefined || brokers.includes(host);
}
