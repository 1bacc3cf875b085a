import type { Check } from '../check/verdict.js';
import type { SetUp } from '../runtime/set-up.js';

export interface Snapshot {
  readonly nodes: readonly { readonly name: string; readonly state: string }[];
  readonly queues: readonly { readonly key: string; confirmed: number; refused: number; delivered: number }[];
  /** How far a long step has come, such as "300 of 2,000 queues declared". */
  readonly count?: string | undefined;
}

/** How a run tells whoever watches what it is doing. */
export interface Progress extends SetUp {
  /** A new phase or step has begun. */
  phase(text: string): void;
  check(check: Check): void;
  /** Where the live counts can be read, until this is called again with undefined. */
  watch(snapshot: (() => Snapshot) | undefined): void;
}
