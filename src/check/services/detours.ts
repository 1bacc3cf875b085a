// The queues to which only some of a service's jobs lead, or to which some lead with more messages than others.

import { grouped } from '../../base/grouped.js';
import { isCalm, type Job } from './jobs.js';
import { triesTo } from './outputs.js';
import type { TappedService } from './service.js';
import { isAccounted } from './service-log.js';
import { ENOUGH } from './tally.js';
import { sentAtOf } from './unfinished.js';

const CHANCE = 0.01;

function countFor(queue: string, job: Job): number {
  return new Set(triesTo(queue, job).flatMap((each) => (isAccounted(each) ? each.log.idOf(each.seq) : []))).size;
}

/** The longest run of jobs around a fault that led to no more than the least, if neither habit nor chance explains it. */
export function dryRun(service: TappedService, queue: string): Job[] {
  const { jobs, healthy, outputs, firstBreakAt = 0 } = service;
  // The deliveries of a backlog all come at once, so only the feed has their order.
  const done = jobs
    .filter((job) => job.isTaken && job.isFinished && !outputs.lost.has(job))
    .map((job) => ({ job, t: (typeof job.id === 'string' && sentAtOf(service, job.id)) || job.at }))
    .sort((a, b) => a.t - b.t)
    .map(({ job }) => job);
  const found = [...grouped(done, ({ source }) => source).values()].flatMap((alike) => {
    // The first fault may have delayed what the last jobs before it led to, or doubled it.
    const early = alike.filter(({ settledAt }) => settledAt < firstBreakAt);
    const counts = early.map((job) => countFor(queue, job));
    const least = counts.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
    const larger = early.filter((job) => {
      const tries = triesTo(queue, job);
      return countFor(queue, job) > least && tries.every(({ t }) => t < firstBreakAt);
    });
    if (larger.length < 2) return [];
    const runs: Job[][] = [[]];
    for (const job of alike)
      if (countFor(queue, job) > least) runs.push([]);
      else runs.at(-1)?.push(job);
    const isHit = (run: readonly Job[]): boolean => run.some((job) => !isCalm(job, healthy));
    // What the very last jobs lead to may not have been due yet.
    const [hit, calm] = [runs.filter(isHit), runs.slice(0, -1).filter((run) => !isHit(run))];
    const lengths = calm.flatMap(({ length }) => length || []).sort((a, b) => a - b);
    const [middle = 0, long = 0] = [0.5, 0.9].map((part) => lengths[Math.floor(part * (lengths.length - 1))]);
    // Short runs are often equal by chance.
    const isRegular = lengths.length >= ENOUGH / 3 && middle >= 3 && long <= 1.25 * middle;
    const usual = isRegular ? long : (lengths.at(-1) ?? 0);
    const share = larger.length / early.length;
    return hit.filter(
      ({ length }) => length > 1.5 * usual + 1 && (isRegular || hit.length * (1 - share) ** length < CHANCE),
    );
  });
  return found.sort((a, b) => b.length - a.length)[0] ?? [];
}

/** The jobs that it took and sent to a queue that no job led to while nothing was wrong, as to one for errors. */
export function divertedJobs({ jobs, healthy, firstBreakAt = 0 }: TappedService, queue: string): Job[] {
  const all = jobs.filter((job) => triesTo(queue, job).length > 0);
  return all.some((job) => job.at < firstBreakAt && isCalm(job, healthy)) || all.every((job) => isCalm(job, healthy))
    ? []
    : all.filter(({ isTaken }) => isTaken);
}
