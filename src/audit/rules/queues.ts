import { listed } from '../../formatting.js';
import type { Broker } from '../model/broker.js';
import type { DeadLetterPaths } from '../model/dead-letters.js';
import type { Match } from '../model/policies.js';
import { type Queue, queueKindOf, tolerance } from '../model/queue.js';
import type { FindingId, Hit } from './catalogue.js';

type Found = readonly [id: FindingId, detail?: string];

export function checkTopology(broker: Broker, deadLetters: ReadonlyMap<Queue, DeadLetterPaths>): Hit[] {
  const hits: Hit[] = [];
  for (const queue of broker.queues.values()) {
    const found = [
      ...checkKind(queue, broker),
      ...checkDeadLetters(queue, deadLetters.get(queue)),
      ...checkPolicy(queue.policy),
      ...checkPolicy(queue.operatorPolicy),
    ];
    for (const [id, detail] of found) hits.push({ id, kind: 'queue', vhost: queue.vhost, name: queue.name, detail });
  }
  for (const { vhost, name, durable } of broker.exchanges.values()) {
    if (!durable) hits.push({ id: 'non-durable-exchange', kind: 'exchange', vhost, name });
  }
  return hits;
}

function* checkKind(queue: Queue, { nodes }: Broker): Generator<Found> {
  const { type, members, statedType, refusal } = queue;
  if (refusal !== undefined) yield ['queue-refused', refusal];
  if (statedType !== undefined && statedType !== type) yield ['queue-type-ignored', `${statedType} becomes ${type}`];
  if (!queue.durable) yield ['non-durable-queue'];
  else if (type === 'classic' && members === 1) yield ['unreplicated-queue'];
  if (queue.autoDelete) yield ['auto-delete-queue'];
  if (queue.isLazy) yield ['lazy-mode'];
  if (type === 'classic') return;
  const size = `${queueKindOf(queue)}${members === nodes ? ', one on every node' : ''}`;
  if (members < 3) yield ['too-few-members', size];
  else if (members % 2 === 0) yield ['even-members', size];
}

/** Orders queues by what they survive: a restart, then a power cut, and apart from those the loss of nodes. */
function isWeaker(target: Queue, source: Queue): boolean {
  const rank = ({ type, durable, autoDelete }: Queue): number =>
    !durable || autoDelete ? 0 : type === 'quorum' ? 2 : 1;
  return rank(target) < rank(source) || Math.min(1, tolerance(target)) < Math.min(1, tolerance(source));
}

function* checkDeadLetters(queue: Queue, paths: DeadLetterPaths | undefined): Generator<Found> {
  const { deadLettering, deliveryLimit, type } = queue;
  if (!deadLettering || !paths) {
    if (deliveryLimit !== undefined) yield ['delivery-limit-drops', `the limit is ${deliveryLimit}`];
    return;
  }
  if (paths.deadEnd !== undefined) yield ['dead-letter-nowhere', paths.deadEnd];
  const weaker = paths.targets.find((target) => isWeaker(target, queue));
  if (weaker) yield ['dead-letter-weaker', `to ${weaker.name}, a ${queueKindOf(weaker)}`];
  if (deadLettering.strategy === 'at-least-once') return;
  if (deadLettering.hasFallenBack)
    yield ['dead-letter-at-most-once', 'at-least-once is set, and has no effect unless overflow is reject-publish'];
  else if (type === 'classic') yield ['dead-letter-at-most-once', 'a classic queue has no other way'];
  else yield ['dead-letter-at-most-once'];
}

function* checkPolicy({ policy, losers, passedOver }: Match): Generator<Found> {
  for (const { policy: passed, key } of passedOver) {
    // A mirroring policy is meant for classic queues, so passing it over matters only if it sets something else too.
    const isMissed = Object.keys(passed.definition).some((each) => !/^(ha-|queue-(mode|master-locator)$)/.test(each));
    if (isMissed && passed.priority > (policy?.priority ?? -Infinity))
      yield ['policy-not-applied', `${passed.name} has "${key}"`];
  }
  if (!policy) return;
  const tied = losers.filter(({ priority }) => priority === policy.priority).map(({ name }) => name);
  if (tied.length > 0) yield ['policy-tie', `${listed([policy.name, ...tied])}; the audit goes by ${policy.name}`];
  for (const { name, priority, definition } of losers) {
    const missed = Object.keys(definition).filter((key) => !(key in policy.definition));
    if (missed.length > 0 && priority < policy.priority)
      yield ['policy-shadowed', `${policy.name} wins, so no ${listed(missed, 'or')} from ${name}`];
  }
}
