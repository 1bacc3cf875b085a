import type { EventOf, Leadership } from '../history/events.js';
import type { Election } from './result.js';

export interface LeaderReport extends Leadership {
  readonly source: 'log' | 'poll';
  readonly t: number;
}

/** Who has said that it leads each quorum queue, and in which term. */
export class Leaders {
  readonly elections: Election[] = [];
  lastPoll: EventOf<'survey'> | undefined;
  /** As read just before the step that elections are counted from. */
  before: Readonly<Record<string, Leadership>> = {};
  readonly #current = new Map<string, Leadership>();
  /** Reports since then, each with the time it was first heard. */
  #since = new Map<string, LeaderReport[]>();

  poll(event: EventOf<'survey'>): void {
    this.lastPoll = event;
    for (const [queue, leader] of Object.entries(event.leaders))
      this.report(queue, { ...leader, t: event.t, source: 'poll' });
  }

  report(queue: string, report: LeaderReport): void {
    const heard = this.#since.get(queue) ?? [];
    if (!heard.some(({ term }) => term === report.term)) this.#since.set(queue, [...heard, report]);
    const current = this.#current.get(queue);
    if (current && report.term <= current.term) return;
    this.#current.set(queue, report);
    if (current) {
      this.elections.push({
        queue,
        from: current.node,
        to: report.node,
        fromTerm: current.term,
        toTerm: report.term,
        at: report.t,
      });
    }
  }

  /** A queue that is declared again starts again from term 1. */
  restart(queue: string): void {
    const leader = leaderIn(this.lastPoll?.leaders ?? {}, queue);
    if (leader) this.#current.set(queue, leader);
  }

  /** The terms of a queue that was deleted say nothing of the next one of its name. */
  forget(queue: string): void {
    this.#current.delete(queue);
  }

  watchFromNow(): void {
    const polled = Object.entries(this.lastPoll?.leaders ?? {});
    const latest = (queue: string, leader: Leadership): Leadership => {
      const { node, term } = this.#current.get(queue) ?? leader;
      return term > leader.term ? { node, term } : leader;
    };
    this.before = Object.fromEntries(polled.map(([queue, leader]) => [queue, latest(queue, leader)]));
    this.#since = new Map();
  }

  since(queue: string): readonly LeaderReport[] {
    return this.#since.get(queue) ?? [];
  }
}

export function leaderIn(leaders: Readonly<Record<string, Leadership>>, queue: string): Leadership | undefined {
  return Object.hasOwn(leaders, queue) ? leaders[queue] : undefined;
}
