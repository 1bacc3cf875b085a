// Picks the collected files and the logs out of what `audit` is given. A log is read as a stream, because it can be huge.
import { createReadStream, realpathSync } from 'node:fs';
import { extname } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { causeOf, UsageError } from '../../../base/errors.js';
import { filesUnder } from '../../../base/read/folders.js';
import type { SourceText } from '../../../base/read/text.js';
import { decodeText, statOf } from '../../../base/text-file.js';
import { MAX_FILE_MEGABYTES } from '../../../definitions/read/parts.js';
import { HEADER, parseCollected } from '../live/collected.js';
import type { Evidence, Stub } from '../live/health.js';
import { isLog, LogFile } from '../live/logs.js';

export const STANDARD_INPUT = 'standard input';
/** A console begins with a banner, and with whatever the image's scripts print. */
const HEAD_BYTES = 65_536;
const LONGEST_LINE = 1_000_000;
const IN_FOLDERS = /\.(txt|out|log([.-][\d-]{1,20})?(\.gz)?)$/i;
/** How kubectl, a container's engine, ssh and the shells begin an error. */
const ERROR =
  /^(error\b|Error from server|Unable to (connect|use)|The connection to the server|command terminated|OCI runtime|rpc error|Cannot connect to|permission denied|the input device is not|[EF]\d{4} \d\d:|-?(\/[\w/]{1,30}\/)?((ba|da|a|z|s)?sh|sudo|kubectl|docker|podman): )/i;
const LONGEST_ERROR = 8192;

type Chunks = AsyncIterable<Buffer>;

export function standardInput(): Chunks {
  if (process.stdin.isTTY) throw new UsageError('"-" is standard input, which is a terminal here: pipe the file in');
  return process.stdin;
}

export async function textOf(chunks: Chunks, file: string, megabytes: number): Promise<string> {
  async function* limited(): Chunks {
    let total = 0;
    for await (const chunk of chunks) {
      total += chunk.length;
      if (total > megabytes * 1e6) throw new UsageError(`${file} is larger than the limit of ${megabytes} MB`);
      yield chunk;
    }
  }
  return decodeText(await buffer(limited()), file);
}

/** A pipe can be read only once, so `whole` begins with the head again. */
async function peek(chunks: Chunks): Promise<{ head: Buffer; whole: Chunks }> {
  const rest = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const { done, value } = await rest.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* whole(): Chunks {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return { head, whole: whole() };
}

/** A log can hold any bytes, so what is no text is replaced, and not refused. */
function decoderFor(head: Buffer): InstanceType<typeof TextDecoder> {
  return new TextDecoder(getBOMEncoding(head) ?? 'utf-8');
}

async function readLog(file: string, head: Buffer, chunks: Chunks): Promise<LogFile> {
  const [log, decoder] = [new LogFile(file), decoderFor(head)];
  let begun = '';
  for await (const chunk of chunks) {
    const [first = '', ...others] = decoder.decode(chunk, { stream: true }).split(/\r\n?|\n/);
    const lines = [begun.length < LONGEST_LINE ? begun + first : begun, ...others];
    begun = lines.pop() ?? '';
    for (const line of lines) log.take(line);
  }
  log.take(begun);
  return log;
}

type Sorted = Partial<Pick<Evidence, 'collected' | 'logs' | 'stubs'>> & { readonly other?: Chunks };

function mayBeOutput(file: string): boolean {
  return IN_FOLDERS.test(file) || ['', '.json'].includes(extname(file));
}

function stubsIn(file: string, text: string): Stub[] {
  if (!mayBeOutput(file) || text.length > LONGEST_ERROR) return [];
  // kubectl says which container it chose before anything else.
  const rest = text.replace(/^Default(ed|ing) container .*/, '').trim();
  if (rest === '') return [{ file, holds: 'nothing' }];
  return ERROR.test(rest) ? [{ file, holds: 'an error' }] : [];
}

async function sortFile(file: string, chunks: Chunks): Promise<Sorted> {
  const raw = await peek(chunks);
  const isZipped = raw.head[0] === 0x1f && raw.head[1] === 0x8b;
  // An error of the pipeline comes out of the stream that it returns.
  const { head, whole } = isZipped ? await peek(pipeline(Readable.from(raw.whole), createGunzip(), () => {})) : raw;
  const text = decoderFor(head).decode(head).replace(/\r\n?/g, '\n');
  if (HEADER.test(text)) return { collected: parseCollected(await textOf(whole, file, MAX_FILE_MEGABYTES), file) };
  return isLog(text) ? { logs: [await readLog(file, head, whole)] } : { other: whole, stubs: stubsIn(file, text) };
}

/** Gives back the other inputs, for the readers of a team's own files. */
export async function sortInputs(
  given: readonly string[],
): Promise<{ inputs: (string | SourceText)[]; evidence: Evidence }> {
  const inputs: (string | SourceText)[] = [];
  const sorted = new Map<string, Sorted>();
  const named: string[] = [];
  const read = async (path: string): Promise<Sorted | SourceText> => {
    const [file, isFile] = path === '-' ? [STANDARD_INPUT, false] : [path, statOf(path)?.isFile()];
    const identity = isFile ? realpathSync(path) : path;
    const known = sorted.get(identity);
    if (known) return known;
    const stream = path === '-' ? undefined : createReadStream(path);
    try {
      const { other, ...found } = await sortFile(file, stream ?? standardInput());
      if (other && !isFile) return { file, text: await textOf(other, file, MAX_FILE_MEGABYTES) };
      sorted.set(identity, found);
      return found;
    } catch (error) {
      throw error instanceof UsageError ? error : new UsageError(`${file}: cannot be read: ${causeOf(error)}`);
    } finally {
      stream?.destroy();
    }
  };
  for (const path of given) {
    if (path !== '-' && statOf(path)?.isDirectory()) {
      for (const file of filesUnder(path, mayBeOutput))
        await read(file).catch((error: unknown) => {
          // A file with no extension can be a program, or anybody's.
          if (extname(file) !== '') throw error;
        });
      inputs.push(path);
      continue;
    }
    const found = await read(path);
    if ('text' in found) inputs.push(found);
    else if (found.collected || found.logs) named.push(path === '-' ? STANDARD_INPUT : path);
    else inputs.push(path);
  }
  const all = [...sorted.values()];
  return {
    inputs,
    evidence: {
      named,
      stubs: all.flatMap((each) => each.stubs ?? []),
      collected: all.flatMap((each) => each.collected ?? []),
      logs: all.flatMap((each) => each.logs ?? []),
    },
  };
}
