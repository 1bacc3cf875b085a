import { Column } from './column.js';
import type { Hop, Routes } from './routes.js';

/** Its latest delivery here was rejected, which the broker may or may not have heard. */
export const REJECTED = 1;
/** A delivery carried the broker's `redelivered` flag. */
export const FLAGGED = 2;
/** A consumer that de-duplicates acked it without applying it. */
export const SKIPPED = 4;
/** As a dead letter of this queue, it may have been routed to any of `possible`. */
const ROUTE_UNKNOWN = 8;
/** It was delivered with an automatic ack. */
export const AUTO_ACKED = 16;
/** As a dead letter of this queue, it had no route to the queue that `deadLetter` names. */
export const UNROUTED = 32;
/** A user's own consumer said that it had processed it. */
export const REPORTED = 64;

/** What is known of one copy in one queue. Each column has a value for every message of the publisher. */
export class QueueCopy {
  readonly deliveries = new Column(Uint32Array);
  readonly processings = new Column(Uint32Array);
  readonly flags = new Column(Uint8Array);
  /** How often it had left this queue before its latest delivery here. */
  readonly round = new Column(Uint32Array);
  /** Deliveries that began a later round, and so repeat nothing. */
  readonly returns = new Column(Uint32Array);
  /** How often it is known to have been dead-lettered from here. */
  readonly deaths = new Column(Uint32Array);
  /** The same, if its latest reject was heard. */
  readonly rejects = new Column(Uint32Array);
  /** When it was last rejected. */
  readonly rejectedAt = new Column(Float32Array);
  readonly shovelledIn = new Column(Uint32Array);
  readonly shovelledOut = new Column(Uint32Array);
  /**
   * The same copy in the queues that dead-letter into this one. One that `deadLetter` names owes it every dead letter, and
   * any other those that are marked as routed here.
   */
  readonly feeders = new Map<QueueCopy, Column | 'always'>();
  readonly possible = new Set<QueueCopy>();
  /** The acks that were surely each of another message with this id. Only a user's own program's messages have it. */
  readonly distinctAcks = new Column(Uint32Array);
  /** The one connection of all its acks so far, or else 0. */
  readonly #ackedOn = new Column(Uint32Array);

  constructor(
    readonly queue: string,
    readonly isOrigin: boolean,
  ) {}

  /** An ack that the broker never heard brings its message again, with the flag, and on another connection. */
  noteAck(seq: number, redelivered: boolean, connection = 0): void {
    const isFirst = this.distinctAcks.get(seq) === 0;
    const isSameConnection = connection !== 0 && this.#ackedOn.get(seq) === connection;
    this.#ackedOn.set(seq, isFirst || isSameConnection ? connection : 0);
    if (isFirst || isSameConnection || !redelivered) this.distinctAcks.increment(seq);
  }

  /** How often it was dead-lettered or rejected. */
  discards(seq: number): number {
    return Math.max(this.deaths.get(seq), this.flags.has(seq, REJECTED) ? this.rejects.get(seq) : 0);
  }

  departures(seq: number): number {
    return this.discards(seq) + this.shovelledOut.get(seq);
  }

  /** How often other queues have dead-lettered it to this one. */
  deadLetters(seq: number): number {
    let sum = 0;
    for (const [feeder, routed] of this.feeders)
      if (routed === 'always' || routed.get(seq)) sum += feeder.discards(seq);
    return sum;
  }

  /** How often it is known to have come into this queue: what one queue discards, its dead-letter queue owes. */
  arrivals(seq: number): number {
    const owed = Number(this.isOrigin) + this.shovelledIn.get(seq) + this.deadLetters(seq);
    const seen = this.deliveries.get(seq) > 0 ? this.round.get(seq) + 1 : 0;
    return Math.max(owed, seen, this.deaths.get(seq));
  }

  /** It left as a dead letter for some of the `possible` queues, or for none, and turned up in none of them. */
  isUntraced(seq: number): boolean {
    return (
      this.flags.has(seq, ROUTE_UNKNOWN) &&
      this.discards(seq) > 0 &&
      [...this.possible].every((inQueue) => inQueue.arrivals(seq) === 0)
    );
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
  readonly byQueue = new Map<string, QueueCopy>();

  constructor(
    readonly origin: string,
    private readonly routes: Routes,
  ) {
    this.in(origin);
  }

  in(queue: string): QueueCopy {
    let inQueue = this.byQueue.get(queue);
    if (!inQueue) {
      inQueue = new QueueCopy(queue, queue === this.origin);
      this.byQueue.set(queue, inQueue);
      const next = this.routes.deadLetterOf(queue);
      if (next !== undefined) this.in(next).feeders.set(inQueue, 'always');
    }
    return inQueue;
  }

  /** Notes where the broker routes the copy as a dead letter of this queue, now or `since`. `firstKey` is the publisher's. */
  routeDeadLetter(from: QueueCopy, seq: number, firstKey: string, since?: number): void {
    const { certain, possible } = this.routes.deadLettersOf(from.queue, this.#keyIn(from, seq, firstKey), since);
    const named = this.routes.deadLetteringOf(from.queue) && this.routes.deadLetterOf(from.queue);
    if (named !== undefined && ![...certain, ...possible].includes(named)) from.flags.mark(seq, UNROUTED);
    if (possible.length > 0) from.flags.mark(seq, ROUTE_UNKNOWN);
    for (const queue of possible) from.possible.add(this.in(queue));
    for (const queue of certain) this.#owe(this.in(queue), from, seq);
  }

  /** A dead letter that came straight to this queue was also routed to each queue that has the same bindings. */
  routeWithSiblings(from: QueueCopy, queue: string, seq: number): void {
    for (const other of from.possible)
      if (other.queue !== queue && this.routes.isAlwaysWith(from.queue, queue, other.queue))
        this.#owe(other, from, seq);
  }

  #owe({ feeders }: QueueCopy, from: QueueCopy, seq: number): void {
    const routed = feeders.get(from) ?? new Column(Uint8Array);
    feeders.set(from, routed);
    if (routed !== 'always') routed.set(seq, 1);
  }

  /** It was rejected in this queue, and is neither owed to another queue as a dead letter nor was seen as one. */
  isDeadEnd(from: QueueCopy, seq: number): boolean {
    if (from.discards(seq) <= from.deaths.get(seq)) return false;
    for (const next of this.byQueue.values()) {
      const routed = next.feeders.get(from);
      if (routed === 'always' || routed?.get(seq) || (from.possible.has(next) && next.arrivals(seq) > 0)) return false;
    }
    return true;
  }

  /** A dead letter keeps its routing key, unless the queue that it leaves sets another. */
  #keyIn(inQueue: QueueCopy, seq: number, firstKey: string, passed: readonly QueueCopy[] = [inQueue]): string {
    const feeder = [...inQueue.feeders.keys()].find((each) => each.discards(seq) > 0 && !passed.includes(each));
    if (!feeder) return firstKey;
    return (
      this.routes.deadLetteringOf(feeder.queue)?.routingKey ?? this.#keyIn(feeder, seq, firstKey, [...passed, feeder])
    );
  }

  /** How the copy could have come to the queue from one that still holds it, with no delivery on the way. */
  wayTo(
    queue: string,
    seq: number,
    isOpen: (hop: Hop) => boolean,
    isStart = (inQueue: QueueCopy): boolean => inQueue.holds(seq),
  ): readonly Hop[] | undefined {
    return [...this.byQueue.values()]
      .filter(isStart)
      .map((inQueue) => this.routes.pathsFrom(inQueue.queue, isOpen).get(queue))
      .find((way) => way !== undefined);
  }

  move(seq: number, way: readonly Hop[]): void {
    for (const { from, to, by, alongside = [] } of way) {
      const left = this.in(from);
      if (by === 'deadLetter') left.deaths.set(seq, left.discards(seq) + 1);
      else {
        left.shovelledOut.increment(seq);
        for (const queue of [to, ...alongside]) this.in(queue).shovelledIn.increment(seq);
      }
    }
  }
}
