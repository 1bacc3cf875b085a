// All that was given and could not be compared, each with its reason.
import { timeSpan } from '../../base/formatting.js';
import { collect } from '../../stats/measures.js';
import type { Calendar } from './calendar.js';
import type { JudgedSeries, JudgedTrack } from './findings.js';
import type { NightRun } from './night.js';
import { findRise, isFarAbove, limitInDoubt } from './rule.js';
import type { Batch, NightlySeries, Point } from './series.js';

export interface Unjudged {
  /** Undefined if it is about a night as a whole. */
  readonly track?: JudgedTrack;
  readonly topic: NightlySeries['topic'] | 'run';
  readonly subject: string;
  /** What is lacking: an earlier night like it, or something in the latest night. */
  readonly lacks: 'earlier' | 'latest';
  readonly why: string;
}

const RUN = { topic: 'run', subject: 'run' } as const;

function hasWhole({ runs }: Batch): boolean {
  return runs.some(({ isWhole }) => isWhole);
}

function checkIds(runs: readonly NightRun[]): Set<string> {
  return new Set(runs.flatMap(({ passed, troubles }) => [...passed, ...troubles.map(({ id }) => id)]));
}

function nameOf({ topic, subject }: NightlySeries): string {
  return topic === 'verdict' ? `The check ${subject}` : `The ${topic} of ${subject}`;
}

function isPinned(night: number, { from, pinned }: Calendar): boolean {
  return night >= from && night < from + pinned;
}

function missingScenario({ scenario, batches }: JudgedTrack, calendar: Calendar): Unjudged[] {
  const { nights, from } = calendar;
  const previous = nights.slice(0, -1).findLastIndex(({ runs }) => runs.length > 0);
  const isInBaseline = batches.some(({ night }) => isPinned(night, calendar));
  if (!isInBaseline && !batches.some(({ night }) => night === previous && night >= from)) return [];
  const skip = nights
    .at(-1)
    ?.skipped.find((each) => scenario === each.scenario || scenario.startsWith(`${each.scenario} (`));
  const why = `It ran ${isInBaseline ? 'in the baseline' : 'the night before'}, and ${skip ? `was now skipped (${skip.reason})` : 'is now missing'}.`;
  return [{ ...RUN, lacks: 'latest', why }];
}

function inconclusiveChecks({ runs }: Batch): Unjudged[] {
  return runs.flatMap(({ troubles, isWhole }) =>
    troubles
      .filter(({ id, verdict }) => verdict === 'inconclusive' && (isWhole || id === 'run'))
      .map(({ id, detail }): Unjudged => ({ topic: 'verdict', subject: id, lacks: 'latest', why: detail })),
  );
}

/** The checks, stalls and losses that `earlier` has and `latest` lacks, on whatever machine. */
function missingFigures(series: readonly NightlySeries[], earlier: Batch, latest: Batch): Unjudged[] {
  const made = checkIds(latest.runs);
  const checks = [...checkIds(earlier.runs.filter(({ isWhole }) => isWhole))].filter((id) => !made.has(id));
  const on = ({ night }: Batch): NightlySeries[] =>
    series.filter(({ points }) => points.some((each) => each.night === night));
  const measured = new Set(on(latest).map(({ key }) => key));
  const figures = on(earlier).filter(({ topic, key }) => topic !== 'verdict' && !measured.has(key));
  return [
    ...checks.map((id) => ({ topic: 'verdict' as const, subject: id, why: `The check ${id} is no longer made.` })),
    ...figures.map((each) => ({
      topic: each.topic,
      subject: each.subject,
      why: `${nameOf(each)} is no longer measured.`,
    })),
  ].map((each) => ({ ...each, lacks: 'latest' }));
}

/** `others` are the series of the same stall, under other conditions, that do have such a night. */
function whyUnlike(series: NightlySeries, others: readonly NightlySeries[], where: string): string {
  const start = `${nameOf(series)} has nothing like it in ${where}`;
  const elsewhere = others.filter(({ hitLeader }) => hitLeader === series.hitLeader).map(({ machine }) => machine);
  if (elsewhere.length > 0) return `${start}, where it was measured only on ${elsewhere.join(' and on ')}.`;
  if (others.length > 0) return `${start}, where the fault ${series.hitLeader ? 'spared' : 'hit'} the leader.`;
  return `${start}.`;
}

function whyInDoubt(series: NightlySeries, { bound }: Point, limit: number): string {
  if (bound === 'over') return `${nameOf(series)} did not end, so it may be over its limit of ${timeSpan(limit)}.`;
  if (series.isNoisy)
    return `${nameOf(series)} is far higher than before, but varies so widely that it takes more runs to tell.`;
  return `${nameOf(series)} is over its limit of ${timeSpan(limit)} only with time that may be the lab's own lag or an earlier fault's. Run it again on an idle machine.`;
}

/** `series` has a point on the latest night. `all` are those of its scenario. Only judged nights are left in either. */
function uncomparedFigure(series: JudgedSeries, all: readonly NightlySeries[], calendar: Calendar): Unjudged[] {
  const { nights, from, pinned } = calendar;
  const { topic, subject, key, points, findings } = series;
  if (findings.length > 0) return [];
  const others = all.filter((each) => each !== series && each.key === key);
  const startsBefore = (night: number, { points: [first] }: NightlySeries): boolean =>
    first !== undefined && first.night < night;
  const end = pinned > 0 ? from + pinned : nights.length - 1;
  if (!startsBefore(end, series)) {
    const earlier = others.filter((each) => startsBefore(end, each));
    const why = whyUnlike(series, earlier, pinned > 0 ? 'the baseline' : 'the earlier nights');
    return [{ topic, subject, lacks: 'earlier', why }];
  }
  // Only the same kind of stall, on a machine that was seen before a rise, can show that the rise is over.
  const isCurrent = ({ points }: NightlySeries): boolean => points.at(-1)?.night === nights.length - 1;
  const risen = others.find((other) => {
    const rise = isCurrent(other) ? undefined : findRise(other.points, other);
    const alike = [series, ...others].filter((each) => isCurrent(each) && each.hitLeader === other.hitLeader);
    return rise && !alike.some((each) => startsBefore((other.points[rise.onset] as Point).night, each));
  });
  if (risen) {
    const why = `${nameOf(risen)} had risen when it was last measured, and this night cannot show that it came down.`;
    return [{ topic, subject, lacks: 'earlier', why }];
  }
  const limit = limitInDoubt(points, series);
  if (limit !== undefined)
    return [{ topic, subject, lacks: 'latest', why: whyInDoubt(series, points.at(-1) as Point, limit) }];
  // A night between must not hide how far it is above a baseline.
  const earlier = points.filter(({ night }) => night < end);
  if (!isFarAbove(earlier, points.at(-1) as Point, series)) return [];
  const why = `${nameOf(series)} is far higher than before, though not doubled. Run both sides with --repeat 5 to tell.`;
  return [{ topic, subject, lacks: 'latest', why }];
}

function unjudgedInTrack(track: JudgedTrack, calendar: Calendar): Unjudged[] {
  const { nights, from, pinned } = calendar;
  const latest = track.batches.find(({ night }) => night === nights.length - 1);
  if (!latest) return missingScenario(track, calendar);
  const checks = inconclusiveChecks(latest);
  if (!hasWhole(latest))
    return checks.length > 0 ? checks : [{ ...RUN, lacks: 'latest', why: 'No run of it went to its end.' }];
  const earlier = track.batches.filter((batch) => batch.night >= from && batch !== latest && hasWhole(batch));
  const baseline = earlier.filter(({ night }) => isPinned(night, calendar));
  if ((pinned > 0 ? baseline : earlier).length === 0) {
    const why = `${pinned > 0 ? 'The baseline has no' : 'No earlier night has a'} run of it that went to its end.`;
    return [...checks, { ...RUN, lacks: 'earlier', why }];
  }
  const series = track.series.map((each) => ({ ...each, points: each.points.filter(({ night }) => night >= from) }));
  return [
    ...checks,
    ...[...baseline, ...earlier.slice(-1)].flatMap((batch) => missingFigures(series, batch, latest)),
    ...series
      .filter(({ points }) => points.at(-1)?.night === latest.night)
      .flatMap((each) => uncomparedFigure(each, series, calendar)),
  ];
}

function damagedNights(calendar: Calendar): Unjudged[] {
  return calendar.nights.flatMap(({ source, error, runs }, night) => {
    const isLatest = night === calendar.nights.length - 1;
    if (!isLatest && !isPinned(night, calendar)) return [];
    const undated = runs.filter(({ date }) => date === null);
    return [
      ...(error === undefined ? [] : [`${source} is incomplete: ${error}.`]),
      ...undated.map(({ scenario, troubles }) => `${scenario}: ${troubles.at(-1)?.detail ?? 'It has no date.'}`),
    ].map((why): Unjudged => ({ ...RUN, lacks: isLatest ? 'latest' : 'earlier', why }));
  });
}

export function unjudgedIn(tracks: readonly JudgedTrack[], calendar: Calendar): Unjudged[] {
  const { nights, from, pinned } = calendar;
  const damaged = damagedNights(calendar);
  if (nights.length - from <= Math.max(1, pinned)) {
    const why =
      pinned > 0
        ? 'There is no night after the baseline.'
        : 'A trend takes two nights or more. If a folder holds several and was taken for one, name each of them.';
    return [...damaged, { ...RUN, lacks: 'earlier', why }];
  }
  if (damaged.length > 0 && nights.at(-1)?.runs.length === 0) return damaged;
  const inTracks = tracks.flatMap((track) =>
    collect(unjudgedInTrack(track, calendar), ({ subject, why }) => `${subject} ${why}`).map(([first]) => ({
      ...first,
      track,
    })),
  );
  return [...damaged, ...inTracks];
}

export function notesOn(tracks: readonly JudgedTrack[], calendar: Calendar): string[] {
  const { nights, from } = calendar;
  const latest = nights.length - 1;
  return [
    ...nights.flatMap(({ source, error }, night) =>
      error === undefined || night === latest || isPinned(night, calendar) ? [] : `${source} is incomplete: ${error}.`,
    ),
    ...(nights.at(-1)?.skipped ?? []).map(
      ({ scenario, rabbitmq, reason }) => `${scenario} ${rabbitmq} was skipped (${reason}).`,
    ),
    ...tracks.flatMap((track) => {
      const name = `${track.scenario} ${track.rabbitmq}`;
      if (track.batches.at(-1)?.night !== latest)
        return missingScenario(track, calendar).length > 0 ? [] : `${name} is not in the latest night.`;
      return track.series.flatMap(({ topic, subject, points, findings }) => {
        const judged = points.filter(({ night }) => night >= from);
        const hasAlwaysFailed = topic === 'verdict' && judged.length > 1 && judged.every(({ value }) => value > 0);
        return hasAlwaysFailed && findings.length === 0 ? `${name}: ${subject} has failed on every night.` : [];
      });
    }),
  ];
}
