import { UsageError } from '../base/errors.js';
import { redactor } from '../base/read/credentials.js';
import { readText } from '../base/text-file.js';
import { parseDefinitions } from '../definitions/read/definitions.js';
import { type BootDefinitions, definitionsSchema } from '../scenario/definitions.js';

const MAX_FILE_MEGABYTES = 10;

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
