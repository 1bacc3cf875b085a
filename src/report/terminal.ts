import { styleText } from 'node:util';
import type { Result, Results } from '../check/result.js';
import type { Check, Verdict } from '../check/verdict.js';
import { counted, printable } from '../words.js';
import { columns, hanging } from './layout.js';
import { accountsTable, costTable, latencyTable, recoveryTable, stallsTable } from './tables.js';

export interface Style {
  readonly width: number;
  readonly colour: boolean;
  /** What to type for `quorum-lab`. */
  readonly program?: string;
}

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

/** Checks that every run has, and that say nothing new when they pass. */
const ROUTINE = /^(run$|queue:|order:)/;

/** One run, in words and tables that can be pasted to a colleague. */
export function renderResult(result: Result, style: Style): string {
  const { rabbitmq, erlang, metadataStore, nodes, images, command } = result.environment;
  const stoodOn = [
    rabbitmq && `RabbitMQ ${rabbitmq}${images?.broker.origin === 'conda-forge' ? " (conda-forge's build)" : ''}`,
    erlang && `Erlang ${erlang}`,
    metadataStore && { khepri: 'Khepri', mnesia: 'Mnesia' }[metadataStore],
    nodes && counted(nodes.length, 'node'),
  ];
  const heading = [
    `${painted(result.verdict, result.verdict.toUpperCase(), style)}  ${printable(result.scenario)}`,
    ...[result.question, stoodOn.filter(Boolean).join(', ')].flatMap((text) =>
      text ? [hanging('', text, style.width)] : [],
    ),
  ];

  const run = result.checks.find(({ id }) => id === 'run');
  const brokeOff = run !== undefined && run.verdict !== 'pass';
  // After a run broke off, its cause comes first, and the many checks that it left open are only counted.
  const unjudged = result.checks.filter((check) => brokeOff && check !== run && check.verdict === 'inconclusive');
  const told = result.checks.filter(
    (check) => check !== run && !unjudged.includes(check) && (check.verdict !== 'pass' || !ROUTINE.test(check.id)),
  );
  const ordered = result.checks.filter(({ id }) => id.startsWith('order:'));
  const findings = [
    ...(brokeOff ? [run] : []),
    ...told,
    ...(ordered.length > 0 && ordered.every(({ verdict }) => verdict === 'pass')
      ? [
          {
            verdict: 'pass',
            detail: "Each publisher's messages came in order, wherever RabbitMQ promises that.",
          } as const,
        ]
      : []),
    ...(unjudged.length > 0
      ? [
          {
            verdict: 'inconclusive',
            detail: `That left ${counted(unjudged.length, 'check')} without a verdict.`,
          } as const,
        ]
      : []),
  ];

  const tables =
    result.traffic.length > 0
      ? [accountsTable, stallsTable, recoveryTable, latencyTable, costTable].map((table) => table(result, style.width))
      : [];
  const footer = [
    `Run folder: ${result.dir}`,
    ...(command ? [`Repeat it:  ${command.replace(/^quorum-lab/, style.program ?? '$&')}`] : []),
  ].map(printable);
  return [heading.join('\n'), findings.map((check) => checkLine(check, style)).join('\n'), ...tables, footer.join('\n')]
    .filter(Boolean)
    .join('\n\n');
}

/** The closing lines of several runs. One run alone needs none. */
export function renderTotals({ runs, skipped, verdict }: Results, style: Style): string | undefined {
  if (runs.length <= 1 && skipped.length === 0) return undefined;
  const rows = [
    ...runs.map((run) => [run.verdict, run.scenario, run.environment.rabbitmq ?? '', '']),
    ...skipped.map(({ scenario, rabbitmq, reason }) => ['skipped', scenario, rabbitmq, reason]),
  ];
  const count = (wanted: Verdict): number => runs.filter((run) => run.verdict === wanted).length;
  const totals = `${count('pass')} passed, ${count('fail')} failed, ${count('inconclusive')} inconclusive, ${skipped.length} skipped`;
  return `${columns(rows, 4)}\n\n${painted(verdict, verdict.toUpperCase(), style)}  ${totals}`;
}
