import type { QueueType } from '../../scenario/topology.js';
import type { Conf } from '../read/conf.js';
import type { Named, Table, Vhost, WrittenQueue } from '../read/definitions.js';
import { keyOf } from './keys.js';
import { type ActivePolicy, type Match, match, merge, stricter } from './policies.js';
import { isPermitted, settingOf } from './settings.js';
import { isFrom } from './versions.js';

export interface Cluster {
  readonly version: string;
  readonly nodes: number;
  readonly metadataStore: 'khepri' | 'mnesia';
  readonly conf: Conf;
}

export interface DeadLettering {
  readonly exchange: string;
  /** Without one, a dead letter keeps the key that it came with. */
  readonly routingKey: string | undefined;
  readonly strategy: 'at-most-once' | 'at-least-once';
  /** At least once was asked for, and needs `overflow: reject-publish` too. */
  readonly hasFallenBack: boolean;
}

/** A queue as the broker would make it. */
export interface Queue extends Named {
  readonly type: QueueType;
  readonly typeFrom: 'argument' | 'vhost' | 'node' | 'default';
  /** A type that the file states where an import does not look. */
  readonly statedType: QueueType | undefined;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  /** How many nodes hold it. */
  readonly members: number;
  readonly arguments: Table;
  readonly policy: Match;
  readonly operatorPolicy: Match;
  readonly messageTtlMs: number | undefined;
  readonly expiresMs: number | undefined;
  readonly maxLength: number | undefined;
  readonly maxLengthBytes: number | undefined;
  readonly overflow: string;
  readonly deliveryLimit: number | undefined;
  readonly isLazy: boolean;
  readonly deadLettering: DeadLettering | undefined;
  /** Why the broker would not declare it. */
  readonly refusal: string | undefined;
}

const DEFAULT_DELIVERY_LIMIT = 20;
const TYPE_SOURCES = {
  argument: '"x-queue-type"',
  vhost: 'the "default_queue_type" of its vhost',
  node: 'the "default_queue_type" of rabbitmq.conf',
  default: 'its type',
} as const;
const AGE_MS = new Map(Object.entries({ Y: 31_536e6, M: 2592e6, D: 864e5, h: 36e5, m: 6e4, s: 1e3 }));

/** The broker also knows each type by its module's name. */
function typeNamed(name: unknown): QueueType | undefined {
  return (['classic', 'quorum', 'stream'] as const).find((type) => name === type || name === `rabbit_${type}_queue`);
}

function resolveType(queue: WrittenQueue, vhost: Vhost | undefined, conf: Conf): [unknown, Queue['typeFrom']] {
  const argument = queue.arguments['x-queue-type'];
  if (argument !== undefined && argument !== 'undefined') return [argument, 'argument'];
  // A default gives way to a queue that it cannot fit.
  if (!queue.durable || queue.autoDelete || queue.exclusive) return ['classic', 'default'];
  if (vhost?.defaultQueueType !== undefined) return [vhost.defaultQueueType, 'vhost'];
  const own = settingOf(conf, 'default_queue_type');
  return own === undefined ? ['classic', 'default'] : [own, 'node'];
}

function refusalOf(queue: WrittenQueue, type: QueueType, { version, conf }: Cluster): string | undefined {
  const kind = type === 'stream' ? 'a stream' : `a ${type} queue`;
  if (type !== 'classic' && !queue.durable) return `${kind} must be durable`;
  if (type !== 'classic' && queue.autoDelete) return `${kind} cannot be auto-delete`;
  if (!queue.durable && !isPermitted(conf, 'transient_nonexcl_queues', !isFrom(version, '4.3')))
    return 'a shared non-durable queue needs "deprecated_features.permit.transient_nonexcl_queues = true"';
  for (const [argument, value] of Object.entries(queue.arguments)) {
    if (value === null) return 'an argument is null';
    const key = argument.startsWith('x-') ? keyOf(argument.slice(2), version) : undefined;
    if (!key?.argument) continue;
    if (!key.argument.includes(type)) return `${kind} does not take "${argument}"`;
    // The broker does not check these two, and goes without what it cannot use.
    const isUnchecked = ['x-delivery-limit', 'x-queue-master-locator'].includes(argument);
    if (!isUnchecked && !key.values.accepts(value)) return `"${argument}" takes ${key.values.wanted}`;
  }
  if ('x-dead-letter-routing-key' in queue.arguments && !('x-dead-letter-exchange' in queue.arguments))
    return '"x-dead-letter-routing-key" needs "x-dead-letter-exchange" beside it';
  return undefined;
}

function membersOf(type: QueueType, args: Table, policy: Table, { conf, nodes }: Cluster): number {
  const count = (value: unknown): number | undefined => (Number(value) >= 1 ? Math.floor(Number(value)) : undefined);
  if (type === 'stream') return count(policy['initial-cluster-size'] ?? args['x-initial-cluster-size']) ?? nodes;
  if (type === 'classic') {
    const { 'ha-mode': mode, 'ha-params': params } = policy;
    return mode === 'all' ? nodes : (count(Array.isArray(params) ? params.length : params) ?? 1);
  }
  const initial =
    count(args['x-quorum-initial-group-size'] ?? settingOf(conf, 'quorum_queue.initial_cluster_size')) ?? 3;
  const growth = (key: string): unknown => settingOf(conf, `quorum_queue.continuous_membership_reconciliation.${key}`);
  const targets = growth('enabled') === 'true' ? [growth('target_group_size'), policy['target-group-size']] : [];
  return Math.max(initial, ...targets.map((target) => count(target) ?? 0));
}

export function resolveQueue(
  written: WrittenQueue,
  vhost: Vhost | undefined,
  policies: { readonly own: readonly ActivePolicy[]; readonly operator: readonly ActivePolicy[] },
  cluster: Cluster,
): Queue {
  const { version } = cluster;
  const { name, durable, autoDelete, arguments: args } = written;
  const [asked, typeFrom] = resolveType(written, vhost, cluster.conf);
  const type = typeNamed(asked) ?? 'classic';
  const policy = match(policies.own, name, type, version);
  const operatorPolicy = match(policies.operator, name, type, version);
  const definition = merge(policy.policy?.definition, operatorPolicy.policy?.definition);

  const given = new Map<string, unknown[]>();
  for (const [key, value] of Object.entries(args)) if (key.startsWith('x-')) given.set(key.slice(2), [value]);
  for (const [key, value] of Object.entries(definition)) given.set(key, [...(given.get(key) ?? []), value]);
  const texts = (key: string): string[] => given.get(key)?.filter((value) => typeof value === 'string') ?? [];
  const limit = (key: string): number | undefined => {
    const limits = given.get(key)?.filter((value) => typeof value === 'number') ?? [];
    if (type === 'stream' || (type === 'quorum' && key === 'expires' && !isFrom(version, '4.0'))) return limits.at(-1);
    return limits.length > 0 ? limits.reduce(stricter) : undefined;
  };
  // An argument beats a policy, but for a quorum queue's overflow and all of a stream's keys.
  const overflow = texts('overflow').at(type === 'quorum' ? -1 : 0) ?? 'drop-head';
  const age = texts('max-age').at(-1);
  const ageMs = age && Number.parseInt(age, 10) * (AGE_MS.get(age.slice(-1)) ?? 0);
  const deliveryLimit = limit('delivery-limit') ?? (isFrom(version, '4.0') ? DEFAULT_DELIVERY_LIMIT : -1);
  const [exchange] = texts('dead-letter-exchange');
  const wantsAtLeastOnce = type === 'quorum' && texts('dead-letter-strategy')[0] === 'at-least-once';

  return {
    vhost: written.vhost,
    name,
    type,
    typeFrom,
    statedType: typeNamed(written.type ?? (typeFrom === 'argument' || !durable ? undefined : vhost?.statedQueueType)),
    durable,
    autoDelete,
    members: Math.min(cluster.nodes, membersOf(type, args, definition, cluster)),
    arguments: args,
    policy,
    operatorPolicy,
    messageTtlMs: ageMs || limit('message-ttl'),
    expiresMs: limit('expires'),
    maxLength: limit('max-length'),
    maxLengthBytes: limit('max-length-bytes'),
    overflow: type === 'quorum' && overflow === 'reject-publish-dlx' ? 'drop-head' : overflow,
    deliveryLimit: type === 'quorum' && deliveryLimit >= 0 ? deliveryLimit : undefined,
    isLazy: texts('queue-mode')[0] === 'lazy',
    deadLettering:
      exchange === undefined
        ? undefined
        : {
            exchange,
            routingKey: texts('dead-letter-routing-key')[0],
            strategy: wantsAtLeastOnce && overflow === 'reject-publish' ? 'at-least-once' : 'at-most-once',
            hasFallenBack: wantsAtLeastOnce && overflow !== 'reject-publish',
          },
    refusal: typeNamed(asked)
      ? refusalOf(written, type, cluster)
      : `${TYPE_SOURCES[typeFrom]} is not classic, quorum or stream`,
  };
}

export function isMirrored({ type, members }: Pick<Queue, 'type' | 'members'>): boolean {
  return type === 'classic' && members > 1;
}

/** How many of its members can be lost while it goes on serving. */
export function tolerance({ type, members }: Pick<Queue, 'type' | 'members'>): number {
  return type === 'classic' ? members - 1 : Math.ceil(members / 2) - 1;
}

/** Such as "quorum queue of 3 members". */
export function kindOf(queue: Pick<Queue, 'type' | 'members' | 'durable' | 'autoDelete'>): string {
  const { type, members, durable, autoDelete } = queue;
  if (type !== 'classic')
    return `${type === 'quorum' ? 'quorum queue' : 'stream'} of ${members} member${members === 1 ? '' : 's'}`;
  const classic = `${durable ? 'durable' : 'non-durable'} ${autoDelete ? 'auto-delete ' : ''}classic queue`;
  return `${classic} ${members > 1 ? `mirrored on ${members} nodes` : 'on one node'}`;
}
