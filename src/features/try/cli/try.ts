import { UsageError } from '../../../base/errors.js';
import { printable } from '../../../base/formatting.js';
import { statOf } from '../../../base/text-file.js';
import type { Result } from '../../../check/result.js';
import { conclude } from '../../../cli/conclude.js';
import { Display, type DisplayFlags } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { addToJobSummary, complain, PROGRAM, print, printJson, styleOf } from '../../../cli/output.js';
import { troublesOf } from '../../../report/findings.js';
import { serviceTables } from '../../../report/services.js';
import { renderSummary } from '../../../report/summary.js';
import { renderResult } from '../../../report/terminal.js';
import { defaultOut, requireWritable } from '../../../store/folder.js';
import { isTrialOption, trialOf } from '../inputs.js';
import type { TryOptions } from '../run/library.js';
import { runTrial, writeTrial } from '../run/try.js';

interface TryFlags extends Omit<TryOptions, 'install'>, DisplayFlags {
  readonly write?: string;
  readonly json?: true;
}

/** What went wrong, the table and the causes. The report has all the rest. */
function show(result: Result): void {
  print(
    `\n${renderResult(result, styleOf(process.stdout), { checks: troublesOf(result), tables: serviceTables(result) })}\n`,
  );
}

export function tryCommand(command: string[], flags: TryFlags): Promise<number> {
  const { out = defaultOut(), write, json } = flags;
  const trial = trialOf(command, Object.fromEntries(Object.entries(flags).filter(([key]) => isTrialOption(key))));
  if (write === undefined) requireWritable(out);
  else if (statOf(write)) throw new UsageError(`${write} exists already: remove it, or choose another name`);

  return interruptible(async (signal) => {
    const display = new Display(signal, flags);
    if (write !== undefined) {
      await writeTrial(trial, write, display);
      const version = flags.rabbitmq === undefined ? '' : ` --rabbitmq ${flags.rabbitmq}`;
      if (json) printJson({ file: write });
      else print(printable(`Wrote ${write}. Run it with: ${PROGRAM} run ${write}${version}`));
      return EXIT.pass;
    }
    const { html, ...results } = await runTrial(trial, out, display, ({ result }) => json || show(result));
    if (html !== undefined) (json ? complain : print)(printable(`Report: ${html}`));
    addToJobSummary(() => renderSummary(results));
    return conclude(results, json);
  });
}
