import type { Command } from '@commander-js/extra-typings';
import { FEWEST_SOAKED_NODES, SOAK_FAULTS } from '../plan/soak.js';
import { SOAK_ACTIONS } from '../plan/soak-actions.js';
import { MAX_NODES } from '../scenario/values.js';
import * as flags from './flags.js';

export function exitCodes(pass: string, fail: string, inconclusive: string): string {
  return `\nExit codes:\n  0  ${pass}\n  1  ${fail}\n  2  bad input or usage\n  3  ${inconclusive}`;
}

export function addEvidenceCommands(
  program: Command,
  exitWith: (work: number | Promise<number>) => Promise<void>,
): void {
  program
    .command('report')
    .description('write report.html, junit.xml and summary.md of saved runs, or merge shards, without Docker')
    .argument('<dir...>', 'run folders, --out folders, or folders of those; or a cluster of "up", for its game day')
    .option('--out <dir>', 'where the reports go (default: into the folder, if there is one)', flags.folder)
    .addOption(flags.jsonFlag)
    .addHelpText(
      'after',
      exitCodes('every check passed', 'a check failed', 'inconclusive, or a run or shard is missing'),
    )
    .action(async (dirs, options) => exitWith((await import('./evidence.js')).report(dirs as [string], options)));

  program
    .command('compare')
    .description('show what changed between two sets of saved runs, without Docker')
    .argument('<baseline>', 'a folder of runs')
    .argument('<current>', 'another')
    .addOption(flags.jsonFlag)
    .addHelpText('after', exitCodes('no regression', 'a regression', 'something could not be compared'))
    .action(async (baseline, current, options) =>
      exitWith((await import('./evidence.js')).compare(baseline, current, options)),
    );

  program
    .command('soak')
    .description('draw a random schedule of faults, save it as a scenario, and run it')
    .option('--for <duration>', 'about how long the faults go on (default: 10m)', flags.duration)
    .option(
      '--nodes <n>',
      `from ${FEWEST_SOAKED_NODES} to ${MAX_NODES} (default: ${FEWEST_SOAKED_NODES}, or what --like says)`,
      flags.wholeNumber(FEWEST_SOAKED_NODES, MAX_NODES),
    )
    .option('--like <file...>', 'your own files, as "audit" reads them, without their secrets')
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

  program
    .command('decide')
    .description('measure candidate designs against requirements, and write a decision record')
    .argument('<requirements>', 'a YAML file')
    .option(
      '--out <dir>',
      "keeps the runs, which are reused (default: quorum-lab-runs/<the file's name>)",
      flags.folder,
    )
    .option('--from <dir>', 'more saved runs to reuse; may be given again', flags.folders)
    .option('--like <file...>', 'your own files, as audit reads them, without their secrets')
    .option('--adr <file>', 'where the record goes (default: decision.md in --out)', flags.file)
    .option('--no-run', 'use saved runs alone, without Docker')
    .addOption(flags.jobsFlag)
    .addOption(flags.imageFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', exitCodes('an option was chosen', 'no option qualifies', 'the evidence is too thin'))
    .action(async (file, options) => exitWith((await import('./decide.js')).decide(file, options)));
}
