import type { Labels } from '../scenario/labels.js';
import { Cases, type Inbox, type Receipts } from './inbox.js';
import type { Outbox } from './outbox.js';
import type { Account } from './result.js';

/** One publisher's messages in one queue, whether they were sent there or came as dead letters. */
export interface Entry {
  readonly outbox: Outbox;
  readonly queue: string;
  /** `lost` counts every claimed message that has not turned up, however the drain went. */
  readonly account: Account & { lost: number };
  /** The same counts, of claimed messages alone. */
  readonly ofClaimed: { discarded: number; flagged: number };
  readonly missing: Cases<{ id: string; sentAt: number; via: string }>;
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

/** The queues that a message can reach from this one as a dead letter, nearest first. */
export function deadLetterChain(labels: Labels, queue: string): string[] {
  const chain: string[] = [];
  let next = labels.queue(queue).deadLetter;
  for (; next !== undefined && next !== queue && !chain.includes(next); next = labels.queue(next).deadLetter) {
    chain.push(next);
  }
  return chain;
}

/** Hears of each claimed message that has not turned up. */
export type OnMissing = (queue: string, outbox: Outbox, seq: number) => void;

interface Place {
  readonly entry: Entry;
  readonly receipts: Receipts | undefined;
  readonly isAddressed: boolean;
  /** This queue's dead-letter queue, then that one's, and so on. */
  readonly onward: Place[];
  /** The rest is about the message in hand. */
  isOwed: boolean;
  isDiscarded: boolean;
  /** How many queues have discarded it into this one. */
  copies: number;
}

/** Follows each of a publisher's messages through the queues it was owed to, and any others where it turned up. */
export function settle(
  outbox: Outbox,
  labels: Labels,
  inboxes: ReadonlyMap<string, Inbox>,
  onMissing?: OnMissing,
): Entry[] {
  const reached = [...inboxes.values()].filter((inbox) => inbox.receipts.has(outbox)).map((inbox) => inbox.queue);
  const places = new Map<string, Place>();
  for (const queue of [...outbox.queues, ...outbox.queues.flatMap((q) => deadLetterChain(labels, q)), ...reached]) {
    places.set(queue, {
      entry: { outbox, queue, account: emptyAccount(), ofClaimed: { discarded: 0, flagged: 0 }, missing: new Cases() },
      receipts: inboxes.get(queue)?.receipts.get(outbox),
      isAddressed: outbox.queues.includes(queue),
      onward: [],
      isOwed: false,
      isDiscarded: false,
      copies: 0,
    });
  }
  for (const [queue, place] of places) {
    // A message that was also sent to the dead-letter queue proves nothing by being found there.
    for (const next of deadLetterChain(labels, queue).map((label) => places.get(label))) {
      if (!next || next.isAddressed) break;
      place.onward.push(next);
    }
  }

  const all = [...places.values()];
  const addressed = all.filter((place) => place.isAddressed);
  for (let seq = 0; seq < outbox.length; seq++) {
    const isClaimed = outbox.isClaimed(seq);
    for (const place of all) {
      place.isOwed = isClaimed && place.isAddressed;
      place.isDiscarded = !isProcessed(place, seq) && (place.receipts?.wasRejected(seq) ?? false);
      place.copies = 0;
    }
    // A copy in a shared dead-letter queue is first taken to be from a queue that is known to have rejected it.
    for (const place of addressed) if (place.isDiscarded) passOn(place, seq);
    for (const place of addressed) if (!place.isDiscarded) passOn(place, seq);
    for (const place of all) book(place, outbox, seq, onMissing);
  }
  return all.map((place) => place.entry);
}

function isProcessed({ receipts }: Place, seq: number): boolean {
  return (receipts?.processings.get(seq) ?? 0) > 0;
}

/** What a queue discards, its dead-letter queue owes. Each copy found further on accounts for one queue's, no more. */
function passOn(source: Place, seq: number): void {
  let from = source;
  for (const next of source.onward) {
    const isFoundOnward = from.onward.some(({ receipts }) => (receipts?.deliveries.get(seq) ?? 0) > next.copies);
    if (!from.isDiscarded && (isProcessed(from, seq) || !isFoundOnward)) return;
    from.isDiscarded = true;
    next.copies++;
    next.isOwed ||= from.isOwed;
    from = next;
  }
}

function book(place: Place, outbox: Outbox, seq: number, onMissing: OnMissing | undefined): void {
  const { account, ofClaimed, missing } = place.entry;
  if (place.isAddressed) {
    account.attempted++;
    account[outbox.answer(seq)]++;
    if (place.isOwed && outbox.answer(seq) !== 'confirmed') account.written++;
    if (outbox.wasReturned(seq)) account.returned++;
  }
  if (place.isOwed) account.claimed++;

  const deliveries = place.receipts?.deliveries.get(seq) ?? 0;
  const processings = place.receipts?.processings.get(seq) ?? 0;
  account.redelivered += Math.max(0, deliveries - Math.max(1, processings));
  if (place.receipts?.wasFlagged(seq)) {
    account.flagged++;
    if (place.isOwed) ofClaimed.flagged++;
  }
  if (processings > 0) {
    account.processed++;
    account.duplicated += Math.max(0, processings - Math.max(1, place.copies));
    if (!place.isOwed) account.recovered++;
  } else if (place.isDiscarded) {
    account.discarded++;
    if (place.isOwed) ofClaimed.discarded++;
  } else if (place.isOwed) {
    account.lost++;
    onMissing?.(place.entry.queue, outbox, seq);
    missing.add({ id: outbox.idOf(seq), sentAt: outbox.sentAt(seq), via: outbox.nodeOf(seq) });
  }
}
