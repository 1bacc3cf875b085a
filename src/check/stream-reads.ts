// What the consumers of a stream read. Reading removes nothing, so this is no part of the stream's own account.

import { counted, figure } from '../base/formatting.js';
import type { Amount } from '../scenario/schema.js';
import { Column } from './column.js';
import { verdictOn } from './count.js';
import type { Consumer } from './delivery-log.js';
import type { PublishLog } from './publish-log.js';
import { type Finding, fail, inconclusive, pass } from './verdict.js';

/** One publisher's messages, as far as they concern the stream. */
export interface StreamSource {
  readonly publishLog: PublishLog;
  /** It names the stream in `to`. Other messages come as dead letters, by a shovel or by another binding. */
  readonly isDirect: boolean;
  /** A time by which the message was in the stream. Infinity if the lab knows of none. */
  arrivedBy(seq: number): number;
  /** When a consumer of another queue last rejected the message into the stream, if one did. */
  rejectedAt(seq: number): number | undefined;
}

export interface ReadCounts {
  read: number;
  reread: number;
  /** Owed to a consumer, which read past them. */
  skipped: number;
  /** Owed to a consumer, which stopped before them. */
  unread: number;
  /** They came by another queue at an unknown time, which may have been while a consumer was away. */
  unsure: number;
}

interface Reading {
  readonly times: Map<PublishLog, Column>;
  /** It had lost its connection before its first message. */
  readonly wasAway: boolean;
}

/** Where the final drain found each message of a publisher first and last, counted from 1. */
interface Places {
  readonly first: Column;
  readonly last: Column;
}

export function startsAtBeginning({ start = 'first' }: Consumer): boolean {
  return start === 'first' || start === 0;
}

/** It asked to begin at a place in the stream that the lab cannot tell. */
export function hasOwnOffset(consumer: Consumer): boolean {
  return !startsAtBeginning(consumer) && consumer.start !== 'next';
}

/** A consumer is owed what came after this. With an offset or a time of its own, only its first message tells where that was. */
function owedSince(consumer: Consumer, hasRead: boolean): number {
  const { start, subscribedAt, startedAt } = consumer;
  if (startsAtBeginning(consumer)) return Number.NEGATIVE_INFINITY;
  return start === 'next' || start === 'last' || !hasRead ? (subscribedAt ?? startedAt) : Number.POSITIVE_INFINITY;
}

/** The least and greatest of the values that it has been shown. */
class Range {
  least = Number.POSITIVE_INFINITY;
  most = Number.NEGATIVE_INFINITY;

  show(low: number, high: number): void {
    this.least = Math.min(this.least, low);
    this.most = Math.max(this.most, high);
  }
}

export class StreamReads {
  readonly #readings = new Map<Consumer, Reading>();
  readonly #places = new Map<PublishLog, Places>();
  #drained = 0;

  take(consumer: Consumer, publishLog: PublishLog, seq: number): void {
    if (consumer.step === null) {
      const places = this.#places.get(publishLog) ?? { first: new Column(Uint32Array), last: new Column(Uint32Array) };
      this.#places.set(publishLog, places);
      places.last.set(seq, ++this.#drained);
      if (places.first.get(seq) === 0) places.first.set(seq, this.#drained);
      return;
    }
    const reading = this.#readings.get(consumer) ?? { times: new Map(), wasAway: consumer.trouble !== undefined };
    const times = reading.times.get(publishLog) ?? new Column(Uint32Array);
    this.#readings.set(consumer, reading);
    reading.times.set(publishLog, times);
    times.increment(seq);
  }

  hasRead(consumer: Consumer, publishLog: PublishLog, seq: number): boolean {
    return Boolean(this.#readings.get(consumer)?.times.get(publishLog)?.get(seq));
  }

  wasDrained(publishLog: PublishLog, seq: number): boolean {
    return Boolean(this.#places.get(publishLog)?.first.get(seq));
  }

  /** Added up over these consumers. */
  count(consumers: readonly Consumer[], sources: readonly StreamSource[]): ReadCounts {
    const counts = { read: 0, reread: 0, skipped: 0, unread: 0, unsure: 0 };
    for (const consumer of consumers.filter(({ step }) => step !== null)) {
      const reading = this.#readings.get(consumer);
      const inStream = new Range();
      const inTime = new Range();
      const ranges = sources.map(({ publishLog, arrivedBy }) => {
        const [times, places, seqs] = [reading?.times.get(publishLog), this.#places.get(publishLog), new Range()];
        for (let seq = 0; times && seq < publishLog.sentLength; seq++) {
          if (times.get(seq) === 0) continue;
          counts.read++;
          counts.reread += times.get(seq) - 1;
          seqs.show(seq, seq);
          // A retry can put it there again after its confirm.
          inTime.show(publishLog.wasRetried(seq) ? Number.POSITIVE_INFINITY : arrivedBy(seq), publishLog.sentAt(seq));
          // Of a message that is there twice, it may have read either.
          if (places?.first.get(seq)) inStream.show(places.last.get(seq), places.first.get(seq));
        }
        return seqs;
      });
      for (const [index, source] of sources.entries())
        this.#countMissed(counts, consumer, source, { inStream, inTime, seqs: ranges[index] as Range });
    }
    return counts;
  }

  /**
   * Only direct messages are sure to lie in their publisher's order. The drain's order holds for all. Where retention has
   * removed messages, one that had arrived before another was sent still lay before it.
   */
  #countMissed(
    counts: ReadCounts,
    consumer: Consumer,
    { publishLog, isDirect, arrivedBy, rejectedAt }: StreamSource,
    { inStream, inTime, seqs }: Record<'inStream' | 'inTime' | 'seqs', Range>,
  ): void {
    const reading = this.#readings.get(consumer);
    const [times, places] = [reading?.times.get(publishLog), this.#places.get(publishLog)];
    const since = owedSince(consumer, (isDirect ? times : reading) !== undefined);
    for (let seq = 0; seq < publishLog.sentLength; seq++) {
      if (times?.get(seq) || !publishLog.isClaimed(seq)) continue;
      const place = places?.first.get(seq) || undefined;
      const rejected = isDirect ? undefined : rejectedAt(seq);
      if (!isDirect && place === undefined && rejected === undefined) continue;
      const isAfterStart =
        (isDirect && seq > seqs.least) ||
        (places?.last.get(seq) ?? 0) > inStream.least ||
        publishLog.sentAt(seq) > inTime.least;
      const isBeforeEnd =
        (isDirect && seq < seqs.most) || (place !== undefined && place < inStream.most) || arrivedBy(seq) < inTime.most;
      if (isAfterStart || (rejected ?? publishLog.sentAt(seq)) > since) counts[isBeforeEnd ? 'skipped' : 'unread']++;
      else if (!isDirect && rejected === undefined && reading?.wasAway && Number.isFinite(since)) counts.unsure++;
    }
  }
}

interface Evidence {
  readonly counts: ReadCounts;
  readonly asWritten: boolean;
  /** Why a consumer first lost its connection. */
  readonly trouble?: string | undefined;
  /** Why the lab does not know all that came to the stream by other ways than `to`. */
  readonly blindSpot?: string | undefined;
}

export function judgeReads(
  queue: string,
  what: 'skipped' | 'reread',
  expected: Exclude<Amount, 'any'>,
  { counts, asWritten, trouble, blindSpot }: Evidence,
): Finding {
  const { read, unread, unsure, [what]: count } = counts;
  if (read === 0) return inconclusive(`No consumer read anything from ${queue}${trouble ? `: ${trouble}` : ''}.`);
  const did = what === 'skipped' ? `skipped ${figure(count)}` : `read ${figure(count)} again`;
  const said = `The consumers of ${queue} read ${counted(read, 'message')}, and ${did}`;
  const evidence = { ...counts };
  const doubt = [
    // A consumer that never came back has neither skipped nor repeated anything.
    unread > 0 && `they stopped ${counted(unread, 'message')} short of the end`,
    what === 'skipped' && unsure > 0 && `${figure(unsure)} more may have come while they were away`,
    blindSpot,
  ].find(Boolean);
  const verdict = verdictOn({ least: count, most: doubt ? Number.POSITIVE_INFINITY : count }, expected, 0);
  if (verdict === 'inconclusive') return inconclusive(`${said}, but ${doubt}.`, evidence);
  const isTooMany = verdict === 'fail' && expected !== 'some' && count > (Number(expected) || 0);
  if (!asWritten && !isTooMany) return inconclusive(`${said}, but the scenario did not run as written.`, evidence);
  return verdict === 'pass' ? pass(`${said}.`, evidence) : fail(`${said}; ${expected} expected.`, evidence);
}
