import { z } from 'zod';
import { queueType } from '../rabbitmq/queue-type.js';
import { findingId } from './health.js';
import { bindingSchema, policySchema } from './topology.js';
import {
  amqpTable,
  duration,
  keyed,
  MAX_NODES,
  mapping,
  name,
  names,
  oneOrMore,
  target,
  version,
  wholeNumber,
} from './values.js';

const things = mapping({
  queues: names.optional(),
  exchanges: names.optional(),
  bindings: z.array(bindingSchema).min(1).optional(),
}).refine((value) => Object.keys(value).length > 0, 'name some queues, exchanges or bindings');
export type Things = z.output<typeof things>;

const vhost = name.default('/');
const defined = mapping({
  queues: z.array(mapping({ vhost, name, arguments: amqpTable.default({}) })).optional(),
  bindings: z.array(mapping({ vhost, exchange: name, queue: name, routingKey: z.string().default('') })).optional(),
  policies: z.array(policySchema).optional(),
}).refine(
  ({ queues = [], bindings = [], policies }) => queues.length + bindings.length > 0 || policies !== undefined,
  'give some queues or bindings, or the policies',
);
/** By the broker's own names. */
export type Defined = z.output<typeof defined>;

const errorHint = "expected a part of the broker's error, such as PRECONDITION_FAILED";
export const errorText = z
  .string(errorHint)
  .trim()
  .min(1, errorHint)
  .max(500, 'this is too long: the limit is 500 characters');

const soon = duration.default('10s');
const eventually = duration.default('30s');

const expectations = {
  newLeader: mapping({ newLeader: names, within: eventually }),
  sameLeader: mapping({ sameLeader: names, for: duration.default('2s') }),
  available: mapping({ available: names, within: eventually, via: target.optional() }),
  unavailable: mapping({ unavailable: names, for: duration.default('3s'), via: target.optional() }),
  shutOut: mapping({ shutOut: names, within: eventually, via: target }),
  working: mapping({ working: name, within: eventually }),
  closed: mapping({ closed: name, with: errorText, within: eventually }),
  alert: mapping({ alert: name, within: duration.default('1m') }),
  exists: mapping({ exists: things, within: soon }),
  absent: mapping({ absent: things, within: soon }),
  defined: mapping({ defined, within: soon }),
  unchanged: mapping({ unchanged: name, except: names.optional(), within: soon }),
  depth: mapping({ depth: names, is: wholeNumber(0, 1e9), within: soon }),
  members: mapping({ members: names, are: wholeNumber(1, MAX_NODES), within: soon }),
  caughtUp: mapping({ caughtUp: names, within: eventually }),
  onDisk: mapping({ onDisk: name, in: names.default(['*']), within: soon }),
  cluster: mapping({
    cluster: z.enum(['whole', 'split']),
    rabbitmq: version.optional(),
    metadataStore: z.enum(['khepri', 'mnesia']).optional(),
    within: duration.default('60s'),
  }).refine((it) => it.cluster === 'whole' || (it.rabbitmq ?? it.metadataStore) === undefined, {
    error: '"rabbitmq" and "metadataStore" go with "cluster: whole"',
  }),
  finding: mapping({
    finding: findingId,
    queue: name.optional(),
    node: name.optional(),
    for: duration.default('2s'),
    within: eventually,
  }),
  health: mapping({
    health: oneOrMore(z.enum(['alarms', 'local-alarms', 'port-listener', 'virtual-hosts', 'node-is-quorum-critical'])),
    is: z.enum(['green', 'red']).default('green'),
    via: target.optional(),
    within: soon,
  }),
  redeclare: mapping({
    redeclare: name,
    with: mapping({ type: queueType.optional(), durable: z.boolean().optional(), arguments: amqpTable.optional() }),
    gives: z.enum(['PRECONDITION_FAILED', 'RESOURCE_LOCKED', 'ok']),
  }),
};

export const expectationSchema = keyed('expectation', expectations);
export type Expectation = z.output<typeof expectationSchema>;
export type ExpectationKind = keyof typeof expectations;
export type ExpectationOf<Kind extends ExpectationKind> = z.output<(typeof expectations)[Kind]>;

export function kindOf(expectation: Expectation): ExpectationKind {
  return Object.keys(expectations).find((kind) => kind in expectation) as ExpectationKind;
}
