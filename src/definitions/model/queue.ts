import type { Conf } from '../../base/conf.js';
import type { FieldTable } from '../../base/field-table.js';
import { type EffectiveLimits, effectiveLimits } from '../../rabbitmq/limits.js';
import type { QueueType } from '../../rabbitmq/queue-type.js';
import type { Named, Written } from '../../rabbitmq/resources.js';
import type { Vhost, WrittenQueue } from '../read/definitions.js';
import { keyOf } from './keys.js';
import { type ActivePolicy, type Match, match, merge } from './policies.js';
import { denialOf, settingOf } from './settings.js';

export interface AuditedCluster {
  readonly version: string;
  readonly nodes: number;
  readonly metadataStore: 'khepri' | 'mnesia';
  readonly conf: Conf;
  /** Undefined if no file says which are enabled. */
  readonly plugins?: readonly string[] | undefined;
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
export interface ResolvedQueue extends Named, Written, EffectiveLimits {
  readonly type: QueueType;
  readonly typeFrom: 'argument' | 'vhost' | 'node' | 'default';
  /** A type that the file states where an import does not look. */
  readonly statedType: QueueType | undefined;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  /** How many nodes hold it. */
  readonly members: number;
  readonly arguments: FieldTable;
  readonly policy: Match;
  readonly operatorPolicy: Match;
  readonly isLazy: boolean;
  /** It asks for an overflow that its type does not have. */
  readonly isOverflowIgnored: boolean;
  readonly deadLettering: DeadLettering | undefined;
  /** Why the broker would not declare it. */
  readonly refusal: string | undefined;
}

const TYPE_SOURCES = {
  argument: '"x-queue-type"',
  vhost: 'the "default_queue_type" of its vhost',
  node: 'the "default_queue_type" of rabbitmq.conf',
  default: 'its type',
} as const;

/** By its short name, or by that of its module, such as `rabbit_quorum_queue`. Only rabbitmq.conf may have the latter. */
export function typeNamed(name: unknown): QueueType | undefined {
  return (['classic', 'quorum', 'stream'] as const).find((type) => name === type || name === `rabbit_${type}_queue`);
}

function resolveType(queue: WrittenQueue, vhost: Vhost | undefined, conf: Conf): [unknown, ResolvedQueue['typeFrom']] {
  const argument = queue.arguments['x-queue-type'];
  if (argument !== undefined && argument !== 'undefined') return [argument, 'argument'];
  // A default gives way to a queue that it cannot fit.
  if (!queue.durable || queue.autoDelete || queue.exclusive) return ['classic', 'default'];
  if (vhost?.defaultQueueType !== undefined) return [vhost.defaultQueueType, 'vhost'];
  const own = settingOf(conf, 'default_queue_type');
  return own === undefined ? ['classic', 'default'] : [own, 'node'];
}

function refusalOf(queue: WrittenQueue, type: QueueType, { version, conf }: AuditedCluster): string | undefined {
  const kind = type === 'stream' ? 'a stream' : `a ${type} queue`;
  if (type !== 'classic' && !queue.durable) return `${kind} must be durable`;
  if (type !== 'classic' && queue.autoDelete) return `${kind} cannot be auto-delete`;
  if (settingOf(conf, `queue_types.${type}.enabled`) === 'false') return `rabbitmq.conf turns off its type, ${type}`;
  const transient = !queue.durable && denialOf('transient_nonexcl_queues', version, conf);
  if (transient) return `a shared non-durable queue ${transient}`;
  for (const [argument, value] of Object.entries(queue.arguments)) {
    if (value === null) return 'an argument is null';
    const key = argument.startsWith('x-') ? keyOf(argument.slice(2), version) : undefined;
    if (!key?.argument || (key.isIgnoredByOthers && !key.argument.includes(type))) continue;
    if (!key.argument.includes(type)) return `${kind} does not take "${argument}"`;
    const { accepts, wanted } = key.argumentValues ?? key.values;
    if (!accepts(value)) return `"${argument}" takes ${wanted}`;
    const denial = key.feature && denialOf(key.feature, version, conf);
    if (denial) return `"${argument}" ${denial}`;
  }
  if ('x-dead-letter-routing-key' in queue.arguments && !('x-dead-letter-exchange' in queue.arguments))
    return '"x-dead-letter-routing-key" needs "x-dead-letter-exchange" beside it';
  return undefined;
}

function membersOf(type: QueueType, args: FieldTable, policy: FieldTable, { conf, nodes }: AuditedCluster): number {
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
  cluster: AuditedCluster,
): ResolvedQueue {
  const { version } = cluster;
  const { name, durable, autoDelete, arguments: args } = written;
  const [asked, typeFrom] = resolveType(written, vhost, cluster.conf);
  const type = typeNamed(asked) ?? 'classic';
  const policy = match(policies.own, name, type, version);
  const operatorPolicy = match(policies.operator, name, type, version);
  const definition = merge(policy.policy?.definition, operatorPolicy.policy?.definition);

  const limits = effectiveLimits(type, args, definition, version);
  // For these keys an argument beats a policy.
  const text = (key: string): string | undefined =>
    [args[`x-${key}`], definition[key]].find((value) => typeof value === 'string');
  const exchange = text('dead-letter-exchange');
  const wantsAtLeastOnce = type === 'quorum' && text('dead-letter-strategy') === 'at-least-once';

  return {
    vhost: written.vhost,
    at: written.at,
    name,
    type,
    typeFrom,
    statedType: typeNamed(written.type ?? (typeFrom === 'argument' || !durable ? undefined : vhost?.statedQueueType)),
    durable,
    autoDelete,
    members: written.live?.members ?? Math.min(cluster.nodes, membersOf(type, args, definition, cluster)),
    arguments: args,
    policy,
    operatorPolicy,
    ...limits,
    isOverflowIgnored: type === 'quorum' && (definition.overflow ?? args['x-overflow']) === 'reject-publish-dlx',
    isLazy: text('queue-mode') === 'lazy',
    deadLettering:
      exchange === undefined
        ? undefined
        : {
            exchange,
            routingKey: text('dead-letter-routing-key'),
            strategy: wantsAtLeastOnce && limits.overflow === 'reject-publish' ? 'at-least-once' : 'at-most-once',
            hasFallenBack: wantsAtLeastOnce && limits.overflow !== 'reject-publish',
          },
    refusal:
      written.live?.rabbitmq === version
        ? undefined
        : typeNamed(asked) && (asked === type || typeFrom === 'node')
          ? refusalOf(written, type, cluster)
          : `${TYPE_SOURCES[typeFrom]} is not classic, quorum or stream`,
  };
}

export function isMirrored({ type, members }: Pick<ResolvedQueue, 'type' | 'members'>): boolean {
  return type === 'classic' && members > 1;
}

/** How many of its members can be lost while it goes on serving. */
export function tolerance({ type, members }: Pick<ResolvedQueue, 'type' | 'members'>): number {
  return type === 'classic' ? members - 1 : Math.ceil(members / 2) - 1;
}

/** Such as "quorum queue of 3 members". */
export function queueKindOf(queue: Pick<ResolvedQueue, 'type' | 'members' | 'durable' | 'autoDelete'>): string {
  const { type, members, durable, autoDelete } = queue;
  if (type !== 'classic')
    return `${type === 'quorum' ? 'quorum queue' : 'stream'} of ${members} member${members === 1 ? '' : 's'}`;
  const classic = `${durable ? 'durable' : 'non-durable'} ${autoDelete ? 'auto-delete ' : ''}classic queue`;
  return `${classic} ${members > 1 ? `mirrored on ${members} nodes` : 'on one node'}`;
}
