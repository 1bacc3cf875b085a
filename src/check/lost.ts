// The rule for `lost`. A queue owes each copy that was confirmed or written for it, or passed on to it. Such a copy is
// lost unless it was processed or discarded there: `addCopies` in accounts.ts counts that. This file lists all that
// could make the true number another, and `verdictOn` in count.ts holds the interval against what was expected.
import { counted, figure } from '../base/formatting.js';
import { type Selection, total } from './accounts.js';
import { type Count, countWith, type Doubt } from './count.js';

/** `isShare` if the question is whether all were lost. A copy that came unseen is owed and lost, so it cannot change that. */
export function countLost({ entries, unknown, excused, deleted, fromUpstream }: Selection, isShare: boolean): Count {
  const { lost: missing, claimed } = total(entries);
  // The outcome may allow what a deletion took: losses/deletions.ts has the evidence that this needs.
  const lost = missing - (deleted?.surely ?? 0);
  const doubts: Doubt[] = [];

  // A queue was not read to its end, or copies of one message could not be told apart.
  if (unknown.lost) doubts.push(unknown.lost);

  // A limit may have dropped missing copies by design, or they came without their ids.
  if (excused && lost > 0) {
    const share = excused.count >= lost ? 'that' : figure(excused.count);
    doubts.push({ fewer: excused.count, why: `${excused.why} could explain ${share}` });
  }

  if (deleted?.maybe) {
    const { count, why } = deleted.maybe;
    doubts.push({ fewer: count, why: `${figure(count)} may have been deleted with the queue, though ${why}` });
  }

  // A repeat of one message may stand in for another with the same id. Equal messages only have to come out as often as they went in.
  const isShared = entries.some(({ publishLog }) => publishLog.sharesIds);
  const unproven = isShared ? claimed - missing : entries.reduce((sum, entry) => sum + entry.unproven, 0);
  if (isShared || unproven > 0) doubts.push({ more: unproven, why: 'messages that share an id could hide a loss' });

  // A copy that is missing from an earlier queue may have come here first.
  if (fromUpstream && !isShare) {
    const messages = `${counted(fromUpstream.count, 'message')} that ${fromUpstream.why}`;
    const advice = 'if that does not matter, say "lost: any" for this queue';
    doubts.push({ more: fromUpstream.count, why: `${messages} may have come here first (${advice})` });
  }

  // A dead letter whose route is not known turned up nowhere.
  const untraced = entries.reduce((sum, entry) => sum + entry.untraced, 0);
  if (!isShare) {
    const letters = `${counted(untraced, 'dead letter')} turned up nowhere and may have been routed here`;
    doubts.push({ more: untraced, why: `${letters} (if that route is required, name this queue in "deadLetter")` });
  }

  return countWith(lost, doubts);
}
