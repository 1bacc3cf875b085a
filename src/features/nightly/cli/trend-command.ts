import { type Command, InvalidArgumentError } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import { exitCodes } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';

const EXAMPLES = `
Examples:
  quorum-lab trend nights --out trend                  a folder that holds the nights
  quorum-lab trend runs --history history --out trend  tonight's runs, and the figures kept of earlier nights`;

function day(text: string): Date {
  const date = new Date(`${text}T00:00:00Z`);
  // A Date takes 30 February for a day in March.
  if (date.toJSON()?.slice(0, 10) === text) return date;
  throw new InvalidArgumentError('Give a day such as 2026-03-14.');
}

export function addTrendCommand(program: Command, exitWith: ExitWith): void {
  program
    .command('trend')
    .description('draw many nights of saved runs, and find a step or a slow drift, without Docker')
    .argument('<dir...>', 'nights, in any order, or folders of them')
    .option('--baseline <dir>', 'compare with this night too, and judge none that came before it', flags.folder)
    .option('--since <date>', 'accept what changed up to this day (UTC): judge no night before it', day)
    .option(
      '--history <dir>',
      'read the figures of earlier nights from this folder, and keep these in it',
      flags.folder,
    )
    .option('--out <dir>', 'gets trend.html and trend.csv', flags.folder)
    .addOption(flags.jsonFlag)
    .addHelpText(
      'after',
      `${EXAMPLES}\n${exitCodes('no regression', 'a step or a drift lasts on the latest night', 'something could not be compared')}`,
    )
    .action(async (dirs, options) => exitWith((await import('./trend.js')).trend(dirs, options)));
}
