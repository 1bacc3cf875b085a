// The one rule for a regression, over one figure for each night. docs/nightly.md states it, with its error rates.
import { median } from 'simple-statistics';
import { chanceOfRise } from '../../stats/samples.js';

/** The true figure lies between the two. It is taken at `most` where it sets a limit, and at `least` against one. */
export interface Bounds {
  readonly most: number;
  readonly least: number;
}

/** One night's figure. */
export interface NightFigure extends Bounds {
  readonly repeats: readonly Bounds[];
}

export interface Scale {
  /** What chance can add however small the figure is: for a stall, the second within which an election is timed. */
  readonly unit: number;
  /** It has modes far apart, so that only the rank test can show a rise. */
  readonly isNoisy: boolean;
}

export interface Rise {
  /** The first night of the rise. */
  readonly onset: number;
  /** What was usual before. */
  readonly level: number;
  readonly basis: { readonly limit: number } | { readonly chance: number };
}

/** With all earlier nights, an old bad period would hide a return to it. */
const USUAL_NIGHTS = 7;
/** Five runs a side reach it. */
const SIGNIFICANCE = 0.005;
/** The failure detector's default interval, in seconds. */
const DETECTOR_UNITS = 5;

const most = (bounds: Bounds): number => bounds.most;
const least = (bounds: Bounds): number => bounds.least;

/** The lower median, so that of two nights a high one cannot hide a rise. */
function usualLevel(before: readonly Bounds[]): number {
  const recent = before.slice(-USUAL_NIGHTS).map(most);
  return recent.sort((a, b) => a - b)[(recent.length - 1) >> 1] as number;
}

/** A silent fault takes one to two intervals of the failure detector to notice, so chance alone can double a stall. */
export function limitAbove(level: number, { unit }: Scale): number {
  return 2 * level + unit;
}

/** How cleanly the figures part into lower and higher ones: the Mann-Whitney statistic, scaled for the sizes. */
function separation(before: readonly Bounds[], after: readonly Bounds[]): number {
  let sum = 0;
  for (const earlier of before) for (const later of after) sum += Math.sign(later.least - earlier.least);
  return sum / Math.sqrt(before.length * after.length);
}

/** Nights or repeats, but never the repeats of several nights pooled: those of one night share its machine's load. */
function chanceOfRanks(before: readonly Bounds[], after: readonly Bounds[]): number {
  return chanceOfRise(before.map(most), after.map(least));
}

/** A rise that still lasts on the latest night. Every night is tried as its onset, so a step stays a step. */
export function findRise(nights: readonly NightFigure[], scale: Scale): Rise | undefined {
  const latest = nights.at(-1)?.least ?? 0;
  const splits = nights
    .flatMap((first, onset) => {
      if (onset === 0) return [];
      const [before, after] = [nights.slice(0, onset), nights.slice(onset)];
      const level = usualLevel(before);
      const isHigh = (value: number): boolean => value > 1.5 * level + scale.unit / 10;
      if (!isHigh(latest)) return [];
      const now = Math.min(median(after.map(least)), latest);
      const isCrossing = isHigh(first.least) && !isHigh((before.at(-1) as NightFigure).least);
      return isHigh(now) ? [{ onset, level, now, isCrossing, score: separation(before, after) }] : [];
    })
    .sort((a, b) => b.score - a.score);
  const overLimit = splits.filter(({ level, now }) => !scale.isNoisy && now > limitAbove(level, scale));
  // The night on which it went up is the one whose changes matter.
  const large = overLimit.find(({ isCrossing }) => isCrossing) ?? overLimit[0];
  if (large) return { onset: large.onset, level: large.level, basis: { limit: limitAbove(large.level, scale) } };
  for (const [index, { onset, level }] of splits.entries()) {
    const [last, first] = [nights[onset - 1], nights[onset]] as [NightFigure, NightFigure];
    // The best split was picked from all the nights, which multiplies its chance.
    const ofNights = index > 0 ? 1 : chanceOfRanks(nights.slice(0, onset), nights.slice(onset)) * (nights.length - 1);
    const chance = Math.min(ofNights, chanceOfRanks(last.repeats, first.repeats));
    if (chance <= SIGNIFICANCE) return { onset, level, basis: { chance } };
  }
  return undefined;
}

/** Where no rise is shown: a limit that the latest nights may be over all the same. */
export function limitInDoubt(nights: readonly NightFigure[], scale: Scale): number | undefined {
  for (let onset = nights.length - 1; onset > 0; onset--) {
    const before = nights.slice(0, onset);
    const level = scale.isNoisy ? Math.max(...before.flatMap(({ repeats }) => repeats.map(most))) : usualLevel(before);
    const limit = limitAbove(level, scale);
    if (nights.slice(onset).every((night) => night.most > limit)) return limit;
  }
  return undefined;
}

/**
 * Whether a figure that is within its limit is too high to pass all the same. Chance is known to double only a short
 * stall. To a longer one it adds an interval of the failure detector, or half its length.
 */
export function isFarAbove(before: readonly NightFigure[], latest: NightFigure, { unit, isNoisy }: Scale): boolean {
  const peak = Math.max(...before.flatMap(({ repeats }) => repeats.map(most)));
  return !isNoisy && latest.least > peak + Math.max(peak / 2, DETECTOR_UNITS * unit) + unit;
}
