import validRange from 'semver/ranges/valid.js';
import { z } from 'zod';
import { alertsSchema } from './alerts/schema.js';
import { clusterSchema } from './cluster.js';
import { healthSchema } from './health.js';
import { commandWords } from './programs.js';
import { federationSchema, linkName, shovelSchema } from './sites.js';
import { stepSchema } from './steps.js';
import { symptomsSchema } from './symptoms.js';
import { bindingSchema, exchangeSchema, policySchema, queueSchema } from './topology.js';
import { duration, mapping, name, version, wholeNumber } from './values.js';

const amount = z.union(
  [z.enum(['none', 'some', 'all', 'any']), wholeNumber(0, 1e9)],
  'expected none, some, all, any or a number',
);
export type Amount = z.output<typeof amount>;

const repeats = amount.refine((value) => value !== 'all', 'this count has no "all": use some or a number');

const amounts = {
  lost: amount.optional(),
  confirmed: amount.optional(),
  refused: amount.optional(),
  returned: amount.optional(),
  discarded: amount.optional(),
  flagged: amount.optional(),
  duplicated: repeats.optional(),
  redelivered: repeats.optional(),
  recovered: repeats.optional(),
};
export type Counted = keyof typeof amounts;
export const COUNTED = Object.keys(amounts) as Counted[];

const latency = mapping({ over: duration.optional(), under: duration.optional() })
  .refine((bounds) => Object.keys(bounds).length > 0, 'give "over", "under" or both')
  .optional();

const outcomeSchema = mapping({
  ...amounts,
  queue: z.enum(['present', 'gone', 'unreadable', 'unwritable', 'any']).optional(),
  mayBeDeleted: z.boolean().optional(),
  order: z.enum(['kept', 'any']).optional(),
  skipped: repeats.optional(),
  reread: repeats.optional(),
  maxStall: duration.optional(),
  minStall: duration.optional(),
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
  bug: mapping({
    seenOn: z.array(version).min(1, 'give at least one version'),
    goneFrom: z.array(version).optional(),
    queueType: z.enum(['classic', 'quorum', 'stream']).optional(),
    report: z
      .string()
      .regex(/^https:\/\/[\w./-]+$/, 'expected an https address with no query')
      .optional(),
    symptoms: symptomsSchema.optional(),
    byChance: z.boolean().optional(),
  }).optional(),
  when: mapping({
    rabbitmq: z
      .string(rangeHint)
      .refine((range) => range.trim() !== '' && validRange(range) !== null, rangeHint)
      .optional(),
    succeeds: commandWords.optional(),
  }).optional(),
  sweep: z.record(name, z.array(z.json()).min(1, 'give at least one value')).optional(),
  cluster: clusterSchema.prefault({}),
  alerts: alertsSchema.optional(),
  queues: z.record(name, queueSchema).refine((queues) => Object.keys(queues).length > 0, 'define at least one queue'),
  exchanges: z.record(name, exchangeSchema).optional(),
  bindings: z.array(bindingSchema).optional(),
  policies: z.array(policySchema).optional(),
  shovels: z.record(linkName, shovelSchema).optional(),
  federation: z.record(linkName, federationSchema).optional(),
  steps: z.array(stepSchema).min(1, 'give at least one step').max(10_000, 'too many steps: the limit is 10000'),
  outcome: z.record(name, outcomeSchema).optional(),
  health: healthSchema.optional(),
});

export type Scenario = z.output<typeof scenarioSchema> & { name: string };

export function nodeNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `n${index + 1}`);
}
