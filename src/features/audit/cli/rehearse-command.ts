import { type Command, Option } from '@commander-js/extra-typings';
import { UsageError } from '../../../base/errors.js';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';
import { addServiceFlags } from '../../../cli/service-flags.js';
import { commandWithFiles } from './audit-command.js';

const REHEARSE_HELP = `
Examples:
  quorum-lab rehearse definitions.json --conf rabbitmq.conf
  quorum-lab rehearse definitions.json --rabbitmq 3.13.7 --upgrade-to 4.2.5
  quorum-lab audit definitions.json --upgrade-to 4.3 --plan plan; quorum-lab rehearse --plan plan
  quorum-lab rehearse --plan plan --http http://127.0.0.1:3000/orders -- node server.js
  quorum-lab rehearse definitions.json --write-only ours.yaml && quorum-lab run ours.yaml

Exit codes:
  0         what was observed is what was predicted, which may be a loss; with --plan, nothing was lost
  1         it is not; with --plan, a message was lost or changed, a client or a step failed, or the goal was missed
  2         bad input or usage; nothing was started
  3         inconclusive, the environment failed, or there is nothing to rehearse
  130, 143  interrupted, after cleaning up`;

export function addRehearseCommand(program: Command, exitWith: ExitWith): void {
  const command = commandWithFiles(
    program,
    'rehearse',
    "test the audit's predictions, or its plan of an upgrade or a migration, on a lab cluster",
  )
    .addOption(
      new Option('--plan <dir>', 'run the runbook that "audit --plan" wrote, and report loss and stall for each stage')
        .argParser(flags.folder)
        .conflicts(['conf', 'pick', 'rabbitmq', 'upgradeTo', 'nodes', 'waivers', 'powerCut', 'all']),
    )
    .option(
      '--accept-edits',
      'with --plan, vouch for your edits to the plan, so that a run in which nothing fails is a pass',
    )
    .option('--all', 'also show the predictions that held')
    .option('--power-cut', 'also cut the power of every node')
    .addOption(
      new Option(
        '--write-only <file>',
        'write the scenario to this new file, or - for stdout, and run nothing',
      ).conflicts(['out', 'json', 'markdown']),
    )
    .option('--out <dir>', 'gets the scenario, the run and the reports (default: quorum-lab-runs/<time>)', flags.folder)
    .addOption(flags.imageFlag)
    .option('--seed <n>', 'repeats the random choices of an earlier run', flags.wholeNumber(0, 2 ** 32 - 1))
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', REHEARSE_HELP)
    .action(async (words, options) => {
      // Commander makes no difference between the words before "--" and those after it.
      const at = process.argv.indexOf('--');
      const service = options.plan === undefined || at < 0 ? [] : process.argv.slice(at + 1);
      const stray = serviceFlags.find((flag) => flag.attributeName() in options);
      if (stray && (options.plan === undefined || (service.length === 0 && !('compose' in options))))
        throw new UsageError(`${stray.long} is for a service: give --plan DIR, and its command after "--"`);
      await exitWith((await import('./rehearse.js')).rehearse(words, service, options));
    });
  const own = command.options.length;
  addServiceFlags(command);
  const serviceFlags = command.options.slice(own);
  addRuntimeFlags(command, 'makes');
  // A plan takes the place of the files.
  for (const argument of command.registeredArguments) argument.argOptional();
}
