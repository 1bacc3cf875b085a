// Turns a topology into the JSON that a broker imports.

import type { FieldTable } from '../../base/field-table.js';
import type { Binding, Named } from '../../rabbitmq/resources.js';
import type { Vhost, WrittenExchange, WrittenPolicy } from '../read/definitions.js';

export interface ImportedQueue extends Named {
  /** True unless it is given. */
  readonly durable?: boolean;
  readonly autoDelete?: boolean;
  readonly arguments: FieldTable;
}

export interface BrokerTopology {
  readonly vhosts: readonly Pick<Vhost, 'name' | 'defaultQueueType'>[];
  readonly queues: readonly ImportedQueue[];
  readonly exchanges: readonly Pick<
    WrittenExchange,
    keyof Named | 'type' | 'durable' | 'autoDelete' | 'isInternal' | 'arguments'
  >[];
  readonly bindings: readonly Binding[];
  readonly policies: readonly WrittenPolicy[];
  readonly shovels?: readonly (Named & { readonly value: FieldTable })[];
}

export type DefinitionLists = Record<
  'vhosts' | 'policies' | 'parameters' | 'exchanges' | 'queues' | 'bindings',
  FieldTable[]
>;

export function asDefinitions(topology: Partial<BrokerTopology>): DefinitionLists {
  const { vhosts = [], queues = [], exchanges = [], bindings = [], policies = [], shovels = [] } = topology;
  const rule = ({ pattern, applyTo, priority, definition }: WrittenPolicy): FieldTable => ({
    pattern,
    'apply-to': applyTo,
    priority,
    definition,
  });
  return {
    vhosts: vhosts.map(({ name, defaultQueueType: type }) => ({
      name,
      ...(type !== undefined && { metadata: { default_queue_type: type } }),
    })),
    policies: policies.flatMap((each) =>
      each.isOperator ? [] : { vhost: each.vhost, name: each.name, ...rule(each) },
    ),
    parameters: [
      ...policies.flatMap((each) =>
        each.isOperator ? { component: 'operator_policy', vhost: each.vhost, name: each.name, value: rule(each) } : [],
      ),
      ...shovels.map((shovel) => ({ component: 'shovel', ...shovel })),
    ],
    exchanges: exchanges.map(({ vhost, name, type, durable, autoDelete, isInternal = false, arguments: args }) => ({
      ...{ vhost, name, type, durable, auto_delete: autoDelete, internal: isInternal, arguments: args },
    })),
    queues: queues.map(({ vhost, name, durable = true, autoDelete = false, arguments: args }) => ({
      ...{ vhost, name, durable, auto_delete: autoDelete, arguments: args },
    })),
    bindings: bindings.map(({ vhost, source, destination, to, routingKey, arguments: args }) => ({
      ...{ vhost, source, destination, destination_type: to, routing_key: routingKey, arguments: args },
    })),
  };
}
