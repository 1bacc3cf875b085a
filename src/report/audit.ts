import type { Audit, AuditedQueue, AuditFinding } from '../audit/audit.js';
import { queueKindOf, tolerance } from '../audit/model/queue.js';
import { grouped } from '../audit/model/routing.js';
import { SEVERITIES, type Severity } from '../audit/rules/catalogue.js';
import { counted, figure, listed, timeSpan } from '../formatting.js';
import type { Document, Section } from './document.js';
import { namesOf } from './names.js';

export interface Showing {
  readonly file: string;
  /** What to type for `quorum-lab`. */
  readonly program: string;
  /** Name everything, however much there is. */
  readonly all?: boolean | undefined;
}

const MOST_NAMES = 6;
const MOST_LINES = 6;
const COLOURS = { error: 'red', warning: 'yellow', info: 'cyan' } as const;
const PLURALS: Readonly<Record<string, string>> = { policy: 'policies' };

export function auditPage(audit: Audit, showing: Showing): Document {
  const { rabbitmq, upgradeTo, nodes, queues, findings } = audit;
  const most = showing.all ? Infinity : MOST_NAMES;
  const version = `RabbitMQ ${rabbitmq}${upgradeTo === null ? '' : `, upgraded to ${upgradeTo}`}`;
  return [
    {
      heading: `Audit of ${showing.file}: ${counted(queues.length, 'queue')} on ${counted(nodes, 'node')} of ${version}`,
      body: [{ paragraphs: audit.notes }],
    },
    ...findings.map((finding) => findingSection(finding, audit, showing)),
    ...[...grouped(queues, (queue) => `${queueKindOf(queue)}${queue.refused === null}`).values()]
      .sort((a, b) => b.length - a.length)
      .map((alike) => queueSection(alike, nodes, most)),
    ...upgradeSections(audit, most),
    ...waiverSections(audit, most),
    verdictSection(audit),
  ];
}

export function findingSection(finding: AuditFinding, audit: Audit, { program, all }: Showing): Section {
  const { id, severity, subjects } = finding;
  const kinds = [...grouped(subjects, ({ kind }) => kind)].map(([kind, { length }]) =>
    counted(length, kind, PLURALS[kind]),
  );
  const byDetail = [...grouped(subjects, ({ detail }) => detail ?? '')].sort(([, a], [, b]) => b.length - a.length);
  const shown = all ? byDetail : byDetail.slice(0, MOST_LINES);
  const items = shown.map(([detail, alike]) => {
    // Bindings that differ only in their keys have one name.
    const distinct = [...new Map(alike.map((each) => [`${each.vhost}\n${each.name}`, each])).values()];
    return `${namesOf(distinct, all ? Infinity : MOST_NAMES)}${detail && `: ${detail}`}`;
  });
  const rest = byDetail.slice(shown.length).reduce((sum, [, { length }]) => sum + length, 0);
  return {
    mark: [severity.toUpperCase(), COLOURS[severity]],
    heading: `${id}: ${listed(kinds)}${finding.rabbitmq === audit.rabbitmq ? '' : `, on ${finding.rabbitmq}`}`,
    body: [
      { paragraphs: [finding.summary] },
      { items: rest > 0 ? [...items, `and ${figure(rest)} more, which "audit --all" names`] : items },
      {
        facts: [
          ['Fix', finding.fix],
          ['See it', `${program} run ${finding.scenario}`],
        ],
      },
    ],
  };
}

const TYPE_FROM = {
  argument: '"x-queue-type"',
  vhost: "the vhost's default",
  node: "the node's default",
  default: "RabbitMQ's default",
} as const;

/** Where one queue's type comes from, and the settings that are in force on it. */
function particularsOf(queue: AuditedQueue): string {
  const { policy, operatorPolicy, messageTtlMs, expiresMs, maxLength, maxLengthBytes, deliveryLimit, deadLetter } =
    queue;
  const targets = namesOf(
    (deadLetter?.queues ?? []).map((name) => ({ vhost: null, name })),
    MOST_NAMES,
  );
  const particulars = [
    `${queue.type} by ${TYPE_FROM[queue.typeFrom]}`,
    policy !== null && `policy ${policy}`,
    operatorPolicy !== null && `operator policy ${operatorPolicy}`,
    messageTtlMs !== null && `time to live ${timeSpan(messageTtlMs)}`,
    expiresMs !== null && `expires after ${timeSpan(expiresMs)} unused`,
    maxLength !== null && `at most ${counted(maxLength, 'message')}`,
    maxLengthBytes !== null && `at most ${counted(maxLengthBytes, 'byte')}`,
    queue.type !== 'stream' && (maxLength ?? maxLengthBytes) !== null && `overflow ${queue.overflow}`,
    deliveryLimit !== null && `delivery limit ${figure(deliveryLimit)}`,
    deadLetter && `dead letters ${deadLetter.strategy} to ${targets || 'no known queue'}`,
  ];
  return `${namesOf([queue], 1)}: ${particulars.filter(Boolean).join(', ')}`;
}

/** Whether it lets go of confirmed messages with no fault at all, and has no dead-letter queue to catch them. */
function dropsByDesign(queue: AuditedQueue): boolean {
  const { messageTtlMs, expiresMs, maxLength, maxLengthBytes, overflow, deadLetter } = queue;
  const dropsHead = (maxLength ?? maxLengthBytes) !== null && overflow === 'drop-head';
  return expiresMs !== null || ((messageTtlMs !== null || dropsHead) && !deadLetter?.queues.length);
}

function queueSection(alike: readonly AuditedQueue[], nodes: number, most: number): Section {
  const queue = alike[0] as AuditedQueue;
  const heading = `${counted(alike.length, 'queue')}: ${queueKindOf(queue)}`;
  const names = most === Infinity ? { items: alike.map(particularsOf) } : { paragraphs: [namesOf(alike, most)] };
  if (!queue.faults) return { heading: `${heading}, which the broker refuses`, body: [names] };
  const { restart, nodeLoss, powerCut } = queue.faults;
  const gone = 'Gone, with every message.';
  const kept =
    restart.transient === 'kept'
      ? 'Keeps every confirmed message.'
      : 'Keeps messages only if persistent and confirmed.';
  const unused = queue.autoDelete ? ' But it is deleted if its last consumer goes.' : '';

  let lost = `Goes on serving, and keeps every confirmed message. It can lose ${tolerance(queue)} of its ${queue.members} members.`;
  if (nodeLoss.queue === 'gone') lost = `If it is its node: ${gone.toLowerCase()}`;
  else if (nodeLoss.service !== 'continues') {
    const disk = queue.members === 1 ? ' If the disk is lost, so is every message.' : '';
    lost = `Down until ${nodes === 1 ? 'the' : 'its'} node is back. ${nodeLoss.transient === 'kept' ? 'Keeps every confirmed message.' : kept}${disk}`;
  }
  const unsynced =
    'Can lose confirmed messages, persistent too: those of about the last 30 s, which are not yet on disk.';
  const cut = powerCut.queue === 'gone' ? gone : powerCut.persistent === 'kept' ? kept : unsynced;
  const facts: [string, string][] = [
    ['Type by', listed([...new Set(alike.map(({ typeFrom }) => TYPE_FROM[typeFrom]))], 'or')],
    ['Restart', restart.queue === 'gone' ? gone : kept + unused],
    ['Node loss', lost],
    ['Power cut', cut],
  ];
  const limited = alike.filter(dropsByDesign);
  if (limited.length > 0) {
    const cause = 'a time to live, an expiry or a length limit drops confirmed messages, fault or no fault.';
    facts.push(['Limits', `In ${namesOf(limited, most)}, ${cause}`]);
  }
  if (queue.type === 'classic')
    facts.push(['Fix', 'A quorum queue of three members keeps every confirmed message through all three.']);
  else if (queue.members < 3) facts.push(['Fix', 'With three members it serves through the loss of a node.']);
  else if (queue.type === 'stream') facts.push(['Fix', 'Give its nodes separate power, or use a quorum queue.']);
  return { heading, body: [names, { facts }] };
}

function upgradeSections({ queues, upgradeTo }: Audit, most: number): Section[] {
  const groups = [...grouped(queues, ({ upgrade }) => JSON.stringify(upgrade)).values()];
  return groups.flatMap((alike) => {
    const changes = alike[0]?.upgrade?.map(({ detail }) => detail);
    if (!changes) return [];
    const heading = `The upgrade to ${upgradeTo} ${changes.length > 0 ? 'changes' : 'changes nothing known for'} ${counted(alike.length, 'queue')}`;
    return [{ heading, body: [{ paragraphs: [namesOf(alike, most)] }, { items: changes }] }];
  });
}

function waiverSections({ waived, unusedWaivers }: Audit, most: number): Section[] {
  const sections = [
    {
      heading: 'Waived',
      items: waived.map(({ id, subjects, reason }) => `${id} for ${namesOf(subjects, most)}: ${reason}`),
    },
    {
      heading: 'Waivers that match nothing, and can go',
      items: unusedWaivers.map(
        ({ finding, name = '*', vhost }) => `${finding} for ${name}${vhost ? ` (in ${vhost})` : ''}`,
      ),
    },
  ];
  return listSections(sections);
}

/** A section for each list that has anything in it. */
export function listSections(lists: readonly { heading: string; items: readonly string[] }[]): Section[] {
  return lists.filter(({ items }) => items.length > 0).map(({ heading, items }) => ({ heading, body: [{ items }] }));
}

export function tally({ findings }: Pick<Audit, 'findings'>): string {
  const count = (wanted: Severity): number => findings.filter(({ severity }) => severity === wanted).length;
  return SEVERITIES.map((each) => counted(count(each), each, each === 'info' ? each : undefined)).join(', ');
}

function verdictSection(audit: Audit): Section {
  const { verdict, failOn } = audit;
  return {
    mark: [verdict.toUpperCase(), verdict === 'pass' ? 'green' : 'red'],
    heading: `${tally(audit)} (--fail-on ${failOn})`,
  };
}
