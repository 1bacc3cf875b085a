// What a broker's log says about things that broke. Erlang writes hundreds of lines for one crash, and the same crash
// again and again, so the entries are folded.
import { type LogLine, parseLogLine } from './log-line.js';

const GRAVE = new Set(['warning', 'error', 'critical', 'alert', 'emergency']);
export const BOOT = /^\s*Starting RabbitMQ \d/;
const LINES_READ = 80;
const LINES_KEPT = 4;
const LONGEST_LINE = 200;
/** For each kind. Beyond it, new entries are only counted. */
const MOST_ENTRIES = { 'gave-up': 2000, crash: 200, warning: 100 } as const;

export interface LogEntry {
  /** A supervisor has stopped restarting a child, a process has crashed, or a warning names a queue, a link or a partition. */
  readonly kind: keyof typeof MOST_ENTRIES;
  /** The same for entries that differ only in names and numbers. For `gave-up` it is the supervisor's name. */
  readonly signature: string;
  /** The names of the queue, link or process that it is about. */
  readonly about: readonly string[];
  readonly count: number;
  /** The broker has booted again since. */
  readonly isPast: boolean;
  /** A few lines of the first of them. */
  readonly output: readonly string[];
}

/** Stands in `about` for the cluster as a whole. */
export const PARTITION = '(partition)';

interface Unfolded extends Omit<LogLine, 'text'> {
  readonly lines: string[];
}

/** A term without its data, which can hold a message's body. */
export function shapeOf(term: string, longest = 120): string {
  return withoutData(term)
    .replace(/#?\w{0,9}<[\d.]+>|\b\d+\b|'[^']*'/g, '_')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, longest);
}

/** A term's strings and binaries can hold a message's body or a password. */
function withoutData(text: string): string {
  return text.replace(/"(?:\\.?|[^"\\])*("|$)/g, '…').replace(/<<.*?(>>|$)/g, '…');
}

function namesIn(text: string): string[] {
  const patterns = [
    /\{resource, ?<<"[^"]*">>, ?queue, ?<<"(.*?)"(?:\/utf8)?>>/,
    /registered_name: '?([^'\s[]+)/,
    /\{id, ?(?:'|<<")?([^'"{}<\s]+)/,
    /\b(?:[Qq]ueue|[Ss]tream|[Ss]hovel|[Ee]xchange) '([^']*)'/,
    /^(\S+) \[osiris_/,
    /\bname => <<"([^"]+)">>/,
  ];
  const names = patterns.flatMap((pattern) => pattern.exec(text)?.[1] ?? []);
  return [...new Set(/inconsistent_database|[Pp]artial partition/.test(text) ? [...names, PARTITION] : names)];
}

function entryOf({ time, level, lines: written }: Unfolded): LogEntry | undefined {
  const lines = written.map((line) => line.trim()).filter(Boolean);
  const text = lines.join(' ');
  const about = namesIn(text);
  const entry = (kind: LogEntry['kind'], signature: string, shown: readonly string[]): LogEntry => {
    const output = shown
      .slice(0, LINES_KEPT)
      .map((line, index) => `${index === 0 ? `${time} [${level}]` : ' '} ${line}`.slice(0, LONGEST_LINE));
    return { kind, signature, about, count: 1, isPast: false, output };
  };
  const supervisor = /^supervisor: \{[^,]*, ?'?([^'}]+)/.exec(text)?.[1];
  if (supervisor !== undefined) {
    const shown = lines.filter((line) => /^(supervisor|reason):|^\{id,/.test(line));
    if (text.includes('reason: reached_max_restart_intensity')) return entry('gave-up', supervisor, shown);
    // A process that was killed writes no report of its own.
    return text.includes('reason: killed') ? entry('crash', `a child of ${supervisor} was killed`, shown) : undefined;
  }
  const exception = lines.findIndex((line) => line.startsWith('exception '));
  if (lines[0] === 'crasher:' && exception > 0) {
    const call = /initial call: (\S+)/.exec(text)?.[1];
    const reason = lines.slice(exception, exception + 3);
    return entry('crash', `${call}: ${shapeOf(reason.join(' '))}`, [`${call} crashed:`, withoutData(reason.join(' '))]);
  }
  if (text.startsWith('Error in process'))
    return entry('crash', shapeOf(lines.slice(1, 3).join(' ')), [withoutData(lines.slice(0, 3).join(' '))]);
  // These repeat a crash report, with all of the process's state.
  if (text.startsWith('** ') || about.length === 0) return undefined;
  return entry('warning', shapeOf(lines[0] ?? ''), [withoutData(lines.slice(0, 2).join(' '))]);
}

/** Takes one broker's log line by line, in constant memory. */
export class BrokerLog {
  /** How many entries did not fit. */
  dropped = 0;
  readonly #entries = new Map<string, LogEntry>();
  readonly #sizes = { 'gave-up': 0, crash: 0, warning: 0 };
  #open: Unfolded | undefined;

  take(line: string): void {
    const parsed = parseLogLine(line);
    if (!parsed) return;
    const { time, level, prefix, text } = parsed;
    if (prefix !== this.#open?.prefix) this.#close();
    if (BOOT.test(text)) this.restarted();
    if (!GRAVE.has(level)) return;
    this.#open ??= { time, level, prefix, lines: [] };
    if (this.#open.lines.length < LINES_READ) this.#open.lines.push(text.slice(0, 1000));
  }

  /** A boot starts every supervisor afresh. */
  restarted(): void {
    this.#keep(
      this.entries.flatMap((entry) => (entry.kind === 'warning' ? [] : { ...entry, about: [], isPast: true })),
    );
  }

  /** For a new run on the same broker. What a supervisor gave up on is still away. */
  forgetCrashes(): void {
    this.#keep(this.entries.filter(({ kind, isPast }) => kind === 'gave-up' && !isPast));
  }

  #keep(entries: readonly LogEntry[]): void {
    this.#open = undefined;
    this.#entries.clear();
    Object.assign(this.#sizes, { 'gave-up': 0, crash: 0, warning: 0 });
    for (const entry of entries) this.#fold(entry);
  }

  /** The last entry may yet get more lines. */
  get entries(): LogEntry[] {
    const last = this.#open && entryOf(this.#open);
    return [...this.#entries.values(), ...(last ? [last] : [])];
  }

  #close(): void {
    const entry = this.#open && entryOf(this.#open);
    this.#open = undefined;
    if (entry) this.#fold(entry);
  }

  #fold(entry: LogEntry): void {
    const key = JSON.stringify([entry.kind, entry.signature, entry.about, entry.isPast]);
    const known = this.#entries.get(key);
    if (known) this.#entries.set(key, { ...known, count: known.count + entry.count });
    else if (this.#sizes[entry.kind]++ < MOST_ENTRIES[entry.kind]) this.#entries.set(key, entry);
    else if (entry.kind !== 'warning') this.dropped++;
  }
}
