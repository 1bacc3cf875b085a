import { FAULTS } from '../scenario/faults.js';
import type { PublishLog } from './publish-log.js';
import type { Stall } from './result.js';
import type { Cause, Timeline } from './timeline.js';

/** Publishers stop in the middle of some gap. A short one says nothing of the broker. */
const STOPPING_MS = 1000;
/** With no fault before it, a gap is listed as a stall only if it is this much longer than the time between publishes. */
const NOTABLE_MS = 1000;

/** A confirm this soon after a fault may have been on its way already. */
const IN_FLIGHT_MS = 20;

type Owner = Pick<Cause, 'step' | 'verb'> & Partial<Cause> & { isUnwatched?: true };

/** A time in which publishers were at work without a break. */
export interface Watch {
  readonly from: number;
  to: number;
  firstConfirmAt: number | undefined;
}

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
  /** The step that owns the gaps before any fault or change. */
  #sender: Owner = { step: null, verb: 'publish' };
  readonly watches: Watch[] = [];
  #watch: Watch = { from: 0, to: 0, firstConfirmAt: undefined };
  /** The steps whose faults struck while a publisher was at work. After any other, a short gap says nothing of how long the queue was away. */
  readonly watched = new Set<number>();

  #firstAttemptAt: number | undefined;
  everyMs = 0;
  /** Set when the publishers gave up in mid-gap. A late confirm may still end it. */
  #stopped: { t: number; owner: Owner } | undefined;

  constructor(
    private readonly queue: string,
    private readonly via: string | null,
    private readonly timeline: Timeline,
  ) {}

  start(publishLog: PublishLog, t: number): void {
    this.everyMs = Math.max(this.everyMs, publishLog.everyMs ?? 0);
    if (this.#publishers++ > 0) return;
    this.cutShort();
    this.#since = t;
    this.#watch = { from: t, to: Number.POSITIVE_INFINITY, firstConfirmAt: undefined };
    this.watches.push(this.#watch);
    this.#isWaiting = false;
    this.#sender = { step: publishLog.step.number, verb: publishLog.isExternal ? 'client' : 'publish' };

    this.#firstAttemptAt = undefined;
  }

  attempt(t: number): void {
    this.#isWaiting = true;
    this.#firstAttemptAt ??= t;
  }

  get #owner(): Owner {
    const cause = this.timeline.causeOfGap(this.#since ?? 0);
    if (!cause) return this.#sender;
    const isLate = cause.kind === 'harm' && (cause.effect ?? Number.POSITIVE_INFINITY) < this.#watch.from;
    return isLate ? { ...cause, isUnwatched: true } : cause;
  }

  stop(t: number): void {
    if (--this.#publishers > 0) return;
    this.#watch.to = t;
    if (this.#isWaiting) this.#stopped = { t, owner: this.#owner };
    else this.#since = undefined;
  }

  confirm(t: number): void {
    // If it took another fault or a repair to bring this confirm, then the gap says nothing of how long it would have been.
    const stoppedAt = this.#stopped?.t;
    const next =
      stoppedAt === undefined ? undefined : this.timeline.causes.find(({ effect }) => (effect ?? 0) > stoppedAt);
    if (next) this.cutShort(next.begin);
    else this.#keep(this.#stopped?.owner ?? this.#owner, t, true);
    this.#watch.firstConfirmAt ??= t;
    this.#stopped = undefined;
    this.#since = this.#publishers > 0 ? t : undefined;
    this.#isWaiting = false;
  }

  /** `openUntil` is how long its publishes are known to have waited, if that is beyond their publisher's stop. */
  cutShort(openUntil = 0): void {
    if (!this.#stopped) return;
    const { owner, t } = this.#stopped;
    // Nothing has shown that the queue came through this fault.
    const isUntried = owner.kind === 'harm' && (this.#since ?? t) <= (owner.effect ?? t) + IN_FLIGHT_MS;
    this.#keep(owner, t, false, isUntried ? Number.POSITIVE_INFINITY : openUntil);
    this.#stopped = undefined;
    this.#since = undefined;
  }

  #keep({ step, verb, isUnwatched }: Owner, to: number, ended: boolean, openUntil = 0): void {
    // On a cluster that no fault has hit, the time that a publisher takes to start is its own.
    const isStarting = this.#watch.firstConfirmAt === undefined && !(verb in FAULTS);
    const from = this.#since !== undefined && isStarting ? this.#firstAttemptAt : this.#since;
    if (from === undefined || step === null) return;
    if (!isUnwatched) this.watched.add(step);
    const known = this.#netMs.get(step) ?? -1;
    const isOpen = !ended && Math.max(to, openUntil) - from > STOPPING_MS;
    if (to - from <= known && !isOpen) return;
    const stall = { step, verb, queue: this.queue, via: this.via, ms: Math.round(to - from), ended, from, to };
    if (isOpen) this.unended.push(stall);
    const widest = this.widest.get(step);
    if (!widest || widest.to - widest.from < to - from) this.widest.set(step, stall);
    const net = this.timeline.watchedBetween(from, to);
    if (net <= known) return;
    this.#netMs.set(step, net);
    this.longest.set(step, stall);
  }
}

/** The longest gap between confirms that belongs to each step, while publishers were trying, for each node and pooled. */
export class Stalls {
  readonly #all = new Map<string, Gaps>();
  readonly #byPublisher = new Map<PublishLog, Gaps[]>();

  constructor(private readonly timeline: Timeline) {}

  start(publishLog: PublishLog, t = publishLog.startedAt): void {
    if (!publishLog.step.args.confirms && !publishLog.isExternal) return;
    const watched = publishLog.queues.flatMap((queue) =>
      [null, publishLog.via].map((via) => {
        const gaps = this.#all.get(`${via}\n${queue}`) ?? new Gaps(queue, via, this.timeline);
        this.#all.set(`${via}\n${queue}`, gaps);
        gaps.start(publishLog, t);
        return gaps;
      }),
    );
    this.#byPublisher.set(publishLog, watched);
  }

  attempt(publishLog: PublishLog, t: number): void {
    for (const gaps of this.#byPublisher.get(publishLog) ?? []) gaps.attempt(t);
  }

  confirm(publishLog: PublishLog, t: number): void {
    for (const gaps of this.#byPublisher.get(publishLog) ?? []) gaps.confirm(t);
  }

  stop(publishLog: PublishLog, t: number): void {
    for (const gaps of this.#byPublisher.get(publishLog) ?? []) gaps.stop(t);
  }

  /** Every pooled gap that could be the queue's longest, listed or not. Call after `finish`. */
  pooled(queue: string): Stall[] {
    const gaps = this.#all.get(`null\n${queue}`);
    return gaps ? [...gaps.longest.values(), ...gaps.widest.values(), ...gaps.unended] : [];
  }

  watches(queue: string): readonly Watch[] {
    return this.#all.get(`null\n${queue}`)?.watches ?? [];
  }

  finish(t: number): void {
    for (const publishLog of this.#byPublisher.keys()) if (publishLog.stoppedAt === undefined) this.stop(publishLog, t);
    this.#byPublisher.clear();
    for (const gaps of this.#all.values()) gaps.cutShort();
  }

  /** Those that a result shows. Call after `finish`. */
  get listed(): Stall[] {
    const listed = ({ longest, everyMs, watched }: Gaps): Stall[] =>
      [...longest.values()].filter(
        ({ step, verb, ended, from, to }) =>
          (verb in FAULTS && (watched.has(step) || !ended)) ||
          this.timeline.watchedBetween(from, to) > everyMs + NOTABLE_MS,
      );
    return [...this.#all.values()].flatMap(listed).sort((a, b) => a.step - b.step);
  }
}
