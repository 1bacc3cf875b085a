import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { messageOf, UsageError } from '../errors.js';
import { readHistory } from '../history/reader.js';
import { Judge } from './judge.js';
import { gather, type Result, type Results } from './result.js';

export const HISTORY_FILE = 'history.jsonl';
export const SCENARIO_FILE = 'scenario.yaml';
export const RESULT_FILE = 'result.json';
export const INDEX_FILE = 'index.json';

/** Beside the run folders: the runs that were planned, so that one which never happened is missed, and those skipped. */
const indexSchema = z.object({
  format: z.literal(1),
  planned: z.array(z.string()),
  skipped: z.array(z.object({ scenario: z.string(), rabbitmq: z.string(), reason: z.string() })),
});
export type Index = z.output<typeof indexSchema>;

export function readIndex(folder: string): Index {
  const file = join(folder, INDEX_FILE);
  if (!existsSync(file)) return { format: 1, planned: [], skipped: [] };
  try {
    return indexSchema.parse(JSON.parse(readFileSync(file, 'utf8')));
  } catch (error) {
    const cause = error instanceof z.ZodError ? 'it is not an index of runs in format 1' : messageOf(error);
    throw new UsageError(`${file} cannot be read: ${cause}`);
  }
}

/** Judges one run from its history alone. */
export async function judgeRun(dir: string): Promise<Result> {
  const judge = new Judge();
  const damage = await readHistory(join(dir, HISTORY_FILE), (event) => judge.take(event));
  const result = judge.result(dir, damage);
  return judge.record ? result : { ...result, scenario: basename(dir) };
}

/** Judges a run folder, or a folder of them. */
export async function judgeSaved(path: string): Promise<Results> {
  const kind = statSync(path, { throwIfNoEntry: false });
  if (!kind) throw new UsageError(`${path}: there is no such folder`);
  if (!kind.isDirectory() && basename(path) !== HISTORY_FILE)
    throw new UsageError(`${path} is a file: name the run's folder`);
  const folder = resolve(kind.isDirectory() ? path : dirname(path));
  const isRun = (dir: string): boolean => [HISTORY_FILE, RESULT_FILE].some((file) => existsSync(join(dir, file)));
  if (isRun(folder)) return gather([await judgeRun(folder)], []);

  const { planned, skipped } = readIndex(folder);
  const names = [...new Set([...planned, ...readdirSync(folder).sort()])].filter((name) => isRun(join(folder, name)));
  if (names.length + planned.length + skipped.length === 0) {
    throw new UsageError(`${path} holds no run: neither it nor a folder directly in it has a ${HISTORY_FILE}`);
  }
  const runs: Result[] = [];
  for (const name of names) runs.push(await judgeRun(join(folder, name)));
  const missing = planned.filter((name) => !names.includes(name));
  return gather(runs, skipped, missing.length > 0 ? `planned, and not there: ${missing.join(', ')}` : undefined);
}
