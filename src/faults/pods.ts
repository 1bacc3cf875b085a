// Faults by which Kubernetes replaces a node's pod.

import { EnvironmentError } from '../base/errors.js';
import { AbortError, settleAll } from '../base/wait.js';
import type { Node } from '../cluster/node.js';
import type { PodEnding } from '../runtime/runtime.js';
import { type FaultContext, type FaultHandlers, type Injection, onAll, type Proof } from './handler.js';
import { hasNetworkFault } from './network.js';

class HeldBack extends AbortError {}

/** A new pod has a new address and no rules, so it would end a network fault and nobody would know. */
async function requireWholeNetwork({ fault }: Injection, { cluster }: FaultContext): Promise<void> {
  if (cluster.sidecars.balancer) throw new EnvironmentError(`the balancer would keep the old address after ${fault}`);
  if (await hasNetworkFault(cluster))
    throw new EnvironmentError(`${fault} would end a network fault unseen: first heal it, and start any lost machine`);
}

/** Under OrderedReady, no pod is made while an earlier one is not ready. */
function requireTurn(node: Node, { nodes: replaced }: Injection, { cluster }: FaultContext): void {
  const first = cluster.nodes
    .slice(0, cluster.nodes.indexOf(node))
    .find((each) => each.state !== 'running' && (each.crash !== undefined || !replaced.includes(each)));
  if (!first) return;
  const why = first.crash === undefined ? `is ${first.state}` : `gave up: ${first.crash}`;
  throw new HeldBack(`Kubernetes will not make its pod until ${first.name} is ready, and ${first.name} ${why}`);
}

async function replace(node: Node, ending: PodEnding, injection: Injection, context: FaultContext): Promise<Proof> {
  const { cluster, signal } = context;
  const ended = await node.endPod(ending, signal);
  try {
    const isOrdered = await node.pod.isOrdered();
    const made = await node.pod.awaitSuccessor(signal, () => isOrdered && requireTurn(node, injection, context));
    return `${ended}, ${made}, ${await cluster.boot(node, signal)}`;
  } catch (error) {
    if (!(error instanceof HeldBack)) throw error;
    node.crash = error.message;
    node.listeners.crash(node.name, error.message, '');
    return `${ended}, no new pod`;
  }
}

async function replaceAll(ending: PodEnding, injection: Injection, context: FaultContext): Promise<Proof> {
  await requireWholeNetwork(injection, context);
  // Under the operator a dead broker's container exits, and a budget counts its pod as unavailable at once.
  const dead = context.cluster.nodes.filter(
    (node) => ['down', 'destroyed'].includes(node.state) && !injection.nodes.includes(node),
  );
  await settleAll(dead.map(({ pod }) => pod.awaitUnready(context.signal)));
  return onAll(injection.nodes, (node) => replace(node, ending, injection, context));
}

/** Has the StatefulSet give one node a new pod with this image, and leaves its broker down. */
export async function rollOut(node: Node, image: string, injection: Injection, context: FaultContext): Promise<void> {
  const { cluster, signal } = context;
  if (cluster.running.length < cluster.nodes.length)
    throw new EnvironmentError('a rollout waits for every pod to be ready: first start them all');
  await requireWholeNetwork(injection, context);
  const above = cluster.nodes.slice(cluster.nodes.indexOf(node) + 1);
  for (const { name, machine } of above)
    if ((await machine.inspect()).imageId !== image)
      throw new EnvironmentError(`a rollout begins with the last pod: upgrade ${name} before ${node.name}`);
  try {
    // A new mark would make the pods above outdated again.
    await node.endPod({ by: 'rollout', image, ...(above.length === 0 && { id: injection.id }) }, signal);
    await node.pod.awaitSuccessor(signal, () => {});
  } finally {
    await node.pod.endRollout();
  }
}

export const podFaults: FaultHandlers<'evict' | 'deletePod' | 'rollout'> = {
  evict: { inject: (it, context) => replaceAll({ by: 'eviction' }, it, context) },
  deletePod: {
    inject: (it, context) => replaceAll({ by: 'deletion', withClaim: it.args.volume === 'new' }, it, context),
  },

  rollout: {
    async inject(it, context) {
      const { nodes, running } = context.cluster;
      if (running.length < nodes.length)
        throw new EnvironmentError('a rollout waits for every pod to be ready: first start them all');
      await requireWholeNetwork(it, context);
      const proofs: Proof[] = [];
      try {
        // Kubernetes begins with the last pod, and goes on when its successor is ready.
        for (const node of nodes.toReversed())
          proofs.push(await onAll([node], () => replace(node, { by: 'rollout', id: it.id }, it, context)));
      } finally {
        await nodes[0]?.pod.endRollout();
      }
      return proofs.join('; ');
    },
  },
};
