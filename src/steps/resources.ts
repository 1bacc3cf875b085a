import { alarmsKnownTo, raiseAlarm, restoreLimits } from '../cluster/alarms.js';
import type { Node } from '../cluster/node.js';
import { EnvironmentError } from '../errors.js';
import { waitFor } from '../wait.js';
import { injectEach, strike } from './inject.js';
import type { Handlers, Lab } from './lab.js';
import { askAll } from './survey.js';
import { resolve } from './targets.js';

/** An alarm blocks publishers only on the nodes that have heard of it. */
function awaitAlarms(lab: Lab, what: string, isMet: (alarms: readonly string[]) => boolean): Promise<unknown> {
  const probe = async (): Promise<boolean> => {
    const answers = [...(await askAll(lab, alarmsKnownTo)).values()];
    return answers.length === lab.cluster.running.length && answers.every(isMet);
  };
  return waitFor(probe, { what, ms: 30_000, signal: lab.signal });
}

/** Frees a full disk and puts moved limits back. */
export function relieve(lab: Lab, step: number | null, nodes: readonly Node[]): Promise<void> {
  return injectEach(lab, { step, fault: 'relieve', nodes }, async (node) => {
    if (!node.shortage) throw new EnvironmentError(`${node.name} has no alarm and no full disk`);
    const freed = node.shortage === 'disk full' ? `${await lab.cluster.disks.free(node.name)}, ` : '';
    if (node.state === 'running') {
      await restoreLimits(node, lab.signal);
      await awaitAlarms(
        lab,
        `end of ${node.name}'s alarm`,
        (alarms) => !alarms.some((alarm) => alarm.endsWith(`@${node.hostname}`)),
      );
    }
    node.shortage = undefined;
    node.isReady = false;
    return `${freed}${node.state === 'running' ? 'no alarm' : 'its broker is down'}`;
  });
}

export const resourceFaults: Handlers<'alarm' | 'fillDisk' | 'relieve'> = {
  alarm: (lab, step) =>
    strike(lab, step, step.args.node, ['running'], async (node) => {
      const alarm = `${step.args.resource} rabbit@${node.hostname}`;
      if (node.shortage !== 'disk full') node.shortage = 'alarm';
      await raiseAlarm(node, step.args.resource, lab.signal);
      await awaitAlarms(lab, `alarm "${alarm}" on every node`, (alarms) => alarms.includes(alarm));
      return `every running node knows its ${step.args.resource} alarm`;
    }),

  fillDisk: (lab, step) =>
    strike(lab, step, step.args, ['running'], (node) => {
      node.shortage = 'disk full';
      return lab.cluster.disks.fill(node.name);
    }),

  async relieve(lab, { number, args }) {
    const nodes = await resolve(lab, args, ['running', 'down']);
    const isEveryone = Array.isArray(args) && args.includes('all') && nodes.some(({ shortage }) => shortage);
    const chosen = isEveryone ? nodes.filter(({ shortage }) => shortage) : nodes;
    await relieve(lab, number, chosen);
    lab.recovery.watch();
    return chosen;
  },
};
