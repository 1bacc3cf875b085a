import { timeSpan } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { idOf } from '../../rabbitmq/resources.js';
import type { Broker } from '../model/broker.js';
import type { DeadLetterPaths } from '../model/dead-letters.js';
import { queueKindOf, type ResolvedQueue, tolerance } from '../model/queue.js';
import type { Found } from './catalogue.js';

const DEAD_WORD = /(?<![a-z])(dlq|dead([._ -]?letters?)?)(?![a-z])|Dlq|DLQ|DeadLetter/;

const UNLESS_ROUTED =
  'give it a dead-letter routing key, or its exchange an alternate. Or, if all that is published has a route, waive "not-audited" for the queue, with that reason';

function stemOf(name: string): string {
  return name.toLowerCase().replace(/dlq|dead(.?letters?)?|queue|[^\p{L}\d]/gu, '');
}

/** The names after which its dead-letter queue may be called, the likeliest first: `a.work` can have `a.dlq`. */
function namesakesOf({ name, deadLettering }: ResolvedQueue): string[] {
  const beginnings = [...name.matchAll(/(?<=.)[^\p{L}\d]/gu)].map(({ index }) => name.slice(0, index));
  return [name, deadLettering?.routingKey ?? name, ...beginnings.reverse()];
}

/** Orders queues by what they survive: a restart, then a power cut, and apart from those the loss of nodes. */
function isWeaker(target: ResolvedQueue, source: ResolvedQueue): boolean {
  const rank = ({ type, durable, autoDelete }: ResolvedQueue): number =>
    !durable || autoDelete ? 0 : type === 'quorum' ? 2 : 1;
  return rank(target) < rank(source) || Math.min(1, tolerance(target)) < Math.min(1, tolerance(source));
}

/** The queues that are named as dead-letter queues are, and that neither a binding nor a dead letter leads to. */
function unboundIn(
  { queues, bindings }: Broker,
  deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>,
): ResolvedQueue[] {
  const reached = new Set([
    ...bindings.flatMap(({ vhost, destination: name, to }) => (to === 'queue' ? idOf({ vhost, name }) : [])),
    ...[...new Set([...deadLetters.values()].flatMap(({ targets }) => targets))].map(idOf),
  ]);
  const isDead = (name: string): boolean => DEAD_WORD.test(name) || DEAD_WORD.test(name.toLowerCase());
  return [...queues].flatMap(([id, queue]) => (isDead(queue.name) && !reached.has(id) ? queue : []));
}

/** The check of each queue. A missing binding is one finding, which names both its ends if the names show them. */
export function deadLetterCheck(
  broker: Broker,
  deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>,
): (queue: ResolvedQueue) => Iterable<Found> {
  const unbound = new Set(unboundIn(broker, deadLetters));
  const byStem = new Map([...unbound].map((each) => [idOf({ ...each, name: stemOf(each.name) }), each]));
  const byVhost = grouped(unbound, ({ vhost }) => vhost);
  const meantFor = new Map<ResolvedQueue, ResolvedQueue>();
  for (const [queue, { deadEnd, targets }] of deadLetters) {
    if (deadEnd === undefined || targets.length > 0) continue;
    const [only, another] = byVhost.get(queue.vhost) ?? [];
    const [namesake] = namesakesOf(queue).flatMap((name) => byStem.get(idOf({ ...queue, name: stemOf(name) })) ?? []);
    const meant = namesake ?? (another ? undefined : only);
    if (!meant || meant === queue) continue;
    meantFor.set(queue, meant);
    unbound.delete(meant);
  }

  return function* (queue) {
    if (unbound.has(queue)) yield ['dead-letter-queue-unbound'];
    yield* checkExpiry(queue);
    yield* checkRoute(queue, deadLetters.get(queue), meantFor.get(queue));
  };
}

/** A publish is no use of a queue, so however long its expiry is, a message can come just before the end. */
function* checkExpiry({ expiresMs, messageTtlMs, deadLettering }: ResolvedQueue): Generator<Found> {
  if (expiresMs === undefined || messageTtlMs === undefined) return;
  if (deadLettering || expiresMs < messageTtlMs)
    yield [
      'expires-before-ttl',
      `it expires after ${timeSpan(expiresMs)}, and its time to live is ${timeSpan(messageTtlMs)}`,
    ];
}

function* checkRoute(
  queue: ResolvedQueue,
  paths: DeadLetterPaths | undefined,
  meant: ResolvedQueue | undefined,
): Generator<Found> {
  const { deadLettering, deliveryLimit, type } = queue;
  if (!deadLettering || !paths) {
    if (deliveryLimit !== undefined) yield ['delivery-limit-drops', `the limit is ${deliveryLimit}`];
    return;
  }
  if (paths.deadEnd !== undefined)
    yield ['dead-letter-nowhere', paths.deadEnd + (meant ? `, and nothing is bound to ${meant.name}` : '')];
  else if (paths.isLoop && deliveryLimit !== undefined)
    yield ['delivery-limit-drops', `the limit is ${deliveryLimit}, and its dead letters lead back to it`];
  if (paths.doubt !== undefined) yield ['not-audited', `${paths.doubt}: ${paths.remedy ?? UNLESS_ROUTED}`];
  const weaker = [...paths.targets, ...(paths.readers ?? [])].find((target) => isWeaker(target, queue));
  if (weaker) yield ['dead-letter-weaker', `to ${weaker.name}, a ${queueKindOf(weaker)}`];
  if (deadLettering.strategy === 'at-least-once') return;
  if (deadLettering.hasFallenBack)
    yield ['dead-letter-at-most-once', 'at-least-once is set, and has no effect unless overflow is reject-publish'];
  else if (type === 'classic') yield ['dead-letter-at-most-once', 'a classic queue has no other way'];
  else yield ['dead-letter-at-most-once'];
}
