// Each way in which the files show that a plan could lose messages or refuse clients, and that the plan cannot prevent.
// So is whatever carries or routes messages and is not rehearsed.
// Until the team has changed the files or waived it, move.erl refuses to begin and no rehearsal passes.
import { figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { importInto } from '../../../definitions/model/broker.js';
import { ownerOf } from '../../../definitions/model/frameworks.js';
import { isMirrored, type ResolvedQueue, tolerance } from '../../../definitions/model/queue.js';
import { isKnown } from '../../../definitions/model/setting-names.js';
import { settingOf } from '../../../definitions/model/settings.js';
import type { FindingId, FindingSubject } from '../../../definitions/rules/catalogue.js';
import { judge, subjectKey } from '../../../definitions/rules/judge.js';
import { bytesIn, checkPods, WALS_IN_MEMORY, walBytesOf } from '../../../definitions/rules/pods.js';
import { crosses } from '../../../rabbitmq/breaking.js';
import { destinationId, idOf, type Named } from '../../../rabbitmq/resources.js';
import { CORE_TYPES } from '../../../rabbitmq/routing.js';
import type { CorrectedDefinitions } from './definitions.js';
import { isEndless, statesDeliveryLimit } from './delivery-limit.js';
import { type NotRun, notRunOf } from './not-run.js';
import { tiedWith } from './policies.js';
import { refusedEntries, withOtherSettings } from './route-changes.js';
import { settingsLost, settingsNotRehearsed } from './setting-effects.js';
import { type CorrectedSettings, isClassicByDefault } from './settings.js';

export const DECISION = 'plan-needs-decision' satisfies FindingId;

/** RabbitMQ's guide to quorum queues asks for a review of the topology beyond this. */
const MANY_QUORUM_QUEUES = 5000;
const MOST_NAMED = 5;
const LONGEST_ATOM = 255;

type Subject = Pick<FindingSubject, 'kind' | 'vhost' | 'name'>;

interface Facts extends CorrectedDefinitions {
  readonly audited: Audited;
  readonly notRun: NotRun;
  readonly removed: ReadonlySet<string>;
  /** As they are today. */
  readonly moved: readonly ResolvedQueue[];
  /** The others that the broker has, but for exclusive ones and those of a framework. */
  readonly staying: readonly ResolvedQueue[];
}

interface Risk {
  readonly what: string;
  readonly remedy: string;
  /** A waiver of this finding has decided it already. */
  readonly finding?: FindingId;
  subjects(facts: Facts): readonly Subject[];
}

const asQueues = (queues: readonly Named[]): Subject[] =>
  queues.map(({ vhost, name }) => ({ kind: 'queue', vhost, name }));
const asSetting = (name: string): Subject => ({ kind: 'setting', vhost: null, name });
const CLUSTER: Subject = { kind: 'upgrade', vhost: null, name: 'cluster' };

/** The test gets the queue as it is today, and as it is at the end. */
function moved(test: (queue: ResolvedQueue, after: ResolvedQueue, facts: Facts) => boolean): Risk['subjects'] {
  return (facts) =>
    asQueues(facts.moved.filter((queue) => test(queue, facts.after.queues.get(idOf(queue)) ?? queue, facts)));
}

/** For the queues that are quorum queues at the end, if the path crosses this series. */
function quorumFrom(series: string, test: (after: ResolvedQueue) => boolean): Risk['subjects'] {
  return ({ audited: { broker }, after }) =>
    crosses(broker.version, after.version, series)
      ? asQueues(
          [...after.queues.values()].filter(
            (queue) => queue.type === 'quorum' && broker.queues.has(idOf(queue)) && test(queue),
          ),
        )
      : [];
}

/** 3.13 does not relax the check of a declaration with no type there, and 4.x takes it for one of the default type. */
function vhostsWithOtherDefault({ audited: { broker, definitions }, after, moved, staying }: Facts): Subject[] {
  if (isClassicByDefault(broker)) return [];
  const classic = staying.filter(({ type, durable, autoDelete }) => type === 'classic' && durable && !autoDelete);
  const queues = [...moved, ...(crosses(broker.version, after.version, '4.0') ? classic : [])];
  return [...new Set(queues.map(({ vhost }) => vhost))]
    .filter((vhost) => !definitions.vhosts.some((each) => each.name === vhost && each.defaultQueueType !== undefined))
    .map((name) => ({ kind: 'vhost', vhost: name, name }));
}

/** The quorum queues of today whose operator policy gives way to the plan's copy of it, which lifts the delivery limit. */
function underCopies({ staying, after }: Facts): ResolvedQueue[] {
  return staying.filter((queue) => {
    const [had, gets] = [queue, after.queues.get(idOf(queue))].map((each) => each?.operatorPolicy.policy);
    return had && gets && !isEndless(had) && isEndless(gets);
  });
}

function boundToPlugins({ audited: { broker }, moved, staying }: Facts): Subject[] {
  const deduplicates = (queue: ResolvedQueue): boolean => 'x-message-deduplication' in queue.arguments;
  const bound = new Set(
    broker.bindings.flatMap((each) => {
      const type = broker.exchanges.get(idOf({ vhost: each.vhost, name: each.source }))?.type;
      return each.to === 'queue' && type !== undefined && !CORE_TYPES.includes(type) ? destinationId(each) : [];
    }),
  );
  return asQueues([
    ...moved.filter((queue) => bound.has(idOf(queue)) || deduplicates(queue)),
    ...staying.filter(deduplicates),
  ]);
}

/** The broker makes a name up only if this one is too long for an atom. */
function withSameRaftName({ moved, staying }: Facts): Subject[] {
  const quorum = [...moved, ...staying.filter(({ type }) => type === 'quorum')];
  const byName = grouped(quorum, ({ vhost, name }) => `${vhost === '/' ? '%2F' : vhost}_${name}`);
  return [...byName].flatMap(([name, queues]) =>
    queues.length > 1 && Buffer.byteLength(name) <= LONGEST_ATOM ? asQueues(queues) : [],
  );
}

function refusedLater({ audited: { upgraded, definitions }, after: { conf }, staying }: Facts): Subject[] {
  const suspects = staying.filter((queue) => upgraded?.queues.get(idOf(queue))?.refusal !== undefined);
  if (!upgraded || suspects.length === 0) return [];
  // The corrected settings permit what they can.
  const { queues } = importInto({ ...upgraded, conf }, definitions);
  return asQueues(suspects.filter((queue) => queues.get(idOf(queue))?.refusal !== undefined));
}

function lacksMemory({ audited, after, moved }: Facts): Subject[] {
  const needed = WALS_IN_MEMORY * walBytesOf(after.conf);
  const bytes = (key: string): number => bytesIn(settingOf(after.conf, key));
  const isShort =
    checkPods(audited.deployment, after).some(({ id }) => id === 'memory-below-wal') ||
    bytes('total_memory_available_override_value') < needed ||
    // The watermark is usually about half of the memory.
    bytes('vm_memory_high_watermark.absolute') < needed / 2;
  return moved.length > 0 && isShort ? [CLUSTER] : [];
}

/** A waiver names these ids, so none is ever renamed. */
export const RISKS = {
  expiry: {
    what: 'Declaring a quorum queue again does not renew its expiry, and the time of a full stop counts. So one that only declarations keep alive, or whose consumers stay away too long, is deleted with its messages.',
    remedy:
      'Take "x-expires" and "expires" off the queue, or waive this if it always has a consumer and outlasts the longest stop.',
    subjects: ({ moved, staying }) =>
      asQueues(
        [...moved, ...staying.filter(({ type }) => type === 'quorum')].filter(
          ({ expiresMs }) => expiresMs !== undefined,
        ),
      ),
  },
  'shorter-expiry': {
    what: 'From 4.0 on, a quorum queue expires after the lower of "x-expires" and its policy\'s "expires". Today the longer one of the policy applies.',
    remedy: 'Declare the queue with the expiry that it needs, or waive this if the shorter one will do.',
    subjects: ({ staying, after }) =>
      asQueues(
        staying.filter((queue) => (after.queues.get(idOf(queue))?.expiresMs ?? Infinity) < (queue.expiresMs ?? 0)),
      ),
  },
  'delivery-limit': {
    what: 'One of your policies gives the quorum queue a delivery limit, which it lacks today. A message that goes over it is dead-lettered, and is dropped if that leads to no other queue or back in a cycle.',
    remedy: 'Take the limit off the queue, or let its dead letters end in a queue of their own and waive this.',
    subjects: moved((_, after) => after.deliveryLimit !== undefined),
  },
  'at-least-once': {
    what: 'One of your policies has the quorum queue dead-letter at least once. A dead letter that no queue takes is dropped today, and then stays and counts towards the length limit.',
    remedy: 'Take "dead-letter-strategy" off the queue, or waive this if each of its dead letters has a route.',
    subjects: moved((_, after) => after.deadLettering?.strategy === 'at-least-once'),
  },
  'other-settings': {
    what: 'The new policies give it another dead-letter route, limit or alternate exchange than it has today, and the plan cannot prevent that.',
    remedy:
      'Give it a policy of its own with the settings that it needs, and with no key that the new version refuses.',
    subjects: ({ audited, ...corrected }) => withOtherSettings(audited, corrected),
  },
  'refused-entry': {
    what: 'The new version refuses this policy or binding. The runbook clears such a policy, also for queues that are declared later, and the corrected definitions lack both.',
    remedy: 'Replace it with one that the new version takes. The runbook says what is wrong with it.',
    subjects: ({ audited, ...corrected }) => refusedEntries(audited, corrected),
  },
  'default-limit': {
    what: 'From 4.0 on, this quorum queue drops a message that is requeued over 20 times, and no policy of the plan can name it.',
    remedy: 'Give it a "delivery-limit" in a policy of your own.',
    subjects: quorumFrom('4.0', (after) => !statesDeliveryLimit(after)),
  },
  'reject-publish': {
    what: 'A quorum queue with "reject-publish" takes messages beyond its length limit, and then refuses publishers until it is down to 80% of it.',
    remedy:
      'Take the mirroring policy off a queue that serves as a lock, or waive this if the limit need not be exact.',
    subjects: moved(
      ({ overflow, maxLength, maxLengthBytes }) =>
        overflow === 'reject-publish' && (maxLength ?? maxLengthBytes) !== undefined,
    ),
  },
  'length-in-bytes': {
    what: 'From 4.3 on, a quorum queue counts properties and headers towards "max-length-bytes", so it drops or refuses messages sooner.',
    remedy: 'Raise the limit by what those take, and waive this.',
    subjects: quorumFrom('4.3', ({ maxLengthBytes }) => maxLengthBytes !== undefined),
  },
  'single-active-consumer': {
    what: 'A quorum queue with a single active consumer refuses basic.get, and from 4.0 on a consumer of higher priority takes over from the active one.',
    remedy: 'Waive this if its clients use neither.',
    subjects: moved(({ arguments: args }) => args['x-single-active-consumer'] === true),
  },
  members: {
    what: 'The quorum queue stops when it has no majority, which is sooner than its mirrors did, and it is not kept to the nodes that "ha-params" names.',
    remedy:
      'Run three nodes or more. On five or more, or with named nodes, set its members after the move and waive this.',
    subjects: moved(
      (queue, after, { audited }) =>
        tolerance(after) < Math.max(1, Math.min(tolerance(queue), Math.ceil(audited.broker.nodes / 2) - 1)) ||
        [queue.policy, queue.operatorPolicy].some((each) => each.policy?.definition['ha-mode'] === 'nodes'),
    ),
  },
  'policy-tie': {
    what: 'Policies of equal priority match the queue, so the files do not show which settings it has, and the plan may change them.',
    remedy: 'Give those policies different priorities.',
    subjects: (facts) => [
      ...moved((queue) => [queue.policy, queue.operatorPolicy].some((each) => tiedWith(each).length > 0))(facts),
      ...asQueues(underCopies(facts).filter(({ operatorPolicy }) => tiedWith(operatorPolicy).length > 0)),
    ],
  },
  'default-policy': {
    what: 'A default policy of rabbitmq.conf matches the queue and is not in the definitions. The plan keeps its limits, but only a vhost that was made after it has them.',
    remedy: 'If the vhost lacks that policy, narrow its "vhost_pattern". If it has it, write the plan from an export.',
    subjects: (facts) => {
      const {
        audited: { definitions },
        moved,
        staying,
      } = facts;
      const written = new Set(definitions.policies.filter(({ isOperator }) => isOperator).map(idOf));
      const queues =
        moved.length > 0 ? [...moved, ...staying.filter(({ type }) => type === 'quorum')] : underCopies(facts);
      return asQueues(queues.filter(({ operatorPolicy: { policy } }) => policy && !written.has(idOf(policy))));
    },
  },
  plugin: {
    what: "A plugin acts on the queue, and no rehearsal has plugins' exchanges. When it is bound anew, a hashing exchange can give it other keys, and a recent-history exchange its old messages again. Deduplication works only on a classic queue.",
    remedy: 'If the order within a key matters, let the queues run empty before the move. Then waive this.',
    subjects: boundToPlugins,
  },
  'plugin-exchange': {
    what: "No rehearsal has an exchange of a plugin's type, so none shows what it routes or keeps through a move, a stop or an upgrade.",
    remedy: 'Try the runbook with it on a staging cluster, and waive this.',
    subjects: ({ notRun }) => notRun.pluginExchanges,
  },
  federation: {
    what: 'No rehearsal has federation, so none shows what a link loses. An exchange\'s link deletes its upstream queue with the backlog when it stops in good order, as it does when the runbook changes its policy, unless "resource-cleanup-mode" is "never". While a link waits for a move or a stop, the upstream\'s "message-ttl" drops messages, and its "expires" or a length limit can do so too.',
    remedy:
      'Set "resource-cleanup-mode" to "never", and take "message-ttl" and "expires" off the upstream. That restarts the link too, so first stop the upstream\'s publishers and let its queue run empty. If this cluster is the upstream, do so on the other one. Try the runbook with the links on a staging cluster, and waive this.',
    subjects: ({ notRun }) => notRun.federation,
  },
  shovel: {
    what: 'A rehearsal does not run this shovel, runs it without some of its settings, or stops it too briefly to reach the limits of its source. That can fill up or expire while it is stopped, and a quorum queue refuses it if it has "x-cancel-on-ha-failover" or declares the queue with other arguments.',
    remedy:
      'Take "x-cancel-on-ha-failover" out of its "src-consumer-args", and check that its source keeps messages through a stop. Try the runbook with it on a staging cluster, and waive this.',
    subjects: ({ notRun }) => notRun.shovels,
  },
  'broker-messages': {
    what: 'The broker itself publishes to this exchange, also while the applications are stopped, and no rehearsal has it. What it routes to a moving queue, also through other exchanges or as a dead letter, can be dropped or stop the move.',
    remedy:
      'Take its bindings and its alternate exchange away until the moves are over. Or waive this if it leads to no queue that moves, and you can do without what it sends while a node is down.',
    subjects: ({ notRun }) => notRun.brokerMessages,
  },
  'policy-not-run': {
    what: "The policy has a plugin's key or names nodes, so a rehearsal sets another one in its place, or none.",
    remedy: "Try the runbook's commands for it on a staging cluster, and waive this.",
    subjects: ({ notRun }) => notRun.policies,
  },
  parameter: {
    what: 'The lab does not know this kind of parameter, and no rehearsal has it. Its plugin may move messages by itself.',
    remedy: 'Clear it if nothing uses it. Or try the runbook with it on a staging cluster, and waive this.',
    subjects: ({ notRun }) => notRun.parameters,
  },
  'boot-import': {
    what: 'The nodes import definitions at boot, so a restart would bring the old policies and vhosts back. The runbook has you empty what they import before the first change, and put a new export there at the end. Meanwhile a node that starts empty imports nothing. No rehearsal runs those two steps, since its nodes import nothing.',
    remedy:
      'Check that you can change what every node imports, and that nothing deploys the old file again. Try both steps on a staging cluster, and waive this.',
    subjects: ({ notRun }) => notRun.bootImport,
  },
  'broker-named': {
    what: 'This queue is durable, and only the broker may give such a name, so nobody can declare it again. The plan cannot move it, its definitions lack it and its bindings, and no rehearsal has it. If it is mirrored, it would lose its mirrors.',
    remedy:
      'Give its application a queue with a name of its own, and delete this one when it is empty. Or take the mirroring policy off it, and waive this.',
    subjects: ({ notRun }) => notRun.brokerNamed,
  },
  'not-in-lab': {
    what: 'A scenario cannot hold its name or its settings, so no rehearsal has it.',
    remedy: 'Try the runbook with it on a staging cluster, and waive this.',
    subjects: ({ notRun }) => notRun.others,
  },
  'raft-name': {
    what: 'A quorum queue\'s Raft name is its vhost and its name, joined by "_". These queues would have the same one, so the move would delete a queue and fail to declare it again.',
    remedy: 'Give one of them another name, or take the mirroring policy off it.',
    subjects: withSameRaftName,
  },
  'ack-mode': {
    what: 'The link does not wait for confirms, so it loses what it has in flight each time that the runbook stops it or its node.',
    remedy: 'Set "ack-mode" to "on-confirm".',
    finding: 'link-ack-mode',
    subjects: ({ audited }) =>
      audited.definitions.links.flatMap(({ kind, vhost, name, unsafeAckMode }) =>
        unsafeAckMode ? { kind, vhost, name } : [],
      ),
  },
  'exchange-shovel': {
    what: 'The shovel reads an exchange through a temporary queue. Each time that the runbook stops it or a node, that queue is gone with its messages, and the exchange has no route to it until the shovel is back.',
    remedy: 'Bind a durable queue to the exchange, and give that to the shovel as its "src-queue".',
    subjects: ({ audited }) =>
      audited.definitions.links.flatMap(({ kind, vhost, name, tap }) =>
        kind === 'shovel' && tap ? { kind, vhost, name } : [],
      ),
  },
  unmirrored: {
    what: 'The queue cannot move, so it loses its mirrors. It is then down while its node is, and lost with that disk.',
    remedy: 'Change it as the list of queues says, or waive this if one copy is enough.',
    subjects: ({ staying }) => asQueues(staying.filter(isMirrored)),
  },
  'non-durable': {
    what: 'The queue is not durable, so it is gone with its messages and bindings when its node is upgraded.',
    remedy: 'Declare it durable.',
    finding: 'non-durable-queue',
    subjects: ({ staying }) =>
      asQueues(staying.filter((queue) => !queue.durable && !queue.autoDelete && !isMirrored(queue))),
  },
  refused: {
    what: 'The new version refuses a client that declares the queue as it is today.',
    remedy: 'Change its declaration as the list of queues says.',
    subjects: refusedLater,
  },
  'default-queue-type': {
    what: 'rabbitmq.conf has a "default_queue_type" other than classic, and the vhost has none of its own. A client that declares a queue with no type is then refused: on 3.13 once the queue has moved, and from 4.0 on if it stays classic.',
    remedy:
      'Run "rabbitmqctl update_vhost_metadata VHOST --default-queue-type classic" and export again, after which new queues with no type are classic. Or waive this if every client states a type.',
    subjects: vhostsWithOtherDefault,
  },
  memory: {
    what: 'Quorum queues keep their write-ahead log in memory, and the nodes have under three times its size. The log alone can then raise an alarm that blocks every publisher.',
    remedy: 'Give the nodes more memory, or lower "raft.wal_max_size_bytes".',
    subjects: lacksMemory,
  },
  'many-queues': {
    what: 'The cluster would have over 5,000 quorum queues, for which RabbitMQ advises a review of the topology.',
    remedy:
      'Take the mirroring policy off the queues that need no copies, or try that many on your hardware and waive this.',
    subjects: ({ after, moved }) =>
      moved.length > 0 && [...after.queues.values()].filter(({ type }) => type === 'quorum').length > MANY_QUORUM_QUEUES
        ? [CLUSTER]
        : [],
  },
  setting: {
    what: 'A rehearsal does not have this setting, which could change what a move, a restart or a copy does.',
    remedy: 'Remove it until the upgrade is over, or try the runbook with it on a staging cluster and waive this.',
    subjects: ({ audited, moved }) => settingsNotRehearsed(audited, moved.length > 0).map(([key]) => asSetting(key)),
  },
  'removed-setting': {
    what: 'The plan removes this setting, since the new version does not know it, and clients or a plugin may depend on it.',
    remedy: 'Give such clients credentials or a "cacertfile" first, and remove the setting yourself.',
    // A stray line of a key or a password can look like a setting, so an unknown one is never quoted.
    subjects: ({ audited, removed }) =>
      settingsLost(audited.broker.conf, removed).map(([key, { line }]) =>
        asSetting(isKnown(key) ? key : `line ${line}`),
      ),
  },
} as const satisfies Record<string, Risk>;

export interface Decision {
  readonly risk: keyof typeof RISKS;
  readonly subjects: readonly Subject[];
  /** The reason of the waiver that accepts it. Undefined while it is open. */
  readonly waivedFor: string | undefined;
}

export interface Decided extends CorrectedDefinitions {
  readonly decisions: readonly Decision[];
}

export function decisionsOf(
  audited: Audited,
  corrected: CorrectedDefinitions,
  { removed }: CorrectedSettings,
): Decision[] {
  const exclusive = new Set(audited.definitions.queues.filter((each) => each.exclusive).map(idOf));
  const facts: Facts = {
    ...{ ...corrected, audited, removed, notRun: notRunOf(audited) },
    moved: corrected.sorted.flatMap(({ queue, moves }) => (moves ? queue : [])),
    staying: corrected.sorted.flatMap(({ queue, moves }) =>
      moves || queue.refusal !== undefined || exclusive.has(idOf(queue)) || ownerOf(queue) !== undefined ? [] : queue,
    ),
  };
  const decided = new Set(
    audited.audit.waived.flatMap(({ id, subjects }) => subjects.map((each) => id + subjectKey(each))),
  );
  return (Object.entries(RISKS) as [Decision['risk'], Risk][]).flatMap(([risk, { subjects, finding }]) => {
    const hits = subjects(facts)
      .filter((each) => finding === undefined || !decided.has(finding + subjectKey(each)))
      .map((each) => ({ ...each, id: DECISION, alias: `${risk}:${each.name}`, rabbitmq: '' }) as const);
    const { findings, waived } = judge(hits, audited.waivers);
    return [
      ...findings.map((each) => ({ risk, subjects: each.subjects, waivedFor: undefined })),
      ...waived.map((each) => ({ risk, subjects: each.subjects, waivedFor: each.reason })),
    ];
  });
}

export function isOpen({ waivedFor }: Decision): boolean {
  return waivedFor === undefined;
}

/** Short enough for a scenario's description and for the error of a command. */
export function lineOf({ risk, subjects }: Decision): string {
  const names = subjects.slice(0, MOST_NAMED).map(({ name }) => name);
  const rest = subjects.length > MOST_NAMED ? [`${figure(subjects.length - MOST_NAMED)} more`] : [];
  return `${risk}, for ${listed([...names, ...rest])}`;
}
