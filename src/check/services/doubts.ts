// The signs that work may have been lost or doubled, where no other check can decide. Each stands in the way of a pass
// until the lab is shown more, or the team says that it does no harm in that queue.

import { counted, figure, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import type { Accounts } from '../accounts.js';
import { type Finding, inconclusive } from '../verdict.js';
import { copiedJobs, copiedMessages, unnamedCopies } from './copies.js';
import { followed } from './findings.js';
import { countedJobs } from './jobs.js';
import { type Shift, shiftsOf } from './outcomes.js';
import { owedTo } from './owed.js';
import { pacesOf } from './pace.js';
import type { TappedService } from './service.js';
import { extraTurns, missedTurns } from './turns.js';
import { countedMessages, leadsBack } from './unfinished.js';

const MOST_TOLD = 5;
const VERIFY = 'Let the lab read its store with --verify';

/** What a team says by each key. */
const CLAIMS = {
  expendable: 'those messages may be left out',
  idempotent: 'their consumers know a repeat by its content',
};

export interface Doubt {
  /** The key of the step that would settle it. */
  readonly key: keyof typeof CLAIMS;
  /** What to name under that key. */
  readonly queue: string;
  /** Completes "SERVICE ...". */
  readonly sign: string;
  /** The other way to a verdict. */
  readonly remedy: string;
}

type Source = (service: TappedService, accounts: Accounts) => Doubt[];

function lost(queue: string, sign: string, remedy: string): Doubt {
  return { key: 'expendable', queue, sign, remedy };
}

function doubled(queue: string, sign: string, remedy: string): Doubt {
  return { key: 'idempotent', queue, sign, remedy };
}

function byQueue<T extends { readonly queue: string }>(all: readonly T[]): [string, T[]][] {
  return [...grouped(all, ({ queue }) => queue)];
}

const ownMessages: Source = (service) =>
  [...service.publishes.sent.keys()].flatMap((queue) => {
    // One that passes ids on elsewhere may well have a timer that only happens to keep step with its jobs.
    if (service.outputs.inStep.has(queue) && service.jobs.every(({ tries }) => tries.length === 0)) return [];
    const series = service.rhythms.seriesIn(queue, service.firstBreakAt ?? 0);
    const missed = series.map((each) => missedTurns(service, each));
    const fewer = Math.max(0, ...missed.map((count) => count ?? 0));
    const more = Math.max(0, ...series.map((each) => extraTurns(service, each)));
    return [
      more > 0 &&
        doubled(
          queue,
          `sent ${queue} about ${counted(more, 'message')} more of its own accord than its usual pace explains. A timer may run twice, or a cursor may have gone back`,
          'Start each timer once, and derive the message_id from the work',
        ),
      fewer > 0 &&
        lost(
          queue,
          `fell behind towards ${queue}, and never made up about ${counted(fewer, 'message')} of its usual pace. A timer or a poller may drop what it cannot send`,
          'Keep such messages until they can be sent, or copy the id of the request or delivery into them',
        ),
      fewer === 0 &&
        series.length > 0 &&
        missed[0] === undefined &&
        lost(
          queue,
          `sent ${queue} messages of its own accord, and too few before the first fault to show whether it skipped any`,
          'Give a --warm-up in which two of them come',
        ),
    ].filter((each) => each !== false);
  });

const shiftedPace: Source = (service) =>
  pacesOf(service).flatMap(({ queue, usual, now, hasShifted }) =>
    hasShifted
      ? (now < usual ? lost : doubled)(
          queue,
          `sent ${queue} ${figure(Math.round(usual))} messages a second of its own accord, and in the end ${figure(Math.round(now))}. One of its timers may ${now < usual ? 'have stopped' : 'run twice'}`,
          'Run it again on an idle machine',
        )
      : [],
  );

const equalMessages: Source = (service) =>
  [...new Set(followed(service).flatMap(({ failedEquals, queues }) => (failedEquals > 0 ? queues : [])))].map((queue) =>
    lost(
      queue,
      `got no confirm for some messages to ${queue} that are equal to the next ones, so it may have given them up`,
      'Give each a message_id of its own',
    ),
  );

const AFTER_CONFIRM =
  'Ack or answer only after the confirm, and put the id of each request or delivery into the message that covers it';

const REMEDIES: Readonly<Record<Shift['kind'], string>> = {
  rejected: 'That work is not done, so requeue what failed only because of the broker',
  diverted: 'It may have given them up. Let only the work decide its way, or give a --warm-up that shows each way',
  lacking: AFTER_CONFIRM,
  doubled: 'That work may be done twice, so let each try send the same ids to the same queues',
};

const outcomes: Source = (service) => [
  ...shiftsOf(service).flatMap(({ kind, queues, jobs, sign }) =>
    queues.flatMap((queue) => {
      if (kind !== 'doubled') return lost(queue, sign, REMEDIES[kind]);
      // The copies under a new id have a sign of their own.
      const copied = new Set(copiedJobs(service, queue));
      return jobs.every((job) => copied.has(job)) ? [] : doubled(queue, sign, REMEDIES[kind]);
    }),
  ),
  ...service.likeness.short.map(({ queue, count }) =>
    lost(
      queue,
      `sent ${queue} only some of the messages that such work always led to, in ${counted(count, 'case')}`,
      AFTER_CONFIRM,
    ),
  ),
];

const newIds: Source = (service) =>
  [...service.publishes.sent.keys()].flatMap((queue) => {
    // Its store shows what it made of the copies that it sent to itself.
    const isShown = service.store !== undefined && leadsBack(service, queue);
    const jobs = isShown ? [] : copiedJobs(service, queue);
    const own = copiedMessages(service, queue) + (isShown ? 0 : unnamedCopies(service, queue));
    const what = [...(jobs.length > 0 ? [countedJobs(jobs)] : []), ...(own > 0 ? [counted(own, 'message')] : [])];
    return what.length > 0
      ? doubled(
          queue,
          `seems to have put ${listed(what)} into ${queue} again with a new message_id or none, so a consumer that skips known ids does that work twice`,
          'Derive the message_id from the work, and keep it for each try',
        )
      : [];
  });

const temporaryQueues: Source = ({ temporary }) =>
  temporary
    .lost()
    .map(({ queue, exchange }) =>
      lost(
        exchange ?? queue,
        `lost its temporary queue ${JSON.stringify(queue)}${exchange ? ` on ${exchange}` : ''} with its connection, and so all that was in it or sent to it meanwhile`,
        'Declare the queue as durable, and neither exclusive nor auto-delete',
      ),
    );

const pastTheAck: Source = (service, accounts) => {
  const { step, deliveries, habits, store } = service;
  if (step.args.verify !== undefined)
    return byQueue(store?.unnamed.flatMap(({ acked }) => acked) ?? []).map(([queue, some]) =>
      lost(
        queue,
        `acked ${countedMessages(some)} that the lab cannot look for in its store`,
        'Give each a message_id of its own',
      ),
    );
  return [
    ...[...deliveries.lastAcked.keys()]
      .filter((queue) => habits.autoAck.has(queue))
      .map((queue) =>
        lost(queue, `read ${queue} with automatic acks, and the wire cannot show what it processed`, VERIFY),
      ),
    ...byQueue(owedTo(service, accounts).held).map(([queue, some]) =>
      lost(queue, `neither acked ${countedMessages(some)} nor read them again`, VERIFY),
    ),
  ];
};

const undone: Source = (service, accounts) => {
  const { serviceReaders, scenario, labels, steps } = service.record;
  const isShared = (queue: string): boolean =>
    (serviceReaders.get(queue)?.size ?? 0) > 1 ||
    steps.some(
      ({ verb, args }) =>
        (verb === 'consume' || verb === 'client') &&
        labels.select(...[args.from ?? []].flat()).some(({ label }) => label === queue),
    );
  // Where `outcome` speaks of a queue's discarded messages, that decides.
  const isOpen = ([queue]: [string, unknown]): boolean =>
    scenario.outcome?.[labels.queue(queue).key]?.discarded === undefined;
  return byQueue(owedTo(service, accounts).elsewhere.filter(({ queue }) => !isShared(queue)))
    .filter(isOpen)
    .map(([queue, some]) =>
      lost(
        queue,
        `never acked ${countedMessages(some)}, which the broker dropped or dead-lettered`,
        "Raise the queue's TTL, length or delivery limit above what an outage needs",
      ),
    );
};

const SOURCES = [temporaryQueues, newIds, ownMessages, shiftedPace, equalMessages, outcomes, undone, pastTheAck];

/** `settled` are those whose queue the step names under their key, by its label or by the broker's name. */
export function doubtsOf(service: TappedService, accounts: Accounts): { open: Doubt[]; settled: Doubt[] } {
  const { step, record, firstBreakAt } = service;
  const isSettled = ({ key, queue }: Doubt): boolean => {
    const known = record.labels.queues.find(({ label }) => label === queue);
    return (step.args[key] ?? []).some((name) => [queue, known?.key, known?.name].includes(name));
  };
  const all = firstBreakAt === undefined ? [] : SOURCES.flatMap((source) => source(service, accounts));
  return { open: all.filter((each) => !isSettled(each)), settled: all.filter(isSettled) };
}

export function openDoubts(service: TappedService, accounts: Accounts): Finding | undefined {
  const { open } = doubtsOf(service, accounts);
  if (open.length === 0) return undefined;
  const signs = [...new Set(open.map(({ sign, remedy }) => `${service.name} ${sign}. ${remedy}.`))];
  const told = signs.slice(0, MOST_TOLD);
  const more = signs.length > MOST_TOLD ? [`There are ${counted(signs.length - MOST_TOLD, 'more such sign')}.`] : [];
  const ways = [...grouped(open, ({ key }) => key)].map(([key, some]) => {
    const names = [...new Set(some.map(({ queue }) => queue))].join();
    return `If ${CLAIMS[key]}, say so with --${key} ${names}, or "${key}" on the step.`;
  });
  return inconclusive([...told, ...more, ...ways].join(' '));
}
