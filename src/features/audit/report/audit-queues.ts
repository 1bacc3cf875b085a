// What the audit's report says of each kind of queue: in sentences, or in a table where there are many.

import { counted, figure, listed, timeSpan } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import type { Audit, AuditedQueue } from '../../../definitions/audit.js';
import type { Prediction } from '../../../definitions/model/predictions.js';
import { queueKindOf, tolerance } from '../../../definitions/model/queue.js';
import type { Section } from '../../../report/document.js';
import { namesOf } from './names.js';

const MOST_NAMES = 6;
const MOST_ROWS = 8;
const LIMITS = 'a time to live, an expiry or a length limit drops confirmed messages, fault or no fault.';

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
  const { restart, nodeLoss, majorityLoss, powerCut } = queue.faults;
  const gone = 'Gone, with every message.';
  const kept =
    restart.transient === 'kept'
      ? 'Keeps every confirmed message.'
      : 'Keeps messages only if persistent and confirmed.';
  const unused = queue.autoDelete ? ' But it is deleted if its last consumer goes.' : '';

  // Under pause_minority the nodes that are left stop, however many mirrors they hold.
  const spare = Math.min(tolerance(queue), majorityLoss.service === 'stops' ? Math.ceil(nodes / 2) - 1 : Infinity);
  let lost = `Goes on serving, and keeps every confirmed message. It can lose ${spare} of its ${queue.members} members.`;
  if (spare < tolerance(queue)) lost += ' With more, pause_minority stops the nodes that are left.';
  if (nodeLoss.queue === 'gone') lost = `If it is its node: ${gone.toLowerCase()}`;
  else if (nodeLoss.persistent === 'at-risk')
    lost = 'Down until the node is back, since pause_minority stops the other. It can lose confirmed messages.';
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
  if (limited.length > 0) facts.push(['Limits', `In ${namesOf(limited, most)}, ${LIMITS}`]);
  // What is wrong with any other kind is a finding, which has the fix.
  if (queue.type === 'stream') facts.push(['Fix', 'Give its nodes separate power, or use a quorum queue.']);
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

/** The largest group first. */
function byKind(queues: readonly AuditedQueue[]): AuditedQueue[][] {
  const groups = grouped(queues, (queue) => `${queueKindOf(queue)}${queue.refused === null}`);
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

/** A framework's queues have their one line among the findings, unless everything is asked for. */
function ownQueues({ queues }: Audit): AuditedQueue[] {
  return queues.filter(({ framework }) => framework === null);
}

export function queueSections(audit: Audit, all: boolean): Section[] {
  const [queues, most] = all ? [audit.queues, Infinity] : [ownQueues(audit), MOST_NAMES];
  return [
    ...byKind(queues).map((alike) => queueSection(alike, audit.nodes, most)),
    ...upgradeSections({ ...audit, queues }, most),
  ];
}

function fateOf({ queue, persistent, transient, service }: Prediction): string {
  if (queue === 'gone') return 'gone';
  if (service === 'stops') return 'down';
  if (persistent !== 'kept') return 'can lose';
  return transient === 'kept' ? (service ? 'serves' : 'keeps all') : 'keeps persistent';
}

/** The same in a few lines, however many queues there are. */
export function queueSummary(audit: Audit): Section[] {
  const queues = ownQueues(audit);
  const kinds = byKind(queues.filter(({ faults }) => faults));
  const rows = kinds.slice(0, MOST_ROWS).flatMap((alike) => {
    const { faults, ...queue } = alike[0] as AuditedQueue;
    const fates = faults ? [faults.restart, faults.nodeLoss, faults.powerCut].map(fateOf) : [];
    return [[figure(alike.length), queueKindOf(queue), ...fates]];
  });
  const rest = kinds.slice(MOST_ROWS).flat();
  const limited = queues.filter(dropsByDesign);
  // A refusal and the end of mirroring are findings already.
  const changes = queues.flatMap(
    ({ upgrade }) => upgrade?.filter(({ id }) => !['refused', 'mirroring'].includes(id)) ?? [],
  );
  const byId = grouped(changes, ({ id, detail }) =>
    id === 'policy' ? 'Another policy begins to apply.' : detail.replace(/\. .*/, '.'),
  );
  return [
    {
      heading: 'What a fault does to the confirmed messages of each queue',
      body: [
        { table: rows.length > 0 ? [['queues', 'kind', 'restart', 'node loss', 'power cut'], ...rows] : [] },
        {
          paragraphs: [
            ...(rest.length > 0 ? [`${counted(rest.length, 'queue')} of other kinds are left out.`] : []),
            ...(limited.length > 0 ? [`In ${counted(limited.length, 'queue')}, ${LIMITS}`] : []),
          ],
        },
        {
          items: [...byId]
            .sort(([, a], [, b]) => b.length - a.length)
            .slice(0, MOST_ROWS)
            .map(([detail, { length }]) => `${counted(length, 'queue')}, in the upgrade: ${detail}`),
        },
      ],
    },
  ].filter(() => kinds.length > 0);
}
