import type { WireEventOf } from '../../history/wire.js';
import type { Try } from './service-log.js';

/** All the deliveries of one id from one queue. */
export interface Receipt {
  readonly queue: string;
  readonly id: string;
  readonly firstAt: number;
  /** When the latest came, and when it was settled. */
  readonly at: number;
  readonly settledAt: number;
  readonly reply: Delivery['reply'];
  readonly isOwed: boolean;
  readonly isFlagged: boolean;
  readonly wasAcked: boolean;
  /** It was acked while the lab was not ending the service, and has not come out of that queue again. */
  isDone: boolean;
  /** How often it was requeued or rejected, and when first. */
  readonly putOff: number;
  readonly firstPutOffAt: number;
  /** Another consumer has got it since. */
  wentToOther: boolean;
}

export interface Delivery extends Pick<WireEventOf<'delivered'>, 'reply' | 'heldMs'> {
  readonly at: number;
  /** How long it had held the message to which it last replied on that queue, by the end of this one. */
  readonly otherHeldMs: number;
}

/** What a service was delivered from the scenario's queues, and what it published with those messages' ids. */
export class Deliveries {
  /** By id, and then by queue. */
  readonly receipts = new Map<string, Map<string, Receipt>>();
  /** By queue: those that were neither redeliveries nor dead letters, in the order of their replies. */
  readonly fresh = new Map<string, Delivery[]>();
  /** When it first got each message that it later got again. */
  readonly receivedTwice: number[] = [];
  /** By queue. */
  readonly lastAcked = new Map<string, Receipt>();
  firstPutOffAt = Number.POSITIVE_INFINITY;
  readonly #lastHeldMs = new Map<string, number>();
  readonly #tries = new Map<string, Try[]>();

  has(id: string): boolean {
    return this.receipts.has(id);
  }

  receiptOf(queue: string, id: string): Receipt | undefined {
    return this.receipts.get(id)?.get(queue);
  }

  /** The publishes that have this id, or hold it. */
  triesWith(id: string): readonly Try[] {
    return this.#tries.get(id) ?? [];
  }

  published(id: string, attempt: Try): void {
    if (!this.#tries.get(id)?.push(attempt)) this.#tries.set(id, [attempt]);
  }

  /** Returns undefined for old news: a connection that hung says only much later that it held a message. */
  take(queue: string, event: WireEventOf<'delivered'> & { t: number }): Receipt | undefined {
    const { id, redelivered, reply, heldMs, deaths, t } = event;
    const [at, isOwed] = [t - heldMs, reply === 'ack' || reply === 'never'];
    const other = this.receiptOf(queue, id);
    if (!this.fresh.has(queue)) this.fresh.set(queue, []);
    if (!redelivered && !deaths)
      this.fresh.get(queue)?.push({ at, reply, heldMs, otherHeldMs: this.#lastHeldMs.get(queue) ?? 0 });
    if (reply !== 'never') this.#lastHeldMs.set(queue, heldMs);
    if (other?.isOwed && isOwed && (redelivered || other.isFlagged)) this.receivedTwice.push(Math.min(at, other.at));
    if (other && other.at > at && reply === 'never') return undefined;
    const [firstAt, wasAcked] = [Math.min(at, other?.firstAt ?? at), other?.wasAcked || reply === 'ack'];
    const receipt = {
      queue,
      id,
      firstAt,
      at,
      settledAt: t,
      reply,
      isOwed,
      isFlagged: redelivered,
      wasAcked,
      isDone: false,
      putOff: (other?.putOff ?? 0) + Number(!isOwed),
      firstPutOffAt: Math.min(other?.firstPutOffAt ?? Infinity, isOwed ? Infinity : t),
      wentToOther: false,
    };
    this.firstPutOffAt = Math.min(this.firstPutOffAt, receipt.firstPutOffAt);
    if (reply === 'ack') this.lastAcked.set(queue, receipt);
    this.receipts.set(id, (this.receipts.get(id) ?? new Map()).set(queue, receipt));
    return receipt;
  }

  /** Somebody was delivered this message, so the broker may not have heard an earlier ack. */
  cameOut(queue: string, id: string, isOther: boolean): void {
    const receipt = this.receiptOf(queue, id);
    if (receipt) receipt.isDone = false;
    if (receipt && isOther) receipt.wentToOther = true;
  }
}
