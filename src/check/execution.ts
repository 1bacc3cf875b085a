import { timeSpan } from '../base/formatting.js';
import type { Event, EventOf } from '../history/events.js';
import { describeStep } from '../scenario/describe.js';
import { type Step, toleratesFailure } from '../scenario/steps.js';
import type { Timeline } from './timeline.js';

/** How far the run got, and where it left its scenario. */
export class Execution {
  /** The step in progress. */
  step: Step | undefined;
  stepsDone = 0;
  /** Each is a sentence. */
  readonly deviations: string[] = [];
  /** The brokers that exited by themselves, and the steps that could not go on. `step` is null outside the steps. */
  readonly breaks: { readonly step: number | null; readonly node?: string; readonly reason: string }[] = [];
  end: EventOf<'end'> | undefined;
  lastAt = 0;
  /** What the reader found wrong with the file. */
  damage: string | undefined;
  #hasToolFailed = false;

  take(event: Event, steps: readonly Step[], timeline: Timeline): void {
    switch (event.type) {
      case 'step':
        [this.step, this.#hasToolFailed] = [steps[event.step - 1], false];
        break;
      case 'ctl':
        if (this.step && event.exitCode !== 0 && !toleratesFailure(this.step)) this.#hasToolFailed = true;
        break;
      case 'stepDone':
        if (this.step?.number !== event.step) throw new Error(`step ${event.step} ends and never began`);
        if (timeline.faults.at(-1)?.effect === null || this.#hasToolFailed)
          this.deviations.push(`Step ${event.step} (${describeStep(this.step)}) did not take effect.`);
        this.stepsDone++;
        this.step = undefined;
        break;
      case 'abandoned': {
        const step = steps[(event.step ?? 0) - 1];
        const who = step ? `Step ${step.number} (${describeStep(step)})` : 'The lab';
        this.deviations.push(`${who} could not go on: ${event.reason}.`);
        this.breaks.push({ step: event.step, reason: event.reason });
        break;
      }
      case 'crashed':
        if (event.foreseen) break;
        this.deviations.push(`The broker on ${event.node} exited by itself: ${event.reason}.`);
        this.breaks.push({ step: this.step?.number ?? null, node: event.node, reason: event.reason });
        break;
      case 'slept':
        this.deviations.push(
          `The machine slept for ${timeSpan(event.ms)}, or its clock was set, so no time after that can be trusted.`,
        );
        break;
      case 'end':
        this.end = event;
        break;
      default:
    }
  }
}
