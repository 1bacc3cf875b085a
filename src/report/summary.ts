import { counted } from '../base/formatting.js';
import { type Result, type Results, titleOf } from '../check/result.js';
import { statisticsOf } from '../stats/statistics.js';
import { type Document, markdownSections, type Section, tableBlocks } from './document.js';
import { failureGroups } from './failures/groups.js';
import { failureSections } from './failures/sections.js';
import { findingSentences, groundOf, lagNoteOf, notJudgedLines, totalsOf } from './findings.js';
import { gridOf } from './grid.js';
import { healthSections, incidentLines } from './health.js';
import { lossesTable } from './losses.js';
import { repeatsTable, repeatsTitle } from './repeats.js';
import { tablesOf } from './tables.js';

/** GitHub drops a step's summary if it is over 1 MiB. */
const MOST_BYTES = 900_000;
export const MARKS = { pass: '✅', fail: '❌', inconclusive: '⚠️', skipped: '➖' } as const;

function section(result: Result, isAlone: boolean): Section {
  const { command } = result.environment;
  const findings = findingSentences(result).filter(({ verdict }) => isAlone || verdict !== 'pass');
  return {
    heading: `${MARKS[result.verdict]} ${titleOf(result)}: ${result.verdict}`,
    body: [
      { paragraphs: [result.question ?? '', groundOf(result)] },
      { items: findings.map(({ verdict, detail }) => `${MARKS[verdict]} ${detail}`) },
      ...healthSections(result.health ?? []).flatMap(({ heading, body = [] }) => [
        { paragraphs: [[{ strong: heading }]] },
        ...body,
      ]),
      { paragraphs: [...incidentLines(result.incidents), ...notJudgedLines(result)] },
      ...(isAlone ? tablesOf(result) : [lossesTable(result) ?? []].flat()).flatMap(tableBlocks),
      { paragraphs: [lagNoteOf(result) ?? ''] },
      ...(command ? [{ command }] : []),
    ],
  };
}

/** For a CI page or a pull request: what went wrong first, then the grid. */
export function renderSummary(results: Results): string {
  const { runs, verdict, error } = results;
  const { versions, rows } = gridOf(results);
  const grid = rows.map(({ title, cells }) => [
    title,
    ...cells.map(({ verdict, text, reason }) =>
      verdict ? `${MARKS[verdict]} ${text}${reason ? `: ${reason}` : ''}` : '',
    ),
  ]);
  const noted = [
    ...runs.filter((run) => run.verdict === 'fail'),
    ...runs.filter((run) => run.verdict === 'inconclusive'),
    ...runs.filter((run) => run.verdict === 'pass' && notJudgedLines(run).length > 0),
  ];
  const failure = error === undefined ? [] : [[{ strong: 'Not everything ran:' }, ` ${error}`]];
  const document: Document = [
    {
      heading: `${MARKS[verdict]} quorum-lab: ${verdict}`,
      body: [{ paragraphs: [`${totalsOf(results)}.`, ...failure] }],
    },
    ...failureSections(failureGroups(runs)),
    ...(runs.length === 1 ? runs : noted).map((run) => section(run, runs.length === 1)),
    ...(runs.length + results.skipped.length > 1 || runs.length === 0
      ? [{ heading: 'Scenarios', body: [{ table: [['Scenario', ...versions], ...grid] }] }]
      : []),
    ...statisticsOf(runs).map((each) => ({ heading: repeatsTitle(each), body: tableBlocks(repeatsTable(each)) })),
  ];
  const parts = markdownSections(document, { isProse: true });
  let bytes = 0;
  const kept = parts.filter((part) => {
    bytes += Buffer.byteLength(part) + 2;
    return bytes <= MOST_BYTES;
  });
  if (kept.length < parts.length)
    kept.push(`${counted(parts.length - kept.length, 'more section')} did not fit: see report.html.`);
  return `${kept.join('\n\n')}\n`;
}
