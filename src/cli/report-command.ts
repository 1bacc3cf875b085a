import type { Command } from '@commander-js/extra-typings';
import { type ExitWith, exitCodes } from './exit.js';
import * as flags from './flags.js';
import type { ReportDay } from './report.js';
import { addRuntimeFlags } from './runtime-flags.js';

export function addReportCommand(program: Command, exitWith: ExitWith, reportDay: ReportDay): void {
  const command = program
    .command('report')
    .description('write report.html, junit.xml and summary.md of saved runs, or merge shards, without Docker')
    .argument('<dir...>', 'run folders, --out folders, or folders of those; or a cluster of "up", for its game day')
    .option('--out <dir>', 'where the reports go (default: into the folder, if there is one)', flags.folder)
    .addOption(flags.jsonFlag)
    .addHelpText(
      'after',
      exitCodes('every check passed', 'a check failed', 'inconclusive, or a run or shard is missing'),
    )
    .action(async (dirs, options) =>
      exitWith((await import('./report.js')).report(dirs as [string], options, reportDay)),
    );
  addRuntimeFlags(command, 'finds');
}
