import { refusalIn } from '../clients/refusal.js';
import { resolve } from '../cluster/targets.js';
import { kindOf } from '../scenario/expectations.js';
import { EVERY_STATE, FAULTS } from '../scenario/faults.js';
import { isBackgroundStep, isFaultStep, type Step, type Verb } from '../scenario/steps.js';
import { clients } from './clients.js';
import type { StepContext, StepHandler, StepHandlers } from './context.js';
import { tools } from './ctl.js';
import { examinations } from './examine.js';
import { expectations } from './expect.js';
import { faults } from './faults.js';
import { poll } from './poll.js';
import { programs } from './programs.js';
import { recordRouting } from './routing.js';
import { restartIfFailed, services } from './services.js';
import { storage } from './storage.js';
import { topologySteps } from './topology.js';
import { traces } from './trace.js';
import { traffic } from './traffic.js';

const HANDLERS: StepHandlers<Verb> = {
  ...traffic,
  ...traces,
  ...programs,
  ...clients,
  ...services,
  ...faults,
  ...expectations,
  ...examinations,
  ...topologySteps,
  ...storage,
  ...tools,
};

function isAboutLeader(step: Step): boolean {
  return step.verb === 'expect' && ['newLeader', 'sameLeader'].includes(kindOf(step.args));
}

/** Whether elections will be counted from this step's start, so that the leaders must be known by then. */
function needsLeaders({ judge: { record } }: StepContext, step: Step): boolean {
  if (step.isChange) return record?.steps.slice(step.number).some(isAboutLeader) ?? false;
  return isAboutLeader(step) && record?.timeline.causes.length === 0;
}

function looksAtHealth(step: Step): boolean {
  return step.verb === 'examine' || (step.verb === 'expect' && ['cluster', 'finding'].includes(kindOf(step.args)));
}

function handle(context: StepContext, step: Step): ReturnType<StepHandler<Verb>> {
  if (isBackgroundStep(step)) return context.background.start(context, step);
  return (HANDLERS[step.verb] as StepHandler<Verb>)(context, step);
}

/** Runs one step between its `step` and `stepDone` events. */
export function perform(context: StepContext, step: Step): Promise<void> {
  const work = (): Promise<void> => performNow(context, step);
  return looksAtHealth(step) ? context.background.paused(work) : work();
}

async function performNow(context: StepContext, step: Step): Promise<void> {
  const via = step.verb === 'expect' && 'via' in step.args ? step.args.via : undefined;
  const nodes = via && (await resolve(context, via, EVERY_STATE)).map(({ name }) => name);
  if (needsLeaders(context, step)) await poll(context);
  context.history.record({ type: 'step', step: step.number, ...(nodes && { nodes }) });
  const hit = await handle(context, step).catch((error: unknown) => {
    const refusal = step.refused === undefined ? undefined : refusalIn(error);
    if (refusal === undefined) throw error;
    context.history.record({ type: 'refusal', step: step.number, error: refusal });
  });
  if (hit && step.as !== undefined)
    context.namedNodes.set(
      step.as,
      hit.map(({ name }) => name),
    );
  // The next step must follow one in the background at once, or the two would not race.
  if ((step.isChange && !step.background) || (isFaultStep(step) && FAULTS[step.verb].leaves === 'running'))
    await recordRouting(context);
  context.history.record({ type: 'stepDone', step: step.number });
  await restartIfFailed(context, step);
}
