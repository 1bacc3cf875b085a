import { counted, timeSpan } from '../formatting.js';
import { milliseconds } from '../scenario/duration.js';
import type { Entry } from './accounts.js';
import type { RunRecord } from './record.js';
import type { Hop } from './routes.js';

/** A stream's limit counts each message's envelope too. */
const STREAM_ENVELOPE_BYTES = 1000;

/**
 * What the lab cannot see of lost copies. Each is booked to the queue in which it was last known to be, but a limit or
 * a shovel may have moved it on from there, and a limit with no dead-letter queue may have dropped it by design.
 */
export class Doubts {
  readonly #exemptions = new Map<Entry, string>();
  readonly #left = new Set<Entry>();
  readonly #reached = new Map<string, Entry[]>();

  constructor(
    private readonly record: RunRecord,
    private readonly entries: ReadonlyMap<string, readonly Entry[]>,
  ) {
    for (const entry of [...entries.values()].flat()) if (entry.account.lost > 0) this.#follow(entry);
  }

  /** Names a setting under which the broker could have dropped the entry's lost copies by design. */
  exemptionFor(entry: Entry): string | undefined {
    return this.#exemptions.get(entry);
  }

  /** Whether its lost copies may have been dead-lettered first. */
  mayHaveLeft(entry: Entry): boolean {
    return this.#left.has(entry);
  }

  /** The entries of other queues whose lost copies may have come to this one. */
  mayHaveReached(queue: string): readonly Entry[] {
    return this.#reached.get(queue) ?? [];
  }

  #follow(entry: Entry): void {
    const { routes } = this.record;
    const isOpen = ({ by, from }: Hop): boolean => by === 'shovel' || this.#sheds(from, entry);
    const paths = routes.pathsFrom(entry.queue, isOpen);
    for (const [queue, [first]] of paths) {
      if (first?.by === 'deadLetter') this.#left.add(entry);
      if (queue !== entry.queue) this.#reached.set(queue, [...this.mayHaveReached(queue), entry]);
    }
    const [exemption] = [entry.queue, ...paths.keys()].flatMap((queue) => this.#dropIn(queue, entry) ?? []);
    if (exemption !== undefined) this.#exemptions.set(entry, exemption);
  }

  #sheds(queue: string, entry: Entry): boolean {
    const { limits, deliveryLog } = this.record.queue(queue);
    // A delivery to a consumer that was just dying counts towards the limit, and is not in the history.
    const deliveries = (queue === entry.queue ? entry.mostDeliveries : 0) + deliveryLog.connections;
    const isOverLimit = deliveries > (limits.deliveryLimit ?? Number.POSITIVE_INFINITY);
    return isOverLimit || this.record.hasExternalConsumer(queue) || this.#limitOf(queue, entry) !== undefined;
  }

  #dropIn(queue: string, entry: Entry): string | undefined {
    const { routes } = this.record;
    const { limits, drained, deliveryLog } = this.record.queue(queue);
    if (deliveryLog.anonymous > 0) return `${counted(deliveryLog.anonymous, 'message')} with no message_id in ${queue}`;
    const limit = this.#limitOf(queue, entry);
    if (!routes.hopsFrom(queue).some(({ by }) => by === 'deadLetter')) {
      const hasExpired = limits.expiresMs !== undefined && drained?.state === 'gone';
      return limit ?? (hasExpired ? `${queue}'s expiry after ${timeSpan(limits.expiresMs)} unused` : undefined);
    }
    // RabbitMQ drops a dead letter that comes round to the same queue with no reject on its way.
    const byLimits = ({ by, from }: Hop): boolean => by === 'deadLetter' && this.#limitOf(from, entry) !== undefined;
    return routes.pathsFrom(queue, byLimits).has(queue)
      ? `${limit}, in a cycle of dead letters with no reject,`
      : undefined;
  }

  /** Names a limit that the queue could have applied to the entry's lost copies. */
  #limitOf(queue: string, { publishLog, missing }: Entry): string | undefined {
    const { labels, routes } = this.record;
    const { limits, drained } = this.record.queue(queue);
    const isStream = labels.queue(queue).type === 'stream';
    const age = (drained?.t ?? Number.POSITIVE_INFINITY) - Math.min(...missing.first.map(({ sentAt }) => sentAt));
    if (limits.ttlMs !== undefined && age >= limits.ttlMs)
      return `${queue}'s time to live of ${timeSpan(limits.ttlMs)}`;
    // Dead-lettering removes a message's own expiration, and a shovel keeps it.
    const { expiration } = publishLog.step.args;
    const keepsExpiration = !isStream && (publishLog.queues.includes(queue) || routes.isFedByShovel(queue));
    if (expiration !== undefined && keepsExpiration && age >= milliseconds(expiration)) {
      return `their expiration of ${expiration}`;
    }
    if (limits.maxLength === undefined && limits.maxBytes === undefined) return undefined;

    const senders = [...new Set([publishLog, ...(this.entries.get(queue) ?? []).map((each) => each.publishLog)])];
    const mayRepeat =
      routes.hasShovels || senders.some((each) => each.isExternal || each.step.args.retry !== undefined);
    const copiesOf = (sender: Entry['publishLog']): number =>
      [...this.record.copiesOf(sender).byOrigin.values()].filter(({ stays }) => stays.has(queue)).length *
      sender.sentLength;
    const most = mayRepeat ? Number.POSITIVE_INFINITY : senders.reduce((sum, sender) => sum + copiesOf(sender), 0);
    const largest = Math.max(1, ...senders.map(({ step }) => step.args.size)) + (isStream ? STREAM_ENVELOPE_BYTES : 0);
    if (limits.maxLength !== undefined && most > limits.maxLength)
      return `${queue}'s limit of ${counted(limits.maxLength, 'message')}`;
    if (limits.maxBytes !== undefined && most * largest > limits.maxBytes)
      return `${queue}'s limit of ${counted(limits.maxBytes, 'byte')}`;
    return undefined;
  }
}
