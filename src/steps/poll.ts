import { isDeepStrictEqual } from 'node:util';
import { tightestOf } from '../check/limit-log.js';
import type { Node } from '../cluster/node.js';
import { depths } from '../cluster/probes.js';
import { pollQueues, type QueueStatus } from '../cluster/queues.js';
import type { Leadership, Limits, SeenType } from '../history/events.js';
import { effectiveLimits } from '../rabbitmq/limits.js';
import { declarationOf } from '../scenario/declaration.js';
import type { Queue } from '../scenario/labels.js';
import type { StepContext } from './context.js';

export interface Poll {
  /** By label. */
  readonly queues: ReadonlyMap<string, QueueStatus>;
  readonly silent: readonly string[];
}

/** Asks each running node about the scenario's queues, and records who leads and which settings apply. With `among`, only those nodes are asked. */
export async function poll(context: StepContext, among?: readonly Node[]): Promise<Poll> {
  const { cluster, history, labels } = context;
  const asked = history.now();
  const { queues: found, silent } = await pollQueues(cluster, context.signal, undefined, among);
  const queues = new Map<string, QueueStatus>();
  const leaders: Record<string, Leadership> = {};
  for (const status of found) {
    const queue = labels.named(status.vhost, status.name);
    if (!queue) continue;
    queues.set(queue.label, status);
    if (status.type === 'quorum' && status.leader) leaders[queue.label] = { node: status.leader, term: status.term };
    recordDeadLettering(context, queue, status);
    recordLimits(context, queue, status);
    recordSettings(context, queue, status);
  }
  if (silent.length < cluster.running.length) recordTypes(context, queues);
  history.record({ type: 'survey', asked, leaders, silent: [...silent] });
  return { queues, silent };
}

function recordTypes({ labels, history, seenTypes }: StepContext, statuses: Poll['queues']): void {
  const queues: Partial<Record<SeenType, string[]>> = {};
  for (const { label } of labels.queues) {
    const status = statuses.get(label);
    const type = status?.type === 'classic' && 'ha-mode' in status.policy ? 'mirrored' : (status?.type ?? 'absent');
    if (seenTypes.get(label) === type) continue;
    seenTypes.set(label, type);
    queues[type] ??= [];
    queues[type].push(label);
  }
  if (Object.keys(queues).length > 0) history.record({ type: 'queueTypes', queues });
}

function recordLimits({ cluster: { plan }, judge, history }: StepContext, queue: Queue, status: QueueStatus): void {
  const versions = [plan.rabbitmq, ...Object.keys(plan.images.upgrades ?? {})];
  const limits = tightestOf(versions.map((version) => limitsOf(queue, status, version)));
  if (!isDeepStrictEqual(limits, judge.record?.queue(queue.label).limits.latest))
    history.record({ type: 'limits', queue: queue.label, limits, replaces: true });
}

function recordSettings({ judge, history }: StepContext, queue: Queue, { policy }: QueueStatus): void {
  const known = judge.record?.lossEvidence;
  const isMirrored = queue.type === 'classic' && 'ha-mode' in policy;
  const overflow = (policy.overflow ?? queue.arguments?.['x-overflow'] ?? null) as string | null;
  const strategy = queue.arguments?.['x-dead-letter-strategy'] ?? policy['dead-letter-strategy'];
  const isAtLeastOnce = queue.type === 'quorum' && strategy === 'at-least-once' && overflow === 'reject-publish';
  const isNews =
    (isMirrored && !known?.mirrored.has(queue.label)) ||
    (overflow && overflow !== known?.overflows.get(queue.label)) ||
    isAtLeastOnce !== (known?.atLeastOnce.has(queue.label) ?? false);
  if (isNews)
    history.record({
      type: 'settings',
      queue: queue.label,
      isMirrored,
      overflow,
      ...(isAtLeastOnce && { isAtLeastOnce }),
    });
}

/** An argument beats a policy, key by key. */
function recordDeadLettering(
  { labels, cluster, judge, history }: StepContext,
  queue: Queue,
  { policy }: QueueStatus,
): void {
  const args = declarationOf(queue, labels, cluster.nodes.length).arguments;
  const [exchange = null, routingKey = null] = ['dead-letter-exchange', 'dead-letter-routing-key'].map(
    (key) => (queue.type === 'stream' ? undefined : (args[`x-${key}`] ?? policy[key])) as string | undefined,
  );
  const known = judge.record?.routes.deadLetteringOf(queue.label);
  if (exchange === (known?.exchange ?? null) && routingKey === (known?.routingKey ?? null)) return;
  history.record({ type: 'deadLettering', queue: queue.label, exchange, routingKey });
}

function limitsOf({ type, arguments: args = {} }: Queue, { policy }: QueueStatus, version: string): Limits {
  const limits = effectiveLimits(type, args, policy, version);
  const { messageTtlMs: ttlMs, expiresMs, deliveryLimit, maxLength, maxLengthBytes: maxBytes } = limits;
  // A full queue that refuses new messages drops none that it confirmed.
  const all = { ttlMs, expiresMs, deliveryLimit, ...(limits.overflow === 'drop-head' && { maxLength, maxBytes }) };
  return Object.fromEntries(Object.entries(all).filter(([, limit]) => limit !== undefined));
}

/** The live count of each queue that can be counted now. A leader that was deposed and does not know it is ignored. */
export async function liveDepths(context: StepContext): Promise<Map<string, number>> {
  const all = [...(await context.cluster.askAll(depths, context.signal)).answers.values()]
    .flat()
    .sort((a, b) => a.term - b.term);
  const counts = new Map<string, number>();
  for (const { vhost, name, messages } of all) {
    const label = context.labels.named(vhost, name)?.label;
    if (label !== undefined && messages !== null) counts.set(label, messages);
    else if (label !== undefined) counts.delete(label);
  }
  return counts;
}
