import type { Node } from '../cluster/node.js';
import { depths, type QueueView, queueViews } from '../cluster/probes.js';
import type { Leadership, Limits } from '../history/events.js';
import { declarationOf } from '../scenario/declaration.js';
import type { Queue } from '../scenario/labels.js';
import { effectiveLimits } from '../scenario/limits.js';
import type { Lab } from './lab.js';

/** Asks every running node the same question. A node that does not answer is left out. */
export async function askAll<T>(
  lab: Lab,
  probe: (node: Node, signal: AbortSignal) => Promise<T>,
): Promise<Map<Node, T>> {
  const nodes = lab.cluster.running;
  const answers = await Promise.allSettled(nodes.map((node) => probe(node, lab.signal)));
  lab.signal.throwIfAborted();
  return new Map(
    answers.flatMap((answer, i) => (answer.status === 'fulfilled' ? [[nodes[i] as Node, answer.value]] : [])),
  );
}

/** One queue, as all the nodes that answered see it. */
export interface Sighting {
  /** A classic queue's home. For a quorum queue, the node that says it leads in the highest term that any node knows. */
  readonly leader: string | undefined;
  readonly members: readonly string[];
  readonly views: ReadonlyMap<string, QueueView>;
}

export interface Survey {
  readonly queues: ReadonlyMap<string, Sighting>;
  readonly silent: readonly string[];
}

/** Asks each running node about the scenario's queues, and records who leads and which limits apply. */
export async function survey(lab: Lab): Promise<Survey> {
  const { cluster, history, labels } = lab;
  const asked = history.now();
  const answers = await askAll(lab, queueViews);
  const byQueue = new Map<Queue, Map<string, QueueView>>();
  for (const [node, views] of answers) {
    for (const view of views) {
      const queue = labels.named(view.vhost, view.name);
      if (queue) byQueue.set(queue, (byQueue.get(queue) ?? new Map()).set(node.name, view));
    }
  }

  const versions = [cluster.plan.rabbitmq, ...Object.keys(cluster.plan.images.upgrades ?? {})];
  const queues = new Map<string, Sighting>();
  const leaders: Record<string, Leadership> = {};
  for (const [queue, views] of byQueue) {
    const term = Math.max(...[...views.values()].map(({ raft }) => raft?.term ?? 0));
    const leading = [...views].find(([, { raft }]) => raft?.role === 'leader' && raft.term === term);
    const view = leading?.[1] ?? ([...views.values()][0] as QueueView);
    if (leading) leaders[queue.label] = { node: leading[0], term };
    const home = view.home === null ? undefined : cluster.nameOf(view.home);
    const members = view.members.map((hostname) => cluster.nameOf(hostname));
    queues.set(queue.label, { leader: view.type === 'quorum' ? leading?.[0] : home, members, views });

    recordDeadLettering(lab, queue, view);
    for (const version of versions) {
      const limits = limitsOf(queue, view, version);
      const known = lab.judge.record?.queue(queue.label).limits ?? {};
      const isTighter = Object.entries(limits).some(([key, limit]) => limit < (known[key as keyof Limits] ?? Infinity));
      if (isTighter) history.record({ type: 'limits', queue: queue.label, limits });
    }
  }
  const silent = cluster.running.filter((node) => !answers.has(node)).map(({ name }) => name);
  const missing = answers.size > 0 ? labels.queues.map(({ label }) => label).filter((label) => !queues.has(label)) : [];
  history.record({ type: 'survey', asked, leaders, silent, ...(missing.length > 0 && { missing }) });
  return { queues, silent };
}

/** An argument beats a policy, key by key. */
function recordDeadLettering({ labels, cluster, judge, history }: Lab, queue: Queue, { policy }: QueueView): void {
  const args = declarationOf(queue, labels, cluster.nodes.length).arguments;
  const [exchange = null, routingKey = null] = ['dead-letter-exchange', 'dead-letter-routing-key'].map(
    (key) => (queue.type === 'stream' ? undefined : (args[`x-${key}`] ?? policy[key])) as string | undefined,
  );
  const known = judge.record?.routes.deadLetteringOf(queue.label);
  if (exchange === (known?.exchange ?? null) && routingKey === (known?.routingKey ?? null)) return;
  history.record({ type: 'deadLettering', queue: queue.label, exchange, routingKey });
}

function limitsOf({ type, arguments: args = {} }: Queue, { policy }: QueueView, version: string): Limits {
  const limits = effectiveLimits(type, args, policy, version);
  const { messageTtlMs: ttlMs, expiresMs, deliveryLimit, maxLength, maxLengthBytes: maxBytes } = limits;
  // A full queue that refuses new messages drops none that it confirmed.
  const all = { ttlMs, expiresMs, deliveryLimit, ...(limits.overflow === 'drop-head' && { maxLength, maxBytes }) };
  return Object.fromEntries(Object.entries(all).filter(([, limit]) => limit !== undefined));
}

/** The live count of each queue that can be counted now. A leader that was deposed and does not know it is ignored. */
export async function liveDepths(lab: Lab): Promise<Map<string, number>> {
  const all = [...(await askAll(lab, depths)).values()].flat().sort((a, b) => a.term - b.term);
  const counts = new Map<string, number>();
  for (const { vhost, name, messages } of all) {
    const label = lab.labels.named(vhost, name)?.label;
    if (label !== undefined && messages !== null) counts.set(label, messages);
    else if (label !== undefined) counts.delete(label);
  }
  return counts;
}
