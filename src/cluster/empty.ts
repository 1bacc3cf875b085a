import { settleAll, waitFor } from '../base/wait.js';
import { deleteVhosts } from './actions.js';
import type { Cluster } from './cluster.js';
import { Management } from './management.js';
import type { Node } from './node.js';
import { counters, topology } from './probes.js';
import { awaitReady } from './ready.js';

/** Leaves a whole cluster with one empty vhost, as a new one has, and returns once every node agrees. */
export async function emptyCluster(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const first = cluster.nodes[0] as Node;
  await deleteVhosts(first, signal);
  await new Management(cluster.endpoint(first, 'management'), signal).createVhost('/');
  const isEmpty = async (): Promise<boolean> => {
    const seen = await settleAll(cluster.nodes.map((node) => topology(node, signal)));
    return seen.every(({ queues, bindings }) => queues.length + bindings.length === 0);
  };
  await Promise.all([
    waitFor(isEmpty, { what: 'empty cluster', ms: 30_000, signal }),
    awaitReady(cluster, signal, () => {}),
  ]);
  await settleAll(cluster.nodes.map(async (node) => (node.countedBefore = await counters(node, signal))));
}
