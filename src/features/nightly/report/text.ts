// A trend in words, for the terminal, a CI's page and the top of its own.

import { counted, figure, timeSpan } from '../../../base/formatting.js';
import { type Document, type Section, toMarkdown, toTerminal } from '../../../report/document.js';
import { clipped } from '../../../report/html/drawing.js';
import type { Style } from '../../../report/layout.js';
import { MARKS } from '../../../report/summary.js';
import { verdictLine } from '../../../report/terminal.js';
import { collect } from '../../../stats/measures.js';
import type { Change } from '../environment.js';
import type { JudgedSeries, JudgedTrack, TrendFinding } from '../findings.js';
import type { Night } from '../night.js';
import type { NightlySeries, Point } from '../series.js';
import type { Trend } from '../trend.js';
import type { Unjudged } from '../unjudged.js';

/** Of findings, changes and notes, the summary has this many each. The page and the JSON have all. */
const MOST_SHOWN = 10;

export interface Located {
  readonly track: JudgedTrack;
  readonly series: JudgedSeries;
  readonly finding: TrendFinding;
}

export function locatedFindings({ tracks }: Trend): Located[] {
  return tracks.flatMap((track) =>
    track.series.flatMap((series) => series.findings.map((finding) => ({ track, series, finding }))),
  );
}

/** In UTC, with the time only if two nights share a day. */
export function datesOf(nights: readonly Night[]): string[] {
  const dates = nights.flatMap(({ date }) => date ?? []);
  const length = [10, 16].find((end) => new Set(dates.map((date) => date.slice(0, end))).size === dates.length) ?? 19;
  return nights.map(({ date }) => date?.slice(0, length).replace('T', ' ') ?? 'no date');
}

export function amountOf(topic: NightlySeries['topic'], value: number): string {
  return topic === 'stall' ? timeSpan(value) : `${Number((value * 100).toPrecision(2))} %`;
}

export function pointText(topic: NightlySeries['topic'], { value, bound, count = 0, of = 0, runs }: Point): string {
  if (topic !== 'stall') return `${figure(count)} of ${counted(of, topic === 'loss' ? 'message' : 'run')}`;
  return `${bound ? `${bound} ` : ''}${timeSpan(value)}${runs > 1 ? ` (median of ${runs})` : ''}`;
}

export function changeText({ what, from, to }: Change): string {
  return `${what} from ${clipped(from ?? 'none', 120)} to ${clipped(to ?? 'none', 120)}`;
}

export function sentenceOf({ track, series: { topic, subject, points }, finding: { level, basis } }: Located): string {
  const now = pointText(topic, points.at(-1) as Point);
  const why =
    basis &&
    ('limit' in basis
      ? `The limit is ${amountOf(topic, basis.limit)}.`
      : `The chance that noise puts the figures in such an order is under 1 in ${figure(10 ** Math.min(9, Math.floor(-Math.log10(Math.max(0, basis.chance)))))}.`);
  const was = amountOf(topic, level);
  if (topic === 'stall') return `The stall of ${subject} grew from ${was} to ${now}. ${why}`;
  if (topic === 'loss') return `${subject} lost ${now}, and ${why ? `${was} before. ${why}` : 'none before.'}`;
  const failure = track.batches
    .at(-1)
    ?.runs.flatMap(({ troubles }) => troubles)
    .find(({ id, verdict }) => id === subject && verdict === 'fail');
  return `The check ${subject} fails in ${now}, and ${why ? `failed in ${was} of them` : 'did not fail'} before: ${failure?.detail}`;
}

export function unjudgedText({ track, why }: Unjudged): string {
  return track ? `${track.scenario} ${track.rabbitmq}: ${why}` : why;
}

/** What to do about the things that have no earlier night like them. */
export function adviceOn({ unjudged, pinned }: Trend): string[] {
  if (!unjudged.some(({ track, lacks }) => track && lacks === 'earlier')) return [];
  return [
    pinned > 0
      ? 'Give a baseline that has these scenarios on every kind of machine that you use: it can be a folder of several nights. To accept a step, use --since in place of --baseline.'
      : 'Keep this night, as --history does: later nights on a like machine are compared with it. To accept a step, use --since.',
  ];
}

export interface FindingGroup {
  readonly track: JudgedTrack;
  readonly kind: TrendFinding['kind'];
  readonly heading: string;
  readonly sentences: readonly string[];
  readonly changes: readonly string[];
}

/** What began in one scenario on one night. */
export function findingGroups(trend: Trend): FindingGroup[] {
  const dates = datesOf(trend.nights);
  const keyOf = ({ track, finding }: Located): string =>
    JSON.stringify([track.scenario, track.rabbitmq, finding.night, finding.kind]);
  return collect(locatedFindings(trend), keyOf).map((alike) => {
    const [{ track, finding }] = alike;
    const { kind, night } = finding;
    const { source, isKept } = trend.nights[night] as Night;
    const changes = collect(
      alike.flatMap((each) => each.finding.changes),
      (change) => `${change.night} ${change.what}`,
    ).map(([change]) => `Changed on ${dates[change.night]}: ${changeText(change)}`);
    return {
      track,
      kind,
      heading: `${track.scenario} ${track.rabbitmq}, ${kind === 'step' ? 'on' : 'since'} ${dates[night]}${isKept ? '' : ` (${source})`}`,
      sentences: alike.map(sentenceOf),
      changes:
        changes.length > 0 ? changes : [`Nothing recorded changed on that night${kind === 'step' ? '' : ' or since'}.`],
    };
  });
}

export function conclusionOf(trend: Trend): string {
  const { nights, from, pinned, compared, unjudged, verdict } = trend;
  const findings = locatedFindings(trend);
  const count = (kind: TrendFinding['kind']): string[] => {
    const alike = findings.filter(({ finding }) => finding.kind === kind);
    return alike.length > 0 ? [counted(alike.length, kind)] : [];
  };
  const dates = datesOf(nights);
  const over = `${counted(nights.length - from - pinned, 'night')}${pinned > 0 ? ` and the baseline of ${dates[from]}` : ''}`;
  const span = `${over}, up to ${nights.at(-1)?.date === null ? nights.at(-1)?.source : dates.at(-1)}`;
  if (verdict !== 'fail' && compared === 0) return `Nothing could be judged in ${span}`;
  const found = [...count('step'), ...count('drift')].join(' and ') || 'No regression';
  const open = unjudged.length > 0 ? `; ${counted(unjudged.length, 'thing')} could not be judged` : '';
  return `${found} in ${counted(compared, 'scenario')} over ${span}${open}`;
}

function some(lines: readonly string[]): string[] {
  const rest = lines.length - MOST_SHOWN;
  return [...lines.slice(0, MOST_SHOWN), ...(rest > 0 ? [`The page and the JSON have ${figure(rest)} more.`] : [])];
}

function sectionsOf(trend: Trend): Section[] {
  const groups = findingGroups(trend);
  const hidden = groups.length - MOST_SHOWN;
  const notes = [
    ...(hidden > 0 ? [`The page and the JSON have ${figure(hidden)} more findings.`] : []),
    ...some(trend.notes),
  ];
  return [
    ...groups.slice(0, MOST_SHOWN).map(
      ({ kind, heading, sentences, changes }): Section => ({
        level: 3,
        mark: [kind.toUpperCase(), 'red'],
        heading,
        body: [{ paragraphs: some(sentences) }, { items: some(changes) }],
      }),
    ),
    ...Object.entries({ 'Not judged': [...some(trend.unjudged.map(unjudgedText)), ...adviceOn(trend)], Notes: notes })
      .filter(([, items]) => items.length > 0)
      .map(([heading, items]): Section => ({ level: 3, heading, body: [{ items }] })),
  ];
}

export function renderTrend(trend: Trend, style: Style): string {
  return [toTerminal(sectionsOf(trend), style), verdictLine(trend.verdict, conclusionOf(trend), style)]
    .filter(Boolean)
    .join('\n\n');
}

export function trendMarkdown(trend: Trend): string {
  const document: Document = [
    { level: 2, heading: `${MARKS[trend.verdict]} The trend`, body: [{ paragraphs: [`${conclusionOf(trend)}.`] }] },
    ...sectionsOf(trend),
  ];
  return `${toMarkdown(document, { isProse: true })}\n`;
}
