// Applies the rule to each figure of a scenario, and names what changed when it rose.
import { type Verdict, worst } from '../../check/verdict.js';
import type { Calendar } from './calendar.js';
import { type Change, changesBetween } from './environment.js';
import { findRise, type Rise } from './rule.js';
import { type Batch, lastBatch, type NightlySeries, nightlySeries, type Point, type Track } from './series.js';

export interface TrendFinding {
  /** A step made most of its rise in one night. */
  readonly kind: 'step' | 'drift';
  /** The first night of the rise. */
  readonly night: number;
  readonly level: number;
  /** Undefined if there was none of it before. */
  readonly basis: Rise['basis'] | undefined;
  /** On the night of a step, or for a drift, since the last night that was at the old level. */
  readonly changes: readonly (Change & { readonly night: number })[];
}

export interface JudgedSeries extends NightlySeries {
  readonly findings: readonly TrendFinding[];
}

export interface JudgedTrack {
  readonly scenario: string;
  /** The latest. */
  readonly rabbitmq: string;
  readonly batches: readonly (Batch & { readonly verdict: Verdict; readonly changes: readonly Change[] })[];
  readonly series: readonly JudgedSeries[];
}

type Regression = Pick<Rise, 'onset' | 'level'> & Partial<Pick<Rise, 'basis'>>;

/** A failed check, or a loss of confirmed messages, needs no limit if an earlier night had none. */
export function findRegression(series: NightlySeries, points: readonly Point[]): Regression | undefined {
  const onset = points.findLastIndex(({ value }) => value === 0) + 1;
  const isNew = series.topic !== 'stall' && !series.isNoisy && onset > 0 && onset < points.length;
  return isNew ? { onset, level: 0 } : findRise(points, series);
}

function findingsIn(series: NightlySeries, points: readonly Point[], batches: JudgedTrack['batches']): TrendFinding[] {
  const found = findRegression(series, points);
  if (!found) return [];
  const { onset, level, basis } = found;
  const [before, first] = [points[onset - 1], points[onset]] as [Point, Point];
  const further = findingsIn(series, points.slice(onset), batches);
  const until = points.findLast(({ night }) => night < (further[0]?.night ?? Number.POSITIVE_INFINITY)) as Point;
  const isStep = basis === undefined || first.value - Math.max(level, before.value) >= (2 / 3) * (until.value - level);
  // A drift shows only some nights after it began.
  const lastNormal =
    (!isStep && points.slice(0, onset).findLast(({ value }) => value <= Math.min(level, points[0]?.value ?? 0))) ||
    before;
  const changes = batches
    .filter(({ night }) => night > lastNormal.night && night <= (isStep ? first : until).night)
    .flatMap(({ night, changes }) => changes.map((change) => ({ night, ...change })));
  const finding: TrendFinding = { kind: isStep ? 'step' : 'drift', night: first.night, level, basis, changes };
  if (isStep || further[0]?.kind !== 'drift') return [finding, ...further];
  return [
    { ...finding, changes: [...changes, ...further[0].changes.filter(({ night }) => night > until.night)] },
    ...further.slice(1),
  ];
}

function judgeSeries(
  series: NightlySeries,
  batches: JudgedTrack['batches'],
  { nights, from, pinned }: Calendar,
): TrendFinding[] {
  const points = series.points.filter(({ night }) => night >= from);
  if (points.at(-1)?.night !== nights.length - 1) return [];
  const baseline = points.filter(({ night }) => night < from + pinned);
  const later = points.slice(baseline.length);
  // The nights between must not hide a rise over the baseline, nor a bad baseline a rise among them.
  for (const some of baseline.length > 0 ? [points, later, [...baseline, ...later.slice(-1)]] : [points]) {
    const findings = findingsIn(series, some, batches);
    if (findings.length > 0) return findings;
  }
  return [];
}

export function judgeTrack(track: Track, calendar: Calendar): JudgedTrack {
  let previous: Record<string, string>[] | undefined;
  const batches = track.batches.map((batch) => {
    // A run that broke off may have recorded only a part of its environment.
    const facts = batch.runs.filter(({ verdict, isWhole }) => isWhole || verdict === 'fail').map((run) => run.facts);
    const changes = previous && facts.length > 0 ? changesBetween(previous, facts) : [];
    if (facts.length > 0) previous = facts;
    return { ...batch, verdict: worst(batch.runs.map(({ verdict }) => verdict)), changes };
  });
  const series = nightlySeries(track).map((each) => ({ ...each, findings: judgeSeries(each, batches, calendar) }));
  return { scenario: track.scenario, rabbitmq: lastBatch(track).rabbitmq, batches, series };
}
