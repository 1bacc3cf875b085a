import { type Command, Option } from '@commander-js/extra-typings';
import type { ExitWith } from '../../../cli/exit.js';
import * as flags from '../../../cli/flags.js';
import type { ReportDay } from '../../../cli/report.js';
import { addRuntimeFlags } from '../../../cli/runtime-flags.js';
import { NEWEST_SERIES } from '../../../rabbitmq/versions.js';
import { FAULT_NAMES } from '../../../scenario/faults.js';
import { MAX_NODES } from '../../../scenario/values.js';
import { faultOptions, usageOf } from './fault-words.js';

const clusterFlag = new Option('--cluster <name>', 'the cluster of "up", if there are several');

const FAULT_HELP = `
A target is n1, n1,n2, all, leader:QUEUE, follower:QUEUE or zone:ZONE.

Faults:
${FAULT_NAMES.map((fault) => `  ${usageOf(fault)}`).join('\n')}

Examples:
  quorum-lab fault isolate leader:orders --for 30s
  quorum-lab fault partition n1,n2 n3
  quorum-lab fault delay n1 n2,n3 --by 50ms`;

const CTL_HELP = `
It exits as the tool does. Every word after -- is the tool's.

Examples:
  quorum-lab ctl n1 -- rabbitmq-queues quorum_status orders
  quorum-lab ctl n1 -- rabbitmqctl -n rabbit@n2 stop_app`;

function gameDay(): Promise<typeof import('./game-day.js')> {
  return import('./game-day.js');
}

export const reportDay: ReportDay = async (source, options) =>
  (await import('./day-report.js')).writeDayReport(source, options);

export function addGameDayCommands(program: Command, exitWith: ExitWith): void {
  const up = program
    .command('up')
    .description('leave a cluster running to try things by hand, and print its URLs')
    .option('--nodes <n>', `from 1 to ${MAX_NODES} (default: 3, or what --like says)`, flags.wholeNumber(1, MAX_NODES))
    .option('--like <file...>', 'your own files, as "audit" reads them, without their secrets')
    .addOption(flags.pickFlag)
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
    .action(async (options) => exitWith((await import('./up-down.js')).upCommand(options)));
  addRuntimeFlags(up, 'makes');

  const fault = program
    .command('fault')
    .description('break the cluster of "up" with any fault of the scenario language')
    .argument('<verb>', 'one of the faults below')
    .argument('[target...]', 'the nodes to hit')
    .option('--for <duration>', 'undo it after this long, or at Ctrl-C', flags.duration)
    .option('--vhost <name>', "the vhost of the target's queue, if several have one of that name")
    .addOption(clusterFlag)
    .addOption(flags.jsonFlag)
    .addOption(flags.yesFlag)
    .addOption(flags.noInstallFlag)
    .addHelpText('after', FAULT_HELP)
    .action(async (verb, targets, options) => exitWith((await gameDay()).fault(verb, targets, options)));
  for (const option of faultOptions()) fault.addOption(option);
  addRuntimeFlags(fault, 'finds');

  const heal = program
    .command('heal')
    .description('undo every fault on the cluster of "up", and start the nodes that are down')
    .addOption(clusterFlag)
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await gameDay()).heal(options)));
  addRuntimeFlags(heal, 'finds');

  const status = program
    .command('status')
    .description("show the nodes, the faults, the queues' leaders, and what is broken, with its repair")
    .addOption(clusterFlag)
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await gameDay()).status(options)));
  addRuntimeFlags(status, 'finds');

  const ctl = program
    .command('ctl')
    .description('run one of RabbitMQ\'s own tools on the cluster of "up", and record it')
    .usage('[options] <node> -- <tool> [args...]')
    .argument('<node>', 'the node to run it on, such as n1')
    .argument('<tool...>', 'rabbitmqctl or another of its tools, with its arguments')
    .addOption(clusterFlag)
    .addOption(flags.jsonFlag)
    .addHelpText('after', CTL_HELP)
    .action(async (node, run, options) => exitWith((await gameDay()).ctl(node, run, options)));
  addRuntimeFlags(ctl, 'finds');

  const watch = program
    .command('watch')
    .description('serve a live, read-only page of the cluster on loopback, until Ctrl-C')
    .option('--port <n>', 'the port to serve on (default: a free one)', flags.wholeNumber(1, 65_535))
    .addOption(clusterFlag)
    .addOption(flags.jsonFlag)
    .action(async (options) => exitWith((await gameDay()).watch(options)));
  addRuntimeFlags(watch, 'finds');

  const down = program
    .command('down')
    .description('remove what "up", --keep and dead labs left, and stop the private engine; running labs are spared')
    .argument('[cluster...]', 'only these, by the names that "up" printed')
    .option('--keep-engine', 'leave the private engine running')
    .action(async (only, options) => exitWith((await import('./up-down.js')).downCommand(only, options)));
  addRuntimeFlags(down, 'finds');
}
