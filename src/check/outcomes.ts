import { counted, figure, listed } from '../base/formatting.js';
import type { QueueState } from '../history/events.js';
import { type Amount, COUNTED, type Counted, type Outcome } from '../scenario/schema.js';
import { type Entry, type LastSeen, total } from './accounts.js';
import { type Count, type Doubt, meets } from './count.js';
import type { Losses } from './losses/losses.js';
import type { RunRecord } from './record.js';
import { judgeReads } from './stream-reads.js';
import { hasOtherSources, readsOf } from './stream-sources.js';
import { judgeLatency, judgeOutage, judgeStalls } from './timings.js';
import { type Check, combine, type Finding, fail, inconclusive, pass } from './verdict.js';

export interface Ending {
  readonly record: RunRecord;
  /** By queue label. */
  readonly entries: ReadonlyMap<string, readonly Entry[]>;
  readonly losses: Losses;
  /** Whether the experiment went as written. If not, harm that was expected of it proves nothing. */
  readonly asWritten: boolean;
}

/** The end of a stream that takes no writes cannot be found, so it is known to be readable only if nothing is `missing`. */
export function stateOf(record: RunRecord, queue: string, missing: number): QueueState {
  const state = record.queue(queue).drained?.state ?? 'unknown';
  return state === 'unwritable' && missing > 0 ? 'unreadable' : state;
}

/** The queues that may still hold what was rejected into this one: the reject went unheard, or they wait for it to be taken. */
function rejectingInto(record: RunRecord, queue: string): string[] {
  const { labels, routes } = record;
  const feeds = (label: string): boolean =>
    record.queue(label).tally.delivered > 0 &&
    routes.hopsFrom(label).some(({ to, by }) => to === queue && by === 'deadLetter');
  return routes.isFed(queue) ? labels.queues.map(({ label }) => label).filter(feeds) : [];
}

/** A queue's losses can be counted only if it, and every queue in which they could be, was read to the end or is gone. */
export function uncounted(record: RunRecord, queue: string, missing: number): string | undefined {
  const needed = missing > 0 ? [...record.routes.downstreamOf(queue), ...rejectingInto(record, queue)] : [queue];
  const unread = needed.find((label) => !['present', 'unwritable', 'gone'].includes(stateOf(record, label, missing)));
  if (unread === undefined) return undefined;
  return `${unread} was not read to its end (${record.queue(unread).drained?.reason ?? 'the run ended first'})`;
}

/** The checks of `outcome` for one key of `queues`. */
export function outcomeChecks(key: string, ending: Ending): Check[] {
  const { record } = ending;
  const outcomes = record.scenario.outcome ?? {};
  const outcome: Outcome = Object.hasOwn(outcomes, key) ? (outcomes[key] ?? {}) : {};
  const queues = record.labels.select(key).map(({ label }) => label);
  const checks: Check[] = [];
  const add = (id: string, judge: (queue: string) => Finding | undefined): void => {
    const findings = queues.flatMap((queue) => judge(queue) ?? []);
    if (findings.length > 0) checks.push(combine(id, findings));
  };
  const named = Object.entries(outcome.from ?? {});
  const lostByDefault: Amount = ['present', 'unwritable'].includes(outcome.queue ?? 'present') ? 'none' : 'any';
  const booksOf = (
    queue: string,
    keep: (name: string | undefined) => boolean,
  ): Pick<Question, 'entries' | 'upstream'> => {
    const isKept = ({ publishLog }: Entry): boolean => keep(publishLog.step.as);
    return {
      entries: (ending.entries.get(queue) ?? []).filter(isKept),
      upstream: ending.losses.mayHaveReached(queue, isKept),
    };
  };

  const { queue: state = 'present' } = outcome;
  if (state !== 'any') add(`queue:${key}`, (queue) => judgeState(queue, state, ending));
  for (const what of COUNTED) {
    // Messages that are judged apart are left out of the queue's own figure.
    const apart = named.flatMap(([name, amounts]) => (amounts[what] === undefined ? [] : [name]));
    add(`${what}:${key}`, (queue) => {
      const { entries, upstream } = booksOf(queue, (name) => name === undefined || !apart.includes(name));
      const expected = outcome[what] ?? (what === 'lost' ? lostByDefault : 'any');
      if (expected === 'any') return undefined;
      const isIdle = total(entries).attempted + total(entries).claimed + adriftIn(entries) === 0 && !upstream;
      const mayBeIdle = apart.length > 0 || record.routes.isFed(queue);
      if (isIdle && mayBeIdle && (outcome[what] === undefined || (apart.length > 0 && expected === 'none')))
        return undefined;
      return judgeAmount(
        {
          what,
          expected,
          queue,
          subject: apart.length > 0 ? `${queue} (apart from ${listed(apart)})` : queue,
          entries,
          upstream,
        },
        ending,
      );
    });
    for (const [name, amounts] of named) {
      const expected = amounts[what] ?? 'any';
      add(`${what}:${key}:${name}`, (queue) => {
        const books = booksOf(queue, (each) => each === name);
        return judgeAmount({ what, expected, queue, subject: `${queue} (from ${name})`, ...books }, ending);
      });
    }
  }
  if (outcome.order !== 'any') add(`order:${key}`, (queue) => judgeOrder(queue, outcome.order === 'kept', record));
  for (const what of ['skipped', 'reread'] as const) {
    const expected = outcome[what] ?? 'any';
    if (expected === 'any') continue;
    add(`${what}:${key}`, (queue) => {
      const { consumers, drained } = record.queue(queue);
      const isBlind = hasOtherSources(record, queue) && drained?.state !== 'present';
      return judgeReads(queue, what, expected, {
        counts: readsOf(record, queue),
        blindSpot: isBlind ? 'it was not read to its end, and may hold more that came by other ways' : undefined,
        asWritten: ending.asWritten,
        trouble: consumers.find(({ step, trouble }) => step !== null && trouble)?.trouble,
      });
    });
  }
  const { maxStall, minStall } = outcome;
  if (maxStall !== undefined) add(`maxStall:${key}`, (queue) => judgeStalls(queue, maxStall, ending));
  if (minStall !== undefined) add(`minStall:${key}`, (queue) => judgeOutage(queue, minStall, ending));
  for (const [name, { medianLatency }] of [[undefined, outcome], ...named] as const) {
    const id = name === undefined ? `medianLatency:${key}` : `medianLatency:${key}:${name}`;
    if (medianLatency) add(id, (queue) => judgeLatency(queue, name, medianLatency, ending));
  }
  return checks;
}

function judgeState(queue: string, expected: QueueState, { record, entries, asWritten }: Ending): Finding {
  const { drained } = record.queue(queue);
  if (!drained || drained.state === 'unknown') return inconclusive(`${uncounted(record, queue, 0)}.`);
  const missing = total(entries.get(queue) ?? []).lost;
  const state = stateOf(record, queue, missing);
  const reasons = [state !== drained.state && `it did not deliver ${counted(missing, 'message')}`, drained.reason];
  const why = reasons.filter(Boolean).join(', and ');
  const is = `${queue} is ${state}${why && ` (${why})`}`;
  if (!asWritten && (expected !== 'present' || !record.queue(queue).declared)) {
    return inconclusive(`${is}, but the scenario did not run as written.`);
  }
  return state === expected ? pass(`${is}.`) : fail(`${is}; it should be ${expected}.`);
}

interface Question {
  readonly what: Counted;
  readonly expected: Amount;
  readonly queue: string;
  readonly subject: string;
  readonly entries: readonly Entry[];
  /** The missing copies of other queues that may have come to this one unseen. */
  readonly upstream: Doubt | undefined;
}

const OF_ATTEMPTS: readonly Counted[] = ['confirmed', 'refused', 'returned'];

/** What the count can really be, given what the lab could not see of the copies that went missing. */
function intervalOf(count: number, { what, expected, entries, upstream }: Question, { losses }: Ending): Count {
  const excused = what === 'lost' ? losses.excused(entries) : undefined;
  // A copy that went missing on its way from one queue to the next may have left the first and reached the second.
  // There it would be one more claimed copy as well, so it cannot change whether all were lost.
  const arrived = what === 'lost' && expected !== 'all' ? upstream : undefined;
  const moved = what === 'discarded' ? losses.mayHaveLeft(entries) : arrived;
  const reasons: Doubt[] = [];
  if (excused?.count === count) reasons.push({ count, why: `which ${excused.why} could explain` });
  else if (excused) reasons.push({ ...excused, why: `of which ${excused.why} could explain ${figure(excused.count)}` });
  if (moved) {
    const why = `but ${counted(moved.count, 'message')} that ${moved.why} may have been moved on before that`;
    reasons.push({ ...moved, why });
  }
  return { least: count - (excused?.count ?? 0), most: count + (moved?.count ?? 0), reasons };
}

function judgeAmount(question: Question, ending: Ending): Finding | undefined {
  const { what, expected, queue, subject, entries, upstream } = question;
  if (expected === 'any') return undefined;
  const account = total(entries);
  const isShare = expected === 'all' && (what === 'discarded' || what === 'flagged');
  const count = isShare ? entries.reduce((sum, { ofClaimed }) => sum + ofClaimed[what], 0) : account[what];
  const ofAttempts = OF_ATTEMPTS.includes(what);
  const ofUnclaimed = what === 'recovered' ? Math.max(account.attempted, account.processed) : 0;
  const base = Math.max(ofUnclaimed, ofAttempts ? account.attempted : account.claimed);
  const noun =
    ofAttempts || what === 'recovered' ? 'attempted' : account.claimed === account.confirmed ? 'confirmed' : 'claimed';
  const strays = what === 'lost' ? adriftIn(entries) : 0;
  if (what === 'lost' && base === 0 && upstream) {
    return inconclusive(
      `Messages that ${upstream.why} may have come to ${subject} first. If that does not matter, say "lost: any" for it.`,
    );
  }
  const interval = intervalOf(count, question, ending);
  const withStrays = { ...interval, most: interval.most + strays };
  if (strays > 0 && expected !== 'all' && meets(withStrays, expected, base) === undefined) {
    return inconclusive(
      `${counted(strays, 'dead letter')} turned up nowhere, and may have been routed to ${subject}. If they must reach it, name it in "deadLetter".`,
    );
  }
  if (base === 0)
    return inconclusive(`No message to ${subject} was ${noun}, so "${what}: ${expected}" proves nothing.`);
  const unread = ofAttempts ? undefined : uncounted(ending.record, queue, account.lost);
  if (unread) return inconclusive(`"${what}: ${expected}" cannot be judged for ${subject}: ${unread}.`);

  const messages = counted(base, `${noun} message`);
  const [examples = []] = (['lost', 'excused'] as const)
    .map((kind) => entries.flatMap(({ missing }) => missing[kind].first).sort((a, b) => a.sentAt - b.sentAt))
    .filter((each) => each.length > 0);
  const evidence = { [what]: count, of: base, ...(what === 'lost' && count > 0 && { first: examples.slice(0, 10) }) };
  const share = count === 0 ? 'none' : count === base ? 'all' : figure(count);
  let said = `${subject}: ${share} of ${messages} ${what === 'flagged' ? 'flagged as redelivered' : what}`;
  // A queue can also discard messages that it refused.
  if (count > base) said = `${subject}: ${figure(count)} ${what}, beside ${messages}`;
  if (what === 'duplicated') said = `${subject}: ${counted(count, 'duplicate')} of ${messages}`;
  if (what === 'recovered')
    said = `${subject}: ${counted(count, 'message')} recovered (processed, though never claimed)`;
  if (what === 'redelivered') said = `${subject}: ${counted(count, 'redelivery', 'redeliveries')} of ${messages}`;

  const isMet = meets(interval, expected, base);
  if (isMet === undefined)
    return inconclusive(`${said}${interval.reasons.map(({ why }) => `, ${why}`).join('')}.`, evidence);
  if (interval.least < count) said += `, ${interval.reasons[0]?.why}`;
  if (!ofAttempts && entries.some(({ unsure }) => unsure === 'all' || (unsure && what !== 'lost'))) {
    return inconclusive(
      `${said}, but copies of one message that came by different ways could not be told apart.`,
      evidence,
    );
  }
  const mayHide = what === 'lost' && count === 0 && sharesIds(entries, ending.record);
  if (mayHide) return inconclusive(`${said}, but messages that share an id could hide a loss.`, evidence);
  if (!ending.asWritten && expected !== 'none' && expected !== 0) {
    return inconclusive(`${said}, but the scenario did not run as written.`, evidence);
  }
  const [example] = what === 'lost' ? examples : [];
  const seen = example
    ? ` The first, ${example.id}, was last seen ${LAST_SEEN[example.lastSeen]} ${example.queue}.`
    : '';
  if (!isMet) return fail(`${said}; ${expected} expected.${seen}`, evidence);
  return pass(what === 'lost' && count > 0 ? `${said}, as expected.` : `${said}.`, evidence);
}

function adriftIn(entries: readonly Entry[]): number {
  return entries.reduce((sum, { adrift }) => sum + adrift, 0);
}

const LAST_SEEN: Readonly<Record<LastSeen, string>> = {
  confirmed: 'when it was confirmed for',
  written: 'when it was sent to',
  delivered: 'in a delivery from',
  'dead-lettered': 'as a dead letter on its way to',
  shovelled: 'when a shovel moved it to',
};

function sharesIds(entries: readonly Entry[], { programs }: RunRecord): boolean {
  return entries.some(
    ({ publishLog }) => publishLog.sharesIds || programs.get(publishLog.client)?.overclaimed().length,
  );
}

function judgeOrder(queue: string, isDemanded: boolean, record: RunRecord): Finding | undefined {
  const { ordered, overtaken } = record.queue(queue).deliveryLog;
  const [first] = overtaken.first;
  if (first) {
    const detail = `${queue}: ${counted(overtaken.count, 'message')} came out of order; ${first.id} came after ${first.after}.`;
    return fail(detail, { first: overtaken.first });
  }
  if (ordered > 0)
    return pass(`${queue}: each publisher's order was kept, in ${counted(ordered, 'pair')} of deliveries.`);
  return isDemanded ? inconclusive(`${queue} made no two deliveries whose order is promised.`) : undefined;
}
