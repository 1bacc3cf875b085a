import type { QueueCopy } from '../copy.js';
import type { PublishLog } from '../publish-log.js';
import type { LossCause } from '../result.js';

/** One message that was owed and did not turn up, in the queue where it was last known to be. */
export interface LostCopy {
  readonly inQueue: QueueCopy;
  readonly publishLog: PublishLog;
  readonly seq: number;
  /** A later message that was sent under the same id. When it was sent is not known. */
  readonly isRepeat?: true;
}

/** A number that the brokers gave. All the reasons with its `key` stand for no more copies than that, together. */
export interface Quota {
  readonly key: string;
  readonly most: number;
  /** The key of a larger number that includes this one. */
  readonly partOf?: string;
}

export interface Reason {
  readonly cause: LossCause;
  /** Completes "5 ...". */
  readonly why: string;
  /** The steps that bear on it. */
  readonly steps: readonly number[];
  readonly quota?: Quota | undefined;
  /** Nothing but its quota speaks for it. */
  readonly isWeak?: boolean;
}

/** These name no event that took the copy. */
export const UNEXPLAINED: readonly LossCause[] = ['unknown', 'unconfirmed'];

export function reason(cause: LossCause, why: string, ...steps: (number | null)[]): Reason {
  return { cause, why, steps: steps.filter((step) => step !== null) };
}
