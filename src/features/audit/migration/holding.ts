// Where the messages of a vhost wait during its move, and the shovels that take them there and back.
//
// A shovel to a queue replaces the routing key, by which dead letters are routed, and sends a copy to each queue that a
// CC header names. So every shovel here leads to a fanout exchange with one queue. Such an exchange confirms and drops
// what comes before its binding, and an import starts shovels before it binds, so the two are never in one file.

import type { FieldTable } from '../../../base/field-table.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { deadLetterRoute } from '../../../definitions/model/dead-letters.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { asDefinitions, type BrokerTopology } from '../../../definitions/topology/definitions.js';
import { freeName } from './policies.js';

/** Begins the name of each temporary exchange, and the key of its binding. */
export const TEMPORARY = 'quorum-lab-move';

export interface Holding {
  /** Deleting a vhost removes all its queues or shovels in one command. */
  readonly vhosts: { readonly queues: string; readonly shovels: string };
  /** The key of every temporary binding. A fanout exchange ignores it, and a check counts it. */
  readonly key: string;
  /** Of the names of the temporary exchanges. */
  readonly prefix: string;
  /** How many queues have a second holding queue, for the messages that expire in the first. */
  readonly expiring: number;
  /** The definitions to import, in their order. */
  readonly files: Readonly<Record<'hold' | 'out' | 'routes' | 'expired' | 'back', object>>;
}

/** The queues that stay, and whose dead letters can reach one that moves, also through each other. */
export function feedersOf(
  moving: readonly ResolvedQueue[],
  staying: readonly ResolvedQueue[],
  broker: Broker,
): ResolvedQueue[] {
  const sources = new Map<ResolvedQueue, ResolvedQueue[]>();
  const reached = new Set(moving);
  for (const queue of staying.filter(({ deadLettering }) => deadLettering)) {
    const { queues, isCertain } = deadLetterRoute(queue, undefined, broker);
    if (!isCertain) reached.add(queue);
    for (const target of queues) sources.set(target, [...(sources.get(target) ?? []), queue]);
  }
  for (const target of reached) for (const queue of sources.get(target) ?? []) reached.add(queue);
  return staying.filter((queue) => reached.has(queue));
}

/** `held` are queues of `vhost`. */
export function holdingOf(
  vhost: string,
  held: readonly ResolvedQueue[],
  broker: Broker,
  after: BrokerTopology,
): Holding {
  const freeVhost = (wanted: string): string =>
    freeName(wanted, (name) => after.vhosts.some((each) => each.name === name));
  const vhosts = { queues: freeVhost('migration-holding'), shovels: freeVhost('migration-shovels') };
  const names = [
    ...[...broker.queues.values(), ...broker.exchanges.values()].map(({ name }) => name),
    ...broker.bindings.map(({ routingKey }) => routingKey),
  ];
  const key = freeName(TEMPORARY, (wanted) => names.some((name) => `${name}.`.startsWith(`${wanted}.`)));
  const prefix = `${key}.`;

  // Numbered, since the name of a queue may already be as long as a name can be.
  const lanes = held.map(({ name, deadLettering }, index) => {
    const exchange = `${prefix}${index + 1}`;
    return { queue: name, exchange, expired: deadLettering && `${exchange}.expired` };
  });
  const expiring = lanes.flatMap(({ exchange, expired }) => (expired ? { queue: expired, exchange } : []));
  const fanouts = (where: string, ends: readonly { exchange: string; queue: string }[]): Partial<BrokerTopology> => ({
    exchanges: ends.map(({ exchange: name }) => ({
      ...{ vhost: where, name, type: 'fanout', durable: true, autoDelete: false, arguments: {} },
    })),
    bindings: ends.map(({ exchange: source, queue: destination }) => ({
      ...{ vhost: where, source, destination, to: 'queue', routingKey: key, arguments: {} },
    })),
  });
  // A URI with no host is a direct connection inside the broker, which needs no user.
  const uri = (name: string): string => `amqp:///${encodeURIComponent(name)}`;
  const shovels = (from: string, to: string, ends: typeof expiring, more: FieldTable = {}): object =>
    asDefinitions({
      vhosts: [{ name: vhosts.shovels, defaultQueueType: undefined }],
      shovels: ends.map(({ queue, exchange }) => ({
        vhost: vhosts.shovels,
        name: queue,
        value: {
          ...{ 'src-uri': uri(from), 'src-queue': queue, 'dest-uri': uri(to), 'dest-exchange': exchange },
          ...{ 'ack-mode': 'on-confirm', ...more },
        },
      })),
    });

  const hold = asDefinitions({
    vhosts: [{ name: vhosts.queues, defaultQueueType: 'classic' }],
    // A classic queue's count is live, and a quorum queue's is up to 5 s old, which could pass for empty.
    // As an operator policy it also displaces any limit that "default_policies" gives to a new vhost.
    policies: [
      {
        ...{ vhost: vhosts.queues, name: 'migration', isOperator: true, pattern: '', applyTo: 'queues', priority: 1 },
        definition: { 'ha-mode': 'exactly', 'ha-params': 2, 'ha-sync-mode': 'automatic' },
      },
    ],
    queues: [
      ...lanes.map(({ queue, expired }) => ({
        ...{ vhost: vhosts.queues, name: queue, arguments: expired ? { 'x-dead-letter-exchange': expired } : {} },
      })),
      ...expiring.map(({ queue }) => ({ vhost: vhosts.queues, name: queue, arguments: {} })),
    ],
    ...fanouts(vhosts.queues, [...lanes, ...expiring.map(({ queue }) => ({ queue, exchange: queue }))]),
  });
  const files = {
    hold,
    out: shovels(vhost, vhosts.queues, lanes),
    routes: asDefinitions(fanouts(vhost, lanes)),
    // Dead-lettering took their expiration away. With one of 0, their own queue dead-letters them as it would have.
    expired: shovels(vhosts.queues, vhost, expiring, { 'dest-publish-properties': { expiration: '0' } }),
    back: shovels(vhosts.queues, vhost, lanes),
  };
  return { vhosts, key, prefix, expiring: expiring.length, files };
}
