import { setMaxListeners } from 'node:events';
import { AbortError, DeadlineError, settleAll, waitFor } from '../base/wait.js';
import { connect } from '../clients/connect.js';
import type { Cluster } from './cluster.js';
import type { Node } from './node.js';
import { type Health, probeHealth } from './probes.js';

export const BOOT_MS = 180_000;
/** By default a node waits five minutes for its peers before it gives up. */
const GIVE_UP_MS = 360_000;

async function tryConnecting(cluster: Cluster, node: Node, signal: AbortSignal): Promise<void> {
  await (await connect(cluster.endpoint(node), { name: 'probe', vhost: '/', signal })).close();
}

/** What keeps this node from being one with its peers, by its own account. */
export function flawIn({ name }: Node, { sees, partitionedFrom }: Health, peers: readonly Node[]): string | undefined {
  const unseen = peers.filter(({ hostname }) => !sees.includes(hostname));
  if (unseen.length > 0) return `${name} does not see ${unseen.map((peer) => peer.name).join(', ')}`;
  return partitionedFrom.length > 0 ? `${name} is partitioned from ${partitionedFrom.join(', ')}` : undefined;
}

/**
 * Waits until each running node takes an AMQP connection and sees every other. An open port means nothing: Docker's
 * proxy accepts connections for a dead broker. A broker that exits ends the wait at once, with its own reason.
 */
export async function awaitReady(
  cluster: Cluster,
  signal: AbortSignal,
  onReady: (node: Node, rabbitmq: string) => void,
): Promise<Health[]> {
  const nodes = cluster.running;
  const stillBooting = new AbortController();
  const either = AbortSignal.any([signal, stillBooting.signal]);
  setMaxListeners(0, either);
  const serving = new Set<Node>();
  const attempts = new Map<Node, { at: number; answer: Promise<void> }>();
  const probe = async (node: Node): Promise<Health> => {
    const dead = nodes.find(({ crash }) => crash !== undefined);
    if (dead) throw new AbortError(`${dead.name} did not boot: ${dead.crash}`);
    // Each refused connection takes CPU from the boot, so they are rare until the log shows a listener.
    if (!serving.has(node)) {
      const last = attempts.get(node);
      const isDue = !last || node.mayListen || performance.now() - last.at >= 1000;
      const attempt = isDue ? { at: performance.now(), answer: tryConnecting(cluster, node, either) } : last;
      attempts.set(node, attempt);
      await attempt.answer;
    }
    serving.add(node);
    // Asking costs CPU that the others need to boot, and until they serve the answer is known.
    if (serving.size < nodes.length)
      throw new Error(`${nodes.find((each) => !serving.has(each))?.name} takes no connection`);
    const state = await probeHealth(node, either);
    const peers = cluster.peersOf(node, nodes);
    if (!flawIn(node, state, cluster.peersOf(node))) node.wasEmptied = false;
    // Whether such a node has joined is for the check of the cluster's health to say.
    const flaw =
      !cluster.mayBeAlone(node) &&
      flawIn(
        node,
        state,
        peers.filter((peer) => !cluster.mayBeAlone(peer)),
      );
    if (flaw) throw new Error(flaw);
    return state;
  };
  try {
    return await Promise.all(
      nodes.map(async (node) => {
        const state = await waitFor(() => probe(node), {
          what: `sign that ${node.name} is ready`,
          ms: BOOT_MS,
          signal: either,
        });
        cluster.metadataStore = state.metadataStore;
        cluster.rabbitmq = state.rabbitmq;
        if (!node.isReady) onReady(node, state.rabbitmq);
        node.isReady = true;
        node.isDamaged = false;
        return state;
      }),
    );
  } finally {
    stillBooting.abort();
  }
}

/** For nodes whose boot may fail: waits until each has exited or takes a connection, or has had its time. */
export async function watchBoots(
  cluster: Cluster,
  nodes: readonly Node[],
  signal: AbortSignal,
  onBooted: (node: Node) => void,
): Promise<void> {
  await settleAll(
    nodes.map(async (node) => {
      const isOver = async (): Promise<true> => {
        if (node.crash !== undefined) return true;
        await tryConnecting(cluster, node, signal);
        node.mayFailBoot = false;
        onBooted(node);
        return true;
      };
      await waitFor(isOver, { what: `end of ${node.name}'s boot`, ms: GIVE_UP_MS, every: 500, signal }).catch(
        (error) => {
          if (!(error instanceof DeadlineError)) throw error;
        },
      );
    }),
  );
}
