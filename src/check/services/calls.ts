// The lab's publishes with a `reply_to` to a queue that a service reads, and the replies that came back.
import { listed } from '../../base/formatting.js';
import type { Event } from '../../history/events.js';
import type { RunRecord } from '../record.js';
import type { HttpRequest } from './requests.js';

/** A caller has given up by then, as the lab does over HTTP. */
const TIMEOUT_MS = 10_000;

export interface Call extends Pick<HttpRequest, 'sentAt' | 'outcome' | 'ms'> {
  /** The broker took it, and the lab's own connection was there for the reply. Only then is silence the service's. */
  isOwed: boolean;
}

/** The calls of one `publish` step. */
export interface Caller {
  /** As words. */
  readonly queues: string;
  readonly calls: Call[];
}

export class Calls {
  readonly #byStep = new Map<number, Caller>();
  /** By client, and then by `seq`. */
  readonly #open = new Map<number, Map<number, Call>>();

  constructor(
    private readonly record: RunRecord,
    /** The queues that the service has subscribed to. An earlier call would wait for its start. */
    private readonly reads: (queue: string) => boolean,
  ) {}

  get callers(): Caller[] {
    return [...this.#byStep.values()];
  }

  /** The queues of each caller that has had no reply yet. */
  unanswered(): string[] {
    return this.record.publishLogs.flatMap(({ client }) => {
      const caller = this.#callerOf(client);
      return caller && !caller.calls.some(({ outcome }) => outcome === 'accepted') ? [caller.queues] : [];
    });
  }

  #callerOf(client: number): Caller | undefined {
    const log = this.record.publishLogs.find((each) => each.client === client);
    const queues = log?.step.args.replyTo ? log.queues.filter(this.reads) : [];
    if (!log || queues.length === 0) return undefined;
    const caller = this.#byStep.get(log.step.number) ?? { queues: listed(queues), calls: [] };
    this.#byStep.set(log.step.number, caller);
    return caller;
  }

  take(event: Event): void {
    if (event.type === 'sent') this.#sent(event);
    else if (event.type === 'disconnected') {
      for (const call of this.#open.get(event.client)?.values() ?? []) {
        const ms = event.t - call.sentAt;
        Object.assign(call, {
          outcome: 'failed',
          ms: Math.min(ms, TIMEOUT_MS),
          isOwed: call.isOwed && ms >= TIMEOUT_MS,
        });
      }
      this.#open.delete(event.client);
    } else if (event.type === 'confirmed' || event.type === 'written' || event.type === 'replied') {
      const open = this.#open.get(event.client);
      const call = open?.get(event.seq);
      if (!call) return;
      call.isOwed = true;
      if (event.type !== 'replied') return;
      open?.delete(event.seq);
      call.ms = Math.min(event.t - call.sentAt, TIMEOUT_MS);
      call.outcome = call.ms < TIMEOUT_MS ? 'accepted' : 'failed';
    }
  }

  #sent({ client, seq, t }: { client: number; seq: number; t: number }): void {
    const caller = this.#callerOf(client);
    const open = this.#open.get(client) ?? new Map<number, Call>();
    if (!caller || open.has(seq)) return;
    const call: Call = { sentAt: t, outcome: 'waiting', ms: 0, isOwed: false };
    caller.calls.push(call);
    this.#open.set(client, open.set(seq, call));
  }
}
