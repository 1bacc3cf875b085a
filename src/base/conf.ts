import { UsageError } from './errors.js';
import type { Place } from './place.js';

export interface Setting extends Place {
  readonly value: string;
}

export interface Conf {
  readonly settings: ReadonlyMap<string, Setting>;
  /** The lines that include other files, which are not followed. */
  readonly includes: readonly Place[];
}

export const NO_CONF: Conf = { settings: new Map(), includes: [] };

/**
 * Reads a rabbitmq.conf. The last value of a key wins, as in the broker. A refusal never quotes the line. `at` is the
 * place of all of it, for a text whose lines are not those of a file.
 */
export function parseConf(text: string, file: string, at?: Place): Conf {
  const settings = new Map<string, Setting>();
  const includes: Place[] = [];
  for (const [index, written] of text.split('\n').entries()) {
    const line = index + 1;
    const content = written.trim();
    if (content === '' || content.startsWith('#')) continue;
    const [, key, rest = ''] = /^((?:[\w.-]|\\\.)+)\s*=\s*(.*)$/s.exec(content) ?? [];
    const value = /^'(.*)'\s*(#.*)?$/s.exec(rest)?.[1] ?? (rest.split('#')[0] ?? '').trim();
    if (key !== undefined && rest !== '') settings.set(key, { value, ...(at ?? { file, line }) });
    else if (/^include\s+[^=\s]/.test(content)) includes.push(at ?? { file, line });
    else throw new UsageError(`${file}:${line}:${written.search(/\S/) + 1}: ${causeOf(content, key)}`);
  }
  return { settings, includes };
}

function causeOf(content: string, key: string | undefined): string {
  if (key !== undefined) return 'this setting has no value: give it one, or remove the line';
  if (/^(%|\[\s*(\{|$))/.test(content)) return 'this is the Erlang format of advanced.config: give a rabbitmq.conf';
  return 'expected "key = value", or a comment that begins with "#"';
}
