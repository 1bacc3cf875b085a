import { counted, figure } from '../base/formatting.js';
import { type Entry, total } from './accounts.js';
import { failureId } from './failures.js';
import type { RunRecord } from './record.js';
import { type Check, fail, inconclusive, pass } from './verdict.js';

/** The checks that hold for every scenario, whatever its `outcome` says. */
export function judgeMessages(record: RunRecord, entries: readonly Entry[]): Check[] {
  const deliveryLogs = record.labels.queues.map(({ label }) => record.queue(label).deliveryLog);
  const strangers = deliveryLogs.flatMap(({ queue, unexpected }) =>
    unexpected.first.map((each) => ({ queue, ...each })),
  );
  const deliveries = record.labels.queues.reduce((sum, { label }) => sum + record.queue(label).tally.delivered, 0);
  const checks: Check[] = [];
  const [first] = strangers;
  if (first) {
    const count = counted(
      deliveryLogs.reduce((sum, { unexpected }) => sum + unexpected.count, 0),
      'unexpected delivery',
      'unexpected deliveries',
    );
    const detail = `${count}. The first was ${JSON.stringify(first.id)} from ${first.queue}: ${first.why}.`;
    checks.push({ id: 'unexpected', ...fail(detail, { first: strangers.slice(0, 10) }) });
  } else if (deliveries > 0) {
    checks.push({
      id: 'unexpected',
      ...pass(
        record.programs.size + record.services.all.length > 0
          ? `None of ${figure(deliveries)} deliveries was a stranger, as far as can be told of a program's messages.`
          : `All ${figure(deliveries)} deliveries had the id and body that was published.`,
      ),
    });
  }

  const expectsRefusals = Object.values(record.scenario.outcome ?? {})
    .flatMap((outcome) => [outcome, ...Object.values(outcome.from ?? {})])
    .some(({ confirmed, refused, returned, recovered }) =>
      [confirmed, refused, returned, recovered].some((amount) => amount !== undefined && amount !== 'any'),
    );
  const hasExpectation = record.steps.some((step) => step.verb === 'expect' || failureId(step) !== undefined);
  if (total(entries).claimed === 0 && !expectsRefusals && !hasExpectation) {
    checks.push({
      id: 'substance',
      ...inconclusive('No message was confirmed and no step expects anything, so the run proves nothing.'),
    });
  }
  return checks;
}

const REFUSAL = /ACCESS_REFUSED|PRECONDITION_FAILED|NOT_ALLOWED|NOT_IMPLEMENTED|RESOURCE_LOCKED/;

/** The drain would hide a `consume` step that never got going. Only an earlier fault is a good reason for that. */
export function judgeConsumers(record: RunRecord): Check[] {
  const all = record.labels.queues.flatMap(({ label }) => record.queue(label).consumers);
  return record.steps.flatMap(({ number, verb, as }) => {
    const isMeantToFail = record.steps.some(
      (step) => step.verb === 'expect' && 'closed' in step.args && step.args.closed === as,
    );
    const own = verb === 'consume' && !isMeantToFail ? all.filter(({ step }) => step === number) : [];
    const isAfterFault = record.timeline.faults.some(({ step }) => step !== null && step < number);
    const idle = own
      .filter(({ queue }) => !own.some((other) => other.queue === queue && other.subscribedAt !== undefined))
      .find(({ trouble = '' }) => !isAfterFault || REFUSAL.test(trouble));
    if (!idle) return [];
    const detail = `No consumer of ${idle.queue} ever subscribed in step ${number}: ${idle.trouble ?? 'no answer'}.`;
    return [{ id: `step-${number}:consume`, ...inconclusive(detail) }];
  });
}
