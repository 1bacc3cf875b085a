import { readFileSync } from 'node:fs';
import { type Command, Option } from '@commander-js/extra-typings';
import { packagePath } from '../../../base/package.js';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { MAX_AUDITED_NODES } from '../../../definitions/read/parts.js';
import { SEVERITIES } from '../../../definitions/rules/catalogue.js';
import { NEWEST_SERIES } from '../../../rabbitmq/versions.js';
import { DEFAULT_BATCH, MOST_QUEUES } from '../migration/limits.js';

const AUDIT_HELP = `
Examples:
  quorum-lab audit definitions.json rabbitmq.conf enabled_plugins
  quorum-lab audit k8s/production/
  quorum-lab audit n1.txt n2.txt n3.txt n1.log n2.log n3.log
  helm template ./chart -f values-prod.yaml | quorum-lab audit - definitions.json
  quorum-lab audit definitions.json --upgrade-to 4.3 --plan plan
  quorum-lab audit definitions.json --rabbitmq 3.13.7 --upgrade-to 4.2.5 --markdown
  rabbitmqctl export_definitions - | quorum-lab audit - --fail-on warning --waivers waivers.yaml

Exit codes:
  0  no finding is as severe as --fail-on
  1  one is, or the running cluster is not whole
  2  bad input or usage
  3  none is, but something could not be read exactly, or there was nothing to judge`;

const COLLECTOR_HELP = `
Examples:
  quorum-lab collector > collect.sh
  kubectl exec -i rabbitmq-0 -- sh < collect.sh > rabbitmq-0.txt`;

/** A command that takes a team's own files, with the flags that say how to read them. */
export function commandWithFiles(program: Command, name: string, description: string) {
  return program
    .command(name)
    .description(description)
    .argument(
      '<file...>',
      "files or folders: definitions, rabbitmq.conf, enabled_plugins, Kubernetes resources, Compose, Terraform's JSON, brokers' logs or what the collector wrote; - is standard input",
    )
    .addOption(flags.pickFlag)
    .option('--conf <file>', "the cluster's rabbitmq.conf")
    .option(
      '--rabbitmq <version>',
      `the version that the cluster runs (default: from the files, or ${NEWEST_SERIES})`,
      flags.version,
    )
    .option('--upgrade-to <version>', 'also an upgrade to this version', flags.version)
    .option(
      '--nodes <n>',
      "the cluster's size (default: from the files, or 3)",
      flags.wholeNumber(1, MAX_AUDITED_NODES),
    )
    .option('--waivers <file>', 'a YAML file of findings that are accepted, each with its reason')
    .addOption(flags.jsonFlag)
    .addOption(new Option('--markdown', 'print the report as Markdown').conflicts('json'));
}

export function addAuditCommand(program: Command, exitWith: ExitWith): void {
  commandWithFiles(
    program,
    'audit',
    'find the risks in your own files, and plan an upgrade or a migration to quorum queues, without Docker',
  )
    .addOption(
      new Option('--fail-on <severity>', 'exit 1 on a finding this severe, or more')
        .choices([...SEVERITIES, 'never'] as const)
        .default('error' as const),
    )
    .option('--all', "name everything, and give each queue's policy, limits and dead-letter queues")
    .option('--plan <dir>', 'with --upgrade-to, write corrected files and a runbook into this new folder', flags.folder)
    .option(
      '--batch <n>',
      `with --plan, the most queues that move in one stop of the applications (default: ${DEFAULT_BATCH})`,
      flags.wholeNumber(1, MOST_QUEUES),
    )
    .addHelpText('after', AUDIT_HELP)
    .action(async (files, options) => exitWith((await import('./audit.js')).audit(files, options)));
}

export function addCollectorCommand(program: Command, exitWith: ExitWith): void {
  program
    .command('collector')
    .description('print a read-only shell script to run on each node of your own cluster, whose output "audit" reads')
    .addHelpText('after', COLLECTOR_HELP)
    .action(async () => {
      process.stdout.write(readFileSync(packagePath('assets', 'collect.sh')));
      await exitWith(0);
    });
}
