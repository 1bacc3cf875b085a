import type { Command } from '@commander-js/extra-typings';
import { type ExitWith, exitCodes } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';

export function addCompareCommand(program: Command, exitWith: ExitWith): void {
  program
    .command('compare')
    .description('show what changed between two sets of saved runs, without Docker')
    .argument('<baseline>', 'a folder of runs')
    .argument('<current>', 'another')
    .addOption(flags.jsonFlag)
    .addHelpText('after', exitCodes('no regression', 'a regression', 'something could not be compared'))
    .action(async (baseline, current, options) =>
      exitWith((await import('./compare.js')).compare(baseline, current, options)),
    );
}
