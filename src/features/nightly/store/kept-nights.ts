// A night's figures in one small file, for a history that must fit in a CI's cache.
import { createHash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { atPath, causeOf, UsageError } from '../../../base/errors.js';
import { replaceFile, statOf } from '../../../base/text-file.js';
import { areOneNight, dateOf, identityOfRun, type Night, nightSchema } from '../night.js';

export const KEPT_SUFFIX = '.night.json.gz';
export const MOST_KEPT = 90;
const FORMAT = 1;
const MOST_MEGABYTES = 200;
const OWN_NAME = /^(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d)Z-[0-9a-f]{8}\.night\.json\.gz$/;

/** A file that is damaged is a night still, of which nothing is known. gzip's checksum shows the damage. */
export function readKept(file: string): Night {
  if ((statOf(file)?.size ?? 0) > MOST_MEGABYTES * 1e6)
    throw new UsageError(`${file} is larger than the limit of ${MOST_MEGABYTES} MB`);
  const bytes = atPath(file, () => readFileSync(file));
  try {
    const content = JSON.parse(gunzipSync(bytes, { maxOutputLength: MOST_MEGABYTES * 1e6 }).toString());
    if (content?.format > FORMAT)
      throw new UsageError(`${file} was kept by a newer quorum-lab, in format ${content.format}: upgrade this one`);
    const night = nightSchema.parse(content);
    return { ...night, source: file, date: dateOf(night.runs), isKept: true };
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const named = OWN_NAME.exec(basename(file));
    const date = new Date(named ? `${named.slice(1).join(':')}Z` : Number.NaN).toJSON();
    const cause = error instanceof z.ZodError ? 'it is not a kept night' : causeOf(error);
    return { runs: [], skipped: [], error: `it cannot be read (${cause})`, source: file, date, isKept: true };
  }
}

function nameOf({ date, runs }: Night): string {
  const digest = createHash('sha256')
    .update(JSON.stringify(runs.map(identityOfRun).sort()))
    .digest('hex');
  return `${date?.slice(0, 19).replaceAll(':', '-')}Z-${digest.slice(0, 8)}${KEPT_SUFFIX}`;
}

/**
 * Leaves in `folder` a file for each of the latest of `nights`, which are in order. `held` are those that it has now. Only
 * files that this has named are removed, and never one of `pinned`.
 */
export function keepNights(
  folder: string,
  nights: readonly Night[],
  held: readonly Night[],
  pinned: readonly Night[],
): void {
  const staying = new Set(pinned.map(({ source }) => resolve(source)));
  for (const night of nights.filter(({ date }) => date !== null).slice(-MOST_KEPT)) {
    const { runs, skipped, error } = night;
    const own = night.isKept ? held.find((each) => areOneNight(each, night)) : undefined;
    const isHeld = own !== undefined && own.runs.length === runs.length;
    const file = isHeld ? own.source : join(folder, nameOf(night));
    if (!isHeld) replaceFile(file, gzipSync(JSON.stringify({ format: FORMAT, runs, skipped, error })));
    staying.add(resolve(file));
  }
  for (const { source } of held) {
    const isOwn = OWN_NAME.test(basename(source)) && resolve(source) === resolve(folder, basename(source));
    if (isOwn && !staying.has(resolve(source))) rmSync(source);
  }
}
