import { z } from 'zod';
import { UsageError } from '../base/errors.js';
import { redactor } from '../base/read/credentials.js';
import { readText } from '../base/text-file.js';
import { parseDefinitions } from '../definitions/read/definitions.js';
import { mapping } from './values.js';

const MAX_FILE_MEGABYTES = 10;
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

/** Reads the topology out of a file, without the credentials of any URI in it. What is already a topology stays. */
export function loadDefinitions(source: string | BootDefinitions): BootDefinitions {
  if (typeof source !== 'string') return source;
  const text = readText(source, MAX_FILE_MEGABYTES);
  // This refuses what is no definitions file, with the line and never the text.
  parseDefinitions(text, source);
  const redact = redactor();
  const whole = JSON.parse(text, (_, value: unknown) => {
    if (typeof value === 'string') return redact(value);
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [redact(key), each]));
  }) as Record<string, { component?: unknown }[] | null | undefined>;
  const kept = Object.keys(definitionsSchema.shape).flatMap((key) => {
    const list = whole[key]?.filter(({ component }) => key !== 'parameters' || component === 'operator_policy');
    return list?.length ? [[key, list]] : [];
  });
  const parsed = definitionsSchema.safeParse(Object.fromEntries(kept));
  if (!parsed.success) throw new UsageError(`${source}: ${parsed.error.issues[0]?.message}`);
  return parsed.data;
}
