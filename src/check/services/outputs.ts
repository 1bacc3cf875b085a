// Learns which messages each of a service's jobs leads to while nothing is wrong, and finds the jobs that lack one.

import { counted, figure } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { JUST_BEFORE_MS, type Span } from './episodes.js';
import { isRequest, type Job, nounOf } from './jobs.js';
import { isAccounted, type Try } from './service-log.js';
import { ENOUGH, isWorse, tallyOf } from './tally.js';

/** Stands for all queues together, since a service may choose one of several for each job. */
const ANY = '';
const JITTER_MS = 100;
/** A message that comes this much later than the usual ones is a follow-up. */
const LATE_MS = 1000;

/** Something that is not as it was on the healthy cluster, or that cannot be compared. `text` is a whole sentence. */
export interface Remark {
  readonly isOfRequests: boolean;
  readonly text: string;
  /** The lab saw nothing missing, and could not have. */
  readonly isUnlearned?: boolean;
}

export interface Outputs {
  /** The jobs that surely lack a message, each with the queue that lacks it, if it is one queue. */
  readonly lost: Map<Job, string>;
  readonly doubts: Remark[];
  /** The sources whose jobs each owe a message. */
  readonly relayed: Set<string>;
  /** "SOURCE to QUEUE", where only some jobs lead there, and where its messages hold no job's id. */
  readonly occasional: string[];
  readonly untraced: string[];
  /** "SOURCE to QUEUE", where each job leads there, and some to more messages than others. */
  readonly varying: string[];
  /** By queue: how many messages with no id it sent for each job, where the two kept in step. */
  readonly inStep: Map<string, number>;
  /** How many messages may yet come, if the service is only late. */
  outstanding: number;
}

interface Subject {
  readonly jobs: readonly Job[];
  readonly healthy: readonly Span[];
  /** By each queue that it fills and does not read: the first try of each message. */
  readonly sent: ReadonlyMap<string, readonly Try[]>;
}

export function triesTo(queue: string, { tries }: Job): readonly Try[] {
  return queue === ANY ? tries : tries.filter(({ log }) => log.queues.includes(queue));
}

function distinct(tries: readonly Try[]): number {
  return new Set(tries.map(({ log, seq }) => log.tries[seq])).size;
}

function distinctBodies(tries: readonly Try[]): number {
  return new Set(tries.map(({ log, sum }) => `${log.queues}\n${sum}`)).size;
}

/** A later message of the same job to the same queue may be this one again, under a new id. */
export function isSentAgain(attempt: Try, { tries }: Job): boolean {
  const later = tries.slice(tries.indexOf(attempt) + 1).filter(isAccounted);
  return later.length > 0 && attempt.log.queues.every((queue) => later.some(({ log }) => log.queues.includes(queue)));
}

export function isMadeGood(attempt: Try, job: Job): boolean {
  return isAccounted(attempt) || isSentAgain(attempt, job);
}

interface Habit {
  /** The jobs from which it was learned. */
  readonly sample: readonly Job[];
  /** How many messages each of them led to, at least. */
  readonly owed: number;
  /** How many of those differed in their bodies, at least. A copy under a new id does not stand in for another. */
  readonly bodies: number;
  /** How long after a job its message may still be unsent, so that a fault can take it. */
  readonly lagMs: number;
}

/** From the first healthy span in which the service was seen to do it. */
function habitOf(jobs: readonly Job[], queue: string, healthy: readonly Span[]): Habit | undefined {
  const tried = (job: Job): number => distinct(triesTo(queue, job));
  for (const { from, to } of healthy) {
    const here = jobs.filter(({ at }) => at >= from && at < to);
    const sends = here.flatMap((job) =>
      triesTo(queue, job).flatMap(({ t }) => (t < to ? [{ t, ms: t - job.at }] : [])),
    );
    if (sends.length === 0) continue;
    const lastAt = sends.reduce((latest, { t }) => Math.max(latest, t), 0);
    const slowest = sends.reduce((most, { t, ms }) => (t > lastAt - JUST_BEFORE_MS ? Math.max(most, ms) : most), 0);
    const lagMs = 1.5 * slowest + JITTER_MS;
    // A part of the service may have started late.
    const started = here.slice(here.findIndex((job) => tried(job) > 0));
    const all = started.length >= ENOUGH ? started : here;
    const due = all.filter(({ at }) => at + lagMs < to);
    const counts = due.length > 0 ? due.map(tried) : all.map(tried).filter(Boolean);
    const owed = counts.reduce((least, count) => Math.min(least, count));
    const sample = all.filter((job) => job.at + lagMs < to || tried(job) >= owed);
    const bodies = sample.reduce((least, job) => Math.min(least, distinctBodies(triesTo(queue, job))), owed);
    return { sample, owed, bodies, lagMs };
  }
  return undefined;
}

/** Compares the finished jobs of one source with its habit, for one queue. */
function compare(
  jobs: readonly Job[],
  queue: string,
  habit: Habit | undefined,
  healthy: readonly Span[],
  outputs: Outputs,
): void {
  const { source } = jobs[0] as Job;
  const { sample = [], owed = 0, bodies = 0, lagMs = 0 } = habit ?? {};
  const sentFor = (job: Job): Try[] => triesTo(queue, job).filter(isAccounted);
  const isWhole = (job: Job): boolean =>
    distinct(sentFor(job)) >= Math.max(1, owed) && distinctBodies(sentFor(job)) >= bodies;
  const learned = new Set(sample);
  const later = jobs.filter(
    (job) => !learned.has(job) && job.at >= (sample[0]?.at ?? 0) && (owed > 0 || !outputs.lost.has(job)),
  );
  const isCalm = ({ at, settledAt }: Job): boolean =>
    healthy.some(({ from, to }) => at >= from && Math.max(settledAt, at + lagMs) < to);
  const [calm, hit] = [later.filter(isCalm), later.filter((job) => !isCalm(job))];
  const isRarer = (isGood: (job: Job) => boolean): boolean =>
    isWorse(tallyOf(sample, isGood), tallyOf(calm, isGood)) ||
    isWorse(tallyOf([...sample, ...calm], isGood), tallyOf(hit, isGood));
  const isChanged = isRarer(isWhole);
  const lacking = later.filter((job) => !isWhole(job));
  const doubt = (why: string, count = lacking.length, about = ''): void => {
    if (lacking.every((job) => outputs.lost.has(job))) return;
    const lack = `${about}${figure(count)} ${nounOf(source, count)} led to ${owed > 1 ? 'fewer messages' : 'no message'}`;
    outputs.doubts.push({ isOfRequests: source === '', text: `${lack}${queue && ` in ${queue}`}. ${why}.` });
  };

  if (queue !== ANY && owed > 0 && sample.some((job) => isCalm(job) && distinct(sentFor(job)) > owed))
    outputs.varying.push(`${source || 'requests'} to ${queue}`);

  // A message that takes longer than the lab had watched was never learned, so nothing shows which jobs lack theirs.
  const mostBodies = sample.reduce((most, job) => Math.max(most, distinctBodies(sentFor(job))), 0);
  const followedUp = calm.filter(
    (job) => distinctBodies(sentFor(job)) > mostBodies && sentFor(job).some(({ t }) => t - job.at > lagMs + LATE_MS),
  );
  if (queue !== ANY && owed > 0 && followedUp.length > 0)
    outputs.doubts.push({
      isOfRequests: source === '',
      isUnlearned: true,
      text: `It sent a late follow-up to ${queue} for ${figure(followedUp.length)} ${nounOf(source, followedUp.length)}. The first fault came before any follow-up did, so the lab cannot tell which others were owed one. Give a warm-up that is longer than that delay.`,
    });

  if (owed === 0) {
    if (queue !== ANY) outputs.occasional.push(`${source || 'requests'} to ${queue}`);
    // Most of those that lack one were meant to, so only the ones beyond the usual share count.
    const [usual, odd] = isWorse(tallyOf(sample, isWhole), tallyOf(calm, isWhole))
      ? [sample, later]
      : [[...sample, ...calm], hit];
    const short = (odd.length * usual.filter(isWhole).length) / usual.length - odd.filter(isWhole).length;
    if (habit && isChanged)
      doubt(
        'Only some of its work leads to one, and that is how many its usual share leaves unexplained',
        Math.max(1, Math.round(short)),
        'About ',
      );
    if (!habit && lacking.length < later.length / 2) doubt('Most did, but none while the cluster was healthy');
    return;
  }
  outputs.relayed.add(source);
  outputs.outstanding += lacking.length;
  if (isChanged || (calm.every(isWhole) && sample.length + calm.length >= ENOUGH))
    for (const job of lacking) outputs.lost.set(job, outputs.lost.get(job) ?? queue);
  else doubt(`The ${figure(sample.length)} that the lab learned from are too few to show that each should`);
}

/** Messages that hold no id can only be counted. It takes many jobs in step with them to rule out two unrelated rates. */
function compareCounts(
  jobs: readonly Job[],
  queue: string,
  sent: readonly Try[],
  until: number,
  outputs: Outputs,
): boolean {
  const answers = jobs.flatMap(({ settledAt }) => (settledAt < until ? [settledAt] : [])).sort((a, b) => a - b);
  const each = Math.round(sent.filter(({ t }) => t < until).length / answers.length);
  let count = 0;
  // The answer may come before or after the publish that it leads to.
  const inStep = answers.filter((t, index) => {
    while ((sent[count]?.t ?? Number.POSITIVE_INFINITY) <= t) count++;
    return count >= each * index && count <= each * (index + 1);
  });
  if (each === 0 || inStep.length < ENOUGH) return false;
  outputs.inStep.set(queue, each);
  const isOfRequests = isRequest(jobs[0] as Job);
  const short = each * jobs.length - sent.length;
  const did = `Before any fault, it sent ${counted(each, 'message')} to ${queue} for each ${isOfRequests ? 'request that it accepted' : 'that it acked'}`;
  if (short > 0) outputs.doubts.push({ isOfRequests, text: `${did}. In the end it had sent ${figure(short)} fewer.` });
  outputs.outstanding += Math.max(0, short);
  return true;
}

export function outputsOf({ jobs, healthy, sent }: Subject): Outputs {
  const outputs: Outputs = {
    lost: new Map(),
    doubts: [],
    relayed: new Set(),
    occasional: [],
    untraced: [],
    varying: [],
    inStep: new Map(),
    outstanding: 0,
  };
  const taken = jobs.filter(({ isTaken }) => isTaken);
  const areRequestsTraced = jobs.some((job) => isRequest(job) && job.tries.length > 0);
  for (const job of taken.filter((each) => isRequest(each) || each.isFinished)) {
    const failed = job.tries.find((attempt) => !isMadeGood(attempt, job));
    const isSilent = isRequest(job) && areRequestsTraced && job.tries.length === 0;
    if (failed || isSilent) outputs.lost.set(job, failed?.log.queues[0] ?? ANY);
  }
  outputs.outstanding = outputs.lost.size;

  const bySource = [...grouped(taken, ({ source }) => source).values()];
  for (const alike of bySource.map((all) => all.filter(({ isFinished }) => isFinished))) {
    const queues = new Set(alike.flatMap(({ tries }) => tries.flatMap(({ log }) => log.queues)));
    const habits = (queues.size > 0 ? [...queues, ANY] : []).map((queue) => ({
      queue,
      habit: habitOf(alike, queue, healthy),
    }));
    // What is owed comes first, since a job that is lost explains what else it lacks.
    habits.sort((a, b) => Number(!a.habit?.owed) - Number(!b.habit?.owed));
    for (const { queue, habit } of habits) compare(alike, queue, habit, healthy, outputs);
  }

  const traced = new Set(jobs.flatMap(({ tries }) => tries));
  const ofMessages = taken.filter((job) => !isRequest(job));
  for (const [queue, tries] of sent) {
    const others = tries.filter((attempt) => !traced.has(attempt) && attempt.state !== 'rolledBack');
    if (others.length === 0) continue;
    outputs.untraced.push(queue);
    if (taken.length === 0) continue;
    [...bySource, ofMessages, taken].some((some) => compareCounts(some, queue, others, healthy[0]?.to ?? 0, outputs));
  }
  return outputs;
}
