import { listed } from '../../base/formatting.js';
import type { Broker } from '../model/broker.js';
import type { DeadLetterPaths } from '../model/dead-letters.js';
import { isFrameworksExchange, ownerOf } from '../model/frameworks.js';
import type { Match } from '../model/policies.js';
import { queueKindOf, type ResolvedQueue } from '../model/queue.js';
import type { Found, Hit } from './catalogue.js';
import { deadLetterCheck } from './dead-letters.js';

export function checkTopology(broker: Broker, deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>): Hit[] {
  const hits: Hit[] = [];
  const checkDeadLetters = deadLetterCheck(broker, deadLetters);
  function* check(queue: ResolvedQueue): Generator<Found> {
    // A framework whose queues the broker refuses does not start, so that is an error even for those.
    const owner = ownerOf(queue);
    if (queue.refusal !== undefined) yield ['queue-refused', owner ? `${queue.refusal} (${owner})` : queue.refusal];
    if (owner !== undefined) return yield ['framework-queues', owner];
    yield* checkKind(queue, broker);
    yield* checkDeadLetters(queue);
    yield* checkPolicy(queue.policy);
    yield* checkPolicy(queue.operatorPolicy);
  }
  for (const queue of broker.queues.values()) {
    for (const [id, detail] of check(queue))
      hits.push({ id, kind: 'queue', vhost: queue.vhost, name: queue.name, detail, at: queue.at });
  }
  for (const { vhost, name, durable, at } of broker.exchanges.values()) {
    if (!durable && !isFrameworksExchange(name))
      hits.push({ id: 'non-durable-exchange', kind: 'exchange', vhost, name, at });
  }
  return hits;
}

function* checkKind(queue: ResolvedQueue, { nodes }: Broker): Generator<Found> {
  const { type, members, statedType } = queue;
  if (statedType !== undefined && statedType !== type) yield ['queue-type-ignored', `${statedType} becomes ${type}`];
  if (!queue.durable) yield ['non-durable-queue'];
  else if (type === 'classic' && members === 1) yield ['unreplicated-queue'];
  if (queue.autoDelete) yield ['auto-delete-queue'];
  if (queue.isLazy) yield ['lazy-mode'];
  if (type === 'classic') return;
  if (queue.isOverflowIgnored) {
    const isLimited = (queue.maxLength ?? queue.maxLengthBytes) !== undefined;
    yield isLimited ? ['overflow-ignored'] : ['overflow-ignored', 'it has no length limit yet'];
  }
  const size = `${queueKindOf(queue)}${members === nodes ? ', one on every node' : ''}`;
  if (members < 3) yield ['too-few-members', size];
  else if (members % 2 === 0) yield ['even-members', size];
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
