// The keys of a requirements file.
import { z } from 'zod';
import { type QueueType, queueType } from '../../rabbitmq/queue-type.js';
import { refusalOf } from '../../rabbitmq/versions.js';
import { clusterSchema } from '../../scenario/cluster.js';
import { milliseconds } from '../../scenario/duration.js';
import { queueSchema } from '../../scenario/topology.js';
import { amqpTable, duration, mapping, name, version, wholeNumber } from '../../scenario/values.js';
import type { OwnFiles } from './own-files.js';

export const HAZARDS = [
  'restart',
  'crash',
  'freeze',
  'partition',
  'machineLoss',
  'machineLossDuringMaintenance',
  'twoMachines',
  'zoneLoss',
  'diskLoss',
  'powerCut',
  'powerCutAll',
  'rollingUpgrade',
] as const;
export type RequiredFault = (typeof HAZARDS)[number];

const runnable = version.superRefine((asked, context) => {
  const message = refusalOf(asked);
  if (message) context.addIssue({ code: 'custom', message });
});

const requirementSchema = mapping({
  survive: z.enum(HAZARDS),
  to: runnable.optional(),
  maxLost: wholeNumber(0, 100_000).default(0),
  maxStall: duration.refine((text) => milliseconds(text) <= 600_000, 'this is too long: the limit is 10m').optional(),
});
export type Requirement = z.output<typeof requirementSchema>;

const { members, arguments: queueArguments } = queueSchema.shape;
/** The trials use no balancer, and definitions of its own could give an option another design than it states. */
const { balancer: _balancer, definitions: _definitions, ...cluster } = clusterSchema.shape;
const optionSchema = mapping({
  description: z.string().optional(),
  current: z.boolean().default(false),
  type: queueType.optional(),
  members,
  arguments: queueArguments,
  policy: amqpTable.optional(),
  persistent: z.boolean().default(true),
  ...cluster,
  nodes: cluster.nodes.unwrap().optional(),
  rabbitmq: runnable.optional(),
});
export type WrittenOption = z.output<typeof optionSchema>;
export type Option = Omit<WrittenOption, 'type' | 'nodes' | 'like' | 'pick'> & {
  type: QueueType;
  nodes: number;
  own?: OwnFiles;
};

export const requirementsSchema = mapping({
  title: z.string().regex(/\S/, 'give the decision a title'),
  context: z.string().optional(),
  rabbitmq: runnable.optional(),
  like: cluster.like,
  pick: cluster.pick,
  runs: wholeNumber(1, 100).default(3),
  workload: mapping({
    rate: wholeNumber(10, 10_000).default(200),
    size: wholeNumber(32, 1_000_000).default(1000),
    queues: wholeNumber(1, 1000).optional(),
    consumers: wholeNumber(0, 20).default(0),
    backlog: wholeNumber(0, 1_000_000).default(0),
  }).prefault({}),
  requirements: z
    .array(requirementSchema)
    .min(1, 'give at least one requirement')
    .max(30, 'too many requirements: the limit is 30'),
  options: z
    .record(name, optionSchema)
    .refine((options) => Object.keys(options).length > 0, 'give at least one option')
    .refine((options) => Object.keys(options).length <= 20, 'too many options: the limit is 20'),
});
export type WrittenRequirements = z.output<typeof requirementsSchema>;

/** With nothing left open. */
export interface Requirements extends Omit<WrittenRequirements, 'like' | 'pick' | 'workload' | 'options'> {
  readonly workload: WrittenRequirements['workload'] & { queues: number };
  readonly options: Readonly<Record<string, Option>>;
}
