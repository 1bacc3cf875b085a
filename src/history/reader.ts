import { createReadStream } from 'node:fs';
import { crc32 } from 'node:zlib';
import { messageOf, UsageError } from '../base/errors.js';
import { type Event, FORMAT } from './events.js';
import { sealOf } from './seal.js';
import { upgrading } from './upgrade.js';

/**
 * Streams a history into `take` in the current format, and returns what is wrong with the file, if anything. Reading stops at the first line
 * that makes no sense, because what follows a hole cannot be judged.
 */
export async function readHistory(file: string, take: (event: Event) => void): Promise<string | undefined> {
  const takeUpgraded = upgrading(take);
  let lineNumber = 0;
  let sum = 0;
  let rest = '';
  let seal: 'none' | 'intact' | 'broken' = 'none';

  const readLines = (piece: string): void => {
    const text = lineNumber === 0 ? piece.replace(/^\ufeff/, '') : piece;
    const lines = text.split('\n');
    rest = lines.pop() ?? '';
    const parsed = parseTogether(lines);
    for (let index = 0, start = 0; index < lines.length; index++) {
      const line = lines[index] as string;
      const lineStart = start;
      start += line.length + 1;
      lineNumber++;
      if (line === '' && seal !== 'none') continue;
      if (seal !== 'none') throw new Error('it comes after the end');
      const event = (parsed ? parsed[index] : JSON.parse(line)) as Event;
      if (typeof event?.t !== 'number') throw new Error('it is not an event');
      if ((event.type === 'start') !== (lineNumber === 1))
        throw new Error('a history has one "start", on its first line');
      if (event.type === 'start' && !isKnown(event.format)) refuseFormat(file, event.format);
      if (event.type === 'end')
        seal = sealOf(extend(sum, text.slice(0, lineStart)), event) === event.sum ? 'intact' : 'broken';
      takeUpgraded(event);
    }
    sum = extend(sum, text.slice(0, text.length - rest.length));
  };

  try {
    for await (const chunk of createReadStream(file, { encoding: 'utf8', highWaterMark: 1 << 16 })) {
      // Git and editors add carriage returns and byte-order marks. JSON.stringify never writes a bare one of either.
      const text = rest + (chunk.includes('\r') ? chunk.replaceAll('\r', '') : chunk);
      if (chunk.includes('\n')) readLines(text);
      else rest = text;
    }
    if (rest !== '') readLines(`${rest}\n`);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    return `${lineNumber > 0 ? `line ${lineNumber}` : 'it'} cannot be read (${messageOf(error)})`;
  }
  return (seal as string) === 'broken' ? 'it was changed after the run: its checksum does not match' : undefined;
}

/** One call for many lines is faster than one for each. Undefined if some line is not one value, and must be found. */
function parseTogether(lines: readonly string[]): unknown[] | undefined {
  try {
    const values = JSON.parse(`[${lines.join(',')}]`) as unknown[];
    return values.length === lines.length ? values : undefined;
  } catch {
    return undefined;
  }
}

function extend(sum: number, text: string): number {
  return text === '' ? sum : crc32(text, sum);
}

function isKnown(format: number): boolean {
  return Number.isInteger(format) && format >= 1 && format <= FORMAT;
}

function refuseFormat(file: string, format: unknown): never {
  if (typeof format !== 'number' || format < FORMAT) throw new Error('it names no known format');
  throw new UsageError(
    `${file} is in history format ${format}, and this quorum-lab reads up to format ${FORMAT}: upgrade it`,
  );
}
