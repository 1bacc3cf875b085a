import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { atPath, codeOf, UsageError } from '../base/errors.js';
import { readText, statOf } from '../base/text-file.js';
import { Judge, type Observer } from '../check/judge.js';
import { gather, type Result, type Results, type Skipped } from '../check/result.js';
import { readHistory } from '../history/reader.js';
import type { Scenario } from '../scenario/schema.js';
import { HISTORY_FILE, LAB_LOG_FILE, RESULT_FILE } from './file-names.js';
import { type Index, missingShards, readIndexes } from './index-file.js';

const MOST_RESULT_MEGABYTES = 200;

/** Judges one run from its history alone. */
export async function judgeRun(dir: string, observer?: Observer): Promise<Result> {
  const judge = new Judge(observer);
  const damage = await readHistory(join(dir, HISTORY_FILE), (event) => judge.take(event));
  const result = judge.result(dir, damage);
  return judge.record ? result : { ...result, scenario: basename(dir) };
}

/** The same, with the scenario as it ran. There is none if the history has no beginning. */
export async function judgeWithScenario(dir: string): Promise<{ scenario: Scenario | undefined; result: Result }> {
  let scenario: Scenario | undefined;
  const result = await judgeRun(dir, {
    event(_, record) {
      scenario = record.scenario;
    },
    missing() {},
  });
  return { scenario, result };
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

function hasVerdict(file: string): boolean {
  try {
    return 'verdict' in JSON.parse(readText(file, MOST_RESULT_MEGABYTES));
  } catch {
    return false;
  }
}

/**
 * A run that has lost its history is a run still, and is judged as damaged. A result.json alone does not show one: the
 * output of `check` may have been saved under that name above the runs, and other programs use the name too.
 */
export function isRun(dir: string): boolean {
  const has = (file: string): boolean => existsSync(join(dir, file));
  if (has(HISTORY_FILE)) return true;
  return has(RESULT_FILE) && (has(LAB_LOG_FILE) || (foldersIn(dir).length === 0 && hasVerdict(join(dir, RESULT_FILE))));
}

/** A link that leads nowhere hides no run. One that the lab may not follow could. */
function leadsToFolder(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}

export function foldersIn(folder: string): string[] {
  return atPath(folder, () => readdirSync(folder, { withFileTypes: true }))
    .filter((entry) => {
      const path = join(folder, entry.name);
      return entry.isSymbolicLink() ? atPath(path, () => leadsToFolder(path)) : entry.isDirectory();
    })
    .map(({ name }) => name)
    .sort();
}

/** With the "/." the system refuses a folder that can be listed and not entered, whose files would all seem absent. */
export function identityOf(folder: string): string {
  return atPath(folder, () => {
    statSync(`${folder}/.`);
    return realpathSync(folder);
  });
}

/** It goes into every folder, a run's own too, and to any depth: a failed run that it passed by would go unseen. */
function search(folder: string, found: Found): void {
  const identity = identityOf(folder);
  if (found.seen.has(identity)) return;
  found.seen.add(identity);
  if (isRun(folder)) found.dirs.push(folder);
  const names = foldersIn(folder);
  const runs = new Set(names.filter((name) => isRun(join(folder, name))));
  const indexes = [...readIndexes(folder, { mayBeForeign: runs.size === 0 }).values()];
  const planned = indexes.flatMap((index) => index.planned);
  found.indexes.push(...indexes);
  // Two shards that were copied onto each other left one run where two were planned.
  const ofShards = indexes.flatMap((index) => [...new Set(index.planned)]);
  found.missing.push(...ofShards.filter((name, at) => !isRun(join(folder, name)) || ofShards.indexOf(name) !== at));
  for (const name of new Set([...planned.filter((each) => runs.has(each)), ...names]))
    search(join(folder, name), found);
}

/**
 * Finds the runs at or under these paths: run folders, `--out` folders, or folders of those. Only the command that has
 * just run a shard knows that the others are not due, and says so with `mayBeOneShard`.
 */
export function findSaved(paths: readonly string[], { mayBeOneShard = false } = {}): Saved {
  const found: Found = { dirs: [], indexes: [], missing: [], seen: new Set() };
  for (const path of paths) {
    const kind = statOf(path);
    if (!kind) throw new UsageError(`${path}: there is no such folder`);
    if (!kind.isDirectory() && basename(path) !== HISTORY_FILE)
      throw new UsageError(`${path} is a file: name the run's folder`);
    const folder = resolve(kind.isDirectory() ? path : dirname(path));
    const before = found.seen.has(identityOf(folder)) ? -1 : found.dirs.length + found.indexes.length;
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
