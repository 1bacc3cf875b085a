import { type AuditedCluster, isMirrored, type ResolvedQueue, tolerance } from './queue.js';
import { settingOf } from './settings.js';

export const PREDICTED_FAULTS = ['restart', 'nodeLoss', 'majorityLoss', 'powerCut'] as const;
export type PredictedFault = (typeof PREDICTED_FAULTS)[number] | 'upgrade';

/** `at-risk` depends on timing or placement, so either outcome bears it out. */
export type MessagePrediction = 'kept' | 'lost' | 'at-risk';

/** What a fault does to a queue and its confirmed messages, if the nodes come back with their disks. */
export interface Prediction {
  readonly queue: 'kept' | 'gone' | 'at-risk';
  readonly persistent: MessagePrediction;
  readonly transient: MessagePrediction;
  /** For the clients of the other nodes. Null if the fault takes every node. */
  readonly service: 'continues' | 'stops' | 'at-risk' | null;
}

/** How many nodes the fault takes at once. The queue is taken to be on those, as far as it can be. */
export function nodesHit(fault: PredictedFault, nodes: number): number {
  if (fault === 'nodeLoss' || fault === 'upgrade') return 1;
  return fault === 'majorityLoss' ? Math.floor(nodes / 2) + 1 : nodes;
}

/** For an upgrade, give the queue as it will be afterwards: mirrors are given up before one to 4.x. */
export function predictionOf(
  queue: ResolvedQueue,
  fault: PredictedFault,
  { nodes, metadataStore, conf }: AuditedCluster,
): Prediction {
  const hit = nodesHit(fault, nodes);
  const pauses = metadataStore === 'mnesia' && settingOf(conf, 'cluster_partition_handling') === 'pause_minority';
  const isPaused = pauses && nodes - hit <= nodes / 2;
  const serves = hit <= tolerance(queue) && !isPaused;
  const service = hit >= nodes || fault === 'upgrade' ? null : serves ? 'continues' : 'stops';

  const kept: Prediction = { queue: 'kept', persistent: 'kept', transient: 'kept', service };
  if (queue.type === 'quorum') return kept;
  // Only a quorum queue waits for an fsync before it confirms.
  const written = fault === 'powerCut' ? 'at-risk' : 'kept';
  if (queue.type === 'stream') return { queue: 'kept', persistent: written, transient: written, service };
  if (isMirrored(queue) && hit < nodes) {
    if (serves && fault !== 'upgrade') return kept;
    // Which nodes hold the mirrors is the broker's choice, and it may promote a new, empty one as the others die.
    const chance = { persistent: 'at-risk', transient: 'at-risk' } as const;
    return {
      ...chance,
      queue: queue.durable ? 'kept' : 'at-risk',
      service: service && (isPaused ? 'stops' : 'at-risk'),
    };
  }
  if (!queue.durable) return { queue: 'gone', persistent: 'lost', transient: 'lost', service };
  return { queue: 'kept', persistent: written, transient: 'lost', service };
}
