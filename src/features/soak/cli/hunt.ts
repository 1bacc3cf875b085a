// One soak after another, each with its own seed, and one verdict on them all.
import { messageOf } from '../../../base/errors.js';
import { counted, printable, timeSpan } from '../../../base/formatting.js';
import { gather, type Result } from '../../../check/result.js';
import { symptomsOf } from '../../../check/symptoms.js';
import { conclude } from '../../../cli/conclude.js';
import { Display } from '../../../cli/display.js';
import { interruptible } from '../../../cli/exit.js';
import type { RunFlags } from '../../../cli/live.js';
import { addToJobSummary, complain, print, styleOf } from '../../../cli/output.js';
import type { Selected } from '../../../load/catalogue.js';
import { renderSummary } from '../../../report/summary.js';
import { verdictLine } from '../../../report/terminal.js';
import { writeReports } from '../../../report/write.js';
import { runAll } from '../../../run/run-all.js';
import { type HuntLimits, huntRounds } from '../rounds.js';

/** `draw` writes the scenario of a seed. */
export function hunt(
  draw: (seed: number) => Selected,
  limits: HuntLimits,
  flags: RunFlags & { out: string },
): Promise<number> {
  const { rabbitmq: versions, image, alerts, jobs, out, json } = flags;
  const say = json ? complain : print;
  const tell = ({ result }: { result: Result }): void => {
    const what = symptomsOf(result)[0]?.what;
    const text = `${result.scenario} on ${result.environment.rabbitmq}${what ? `: ${what}` : ''}`;
    say(verdictLine(result.verdict, text, { ...styleOf(process.stdout), ...(json && { colour: false }) }));
  };
  return interruptible(async (signal) => {
    const display = new Display(signal, { ...flags, hidesPasses: true });
    const began = performance.now();
    const all = await huntRounds(limits, {
      signal,
      now: () => performance.now(),
      run(seeds) {
        const request = { selected: seeds.map(draw), seed: limits.seed, versions, image, alerts, jobs, out };
        return runAll({ ...request, keep: false, skipsReports: true }, display, tell);
      },
    });
    complain(`Ran ${counted(all.seeds, 'seed')} from ${limits.seed} on, in ${timeSpan(performance.now() - began)}`);
    if (all.runs.length > 0) {
      await writeReports([out], out, all.troubles.join('\n')).then(
        ({ html }) => say(printable(`Report: ${html}`)),
        (error: unknown) => all.troubles.push(messageOf(error)),
      );
    }
    const results = gather(all.runs, all.skipped, all.troubles.join('\n') || undefined);
    addToJobSummary(() => renderSummary(results));
    return conclude(results, json);
  });
}
