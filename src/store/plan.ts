import type { Skipped } from '../check/result.js';
import type { Scenario } from '../scenario/schema.js';
import type { Settings } from '../scenario/sweep.js';
import type { Shard } from './index-file.js';

export interface PlannedRun {
  /** With its version filled in. */
  readonly scenario: Scenario & { readonly cluster: { readonly rabbitmq: string } };
  /** The values of what the scenario sweeps. */
  readonly variant: Settings;
  readonly seed: number;
  /** May hold `{version}`. */
  readonly image: string | undefined;
  /** What to call its folder, unless that is taken. */
  readonly slug: string;
  /** The command that repeats this run alone. It is empty if the scenario is in no file. */
  readonly command: string;
}

export interface Plan {
  readonly runs: readonly PlannedRun[];
  readonly skipped: readonly Skipped[];
  readonly shard?: Shard;
}
