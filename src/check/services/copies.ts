// The same work under two message ids. A consumer that skips the ids that it knows does that work twice.

import { grouped } from '../../base/grouped.js';
import { BY_CONTENT } from '../../history/wire.js';
import { isCalm, type Job } from './jobs.js';
import { triesTo } from './outputs.js';
import type { TappedService } from './service.js';
import { isAccounted, type Try } from './service-log.js';

function idOf({ log, seq }: Try): string {
  return log.idOf(seq);
}

/** One try of each message that the broker has. */
function messagesIn(tries: readonly Try[]): Try[] {
  return [...new Map(tries.filter(isAccounted).map((each) => [idOf(each), each])).values()];
}

function equalsIn(messages: readonly Try[]): number {
  return messages.length - new Set(messages.map(({ sum }) => sum)).size;
}

/** It arrived, and the service was never told so. */
function isUnconfirmed({ log, seq }: Try): boolean {
  return !log.isClaimed(seq);
}

/** The jobs that put more ids into the queue than their like did before the first fault. */
export function copiedJobs({ jobs, healthy, firstBreakAt = 0 }: TappedService, queue: string): Job[] {
  const sentFor = (job: Job): Try[] => messagesIn(triesTo(queue, job));
  const early = jobs.filter(({ settledAt, tries }) => settledAt < firstBreakAt && tries.length > 0);
  return [...grouped(jobs, ({ origin }) => origin)].flatMap(([origin, alike]) => {
    const usual = early
      .filter((job) => job.origin === origin)
      .map((job) => sentFor(job).filter(({ t }) => t < firstBreakAt));
    const most = usual.reduce((count, { length }) => Math.max(count, length), 1);
    const least = usual.reduce((count, { length }) => Math.min(count, length || count), most);
    const mostEquals = usual.reduce((count, each) => Math.max(count, equalsIn(each)), 0);
    return alike.filter((job) => {
      const sent = sentFor(job);
      if (sent.length <= least) return false;
      if (equalsIn(sent) > mostEquals || sent.slice(0, -1).some(isUnconfirmed)) return true;
      // Where the number varies anyway, a new record while nothing is wrong is chance.
      return sent.length > most && (least === most || !isCalm(job, healthy));
    });
  });
}

/** How many of the messages that hold no job's id may be copies of others. */
export function copiedMessages(service: TappedService, queue: string): number {
  const { publishes, jobs, outputs, firstBreakAt = 0 } = service;
  const sent = messagesIn((publishes.sent.get(queue) ?? []).filter(({ isTraced }) => !isTraced));
  const early = sent.filter(({ t }) => t < firstBreakAt);
  const areDistinct = early.length > 1 && equalsIn(early) === 0;
  const repeats = [...grouped(sent, ({ sum }) => sum).values()].flatMap((equal) =>
    equal.slice(0, -1).filter((each) => areDistinct || isUnconfirmed(each)),
  );
  const forEachJob = outputs.inStep.get(queue);
  return Math.max(repeats.length, forEachJob ? sent.length - forEachJob * jobs.length : 0);
}

/** How many messages with no `message_id` it sent again, and the queue then delivered twice. */
export function unnamedCopies({ logs, record }: TappedService, queue: string): number {
  return [...logs.values()].flatMap((log) => {
    const copies = log.queues.includes(queue) && record.copiesOf(log).byOrigin.get(queue)?.in(queue);
    return log.tries.filter(
      ({ seq }) =>
        copies &&
        log.idOf(seq).startsWith(BY_CONTENT) &&
        !log.sameId.has(seq) &&
        log.wasRetried(seq) &&
        copies.processings.get(seq) > 1,
    );
  }).length;
}
