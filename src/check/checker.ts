import type { Event } from '../history/events.js';
import type { Accounts } from './accounts.js';
import type { RunRecord } from './record.js';
import type { NotJudged, Result } from './result.js';
import type { Check } from './verdict.js';

/** A run whose history has been read to its end. */
export interface CompletedRun {
  readonly accounts: Accounts;
  /** Those of the checkers that come earlier in the list. */
  readonly figures: Result;
}

export interface Judgement {
  readonly checks: readonly Check[];
  readonly figures?: Partial<Result>;
  /** What it saw and did not judge. If that could change a verdict, one of `checks` must be inconclusive too. */
  readonly notJudged?: readonly NotJudged[];
}

/** Judges one side of a run. */
export interface Checker {
  /**
   * Gets each event after the record has taken it, and throws on one that cannot have happened. The millions of `sent`,
   * `confirmed` and `delivered` go to the record alone.
   */
  take?(event: Event): void;
  finish(run: CompletedRun): Judgement;
}

export type CheckerClass<Kind extends Checker = Checker> = new (record: RunRecord, find: FindChecker) => Kind;

/** Gives another checker of the same run. It cannot be called from a constructor. */
export type FindChecker = <Kind extends Checker>(kind: CheckerClass<Kind>) => Kind;
