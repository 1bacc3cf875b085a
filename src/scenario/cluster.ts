import { z } from 'zod';
import { MAX_NODES, mapping, name, names, version, wholeNumber } from './values.js';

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
