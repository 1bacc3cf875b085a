// The commands that leave a cluster standing, and remove it.

import { figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { type Consent, Display } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { PROGRAM, print, printJson, styleOf } from '../../../cli/output.js';
import { commandFor } from '../../../cli/runtime-flags.js';
import { urlTable } from '../../../cli/url-table.js';
import { requireRunnable } from '../../../rabbitmq/versions.js';
import { columns, hanging } from '../../../report/layout.js';
import { isLeased } from '../../../run/locks.js';
import { up as leaveStanding, type StandingCluster, type UpRequest } from '../../../run/up.js';
import { clearRuntime } from '../../../runtime/open.js';
import { closeDay, hasDay } from '../run/day.js';

function leftOut({ dropped, unavailable, runtimeNoun }: StandingCluster): string[] {
  const drops = [...grouped(dropped, ({ why }) => why)].map(
    ([why, alike]) => `Left out ${alike.map(({ what, count }) => `${what} (${figure(count)})`).join(', ')}: ${why}.`,
  );
  const faults = [...grouped(unavailable, ({ reason }) => reason)].map(
    ([reason, alike]) =>
      `This ${runtimeNoun} does not allow ${listed(
        alike.map(({ fault }) => fault),
        'or',
      )}: ${reason}.`,
  );
  return [...drops, ...faults];
}

export function upCommand(flags: Consent & UpRequest & { json?: true }): Promise<number> {
  requireRunnable([flags.rabbitmq]);
  return interruptible(async (signal) => {
    const standing = await leaveStanding(flags, new Display(signal, flags));
    const { id, rabbitmq, location, nodes, balancer, record, dropped, unavailable } = standing;
    if (flags.json) printJson({ cluster: id, rabbitmq, ...location, nodes, balancer, record, dropped, unavailable });
    else {
      print(`Cluster ${id} is up, on RabbitMQ ${rabbitmq}.\n\n${urlTable(nodes)}\n`);
      if (balancer) print(`Through the balancer: ${balancer.amqp}\n`);
      for (const line of leftOut(standing)) print(`${hanging('', line, styleOf(process.stdout).width)}\n`);
      const hints = {
        'Break it:': `fault kill n1 --for 30s --cluster ${id}`,
        'Watch it:': `watch --cluster ${id}`,
        'Run on it:': `run --cluster ${id}`,
        'Report on it:': `report ${id}`,
        'Remove it:': `down ${id}`,
      };
      print(
        columns(
          Object.entries(hints).map(([what, words]) => [what, commandFor(words, flags)]),
          2,
        ),
      );
    }
    return EXIT.pass;
  });
}

export function downCommand(
  only: readonly string[],
  { keepEngine, runtimeChoice }: Partial<Consent> & { keepEngine?: true },
): Promise<number> {
  return interruptible(async (signal) => {
    const display = new Display(signal, { install: false, runtimeChoice });
    const { removed, spared, privateEngine } = await clearRuntime(
      { only, keepEngine: keepEngine ?? false, isInUse: isLeased, beforeRemoval: (id) => closeDay(id, display) },
      display,
    );
    print(removed.length > 0 ? `Removed ${removed.join(', ')}.` : 'There was no cluster to remove.');
    for (const id of removed.filter(hasDay)) print(`Report on its day: ${PROGRAM} report ${id}`);
    if (spared.length > 0) print(`Left ${spared.join(', ')}, which a lab is using or may be.`);
    if (privateEngine === 'stopped') print('Stopped the private engine.');
    if (privateEngine === 'in use') print('Left the private engine running: another lab is using it.');
    return EXIT.pass;
  });
}
