import { addDoctorCommand, addOfflineCommands, addRunCommand } from './cli/commands.js';
import { type Job, runCli } from './cli/program.js';
import { addReportCommand } from './cli/report-command.js';
import { addAuditCommand, addCollectorCommand } from './features/audit/cli/audit-command.js';
import { addRehearseCommand } from './features/audit/cli/rehearse-command.js';
import { addDecideCommand } from './features/decide/cli/command.js';
import { addGameDayCommands, reportDay } from './features/game-day/cli/commands.js';
import { addCompareCommand } from './features/nightly/cli/compare-command.js';
import { addTrendCommand } from './features/nightly/cli/trend-command.js';
import { addShrinkCommand } from './features/shrink/cli/command.js';
import { addSoakCommand } from './features/soak/cli/command.js';
import { addTryCommand } from './features/try/cli/command.js';

/** The groups of `--help`. The first five are the guides of the manual. */
export const JOBS: readonly Job[] = [
  { heading: 'See a failover', commands: [addRunCommand, addOfflineCommands, addDoctorCommand] },
  { heading: 'Test your service', commands: [addTryCommand] },
  { heading: 'Check your set-up and upgrade it', commands: [addAuditCommand, addCollectorCommand, addRehearseCommand] },
  {
    heading: 'Run it every night',
    commands: [
      (program, exitWith) => addReportCommand(program, exitWith, reportDay),
      addTrendCommand,
      addCompareCommand,
      addSoakCommand,
      addShrinkCommand,
    ],
  },
  { heading: 'Decide between designs', commands: [addDecideCommand] },
  { heading: 'Break a cluster by hand', commands: [addGameDayCommands] },
];

export function main(argv: readonly string[]): Promise<number> {
  return runCli(JOBS, argv);
}
