import type { Command } from '@commander-js/extra-typings';
import { type ExitWith, exitCodes } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';

export function addDecideCommand(program: Command, exitWith: ExitWith): void {
  const command = program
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
    .addOption(flags.pickFlag)
    .option('--adr <file>', 'where the record goes (default: decision.md in --out)', flags.file)
    .option('--no-run', 'use saved runs alone, without Docker')
    .addOption(flags.jobsFlag)
    .addOption(flags.imageFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', exitCodes('an option was chosen', 'no option qualifies', 'the evidence is too thin'))
    .action(async (file, options) => exitWith((await import('./decide.js')).decide(file, options)));
  addRuntimeFlags(command, 'makes');
}
