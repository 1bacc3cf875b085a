// What each protocol is. Ports, plugins, URLs, validation and the firewall's rules all read this table, so a new protocol
// is one entry here and one folder in clients/.
import { z } from 'zod';

export const DEFAULT_PREFETCH = 200;

/** The key of a step, and what is wrong with it. */
export type Flaw = readonly [key: string, message: string];

/** A `publish` step as it is written, before it has its defaults. */
interface WrittenPublish {
  readonly protocol?: unknown;
  readonly mqttVersion?: unknown;
  readonly confirms?: unknown;
}

/** The keys of `publish` whose value the protocol decides, and why. */
type Settled = Record<string, [value: boolean, why: string]>;

/** What the rules of a protocol may read of a step, and of the scenario around it. */
interface Use<Args> {
  readonly args: Args & { readonly via?: unknown };
  readonly queues: readonly {
    readonly key: string;
    readonly type: string;
    readonly mqttSession?: string | undefined;
  }[];
  readonly nodes: readonly string[];
}

type PublishUse = Use<{
  readonly exchange?: string | undefined;
  readonly routingKey?: string | undefined;
  readonly headers?: Readonly<Record<string, unknown>> | undefined;
  readonly size: number;
  readonly inFlight: number;
}>;

type ConsumeUse = Use<{ readonly prefetch: number; readonly reply: string; readonly autoAck: boolean }> & {
  /** The number of an earlier step whose client, of the same protocol, still reads one of the queues. */
  readonly earlierReader: number | undefined;
};

interface ProtocolSpec {
  readonly title: string;
  /** On which a node listens. */
  readonly port: number;
  readonly scheme: string;
  /** Without one, every node speaks it. */
  readonly plugin?: string;
  /** The first RabbitMQ to which the lab's client speaks it. */
  readonly since?: string;
  /** Keys of a step that go only with the protocols that list them. */
  readonly ownKeys?: readonly string[];
  /** The common keys that it has no use for. */
  readonly lacks?: readonly string[];
  /** Its messages have no id, so the lab's bodies carry that. */
  readonly hasNoMessageId?: true;
  /** The lab's consumer reads a dead letter's past. */
  readonly showsDeaths?: true;
  /** It takes all that is on its way before it closes. */
  readonly closesCleanly?: true;
  /** Nobody acks a transient message. */
  readonly autoAcksTransient?: true;
  /** The steps that are one client for the whole cluster, and not one for each node. */
  readonly oneClientFor?: readonly ('publish' | 'consume')[];
  settles?(step: WrittenPublish): Settled;
  flawsOfPublish?(use: PublishUse): Iterable<Flaw>;
  flawsOfConsume?(use: ConsumeUse): Iterable<Flaw>;
}

function* flawsOfStreamClient({ args, queues }: Use<object>): Generator<Flaw> {
  if (String(args.via) !== 'any')
    yield ['via', 'a stream client goes to the node that the broker names: leave "via" out'];
  for (const { key, type } of queues.filter((queue) => queue.type !== 'stream'))
    yield ['protocol', `"${key}" is a ${type} queue, and the stream protocol needs a stream`];
}

const TABLE = {
  amqp091: {
    title: 'AMQP 0-9-1',
    port: 5672,
    scheme: 'amqp',
    ownKeys: ['replyTo', 'ackAfter', 'hold', 'stayAfterCancel'],
    showsDeaths: true,
    closesCleanly: true,
  },

  amqp10: {
    title: 'AMQP 1.0',
    port: 5672,
    scheme: 'amqp',
    since: '4.0',
    lacks: ['arguments'],
    settles: ({ confirms }) => ({
      mandatory: [confirms !== false, 'AMQP 1.0 tells of an unroutable message only if it asks for an outcome'],
    }),
  },

  mqtt: {
    title: 'MQTT',
    port: 1883,
    scheme: 'mqtt',
    plugin: 'rabbitmq_mqtt',
    ownKeys: ['mqttVersion'],
    lacks: ['arguments', 'priority', 'expiration', 'contentType', 'headers'],
    hasNoMessageId: true,
    autoAcksTransient: true,
    oneClientFor: ['consume'],
    settles: ({ confirms, mqttVersion }) => ({
      persistent: [confirms !== false, 'a message is persistent at QoS 1, and transient at QoS 0'],
      mandatory: [confirms !== false && mqttVersion !== '3.1.1', 'only MQTT 5 at QoS 1 tells of an unroutable message'],
    }),
    *flawsOfPublish({ args: { exchange, routingKey = '', inFlight } }) {
      if (exchange !== 'amq.topic' || routingKey === '')
        yield [
          'protocol',
          'MQTT publishes to a topic: add "exchange: amq.topic" and a "routingKey", and bind the queue to that',
        ];
      if (/[+#*/]/.test(routingKey))
        yield ['routingKey', 'write a topic with dots between its levels, and no wildcard'];
      if (inFlight > 65_535) yield ['inFlight', 'MQTT has 65535 packet ids'];
    },
    *flawsOfConsume({ args: { prefetch, reply, autoAck, via }, queues, nodes, earlierReader }) {
      if (earlierReader !== undefined)
        yield ['from', `a session has one client at a time, and that of step ${earlierReader} is still connected`];
      if (prefetch !== DEFAULT_PREFETCH) yield ['prefetch', "this is the broker's setting mqtt.prefetch"];
      if (reply !== 'ack') yield ['reply', 'MQTT can only acknowledge'];
      const qos = autoAck ? 'qos0' : 'qos1';
      for (const { key } of queues.filter(({ mqttSession }) => mqttSession !== qos))
        yield [
          'from',
          `an MQTT client reads only its own session's queue: give "${key}" the key "mqttSession: ${qos}"`,
        ];
      if (!Array.isArray(via) || via.length > 1 || ![...nodes, 'any'].includes(via[0] ?? ''))
        yield ['via', 'a session has one client at a time: name one node, or any'];
    },
  },

  stream: {
    title: 'the stream protocol',
    port: 5552,
    scheme: 'rabbitmq-stream',
    plugin: 'rabbitmq_stream',
    ownKeys: ['dedupe', 'resume'],
    lacks: ['exchange', 'arguments', 'priority', 'expiration'],
    oneClientFor: ['publish', 'consume'],
    settles: () => ({
      persistent: [true, 'a stream keeps every message on disk'],
      mandatory: [true, 'a stream publisher needs its stream'],
    }),
    *flawsOfPublish(use) {
      yield* flawsOfStreamClient(use);
      const { size, headers = {} } = use.args;
      if (size > 900_000) yield ['size', 'a stream frame holds 1 MiB: the limit is 900000'];
      if (Object.values(headers).some((value) => typeof value !== 'string' || value === ''))
        yield ['headers', "the lab's stream client sends only text in a header, and no empty text"];
    },
    *flawsOfConsume(use) {
      yield* flawsOfStreamClient(use);
      if (use.args.prefetch !== DEFAULT_PREFETCH) yield ['prefetch', 'a stream is read in chunks: leave this out'];
    },
  },
} as const satisfies Record<string, ProtocolSpec>;

export type ClientProtocol = keyof typeof TABLE;
export type PluginProtocol = {
  [Each in ClientProtocol]: (typeof TABLE)[Each] extends { plugin: string } ? Each : never;
}[ClientProtocol];

export const PROTOCOLS: Readonly<Record<ClientProtocol, ProtocolSpec>> = TABLE;
export const PROTOCOL_NAMES = Object.keys(TABLE) as ClientProtocol[];
export const PLUGIN_PROTOCOLS = PROTOCOL_NAMES.filter((name) => PROTOCOLS[name].plugin) as PluginProtocol[];
/** That of a step that names none, and the only one that the balancer carries. */
export const DEFAULT_PROTOCOL = 'amqp091' satisfies ClientProtocol;

/** Those that these plugins turn on. One such as rabbitmq_stream_management enables the plugin that it builds on. */
export function protocolsEnabledBy(plugins: readonly string[]): PluginProtocol[] {
  return PLUGIN_PROTOCOLS.filter((name) =>
    plugins.some((plugin) => plugin.replace('_web_', '_').startsWith(TABLE[name].plugin)),
  );
}

export const PROTOCOL_KEYS = {
  protocol: z.enum(PROTOCOL_NAMES).optional(),
  mqttVersion: z
    .literal(['5', 5, '3.1.1'], 'expected 5 or 3.1.1')
    .transform((version) => String(version) as '5' | '3.1.1')
    .optional(),
};

export const resume = z.enum(['first', 'next', 'remembered', 'stored']);
export type Resume = z.output<typeof resume>;

/** RabbitMQ keeps a lasting session's messages in a queue of this name. */
export function mqttQueueOf(client: string, qos: 'qos0' | 'qos1'): string {
  return `mqtt-subscription-${client}${qos}`;
}

export function mqttClientOf(queue: string): string {
  return queue.replace(/^mqtt-subscription-(.*)qos[01]$/s, '$1');
}

/** Gives a step the defaults that differ by protocol. The schema refuses a protocol that is not in the table. */
export function withDefaults(verb: 'publish' | 'consume'): (given: unknown) => unknown {
  return (given) => {
    if (typeof given !== 'object' || given === null || !('protocol' in given)) return given;
    const name = PROTOCOL_NAMES.find((each) => each === given.protocol);
    if (name === undefined) return given;
    const { settles, oneClientFor } = PROTOCOLS[name];
    const settled = Object.entries((verb === 'publish' && settles?.(given)) || {}).map(([key, [value]]) => [
      key,
      value,
    ]);
    return { ...Object.fromEntries(settled), ...(oneClientFor?.includes(verb) && { via: 'any' }), ...given };
  };
}
