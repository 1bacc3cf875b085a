import { Column } from '../../check/column.js';
import type { PublishLog } from '../../check/publish-log.js';
import type { RunRecord } from '../../check/record.js';
import type { Result } from '../../check/result.js';
import type { Event } from '../../history/events.js';

/** What became of a publish, in the order in which the picture stacks them. */
export const FATES = ['confirmed', 'late', 'claimed', 'lost', 'unanswered', 'refused', 'unsent'] as const;
export type Fate = (typeof FATES)[number];
export const LATE_MS = 1000;

/** The publishes to one key of `queues`, in equal slices of the run, by when they were first tried. */
export interface Flow {
  readonly key: string;
  readonly counts: Readonly<Record<Fate, Uint32Array>>;
  /** The slowest confirm of each slice's publishes; 0 where none was confirmed. */
  readonly slowestMs: Float32Array;
}

interface Trace {
  readonly triedAt: Column;
  readonly latency: Column;
  /** The last publish that found no connection. One event stands for it and for all that were given up with it. */
  lastUnsent: number;
}

/** Keeps what the judge does not: when each unsent publish was due, how long each confirm took, and which were lost. */
export class Flows {
  readonly #traces = new Map<PublishLog, Trace>();
  readonly #missing = new Map<string, Map<PublishLog, Column>>();

  take(event: Event, record: RunRecord): void {
    if (!('seq' in event) || (event.type !== 'confirmed' && event.type !== 'refused')) return;
    const publishLog = record.publishLog(event.client);
    if (!publishLog) return;
    const trace = this.#traces.get(publishLog) ?? {
      triedAt: new Column(Float32Array),
      latency: new Column(Float32Array),
      lastUnsent: -1,
    };
    this.#traces.set(publishLog, trace);
    if (!publishLog.wasSent(event.seq)) {
      trace.triedAt.set(event.seq, event.t);
      trace.lastUnsent = Math.max(trace.lastUnsent, event.seq);
    } else if (event.type === 'confirmed' && trace.latency.get(event.seq) === 0)
      trace.latency.set(event.seq, Math.max(0.001, event.t - publishLog.sentAt(event.seq)));
  }

  missing(queue: string, publishLog: PublishLog, seq: number): void {
    const byPublishLog = this.#missing.get(queue) ?? new Map<PublishLog, Column>();
    const flags = byPublishLog.get(publishLog) ?? new Column(Uint8Array);
    this.#missing.set(queue, byPublishLog.set(publishLog, flags));
    flags.set(seq, 1);
  }

  slice(key: string, record: RunRecord, result: Result, axis: { from: number; to: number; slices: number }): Flow {
    const counts = Object.fromEntries(FATES.map((fate) => [fate, new Uint32Array(axis.slices)])) as Flow['counts'];
    const slowestMs = new Float32Array(axis.slices);
    const sliceAt = (t: number): number =>
      Math.max(0, Math.min(axis.slices - 1, Math.floor(((t - axis.from) / (axis.to - axis.from)) * axis.slices)));
    for (const { label } of record.labels.select(key)) {
      // What came from another queue was no publish to this one, and shows here only if it was lost here.
      for (const [publishLog, lost] of (result.queues[label]?.lost && this.#missing.get(label)) || []) {
        if (publishLog.queues.includes(label)) continue;
        for (let seq = 0; seq < publishLog.sentLength; seq++) {
          const slice = sliceAt(publishLog.sentAt(seq));
          counts.lost[slice] = (counts.lost[slice] ?? 0) + lost.get(seq);
        }
      }
      for (const publishLog of record.queue(label).publishLogs) {
        const trace = this.#traces.get(publishLog);
        // In a queue that could not be read, a message that did not turn up is not known to be lost.
        const lost = result.queues[label]?.lost ? this.#missing.get(label)?.get(publishLog) : undefined;
        const end = Math.max(publishLog.sentLength, (trace?.lastUnsent ?? -1) + 1);
        for (let seq = 0; seq < end; seq++) {
          const t = publishLog.wasSent(seq) ? publishLog.sentAt(seq) : (trace?.triedAt.get(seq) ?? 0);
          const slice = sliceAt(t);
          const latency = trace?.latency.get(seq) ?? 0;
          const row = counts[lost?.get(seq) ? 'lost' : outcomeOf(publishLog, seq, latency)];
          row[slice] = (row[slice] ?? 0) + 1;
          slowestMs[slice] = Math.max(slowestMs[slice] ?? 0, latency);
        }
        if (!trace || end === publishLog.length) continue;
        const givenUp = sliceAt(trace.triedAt.get(trace.lastUnsent));
        counts.unsent[givenUp] = (counts.unsent[givenUp] ?? 0) + publishLog.length - end;
      }
    }
    return { key, counts, slowestMs };
  }
}

function outcomeOf(publishLog: PublishLog, seq: number, latency: number): Fate {
  const answer = publishLog.answer(seq);
  if (answer === 'confirmed') return latency > LATE_MS ? 'late' : 'confirmed';
  if (answer === 'refused') return publishLog.wasSent(seq) ? 'refused' : 'unsent';
  return publishLog.isClaimed(seq) ? 'claimed' : 'unanswered';
}
