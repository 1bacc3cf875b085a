// The expectations that go by an examination of the cluster.
import { timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { HealthChecker } from '../checkers/health.js';
import type { Standing } from '../health/examination.js';
import { describeExpected, matches } from '../health/expected.js';
import { findingOf, summaryOf } from '../health/findings.js';
import { type Finding, fail, inconclusive, pass } from '../verdict.js';
import type { Assessment } from './assessment.js';
import type { Context } from './context.js';
import { byDeadline } from './deadline.js';

/** What the step's latest look holds against a pass, if anything. `opening` is the first sentence of a failure. */
export function objectionTo(
  { find }: Context,
  opening: string,
  counts: (found: Standing) => boolean,
): Finding | undefined {
  const { examination, isOld } = find(HealthChecker);
  if (isOld) return undefined;
  if (!examination) return inconclusive('The cluster was not examined.');
  const found = examination.findings.filter(counts);
  if (found.length > 0)
    return fail(`${opening} ${summaryOf(found)}`, { findings: [...new Set(found.map(({ id }) => id))] });
  const [unread] = examination.unread;
  return unread === undefined ? undefined : inconclusive(`The lab cannot tell, because ${unread}.`);
}

export function finding(it: ExpectationOf<'finding'>, context: Context): Assessment {
  const wanted = { id: it.finding, queue: it.queue, node: it.node };
  return byDeadline('examination', it.within, context, () => {
    const { findings = [], unread = [] } = context.find(HealthChecker).examination ?? {};
    const alike = findings.filter((each) => matches(context.record, wanted, each));
    const found = alike.find(({ seenMs }) => seenMs >= milliseconds(it.for));
    if (found) {
      const { detail, repair, log } = findingOf(found);
      return pass(`The cluster shows ${it.finding}. ${detail}`, { repair, log });
    }
    if (unread.length > 0) return inconclusive(`The lab cannot tell, because ${unread[0]}.`);
    if (alike.length > 0)
      return fail(`The cluster has shown ${describeExpected(wanted)} for only ${timeSpan(alike[0]?.seenMs ?? 0)}.`);
    return fail(`The cluster does not show ${describeExpected(wanted)}. ${summaryOf(findings) || 'It is whole.'}`);
  });
}
