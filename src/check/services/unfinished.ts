// The messages that a service never finished. The lab's final drain counts them as processed, and that is no work of the service.

import { counted, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { milliseconds } from '../../scenario/duration.js';
import { type Finding, fail, inconclusive } from '../verdict.js';
import type { Receipt } from './deliveries.js';
import { JUST_BEFORE_MS } from './episodes.js';
import { countedJobs, type Job } from './jobs.js';
import type { TappedService } from './service.js';
import { patienceFor, WINDOW_MS } from './shares.js';

/** A message that it has put off this often is going round. */
const ROUNDS = 3;
/** A consumer that acks a message this long after it was sent may have others waiting. */
const BEHIND_MS = 1000;

interface Left {
  readonly queue: string;
  readonly id: string;
  readonly sentAt: number;
}

export function sentAtOf({ record, deliveries }: TappedService, id: string): number | undefined {
  const [log, seq = 0] = record.ownerOf(id);
  return log ? log.sentAt(seq) : deliveries.triesWith(id)[0]?.t;
}

export function leadsBack({ record, consumers }: TappedService, queue: string): boolean {
  return record.routes.downstreamOf(queue).some((each) => consumers.has(each));
}

/** The latest delivery of each message that it was given and never acked. */
function unacked({ deliveries, record }: TappedService): Receipt[] {
  return [...deliveries.receipts.values()].flatMap((byQueue) => {
    const receipts = [...byQueue.values()];
    const isAckedBehind = ({ queue }: Receipt): boolean =>
      record.routes.downstreamOf(queue).some((each) => byQueue.get(each)?.wasAcked);
    return receipts.filter(
      (each) => !each.wasAcked && !isAckedBehind(each) && record.labels.queue(each.queue).type !== 'stream',
    );
  });
}

function isGivenUp(service: TappedService, { queue, reply }: Receipt): boolean {
  return reply === 'reject' && !service.record.routes.hopsFrom(queue).some(({ to }) => leadsBack(service, to));
}

/** What it rejected into a dead-letter queue that does not lead back to it. */
export function deadLettered(service: TappedService): Receipt[] {
  return unacked(service).filter(
    (each) => isGivenUp(service, each) && !service.rejected.has(`${each.queue}\n${each.id}`),
  );
}

/** What it requeued, or rejected into a retry queue, and nobody has taken since. */
function putOff(service: TappedService): Receipt[] {
  return unacked(service).filter((each) => each.putOff > 0 && !each.wentToOther && !isGivenUp(service, each));
}

/** The jobs that it has sent to itself several times more than any before the first fault, and not finished. */
function circling(service: TappedService): Job[] {
  const { jobs, firstBreakAt = 0 } = service;
  const rounds = ({ tries }: Job, until: number): number =>
    tries.filter(
      ({ t, state, log }) =>
        t < until && ['confirmed', 'written'].includes(state) && log.queues.some((queue) => leadsBack(service, queue)),
    ).length;
  const usual = jobs.reduce((most, job) => Math.max(most, rounds(job, job.isFinished ? Infinity : firstBreakAt)), 0);
  return jobs.filter((job) => job.isTaken && !job.isFinished && rounds(job, Infinity) >= usual + ROUNDS);
}

/** Whether it has yet to finish a message that it was given, or is still acking a backlog from before `since`. */
export function isCatchingUp(service: TappedService, since: number, now: number): boolean {
  const isBehind = ({ id, at, settledAt }: Receipt): boolean => {
    const sentAt = sentAtOf(service, id) ?? settledAt;
    const nextWithin = Math.min(WINDOW_MS, patienceFor([settledAt - at]));
    return sentAt < since && settledAt - sentAt > BEHIND_MS && now - settledAt < nextWithin;
  };
  return (
    [...service.deliveries.lastAcked.values()].some(isBehind) ||
    unacked(service).some((each) => !each.wentToOther && !isGivenUp(service, each)) ||
    circling(service).length > 0
  );
}

/** What the final drain found in the queues that it reads, had been sent before its end, and was not put off. */
export function leftOver(service: TappedService): Left[] {
  return service.drained.flatMap(({ queue, id }) => {
    const receipt = service.deliveries.receiptOf(queue, id);
    const sentAt = sentAtOf(service, id) ?? receipt?.firstAt;
    const isOpen = !receipt?.wasAcked && !receipt?.putOff;
    return isOpen && sentAt !== undefined && sentAt < service.stoppedAt ? [{ queue, id, sentAt }] : [];
  });
}

export function countedMessages(messages: readonly Pick<Left, 'queue'>[]): string {
  return `${counted(messages.length, 'message')} of ${listed([...new Set(messages.map(({ queue }) => queue))])}`;
}

function examplesOf(messages: readonly { readonly id: string | number }[]): { first: object[] } {
  return { first: messages.slice(0, 10).map(({ id }) => ({ id })) };
}

export function goingRound(service: TappedService): Finding | undefined {
  const { name, step, healthy, stoppedAt, firstBreakAt = 0, deliveries } = service;
  const [messages, jobs] = [putOff(service), circling(service)];
  const isOverdue = (since: number): boolean =>
    healthy.reduce((ms, { from, to }) => ms + Math.max(0, Math.min(to, stoppedAt) - Math.max(from, since)), 0) >=
    milliseconds(step.args.patience);
  const wasUsual = deliveries.firstPutOffAt < firstBreakAt;
  // A service that retries by design has a few messages on their way at any moment.
  const late = messages.filter(
    ({ putOff, firstAt }) => firstAt + WINDOW_MS < stoppedAt && (!wasUsual || putOff >= ROUNDS),
  );
  if (late.length + jobs.length === 0) return undefined;
  const what = [...(late.length > 0 ? [countedMessages(late)] : []), ...(jobs.length > 0 ? [countedJobs(jobs)] : [])];
  const said = `${name} never finished ${listed(what)}, which it put back in the queue or sent round a retry queue.`;
  const isCertain =
    jobs.some(({ at }) => isOverdue(at)) ||
    (!messages.some(({ firstPutOffAt }) => firstPutOffAt < firstBreakAt) &&
      late.some(({ putOff, firstAt }) => putOff >= ROUNDS && isOverdue(firstAt)));
  const examples = examplesOf([...late, ...jobs]);
  return isCertain
    ? fail(`${said} That went on for over ${step.args.patience} on a whole cluster.`, examples)
    : inconclusive(`${said} If it needs longer for those, give it more patience.`, examples);
}

/** The broker gives a held message to nobody else while the channel lasts. A timer of the service may yet take it up. */
function leftBehind(service: TappedService, queue: string, left: readonly Left[]): Finding | undefined {
  const { name, deliveries, stoppedAt, firstBreakAt = 0 } = service;
  const acked = [...deliveries.receipts.values()].flatMap((byQueue) => {
    const receipt = byQueue.get(queue);
    return receipt?.wasAcked ? [{ ...receipt, sentAt: sentAtOf(service, receipt.id) ?? receipt.firstAt }] : [];
  });
  const early = acked.filter(({ settledAt }) => settledAt < firstBreakAt);
  const patience = Math.max(WINDOW_MS, patienceFor(early.map(({ at, settledAt }) => settledAt - at)));
  const latest = (times: readonly number[]): number => times.reduce((a, b) => Math.max(a, b), -Infinity);
  const [lastSent, lastGiven] = [latest(acked.map(({ sentAt }) => sentAt)), latest(acked.map(({ at }) => at))];
  const passedOver = left.filter(({ id, sentAt }) => {
    const receipt = deliveries.receiptOf(queue, id);
    return receipt && receipt.settledAt >= stoppedAt ? receipt.at + patience < lastGiven : sentAt + patience < lastSent;
  });
  if (passedOver.length > 0)
    return inconclusive(
      `${name} left ${countedMessages(passedOver)} unacked until the lab ended it, and acked others that came much later. ` +
        'Ack or reject each delivery, also one that is redelivered.',
      examplesOf(passedOver),
    );

  // The last of a batch may wait for its ack until the end.
  const newest = latest(left.map(({ sentAt }) => sentAt));
  const old = left.filter(
    ({ id, sentAt }) => sentAt + patience < (deliveries.receiptOf(queue, id) ? newest : stoppedAt),
  );
  const last = early.at(-1);
  const wasBehind = last !== undefined && last.settledAt - last.sentAt > JUST_BEFORE_MS;
  const isAtWork = (deliveries.lastAcked.get(queue)?.settledAt ?? -Infinity) + patience > stoppedAt;
  if (old.length === 0 || (wasBehind && isAtWork)) return undefined;
  return inconclusive(
    `${name} never worked off a backlog of ${countedMessages(left)}, which only the lab read. If it is just slow, give it more patience or feed it more slowly.`,
    examplesOf(old),
  );
}

export function unfinishedWork(service: TappedService): Finding | undefined {
  // One that is not at work has failed for that.
  if (service.crash || service.recovery.verdicts.at(-1)?.verdict === 'fail' || service.firstBreakAt === undefined)
    return undefined;
  const byQueue = [...grouped(leftOver(service), ({ queue }) => queue)];
  return goingRound(service) ?? byQueue.flatMap(([queue, left]) => leftBehind(service, queue, left) ?? [])[0];
}

/** All that it was sent in time and did not finish, however young. */
export function unfinished(service: TappedService): Pick<Left, 'queue' | 'id'>[] {
  return [...putOff(service), ...leftOver(service)];
}
