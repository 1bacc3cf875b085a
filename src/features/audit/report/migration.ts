// What the commands say of a plan that was written, and of its rehearsal.

import { commandLine, counted, figure, listed, timeSpan } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import type { Result } from '../../../check/result.js';
import type { Document, Section } from '../../../report/document.js';
import { groundOf } from '../../../report/findings.js';
import { healthSections } from '../../../report/health.js';
import { machineOf } from '../../../stats/measures.js';
import { isOpen } from '../migration/decisions.js';
import { editText } from '../migration/edits.js';
import { WAIVED } from '../migration/open.js';
import type { PlanOutcome, StageOutcome } from '../migration/outcome.js';
import type { Migration } from '../migration/plan.js';
import { FILES } from '../migration/runbook.js';
import type { RehearsedPlan } from '../migration/scenario.js';
import { listSections } from './audit.js';
import { CLIENT_DIFFERENCES, decisionText } from './differences.js';
import { courseSections, estimateBlocks } from './migration-course.js';
import { namesOf } from './names.js';
import { COLOURS } from './rehearsal.js';
import { leftOutOf, pathOf, unresolvedOf } from './runbook.js';

const MOST_PROBLEMS = 8;
const MOST_EDITS = 100;
const MOST_LEFT_OUT = 6;

function atMost(most: number, items: readonly string[], rest: string): string[] {
  return items.length > most
    ? [...items.slice(0, most), `and ${figure(items.length - most)} more, in ${rest}`]
    : [...items];
}

/** `obstacle` is why the plan cannot be rehearsed. */
export function writtenPlanPage(migration: Migration, dir: string, program: string, obstacle?: string): Document {
  const count = (group: string): string => figure(migration.sorted.filter((each) => each.group === group).length);
  const next = obstacle ? `It cannot be rehearsed: ${obstacle}.` : `${program} rehearse --plan ${commandLine([dir])}`;
  const facts = [
    ['Path', `${pathOf(migration)}, in ${counted(migration.stages.length, 'stage')}`],
    [
      'Queues',
      `${count('convert')} to convert as they are, ${count('change')} for a change in the application, ${count('leave')} to leave alone`,
    ],
    ...atMost(MOST_LEFT_OUT, leftOutOf(migration), 'runbook.md').map((each) => ['Left out', each] as const),
    ...atMost(MOST_LEFT_OUT, unresolvedOf(migration), 'runbook.md').map((each) => ['To do', each] as const),
    ...migration.decisions.filter(isOpen).map((each) => ['Decide', decisionText(each, 5)] as const),
    ['Rehearse', next],
  ] as const;
  return [{ heading: `Wrote the plan to ${dir}: begin with runbook.md`, body: [{ facts }] }];
}

function stageRow({ title, verdict, ms, confirmed, refused, lost, stall, stoppedMs }: StageOutcome): string[] {
  if (verdict === null) return [title, 'not reached', '', '', '', '', '', ''];
  const span = (value: number | null): string => (value === null ? '-' : timeSpan(value));
  return [
    ...[title, verdict === 'fail' ? 'FAIL' : verdict, span(ms), figure(confirmed), figure(refused)],
    lost === null ? '?' : figure(lost),
    stall ? `${stall.ended ? '' : 'over '}${timeSpan(stall.ms)} (${stall.queue})` : '-',
    span(stoppedMs),
  ];
}

export function rehearsedPlanPage(
  dir: string,
  {
    production: { cluster, shovelsNotRun, lacks },
    runbook: { traffic, used, target, flaws, notRun, foreign, leftOut, untraced, kubectl, moved },
    edits,
    notCompared,
    open,
  }: RehearsedPlan,
  { verdict, stages, confirmed, lost, problems, health, unjudged }: PlanOutcome,
  facts: readonly (readonly [string, string])[],
): Document {
  const idle = traffic.filter(({ label, isFollowed }) => !used.has(label) && !isFollowed);
  const busy = traffic.filter(({ role }) => role === 'busy').length;
  const heading = ['stage', 'verdict', 'took', 'confirmed', 'refused', 'lost', 'longest stall', 'applications stopped'];
  const loss = `${lost === null ? 'an unknown number' : lost === 0 ? 'none' : figure(lost)} of ${counted(confirmed, 'confirmed message')} lost`;
  const path = `from ${cluster.rabbitmq} to ${target}`;
  const sample = `a sample of ${figure(traffic.length)} of ${counted(traffic.length + leftOut.length, 'queue')}`;
  const waived = open.filter((line) => line.startsWith(`${WAIVED}: `)).length;
  const doubts = [
    ...(leftOut.length > 0 ? [`was tried on ${sample}`] : []),
    ...(lacks.length > 0 ? ['was tried without some of your queues or policies'] : []),
    ...(edits.length > 0 ? [`has ${counted(edits.length, 'edit')} that you accepted`] : []),
    ...(notCompared.length > 0 ? ['may have edits that the lab cannot see'] : []),
    ...(notRun.length > 0 ? [`has ${counted(notRun.length, 'block')} that the lab did not run`] : []),
    ...(kubectl.notJudged.size > 0 ? ['has steps on Kubernetes that the lab can only stand in for'] : []),
    ...(foreign.length > 0 ? [`was tried without the plugins of ${counted(foreign.length, 'exchange')}`] : []),
    ...(waived > 0 ? [`has ${counted(waived, 'risk')} that you waived`] : []),
  ];
  const failed = stages.find((stage) => stage.verdict === 'fail');
  const how = failed ? `. It fails in "${failed.title}", with ${loss}` : `, with ${loss}`;
  const headline = {
    pass: `The runbook took the cluster ${path}, with ${loss}${doubts.length > 0 ? `. It ${listed(doubts)}` : ''}`,
    fail: `The runbook does not take the cluster safely ${path}${flaws.length > 0 ? ', so no cluster was started' : how}`,
    inconclusive: `The run does not show whether the runbook takes the cluster ${path}`,
  };
  const brokeOff = stages.some((stage) => stage.verdict === null);
  const notes = [
    `${counted(busy, 'queue')} had a publisher whenever the applications ran, and ${figure(used.size - busy)} more held a batch of messages.`,
    ...(brokeOff && lost ? ['The run broke off, so a message that was still in a holding queue counts as lost.'] : []),
  ];
  return [
    {
      heading: `Rehearsal of the plan in ${dir}: ${leftOut.length > 0 ? sample : counted(traffic.length, 'queue')} on ${counted(cluster.nodes, 'node')}`,
      body: stages.length > 0 ? [{ table: [heading, ...stages.map(stageRow)] }, { paragraphs: notes }] : [],
    },
    ...listSections([
      {
        heading: 'Given no messages, so not judged for loss',
        items: [...grouped(stages.length > 0 ? idle : [], ({ reason }) => reason ?? 'no stage moves it')].map(
          ([reason, alike]) => `${namesOf(alike, 5)}: ${reason}`,
        ),
      },
      {
        heading: 'Not in the sample, so not judged',
        items: leftOut.length > 0 ? [`${namesOf(leftOut, 5)}. The JSON names them all`] : [],
      },
      {
        heading: 'Given no tracers, so their keys, headers and dead letters are not compared',
        items: [...grouped(stages.length > 0 ? untraced : [], ({ why }) => why)].map(([why, alike]) => {
          const named = alike.map(({ vhost, route: { exchange, routingKey } }) => ({
            vhost,
            name: exchange === '' ? routingKey : `${exchange} with ${JSON.stringify(routingKey)}`,
          }));
          return `Messages to ${namesOf(named, 5)}: ${why}`;
        }),
      },
      { heading: 'Not in the lab, so not judged', items: atMost(MOST_PROBLEMS, lacks, 'the JSON') },
      { heading: 'Shovels that the lab did not run', items: atMost(MOST_PROBLEMS, shovelsNotRun, 'the JSON') },
      {
        heading: 'Edited since the plan was written. A run cannot show that an edit is harmless',
        items: atMost(MOST_EDITS, edits.map(editText), 'the JSON'),
      },
      { heading: 'Not compared with the plan as it was written, so not judged', items: [...notCompared] },
      {
        heading: 'What a quorum queue does otherwise, and is not judged for your clients',
        items: moved.length > 0 ? [...CLIENT_DIFFERENCES] : [],
      },
      { heading: 'Not judged on Kubernetes', items: [...kubectl.notJudged] },
      {
        heading: 'Marked as text, so not run',
        items: atMost(
          MOST_PROBLEMS,
          notRun.map((line) => `The block at ${FILES.runbook}:${line}`),
          'the JSON',
        ),
      },
      {
        heading: 'Not loaded, so check yourself that each version on the way has their plugin',
        items: foreign.length > 0 ? [`Exchanges: ${namesOf(foreign, 5)}`] : [],
      },
      {
        heading: 'Found by the audit, and not shown by any run',
        items: flaws.length > 0 ? [] : atMost(MOST_PROBLEMS, open, 'the JSON'),
      },
      { heading: 'Seen in the run, and not judged', items: atMost(MOST_PROBLEMS, unjudged, 'the JSON') },
      { heading: 'What went wrong', items: atMost(MOST_PROBLEMS, problems, 'the JSON') },
    ]),
    ...healthSections(health),
    { mark: [verdict.toUpperCase(), COLOURS[verdict]], heading: headline[verdict], body: [{ facts }] },
  ];
}

const NEVER_SHOWN = [
  'Your own clients and their libraries, but for a service that ran in it. The runbook lists what each version breaks for them.',
  'A backlog, large messages, and the load, disks and network of production.',
  'Users, permissions, TLS, federation, and plugins other than the shovel.',
  'Dead letters that fall due while a node is down, which the broker drops unless their queue sends them at least once.',
  `${FILES.dataScript} and the folder that it is given, since the lab takes its own backup of each volume.`,
  'The checks that a person must read, such as that the delay queues have run empty.',
  'A node or a link that fails in the middle of a stage.',
];

/** The page of a rehearsal, with the sections that are for a file and not for a terminal. */
export function withDetails(page: Document, outcome: PlanOutcome, run: Result | undefined): Document {
  if (!run || !outcome.timeline) return page;
  const { body = [], ...closing } = page.at(-1) as Section;
  const ground = [
    ['Run on', run.date?.slice(0, 10) ?? 'an unknown day'],
    ['Began with', groundOf(run)],
    ['Machine', machineOf(run)],
  ] as const;
  const blocks = body.map((block) => ('facts' in block ? { facts: [...ground, ...block.facts] } : block));
  return [
    ...page.slice(0, -1),
    { heading: 'What no rehearsal judges', body: [{ items: NEVER_SHOWN }] },
    { heading: 'Estimates for production', body: estimateBlocks(outcome) },
    ...courseSections(outcome.timeline),
    { ...closing, body: blocks },
  ];
}
