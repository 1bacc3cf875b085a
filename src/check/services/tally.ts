// How often something went well, and whether that is less often than before.
import { gammaln } from 'simple-statistics';

/** Fewer cases than this show no habit. */
export const ENOUGH = 15;
const CHANCE = 0.001;

export interface Tally {
  readonly good: number;
  readonly of: number;
}

export function tallyOf<T>(cases: readonly T[], isGood: (each: T) => boolean): Tally {
  return { good: cases.filter(isGood).length, of: cases.length };
}

function logChoices(count: number, chosen: number): number {
  return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1);
}

/** Whether chance would put so many of the bad cases into `after` less often than `limit`, by default once in a thousand runs: Fisher's exact test. */
export function isWorse(before: Tally, after: Tally, limit = CHANCE): boolean {
  const [good, all] = [before.good + after.good, before.of + after.of];
  let chance = 0;
  for (let count = before.good; count <= Math.min(good, before.of); count++)
    chance += Math.exp(
      logChoices(good, count) + logChoices(all - good, before.of - count) - logChoices(all, before.of),
    );
  return chance < limit;
}
