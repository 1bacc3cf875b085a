import { listed, timeSpan } from '../../base/formatting.js';
import { LONGEST_RETRY_MS } from '../../history/events.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { FAULTS, isFault } from '../../scenario/faults.js';
import type { ServedMessage } from '../availability.js';
import type { PublishLog } from '../publish-log.js';
import type { Timeline } from '../timeline.js';
import { fail, inconclusive, pass, worst } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

/** Publishes that have had no confirm for this long outweigh the confirms before them. */
const LAPSE_MS = 250;

/** When `within` begins. `what` completes "after ...". */
interface Clock {
  readonly from: number;
  readonly what: string;
}

/**
 * A node serves nobody until it has booted, and its step waits for that, so `within` counts from then. A restart is
 * also a fault, so it excuses only a client that has no other node. A queue that needs the node is unavailable meanwhile.
 */
function clockOf(route: string, timeline: Timeline): Clock {
  const { since, lastRepair, states } = timeline;
  const isReboot = isFault(since.verb) && FAULTS[since.verb].harms && FAULTS[since.verb].leaves === 'running';
  const nodes = route === 'any' ? [...states.keys()].filter((node) => timeline.isRunning(node)) : [route];
  const waits = since.verb === 'start' || (isReboot && nodes.every((node) => since.nodes.includes(node)));
  const ready = waits && lastRepair?.begin === since.begin ? lastRepair.ready : null;
  if (ready === null) return { from: since.effect, what: since.what };
  return { from: ready, what: `${listed(since.nodes)} had booted` };
}

export function available(queue: string, it: ExpectationOf<'available'>, context: Context): Assessment {
  const { record, via } = context;
  const { availability, timeline } = record;
  const { effect, kind } = timeline.since;
  const publishers = record
    .queue(queue)
    .publishLogs.filter(({ step, stoppedAt }) => step.args.confirms && (stoppedAt === undefined || stoppedAt > effect));
  const routes =
    via ??
    [...new Set(publishers.map((publishLog) => publishLog.via))].filter(
      (node) => node === 'any' || timeline.isRunning(node),
    );
  if (routes.length === 0) return inconclusive(`No publisher asked a running node to confirm a message to ${queue}.`);

  const found = routes.map((route) => {
    const own = publishers.filter(
      (publishLog) => publishLog.via === route || availability.contacts(publishLog).has(route),
    );
    const clock = clockOf(route, timeline);
    return { ...clock, ...assessVia(queue, { route, own, within: it.within, clock }, context) };
  });

  const verdict = worst(found.map(({ assessment }) => assessment.verdict));
  const confirms = found.flatMap(({ confirm }) => confirm ?? []);
  const booted = found.find(({ from }) => from !== effect)?.from;
  const evidence = { effect, ...(booted !== undefined && { booted }), confirms };
  if (verdict === 'pass') {
    const waits = found.map(({ confirm, from, what }) => ({ ms: Math.max(0, (confirm?.t ?? from) - from), what }));
    const slowest = waits.reduce((most, each) => (each.ms > most.ms ? each : most));
    const through = listed([...new Set(confirms.map((confirm) => confirm.via))]);
    const when = kind === 'start' ? '' : `, ${timeSpan(slowest.ms)} after ${slowest.what}`;
    return pass(`New publishes to ${queue} were confirmed through ${through}${when}.`, evidence);
  }
  const details = found.flatMap(({ assessment }) => (assessment.verdict === verdict ? [assessment.detail] : []));
  return {
    verdict,
    detail: [...new Set(details)].join(' '),
    evidence,
    isOpen: found.some(({ assessment }) => assessment.isOpen),
  };
}

/** Only a confirm that needs the queue can show that it serves, so the other publishers are judged apart. */
function assessVia(
  queue: string,
  { route, own, within, clock }: Omit<Route, 'subject' | 'confirm'>,
  context: Context,
): { confirm: ServedMessage | undefined; assessment: Assessment } {
  const { availability, routes, timeline } = context.record;
  const since = timeline.cutOffSince(route, context.now);
  const subject = `${queue} through ${route === 'any' ? 'a client that fails over' : route}`;
  const assess = (some: readonly PublishLog[]): ReturnType<typeof assessVia> => {
    const confirm = some
      .flatMap((publishLog) => [...availability.contacts(publishLog)])
      .flatMap(([node, { firstConfirm }]) =>
        firstConfirm && (route === 'any' || route === node) ? [firstConfirm] : [],
      )
      .toSorted((a, b) => a.t - b.t)[0];
    return { confirm, assessment: assessRoute({ subject, route, own: some, confirm, within, clock }, context) };
  };

  const reaching = own.filter(({ step }) => !routes.isOutOfReach(step.args, queue, since));
  if (reaching.length === 0) {
    const elsewhere = assess(own);
    const why = `${queue} is gone or not bound for their routing key, so the publishes that were confirmed did not reach it.`;
    return elsewhere.assessment.verdict === 'pass' ? { ...elsewhere, assessment: fail(why) } : elsewhere;
  }
  const sure = assess(reaching.filter(({ step }) => !routes.mayBypass(step.args, queue, since)));
  if (sure.assessment.verdict === 'pass') return sure;
  const all = assess(reaching);
  if (all.assessment.verdict !== 'pass') return all;
  const doubt = inconclusive(`Publishes were confirmed, but the exchange need not have routed them to ${queue}.`);
  return { ...all, assessment: sure.assessment.isOpen ? pending(doubt) : doubt };
}

interface Route {
  readonly subject: string;
  /** A node, or `any`. */
  readonly route: string;
  readonly within: string;
  readonly clock: Clock;
  readonly own: readonly PublishLog[];
  readonly confirm: ServedMessage | undefined;
}

/** Objects if the queue had stopped confirming again when the step began, and has not confirmed since. */
function lapseOf(
  { subject, route, own, within, clock }: Route,
  { record, begunAt, now }: Context,
): Assessment | undefined {
  const { availability, timeline } = record;
  const contacts = own.flatMap((publishLog) =>
    [...availability.contacts(publishLog)].flatMap(([node, contact]) =>
      route === 'any' || route === node ? [{ ...contact, stoppedAt: publishLog.stoppedAt }] : [],
    ),
  );
  const last = Math.max(...contacts.map(({ lastConfirmAt }) => lastConfirmAt));
  const lapsed = contacts.filter(
    ({ lastAttemptAt, waitingSince = last, stoppedAt = begunAt }) =>
      lastAttemptAt > last &&
      timeline.watchedBetween(Math.max(last, waitingSince), Math.min(begunAt, stoppedAt)) > LAPSE_MS,
  );
  if (last >= begunAt || lapsed.length === 0) return undefined;
  const doubt = inconclusive(
    `Publishes to ${subject} were confirmed in time after ${clock.what}, but none has been for the last ${timeSpan(now - last)}.`,
  );
  const mayResume = lapsed.some(({ stoppedAt, unanswered }) => stoppedAt === undefined || unanswered > 0);
  return mayResume && timeline.watchedBetween(begunAt, now) < milliseconds(within) ? pending(doubt) : doubt;
}

/** The broker is blamed only for time during which a publisher was asking it and the lab was listening. */
function assessRoute(route: Route, context: Context): Assessment {
  const { record, now } = context;
  const { subject, within, own, confirm } = route;
  const { availability, timeline } = record;
  const { from, what } = route.clock;
  const after = `after ${what}`;
  if (own.length === 0) return inconclusive(`No publisher sent to ${subject}.`);
  const allowed = milliseconds(within);
  if (confirm && confirm.t - from <= allowed) return lapseOf(route, context) ?? pass('');

  const asking = Math.max(from, Math.min(...own.map((publishLog) => publishLog.startedAt)));
  const hadToReconnect = own.some((publishLog) =>
    [...availability.contacts(publishLog).values()].some((c) => c.refusedConnections > 0),
  );
  const resolution =
    Math.min(...own.map((publishLog) => publishLog.everyMs ?? 0)) + (hadToReconnect ? LONGEST_RETRY_MS : 0);
  const brokersShare = (until: number): number => timeline.watchedBetween(asking, until) - resolution;
  if (confirm) {
    const late = `The first new confirm of ${subject} came ${timeSpan(confirm.t - from)} ${after}; ${within} was allowed.`;
    if (brokersShare(confirm.t) > allowed) return fail(late);
    if (asking - from > allowed)
      return inconclusive(
        `${late} No publisher was at work for the first ${timeSpan(asking - from)}: start one earlier.`,
      );
    return inconclusive(`${late} A late or slow publisher, or a lag in the lab, could explain that.`);
  }

  const none = `No new publish to ${subject} was confirmed within ${within} ${after}`;
  const isUnanswered = own.some((publishLog) =>
    [...availability.contacts(publishLog).values()].some((c) => c.unanswered > 0),
  );
  const isAsking = isUnanswered || own.some((publishLog) => publishLog.stoppedAt === undefined);
  if (brokersShare(isAsking ? now : Math.max(...own.map((publishLog) => publishLog.stoppedAt ?? now))) >= allowed) {
    return fail(`${none}.`);
  }
  const gaveUp = inconclusive(`${none}, but its publishers did not keep trying for that long.`);
  return isAsking ? pending(gaveUp) : gaveUp;
}
