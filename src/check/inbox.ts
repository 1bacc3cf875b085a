import { type EventOf, messageId } from '../history/events.js';
import { Column } from './column.js';
import type { Outbox } from './outbox.js';

const EXAMPLES = 10;
const MOST_CONNECTIONS = 2 ** 24;
const REJECTED = 1;
const FLAGGED = 2;

export interface Consumer {
  readonly queue: string;
  /** Null for the final drain. */
  readonly step: number | null;
  readonly startedAt: number;
  /** A user's own program, whose channels the lab cannot see. */
  readonly isForeign?: true;
  node: string;
  /** Counts the connections of all this queue's consumers. */
  connection: number;
  subscribed: boolean;
  hasSubscribed: boolean;
  /** Why it first lost its connection. */
  trouble?: string;
}

/** What came out of one queue of what one publisher sent. */
export class Receipts {
  readonly deliveries = new Column(Uint32Array);
  readonly processings = new Column(Uint32Array);
  readonly #flags = new Column(Uint8Array);
  /** The last first-time delivery from each publisher connection to each consumer connection. */
  readonly lastSeq = new Map<number, number>();

  note(seq: number, { reply, redelivered }: EventOf<'delivered'>): void {
    this.deliveries.increment(seq);
    if (reply === 'ack') this.processings.increment(seq);
    if (reply === 'reject') this.#flags.mark(seq, REJECTED);
    if (redelivered) this.#flags.mark(seq, FLAGGED);
  }

  wasRejected(seq: number): boolean {
    return this.#flags.has(seq, REJECTED);
  }

  wasFlagged(seq: number): boolean {
    return this.#flags.has(seq, FLAGGED);
  }
}

/** Counts something, and keeps its first few cases as evidence. */
export class Cases<Example> {
  count = 0;
  readonly first: Example[] = [];

  add(example: Example): void {
    if (this.count++ < EXAMPLES) this.first.push(example);
  }
}

/** Everything that was delivered from one queue. */
export class Inbox {
  readonly receipts = new Map<Outbox, Receipts>();
  readonly unexpected = new Cases<{ id: string; t: number; why: string }>();
  readonly overtaken = new Cases<{ id: string; after: string; t: number }>();
  /** Pairs of deliveries whose order RabbitMQ promises. */
  ordered = 0;
  connections = 0;
  /** Deliveries with no message id, which may be what a user's own publisher claimed. */
  anonymous = 0;

  constructor(readonly queue: string) {}

  /** Returns whether this is the message's first processing. */
  take(event: EventOf<'delivered'>, consumer: Consumer, outbox: Outbox, seq: number): boolean {
    let receipts = this.receipts.get(outbox);
    if (!receipts) {
      receipts = new Receipts();
      this.receipts.set(outbox, receipts);
    }
    if (receipts.deliveries.get(seq) === 0) this.#checkOrder(event, consumer, outbox, seq, receipts);
    receipts.note(seq, event);
    return event.reply === 'ack' && receipts.processings.get(seq) === 1;
  }

  /**
   * Order is promised from one publishing channel to one consuming channel, for messages that were neither sent twice,
   * dead-lettered nor requeued. A restarted classic queue flags all it holds, so the flag means a requeue only once the
   * queue has had another consumer.
   */
  #checkOrder(event: EventOf<'delivered'>, consumer: Consumer, outbox: Outbox, seq: number, receipts: Receipts): void {
    if (outbox.wasRetried(seq) || (event.redelivered && this.connections > 1)) return;
    if (!outbox.queues.includes(this.queue) || outbox.isForeign || consumer.isForeign) return;
    const pair = consumer.connection * MOST_CONNECTIONS + outbox.connectionOf(seq);
    const last = receipts.lastSeq.get(pair);
    receipts.lastSeq.set(pair, seq);
    if (last === undefined) return;
    this.ordered++;
    if (seq < last) this.overtaken.add({ id: event.id, after: messageId(outbox.client, last), t: event.t });
  }
}
