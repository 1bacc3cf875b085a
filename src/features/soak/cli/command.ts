import type { Command } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';
import { MAX_NODES } from '../../../scenario/values.js';
import { SOAK_ACTIONS } from '../actions.js';
import { FEWEST_SOAKED_NODES, SOAK_FAULTS } from '../schedule.js';

export function addSoakCommand(program: Command, exitWith: ExitWith): void {
  const command = program
    .command('soak')
    .description('draw a random schedule of faults, save it as a scenario, and run it')
    .option('--for <duration>', 'about how long the faults go on (default: 10m)', flags.duration)
    .option(
      '--nodes <n>',
      `from ${FEWEST_SOAKED_NODES} to ${MAX_NODES} (default: ${FEWEST_SOAKED_NODES}, or what --like says)`,
      flags.wholeNumber(FEWEST_SOAKED_NODES, MAX_NODES),
    )
    .option('--like <file...>', 'your own files, as "audit" reads them, without their secrets')
    .addOption(flags.pickFlag)
    .option('--faults <list>', `only some of ${SOAK_FAULTS.join(',')}`, flags.choices('fault', SOAK_FAULTS))
    .option(
      '--actions <list>',
      `what an operator does during the faults: all, or some of ${SOAK_ACTIONS.join(',')}`,
      flags.choices('action', ['all', ...SOAK_ACTIONS]),
    )
    .option('--upgrade-to <version>', 'upgrade each node during a fault on another', flags.version)
    .option('--write <file>', 'only write the schedule, without Docker', flags.file)
    .addOption(flags.seedFlag)
    .addOption(flags.outFlag)
    .addOption(flags.alertsFlag)
    .addOption(flags.versionsFlag)
    .addOption(flags.jobsFlag)
    .addOption(flags.imageFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .action(async (options) => exitWith((await import('./soak.js')).soak(options)));
  addRuntimeFlags(command, 'makes');
}
