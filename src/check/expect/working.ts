import { timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { crashOf } from '../external-client.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, open } from './assessment.js';
import type { Context } from './context.js';

export function working(it: ExpectationOf<'working'>, { record, begunAt, now, firstClaims }: Context): Assessment {
  const service = record.services.named(it.working);
  if (service) {
    const { causes: _, ...assessment } = service.recovery.assess(now);
    return assessment;
  }
  const program = [...record.programs.values()].find(({ name }) => name === it.working);
  if (!program) return inconclusive(`${it.working} was never started.`);
  const claimedAt = firstClaims.get(program);
  const due = begunAt + milliseconds(it.within);
  if (claimedAt !== undefined && claimedAt <= due)
    return pass(`${it.working} was at work, after ${timeSpan(claimedAt - begunAt)}.`);
  const none = `${it.working} reported no message within ${it.within}`;
  if (claimedAt === undefined && !program.isRunning)
    return fail(program.crash ? `${crashOf(program)}.` : `${it.working} is not running.`);
  const until = claimedAt ?? now;
  if (record.timeline.watchedBetween(begunAt, until) > milliseconds(it.within)) return fail(`${none}.`);
  const unsure = inconclusive(`${none}, as far as the lab watched.`);
  return claimedAt === undefined ? open(unsure) : unsure;
}
