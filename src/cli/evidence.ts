// The commands that make something of saved runs.
import { dirname } from 'node:path';
import { UsageError } from '../errors.js';
import { compareNights } from '../evidence/trend/trend.js';
import { printable } from '../formatting.js';
import { comparisonMarkdown, comparisonOf, renderComparison } from '../report/comparison.js';
import { renderSummary } from '../report/summary.js';
import { reportOn } from '../report/write.js';
import { isDayFolder } from '../store/day.js';
import { readAsOneNight } from '../store/nights.js';
import { findSaved } from '../store/saved.js';
import { statOf } from '../text-file.js';
import type { Consent } from './display.js';
import { EXIT } from './exit.js';
import { addToJobSummary, conclude, print, printJson, styleOf } from './output.js';

const CLUSTER_NAME = /^quorum-lab-[0-9a-f]{8}$/;

export async function report(
  paths: readonly [string, ...string[]],
  { out, json, kubernetes }: Partial<Consent> & { out?: string; json?: true },
): Promise<number> {
  if (out === undefined && paths.length > 1)
    throw new UsageError('say with --out where the report of these folders goes');
  if (out !== undefined && statOf(out)?.isDirectory() === false)
    throw new UsageError(`${out} is a file: name a folder with --out`);
  if (paths.length === 1 && (isDayFolder(paths[0]) || (CLUSTER_NAME.test(paths[0]) && !statOf(paths[0]))))
    return (await import('./day-report.js')).reportDay(paths[0], { out, json, kubernetes });
  const own = statOf(paths[0])?.isFile() ? dirname(paths[0]) : paths[0];
  const { results, html } = await reportOn(findSaved(paths), out ?? own);
  addToJobSummary(() => renderSummary(results));
  const code = conclude(results, json);
  if (!json) print(printable(`Report: ${html}`));
  return code;
}

export async function compare(baseline: string, current: string, { json }: { json?: true }): Promise<number> {
  const comparison = comparisonOf(compareNights(await readAsOneNight(baseline), await readAsOneNight(current)));
  addToJobSummary(() => comparisonMarkdown(comparison));
  if (json) printJson(comparison);
  else print(renderComparison(comparison, styleOf(process.stdout)));
  return EXIT[comparison.verdict];
}
