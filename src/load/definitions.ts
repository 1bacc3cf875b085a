import { UsageError } from '../base/errors.js';
import { readText } from '../base/text-file.js';
import { listsAsWritten } from '../definitions/read/as-written.js';
import { type BootDefinitions, definitionsSchema } from '../scenario/definitions.js';

const MAX_FILE_MEGABYTES = 10;

/** Reads the topology out of a file, without the credentials of any URI in it. What is already a topology stays. */
export function loadDefinitions(source: string | BootDefinitions): BootDefinitions {
  if (typeof source !== 'string') return source;
  const whole = listsAsWritten(readText(source, MAX_FILE_MEGABYTES), source);
  const kept = Object.keys(definitionsSchema.shape).flatMap((key) => {
    const list = whole[key]?.filter(({ component }) => key !== 'parameters' || component === 'operator_policy');
    return list?.length ? [[key, list]] : [];
  });
  const parsed = definitionsSchema.safeParse(Object.fromEntries(kept));
  if (!parsed.success) throw new UsageError(`${source}: ${parsed.error.issues[0]?.message}`);
  return parsed.data;
}
