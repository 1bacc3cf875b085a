import { type Result, type Results, titleOf } from '../check/result.js';
import { statisticsOf } from '../evidence/statistics.js';
import { counted } from '../formatting.js';
import { findingsOf, groundOf, lagNoteOf, totalsOf } from './findings.js';
import { gridOf } from './grid.js';
import { fenced, plain, plainTable, table } from './markdown.js';
import { repeatsTable, repeatsTitle } from './repeats.js';
import { tablesOf } from './tables.js';

/** GitHub drops a step's summary if it is over 1 MiB. */
const MOST_BYTES = 900_000;
export const MARKS = { pass: '✅', fail: '❌', inconclusive: '⚠️', skipped: '➖' } as const;

function section(result: Result, isAlone: boolean): string {
  const { command } = result.environment;
  const findings = findingsOf(result).filter(({ verdict }) => isAlone || verdict !== 'pass');
  return [
    `## ${MARKS[result.verdict]} ${plain(titleOf(result))}: ${result.verdict}`,
    ...[result.question, groundOf(result)].map((text) => text && plain(text)),
    findings.map(({ verdict, detail }) => `- ${MARKS[verdict]} ${plain(detail)}`).join('\n'),
    ...(isAlone ? tablesOf(result).map(plainTable) : []),
    plain(lagNoteOf(result) ?? ''),
    command && fenced(command, 'sh'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** For a CI page or a pull request: what went wrong first, then the grid. */
export function renderSummary(results: Results): string {
  const { runs, verdict, error } = results;
  const { versions, rows } = gridOf(results);
  const grid = rows.map(({ title, cells }) => [
    plain(title),
    ...cells.map(({ verdict, text, reason }) =>
      verdict ? `${MARKS[verdict]} ${text}${reason ? `: ${plain(reason)}` : ''}` : '',
    ),
  ]);
  const troubled = [
    ...runs.filter((run) => run.verdict === 'fail'),
    ...runs.filter((run) => run.verdict === 'inconclusive'),
  ];
  const parts = [
    `# ${MARKS[verdict]} quorum-lab: ${verdict}`,
    `${totalsOf(results)}.`,
    ...(error === undefined ? [] : [`**Not everything ran:** ${plain(error)}`]),
    ...(runs.length === 1 ? runs : troubled).map((run) => section(run, runs.length === 1)),
    ...(runs.length + results.skipped.length > 1 || runs.length === 0
      ? ['## Scenarios', table([['Scenario', ...versions.map(plain)], ...grid])]
      : []),
    ...statisticsOf(runs).map((each) => `## ${plain(repeatsTitle(each))}\n\n${plainTable(repeatsTable(each))}`),
  ];
  let bytes = 0;
  const kept = parts.filter((part) => {
    bytes += Buffer.byteLength(part) + 2;
    return bytes <= MOST_BYTES;
  });
  if (kept.length < parts.length)
    kept.push(`${counted(parts.length - kept.length, 'more section')} did not fit: see report.html.`);
  return `${kept.join('\n\n')}\n`;
}
