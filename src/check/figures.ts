import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import type { PublishLog } from './publish-log.js';
import type { PublishFigures, QueueRecovery } from './result.js';
import type { Timeline } from './timeline.js';

const HOUR_IN_MICROSECONDS = 3_600_000_000;
/** A 99th percentile of fewer confirms is only their maximum. */
const FEWEST_FOR_P99 = 100;

/** The speed of one `publish` step on one queue. */
export class Throughput {
  skippedTicks = 0;
  #first: number | undefined;
  #last = 0;
  #latencies: RecordableHistogram | undefined;

  sent(t: number): void {
    this.#first ??= t;
  }

  confirmed(t: number, sentAt: number): void {
    this.#last = t;
    this.#latencies ??= createHistogram({ highest: HOUR_IN_MICROSECONDS, figures: 3 });
    this.#latencies.record(Math.min(HOUR_IN_MICROSECONDS, Math.max(1, Math.round((t - sentAt) * 1000))));
  }

  /** From the first publish to the last confirm. */
  get span(): [number, number] {
    return [this.#first ?? 0, this.#last];
  }

  figures(): Pick<PublishFigures, 'skippedTicks' | 'confirmedPerSecond' | 'latencyMs'> {
    const latencies = this.#latencies;
    const elapsed = this.#last - (this.#first ?? 0);
    if (!latencies) return { skippedTicks: this.skippedTicks, confirmedPerSecond: null, latencyMs: null };
    const percentile = (rank: number): number => Math.round(latencies.percentile(rank) / 10) / 100;
    return {
      skippedTicks: this.skippedTicks,
      confirmedPerSecond: elapsed > 0 ? Math.round((latencies.count * 1000) / elapsed) : null,
      latencyMs: { p50: percentile(50), p99: latencies.count < FEWEST_FOR_P99 ? null : percentile(99) },
    };
  }
}

/** How one queue came back after the latest repair. docs/reference/verdicts.md defines the three figures. */
export class RecoveryTracker {
  #oldest: number | undefined;
  #repairedAt: number | undefined;
  #wasAsked = false;
  #confirmedAt: number | undefined;
  #backlog = { count: 0, first: 0, last: 0 };

  repaired(t: number): void {
    this.#repairedAt = t;
    this.#wasAsked = false;
    this.#confirmedAt = undefined;
    this.#backlog = { count: 0, first: 0, last: 0 };
  }

  /** A publisher that waits for confirms was at work when the repair came. */
  asked(): void {
    this.#wasAsked = true;
  }

  confirmed(t: number, publishLog: PublishLog, seq: number): void {
    if (this.#repairedAt !== undefined && publishLog.sentAt(seq) > this.#repairedAt) this.#confirmedAt ??= t;
  }

  processed(t: number, sentAt: number, byDrain: boolean): void {
    this.#oldest = Math.max(this.#oldest ?? 0, t - sentAt);
    if (this.#repairedAt === undefined ? !byDrain : sentAt > this.#repairedAt) return;
    if (this.#backlog.count++ === 0) this.#backlog.first = t;
    this.#backlog.last = t;
  }

  figures({ lastRepair }: Timeline): QueueRecovery {
    const { count, first, last } = this.#backlog;
    const confirmedAt = this.#wasAsked ? this.#confirmedAt : 0;
    const isBack = lastRepair !== undefined && lastRepair.ready !== null && confirmedAt !== undefined;
    return {
      recoveryMs: isBack ? Math.round(Math.max(lastRepair.ready ?? 0, confirmedAt) - lastRepair.begin) : null,
      oldestMessageMs: this.#oldest === undefined ? null : Math.round(this.#oldest),
      backlog: count,
      backlogMs: count > 0 ? Math.round(last - first) : null,
    };
  }
}
