// The few lines of the brokers' logs that bear on one check.
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { codeOf } from '../../base/errors.js';
import type { Result } from '../../check/result.js';
import { parseLogLine } from '../../rabbitmq/log-line.js';

const MOST_LINES = 24;
const LONGEST_LINE = 300;
/** The lab's own clients and probes cause dozens of these, which would crowd out all the rest. */
const CHATTER = /^(accepting|closing) AMQP connection |^connection .*(client-provided name|authenticated and granted)/;
const QUEUE_NAME = /\b(?:[Qq]ueue|[Ss]tream) '([^']*)'/g;

export interface LogLine {
  readonly t: number;
  readonly node: string;
  readonly text: string;
}

export interface Topic {
  readonly from: number;
  readonly to: number;
  /** The broker's names of the queues that it is about. Lines about other queues are then left out. */
  readonly queues: readonly string[];
  /** No fault had a part in it, so a line must name one of those queues. */
  readonly isQueuesOwn: boolean;
}

interface Ranked extends LogLine {
  /** The lowest is shown first. */
  readonly rank: number;
}

/** A log only illustrates a verdict, so the report is made without one that is gone or cannot be read. */
async function* linesOf(file: string): AsyncGenerator<string> {
  try {
    yield* createInterface({ input: createReadStream(file) });
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
  }
}

function rankOf(text: string, isGrave: boolean, { queues, isQueuesOwn }: Topic): number | undefined {
  const named = [...text.matchAll(QUEUE_NAME)].map(([, name = '']) => name);
  const isOwn = named.some((name) => queues.includes(name));
  if (!isOwn && (isQueuesOwn || (named.length > 0 && queues.length > 0))) return undefined;
  return (isOwn ? 0 : 2) + (isGrave ? 0 : 1);
}

/** The span is cut into as many slices as there is room for lines, so that a noisy moment cannot crowd out the others. */
class Excerpt {
  readonly #slices: Ranked[][] = Array.from({ length: MOST_LINES }, () => []);

  constructor(private readonly topic: Topic) {}

  offer(line: LogLine, isGrave: boolean): void {
    const { from, to } = this.topic;
    const rank = line.t >= from && line.t <= to ? rankOf(line.text, isGrave, this.topic) : undefined;
    const slice = this.#slices[Math.min(MOST_LINES - 1, Math.floor(((line.t - from) / (to - from)) * MOST_LINES))];
    if (rank === undefined || !slice) return;
    slice.push({ ...line, text: line.text.slice(0, LONGEST_LINE), rank });
    slice.sort((a, b) => a.rank - b.rank || a.t - b.t).splice(MOST_LINES);
  }

  /** The best line of each slice, and then the best of the rest. */
  get lines(): LogLine[] {
    const rest = this.#slices.flatMap((slice) => slice.slice(1)).sort((a, b) => a.rank - b.rank);
    const bests = this.#slices.flatMap((slice) => slice.slice(0, 1));
    return [...bests, ...rest]
      .slice(0, MOST_LINES)
      .sort((a, b) => a.t - b.t)
      .map(({ rank: _, ...line }) => line);
  }
}

/** Brokers stamp their lines by the wall clock, and the history's start gives that clock's zero. */
export async function excerptsOf(
  { dir, date, environment, faults }: Result,
  topics: readonly Topic[],
): Promise<LogLine[][]> {
  const excerpts = topics.map((topic) => new Excerpt(topic));
  const zero = Date.parse(date ?? '');
  const added = faults.flatMap(({ fault, nodes }) => (fault === 'addNode' ? nodes : []));
  for (const node of [...(environment.nodes ?? []), ...added].filter((each) => /^n\d+$/.test(each))) {
    for await (const line of linesOf(join(dir, `${node}.log`))) {
      const { time = '', level = '', text = '' } = parseLogLine(line) ?? {};
      if (text.trim() === '' || (level === 'info' && CHATTER.test(text))) continue;
      const stamped = { t: Date.parse(time) - zero, node, text: `[${level}] ${text}` };
      for (const excerpt of excerpts) excerpt.offer(stamped, level !== 'info');
    }
  }
  return excerpts.map(({ lines }) => lines);
}
