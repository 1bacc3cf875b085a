import type { Deaths, EventOf } from '../history/events.js';
import { Copy, FLAGGED, type QueueCopy, REJECTED, SKIPPED } from './copy.js';
import type { PublishLog } from './publish-log.js';
import type { Hop, Routes } from './routes.js';

export interface CopyDelivery extends Pick<EventOf<'delivered'>, 'redelivered' | 'reply' | 't'> {
  readonly queue: string;
  readonly deaths: Deaths | undefined;
  /** Whether `deaths` tells its past. A user's program, a stream and some protocols need not show it. */
  readonly isTraced: boolean;
}

/** The copy that a dead letter is, and its deaths in each queue since it became that copy. */
interface DeadLetter {
  readonly copy: Copy;
  readonly counts: ReadonlyMap<string, number>;
}

/** Follows each copy of one publisher's messages, and works out which copy each delivery was. */
export class Copies {
  /** By the queue that each began in. No queue owes those that began outside `to`. */
  readonly byOrigin = new Map<string, Copy>();
  readonly #mixed = new Set<string>();
  /** The queues in which a repeat of one copy may have been taken for another. */
  readonly mayHideLoss = new Set<string>();
  #origins: readonly string[] | undefined;

  constructor(
    readonly publishLog: PublishLog,
    readonly routes: Routes,
    /** Whether the queue can dead-letter a message with no reject that the lab would see. */
    private readonly deadLettersUnseen: (queue: string) => boolean,
  ) {
    for (const queue of publishLog.queues) this.#copyFrom(queue);
  }

  #copyFrom(origin: string): Copy {
    let copy = this.byOrigin.get(origin);
    if (!copy) {
      copy = new Copy(origin, this.routes);
      this.byOrigin.set(origin, copy);
    }
    return copy;
  }

  /** Returns the copy that it took the delivery for. */
  take(seq: number, delivery: CopyDelivery): QueueCopy {
    const { queue, deaths, isTraced, redelivered, reply } = delivery;
    // A shovel leaves no trace in a message, so where there is one the way must be worked out too.
    const isExact = isTraced && !this.routes.hasShovels;
    const dead = deaths && this.#deadLetter(seq, delivery, deaths);
    const copy = dead?.copy ?? this.#identify(seq, queue, delivery);
    const inQueue = copy.in(queue);
    if (dead) this.#noteDeaths(dead, seq, delivery, isExact);
    const wasDelivered = inQueue.deliveries.get(seq) > 0;
    if (!isExact && !(redelivered && wasDelivered)) this.#bring(copy, queue, seq, delivery);

    const round = isExact ? (dead?.counts.get(queue) ?? 0) : Math.max(0, inQueue.arrivals(seq) - 1);
    const before = inQueue.round.get(seq);
    if (round > before && wasDelivered) inQueue.returns.increment(seq);
    if (round > before) inQueue.round.set(seq, round);
    if (round >= before) this.#noteReply(inQueue, seq, delivery, round > before);
    if (reply === 'reject') {
      inQueue.rejectedAt.set(seq, delivery.t);
      this.#route(copy, queue, seq);
    }
    inQueue.deliveries.increment(seq);
    if (reply === 'ack') inQueue.processings.increment(seq);
    if (reply === 'duplicate' && this.#isProcessed(queue, seq)) inQueue.flags.mark(seq, SKIPPED);
    if (redelivered) inQueue.flags.mark(seq, FLAGGED);
    return inQueue;
  }

  /** Whether the copy was rejected, and no binding can take it on. Behind a shovel its key may not be known. */
  hasNoRoute(inQueue: QueueCopy, seq: number): boolean {
    if (inQueue.isUntraced(seq) || !this.#isKeyKnown(inQueue.queue)) return false;
    return [...this.byOrigin.values()].some(
      (copy) => copy.byQueue.get(inQueue.queue) === inQueue && copy.isDeadEnd(inQueue, seq),
    );
  }

  /** A shovel may give a message another key. */
  #isKeyKnown(queue: string): boolean {
    return !this.routes.isFedByShovel(queue) || Boolean(this.routes.deadLetteringOf(queue)?.routingKey);
  }

  #noteDeaths({ copy, counts }: DeadLetter, seq: number, delivery: CopyDelivery, isExact: boolean): void {
    for (const [left, count] of counts) {
      const { deaths, flags } = copy.in(left);
      if (count <= deaths.get(seq)) continue;
      if (!isExact) this.#bring(copy, left, seq, delivery);
      deaths.set(seq, count);
      if (!flags.has(seq, REJECTED)) this.#route(copy, left, seq, this.publishLog.sentAt(seq));
    }
    // Only after a single death do the headers say which queue it came from.
    const [only] = counts;
    if (isExact && counts.size === 1 && only?.[1] === 1) copy.routeWithSiblings(copy.in(only[0]), delivery.queue, seq);
  }

  /** If a rejected copy comes again in the same round, then the broker never heard the reject. */
  #noteReply(
    { flags, queue, rejects, round, shovelledOut }: QueueCopy,
    seq: number,
    { reply, redelivered }: CopyDelivery,
    isNewRound: boolean,
  ): void {
    if (reply === 'reject') {
      flags.mark(seq, REJECTED);
      rejects.set(seq, Math.max(1, round.get(seq) + 1 - shovelledOut.get(seq)));
    }
    if (reply === 'reject' || !flags.has(seq, REJECTED)) return;
    // A publisher's retry or a shovel's can put it there twice, and then this may be the other one.
    const mayBeDuplicate = !isNewRound && (this.publishLog.wasRetried(seq) || this.routes.hasShovels);
    if (!mayBeDuplicate || redelivered) flags.unmark(seq, REJECTED);
    if (!mayBeDuplicate || !redelivered) return;
    for (const each of this.routes.downstreamOf(queue)) this.#mixed.add(each);
    for (const next of this.routes.pathsFrom(queue).keys()) this.mayHideLoss.add(next);
  }

  #route(copy: Copy, from: string, seq: number, since?: number): void {
    if (!this.#isKeyKnown(from)) return;
    copy.routeDeadLetter(copy.in(from), seq, this.routes.keyOf(this.publishLog.step.args, copy.origin), since);
  }

  /**
   * The queues of copies that no header tells apart, so that all are counted, but perhaps as each other. That is so
   * wherever a message can come behind a shovel in two ways.
   */
  mixed(): Set<string> {
    const { routes, publishLog } = this;
    if (!routes.hasShovels) return this.#mixed;
    const origins = routes.originsOf(publishLog.step.args, publishLog.queues);
    const reached = [...new Set(origins.flatMap((origin) => routes.downstreamOf(origin)))];
    const hops = reached.flatMap((queue) => routes.hopsFrom(queue));
    const isCycle = ({ from, to }: Hop): boolean => origins.length === 1 && routes.downstreamOf(to).includes(from);
    const waysInto = (queue: string): number =>
      Number(origins.includes(queue)) + hops.filter((hop) => hop.to === queue && !isCycle(hop)).length;
    const isNearShovel = (queue: string): boolean =>
      hops.some(
        ({ from, to, by }) =>
          by === 'shovel' && (routes.downstreamOf(to).includes(queue) || routes.downstreamOf(queue).includes(from)),
      );
    const meetings = reached.filter((queue) => waysInto(queue) > 1 && isNearShovel(queue));
    const involved = origins.filter((origin) => routes.downstreamOf(origin).some((queue) => meetings.includes(queue)));
    return new Set([...this.#mixed, ...involved.flatMap((origin) => routes.downstreamOf(origin))]);
  }

  #isProcessed(queue: string, seq: number): boolean {
    return [...this.byOrigin.values()].some(({ byQueue }) => byQueue.get(queue)?.processings.get(seq));
  }

  /** The hops that the delivery's headers need not show. On RabbitMQ 4, the first death after a shovel begins them afresh. */
  #unseenHops({ isTraced, deaths }: CopyDelivery): (hop: Hop) => boolean {
    const isWholePast = isTraced && !(deaths?.first && this.routes.isFedByShovel(deaths.first));
    return ({ by }) => by === 'shovel' || !isWholePast;
  }

  #bring(copy: Copy, queue: string, seq: number, delivery: CopyDelivery): void {
    const inQueue = copy.in(queue);
    // With no death in its headers, it is not the dead letter that a reject has promised.
    const isOther = delivery.isTraced && !delivery.deaths && !inQueue.isOrigin && inQueue.shovelledIn.get(seq) === 0;
    if (inQueue.holds(seq) && !isOther) return;
    const byShovel = ({ by }: Hop): boolean => by === 'shovel';
    // A shovel may have taken it before its ack was lost, and a consumer then had it too.
    const isUnexplained = (from: QueueCopy): boolean =>
      (isOther || inQueue.arrivals(seq) === 0) && from.arrivals(seq) > 0;
    const way = copy.wayTo(queue, seq, byShovel) ?? copy.wayTo(queue, seq, this.#unseenHops(delivery));
    const second = way ? undefined : copy.wayTo(queue, seq, byShovel, isUnexplained);
    copy.move(seq, way ?? second ?? []);
    const from = second?.[0]?.from;
    if (from === undefined || !copy.in(from).flags.has(seq, REJECTED)) return;
    copy.in(from).flags.unmark(seq, REJECTED);
    for (const next of this.routes.pathsFrom(from, ({ by }) => by === 'deadLetter').keys()) {
      this.#mixed.add(next);
      this.mayHideLoss.add(next);
    }
  }

  #deadLetter(seq: number, delivery: CopyDelivery, { first, counts }: Deaths): DeadLetter {
    const deaths = new Map(Object.entries(counts));
    const { queues, step } = this.publishLog;
    if (first !== null && this.#candidates(first, delivery).length > 0) {
      return { copy: this.#identify(seq, first, delivery), counts: deaths };
    }
    // `to` may name a queue that its messages reach only as dead letters, as behind a delay queue.
    const meant = queues.find(
      (queue) => (queue === delivery.queue || deaths.has(queue)) && !this.routes.isBound(step.args, queue),
    );
    if (meant === undefined) return { copy: this.#copyFrom(first ?? delivery.queue), counts: deaths };
    for (const { from } of (first !== null && this.routes.pathsFrom(first).get(meant)) || []) {
      deaths.set(from, Math.max(0, (deaths.get(from) ?? 0) - 1));
    }
    return { copy: this.#copyFrom(meant), counts: deaths };
  }

  /** The copies that can be in the queue with no death that the delivery shows. */
  #candidates(queue: string, delivery: CopyDelivery): Copy[] {
    const isOpen = this.#unseenHops(delivery);
    this.#origins ??= this.routes.originsOf(this.publishLog.step.args, this.publishLog.queues);
    return this.#origins
      .filter((origin) => origin === queue || this.routes.pathsFrom(origin, isOpen).has(queue))
      .map((origin) => this.#copyFrom(origin));
  }

  #identify(seq: number, queue: string, delivery: CopyDelivery): Copy {
    const { isTraced, deaths, redelivered } = delivery;
    if (isTraced && !this.routes.isFedByShovel(queue)) return this.#copyFrom(queue);
    const all = this.#candidates(queue, delivery);
    const hasDied = ({ byQueue }: Copy): boolean =>
      [...byQueue.values()].some((inQueue) => inQueue.deaths.get(seq) > 0);
    const isDeadLetterHere = (copy: Copy): boolean => copy.in(queue).deadLetters(seq) > 0;
    const candidates = all.filter((copy) => !isTraced || deaths || !(hasDied(copy) || isDeadLetterHere(copy)));
    if (candidates.length <= 1) return candidates[0] ?? all[0] ?? this.#copyFrom(queue);

    // A delivery that shows no death is more likely the copy that came directly, and a dead letter may yet show its own.
    if (!deaths) candidates.sort((a, b) => Number(b.origin === queue) - Number(a.origin === queue));
    const here = candidates.filter((copy) => copy.in(queue).holds(seq));
    const isUnseen = this.#unseenHops(delivery);
    const isOpen = (hop: Hop): boolean => isUnseen(hop) && (hop.by === 'shovel' || this.deadLettersUnseen(hop.from));
    const coming = candidates.filter((copy) => !here.includes(copy) && copy.wayTo(queue, seq, isOpen));
    const wasDelivered = (copy: Copy): boolean => copy.in(queue).deliveries.get(seq) > 0;
    const fresh = [...here.filter((copy) => !wasDelivered(copy)), ...coming];
    const repeated = here.filter(wasDelivered);
    const [chosen = candidates.find(wasDelivered) ?? this.#copyFrom(queue)] = redelivered
      ? [...repeated, ...fresh]
      : [...fresh, ...repeated];

    const mayBeRepeat = redelivered || this.publishLog.wasRetried(seq);
    const isRisky = mayBeRepeat && !wasDelivered(chosen) && candidates.some(wasDelivered);
    if (isRisky || deaths || here.length + coming.length > 1) {
      for (const each of candidates.flatMap(({ origin }) => this.routes.downstreamOf(origin))) {
        this.#mixed.add(each);
        if (isRisky || deaths) this.mayHideLoss.add(each);
      }
    }
    return chosen;
  }
}
