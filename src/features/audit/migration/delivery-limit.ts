// From 4.0 on, a quorum queue with no delivery limit drops a message that is requeued over 20 times. A classic queue never
// does, and nor does a quorum queue on 3.13. So the plan gives them a limit that no message reaches. -1 would not do, since
// 3.13 refuses it in a policy. Nor would an argument, which every client that states the type would have to repeat. An
// operator policy leaves the team's own policies in force, and the broker takes the lower limit of the two.
import { grouped } from '../../../base/grouped.js';
import { type Broker, importInto } from '../../../definitions/model/broker.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { parseDefinitions, type WrittenPolicy } from '../../../definitions/read/definitions.js';
import { asDefinitions } from '../../../definitions/topology/definitions.js';
import { crosses } from '../../../rabbitmq/breaking.js';
import { ENDLESS_DELIVERIES } from '../../../rabbitmq/limits.js';
import { patternsFor } from '../rehearsal/policies.js';
import { freeName, type PolicyChanges } from './policies.js';
import { canBeWritten, type SortedQueue } from './sort.js';

const KEY = 'delivery-limit';
const ALL = '.*';

export function isEndless({ definition }: WrittenPolicy): boolean {
  return definition[KEY] === ENDLESS_DELIVERIES;
}

/** The one that is for each quorum queue of its vhost that has no other operator policy. */
export function isForAll(policy: WrittenPolicy): boolean {
  return policy.isOperator && isEndless(policy) && policy.pattern === ALL;
}

/** Whether an argument or a policy gives it one, so that the broker's default does not apply. */
export function statesDeliveryLimit({ arguments: args, policy, operatorPolicy }: ResolvedQueue): boolean {
  return `x-${KEY}` in args || [policy, operatorPolicy].some((each) => KEY in (each.policy?.definition ?? {}));
}

export function withEndlessDeliveries(
  changes: PolicyChanges,
  from: Broker,
  sorted: readonly SortedQueue[],
  version: string,
): PolicyChanges {
  const getsDefault = crosses(from.version, version, '4.0');
  const queues = sorted.flatMap(({ queue: { vhost, name, type }, moves, arguments: args }) =>
    args && (moves || (type === 'quorum' && getsDefault)) ? { vhost, name, arguments: args } : [],
  );
  const json = JSON.stringify(asDefinitions({ queues, policies: changes.policies }));
  const after = importInto({ ...from, version }, parseDefinitions(json, 'the quorum queues')).queues;
  const unlimited = [...after.values()].filter((queue) => !statesDeliveryLimit(queue));
  const operators = grouped(
    [...from.policies, ...changes.policies].filter(({ isOperator }) => isOperator),
    ({ vhost }) => vhost,
  );
  const added = [...grouped(unlimited, ({ vhost }) => vhost)].flatMap(([vhost, own]) => {
    const rivals = operators.get(vhost) ?? [];
    const priorities = [0, ...rivals.map(({ priority }) => priority)];
    const taken = new Set(rivals.map(({ name }) => name));
    // Only one operator policy applies, so a queue that has one gets a copy of it.
    return [...grouped(own, ({ operatorPolicy }) => operatorPolicy.policy)].flatMap(([had, alike]) => {
      const names = alike.map(({ name }) => name).filter(canBeWritten);
      return (had ? patternsFor(names, version) : [ALL]).map((pattern): WrittenPolicy => {
        const name = freeName('no-delivery-limit', (each) => taken.has(each));
        taken.add(name);
        return {
          ...{ vhost, name, pattern, isOperator: true, applyTo: 'quorum_queues' },
          priority: had ? Math.max(...priorities) + 1 : Math.min(...priorities) - 1,
          definition: { ...had?.definition, [KEY]: ENDLESS_DELIVERIES },
        };
      });
    });
  });
  return { ...changes, policies: [...added, ...changes.policies], set: [...added, ...changes.set] };
}
