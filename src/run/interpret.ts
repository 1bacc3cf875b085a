import type { Logger } from 'pino';
import { messageOf } from '../errors.js';
import { describeStep } from '../scenario/describe.js';
import { stepsOf } from '../scenario/steps.js';
import { awaitDetectors, SILENT } from '../steps/detectors.js';
import { conclude } from '../steps/ending.js';
import type { Lab } from '../steps/lab.js';
import { perform } from '../steps/perform.js';
import { recordFootprint, settleStorage } from '../steps/storage.js';
import { declareAtStart } from '../steps/topology.js';
import type { Progress } from './progress.js';

/** Runs a scenario on a ready cluster. A failed check does not stop the steps; a step that cannot be done does. */
export async function interpret(lab: Lab, progress: Progress, log: Logger): Promise<void> {
  const steps = stepsOf(lab.scenario);
  let current: number | null = null;
  try {
    progress.phase('Declaring the queues');
    await declareAtStart(lab);
    if (steps.some(({ verb }) => SILENT.includes(verb))) {
      progress.phase('Waiting for the failure detectors');
      await awaitDetectors(lab.cluster, lab.signal);
    }
    await settleStorage(lab);
    const measures = steps.some(({ verb }) => verb === 'measure');
    for (const step of steps) {
      lab.signal.throwIfAborted();
      current = step.number;
      progress.phase(`Step ${step.number}/${steps.length}: ${describeStep(step)}`);
      log.info({ step: step.number, verb: step.verb }, 'step');
      if (measures && (step.verb === 'publish' || step.number === 1)) await recordFootprint(lab, step.number);
      await perform(lab, step);
      for (const check of lab.judge.checksOf(step.number)) progress.check(check);
    }
  } catch (error) {
    lab.signal.throwIfAborted();
    log.error({ err: error, step: current }, 'the steps were abandoned');
    lab.history.record({ type: 'abandoned', step: current, reason: messageOf(error) });
  }
  progress.phase('Reading every queue to its end');
  await conclude(lab);
}
