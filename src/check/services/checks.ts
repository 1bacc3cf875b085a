// The checks that each service gets, beside those of its queues.

import { counted, figure, listed } from '../../base/formatting.js';
import { BY_CONTENT } from '../../history/wire.js';
import type { Accounts } from '../accounts.js';
import { happened } from '../timeline.js';
import { type Check, type Finding, fail, inconclusive, pass } from '../verdict.js';
import { surplusMessages } from './aftermath.js';
import { openDoubts } from './doubts.js';
import { abandonedBy, followed, relapsesOf } from './findings.js';
import { countedJobs, isRequest, type Job, nounOf } from './jobs.js';
import { forbiddenFindings, longestPause } from './limits.js';
import { streamGaps } from './owed.js';
import { changedPace } from './pace.js';
import { missedKeys } from './rebinding.js';
import type { TappedService } from './service.js';
import { isAccounted, isFailed, type ServiceLog } from './service-log.js';
import { changedSetUp } from './set-up.js';
import { changedShapes } from './shapes.js';
import { newRefusalsOf } from './shares.js';
import { unfinishedWork } from './unfinished.js';
import { CUT_OFF, lateQueues, unfollowedLogs } from './unjudged.js';
import { heldBack } from './write-behind.js';

type Judge = (service: TappedService, accounts: Accounts) => Finding | undefined;

const conduct: Judge = ({ name, crashes, recovery, restarts }) => {
  const crash = crashes.find(({ after }) => after) ?? crashes[0];
  if (crash)
    return crash.after ? fail(`After ${crash.after}, ${crash.how}.`) : inconclusive(`Before any fault, ${crash.how}.`);
  const unexplained = restarts.unexplained(name);
  if (unexplained?.verdict === 'fail') return unexplained;
  const last = recovery.verdicts.at(-1);
  if (last?.step === null && last.verdict !== 'pass') return { verdict: last.verdict, detail: last.detail };
  if (unexplained) return unexplained;
  if (restarts.all.length === 0) return pass(`${name} never exited by itself.`);
  return pass(`${name} was restarted ${counted(restarts.all.length, 'time')}, and never exited without a cause.`);
};

const faults: Judge = (service) => {
  const { name, episodes } = service;
  const idle = episodes.filter(({ wasAtWork }) => !wasAtWork);
  if (idle.length > 0)
    return inconclusive(
      `${name} neither published nor consumed when ${listed(idle.map(happened))}, so that proves nothing.`,
    );
  const untested = lateQueues(service).flatMap(({ queue, missed }) => (missed === episodes.length ? [queue] : []));
  if (untested.length > 0)
    return inconclusive(
      `${name} first used ${listed([...new Set(untested)])} after the last fault had begun. Name it in "from" or "to", so that the lab waits for it.`,
    );
  const { joined = [], left = [] } = service.unwatched ?? {};
  if (joined.length > 0)
    return inconclusive(
      `${name} first read a temporary queue on ${listed(joined)} after the last fault had begun. Give it a "warmUp", or "try" a --warm-up.`,
    );
  if (left.length > 0)
    return inconclusive(
      `${name} read a temporary queue on ${listed(left)} before the first fault, and none at the end. If that is meant, name the queue in "ignore".`,
    );
  return episodes.length > 0
    ? pass(`${name} was at work during ${episodes.length === 1 ? 'the fault' : `each of ${episodes.length} faults`}.`)
    : undefined;
};

const tap: Judge = (service) => {
  const {
    name,
    unreadable,
    unfollowed: [unfollowed],
  } = service;
  if (unreadable) return inconclusive(`The tap could not read all the traffic of ${name}: ${unreadable}.`);
  if (unfollowed !== undefined)
    return inconclusive(
      `${name} uses the queue ${JSON.stringify(unfollowed)}, which the lab does not follow. Add it to the scenario and to "from" or "to", or name it in "ignore". If "try" missed it, give --warm-up.`,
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

const ids: Judge = (service, accounts) => {
  const logs = followed(service).filter(({ sameId }) => sameId.size > 0);
  const isOpen = (log: ServiceLog): boolean =>
    log.sharesIds ||
    accounts.all.some(({ publishLog, unproven }) => publishLog === log && unproven > 0) ||
    // No later one can be taken for this one sent again.
    log.tries.some((latest) => latest.isRepeat && isFailed(latest));
  const log = logs.find(isOpen) ?? logs[0];
  if (!log) return undefined;
  const id = log.idOf([...log.unequal, ...log.sameId.keys()][0] as number);
  const alike = id.startsWith(BY_CONTENT)
    ? 'with equal content and no message_id'
    : `with the same message_id, such as ${JSON.stringify(id)}`;
  const said = `${service.name} sent several messages ${alike}`;
  return isOpen(log)
    ? inconclusive(`${said}. A duplicate of one could hide the loss of another: give each a message_id of its own.`)
    : pass(`${said}. They could be counted, since no repeat stood in for one of them.`);
};

const unanswered: Judge = (service) => {
  const open = abandonedBy(service).filter(({ log, seq, wasAccepted }) => !wasAccepted && !log.arrived.has(seq));
  if (open.length === 0) return undefined;
  return inconclusive(
    `${counted(open.length, 'message')} of ${service.name} got no confirm, reached no queue, and ${open.length === 1 ? 'was' : 'were'} not sent again. ` +
      'That is a loss unless its callers were told, which the wire cannot show: ' +
      (service.step.args.http ? "copy the request's id into each message." : 'let the lab call it over HTTP.'),
    {
      first: open
        .slice(0, 10)
        .map(({ log, seq }) => ({ id: log.idOf(seq), sentAt: log.sentAt(seq), via: log.nodeOf(seq) })),
    },
  );
};

/** Of its requests, or of its deliveries: those that lack a message, or else a doubt. */
function lacksOf(service: TappedService, accounts: Accounts, isOfRequests: boolean): Finding | undefined {
  const { name, jobs, outputs } = service;
  const lost = [...outputs.lost.keys()].filter((job) => isRequest(job) === isOfRequests).sort((a, b) => a.at - b.at);
  if (lost.length === 0) {
    const doubt = outputs.doubts.find((each) => each.isOfRequests === isOfRequests);
    return (
      doubt &&
      inconclusive(
        `${name} may have lost work. ${doubt.text}${doubt.isUnlearned ? '' : ' That is a loss unless it meant to pass those over.'}`,
      )
    );
  }
  const of = jobs.filter((job) => job.isTaken && isRequest(job) === isOfRequests).length;
  const queues = [...new Set(lost.flatMap((job) => outputs.lost.get(job) || []))];
  const took = isOfRequests
    ? `${counted(of, 'request')} that ${name} answered with a 2xx`
    : `${counted(of, 'message')} that ${name} acked`;
  const said = `${figure(lost.length)} of ${took} led to no message${queues.length > 0 ? ` in ${listed(queues, 'or')}` : ''}, or to too few`;
  // What got no confirm may be in a queue that was not read.
  const unanswered = lost.map((job) => job.tries.filter((each) => !isAccounted(each)).flatMap(({ log }) => log.queues));
  const [unread] = unanswered.flat().flatMap((queue) => accounts.whyUnread(queue, 1) ?? []);
  if (unread && unanswered.every(({ length }) => length > 0)) return inconclusive(`${said}, but ${unread}.`);
  return fail(`${said}.`, { lost: lost.length, of, first: examplesOf(lost) });
}

function examplesOf(jobs: readonly Job[]): object[] {
  return jobs.slice(0, 10).map((job) => ({ [isRequest(job) ? 'request' : 'id']: job.id, sentAt: job.at }));
}

const relay: Judge = (service, accounts) => {
  const sources = [...service.outputs.relayed].filter(Boolean);
  const passed = pass(
    `Each message of ${listed(sources)} that ${service.name} acked led to all that such a message leads to.`,
  );
  return lacksOf(service, accounts, false) ?? (sources.length > 0 ? passed : undefined);
};

const share: Judge = (service) => {
  const worst = relapsesOf(service)[0] ?? newRefusalsOf(service, service.healthy.slice(1), service.stoppedAt);
  return worst && { ...worst, detail: `${service.name} did not stay as it had been. ${worst.detail}` };
};

const store: Judge = (service) => {
  const { name, step, verified, store } = service;
  if (step.args.verify === undefined) return undefined;
  const command = `The "verify" command of ${name}`;
  if (!verified || !store)
    return inconclusive(`${command} gave no answer: ${verified?.reason ?? 'the run ended first'}.`);
  const { applied, missing, repeated, unlisted, doubtful, extra } = store;
  const wrong = [
    ...(missing.length > 0 ? [`lacks ${countedJobs(missing)}`] : []),
    ...(repeated.length > 0 ? [`holds ${countedJobs(repeated)} more than once`] : []),
  ];
  if (wrong.length > 0)
    return fail(`The store of ${name} ${wrong.join(', and ')}.`, {
      missing: missing.length,
      repeated: repeated.length,
      first: examplesOf([...missing, ...repeated]),
    });
  if (unlisted.length > 0 || applied.length === 0) {
    const what =
      listed(
        unlisted.map((source) => nounOf(source, 2)),
        'or',
      ) || 'requests or messages of this run';
    return inconclusive(`${command} printed ${counted(verified.lines, 'line')}, and the id of none of the ${what}.`);
  }
  if (extra.length > 0)
    return inconclusive(
      `The store of ${name} holds ${counted(extra.length, 'id')} more than once that came by a temporary queue or not at all. If another program wrote those rows, leave them out of "verify".`,
      { first: extra.slice(0, 10).map((id) => ({ id })) },
    );
  const held = heldBack(service);
  if (!held && doubtful.length > 0)
    return inconclusive(
      `The store of ${name} has more rows for ${countedJobs(doubtful)} than the least that such work had before any fault, under several ids. That may be the same work twice: let "verify" print the id that the work came with.`,
      { first: examplesOf(doubtful) },
    );
  return held ?? pass(`The store of ${name} holds each of ${countedJobs(applied)} once.`);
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
    requests: { all },
  } = service;
  if (!step.args.http) return undefined;
  const accepted = all.filter(({ outcome }) => outcome === 'accepted').length;
  if (accepted === 0) return inconclusive(`${name} answered no request with a 2xx, so its answers prove nothing.`);
  if (!all.some(({ tries }) => tries.some(({ log }) => log.queues.length > 0)))
    return inconclusive(
      `No request's id was found in a message of ${name} to the scenario's queues. Put the id in a field that the message takes over.`,
    );
  const passed = pass(
    `Each of ${counted(accepted, 'request')} that ${name} answered with a 2xx had its messages sent.`,
  );
  return lacksOf(service, accounts, true) ?? passed;
};

/** A part of it may be at work all the same, such as a worker's caller. */
const refused: Judge = ({ name, refusals: { findings }, record }) => {
  if (findings.length > 0) return fail(findings.map(({ detail }) => `${name}: ${detail}`).join(' '));
  const isUpgraded = record.timeline.faults.some(({ fault }) => fault === 'upgrade');
  return isUpgraded ? pass(`The new version refused no call that ${name} made.`) : undefined;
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
  ':share': share,
  ':surplus': surplusMessages,
  ':shapes': changedShapes,
  ':pace': changedPace,
  ':bindings': missedKeys,
  ':topology': ({ topology }: TappedService) => topology.finding,
  ':set-up': changedSetUp,
  ':stuck': unfinishedWork,
  ':stream': streamGaps,
  ':store': store,
  ':doubts': openDoubts,
  ':refused': refused,
  ':findings': forbiddenFindings,
  ':pause': longestPause,
};

export function judgeService(service: TappedService, accounts: Accounts): Check[] {
  return Object.entries(JUDGES).flatMap(([suffix, judge]) => {
    const finding = judge(service, accounts);
    if (!finding) return [];
    // A refusal may be what broke the run off.
    const stands = finding.verdict === 'inconclusive' || (judge === refused && finding.verdict === 'fail');
    const unsure = inconclusive(`${finding.detail} But the scenario did not run as written.`);
    return [
      {
        id: `service:${service.name}${suffix}`,
        ...(service.record.ranAsWritten || stands ? finding : unsure),
      },
    ];
  });
}
