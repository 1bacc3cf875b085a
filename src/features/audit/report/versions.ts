// The sections of runbook.md that say what the upgrade costs: what breaks, what pauses, and when to go another way.
import { counted, figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { DELAYED_MESSAGES } from '../../../definitions/model/plugins.js';
import { settingOf } from '../../../definitions/model/settings.js';
import { concerns, thirdPartyPlugins } from '../../../definitions/rules/upgrade.js';
import { BREAKING, type BreakingChange, remedyFor } from '../../../rabbitmq/breaking.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import type { Section } from '../../../report/document.js';
import { delayQueuesOf } from '../migration/expiry.js';
import { openFindingsOf } from '../migration/open.js';
import type { Migration } from '../migration/plan.js';
import type { Action } from '../migration/runbook.js';
import { hopWith, KHEPRI_PAUSE, switchesToKhepri } from '../migration/versions.js';
import { namesOf } from './names.js';

const MOST_NAMED = 10;
/** From this many rolling upgrades on, a new cluster is less work. */
const MANY_HOPS = 3;

/** What the files show of those whom a change may break. */
function signsOf(change: BreakingChange, { audited: { broker } }: Migration): string[] {
  if (change === BREAKING.deliveryLimit) return ['The plan lifts that default for the queues that are in your files.'];
  if (change !== BREAKING.deathCount) return [];
  const delays = [...broker.queues.values()].filter((each) => each.deadLettering && each.messageTtlMs !== undefined);
  return delays.length > 0 ? [`Look at the clients that publish to ${namesOf(delays, MOST_NAMED)}.`] : [];
}

function breakingSections(migration: Migration): Section[] {
  const { audited, hops } = migration;
  const { broker } = audited;
  const changes = Object.values<BreakingChange>(BREAKING).flatMap((change) => {
    const hop = hopWith(broker.version, hops, change.since);
    const text = [`From ${change.since} on: ${change.what}`, remedyFor(change), ...signsOf(change, migration)];
    const isPrevented = migration.settings.kept.has(change.setting ?? '');
    return hop !== undefined && !isPrevented && concerns(change, broker) ? { hop, text: text.join(' ') } : [];
  });
  if (changes.length === 0) return [];
  const intro =
    'Files show little of what clients do, so check each point against your applications. "quorum-lab try --upgrade-to" runs one through an upgrade, and names what the broker refuses it.';
  return [
    { heading: 'What each version breaks for clients', body: [{ paragraphs: [intro] }] },
    ...[...grouped(changes, ({ hop }) => hop)].map(
      ([hop, own]): Section => ({
        level: 3,
        heading: `Before the upgrade to ${hop}`,
        body: [{ items: own.map(({ text }) => text) }],
      }),
    ),
  ];
}

/** Such as "stages 2 and 3". Undefined if no stage has such an action. */
function stagesWith({ stages }: Migration, isWanted: (action: Action) => boolean): string | undefined {
  const numbers = stages.flatMap(({ parts }, index) =>
    parts.some(({ actions }) => actions.some(isWanted)) ? String(index + 1) : [],
  );
  return numbers.length === 0 ? undefined : `${numbers.length === 1 ? 'stage' : 'stages'} ${listed(numbers)}`;
}

function turnCosts({ audited: { broker }, sorted, hops }: Migration): string[] {
  if (broker.nodes === 1) return ['There is no other node, so nothing works until it has started again.'];
  const kept = sorted.filter((each) => each.arguments !== undefined);
  const classic = kept.flatMap(({ queue, moves }) => (queue.type === 'classic' && !moves ? queue : []));
  const fragile = kept.flatMap(({ queue, moves }) =>
    (moves ? broker.nodes : queue.type === 'classic' ? Infinity : queue.members) < 3 ? queue : [],
  );
  const isPair = broker.nodes === 2;
  return [
    'Its clients must reconnect to another node, and each queue that it leads stalls while another member takes over.',
    classic.length > 0 &&
      `A classic queue is down with its node, and loses its transient messages. That is so for ${namesOf(classic, MOST_NAMED)}.`,
    fragile.length > 0 &&
      `A quorum queue or a stream of one or two members is down while one of them is. That is so for ${namesOf(fragile, MOST_NAMED)}.`,
    isPair &&
      settingOf(broker.conf, 'cluster_partition_handling') === 'pause_minority' &&
      'Under pause_minority the other node pauses too, since one of two is no majority.',
    isPair && isFrom(hops.at(-1) as string, '4.3') && 'Under Khepri, nothing can be declared on the other node either.',
  ].filter((each) => each !== false);
}

/** The applications need not be at work for this loss, since the broker sends those messages itself. */
function expiryRisk({ audited }: Migration): string[] {
  const delays = delayQueuesOf(audited);
  return delays.length === 0
    ? []
    : [
        `A delayed message is lost if it falls due while the queue that it goes to is down, whether in a node's turn or while the cluster boots. So before each such stage, stop sending to these queues and let them run empty: ${namesOf(delays, Infinity)}. Only a quorum queue that dead-letters at least once keeps such a message.`,
      ];
}

function pausesOf(migration: Migration): string[] {
  const { audited, hops } = migration;
  const stops = stagesWith(migration, ({ kind }) => kind === 'stop');
  const halts = stagesWith(migration, ({ kind }) => kind === 'stopAll');
  const turns = stagesWith(migration, ({ kind }) => kind === 'upgrade' || kind === 'restart');
  return [
    stops !== undefined &&
      `Applications are stopped in ${stops}, while their queues move. Each waiting message is moved twice, so let the queues run short first.`,
    halts !== undefined &&
      `All applications and all nodes are stopped in ${halts}, for as long as it takes to copy the data folders and to boot.`,
    turns !== undefined && [`Each node is down once in ${turns}.`, ...turnCosts(migration)].join(' '),
    [audited.broker.version, ...hops].some(switchesToKhepri) &&
      `Enabling the feature flags of 4.2 copies the metadata to Khepri, unless it is there already. ${KHEPRI_PAUSE}`,
  ].filter((each) => each !== false);
}

function blueGreenSection(migration: Migration): Section {
  const { audited, hops, sorted } = migration;
  const { broker } = audited;
  const target = hops.at(-1) as string;
  const moving = sorted.filter(({ moves }) => moves).length;
  const streams = sorted.flatMap(({ queue }) => (queue.type === 'stream' ? queue : []));
  const reasons = [
    hops.length >= MANY_HOPS &&
      `This path takes ${figure(hops.length)} rolling upgrades, and a new cluster can run ${target} at once.`,
    broker.nodes < 3 &&
      `With ${counted(broker.nodes, 'node')}, no quorum queue keeps its majority through a node's turn, so each upgrade is an outage.`,
    openFindingsOf(audited).some(({ id }) => id === 'storage-not-kept' || id === 'hostname-not-kept') &&
      'Your nodes do not find their data again when they are replaced, so an upgrade in place would empty them.',
  ].filter((each) => each !== false);
  const conditions = [
    moving > 0 && `you cannot stop the applications while ${counted(moving, 'queue')} move${moving === 1 ? 's' : ''}`,
    stagesWith(migration, ({ kind }) => kind === 'stopAll') !== undefined &&
      'you cannot stop the whole cluster to copy its data',
    broker.version.startsWith('3.13') &&
      isFrom(target, '4.0') &&
      'khepri_db is enabled on 3.13, which rules out an upgrade in place',
    'you must be able to go back to the old version after clients have used the new one',
  ].filter((each) => each !== false);
  const costs = [
    'It takes a second cluster, and a change of address for every client.',
    streams.length > 0 &&
      `Federation does not carry the offsets of streams, so their consumers must find their place again: ${namesOf(streams, MOST_NAMED)}.`,
    thirdPartyPlugins(broker, []).some(({ name }) => name === DELAYED_MESSAGES) &&
      'Messages that wait in an x-delayed-message exchange stay behind until they fall due.',
    'The lab neither plans nor rehearses it.',
  ].filter((each) => each !== false);
  const verdict =
    reasons.length > 0
      ? [{ strong: 'It would probably serve this cluster better than this runbook.' }, ` ${reasons.join(' ')}`]
      : 'Nothing in the files speaks against an upgrade in place.';
  const paragraphs = [
    `In a blue-green move you set up a new cluster on ${target}, federate its queues with the old ones, and move the consumers over, and then the publishers.`,
    verdict,
    `It is ${reasons.length > 0 ? 'also' : 'still'} the better way if:`,
  ];
  const items = conditions.map((each) => `${each}.`);
  return {
    heading: 'Would a blue-green move serve better?',
    body: [{ paragraphs }, { items }, { paragraphs: [costs.join(' ')] }],
  };
}

export function versionSections(migration: Migration): Section[] {
  return [
    ...breakingSections(migration),
    { heading: 'When clients must wait', body: [{ items: [...pausesOf(migration), ...expiryRisk(migration)] }] },
    blueGreenSection(migration),
  ];
}
