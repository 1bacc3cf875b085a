import { type Command, Option } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';
import { MAX_NODES } from '../../../scenario/values.js';
import { SOAK_ACTIONS } from '../actions.js';
import { SOAK_FAULTS, USUAL_FAULTS } from '../faults.js';
import { MOST_SEEDS } from '../rounds.js';
import { FEWEST_SOAKED_NODES } from '../schedule.js';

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
    .option(
      '--faults <list>',
      `some of ${SOAK_FAULTS.join(',')}, or all to let each seed draw a few (default: a few of the first ${USUAL_FAULTS.length})`,
      flags.choices('fault', ['all', ...SOAK_FAULTS]),
    )
    .option(
      '--actions <list>',
      `what an operator does during the faults: some of ${SOAK_ACTIONS.join(',')}, or all to let each seed draw a few`,
      flags.choices('action', ['all', ...SOAK_ACTIONS]),
    )
    .option('--upgrade-to <version>', 'upgrade each node during a fault on another', flags.version)
    .option('--tiny-logs', 'make the logs of quorum queues roll over, and be compacted, every few seconds')
    .option('--seeds <n>', 'run n soaks, from --seed on, and group their failures', flags.wholeNumber(1, MOST_SEEDS))
    .option('--hunt <duration>', 'run one soak after another for this long, and group their failures', flags.duration)
    .addOption(
      new Option('--write <file>', 'only write the schedule, without Docker')
        .argParser(flags.file)
        .conflicts(['seeds', 'hunt']),
    )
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
