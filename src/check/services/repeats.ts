import { bookLost, type Entry, type OnMissing } from '../accounts.js';
import type { RunRecord } from '../record.js';
import { ServiceLog } from './service-log.js';

/**
 * The accounts know one message by each id. This adds the others that a service sent under the same id, by number: if
 * fewer came out than went in, the rest are lost. More may be, since a duplicate looks like any of them.
 */
export function bookRepeats(entry: Entry, record: RunRecord, onMissing: OnMissing): void {
  const { publishLog, queue, account } = entry;
  if (!(publishLog instanceof ServiceLog) || !publishLog.queues.includes(queue)) return;
  const stay = record.copiesOf(publishLog).byOrigin.get(queue)?.in(queue);
  if (!stay) return;
  // Copies that moved on or were rejected cannot be counted by their acks.
  const canCount = record.routes.hopsFrom(queue).length === 0;
  for (const [seq, count] of publishLog.repeats) {
    const processed = Math.min(count, Math.max(0, stay.processings.get(seq) - 1));
    account.attempted += count;
    account.claimed += count;
    for (const word of publishLog.asksForConfirms ? (['confirmed'] as const) : (['written', 'indeterminate'] as const))
      account[word] += count;
    account.processed += processed;
    account.duplicated = Math.max(0, account.duplicated - processed);
    if (processed === count) continue;
    if (!canCount || stay.departures(seq)) entry.unsure = 'all';
    bookLost(entry, { stay, publishLog, seq, isRepeat: true }, count - processed, onMissing);
  }
}
