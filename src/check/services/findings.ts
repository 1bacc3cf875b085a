// What a run showed of a service's habits, each with its fix.

import { counted, figure, listed } from '../../base/formatting.js';
import { FAULTS } from '../../scenario/faults.js';
import { SERVICE_FINDINGS, type ServiceFindingId } from '../../scenario/service-findings.js';
import type { ServiceFinding } from '../result.js';
import type { Finding } from '../verdict.js';
import { countedJobs, isRequest, type Job } from './jobs.js';
import { shiftsOf } from './outcomes.js';
import { isMadeGood, isSentAgain } from './outputs.js';
import type { FailureCause } from './recovery.js';
import type { TappedService } from './service.js';
import type { ServiceLog, Try } from './service-log.js';
import { answersOf, hangOf, relapseOf, repliesOf } from './shares.js';
import { goingRound } from './unfinished.js';
import { heldBack } from './write-behind.js';

interface Rule {
  /** What the run showed, if anything. */
  evidence(service: TappedService): string | undefined | false;
  readonly fix: string;
}

/** What it sent to the scenario's queues. */
export function followed(service: TappedService): ServiceLog[] {
  return [...service.logs.values()].filter(({ queues }) => queues.length > 0);
}

function sentIn(logs: readonly ServiceLog[], queues = logs.flatMap((log) => log.queues)): string {
  const count = logs.reduce((sum, { messages }) => sum + messages, 0);
  return `${counted(count, 'message')} to ${listed([...new Set(queues)])}`;
}

/** Its messages that got no confirm and were not sent again, but for those of jobs that it did not take. */
export function abandonedBy(service: TappedService): { log: ServiceLog; seq: number; wasAccepted: boolean }[] {
  const jobs = new Map(followed(service).map((log) => [log, new Map<number, { job: Job; attempt: Try }>()]));
  for (const job of service.jobs)
    for (const attempt of job.tries) jobs.get(attempt.log)?.set(attempt.seq, { job, attempt });
  return followed(service).flatMap((log) =>
    log.abandoned.flatMap((seq): ReturnType<typeof abandonedBy> => {
      const { job, attempt } = jobs.get(log)?.get(seq) ?? {};
      if (!job || !attempt) return [{ log, seq, wasAccepted: false }];
      const isKept = !job.isTaken || (!isRequest(job) && !job.isFinished);
      return isKept || isSentAgain(attempt, job) ? [] : [{ log, seq, wasAccepted: true }];
    }),
  );
}

/** What speaks against the share of its work that it took once it had recovered, the worst first. */
export function relapsesOf(service: TappedService): Finding[] {
  const { healthy, recovery, record, stoppedAt } = service;
  return [
    ...answersOf(service, record.execution.lastAt).flatMap((each) => relapseOf(each, recovery.calm) ?? []),
    ...repliesOf(service, healthy).flatMap(
      (each) => relapseOf(each, healthy.slice(1)) ?? hangOf(each, healthy.slice(1).slice(-1), stoppedAt) ?? [],
    ),
  ].sort((a, b) => Number(b.verdict === 'fail') - Number(a.verdict === 'fail'));
}

/** The jobs of one kind for which it never even tried to publish a message that it owed. */
function neverSent(isOfRequests: boolean): Rule['evidence'] {
  return ({ outputs: { lost, doubts } }) => {
    const unsent = [...lost].filter(
      ([job]) => isRequest(job) === isOfRequests && job.tries.every((each) => isMadeGood(each, job)),
    );
    const queues = [...new Set(unsent.flatMap(([, queue]) => queue || []))];
    if (unsent.length === 0)
      return doubts.find((each) => each.isOfRequests === isOfRequests && !each.isUnlearned)?.text;
    return `For ${countedJobs(unsent.map(([job]) => job))}, it never published the message${queues.length > 0 ? ` to ${listed(queues)}` : ''}.`;
  };
}

function failedFor(cause: FailureCause, did: string): Rule['evidence'] {
  return ({ recovery }) => {
    const faults = recovery.verdicts.flatMap(({ causes, after }) =>
      causes?.includes(cause) ? [after ?? 'it started'] : [],
    );
    return faults.length > 0 && `It ${did} after ${[...new Set(faults)].join(', and after ')}.`;
  };
}

function queuesOf({ sending, consumers }: TappedService): string[] {
  return [...new Set([...sending.keys(), ...consumers.keys()])];
}

const RULES: Readonly<Record<Exclude<ServiceFindingId, 'refused'>, Rule>> = {
  crash: {
    evidence: ({ crashes: [first, ...more] }) =>
      first &&
      `${first.after ? `After ${first.after}, ` : ''}${first.how}.${more.length > 0 ? ` It exited ${counted(more.length + 1, 'time')} in all.` : ''}`,
    fix: 'Handle the errors and the closing of the connection and of each channel, and connect again.',
  },
  'crash-loop': {
    evidence: ({ name, restarts }) => restarts.unexplained(name)?.detail,
    fix: 'Find the cause in its log. A supervisor waits longer after each exit, up to five minutes.',
  },
  'never-reconnects': {
    evidence: failedFor('never-reconnects', 'did not connect again'),
    fix: 'When the connection closes, open a new one. Try again every second or so, for as long as that fails.',
  },
  'never-resubscribes': {
    evidence: failedFor('never-resubscribes', 'had a connection, and did not read all its queues again'),
    fix: 'Declare, bind and subscribe again on each new channel, also for an exclusive queue, and when the broker cancels the consumer. Try again if the broker refuses.',
  },
  'stops-publishing': {
    evidence: failedFor('stops-publishing', 'got no new message into its queue'),
    fix: 'Open a new channel when the old one closes, and give each wait for a confirm a deadline.',
  },
  'stops-consuming': {
    evidence: failedFor('stops-consuming', 'was subscribed, and acked no new message'),
    fix: 'Ack each message on the channel that delivered it, and give whatever the handler waits for a deadline.',
  },
  'stops-answering': {
    evidence: failedFor('stops-answering', 'got its messages into their queues, and accepted no new request'),
    fix: 'Count confirms afresh on each new channel, and take requests again once it is open.',
  },
  'partly-recovers': {
    evidence: (service) =>
      failedFor('partly-recovers', 'took a smaller share of its work than before')(service) ||
      relapsesOf(service)[0]?.detail,
    fix: 'Renew every channel of a pool when the connection comes back, and whatever else holds on to the old one.',
  },
  'never-finishes': {
    evidence: (service) =>
      service.firstBreakAt !== undefined && !service.recovery.hasFailed && goingRound(service)?.detail,
    fix: 'Release a lock or an "in progress" mark when its work is abandoned, as when the channel closes, or let it expire.',
  },
  'not-applied': {
    evidence: ({ store }) => store && store.missing.length > 0 && `Its store lacks ${countedJobs(store.missing)}.`,
    fix: 'Ack or answer only after the commit, and requeue or answer with an error if the commit fails.',
  },
  'applied-twice': {
    evidence: ({ store }) =>
      store && store.repeated.length > 0 && `Its store holds ${countedJobs(store.repeated)} more than once.`,
    fix: 'Any message can come again. Store its id in the same transaction as its work, under a unique key, and skip a known one.',
  },
  'stored-at-exit': {
    evidence: (service) => service.verifiedRunning?.reason === undefined && heldBack(service)?.detail,
    fix: 'Ack or answer only after the write. If a timer writes the batches, keep it running when a connection ends.',
  },
  'changes-shape': {
    evidence: ({ likeness }) => likeness.findings[0]?.detail,
    fix: 'Keep the whole message for a retry, with its exchange, key and properties, and renew what the handler needs after a reconnect.',
  },
  'acked-without-sending': {
    evidence: neverSent(false),
    fix: 'Ack a message only after the confirm of what it led to, and requeue it if that publish fails.',
  },
  'dropped-before-sending': {
    evidence: neverSent(true),
    fix: 'Answer only after the confirm has come, and with an error otherwise. Or store the message in an outbox first.',
  },
  'no-confirms': {
    evidence: (service) => {
      const logs = followed(service).filter((log) => !log.asksForConfirms);
      return logs.length > 0 && `It sent ${sentIn(logs)} without asking for confirms, so it cannot know which arrived.`;
    },
    fix: 'Put the channel in confirm mode, and take a message for safe only when its confirm has come.',
  },
  'not-resent': {
    evidence: (service) => {
      const all = abandonedBy(service);
      const missing = all.filter(({ log, seq }) => !log.arrived.has(seq)).length;
      return (
        all.length > 0 &&
        `It never sent again ${counted(all.length, 'message')} that the broker had refused or not answered. ${missing === 0 ? 'This time nothing was lost by that' : `Of those, ${figure(missing)} reached no queue`}.`
      );
    },
    fix: 'Keep each message until its confirm. Send it again, with the same message_id, after a nack or a lost connection.',
  },
  'rejected-messages': {
    evidence: ({ rejected }) =>
      rejected.size > 0 &&
      `It rejected ${counted(rejected.size, 'message')} of ${listed([...new Set([...rejected.values()].map(({ queue }) => queue))])}, which has no dead-letter queue.`,
    fix: 'Requeue a message that failed for a passing reason, and give the queue a dead-letter exchange for the others.',
  },
  'dead-letters': {
    evidence: (service) => {
      const shift = shiftsOf(service).find(({ kind }) => kind === 'rejected');
      return shift && `It ${shift.sign}.`;
    },
    fix: 'Requeue a message that failed only because of the broker, and ack one whose work is already done.',
  },
  'transient-queue': {
    evidence: (service) => {
      const queues = queuesOf(service).filter((queue) => !service.record.labels.queue(queue).durable);
      const remade = service.temporary.lost().flatMap(({ queue, exchange }) => (exchange ? [] : queue));
      return [
        queues.length > 0 && `It uses ${listed(queues)}, which a node's death deletes with all that is in it.`,
        remade.length > 0 &&
          `It uses the temporary ${remade.length === 1 ? 'queue' : 'queues'} ${listed(remade)}. When its connection ends, the broker deletes such a queue with all that is in it, and keeps nothing for it until it is back.`,
      ]
        .filter(Boolean)
        .join(' ');
    },
    fix: 'Declare the queue as durable, and not as auto-delete.',
  },
  'transient-messages': {
    evidence: (service) => {
      // Quorum queues and streams write every message to disk.
      const isAtRisk = (label: string): boolean => {
        const { type, durable } = service.record.labels.queue(label);
        return type === 'classic' && durable;
      };
      const logs = followed(service).filter(({ first, queues }) => !first.persistent && queues.some(isAtRisk));
      const queues = logs.flatMap((log) => log.queues).filter(isAtRisk);
      return (
        logs.length > 0 &&
        `It sent ${sentIn(logs, queues)} as transient. The queue outlives a restart, and such messages do not.`
      );
    },
    fix: 'Publish with delivery mode 2 (persistent), or use a quorum queue.',
  },
  'auto-ack': {
    evidence: ({ habits: { autoAck } }) =>
      autoAck.size > 0 &&
      `It reads ${listed([...autoAck])} with automatic acks, so the broker forgets each message before it is processed.`,
    fix: 'Turn automatic acks off, set a prefetch, and ack each message after its work is done.',
  },
  'single-node-queue': {
    evidence: (service) => {
      const queues = queuesOf(service).filter((queue) => {
        const { type, durable, node } = service.record.labels.queue(queue);
        const waited = service.episodes.some(({ fault, nodes, repairedAt, paces }) => {
          const own = Object.values(paces).flatMap((each) => each.get(queue) ?? []);
          const isDown = FAULTS[fault].leaves === 'down' && nodes.includes(node) && repairedAt !== undefined;
          return isDown && own.every(({ resumedAt, isFresh }) => !isFresh || resumedAt > repairedAt);
        });
        return type === 'classic' && durable && waited;
      });
      return (
        queues.length > 0 && `It could not use ${listed(queues)} while the one node of that classic queue was down.`
      );
    },
    fix: 'Declare the queue with the argument x-queue-type: quorum.',
  },
  'no-heartbeat': {
    evidence: ({ habits: { noHeartbeat } }) =>
      noHeartbeat > 0 &&
      `It turned heartbeats off on ${counted(noHeartbeat, 'connection')}, so it cannot tell a lost node from a quiet one.`,
    fix: 'Ask for a heartbeat timeout of 5 to 20 seconds.',
  },
  'shared-connection': {
    evidence: ({ habits }) =>
      habits.wasBlockedConsuming &&
      'It published and consumed on one connection. The alarm blocked that connection, and with it the acks that would have freed memory.',
    fix: 'Use one connection to publish and another to consume.',
  },
};

export function serviceFindings(service: TappedService): ServiceFinding[] {
  return SERVICE_FINDINGS.flatMap((id) => {
    if (id === 'refused') return service.refusals.findings;
    const { evidence, fix } = RULES[id];
    const detail = evidence(service);
    return detail ? [{ id, detail, fix }] : [];
  });
}
