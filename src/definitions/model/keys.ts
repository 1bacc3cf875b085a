// What a queue's arguments and a policy's definition may hold, from rabbit_amqqueue, rabbit_policies and the
// capabilities of each queue type. An argument is its policy key with "x-" in front.

import { listed } from '../../base/formatting.js';
import { hasChange, type Since } from '../../rabbitmq/changes.js';
import type { QueueType } from '../../rabbitmq/queue-type.js';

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

const TEN_YEARS_MS = 315_360_000_000;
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
  /** What the broker checks an argument against, if not `values`. It goes without one that it cannot use. */
  readonly argumentValues?: Values;
  /** The types that take it as an argument. The others refuse it. If absent, the broker ignores such an argument. */
  readonly argument?: readonly QueueType[];
  /** The other types ignore the argument, and do not refuse it. */
  readonly isIgnoredByOthers?: boolean;
  /** The types that a policy with this key can apply to. If absent, a policy cannot hold it. */
  readonly policy?: readonly QueueType[];
  /** An operator policy can hold it too. */
  readonly operator?: boolean;
  /** The deprecated feature that it needs, which 4.3 denies by default. */
  readonly feature?: string;
  /** It belongs to a plugin. */
  readonly plugin?: true;
}

const ALL = ['classic', 'quorum', 'stream'] as const;
const QUEUES = ['classic', 'quorum'] as const;
const REPLICATED = ['quorum', 'stream'] as const;
const CLASSIC = ['classic'] as const;
const QUORUM = ['quorum'] as const;
const STREAM = ['stream'] as const;
const WHEN = oneOf('always', 'when-synced');
const LOCATORS = ['client-local', 'balanced', 'random', 'least-leaders'];

/** As they are in 3.12.0. */
const FIRST_KEYS = new Map<string, Key>(
  Object.entries({
    expires: {
      values: whole(1),
      argumentValues: whole(1, TEN_YEARS_MS),
      argument: QUEUES,
      policy: QUEUES,
      operator: true,
    },
    'message-ttl': {
      values: whole(0),
      argumentValues: whole(0, TEN_YEARS_MS),
      argument: QUEUES,
      policy: QUEUES,
      operator: true,
    },
    'max-length': { values: whole(0), argument: QUEUES, policy: QUEUES, operator: true },
    'max-length-bytes': { values: whole(0), argument: ALL, policy: ALL, operator: true },
    overflow: {
      values: oneOf('drop-head', 'reject-publish', 'reject-publish-dlx'),
      argument: QUEUES,
      policy: QUEUES,
    },
    'dead-letter-exchange': { values: TEXT, argument: QUEUES, policy: QUEUES },
    'dead-letter-routing-key': { values: TEXT, argument: QUEUES, policy: QUEUES },
    'dead-letter-strategy': { values: oneOf('at-most-once', 'at-least-once'), argument: QUORUM, policy: QUORUM },
    'delivery-limit': { values: whole(0), argumentValues: ANYTHING, argument: QUORUM, policy: QUORUM, operator: true },
    'max-in-memory-length': { values: whole(0), argument: QUORUM, policy: QUEUES, operator: true },
    'max-in-memory-bytes': { values: whole(0), argument: QUORUM, policy: QUEUES, operator: true },
    'quorum-initial-group-size': { values: whole(1), argument: QUORUM },
    'single-active-consumer': { values: oneOf(true, false), argument: QUEUES },
    'consumer-timeout': { values: whole(0), policy: ALL },
    'max-priority': { values: whole(0, 255), argument: CLASSIC },
    'queue-mode': { values: oneOf('default', 'lazy'), argument: CLASSIC, policy: CLASSIC },
    'queue-version': { values: whole(1, 2), argument: CLASSIC, policy: ALL },
    'queue-master-locator': {
      values: oneOf('min-masters', 'client-local', 'random'),
      argumentValues: ANYTHING,
      argument: CLASSIC,
      policy: CLASSIC,
    },
    'queue-leader-locator': { values: oneOf(...LOCATORS), argument: REPLICATED, policy: REPLICATED },
    'max-age': { values: AGE, argument: STREAM, policy: STREAM },
    'stream-max-segment-size-bytes': { values: whole(0, 3e9), argument: STREAM, policy: STREAM },
    'initial-cluster-size': { values: whole(1), argument: STREAM, policy: STREAM },
    'alternate-exchange': { values: TEXT, policy: ALL },
    'ha-mode': { values: oneOf('all', 'exactly', 'nodes'), policy: CLASSIC, operator: true },
    'ha-params': { values: MIRRORS, policy: CLASSIC, operator: true },
    'ha-sync-mode': { values: oneOf('manual', 'automatic'), policy: CLASSIC, operator: true },
    'ha-sync-batch-size': { values: whole(1), policy: ALL },
    'ha-promote-on-shutdown': { values: WHEN, policy: CLASSIC },
    'ha-promote-on-failure': { values: WHEN, policy: CLASSIC },
    'federation-upstream': { values: ANYTHING, policy: ALL, plugin: true },
    'federation-upstream-set': { values: ANYTHING, policy: ALL, plugin: true },
    'federation-upstream-pattern': { values: ANYTHING, policy: ALL, plugin: true },
    'shards-per-node': { values: ANYTHING, policy: ALL, plugin: true },
    'routing-key': { values: ANYTHING, policy: ALL, plugin: true },
  } satisfies Record<string, Key>),
);

/** Each row adds keys, or changes a part of them. */
const CHANGES: readonly (readonly [Since, Record<string, Partial<Key>>])[] = [
  [
    ['3.12.7'],
    {
      overflow: { operator: true },
      'queue-version': { operator: true },
      'max-in-memory-length': { policy: QUORUM },
      'max-in-memory-bytes': { policy: QUORUM },
    },
  ],
  [
    ['3.13'],
    {
      'target-group-size': { values: whole(1), policy: QUORUM, operator: true },
      'stream-filter-size-bytes': { values: whole(16, 255), argument: STREAM, isIgnoredByOthers: true, policy: ALL },
    },
  ],
  [
    ['4.0'],
    {
      'delivery-limit': { values: INTEGER },
      'queue-leader-locator': { argumentValues: oneOf(...LOCATORS, 'min-masters'), argument: ALL, policy: ALL },
      'queue-master-locator': {
        values: oneOf(...LOCATORS, 'min-masters'),
        operator: true,
        feature: 'queue_master_locator',
      },
    },
  ],
  [['4.2.7', '4.3.1'], { 'stream-filter-size-bytes': { isIgnoredByOthers: false } }],
  [
    ['4.3'],
    {
      'queue-mode': { argumentValues: ANYTHING },
      'queue-version': { argumentValues: { wanted: 'only 2, from RabbitMQ 4.3 on', accepts: (value) => value === 2 } },
      'consumer-disconnected-timeout': { values: whole(0), argumentValues: ANYTHING, argument: QUORUM, policy: ALL },
      'delayed-retry-type': {
        values: oneOf('all', 'failed', 'returned', 'disabled'),
        argumentValues: ANYTHING,
        argument: QUORUM,
      },
      'delayed-retry-min': { values: whole(1), argumentValues: ANYTHING, argument: QUORUM },
      'delayed-retry-max': { values: whole(1), argumentValues: ANYTHING, argument: QUORUM },
    },
  ],
  [
    ['4.3.1'],
    {
      'delayed-retry-type': { policy: ALL, operator: true },
      'delayed-retry-min': { policy: ALL, operator: true },
      'delayed-retry-max': { policy: ALL, operator: true },
    },
  ],
  [
    ['4.3.2'],
    {
      'consumer-timeout': { argument: QUORUM },
      'consumer-disconnected-timeout': { argumentValues: whole(0) },
    },
  ],
];

const byVersion = new Map<string, ReadonlyMap<string, Key>>();

function keysOf(version: string): ReadonlyMap<string, Key> {
  const known = byVersion.get(version);
  if (known) return known;
  const keys = new Map(FIRST_KEYS);
  for (const [, changes] of CHANGES.filter(([since]) => hasChange(version, since))) {
    for (const [name, change] of Object.entries(changes))
      keys.set(name, { values: ANYTHING, ...keys.get(name), ...change });
  }
  byVersion.set(version, keys);
  return keys;
}

export function policyKeys(version: string): string[] {
  return [...keysOf(version)].flatMap(([name, { policy }]) => (policy ? [name] : []));
}

export function keyOf(name: string, version: string): Key | undefined {
  return keysOf(version).get(name);
}

export function isMirroring(name: string): boolean {
  return name.startsWith('ha-') && FIRST_KEYS.has(name);
}
