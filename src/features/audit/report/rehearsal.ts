import { counted, figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import type { Results } from '../../../check/result.js';
import type { Audit } from '../../../definitions/audit.js';
import type { Prediction } from '../../../definitions/model/predictions.js';
import type { FindingId } from '../../../definitions/rules/catalogue.js';
import type { Document, Section } from '../../../report/document.js';
import { healthSections } from '../../../report/health.js';
import type {
  Agreement,
  Messages,
  Observed,
  RehearsalResult,
  RehearsedQueue,
  Rejection,
} from '../rehearsal/compare.js';
import type { RehearsalPlan } from '../rehearsal/plan.js';
import { KEPT_DATA } from '../rehearsal/repairs.js';
import { MODES, TITLES } from '../rehearsal/steps.js';
import { findingSection, listSections, type Showing, tally } from './audit.js';
import { namesOf } from './names.js';

const MOST_NAMES = 8;
const MOST_CHECKS = 10;
const MARKS: Readonly<Record<Agreement, string>> = {
  agrees: 'agrees',
  differs: 'DIFFERS',
  unjudged: 'not judged',
  unknown: 'unknown',
};
export const COLOURS = { pass: 'green', fail: 'red', inconclusive: 'yellow' } as const;
const SERVICE = { continues: 'serves', stops: 'down', 'at-risk': 'may be down' } as const;

/** The findings that make the lab's cluster differ from the file. */
const REFUSALS: readonly FindingId[] = [
  'setting-stops-boot',
  'setting-unknown',
  'mirroring-refused',
  'dangling-binding',
  'vhost-undeclared',
  'queue-refused',
  'policy-refused',
  'malformed-entry',
  'plugin-exchange',
  'not-audited',
];

function withData(repairs: readonly string[]): string {
  return repairs.includes(KEPT_DATA) ? ' with its data' : '';
}

/** What is known before anything runs. */
export function planSections(
  audit: Audit,
  { sampledQueues, isSample, omitted, dropped, repairs }: RehearsalPlan,
  showing: Showing,
): Section[] {
  const size = `${figure(sampledQueues.length)} of ${counted(audit.queues.length, 'queue')}`;
  const version = `RabbitMQ ${audit.rabbitmq}${audit.upgradeTo === null ? '' : `, upgraded to ${audit.upgradeTo}`}`;
  const lists = [
    {
      heading: 'Dropped before anything was loaded',
      items: [...grouped(dropped, ({ why }) => why)].map(
        ([why, drops]) => `${drops.map(({ count, what }) => `${what} (${figure(count)})`).join(', ')}: ${why}`,
      ),
    },
    {
      heading: 'Not rehearsed',
      items: [...grouped(omitted, ({ reason }) => reason)].map(
        ([reason, alike]) => `${namesOf(alike, MOST_NAMES)}: ${reason}`,
      ),
    },
  ];
  return [
    {
      heading: `Rehearsal of ${showing.file}: ${size} on ${counted(audit.nodes, 'node')} of ${version}${repairs.length > 0 ? `, changed so that it boots${withData(repairs)}` : ''}`,
      body: [
        {
          paragraphs: [
            ...(repairs.length > 0
              ? [
                  `A cluster would not boot${withData(repairs)} from these files as they are, so the lab ${listed(repairs)}.`,
                ]
              : []),
            ...(repairs.length > 0 && audit.upgradeTo !== null
              ? [`"${showing.program} audit --plan DIR" writes such changes down as a runbook, which you can rehearse.`]
              : []),
            ...(isSample
              ? ['There are many queues, so one of each distinct shape is rehearsed, with its dead-letter queue.']
              : []),
            ...audit.notes,
            `The audit found ${tally(audit)}. "${showing.program} audit" shows them all.`,
          ],
        },
      ],
    },
    ...audit.findings
      .filter(({ id }) => REFUSALS.includes(id))
      .map((finding) => findingSection(finding, audit, showing)),
    ...listSections(lists),
  ];
}

function predictedText({ queue, service, persistent, transient }: Prediction): string {
  let messages = { kept: 'keeps all', lost: 'loses all', 'at-risk': 'may lose any' }[persistent];
  if (persistent !== transient) messages = persistent === 'kept' ? 'loses transient' : 'may lose persistent too';
  return [service && SERVICE[service], queue === 'gone' && 'gone', messages].filter(Boolean).join(', ');
}

function countText(messages: Messages | null): string {
  if (!messages) return '?';
  const { confirmed, deadLettered, lost, missing } = messages;
  if (lost === null) return missing === null ? '?' : `? (${missing}/${confirmed} missing)`;
  return `${lost}/${confirmed}${deadLettered > 0 ? ` (${deadLettered} dead-lettered)` : ''}`;
}

function observedText(observed: Observed): string {
  const { queue, service } = observed;
  if (MODES.every((mode) => observed[mode] === null) && queue === null) return 'nothing';
  const counts = `lost ${MODES.map((mode) => `${countText(observed[mode])} ${mode}`).join(', ')}`;
  return [service && SERVICE[service], queue === 'gone' && 'gone', counts].filter(Boolean).join(', ');
}

function rejectionRow({ predicted, observed, agreement }: Rejection): string[] {
  const arrivals = observed?.arrived.map(({ name, count }) => `${count}/${observed.rejected} in ${name}`) ?? [];
  const seen = observed ? listed(arrivals) || `${observed.rejected}/${observed.rejected} dropped` : 'nothing';
  return ['rejected', predicted === null ? 'dropped' : `go to ${predicted}`, seen, MARKS[agreement]];
}

/** Without `all`, only what was not as predicted. */
function queueSections(queues: readonly RehearsedQueue[], all: boolean): Section[] {
  const isShown = (row: readonly string[]): boolean => all || [MARKS.differs, MARKS.unknown].includes(row.at(-1) ?? '');
  const rowsOf = (queue: RehearsedQueue): string[][] => everyRowOf(queue).filter(isShown);
  const everyRowOf = ({ deadLetters, faults }: RehearsedQueue): string[][] => [
    ...(deadLetters ? [rejectionRow(deadLetters)] : []),
    ...faults.map(({ fault, predicted, observed, agreement }) => [
      TITLES[fault],
      predictedText(predicted),
      observedText(observed),
      MARKS[agreement],
    ]),
  ];
  const notesOf = ({ faults }: RehearsedQueue): string[] => [...new Set(faults.flatMap(({ notes }) => notes))];
  const differs = ([queue]: RehearsedQueue[]): number =>
    Number(rowsOf(queue as RehearsedQueue).some((row) => row.at(-1) === MARKS.differs));
  const groups = [
    ...grouped(
      queues.filter((queue) => rowsOf(queue).length > 0),
      (queue) => JSON.stringify([queue.kind, rowsOf(queue), notesOf(queue)]),
    ).values(),
  ];
  return groups
    .sort((a, b) => differs(b) - differs(a))
    .map((alike) => {
      const first = alike[0] as RehearsedQueue;
      const others = alike.flatMap(({ standsFor }) => standsFor);
      return {
        heading: `${namesOf(alike, MOST_NAMES)}: ${first.kind}`,
        body: [
          {
            paragraphs:
              others.length > 0
                ? [`Stands for ${counted(others.length, 'more queue')} of its shape: ${namesOf(others, 3)}`]
                : [],
          },
          { table: [['', 'predicted', 'observed', ''], ...rowsOf(first)] },
          { facts: notesOf(first).map((note) => ['Note', note] as const) },
        ],
      };
    });
}

/** Predicted beside observed, the run's own complaints, and the verdict. */
export function resultSections(
  { verdict, queues, repairs }: RehearsalResult,
  results: Results,
  scenario: string,
  { program, all: showsAll }: Showing,
): Document {
  const [run] = results.runs;
  // Only the first few are shown, and the last check can be the cause of all the others.
  const unpassed = (run?.checks ?? [])
    .filter((check) => check.verdict !== 'pass')
    .sort((a, b) => Number(b.id === 'health') - Number(a.id === 'health'));
  const brokeOff = unpassed.find(({ id }) => id === 'run');
  // A run that broke off leaves many checks open, all for that one cause.
  const open = brokeOff ? [brokeOff, ...unpassed.filter((check) => check.verdict === 'fail')] : unpassed;
  const troubles = [
    ...results.skipped.map(({ reason }) => `skipped: ${reason}`),
    ...open.slice(0, MOST_CHECKS).map((check) => `${check.verdict}: ${check.detail}`),
    ...(open.length > MOST_CHECKS ? [`and ${figure(open.length - MOST_CHECKS)} more, in result.json`] : []),
  ];
  const all = queues.flatMap(({ faults, deadLetters }) => [...faults, ...(deadLetters ? [deadLetters] : [])]);
  const count = (wanted: Agreement): string => figure(all.filter(({ agreement }) => agreement === wanted).length);
  const losing = queues.filter(({ faults }) => faults.some(({ observed }) => (observed.persistent?.lost ?? 0) > 0));
  const isQualified = verdict === 'pass' && repairs.length > 0;
  const isShortened = !showsAll && all.some(({ agreement }) => agreement === 'agrees' || agreement === 'unjudged');
  const repeat = run?.environment.command?.replace(/^quorum-lab/, program);
  return [
    ...(run ? queueSections(queues, Boolean(showsAll)) : []),
    ...listSections([{ heading: 'What the run could not confirm', items: troubles }]),
    ...healthSections(run?.health ?? []),
    {
      mark: isQualified ? ['PASS ONLY AFTER CHANGES', 'yellow'] : [verdict.toUpperCase(), COLOURS[verdict]],
      heading: `${repairs.length > 0 ? `To make the cluster boot${withData(repairs)}, the lab ${listed(repairs)}. ` : ''}Of ${counted(all.length, 'prediction')}, ${count('agrees')} held, ${count('differs')} did not, ${count('unjudged')} were hidden by a limit and ${count('unknown')} are unknown`,
      body: [
        {
          paragraphs: [
            ...(losing.length > 0
              ? [`A fault took persistent, confirmed messages from ${namesOf(losing, MOST_NAMES)}.`]
              : []),
            ...(isShortened
              ? ['Only the predictions that did not hold or are unknown are shown. --all shows every one.']
              : []),
          ],
        },
        {
          facts: [
            ['Scenario', scenario],
            ...(run ? [['Run folder', run.dir] as const] : []),
            ...(repeat ? [['Repeat it', repeat] as const] : []),
          ],
        },
      ],
    },
  ];
}
