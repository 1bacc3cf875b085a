// Refuses what a protocol cannot do, or the lab's client of it.
import { BALANCER } from './endpoint.js';
import { DEFAULT_PROTOCOL, type Flaw, PROTOCOLS } from './protocols.js';
import type { References } from './references.js';
import type { Step, StepOf } from './steps.js';

type Traffic = StepOf<'publish'> | StepOf<'consume'>;

const OWN_KEYS = Object.values(PROTOCOLS).flatMap(({ ownKeys = [] }) => ownKeys);

/** Whether the earlier step's client, of the same protocol, still reads a queue of the later one. */
function isStillReading(refs: References, earlier: Traffic, later: StepOf<'consume'>): boolean {
  if (earlier.verb !== 'consume' || earlier.number >= later.number) return false;
  if (earlier.args.protocol !== later.args.protocol || earlier.args.count !== undefined) return false;
  const between = refs.scenario.steps.slice(earlier.number, later.number);
  const isStopped = between.some((step) => 'end' in step && step.end === earlier.as);
  return !isStopped && earlier.args.from.some((key) => later.args.from.includes(key));
}

function* flawsOf(refs: References, step: Traffic, traffic: readonly Traffic[]): Generator<Flaw> {
  const { protocol = DEFAULT_PROTOCOL, via } = step.args;
  const { ownKeys = [], lacks = [], settles, flawsOfPublish, flawsOfConsume } = PROTOCOLS[protocol];
  for (const key of [...OWN_KEYS.filter((each) => !ownKeys.includes(each)), ...lacks]) {
    // A consumer de-duplicates by itself, whatever its protocol.
    const isOwn = key === 'dedupe' && step.verb === 'consume';
    if (key in step.args && !isOwn) yield [key, `"${key}" does not go with the protocol ${protocol}`];
  }
  if (protocol !== DEFAULT_PROTOCOL && String(via) === BALANCER && refs.scenario.cluster.balancer)
    yield ['via', `the balancer is only for ${PROTOCOLS[DEFAULT_PROTOCOL].title}`];
  const { labels, nodes } = refs;
  if (step.verb === 'consume') {
    const earlierReader = traffic.find((other) => isStillReading(refs, other, step))?.number;
    yield* flawsOfConsume?.({ args: step.args, queues: labels.select(...step.args.from), nodes, earlierReader }) ?? [];
    return;
  }
  const { args } = step;
  for (const [key, [value, why]] of Object.entries(settles?.(args) ?? {}))
    if (args[key as 'mandatory'] !== value) yield [key, `${why}: leave "${key}" out`];
  const withoutId = traffic
    .map((each) => PROTOCOLS[each.args.protocol ?? DEFAULT_PROTOCOL])
    .find(({ hasNoMessageId }) => hasNoMessageId);
  if (withoutId && args.body !== undefined)
    yield ['body', `${withoutId.title} has no message id, so the lab's own bodies must carry it: use "size"`];
  yield* flawsOfPublish?.({ args, queues: labels.select(...args.to), nodes }) ?? [];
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
    if (type === 'stream') refuse("a session's queue is a quorum queue or a classic one");
    if (exclusive && mqttSession === 'qos0')
      refuse('a clean session at QoS 0 has no queue that holds messages: use qos1');
  }
  for (const [key, outcome] of Object.entries(refs.scenario.outcome ?? {})) {
    const isRead = traffic.some((step) => step.verb === 'consume' && step.args.from.includes(key));
    const what = (['skipped', 'reread'] as const).find((each) => each in outcome);
    if (what && !(isRead && refs.labels.select(key)[0]?.type === 'stream'))
      refs.refuse(['outcome', key, what], `"${what}" is for a stream that a "consume" step reads`, true);
  }
}
