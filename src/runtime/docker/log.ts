import { addAbortSignal, Readable } from 'node:stream';
import type Docker from 'dockerode';
import { entryIn, instantOf, type LogEntry, NANOSECONDS_PER_MS, readEntries } from '../log.js';
import type { LogStream } from '../runtime.js';
import { dockerCall } from './engine.js';

const HEADER_BYTES = 8;
const OUTPUTS = { stdout: true, stderr: true, timestamps: true };

/** A line, or a piece of one that is over 16 kB. */
interface Frame extends LogEntry {
  readonly output: number;
}

/** dockerode's own reader takes a frame in which the engine complains for the end of all framing. */
async function* framesIn(source: Readable): AsyncGenerator<Frame> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of source) {
    bytes = Buffer.concat([bytes, chunk]);
    while (bytes.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + bytes.readUInt32BE(4);
      if (bytes.length < end) break;
      const entry = entryIn(bytes.toString('utf8', HEADER_BYTES, end));
      if (entry) yield { ...entry, output: bytes.readUInt8(0) };
      bytes = bytes.subarray(end);
    }
  }
}

async function framesOf(
  container: Docker.Container,
  options: { since?: number; tail?: number },
): Promise<AsyncIterable<Frame>> {
  const bytes = await dockerCall('read a log', container.logs({ ...OUTPUTS, ...options, follow: false }));
  return framesIn(Readable.from([Buffer.from(bytes)]));
}

/** The engine's clock need not be this machine's, so "now" is just after the log's last entry. */
async function endOf(container: Docker.Container): Promise<bigint> {
  let end = 0n;
  for await (const { instant } of await framesOf(container, { tail: 1 })) end = instant + 1n;
  return end;
}

export async function readContainerLog(
  container: Docker.Container,
  { since, follow }: { since: number | 'now'; follow: boolean },
  onLine: (line: string) => void,
): Promise<LogStream> {
  const stateOf = async (): Promise<Docker.ContainerInspectInfo['State']> =>
    (await dockerCall('inspect a broker', container.inspect())).State;
  const life = follow ? (await stateOf()).StartedAt : undefined;
  let nextLife: bigint | undefined;

  const livesOn = async (): Promise<boolean> => {
    const { Running, StartedAt } = await stateOf();
    if (StartedAt !== life) nextLife = instantOf(StartedAt);
    return Running && StartedAt === life;
  };
  const open = async (from: bigint, follows: boolean, signal: AbortSignal): Promise<AsyncIterable<Frame>> => {
    const options = { since: Math.floor(Number(from / NANOSECONDS_PER_MS) / 1000) };
    if (!follows) return framesOf(container, options);
    const stream = await dockerCall('read a log', container.logs({ ...OUTPUTS, ...options, follow: true }));
    return framesIn(
      addAbortSignal(
        signal,
        (stream as Readable).on('error', () => {}),
      ),
    );
  };

  const unfinished = new Map<number, string>();
  const from =
    since === 'now' ? await endOf(container) : BigInt(Math.max(0, Math.floor(since) - 1)) * NANOSECONDS_PER_MS;
  const log = await readEntries({ open, livesOn: follow ? livesOn : undefined }, from, ({ instant, text, output }) => {
    if (nextLife !== undefined && instant >= nextLife) return 'last';
    const lines = `${unfinished.get(output) ?? ''}${text}`.split(/\r?\n/);
    unfinished.set(output, lines.pop() ?? '');
    for (const line of lines) onLine(line);
    return undefined;
  });
  const ended = log.ended.then(() => {
    for (const line of unfinished.values()) if (line) onLine(line);
  });
  return { ended, stop: log.stop };
}
