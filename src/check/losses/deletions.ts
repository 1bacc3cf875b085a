// Whether a missing copy went with its queue. A deletion that raced with publishers explains only what it can have taken.
import type { Deletion } from '../change-log.js';
import type { RunRecord } from '../record.js';
import type { LostCopy } from './reason.js';

/** Another node may learn of a deletion this much later, and it confirms what it had sent to the queue until then. */
const SPREAD_MS = 1000;

export interface Fate {
  readonly deletion: Deletion;
  /** Left out if the deletion surely fits. Completes "... may have been deleted, though ...". */
  readonly doubt?: string;
  /** Something shows that the queue no longer had the copy by then. */
  readonly isContradicted?: true;
}

/** The index of the first that passes the test, in a list where all later ones do too. */
function firstWhere<Each>(all: readonly Each[], test: (each: Each) => boolean): number {
  let [low, high] = [0, all.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(all[middle] as Each)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Deletions {
  /** In the order of their ends. */
  readonly #accepted: readonly Deletion[];
  readonly #unanswered: Deletion | undefined;
  /** How many more copies each deletion's count has room for. */
  readonly #room = new Map<Deletion, number>();

  constructor(
    private readonly record: RunRecord,
    private readonly queue: string,
  ) {
    const all = record.changes.deletionsOf(queue);
    this.#accepted = all.filter(({ answer }) => answer === 'accepted').sort((a, b) => a.end - b.end);
    this.#unanswered = all.find(({ answer }) => answer === 'unanswered');
  }

  /** Call once for each copy. Undefined if no deletion can have taken it. */
  fateOf(copy: LostCopy): Fate | undefined {
    if ((this.#accepted.length === 0 && !this.#unanswered) || copy.isRepeat) return undefined;
    const { inQueue, publishLog, seq } = copy;
    const rejections = [...inQueue.feeders.keys()].map(({ rejectedAt }) => rejectedAt.get(seq));
    const since = Math.max(publishLog.sentAt(seq), ...rejections);
    if (this.#followsSurvivor(copy, since)) return undefined;
    const index = firstWhere(this.#accepted, ({ end }) => end >= since);
    const [before, deletion] = [this.#accepted[index - 1], this.#accepted[index]];
    if (deletion) return this.#fateUnder(deletion, copy);
    if (this.#unanswered) return { deletion: this.#unanswered, doubt: 'the broker never said that it had done that' };
    return before && this.#mayBeUnaware(before, publishLog.nodeOf(seq), since)
      ? { deletion: before, doubt: 'they were sent just after the deletion, through another node' }
      : undefined;
  }

  #fateUnder(deletion: Deletion, copy: LostCopy): Fate {
    const { inQueue, publishLog, seq } = copy;
    const [wasRetried, confirmedAt] = [publishLog.wasRetried(seq), publishLog.confirmedAt(seq)];
    if (wasRetried && confirmedAt >= deletion.begin) {
      const isCovered = confirmedAt <= (this.#accepted.at(-1)?.end ?? 0);
      return isCovered ? { deletion } : { deletion, doubt: 'the try that was confirmed may have come later' };
    }
    if (!inQueue.isOrigin || inQueue.deliveries.get(seq) > 0) return { deletion };
    const furthest = deletion.delivered.get(publishLog) ?? 0;
    // A message that was sent again is surely ahead only of those that were sent after its confirm.
    if (seq < furthest && (!wasRetried || confirmedAt < publishLog.sentAt(furthest)))
      return { deletion, doubt: 'later messages had been delivered by then', isContradicted: true };
    return confirmedAt < deletion.begin && !this.#isCounted(deletion)
      ? { deletion, doubt: 'the broker counted fewer messages in the queue', isContradicted: true }
      : { deletion };
  }

  /** The count leaves out what consumers hold, and a stream has none. Of deletions at the same time, any may have it. */
  #isCounted(deletion: Deletion): boolean {
    const { record, queue } = this;
    const { consumers, hasUnseenConsumer } = record.queue(queue);
    const wasRead =
      hasUnseenConsumer || record.areQueuesShared || consumers.some(({ startedAt }) => startedAt < deletion.end);
    if (deletion.messages === undefined || wasRead || record.labels.queue(queue).type === 'stream') return true;
    const room =
      this.#room.get(deletion) ??
      this.#accepted
        .filter(({ begin, end }) => begin <= deletion.end && end >= deletion.begin)
        .reduce((sum, { messages = 0 }) => sum + messages, 0);
    this.#room.set(deletion, room - 1);
    return room > 0;
  }

  /** A deletion takes all that came before it. So none took a copy that came after one which the final drain read. */
  #followsSurvivor({ inQueue, publishLog, seq }: LostCopy, since: number): boolean {
    for (const [log, first] of this.record.queue(this.queue).deliveryLog.firstDrained) {
      const isBehind =
        inQueue.isOrigin &&
        log === publishLog &&
        !log.isExternal &&
        first < seq &&
        log.connectionOf(first) === log.connectionOf(seq);
      if (isBehind || log.confirmedAt(first) < since) return true;
    }
    return false;
  }

  #mayBeUnaware({ by, node, end }: Deletion, via: string, sentAt: number): boolean {
    if (by !== 'request' || node === via || sentAt > end + SPREAD_MS) return false;
    const { changes } = this.record;
    const declared = [...changes.declarationsOf(this.queue), this.record.queue(this.queue).declared?.t ?? 0];
    return !declared.some((t) => end < t && t < sentAt);
  }
}
