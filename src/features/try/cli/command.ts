import { type Command, InvalidArgumentError } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';
import { NEWEST_SERIES } from '../../../rabbitmq/versions.js';
import { SERVICE_FINDINGS } from '../../../scenario/service-findings.js';
import { MAX_NODES } from '../../../scenario/values.js';
import { TRY_FAULTS } from '../faults.js';
import type { ServiceOptions } from '../options.js';
import { addShippingFlags } from './shipping-flags.js';

const TRY_HELP = `
Examples:
  quorum-lab try -- node server.js
  quorum-lab try --http http://127.0.0.1:3000/orders -- node server.js
  quorum-lab try --env CELERY_BROKER_URL --sample task.json -- celery -A tasks worker
  quorum-lab try --verify 'psql -Atc "select message_id from payments"' -- node server.js
  quorum-lab try --upgrade-to 4.3 -- node server.js
  quorum-lab try --compose compose.yaml --restart always --feed billing,key=order.paid
  quorum-lab try --write ours.yaml -- node server.js && quorum-lab run ours.yaml

Exit codes:
  0         it worked again after each fault, and nothing was lost; there may still be findings
  1         it crashed, did not work again, lost a message, was refused a call, or broke a limit that you set
  2         bad input or usage; nothing was started
  3         inconclusive, the environment failed, or the service did not get to work
  130, 143  interrupted, after cleaning up`;

/** With no value, the variable gets the URL. */
function variable(text: string, earlier: Record<string, string | null> | undefined): Record<string, string | null> {
  const [, name, value = null] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Give the name of a variable, or NAME=VALUE.');
  return { ...earlier, [name]: value };
}

function duration(text: string): string {
  flags.duration(text);
  return text;
}

/** Adds to those of an earlier use of the flag. */
function findings(text: string, earlier: ServiceOptions['failOn']): NonNullable<ServiceOptions['failOn']> {
  return [...(earlier ?? []), ...flags.choices('finding', ['all', ...SERVICE_FINDINGS])(text)];
}

export function addTryCommand(program: Command, exitWith: ExitWith): void {
  const command = program
    .command('try')
    .description('put your own service through a failover, with no change to its code')
    .usage('[options] -- <command...>')
    .argument('[command...]', 'what starts the service; it gets the URL of the cluster in AMQP_URL')
    .option('--name <name>', 'what to call the run in reports and trends (default: the folder and the command)')
    .option('--cwd <dir>', 'start the service in this folder', flags.folder)
    .option('--env <name[=value]>', 'another variable for the URL, or one with a value; may be given again', variable)
    .option('--http <url>', 'call this endpoint of the service, on loopback, with an id in each request')
    .option('--request <file>', 'the body of those requests', flags.file)
    .option('--sample <file>', 'the message to feed it, if it consumes', flags.file)
    .option('--verify <command>', 'a shell command that prints the id of each request or message in its store')
    .option('--warm-up <duration>', 'how long it takes to use all its queues, if it joins some late', duration)
    .option('--like <file...>', 'your own files, as "audit" reads them, without their secrets')
    .addOption(flags.pickFlag)
    .option('--vhost <name>', 'the vhost in its URL (default: /)')
    .option('--faults <list>', `only some of ${TRY_FAULTS.join(',')}`, flags.choices('fault', TRY_FAULTS))
    .option(
      '--upgrade-to <version>',
      'a rolling upgrade, in place of the faults unless --faults names some',
      flags.version,
    )
    .option('--patience <duration>', 'how long it may take to work again after a repair (default: 20s)', duration)
    .option('--fail-on <list>', 'findings that fail the run, such as no-confirms,auto-ack, or all', findings)
    .option('--max-pause <duration>', 'the longest that its work may pause while the cluster can serve it', duration)
    .option('--nodes <n>', `from 3 to ${MAX_NODES} (default: 3, or what --like says)`, flags.wholeNumber(3, MAX_NODES))
    .option(
      '--rabbitmq <version>',
      `the broker's version (default: ${NEWEST_SERIES}, or the newest that can be had)`,
      flags.version,
    )
    .option('--write <file>', 'find its queues, write the scenario to this new file, and run no fault', flags.file)
    .addOption(flags.outFlag)
    .addOption(flags.imageFlag)
    .addOption(flags.seedFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', TRY_HELP)
    .action(async (command, options) => exitWith((await import('./try.js')).tryCommand(command, options)));
  addShippingFlags(command);
  addRuntimeFlags(command, 'makes');
}
