import type { QueueType } from '../rabbitmq/queue-type.js';
import type { Cluster } from './cluster.js';
import type { Node } from './node.js';
import { type QueueView, queueViews } from './probes.js';

/** One queue, as all the nodes that answered see it. */
export interface QueueStatus {
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  /**
   * A classic queue's home. For a quorum queue, the node that says it leads in the highest term that any node knows. For
   * a stream, the node that most name, unless it says that its writer has not started.
   */
  readonly leader: string | undefined;
  /** That term, for a quorum queue. */
  readonly term: number;
  readonly members: readonly string[];
  readonly policy: QueueView['policy'];
  /** By node. */
  readonly views: ReadonlyMap<string, QueueView>;
}

export interface QueuePoll {
  readonly queues: readonly QueueStatus[];
  /** The running nodes that did not answer. */
  readonly silent: readonly string[];
}

/** A node that is cut off goes on naming the leader that it knew. */
function writerOf(cluster: Cluster, views: ReadonlyMap<string, QueueView>): string | undefined {
  const named = [...views.values()].flatMap(({ home }) => (home === null ? [] : cluster.nameOf(home)));
  const votesFor = (node: string): number => named.filter((each) => each === node).length;
  const [node] = named.toSorted((a, b) => votesFor(b) - votesFor(a));
  return node !== undefined && views.get(node)?.isWriter !== false ? node : undefined;
}

/** Asks each running node about every queue that it knows. With `among`, the others are not asked, and count as silent. */
export async function pollQueues(
  cluster: Cluster,
  signal: AbortSignal,
  ms?: number,
  among?: readonly Node[],
): Promise<QueuePoll> {
  const { running } = cluster;
  const asked = among && running.filter((node) => among.includes(node));
  const { answers, silent } = await cluster.askAll(queueViews, signal, ms, asked);
  const unasked = asked ? running.filter((node) => !asked.includes(node)) : [];
  const byQueue = new Map<string, Map<string, QueueView>>();
  for (const [node, views] of answers) {
    for (const view of views) {
      const key = JSON.stringify([view.vhost, view.name]);
      byQueue.set(key, (byQueue.get(key) ?? new Map()).set(node.name, view));
    }
  }
  const queues = [...byQueue.values()].map((views): QueueStatus => {
    const term = Math.max(...[...views.values()].map(({ raft }) => raft?.term ?? 0));
    const leading = [...views].find(([, { raft }]) => raft?.role === 'leader' && raft.term === term);
    // A policy counts where the queue runs, and a node that is cut off may not have heard of it.
    const atHome = [...views].find(
      ([node, { type, home }]) => type === 'classic' && home !== null && cluster.nameOf(home) === node,
    );
    const { vhost, name, type, policy, home, members } =
      (leading ?? atHome)?.[1] ?? ([...views.values()][0] as QueueView);
    const leader = {
      quorum: leading?.[0],
      stream: writerOf(cluster, views),
      classic: home === null ? undefined : cluster.nameOf(home),
    }[type];
    return { vhost, name, type, policy, term, leader, members: members.map((each) => cluster.nameOf(each)), views };
  });
  return { queues, silent: [...silent.keys(), ...unasked].map(({ name }) => name) };
}
