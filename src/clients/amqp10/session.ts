import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import rhea, { type AmqpError, type Connection, type EventContext, type Receiver, type Sender } from 'rhea';
import { messageOf } from '../../base/errors.js';
import type { Endpoint } from '../../scenario/endpoint.js';
import { BaseSession, HEARTBEAT_SECONDS } from '../base-session.js';
import {
  type Address,
  type ClientSession,
  connectionName,
  type Envelope,
  type PublishOutcome,
  type ReceivedMessage,
  type SessionOptions,
  type Subscription,
} from '../driver.js';
import { identify } from './message.js';

const SUBSCRIBE_MS = 30_000;
const SETTLE_MODE = { unsettled: 0, settled: 1 } as const;

/** RabbitMQ releases what it could not route, and rejects what a queue did not take. */
const OUTCOMES = { accepted: 'confirmed', released: 'returned', rejected: 'nacked' } as const;

type Answer = (outcome: PublishOutcome) => void;

/** RabbitMQ's addresses of version 2. */
function addressOf({ exchange, routingKey }: Address): string {
  const parts = exchange === '' ? ['queues', routingKey] : ['exchanges', exchange, ...(routingKey ? [routingKey] : [])];
  return `/${parts.map(encodeURIComponent).join('/')}`;
}

function wordsOf(error: Error | AmqpError | undefined): string {
  if (error && 'condition' in error) return `${error.condition}: ${error.description ?? ''}`.trim();
  return error ? messageOf(error) : 'the connection was closed';
}

/** One connection with one session and one link. */
export class Amqp10Session extends BaseSession implements ClientSession {
  readonly #connection: Connection;
  #socket: Socket | undefined;
  #sender: Sender | undefined;
  #receiver: Receiver | undefined;
  /** The publishes for which the broker has given no credit yet. */
  #waiting: [Envelope, Buffer, Answer][] = [];
  readonly #answers = new Map<number, Answer>();
  readonly #unsettled = new Map<number, NonNullable<EventContext['delivery']>>();

  private constructor({ name, host, port, username, password }: Endpoint, options: SessionOptions) {
    super(name, options);
    const dial = (_port: number, _host: string, _options: unknown, onConnect: () => void): Socket => {
      this.#socket = connect({ host, port, noDelay: true }, onConnect);
      return this.#socket;
    };
    const container = rhea.create_container({ id: connectionName(options.name) });
    // What the library throws while it decodes or encodes comes here.
    container.on('error', (error: Error) => this.broke(messageOf(error)));
    container.on('protocol_error', (error: Error) => this.broke(messageOf(error)));
    this.#connection = container.connect({
      ...{ host, port, username, password },
      hostname: `vhost:${options.vhost}`,
      reconnect: false,
      idle_time_out: (options.heartbeatSeconds ?? HEARTBEAT_SECONDS) * 1000,
      connection_details: () => ({ host, port, connect: dial }),
    });
    const closings = { connection: 'connection', session: 'channel', sender: 'channel', receiver: 'channel' } as const;
    for (const [part, what] of Object.entries(closings) as [keyof typeof closings, 'channel' | 'connection'][])
      this.#connection.on(`${part}_close`, (context: EventContext) =>
        this.refused(what, wordsOf(context[part]?.error)),
      );
    for (const event of ['disconnected', 'connection_error'])
      this.#connection.on(event, (context: EventContext) => {
        if (!context.connection?.error) this.destroy(wordsOf(context.error));
      });
  }

  static async open(endpoint: Endpoint, options: SessionOptions): Promise<Amqp10Session> {
    const session = new Amqp10Session(endpoint, options);
    await session.answerTo('AMQP 1.0 connection', once(session.#connection, 'connection_open'));
    if (options.target) await session.#attachSender(options.target);
    return session;
  }

  /** A link is refused by attaching and detaching it, so only credit shows that it stands. */
  async #attachSender(target: Address): Promise<void> {
    const sender = this.#connection.open_sender({
      name: connectionName(this.options.name),
      target: addressOf(target),
      snd_settle_mode: this.options.confirms ? SETTLE_MODE.unsettled : SETTLE_MODE.settled,
      treat_modified_as_released: false,
    } as object);
    this.#sender = sender.on('sendable', () => this.#send());
    for (const [event, outcome] of Object.entries(OUTCOMES)) {
      sender.on(event, ({ delivery }: EventContext) => {
        const answer = this.#answers.get(delivery?.id ?? -1);
        this.#answers.delete(delivery?.id ?? -1);
        answer?.(outcome);
      });
    }
    await this.answerTo('credit for the link', once(sender, 'sendable'));
  }

  publish(envelope: Envelope, body: Buffer, answer: Answer): void {
    this.#waiting.push([envelope, body, answer]);
    this.#send();
  }

  #send(): void {
    while (this.#waiting[0] && this.#sender?.sendable()) {
      const [envelope, body, answer] = this.#waiting.shift() as [Envelope, Buffer, Answer];
      const { messageId, durable, priority, expiration, contentType, headers } = envelope;
      const { id } = this.#sender.send({
        message_id: messageId,
        durable,
        body: rhea.message.data_section(body),
        ...(priority !== undefined && { priority }),
        ...(expiration !== undefined && { ttl: Number(expiration) }),
        ...(contentType !== undefined && { content_type: contentType }),
        ...(headers && { application_properties: headers }),
      });
      if (this.options.confirms) this.#answers.set(id, answer);
      else setImmediate(answer, 'written');
    }
  }

  async subscribe(
    { queue, prefetch, autoAck, isStream }: Subscription,
    deliver: (delivery: ReceivedMessage) => void,
  ): Promise<void> {
    const first = { 'rabbitmq:stream-offset-spec': rhea.types.wrap_described('first', 'rabbitmq:stream-offset-spec') };
    const receiver = this.#connection.open_receiver({
      source: { address: addressOf({ exchange: '', routingKey: queue }), ...(isStream && { filter: first }) },
      snd_settle_mode: autoAck ? SETTLE_MODE.settled : SETTLE_MODE.unsettled,
      autoaccept: false,
      // Credit comes back with each reply, so that it limits what is unanswered, as a prefetch does.
      credit_window: autoAck ? prefetch : 0,
    } as object);
    this.#receiver = receiver.on('message', ({ message, delivery }: EventContext) => {
      if (!message || !delivery) return;
      if (!autoAck) this.#unsettled.set(delivery.id, delivery);
      else delivery.update(true);
      deliver({
        ...identify(message),
        redelivered: !isStream && !message.first_acquirer,
        tag: delivery.id,
      });
    });
    if (!autoAck) receiver.add_credit(prefetch);
    await this.answerTo('answer to attach', once(receiver, 'receiver_open'), SUBSCRIBE_MS);
    // A link that is refused has no source, and its error follows.
    if (!receiver.source?.address) await this.answerTo('reason for the refusal', new Promise(() => {}));
  }

  settle(tag: number, reply: 'ack' | 'requeue' | 'reject'): boolean {
    const delivery = this.#unsettled.get(tag);
    if (!this.isOpen || !delivery) return false;
    this.#unsettled.delete(tag);
    if (reply === 'ack') delivery.accept();
    else if (reply === 'requeue') delivery.release();
    else delivery.reject();
    this.#receiver?.add_credit(1);
    return true;
  }

  protected sayGoodbye(): Promise<unknown> {
    this.#connection.close();
    return this.ended;
  }

  /** The library stops its timers when the socket reports an error. */
  protected cut(): void {
    this.#waiting = [];
    this.#socket?.destroy(new Error('closed by the lab'));
  }
}
