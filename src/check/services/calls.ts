// The lab's publishes with a `reply_to` to a queue that a service reads, and the replies that came back.
import { listed } from '../../base/formatting.js';
import type { Event, EventOf } from '../../history/events.js';
import type { RunRecord } from '../record.js';
import type { Deliveries } from './deliveries.js';
import type { HttpRequest } from './requests.js';

/** A caller has given up by then, as the lab does over HTTP. */
const TIMEOUT_MS = 10_000;
/** A reply may still be on its way for this long after the ack. */
const ON_ITS_WAY_MS = 1000;

type Request = Pick<HttpRequest, 'sentAt' | 'outcome' | 'ms'>;

interface Call {
  readonly id: string;
  readonly sentAt: number;
  repliedAt?: number;
  /** When the lab's connection ended, on which alone the reply could come. */
  orphanedAt?: number;
}

/** The calls of one `publish` step. */
interface Caller {
  readonly queues: readonly string[];
  readonly calls: Call[];
}

export class Calls {
  readonly #byStep = new Map<number, Caller>();
  /** By client, and then by `seq`. */
  readonly #open = new Map<number, Map<number, Call>>();

  constructor(
    private readonly record: RunRecord,
    private readonly deliveries: Deliveries,
    /** Whether the service has subscribed to the queue. An earlier call would wait for its start. */
    private readonly reads: (queue: string) => boolean,
  ) {}

  /** As their callers saw them. One that had not timed out by `end`, when the service was ended, is still waiting. */
  asSeen(end: number): Request[] {
    return [...this.#byStep.values()].flatMap(({ calls }) =>
      calls.map(({ sentAt, repliedAt, orphanedAt = Number.POSITIVE_INFINITY }): Request => {
        if (repliedAt !== undefined && repliedAt - sentAt < TIMEOUT_MS)
          return { sentAt, outcome: 'accepted', ms: repliedAt - sentAt };
        const ms = Math.min(orphanedAt - sentAt, TIMEOUT_MS);
        return { sentAt, outcome: sentAt + ms < end ? 'failed' : 'waiting', ms };
      }),
    );
  }

  /**
   * For each caller, those that the service acked while a reply could reach the lab, timed from their delivery. So a
   * server that is only slower than its feed has refused nothing.
   */
  get asServed(): { queues: string; requests: Request[] }[] {
    return [...this.#byStep.values()].map(({ queues, calls }) => {
      const requests = calls.flatMap(({ id, repliedAt, orphanedAt = Number.POSITIVE_INFINITY }): Request[] => {
        const receipt = queues.map((queue) => this.deliveries.receiptOf(queue, id)).find((each) => each?.wasAcked);
        if (!receipt) return [];
        if (repliedAt !== undefined)
          return [{ sentAt: receipt.at, outcome: 'accepted', ms: Math.max(0, repliedAt - receipt.at) }];
        return receipt.settledAt + ON_ITS_WAY_MS < orphanedAt
          ? [{ sentAt: receipt.at, outcome: 'waiting', ms: 0 }]
          : [];
      });
      return { queues: listed(queues), requests: requests.sort((a, b) => a.sentAt - b.sentAt) };
    });
  }

  /** The queues of each caller that has had no reply yet. */
  unanswered(): string[] {
    return this.record.publishLogs.flatMap(({ client }) => {
      const caller = this.#callerOf(client);
      return caller?.calls.every(({ repliedAt }) => repliedAt === undefined) ? [listed(caller.queues)] : [];
    });
  }

  #callerOf(client: number): Caller | undefined {
    const log = this.record.publishLogs.find((each) => each.client === client);
    if (!log?.step.args.replyTo || !log.queues.some(this.reads)) return undefined;
    const caller = this.#byStep.get(log.step.number) ?? { queues: log.queues, calls: [] };
    this.#byStep.set(log.step.number, caller);
    return caller;
  }

  take(event: Event): void {
    if (event.type === 'sent') this.#sent(event);
    else if (event.type === 'disconnected') {
      for (const call of this.#open.get(event.client)?.values() ?? []) call.orphanedAt = event.t;
      this.#open.delete(event.client);
    } else if (event.type === 'replied') {
      const call = this.#open.get(event.client)?.get(event.seq);
      if (call) call.repliedAt ??= event.t;
    }
  }

  #sent({ client, seq, t }: EventOf<'sent'>): void {
    const caller = this.#callerOf(client);
    const open = this.#open.get(client) ?? new Map<number, Call>();
    if (!caller || open.has(seq)) return;
    const call = { id: this.record.publishLogs.find((each) => each.client === client)?.idOf(seq) ?? '', sentAt: t };
    caller.calls.push(call);
    this.#open.set(client, open.set(seq, call));
  }
}
