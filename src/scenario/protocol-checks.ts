// Refuses what a protocol cannot do, or the lab's client of it.
import { BALANCER } from '../base/endpoint.js';
import type { Queue } from './labels.js';
import { settledBy } from './protocols.js';
import type { References } from './references.js';
import { type Step, type StepOf, stepsOf } from './steps.js';

type Traffic = StepOf<'publish'> | StepOf<'consume'>;
/** The key of the step, and what is wrong with it. */
type Flaw = readonly [key: string, message: string];

const MOST_PACKET_IDS = 65_535;
const MOST_STREAM_BYTES = 900_000;
const DEFAULT_PREFETCH = 200;

/** The keys that each protocol has no use for. */
const LACKS = {
  amqp091: ['mqttVersion', 'dedupe', 'resume'],
  amqp10: ['mqttVersion', 'dedupe', 'resume', 'arguments'],
  mqtt: ['dedupe', 'resume', 'arguments', 'priority', 'expiration', 'contentType', 'headers'],
  stream: ['mqttVersion', 'exchange', 'arguments', 'priority', 'expiration'],
} as const;

function* flawsOfPublish({ args }: StepOf<'publish'>, traffic: readonly Traffic[]): Generator<Flaw> {
  const { protocol, exchange, routingKey = '' } = args;
  for (const [key, [value, why]] of Object.entries(settledBy(args)))
    if (args[key as 'mandatory'] !== value) yield [key, `${why}: leave "${key}" out`];
  if (traffic.some((step) => step.args.protocol === 'mqtt') && args.body !== undefined)
    yield ['body', 'MQTT has no message id, so the lab\'s own bodies must carry it: use "size"'];
  if (protocol === 'stream' && args.size > MOST_STREAM_BYTES)
    yield ['size', 'a stream frame holds 1 MiB: the limit is 900000'];
  if (
    protocol === 'stream' &&
    Object.values(args.headers ?? {}).some((value) => typeof value !== 'string' || value === '')
  )
    yield ['headers', "the lab's stream client sends only text in a header, and no empty text"];
  if (protocol !== 'mqtt') return;
  if (exchange !== 'amq.topic' || routingKey === '')
    yield [
      'protocol',
      'MQTT publishes to a topic: add "exchange: amq.topic" and a "routingKey", and bind the queue to that',
    ];
  if (/[+#*/]/.test(routingKey)) yield ['routingKey', 'write a topic with dots between its levels, and no wildcard'];
  if (args.inFlight > MOST_PACKET_IDS) yield ['inFlight', 'MQTT has 65535 packet ids'];
}

function* flawsOfConsume(
  { args }: StepOf<'consume'>,
  queues: readonly Queue[],
  nodes: readonly string[],
): Generator<Flaw> {
  const { protocol, via } = args;
  if (protocol !== 'mqtt' && protocol !== 'stream') return;
  if (args.prefetch !== DEFAULT_PREFETCH)
    yield [
      'prefetch',
      protocol === 'mqtt' ? "this is the broker's setting mqtt.prefetch" : 'a stream is read in chunks: leave this out',
    ];
  if (protocol === 'stream') return;
  if (args.reply !== 'ack') yield ['reply', 'MQTT can only acknowledge'];
  const qos = args.autoAck ? 'qos0' : 'qos1';
  for (const { key } of queues.filter(({ mqttSession }) => mqttSession !== qos))
    yield ['from', `an MQTT client reads only its own session's queue: give "${key}" the key "mqttSession: ${qos}"`];
  if (!Array.isArray(via) || via.length > 1 || ![...nodes, 'any'].includes(via[0] ?? ''))
    yield ['via', 'a session has one client at a time: name one node, or any'];
}

/** Whether the earlier step's MQTT client still reads a queue of the later one. */
function holdsSession(refs: References, earlier: Traffic, later: StepOf<'consume'>): boolean {
  if (earlier.verb !== 'consume' || earlier.args.protocol !== 'mqtt' || earlier.args.count !== undefined) return false;
  const between = stepsOf(refs.scenario).slice(earlier.number, later.number);
  const isStopped = between.some((step) => step.verb === 'end' && step.args === earlier.as);
  return !isStopped && earlier.args.from.some((key) => later.args.from.includes(key));
}

function* flawsOf(refs: References, step: Traffic, traffic: readonly Traffic[]): Generator<Flaw> {
  const { protocol = 'amqp091', via } = step.args;
  const queues = refs.labels.select(...(step.verb === 'publish' ? step.args.to : step.args.from));
  for (const key of LACKS[protocol]) {
    // A consumer de-duplicates by itself, whatever its protocol.
    const isOwn = key === 'dedupe' && step.verb === 'consume';
    if (key in step.args && !isOwn) yield [key, `"${key}" does not go with the protocol ${protocol}`];
  }
  if (protocol !== 'amqp091' && String(via) === BALANCER && refs.scenario.cluster.balancer)
    yield ['via', 'the balancer is only for AMQP 0-9-1'];
  if (protocol === 'stream') {
    if (String(via) !== 'any') yield ['via', 'a stream client goes to the node that the broker names: leave "via" out'];
    for (const { key, type } of queues.filter((queue) => queue.type !== 'stream'))
      yield ['protocol', `"${key}" is a ${type} queue, and the stream protocol needs a stream`];
  }
  if (step.verb === 'consume' && protocol === 'mqtt') {
    const rival = traffic.find((other) => other.number < step.number && holdsSession(refs, other, step));
    if (rival)
      yield ['from', `a session has one client at a time, and that of step ${rival.number} is still connected`];
  }
  yield* step.verb === 'publish' ? flawsOfPublish(step, traffic) : flawsOfConsume(step, queues, refs.nodes);
}

export function checkProtocols(refs: References, steps: readonly Step[]): void {
  const traffic = steps.filter((step) => step.verb === 'publish' || step.verb === 'consume');
  for (const step of traffic)
    for (const [key, message] of flawsOf(refs, step, traffic))
      refs.refuse(['steps', step.number - 1, step.verb, key], message, true);
  for (const [key, { mqttSession, name, type, exclusive }] of Object.entries(refs.scenario.queues)) {
    if (mqttSession === undefined) continue;
    const refuse = (message: string): void => refs.refuse(['queues', key, 'mqttSession'], message, true);
    if (name !== undefined) refuse('RabbitMQ names this queue after the client: leave "name" out');
    if (type === 'stream' || exclusive) refuse("a lasting session's queue is a quorum queue or a shared classic one");
  }
  for (const [key, outcome] of Object.entries(refs.scenario.outcome ?? {})) {
    const isRead = traffic.some((step) => step.verb === 'consume' && step.args.from.includes(key));
    const what = (['skipped', 'reread'] as const).find((each) => each in outcome);
    if (what && !(isRead && refs.labels.select(key)[0]?.type === 'stream'))
      refs.refuse(['outcome', key, what], `"${what}" is for a stream that a "consume" step reads`, true);
  }
}
