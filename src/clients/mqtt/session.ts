import { once } from 'node:events';
import { connect } from 'node:net';
import { type IPublishPacket, MqttClient } from 'mqtt';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import type { Endpoint } from '../../scenario/endpoint.js';
import { mqttClientOf } from '../../scenario/protocols.js';
import { BaseSession, HEARTBEAT_SECONDS } from '../base-session.js';
import {
  type ClientSession,
  connectionName,
  type Envelope,
  type PublishOutcome,
  type ReceivedMessage,
  type SessionOptions,
  type Subscription,
} from '../driver.js';

const NO_MATCHING_SUBSCRIBERS = 16;
const FIRST_ERROR = 128;
const MALFORMED_PACKET = 129;
const SUBSCRIBE_MS = 30_000;
const NEVER_EXPIRES = 0xffffffff;

/** RabbitMQ turns each slash into a dot. */
function topicOf(routingKey: string): string {
  return routingKey.replaceAll('.', '/');
}

/**
 * A publisher has a clean session. A consumer takes up a lasting one, and sends no SUBSCRIBE, since that would make a
 * lost queue anew, empty. One that owns its queue has a clean session, and subscribes each time.
 */
export class MqttSession extends BaseSession implements ClientSession {
  readonly #client: MqttClient;
  #hasSession = false;
  /** The packets that the broker has answered with "no matching subscribers". */
  readonly #unrouted = new Set<number | undefined>();
  #onSubscribed!: (deliver: (delivery: ReceivedMessage) => void) => void;
  /** Sends the PUBACK of the latest delivery. The library reads no further until then. */
  #acknowledge: (() => void) | undefined;

  private constructor({ name, host, port, username, password }: Endpoint, options: SessionOptions) {
    super(name, options);
    const { source, vhost, mqttVersion = '5', heartbeatSeconds = HEARTBEAT_SECONDS } = options;
    const isLasting = source !== undefined && !options.ownsSource;
    this.#client = new MqttClient(() => connect({ host, port, noDelay: true }), {
      clientId: source === undefined ? connectionName(options.name) : mqttClientOf(source),
      username: `${vhost}:${username}`,
      password,
      protocolVersion: mqttVersion === '5' ? 5 : 4,
      clean: !isLasting,
      keepalive: heartbeatSeconds,
      reconnectPeriod: 0,
      resubscribe: false,
      queueQoSZero: false,
      ...(isLasting && mqttVersion === '5' && { properties: { sessionExpiryInterval: NEVER_EXPIRES } }),
    });
    this.#client
      .on('error', (error) =>
        'code' in error && error.code === MALFORMED_PACKET
          ? this.broke(messageOf(error))
          : this.destroy(messageOf(error)),
      )
      .on('close', () => this.destroy('the connection was closed'))
      .on('disconnect', ({ reasonCode }) => this.refused('connection', `DISCONNECT with the reason code ${reasonCode}`))
      .on('packetreceive', (packet) => {
        if (packet.cmd === 'connack') this.#hasSession = packet.sessionPresent;
        if (packet.cmd === 'puback' && packet.reasonCode === NO_MATCHING_SUBSCRIBERS)
          this.#unrouted.add(packet.messageId);
      });
    // A lasting session delivers from the moment at which it connects.
    const subscribed = new Promise<(delivery: ReceivedMessage) => void>((resolve) => {
      this.#onSubscribed = resolve;
    });
    this.#client.handleMessage = (packet, done): void =>
      void subscribed.then((deliver) => this.#take(packet, done, deliver));
  }

  static async open(endpoint: Endpoint, options: SessionOptions): Promise<MqttSession> {
    const session = new MqttSession(endpoint, options);
    await session.answerTo('MQTT connection', once(session.#client as never, 'connect'));
    return session;
  }

  #take(
    { qos, payload, dup, messageId = 0 }: IPublishPacket,
    done: () => void,
    deliver: (delivery: ReceivedMessage) => void,
  ): void {
    this.#acknowledge = qos === 0 ? undefined : done;
    deliver({ id: '', body: Buffer.from(payload), redelivered: dup, tag: messageId, isSettled: qos === 0 });
    if (qos === 0) done();
  }

  /** MQTT 3.1.1 has no refusal, so what a queue does not take gets no answer. */
  publish({ routingKey }: Envelope, body: Buffer, answer: (outcome: PublishOutcome) => void): void {
    const qos = this.options.confirms ? 1 : 0;
    this.#client.publish(topicOf(routingKey), body, { qos }, (error, packet) => {
      if (!error) {
        const outcome = qos === 0 ? 'written' : this.#unrouted.delete(packet?.messageId) ? 'returned' : 'confirmed';
        // At QoS 0 the library answers from within the call.
        if (qos === 0) setImmediate(answer, outcome);
        else answer(outcome);
      } else if (packet?.cmd === 'puback' && (packet.reasonCode ?? 0) >= FIRST_ERROR) answer('nacked');
    });
  }

  async subscribe({ bindings = [] }: Subscription, deliver: (delivery: ReceivedMessage) => void): Promise<void> {
    if (!this.#hasSession && !this.options.ownsSource)
      throw new EnvironmentError('the broker no longer has the session');
    this.#onSubscribed(deliver);
    const filters = bindings.map(({ routingKey }) => topicOf(routingKey).replaceAll('*', '+'));
    if (filters.length > 0)
      await this.answerTo('SUBACK', this.#client.subscribeAsync(filters, { qos: 1 }), SUBSCRIBE_MS);
  }

  settle(): boolean {
    if (!this.isOpen) return false;
    const acknowledge = this.#acknowledge;
    this.#acknowledge = undefined;
    acknowledge?.();
    return true;
  }

  protected sayGoodbye(): Promise<unknown> {
    // The library would wait for the answer to every publish.
    return Object.keys(this.#client.outgoing).length > 0 ? Promise.resolve() : this.#client.endAsync();
  }

  protected cut(): void {
    this.#client.end(true);
    this.#client.stream.destroy();
  }
}
