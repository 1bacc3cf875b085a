// The commands that belong to no feature. Like every command, each loads what it needs only when it runs.

import { type Command, Option } from '@commander-js/extra-typings';
import { EXIT_CODES, type ExitWith } from './exit.js';
import * as flags from './flags.js';
import { addRuntimeFlags } from './runtime-flags.js';

const RUN_EXAMPLES = `
Examples:
  quorum-lab run                                    kill a quorum leader, then a majority
  quorum-lab run durability --rabbitmq 4.2.5,3.13.7 a suite on two versions
  quorum-lab run --repeat 10                        the stall's median and its interval
  quorum-lab run orders.yaml --out runs --json      your own scenario, for a script`;

export function addRunCommand(program: Command, exitWith: ExitWith): void {
  const command = program
    .command('run')
    .description('run scenarios, each on a fresh cluster, and judge them')
    .argument('[scenario...]', 'built-in names, suites, "all", or YAML files', ['failover'])
    .addOption(flags.outFlag)
    .addOption(flags.versionsFlag)
    .addOption(flags.imageFlag)
    .addOption(flags.seedFlag)
    .option('--repeat <n>', 'run everything n times, and give statistics', flags.wholeNumber(1, 1000))
    .addOption(flags.jobsFlag)
    .addOption(flags.alertsFlag)
    .option('--set <path=value>', 'change one setting of each scenario; may be given again', flags.setting)
    .option('--shard <i/n>', 'run only the i-th of n shares; "report" merges them', flags.shard)
    .addOption(
      new Option('--cluster <name>', 'use the cluster that "up" left, deleting all that is in it').conflicts([
        'keep',
        'image',
        'jobs',
      ]),
    )
    .option('--keep', 'leave each cluster running afterwards, until "down"')
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', `${RUN_EXAMPLES}\n${EXIT_CODES}`)
    .action(async (words, options) => exitWith((await import('./live.js')).run(words, options)));
  addRuntimeFlags(command, 'makes');
}

export function addOfflineCommands(program: Command, exitWith: ExitWith): void {
  program
    .command('list')
    .description('show the built-in scenarios, and the question that each answers')
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await import('./offline.js')).list(options)));

  program
    .command('init')
    .description('write a commented scenario to start from')
    .argument('[file]', 'a new YAML file', flags.file, 'scenario.yaml')
    .action(async (file) => exitWith((await import('./offline.js')).init(file)));

  program
    .command('validate')
    .description('find the mistakes in scenario files, without Docker')
    .argument('<file...>', 'YAML files, or built-in names')
    .action(async (files) => exitWith((await import('./offline.js')).validate(files)));

  program
    .command('check')
    .description('judge saved runs again from their histories alone, without Docker')
    .argument('<dir>', 'a run folder, or a folder of them')
    .addOption(flags.jsonFlag)
    .addHelpText('after', EXIT_CODES)
    .action(async (dir, options) => exitWith((await import('./offline.js')).check(dir, options)));
}

export function addDoctorCommand(program: Command, exitWith: ExitWith): void {
  const command = program
    .command('doctor')
    .description('say what a run would find and install here, leaving nothing changed')
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await import('./live.js')).doctor(options)));
  addRuntimeFlags(command, 'makes');
}
