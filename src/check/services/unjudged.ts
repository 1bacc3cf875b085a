// What the tap saw of a service, and no check gives a verdict on. A sign of lost or doubled work belongs in doubts.ts.

import { counted } from '../../base/formatting.js';
import type { Accounts } from '../accounts.js';
import { notJudgedFor } from '../not-judged.js';
import type { NotJudged } from '../result.js';
import { doubtsOf } from './doubts.js';
import { followed } from './findings.js';
import { countedJobs, type Job } from './jobs.js';
import { owedTo } from './owed.js';
import { pacesOf } from './pace.js';
import type { TappedService } from './service.js';
import type { ServiceLog } from './service-log.js';
import { growthOf } from './set-up.js';
import { ENOUGH } from './tally.js';
import { countedMessages, deadLettered, unfinished as leftOpen } from './unfinished.js';

export const CUT_OFF = 'its node may have been cut off when the binding was made';

/** The queues that it began to read, or to fill steadily, only after a fault had come, each with the faults that it missed. */
export function lateQueues(service: TappedService): { queue: string; missed: number }[] {
  const { usage, episodes, healthy } = service;
  // A queue for errors is filled only while a fault lasts.
  const isSteady = ({ count, lastAt }: { count: number; lastAt: number }): boolean =>
    count >= ENOUGH && lastAt > (healthy.at(-1)?.from ?? 0);
  return [...usage.consumed, ...[...usage.published].filter(([, use]) => isSteady(use))]
    .map(([queue, { firstAt }]) => ({ queue, missed: episodes.filter(({ begin }) => begin < firstAt).length }))
    .filter(({ missed }) => missed > 0);
}

/** What it sent that leads to none of the scenario's queues, and did not all turn up in one. */
export function unfollowedLogs({ logs }: TappedService): ServiceLog[] {
  return [...logs.values()].filter((log) => log.queues.length === 0 && log.arrived.size < log.length);
}

export function notJudgedOf(service: TappedService, accounts: Accounts): NotJudged[] {
  const { name, consumed, unreadable, unfollowed, ignoredQueues, step, jobs, outputs, store } = service;
  const targets = (isIgnored: boolean): string[] =>
    unfollowedLogs(service)
      .filter((log) => log.isIgnored === isIgnored)
      .filter(
        ({ first }) => service.calls.asServed.length === 0 || !first.routingKey.startsWith('amq.rabbitmq.reply-to.'),
      )
      .map(({ first: { exchange, routingKey } }) => JSON.stringify(exchange || routingKey));
  const quoted = (queues: ReadonlySet<string>): string[] => [...queues].map((queue) => JSON.stringify(queue));
  const unconfirmed = followed(service).flatMap((log) => (log.asksForConfirms ? [] : log.queues));
  const acked = {
    what: `What ${name} did with the ${counted(consumed, 'message')} that it acked`,
    why: 'the lab did not look past the ack. With --verify, or "verify" on the step, it reads the store',
  };
  const ofJobs = (what: string, some: readonly Job[], why: string): NotJudged[] =>
    some.length > 0 ? [{ what: `${what} ${countedJobs(some)}`, why }] : [];
  const unfinished = jobs.filter(
    ({ isTaken, isFinished, tries }) => isTaken && !isFinished && (store || tries.length > 0),
  );
  const ofMessages = (what: string, some: readonly { queue: string }[], why: string): NotJudged[] =>
    some.length > 0 ? [{ what: `${what} ${countedMessages(some)}`, why }] : [];
  const { outside, held, elsewhere } = owedTo(service, accounts);
  return [
    ...doubtsOf(service, accounts).settled.map(({ key, queue, sign }) => ({
      what: `Whether ${name} ${key === 'expendable' ? 'lost' : 'doubled'} work in ${queue}`,
      why: `that is named in "${key}". It ${sign}`,
    })),
    ...ofMessages(
      `Whether ${name} should have read`,
      outside,
      'they are in a stream before its first message or after its last',
    ),
    ...ofMessages(
      `Whether ${name} finished`,
      held,
      'a stream delivered them, and it neither acked them nor read them again',
    ),
    ...ofMessages(
      `Whether ${name} should have processed`,
      elsewhere,
      'it never acked them: another consumer took them, the broker dropped or dead-lettered them, or the queue was not read to its end',
    ),
    ...(store?.unmatched
      ? [
          {
            what: `${counted(store.unmatched, 'id')} of this run in the store of ${name}`,
            why: 'they belong to no request or message that it was given',
          },
        ]
      : []),
    ...(consumed > 0 && step.args.verify === undefined ? [acked] : []),
    ...ofJobs(`Whether the store of ${name} holds`, store?.unnamed ?? [], 'they have no message_id of their own'),
    ...ofJobs(
      `Whether ${name} completed`,
      unfinished,
      'a part of each was never acked: it expired, was lost or rejected, or was still queued when the lab ended the service',
    ),
    ...ofMessages(
      `Whether ${name} would have finished`,
      leftOpen(service),
      'it had not acked them when the lab ended it',
    ),
    ...ofMessages(
      `Whether ${name} was right to reject`,
      deadLettered(service),
      'they went to a dead-letter queue, where the lab counts them as kept',
    ),
    ...notJudgedFor(
      `Whether ${name} kept each of its timers or loops, by the values of`,
      service.episodes.length > 0 ? service.rhythms.unfollowed(service.episodes[0]?.begin ?? 0) : [],
      'there are over 12, and not each came three times at an even beat before the first fault',
    ),
    ...pacesOf(service).flatMap(({ queue, doubt }) =>
      doubt ? [{ what: `Whether ${name} kept the pace of its own messages to ${queue}`, why: doubt }] : [],
    ),
    ...notJudgedFor(
      `Whether ${name} needs all its`,
      growthOf(service).flatMap(({ what, pilesUp }) => (pilesUp ? [] : what)),
      'it had more in the end than before the first fault, but a pool may grow',
    ),
    ...notJudgedFor(
      `Which messages ${name} owed on the way from`,
      outputs.occasional,
      'only some of its work leads there',
    ),
    ...notJudgedFor(
      `Whether ${name} sent every message on the way from`,
      outputs.varying,
      'their number varies, so only the least is owed',
    ),
    ...notJudgedFor(
      `Whether the replies of ${name} were right, to the requests in`,
      service.calls.asServed.map(({ queues }) => queues),
      'the lab compares only their shapes',
    ),
    ...notJudgedFor(
      `Whether ${name} kept the shape of`,
      service.likeness.unlearned,
      'too few came before the first fault',
    ),
    ...notJudgedFor(`What ${name} sent in`, step.args.varies ?? [], 'it is named in "varies"'),
    ...notJudgedFor(
      `Whether ${name} dropped, before sending them, any of its messages to`,
      outputs.untraced,
      'they hold no id of a request or a delivery, so a loss shows only as a silence, or if they kept in step with those',
    ),
    ...notJudgedFor(
      `What the earlier faults would have done to ${name} on`,
      lateQueues(service).map(({ queue }) => queue),
      'it first used the queue after them',
    ),
    ...notJudgedFor(
      `Whether ${name} still needed its temporary binding by`,
      (service.unwatched?.dropped ?? []).map(
        ({ exchange, routingKey }) => `${JSON.stringify(routingKey)} to ${exchange}`,
      ),
      'it had that before the first fault and not at the end, but a key may change with each connection',
    ),
    ...(unreadable
      ? [{ what: `Some of the traffic of ${name}`, why: `the tap could not read it: ${unreadable}` }]
      : []),
    ...notJudgedFor(`What ${name} did with`, quoted(unfollowed), 'the scenario has no such queue'),
    ...notJudgedFor(`What ${name} read from`, quoted(ignoredQueues), 'the queue is temporary, or named in "ignore"'),
    ...notJudgedFor(`What ${name} sent to`, targets(false), "it leads to none of the scenario's queues"),
    ...notJudgedFor(
      `What ${name} sent to`,
      targets(true),
      'it is a reply, or goes to what is temporary or named in "ignore"',
    ),
    ...notJudgedFor(`Some of what ${name} sent to`, [...service.boundDuringCut], CUT_OFF),
    ...notJudgedFor(`The stalls of ${name} in sending to`, unconfirmed, 'it asks for no confirms'),
  ];
}
