import type { Amount } from '../scenario/schema.js';

/** Why so many of the things counted may belong in a count, or may not. */
export interface Doubt {
  readonly count: number;
  readonly why: string;
}

/** The true number is in this interval. Where that is more than one number, `reasons` says why. */
export interface Count {
  readonly least: number;
  readonly most: number;
  readonly reasons: readonly Doubt[];
}

/** Whether the count is the expected amount of `all`. Undefined if some numbers of the interval are, and some are not. */
export function meets({ least, most }: Count, expected: Exclude<Amount, 'any'>, all: number): boolean | undefined {
  if (expected === 'some') return least > 0 || (most > 0 ? undefined : false);
  const wanted = expected === 'none' ? 0 : expected === 'all' ? all : expected;
  if (wanted < least || wanted > most) return false;
  return least === most ? true : undefined;
}
