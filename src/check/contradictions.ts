// A program's `processed` line promises an ack that the lab cannot see. This finds what shows that a reject came instead.
import { counted, figure } from '../base/formatting.js';
import { type Copy, REPORTED } from './copy.js';
import { removalsFrom } from './losses/removals.js';
import type { RunRecord } from './record.js';

/** What speaks against the reports of the programs that read this queue, as a clause. `depths` are the greatest seen. */
export function contradictionOf(
  record: RunRecord,
  queue: string,
  depths: ReadonlyMap<string, number>,
  areCountersOwn: boolean,
): string | undefined {
  return (
    seenAsDeadLetters(record, queue) ??
    tooManyDeadLetters(record, queue, depths) ??
    (areCountersOwn ? tooManyRejects(record, queue) : undefined)
  );
}

/** In a retry cycle a message can be rejected any number of times before it is processed. */
const isInCycle = ({ routes }: RunRecord, queue: string): boolean => routes.pathsFrom(queue).has(queue);

function seenAsDeadLetters(record: RunRecord, queue: string): string | undefined {
  if (isInCycle(record, queue) || record.routes.isFedByShovel(queue)) return undefined;
  const hops = record.routes.hopsFrom(queue).filter(({ by }) => by === 'deadLetter');
  let count = 0;
  for (const publishLog of record.publishLogs) {
    for (const { byQueue } of record.copiesOf(publishLog).byOrigin.values()) {
      const here = byQueue.get(queue);
      if (!here) continue;
      const next = hops.flatMap(({ to }) => byQueue.get(to) ?? []).filter(({ isOrigin }) => !isOrigin);
      for (let seq = 0; seq < publishLog.sentLength; seq++) {
        const mayBeTwo = publishLog.wasRetried(seq) || publishLog.sameId.has(seq) || here.deadLetters(seq) > 1;
        if (!here.flags.has(seq, REPORTED) || mayBeTwo) continue;
        // Another program's report shows no `x-death` header.
        const cameUnexplained = next.some(
          (each) => each.deliveries.get(seq) > 0 && each.deadLetters(seq) + each.shovelledIn.get(seq) === 0,
        );
        if (here.deaths.get(seq) > 0 || cameUnexplained) count++;
      }
    }
  }
  return count > 0 ? `${counted(count, 'message')} that it reported turned up as dead letters of ${queue}` : undefined;
}

/** The most copies that can have come to `target`, or have been left in it, if all that was reported of `queue` was acked. */
function mostUnreported(record: RunRecord, queue: string, target: string): number {
  const { routes } = record;
  let most = 0;
  for (const publishLog of record.publishLogs) {
    const copies: ReadonlyMap<string, Copy> = record.copiesOf(publishLog).byOrigin;
    for (const origin of new Set([...routes.originsOf(publishLog.step.args, publishLog.queues), ...copies.keys()])) {
      const reached = routes.downstreamOf(origin);
      if (!reached.includes(target)) continue;
      const hopsIn = reached.flatMap((each) => routes.hopsFrom(each)).filter(({ to }) => to === target);
      const ways = Math.max(1, hopsIn.length);
      const flags = copies.get(origin)?.byQueue.get(queue)?.flags;
      const hasOtherWay =
        target !== queue && (origin === target || routes.pathsFrom(origin, ({ from }) => from !== queue).has(target));
      for (let seq = 0; seq < publishLog.sentLength; seq++) {
        const sent = 1 + Number(publishLog.wasRetried(seq)) + (publishLog.sameId.get(seq) ?? 0);
        most += sent * ways - Number(!hasOtherWay && flags?.has(seq, REPORTED) === true);
      }
    }
  }
  return most;
}

function tooManyDeadLetters(record: RunRecord, queue: string, depths: ReadonlyMap<string, number>): string | undefined {
  const { routes } = record;
  for (const target of routes.pathsFrom(queue, ({ by }) => by === 'deadLetter').keys()) {
    if (target === queue || routes.isFedByShovel(target) || routes.isFederated(target)) continue;
    // A message that was reported in the end may have waited there for its next try.
    if (routes.pathsFrom(target).has(queue)) continue;
    const removed = removalsFrom(record, target).map((removal) => removal.ready ?? 0);
    const held = Math.max(depths.get(target) ?? 0, ...removed);
    if (held === 0) continue;
    const most = mostUnreported(record, queue, target);
    if (held > most)
      return `${target} held ${counted(held, 'message')}, and its reports leave at most ${figure(most)} to go there`;
  }
  return undefined;
}

/** RabbitMQ counts rejects for each type of queue, so all the programs that read one type answer for them together. */
function tooManyRejects(record: RunRecord, queue: string): string | undefined {
  const { labels, lossEvidence } = record;
  const { type } = labels.queue(queue);
  const rejects = lossEvidence.rejected(type);
  // A service may reject in queues that the lab does not follow.
  if (!rejects || record.areQueuesShared) return undefined;
  let most = 0;
  for (const { label } of labels.queues.filter((each) => each.type === type)) {
    const { hasUnseenConsumer, tally } = record.queue(label);
    if (hasUnseenConsumer && isInCycle(record, label)) return undefined;
    most += tally.rejected + (hasUnseenConsumer ? mostUnreported(record, label, label) : 0);
  }
  return rejects > most
    ? `the brokers counted ${counted(rejects, 'reject')} in ${type} queues, and the reports leave room for ${figure(most)}`
    : undefined;
}
