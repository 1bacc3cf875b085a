import type { Step, Verb } from '../scenario/steps.js';
import { tools } from './ctl.js';
import { expectations } from './expect.js';
import { faults } from './faults.js';
import type { Handler, Handlers, Lab } from './lab.js';
import { networkFaults } from './network.js';
import { programs } from './programs.js';
import { resourceFaults } from './resources.js';
import { storage } from './storage.js';
import { EVERY_STATE, resolve } from './targets.js';
import { topologySteps } from './topology.js';
import { traffic } from './traffic.js';
import { upgrades } from './upgrade.js';

const HANDLERS: Handlers<Verb> = {
  ...traffic,
  ...programs,
  ...faults,
  ...networkFaults,
  ...resourceFaults,
  ...upgrades,
  ...expectations,
  ...topologySteps,
  ...storage,
  ...tools,
};

/** Runs one step between its `step` and `stepDone` events. */
export async function perform(lab: Lab, step: Step): Promise<void> {
  const via = step.verb === 'expect' && 'via' in step.args ? step.args.via : undefined;
  const nodes = via && (await resolve(lab, via, EVERY_STATE)).map(({ name }) => name);
  lab.history.record({ type: 'step', step: step.number, ...(nodes && { nodes }) });
  const hit = await (HANDLERS[step.verb] as Handler<Verb>)(lab, step);
  if (hit && step.as !== undefined)
    lab.namedNodes.set(
      step.as,
      hit.map(({ name }) => name),
    );
  lab.history.record({ type: 'stepDone', step: step.number });
}
