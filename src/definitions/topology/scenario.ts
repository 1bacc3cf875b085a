// Turns queues, exchanges, bindings and policies into the entries of a scenario. Each feature only chooses which ones.
import type { z } from 'zod';
import type { FieldTable } from '../../base/field-table.js';
import { grouped } from '../../base/grouped.js';
import { type Binding, destinationId, idOf, type Named } from '../../rabbitmq/resources.js';
import type { bindingSchema, exchangeSchema, queueSchema } from '../../scenario/topology.js';
import type { AmqpTable } from '../../scenario/values.js';
import { without } from '../model/policies.js';
import type { WrittenPolicy } from '../read/definitions.js';

export type QueueEntry = z.input<typeof queueSchema>;
export type ExchangeEntry = z.input<typeof exchangeSchema>;
export type BindingEntry = z.input<typeof bindingSchema>;

export interface ChosenQueue extends Named, Pick<QueueEntry, 'type' | 'node' | 'members' | 'deadLetter'> {
  readonly durable?: boolean;
  readonly arguments?: FieldTable;
}

export interface ChosenExchange extends Named {
  readonly type: string | undefined;
  readonly durable: boolean;
  readonly autoDelete?: boolean;
  readonly arguments: FieldTable;
}

/** Each queue and exchange comes with its label. */
export interface Choice {
  readonly queues: Iterable<readonly [ChosenQueue, string]>;
  readonly exchanges?: Iterable<readonly [ChosenExchange, string]>;
  /** A binding is left out unless its destination is chosen too. */
  readonly bindings?: readonly Binding[];
}

export interface ScenarioTopology {
  readonly queues: Record<string, QueueEntry>;
  readonly exchanges: Record<string, ExchangeEntry>;
  readonly bindings: BindingEntry[];
  /** The entries for some of the chosen bindings. */
  bindingEntries(bindings: readonly Binding[]): BindingEntry[];
  /** A built-in exchange needs no entry, and then its name is its label. */
  exchangeLabel(vhost: string, name: string): string;
}

function nameAndVhost({ vhost, name }: Named, label: string): { name?: string; vhost?: string } {
  return { ...(label !== name && { name }), ...(vhost !== '/' && { vhost }) };
}

function withArguments(table: FieldTable): { arguments?: AmqpTable } {
  return Object.keys(table).length > 0 ? { arguments: table as AmqpTable } : {};
}

function queueEntry(queue: ChosenQueue, label: string): QueueEntry {
  const { type, durable = true, node, members, deadLetter } = queue;
  return {
    ...nameAndVhost(queue, label),
    type,
    ...(!durable && { durable }),
    ...(node !== undefined && { node }),
    ...(type !== 'classic' && members !== undefined && { members }),
    ...withArguments(without(queue.arguments ?? {}, (key) => key === 'x-queue-type')),
    ...(deadLetter !== undefined && { deadLetter }),
  };
}

export function asScenario({
  queues: chosenQueues,
  exchanges: chosenExchanges = [],
  bindings = [],
}: Choice): ScenarioTopology {
  const [queues, exchanges] = [[...chosenQueues], [...chosenExchanges]];
  const queueLabels = new Map(queues.map(([queue, label]) => [idOf(queue), label]));
  const exchangeLabels = new Map(exchanges.map(([exchange, label]) => [idOf(exchange), label]));
  const exchangeLabel = (vhost: string, name: string): string => exchangeLabels.get(idOf({ vhost, name })) ?? name;

  const sourceEntry = ({ vhost, source, routingKey, arguments: args }: Binding): Omit<BindingEntry, 'queue'> => ({
    exchange: exchangeLabel(vhost, source),
    ...(routingKey !== '' && { routingKey }),
    ...withArguments(args),
  });
  const bindingEntries = (some: readonly Binding[]): BindingEntry[] =>
    some.flatMap((binding) => {
      const queue = binding.to === 'queue' ? queueLabels.get(destinationId(binding)) : undefined;
      return queue === undefined ? [] : { ...sourceEntry(binding), queue };
    });
  const onward = grouped(
    bindings.filter(({ to }) => to === 'exchange'),
    destinationId,
  );
  const exchangeEntry = (exchange: ChosenExchange, label: string): ExchangeEntry => {
    const { type, durable, autoDelete } = exchange;
    const boundTo = onward.get(idOf(exchange))?.map(sourceEntry);
    return {
      ...nameAndVhost(exchange, label),
      type,
      ...(!durable && { durable }),
      ...(autoDelete && { autoDelete }),
      ...withArguments(exchange.arguments),
      ...(boundTo && { boundTo }),
    };
  };
  return {
    queues: Object.fromEntries(queues.map(([queue, label]) => [label, queueEntry(queue, label)])),
    exchanges: Object.fromEntries(exchanges.map(([exchange, label]) => [label, exchangeEntry(exchange, label)])),
    bindings: bindingEntries(bindings),
    bindingEntries,
    exchangeLabel,
  };
}

/** The scenario's schema may still refuse the entry, as it does for a name that is too long. */
export function policyEntry({
  name,
  vhost,
  pattern,
  applyTo,
  priority,
  definition,
  isOperator,
}: WrittenPolicy): object {
  return { name, vhost, pattern, applyTo, priority, definition, ...(isOperator && { operator: true }) };
}

/** Leaves out the sections of a scenario that have no entries. */
export function nonEmpty(sections: Readonly<Record<string, object>>): Record<string, object> {
  return Object.fromEntries(Object.entries(sections).filter(([, entries]) => Object.keys(entries).length > 0));
}
