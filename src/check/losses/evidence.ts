import type { Counters, DropReason, Event, EventOf } from '../../history/events.js';
import type { QueueType } from '../../rabbitmq/queue-type.js';

interface AutoAckCut {
  readonly t: number;
  /** Otherwise only transient messages were acked automatically. */
  readonly takesAll: boolean;
}

/** A run of one of RabbitMQ's tools that succeeded. */
export type ToolCall = Pick<EventOf<'ctl'>, 'node' | 'output' | 'each'>;

/** What a history says about why messages went missing. */
export class LossEvidence {
  /** The brokers' exits that no fault stands for. */
  readonly crashes: { readonly node: string; readonly t: number }[] = [];
  /** The nodes that logged a write which failed for want of space. */
  readonly outOfSpace = new Set<string>();
  readonly damage: EventOf<'damaged'>[] = [];
  readonly mirrored = new Set<string>();
  /** The queues that keep a dead letter until the next queue has confirmed it. */
  readonly atLeastOnce = new Set<string>();
  readonly everAtLeastOnce = new Set<string>();
  /** The nodes whose counters were read after the last step. */
  readonly countedAtEnd = new Set<string>();
  /** The `overflow` that each queue was given, whatever it makes of that. */
  readonly overflows = new Map<string, string>();
  /** By step: when it began and ended, and the calls of its tool. */
  readonly steps = new Map<number, { readonly begin: number; end: number; readonly calls: ToolCall[] }>();
  /** By queue: when a consumer with automatic acks lost its connection, and with it what was on the way. */
  readonly autoAckCuts = new Map<string, AutoAckCut[]>();
  /** The queues that a client other than the lab's reads with automatic acks. */
  readonly autoAckedUnseen = new Set<string>();
  /** The latest reading of each life of each broker. A restart begins the counters afresh. */
  readonly #counters = new Map<string, Counters>();
  #isEnding = false;

  take(event: Event): void {
    switch (event.type) {
      case 'crashed':
        this.crashes.push(event);
        break;
      case 'damaged':
        this.damage.push(event);
        break;
      case 'outOfSpace':
        this.outOfSpace.add(event.node);
        break;
      case 'settings':
        if (event.isMirrored) this.mirrored.add(event.queue);
        if (event.isAtLeastOnce) this.atLeastOnce.add(event.queue);
        else this.atLeastOnce.delete(event.queue);
        if (event.isAtLeastOnce) this.everAtLeastOnce.add(event.queue);
        if (event.overflow !== null) this.overflows.set(event.queue, event.overflow);
        break;
      case 'counters':
        this.#counters.set(`${event.node} ${event.counters.life}`, event.counters);
        if (this.#isEnding) this.countedAtEnd.add(event.node);
        break;
      case 'ending':
        this.#isEnding = true;
        break;
      case 'step':
        this.steps.set(event.step, { begin: event.t, end: Number.POSITIVE_INFINITY, calls: [] });
        break;
      case 'ctl':
        if (event.exitCode === 0) this.steps.get(event.step)?.calls.push(event);
        break;
      case 'stepDone':
        Object.assign(this.steps.get(event.step) ?? {}, { end: event.t });
        break;
      default:
    }
  }

  autoAckCut(queue: string, cut: AutoAckCut): void {
    this.autoAckCuts.set(queue, [...(this.autoAckCuts.get(queue) ?? []), cut]);
  }

  #sum(of: (counters: Counters) => number): number | undefined {
    return this.#counters.size === 0
      ? undefined
      : [...this.#counters.values()].reduce((sum, each) => sum + of(each), 0);
  }

  /** How many messages the brokers say that queues of this type let go for that reason. Undefined if none was asked. */
  dropped(type: QueueType, reason: DropReason, hasExchange = true): number | undefined {
    if (type === 'stream') return undefined;
    return this.#sum(
      ({ dropped, withoutExchange = dropped }) => (hasExchange ? dropped : withoutExchange)[type][reason],
    );
  }

  /** How many messages the brokers say that consumers rejected, without a requeue, in queues of this type. */
  rejected(type: QueueType): number | undefined {
    return type === 'stream' ? undefined : this.#sum(({ rejected }) => rejected?.[type] ?? 0);
  }

  /** How many publishes the brokers took on channels that had not asked for confirms. */
  get withoutConfirms(): number | undefined {
    return this.#sum(({ withoutConfirms }) => withoutConfirms);
  }
}
