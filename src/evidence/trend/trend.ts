// Judges the latest night against all those before it.
import { type Verdict, worst } from '../../check/verdict.js';
import { type Change, changesBetween } from './environment.js';
import type { Night } from './night.js';
import { isHigh, isRecord, type Rise, riseIn, type Scale, streakOf } from './rule.js';
import { lastOf, type Point, type Series, seriesOf, type Track, tracksOf, type Visit } from './series.js';

/** The nights in order, and which of them are judged. */
export interface Calendar {
  readonly nights: readonly Night[];
  /** The nights before this one are only drawn. */
  readonly from: number;
  /** This many from there on are the pinned baseline. */
  readonly pinned: number;
}

export interface Finding {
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

export interface JudgedSeries extends Series {
  readonly findings: readonly Finding[];
}

export interface JudgedTrack {
  readonly scenario: string;
  /** The latest. */
  readonly rabbitmq: string;
  readonly visits: readonly (Visit & { readonly verdict: Verdict; readonly changes: readonly Change[] })[];
  readonly series: readonly JudgedSeries[];
}

export interface Trend extends Calendar {
  /** Fails on a step or a drift. Inconclusive if anything is in `unjudged`. */
  readonly verdict: Verdict;
  /** The scenarios and versions that ran to their end on the latest night and on an earlier one. */
  readonly compared: number;
  readonly tracks: readonly JudgedTrack[];
  readonly unjudged: readonly string[];
  /** What a reader should know, though it decides nothing. */
  readonly notes: readonly string[];
}

/** What chance can add: a second to a stall, 5 % of the messages to a loss, and a quarter of the repeats to a failure. */
const UNITS = { stall: 1000, loss: 0.05, verdict: 0.25 } as const;

type Found = Pick<Rise, 'onset' | 'level'> & Partial<Pick<Rise, 'basis'>>;

/** A check that fails is news whenever it once did not. A loss that comes and goes is news if it stays for longer, or is far larger. */
function appearance({ topic, isErratic }: Series, points: readonly Point[], pinned: number): Found | undefined {
  const isSome = ({ value }: Point): boolean => value > 0;
  const streak = streakOf(points, isSome);
  if (topic === 'stall' || isErratic || streak === 0 || streak === points.length) return undefined;
  const [latest = 0, ...earlier] = points.map(({ value }) => value).reverse();
  const isFarLarger = latest > 10 * Math.max(...earlier);
  const isNew =
    topic === 'verdict' ||
    isFarLarger ||
    isRecord(points, isSome) ||
    (pinned > 0 && !points.slice(0, pinned).some(isSome));
  return isNew ? { onset: points.length - streak, level: 0 } : undefined;
}

function scaleOf({ topic, isErratic }: Series, pinned: number): Scale {
  return { unit: UNITS[topic], isErratic, pinned };
}

function findingsIn(
  series: Series,
  points: readonly Point[],
  pinned: number,
  visits: JudgedTrack['visits'],
): Finding[] {
  const found = appearance(series, points, pinned) ?? riseIn(points, scaleOf(series, pinned));
  // A baseline that was worse than the nights after it must not hide a rise among them.
  if (!found) return pinned > 0 ? findingsIn(series, points.slice(pinned), 0, visits) : [];
  const { onset, level, basis } = found;
  const [before, first] = [points[onset - 1], points[onset]] as [Point, Point];
  const further = findingsIn(series, points.slice(onset), 0, visits);
  const until = points.findLast(({ night }) => night < (further[0]?.night ?? Number.POSITIVE_INFINITY)) as Point;
  const isStep = basis === undefined || first.value - Math.max(level, before.value) >= (2 / 3) * (until.value - level);
  // A drift shows only some nights after it began.
  const calm =
    (!isStep && points.slice(0, onset).findLast(({ value }) => value <= Math.min(level, points[0]?.value ?? 0))) ||
    before;
  const changes = visits
    .filter(({ night }) => night > calm.night && night <= (isStep ? first : until).night)
    .flatMap(({ night, changes }) => changes.map((change) => ({ night, ...change })));
  const finding: Finding = { kind: isStep ? 'step' : 'drift', night: first.night, level, basis, changes };
  if (isStep || further[0]?.kind !== 'drift') return [finding, ...further];
  return [
    { ...finding, changes: [...changes, ...further[0].changes.filter(({ night }) => night > until.night)] },
    ...further.slice(1),
  ];
}

function judgeTrack(track: Track, { nights, from, pinned }: Calendar): JudgedTrack {
  let previous: Record<string, string>[] | undefined;
  const visits = track.visits.map((visit) => {
    // A run that broke off may have recorded only a part of its environment.
    const facts = visit.runs.filter(({ verdict, isWhole }) => isWhole || verdict === 'fail').map((run) => run.facts);
    const changes = previous && facts.length > 0 ? changesBetween(previous, facts) : [];
    if (facts.length > 0) previous = facts;
    return { ...visit, verdict: worst(visit.runs.map(({ verdict }) => verdict)), changes };
  });
  const series = seriesOf(track).map((each) => {
    const points = each.points.filter(({ night }) => night >= from);
    const ofBaseline = points.filter(({ night }) => night < from + pinned).length;
    const isCurrent = points.at(-1)?.night === nights.length - 1;
    return { ...each, findings: isCurrent ? findingsIn(each, points, ofBaseline, visits) : [] };
  });
  return { scenario: track.scenario, rabbitmq: lastOf(track).rabbitmq, visits, series };
}

function hasWhole({ runs }: Visit): boolean {
  return runs.some(({ isWhole }) => isWhole);
}

interface Remarks {
  readonly unjudged: string[];
  readonly notes: string[];
}

function absenceOf({ scenario, rabbitmq, visits }: JudgedTrack, { nights, from, pinned }: Calendar): Remarks {
  const before = nights.slice(0, -1).findLastIndex(({ runs }) => runs.length > 0);
  const skip = nights
    .at(-1)
    ?.skipped.find((each) => scenario === each.scenario || scenario.startsWith(`${each.scenario} (`));
  const told = `${scenario} ${rabbitmq} ${skip ? `was skipped on the latest night (${skip.reason})` : 'is not in the latest night'}`;
  if (visits.some(({ night }) => night === before && night >= from))
    return { unjudged: [`${told}, and ran the night before.`], notes: [] };
  if (visits.some(({ night }) => night >= from && night < from + pinned))
    return { unjudged: [`${told}, and the baseline has it.`], notes: [] };
  return { unjudged: [], notes: [`${told}.`] };
}

function remarksOn(track: JudgedTrack, calendar: Calendar): Remarks {
  const { nights, from, pinned } = calendar;
  const latest = track.visits.find(({ night }) => night === nights.length - 1);
  if (!latest) return absenceOf(track, calendar);
  const name = `${track.scenario} ${track.rabbitmq}`;
  const earlier = track.visits.filter((visit) => visit.night >= from && visit !== latest);
  const passed = new Set(earlier.flatMap(({ runs }) => runs.flatMap((run) => run.passed)));
  const unjudged = latest.runs.flatMap(({ troubles, isWhole }) =>
    troubles
      .filter(({ id, verdict }) => verdict === 'inconclusive' && (isWhole ? passed.has(id) : id === 'run'))
      .map(({ detail }) => `${name}: ${detail}`),
  );
  if (!earlier.some(hasWhole))
    return {
      unjudged: [
        ...unjudged,
        ...(nights.length - from > 1 ? [`${name} has no earlier night to be compared with.`] : []),
      ],
      notes: [],
    };

  const judged = track.series.map((each) => ({ ...each, points: each.points.filter(({ night }) => night >= from) }));
  const current = judged.filter(({ points }) => points.at(-1)?.night === latest.night);
  const stalls = current.filter(({ topic }) => topic === 'stall');
  for (const { topic, subject } of current.filter(({ topic, points }) => topic !== 'verdict' && points.length === 1))
    unjudged.push(
      `${name}: the ${topic} of ${subject} has no earlier night like it. The next such night is compared with this one.`,
    );
  for (const { subject, points, findings } of stalls) {
    const [isOpen, ...were] = points.map(({ most }) => !Number.isFinite(most)).reverse();
    if (isOpen && were.length > 0 && !were.includes(true) && findings.length === 0)
      unjudged.push(
        `${name}: the stall of ${subject} did not end on the latest night, and it had on every earlier one.`,
      );
  }
  const lacking = judged.filter(
    ({ topic, points }) => topic === 'loss' && points.at(-1)?.night === earlier.at(-1)?.night,
  );
  for (const { subject } of hasWhole(latest) ? lacking : [])
    unjudged.push(`${name}: the losses of ${subject} were counted the night before, and not on the latest.`);
  const notes = current.flatMap((each) => {
    const { topic, subject, points, findings, isErratic } = each;
    if (findings.length > 0) return [];
    if (points.length === 1) return [];
    if (topic === 'verdict' && points.every(({ value }) => value > 0))
      return [`${name}: ${subject} has failed on every night.`];
    if (topic === 'stall' && pinned > 0 && (points[0] as Point).night >= from + pinned)
      return [`${name}: the baseline has nothing like the stall of ${subject}.`];
    if (!isHigh(points, scaleOf(each, 0))) return [];
    const excuse = isErratic ? 'it varies so widely that only many nights can show a rise' : 'it has been so before';
    return [`${name}: the ${topic} of ${subject} is high on the latest night, but ${excuse}.`];
  });
  return { unjudged, notes };
}

export function trendOf(calendar: Calendar): Trend {
  const { nights, from, pinned } = calendar;
  const tracks = tracksOf(nights).map((track) => judgeTrack(track, calendar));
  const latest = nights.at(-1) as Night;
  const sharedWith = (end: number): number =>
    tracks.filter(
      ({ visits }) =>
        visits.some((visit) => visit.night === nights.length - 1 && hasWhole(visit)) &&
        visits.some(
          (visit) => visit.night >= from && visit.night < Math.min(end, nights.length - 1) && hasWhole(visit),
        ),
    ).length;
  const compared = sharedWith(nights.length);
  const remarks = latest.runs.length > 0 ? tracks.map((track) => remarksOn(track, calendar)) : [];
  const unjudged = [
    ...(latest.error === undefined ? [] : [`The latest night, ${latest.source}, is not whole: ${latest.error}.`]),
    ...latest.runs.flatMap(({ date, scenario, troubles }) =>
      date === null ? `${scenario}: ${troubles.at(-1)?.detail ?? 'It has no date.'}` : [],
    ),
    ...new Set(remarks.flatMap((each) => each.unjudged)),
  ];
  if (nights.length - from <= Math.max(1, pinned)) {
    unjudged.push(
      pinned > 0
        ? 'There is no night after the baseline.'
        : 'A trend takes two nights or more. If a folder holds several and was taken for one, name each of them.',
    );
  } else if (latest.runs.length > 0 && sharedWith(pinned > 0 ? from + pinned : nights.length) === 0) {
    unjudged.push(
      `No scenario ran to its end on both the latest night and ${pinned > 0 ? 'the baseline' : 'another'}.`,
    );
  }
  const notes = [
    ...nights
      .slice(0, -1)
      .flatMap(({ source, error }) => (error === undefined ? [] : `${source} is not whole: ${error}.`)),
    ...remarks.flatMap((each) => each.notes),
  ];
  const hasRisen = tracks.some(({ series }) => series.some(({ findings }) => findings.length > 0));
  const isOpen = unjudged.length > 0 || compared === 0;
  return {
    ...calendar,
    verdict: hasRisen ? 'fail' : isOpen ? 'inconclusive' : 'pass',
    compared,
    tracks,
    unjudged,
    notes,
  };
}
