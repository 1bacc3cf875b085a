import { addDoctorCommand, addOfflineCommands, addRunCommand } from './commands.js';
import { addCompareCommand } from './compare-command.js';
import { addDecideCommand } from './decide-command.js';
import { addAuditCommand } from './definitions.js';
import { addGameDayCommands, reportDay } from './game-day-commands.js';
import { type AddCommands, runProgram } from './program.js';
import { addRehearseCommand } from './rehearse-command.js';
import { addReportCommand } from './report-command.js';
import { addShrinkCommand } from './shrink-command.js';
import { addSoakCommand } from './soak-command.js';
import { addTrendCommand } from './trend-command.js';
import { addTryCommand } from './try-command.js';

/** In the order of `--help`. */
const COMMANDS: readonly AddCommands[] = [
  addRunCommand,
  addTryCommand,
  addOfflineCommands,
  (program, exitWith) => addReportCommand(program, exitWith, reportDay),
  addCompareCommand,
  addSoakCommand,
  addDecideCommand,
  addTrendCommand,
  addShrinkCommand,
  addAuditCommand,
  addRehearseCommand,
  addDoctorCommand,
  addGameDayCommands,
];

export function main(argv: readonly string[]): Promise<number> {
  return runProgram(COMMANDS, argv);
}
