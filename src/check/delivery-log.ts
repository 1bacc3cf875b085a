import type { EventOf } from '../history/events.js';
import { DEFAULT_PROTOCOL, PROTOCOLS } from '../scenario/protocols.js';
import type { Step } from '../scenario/steps.js';
import type { PublishLog } from './publish-log.js';

const EXAMPLES = 10;
const MOST_CONNECTIONS = 2 ** 24;

export interface Consumer {
  readonly queue: string;
  /** Null for the final drain. */
  readonly step: number | null;
  readonly startedAt: number;
  /** A user's own program, whose channels the lab cannot see. */
  readonly isExternal?: true;
  readonly autoAck?: boolean;
  /** Its deliveries do not show a dead letter's past. */
  readonly hidesDeaths?: boolean;
  /** It takes all that is on its way before it closes. */
  readonly closesCleanly?: boolean;
  /** MQTT delivers a transient message at QoS 0, which nobody acks. */
  readonly autoAcksTransient?: boolean;
  /** Where it begins to read a stream: `first`, `last`, `next`, an offset or a time. */
  readonly start?: unknown;
  /** It may ack a delivery some time after that came. */
  readonly acksLate?: boolean;
  /** How many deliveries of its present connection it has not answered. */
  unacked?: number;
  /** Its subscription has ended, and its channel is still open. */
  isCancelled?: boolean;
  /** The first time, if it ever has. */
  subscribedAt?: number;
  /** When it subscribed on its present connection, or until then, when it connected. Left out while it has none. */
  connectedAt?: number | undefined;
  deliveredAt?: number;
  /** When it last got a message through each node. */
  deliveredVia?: Map<string | undefined, number>;
  node: string;
  /** Counts the connections of all this queue's consumers. */
  connection: number;
  subscribed: boolean;
  /** Why it first lost its connection. */
  trouble?: string;
}

export function consumerOf(
  { step, queue, via, hidesDeaths, t }: EventOf<'consumer'>,
  written: Step | undefined,
): Consumer {
  const args = written?.verb === 'consume' ? written.args : undefined;
  const protocol = PROTOCOLS[args?.protocol ?? DEFAULT_PROTOCOL];
  return {
    queue,
    step,
    autoAck: args?.autoAck ?? false,
    acksLate: args?.ackAfter !== undefined || args?.hold !== undefined,
    autoAcksTransient: protocol.autoAcksTransient ?? false,
    start: args?.resume === 'next' ? 'next' : args?.arguments?.['x-stream-offset'],
    hidesDeaths: hidesDeaths ?? !protocol.showsDeaths,
    closesCleanly: protocol.closesCleanly ?? false,
    startedAt: t,
    node: via,
    connection: 0,
    subscribed: false,
  };
}

/** Counts something, and keeps its first few cases as evidence. */
export class Cases<Example> {
  count = 0;
  readonly first: Example[] = [];

  get isFull(): boolean {
    return this.count >= EXAMPLES;
  }

  add(example: Example): void {
    if (this.count++ < EXAMPLES) this.first.push(example);
  }
}

/** What is checked of every delivery from one queue: that it was published, and that it came in order. */
export class DeliveryLog {
  readonly unexpected = new Cases<{ id: string; t: number; why: string }>();
  readonly overtaken = new Cases<{ id: string; after: string; t: number }>();
  /** Pairs of deliveries whose order RabbitMQ promises. */
  ordered = 0;
  connections = 0;
  /** Deliveries with no message id, which may be what a user's own publisher says it sent. */
  anonymous = 0;

  /** Of each publisher's messages that came straight here, the latest that was delivered. */
  readonly furthest = new Map<PublishLog, number>();
  /** And the earliest that the final drain read, of those that were sent only once. */
  readonly firstDrained = new Map<PublishLog, number>();

  /** The last first-time delivery from each publisher connection to each consumer connection. */
  readonly #lastSeqs = new Map<PublishLog, Map<number, number>>();

  constructor(
    readonly queue: string,
    private readonly mayGetDeadLetters: () => boolean = () => false,
  ) {}

  noteReach(publishLog: PublishLog, seq: number, isDrain: boolean): void {
    if (seq > (this.furthest.get(publishLog) ?? -1)) this.furthest.set(publishLog, seq);
    if (isDrain && seq < (this.firstDrained.get(publishLog) ?? seq + 1) && !publishLog.wasRetried(seq))
      this.firstDrained.set(publishLog, seq);
  }

  /**
   * Takes a copy's first delivery. Order is promised from one publishing channel to one consuming channel, for messages
   * that were neither sent twice, dead-lettered nor requeued. A restarted classic queue flags all it holds, so the flag
   * means a requeue only once the queue has had another consumer.
   */
  checkOrder(event: EventOf<'delivered'>, consumer: Consumer, publishLog: PublishLog, seq: number): void {
    if (publishLog.wasRetried(seq) || event.deaths || (event.redelivered && this.connections > 1)) return;
    if (consumer.hidesDeaths && this.mayGetDeadLetters()) return;
    if (publishLog.isExternal || consumer.isExternal) return;
    const pair = consumer.connection * MOST_CONNECTIONS + publishLog.connectionOf(seq);
    const lastSeqs = this.#lastSeqs.get(publishLog) ?? new Map<number, number>();
    const last = lastSeqs.get(pair);
    this.#lastSeqs.set(publishLog, lastSeqs.set(pair, seq));
    if (last === undefined) return;
    this.ordered++;
    if (seq < last) this.overtaken.add({ id: event.id, after: publishLog.idOf(last), t: event.t });
  }
}
