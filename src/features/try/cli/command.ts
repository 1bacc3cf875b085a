import type { Command } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';
import { addServiceFlags } from '../../../cli/service-flags.js';
import { NEWEST_SERIES } from '../../../rabbitmq/versions.js';
import { MAX_NODES } from '../../../scenario/values.js';
import { TRY_FAULTS } from '../faults.js';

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

export function addTryCommand(program: Command, exitWith: ExitWith): void {
  const command = program
    .command('try')
    .description('put your own service through a failover, with no change to its code')
    .usage('[options] -- <command...>')
    .argument('[command...]', 'what starts the service; it gets the URL of the cluster in AMQP_URL')
    .option('--name <name>', 'what to call the run in reports and trends (default: the folder and the command)')
    .option('--like <file...>', 'your own files, as "audit" reads them, without their secrets')
    .addOption(flags.pickFlag)
    .option('--faults <list>', `only some of ${TRY_FAULTS.join(',')}`, flags.choices('fault', TRY_FAULTS))
    .option(
      '--upgrade-to <version>',
      'a rolling upgrade, in place of the faults unless --faults names some',
      flags.version,
    )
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
  addServiceFlags(command);
  addRuntimeFlags(command, 'makes');
}
