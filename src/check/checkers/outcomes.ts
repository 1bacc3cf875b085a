import { counted, listed } from '../../base/formatting.js';
import type { QueueState } from '../../history/events.js';
import { type Amount, COUNTED, type Counted, type Outcome } from '../../scenario/schema.js';
import { type AccountEntry, type Accounts, total } from '../accounts.js';
import { judgeAmount } from '../amounts.js';
import type { Checker, CompletedRun, Judgement } from '../checker.js';
import { checkId } from '../id.js';
import { notJudgedFor } from '../not-judged.js';
import type { RunRecord } from '../record.js';
import type { NotJudged } from '../result.js';
import { hasOwnOffset, judgeReads } from '../stream-reads.js';
import { hasOtherSources, readsOf } from '../stream-sources.js';
import { judgeLatency, judgeOutage, judgeStalls, unwatchedFaults } from '../timings.js';
import { unfollowedCopies } from '../unfollowed.js';
import { type Check, combine, type Finding, fail, inconclusive, pass, unlessUnseen } from '../verdict.js';

/** A kind of check, with the publisher that it is about if it is about one, and its finding for each copy of the queue. */
type Rule = [kind: string, publisher: string | undefined, judge: (queue: string) => Finding | undefined];

/** What became of each queue and its messages, against `outcome` and its defaults. */
export class OutcomeChecker implements Checker {
  constructor(private readonly record: RunRecord) {}

  finish({ accounts }: CompletedRun): Judgement {
    const { labels, blindSpot } = this.record;
    const checks = labels.keys.flatMap((key) => {
      const queues = labels.select(key).map(({ label }) => label);
      const outcome = this.record.outcomeOf(queues[0] as string);
      const apply = ([kind, publisher, judge]: Rule): Check[] => {
        const findings = queues.flatMap((queue) => judge(queue) ?? []);
        const subject = publisher === undefined ? key : `${key}:${publisher}`;
        return findings.length > 0 ? [combine(checkId({ kind, subject }), findings)] : [];
      };
      const ofMessages = [
        ...COUNTED.flatMap((what) => this.#amountRules(what, outcome, accounts)),
        ...this.#deliveryRules(outcome),
        ...this.#timingRules(outcome),
      ];
      return [
        ...apply(['queue', undefined, (queue) => this.#judgeState(queue, outcome.queue ?? 'present', accounts)]),
        ...unlessUnseen(ofMessages.flatMap(apply), blindSpot),
      ];
    });
    return { checks, notJudged: this.#notJudged(accounts) };
  }

  #judgeState(queue: string, expected: QueueState | 'any', accounts: Accounts): Finding | undefined {
    if (expected === 'any') return undefined;
    const { drained, declared } = this.record.queue(queue);
    if (!drained || drained.state === 'unknown') return inconclusive(`${accounts.whyUnread(queue, 0)}.`);
    const missing = total(accounts.of(queue)).lost;
    const state = accounts.stateOf(queue);
    const reasons = [state !== drained.state && `it did not deliver ${counted(missing, 'message')}`, drained.reason];
    const why = reasons.filter(Boolean).join(', and ');
    const is = `${queue} is ${state}${why && ` (${why})`}`;
    if (!this.record.ranAsWritten && (expected !== 'present' || !declared))
      return inconclusive(`${is}, but the scenario did not run as written.`);
    return state === expected ? pass(`${is}.`) : fail(`${is}; it should be ${expected}.`);
  }

  /** Messages that `from` judges apart are left out of the queue's own figure. */
  #amountRules(what: Counted, outcome: Outcome, accounts: Accounts): Rule[] {
    const { routes, ranAsWritten } = this.record;
    const apart = Object.entries(outcome.from ?? {}).filter(([, amounts]) => amounts[what] !== undefined);
    const names = apart.map(([name]) => name);
    const ofRest = (queue: string): Finding | undefined => {
      const expected = expectedOf(what, outcome);
      if (expected === 'any') return undefined;
      const selection = accounts.select(queue, ({ step }) => step.as === undefined || !names.includes(step.as));
      const isIdle =
        !selection.fromUpstream &&
        selection.entries.every(({ account, untraced }) => account.attempted + account.claimed + untraced === 0);
      const isDefault = outcome[what] === undefined;
      const mayBeIdle = names.length > 0 ? isDefault || expected === 'none' : isDefault && routes.isFed(queue);
      if (isIdle && mayBeIdle) return undefined;
      const subject = names.length > 0 ? `${queue} (apart from ${listed(names)})` : queue;
      return judgeAmount({ what, expected, subject, selection }, accounts, ranAsWritten);
    };
    const ofNamed = apart.map(([name, { [what]: expected = 'any' }]): Rule => {
      const judge = (queue: string): Finding | undefined => {
        if (expected === 'any') return undefined;
        const selection = accounts.select(queue, ({ step }) => step.as === name);
        return judgeAmount({ what, expected, subject: `${queue} (from ${name})`, selection }, accounts, ranAsWritten);
      };
      return [what, name, judge];
    });
    return [[what, undefined, ofRest], ...ofNamed];
  }

  #deliveryRules(outcome: Outcome): Rule[] {
    const { record } = this;
    const reads = (what: 'skipped' | 'reread', queue: string): Finding | undefined => {
      const expected = outcome[what] ?? 'any';
      if (expected === 'any') return undefined;
      const { consumers, drained } = record.queue(queue);
      const isBlind = hasOtherSources(record, queue) && drained?.state !== 'present';
      return judgeReads(queue, what, expected, {
        counts: readsOf(record, queue),
        blindSpot: isBlind ? 'it was not read to its end, and may hold more that came by other ways' : undefined,
        asWritten: record.ranAsWritten,
        trouble: consumers.find(({ step, trouble }) => step !== null && trouble)?.trouble,
      });
    };
    return [
      ['order', undefined, (queue) => this.#judgeOrder(queue, outcome.order)],
      ['skipped', undefined, (queue) => reads('skipped', queue)],
      ['reread', undefined, (queue) => reads('reread', queue)],
    ];
  }

  #judgeOrder(queue: string, expected: Outcome['order']): Finding | undefined {
    if (expected === 'any') return undefined;
    const { ordered, overtaken } = this.record.queue(queue).deliveryLog;
    const [first] = overtaken.first;
    if (first) {
      const detail = `${queue}: ${counted(overtaken.count, 'message')} came out of order; ${first.id} came after ${first.after}.`;
      return fail(detail, { first: overtaken.first });
    }
    if (ordered > 0)
      return pass(`${queue}: each publisher's order was kept, in ${counted(ordered, 'pair')} of deliveries.`);
    return expected === 'kept' ? inconclusive(`${queue} made no two deliveries whose order is promised.`) : undefined;
  }

  #timingRules(outcome: Outcome): Rule[] {
    const { record } = this;
    const { maxStall, minStall, from = {} } = outcome;
    const latencies = [[undefined, outcome] as const, ...Object.entries(from)].map(
      ([name, { medianLatency }]): Rule => [
        'medianLatency',
        name,
        (queue) => medianLatency && judgeLatency(queue, name, medianLatency, record),
      ],
    );
    return [
      ['maxStall', undefined, (queue) => (maxStall === undefined ? undefined : judgeStalls(queue, maxStall, record))],
      ['minStall', undefined, (queue) => (minStall === undefined ? undefined : judgeOutage(queue, minStall, record))],
      ...latencies,
    ];
  }

  /** Whether a copy was rejected here, or went missing as under a limit, with no route for it as a dead letter. */
  #hasDeadEnd({ queue, publishLog, account, missing }: AccountEntry): boolean {
    const { routes } = this.record;
    const key = publishLog.queues.includes(queue) ? routes.keyOf(publishLog.step.args, queue) : undefined;
    const [first] = missing;
    if (first !== undefined && routes.lackedDeadLetterRoute(queue, key, publishLog.sentAt(first))) return true;
    if (account.discarded === 0) return false;
    for (const copy of this.record.copiesOf(publishLog).byOrigin.values()) {
      const inQueue = copy.byQueue.get(queue);
      for (let seq = 0; inQueue && seq < publishLog.sentLength; seq++) if (copy.isDeadEnd(inQueue, seq)) return true;
    }
    return false;
  }

  #notJudged(accounts: Accounts): NotJudged[] {
    const { record } = this;
    const { labels, routes } = record;
    const queuesWhere = (test: (queue: string, outcome: Outcome) => unknown): string[] =>
      labels.queues.filter(({ label }) => test(label, record.outcomeOf(label))).map(({ key }) => key);
    const mayLose = queuesWhere((queue, outcome) =>
      accounts.of(queue).some(({ publishLog: { step }, account }) => {
        const own = step.as === undefined ? undefined : outcome.from?.[step.as]?.lost;
        return account.lost > 0 && (own ?? expectedOf('lost', outcome)) === 'any';
      }),
    );
    const deleted = queuesWhere(
      (queue, { mayBeDeleted }) => mayBeDeleted && accounts.losses.deleted(accounts.of(queue)).surely,
    );
    const unread = queuesWhere((queue) => accounts.of(queue).length > 0 && accounts.whyUnread(queue, 0));
    const unnamed = record.publishLogs.flatMap(({ isExternal, step, queues }) =>
      isExternal ? [] : routes.originsOf(step.args, queues).filter((queue) => !queues.includes(queue)),
    );
    const deadEnds = queuesWhere(
      (queue) => routes.deadLetteringOf(queue) && accounts.of(queue).some((entry) => this.#hasDeadEnd(entry)),
    );
    const anonymous = queuesWhere((queue) => record.queue(queue).deliveryLog.anonymous > 0);
    const readers = queuesWhere(
      (queue, { skipped, reread }) =>
        labels.queue(queue).type === 'stream' &&
        (skipped ?? reread) === undefined &&
        record.queue(queue).consumers.some(({ step }) => step !== null),
    );
    const withOffsets = queuesWhere(
      (queue, { skipped = 'any' }) => skipped !== 'any' && record.queue(queue).consumers.some(hasOwnOffset),
    );
    const unconfirmed = queuesWhere((queue) => {
      const { publishLogs } = record.queue(queue);
      const hasSent = publishLogs.length > 0 && record.timeline.faults.length > 0;
      return hasSent && publishLogs.every((log) => !log.asksForConfirms && !log.isExternal);
    });
    const unwatched = labels.queues.flatMap(({ label }) =>
      record.outcomeOf(label).maxStall === undefined
        ? []
        : unwatchedFaults(label, record).map((step) => `step ${step}`),
    );
    return [
      ...notJudgedFor('The messages missing from', mayLose, 'the outcome allows any number to be lost'),
      ...notJudgedFor(
        'The messages that went with a deletion of',
        deleted,
        'one that was lost before that looks the same',
      ),
      ...notJudgedFor('The messages left in', unread, 'the final drain could not read to the end'),
      ...notJudgedFor(
        'Losses among the extra copies in',
        unnamed,
        'the exchange leads there, but "to" does not say so',
      ),
      ...notJudgedFor(
        'The dead letters of',
        deadEnds,
        "their exchange led some or all of them to none of the scenario's queues",
      ),
      ...unfollowedCopies(record, unnamed),
      ...notJudgedFor('The messages with no message_id in', anonymous, 'the lab cannot tell which they are'),
      ...notJudgedFor('What consumers read from', readers, 'the outcome has neither "skipped" nor "reread"'),
      ...notJudgedFor(
        'What a consumer skipped before its first message from',
        withOffsets,
        'the lab cannot tell where its x-stream-offset lies',
      ),
      ...notJudgedFor('Stalls of', unconfirmed, 'no publisher asked for confirms'),
      ...notJudgedFor('The stall after', unwatched, 'no publisher was at work while the fault lasted'),
    ];
  }
}

/** A queue that is meant to be there at the end must lose nothing, unless `outcome` says otherwise. */
function expectedOf(what: Counted, outcome: Outcome): Amount {
  const mustKeep =
    what === 'lost' && (outcome.mayBeDeleted || ['present', 'unwritable'].includes(outcome.queue ?? 'present'));
  return outcome[what] ?? (mustKeep ? 'none' : 'any');
}
