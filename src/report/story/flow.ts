import { Column } from '../../check/column.js';
import type { Outbox } from '../../check/outbox.js';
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
}

/** Keeps what the judge does not: when each unsent publish was due, how long each confirm took, and which were lost. */
export class Flows {
  readonly #traces = new Map<Outbox, Trace>();
  readonly #missing = new Map<string, Map<Outbox, Column>>();

  take(event: Event, record: RunRecord): void {
    if (!('seq' in event) || (event.type !== 'confirmed' && event.type !== 'refused')) return;
    const outbox = record.outbox(event.client);
    if (!outbox) return;
    const trace = this.#traces.get(outbox) ?? { triedAt: new Column(Float32Array), latency: new Column(Float32Array) };
    this.#traces.set(outbox, trace);
    if (!outbox.wasSent(event.seq)) trace.triedAt.set(event.seq, event.t);
    else if (event.type === 'confirmed' && trace.latency.get(event.seq) === 0)
      trace.latency.set(event.seq, Math.max(0.001, event.t - outbox.sentAt(event.seq)));
  }

  missing(queue: string, outbox: Outbox, seq: number): void {
    const byOutbox = this.#missing.get(queue) ?? new Map<Outbox, Column>();
    const flags = byOutbox.get(outbox) ?? new Column(Uint8Array);
    this.#missing.set(queue, byOutbox.set(outbox, flags));
    flags.set(seq, 1);
  }

  slice(key: string, record: RunRecord, result: Result, axis: { from: number; to: number; slices: number }): Flow {
    const counts = Object.fromEntries(FATES.map((fate) => [fate, new Uint32Array(axis.slices)])) as Flow['counts'];
    const slowestMs = new Float32Array(axis.slices);
    for (const { label } of record.labels.select(key)) {
      for (const outbox of record.queue(label).outboxes) {
        const trace = this.#traces.get(outbox);
        // In a queue that could not be read, a message that did not turn up is not known to be lost.
        const lost = result.queues[label]?.lost ? this.#missing.get(label)?.get(outbox) : undefined;
        for (let seq = 0; seq < outbox.length; seq++) {
          const t = outbox.wasSent(seq) ? outbox.sentAt(seq) : (trace?.triedAt.get(seq) ?? 0);
          const share = (t - axis.from) / (axis.to - axis.from);
          const slice = Math.max(0, Math.min(axis.slices - 1, Math.floor(share * axis.slices)));
          const latency = trace?.latency.get(seq) ?? 0;
          const row = counts[lost?.get(seq) ? 'lost' : fateOf(outbox, seq, latency)];
          row[slice] = (row[slice] ?? 0) + 1;
          slowestMs[slice] = Math.max(slowestMs[slice] ?? 0, latency);
        }
      }
    }
    return { key, counts, slowestMs };
  }
}

function fateOf(outbox: Outbox, seq: number, latency: number): Fate {
  const answer = outbox.answer(seq);
  if (answer === 'confirmed') return latency > LATE_MS ? 'late' : 'confirmed';
  if (answer === 'refused') return outbox.wasSent(seq) ? 'refused' : 'unsent';
  return outbox.isClaimed(seq) ? 'claimed' : 'unanswered';
}
