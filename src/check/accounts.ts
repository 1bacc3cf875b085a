import { counted } from '../base/formatting.js';
import type { QueueState } from '../history/events.js';
import type { Copies } from './copies.js';
import { FLAGGED, type QueueCopy, SKIPPED } from './copy.js';
import { anyNumber, type Doubt } from './count.js';
import { Cases } from './delivery-log.js';
import { type DeletedCopies, Losses, type SomeCopies } from './losses/losses.js';
import type { LostCopy } from './losses/reason.js';
import type { PublishLog } from './publish-log.js';
import type { RunRecord } from './record.js';
import type { Account } from './result.js';

/** The last that the lab knew of a lost copy, in the queue where it counts. */
export type LastSeen = 'confirmed' | 'written' | 'delivered' | 'dead-lettered' | 'shovelled';

interface Example {
  id: string;
  sentAt: number;
  via: string;
  queue: string;
  lastSeen: LastSeen;
}

/** `lost` counts every copy that was owed and has not turned up, however the drain went. */
type Totals = Account & { lost: number };

/** One publisher's copies in one queue, whether they were sent there or came from another queue. */
export interface AccountEntry {
  readonly publishLog: PublishLog;
  readonly queue: string;
  readonly account: Totals;
  /** The same counts, of those copies alone that the queue owed. */
  readonly ofOwed: { discarded: number; flagged: number };
  /** The messages whose own copy is missing. */
  readonly missing: number[];
  /** The missing copies that are surely lost, and those that a limit may have dropped by design. */
  readonly examples: Record<'lost' | 'excused', Cases<Example>>;
  /** Dead letters that were owed, may have been routed here, and turned up nowhere. */
  untraced: number;
  /** Copies of equal messages that count as found, although a repeat of another may have stood in for them. */
  unproven: number;
  /** Which counts are estimates, because copies could not be told apart. If all turned up, `lost` need not be. */
  estimated: 'all' | 'all but lost' | undefined;
}

/** Some publishers' copies in one queue, with all that is not known of them. */
export interface Selection {
  readonly entries: readonly AccountEntry[];
  /** Why nothing can be said of `lost`, of the other counts of copies, of the broker's answers, or of single deliveries. */
  readonly unknown: Record<'lost' | 'others' | 'answers' | 'deliveries', Doubt | undefined>;
  readonly excused: SomeCopies | undefined;
  /** Only if the outcome says that deletions may take messages. */
  readonly deleted: DeletedCopies | undefined;
  /** The missing copies of other queues that may have come to this one unseen. */
  readonly fromUpstream: SomeCopies | undefined;
}

/** Where every copy of a finished run ended. Nothing changes these counts once they are made. */
export class Accounts {
  readonly all: readonly Readonly<AccountEntry>[];
  readonly losses: Losses;
  readonly #byQueue = new Map<string, readonly AccountEntry[]>();

  constructor(private readonly record: RunRecord) {
    this.losses = new Losses(record);
    this.all = record.publishLogs.flatMap((publishLog) => entriesOf(record.copiesOf(publishLog), this.losses));
    for (const entry of this.all) this.#byQueue.set(entry.queue, [...this.of(entry.queue), entry]);
  }

  of(queue: string): readonly AccountEntry[] {
    return this.#byQueue.get(queue) ?? [];
  }

  select(queue: string, isMeant: (publishLog: PublishLog) => boolean = () => true): Selection {
    const entries = this.of(queue).filter(({ publishLog }) => isMeant(publishLog));
    const unread = this.whyUnread(queue, total(entries).lost);
    const unknownIf = (isEstimate: boolean): Doubt | undefined => {
      if (unread) return anyNumber(unread);
      return isEstimate ? anyNumber(INDISTINCT) : undefined;
    };
    // For `lost`, such deliveries are an excuse for the missing copies.
    const { anonymous } = this.record.queue(queue).deliveryLog;
    const unnamed =
      anonymous > 0 && this.record.publishLogs.some((publishLog) => publishLog.isExternal && isMeant(publishLog))
        ? anyNumber(`${counted(anonymous, 'delivery', 'deliveries')} had no message_id`)
        : undefined;
    return {
      entries,
      unknown: {
        lost: unknownIf(entries.some(({ estimated }) => estimated === 'all')),
        others: unknownIf(entries.some(({ estimated }) => estimated)) ?? unnamed,
        answers: entries.some(({ publishLog }) => !publishLog.showsAnswers)
          ? anyNumber("a program does not report the broker's answers")
          : undefined,
        deliveries: this.record.queue(queue).hasUnseenConsumer
          ? anyNumber('a program reports only the deliveries that it processed')
          : undefined,
      },
      excused: this.losses.excused(entries),
      deleted: this.record.outcomeOf(queue).mayBeDeleted ? this.losses.deleted(entries) : undefined,
      fromUpstream: this.losses.mayHaveReached(queue, isMeant),
    };
  }

  /** The end of a stream that takes no writes cannot be found, so it is known to be readable only if nothing is `missing`. */
  stateOf(queue: string, missing = total(this.of(queue)).lost): QueueState {
    const state = this.record.queue(queue).drained?.state ?? 'unknown';
    return state === 'unwritable' && missing > 0 ? 'unreadable' : state;
  }

  /** A queue's losses can be counted only if it, and every queue in which they could be, was read to the end or is gone. */
  whyUnread(queue: string, missing: number): string | undefined {
    const { record } = this;
    const needed = missing > 0 ? [...record.routes.downstreamOf(queue), ...this.#rejectingInto(queue)] : [queue];
    const unread = needed.find((label) => !['present', 'unwritable', 'gone'].includes(this.stateOf(label, missing)));
    if (unread === undefined) return undefined;
    return `${unread} was not read to its end (${record.queue(unread).drained?.reason ?? 'the run ended first'})`;
  }

  /** The queues that may still hold what was rejected into this one: the reject went unheard, or they wait for it to be taken. */
  #rejectingInto(queue: string): string[] {
    const { labels, routes } = this.record;
    const feeds = (label: string): boolean =>
      this.record.queue(label).tally.delivered > 0 &&
      routes.hopsFrom(label).some(({ to, by }) => to === queue && by === 'deadLetter');
    return routes.isFed(queue) ? labels.queues.map(({ label }) => label).filter(feeds) : [];
  }
}

const INDISTINCT = 'copies of one message that came by different ways could not be told apart';

export function total(entries: readonly AccountEntry[]): Totals {
  const sum = emptyAccount();
  for (const { account } of entries) {
    for (const key of Object.keys(sum) as (keyof Account)[]) sum[key] += account[key];
  }
  return sum;
}

function emptyAccount(): Totals {
  return {
    attempted: 0,
    confirmed: 0,
    refused: 0,
    indeterminate: 0,
    claimed: 0,
    processed: 0,
    discarded: 0,
    lost: 0,
    duplicated: 0,
    redelivered: 0,
    recovered: 0,
    unexpected: 0,
    returned: 0,
    flagged: 0,
    written: 0,
  };
}

/** Counts each copy of a publisher's messages once in every queue that it came to, by how it ended there. */
function entriesOf(copies: Copies, losses: Losses): AccountEntry[] {
  const { publishLog, byOrigin, mayHideLoss, routes } = copies;
  const entries = new Map<string, AccountEntry>();
  const answers = publishLog.answers();
  const mixed = copies.mixed();
  /** Where several copies of a message came, and their acks do not tell how many of them were processed. */
  const uncountable = new Set<string>();
  /** Where a copy of a message that was owed somewhere did not turn up, even if it was not owed there. */
  const unfinished = new Set<string>();
  const untraced = new Map<QueueCopy, number>();
  for (const { origin, byQueue } of byOrigin.values()) {
    const isAddressed = publishLog.queues.includes(origin);
    for (const [queue, inQueue] of byQueue) {
      const entry = entries.get(queue) ?? {
        publishLog,
        queue,
        account: { ...emptyAccount(), ...(publishLog.queues.includes(queue) && answers) },
        ofOwed: { discarded: 0, flagged: 0 },
        missing: [],
        examples: { lost: new Cases(), excused: new Cases() },
        untraced: 0,
        unproven: 0,
        estimated: undefined,
      };
      entries.set(queue, entry);
      const isInCycle = routes.pathsFrom(queue).has(queue);
      const hasRepeats = isAddressed && inQueue.isOrigin && publishLog.sameId.size > 0;
      for (let seq = 0; seq < publishLog.sentLength; seq++) {
        const count = copyCount(inQueue, seq, isInCycle);
        if (count > 1 && !canCount(inQueue, seq, copies)) uncountable.add(queue);
        const isOwed = isAddressed && publishLog.isClaimed(seq);
        const sameId = hasRepeats ? (publishLog.sameId.get(seq) ?? 0) : 0;
        const foundBefore = entry.account.claimed - entry.account.lost;
        addCopies(entry, { inQueue, seq, count, sameId, isOwed }, losses);
        if (sameId > 0) addSameId(entry, { inQueue, publishLog, seq, isRepeat: true }, sameId, copies, losses);
        if (publishLog.sameId.has(seq)) {
          const found = entry.account.claimed - entry.account.lost - foundBefore;
          entry.unproven += Math.max(0, found - (hasRepeats ? inQueue.distinctAcks.get(seq) : 0));
        }
        if (mixed.size > 0 && publishLog.isClaimed(seq) && inQueue.holds(seq)) unfinished.add(queue);
        if (isOwed && inQueue.isUntraced(seq)) untraced.set(inQueue, (untraced.get(inQueue) ?? 0) + 1);
      }
    }
  }
  const entriesIn = (queues: Iterable<string>): AccountEntry[] => [...queues].flatMap((q) => entries.get(q) ?? []);
  for (const [{ possible }, count] of untraced)
    for (const entry of entriesIn([...possible].map(({ queue }) => queue))) entry.untraced += count;
  const mayHide = (routes.hasShovels && routes.wasInterrupted) || [...mixed].some((queue) => unfinished.has(queue));
  for (const entry of entriesIn(mixed))
    entry.estimated ??= mayHide || mayHideLoss.has(entry.queue) ? 'all' : 'all but lost';
  for (const entry of entriesIn([...uncountable].flatMap((queue) => routes.downstreamOf(queue))))
    entry.estimated = 'all';
  return [...entries.values()];
}

/**
 * How many copies have come to the queue, where a dead-letter exchange fans out and its arms meet again. In a cycle, a
 * copy that comes again after it left is the same one.
 */
function copyCount(inQueue: QueueCopy, seq: number, isInCycle: boolean): number {
  if (inQueue.feeders.size === 0) return 1;
  return Math.max(1, Number(inQueue.isOrigin) + inQueue.deadLetters(seq) - (isInCycle ? inQueue.departures(seq) : 0));
}

/** Each ack stands for another copy only if none of them can have been delivered twice, and none has left the queue. */
function canCount(inQueue: QueueCopy, seq: number, { publishLog, routes }: Copies): boolean {
  const mayRepeat = inQueue.flags.has(seq, FLAGGED | SKIPPED) || publishLog.wasRetried(seq) || routes.hasShovels;
  return !mayRepeat && inQueue.departures(seq) === 0;
}

interface CopiesOfMessage {
  readonly inQueue: QueueCopy;
  readonly seq: number;
  readonly count: number;
  /** How many other messages have its id. Their acks are no duplicates. */
  readonly sameId: number;
  readonly isOwed: boolean;
}

/** The copies of one message in one queue are processed or discarded, or else lost if the queue owed them. */
function addCopies(
  entry: AccountEntry,
  { inQueue, seq, count, sameId, isOwed }: CopiesOfMessage,
  losses: Losses,
): void {
  const { account, ofOwed, publishLog } = entry;
  const deliveries = inQueue.deliveries.get(seq);
  if (deliveries === 0 && inQueue.arrivals(seq) === 0) return;
  const acks = inQueue.processings.get(seq);
  const isHeld = inQueue.holds(seq);
  const isTaken = !isHeld && (inQueue.isAcked(seq) || inQueue.shovelledOut.get(seq) > 0);
  const processed = isTaken ? Math.max(1, Math.min(count, acks)) : 0;
  const discarded = isTaken || isHeld ? 0 : count;
  const isFlagged = inQueue.flags.has(seq, FLAGGED);
  account.processed += processed;
  account.discarded += discarded;
  account.duplicated += Math.max(0, acks - count - sameId);
  if (deliveries > 1) account.redelivered += Math.max(0, deliveries - Math.max(count + inQueue.returns.get(seq), acks));
  if (isFlagged) account.flagged++;
  if (!isOwed) {
    account.recovered += processed;
    return;
  }
  account.claimed += count;
  ofOwed.discarded += discarded;
  if (isFlagged) ofOwed.flagged++;
  const lost = count - processed - discarded;
  if (lost === 0) return;
  entry.missing.push(seq);
  addLost(entry, { inQueue, publishLog, seq }, lost, losses);
}

/** Further messages with one id can only be counted: if fewer came out than went in, the rest are lost. */
function addSameId(entry: AccountEntry, copy: LostCopy, count: number, { routes }: Copies, losses: Losses): void {
  const { inQueue, seq } = copy;
  const processed = Math.min(count, Math.max(0, inQueue.processings.get(seq) - 1));
  entry.account.claimed += count;
  entry.account.processed += processed;
  if (processed === count) return;
  // Copies that moved on or were rejected cannot be counted by their acks.
  if (routes.hopsFrom(entry.queue).length > 0 || inQueue.departures(seq) > 0) entry.estimated = 'all';
  addLost(entry, copy, count - processed, losses);
}

function addLost(entry: AccountEntry, copy: LostCopy, count: number, losses: Losses): void {
  const { publishLog, seq } = copy;
  entry.account.lost += count;
  const examples = entry.examples[losses.add(entry, copy, count) ? 'excused' : 'lost'];
  if (examples.isFull) return;
  const [id, sentAt, via] = [publishLog.idOf(seq), publishLog.sentAt(seq), publishLog.nodeOf(seq)];
  examples.add({ id, sentAt, via, queue: entry.queue, lastSeen: lastSeenOf(copy) });
}

function lastSeenOf({ inQueue, publishLog, seq, isRepeat }: LostCopy): LastSeen {
  if (isRepeat) return publishLog.asksForConfirms ? 'confirmed' : 'written';
  if (inQueue.deliveries.get(seq) > 0 && inQueue.round.get(seq) + 1 === inQueue.arrivals(seq)) return 'delivered';
  if (inQueue.shovelledIn.get(seq) > 0) return 'shovelled';
  if (inQueue.deadLetters(seq) > 0) return 'dead-lettered';
  return publishLog.answer(seq) === 'confirmed' ? 'confirmed' : 'written';
}
