// Which share of its requests and deliveries a service takes, before the first fault and after each repair.

import { counted, figure, listed } from '../../base/formatting.js';
import { type Finding, fail, inconclusive } from '../verdict.js';
import type { Calls } from './calls.js';
import type { Deliveries, Delivery } from './deliveries.js';
import type { Span } from './episodes.js';
import type { HttpRequest, RequestLog } from './requests.js';
import { isWorse, type Tally, tallyOf } from './tally.js';

/** It is back to its usual share once it has kept that for this many in a row, or for this long. */
const WINDOW = 20;
export const WINDOW_MS = 5000;
/** So many refusals are no accident, in a service that refused nothing before. */
const SEVERAL = 3;
/** What has no answer after twice the longest that one took on the healthy cluster, and after this, has been left. */
const SHORTEST_WAIT_MS = 1000;
/** For this long after it is at work again, a service may still refuse a request because of the fault. */
const SETTLING_MS = 1000;

/** `isTaken` is undefined while the answer may still come. */
interface Offer {
  readonly at: number;
  readonly answeredAt: number;
  readonly isTaken: boolean | undefined;
}

export interface Series {
  /** As in "it accepted 5 of 20 requests". */
  readonly verb: string;
  readonly noun: string;
  readonly offers: readonly Offer[];
  /** Up to the first fault, from the first that it took. */
  readonly usual: Tally;
}

interface Subject {
  readonly requests: RequestLog;
  readonly calls: Calls;
  readonly deliveries: Deliveries;
  readonly firstBreakAt: number | undefined;
}

function tally(offers: readonly Offer[]): Tally {
  const answered = offers.filter(({ isTaken }) => isTaken !== undefined);
  return tallyOf(answered, ({ isTaken }) => isTaken === true);
}

function fromFirstTaken(offers: readonly Offer[]): readonly Offer[] {
  const first = offers.findIndex(({ isTaken }) => isTaken);
  return first < 0 ? [] : offers.slice(first);
}

function within({ from, to }: Span, offers: readonly Offer[]): Offer[] {
  return offers.filter(({ at, answeredAt }) => at >= from && answeredAt < to);
}

export function patienceFor(times: readonly number[]): number {
  return times.reduce((most, ms) => Math.max(most, 2 * ms), SHORTEST_WAIT_MS);
}

function series(verb: string, noun: string, offers: readonly Offer[], { firstBreakAt }: Subject): Series {
  const before = { from: Number.NEGATIVE_INFINITY, to: firstBreakAt ?? Number.POSITIVE_INFINITY };
  return { verb, noun, offers, usual: tally(fromFirstTaken(within(before, offers))) };
}

function offersOf(
  requests: readonly Pick<HttpRequest, 'sentAt' | 'ms' | 'outcome'>[],
  { firstBreakAt }: Subject,
  now: number,
): Offer[] {
  const early = requests.filter(
    ({ outcome, sentAt, ms }) => outcome === 'accepted' && sentAt + ms < (firstBreakAt ?? now),
  );
  const patience = patienceFor(early.map(({ ms }) => ms));
  return requests.map(({ sentAt: at, ms, outcome }): Offer => {
    if (outcome !== 'waiting') return { at, answeredAt: at + ms, isTaken: outcome === 'accepted' };
    return { at, answeredAt: at + patience, isTaken: now > at + patience ? false : undefined };
  });
}

/** Its requests over HTTP and in each queue, and its deliveries from each queue. */
export function answersOf(service: Subject, now: number): Series[] {
  const { requests, calls, deliveries } = service;
  const replies = (fresh: readonly Delivery[]): Offer[] =>
    fresh.flatMap(({ at, heldMs, reply }) =>
      reply === 'never' ? [] : [{ at, answeredAt: at + heldMs, isTaken: reply === 'ack' }],
    );
  return [
    series('accepted', 'requests', offersOf(requests.all, service, now), service),
    ...calls.asServed.map((each) =>
      series('replied to', `requests in ${each.queues}`, offersOf(each.requests, service, now), service),
    ),
    ...[...deliveries.fresh].map(([queue, fresh]) =>
      series('acked', `deliveries of ${queue}`, replies(fresh), service),
    ),
  ];
}

/** A delivery that is left without any reply shows only when its channel ends. */
export function repliesOf(service: Subject, healthy: readonly Span[]): Series[] {
  return [...service.deliveries.fresh].map(([queue, fresh]) => {
    const isCalm = ({ at, heldMs }: Delivery): boolean =>
      healthy.some(({ from, to }) => at >= from && at + heldMs < to);
    const patience = patienceFor(
      fresh.filter((each) => each.reply !== 'never' && isCalm(each)).map(({ heldMs }) => heldMs),
    );
    const offers = fresh
      // A slow consumer with a backlog holds all its messages for long.
      .filter(({ reply, heldMs, otherHeldMs }) => reply !== 'never' || heldMs > Math.max(patience, 2 * otherHeldMs))
      .map(({ at, reply }) => ({ at, answeredAt: at + patience, isTaken: reply !== 'never' }));
    return series(
      'replied to',
      `deliveries of ${queue}`,
      offers.sort((a, b) => a.at - b.at),
      service,
    );
  });
}

/** One standard deviation below the usual share is still usual. With nothing to go by, all are to be taken. */
function isUsual({ good, of }: Tally, usual: Tally): boolean {
  const share = usual.of === 0 ? 1 : usual.good / usual.of;
  return good >= of * share - Math.sqrt(of * share * (1 - share));
}

function told({ verb, noun, usual }: Series, { good, of }: Tally): string {
  return `it ${verb} ${figure(good)} of ${figure(of)} ${noun}, and before any fault ${figure(usual.good)} of ${figure(usual.of)}`;
}

export type Standing = 'usual' | 'usual so far' | { readonly what: string; readonly isCertain: boolean };

/** How it has done `since` then. What it did after `halfway` is the evidence against it. */
export function standingOf(
  each: Series,
  { since, halfway, now }: Record<'since' | 'halfway' | 'now', number>,
): Standing {
  const offers = fromFirstTaken(each.offers.filter(({ at }) => at >= since));
  const isGoodRun = (run: readonly Offer[]): boolean => tally(run).of === WINDOW && isUsual(tally(run), each.usual);
  if (offers.length === 0 || offers.some((_, index) => isGoodRun(offers.slice(index, index + WINDOW)))) return 'usual';
  const after = (t: number): Tally => {
    const late = tally(offers.filter(({ at }) => at >= t));
    return late.of > 0 ? late : tally(offers);
  };
  if (isUsual(after(now - WINDOW_MS), each.usual))
    return now - (offers[0] as Offer).at < WINDOW_MS ? 'usual so far' : 'usual';
  return { what: told(each, after(halfway)), isCertain: isWorse(each.usual, after(halfway)) };
}

/** With a prefetch of 1, a consumer that hangs leaves only one delivery with no reply, which is too few for a share. */
export function hangOf({ noun, offers }: Series, spans: readonly Span[], stoppedAt: number): Finding | undefined {
  const last = offers.at(-1);
  if (!last || last.isTaken || last.answeredAt >= stoppedAt) return undefined;
  if (!spans.some((span) => within(span, [last]).length > 0)) return undefined;
  return inconclusive(`Once it was at work again, it left the last of the ${noun} with no reply, and may have hung.`);
}

/** What speaks against it in these spans, in which it should have done as well as before. */
export function relapseOf(each: Series, spans: readonly Span[]): Finding | undefined {
  const parts = spans.map((span) => within(span, each.offers));
  const said = (offers: readonly Offer[]): string => `Once it was at work again, ${told(each, tally(offers))}.`;
  const lasting = [...parts, parts.flat()].find(
    (offers) => isWorse(each.usual, tally(offers)) && !isUsual(tally(offers.slice(-WINDOW)), each.usual),
  );
  if (lasting) return fail(said(lasting));
  const all = tally(parts.flat());
  const isNew = each.usual.good === each.usual.of && all.of - all.good >= SEVERAL;
  return isNew || isWorse(each.usual, all) ? inconclusive(said(parts.flat())) : undefined;
}

/** A 4xx is the service's own decision, so even one of a new kind may show state that a fault left behind, such as a lock. */
export function newRefusalsOf(
  { requests, firstBreakAt }: Subject,
  spans: readonly Span[],
  stoppedAt: number,
): Finding | undefined {
  if (firstBreakAt === undefined) return undefined;
  const usual = new Set(
    requests.all.filter(({ sentAt, ms }) => sentAt + ms < firstBreakAt).map(({ status }) => status),
  );
  const statuses = requests.all
    .filter(({ sentAt, ms }) =>
      spans.some(({ from, to }) => sentAt >= from + SETTLING_MS && sentAt + ms < Math.min(to, stoppedAt)),
    )
    .flatMap(({ status }) => (status && status >= 400 && status < 500 && !usual.has(status) ? [status] : []));
  if (statuses.length === 0) return undefined;
  return inconclusive(
    `Well after it was at work again, it refused ${counted(statuses.length, 'request')} with status ${listed([...new Set(statuses)].map(String))}, which it never gave before any fault.`,
  );
}
