import { z } from 'zod';
import { importsAtBoot } from '../rabbitmq/boot-import.js';
import { definitionsSchema } from './definitions.js';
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

const featureFlag = z
  .string()
  .regex(/^[a-z][\w.]{0,99}$/, 'expected a feature flag, such as rabbitmq_4.2.0')
  .refine((flag) => flag !== 'khepri_db', 'choose the store with "metadataStore"');

export const configSchema = z.record(settingKey, settingValue);

const balancerSettings = mapping({
  algorithm: z.enum(['roundrobin', 'leastconn', 'source', 'first', 'last']).default('roundrobin'),
  checkInterval: duration.default('2s'),
  idleTimeout: duration.default('3h'),
});
export type BalancerSettings = z.output<typeof balancerSettings>;

/** `true` stands for the defaults. */
export const balancerSchema = z
  .union([z.literal(true), balancerSettings], 'expected true, or settings such as { idleTimeout: 1m }')
  .transform((given) => (given === true ? balancerSettings.parse({}) : given));

/** These have no defaults here, because what a scenario leaves open may come from `--pods-like`. */
const podSettings = mapping({
  disruptionBudget: z.boolean().optional(),
  preStop: z.boolean().optional(),
  gracePeriod: duration.optional(),
  management: z.enum(['Parallel', 'OrderedReady']).optional(),
  liveness: duration.optional(),
  memory: z
    .string()
    .regex(/^[1-9]\d{0,5}[MG]i?$/, 'expected a limit such as 512Mi')
    .optional(),
});
export type PodSettings = z.output<typeof podSettings>;

const file = z.string().min(1, 'give a file');
const files = z.union([file.transform((one) => [one]), z.array(file)], 'expected a file or a list of files');

export const clusterSchema = mapping({
  nodes: wholeNumber(1, MAX_NODES).default(3),
  rabbitmq: version.optional(),
  metadataStore: z.enum(['khepri', 'mnesia']).optional(),
  discovery: z.enum(['list', 'seed']).optional(),
  zones: z.record(name, names).optional(),
  secondSite: names.optional(),
  config: configSchema.optional(),
  logs: z.enum(['tiny']).optional(),
  plugins: z.array(z.string().regex(/^[a-z][a-z0-9_]*$/, 'expected a plugin, such as rabbitmq_stream')).optional(),
  /** A file, until the scenario is loaded. */
  definitions: z.union([file, definitionsSchema], 'expected a definitions file').optional(),
  like: files.optional(),
  /** Which cluster or environment, if `like` describes several. */
  pick: z.string().min(1).max(1000).optional(),
  balancer: balancerSchema.optional(),
  pods: podSettings.optional(),
  disabledFeatureFlags: z.array(featureFlag).max(100, 'too many feature flags: the limit is 100').optional(),
}).refine(({ definitions, config = {} }) => definitions === undefined || !Object.keys(config).some(importsAtBoot), {
  path: ['definitions'],
  error: '"config" names a source of definitions too: keep one',
});
export type ClusterSettings = z.output<typeof clusterSchema>;
