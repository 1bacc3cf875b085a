import { Column } from './column.js';
import type { Hop, Routes } from './routes.js';

/** Its latest stay ended in a reject, which the broker may or may not have heard. */
export const REJECTED = 1;
/** A delivery carried the broker's `redelivered` flag. */
export const FLAGGED = 2;
/** A consumer that de-duplicates acked it without applying it. */
export const SKIPPED = 4;

/** What is known of a copy in one queue. Each column has a value for every message of the publisher. */
export class Stay {
  readonly deliveries = new Column(Uint32Array);
  readonly processings = new Column(Uint32Array);
  readonly flags = new Column(Uint8Array);
  /** How often it had left this queue before its latest delivery here. */
  readonly round = new Column(Uint32Array);
  /** Deliveries that began a later round, and so repeat nothing. */
  readonly returns = new Column(Uint32Array);
  /** How often it is known to have been dead-lettered from here. */
  readonly deaths = new Column(Uint32Array);
  readonly shovelledIn = new Column(Uint32Array);
  readonly shovelledOut = new Column(Uint32Array);
  /** The stays in the queues that dead-letter into this one. */
  readonly feeders: Stay[] = [];

  constructor(
    readonly queue: string,
    readonly isOrigin: boolean,
  ) {}

  /** How often it was dead-lettered or rejected. */
  discards(seq: number): number {
    const rejected = this.flags.has(seq, REJECTED) ? this.round.get(seq) + 1 - this.shovelledOut.get(seq) : 0;
    return Math.max(this.deaths.get(seq), rejected);
  }

  departures(seq: number): number {
    return this.discards(seq) + this.shovelledOut.get(seq);
  }

  /** How often it is known to have come into this queue: what one queue discards, its dead-letter queue owes. */
  arrivals(seq: number): number {
    let owed = Number(this.isOrigin) + this.shovelledIn.get(seq);
    for (const feeder of this.feeders) owed += feeder.discards(seq);
    const seen = this.deliveries.get(seq) > 0 ? this.round.get(seq) + 1 : 0;
    return Math.max(owed, seen, this.deaths.get(seq));
  }

  isAcked(seq: number): boolean {
    return this.processings.get(seq) > 0 || this.flags.has(seq, SKIPPED);
  }

  /** It has come into this queue more often than it has left, and nobody has acked it. */
  holds(seq: number): boolean {
    return !this.isAcked(seq) && this.arrivals(seq) > this.departures(seq);
  }
}

/** The copy of each of a publisher's messages that an exchange put into one queue, wherever it went from there. */
export class Copy {
  readonly stays = new Map<string, Stay>();

  constructor(
    readonly origin: string,
    private readonly routes: Routes,
  ) {
    this.in(origin);
  }

  in(queue: string): Stay {
    let stay = this.stays.get(queue);
    if (!stay) {
      stay = new Stay(queue, queue === this.origin);
      this.stays.set(queue, stay);
      const next = this.routes.deadLetterOf(queue);
      if (next !== undefined) this.in(next).feeders.push(stay);
    }
    return stay;
  }

  /** How the copy could have come to the queue from one that still holds it, with no delivery on the way. */
  wayTo(queue: string, seq: number, isOpen: (hop: Hop) => boolean): readonly Hop[] | undefined {
    return [...this.stays.values()]
      .filter((stay) => stay.holds(seq))
      .map((stay) => this.routes.pathsFrom(stay.queue, isOpen).get(queue))
      .find((way) => way !== undefined);
  }

  move(seq: number, way: readonly Hop[]): void {
    for (const { from, to, by } of way) {
      const left = this.in(from);
      if (by === 'deadLetter') left.deaths.set(seq, left.discards(seq) + 1);
      else {
        left.shovelledOut.increment(seq);
        this.in(to).shovelledIn.increment(seq);
      }
    }
  }
}
