import type { FieldTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import type { Dropped } from '../../../definitions/dropped.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { type ActivePolicy, isTooLong, type Match, match, without } from '../../../definitions/model/policies.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { dropIfPrivate, withCountedMirrors } from '../../../definitions/topology/loadable.js';
import { policyEntry } from '../../../definitions/topology/scenario.js';
import { type Policy, policySchema } from '../../../scenario/topology.js';
import { name as scenarioName } from '../../../scenario/values.js';
import { SHORT_MS } from './sample.js';

/** The scenario says these in its own way. */
const RESTATED = {
  argument: ['x-quorum-initial-group-size', 'x-initial-cluster-size'],
  policy: ['initial-cluster-size', 'alternate-exchange'],
};

/** A queue's arguments or a policy's keys, less those that would spoil a rehearsal. */
export function rehearsedKeys(
  kind: 'argument' | 'policy',
  table: FieldTable,
  version: string,
  dropped: Dropped,
): FieldTable {
  return without(table, (key) => {
    if (RESTATED[kind].includes(key) || dropIfPrivate(kind, [key, table[key]], version, dropped)) return true;
    const name = key.replace(/^x-/, '');
    if (name === 'delayed-retry-type') dropped.add('other queue argument', 'private');
    else if (name.endsWith('-locator')) dropped.add('leader locator', 'placement');
    else if (name === 'expires' && Number(table[key]) < SHORT_MS)
      dropped.add('queue expiry under 10 minutes', 'vanishing');
    else return false;
    return true;
  });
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
      .map((policy) => ({
        ...policy,
        definition: withCountedMirrors(rehearsedKeys('policy', policy.definition, version, dropped)),
      }))
      .filter(({ definition }) => Object.keys(definition).length > 0);
    const isSettled = (queue: ResolvedQueue): boolean => {
      const { policy, losers } = match(loaded, queue.name, queue.type, version);
      const wanted = loaded.find(({ name }) => name === matchOf(queue).policy?.name);
      return policy === wanted && !losers.some(({ priority }) => priority === policy?.priority);
    };
    const asWritten = policySchema.array().safeParse(loaded.map(policyEntry));
    if (asWritten.success && own.every(isSettled)) return asWritten.data;

    return loaded.flatMap((policy, index) => {
      const names = own.flatMap((queue) => (matchOf(queue).policy?.name === policy.name ? [queue.name] : []));
      return patternsFor(names, version).map((pattern, part) => {
        const own = part === 0 ? scenarioName.safeParse(policy.name).data : undefined;
        const name = own ?? `renamed-policy-${index + 1}${part === 0 ? '' : `-${part + 1}`}`;
        return policySchema.parse(policyEntry({ ...policy, name, pattern, priority: 0 }));
      });
    });
  });
}
