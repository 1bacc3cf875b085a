// What a queue's arguments and a policy's definition may hold, from rabbit_amqqueue, rabbit_policies and the
// capabilities of each queue type. An argument is its policy key with "x-" in front.
import type { QueueType } from '../../scenario/topology.js';
import { listed } from '../../words.js';
import { isFrom } from './versions.js';

interface Values {
  readonly wanted: string;
  accepts(value: unknown): boolean;
}

function whole(lowest: number, highest?: number): Values {
  return {
    wanted: `a whole number from ${lowest}${highest === undefined ? '' : ` to ${highest}`}, with no quotes`,
    accepts: (value) => Number.isInteger(value) && Number(value) >= lowest && Number(value) <= (highest ?? Infinity),
  };
}

function oneOf(...words: (string | boolean)[]): Values {
  const wanted = listed(
    words.map((word) => JSON.stringify(word)),
    'or',
  );
  return { wanted, accepts: (value) => words.some((word) => word === value) };
}

const TEXT: Values = { wanted: 'text', accepts: (value) => typeof value === 'string' };
const INTEGER: Values = { wanted: 'a whole number, with no quotes', accepts: Number.isInteger };
const ANYTHING: Values = { wanted: 'anything', accepts: () => true };
const AGE: Values = {
  wanted: 'an age such as "7D"',
  accepts: (value) => typeof value === 'string' && /^[1-9]\d*[YMDhms]$/.test(value),
};
const MIRRORS: Values = {
  wanted: 'a count from 1, or a list of nodes',
  accepts: (value) => whole(1).accepts(value) || Array.isArray(value),
};

export interface Key {
  readonly values: Values;
  /** The types that take it as an argument. The others refuse it. If absent, the broker ignores such an argument. */
  readonly argument?: readonly QueueType[];
  /** The types that a policy with this key can apply to. If absent, a policy cannot hold it. */
  readonly policy?: readonly QueueType[];
  /** An operator policy can hold it too. */
  readonly operator?: true;
  readonly since?: string;
  /** It belongs to a plugin. */
  readonly plugin?: true;
}

const ALL = ['classic', 'quorum', 'stream'] as const;
const QUEUES = ['classic', 'quorum'] as const;
const CLASSIC = ['classic'] as const;
const QUORUM = ['quorum'] as const;
const STREAM = ['stream'] as const;
const WHEN = oneOf('always', 'when-synced');
const LOCATORS = oneOf('client-local', 'balanced', 'random', 'least-leaders');

const KEYS = new Map<string, Key>(
  Object.entries({
    expires: { values: whole(1), argument: QUEUES, policy: QUEUES, operator: true },
    'message-ttl': { values: whole(0), argument: QUEUES, policy: QUEUES, operator: true },
    'max-length': { values: whole(0), argument: QUEUES, policy: QUEUES, operator: true },
    'max-length-bytes': { values: whole(0), argument: ALL, policy: ALL, operator: true },
    overflow: {
      values: oneOf('drop-head', 'reject-publish', 'reject-publish-dlx'),
      argument: QUEUES,
      policy: QUEUES,
      operator: true,
    },
    'dead-letter-exchange': { values: TEXT, argument: QUEUES, policy: QUEUES },
    'dead-letter-routing-key': { values: TEXT, argument: QUEUES, policy: QUEUES },
    'dead-letter-strategy': { values: oneOf('at-most-once', 'at-least-once'), argument: QUORUM, policy: QUORUM },
    'delivery-limit': { values: INTEGER, argument: QUORUM, policy: QUORUM, operator: true },
    'max-in-memory-length': { values: whole(0), argument: QUORUM, policy: QUORUM, operator: true },
    'max-in-memory-bytes': { values: whole(0), argument: QUORUM, policy: QUORUM, operator: true },
    'quorum-initial-group-size': { values: whole(1), argument: QUORUM },
    'target-group-size': { values: whole(1), policy: QUORUM, operator: true, since: '3.13' },
    'single-active-consumer': { values: oneOf(true, false), argument: QUEUES },
    'consumer-timeout': { values: whole(0), policy: ALL },
    'max-priority': { values: whole(0, 255), argument: CLASSIC },
    'queue-mode': { values: oneOf('default', 'lazy'), argument: CLASSIC, policy: CLASSIC },
    'queue-version': { values: whole(1, 2), argument: CLASSIC, policy: ALL, operator: true },
    'queue-master-locator': { values: TEXT, argument: CLASSIC, policy: CLASSIC, operator: true },
    'queue-leader-locator': { values: LOCATORS, argument: ALL, policy: ALL },
    'max-age': { values: AGE, argument: STREAM, policy: STREAM },
    'stream-max-segment-size-bytes': { values: whole(0, 3e9), argument: STREAM, policy: STREAM },
    'stream-filter-size-bytes': { values: whole(16, 255), policy: ALL, since: '3.13' },
    'initial-cluster-size': { values: whole(1), argument: STREAM, policy: STREAM },
    'alternate-exchange': { values: TEXT, policy: ALL },
    'ha-mode': { values: oneOf('all', 'exactly', 'nodes'), policy: CLASSIC, operator: true },
    'ha-params': { values: MIRRORS, policy: CLASSIC, operator: true },
    'ha-sync-mode': { values: oneOf('manual', 'automatic'), policy: CLASSIC, operator: true },
    'ha-sync-batch-size': { values: whole(1), policy: ALL },
    'ha-promote-on-shutdown': { values: WHEN, policy: CLASSIC },
    'ha-promote-on-failure': { values: WHEN, policy: CLASSIC },
    'consumer-disconnected-timeout': { values: whole(0), policy: ALL, since: '4.3' },
    'delayed-retry-type': { values: ANYTHING, policy: ALL, operator: true, since: '4.3' },
    'delayed-retry-min': { values: whole(0), policy: ALL, operator: true, since: '4.3' },
    'delayed-retry-max': { values: whole(0), policy: ALL, operator: true, since: '4.3' },
    'federation-upstream': { values: ANYTHING, policy: ALL, plugin: true },
    'federation-upstream-set': { values: ANYTHING, policy: ALL, plugin: true },
    'federation-upstream-pattern': { values: ANYTHING, policy: ALL, plugin: true },
    'shards-per-node': { values: ANYTHING, policy: ALL, plugin: true },
    'routing-key': { values: ANYTHING, policy: ALL, plugin: true },
  } satisfies Record<string, Key>),
);

export const POLICY_KEYS = [...KEYS].flatMap(([name, { policy }]) => (policy ? [name] : []));

export function keyOf(name: string, version: string): Key | undefined {
  const key = KEYS.get(name);
  if (key?.since !== undefined && !isFrom(version, key.since)) return undefined;
  if (name === 'queue-leader-locator' && !isFrom(version, '4.0')) {
    return { values: LOCATORS, argument: ['quorum', 'stream'], policy: ['quorum', 'stream'] };
  }
  return key;
}

export function isMirroring(name: string): boolean {
  return name.startsWith('ha-') && KEYS.has(name);
}
