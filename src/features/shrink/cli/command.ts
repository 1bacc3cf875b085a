import type { Command } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';

const HELP = `
Exit codes:
  0         the scenario that was written fails the same check
  2         bad input or usage, or nothing failed in that run
  3         the failure did not come again on a fresh cluster, or the environment failed
  130, 143  interrupted; the smallest so far is in the file`;

export function addShrinkCommand(program: Command, exitWith: ExitWith): void {
  const command = program
    .command('shrink')
    .description('cut a failed run down to the smallest scenario that fails the same check')
    .argument('<run>', 'the folder of a run that failed')
    .requiredOption('--out <file>', 'a new YAML file for that scenario', flags.file)
    .option('--check <id>', 'the check to keep failing (default: the first loss, or else the first failure)')
    .option('--for <duration>', 'the time budget (default: 30m)', flags.duration)
    .option('--repeat <n>', 'how many runs say how often the result fails (default: 5)', flags.wholeNumber(1, 100))
    .option('--fresh', 'give every try a fresh cluster, and reuse none')
    .option('--runs <dir>', 'gets a folder for each try (default: quorum-lab-runs/<time>)', flags.folder)
    .option(
      '--set <path=value>',
      "give a secret that the run's folder does not hold; may be given again",
      flags.setting,
    )
    .addOption(flags.jobsFlag)
    .addOption(flags.imageFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', HELP)
    .action(async (run, options) => exitWith((await import('./shrink.js')).shrink(run, options)));
  addRuntimeFlags(command, 'makes');
}
