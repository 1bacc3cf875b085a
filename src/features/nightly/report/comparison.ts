// A trend of two nights, as a table of what differs between them.

import { counted, timeSpan } from '../../../base/formatting.js';
import { worst } from '../../../check/verdict.js';
import { tableBlocks, toMarkdown } from '../../../report/document.js';
import type { Style } from '../../../report/layout.js';
import { MARKS } from '../../../report/summary.js';
import { type Table, withoutEmptyColumns } from '../../../report/table.js';
import { renderTable, verdictLine } from '../../../report/terminal.js';
import { findRegression, type JudgedSeries, type JudgedTrack } from '../findings.js';
import { limitAbove } from '../rule.js';
import type { Point } from '../series.js';
import type { Trend } from '../trend.js';
import type { Unjudged } from '../unjudged.js';
import { pointText, sentenceOf } from './text.js';

/** `unknown` is what the current runs cannot show, and `not compared` what the baseline cannot. */
const WORST_FIRST = ['regression', 'unknown', 'not compared', 'improvement', 'changed', 'noise'] as const;
type Change = (typeof WORST_FIRST)[number];

export interface Difference {
  readonly scenario: string;
  readonly rabbitmq: string;
  readonly topic: Unjudged['topic'];
  /** A check's id, a queue, or a queue and the step that stalled it. */
  readonly subject: string;
  readonly change: Change;
  readonly baseline: string;
  readonly current: string;
  readonly detail: string;
  /** For a stall: how far its limit is above the baseline. */
  readonly allowanceMs?: number;
}

export interface Comparison extends Pick<Trend, 'verdict' | 'compared'> {
  readonly differences: readonly Difference[];
}

/** With more than this, what is within noise is only counted. The JSON has it all. */
const MOST_NOISE_SHOWN = 20;
const ABOUT_ALLOWANCE = "The allowance is how much longer than the baseline's one stall can be by chance.";
const ABOUT_UNLIKE =
  'To compare these, run both sides on one machine with the same scenarios and flags. On mixed CI runners use "trend --history", which finds the earlier nights on a like machine.';

function placeOf(track: JudgedTrack | undefined): Pick<Difference, 'scenario' | 'rabbitmq'> {
  const versions = new Set(track?.batches.map(({ rabbitmq }) => rabbitmq));
  return { scenario: track?.scenario ?? 'all', rabbitmq: [...versions].join(' to ') };
}

/** What one side has of the subject. A stall that it has only under other conditions is shown too. */
function sideText(night: number, { track, topic, subject }: Pick<Unjudged, 'track' | 'topic' | 'subject'>): string {
  const batch = track?.batches.find((each) => each.night === night);
  if (!track || !batch) return track ? 'absent' : '';
  if (topic === 'run') return batch.verdict;
  if (topic === 'verdict') {
    const verdicts = batch.runs.flatMap(({ passed, troubles }) =>
      passed.includes(subject) ? 'pass' : (troubles.find(({ id }) => id === subject)?.verdict ?? []),
    );
    const [count, verdict] = [verdicts.filter((each) => each === worst(verdicts)).length, worst(verdicts)];
    return count === 0 ? 'absent' : count < verdicts.length ? `${verdict} (${count} of ${verdicts.length})` : verdict;
  }
  const own = track.series.find((each) => each.topic === topic && each.subject === subject);
  const point = [own, ...track.series.filter(({ key }) => key === own?.key)]
    .flatMap((each) => each?.points ?? [])
    .find((each) => each.night === night);
  return point ? pointText(topic, point) : 'absent';
}

function changeIn(track: JudgedTrack, series: JudgedSeries, was: Point, is: Point): [Change, string] | undefined {
  const [finding] = series.findings;
  if (finding) return ['regression', sentenceOf({ track, series, finding })];
  if (findRegression(series, [is, was])) return ['improvement', 'That is less than noise explains.'];
  if (series.topic !== 'stall' && was.value === is.value) return undefined;
  if (was.bound === is.bound) return ['noise', 'That is within noise.'];
  return [
    'changed',
    [was.bound, is.bound].includes('over') ? 'Only one side saw it end.' : 'Only one side stalled there.',
  ];
}

export function comparisonOf({ verdict, compared, tracks, unjudged }: Trend): Comparison {
  const row = (about: Pick<Unjudged, 'track' | 'topic' | 'subject'>, change: Change, detail: string): Difference => ({
    ...placeOf(about.track),
    topic: about.topic,
    subject: about.subject,
    change,
    baseline: sideText(0, about),
    current: sideText(1, about),
    detail,
  });
  const judged = tracks.flatMap((track) =>
    track.series.flatMap((series): Difference[] => {
      const { topic, subject, points, findings, isNoisy } = series;
      const [was, is] = points;
      const isUnjudged = unjudged.some(
        (each) => each.track === track && each.topic === topic && each.subject === subject,
      );
      const change = was && is && (findings.length > 0 || !isUnjudged) && changeIn(track, series, was, is);
      if (!change) return [];
      const hasLimit = topic === 'stall' && !isNoisy && Number.isFinite(was.most);
      const allowance = hasLimit && { allowanceMs: Math.round(limitAbove(was.most, series) - was.most) };
      return [{ ...row({ track, topic, subject }, ...change), ...allowance }];
    }),
  );
  const open = unjudged.map((each) => row(each, each.lacks === 'earlier' ? 'not compared' : 'unknown', each.why));
  return { verdict, compared, differences: [...judged, ...open] };
}

function tableOf({ differences }: Comparison): Table {
  const noise = differences.filter(({ change }) => change === 'noise').length;
  const shown = differences
    .filter(({ change }) => change !== 'noise' || noise <= MOST_NOISE_SHOWN)
    .sort((a, b) => WORST_FIRST.indexOf(a.change) - WORST_FIRST.indexOf(b.change));
  const rows = shown.map((each) => [
    each.change,
    `${each.scenario} ${each.rabbitmq}`,
    each.topic === 'run' ? 'the run' : `${each.topic}: ${each.subject}`,
    each.baseline,
    each.current,
    each.allowanceMs === undefined ? '-' : timeSpan(each.allowanceMs),
  ]);
  const notes = [
    ...shown
      .filter(({ change }) => change === 'regression' || change === 'unknown' || change === 'not compared')
      .map(({ scenario, detail }) => `${scenario}: ${detail}`),
    ...(shown.some(({ change }) => change === 'not compared') ? [ABOUT_UNLIKE] : []),
    ...(noise > MOST_NOISE_SHOWN ? [`${counted(noise, 'figure')} differed within noise.`] : []),
    ...(shown.some(({ allowanceMs }) => allowanceMs !== undefined) ? [ABOUT_ALLOWANCE] : []),
  ];
  const heading = ['change', 'scenario', 'what', 'baseline', 'current', 'allowance'];
  return withoutEmptyColumns({ rows: [heading, ...rows], textColumns: 3, notes });
}

function conclusionOf({ differences, compared }: Comparison): string {
  const count = (change: Change): number => differences.filter((each) => each.change === change).length;
  const open = count('unknown') + count('not compared');
  const unknown = open > 0 ? `; ${counted(open, 'thing')} could not be judged` : '';
  if (compared === 0 && count('regression') === 0) return 'No scenario ran to its end on both sides';
  return `${count('regression') > 0 ? counted(count('regression'), 'regression') : 'No regression'} in ${counted(compared, 'scenario')}${unknown}`;
}

export function renderComparison(comparison: Comparison, style: Style): string {
  // A row cut in two would be harder to read than a long one.
  const { notes, ...table } = tableOf(comparison);
  return [
    renderTable(table, { ...style, width: Number.POSITIVE_INFINITY }),
    renderTable({ rows: [], textColumns: 0, notes: notes ?? [] }, style),
    verdictLine(comparison.verdict, conclusionOf(comparison), style),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function comparisonMarkdown(comparison: Comparison): string {
  const heading = `${MARKS[comparison.verdict]} Against the baseline`;
  const body = [{ paragraphs: [`${conclusionOf(comparison)}.`] }, ...tableBlocks(tableOf(comparison))];
  return `${toMarkdown([{ level: 2, heading, body }], { isProse: true })}\n`;
}
