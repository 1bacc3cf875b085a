// Gives dead letters that reach no queue somewhere to go, without changing the queue that they come from.

import type { FieldTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { deadLetterRoute } from '../../../definitions/model/dead-letters.js';
import { without } from '../../../definitions/model/policies.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import type { BrokerTopology } from '../../../definitions/topology/definitions.js';
import { type Binding, idOf, type Named } from '../../../rabbitmq/resources.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { patternsFor } from '../rehearsal/policies.js';
import { freeName } from './policies.js';

/** Nothing reads such a queue at first, so it must not grow until the disk is full. */
export const MOST_PARKED = 100_000;

export type Parking = Pick<BrokerTopology, 'queues' | 'exchanges' | 'bindings' | 'policies'>;

/** The last queue of a chain keeps its limits, but for the one that would drop what its reader gives back. */
function withoutDeadLettering({ policy, type, overflow }: ResolvedQueue, version: string): FieldTable {
  const own = without(policy.policy?.definition ?? {}, (key) => /^(dead-letter-|delivery-limit$)/.test(key));
  return { ...own, overflow, ...(type === 'quorum' && isFrom(version, '4.0') && { 'delivery-limit': -1 }) };
}

/** `isTaken` also knows of the queues and exchanges that production has, and the corrected definitions do not. */
export function parkDeadLetters(
  sources: readonly ResolvedQueue[],
  { broker, deadLetters }: Audited,
  isTaken: (kind: 'queue' | 'exchange', thing: Named) => boolean,
): Parking {
  const ways = grouped(sources, ({ vhost, deadLettering: { exchange = '', routingKey = '' } = {} }) =>
    JSON.stringify([vhost, exchange, exchange === '' && routingKey]),
  );
  const added = new Set<string>();
  const isFree = (kind: 'queue' | 'exchange', thing: Named): boolean =>
    !/^(amq\.|$)/.test(thing.name) && !isTaken(kind, thing) && !(kind === 'queue' && added.has(idOf(thing)));
  const parts = [...ways.values()].flatMap((alike) => {
    const { vhost, deadLettering: { exchange = '', routingKey = '' } = {} } = alike[0] as ResolvedQueue;
    const stem = `unrouted.${exchange.slice(0, 50)}`;
    const name = exchange === '' ? routingKey : freeName(stem, (each) => !isFree('queue', { vhost, name: each }));
    const isMissing = exchange !== '' && !broker.exchanges.has(idOf({ vhost, name: exchange }));
    if (!isFree('queue', { vhost, name }) || (isMissing && !isFree('exchange', { vhost, name: exchange }))) return [];

    const keys = alike.flatMap((queue) => {
      const own = queue.deadLettering?.routingKey;
      const all = own === undefined ? (deadLetters.get(queue)?.arrivals ?? []).map((each) => each.routingKey) : [own];
      return all.filter((key) => deadLetterRoute(queue, key, broker).queues.length === 0);
    });
    if (keys.length === 0) return [];
    added.add(idOf({ vhost, name }));
    const bindings = (exchange === '' ? [] : isMissing ? [''] : [...new Set(keys)]).map(
      (key): Binding => ({ vhost, source: exchange, destination: name, to: 'queue', routingKey: key, arguments: {} }),
    );
    const fanout = { vhost, name: exchange, type: 'fanout', durable: true, autoDelete: false, arguments: {} };
    const queue = { vhost, name, arguments: { 'x-queue-type': 'quorum' } };
    return [{ queue, bindings, exchanges: isMissing ? [fanout] : [] }];
  });
  const queues = parts.map(({ queue }) => queue);
  // A policy of its own also keeps it from one that would have it dead-letter in its turn.
  const looping = sources.filter(
    (queue) => deadLetters.get(queue)?.isLoop && !('x-dead-letter-exchange' in queue.arguments),
  );
  const owners = [
    ...queues.map((queue) => ({ ...queue, definition: { 'max-length': MOST_PARKED } })),
    ...looping.map((queue) => ({ ...queue, definition: withoutDeadLettering(queue, broker.version) })),
  ];
  const policies = owners.map(({ vhost, name, definition }) => {
    const rivals = broker.policies.filter((each) => each.vhost === vhost);
    return {
      vhost,
      name: freeName(name, (taken) => rivals.some((each) => each.name === taken)),
      isOperator: false,
      pattern: patternsFor([name], broker.version)[0],
      applyTo: 'queues',
      priority: (rivals[0]?.priority ?? 0) + 1,
      definition,
    };
  });
  return {
    queues,
    policies,
    exchanges: parts.flatMap(({ exchanges }) => exchanges),
    bindings: parts.flatMap(({ bindings }) => bindings),
  };
}
