import { Management } from '../broker/management.js';
import { deleteVhosts } from '../cluster/actions.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Node } from '../cluster/node.js';
import { topology } from '../cluster/probes.js';
import { together, waitFor } from '../wait.js';
import { awaitReady } from './ready.js';

/** Leaves a whole cluster with one empty vhost, as a new one has, and returns once every node agrees. */
export async function emptyCluster(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const first = cluster.nodes[0] as Node;
  await deleteVhosts(first, signal);
  await new Management(cluster.access(first), signal).createVhost('/');
  const isEmpty = async (): Promise<boolean> => {
    const seen = await together(cluster.nodes.map((node) => topology(node, signal)));
    return seen.every(({ queues, bindings }) => queues.length + bindings.length === 0);
  };
  await Promise.all([
    waitFor(isEmpty, { what: 'empty cluster', ms: 30_000, signal }),
    awaitReady(cluster, signal, () => {}),
  ]);
}
