import { counted, figure, listed, timeSpan } from '../../base/formatting.js';
import type { Event } from '../../history/events.js';
import type { LogReading, LogWork } from '../../history/log-work.js';
import type { Checker, Judgement } from '../checker.js';
import type { RunRecord } from '../record.js';
import { type Finding, inconclusive, pass } from '../verdict.js';

type Tally = { -readonly [Key in keyof LogWork]: number };

/** Whether a run with `logs: tiny` reached the code that those are for. It counts only what two readings of a node prove. */
export class TinyLogChecker implements Checker {
  readonly #latest = new Map<string, LogReading>();
  readonly #work: Tally = { rollOvers: 0, segments: 0, snapshots: 0, installs: 0 };
  #span: { readonly from: number; readonly to: number } | undefined;

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type !== 'logWork') return;
    const before = this.#latest.get(event.node);
    this.#latest.set(event.node, event);
    this.#span = { from: this.#span?.from ?? event.t, to: event.t };
    if (!before) return;
    for (const [key, count] of Object.entries(event.work) as [keyof LogWork, number][]) {
      const earlier = before.life === event.life ? (before.work[key] ?? 0) : 0;
      this.#work[key] = (this.#work[key] ?? 0) + Math.max(0, count - earlier);
    }
  }

  finish(): Judgement {
    return { checks: this.record.scenario.cluster.logs === 'tiny' ? [{ id: 'logs', ...this.#verdict() }] : [] };
  }

  #verdict(): Finding {
    const span = this.#span;
    if (!span || span.to === span.from)
      return inconclusive("The logs were to be tiny, but the lab could not read Ra's counters.");
    const { rollOvers, segments, snapshots, installs, compactions, majorCompactions = 0 } = this.#work;
    const left = [...this.#latest.values()].reduce((sum, { segmentFiles }) => sum + segmentFiles, 0);
    const evidence = { ...this.#work, segmentsLeft: left, ms: Math.round(span.to - span.from) };
    const missing = Object.entries({
      'roll-over': rollOvers,
      snapshot: snapshots,
      // Before 4.3 Ra has no count of them, and compacts only by deleting whole segments.
      compaction: compactions ?? segments - left,
    }).flatMap(([what, count]) => (count > 0 ? [] : what));
    if (missing.length > 0) {
      const detail = `The logs were to be tiny, but the brokers counted no ${listed(missing, 'or')}, so the run did not test that.`;
      return inconclusive(`${detail} It needs a quorum queue that is written and read for some seconds.`, evidence);
    }
    const every = timeSpan((evidence.ms * this.#latest.size) / rollOvers);
    const counts = [
      `${counted(rollOvers, 'roll-over')} (one every ${every} on each node)`,
      counted(snapshots, 'snapshot'),
      `${figure(installs)} installed from a leader`,
      compactions === undefined
        ? counted(segments - left, 'segment deleted', 'segments deleted')
        : `${counted(compactions, 'compaction')} (${figure(majorCompactions)} major)`,
    ];
    return pass(`The logs were tiny: the brokers counted at least ${listed(counts)}.`, evidence);
  }
}
