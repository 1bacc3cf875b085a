import type { Step, Verb } from '../scenario/steps.js';
import { tools } from './ctl.js';
import { expectations } from './expect.js';
import { faults } from './faults.js';
import type { Handler, Handlers, Lab } from './lab.js';
import { storage } from './storage.js';
import { resolve } from './targets.js';
import { topologySteps } from './topology.js';
import { EVERY_STATE, traffic } from './traffic.js';

const HANDLERS: Handlers<Verb> = { ...traffic, ...faults, ...expectations, ...topologySteps, ...storage, ...tools };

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
