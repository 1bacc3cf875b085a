// Holds what a service's `verify` command printed against the jobs that the service took.

import { grouped } from '../../base/grouped.js';
import type { EventOf } from '../../history/events.js';
import { BY_CONTENT } from '../../history/wire.js';
import { isRequest, type Job } from './jobs.js';
import { idsAlong, surplusRows } from './rows.js';
import { ENOUGH } from './tally.js';

export interface Store {
  /** The jobs that are there as often as they should be, those that are not there, and those that are there too often. */
  readonly applied: Job[];
  readonly missing: Job[];
  readonly repeated: Job[];
  /** The sources of which nothing is there, so that the command may not list them. */
  readonly unlisted: string[];
  /** The jobs that have no id of their own to look for. */
  readonly unnamed: Job[];
  /** The jobs with more rows than usual, where those need not be the same work. */
  readonly doubtful: Job[];
  /** How many of the printed ids were held against no job. */
  readonly unmatched: number;
  /** The ids of no job that are there more often than a temporary queue brought them, and more than once. */
  readonly extra: string[];
}

/** Of the counts that are not 0. */
function medianOf(counts: readonly number[]): number {
  const found = counts.filter(Boolean).sort((a, b) => a - b);
  return found[Math.floor((found.length - 1) / 2)] ?? 0;
}

export function storeOf(
  jobs: readonly Job[],
  { requests, ids }: EventOf<'verified'>,
  isShared: (id: string) => boolean,
  wasDelivered: (id: string) => boolean,
  temporaryAcks: ReadonlyMap<string, number>,
  firstBreakAt: number,
): Store {
  const counts = new Map<Job['id'], number>();
  for (const id of [...requests, ...ids.filter(wasDelivered)]) counts.set(id, (counts.get(id) ?? 0) + 1);
  // A service that passes a job on to itself may store it under the id of that message.
  const countOf = ({ id, acked }: Job): number =>
    counts.get(id) ?? Math.max(0, ...acked.map((each) => counts.get(each.id) ?? 0));
  const isNamed = ({ id }: Pick<Job, 'id'>): boolean =>
    typeof id === 'number' || !(id.startsWith(BY_CONTENT) || isShared(id));
  const idsOf = (job: Job): Job['id'][] => [...new Set([job, ...job.acked].filter(isNamed).map(({ id }) => id))];
  const storedIds = (job: Job): number => idsOf(job).filter((id) => counts.has(id)).length;
  const taken = jobs.filter(({ isTaken }) => isTaken);
  const sentIds = jobs.flatMap(({ tries }) => tries.map(({ log, seq }) => log.idOf(seq)));
  const matched = new Set([...jobs.flatMap(idsAlong).filter((id) => counts.has(id)), ...sentIds]);
  const surplus = surplusRows(jobs, (id) => (isNamed({ id }) ? (counts.get(id) ?? 0) : 0), firstBreakAt);
  const others = [...grouped(ids, (id) => id)].filter(([id]) => !matched.has(id));
  const store: Store = {
    applied: [],
    missing: [],
    repeated: [],
    unlisted: [],
    unnamed: taken.filter((job) => !isNamed(job)),
    doubtful: surplus.possible,
    unmatched: others.filter(([id]) => !temporaryAcks.has(id)).length,
    extra: others.flatMap(([id, { length }]) => (length > (temporaryAcks.get(id) ?? 1) ? id : [])),
  };

  /** The most often that a request, and a message, may be there. */
  const allowed = new Map<boolean, number>();
  for (const [source, alike] of grouped(taken.filter(isNamed), (job) => job.source)) {
    const usual = medianOf(alike.map(countOf));
    if (usual === 0) store.unlisted.push(source);
    // A job that came to the service in several ways, as from two queues, may be applied once for each.
    const most = alike.reduce((ways, job) => Math.max(ways, job.acked.length + Number(isRequest(job))), 1);
    const expected = Math.min(usual, most);
    allowed.set(source === '', Math.max(expected, allowed.get(source === '') ?? 1));
    // The row of one of a job's messages must not stand in for that of another. The first jobs show how many have one.
    const first = alike.filter((job) => job.isFinished && countOf(job) > 0).slice(0, ENOUGH);
    const owedIds = medianOf(first.map(storedIds));
    for (const job of usual === 0 ? [] : alike) {
      const isRepeated = (id: Job['id']): boolean =>
        (counts.get(id) ?? 0) > Math.max(expected, job.acked.filter((each) => each.id === id).length);
      const hasEachId = storedIds(job) >= Math.min(owedIds, idsOf(job).length);
      if (countOf(job) > expected || idsOf(job).some(isRepeated)) store.repeated.push(job);
      else if (countOf(job) === expected && hasEachId) store.applied.push(job);
      else if (job.isFinished) store.missing.push(job);
    }
  }
  // Work that was refused, rejected or left open need not be there, and must not be there twice.
  const repeated = new Set([...store.repeated, ...surplus.certain]);
  const isTwice = (job: Job): boolean => {
    const most = allowed.get(isRequest(job)) ?? 1;
    const parts = job.tries.map(({ log, seq }) => ({ id: log.idOf(seq), ways: log.queues.length }));
    return [{ id: job.id, ways: 1 }, ...parts]
      .filter(isNamed)
      .some(
        ({ id, ways }) =>
          (counts.get(id) ?? 0) > Math.max(most, ways, job.acked.filter((each) => each.id === id).length),
      );
  };
  for (const job of jobs) if (isTwice(job)) repeated.add(job);
  const once = (some: readonly Job[]): Job[] => some.filter((job) => !repeated.has(job));
  return { ...store, applied: once(store.applied), missing: once(store.missing), repeated: [...repeated] };
}
