// Which limits could have taken one copy from one queue. The verdict on a loss and its cause both rest on this.
import { counted, figure, timeSpan } from '../../base/formatting.js';
import type { DropReason, Limits } from '../../history/events.js';
import { milliseconds } from '../../scenario/duration.js';
import type { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';
import type { DropCount } from './drop-counts.js';
import { dropCounts } from './drop-counts.js';
import type { LostCopy } from './reason.js';
import { removalsFrom } from './removals.js';
import { type SegmentSize, segmentSize } from './segments.js';
import { Inflow } from './traffic.js';

const NEVER = Number.POSITIVE_INFINITY;
/** The final drain appends a marker to a stream, which can close a segment. */
const MARKER = { messages: 1, bytes: 1000 };

export interface Limit {
  readonly reason: DropReason;
  /** `orders's limit of 10 messages` */
  readonly setting: string;
  /** What the queue did. Completes "5 ...". */
  readonly did: string;
  /** Otherwise the history only fails to rule it out, and it is a cause only if the brokers counted such drops. */
  readonly isShown: boolean;
  readonly counted: DropCount | undefined;
}

type Found = Omit<Limit, 'reason' | 'counted'> | undefined;

/** The limits of one queue. */
export class DropLimits {
  readonly #counts: Record<DropReason, DropCount | undefined>;
  readonly #segment: SegmentSize | undefined;
  /** The steps that left nothing in the queue. */
  readonly #clearings: readonly { begin: number; end: number }[];
  readonly #hasConsumers: boolean;
  #firstKept: { publishLog: PublishLog; seq: number }[] | undefined;
  #traffic: Inflow | undefined;
  /** The length limits in words, which take long to write for each of millions of copies. */
  readonly #lengths = { message: new Map<number, string>(), byte: new Map<number, string>() };

  constructor(
    private readonly record: RunRecord,
    private readonly queue: string,
  ) {
    const { labels, routes, lossEvidence } = record;
    const isShared =
      record.queue(queue).hasUnseenConsumer ||
      record.areQueuesShared ||
      routes.shovels.some(({ from }) => from === queue);
    const consumers = record.queue(queue).consumers.filter(({ step }) => step !== null);
    const consumedFrom = isShared ? 0 : Math.min(...consumers.map(({ startedAt }) => startedAt));
    this.#hasConsumers = consumedFrom < NEVER;
    this.#counts = dropCounts(record, queue);
    this.#segment = labels.queue(queue).type === 'stream' ? segmentSize(record, queue) : undefined;
    // A purge spares what a consumer holds. A message can come back from another queue, or from a mirror that was cut off.
    this.#clearings =
      routes.isFed(queue) || routes.isFederated(queue) || lossEvidence.mirrored.has(queue)
        ? []
        : removalsFrom(record, queue).filter(({ how, end }) => how === 'delete' || end < consumedFrom);
  }

  /** Those that could have applied, by the queue's settings and the life of this copy. */
  on(copy: LostCopy): Limit[] {
    const until = this.clearedAt(copy);
    const log = this.record.queue(this.queue).limits;
    // The lab hears of a program's message only after it was sent.
    const settings = log.between(copy.publishLog.isExternal ? 0 : copy.publishLog.sentAt(copy.seq), until);
    const limits: Limit[] = [];
    const add = (reason: DropReason, found: Found): void => {
      if (found)
        limits.push({
          setting: found.setting,
          did: found.did,
          isShown: found.isShown,
          reason,
          counted: this.#counts[reason],
        });
    };
    add('delivery_limit', this.#overDelivered(copy));
    add(
      'maxlen',
      this.#segment
        ? this.#overRetained(copy, until, settings, this.#segment)
        : this.#overLength(copy, until, settings),
    );
    add('expired', this.#overAge(copy, until, settings));
    return limits;
  }

  /** When a step surely took the copy, if nothing had before. No limit can act on it later. */
  clearedAt({ publishLog, seq, isRepeat }: LostCopy): number {
    if (this.#clearings.length === 0 || isRepeat || publishLog.wasRetried(seq)) return NEVER;
    return this.#clearings.find(({ begin }) => publishLog.confirmedAt(seq) < begin)?.end ?? NEVER;
  }

  get #sent(): Inflow {
    this.#traffic ??= new Inflow(this.record, this.queue);
    return this.#traffic;
  }

  #overDelivered({ inQueue, seq }: LostCopy): Found {
    const { limits, deliveryLog } = this.record.queue(this.queue);
    const { deliveryLimit = NEVER } = limits.tightest;
    const seen = inQueue.queue === this.queue ? inQueue.deliveries.get(seq) : 0;
    // A delivery to a consumer that was just dying, or to a user's program, is not in the history. The last
    // connection is the final drain's, which misses none.
    const unseen = this.record.queue(this.queue).hasUnseenConsumer ? NEVER : Math.max(0, deliveryLog.connections - 1);
    if (seen + unseen <= deliveryLimit) return undefined;
    const isShown = seen > deliveryLimit;
    const after = isShown
      ? counted(seen, 'delivery', 'deliveries')
      : 'too many deliveries, not all of which the lab saw';
    return {
      setting: `${this.queue}'s delivery limit of ${figure(deliveryLimit)}`,
      did: `dropped after ${after}; the limit is ${figure(deliveryLimit)}`,
      isShown,
    };
  }

  /** A full queue drops its head, so it takes enough messages behind a copy to push that out. */
  #overLength({ publishLog, seq }: LostCopy, until: number, { maxLength = NEVER, maxBytes = NEVER }: Limits): Found {
    if (Math.min(maxLength, maxBytes) === NEVER) return undefined;
    const sent = this.#sent;
    // A quorum queue can put a message that a consumer gives back behind newer ones.
    const { messages, bytes } =
      sent.keepsOrder && !this.#hasConsumers
        ? sent.between(publishLog.sentAt(seq), until, publishLog)
        : sent.upTo(until);
    const isShown = messages > maxLength || bytes > maxBytes;
    if (!isShown && !sent.isOpenEnded) return undefined;
    const isByCount = messages > maxLength || (!isShown && maxLength < NEVER);
    return isByCount ? this.#pushedOut(maxLength, 'message', isShown) : this.#pushedOut(maxBytes, 'byte', isShown);
  }

  /** The copy goes when its segment and the later ones are too large together. Less than a segment of that is older. */
  #overRetained(copy: LostCopy, until: number, { maxBytes }: Limits, segment: SegmentSize): Found {
    if (maxBytes === undefined) return undefined;
    const sent = this.#sent;
    const all = sent.upTo(until).bytes;
    const newer = sent.keepsOrder ? sent.between(copy.publishLog.sentAt(copy.seq), until).bytes : all;
    const isOver = this.#hasClosed(segment, until) && Math.min(all, newer + segment.bytes) + MARKER.bytes > maxBytes;
    if (!isOver && !sent.isOpenEnded) return undefined;
    return this.#pushedOut(maxBytes, 'byte', isOver && !this.#followsKept(copy));
  }

  #pushedOut(most: number, unit: 'message' | 'byte', isShown: boolean): Found {
    const limit = this.#lengths[unit].get(most) ?? counted(most, unit);
    this.#lengths[unit].set(most, limit);
    const { labels, lossEvidence } = this.record;
    const isMisread =
      labels.queue(this.queue).type === 'quorum' && lossEvidence.overflows.get(this.queue) === 'reject-publish-dlx';
    const aside = isMisread ? ' (a quorum queue takes reject-publish-dlx for drop-head)' : '';
    return {
      setting: `${this.queue}'s limit of ${limit}`,
      did: `pushed out by newer messages; the length limit is ${limit}${aside}`,
      isShown,
    };
  }

  #overAge(copy: LostCopy, until: number, limits: Limits): Found {
    const { queue, record } = this;
    const { inQueue, publishLog, seq } = copy;
    const { drained } = record.queue(queue);
    const { expiration } = publishLog.step.args;
    // Dead-lettering removes a message's own expiration, a shovel keeps it, and a stream pays it no heed.
    const keepsOwn = expiration !== undefined && !this.#segment && this.#mayBeHereAlive(inQueue);
    const own = keepsOwn ? milliseconds(expiration) : NEVER;
    const ttl = Math.min(own, limits.ttlMs ?? NEVER);
    if (ttl === NEVER || Math.min(until, drained?.t ?? NEVER) - publishLog.sentAt(seq) < ttl) return undefined;
    const isClosed = !this.#segment || this.#hasClosed(this.#segment, until);
    if (!isClosed && !this.#sent.isOpenEnded) return undefined;
    return {
      setting: ttl === own ? `their expiration of ${expiration}` : `${queue}'s time to live of ${timeSpan(ttl)}`,
      did: `expired; ${ttl === own ? "each message's expiration" : "the queue's time to live"} is ${timeSpan(ttl)}`,
      isShown: isClosed && !(this.#segment && this.#followsKept(copy)),
    };
  }

  /** Whether the copy can have come to this queue without being dead-lettered. */
  #mayBeHereAlive({ queue, isOrigin }: LostCopy['inQueue']): boolean {
    const { routes } = this.record;
    if (queue === this.queue) return isOrigin || routes.isFedByShovel(queue);
    return routes.pathsFrom(queue, ({ by }) => by === 'shovel').has(this.queue);
  }

  /** Whether the stream can have filled a segment. Each message, and each offset that a consumer stores, can be a chunk. */
  #hasClosed(segment: SegmentSize, until: number): boolean {
    const { messages, bytes } = this.#sent.upTo(until);
    const offsets = this.#hasConsumers ? this.record.queue(this.queue).tally.delivered : 0;
    return (
      bytes + (1 + offsets) * MARKER.bytes >= segment.bytes || messages + MARKER.messages + offsets >= segment.chunks
    );
  }

  /** Retention takes the oldest first. It leaves a gap only where it overtakes the final drain. */
  #followsKept({ inQueue, publishLog, seq }: LostCopy): boolean {
    const { record, queue } = this;
    this.#firstKept ??= record.queue(queue).publishLogs.flatMap((each) => {
      const deliveries = record.copiesOf(each).byOrigin.get(queue)?.byQueue.get(queue)?.deliveries;
      for (let kept = 0; kept < each.sentLength; kept++)
        if (deliveries?.get(kept) && !each.wasRetried(kept)) return [{ publishLog: each, seq: kept }];
      return [];
    });
    const isDirect = inQueue.isOrigin && inQueue.queue === queue && !publishLog.isExternal;
    return this.#firstKept.some((kept) =>
      isDirect && kept.publishLog === publishLog
        ? kept.seq < seq
        : kept.publishLog.confirmedAt(kept.seq) < publishLog.sentAt(seq),
    );
  }
}
