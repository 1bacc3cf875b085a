import { listed, timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { leaderIn } from '../leadership.js';
import type { Cause } from '../timeline.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

export function newLeader(queue: string, it: ExpectationOf<'newLeader'>, { record }: Context): Assessment {
  const { leaders, timeline } = record;
  const before = leaderIn(leaders.before, queue);
  const { threats } = timeline;
  const fault = threats.find(({ nodes }) => before && nodes.includes(before.node)) ?? (threats[0] as Cause);
  if (fault.effect === null) return inconclusive(`It is not known that ${fault.what}.`);
  if (!before) return inconclusive(`No node said that it led ${queue} before ${fault.what}.`);

  const due = fault.effect + milliseconds(it.within);
  const winner = leaders.since(queue).find(({ node, term }) => node !== before.node && term > before.term);
  if (winner) {
    const evidence = { before, after: { node: winner.node, term: winner.term }, effect: fault.effect, seen: winner.t };
    const story = `After ${fault.what}, ${winner.node} took over ${queue} from ${before.node} (term ${before.term} to ${winner.term})`;
    if (winner.t <= due) return pass(`${story}.`, evidence);
    const late = `${story}, but only after ${timeSpan(winner.t - fault.effect)}; ${it.within} was allowed.`;
    // A log line is heard as it is written. A poll only shows that the election was over by then.
    const isTimed =
      winner.source === 'log' && timeline.watchedBetween(fault.effect, winner.t) > milliseconds(it.within);
    return isTimed ? fail(late, evidence) : inconclusive(`${late} The lab may have seen it late.`, evidence);
  }

  const poll = leaders.lastPoll;
  const noElection = `No other node took over ${queue} from ${before.node} (term ${before.term}) within ${it.within} after ${fault.what}`;
  if (!poll || poll.asked < due) return pending(inconclusive(`${noElection}, as far as the lab watched.`));
  const silent = poll.silent.filter((node) => node !== before.node);
  if (silent.length > 0) return inconclusive(`${noElection}, but ${listed(silent)} did not say.`);
  // The scenario may have meant the election of a fault that still lasts, which a `ctl` in between hides.
  const harm = timeline.causes.findLast(({ kind }) => kind !== 'change');
  if (
    harm?.kind === 'harm' &&
    !record.steps
      .slice(harm.step ?? 0, fault.step ?? 0)
      .some((step) => step.verb === 'expect' && 'newLeader' in step.args) &&
    fault.kind === 'change' &&
    leaders.elections.some((e) => e.queue === queue && e.at > harm.begin)
  ) {
    return inconclusive(
      `${noElection}. To judge the election after ${harm.what}, expect it before step ${fault.step}.`,
    );
  }
  return fail(`${noElection}.`, { before, effect: fault.effect, asked: poll.asked });
}

export function sameLeader(queue: string, it: ExpectationOf<'sameLeader'>, context: Context): Assessment {
  const { leaders, timeline } = context.record;
  const fault = timeline.threat;
  const before = leaderIn(leaders.before, queue);
  if (!before) return inconclusive(`No node said that it led ${queue} before ${fault.what}.`);

  const winner = leaders.since(queue).find(({ term }) => term > before.term);
  if (winner) {
    const evidence = { before, after: { node: winner.node, term: winner.term }, seen: winner.t };
    const cause = timeline.threats.findLast(({ begin }) => begin <= winner.t) ?? fault;
    return fail(
      `After ${cause.what}, ${queue} had an election: ${winner.node} leads in term ${winner.term}.`,
      evidence,
    );
  }
  const poll = leaders.lastPoll;
  if (!poll || poll.asked < context.begunAt + milliseconds(it.for)) {
    return pending(inconclusive(`The leader of ${queue} was not watched for ${it.for}.`));
  }
  if (poll.silent.length > 0) return inconclusive(`${listed(poll.silent)} did not say who leads ${queue}.`);
  if (leaderIn(poll.leaders, queue)?.node !== before.node) {
    return fail(`After ${fault.what}, ${before.node} no longer leads ${queue}, and no other node does.`, {
      before,
    });
  }
  return pass(`After ${fault.what}, ${before.node} still leads ${queue} in term ${before.term}.`, { before });
}
