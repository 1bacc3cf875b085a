// Judges the latest night against those before it. `compare` is the case of two nights.
import type { Verdict } from '../../check/verdict.js';
import type { Calendar } from './calendar.js';
import { type JudgedTrack, judgeTrack } from './findings.js';
import type { Night } from './night.js';
import { tracksOf } from './series.js';
import { notesOn, type Unjudged, unjudgedIn } from './unjudged.js';

export interface Trend extends Calendar {
  /** Fails on a step or a drift. Inconclusive if anything is in `unjudged`. */
  readonly verdict: Verdict;
  /** The scenarios and versions that ran to their end on the latest night and on an earlier one. */
  readonly compared: number;
  readonly tracks: readonly JudgedTrack[];
  readonly unjudged: readonly Unjudged[];
  /** What a reader should know, though it decides nothing. */
  readonly notes: readonly string[];
}

export function judgeNights(calendar: Calendar): Trend {
  const { nights, from } = calendar;
  const tracks = tracksOf(nights).map((track) => judgeTrack(track, calendar));
  const compared = tracks.filter(({ batches }) => {
    const whole = batches.filter(({ night, runs }) => night >= from && runs.some(({ isWhole }) => isWhole));
    return whole.length > 1 && whole.at(-1)?.night === nights.length - 1;
  }).length;
  const unjudged = unjudgedIn(tracks, calendar);
  const hasRisen = tracks.some(({ series }) => series.some(({ findings }) => findings.length > 0));
  const verdict = hasRisen ? 'fail' : unjudged.length > 0 || compared === 0 ? 'inconclusive' : 'pass';
  return { ...calendar, verdict, compared, tracks, unjudged, notes: notesOn(tracks, calendar) };
}

export function compareNights(baseline: Night, current: Night): Trend {
  return judgeNights({ nights: [baseline, current], from: 0, pinned: 1 });
}
