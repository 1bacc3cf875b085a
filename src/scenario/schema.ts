import validRange from 'semver/ranges/valid.js';
import { z } from 'zod';
import { commandWords, stepSchema } from './steps.js';
import { bindingSchema, exchangeSchema, policySchema, queueSchema } from './topology.js';
import { duration, MAX_NODES, mapping, name, names, version, wholeNumber } from './values.js';

/** The lab reaches, joins and reads its nodes through these settings. */
const RESERVED_SETTING =
  /^(default_(user|pass|vhost)$|listeners\.|management\.(tcp|listener|path_prefix)|log\.console$|cluster_formation\.(peer_discovery_backend|classic_config))/;

const settingKey = z
  .string()
  .regex(/^[A-Za-z0-9_][\w.-]*$/, 'expected a rabbitmq.conf key, such as net_ticktime')
  .refine((key) => !RESERVED_SETTING.test(key), 'the lab needs this setting for itself: leave it out');

const settingValue = z.union(
  [
    z.string().regex(/^(?!.*\$\()[^\p{Cc}#]*[^\p{Cc}#\s][^\p{Cc}#]*$/su, 'a value is one line, with no "#" or "$("'),
    z.number(),
    z.boolean(),
  ],
  'expected text, a number, true or false: write a nested key with dots, as rabbitmq.conf does',
);

export const clusterSchema = mapping({
  nodes: wholeNumber(1, MAX_NODES).default(3),
  rabbitmq: version.optional(),
  metadataStore: z.enum(['khepri', 'mnesia']).optional(),
  zones: z.record(name, names).optional(),
  config: z.record(settingKey, settingValue).optional(),
  plugins: z.array(z.string().regex(/^[a-z][a-z0-9_]*$/, 'expected a plugin, such as rabbitmq_stream')).optional(),
});
export type ClusterSettings = z.output<typeof clusterSchema>;

const amount = z.union(
  [z.enum(['none', 'some', 'all', 'any']), wholeNumber(0, 1e9)],
  'expected none, some, all, any or a number',
);
export type Amount = z.output<typeof amount>;

const repeats = amount.refine((value) => value !== 'all', 'repeats have no "all": use some or a number');

const amounts = {
  lost: amount.optional(),
  confirmed: amount.optional(),
  refused: amount.optional(),
  returned: amount.optional(),
  discarded: amount.optional(),
  flagged: amount.optional(),
  duplicated: repeats.optional(),
  redelivered: repeats.optional(),
};
export type Counted = keyof typeof amounts;
export const COUNTED = Object.keys(amounts) as Counted[];

const latency = mapping({ over: duration.optional(), under: duration.optional() })
  .refine((bounds) => Object.keys(bounds).length > 0, 'give "over", "under" or both')
  .optional();

const outcomeSchema = mapping({
  ...amounts,
  queue: z.enum(['present', 'gone', 'unreadable']).optional(),
  order: z.enum(['kept', 'any']).optional(),
  maxStall: duration.optional(),
  medianLatency: latency,
  from: z.record(name, mapping({ ...amounts, medianLatency: latency })).optional(),
});
export type Outcome = z.output<typeof outcomeSchema>;

const rangeHint = 'expected a version range, such as ">=4.0" or "3.13"';

/** What comes out of this schema is valid input again, so a resolved scenario can be saved and run as it is. */
export const scenarioSchema = mapping({
  name: name.optional(),
  question: z.string().optional(),
  description: z.string().optional(),
  when: mapping({
    rabbitmq: z
      .string(rangeHint)
      .refine((range) => range.trim() !== '' && validRange(range) !== null, rangeHint)
      .optional(),
    succeeds: commandWords.optional(),
  }).optional(),
  sweep: z.record(name, z.array(z.json()).min(1, 'give at least one value')).optional(),
  cluster: clusterSchema.prefault({}),
  queues: z.record(name, queueSchema).refine((queues) => Object.keys(queues).length > 0, 'define at least one queue'),
  exchanges: z.record(name, exchangeSchema).optional(),
  bindings: z.array(bindingSchema).optional(),
  policies: z.array(policySchema).optional(),
  steps: z.array(stepSchema).min(1, 'give at least one step').max(10_000, 'too many steps: the limit is 10000'),
  outcome: z.record(name, outcomeSchema).optional(),
});

export type Scenario = z.output<typeof scenarioSchema> & { name: string };

export function nodeNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `n${index + 1}`);
}
