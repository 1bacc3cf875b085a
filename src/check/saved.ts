import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, UsageError } from '../errors.js';
import { readHistory } from '../history/reader.js';
import { type Index, missingShards, readIndexes } from './index-file.js';
import { Judge, type Observer } from './judge.js';
import { gather, type Result, type Results, type Skipped } from './result.js';

export const HISTORY_FILE = 'history.jsonl';
export const SCENARIO_FILE = 'scenario.yaml';
export const RESULT_FILE = 'result.json';

/** Judges one run from its history alone. */
export async function judgeRun(dir: string, observer?: Observer): Promise<Result> {
  const judge = new Judge(observer);
  const damage = await readHistory(join(dir, HISTORY_FILE), (event) => judge.take(event));
  const result = judge.result(dir, damage);
  return judge.record ? result : { ...result, scenario: basename(dir) };
}

export interface Saved {
  readonly dirs: readonly string[];
  readonly skipped: readonly Skipped[];
  /** What should be there and is not. */
  readonly error: string | undefined;
}

interface Found {
  readonly dirs: string[];
  readonly indexes: Index[];
  readonly missing: string[];
  readonly seen: Set<string>;
}

function isRun(dir: string): boolean {
  return [HISTORY_FILE, RESULT_FILE].some((file) => existsSync(join(dir, file)));
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => name !== 'node_modules' && !name.startsWith('.'));
  } catch (error) {
    throw new UsageError(`${folder} cannot be searched for runs: ${messageOf(error)}`);
  }
}

/** It goes to any depth, because a failed run that lay too deep would go unseen. */
function search(folder: string, found: Found): void {
  if (found.seen.has(realpathSync(folder))) return;
  found.seen.add(realpathSync(folder));
  if (isRun(folder)) {
    found.dirs.push(folder);
    return;
  }
  const names = namesIn(folder);
  const indexes = [...readIndexes(folder).values()];
  const planned = indexes.flatMap((index) => index.planned);
  found.indexes.push(...indexes);
  // Two shards that were copied onto each other left one run where two were planned.
  const ofShards = indexes.flatMap((index) => [...new Set(index.planned)]);
  found.missing.push(...ofShards.filter((name, at) => !isRun(join(folder, name)) || ofShards.indexOf(name) !== at));
  for (const name of new Set([...planned.filter((each) => names.includes(each)), ...names.sort()])) {
    if (statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory()) search(join(folder, name), found);
  }
}

/**
 * Finds the runs at or under these paths: run folders, `--out` folders, or folders of those. Only the command that has
 * just run a shard knows that the others are not due, and says so with `mayBeOneShard`.
 */
export function findSaved(paths: readonly string[], { mayBeOneShard = false } = {}): Saved {
  const found: Found = { dirs: [], indexes: [], missing: [], seen: new Set() };
  for (const path of paths) {
    const kind = statSync(path, { throwIfNoEntry: false });
    if (!kind) throw new UsageError(`${path}: there is no such folder`);
    if (!kind.isDirectory() && basename(path) !== HISTORY_FILE)
      throw new UsageError(`${path} is a file: name the run's folder`);
    const folder = resolve(kind.isDirectory() ? path : dirname(path));
    const before = found.seen.has(realpathSync(folder)) ? -1 : found.dirs.length + found.indexes.length;
    search(folder, found);
    if (found.dirs.length + found.indexes.length === before)
      throw new UsageError(`${path} holds no run: neither it nor a folder in it has a ${HISTORY_FILE}`);
  }
  const shards = found.indexes.flatMap(({ shard }) => shard ?? []);
  const gaps = [
    ...(found.missing.length > 0 ? [`planned, and not there: ${found.missing.join(', ')}`] : []),
    ...(mayBeOneShard && shards.length === 1 ? [] : missingShards(shards)),
  ];
  const skipped = new Map(found.indexes.flatMap((index) => index.skipped).map((skip) => [JSON.stringify(skip), skip]));
  return { dirs: found.dirs, skipped: [...skipped.values()], error: gaps.length > 0 ? gaps.join('; ') : undefined };
}

export async function judgeSaved(...paths: readonly string[]): Promise<Results> {
  const { dirs, skipped, error } = findSaved(paths);
  const runs: Result[] = [];
  for (const dir of dirs) runs.push(await judgeRun(dir));
  return gather(runs, skipped, error);
}
