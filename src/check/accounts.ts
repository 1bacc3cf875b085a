import type { Copies } from './copies.js';
import { FLAGGED, SKIPPED, type Stay } from './copy.js';
import { Cases } from './delivery-log.js';
import type { LostCopy } from './losses/reason.js';
import type { PublishLog } from './publish-log.js';
import type { Account } from './result.js';

/** The last that the lab knew of a lost copy, in the queue that it is booked to. */
export type LastSeen = 'confirmed' | 'written' | 'delivered' | 'dead-lettered' | 'shovelled';

interface Example {
  id: string;
  sentAt: number;
  via: string;
  queue: string;
  lastSeen: LastSeen;
}

/** One publisher's copies in one queue, whether they were sent there or came from another queue. */
export interface Entry {
  readonly publishLog: PublishLog;
  readonly queue: string;
  /** `lost` counts every claimed copy that has not turned up, however the drain went. */
  readonly account: Account & { lost: number };
  /** The same counts, of claimed copies alone. */
  readonly ofClaimed: { discarded: number; flagged: number };
  /** The missing copies that are surely lost, and those that a limit may have dropped by design. */
  readonly missing: Record<'lost' | 'excused', Cases<Example>>;
  /** Claimed dead letters that may have been routed here, and turned up nowhere. */
  adrift: number;
  /** Which counts are in doubt, because copies could not be told apart. If all turned up, `lost` need not be. */
  unsure: 'all' | 'all but lost' | undefined;
}

function emptyAccount(): Account & { lost: number } {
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

export function total(entries: readonly Entry[]): Account & { lost: number } {
  const sum = emptyAccount();
  for (const { account } of entries) {
    for (const key of Object.keys(sum) as (keyof Account)[]) sum[key] += account[key];
  }
  return sum;
}

/** Hears of each claimed message that has not turned up, and of how many of its copies the queue lost. Returns whether that may be by design. */
export type OnMissing = (entry: Entry, copy: LostCopy, count: number) => boolean;

/** Books each copy of a publisher's messages once in every queue that it came to, by how its stay there ended. */
export function settle(copies: Copies, onMissing: OnMissing): Entry[] {
  const { publishLog, byOrigin, mayHideLoss, routes } = copies;
  const tangled = new Set<string>();
  /** Where a copy of a claimed message did not turn up, even one that was not itself claimed. */
  const unfinished = new Set<string>();
  const mixed = copies.mixed();
  const adrift = new Map<Stay, number>();
  const entries = new Map<string, Entry>();
  const sent = answersTo(publishLog);
  for (const { origin, stays } of byOrigin.values()) {
    const isAddressed = publishLog.queues.includes(origin);
    for (const [queue, stay] of stays) {
      const entry = entries.get(queue) ?? {
        publishLog,
        queue,
        account: { ...emptyAccount(), ...(publishLog.queues.includes(queue) && sent) },
        ofClaimed: { discarded: 0, flagged: 0 },
        missing: { lost: new Cases(), excused: new Cases() },
        adrift: 0,
        unsure: undefined,
      };
      entries.set(queue, entry);
      const isInCycle = routes.pathsFrom(queue).has(queue);
      for (let seq = 0; seq < publishLog.sentLength; seq++) {
        const twins = twinsIn(stay, seq, isInCycle);
        if (twins > 1 && !canCount(stay, seq, copies)) tangled.add(queue);
        const isClaimed = isAddressed && publishLog.isClaimed(seq);
        book(entry, { stay, seq, twins, isClaimed }, onMissing);
        if (mixed.size > 0 && publishLog.isClaimed(seq) && stay.holds(seq)) unfinished.add(queue);
        if (isClaimed && stay.isAdrift(seq)) adrift.set(stay, (adrift.get(stay) ?? 0) + 1);
      }
    }
  }
  for (const [{ possible }, count] of adrift)
    for (const { queue } of possible) (entries.get(queue) as Entry).adrift += count;
  const met = [...mixed].flatMap((queue) => entries.get(queue) ?? []);
  const mayRepeat = routes.hasShovels && routes.wasInterrupted;
  const isAnyLost = met.some(({ queue }) => unfinished.has(queue));
  for (const entry of met)
    entry.unsure = isAnyLost || mayRepeat || mayHideLoss.has(entry.queue) ? 'all' : 'all but lost';
  for (const entry of [...tangled]
    .flatMap((queue) => routes.downstreamOf(queue))
    .flatMap((q) => entries.get(q) ?? [])) {
    entry.unsure = 'all';
  }
  return [...entries.values()];
}

/**
 * How many copies have come to the queue, where a dead-letter exchange fans out and its arms meet again. In a cycle, a
 * copy that comes again after it left is the same one.
 */
function twinsIn(stay: Stay, seq: number, isInCycle: boolean): number {
  if (stay.feeders.size === 0) return 1;
  return Math.max(1, Number(stay.isOrigin) + stay.deadLetters(seq) - (isInCycle ? stay.departures(seq) : 0));
}

/** Twins can be counted by their acks as long as none came twice or moved on. */
function canCount(stay: Stay, seq: number, { publishLog, routes }: Copies): boolean {
  const mayRepeat = stay.flags.has(seq, FLAGGED | SKIPPED) || publishLog.wasRetried(seq) || routes.hasShovels;
  return !mayRepeat && stay.departures(seq) === 0;
}

function answersTo(publishLog: PublishLog): Partial<Record<keyof Account, number>> {
  const refused = publishLog.length - publishLog.sentLength;
  const answers = { attempted: publishLog.length, confirmed: 0, refused, indeterminate: 0, written: 0, returned: 0 };
  for (let seq = 0; seq < publishLog.sentLength; seq++) {
    const answer = publishLog.answer(seq);
    answers[answer]++;
    if (answer !== 'confirmed' && publishLog.isClaimed(seq)) answers.written++;
    if (publishLog.wasReturned(seq)) answers.returned++;
  }
  return answers;
}

interface Booking {
  readonly stay: Stay;
  readonly seq: number;
  readonly twins: number;
  readonly isClaimed: boolean;
}

function book(entry: Entry, { stay, seq, twins, isClaimed }: Booking, onMissing: OnMissing): void {
  const { account, ofClaimed, publishLog } = entry;
  const deliveries = stay.deliveries.get(seq);
  if (deliveries === 0 && stay.arrivals(seq) === 0) return;
  const processings = stay.processings.get(seq);
  const isHeld = stay.holds(seq);
  const isTaken = !isHeld && (stay.isAcked(seq) || stay.shovelledOut.get(seq) > 0);
  const processed = isTaken ? Math.max(1, Math.min(twins, processings)) : 0;
  const discarded = isTaken || isHeld ? 0 : twins;
  const isFlagged = stay.flags.has(seq, FLAGGED);
  account.processed += processed;
  account.discarded += discarded;
  account.duplicated += Math.max(0, processings - twins);
  if (deliveries > 1)
    account.redelivered += Math.max(0, deliveries - Math.max(twins + stay.returns.get(seq), processings));
  if (isFlagged) account.flagged++;
  if (!isClaimed) {
    account.recovered += processed;
    return;
  }
  account.claimed += twins;
  ofClaimed.discarded += discarded;
  if (isFlagged) ofClaimed.flagged++;
  const lost = twins - processed - discarded;
  if (lost === 0) return;
  bookLost(entry, { stay, publishLog, seq }, lost, onMissing);
}

export function bookLost(entry: Entry, copy: LostCopy, count: number, onMissing: OnMissing): void {
  const { stay, publishLog, seq } = copy;
  entry.account.lost += count;
  const sent = publishLog.asksForConfirms ? 'confirmed' : 'written';
  entry.missing[onMissing(entry, copy, count) ? 'excused' : 'lost'].add({
    id: publishLog.idOf(seq),
    sentAt: publishLog.sentAt(seq),
    via: publishLog.nodeOf(seq),
    queue: entry.queue,
    lastSeen: copy.isRepeat ? sent : lastSeenIn(stay, publishLog, seq),
  });
}

function lastSeenIn(stay: Stay, publishLog: PublishLog, seq: number): LastSeen {
  if (stay.deliveries.get(seq) > 0 && stay.round.get(seq) + 1 === stay.arrivals(seq)) return 'delivered';
  if (stay.shovelledIn.get(seq) > 0) return 'shovelled';
  if (stay.deadLetters(seq) > 0) return 'dead-lettered';
  return publishLog.answer(seq) === 'confirmed' ? 'confirmed' : 'written';
}
