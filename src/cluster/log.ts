import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import type Docker from 'dockerode';
import { ask } from '../engine/engine.js';

const TAIL_LINES = 2000;

export interface Following {
  /** Resolves when the broker has exited and its last line is out, or the engine is gone. */
  readonly ended: Promise<void>;
  readonly tail: readonly string[];
  stop(): void;
}

/** Follows a broker's output from the start of its current life, or from now on if that is not given. */
export async function followLog(
  container: Docker.Container,
  startedAt: string | undefined,
  onLine: (line: string) => void,
): Promise<Following> {
  const from = startedAt === undefined ? { tail: 0 } : { since: Date.parse(startedAt) / 1000 - 0.001 };
  const source = await ask('read a log', container.logs({ follow: true, stdout: true, stderr: true, ...from }));
  const merged = new PassThrough();
  container.modem.demuxStream(source, merged, merged);
  source.on('error', () => {}).on('close', () => merged.end());
  const tail: string[] = [];
  const lines = createInterface({ input: merged }).on('line', (coloured) => {
    // biome-ignore lint/suspicious/noControlCharactersInRegex: the broker colours what it logs before reading its settings
    const line = coloured.replace(/\x1b\[[\d;]*m/g, '');
    if (tail.push(line) > TAIL_LINES) tail.shift();
    onLine(line);
  });
  return {
    ended: new Promise((resolve) => lines.on('close', resolve)),
    tail,
    stop: () => (source as PassThrough).destroy(),
  };
}

/** The broker's own words on why it exited. */
export function lastWords(tail: readonly string[]): string {
  // Errors from earlier in its life are not why it died, and the reports that follow the cause only echo it.
  const fatal = tail.findIndex((line) => /FATAL|BOOT FAILED|Error preparing configuration/.test(line));
  const lines = tail.slice(fatal < 0 ? -100 : fatal);
  const textOf = (line: string): string => line.replace(/^\S+ \S+ \[\w+\] <[\d.]+> ?/, '').trim();
  const errors = lines
    .filter((line) => /\[(error|critical)\]/.test(line))
    .map(textOf)
    .filter((text) => /\w/.test(text) && text !== 'BOOT FAILED');
  const chosen = errors.length > 0 ? [...new Set(errors)].slice(0, 5) : lines.map(textOf).filter(Boolean).slice(-3);
  return chosen.join(' ').slice(0, 800) || 'it logged nothing';
}

const ELECTED = /^\S+ \S+ \[\w+\] <[\d.]+> queue '(.*)' in vhost '(.*)': candidate -> leader in term: (\d+)/;

/** Reading elections from the log times them exactly, and takes no CPU from the failover being timed. */
export function electionIn(line: string): { name: string; vhost: string; term: number } | undefined {
  const [, name, vhost, term] = ELECTED.exec(line) ?? [];
  return name === undefined || vhost === undefined ? undefined : { name, vhost, term: Number(term) };
}
