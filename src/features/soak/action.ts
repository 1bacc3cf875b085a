// What the parts of a soak share.
import type { Random } from '../../base/random.js';

/** For the queues that actions make. */
export const OWN_VHOST = 'quorum-lab-soak';
/** Long enough for a node that boots on a busy runner. A soak is after lost messages and clusters that never mend. */
export const PATIENCE = '3m';

export type SoakStep = Readonly<Record<string, unknown>> | 'heal';

/** One fault, as far as an action needs to know it. */
export interface Occasion {
  /** Counts the faults from 1. */
  readonly number: number;
  readonly nodes: number;
  /** One of the nodes that the fault hits. */
  readonly victim: string;
  /** A node that it spares, on which the operator works. */
  readonly spared: string;
  /** The queues with traffic, as a scenario defines them. */
  readonly queues: Readonly<Record<string, { type?: string; name?: string; vhost?: string; members?: unknown }>>;
  /** Those of them that have consumers. */
  readonly consumed: readonly string[];
  readonly random: Random;
}

export interface PlannedAction {
  /** Seconds that it usually takes. */
  readonly overhead: number;
  /** Queues of its own, which must also serve once the fault is over. */
  readonly queues?: Readonly<Record<string, object>>;
  /** Entries that its steps need in the scenario's sections. */
  readonly head?: Readonly<Partial<Record<'queues' | 'exchanges' | 'outcome', object>>>;
  readonly before?: readonly SoakStep[];
  readonly during: readonly SoakStep[];
  /** Once the cluster serves again. */
  readonly after?: readonly SoakStep[];
}

export function pick<T>(items: readonly T[], random: Random): T {
  return items[random(0, items.length - 1)] as T;
}
