// Holds what a service's `verify` command printed against the jobs that the service took.

import { grouped } from '../../base/grouped.js';
import type { EventOf } from '../../history/events.js';
import { BY_CONTENT } from '../../history/wire.js';
import { isRequest, type Job } from './jobs.js';

export interface Store {
  /** The jobs that are there as often as they should be, those that are not there, and those that are there too often. */
  readonly applied: Job[];
  readonly missing: Job[];
  readonly repeated: Job[];
  /** The sources of which nothing is there, so that the command may not list them. */
  readonly unlisted: string[];
  /** The jobs that have no id of their own to look for. */
  readonly unnamed: Job[];
}

export function storeOf(
  jobs: readonly Job[],
  { requests, ids }: EventOf<'verified'>,
  isShared: (id: string) => boolean,
): Store {
  const counts = new Map<Job['id'], number>();
  for (const id of [...requests, ...ids]) counts.set(id, (counts.get(id) ?? 0) + 1);
  // A service that passes a job on to itself may store it under the id of that message.
  const countOf = ({ id, acked }: Job): number =>
    counts.get(id) ?? Math.max(0, ...acked.map((each) => counts.get(each.id) ?? 0));
  const isNamed = ({ id }: Job): boolean => typeof id === 'number' || !(id.startsWith(BY_CONTENT) || isShared(id));
  const taken = jobs.filter(({ isTaken }) => isTaken);
  const store: Store = {
    applied: [],
    missing: [],
    repeated: [],
    unlisted: [],
    unnamed: taken.filter((job) => !isNamed(job)),
  };

  for (const [source, alike] of grouped(taken.filter(isNamed), (job) => job.source)) {
    const found = alike
      .map(countOf)
      .filter(Boolean)
      .sort((a, b) => a - b);
    if (found.length === 0) store.unlisted.push(source);
    // A job that came to the service in several ways, as from two queues, may be applied once for each.
    const usual = found[Math.floor((found.length - 1) / 2)] ?? 0;
    const most = alike.reduce((ways, job) => Math.max(ways, job.acked.length + Number(isRequest(job))), 1);
    const expected = Math.min(usual, most);
    for (const job of found.length === 0 ? [] : alike) {
      if (countOf(job) > expected) store.repeated.push(job);
      else if (countOf(job) === expected) store.applied.push(job);
      else if (job.isFinished) store.missing.push(job);
    }
  }
  return store;
}
