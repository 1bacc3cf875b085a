import { CHANGES } from '../check/timeline.js';
import { kindOf } from '../scenario/expectations.js';
import type { Step, Verb } from '../scenario/steps.js';
import { tools } from './ctl.js';
import { expectations } from './expect.js';
import { recordRefusal } from './failures.js';
import { faults } from './faults.js';
import type { Handler, Handlers, Lab } from './lab.js';
import { networkFaults } from './network.js';
import { programs } from './programs.js';
import { resourceFaults } from './resources.js';
import { storage } from './storage.js';
import { survey } from './survey.js';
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

function isAboutLeader(step: Step): boolean {
  return step.verb === 'expect' && ['newLeader', 'sameLeader'].includes(kindOf(step.args));
}

/** Whether elections will be counted from this step's start, so that the leaders must be known by then. */
function needsLeaders({ judge: { record } }: Lab, step: Step): boolean {
  if (CHANGES.includes(step.verb)) return record?.steps.slice(step.number).some(isAboutLeader) ?? false;
  return isAboutLeader(step) && record?.timeline.causes.length === 0;
}

/** Runs one step between its `step` and `stepDone` events. */
export async function perform(lab: Lab, step: Step): Promise<void> {
  const via = step.verb === 'expect' && 'via' in step.args ? step.args.via : undefined;
  const nodes = via && (await resolve(lab, via, EVERY_STATE)).map(({ name }) => name);
  if (needsLeaders(lab, step)) await survey(lab);
  lab.history.record({ type: 'step', step: step.number, ...(nodes && { nodes }) });
  const hit = await (HANDLERS[step.verb] as Handler<Verb>)(lab, step).catch((error: unknown) => {
    if (step.refused === undefined) throw error;
    return recordRefusal(lab, step.number, error);
  });
  if (hit && step.as !== undefined)
    lab.namedNodes.set(
      step.as,
      hit.map(({ name }) => name),
    );
  lab.history.record({ type: 'stepDone', step: step.number });
}
