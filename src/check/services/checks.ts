// The checks that each service gets, beside those of its queues.

import { counted, figure, listed } from '../../base/formatting.js';
import { BY_CONTENT } from '../../history/wire.js';
import type { Accounts } from '../accounts.js';
import { notJudgedFor } from '../not-judged.js';
import type { NotJudged } from '../result.js';
import { happened } from '../timeline.js';
import { type Check, type Finding, fail, inconclusive, pass } from '../verdict.js';
import { abandonedBy, ackedWithoutSending, followed } from './findings.js';
import { isAccounted } from './requests.js';
import type { TappedService } from './service.js';
import type { ServiceLog } from './service-log.js';

type Judge = (service: TappedService, accounts: Accounts) => Finding | undefined;

const CUT_OFF = 'its node may have been cut off when the binding was made';

const conduct: Judge = ({ name, crashes, recovery }) => {
  const crash = crashes.find(({ after }) => after) ?? crashes[0];
  if (crash)
    return crash.after ? fail(`After ${crash.after}, ${crash.how}.`) : inconclusive(`Before any fault, ${crash.how}.`);
  const last = recovery.verdicts.at(-1);
  if (last?.step === null && last.verdict !== 'pass') return { verdict: last.verdict, detail: last.detail };
  return pass(`${name} never exited by itself.`);
};

const faults: Judge = ({ name, episodes }) => {
  const idle = episodes.filter(({ wasAtWork }) => !wasAtWork);
  if (idle.length > 0)
    return inconclusive(
      `${name} neither published nor consumed when ${listed(idle.map(happened))}, so that proves nothing.`,
    );
  return episodes.length > 0
    ? pass(`${name} was at work during ${episodes.length === 1 ? 'the fault' : `each of ${episodes.length} faults`}.`)
    : undefined;
};

/** What it sent that leads to none of the scenario's queues, and did not all turn up in one. */
function unfollowedLogs({ logs }: TappedService): ServiceLog[] {
  return [...logs.values()].filter((log) => log.queues.length === 0 && log.arrived.size < log.length);
}

const tap: Judge = (service) => {
  const {
    name,
    unreadable,
    unfollowed: [unfollowed],
  } = service;
  if (unreadable) return inconclusive(`The tap could not read all the traffic of ${name}: ${unreadable}.`);
  if (unfollowed !== undefined)
    return inconclusive(
      `${name} reads the queue ${JSON.stringify(unfollowed)}, which the lab does not follow. Add it to the scenario and to "from", or name it in "ignore".`,
    );
  if (service.boundDuringCut.size > 0)
    return inconclusive(`What ${name} sent need not have reached ${listed([...service.boundDuringCut])}: ${CUT_OFF}.`);
  const elsewhere = unfollowedLogs(service).filter(({ isIgnored }) => !isIgnored);
  const [log] = elsewhere;
  if (!log) return undefined;
  const count = elsewhere.reduce((sum, { length, arrived }) => sum + length - arrived.size, 0);
  const { exchange, routingKey } = log.first;
  return inconclusive(
    `${name} sent ${counted(count, 'message')} that the lab cannot follow to any of the scenario's queues, such as to the exchange ` +
      `${JSON.stringify(exchange)} with the key ${JSON.stringify(routingKey)}. Add their queue to the scenario, or name the exchange in "ignore".`,
  );
};

const ids: Judge = (service) => {
  const shared = followed(service).flatMap((log) => [...log.sameId.keys()].map((seq) => log.idOf(seq)));
  const [id] = shared;
  if (id === undefined) return undefined;
  const alike = id.startsWith(BY_CONTENT)
    ? 'with equal content and no message_id'
    : `with the same message_id, such as ${JSON.stringify(id)}`;
  return inconclusive(
    `${service.name} sent several messages ${alike}. A duplicate of one could hide the loss of another: give each a message_id of its own.`,
  );
};

const unanswered: Judge = (service) => {
  const open = abandonedBy(service).filter(({ log, seq, wasAccepted }) => !wasAccepted && !log.arrived.has(seq));
  if (open.length === 0) return undefined;
  return inconclusive(
    `${counted(open.length, 'message')} of ${service.name} got no confirm, reached no queue, and ${open.length === 1 ? 'was' : 'were'} not sent again. ` +
      'That is a loss unless its callers were told, which the wire cannot show: let the lab call it over HTTP.',
    {
      first: open
        .slice(0, 10)
        .map(({ log, seq }) => ({ id: log.idOf(seq), sentAt: log.sentAt(seq), via: log.nodeOf(seq) })),
    },
  );
};

const relay: Judge = (service) => {
  const evidence = ackedWithoutSending(service);
  return evidence ? inconclusive(`${evidence} That is a loss unless it meant to pass those over.`) : undefined;
};

/** Where `outcome` speaks of a queue's discarded messages, that decides. */
const rejected: Judge = ({ name, rejected: all, record: { labels, routes, scenario } }) => {
  const queues = [...all.values()]
    .map(({ queue }) => queue)
    .filter((queue) => scenario.outcome?.[labels.queue(queue).key]?.discarded === undefined);
  if (queues.length === 0) return undefined;
  const said = `${name} rejected ${counted(queues.length, 'message')} of ${listed([...new Set(queues)])}`;
  return queues.some((queue) => routes.deadLetteringOf(queue)?.exchange == null)
    ? fail(`${said}, with no dead-letter exchange. If that is meant, say "discarded: any" in "outcome".`)
    : inconclusive(`${said}, whose dead letters reach none of the scenario's queues.`);
};

const requests: Judge = (service, accounts) => {
  const {
    name,
    step,
    requests: { all, areTraceable, dropped },
  } = service;
  if (!step.args.http) return undefined;
  const accepted = all.filter(({ outcome }) => outcome === 'accepted').length;
  if (accepted === 0) return inconclusive(`${name} answered no request with a 2xx, so its answers prove nothing.`);
  if (!all.some(({ tries }) => tries.some(({ log }) => log.queues.length > 0)) || !areTraceable)
    return inconclusive(
      `No request's id was found in a message of ${name} to the scenario's queues. Put the id in a field that the message takes over.`,
    );
  const of = `of ${counted(accepted, 'request')} that ${name} answered with a 2xx`;
  if (dropped.length === 0) return pass(`Each ${of} had its message sent.`);
  const said = `${figure(dropped.length)} ${of} reached no queue${dropped.some(({ tries }) => tries.some(isAccounted)) ? ', or not all of their queues' : ''}`;
  const [unread] = dropped
    .flatMap(({ tries }) => tries.flatMap(({ log }) => log.queues))
    .flatMap((queue) => accounts.whyUnread(queue, 1) ?? []);
  if (unread && dropped.every(({ tries }) => tries.length > 0)) return inconclusive(`${said}, but ${unread}.`);
  return fail(`${said}.`, {
    lost: dropped.length,
    of: accepted,
    first: dropped.slice(0, 10).map(({ n, sentAt }) => ({ request: n, sentAt })),
  });
};

const JUDGES = {
  '': conduct,
  ':faults': faults,
  ':tap': tap,
  ':ids': ids,
  ':unanswered': unanswered,
  ':relay': relay,
  ':rejected': rejected,
  ':requests': requests,
};

export function judgeService(service: TappedService, accounts: Accounts): Check[] {
  return Object.entries(JUDGES).flatMap(([suffix, judge]) => {
    const finding = judge(service, accounts);
    if (!finding) return [];
    const unsure = inconclusive(`${finding.detail} But the scenario did not run as written.`);
    return [
      {
        id: `service:${service.name}${suffix}`,
        ...(service.record.ranAsWritten || finding.verdict === 'inconclusive' ? finding : unsure),
      },
    ];
  });
}

export function notJudgedOf(service: TappedService): NotJudged[] {
  const { name, consumed, unreadable, unfollowed, ignoredQueues } = service;
  const targets = (isIgnored: boolean): string[] =>
    unfollowedLogs(service)
      .filter((log) => log.isIgnored === isIgnored)
      .map(({ first: { exchange, routingKey } }) => JSON.stringify(exchange || routingKey));
  const quoted = (queues: ReadonlySet<string>): string[] => [...queues].map((queue) => JSON.stringify(queue));
  const unconfirmed = followed(service).flatMap((log) => (log.asksForConfirms ? [] : log.queues));
  const acked = {
    what: `What ${name} did with the ${counted(consumed, 'message')} that it acked`,
    why: 'the lab sees the ack, and not the work or the data behind it',
  };
  return [
    ...(consumed > 0 ? [acked] : []),
    ...(unreadable
      ? [{ what: `Some of the traffic of ${name}`, why: `the tap could not read it: ${unreadable}` }]
      : []),
    ...notJudgedFor(`What ${name} read from`, quoted(unfollowed), 'the scenario has no such queue'),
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
