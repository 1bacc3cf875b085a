// How long a stage will take, from how long its own steps took in the lab.
import type { StageSteps } from './steps.js';

/** With no backlog. `most` is above `least` where the lab had only a sample of the stage's queues. */
export interface Bounds {
  readonly least: number;
  readonly most: number;
}

export interface Estimate {
  readonly ms: Bounds;
  /** The longest that any one application is stopped. Null if none is. */
  readonly stoppedMs: Bounds | null;
}

/** `durations` has the steps that come from the runbook, since production does not wait for the lab's own checks. */
export function estimateOf(
  { first, last, pauses, sample }: StageSteps,
  durations: ReadonlyMap<number, number>,
): Estimate {
  const between = (from: number, to: number): number =>
    [...durations].reduce((sum, [step, ms]) => (from <= step && step < to ? sum + ms : sum), 0);
  // Some of the time is the same for any number of queues, so the truth should lie between the two.
  const scale = sample ? sample.planned / Math.max(1, sample.rehearsed) : 1;
  const boundsOf = (ms: number): Bounds => ({ least: Math.round(ms), most: Math.round(ms * Math.max(1, scale)) });
  return {
    ms: boundsOf(between(first, last + 1)),
    stoppedMs: pauses.length > 0 ? boundsOf(Math.max(...pauses.map(([from, to]) => between(from, to)))) : null,
  };
}
