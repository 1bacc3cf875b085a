import type { Outbox } from './outbox.js';
import type { Stall } from './result.js';
import type { Timeline } from './timeline.js';

/** Publishers stop in the middle of some gap. A short one says nothing of the broker. */
const STOPPING_MS = 1000;

/** The gaps between confirms of one queue, through one node or through any. */
class Gaps {
  /** The longest but for the time in which the lab stood still, so that a lag in the lab does not pass for the stall. */
  readonly longest = new Map<number, Stall>();
  /** The longest as they came. The broker may have stalled in them unseen. */
  readonly widest = new Map<number, Stall>();
  /** Gaps that never ended, which could have outgrown the longest. */
  readonly unended: Stall[] = [];
  readonly #netMs = new Map<number, number>();
  #publishers = 0;
  #since: number | undefined;
  #isWaiting = false;
  /** Set when the publishers gave up in mid-gap. A late confirm may still end it. */
  #stopped: { t: number; step: number | null | undefined } | undefined;

  constructor(
    private readonly queue: string,
    private readonly via: string | null,
    private readonly timeline: Timeline,
  ) {}

  start(t: number): void {
    if (this.#publishers++ > 0) return;
    this.cutShort();
    this.#since = t;
    this.#isWaiting = false;
  }

  attempt(): void {
    this.#isWaiting = true;
  }

  stop(t: number): void {
    if (--this.#publishers > 0) return;
    if (this.#isWaiting) this.#stopped = { t, step: this.timeline.lastHarm?.step };
    else this.#since = undefined;
  }

  confirm(t: number): void {
    // If it took another fault or a repair to bring this confirm, then the gap says nothing of how long it would have been.
    if (this.#stopped && (this.timeline.lastEffect?.effect ?? 0) > this.#stopped.t) this.cutShort();
    else this.#keep(this.#stopped ? this.#stopped.step : this.timeline.lastHarm?.step, t, true);
    this.#stopped = undefined;
    this.#since = this.#publishers > 0 ? t : undefined;
    this.#isWaiting = false;
  }

  cutShort(): void {
    if (!this.#stopped) return;
    this.#keep(this.#stopped.step, this.#stopped.t, false);
    this.#stopped = undefined;
    this.#since = undefined;
  }

  #keep(step: number | null | undefined, to: number, ended: boolean): void {
    const from = this.#since;
    if (from === undefined || typeof step !== 'number') return;
    const known = this.#netMs.get(step) ?? -1;
    const isOpen = !ended && to - from > STOPPING_MS;
    if (to - from <= known && !isOpen) return;
    const stall = { step, queue: this.queue, via: this.via, ms: Math.round(to - from), ended, from, to };
    if (isOpen) this.unended.push(stall);
    const widest = this.widest.get(step);
    if (!widest || widest.to - widest.from < to - from) this.widest.set(step, stall);
    const net = this.timeline.watchedBetween(from, to);
    if (net <= known) return;
    this.#netMs.set(step, net);
    this.longest.set(step, stall);
  }
}

/** Each fault's longest gap between confirms while publishers were trying, for each node and pooled. */
export class Stalls {
  readonly #all = new Map<string, Gaps>();
  readonly #byPublisher = new Map<Outbox, Gaps[]>();

  constructor(private readonly timeline: Timeline) {}

  start(outbox: Outbox, t = outbox.startedAt): void {
    if (!outbox.step.args.confirms && !outbox.isForeign) return;
    const watched = outbox.queues.flatMap((queue) =>
      [null, outbox.via].map((via) => {
        const gaps = this.#all.get(`${via}\n${queue}`) ?? new Gaps(queue, via, this.timeline);
        this.#all.set(`${via}\n${queue}`, gaps);
        gaps.start(t);
        return gaps;
      }),
    );
    this.#byPublisher.set(outbox, watched);
  }

  attempt(outbox: Outbox): void {
    for (const gaps of this.#byPublisher.get(outbox) ?? []) gaps.attempt();
  }

  confirm(outbox: Outbox, t: number): void {
    for (const gaps of this.#byPublisher.get(outbox) ?? []) gaps.confirm(t);
  }

  stop(outbox: Outbox, t: number): void {
    for (const gaps of this.#byPublisher.get(outbox) ?? []) gaps.stop(t);
  }

  /** Pooled gaps that are not a fault's longest, and could hide a longer stall. Call after `finish`. */
  doubtful(queue: string): Stall[] {
    const gaps = this.#all.get(`null\n${queue}`);
    return gaps ? [...gaps.widest.values(), ...gaps.unended] : [];
  }

  finish(t: number): Stall[] {
    for (const outbox of this.#byPublisher.keys()) if (outbox.stoppedAt === undefined) this.stop(outbox, t);
    this.#byPublisher.clear();
    for (const gaps of this.#all.values()) gaps.cutShort();
    return [...this.#all.values()].flatMap((gaps) => [...gaps.longest.values()]).sort((a, b) => a.step - b.step);
  }
}
