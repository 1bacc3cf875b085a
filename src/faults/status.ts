import type { Cluster } from '../cluster/cluster.js';
import { pollQueues, type QueueStatus } from '../cluster/queues.js';
import type { QueueType } from '../scenario/topology.js';
import { settleAll } from '../wait.js';
import { isCut } from './firewall.js';
import type { Injector } from './injector.js';
import type { Fault, NodeState } from './table.js';

export interface QueueLeader {
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  /** The node that says it leads, or a classic queue's node. Null if no running node says so. */
  readonly leader: string | null;
  /** Whether that node runs and reaches a majority of the queue's members. One that is cut off still calls itself leader. */
  readonly hasMajority: boolean;
}

export interface ClusterStatus {
  readonly cluster: string;
  readonly nodes: readonly { readonly node: string; readonly state: NodeState; readonly faults: readonly Fault[] }[];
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

/** Each queue that a running node knows. Every node is asked about itself, so this needs no majority. */
export async function leadersOf(cluster: Cluster, signal: AbortSignal): Promise<QueueLeader[]> {
  const { queues } = await pollQueues(cluster, signal);
  return settleAll(
    queues.map(async (queue) => {
      const { vhost, name, type, leader = null } = queue;
      return { vhost, name, type, leader, hasMajority: await hasMajority(cluster, queue) };
    }),
  );
}

/** The cluster as it is now, whichever process made it so. */
export async function statusOf(cluster: Cluster, injector: Injector, signal: AbortSignal): Promise<ClusterStatus> {
  await cluster.refresh();
  const [nodes, queues] = await Promise.all([
    settleAll(
      cluster.nodes.map(async (node) => ({
        node: node.name,
        state: node.state,
        faults: await injector.faultsOn(node),
      })),
    ),
    leadersOf(cluster, signal),
  ]);
  return { cluster: cluster.id, nodes, queues };
}
