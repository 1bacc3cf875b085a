// Whether a service stores its work while it runs. What it writes only as it is ended, a crash would lose.

import { grouped } from '../../base/grouped.js';
import { type Finding, fail, inconclusive } from '../verdict.js';
import { countedJobs, type Job } from './jobs.js';
import type { TappedService } from './service.js';

/**
 * The jobs that its store lacked when it was last read before SIGTERM. The last ones may wait for their batch to fill,
 * if it has written a batch of the same source since the last repair.
 */
export function unwritten(service: TappedService): Job[] {
  const { applied = [], repeated = [], unnamed = [] } = service.storeBy(service.verifiedRunning) ?? {};
  const [written, unknown] = [new Set([...applied, ...repeated]), new Set(unnamed)];
  const repairedAt = service.healthy.at(-1)?.from ?? 0;
  const { t = 0, ms = 0 } = service.verifiedRunning ?? {};
  // The command may have read the store at any moment of its run, while the service went on working.
  const wasDone = ({ isTaken, isFinished, settledAt, acked }: Job): boolean =>
    isTaken && isFinished && settledAt <= t - ms && acked.every(({ at }) => at <= t - ms);
  const due = service.jobs.filter((job) => wasDone(job) && !unknown.has(job));
  return [...grouped(due, ({ source }) => source).values()].flatMap((jobs) => {
    const latest = jobs.findLast((job) => written.has(job));
    const lacking = jobs.filter((job) => !written.has(job));
    return latest && latest.at >= repairedAt && lacking.every(({ at }) => at >= latest.at) ? [] : lacking;
  });
}

export function heldBack(service: TappedService): Finding | undefined {
  const { name, step, verifiedRunning, store } = service;
  if (!verifiedRunning || !store) return undefined;
  if (verifiedRunning.reason !== undefined)
    return inconclusive(
      `The "verify" command of ${name} gave no answer while the service ran: ${verifiedRunning.reason}. So it may store its work only as it exits.`,
    );
  const applied = new Set(store.applied);
  const held = unwritten(service).filter((job) => applied.has(job));
  if (held.length === 0) return undefined;
  const said = `The store of ${name} got ${countedJobs(held)} only after SIGTERM, though the lab had waited ${step.args.patience}. A crash would have lost that work.`;
  // No batch that it is known to write is as large as what it held.
  const written = applied.size - held.length;
  return written > 0 && written < held.length
    ? fail(said)
    : inconclusive(`${said} If it writes less often than that, give it more patience.`);
}
