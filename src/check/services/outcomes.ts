// Gives each job an outcome: how it was settled, and which queues its messages reached over all its tries. The outcomes
// around and after the faults are then held against those from before, in both directions.

import { counted, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { type Sample, unusualAmong } from './chance.js';
import { countedJobs, type Job } from './jobs.js';
import type { TappedService } from './service.js';
import { isAccounted } from './service-log.js';
import { ENOUGH, isWorse, tallyOf } from './tally.js';
import { deadLettered, leadsBack, sentAtOf } from './unfinished.js';

const JITTER_MS = 100;

interface Outcome extends Sample {
  readonly job: Job;
  /** The queue from which it was rejected for good. */
  readonly rejectedFrom: string | undefined;
  /** By queue: how many ids reached it. */
  readonly reached: ReadonlyMap<string, number>;
  /** The same, without the queues that lead back to the service, since a retry may take any way round. */
  readonly passedOn: ReadonlyMap<string, number>;
  readonly key: string;
}

export interface Shift {
  readonly kind: 'rejected' | 'diverted' | 'lacking' | 'doubled';
  readonly queues: readonly string[];
  readonly jobs: readonly Job[];
  /** Completes "SERVICE ...". */
  readonly sign: string;
}

/** Something that an outcome has or lacks, and what it means if more jobs have it, or more lack it. */
interface Feature {
  readonly has: (outcome: Outcome) => boolean;
  readonly kind: Shift['kind'];
  readonly queues: readonly string[];
  readonly did: (jobs: string) => string;
}

function lagOf({ at, tries }: Job, until: number): number {
  return tries.reduce((most, { t }) => (t < until ? Math.max(most, t - at) : most), 0);
}

function longest(all: readonly number[]): number {
  return all.reduce((a, b) => Math.max(a, b), 0);
}

/** Those of one origin, in the order in which they were sent. `before` are the ones that no fault can have touched. */
function outcomesOf(service: TappedService, jobs: readonly Job[], rejects: ReadonlyMap<Job['id'], string>): Outcome[] {
  const { healthy, firstBreakAt = 0, stoppedAt, deliveries, episodes, publishes } = service;
  const own = new Set([...publishes.sent.keys()].filter((queue) => leadsBack(service, queue)));
  const early = jobs.filter(({ settledAt }) => settledAt < firstBreakAt);
  // The first jobs may have waited for its connection.
  const lagMs = 1.5 * longest(early.slice(early.length >> 1).map((job) => lagOf(job, firstBreakAt))) + JITTER_MS;
  const safe = early.filter(({ at }) => at + lagMs < firstBreakAt);
  const before = new Set(safe.length >= ENOUGH ? safe : early);
  // What the very last jobs lead to may not have been due yet.
  const dueBy = stoppedAt - Math.max(lagMs, longest(safe.slice(safe.length >> 1).map((job) => lagOf(job, Infinity))));
  const all = jobs.map((job): Outcome & { readonly t: number } => {
    const ids = job.tries
      .filter(isAccounted)
      .flatMap(({ log, seq }) => log.queues.map((queue) => ({ queue, id: log.idOf(seq) })));
    const reached = new Map(
      [...grouped(ids, ({ queue }) => queue)].map(([queue, some]) => [queue, new Set(some.map(({ id }) => id)).size]),
    );
    const passedOn = new Map([...reached].filter(([queue]) => !own.has(queue)).sort());
    const rejectedFrom = rejects.get(job.id);
    const receipts = typeof job.id === 'string' ? [...(deliveries.receipts.get(job.id)?.values() ?? [])] : [];
    const end = Math.max(job.settledAt, job.at + lagMs);
    const isCalm = healthy.some(({ from, to }) => job.at >= from && end < to);
    return {
      job,
      rejectedFrom,
      reached,
      passedOn,
      key: JSON.stringify([rejectedFrom, ...passedOn]),
      period: before.has(job) ? 'before' : isCalm ? 'calm' : episodes.findLastIndex(({ begin }) => begin <= end),
      isRedone: !before.has(job) && receipts.some(({ isFlagged }) => isFlagged),
      isDue: job.at < dueBy,
      // The deliveries of a backlog all come at once, so only the feed has their order.
      t: (typeof job.id === 'string' && sentAtOf(service, job.id)) || job.at,
    };
  });
  all.sort((a, b) => a.t - b.t);
  // A part of it may have started late, and what came before that is no habit.
  const started = all.findIndex(({ key }) => key !== all[0]?.key);
  const rest = all.slice(started).filter(({ period }) => period === 'before');
  return rest.length >= ENOUGH && rest.every(({ key }) => key !== all[0]?.key) ? all.slice(started) : all;
}

function featuresOf(before: readonly Outcome[]): Feature[] {
  const valuesOf = <T>(read: (each: Outcome) => T[]): T[] => [...new Set(before.flatMap(read))];
  const onward = valuesOf(({ passedOn }) => [...passedOn.keys()]);
  const ofRejects = valuesOf(({ rejectedFrom }) => (rejectedFrom ? [rejectedFrom] : [])).flatMap((queue): Feature[] => [
    {
      has: ({ rejectedFrom }) => rejectedFrom === queue,
      kind: 'rejected',
      queues: [queue],
      did: (jobs) => `rejected ${jobs} into the dead-letter queue of ${queue}`,
    },
    {
      has: ({ rejectedFrom }) => rejectedFrom !== queue,
      kind: 'diverted',
      queues: [queue],
      did: (jobs) => `took ${jobs} with no reject`,
    },
  ]);
  const ofQueues = valuesOf(({ reached }) => [...reached.keys()]).flatMap((queue) =>
    valuesOf(({ reached }) => [reached.get(queue) ?? 0])
      .filter(Boolean)
      .sort((a, b) => a - b)
      .flatMap((level): Feature[] => {
        const reaches = ({ reached }: Outcome): boolean => (reached.get(queue) ?? 0) >= level;
        const fewer: Feature = {
          has: (each) => !each.rejectedFrom && !reaches(each),
          kind: 'lacking',
          queues: [queue],
          did: (jobs) =>
            `sent ${queue} ${level > 1 ? `fewer than ${counted(level, 'message')}` : 'nothing'} for ${jobs}`,
        };
        const more: Feature = {
          has: reaches,
          kind: level > 1 ? 'doubled' : 'diverted',
          queues: [queue],
          did: (jobs) => `sent ${queue} ${counted(level, 'message')} or more for ${jobs}`,
        };
        return onward.includes(queue) ? [fewer, more] : [fewer];
      }),
  );
  const ofBreadth = valuesOf(({ passedOn: { size } }) => (size > 1 ? [size] : [])).map(
    (size): Feature => ({
      has: ({ passedOn }) => passedOn.size >= size,
      kind: 'doubled',
      queues: onward,
      did: (jobs) => `sent ${jobs} to ${counted(size, 'queue')} or more`,
    }),
  );
  // What all or none had is a matter of new outcomes.
  return [...ofRejects, ...ofQueues, ...ofBreadth].filter(({ has }) => before.some(has) && !before.every(has));
}

/** The outcomes that it had before the first fault too, where their share or a run of them is new. */
function changedShares(all: readonly Outcome[]): Shift[] {
  const features = featuresOf(all.filter(({ period }) => period === 'before'));
  return features.flatMap(({ has, kind, queues, did }) => {
    const unusual = unusualAmong(all, has, features.length);
    const jobs = unusual?.cases.map(({ job }) => job) ?? [];
    return unusual ? [{ kind, queues, jobs, sign: `${did(countedJobs(jobs))} ${unusual.how}` }] : [];
  });
}

/** The queues in which the first has more than the second. */
function beyond(a: Outcome['passedOn'], b: Outcome['passedOn']): string[] {
  return [...a].flatMap(([queue, count]) => (count > (b.get(queue) ?? 0) ? queue : []));
}

type Novelty = Omit<Feature, 'has'> & { readonly job: Job };

function newOutcomes(service: TappedService, all: readonly Outcome[]): Shift[] {
  const before = all.filter(({ period }) => period === 'before');
  const known = grouped(before, ({ key }) => key);
  const usual = [...known.values()].flatMap(([each]) => (each && !each.rejectedFrom ? [each.passedOn] : []));
  const hit = all.filter(({ period }) => typeof period === 'number');
  // The share of the outcomes that came only once is about that of the ones still to come: the Good-Turing estimate.
  const once = tallyOf(before, ({ key }) => known.get(key)?.length !== 1);
  const isOpenEnded =
    once.good < once.of &&
    !isWorse(
      once,
      tallyOf(hit, ({ key }) => known.has(key)),
    );

  const signs = all.flatMap((each): Novelty[] => {
    const { job, key, rejectedFrom, passedOn, isRedone, isDue, period } = each;
    if (known.has(key)) return [];
    const sign = (kind: Shift['kind'], queues: string[], did: Feature['did']): Novelty[] =>
      queues.length > 0 ? [{ job, kind, queues, did }] : [];
    if (rejectedFrom) {
      const having = passedOn.size > 0 ? ` after a message to ${listed([...passedOn.keys()])}` : '';
      return sign(
        'rejected',
        [rejectedFrom],
        (jobs) => `rejected ${jobs} into the dead-letter queue of ${rejectedFrom}${having}`,
      );
    }
    const strange = [...passedOn.keys()].filter((queue) => !before.some(({ reached }) => reached.has(queue)));
    // Its store shows whether that work was done all the same.
    const isShown = service.store !== undefined || (period === 'calm' && before.length === 0);
    const diverted = isShown ? [] : sign('diverted', strange, (jobs) => `sent ${jobs} to ${listed(strange)}`);
    const rest = new Map([...passedOn].filter(([queue]) => !strange.includes(queue)));
    if (isOpenEnded && !isRedone) return diverted;
    const apart = usual.map((other) => ({ more: beyond(rest, other), fewer: beyond(other, rest) }));
    if (apart.some(({ more, fewer }) => more.length + fewer.length === 0)) return diverted;
    // A part of a usual outcome lacks the rest of it. Anything else has more than each.
    const [part] = apart.filter(({ more }) => more.length === 0).sort((a, b) => a.fewer.length - b.fewer.length);
    const got = listed([...rest].map(([queue, count]) => `${counted(count, 'message')} to ${queue}`));
    if (part)
      return [
        ...diverted,
        ...sign('lacking', isDue ? part.fewer : [], (jobs) => `sent ${got ? `only ${got}` : 'nothing'} for ${jobs}`),
      ];
    const extra = [...new Set(apart.flatMap(({ more }) => more))].sort();
    const isSwapped = apart.every(({ fewer }) => fewer.length > 0);
    return [
      ...diverted,
      ...sign(isSwapped ? 'diverted' : 'doubled', extra, (jobs) => `sent ${got} for each of ${jobs}`),
    ];
  });
  return [...grouped(signs, ({ did }) => did('')).values()].map((alike) => {
    const [{ kind, queues, did }, jobs] = [alike[0] as Novelty, alike.map(({ job }) => job)];
    return {
      kind,
      queues,
      jobs,
      sign: `${did(countedJobs(jobs))}, and ${kind === 'rejected' || kind === 'diverted' ? '' : 'for '}none before the first fault`,
    };
  });
}

/** Where its outcomes depart from those before the first fault. The jobs that surely lack a message have failed it already. */
export function shiftsOf(service: TappedService): Shift[] {
  if (service.firstBreakAt === undefined) return [];
  const rejects = new Map<Job['id'], string>(deadLettered(service).map(({ id, queue }) => [id, queue]));
  const settled = service.jobs.filter(
    (job) => rejects.has(job.id) || (job.isTaken && job.isFinished && !service.outputs.lost.has(job)),
  );
  return [...grouped(settled, ({ origin }) => origin).values()].flatMap((jobs) => {
    const all = outcomesOf(service, jobs, rejects);
    const shifts = [...newOutcomes(service, all), ...changedShares(all)];
    // One sign of a kind is enough for a queue.
    return [...grouped(shifts, ({ kind, queues }) => [kind, ...queues].join('\n')).values()].map(
      ([first]) => first as Shift,
    );
  });
}
