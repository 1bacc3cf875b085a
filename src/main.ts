import { addDoctorCommand, addOfflineCommands, addRunCommand } from './cli/commands.js';
import { type AddCommands, runProgram } from './cli/program.js';
import { addReportCommand } from './cli/report-command.js';
import { addAuditCommand } from './features/audit/cli/audit-command.js';
import { addRehearseCommand } from './features/audit/cli/rehearse-command.js';
import { addDecideCommand } from './features/decide/cli/command.js';
import { addGameDayCommands, reportDay } from './features/game-day/cli/commands.js';
import { addCompareCommand } from './features/nightly/cli/compare-command.js';
import { addTrendCommand } from './features/nightly/cli/trend-command.js';
import { addShrinkCommand } from './features/shrink/cli/command.js';
import { addSoakCommand } from './features/soak/cli/command.js';
import { addTryCommand } from './features/try/cli/command.js';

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
