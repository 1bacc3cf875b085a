import { z } from 'zod';
import { mapping } from './values.js';

/** Definitions reach a node in one environment variable, which Linux limits to 128 KiB. */
const MAX_KILOBYTES = 100;
const MAX_VHOSTS = 50;

const entries = z.array(z.record(z.string(), z.json())).optional();

/**
 * The topology of a definitions file, as it was written: what the broker makes of it is the experiment. There is no
 * place here for users, which hold secrets, nor for shovels and federation, which would make the broker reach out.
 */
export const definitionsSchema = mapping({
  vhosts: z
    .array(z.object({ name: z.string() }).catchall(z.json()))
    .max(MAX_VHOSTS, `too many vhosts: the limit is ${MAX_VHOSTS}`)
    .optional(),
  queues: entries,
  exchanges: entries,
  bindings: entries,
  policies: entries,
  parameters: z
    .array(
      z
        .object({
          component: z.literal('operator_policy'),
        })
        .catchall(z.json()),
    )
    .optional(),
}).refine(
  (definitions) => Buffer.byteLength(JSON.stringify(definitions)) <= MAX_KILOBYTES * 1000,
  `this topology is too large: the limit is ${MAX_KILOBYTES} kB of JSON without spaces`,
);
export type BootDefinitions = z.output<typeof definitionsSchema>;
