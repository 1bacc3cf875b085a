import { type Change, type Comparison, type Difference, EVERY_STALL } from '../evidence/compare.js';
import { collect } from '../evidence/measures.js';
import { counted, timeSpan } from '../formatting.js';
import { tableBlocks, toMarkdown } from './document.js';
import { MARKS } from './summary.js';
import { type Table, withoutEmptyColumns } from './table.js';
import { renderTable, type Style, verdictLine } from './terminal.js';

const WORST_FIRST: readonly Change[] = ['regression', 'unknown', 'improvement', 'changed', 'not compared', 'noise'];
/** With more than this, what is within noise is only counted. The JSON has it all. */
const MOST_NOISE_SHOWN = 20;
const ABOUT_ALLOWANCE =
  'The allowance is how far a stall may pass the longest of the other side and still be noise. "trend" finds a stall that grows by less each night.';

function rangeOf(allowances: readonly number[]): string {
  if (allowances.length === 0) return '';
  return `, with allowances from ${timeSpan(Math.min(...allowances))} to ${timeSpan(Math.max(...allowances))}`;
}

function tableOf({ differences }: Comparison): Table {
  const isAboutMachines = ({ topic, subject }: Difference): boolean => topic === 'stall' && subject === EVERY_STALL;
  const noise = differences.filter(({ change }) => change === 'noise').length;
  const shown = differences
    .filter((each) => !isAboutMachines(each) && (each.change !== 'noise' || noise <= MOST_NOISE_SHOWN))
    .sort((a, b) => WORST_FIRST.indexOf(a.change) - WORST_FIRST.indexOf(b.change));
  const apart = differences.filter(isAboutMachines);
  const subject = (each: Difference): string => (each.topic === 'run' ? 'the run' : `${each.topic}: ${each.subject}`);
  const rows = shown.map((each) => [
    each.change,
    `${each.scenario} ${each.rabbitmq}`,
    subject(each),
    each.baseline,
    each.current,
    each.allowanceMs === undefined ? '-' : timeSpan(each.allowanceMs),
  ]);
  const allowances = differences.flatMap(({ change, allowanceMs }) => (change === 'noise' ? (allowanceMs ?? []) : []));
  const notes = [
    ...shown
      .filter(({ change }) => change === 'regression' || change === 'unknown')
      .map((each) => `${each.scenario}, ${subject(each)}: ${each.detail}`),
    ...(noise > MOST_NOISE_SHOWN
      ? [`${counted(noise, 'stall or loss', 'stalls and losses')} differed within noise${rangeOf(allowances)}.`]
      : []),
    ...(shown.some(({ allowanceMs }) => allowanceMs !== undefined) ? [ABOUT_ALLOWANCE] : []),
    ...collect(apart, ({ detail }) => detail).map(
      (alike) =>
        `The stalls of ${counted(alike.length, 'scenario')} were not compared. ${alike[0].detail} Baseline: ${alike[0].baseline}. Current: ${alike[0].current}.`,
    ),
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
