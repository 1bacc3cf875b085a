import type { Logger } from 'pino';
import { messageOf } from '../base/errors.js';
import { awaitDetectors } from '../cluster/detectors.js';
import { describeStep } from '../scenario/describe.js';
import { FAULTS } from '../scenario/faults.js';
import { isFaultStep, type Step, stepsOf } from '../scenario/steps.js';
import type { StepContext } from '../steps/context.js';
import { recordLogWork } from '../steps/counters.js';
import { runEnding } from '../steps/ending.js';
import { startLinks } from '../steps/links.js';
import { perform } from '../steps/perform.js';
import { recordRouting } from '../steps/routing.js';
import { recordFootprint, settleStorage } from '../steps/storage.js';
import { declareAtStart } from '../steps/topology.js';
import { heldBackNote } from '../workload/inherited.js';
import type { Progress } from './progress.js';

/** Alerts are counted from such a step, so those from before it must be known. */
function isWatched(step: Step): boolean {
  return step.isChange || (step.verb === 'expect' && 'alert' in step.args);
}

/** Runs a scenario on a ready cluster. A failed check does not stop the steps; a step that cannot be done does. */
export async function interpret(context: StepContext, progress: Progress, log: Logger): Promise<void> {
  try {
    await runSteps(context, progress, log);
    progress.phase('Reading every queue to its end');
    await runEnding(context);
  } finally {
    await context.background.dispose();
  }
}

async function runSteps(context: StepContext, progress: Progress, log: Logger): Promise<void> {
  const steps = stepsOf(context.scenario);
  const { alertWatch } = context;
  const firstHarm = steps.find((step) => isFaultStep(step) && FAULTS[step.verb].harms);
  let current: number | null = null;
  try {
    progress.phase('Declaring the queues');
    await declareAtStart(context);
    await startLinks(context);
    await recordRouting(context);
    if (alertWatch) {
      progress.phase('Starting Prometheus');
      await alertWatch.start(context.cluster.nodes.map(({ name }) => name));
    }
    if (steps.some((step) => isFaultStep(step) && FAULTS[step.verb].peers === 'detect')) {
      progress.phase('Waiting for the failure detectors');
      await awaitDetectors(context.cluster, context.signal);
    }
    await settleStorage(context);
    await recordLogWork(context);
    const measures = steps.some(({ verb }) => verb === 'measure');
    for (const step of steps) {
      context.signal.throwIfAborted();
      current = step.number;
      if (alertWatch && (step === firstHarm || (!alertWatch.hasBaseline && isWatched(step)))) {
        progress.phase('Letting Prometheus see the cluster at work');
        await alertWatch.takeBaseline();
      }
      progress.phase(`Step ${step.number}/${steps.length}: ${describeStep(step)}`);
      log.info({ step: step.number, verb: step.verb }, 'step');
      if (measures && (step.verb === 'publish' || step.number === 1)) await recordFootprint(context, step.number);
      if (step.verb === 'client' || step.verb === 'service') {
        const note = heldBackNote(step.args, 'Give one on purpose with "env".');
        if (note) progress.note(note);
        if (note) log.info({ step: step.number }, note);
      }
      await perform(context, step);
      for (const check of context.judge.checksOf(step.number)) progress.check(check);
    }
    await recordRouting(context);
    if (alertWatch) {
      current = null;
      progress.phase("Waiting for Prometheus's last scrape");
      await alertWatch.finish();
    }
  } catch (error) {
    context.signal.throwIfAborted();
    context.background.stop('all');
    log.error({ err: error, step: current }, 'the steps were abandoned');
    context.history.record({ type: 'abandoned', step: current, reason: messageOf(error) });
  } finally {
    await alertWatch?.stop();
  }
}
