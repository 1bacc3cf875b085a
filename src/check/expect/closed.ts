import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { says } from '../failures.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

export function closed(it: ExpectationOf<'closed'>, { record, begunAt, now }: Context): Assessment {
  const { timeline } = record;
  const client = record.steps.find(({ as }) => as === it.closed);
  const closures = [...record.closures.values()].filter(({ step }) => step === client?.number);
  const found = closures.find(({ reason }) => says(reason, it.with));
  const allowed = milliseconds(it.within);
  if (found && found.t <= begunAt + allowed) {
    const { closed: what, node, reason, t } = found;
    return pass(`${node} closed the ${what} of ${it.closed}, as expected: ${reason}`, { node, error: reason, at: t });
  }
  const other = closures.find((closure) => closure !== found);
  const since = timeline.since.kind === 'start' ? '' : ` after ${timeline.since.what}`;
  const none = `The broker did not close a channel of ${it.closed} with "${it.with}"${since}`;
  if (timeline.watchedBetween(begunAt, found?.t ?? now) > allowed) {
    return fail(`${none}, within ${it.within}.${other ? ` It closed one with: ${other.reason}` : ''}`);
  }
  const unsure = inconclusive(`${none}, as far as the lab watched.`);
  return found ? unsure : pending(unsure);
}
