// What each series breaks and asks for, by its release notes and the guide "Erlang Version Requirements".
import { seriesNameOf } from './changes.js';
import { isFrom, isSeries, LEAST_FRAME } from './versions.js';

export const AMQP_1_0_PLUGIN = 'rabbitmq_amqp1_0';

export interface BreakingChange {
  readonly since: string;
  readonly what: string;
  readonly fix: string;
  /** It concerns only the users of this plugin. From 4.0 on, AMQP 1.0 needs none. */
  readonly plugin?: string;
  /** The key of rabbitmq.conf that decides it. It does not concern a cluster that sets that already. */
  readonly setting?: string;
  /** The deprecated feature, which rabbitmq.conf can still permit. */
  readonly feature?: string;
}

/** Oldest first. What only stops a boot or an import is with the audit's rules for settings and policies. */
export const BREAKING = {
  peerVerification: {
    since: '3.13',
    what: 'With Erlang 26, a shovel, a federation link or an LDAP client that uses TLS verifies its peer by default.',
    fix: "Give each a CA's certificate, or it no longer connects.",
  },
  queueListing: {
    since: '3.13',
    plugin: 'rabbitmq_management',
    what: 'GET /api/queues returns fewer metrics.',
    fix: 'Check the scripts and monitors that read it.',
  },
  messageSize: {
    since: '4.0',
    setting: 'max_message_size',
    what: "The largest message is 16 MiB by default, and was 128 MiB. A larger one closes its publisher's channel.",
    fix: 'Send smaller messages, or raise max_message_size in rabbitmq.conf.',
  },
  deathCount: {
    since: '4.0',
    what: 'The broker no longer reads x-death from a message that a client publishes again, so the count in it stops growing. A consumer that retries in that way, up to a count, retries for ever.',
    fix: 'Count the retries in a header of your own, or reject the message in place of publishing it again.',
  },
  deliveryLimit: {
    since: '4.0',
    what: 'A quorum queue drops or dead-letters a message that has been returned to it more than 20 times.',
    fix: 'If your consumers requeue, give the queue a dead-letter exchange, or set "delivery-limit" in a policy.',
  },
  annotations: {
    since: '4.0',
    plugin: AMQP_1_0_PLUGIN,
    what: 'An AMQP 1.0 message is refused unless the keys of its annotations begin with "x-". The plugin\'s own default user and vhost are gone.',
    fix: 'Rename such keys, and use default_vhost and anonymous_login_user.',
  },
  mqttLogin: {
    since: '4.0',
    plugin: 'rabbitmq_mqtt',
    setting: 'anonymous_login_user',
    what: 'An MQTT client with no credentials no longer logs in as mqtt.default_user.',
    fix: 'Give it credentials, or set anonymous_login_user and anonymous_login_pass.',
  },
  frameSize: {
    since: LEAST_FRAME.since,
    what: `An AMQP 0-9-1 client that asks for frames under ${LEAST_FRAME.bytes} bytes cannot connect.`,
    fix: `Ask for frames of at least ${LEAST_FRAME.bytes} bytes. amqplib before 0.10.7 asks for 4096: upgrade it, also where another library brings it, or add ?frameMax=${LEAST_FRAME.bytes} to its URL.`,
  },
  mqttPacketSize: {
    since: '4.1',
    plugin: 'rabbitmq_mqtt',
    setting: 'mqtt.max_packet_size_authenticated',
    what: 'The largest MQTT packet is 16 MiB by default, and was 256 MiB.',
    fix: 'Send smaller messages, or raise mqtt.max_packet_size_authenticated and max_message_size.',
  },
  durableHeader: {
    since: '4.2',
    plugin: AMQP_1_0_PLUGIN,
    what: 'An AMQP 1.0 message with no header section is not durable, so a classic queue loses it in a restart.',
    fix: 'Set "durable" in the header of each message.',
  },
  directReply: {
    since: '4.2',
    what: 'A mandatory reply to amq.rabbitmq.reply-to is no longer returned if its requester has gone.',
    fix: 'Do not rely on that return in a server of direct replies.',
  },
  raftMetrics: {
    since: '4.2',
    plugin: 'rabbitmq_prometheus',
    what: 'Metrics that begin with rabbitmq_raft or rabbitmq_detailed_raft were renamed or removed, so an alert on one may never fire.',
    fix: 'Update those alerts and dashboards.',
  },
  passiveDeclare: {
    since: '4.2.6',
    what: 'A passive declaration is refused unless the user has a permission on that queue or exchange. On 4.2.6 and 4.3.0 it must be "configure", and from 4.2.7 and 4.3.1 on any will do.',
    fix: 'Give each user a permission on what it declares passively, as a Spring listener does with its queues.',
  },
  transientQueues: {
    since: '4.3',
    feature: 'transient_nonexcl_queues',
    what: "A queue that is neither durable nor exclusive is refused. Celery's workers declare such queues by default.",
    fix: 'Declare the queue as durable, or as exclusive if only one connection uses it.',
  },
  globalPrefetch: {
    since: '4.3',
    feature: 'global_qos',
    what: 'A prefetch for a whole channel counts for each of its consumers, with no error.',
    fix: 'Set the prefetch for each consumer, with "global" off in basic.qos.',
  },
  masterLocator: {
    since: '4.3',
    feature: 'queue_master_locator',
    what: 'A queue with x-queue-master-locator is refused.',
    fix: 'Declare the queue with x-queue-leader-locator in place of x-queue-master-locator.',
  },
  addressV1: {
    since: '4.3',
    plugin: AMQP_1_0_PLUGIN,
    feature: 'amqp_address_v1',
    what: 'AMQP 1.0 addresses of version 1, such as /amq/queue/orders, are refused. They are the only ones that 3.13 has.',
    fix: 'Once 4.x runs, change them to version 2, such as /queues/orders.',
  },
  filterSet: {
    since: '4.3',
    plugin: AMQP_1_0_PLUGIN,
    feature: 'amqp_filter_set_bug',
    what: "An AMQP 1.0 consumer's filter of a stream, its offset included, is ignored unless its value is a described type.",
    fix: 'Upgrade the library of each such client that reads a stream.',
  },
  consumerTimeout: {
    since: '4.3',
    what: 'Classic queues and streams have no consumer timeout, so a consumer that hangs keeps its messages.',
    fix: 'Use a quorum queue where you rely on that timeout.',
  },
  oldAdminTool: {
    since: '4.3',
    plugin: 'rabbitmq_management',
    what: 'The management plugin no longer serves rabbitmqadmin v1.',
    fix: 'Move the scripts that download it to rabbitmqadmin v2.',
  },
} as const satisfies Record<string, BreakingChange>;

export function permitKey(feature: string): string {
  return `deprecated_features.permit.${feature}`;
}

/** With the way to put it off, if there is one. */
export function remedyFor({ fix, feature }: Pick<BreakingChange, 'fix' | 'feature'>): string {
  return feature === undefined ? fix : `${fix} Until then, "${permitKey(feature)} = true" in rabbitmq.conf allows it.`;
}

export function crosses(from: string, to: string, series: string): boolean {
  return !isFrom(from, series) && isFrom(to, series);
}

/** Newest first. */
const ERLANG: readonly (readonly [since: string, erlang: string])[] = [
  ['4.2.9', '27'],
  ['4.0.4', '26.2 or 27'],
  ['4.0', '26.2'],
  ['3.13', '26'],
  ['3.12', '25 or 26'],
  ['3.11', '25'],
];

/** The Erlang versions on which a cluster can be upgraded to this RabbitMQ. */
export function erlangFor(version: string): string | undefined {
  return ERLANG.find(([since]) => isFrom(version, since))?.[1];
}

/** The series that must be on their last release before a later one, with the last that the lab knows of each. */
const LAST_RELEASES = ['3.13.7', '4.2.10'];

/** The release that this version must at least reach before it leaves its series. */
export function patchNeeded(from: string, to: string): string | undefined {
  if (isSeries(from) || seriesNameOf(from) === seriesNameOf(to)) return undefined;
  return LAST_RELEASES.find((last) => seriesNameOf(last) === seriesNameOf(from) && !isFrom(from, last));
}

/**
 * A cluster that had the AMQP 1.0 plugin must restart each node between enabling rabbitmq_4.0.0 and 4.3. From 4.0 or
 * 4.1, the upgrade to 4.2 is that restart.
 */
export function needsRestartForAmqp(from: string, to: string): boolean {
  return crosses(from, to, '4.3') && (!isFrom(from, '4.0') || isFrom(from, '4.2'));
}
