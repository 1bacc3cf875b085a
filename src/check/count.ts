import type { Amount } from '../scenario/schema.js';
import type { Verdict } from './verdict.js';

/** Why the true number may be lower or higher than the one that was seen, and by how much at most. */
export interface Doubt {
  readonly fewer?: number;
  readonly more?: number;
  /** Completes "..., but ...". */
  readonly why: string;
}

/** The true number is in this interval. Where that is more than the one that was seen, `reasons` says why. */
export interface Count {
  readonly seen: number;
  readonly least: number;
  readonly most: number;
  readonly reasons: readonly Doubt[];
}

export function anyNumber(why: string): Doubt {
  return { fewer: Number.POSITIVE_INFINITY, more: Number.POSITIVE_INFINITY, why };
}

export function countWith(seen: number, doubts: readonly Doubt[]): Count {
  const reasons = doubts.filter(({ fewer = 0, more = 0 }) => fewer + more > 0);
  const sum = (way: 'fewer' | 'more'): number => reasons.reduce((all, doubt) => all + (doubt[way] ?? 0), 0);
  return { seen, least: Math.max(0, seen - sum('fewer')), most: seen + sum('more'), reasons };
}

/** It passes if every number of the interval is the expected amount of `all`, and fails if none is. */
export function verdictOn(
  { least, most }: Pick<Count, 'least' | 'most'>,
  expected: Exclude<Amount, 'any'>,
  all: number,
): Verdict {
  if (expected === 'some') return least > 0 ? 'pass' : most > 0 ? 'inconclusive' : 'fail';
  const wanted = expected === 'none' ? 0 : expected === 'all' ? all : expected;
  if (wanted < least || wanted > most) return 'fail';
  return least === most ? 'pass' : 'inconclusive';
}
