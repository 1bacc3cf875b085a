import { isUtf8 } from 'node:buffer';
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { atPath, causeOf, codeOf, EnvironmentError, UsageError } from './errors.js';

/** What is at a path of the user's, if anything. */
export function statOf(path: string): Stats | undefined {
  return atPath(path, () => statSync(path, { throwIfNoEntry: false }));
}

/** A pipe or a device has no size to ask for, so the limit is kept while reading. */
function readUpTo(descriptor: number, megabytes: number): Buffer {
  const chunks: Buffer[] = [];
  for (let total = 0; total <= megabytes * 1e6; ) {
    const chunk = Buffer.allocUnsafe(1 << 18);
    const length = readSync(descriptor, chunk);
    if (length === 0) return Buffer.concat(chunks);
    chunks.push(Buffer.from(chunk.subarray(0, length)));
    total += length;
  }
  throw new Error(`it is larger than the limit of ${megabytes} MB`);
}

/** Reads a file of the user's, with `\n` for every line end. */
export function readText(file: string, megabytes: number): string {
  return decodeText(readBytes(file, megabytes), file);
}

export function readBytes(file: string, megabytes: number): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    return readUpTo(descriptor, megabytes);
  } catch (error) {
    throw new UsageError(`${file}: cannot be read: ${causeOf(error)}`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Takes UTF-8, or the UTF-16 that a byte-order mark announces. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const text = legacyHookDecode(bytes).replace(/\r\n?/g, '\n');
  // The decoder puts U+FFFD for what it cannot read, but valid UTF-8 may hold that character itself.
  const at = text.search(isUtf8(bytes) ? /\0/ : /[\0\ufffd]/);
  if (at < 0) return text;
  const lines = text.slice(0, at).split('\n');
  const place = `${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  const cause = text[at] === '\0' ? ' (it has a zero byte, as UTF-16 with no byte-order mark does)' : '';
  throw new UsageError(`${file}:${place}: this is not UTF-8 text${cause}: save the file as UTF-8`);
}

/** Writes the file whole or not at all, and makes its folder. */
export function replaceFile(file: string, text: string | Uint8Array): void {
  const draft = `${file}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(draft, text);
    renameSync(draft, file);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    throw new EnvironmentError(`cannot write ${file}: ${causeOf(error)}`);
  }
}

/** Writes a new file, and its folder. One that is there already is the user's, and stays. Returns false if it held this. */
export function createFile(file: string, text: string): boolean {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx' });
    return true;
  } catch (error) {
    const isTaken = codeOf(error) === 'EEXIST' && statOf(file)?.isFile();
    if (isTaken && atPath(file, () => readFileSync(file, 'utf8')) === text) return false;
    throw new UsageError(
      `cannot write ${file}: ${isTaken ? 'it exists, so remove it or choose another name' : causeOf(error)}`,
    );
  }
}
