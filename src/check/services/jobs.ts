// A job is a request or a message that a service was given, with all that it published for it.

import { figure, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import type { RunRecord } from '../record.js';
import type { Deliveries, Receipt } from './deliveries.js';
import type { Span } from './episodes.js';
import type { RequestLog } from './requests.js';
import { isAccounted, type Try } from './service-log.js';

/** The tap rounds the time for which a delivery was held. */
const ROUNDING_MS = 1;

export interface Job {
  /** A request's number, or a message's id. */
  readonly id: number | string;
  /** The queues from which it was acked, as words. Empty for a request. Jobs of one source are taken to be alike. */
  readonly source: string;
  /** The queues to which it was given, whatever became of it. Empty for a request. */
  readonly origin: string;
  readonly at: number;
  /** When the service answered it. */
  readonly settledAt: number;
  /** The service said that it was safe, by a 2xx or an ack. Otherwise the caller or the broker still knows of it. */
  readonly isTaken: boolean;
  /** No part of it was left in a queue that the service reads, so all that it leads to is due. */
  readonly isFinished: boolean;
  /** The publishes that held its id, and were not rolled back. */
  readonly tries: readonly Try[];
  /** The messages that the service acked for it, its own among them. */
  readonly acked: readonly Receipt[];
}

interface Worker {
  readonly record: RunRecord;
  readonly requests: RequestLog;
  readonly deliveries: Deliveries;
  readonly consumers: ReadonlyMap<string, unknown>;
}

export function isRequest({ id }: Job): boolean {
  return typeof id === 'number';
}

/** It came and was answered while nothing was wrong. */
export function isCalm({ at, settledAt }: Job, healthy: readonly Span[]): boolean {
  return healthy.some(({ from, to }) => at >= from && settledAt < to);
}

/** In the order in which they came. A message that the service sent to itself is part of the job that led to it. */
export function jobsOf({ record, requests, deliveries, consumers }: Worker): Job[] {
  const readBehind = new Map(
    record.labels.queues.map(({ label }) => [
      label,
      record.routes.downstreamOf(label).filter((queue) => consumers.has(queue)),
    ]),
  );
  /** For each of these queues that leads back to the service, the ack that ended the message's way, if one did. */
  const endsOf = (id: string, queues: readonly string[], since: number): (Receipt | undefined)[] =>
    queues.flatMap((queue) => {
      const receipts = (readBehind.get(queue) ?? []).map((each) => deliveries.receiptOf(each, id));
      return receipts.length === 0 ? [] : [receipts.find((each) => each?.isDone && each.at >= since - ROUNDING_MS)];
    });
  const parts = new Set<string>();
  const workOf = (
    id: Job['id'],
    all: readonly Try[],
    own: readonly (Receipt | undefined)[],
  ): Pick<Job, 'tries' | 'isFinished' | 'acked'> => {
    const tries = all.filter(({ state }) => state !== 'rolledBack');
    for (const { log, seq } of tries) if (log.idOf(seq) !== id) parts.add(log.idOf(seq));
    const ends = [
      ...own,
      ...tries.filter(isAccounted).flatMap(({ log, seq, t }) => endsOf(log.idOf(seq), log.queues, t)),
    ];
    return { tries, isFinished: ends.every(Boolean), acked: [...new Set(ends.flatMap((each) => each ?? []))] };
  };

  const ofRequests = requests.all.map(({ n, sentAt, ms, outcome, tries }): Job => {
    const isTaken = outcome === 'accepted';
    return { id: n, source: '', origin: '', at: sentAt, settledAt: sentAt + ms, isTaken, ...workOf(n, tries, []) };
  });
  const ofMessages = [...deliveries.receipts].map(([id, byQueue]): Job => {
    const receipts = [...byQueue.values()];
    const acked = receipts.filter(({ wasAcked }) => wasAcked);
    const at = Math.min(...receipts.map(({ firstAt }) => firstAt));
    const [feed] = record.ownerOf(id);
    const ends = [...endsOf(id, feed?.queues ?? [], 0), ...acked.map((each) => (each.isDone ? each : undefined))];
    const tries = deliveries.triesWith(id);
    // If the service itself made this message, then its publishes are the job's cause, and no result of it.
    const isOwn =
      !feed && tries.some(({ t, log }) => t <= at + ROUNDING_MS && log.queues.some((queue) => byQueue.has(queue)));
    return {
      id,
      source: listed(acked.map(({ queue }) => queue).sort()),
      origin: listed(feed?.queues.filter((queue) => consumers.has(queue)) ?? []) || (receipts[0] as Receipt).queue,
      at,
      settledAt: Math.max(...receipts.map(({ settledAt }) => settledAt)),
      isTaken: acked.length > 0,
      ...workOf(id, isOwn ? [] : tries, ends),
    };
  });
  return [...ofRequests, ...ofMessages.filter(({ id }) => !parts.has(id as string))].sort((a, b) => a.at - b.at);
}

/** As in "12 requests that it accepted". */
export function nounOf(source: string, count: number): string {
  const plural = count === 1 ? '' : 's';
  return source === '' ? `accepted request${plural}` : `acked message${plural} of ${source}`;
}

/** As in "3 accepted requests and 1 acked message of orders". */
export function countedJobs(jobs: readonly Job[]): string {
  const nounFor = (job: Job, count: number): string =>
    job.isTaken
      ? nounOf(job.source, count)
      : `${isRequest(job) ? 'unaccepted request' : 'unacked message'}${count === 1 ? '' : 's'}`;
  const alike = [...grouped(jobs, (job) => nounFor(job, 1)).values()];
  return listed(alike.map((some) => `${figure(some.length)} ${nounFor(some[0] as Job, some.length)}`));
}
