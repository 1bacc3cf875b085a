// Which seeds a hunt runs, and when it ends.
import { messageOf } from '../../base/errors.js';
import type { Result, Results, Skipped } from '../../check/result.js';

/** An engine that is gone would otherwise fail a thousand seeds in a minute. */
const MOST_IDLE_ROUNDS = 5;
export const MOST_SEEDS = 10_000;

export interface HuntLimits {
  /** The first. The others follow it. */
  readonly seed: number;
  readonly seeds?: number | undefined;
  readonly ms?: number | undefined;
  /** How many seeds run at once. */
  readonly width: number;
}

interface Runner {
  readonly signal: AbortSignal;
  now(): number;
  run(seeds: readonly number[]): Promise<Results>;
}

export interface Hunted {
  seeds: number;
  readonly runs: Result[];
  readonly skipped: Skipped[];
  readonly troubles: string[];
}

/** A round is begun only if one of the usual length would end in time. What has run is kept, however the hunt ends. */
export async function huntRounds(limits: HuntLimits, { signal, now, run }: Runner): Promise<Hunted> {
  const { seed, seeds: most = MOST_SEEDS, ms = Infinity, width } = limits;
  const all: Hunted = { seeds: 0, runs: [], skipped: [], troubles: [] };
  const note = (trouble: string): unknown => all.troubles.includes(trouble) || all.troubles.push(trouble);
  const began = now();
  const isDue = (rounds: number): boolean => rounds === 0 || ((now() - began) / rounds) * (rounds + 1) <= ms;
  let idle = 0;
  for (let rounds = 0; all.seeds < most && isDue(rounds) && !signal.aborted; rounds++) {
    const seeds = Array.from(
      { length: Math.min(width, most - all.seeds) },
      (_, at) => (seed + all.seeds + at) % 2 ** 32,
    );
    let results: Results;
    try {
      results = await run(seeds);
    } catch (error) {
      if (rounds === 0) throw error;
      note(messageOf(error));
      break;
    }
    const { runs, skipped, error } = results;
    all.seeds += seeds.length;
    all.runs.push(...runs);
    all.skipped.push(...skipped);
    // A seed whose faults this machine cannot do is listed as skipped, and the next may do.
    if (error !== undefined && (runs.length > 0 || skipped.length === 0)) note(error);
    idle = runs.some(({ faults }) => faults.length > 0) ? 0 : idle + 1;
    if (idle < MOST_IDLE_ROUNDS) continue;
    note(`the hunt ended early, because ${MOST_IDLE_ROUNDS} soaks in a row came to no fault`);
    break;
  }
  if (signal.aborted) note('interrupted');
  return all;
}
