import { EnvironmentError, messageOf } from '../base/errors.js';
import { hold, settleAll, waitWhileMoving } from '../base/wait.js';
import { connect } from '../clients/connect.js';
import type { Address, ClientSession } from '../clients/driver.js';
import type { QueueState } from '../history/events.js';
import type { Endpoint } from '../scenario/endpoint.js';
import type { Queue } from '../scenario/labels.js';
import { identified, receive } from './consuming.js';
import type { Workload } from './workload.js';

const END_OF_STREAM = 'quorum-lab: end of stream';
const END_OF_LINK = 'quorum-lab: end of link ';
/** After a long cut, TCP may wait about as long again before it resends. */
const LINK_MS = 150_000;
const MARK_EVERY_MS = 500;
const LULL_MS = 30;
const COUNT_EVERY_MS = 1000;

export interface Drained {
  readonly state: QueueState;
  readonly reason?: string;
}

/** A link to the second site: where a message enters it, and the queue that it leads to. */
export interface Crossing extends Address {
  readonly endpoint: Endpoint;
  readonly vhost: string;
  /** The queue that a shovel reads. */
  readonly from?: string;
  readonly to: string;
}

export interface DrainSource {
  readonly queue: Queue;
  readonly endpoint: Endpoint;
  /** For a stream that is to be read by the stream protocol: each node's address for that. */
  readonly streamPeers?: readonly Endpoint[] | undefined;
}

export interface DrainPlan {
  readonly crossings?: readonly Crossing[];
  readonly queues: readonly DrainSource[];
  /** The live count of each queue that can be counted. */
  depths(): Promise<ReadonlyMap<string, number>>;
  /** Messages can move from one queue to another, and be in neither for a moment. */
  readonly mayMove: boolean;
  /** How long a queue that still holds messages may deliver none. */
  readonly silenceMs: number;
  readonly signal: AbortSignal;
}

/** Reads one queue, on the only connection that is open to it. */
class Reader {
  deliveries = 0;
  /** The broker's error. */
  failure: string | undefined;
  /** A failure that need not be the queue's: its node could not be reached, or the lab's client broke. */
  obstacle: string | undefined;
  isAtEnd = false;
  /** Why a stream has not taken the message that marks its end. */
  refusal: string | undefined;
  /** The ids of the links' last messages that it has had. */
  readonly marks = new Set<string>();
  #session: ClientSession | undefined;
  #writer: ClientSession | undefined;

  constructor(
    private readonly workload: Workload,
    readonly queue: Queue,
  ) {}

  async open({ endpoint, streamPeers: peers }: DrainSource, signal: AbortSignal): Promise<void> {
    const { history, owners } = this.workload;
    const { label, name, vhost, type } = this.queue;
    const client = this.workload.nextClient();
    const isStream = type === 'stream';
    history.record({ type: 'consumer', client, step: null, queue: label, via: endpoint.name });
    try {
      const owner = owners.get(label);
      const entry = peers?.find((each) => each.name === endpoint.name) ?? endpoint;
      const options = { name: 'drain', vhost, signal, ...(peers && { peers, source: name }) };
      this.#session = owner?.isOpen ? owner : await connect(entry, options);
    } catch (error) {
      this.obstacle = messageOf(error);
      return;
    }
    const session = this.#session;
    history.record({ type: 'connected', client, node: session.node });
    void session.ended.then((reason) => {
      if (!this.#session) return;
      if (session.isOwnError) this.obstacle ??= `the lab's own client failed: ${reason}`;
      else this.failure ??= reason;
    });
    try {
      await session.subscribe({ queue: name, prefetch: 1000, autoAck: false, isStream }, (delivery) => {
        if (delivery.id.startsWith(END_OF_LINK)) {
          this.marks.add(delivery.id);
          session.settle(delivery.tag, 'ack');
          return;
        }
        this.deliveries++;
        const ack = (): boolean => session.settle(delivery.tag, 'ack');
        if (
          delivery.metadata &&
          this.workload.tracers.take({ reader: client, queue: label, isLast: true }, delivery, ack)
        )
          return;
        if (isStream && delivery.id === END_OF_STREAM) this.isAtEnd = true;
        else
          receive(
            this.workload,
            { client, session, autoAck: false, vhost },
            identified(this.workload, delivery),
            'ack',
          );
      });
    } catch (error) {
      this.failure = messageOf(error);
      return;
    }
    if (isStream) await this.#markEnd(endpoint, signal);
  }

  /**
   * Reading empties no stream, so a last message marks its end. It goes on a connection of its own, since the broker
   * stops reading the acks of one that it blocks, and closes the channel of one that it refuses.
   */
  async #markEnd(endpoint: Endpoint, signal: AbortSignal): Promise<void> {
    const { name, vhost } = this.queue;
    try {
      this.#writer = await connect(endpoint, { name: 'drain', vhost, confirms: true, signal });
    } catch (error) {
      this.obstacle = messageOf(error);
      return;
    }
    const writer = this.#writer;
    const refuse = (why: string): void => {
      if (this.refusal !== undefined) this.refusal = why;
    };
    this.refusal = 'a publish to it got no answer';
    writer.onBlocked = (reason) => refuse(`a publish to it was blocked: ${reason}`);
    void writer.ended.then((reason) => refuse(`a publish to it failed: ${reason}`));
    const marker = { exchange: '', routingKey: name, messageId: END_OF_STREAM, durable: true, mandatory: false };
    writer.publish(marker, Buffer.from(END_OF_STREAM), (outcome) => {
      this.refusal = outcome === 'confirmed' ? undefined : `a publish to it was ${outcome}`;
    });
  }

  async close(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    if (this.refusal !== undefined) this.#writer?.destroy('closed by the lab');
    await Promise.all([session?.close(), this.#writer?.close()]);
  }
}

/**
 * No queue counts what is on its way between the sites. A link keeps the order, so it is empty once a last message has
 * come through. That is sent again and again, since a link may drop it.
 */
async function awaitCrossing(
  crossing: Crossing,
  messageId: string,
  reader: Reader,
  { depths, signal }: DrainPlan,
): Promise<void> {
  const { endpoint, vhost, exchange, routingKey, from, to } = crossing;
  const session = await connect(endpoint, { name: 'drain', vhost, signal });
  const isThrough = async (): Promise<boolean> => {
    if (reader.marks.has(messageId) || (reader.failure ?? reader.obstacle) !== undefined) return true;
    // In a full queue it would push a message out.
    if (from !== undefined && (await depths()).get(from)) return false;
    const mark = { exchange, routingKey, messageId, durable: true, mandatory: false };
    if (session.isOpen) session.publish(mark, Buffer.from(messageId), () => {});
    return false;
  };
  try {
    const waiting = { progress: (): number => reader.deliveries, quietMs: LINK_MS, every: MARK_EVERY_MS, signal };
    if (!(await waitWhileMoving(isThrough, waiting)))
      throw new EnvironmentError(`the link to ${to} delivered nothing for ${LINK_MS / 1000} s`);
  } finally {
    await session.close();
  }
}

/** A count that is taken while messages still arrive proves nothing, and takes CPU from their delivery. */
async function awaitLull(progress: () => number, signal: AbortSignal): Promise<void> {
  const until = performance.now() + COUNT_EVERY_MS;
  let before: number;
  do {
    before = progress();
    await hold(LULL_MS, signal);
  } while (progress() !== before && performance.now() < until);
}

/**
 * Reads all the queues at once, acking everything, until the broker itself counts none left in any. All at once,
 * because messages may still be moving from one to another.
 */
export async function drain(workload: Workload, plan: DrainPlan): Promise<Map<string, Drained>> {
  const { silenceMs, signal, crossings = [] } = plan;
  const readers = plan.queues.map(({ queue }) => new Reader(workload, queue));
  const readingsNeeded = plan.mayMove ? 2 : 1;
  let depths: ReadonlyMap<string, number> = new Map();
  let emptyReadings = 0;
  const progress = (): number => readers.reduce((sum, reader) => sum + reader.deliveries, 0);
  const isEmpty = ({ queue, isAtEnd }: Reader): boolean =>
    queue.type === 'stream' ? isAtEnd : depths.get(queue.label) === 0;
  const isOver = async (some: readonly Reader[]): Promise<boolean> => {
    await awaitLull(progress, signal);
    const before = progress();
    depths = await plan.depths();
    const isStill =
      progress() === before && some.every((reader) => reader.failure ?? reader.obstacle ?? isEmpty(reader));
    emptyReadings = isStill ? emptyReadings + 1 : 0;
    return emptyReadings >= readingsNeeded;
  };

  try {
    const readerOf = (label: string): Reader => readers.find(({ queue }) => queue.label === label) as Reader;
    const read = async (end: 'from' | 'to' | undefined): Promise<Reader[]> => {
      const endOf = (label: string): typeof end =>
        (['from', 'to'] as const).find((side) => crossings.some((each) => each[side] === label));
      const own = plan.queues.filter(({ queue }) => endOf(queue.label) === end);
      await Promise.all(own.map((source) => readerOf(source.queue.label).open(source, signal)));
      return own.map(({ queue }) => readerOf(queue.label));
    };
    const empty = async (some: readonly Reader[]): Promise<void> => {
      emptyReadings = 0;
      await waitWhileMoving(() => isOver(some), { progress, quietMs: silenceMs, every: 100, signal });
    };
    const unlinked = await read(undefined);
    if (crossings.length > 0) {
      // A link's last message also reaches its exchange's other queues, where it must push nothing out.
      await empty(unlinked);
      await read('to');
      await settleAll(
        crossings.map((each, index) => awaitCrossing(each, END_OF_LINK + index, readerOf(each.to), plan)),
      );
      await read('from');
    }
    await empty(readers);
    return new Map(
      readers.map((reader): [string, Drained] => {
        const { label, type } = reader.queue;
        const left = depths.get(label);
        if (reader.obstacle !== undefined) return [label, { state: 'unknown', reason: reader.obstacle }];
        if (reader.failure !== undefined) return [label, { state: 'unreadable', reason: reader.failure }];
        if (isEmpty(reader)) return [label, { state: 'present' }];
        if (reader.refusal !== undefined) return [label, { state: 'unwritable', reason: reader.refusal }];
        if (left === undefined && type !== 'stream')
          return [label, { state: 'unknown', reason: 'it could not be counted' }];
        const holds = left === undefined ? 'before its end' : `with ${left} left in it`;
        return [label, { state: 'unreadable', reason: `it fell silent for ${silenceMs / 1000} s ${holds}` }];
      }),
    );
  } finally {
    await Promise.all(readers.map((reader) => reader.close()));
  }
}
