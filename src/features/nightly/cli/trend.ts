import { join, resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { listed, printable } from '../../../base/formatting.js';
import { statOf } from '../../../base/text-file.js';
import { EXIT } from '../../../cli/exit.js';
import { addToJobSummary, complain, print, printJson, styleOf } from '../../../cli/output.js';
import { requireReplaceable, writeOutputs } from '../../../store/outputs.js';
import { calendarOf, inOrder, laterThan } from '../calendar.js';
import { areOneNight, type Night } from '../night.js';
import { trendCsv, trendJson } from '../report/data.js';
import { trendHtml } from '../report/page.js';
import { renderTrend, trendMarkdown } from '../report/text.js';
import { keepNights } from '../store/kept-nights.js';
import { findNights, requireFew, TREND_CSV, TREND_PAGE } from '../store/nights.js';
import { judgeNights } from '../trend.js';

interface TrendFlags {
  readonly baseline?: string;
  readonly since?: Date;
  readonly history?: string;
  readonly out?: string;
  readonly json?: true;
}

function requireSome(nights: readonly Night[], paths: readonly string[]): void {
  if (nights.some(({ date, runs }) => date !== null || runs.length > 0)) return;
  const [first] = nights;
  throw new UsageError(
    first
      ? `${first.source}: ${first.error ?? 'it holds no run'}`
      : `there is no night in ${listed(paths, 'or')}: name folders of runs`,
  );
}

async function baselineAt(path: string | undefined): Promise<Night[]> {
  if (path === undefined) return [];
  const { nights } = await findNights([path], { areWhole: true });
  requireSome(nights, [path]);
  return inOrder(nights);
}

export async function trend(
  paths: readonly string[],
  { baseline, since, history, out, json }: TrendFlags,
): Promise<number> {
  for (const [flag, folder] of Object.entries({ history, out })) {
    if (folder !== undefined && statOf(folder)?.isDirectory() === false)
      throw new UsageError(`${folder} is a file: name a folder with --${flag}`);
  }
  if (out !== undefined) requireReplaceable([join(out, TREND_PAGE), join(out, TREND_CSV)]);
  const pinned = await baselineAt(baseline);
  const given = await findNights(paths);
  const isOwn = ({ source, runs }: Night): boolean =>
    runs.length === 0 && [history, out].some((folder) => folder !== undefined && resolve(folder) === resolve(source));
  const earlier = history !== undefined && statOf(history) ? (await findNights([history])).nights : [];
  const named = given.nights.filter((night) => !isOwn(night));
  const nights = inOrder([...earlier.filter((night) => !isOwn(night)), ...named]);
  requireSome(named.length > 0 ? nights : [], paths);
  requireFew(nights.length);
  if (given.passedOver.length > 0) complain(`Passed over, as files and not nights: ${listed(given.passedOver)}`);

  // The history may lie under a path that was given, which does not make its nights the ones to judge.
  const inHistory = new Set(earlier.map(({ source }) => resolve(source)));
  const later = laterThan(
    named.filter(({ source }) => !inHistory.has(resolve(source))),
    nights,
  );
  const upToGiven = judgeNights(
    calendarOf(
      nights.filter((night) => !later.includes(night)),
      pinned,
      since,
    ),
  );
  const leftOut = later
    .filter((night) => !pinned.some((each) => areOneNight(each, night)))
    .map(({ source }) => `${source} is later than the runs that were given, so it is left out.`);
  const judged = { ...upToGiven, notes: [...leftOut, ...upToGiven.notes] };
  if (history !== undefined) keepNights(history, nights, earlier, pinned);
  if (out !== undefined)
    writeOutputs({ [join(out, TREND_PAGE)]: trendHtml(judged), [join(out, TREND_CSV)]: trendCsv(judged) });
  addToJobSummary(() => trendMarkdown(judged));
  if (json) printJson(trendJson(judged));
  else {
    print(renderTrend(judged, styleOf(process.stdout)));
    print(
      printable(out === undefined ? 'Add --out DIR for a page and a CSV file.' : `Page: ${resolve(out, TREND_PAGE)}`),
    );
  }
  return EXIT[judged.verdict];
}
