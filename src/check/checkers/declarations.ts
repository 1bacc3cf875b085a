import { counted } from '../../base/formatting.js';
import type { Event, EventOf } from '../../history/events.js';
import type { Checker, Judgement } from '../checker.js';
import { checkId } from '../id.js';
import type { RunRecord } from '../record.js';
import { type Check, fail, inconclusive, pass } from '../verdict.js';

/** These will not pass by themselves, as the error for a queue whose node is down does. */
const LASTING = /PRECONDITION_FAILED|ACCESS_REFUSED|is deprecated/;

/** A consumer with `declare` must never be refused its declaration. */
export class DeclarationChecker implements Checker {
  /** By step, and then by queue. */
  readonly #refusals = new Map<number, Map<string, EventOf<'undeclared'>>>();

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type !== 'undeclared' || !LASTING.test(event.reason)) return;
    this.#refusals.set(event.step, (this.#refusals.get(event.step) ?? new Map()).set(event.queue, event));
  }

  finish(): Judgement {
    const { record } = this;
    const checks = record.steps.flatMap((step): Check | [] => {
      if (step.verb !== 'consume' || !step.args.declare) return [];
      const id = checkId({ step: step.number, kind: 'declare' });
      const refusals = [...(this.#refusals.get(step.number)?.values() ?? [])];
      const [first, ...others] = refusals;
      if (first) {
        const more = others.length > 0 ? ` It also refused those of ${counted(others.length, 'other queue')}.` : '';
        const detail = `The broker refused a client that declares ${first.queue} as it connects: ${first.reason}.${more}`;
        return { id, ...fail(detail, { queues: refusals.map(({ queue }) => queue) }) };
      }
      const queues = record.labels.select(...step.args.from);
      const idle = queues.find(({ label }) =>
        record.queue(label).consumers.every((each) => each.step !== step.number || each.subscribedAt === undefined),
      );
      if (idle)
        return { id, ...inconclusive(`No client of step ${step.number} got to declare and read ${idle.label}.`) };
      return { id, ...pass(`The broker took each declaration of ${counted(queues.length, 'queue')}.`) };
    });
    return { checks };
  }
}
