// Several runs at once, each on a cluster of its own.

import { stepsOf, type Verb } from '../scenario/steps.js';
import type { PlannedRun } from '../store/plan.js';
import type { Progress } from './progress.js';

/** A `measure` step's figures mean nothing beside another cluster, and two copies of a user's program may want the same port or file. */
const ALONE: readonly Verb[] = ['measure', 'client', 'service'];

/** The runs that share the machine with one another, and then those that have it to themselves. */
export function batchesOf(runs: readonly PlannedRun[], most: number): { runs: PlannedRun[]; jobs: number }[] {
  const mustBeAlone = ({ scenario }: PlannedRun): boolean => stepsOf(scenario).some(({ verb }) => ALONE.includes(verb));
  const sharing = runs.filter((run) => most > 1 && !mustBeAlone(run));
  return [
    { runs: sharing, jobs: Math.min(most, sharing.length) },
    { runs: runs.filter((run) => !sharing.includes(run)), jobs: 1 },
  ].filter((batch) => batch.runs.length > 0);
}

/** Boots are the busiest part of a run, and one keeps two cores busy. Taking turns at them costs nothing. */
export function bootsAtOnce(cpus: number): number {
  return Math.max(1, Math.floor(cpus / 2));
}

/** Says which run each line is about. The live counts are left out, since there is room for only one run's. */
export function progressOf(name: string, progress: Progress): Progress {
  return {
    signal: progress.signal,
    runtimeChoice: progress.runtimeChoice,
    note: (text) => progress.note(text),
    mayInstall: (what) => progress.mayInstall(what),
    phase: (text) => progress.phase(`${name}: ${text}`),
    check: (check) => progress.check({ ...check, detail: `${name}: ${check.detail}` }),
    watch: () => {},
  };
}
