import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { type AsyncMessage, type Channel, Connection } from 'rabbitmq-client';
import { codeOf, EnvironmentError, messageOf } from '../../base/errors.js';
import { withDeadline } from '../../base/wait.js';
import { type Metadata, tracerIn } from '../../history/tracers.js';
import { BALANCER, type Endpoint, LOOPBACK } from '../../scenario/endpoint.js';
import {
  type ClientSession,
  connectionName,
  type Envelope,
  type PublishOutcome,
  type ReceivedMessage,
  type SessionOptions,
  type Subscription,
} from '../driver.js';
import { isBrokersError } from '../refusal.js';
import { BatchedWrites } from './batched-writes.js';
import { deathsIn } from './deaths.js';
import { overhearNode } from './greeting.js';

const CONNECT_MS = 10_000;
const REQUEST_MS = 30_000;
const CLOSE_MS = 5000;
/** A broker that is sent a thousand handshakes at once answers too few of them in time. */
const HANDSHAKES_AT_ONCE = 32;
/** By the node's port, so that a silent node holds up no other's clients. */
const handshakes = new Map<number, LimitFunction>();

/** The codes of what the library's codec throws. It gives some errors none, unlike those of a socket or the broker. */
const CODEC_ERRORS = [
  undefined,
  'CODEC',
  'FRAME_ERROR',
  'UNEXPECTED_FRAME',
  'ERR_OUT_OF_RANGE',
  'ERR_BUFFER_OUT_OF_BOUNDS',
];

/** The library has decoded plain text and JSON: see `comparable`. */
function bodyOf({ body, contentType }: AsyncMessage): Buffer {
  if (Buffer.isBuffer(body)) return body;
  return Buffer.from(contentType === 'application/json' ? JSON.stringify(body) : body);
}

const PROPERTIES = [
  ...['durable', 'contentType', 'contentEncoding', 'priority', 'correlationId', 'replyTo'],
  ...['expiration', 'timestamp', 'type', 'userId', 'appId'],
];

function metadataOf(message: AsyncMessage): Metadata {
  const { exchange = '', routingKey = '', headers = {} } = message;
  const properties = Object.entries(message).filter(
    ([name, value]) => PROPERTIES.includes(name) && value !== undefined,
  );
  return { exchange, routingKey, properties: Object.fromEntries(properties), headers };
}

/**
 * One connection to one node, with one channel, thrown away after any failure. The library's own publishers and
 * consumers would falsify a history: they reconnect, retry, and re-declare a lost queue as an empty one.
 */
export class Session implements ClientSession {
  node: string;
  readonly ended: Promise<string>;
  closed: 'channel' | 'connection' | undefined;
  isOwnError = false;
  onBlocked: (reason: string | undefined) => void = () => {};
  onReturned: (id: string) => void = () => {};
  readonly #connection: Connection;
  readonly #confirms: boolean;
  readonly #requestMs: number;
  readonly #signal: AbortSignal | undefined;
  /** Returns whose ack is still to come, by message id. */
  readonly #returns = new Map<string, number>();
  readonly #writes = new BatchedWrites();
  #channel!: Channel;
  #consumerTag: string | undefined;
  #onCancel: (() => void) | undefined;
  #reason: string | undefined;
  #isClosing = false;
  #end!: (reason: string) => void;

  private constructor(
    endpoint: Endpoint,
    { name, vhost, confirms = false, heartbeatSeconds, signal, requestMs = REQUEST_MS }: SessionOptions,
  ) {
    this.node = endpoint.name;
    this.#confirms = confirms;
    this.#signal = signal;
    this.#requestMs = requestMs;
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
    this.#connection = this.#writes.of(
      () =>
        new Connection({
          hostname: endpoint.host,
          port: endpoint.port,
          username: endpoint.username,
          password: endpoint.password,
          vhost,
          connectionName: connectionName(name),
          connectionTimeout: CONNECT_MS,
          frameMax: 131_072,
          noDelay: true,
          ...(heartbeatSeconds !== undefined && { heartbeat: heartbeatSeconds }),
        }),
    );
    // Left alone, the connection would reconnect for ever.
    this.#connection.on('error', (error) => this.destroy(this.#fail(error)));
    this.#connection.on('connection.blocked', (reason) => this.onBlocked(reason));
    this.#connection.on('connection.unblocked', () => this.onBlocked(undefined));
  }

  static open(endpoint: Endpoint, options: SessionOptions): Promise<Session> {
    const inTurn = handshakes.get(endpoint.port) ?? pLimit(HANDSHAKES_AT_ONCE);
    handshakes.set(endpoint.port, inTurn);
    return inTurn(() => Session.#connect(endpoint, options));
  }

  static async #connect(endpoint: Endpoint, options: SessionOptions): Promise<Session> {
    options.signal?.throwIfAborted();
    const heard = (node = BALANCER): void => {
      session.node = node;
    };
    const relay = endpoint.name === BALANCER ? await overhearNode(endpoint, heard) : undefined;
    const session = new Session(relay ? { ...endpoint, host: LOOPBACK, port: relay.port } : endpoint, options);
    void session.ended.then(() => relay?.close());
    try {
      await withDeadline(session.#openChannel(), { what: 'AMQP connection', ms: CONNECT_MS, signal: options.signal });
      return session;
    } catch (error) {
      const reason = session.#reason ?? messageOf(error);
      session.destroy(reason);
      options.signal?.throwIfAborted();
      throw new EnvironmentError(`${endpoint.name}: ${reason}`);
    }
  }

  /** Opens a session, lends it to `work`, and closes it. */
  static async with<T>(
    endpoint: Endpoint,
    options: SessionOptions,
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    const session = await Session.open(endpoint, options);
    try {
      return await work(session);
    } finally {
      await session.close();
    }
  }

  async #openChannel(): Promise<void> {
    this.#channel = await this.#connection.acquire();
    // Destroying from inside this listener would leave the library's reconnect timer running.
    this.#channel.on('close', () => this.#isClosing || setImmediate(() => this.destroy('the channel was closed')));
    this.#channel.on('basic.cancel', () => {
      this.#consumerTag = undefined;
      if (this.#onCancel) this.#onCancel();
      else this.destroy('the broker cancelled the consumer');
    });
    this.#channel.on('basic.return', ({ messageId = '' }) => {
      if (this.#confirms) this.#returns.set(messageId, (this.#returns.get(messageId) ?? 0) + 1);
      else this.onReturned(messageId);
    });
    if (this.#confirms) await this.#channel.confirmSelect();
  }

  /** Keeps the first reason for the session's end, and returns it. */
  #fail(error: unknown): string {
    if (this.#reason === undefined && isBrokersError(error)) {
      this.closed = error.name === 'AMQPConnectionError' ? 'connection' : 'channel';
    }
    if (this.#reason === undefined) this.isOwnError = CODEC_ERRORS.includes(codeOf(error));
    this.#reason ??= messageOf(error);
    return this.#reason;
  }

  get isOpen(): boolean {
    return this.#reason === undefined && this.#channel.active;
  }

  /** Call only while `isOpen`: afterwards the library cannot tell "never sent" from "sent, then closed". */
  publish(envelope: Envelope, body: Buffer, answer: (outcome: PublishOutcome) => void): void {
    const reject = (error: unknown): void => {
      // Any other error is the channel's or the connection's, and says nothing about this message.
      if (codeOf(error) === 'NACK') setImmediate(answer, 'nacked');
      else {
        this.#fail(error);
        if (!this.#isClosing) setImmediate(() => this.destroy(messageOf(error)));
      }
    };
    // The library reports the ack of an unroutable publish first, and its return one turn later.
    const resolve = (): unknown =>
      setImmediate(() => answer(this.#takeReturn(envelope.messageId) ? 'returned' : 'confirmed'));
    // Without confirms a message counts as written at once, so it must not wait in the lab.
    if (this.#confirms) this.#writes.hold(body.length);
    this.#channel.basicPublish(envelope, body).then(this.#confirms ? resolve : () => answer('written'), reject);
  }

  #takeReturn(id: string): boolean {
    const count = this.#returns.get(id) ?? 0;
    if (count > 1) this.#returns.set(id, count - 1);
    else this.#returns.delete(id);
    return count > 0;
  }

  async subscribe(
    { queue, prefetch, autoAck, isStream, arguments: args, bindings = [], onCancel }: Subscription,
    deliver: (delivery: ReceivedMessage) => void,
  ): Promise<void> {
    const take = (message: AsyncMessage): void => {
      const { messageId = '', correlationId, redelivered, deliveryTag } = message;
      const deaths = deathsIn(message.headers);
      deliver({
        id: messageId,
        correlationId,
        body: bodyOf(message),
        redelivered,
        tag: deliveryTag,
        ...(deaths && { deaths }),
        ...(tracerIn(messageId) && { metadata: metadataOf(message) }),
      });
    };
    this.#onCancel = onCancel;
    for (const binding of bindings) await this.bind(true, { ...binding, queue });
    if (!autoAck) await this.#request('basic.qos', this.#channel.basicQos({ prefetchCount: prefetch }));
    const params = { queue, noAck: autoAck, arguments: { ...(isStream && { 'x-stream-offset': 'first' }), ...args } };
    this.#consumerTag = (await this.#request('basic.consume', this.#channel.basicConsume(params, take))).consumerTag;
  }

  async cancel(): Promise<void> {
    const tag = this.#consumerTag;
    this.#consumerTag = undefined;
    if (tag === undefined) return;
    await this.#request('basic.cancel', this.#channel.basicCancel(tag));
    // Deliveries that came before the cancel's answer are handed over one turn later.
    await nextTurn();
  }

  settle(tag: number, reply: 'ack' | 'requeue' | 'reject'): boolean {
    if (!this.isOpen) return false;
    if (reply === 'ack') this.#channel.basicAck({ deliveryTag: tag });
    else this.#channel.basicNack({ deliveryTag: tag, requeue: reply === 'requeue' });
    return true;
  }

  /** The least that a broker can be asked to do and answer. */
  async ping(): Promise<void> {
    await this.#request('basic.qos', this.#channel.basicQos({ prefetchCount: 1 }));
  }

  async declareQueue(queue: { queue: string; durable: boolean; exclusive: boolean; arguments: object }): Promise<void> {
    await this.#request('queue.declare', this.#channel.queueDeclare(queue));
  }

  async requireQueue(queue: string): Promise<void> {
    await this.#request('queue.declare', this.#channel.queueDeclare({ queue, passive: true }));
  }

  /** Returns how many messages the broker says that it held. */
  async deleteQueue(queue: string): Promise<number> {
    return (await this.#request('queue.delete', this.#channel.queueDelete({ queue }))).messageCount;
  }

  async deleteExchange(exchange: string): Promise<void> {
    await this.#request('exchange.delete', this.#channel.exchangeDelete({ exchange }));
  }

  async declareExchange(exchange: {
    exchange: string;
    autoDelete: boolean;
    type: string;
    durable: boolean;
    arguments: object;
  }): Promise<void> {
    await this.#request('exchange.declare', this.#channel.exchangeDeclare(exchange));
  }

  async bind(
    isBound: boolean,
    binding: { exchange: string; queue: string; routingKey: string; arguments: object },
  ): Promise<void> {
    if (isBound) await this.#request('queue.bind', this.#channel.queueBind(binding));
    else await this.#request('queue.unbind', this.#channel.queueUnbind(binding));
  }

  /** A request that timed out may still happen, so the session does not outlive one. */
  async #request<T>(method: string, call: Promise<T>): Promise<T> {
    try {
      return await withDeadline(call, { what: `answer to ${method}`, ms: this.#requestMs, signal: this.#signal });
    } catch (error) {
      if (codeOf(error) === undefined) this.destroy(messageOf(error));
      else if (!this.#channel.active) this.#fail(error);
      throw error;
    }
  }

  async close(): Promise<void> {
    const politely = async (): Promise<void> => {
      if (this.#consumerTag !== undefined) {
        await this.#channel.basicCancel(this.#consumerTag);
        // Deliveries that came before the cancel's answer are handed over one turn later.
        await nextTurn();
      }
      this.#reason ??= 'closed by the lab';
      this.#isClosing = true;
      await this.#channel.close();
      await this.#connection.close();
    };
    if (this.isOpen) await withDeadline(politely(), { what: 'goodbye', ms: CLOSE_MS }).catch(() => undefined);
    this.destroy('closed by the lab');
  }

  destroy(reason: string): void {
    this.#reason ??= reason;
    this.#connection.unsafeDestroy();
    this.#end(this.#reason);
  }
}
