import { crc32 } from 'node:zlib';
import type { ClientSession, Envelope, PublishOutcome, ReceivedMessage } from '../clients/driver.js';
import { comparable } from '../clients/identity.js';
import { messageId } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import type { StepOf } from '../scenario/steps.js';
import { withId } from '../scenario/variables.js';
import { type ClientContext, type ClientRoute, ReconnectingClient } from './reconnecting-client.js';

/** RabbitMQ's direct reply-to, which needs no queue, and so none that a fault could take away. */
const REPLIES = { queue: 'amq.rabbitmq.reply-to', prefetch: 0, autoAck: true, isStream: false };

/** How messages travel, and the queues that they are owed to. */
export interface Destination {
  readonly vhost: string;
  readonly exchange: string;
  readonly routingKey: string;
  readonly queues: readonly string[];
}

function headersOf(headers: object, id: string): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(headers).map(([key, value]) => [key, typeof value === 'string' ? withId(value, id) : value]),
  );
}

/** One connection's worth of publishing. It keeps its own table of what is in flight: the library's can wait for ever. */
export class Publisher {
  readonly client: number;
  readonly idPrefix: string | undefined;
  readonly connection: ReconnectingClient;
  /** Answers so far, which show that the broker is still working. */
  answers = 0;
  readonly #envelope: Omit<Envelope, 'messageId'>;
  #next = 0;
  /** Messages that are to be sent as fast as the window allows. */
  #backlog = 0;
  #isStopped = false;
  /** The time of each unanswered message's last try. Minus infinity if its session is gone. */
  readonly #unanswered = new Map<number, number>();
  /** Tries on the open session that have no answer. */
  #inFlight = 0;
  #retryTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: ClientContext,
    private readonly step: StepOf<'publish'>,
    destination: Destination,
    route: ClientRoute,
  ) {
    const { persistent, mandatory, priority, expiration, contentType, replyTo } = step.args;
    this.#envelope = {
      exchange: destination.exchange,
      routingKey: destination.routingKey,
      durable: persistent,
      mandatory,
      ...(contentType !== undefined && { contentType }),
      ...(replyTo && { replyTo: REPLIES.queue }),
      ...(priority !== undefined && { priority }),
      ...(expiration !== undefined && { expiration: String(Math.round(milliseconds(expiration))) }),
    };
    this.client = context.nextClient();
    this.idPrefix = context.feedsService ? context.identities.newPrefix() : undefined;
    this.connection = new ReconnectingClient(context, {
      client: this.client,
      route,
      vhost: destination.vhost,
      confirms: step.args.confirms,
      heartbeat: step.args.heartbeat,
      session: { target: destination, mqttVersion: step.args.mqttVersion, isNamed: step.args.dedupe },
      opened: (session) => this.#opened(session),
      lost: () => this.#lost(),
    });
  }

  get pending(): number {
    return this.#inFlight;
  }

  get isFinished(): boolean {
    return this.#backlog === 0 && this.#unanswered.size === 0;
  }

  #seqOf(id: string): number {
    return Number(id.slice((this.idPrefix ?? `${this.client}.`).length));
  }

  #opened(session: ClientSession): Promise<void> | undefined {
    session.onReturned = (id) => this.#answered(this.#seqOf(id), 'returned');
    // The broker takes a channel's frames in order, so the first publish need not wait for this answer.
    const subscribed = this.step.args.replyTo ? session.subscribe(REPLIES, (reply) => this.#replied(reply)) : undefined;
    this.#retry();
    this.#pump();
    return subscribed;
  }

  #replied({ correlationId = '' }: ReceivedMessage): void {
    const seq = this.#seqOf(correlationId);
    if (seq >= 0 && seq < this.#next && correlationId === messageId(this.client, seq, this.idPrefix))
      this.context.history.record({ type: 'replied', client: this.client, seq });
  }

  #lost(): void {
    this.#inFlight = 0;
    if (this.step.args.retry === undefined) this.#unanswered.clear();
    for (const seq of this.#unanswered.keys()) this.#unanswered.set(seq, Number.NEGATIVE_INFINITY);
  }

  /** Starts the retries, if there are any, and sends `count` messages as fast as they are answered. */
  begin(count: number): void {
    const { retry } = this.step.args;
    if (retry !== undefined) this.#retryTimer = setInterval(() => this.#retry(), milliseconds(retry) / 4);
    this.#backlog = count;
    this.#pump();
  }

  /** One message is due now, whether or not the earlier ones were answered. */
  tick(): void {
    const { client } = this;
    if (!this.connection.session?.isOpen)
      this.context.history.record({ type: 'refused', client, seq: this.#next++, why: 'unsent' });
    else if (this.#inFlight >= this.step.args.inFlight) this.skip(1, 'full');
    else this.#send(this.connection.session, this.#next++);
  }

  skip(ticks: number, why: 'full' | 'late'): void {
    this.context.history.record({ type: 'skipped', client: this.client, ticks, why });
  }

  #pump(): void {
    for (const { session } = this.connection; this.#backlog > 0 && session?.isOpen; this.#backlog--) {
      if (this.#inFlight >= this.step.args.inFlight) return;
      this.#send(session, this.#next++);
    }
  }

  #retry(): void {
    const { retry, inFlight } = this.step.args;
    const { session } = this.connection;
    if (retry === undefined || this.#isStopped) return;
    const overdue = this.context.history.now() - milliseconds(retry);
    for (const [seq, triedAt] of this.#unanswered) {
      if (!session?.isOpen || this.#inFlight >= inFlight) return;
      if (triedAt <= overdue) this.#send(session, seq);
    }
  }

  #send(session: ClientSession, seq: number): void {
    const { history, bodies } = this.context;
    const id = messageId(this.client, seq, this.idPrefix);
    const { size, body: sample, contentType, headers, replyTo } = this.step.args;
    const body = sample === undefined ? bodies.of(id, size) : Buffer.from(withId(sample, id));
    const sum = crc32(comparable({ body, contentType }));
    history.record({ type: 'sent', client: this.client, seq, node: session.node, sum });
    this.#unanswered.set(seq, history.now());
    this.#inFlight++;
    session.publish(
      // V8 takes ten times as long if the spread comes first.
      {
        messageId: id,
        seq,
        correlationId: replyTo ? id : undefined,
        headers: headers && headersOf(headers, id),
        ...this.#envelope,
      },
      body,
      (answer) => {
        if (session === this.connection.session) this.#inFlight--;
        this.#unanswered.delete(seq);
        this.#answered(seq, answer);
        this.#pump();
      },
    );
  }

  #answered(seq: number, answer: PublishOutcome): void {
    const { client } = this;
    this.answers++;
    const isRefusal = answer === 'nacked' || answer === 'returned';
    this.context.history.record(
      isRefusal ? { type: 'refused', client, seq, why: answer } : { type: answer, client, seq },
    );
  }

  /** Sends nothing more. The connection stays open, because a late confirm still counts. */
  stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    clearInterval(this.#retryTimer);
    this.connection.stopRetrying();
    this.context.history.record({ type: 'stopped', client: this.client });
  }

  /** Records what could not be sent before the step's deadline. */
  giveUp(): void {
    const count = this.#backlog;
    if (count <= 0) return;
    this.context.history.record({ type: 'refused', client: this.client, seq: this.#next, why: 'unsent', count });
    this.#next += count;
    this.#backlog = 0;
  }
}
