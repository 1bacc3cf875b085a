import { concealed } from '../base/secrets/conceal.js';
import type { Results } from '../check/result.js';
import { failureGroups } from '../report/failures/groups.js';
import { failureSections } from '../report/failures/sections.js';
import { renderTotals } from '../report/terminal.js';
import { statisticsOf } from '../stats/statistics.js';
import { EXIT } from './exit.js';
import { complain, PROGRAM, print, printJson, styleOf } from './output.js';

/** Prints the end of `run` and `check`, and returns their exit code. */
export function conclude({ runs, ...beside }: Results, json: boolean | undefined): number {
  // The runs come from histories, which hold no secret. The reasons for skips and errors do not.
  const { verdict, ...rest } = concealed(beside);
  const results = { verdict, runs, ...rest };
  const failures = failureGroups(runs);
  const totals = renderTotals(results, styleOf(process.stdout), failureSections(failures, PROGRAM));
  if (json) printJson({ ...results, statistics: statisticsOf(runs), failures });
  else if (totals) print(`\n${totals}`);
  if (results.error !== undefined) complain(`quorum-lab: ${results.error}`);
  return EXIT[results.verdict];
}
