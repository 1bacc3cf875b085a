import { z } from 'zod';
import { clusterSchema } from '../scenario/cluster.js';
import { milliseconds } from '../scenario/duration.js';
import type { Problem } from '../scenario/problems.js';
import { nodeNames } from '../scenario/schema.js';
import { queueSchema } from '../scenario/topology.js';
import { duration, mapping, name, version, wholeNumber } from '../scenario/values.js';
import { MAX_YAML_MEGABYTES, parseYaml } from '../scenario/yaml.js';
import { readText } from '../text-file.js';

export const HAZARDS = [
  'restart',
  'crash',
  'freeze',
  'partition',
  'machineLoss',
  'twoMachines',
  'zoneLoss',
  'diskLoss',
  'powerCut',
  'powerCutAll',
] as const;
export type Hazard = (typeof HAZARDS)[number];

const requirementSchema = mapping({
  survive: z.enum(HAZARDS),
  maxLost: wholeNumber(0, 100_000).default(0),
  maxStall: duration.refine((text) => milliseconds(text) <= 600_000, 'this is too long: the limit is 10m').optional(),
});
export type Requirement = z.output<typeof requirementSchema>;

const { type, members, arguments: queueArguments } = queueSchema.shape;
const optionSchema = mapping({
  description: z.string().optional(),
  type,
  members,
  arguments: queueArguments,
  persistent: z.boolean().default(true),
  ...clusterSchema.shape,
});
export type Option = z.output<typeof optionSchema>;

const requirementsSchema = mapping({
  title: z.string().regex(/\S/, 'give the decision a title'),
  context: z.string().optional(),
  rabbitmq: version.optional(),
  runs: wholeNumber(1, 100).default(3),
  workload: mapping({
    rate: wholeNumber(10, 10_000).default(200),
    size: wholeNumber(32, 1_000_000).default(1000),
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
export type Requirements = z.output<typeof requirementsSchema>;

function inconsistencies({ requirements, options }: Requirements): Problem[] {
  const losesZone = requirements.some(({ survive }) => survive === 'zoneLoss');
  return Object.entries(options).flatMap(([key, option]) => {
    const nodes = nodeNames(option.nodes);
    const placed = Object.values(option.zones ?? {}).flat();
    const named = Array.isArray(option.members) ? option.members : [];
    const flaws = [
      [
        'members',
        option.type === 'classic' && option.members !== undefined && 'a classic queue lives on one node: remove this',
      ],
      [
        'members',
        typeof option.members === 'number' &&
          option.members > option.nodes &&
          `${option.members} members need as many nodes: raise "nodes"`,
      ],
      ['members', new Set(named).size < named.length && 'name each member once'],
      ['members', named.some((node) => !nodes.includes(node)) && `the members must be among ${nodes.join(', ')}`],
      [
        'zones',
        option.zones &&
          placed.toSorted().join() !== nodes.join() &&
          `put each of ${nodes.join(', ')} in exactly one zone`,
      ],
      [
        'zones',
        losesZone &&
          !option.zones &&
          `"zoneLoss" needs the zones of "${key}": add them, such as zones: { a: n1, b: n2, c: n3 }`,
      ],
    ] as const;
    return flaws.flatMap(([field, message]) => (message ? [{ path: ['options', key, field], message }] : []));
  });
}

export function parseRequirements(text: string, file: string): Requirements {
  return parseYaml(text, file, {
    schema: requirementsSchema,
    needs: 'a title, requirements and options',
    inconsistencies,
  });
}

export function loadRequirements(file: string): Requirements {
  return parseRequirements(readText(file, MAX_YAML_MEGABYTES), file);
}
