import { dirname } from 'node:path';
import { UsageError } from '../base/errors.js';
import { printable } from '../base/formatting.js';
import { statOf } from '../base/text-file.js';
import { renderSummary } from '../report/summary.js';
import { reportOn } from '../report/write.js';
import { isDayFolder } from '../store/day.js';
import { findSaved } from '../store/saved.js';
import { conclude } from './conclude.js';
import type { Consent } from './display.js';
import { addToJobSummary, print } from './output.js';

const CLUSTER_NAME = /^quorum-lab-[0-9a-f]{8}$/;

/** Reports on a game day, given the name of its cluster or the folder of its record. */
export type ReportDay = (
  source: string,
  flags: Partial<Consent> & { out: string | undefined; json: true | undefined },
) => Promise<number>;

export async function report(
  paths: readonly [string, ...string[]],
  { out, json, runtimeChoice }: Partial<Consent> & { out?: string; json?: true },
  reportDay: ReportDay,
): Promise<number> {
  if (out === undefined && paths.length > 1)
    throw new UsageError('say with --out where the report of these folders goes');
  if (out !== undefined && statOf(out)?.isDirectory() === false)
    throw new UsageError(`${out} is a file: name a folder with --out`);
  if (paths.length === 1 && (isDayFolder(paths[0]) || (CLUSTER_NAME.test(paths[0]) && !statOf(paths[0]))))
    return reportDay(paths[0], { out, json, runtimeChoice });
  const own = statOf(paths[0])?.isFile() ? dirname(paths[0]) : paths[0];
  const { results, html } = await reportOn(findSaved(paths), out ?? own);
  addToJobSummary(() => renderSummary(results));
  const code = conclude(results, json);
  if (!json) print(printable(`Report: ${html}`));
  return code;
}
