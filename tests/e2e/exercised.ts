// Notes what the end-to-end tests really did, for everything.last.ts. The workers share one file, with a line for each thing.
import { appendFileSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { EXIT } from '../../src/cli/exit.js';
import { isFaultStep, stepsOf } from '../../src/scenario/steps.js';

const FILE = process.env.LAB_TEST_EXERCISED as string;

/** The faults whose step came to its end, in the runs under this folder. */
function faultsDoneIn(out: string): string[] {
  if (!existsSync(out) || !statSync(out).isDirectory()) return [];
  const histories = readdirSync(out, { recursive: true, encoding: 'utf8' }).filter(
    (path) => basename(path) === 'history.jsonl',
  );
  return histories.flatMap((path) => {
    const lines = readFileSync(join(out, path), 'utf8').split('\n').slice(0, -1);
    const events = lines.map((line) => JSON.parse(line));
    const done = new Set(events.filter(({ type }) => type === 'stepDone').map(({ step }) => step));
    const steps = done.size > 0 ? stepsOf(events[0].scenario) : [];
    return steps.filter((step) => isFaultStep(step) && done.has(step.number)).map(({ verb }) => verb);
  });
}

/** A command that was refused, was killed or came to no verdict does not count. */
export function noteExercised(args: readonly string[], exitCode: number | null, hadEngine: boolean): void {
  if (exitCode === null || exitCode === EXIT.usage) return;
  const [command] = args;
  const lines = hadEngine && args.includes('--out') ? faultsDoneIn(args[args.indexOf('--out') + 1] as string) : [];
  if (exitCode !== EXIT.inconclusive) lines.push(`${command} ${hadEngine ? 'with' : 'without'} an engine`);
  appendFileSync(FILE, lines.map((line) => `${line}\n`).join(''));
}

export function exercised(): Set<string> {
  return new Set(existsSync(FILE) ? readFileSync(FILE, 'utf8').split('\n') : []);
}
