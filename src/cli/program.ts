import { Command, CommanderError } from '@commander-js/extra-typings';
import { causeOf, EnvironmentError, messageOf, UsageError } from '../base/errors.js';
import { packageVersion } from '../base/package.js';
import { hidden } from '../base/secrets/hide.js';
import { EXIT, EXIT_CODES, type ExitWith } from './exit.js';
import { complain, write } from './output.js';

type AddCommands = (program: Command, exitWith: ExitWith) => void;

/** What a user comes to do, and the commands for it. */
export interface Job {
  readonly heading: string;
  readonly commands: readonly AddCommands[];
}

/** Says why the command ended, and returns its exit code. Only a bug in the lab gets a stack trace. */
function explain(error: unknown, argv: readonly string[]): number {
  if (error instanceof UsageError) {
    complain(hidden(error.message));
    return EXIT.usage;
  }
  if (error instanceof Error && 'syscall' in error && 'path' in error) {
    complain(`${error.path}: ${causeOf(error)}`);
    return argv.includes(String(error.path)) ? EXIT.usage : EXIT.inconclusive;
  }
  const isBug = error instanceof Error && !(error instanceof EnvironmentError);
  complain(hidden(`quorum-lab: ${isBug ? error.stack : messageOf(error)}`));
  return EXIT.inconclusive;
}

export function createProgram(jobs: readonly Job[], exitWith: ExitWith): Command {
  const program = new Command('quorum-lab')
    .description('Breaks a real RabbitMQ cluster on purpose, and judges what its clients saw.')
    .version(packageVersion())
    .showHelpAfterError('(add --help for the usage)')
    .addHelpText('after', EXIT_CODES)
    .configureOutput({
      writeOut: (text) => write(process.stdout, text),
      writeErr: (text) => write(process.stderr, hidden(text)),
    })
    .exitOverride();

  for (const { heading, commands } of jobs) {
    program.commandsGroup(`${heading}:`);
    for (const add of commands) add(program, exitWith);
  }
  return program.commandsGroup('Help:').helpCommand(true);
}

/** Runs the command that `argv` names, and returns its exit code. */
export async function runCli(jobs: readonly Job[], argv: readonly string[]): Promise<number> {
  let code: number = EXIT.pass;
  const program = createProgram(jobs, async (work) => {
    code = await work;
  });

  try {
    await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.pass : EXIT.usage;
    return explain(error, argv);
  }
}
