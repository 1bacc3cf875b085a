// Who can hear whom, given the faults that are in force.

import { settleAll } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Node } from '../cluster/node.js';
import { isCut } from './firewall.js';

/** The node itself, and the running peers that it can talk to. A cut in one direction stops TCP in both. */
export async function reachOf(cluster: Cluster, node: Node): Promise<Node[]> {
  const peers = cluster.peersOf(node, cluster.running);
  const isApart = async (peer: Node): Promise<boolean> =>
    peer !== node && (await settleAll([isCut(node, peer), isCut(peer, node)])).includes(true);
  const apart = await settleAll(peers.map(isApart));
  return peers.filter((_, index) => !apart[index]);
}
