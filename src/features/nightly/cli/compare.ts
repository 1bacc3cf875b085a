import { UsageError } from '../../../base/errors.js';
import { counted } from '../../../base/formatting.js';
import { EXIT } from '../../../cli/exit.js';
import { addToJobSummary, print, printJson, styleOf } from '../../../cli/output.js';
import { identityOfRun, type Night } from '../night.js';
import { comparisonMarkdown, comparisonOf, renderComparison } from '../report/comparison.js';
import { readAsOneNight } from '../store/nights.js';
import { compareNights } from '../trend.js';

/** A run that is in its own baseline excuses whatever it did. */
function requireApart(baseline: Night, current: Night): void {
  const earlier = new Set(baseline.runs.flatMap((run) => identityOfRun(run) ?? []));
  const shared = current.runs.filter((run) => earlier.has(identityOfRun(run) ?? ''));
  if (shared.length > 0)
    throw new UsageError(
      `${baseline.source} and ${current.source} both hold ${counted(shared.length, 'run')}, such as that of ${shared[0]?.scenario} at ${shared[0]?.date}. A run cannot be its own baseline: name two folders with no run, or copy of one, in common`,
    );
}

export async function compare(baseline: string, current: string, { json }: { json?: true }): Promise<number> {
  const [before, now] = [await readAsOneNight(baseline), await readAsOneNight(current)];
  requireApart(before, now);
  const comparison = comparisonOf(compareNights(before, now));
  addToJobSummary(() => comparisonMarkdown(comparison));
  if (json) printJson(comparison);
  else print(renderComparison(comparison, styleOf(process.stdout)));
  return EXIT[comparison.verdict];
}
