import { EXIT } from '../../../cli/exit.js';
import { addToJobSummary, print, printJson, styleOf } from '../../../cli/output.js';
import { comparisonMarkdown, comparisonOf, renderComparison } from '../report/comparison.js';
import { readAsOneNight } from '../store/nights.js';
import { compareNights } from '../trend.js';

export async function compare(baseline: string, current: string, { json }: { json?: true }): Promise<number> {
  const comparison = comparisonOf(compareNights(await readAsOneNight(baseline), await readAsOneNight(current)));
  addToJobSummary(() => comparisonMarkdown(comparison));
  if (json) printJson(comparison);
  else print(renderComparison(comparison, styleOf(process.stdout)));
  return EXIT[comparison.verdict];
}
