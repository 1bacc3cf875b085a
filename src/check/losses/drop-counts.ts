// What the brokers' own counters say about the drops of one queue.
import type { DropReason } from '../../history/events.js';
import { leavesBrokerRunning } from '../../scenario/ctl.js';
import type { RunRecord } from '../record.js';
import type { Quota } from './reason.js';

/** RabbitMQ counts for each type of queue, so the queues of one type share a count. */
export interface DropCount extends Quota {
  /** No drop can have gone uncounted, so a limit cannot have taken more than these. */
  readonly isComplete: boolean;
}

/** A broker forgets its counts when it exits, and a leader that is replaced may not have made its last ones. */
function isComplete({ timeline, lossEvidence, steps, labels }: RunRecord): boolean {
  return (
    timeline.faults.length === 0 &&
    lossEvidence.crashes.length === 0 &&
    steps.every((step) => step.verb !== 'ctl' || leavesBrokerRunning(step.args.run)) &&
    labels.queues.every(({ label }) => !lossEvidence.mirrored.has(label)) &&
    [...timeline.states.keys()].every((node) => lossEvidence.countedAtEnd.has(node))
  );
}

export function dropCounts(record: RunRecord, queue: string): Record<DropReason, DropCount | undefined> {
  const { labels, routes, lossEvidence } = record;
  const { type } = labels.queue(queue);
  const hasExchange = (label: string): boolean =>
    routes.deadLetteringOf(label) !== undefined || routes.deadLetterOf(label) !== undefined;
  const countOf = (reason: DropReason): DropCount | undefined => {
    // Drops that went to a dead-letter exchange say nothing of a queue that has never had one.
    const most = lossEvidence.dropped(type, reason, hasExchange(queue));
    if (most === undefined) return undefined;
    const key = `${type} ${reason}`;
    return {
      key: hasExchange(queue) ? key : `${key} with no exchange`,
      ...(!hasExchange(queue) && { partOf: key }),
      most,
      // What is dead-lettered at least once is left out of the counts.
      isComplete: isComplete(record) && !lossEvidence.everAtLeastOnce.has(queue),
    };
  };
  return { maxlen: countOf('maxlen'), expired: countOf('expired'), delivery_limit: countOf('delivery_limit') };
}
