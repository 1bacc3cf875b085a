import type { FieldTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import type { Dropped } from '../../../definitions/dropped.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { keyOf } from '../../../definitions/model/keys.js';
import { type ActivePolicy, isTooLong, type Match, match, without } from '../../../definitions/model/policies.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { type Policy, policySchema } from '../../../scenario/topology.js';
import { name as scenarioName } from '../../../scenario/values.js';
import { SHORT_MS } from './sample.js';

/** The scenario says these in its own way. */
const RESTATED = ['queue-type', 'quorum-initial-group-size', 'initial-cluster-size', 'alternate-exchange'];

/** Whether this key of a policy, or argument without its "x-", stays out of the lab. */
export function isDropped(key: string, value: unknown, version: string, dropped: Dropped): boolean {
  const known = keyOf(key, version);
  if (RESTATED.includes(key)) return true;
  if (known?.plugin) dropped.add('federation or sharding key of a policy', 'private');
  else if (!known?.values.accepts(value) || key === 'delayed-retry-type')
    dropped.add('other queue argument', 'private');
  else if (key.endsWith('-locator')) dropped.add('leader locator', 'placement');
  else if (key === 'expires' && Number(value) < SHORT_MS) dropped.add('queue expiry under 10 minutes', 'vanishing');
  else return false;
  return true;
}

function cleaned({ definition }: ActivePolicy, version: string, dropped: Dropped): FieldTable {
  const kept = without(definition, (key) => isDropped(key, definition[key], version, dropped));
  const nodes = kept['ha-params'];
  return Array.isArray(nodes) ? { ...kept, 'ha-mode': 'exactly', 'ha-params': Math.max(1, nodes.length) } : kept;
}

/** Patterns that match just these names between them, each short enough for the broker. */
export function patternsFor(names: readonly string[], version: string): string[] {
  if (names.length === 0) return [];
  const pattern = `^(${names.map((each) => each.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&')).join('|')})$`;
  if (names.length === 1 || !isTooLong(pattern, version)) return [pattern];
  const half = names.length >> 1;
  return [names.slice(0, half), names.slice(half)].flatMap((some) => patternsFor(some, version));
}

/**
 * The policies that match the rehearsed queues, as they were written, so that the broker chooses among them itself.
 * But dropping a key can change which one wins, and a tie can go either way: then each is narrowed to its own queues.
 */
export function policiesOf(
  queues: readonly ResolvedQueue[],
  { policies, version }: Broker,
  dropped: Dropped,
): Policy[] {
  const rivals = grouped(
    policies.filter(({ vhost, matched }) => queues.some((queue) => queue.vhost === vhost && matched.has(queue.name))),
    ({ vhost, isOperator }) => `${isOperator}${vhost}`,
  );
  return [...rivals.values()].flatMap((written) => {
    const { vhost, isOperator } = written[0] as ActivePolicy;
    const own = queues.filter((queue) => queue.vhost === vhost);
    const matchOf = (queue: ResolvedQueue): Match => (isOperator ? queue.operatorPolicy : queue.policy);
    const loaded = written
      .map((policy) => ({ ...policy, definition: cleaned(policy, version, dropped) }))
      .filter(({ definition }) => Object.keys(definition).length > 0);
    const isSettled = (queue: ResolvedQueue): boolean => {
      const { policy, losers } = match(loaded, queue.name, queue.type, version);
      const wanted = loaded.find(({ name }) => name === matchOf(queue).policy?.name);
      return policy === wanted && !losers.some(({ priority }) => priority === policy?.priority);
    };
    const entry = ({ name, pattern, applyTo, priority, definition }: ActivePolicy): unknown => ({
      ...{ name, vhost, pattern, applyTo, priority, definition },
      ...(isOperator && { operator: true }),
    });
    const asWritten = policySchema.array().safeParse(loaded.map(entry));
    if (asWritten.success && own.every(isSettled)) return asWritten.data;

    return loaded.flatMap((policy, index) => {
      const names = own.flatMap((queue) => (matchOf(queue).policy?.name === policy.name ? [queue.name] : []));
      return patternsFor(names, version).map((pattern, part) => {
        const own = part === 0 ? scenarioName.safeParse(policy.name).data : undefined;
        const name = own ?? `renamed-policy-${index + 1}${part === 0 ? '' : `-${part + 1}`}`;
        return policySchema.parse(entry({ ...policy, name, pattern, priority: 0 }));
      });
    });
  });
}
