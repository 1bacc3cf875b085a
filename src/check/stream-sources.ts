import type { PublishLog } from './publish-log.js';
import type { RunRecord } from './record.js';
import type { ReadCounts, StreamSource } from './stream-reads.js';

function sourceOf(record: RunRecord, queue: string, publishLog: PublishLog): StreamSource {
  const byQueue = [...record.copiesOf(publishLog).byOrigin.values()].flatMap((copy) => copy.byQueue.get(queue) ?? []);
  const rejectedAt = (seq: number): number | undefined => {
    const feeders = byQueue.flatMap((inQueue) => (inQueue.deadLetters(seq) > 0 ? [...inQueue.feeders.keys()] : []));
    return Math.max(0, ...feeders.map((feeder) => feeder.rejectedAt.get(seq))) || undefined;
  };
  const { routes } = record;
  const isDirect = publishLog.queues.includes(queue);
  // Behind a delay queue or a link, a message arrives after its confirm.
  const isAtOnce = isDirect && routes.isBound(publishLog.step.args, queue) && !routes.isFederated(queue);
  const arrivedBy = (seq: number): number => (isAtOnce ? publishLog.confirmedAt(seq) : Number.POSITIVE_INFINITY);
  return { publishLog, isDirect, arrivedBy, rejectedAt };
}

/** What the stream's consumers have read and missed, of every publisher's messages. */
export function readsOf(record: RunRecord, queue: string): ReadCounts {
  const { reads, consumers } = record.queue(queue);
  return reads.count(
    consumers,
    record.publishLogs.map((publishLog) => sourceOf(record, queue, publishLog)),
  );
}

/** Whether it can hold messages whose publishers do not name it, of which only the final drain tells for sure. */
export function hasOtherSources({ routes, publishLogs }: RunRecord, queue: string): boolean {
  return (
    routes.isFed(queue) ||
    routes.isFederated(queue) ||
    publishLogs.some(
      ({ queues, step: { args } }) =>
        !queues.includes(queue) &&
        args.exchange !== undefined &&
        (routes.isBound(args, queue) || routes.reachOf(args, queues).includes(queue)),
    )
  );
}
