import { listed, timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

export function shutOut(queue: string, it: ExpectationOf<'shutOut'>, { record, via = [], now }: Context): Assessment {
  const { availability, timeline } = record;
  const { what } = timeline.since;
  const publishers = record
    .queue(queue)
    .publishLogs.filter((o) => o.stoppedAt === undefined && o.startedAt < availability.since);
  const untried = via.filter(
    (node) => !timeline.isRunning(node) || !publishers.some((publishLog) => publishLog.via === node),
  );
  if (untried.length > 0) return inconclusive(`No publisher of ${queue} was at a running ${listed(untried, 'or')}.`);

  // One failed attempt shows nothing while any client is still connected there, or is again.
  const refusedAt = (node: string): number =>
    publishers.some((publishLog) => availability.connection(publishLog).node === node)
      ? Infinity
      : Math.min(
          ...publishers.map((publishLog) => availability.contacts(publishLog).get(node)?.firstRefusedAt ?? Infinity),
        );
  const last = Math.max(...via.map(refusedAt));
  const due = availability.since + milliseconds(it.within);
  const subject = `the clients of ${queue} at ${listed(via)}`;
  if (last <= due) {
    return pass(`${timeSpan(last - availability.since)} after ${what}, ${subject} were turned away.`, {
      at: last,
    });
  }
  const never = `Within ${it.within} after ${what}, ${subject} were not all turned away`;
  const until = Math.min(last, now);
  if (timeline.watchedBetween(availability.since, until) > milliseconds(it.within)) return fail(`${never}.`);
  const unsure = inconclusive(`${never}, as far as the lab watched.`);
  return last === Infinity ? pending(unsure) : unsure;
}
