import type { EventOf } from '../../history/events.js';
import type { ExportEntry } from '../../history/readings.js';
import type { FindChecker } from '../checker.js';
import type { RunRecord } from '../record.js';

/** An `expect` step as it stands at `now`. */
export interface Context {
  readonly record: RunRecord;
  readonly find: FindChecker;
  readonly begunAt: number;
  readonly now: number;
  /** What `via` resolved to. */
  readonly via: readonly string[] | undefined;
  /** Each quorum queue's commit index, as first read in this step. */
  readonly goals: ReadonlyMap<string, number>;
  /** What each backup of the definitions held, by its name. */
  readonly exports: ReadonlyMap<string, readonly ExportEntry[]>;
  /** The latest reading taken for this step. */
  readonly reading: EventOf<'reading'> | undefined;
}
