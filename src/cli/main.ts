import { Command, CommanderError, Option } from '@commander-js/extra-typings';
import { causeOf, EnvironmentError, messageOf, UsageError } from '../errors.js';
import { packageVersion } from '../package.js';
import { NEWEST_SERIES } from '../plan/versions.js';
import { MAX_NODES } from '../scenario/values.js';
import { hidden } from '../secrets/hide.js';
import { addAuditCommand } from './definitions.js';
import { addEvidenceCommands } from './evidence-commands.js';
import { EXIT } from './exit.js';
import * as flags from './flags.js';
import { addGameDayCommands } from './game-day-commands.js';
import { complain, write } from './output.js';
import { addRehearseCommand } from './rehearse-command.js';
import { addRuntimeFlags } from './runtime-flags.js';
import { addShrinkCommand } from './shrink-command.js';
import { addTrendCommand } from './trend-command.js';
import { addTryCommand } from './try-command.js';

const EXIT_CODES = `
Exit codes:
  0         every check passed
  1         a check failed
  2         bad input or usage; nothing was started
  3         inconclusive, the environment failed, or nothing could run
  130, 143  interrupted, after cleaning up`;

const RUN_EXAMPLES = `
Examples:
  quorum-lab run                                    kill a quorum leader, then a majority
  quorum-lab run durability --rabbitmq 4.2.5,3.13.7 a suite on two versions
  quorum-lab run --repeat 10                        the stall's median and its interval
  quorum-lab run orders.yaml --out runs --json      your own scenario, for a script`;

/** Each command loads what it needs only when it runs. */
function live(): Promise<typeof import('./live.js')> {
  return import('./live.js');
}

function offline(): Promise<typeof import('./offline.js')> {
  return import('./offline.js');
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

export async function main(argv: readonly string[]): Promise<number> {
  let code: number = EXIT.pass;
  const exitWith = async (work: number | Promise<number>): Promise<void> => {
    code = await work;
  };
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

  program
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
    .action(async (words, options) => exitWith((await live()).run(words, options)));

  addTryCommand(program, exitWith);

  program
    .command('list')
    .description('show the built-in scenarios, and the question that each answers')
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await offline()).list(options)));

  program
    .command('init')
    .description('write a commented scenario to start from')
    .argument('[file]', 'a new YAML file', flags.file, 'scenario.yaml')
    .action(async (file) => exitWith((await offline()).init(file)));

  program
    .command('validate')
    .description('find the mistakes in scenario files, without Docker')
    .argument('<file...>', 'YAML files, or built-in names')
    .action(async (files) => exitWith((await offline()).validate(files)));

  program
    .command('check')
    .description('judge saved runs again from their histories alone, without Docker')
    .argument('<dir>', 'a run folder, or a folder of them')
    .addOption(flags.jsonFlag)
    .addHelpText('after', EXIT_CODES)
    .action(async (dir, options) => exitWith((await offline()).check(dir, options)));

  addEvidenceCommands(program, exitWith);
  addTrendCommand(program, exitWith);
  addShrinkCommand(program, exitWith);
  addAuditCommand(program, exitWith);
  addRehearseCommand(program, exitWith);

  program
    .command('doctor')
    .description('say what a run would find and install here, leaving nothing changed')
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await live()).doctor(options)));

  program
    .command('up')
    .description('leave a cluster running to try things by hand, and print its URLs')
    .option('--nodes <n>', `from 1 to ${MAX_NODES} (default: 3, or what --like says)`, flags.wholeNumber(1, MAX_NODES))
    .option('--like <file...>', 'your own files, as "audit" reads them, without their secrets')
    .option('--plugins <names>', 'more plugins to enable, with commas', flags.plugins)
    .option('--balancer', 'put HAProxy in front of the nodes')
    .option(
      '--rabbitmq <version>',
      `the broker's version (default: ${NEWEST_SERIES}, or the newest that can be had)`,
      flags.version,
    )
    .addOption(flags.imageFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .action(async (options) => exitWith((await live()).up(options)));

  addGameDayCommands(program, exitWith);

  program
    .command('down')
    .description('remove what "up", --keep and dead labs left, and stop the private engine; running labs are spared')
    .argument('[cluster...]', 'only these, by the names that "up" printed')
    .option('--keep-engine', 'leave the private engine running')
    .action(async (only, options) => exitWith((await live()).down(only, options)));

  addRuntimeFlags(program);

  try {
    await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.pass : EXIT.usage;
    return explain(error, argv);
  }
}
