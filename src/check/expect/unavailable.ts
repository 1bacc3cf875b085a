import { counted, figure, listed, timeSpan } from '../../base/formatting.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { leaderIn } from '../leadership.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';
import { routingDoubt } from './routing-doubt.js';

export function unavailable(queue: string, it: ExpectationOf<'unavailable'>, context: Context): Assessment {
  const { record, via, begunAt, now } = context;
  const { availability, timeline } = record;
  const holdEnds = begunAt + milliseconds(it.for);
  const after = `after ${timeline.since.what}`;
  const concerns = (node: string): boolean => via?.includes(node) ?? true;

  const confirms = record
    .queue(queue)
    .publishLogs.flatMap((publishLog) => [...availability.contacts(publishLog).values()])
    .flatMap(({ firstConfirm }) => (firstConfirm && concerns(firstConfirm.via) ? [firstConfirm] : []));
  const deliveries = availability
    .deliveries(queue)
    .filter((delivery) => concerns(delivery.via) || concerns(delivery.at));
  const [first] = [
    ...confirms.map((observation) => ({ ...observation, how: `confirmed through ${observation.via}` })),
    ...deliveries.map((observation) => ({ ...observation, how: `delivered at ${observation.at}` })),
  ].sort((a, b) => a.t - b.t);
  // What comes while the lab stands still is heard only afterwards.
  if (first && timeline.watchedBetween(begunAt, first.t) <= milliseconds(it.for)) {
    const story = `message ${first.id}, sent ${after}, was ${first.how}`;
    const evidence = { effect: availability.since, holdEnds, served: first };
    if (first.t <= holdEnds) return fail(`${queue} was still served: ${story}.`, evidence);
    return inconclusive(`A lag in the lab hides whether ${queue} was served within the ${it.for}: ${story}.`, evidence);
  }
  if (now < holdEnds) return pending(inconclusive(`${queue} was not watched for ${it.for}.`));
  const lag = timeline.lagBetween(begunAt, holdEnds);
  if (lag > milliseconds(it.for) / 2) {
    return inconclusive(
      `The lab stood still for ${timeSpan(lag)} of the ${it.for} for which it should have watched ${queue}.`,
    );
  }

  const nodes = (via ?? [...timeline.states.keys()]).filter((node) => timeline.isRunning(node));
  const tried = nodes
    .map((node) => attemptsAt(node, queue, holdEnds, context))
    .filter((attempts) => attempts.isDuringHold);
  const untried = via ? via.filter((node) => !tried.some((attempts) => attempts.node === node)) : [];
  if (tried.length === 0 || untried.some((node) => timeline.isRunning(node))) {
    const where = untried.length > 0 ? listed(untried, 'or') : 'any running node';
    return inconclusive(
      `No publish to ${queue} was waiting for a confirm at ${where} ${after}, so the silence proves nothing.`,
    );
  }
  const evidence = { effect: availability.since, holdEnds, attempts: tried.map(({ isDuringHold, ...rest }) => rest) };
  const isUnreached = (at: Attempts): boolean =>
    !at.arrived && at.refusals + at.refusedConnections === 0 && !at.blocked;
  if (tried.every((at) => isUnreached(at) && !timeline.isCutOffFromClients(at.node))) {
    const where = listed(
      tried.map(({ node }) => node),
      'or',
    );
    return inconclusive(`Publishes to ${queue} were sent ${after}, but none was seen to reach ${where}.`, evidence);
  }
  const deaf = record
    .queue(queue)
    .consumers.find(
      ({ node, startedAt, subscribedAt }) =>
        subscribedAt === undefined && startedAt < timeline.threat.begin && tried.some((at) => at.node === node),
    );
  if (deaf) {
    return inconclusive(
      `The consumer of ${queue} at ${deaf.node} had not subscribed, so its silence proves nothing.`,
      evidence,
    );
  }

  const doubt = routingDoubt(
    queue,
    tried.map(({ node }) => node),
    context,
  );
  if (doubt) return inconclusive(`No publish to ${queue} was confirmed, but ${doubt}.`, evidence);

  const sum = (key: 'sent' | 'refusals' | 'refusedConnections'): number => tried.reduce((n, at) => n + at[key], 0);
  const arrived = tried.reduce((n, at) => n + (at.arrived ?? 0), 0);
  const asked = [
    sum('sent') > 0 && `${counted(sum('sent'), 'publish', 'publishes')} sent`,
    sum('refusals') > 0 ? `${figure(sum('refusals'))} refused` : arrived > 0 && `${figure(arrived)} seen to arrive`,
    sum('refusedConnections') > 0 && `${counted(sum('refusedConnections'), 'connection')} refused`,
    tried.some((at) => at.blocked) && 'publishers blocked',
  ].filter(Boolean);
  const listeners = [
    ...new Set(
      record
        .queue(queue)
        .consumers.filter((c) => c.subscribed && nodes.includes(c.node))
        .map((c) => c.node),
    ),
  ];
  const undelivered = listeners.length > 0 ? `, none delivered to the consumer at ${listed(listeners)}` : '';
  const where = listed(tried.map(({ node, role }) => (role && tried.length === 1 ? `${node}, its ${role}` : node)));
  return pass(
    `For ${it.for} ${after}, ${queue} served nothing at ${where}: ${asked.join(', ')}, none confirmed${undelivered}.`,
    { ...evidence, consumers: listeners },
  );
}

interface Attempts {
  readonly node: string;
  /** Just before the latest fault. */
  readonly role: 'leader' | 'follower' | null;
  readonly sent: number;
  /** At least this many of them reached the node, by its own count. Null if it did not say. */
  readonly arrived: number | null;
  readonly refusals: number;
  readonly refusedConnections: number;
  readonly blocked: boolean;
  readonly isDuringHold: boolean;
}

/** Publishers that ask for no confirms would be silent whatever the queue did, so they are no attempt. */
function attemptsAt(node: string, queue: string, holdEnds: number, { record, begunAt, reading }: Context): Attempts {
  const { availability, leaders } = record;
  const { publishLogs, declared } = record.queue(queue);
  const askers = publishLogs.filter((publishLog) => publishLog.step.args.confirms);
  const contacts = askers.flatMap((publishLog) => availability.contacts(publishLog).get(node) ?? []);
  const sum = (key: 'sent' | 'unanswered' | 'refusals' | 'refusedConnections'): number =>
    contacts.reduce((n, c) => n + c[key], 0);

  const said = reading?.reading.kind === 'arrivals' ? reading.reading : undefined;
  const taken = said?.arrivals[queue]?.[node];
  const connections = askers
    .map((publishLog) => availability.connection(publishLog))
    .filter(({ node: at }) => at === node);
  const earlier = connections.reduce((n, { unanswered }) => n + unanswered, 0) - sum('unanswered');
  const leader = leaderIn(leaders.before, queue)?.node;
  const isFollower = leader !== undefined && declared?.members.includes(node);
  return {
    node,
    role: leader === node ? 'leader' : isFollower ? 'follower' : null,
    sent: sum('sent'),
    arrived: taken === undefined ? null : Math.min(sum('sent'), Math.max(0, taken - earlier)),
    refusals: sum('refusals'),
    refusedConnections: sum('refusedConnections'),
    blocked: connections.some(({ isBlocked }) => isBlocked) || (said?.heldBack?.[queue]?.includes(node) ?? false),
    isDuringHold: contacts.some((c) => c.firstAttemptAt < holdEnds && (c.unanswered > 0 || c.lastAttemptAt >= begunAt)),
  };
}
