// Finds the nights in folders, each of which may be one night or hold many.
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { atPath, UsageError } from '../../../base/errors.js';
import { statOf } from '../../../base/text-file.js';
import { collect } from '../../../stats/measures.js';
import { readIndexes, type Shard } from '../../../store/index-file.js';
import { findSaved, foldersIn, identityOf, isRun, judgeWithScenario } from '../../../store/saved.js';
import { shapeOf } from '../calendar.js';
import { dateOf, identityOfRun, type Night, type NightRun, nightRunOf } from '../night.js';
import { KEPT_SUFFIX, readKept } from './kept-nights.js';

export const TREND_PAGE = 'trend.html';
export const TREND_CSV = 'trend.csv';
const MOST_NIGHTS = 400;
/** Runs that began this far apart, with none between, are of two nights. */
const APART_MS = 12 * 3_600_000;

/** Some or all of one night. */
interface Part {
  readonly source: string;
  /** The folders that `report` would be given. */
  readonly paths: readonly string[];
  readonly runs: readonly NightRun[];
  readonly shards: readonly Shard[];
  /** Why some of it cannot be read. */
  readonly damage?: string;
  /** Later nights went into the same folder, so what the folder lacks is not held against this one. */
  readonly isFolderReused?: true;
}

interface Contents {
  readonly parts: readonly Part[];
  readonly kept: readonly Night[];
  /** It holds nights for sure. Otherwise its parts could also be one night's. */
  readonly holdsNights: boolean;
}

async function runsUnder(path: string): Promise<NightRun[]> {
  const runs: NightRun[] = [];
  for (const dir of findSaved([path]).dirs) {
    const { result, scenario } = await judgeWithScenario(dir);
    runs.push(nightRunOf(result, scenario));
  }
  return runs;
}

function timesOf({ runs }: Pick<Part, 'runs'>): number[] {
  return runs.flatMap(({ date }) => (date === null ? [] : Date.parse(date)));
}

function areApart(earlier: Pick<Part, 'runs'>, later: Pick<Part, 'runs'>): boolean {
  const [before, after] = [timesOf(earlier), timesOf(later)];
  return before.length > 0 && after.length > 0 && Math.min(...after) - Math.max(...before) >= APART_MS;
}

function byDate(a: Pick<Part, 'runs'>, b: Pick<Part, 'runs'>): number {
  return (dateOf(a.runs) ?? 'last').localeCompare(dateOf(b.runs) ?? 'last');
}

function areShardsOfOne(one: Part, other: Part): boolean {
  return (
    other.shards.length > 0 &&
    other.shards.every(({ plan, index }) => {
      const own = one.shards.filter((shard) => shard.plan === plan);
      return own.length > 0 && own.every((shard) => shard.index !== index);
    })
  );
}

function shareScenario(one: Pick<Part, 'runs'>, other: Pick<Part, 'runs'>): boolean {
  const made = new Set(one.runs.map(({ scenario, rabbitmq }) => `${rabbitmq} ${scenario}`));
  return other.runs.some(({ scenario, rabbitmq }) => made.has(`${rabbitmq} ${scenario}`));
}

function joined(parts: readonly Part[], source: string): Part {
  const damage = parts.flatMap((part) => part.damage ?? []).join('; ');
  return {
    source,
    paths: parts.flatMap(({ paths }) => paths),
    runs: parts.flatMap(({ runs }) => runs),
    shards: parts.flatMap(({ shards }) => shards),
    ...(damage && { damage }),
  };
}

/** Joins each part to the one before it wherever `belongs` says so. */
function joinAdjacent(parts: readonly Part[], belongs: (night: Part, next: Part) => boolean): Part[] {
  const nights: Part[] = [];
  for (const part of parts.toSorted(byDate)) {
    const last = nights.at(-1);
    if (last && belongs(last, part)) nights[nights.length - 1] = joined([last, part], last.source);
    else nights.push(part);
  }
  return nights;
}

/** An `--out` folder, or one run's. It is one night, unless it was used again night after night. */
async function partsOfOut(folder: string, shards: readonly Shard[]): Promise<Part[]> {
  const runs = await runsUnder(folder);
  const whole = { source: folder, paths: [folder], runs, shards };
  const each = runs.map((run) => ({ ...whole, runs: [run] }));
  const sessions = joinAdjacent(each, (night, next) => !areApart(night, next));
  const nights = joinAdjacent(sessions, (night, next) => !shareScenario(night, next));
  // A shard that failed may be run again a day later.
  if (nights.length < 2 || shards.length > 1) return [whole];
  return nights.map((night) => ({
    ...whole,
    runs: night.runs,
    ...(night !== nights.at(-1) && { isFolderReused: true }),
  }));
}

function namesIn(folder: string): string[] {
  return atPath(folder, () => readdirSync(folder)).sort();
}

function nothingIn(source: string, damage = 'it holds no run'): Part {
  return { source, paths: [], runs: [], shards: [], damage };
}

async function contentsOfOut(folder: string): Promise<Contents | undefined> {
  try {
    const indexes = [...readIndexes(folder, { mayBeForeign: true }).values()];
    if (indexes.length === 0 && !isRun(folder)) return undefined;
    const shards = indexes.flatMap(({ shard }) => shard ?? []);
    const parts = await partsOfOut(folder, shards);
    return { parts, kept: [], holdsNights: parts.length > 1 };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { parts: [nothingIn(folder, error.message)], kept: [], holdsNights: false };
  }
}

/** Subfolders are of one night if they are shards of one plan, or ran different things at about the same time. */
async function contentsOf(folder: string, seen: Set<string>): Promise<Contents> {
  seen.add(identityOf(folder));
  const kept = namesIn(folder)
    .filter((name) => name.endsWith(KEPT_SUFFIX))
    .map((name) => readKept(join(folder, name)));
  const own = await contentsOfOut(folder);
  if (own) return { ...own, kept };

  const children: (Contents & { path: string })[] = [];
  for (const path of foldersIn(folder).map((name) => join(folder, name)))
    if (!seen.has(identityOf(path))) children.push({ path, ...(await contentsOf(path, seen)) });
  kept.push(...children.flatMap((child) => child.kept));
  const parts = children.flatMap((child) => child.parts).sort(byDate);
  const isDated = parts.some((part, index) => index > 0 && areApart(parts[index - 1] as Part, part));
  const isOneNight = (night: Part, next: Part): boolean =>
    areShardsOfOne(night, next) || !(shareScenario(night, next) || areApart(night, next));
  const holdsNights = children.some((child) => child.holdsNights);
  if (parts.length === 0) return { parts, kept, holdsNights };
  if (!holdsNights && joinAdjacent(parts, isOneNight).length === 1)
    return { parts: [joined(parts, folder)], kept, holdsNights };

  const nights = joinAdjacent(parts, (night, next) =>
    isDated && timesOf(next).length > 0 ? isOneNight(night, next) : areShardsOfOne(night, next),
  );
  // A night on which nothing ran may have left a folder all the same.
  const shapes = new Set(children.filter((child) => child.parts.length > 0).map(({ path }) => shapeOf(path)));
  const idle = children
    .filter((child) => child.parts.length + child.kept.length === 0)
    .filter(({ path }) => shapes.has(shapeOf(path)) || (namesIn(path).length === 0 && !basename(path).startsWith('.')));
  return { parts: [...nights, ...idle.map(({ path }) => nothingIn(path))], kept, holdsNights: holdsNights || isDated };
}

function nightOf({ source, paths, runs: all, damage, isFolderReused }: Part): Night {
  const { skipped, error: gaps } = findSaved(paths);
  const error = [damage, !isFolderReused && gaps].filter(Boolean).join('; ');
  const runs = collect(all.entries(), ([index, run]) => identityOfRun(run) ?? String(index)).map(
    (copies) => (copies.find(([, run]) => run.isWhole) ?? copies[0])[1],
  );
  return { source, date: dateOf(runs), isKept: false, runs, skipped, ...(error && { error }) };
}

/** All the runs at or under a path as one night, whatever their dates. */
export async function readAsOneNight(path: string): Promise<Night> {
  return nightOf({ source: path, paths: [path], runs: await runsUnder(path), shards: [] });
}

export interface FoundNights {
  readonly nights: readonly Night[];
  /** Files that a shell's pattern may have caught. */
  readonly passedOver: readonly string[];
}

/** `areWhole` takes each folder for one night unless its dates say otherwise, as a baseline is. */
export async function findNights(paths: readonly string[], { areWhole = false } = {}): Promise<FoundNights> {
  const absent = paths.find((path) => !statOf(path));
  if (absent !== undefined) throw new UsageError(`${absent}: there is no such folder`);
  const files = paths.filter((path) => !statOf(path)?.isDirectory());
  const folders = collect(
    paths.filter((path) => !files.includes(path)),
    identityOf,
  ).map(([first]) => join(first, '.'));
  requireFew(paths.length);

  const found: (Contents & { folder: string })[] = [];
  for (const folder of folders) found.push({ folder, ...(await contentsOf(folder, new Set())) });
  const filled = found.filter(({ parts }) => parts.length > 0);
  // If each of several folders has repeats of the same day in its subfolders, then those folders are the nights.
  const areNights = areWhole || (filled.length > 1 && filled.every(({ parts }) => parts.length > 1));
  const nights = [
    ...files.filter((file) => file.endsWith(KEPT_SUFFIX)).map(readKept),
    ...found.flatMap(({ folder, parts, kept, holdsNights }) => {
      if (parts.length === 0) {
        const isMissing = kept.length === 0 && !namesIn(folder).includes(TREND_PAGE);
        return isMissing ? [nightOf(nothingIn(folder))] : kept;
      }
      return [...kept, ...(areNights && !holdsNights ? [joined(parts, folder)] : parts).map(nightOf)];
    }),
  ];
  return { nights, passedOver: files.filter((file) => !file.endsWith(KEPT_SUFFIX)) };
}

export function requireFew(nights: number): void {
  if (nights > MOST_NIGHTS) throw new UsageError(`that is ${nights} nights, and the limit is ${MOST_NIGHTS}`);
}
