import { readFileSync, statSync } from 'node:fs';
import { codeOf, messageOf, UsageError } from '../errors.js';
import { parseScenario } from './parse.js';
import type { Scenario } from './schema.js';

const MAX_BYTES = 2_000_000;

export function loadScenario(file: string): Scenario {
  return parseScenario(readText(file), file);
}

/** Reads UTF-8, and the UTF-16 that PowerShell writes, with or without a byte-order mark. */
function readText(file: string): string {
  let bytes: Buffer;
  try {
    if (statSync(file).size > MAX_BYTES) throw new Error('it is larger than the limit of 2 MB');
    bytes = readFileSync(file);
  } catch (error) {
    const causes: Record<string, string> = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' };
    throw new UsageError(`${file}: cannot be read: ${causes[codeOf(error) ?? ''] ?? messageOf(error)}`);
  }
  const [first, second] = bytes;
  let encoding = 'utf-8';
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) encoding = 'utf-16le';
  else if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) encoding = 'utf-16be';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    const lines = (new TextDecoder(encoding).decode(bytes).split('\ufffd')[0] ?? '').split('\n');
    const place = `${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
    throw new UsageError(`${file}:${place}: this is not ${encoding.toUpperCase()} text: save the file as UTF-8`);
  }
}
