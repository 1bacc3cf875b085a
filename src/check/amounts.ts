// Holds one count of `outcome` against the accounts.
import { counted, figure } from '../base/formatting.js';
import type { Amount, Counted } from '../scenario/schema.js';
import { type Accounts, type LastSeen, type Selection, total } from './accounts.js';
import { type Count, countWith, type Doubt, verdictOn } from './count.js';
import { countLost } from './lost.js';
import { type Finding, fail, inconclusive, pass } from './verdict.js';

interface Question {
  readonly what: Counted;
  readonly expected: Exclude<Amount, 'any'>;
  /** The queue, with the publishers that are meant. */
  readonly subject: string;
  readonly selection: Selection;
}

/** These count the broker's answers, which the lab has seen whatever became of the queue. */
const ANSWERS: readonly Counted[] = ['confirmed', 'refused', 'returned'];

/** These need every delivery, also one that was requeued or rejected. */
const OF_DELIVERIES: readonly Counted[] = ['redelivered', 'flagged', 'discarded'];

const LAST_SEEN: Readonly<Record<LastSeen, string>> = {
  confirmed: 'when it was confirmed for',
  written: 'when it was sent to',
  delivered: 'in a delivery from',
  'dead-lettered': 'as a dead letter on its way to',
  shovelled: 'when a shovel moved it to',
};

/** If the run did not go `asWritten`, harm that was expected of it proves nothing. */
export function judgeAmount(question: Question, accounts: Accounts, asWritten: boolean): Finding {
  const { what, expected, subject, selection } = question;
  const count = countOf(question, accounts);
  const { all, noun } = baseOf(question);
  const buts = count.reasons.map(({ why }) => why).join(', and ');
  if (all === 0) {
    const none = `No message to ${subject} was ${noun}`;
    const isOpen = count.reasons.some((reason) => !Object.values(selection.unknown).includes(reason));
    return inconclusive(isOpen ? `${none}, but ${buts}.` : `${none}, so "${what}: ${expected}" proves nothing.`);
  }
  const unknown = count.reasons.find(({ more }) => more === Number.POSITIVE_INFINITY);
  if (unknown) return inconclusive(`"${what}: ${expected}" cannot be judged for ${subject}: ${unknown.why}.`);

  const examples = what === 'lost' && count.seen > 0 ? firstLost(selection) : [];
  const evidence = { [what]: count.seen, of: all, ...(examples.length > 0 && { first: examples }) };
  const deleted = what === 'lost' && selection.deleted?.surely;
  const apart = deleted ? `, apart from ${figure(deleted)} that went with a deletion of the queue` : '';
  const said = `${subject}: ${describe(what, count.seen, all, noun)}${apart}${buts && `, but ${buts}`}`;
  const verdict = verdictOn(count, expected, all);
  if (verdict === 'inconclusive') return inconclusive(`${said}.`, evidence);
  if (!asWritten && expected !== 'none' && expected !== 0)
    return inconclusive(`${said}, but the scenario did not run as written.`, evidence);
  const [first] = examples;
  if (verdict === 'pass') return pass(first ? `${said}, as expected.` : `${said}.`, evidence);
  const seen = first
    ? ` The first lost message has the id ${JSON.stringify(first.id)}, and was last seen ${LAST_SEEN[first.lastSeen]} ${first.queue}.`
    : '';
  return fail(`${said}; ${expected} expected.${seen}`, evidence);
}

function countOf({ what, expected, selection }: Question, { losses }: Accounts): Count {
  if (what === 'lost') return countLost(selection, expected === 'all');
  const { entries, unknown } = selection;
  const ofCopies = unknown.others ?? (OF_DELIVERIES.includes(what) ? unknown.deliveries : undefined);
  const unseen = ANSWERS.includes(what) ? unknown.answers : ofCopies;
  const doubts: Doubt[] = unseen ? [unseen] : [];
  const left = what === 'discarded' && losses.mayHaveLeft(entries);
  if (left) {
    const why = `${counted(left.count, 'message')} that ${left.why} may have been dead-lettered before that`;
    doubts.push({ more: left.count, why });
  }
  const isShare = expected === 'all' && (what === 'discarded' || what === 'flagged');
  return countWith(isShare ? entries.reduce((sum, { ofOwed }) => sum + ofOwed[what], 0) : total(entries)[what], doubts);
}

/** What `all` stands for. */
function baseOf({ what, selection: { entries } }: Question): { all: number; noun: string } {
  const { attempted, processed, claimed } = total(entries);
  if (ANSWERS.includes(what)) return { all: attempted, noun: 'attempted' };
  if (what === 'recovered') return { all: Math.max(attempted, processed, claimed), noun: 'attempted' };
  const areConfirmed = entries.every(({ publishLog, account }) => publishLog.asksForConfirms || account.claimed === 0);
  return { all: claimed, noun: areConfirmed ? 'confirmed' : 'confirmed or written' };
}

function describe(what: Counted, count: number, all: number, noun: string): string {
  const messages = counted(all, `${noun} message`);
  if (what === 'duplicated') return `${counted(count, 'duplicate')} of ${messages}`;
  if (what === 'redelivered') return `${counted(count, 'redelivery', 'redeliveries')} of ${messages}`;
  if (what === 'recovered')
    return `${counted(count, 'message')} recovered (processed, though neither confirmed nor written)`;
  // A queue can also discard messages that it refused.
  if (count > all) return `${figure(count)} ${what}, beside ${messages}`;
  const share = count === 0 ? 'none' : count === all ? 'all' : figure(count);
  return `${share} of ${messages} ${what === 'flagged' ? 'flagged as redelivered' : what}`;
}

/** Those that are surely lost, if there are any. */
function firstLost({ entries }: Selection): Selection['entries'][number]['examples']['lost']['first'] {
  const [surely, excused] = (['lost', 'excused'] as const).map((kind) =>
    entries.flatMap(({ examples }) => examples[kind].first),
  );
  return ((surely?.length ? surely : excused) ?? []).sort((a, b) => a.sentAt - b.sentAt).slice(0, 10);
}
