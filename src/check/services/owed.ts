// Each confirmed message of a queue that a service reads is acked by it, judged by some check, or named here.

import { counted } from '../../base/formatting.js';
import type { Accounts } from '../accounts.js';
import type { PublishLog } from '../publish-log.js';
import { type Finding, fail, inconclusive, pass } from '../verdict.js';
import type { TappedService } from './service.js';
import { countedMessages, deadLettered, unfinished } from './unfinished.js';

/** Of two messages that a program sent this far apart, the first is taken to be the earlier in a stream. */
const APART_MS = 1000;

interface Fed {
  readonly queue: string;
  readonly id: string;
  readonly log: PublishLog;
  readonly seq: number;
  readonly sentAt: number;
}

export interface Owed {
  /** What it passed over in a stream. */
  readonly skipped: Fed[];
  /** The same, where a filter or another reader could explain that. */
  readonly doubtful: Fed[];
  /** What lies in a stream before the first message that it got, or after the last that it acked. */
  readonly outside: Fed[];
  /** What a stream delivered, and it neither acked nor got again. */
  readonly held: Fed[];
  /** What left any other queue without its ack, and is neither lost nor named as unfinished. */
  readonly elsewhere: Fed[];
}

/** What the broker itself lost is left to the queue's own check. */
function fedTo(queue: string, { record, stoppedAt }: TappedService, accounts: Accounts): Fed[] {
  return record.publishLogs
    .filter(({ queues }) => queues.includes(queue))
    .flatMap((log) => {
      const lost = new Set(
        accounts.all.flatMap((each) => (each.queue === queue && each.publishLog === log ? each.missing : [])),
      );
      return Array.from({ length: log.sentLength }, (_, seq) => seq)
        .filter((seq) => log.isClaimed(seq) && !lost.has(seq) && log.sentAt(seq) < stoppedAt)
        .map((seq) => ({ queue, id: log.idOf(seq), log, seq, sentAt: log.sentAt(seq) }));
    })
    .sort((a, b) => a.sentAt - b.sentAt);
}

function isBefore(a: Fed, b: Fed): boolean {
  if (a.log.isExternal) return a.sentAt + APART_MS < b.sentAt;
  const isOneWay = a.log === b.log && a.log.connectionOf(a.seq) === b.log.connectionOf(b.seq);
  return (isOneWay && a.seq < b.seq && !a.log.wasRetried(a.seq)) || a.log.confirmedAt(a.seq) < b.sentAt;
}

/** A stream keeps what nobody has read, so its own account cannot show what a reader left out. */
function sortStream(queue: string, fed: readonly Fed[], service: TappedService, owed: Owed): void {
  const { deliveries, record, verified, store, firstBreakAt = Number.POSITIVE_INFINITY } = service;
  const got = fed.filter(({ id }) => deliveries.receiptOf(queue, id));
  const acked = got.filter(({ id }) => deliveries.receiptOf(queue, id)?.wasAcked);
  const [first, last] = [got[0], acked.at(-1)];
  const firstAt = (first && deliveries.receiptOf(queue, first.id)?.firstAt) ?? Number.POSITIVE_INFINITY;
  const stored = new Set(verified?.ids);
  const isListed = store !== undefined && acked.some(({ id }) => stored.has(id));
  const gaps: Fed[] = [];
  for (const each of fed) {
    const receipt = deliveries.receiptOf(queue, each.id);
    if (receipt && (receipt.wasAcked || stored.has(each.id))) continue;
    const isBegun = receipt || (first && (each.sentAt > firstAt || isBefore(first, each)));
    if (!isBegun || !last || !isBefore(each, last)) owed.outside.push(each);
    else if (receipt && !isListed) owed.held.push(each);
    else gaps.push(each);
  }
  // A filter shows in that it also leaves messages out while nothing is wrong, or all those of one publisher.
  const whole = new Set(acked.map(({ log }) => log));
  for (const { log, sentAt } of gaps)
    if (sentAt + APART_MS < firstBreakAt && acked.some((each) => each.sentAt > sentAt && isEarly(each)))
      whole.delete(log);
  function isEarly({ id }: Fed): boolean {
    return (deliveries.receiptOf(queue, id)?.firstAt ?? firstBreakAt) < firstBreakAt;
  }
  const isAlone = record.serviceReaders.get(queue)?.size === 1;
  // Its store may have got the message in a way that the tap does not see.
  const isCaughtUp = ({ id }: Fed): boolean => stored.has(id) && !deliveries.has(id);
  for (const each of gaps)
    owed[isAlone && whole.has(each.log) && !isCaughtUp(each) ? 'skipped' : 'doubtful'].push(each);
}

export function owedTo(service: TappedService, accounts: Accounts): Owed {
  const { consumers, record, deliveries, rejected, drained } = service;
  const owed: Owed = { skipped: [], doubtful: [], outside: [], held: [], elsewhere: [] };
  const named = new Set(
    [...unfinished(service), ...deadLettered(service), ...rejected.values(), ...drained].map(({ id }) => id),
  );
  for (const queue of consumers.keys()) {
    const fed = fedTo(queue, service, accounts);
    const way = [queue, ...record.routes.downstreamOf(queue)];
    if (record.labels.queue(queue).type === 'stream') sortStream(queue, fed, service, owed);
    else
      for (const each of fed)
        if (!named.has(each.id) && !way.some((one) => deliveries.receiptOf(one, each.id)?.wasAcked))
          owed.elsewhere.push(each);
  }
  return owed;
}

export function streamGaps(service: TappedService, accounts: Accounts): Finding | undefined {
  const { name, consumers, record } = service;
  const streams = [...consumers.keys()].filter((queue) => record.labels.queue(queue).type === 'stream');
  if (streams.length === 0) return undefined;
  const { skipped, doubtful } = owedTo(service, accounts);
  const gaps = skipped.length > 0 ? skipped : doubtful;
  if (gaps.length === 0)
    return pass(`${name} skipped no message of ${counted(streams.length, 'stream')} between its first and its last.`);
  const said = `${name} skipped ${countedMessages(gaps)}, and read later ones.`;
  const first = gaps.slice(0, 10).map(({ id, sentAt }) => ({ id, sentAt }));
  return skipped.length > 0
    ? fail(`${said} Keep the offset of the last message that it finished, and subscribe again from the next.`, {
        lost: gaps.length,
        first,
      })
    : inconclusive(`${said} That is a loss unless a filter left them out, or another service does that work.`, {
        first,
      });
}
