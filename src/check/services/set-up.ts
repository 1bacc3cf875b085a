// Whether a service sets up its new connections as it did the first: with the same safeguards, and in place of the old ones.

import { figure, listed } from '../../base/formatting.js';
import { type Finding, fail, inconclusive } from '../verdict.js';
import type { TappedService } from './service.js';
import { ENOUGH } from './tally.js';

/** What it has more of in the end than at the first fault. It `pilesUp` if it never fell, and rose more than once. */
export function growthOf({ censuses }: TappedService): { what: string; counts: number[]; pilesUp: boolean }[] {
  return [...(censuses[0] ?? [])].flatMap(([what, first]) => {
    const counts = censuses.map((census) => census.get(what) ?? 0);
    const changes = counts.slice(1).map((count, index) => count - (counts[index] as number));
    const pilesUp = changes.every((change) => change >= 0) && changes.filter(Boolean).length > 1;
    return first > 0 && (counts.at(-1) as number) > first ? [{ what, counts, pilesUp }] : [];
  });
}

/** A safeguard that all had before the first fault, and some lack since. That is certain if the `last` ones all lack it. */
function dropped<T extends { readonly t: number }>(
  { name, firstBreakAt = 0 }: TappedService,
  all: readonly T[],
  has: (each: T) => boolean,
  { last, did, how }: { last: number; did: string; how: string },
): Finding[] {
  const [before, after] = [all.filter(({ t }) => t < firstBreakAt), all.filter(({ t }) => t >= firstBreakAt)];
  if (before.length === 0 || !before.every(has) || after.every(has)) return [];
  const isCertain = after.length >= last && !after.slice(-last).some(has);
  return [
    (isCertain ? fail : inconclusive)(
      `Before any fault, ${name} always ${did} with ${how}, and later it did so without. Set up each new channel as the first.`,
    ),
  ];
}

export function changedSetUp(service: TappedService): Finding | undefined {
  const { name, subscriptions, publishes, unwatched } = service;
  const findings = [
    ...[...subscriptions].flatMap(([queue, all]) => {
      const read = { last: 1, did: `read ${queue}` };
      return [
        ...dropped(service, all, ({ autoAck }) => !autoAck, { ...read, how: 'manual acks' }),
        ...dropped(service, all, ({ prefetch }) => prefetch !== undefined, { ...read, how: 'a prefetch' }),
      ];
    }),
    ...[...publishes.sent].flatMap(([queue, tries]) =>
      dropped(service, tries, ({ log }) => log.asksForConfirms, {
        last: ENOUGH,
        did: `published to ${queue}`,
        how: 'confirms',
      }),
    ),
    ...(unwatched?.doubled ?? []).map(({ exchange, routingKey }) =>
      inconclusive(
        `In the end, more temporary queues of ${name} were bound to ${exchange} by the key ${JSON.stringify(routingKey)} than before the first fault, so it may handle each such message twice.`,
      ),
    ),
    ...growthOf(service)
      .filter(({ pilesUp }) => pilesUp)
      .map(({ what, counts }) =>
        inconclusive(
          `The ${what} of ${name} pile up: from fault to fault it had ${listed(counts.map((count) => figure(count)))}. Close the old ones, and reconnect in only one place.`,
        ),
      ),
  ];
  return findings.find(({ verdict }) => verdict === 'fail') ?? findings[0];
}
