// Each fault as a service lived through it, from its beginning until the next.

import type { EventOf } from '../../history/events.js';
import { FAULTS, type Fault } from '../../scenario/faults.js';

/** What a service did this soon before a fault shows that it was at work when the fault came. */
export const JUST_BEFORE_MS = 2000;

export type Work = 'published' | 'consumed';

export interface Span {
  readonly from: number;
  readonly to: number;
}

/** How one kind of work on one queue went on. */
export interface Pace {
  last: number;
  /** The longest pause, and when it ended. */
  longest: number;
  resumedAt: number;
  /** Those of over a second. */
  readonly pauses: Span[];
  /** Some of it began after the episode's last fault or repair. */
  isFresh: boolean;
}

export class Episode {
  readonly step: number | null;
  readonly fault: Fault;
  nodes: readonly string[];
  readonly begin: number;
  /** When the last fault or repair took effect. */
  settledAt = Number.POSITIVE_INFINITY;
  repairedAt: number | undefined;
  /** When the next fault began, or the lab ended the service. */
  end: number | undefined;
  hasLostConnection = false;
  reconnectedAt: number | undefined;
  hasCrashed = false;
  readonly paces: Record<Work, Map<string, Pace>> = { published: new Map(), consumed: new Map() };

  constructor(
    { step, fault, nodes, t }: EventOf<'begin'>,
    /** It published or consumed just before the fault or while it lasted, or was waiting for a confirm. */
    public wasAtWork: boolean,
  ) {
    [this.step, this.fault, this.nodes, this.begin] = [step, fault, nodes, t];
  }

  /** A further fault of the same step, or a repair. */
  begins({ fault, of, nodes, t }: EventOf<'begin'>): void {
    if (fault === this.fault) this.nodes = [...new Set([...this.nodes, ...nodes])];
    this.settledAt = Number.POSITIVE_INFINITY;
    if (!FAULTS[fault].harms && (of ?? this.step) === this.step) this.repairedAt ??= t;
    for (const paces of Object.values(this.paces)) for (const pace of paces.values()) pace.isFresh = false;
  }

  /** A message that was sent or delivered at `startedAt` has been taken or settled now. */
  progress(work: Work, queue: string, startedAt: number, t: number): void {
    if (this.end !== undefined || startedAt < this.begin) return;
    const pace = this.paces[work].get(queue) ?? {
      last: this.begin,
      longest: 0,
      resumedAt: t,
      pauses: [],
      isFresh: false,
    };
    this.paces[work].set(queue, pace);
    if (t - pace.last > pace.longest) [pace.longest, pace.resumedAt] = [t - pace.last, t];
    if (t - pace.last > 1000) pace.pauses.push({ from: pace.last, to: t });
    pace.last = t;
    pace.isFresh ||= startedAt > this.settledAt;
  }

  /** The longest pause on any of these queues. Null if one had none of that work after the repair. */
  pauseOf(work: Work, queues: readonly string[]): number | null {
    const paces = queues.map((queue) => this.paces[work].get(queue));
    return paces.every((pace) => pace?.isFresh)
      ? Math.round(Math.max(...paces.map((pace) => pace?.longest ?? 0)))
      : null;
  }

  /** Until when a message that goes missing is put down to this fault. */
  overAt(roles: Readonly<Record<Work, readonly string[]>>): number {
    const paces = (['published', 'consumed'] as const).flatMap((work) =>
      roles[work].map((queue) => this.paces[work].get(queue)),
    );
    const end = this.end ?? Number.POSITIVE_INFINITY;
    if (!paces.every((pace) => pace?.isFresh)) return end;
    // A node that has just been started is still booting, and a pause of under a second may be mere jitter.
    const resumed = paces.map((pace) => (pace && pace.longest > 1000 ? pace.resumedAt : 0));
    return Math.min(end, Math.max(this.settledAt + 1000, ...resumed));
  }
}
