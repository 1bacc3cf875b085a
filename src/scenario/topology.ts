import { z } from 'zod';
import { queueType } from '../rabbitmq/queue-type.js';
import { amqpTable, line, MAX_NODES, mapping, name, names, wholeNumber } from './values.js';

/** It becomes a segment of a path in the management API. */
const segment = name.refine((text) => !/^\.\.?$/.test(text), 'this cannot be a name in the management API');
const vhost = segment.default('/');

export const queueSchema = mapping({
  name: name.optional(),
  type: queueType.default('quorum'),
  node: name.default('n1'),
  vhost,
  durable: z.boolean().default(true),
  exclusive: z.boolean().optional(),
  autoDelete: z.boolean().optional(),
  members: z.union([wholeNumber(1, MAX_NODES), names], 'expected a count or a list of nodes').optional(),
  arguments: amqpTable.optional(),
  deadLetter: name.optional(),
  mqttSession: z.enum(['qos0', 'qos1']).optional(),
  copies: wholeNumber(1, 1000).optional(),
  atStart: z.boolean().optional(),
});

export const exchangeSchema = mapping({
  name: name.optional(),
  type: name.default('direct'),
  vhost,
  durable: z.boolean().default(true),
  autoDelete: z.boolean().optional(),
  arguments: amqpTable.optional(),
  boundTo: z
    .array(mapping({ exchange: name, routingKey: line.default(''), arguments: amqpTable.optional() }))
    .optional(),
  atStart: z.boolean().optional(),
});

export const bindingSchema = mapping({
  exchange: name,
  queue: name,
  routingKey: line.default(''),
  arguments: amqpTable.optional(),
});
export type ScenarioBinding = z.output<typeof bindingSchema>;

export const policySchema = mapping({
  name: segment,
  vhost,
  pattern: z.string(),
  applyTo: z.enum(['queues', 'classic_queues', 'quorum_queues', 'streams', 'exchanges', 'all']).default('queues'),
  priority: wholeNumber(-1_000_000, 1_000_000).default(0),
  definition: amqpTable,
  operator: z.boolean().optional(),
});
export type Policy = z.output<typeof policySchema>;
