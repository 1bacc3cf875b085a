// A service that passes work on to itself under fresh ids may store it twice, and have each id there once.

import { grouped } from '../../base/grouped.js';
import { isRequest, type Job } from './jobs.js';
import { isFailed } from './service-log.js';
import { ENOUGH } from './tally.js';

/** Its own id, and those of all that it led to. */
export function idsAlong({ id, tries }: Job): Job['id'][] {
  return [...new Set([id, ...tries.map(({ log, seq }) => log.idOf(seq))])];
}

/** Some of it came again, or may have been sent again. */
function isDisturbed({ acked, tries }: Job): boolean {
  const openedAt = tries.reduce((latest, { connection }) => Math.max(latest, connection.openedAt), 0);
  return (
    acked.some(({ isFlagged }) => isFlagged) ||
    tries.some((each) => isFailed(each) || (each.connection.wasHit && each.t < openedAt))
  );
}

/** The jobs with more rows, under all their ids together, than their like had before the first fault. */
export function surplusRows(
  jobs: readonly Job[],
  countOf: (id: Job['id']) => number,
  firstBreakAt: number,
): { certain: Job[]; possible: Job[] } {
  const rowsOf = (job: Job): number => idsAlong(job).reduce<number>((sum, id) => sum + countOf(id), 0);
  /** How many of its stored messages only repeat the body of another under a new id. */
  const copiesOf = ({ tries }: Job): number => {
    const stored = tries.filter(({ log, seq }) => countOf(log.idOf(seq)) > 0);
    const bodies = new Map(stored.map(({ log, seq, sum }) => [log.idOf(seq), `${log.queues}\n${sum}`]));
    return bodies.size - new Set(bodies.values()).size;
  };
  const healthy = jobs.filter(
    (job) => job.at < firstBreakAt && job.isTaken && job.isFinished && !isDisturbed(job) && rowsOf(job) > 0,
  );
  const [certain, possible]: [Job[], Job[]] = [[], []];
  for (const alike of grouped(jobs, (job) => `${isRequest(job)} ${job.source}`).values()) {
    const one = alike[0] as Job;
    // A message that was never acked has no source, so it is held against all the others.
    const sample = healthy.filter((job) => isRequest(job) === isRequest(one) && [job.source, ''].includes(one.source));
    const rows = sample.map(rowsOf).sort((a, b) => a - b);
    const [least = 1, most = 1] = [rows[0], rows.at(-1)];
    const mostCopies = sample.reduce((copies, job) => Math.max(copies, copiesOf(job)), 0);
    const isConstant = sample.length >= ENOUGH && least === most;
    for (const job of alike) {
      if (rowsOf(job) <= least || idsAlong(job).filter((id) => countOf(id) > 0).length < 2) continue;
      const signs = [isConstant, isDisturbed(job), sample.length > 0 && copiesOf(job) > mostCopies].filter(Boolean);
      if (signs.length > 0) (signs.length > 1 ? certain : possible).push(job);
    }
  }
  return { certain, possible };
}
