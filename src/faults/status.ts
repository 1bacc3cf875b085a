import { settleAll } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import { undisturbed } from '../cluster/pausing.js';
import { pollQueues, type QueueStatus } from '../cluster/queues.js';
import { ANSWER_MS, withTimeLimit } from '../cluster/within.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import type { Fault, NodeState } from '../scenario/faults.js';
import { isCut } from './firewall.js';
import type { Injector } from './injector.js';

export interface QueueLeader {
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  /** The node that says it leads, or a classic queue's node. Null if no running node says so. */
  readonly leader: string | null;
  /** A quorum queue's Raft term, or 0. */
  readonly term: number;
  readonly members: readonly string[];
  /** Whether that node runs and reaches a majority of the queue's members. One that is cut off still calls itself leader. */
  readonly hasMajority: boolean;
}

export interface NodeStatus {
  readonly node: string;
  readonly state: NodeState;
  readonly faults: readonly Fault[];
  /** Its broker has booted, and answered in time. Otherwise the faults that live in the broker are not known. */
  readonly answers: boolean;
}

export interface ClusterStatus {
  readonly cluster: string;
  readonly nodes: readonly NodeStatus[];
  readonly queues: readonly QueueLeader[];
}

async function hasMajority(cluster: Cluster, { leader, members, views }: QueueStatus): Promise<boolean> {
  const own = views.get(leader ?? '');
  if (leader === undefined || own === undefined) return false;
  if (own.type === 'stream' && own.home !== cluster.node(leader).hostname) return false;
  const inTerm = members.filter((member) => views.has(member) && views.get(member)?.raft?.term === own.raft?.term);
  const [from, peers] = [
    cluster.node(leader),
    inTerm.filter((member) => member !== leader).map((name) => cluster.node(name)),
  ];
  const cuts = await settleAll(peers.map((to) => settleAll([isCut(from, to), isCut(to, from)])));
  return 1 + cuts.filter((ways) => !ways.includes(true)).length > members.length / 2;
}

function leadersAmong(cluster: Cluster, queues: readonly QueueStatus[]): Promise<QueueLeader[]> {
  return settleAll(
    queues.map(async (queue) => {
      const { vhost, name, type, leader = null, term, members } = queue;
      return { vhost, name, type, leader, term, members, hasMajority: await hasMajority(cluster, queue) };
    }),
  );
}

/** Each queue that a running node knows. Every node is asked about itself, so this needs no majority. */
export async function leadersOf(cluster: Cluster, signal: AbortSignal): Promise<QueueLeader[]> {
  const { queues } = await undisturbed(cluster, signal, () => pollQueues(cluster, signal));
  return leadersAmong(cluster, queues);
}

/** The cluster as it is now, whichever process made it so. */
export function statusOf(cluster: Cluster, injector: Injector, signal: AbortSignal): Promise<ClusterStatus> {
  return undisturbed(cluster, signal, () => readStatus(cluster, injector, signal));
}

async function readStatus(cluster: Cluster, injector: Injector, signal: AbortSignal): Promise<ClusterStatus> {
  await cluster.refresh();
  const [faults, { queues, silent }] = await Promise.all([
    withTimeLimit(ANSWER_MS, signal, (soon) =>
      settleAll(cluster.nodes.map((node) => injector.faultsOn(node, undefined, { signal: soon }))),
    ),
    pollQueues(cluster, signal, ANSWER_MS),
  ]);
  const nodes = cluster.nodes.map(({ name, state }, index) => ({
    node: name,
    state,
    faults: faults[index] ?? [],
    answers: state === 'running' && !silent.includes(name),
  }));
  return { cluster: cluster.id, nodes, queues: await leadersAmong(cluster, queues) };
}
