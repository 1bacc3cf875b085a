import { styleText } from 'node:util';
import { counted, printable } from '../base/formatting.js';
import { type Result, type Results, titleOf } from '../check/result.js';
import type { Check, Verdict } from '../check/verdict.js';
import { collect } from '../stats/measures.js';
import { statisticsOf } from '../stats/statistics.js';
import { type Document, toTerminal } from './document.js';
import {
  findingSentences,
  groundOf,
  lagNoteOf,
  notJudgedLines,
  placementNoteOf,
  type Sentence,
  totalsOf,
} from './findings.js';
import { healthSections, incidentLines } from './health.js';
import { columns, fitted, hanging, type Style } from './layout.js';
import { repeatsTable, repeatsTitle } from './repeats.js';
import type { Table } from './table.js';
import { tablesOf } from './tables.js';

const MARKS = {
  pass: ['pass', 'green'],
  fail: ['FAIL', 'red'],
  inconclusive: ['????', 'yellow'],
} as const;

function painted(verdict: Verdict, text: string, { colour }: Style): string {
  return colour ? styleText(MARKS[verdict][1], text, { validateStream: false }) : text;
}

export function checkLine({ verdict, detail }: Pick<Check, 'verdict' | 'detail'>, style: Style): string {
  return hanging(`  ${painted(verdict, MARKS[verdict][0], style)}  `, detail, style.width, 8);
}

export function renderTable({ rows, textColumns, notes = [] }: Table, { width }: Style): string {
  const table = rows.length > 1 ? [fitted(rows, textColumns, width)] : [];
  return [...table, ...notes.map((note) => hanging('', note, width, /^\d+\. /.exec(note)?.[0].length))].join('\n');
}

export function verdictLine(verdict: Verdict, text: string, style: Style): string {
  return `${painted(verdict, verdict.toUpperCase(), style)}  ${printable(text)}`;
}

/** One run, in words and tables that can be pasted to a colleague. */
export function renderResult(
  result: Result,
  style: Style,
  { checks = findingSentences(result), tables = tablesOf(result) }: { checks?: Sentence[]; tables?: Table[] } = {},
): string {
  const { command } = result.environment;
  const wrapped = (text: string | null | undefined): string[] => (text ? [hanging('', text, style.width)] : []);
  const heading = [
    verdictLine(result.verdict, titleOf(result), style),
    ...wrapped(result.question),
    ...wrapped(groundOf(result)),
  ];
  const footer = [
    `Run folder: ${result.dir}`,
    ...(command ? [`Repeat it:  ${command.replace(/^quorum-lab/, style.program ?? '$&')}`] : []),
  ].map(printable);
  return [
    heading.join('\n'),
    checks.map((check) => checkLine(check, style)).join('\n'),
    toTerminal(healthSections(result.health ?? []), style),
    [...incidentLines(result.incidents), ...notJudgedLines(result)]
      .map((line) => hanging('  ', line, style.width, 4))
      .join('\n'),
    ...tables.map((table) => renderTable(table, style)),
    ...wrapped(placementNoteOf(result)),
    ...wrapped(lagNoteOf(result)),
    footer.join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** The closing lines of several runs, with the worst first and one line for repeats that ended alike. One run alone needs none. */
export function renderTotals(results: Results, style: Style, failures: Document = []): string | undefined {
  const { runs, skipped, verdict } = results;
  const groups = failures.length > 0 ? [toTerminal(failures, style)] : [];
  if (runs.length <= 1 && skipped.length === 0) return groups[0];
  const lines = (['fail', 'inconclusive', 'pass'] as const).flatMap((wanted) =>
    runs.filter((run) => run.verdict === wanted).map((run) => [wanted, titleOf(run), run.environment.rabbitmq ?? '']),
  );
  const rows = [
    ...collect(lines, (line) => JSON.stringify(line)).map((alike) => [
      ...alike[0],
      alike.length > 1 ? counted(alike.length, 'run') : '',
    ]),
    ...skipped.map(({ scenario, rabbitmq, reason }) => ['skipped', scenario, rabbitmq, reason]),
  ];
  const repeats = statisticsOf(runs).map(
    (each) => `${printable(repeatsTitle(each))}\n${renderTable(repeatsTable(each), style)}`,
  );
  return [columns(rows, 4), ...repeats, ...groups, verdictLine(verdict, totalsOf(results), style)].join('\n\n');
}
