import { timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { ProgramChecker } from '../checkers/programs.js';
import { ServiceChecker } from '../checkers/services.js';
import { crashOf } from '../program.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

export function working(it: ExpectationOf<'working'>, { record, find, begunAt, now }: Context): Assessment {
  const service = find(ServiceChecker).named(it.working);
  if (service) {
    const { causes: _, ...assessment } = service.recovery.assess(now);
    return assessment;
  }
  const program = [...find(ProgramChecker).programs.values()].find(({ name }) => name === it.working);
  if (!program) return inconclusive(`${it.working} was never started.`);
  const reportedAt = program.firstReportInStep;
  const due = begunAt + milliseconds(it.within);
  if (reportedAt !== undefined && reportedAt <= due)
    return pass(`${it.working} was at work, after ${timeSpan(reportedAt - begunAt)}.`);
  const none = `${it.working} reported no message within ${it.within}`;
  if (reportedAt === undefined && !program.isRunning)
    return fail(program.crash ? `${crashOf(program)}.` : `${it.working} is not running.`);
  const until = reportedAt ?? now;
  if (record.timeline.watchedBetween(begunAt, until) > milliseconds(it.within)) return fail(`${none}.`);
  const unsure = inconclusive(`${none}, as far as the lab watched.`);
  return reportedAt === undefined ? pending(unsure) : unsure;
}
