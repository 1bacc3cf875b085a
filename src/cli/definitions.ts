import { type Command, Option } from '@commander-js/extra-typings';
import { SEVERITIES } from '../audit/rules/catalogue.js';
import { DEFAULT_VERSION } from '../plan/versions.js';
import * as flags from './flags.js';

const MOST_AUDITED_NODES = 99;

const AUDIT_HELP = `
Examples:
  quorum-lab audit definitions.json --conf rabbitmq.conf
  quorum-lab audit definitions.json --rabbitmq 3.13.7 --upgrade-to 4.2.5 --markdown
  rabbitmqctl export_definitions - | quorum-lab audit - --fail-on warning --waivers waivers.yaml

Exit codes:
  0  no finding is as severe as --fail-on
  1  one is
  2  bad input or usage`;

const REHEARSE_HELP = `
Examples:
  quorum-lab rehearse definitions.json --conf rabbitmq.conf
  quorum-lab rehearse definitions.json --rabbitmq 3.13.7 --upgrade-to 4.2.5
  quorum-lab rehearse definitions.json --write-only ours.yaml && quorum-lab run ours.yaml

Exit codes:
  0         what was observed is what was predicted, which may be a loss
  1         it is not
  2         bad input or usage; nothing was started
  3         inconclusive, the environment failed, or there is nothing to rehearse
  130, 143  interrupted, after cleaning up`;

export function addDefinitionsCommands(
  program: Command,
  exitWith: (work: number | Promise<number>) => Promise<void>,
): void {
  const command = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .argument('<definitions>', 'a definitions file in JSON, or - for standard input')
      .option('--conf <file>', "the cluster's rabbitmq.conf")
      .option('--rabbitmq <version>', `the version that the cluster runs (default: ${DEFAULT_VERSION})`, flags.version)
      .option('--upgrade-to <version>', 'also an upgrade to this version', flags.version)
      .option(
        '--nodes <n>',
        "the cluster's size (default: from --conf, or 3)",
        flags.wholeNumber(1, MOST_AUDITED_NODES),
      )
      .option('--waivers <file>', 'a YAML file of findings that are accepted, each with its reason')
      .addOption(flags.jsonFlag)
      .addOption(new Option('--markdown', 'print the report as Markdown').conflicts('json'));

  command('audit', 'say what each queue of your definitions is and what a fault does to it, without Docker')
    .addOption(
      new Option('--fail-on <severity>', 'exit 1 on a finding this severe, or more')
        .choices([...SEVERITIES, 'never'] as const)
        .default('error' as const),
    )
    .option('--all', "name everything, and give each queue's policy, limits and dead-letter queues")
    .addHelpText('after', AUDIT_HELP)
    .action(async (file, options) => exitWith((await import('./audit.js')).audit(file, options)));

  command('rehearse', 'load your definitions into a lab cluster, break it, and show predicted beside observed')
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
    .action(async (file, options) => exitWith((await import('./rehearse.js')).rehearse(file, options)));
}
