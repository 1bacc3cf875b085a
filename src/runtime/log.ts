// A runtime, or a proxy before it, may end a log's stream while the broker runs. This reads on from where that was.
import { setTimeout as delay } from 'node:timers/promises';
import type { LogStream } from './runtime.js';

export const NANOSECONDS_PER_MS = 1_000_000n;
/** Output and errors are stamped apart, so a log is not quite in the order of its stamps, and two can be the same. */
const OVERLAP = 5000n * NANOSECONDS_PER_MS;
const LEAST_MS_BETWEEN_STREAMS = 250;
/** For so long, the log of a broker that runs may be refused. */
const PATIENCE_MS = 30_000;
const TRIES_TO_THE_END = 3;

/** The text under one of the runtime's timestamps. */
export interface LogEntry {
  /** In nanoseconds since 1970, by the runtime's clock. */
  readonly instant: bigint;
  readonly text: string;
}

export interface LogSource<Item extends LogEntry> {
  /** Whole entries, from that instant or earlier. They throw if the stream breaks, and end when `signal` aborts. */
  open(since: bigint, follow: boolean, signal: AbortSignal): Promise<AsyncIterable<Item>>;
  /** Whether the broker that is followed still runs. Without it, the log is read as far as it goes now. */
  readonly livesOn: (() => Promise<boolean>) | undefined;
}

export function instantOf(stamp: string): bigint {
  const [, seconds = '', fraction = '', zone = ''] = /^(.*?)(?:\.(\d+))?(Z|[+-][\d:]+)$/.exec(stamp) ?? [];
  return BigInt(Date.parse(seconds + zone) || 0) * NANOSECONDS_PER_MS + BigInt(fraction.padEnd(9, '0'));
}

/** Both runtimes put the stamp first. What has none is their own complaint, and no part of the log. */
export function entryIn(stamped: string): LogEntry | undefined {
  const [, stamp, text = ''] = /^(\d{4}-\S+) (.*)$/s.exec(stamped) ?? [];
  return stamp === undefined ? undefined : { instant: instantOf(stamp), text };
}

/** How far a log has been read. */
class Position {
  readonly #recent = new Set<LogEntry>();

  /** The next stream must begin at `since` or earlier. */
  constructor(public since: bigint) {}

  /** For a reopened stream, tells which entries have not been read yet. After the first such entry, none has. */
  resume(): (entry: LogEntry) => boolean {
    const keyOf = ({ instant, text }: LogEntry): string => `${instant} ${text}`;
    const known = new Map<string, number>();
    for (const key of [...this.#recent].map(keyOf)) known.set(key, (known.get(key) ?? 0) + 1);
    let isPast = false;
    return (entry) => {
      if (!isPast) {
        const times = known.get(keyOf(entry)) ?? 0;
        if (times > 0) known.set(keyOf(entry), times - 1);
        if (times > 0 || entry.instant < this.since) return false;
        isPast = true;
      }
      this.#add(entry);
      return true;
    };
  }

  #add(entry: LogEntry): void {
    this.#recent.add(entry);
    if (entry.instant - OVERLAP > this.since) this.since = entry.instant - OVERLAP;
    for (const each of this.#recent) {
      if (each.instant >= this.since) break;
      this.#recent.delete(each);
    }
  }
}

/** Gives each entry from `since` on to `onEntry` once, until the broker has exited or that returns 'last'. */
export async function readEntries<Item extends LogEntry>(
  { open, livesOn }: LogSource<Item>,
  since: bigint,
  onEntry: (entry: Item) => 'last' | undefined,
): Promise<LogStream> {
  const position = new Position(since);
  const over = new AbortController();
  const { signal } = over;

  const drain = async (entries: AsyncIterable<Item>): Promise<void> => {
    const isNew = position.resume();
    for await (const entry of entries) {
      if (!signal.aborted && isNew(entry) && onEntry(entry) === 'last') over.abort();
      if (signal.aborted) return;
    }
  };

  const readToTheEnd = async (): Promise<void> => {
    for (let tries = 1; !signal.aborted; tries++) {
      try {
        return await drain(await open(position.since, false, signal));
      } catch (error) {
        if (tries === TRIES_TO_THE_END) throw error;
      }
    }
  };

  if (!livesOn) {
    await readToTheEnd();
    return { ended: Promise.resolve(), stop: () => {} };
  }

  const follow = async (first: AsyncIterable<Item>): Promise<void> => {
    let entries: AsyncIterable<Item> | undefined = first;
    for (let lastOpen = performance.now(); performance.now() - lastOpen < PATIENCE_MS; ) {
      const earliest = performance.now() + LEAST_MS_BETWEEN_STREAMS;
      if (entries) {
        await drain(entries).catch(() => undefined);
        lastOpen = performance.now();
      }
      await delay(Math.max(0, earliest - performance.now()), undefined, { signal });
      // The broker may have said its last words after the stream had ended.
      if (!(await livesOn())) return readToTheEnd();
      entries = await open(position.since, true, signal).catch(() => undefined);
    }
  };
  return { ended: follow(await open(since, true, signal)).catch(() => undefined), stop: () => over.abort() };
}
