import { settleAll, waitFor } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { topology } from '../cluster/probes.js';
import { LIKE_KINDS, type Like } from '../definitions/like.js';

/** One request must be answered within a minute, and each quorum queue takes an election. */
const BATCH = 50;

/** For a cluster that has formed: a quorum queue gets members only on the nodes that there are when it is declared. */
export async function importLike(cluster: Cluster, like: Like, signal: AbortSignal): Promise<void> {
  const endpoint = cluster.endpoint(cluster.nodes[0] as Node, 'management');
  const management = new Management(endpoint, signal);
  for (const kind of LIKE_KINDS) {
    const entries = like.topology[kind];
    for (let at = 0; at < entries.length; at += BATCH)
      await management.importDefinitions(JSON.stringify({ [kind]: entries.slice(at, at + BATCH) }));
  }
  const everything = { user: endpoint.username, configure: '.*', write: '.*', read: '.*' };
  const permissions = like.topology.vhosts.map(({ name }) => ({ vhost: name, ...everything }));
  await management.importDefinitions(JSON.stringify({ permissions }));
  const isEverywhere = async (): Promise<boolean> => {
    const seen = await settleAll(cluster.nodes.map((node) => topology(node, signal)));
    const sizes = new Set(seen.map(({ exchanges, bindings }) => `${exchanges.length} ${bindings.length}`));
    return sizes.size === 1 && seen.every(({ queues }) => queues.length >= like.topology.queues.length);
  };
  await waitFor(isEverywhere, { what: 'sign that every node has the definitions', ms: 60_000, signal });
}
