import { counted, figure, listed } from '../../base/formatting.js';
import type { Event } from '../../history/events.js';
import { total } from '../accounts.js';
import type { Checker, CompletedRun, Judgement } from '../checker.js';
import { damageTo, describeDamage } from '../damage.js';
import { failureId } from '../failures.js';
import { checkId } from '../id.js';
import { OwnErrors } from '../own-errors.js';
import type { RunRecord } from '../record.js';
import { type Check, fail, inconclusive, pass, unlessUnseen } from '../verdict.js';

/** The checks that hold for every scenario: the lab's clients did their work, and got only what was published. */
export class WorkloadChecker implements Checker {
  readonly #ownErrors = new OwnErrors();

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type !== 'disconnected') return;
    const step = this.record.stepOfClient(event.client);
    if (step !== null) this.#ownErrors.take(event, step, this.record.timeline.causes.length === 0);
  }

  finish({ accounts }: CompletedRun): Judgement {
    const { record } = this;
    return {
      checks: [
        ...judgeConsumers(record),
        ...this.#ownErrors.checks(),
        ...unlessUnseen(judgeUnexpected(record), record.blindSpot),
        ...judgeSubstance(record, total(accounts.all).claimed),
      ],
      notJudged: this.#ownErrors.notJudged(),
    };
  }
}

function judgeUnexpected(record: RunRecord): Check[] {
  const queues = record.labels.queues.map(({ label }) => record.queue(label));
  const logs = queues.map(({ deliveryLog }) => deliveryLog);
  const examples = logs.flatMap(({ queue, unexpected }) => unexpected.first.map((each) => ({ queue, ...each })));
  const [first] = examples;
  if (first) {
    const count = logs.reduce((sum, { unexpected }) => sum + unexpected.count, 0);
    const damage = damageTo(record, first.queue).filter(({ t }) => t < first.t);
    const detail =
      `${counted(count, 'unexpected delivery', 'unexpected deliveries')}. ` +
      `The first was ${JSON.stringify(first.id)} from ${first.queue}: ${first.why}.` +
      (damage.length > 0 ? ` Before that, ${listed(damage.slice(-3).map(describeDamage))}.` : '');
    return [{ id: 'unexpected', ...fail(detail, { first: examples.slice(0, 10) }) }];
  }
  const deliveries = queues.reduce((sum, { tally }) => sum + tally.delivered, 0);
  const detail = record.hasExternalClients
    ? `None of ${figure(deliveries)} deliveries was unexpected, as far as can be told of a program's messages.`
    : `All ${figure(deliveries)} deliveries had the id and body that was published.`;
  return deliveries > 0 ? [{ id: 'unexpected', ...pass(detail) }] : [];
}

function judgeSubstance(record: RunRecord, owed: number): Check[] {
  const expectsRefusals = Object.values(record.scenario.outcome ?? {})
    .flatMap((outcome) => [outcome, ...Object.values(outcome.from ?? {})])
    .some(({ confirmed, refused, returned, recovered }) =>
      [confirmed, refused, returned, recovered].some((amount) => amount !== undefined && amount !== 'any'),
    );
  const hasExpectation = record.steps.some(
    (step) => step.verb === 'expect' || (failureId(step) ?? step.refused) !== undefined,
  );
  if (owed > 0 || expectsRefusals || hasExpectation) return [];
  const detail = 'No message was confirmed and no step expects anything, so the run proves nothing.';
  return [{ id: 'substance', ...inconclusive(detail) }];
}

const REFUSAL = /ACCESS_REFUSED|PRECONDITION_FAILED|NOT_ALLOWED|NOT_IMPLEMENTED|RESOURCE_LOCKED/;

/** The drain would hide a `consume` step that never got going. Only an earlier fault is a good reason for that. */
function judgeConsumers(record: RunRecord): Check[] {
  const all = record.labels.queues.flatMap(({ label }) => record.queue(label).consumers);
  return record.steps.flatMap((each) => {
    const { number, as } = each;
    const isMeantToFail = record.steps.some(
      (step) => step.verb === 'expect' && 'closed' in step.args && step.args.closed === as,
    );
    // One that declares its queues has a check of its own.
    const own =
      each.verb === 'consume' && !each.args.declare && !isMeantToFail ? all.filter(({ step }) => step === number) : [];
    const isAfterFault = record.timeline.faults.some(({ step }) => step !== null && step < number);
    const idle = own
      .filter(({ queue }) => !own.some((other) => other.queue === queue && other.subscribedAt !== undefined))
      .find(({ trouble = '' }) => !isAfterFault || REFUSAL.test(trouble));
    if (!idle) return [];
    const detail = `No consumer of ${idle.queue} ever subscribed in step ${number}: ${idle.trouble ?? 'no answer'}.`;
    return [{ id: checkId({ step: number, kind: 'consume' }), ...inconclusive(detail) }];
  });
}
