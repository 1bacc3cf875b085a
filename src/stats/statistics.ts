import { type Result, ranAsWritten } from '../check/result.js';
import type { Fault } from '../scenario/faults.js';
import { collect, distinct, groupsOf, lossesOf, machineOf, stallKey, stallsOf } from './measures.js';
import { boundAfterNone, type Spread, spreadOf } from './samples.js';

export interface StallStatistics extends Spread {
  readonly step: number;
  /** Null if the step is no fault. Then only the runs with a long stall are counted. */
  readonly fault: Fault | null;
  readonly verb: string;
  readonly queue: string;
  readonly runs: number;
  /** If any never ended, the figures are lower bounds, and there is no interval and no percentile. */
  readonly unended: number;
}

export interface LossStatistics {
  readonly queue: string;
  /** Those in which the queue could be read. */
  readonly runs: number;
  readonly unreadRuns: number;
  readonly runsWithLoss: number;
  readonly claimed: number;
  readonly lost: number;
  /** With no loss: the highest chance, at 95 % confidence, that one more such run loses something. */
  readonly chancePerRunAtMost: number | null;
}

/** The repeats of one scenario on one version. */
export interface Statistics {
  readonly scenario: string;
  readonly variant: Result['variant'];
  readonly rabbitmq: string;
  /** Set if runs of this name were made in several ways, such as with and without `--set`: this group's command. */
  readonly command?: string;
  /** They ran on a cluster that `up` left. */
  readonly reused?: true;
  /** They shared the machine, with this many runs at a time. */
  readonly jobs?: number;
  readonly runs: number;
  /** Runs that broke off. They are in none of the figures, except that a loss in one still counts. */
  readonly leftOut: number;
  /** With more than one, the spread of the stalls includes the machines' differences. */
  readonly machines: number;
  readonly stalls: readonly StallStatistics[];
  readonly losses: readonly LossStatistics[];
}

function stallStatistics(runs: readonly Result[]): StallStatistics[] {
  return collect(runs.flatMap(stallsOf), stallKey)
    .map((alike) => {
      const { step, fault, verb, queue } = alike[0];
      const unended = alike.filter(({ ended }) => !ended).length;
      const isOfLongest = fault === null && alike.length < runs.length;
      const spread = spreadOf(alike.map(({ ms }) => ms));
      return {
        step,
        fault,
        verb,
        queue,
        runs: alike.length,
        unended,
        ...spread,
        ...((unended > 0 || isOfLongest) && { interval: null, percentiles: {} }),
      };
    })
    .sort((a, b) => a.step - b.step);
}

function lossStatistics(runs: readonly Result[]): LossStatistics[] {
  const losses = runs.flatMap((run) => lossesOf(run).filter(({ lost }) => ranAsWritten(run) || lost));
  return collect(losses, ({ queue }) => queue).map((alike) => {
    const read = alike.filter(({ lost }) => lost !== null);
    const runsWithLoss = read.filter(({ lost }) => lost !== 0).length;
    return {
      queue: alike[0].queue,
      runs: read.length,
      unreadRuns: alike.length - read.length,
      runsWithLoss,
      claimed: read.reduce((sum, { claimed }) => sum + claimed, 0),
      lost: read.reduce((sum, { lost }) => sum + (lost ?? 0), 0),
      chancePerRunAtMost: runsWithLoss === 0 && read.length === alike.length ? boundAfterNone(read.length) : null,
    };
  });
}

function commandOf({ environment: { command = '', reused, jobs } }: Result): string {
  return command.replace(/ --seed \d+/, '') + (reused ? ' --cluster NAME' : '') + (jobs ? ` --jobs ${jobs}` : '');
}

/** One entry for each experiment that ran more than once. Another file or `--set` makes another experiment. */
export function statisticsOf(all: readonly Result[]): Statistics[] {
  return groupsOf(distinct(all))
    .flatMap(({ runs, rabbitmq }) =>
      collect(runs, commandOf).map((alike) => ({ runs: alike, rabbitmq, isApart: alike.length < runs.length })),
    )
    .filter(({ runs }) => runs.length > 1)
    .map(({ runs, rabbitmq, isApart }) => {
      const { scenario, variant } = runs[0];
      const whole = runs.filter(ranAsWritten);
      return {
        scenario,
        variant,
        rabbitmq,
        ...(isApart && { command: commandOf(runs[0]) }),
        ...(runs[0].environment.reused && { reused: true as const }),
        ...(runs[0].environment.jobs && { jobs: runs[0].environment.jobs }),
        runs: runs.length,
        leftOut: runs.length - whole.length,
        machines: new Set(whole.map(machineOf)).size,
        stalls: stallStatistics(whole),
        losses: lossStatistics(runs),
      };
    });
}
