import { crc32 } from 'node:zlib';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { waitWhileMoving } from '../base/wait.js';
import type { ClientSession, ReceivedMessage } from '../clients/driver.js';
import { labelDeaths } from '../history/deaths.js';
import type { Reply } from '../history/events.js';
import { usualDeclarationOf } from '../scenario/declaration.js';
import { milliseconds } from '../scenario/duration.js';
import type { Queue } from '../scenario/labels.js';
import { PROTOCOLS } from '../scenario/protocols.js';
import type { StepOf } from '../scenario/steps.js';
import type { ScenarioBinding } from '../scenario/topology.js';
import { Bodies } from './bodies.js';
import { type ClientContext, type ClientRoute, ReconnectingClient } from './reconnecting-client.js';
import { Unacked } from './unacked.js';

const QUIET_MS = 15_000;

/** Where a protocol with no message id is spoken, the body tells the id. */
export function identified({ protocols }: ClientContext, delivery: ReceivedMessage): ReceivedMessage {
  const isInBody = delivery.id === '' && protocols.some((protocol) => PROTOCOLS[protocol].hasNoMessageId);
  return isInBody ? { ...delivery, id: Bodies.idIn(delivery.body) } : delivery;
}

/** Replies to a delivery and records it with the reply that was really given. */
export function receive(
  { history, labels, identities }: ClientContext,
  { client, session, autoAck, vhost }: { client: number; session: ClientSession; autoAck: boolean; vhost: string },
  delivery: ReceivedMessage,
  wanted: Reply,
): { id: string; reply: Reply } {
  const isGiven =
    wanted === 'never' || autoAck || session.settle(delivery.tag, wanted === 'duplicate' ? 'ack' : wanted);
  const reply = isGiven ? wanted : 'never';
  const { body, redelivered } = delivery;
  const id = identities.of(delivery.id, delivery.correlationId, () => body);
  const past = delivery.deaths && { deaths: labelDeaths(delivery.deaths, vhost, labels) };
  history.record({ type: 'delivered', client, id, sum: crc32(body), redelivered, reply, ...past });
  return { id, reply };
}

/** The consumers of one `consume` step: for each queue, one on each route. */
export class Consuming {
  readonly #connections = new Map<number, ReconnectingClient>();
  readonly #deliveries = new Map<string, number>();
  /** By client, those of its latest connection. */
  readonly #unacked = new Map<number, Unacked>();
  /** The clients whose subscription stands. */
  readonly #subscribed = new Set<number>();
  #isPrompt = false;
  #isClosed = false;

  constructor(
    private readonly context: ClientContext,
    private readonly step: StepOf<'consume'>,
    private readonly queues: readonly Queue[],
    routes: readonly ClientRoute[],
    private readonly clusterSize = 1,
    private readonly bindings: readonly ScenarioBinding[] = [],
  ) {
    for (const queue of queues) {
      this.#deliveries.set(queue.label, 0);
      // The consumers of a queue are one application, so they share what they have applied.
      const applied = step.args.dedupe ? new Set<string>() : undefined;
      for (const route of routes) this.#add(queue, route, applied);
    }
  }

  #add(queue: Queue, route: ClientRoute, applied: Set<string> | undefined): void {
    const { history, labels } = this.context;
    const {
      ackAfter,
      hold = 0,
      stayAfterCancel,
      autoAck,
      reply,
      heartbeat,
      mqttVersion,
      resume = 'first',
      count = Number.POSITIVE_INFINITY,
    } = this.step.args;
    const prefetch = Math.min(this.step.args.prefetch, count);
    const client = this.context.nextClient();
    history.record({ type: 'consumer', client, step: this.step.number, queue: queue.label, via: route.via });
    const position = { resume };
    const bindings = this.bindings
      .filter((binding) => queue.exclusive && binding.queue === queue.key)
      .map(({ exchange, routingKey, arguments: args = {} }) => ({
        exchange: labels.exchange(exchange, queue.vhost).name,
        routingKey,
        arguments: args,
      }));
    const opened = async (session: ClientSession): Promise<void> => {
      const unacked = new Unacked(history, client, session);
      this.#unacked.set(client, unacked);
      if (this.step.args.declare || queue.exclusive) await this.#declare(session, queue);
      await session.subscribe(
        {
          queue: queue.name,
          prefetch,
          autoAck,
          isStream: queue.type === 'stream',
          arguments: this.step.args.arguments,
          position,
          bindings,
          onCancel: stayAfterCancel ? () => this.#cancelled(client, 'broker') : undefined,
        },
        (arrived) => {
          const settle = (answer: 'ack' | 'reject'): unknown => autoAck || session.settle(arrived.tag, answer);
          const isLast = queue.type === 'stream';
          if (
            arrived.metadata &&
            this.context.tracers.take({ reader: client, queue: queue.label, isLast }, arrived, settle)
          )
            return;
          const delivery = identified(this.context, arrived);
          const received = (this.#deliveries.get(queue.label) ?? 0) + 1;
          this.#deliveries.set(queue.label, received);
          // What comes beyond the count is left unanswered, and goes back to the queue when the consumer disconnects.
          const usual = applied?.has(delivery.id) ? 'duplicate' : reply;
          const isSettled = autoAck || Boolean(delivery.isSettled);
          const isBeyond = received > count && !isSettled;
          const isHeld = !this.#isPrompt && unacked.held < hold;
          const isLate = !this.#isPrompt && ackAfter !== undefined && !isBeyond;
          const given = receive(
            this.context,
            { client, session, autoAck: isSettled, vhost: queue.vhost },
            delivery,
            isBeyond || isHeld || isLate ? 'never' : usual,
          );
          if (isHeld) unacked.add(delivery.tag, given.id);
          else if (isLate) unacked.add(delivery.tag, given.id, milliseconds(ackAfter));
          if (given.reply === 'ack') applied?.add(delivery.id);
        },
      );
      this.#subscribed.add(client);
      history.record({ type: 'subscribed', client, node: session.node });
    };
    this.#connections.set(
      client,
      new ReconnectingClient(this.context, {
        client,
        route,
        vhost: queue.vhost,
        confirms: false,
        heartbeat,
        session: { source: queue.name, ownsSource: queue.exclusive, mqttVersion },
        opened,
        lost: () => this.#subscribed.delete(client),
      }),
    );
  }

  #cancelled(client: number, by: 'broker' | 'client'): void {
    if (this.#subscribed.delete(client)) this.context.history.record({ type: 'cancelled', client, by });
  }

  async #declare(session: ClientSession, queue: Queue): Promise<void> {
    const { number: step, args } = this.step;
    const own = typeof args.declare === 'object' && Object.hasOwn(args.declare, queue.key) && args.declare[queue.key];
    await session
      .declareQueue?.({ ...usualDeclarationOf(queue, this.context.labels, this.clusterSize), ...own })
      .catch((error: unknown) => {
        this.context.history.record({ type: 'undeclared', step, queue: queue.label, reason: messageOf(error) });
        throw error;
      });
  }

  /** Returns once each consumer has tried to subscribe. With a count, once each queue has delivered that many. */
  async run(signal: AbortSignal): Promise<void> {
    const connections = [...this.#connections.values()];
    const tried = (): number => connections.filter(({ hasTried }) => hasTried).length;
    // A subscription to a queue with no majority hangs. That is for the checks to judge, so the steps go on.
    await waitWhileMoving(() => tried() === connections.length, { progress: tried, quietMs: 10_000, every: 5, signal });

    const { count } = this.step.args;
    if (count === undefined) return;
    const short = (): [string, number] | undefined => [...this.#deliveries].find(([, received]) => received < count);
    const progress = (): number =>
      [...this.#deliveries.values()].reduce((sum, received) => sum + Math.min(count, received), 0);
    const quietMs = QUIET_MS + milliseconds(this.step.args.ackAfter ?? '0s');
    const isOver = (): boolean => !short() && [...this.#unacked.values()].every(({ size }) => size === 0);
    await waitWhileMoving(isOver, { progress, quietMs, every: 5, signal });
    const [queue, received] = short() ?? [];
    await this.close(true);
    if (queue !== undefined)
      throw new EnvironmentError(`${queue} made ${received} of the ${count} deliveries that were awaited`);
  }

  /** An `end` step. A consumer that stays keeps its channel, and all that it has not acked. */
  async end(): Promise<void> {
    if (!this.step.args.stayAfterCancel) return this.close(true);
    const cancel = async ([client, connection]: [number, ReconnectingClient]): Promise<void> => {
      const { session } = connection;
      if (this.#subscribed.has(client)) await session?.cancel?.().catch((error) => session.destroy(messageOf(error)));
      if (session?.isOpen) this.#cancelled(client, 'client');
      connection.stopRetrying();
    };
    await Promise.all([...this.#connections].map(cancel));
  }

  /** An exclusive queue goes with its consumer, so that acks all that it has from now on. Returns such queues' labels. */
  catchUp(): string[] {
    const owned = this.#isClosed ? [] : this.queues.filter(({ exclusive }) => exclusive);
    this.#isPrompt = owned.length > 0;
    if (this.#isPrompt) for (const unacked of this.#unacked.values()) unacked.ackAll();
    return owned.map(({ label }) => label);
  }

  async close(isPolite: boolean): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    await Promise.all([...this.#connections.values()].map((connection) => connection.close(isPolite)));
    for (const client of this.#connections.keys()) this.context.history.record({ type: 'stopped', client });
  }
}
