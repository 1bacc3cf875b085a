// Statistics that assume no distribution. Stalls have several modes, so a mean and its deviation would mislead.
import { medianSorted } from 'simple-statistics';

const CONFIDENCE = 0.95;

export interface Spread {
  readonly median: number;
  readonly min: number;
  readonly max: number;
  /** For the median. With fewer than six values no interval reaches 95 %, and this is the range at what it does reach. */
  readonly interval: { readonly low: number; readonly high: number; readonly confidence: number } | null;
  /** Only those that the sample can bound from above at 95 %: p90 takes 29 values, and p99 takes 299. */
  readonly percentiles: Readonly<Record<string, number>>;
}

/** The chance of at most `most` heads in `tosses` fair tosses. */
function atMostHeads(most: number, tosses: number): number {
  let logTerm = -tosses * Math.LN2;
  let sum = 0;
  for (let heads = 0; heads <= most; heads++) {
    sum += Math.exp(logTerm);
    logTerm += Math.log((tosses - heads) / (heads + 1));
  }
  return sum;
}

export function spreadOf(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  const at = (index: number): number => sorted.at(index) as number;
  const coverage = (trimmed: number): number => 1 - 2 * atMostHeads(trimmed, count);
  let trimmed = 0;
  while (coverage(trimmed + 1) >= CONFIDENCE) trimmed++;
  const confidence = Math.floor(coverage(trimmed) * 1000 + 1e-6) / 1000;
  const supported = [90, 99].filter((rank) => 1 - (rank / 100) ** count >= CONFIDENCE);
  return {
    median: medianSorted(sorted),
    min: at(0),
    max: at(-1),
    interval: count > 1 ? { low: at(trimmed), high: at(-1 - trimmed), confidence } : null,
    percentiles: Object.fromEntries(supported.map((rank) => [`p${rank}`, at(Math.ceil((rank * count) / 100) - 1)])),
  };
}

/** The highest chance, at 95 % confidence, of a thing that happened in none of this many independent trials. */
export function boundAfterNone(trials: number): number {
  return 1 - (1 - CONFIDENCE) ** (1 / trials);
}

/** If both samples came from one source, the chance that `later` would outrank `earlier` this much (Mann-Whitney). */
export function chanceOfRise(earlier: readonly number[], later: readonly number[]): number {
  // A tie counts against the rise.
  const against = later.reduce((sum, value) => sum + earlier.filter((other) => other >= value).length, 0);
  // The orderings, counted by their pairs against, are the coefficients of a Gaussian binomial.
  const ways = Array.from({ length: against + 1 }, (_, index) => BigInt(index === 0));
  let orderings = 1n;
  for (let taken = 1; taken <= later.length; taken++) {
    const span = earlier.length + taken;
    for (let index = against; index >= span; index--) ways[index] = (ways[index] ?? 0n) - (ways[index - span] ?? 0n);
    for (let index = taken; index <= against; index++) ways[index] = (ways[index] ?? 0n) + (ways[index - taken] ?? 0n);
    orderings = (orderings * BigInt(span)) / BigInt(taken);
  }
  return Number((ways.reduce((sum, count) => sum + count) * 10n ** 12n) / orderings) / 1e12;
}
