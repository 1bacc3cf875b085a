// The time line and the estimates of a plan's rehearsal, in words and tables.
import prettyMs from 'pretty-ms';
import { figure, timeSpan } from '../../../base/formatting.js';
import type { Result } from '../../../check/result.js';
import type { SeenType } from '../../../history/events.js';
import { type Block, type Section, toMarkdown } from '../../../report/document.js';
import { machineOf } from '../../../stats/measures.js';
import type { Bounds } from '../migration/estimate.js';
import type { PlanOutcome, StageOutcome } from '../migration/outcome.js';
import { FILES } from '../migration/runbook.js';
import type { Span, Timeline } from '../migration/timeline.js';
import { namesOf } from './names.js';

const MOST_GROUPS = 30;

export const TYPE_WORDS: Readonly<Record<SeenType, string>> = {
  mirrored: 'mirrored classic',
  classic: 'classic, on one node',
  quorum: 'quorum',
  stream: 'stream',
  absent: 'not there',
};

/** In whole seconds, rounded up. */
export function clock(ms: number): string {
  return prettyMs(Math.max(1, Math.ceil(ms / 1000)) * 1000);
}

/** "Stage 2" of "Stage 2: Move 5 queues". */
export function shortTitle(title: string): string {
  return title.split(':')[0] as string;
}

/** What something was at first, each change with its time and stage, and what it was in the end. */
function changeCells<Each extends Span>(
  { stages }: Timeline,
  spans: readonly Each[],
  wordOf: (span: Each) => string,
): string[] {
  const changes = spans
    .filter((span, index) => index > 0 && wordOf(span) !== wordOf(spans[index - 1] as Each))
    .map((span) => {
      const stage = stages.findLast(({ from }) => from <= span.from);
      return `${wordOf(span)} at ${clock(span.from)}${stage ? ` (${shortTitle(stage.title)})` : ''}`;
    });
  return [spans[0] ? wordOf(spans[0]) : '-', changes.join('; ') || 'none'];
}

export function courseSections(timeline: Timeline): Section[] {
  const { nodes, queues } = timeline;
  const rest = queues.slice(MOST_GROUPS).reduce((sum, each) => sum + each.queues.length, 0);
  const nodeRows = nodes.map(({ node, spans }) => [
    node,
    ...changeCells(timeline, spans, ({ rabbitmq }) => rabbitmq ?? 'unknown'),
  ]);
  const queueRows = queues.slice(0, MOST_GROUPS).map((group) => [
    namesOf(group.queues, 3),
    // Each move deletes its queue for a moment, which is news only if it stays away.
    ...changeCells(
      timeline,
      group.spans.filter(({ type }, index) => type !== 'absent' || index === 0 || index === group.spans.length - 1),
      ({ type }) => TYPE_WORDS[type],
    ),
  ]);
  const notes = [
    'The brokers were asked after each command.',
    ...(rest > 0 ? [`The JSON has the other ${figure(rest)}.`] : []),
  ];
  const heading = ['At the start', 'Changes'];
  return [
    { heading: "Each node's version", body: [{ table: [['Node', ...heading], ...nodeRows] }] },
    {
      heading: "Each queue's type",
      body: [{ table: [['Queues', ...heading], ...queueRows] }, { paragraphs: [notes.join(' ')] }],
    },
  ];
}

function range({ least, most }: Bounds): string {
  return clock(least) === clock(most) ? clock(least) : `${clock(least)} to ${clock(most)}`;
}

function estimateRow({ title, verdict, estimate, stall }: StageOutcome): string[] {
  if (!estimate) return [title, verdict === null ? 'not reached' : 'unknown: it did not pass', '', ''];
  const { ms, stoppedMs } = estimate;
  return [title, range(ms), stoppedMs ? range(stoppedMs) : 'no', stall ? timeSpan(stall.ms) : 'none'];
}

/** Only if every stage has an estimate. */
function totalRow(stages: readonly StageOutcome[]): string[][] {
  const estimates = stages.flatMap(({ estimate }) => estimate ?? []);
  if (estimates.length < stages.length) return [];
  const total = (all: readonly Bounds[]): string =>
    range(
      all.reduce((sum, each) => ({ least: sum.least + each.least, most: sum.most + each.most }), { least: 0, most: 0 }),
    );
  const stops = estimates.flatMap(({ stoppedMs }) => stoppedMs ?? []);
  return [['All stages', total(estimates.map(({ ms }) => ms)), stops.length > 0 ? total(stops) : 'no', '']];
}

export function estimateBlocks({ stages }: PlanOutcome): Block[] {
  // The last is the lab's own check of the goal. Of the two parts of a way back, the first only leads to where it starts.
  const own = stages
    .slice(0, -1)
    .filter(({ wayBack }, index) => wayBack === null || wayBack !== stages[index + 1]?.wayBack);
  const forward = own.filter(({ wayBack }) => wayBack === null);
  const rows = [
    ...forward.map(estimateRow),
    ...totalRow(forward),
    ...own.filter(({ wayBack }) => wayBack !== null).map(estimateRow),
  ];
  const isSampled = own.some(({ estimate }) => estimate && estimate.ms.most > estimate.ms.least);
  const cautions = [
    "These are the times of the runbook's own commands, without the lab's checks. Add the time that you need to type, to read each check, to install a version, and to stop and start your applications.",
    "The lab's queues were nearly empty. A move copies every waiting message twice while the applications are stopped, and a node with much data needs longer to copy, to boot and to catch up. Neither is counted, so let the queues run short, and time the move of a small batch on your own cluster.",
    isSampled &&
      'Where there is a range, the lab had only a sample of the queues. The first figure is what it measured, and the second is that in proportion to all of them.',
    'They come from one run, on one machine. Your disks and your network differ.',
  ].filter((each) => each !== false);
  return [
    { table: [['Stage', 'Commands take', 'Applications stopped', 'Longest stall'], ...rows] },
    { items: cautions },
  ];
}

/** Its first line tells it from a file of the user's. */
export function estimatesText(outcome: PlanOutcome, run: Result): string {
  const ending = { pass: 'passed', fail: 'FAILED, so do not run this runbook', inconclusive: 'was inconclusive' };
  const paragraphs = [
    `The rehearsal of ${run.date?.slice(0, 16).replace('T', ' ')} UTC ${ending[outcome.verdict]}. It ran on ${machineOf(run)}.`,
    `Each rehearsal writes this file anew. If you have edited ${FILES.runbook} since, rehearse again.`,
  ];
  const body = [{ paragraphs }, ...estimateBlocks(outcome)];
  return `${toMarkdown([{ heading: 'Estimates from the rehearsal (quorum-lab)', body }])}\n`;
}
