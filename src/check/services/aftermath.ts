// What a fault can leave wrong in a service that is at work again and loses nothing on the wire.

import { counted, figure } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { type Finding, fail, inconclusive } from '../verdict.js';
import type { Span } from './episodes.js';
import { type Job, nounOf } from './jobs.js';
import { triesTo } from './outputs.js';
import type { TappedService } from './service.js';
import type { Try } from './service-log.js';
import { ENOUGH, isWorse, tallyOf } from './tally.js';

function isIn({ from, to }: Span, t: number): boolean {
  return t >= from && t < to;
}

/** For each job that lay wholly in the span and led to the queue, what the broker took for it in that span. */
function sentIn(span: Span, jobs: readonly Job[], queue: string): Try[][] {
  return jobs
    .filter(({ at, settledAt }) => isIn(span, at) && isIn(span, settledAt))
    .map((job) => triesTo(queue, job).filter(({ t, state }) => t < span.to && ['confirmed', 'written'].includes(state)))
    .filter(({ length }) => length > 0);
}

function copiesIn(tries: readonly Try[]): number {
  return tries.length - new Set(tries.map(({ sum }) => sum)).size;
}

/** A fault may make it send a message again. To go on doing so is a defect, such as a listener that each connection adds. */
export function surplusMessages({ name, jobs, healthy: [first, ...later] }: TappedService): Finding | undefined {
  const bySource = grouped(
    jobs.filter(({ isTaken }) => isTaken),
    ({ source }) => source,
  );
  const findings = [...bySource].flatMap(([source, alike]) =>
    [...new Set(alike.flatMap(({ tries }) => tries.flatMap(({ log }) => log.queues)))].flatMap((queue) => {
      const before = first ? sentIn(first, alike, queue) : [];
      const mostOf = (count: (tries: readonly Try[]) => number): number =>
        before.reduce((most, tries) => Math.max(most, count(tries)), 0);
      const [most, mostCopies] = [mostOf(({ length }) => length), mostOf(copiesIn)];
      const isUsual = ({ length }: readonly Try[]): boolean => length <= most;
      return later.flatMap((span) => {
        const after = sentIn(span, alike, queue);
        const larger = after.filter((tries) => !isUsual(tries));
        const isLasting = larger.length >= ENOUGH && !after.slice(-ENOUGH).every(isUsual);
        if (!isLasting || !isWorse(tallyOf(before, isUsual), tallyOf(after, isUsual))) return [];
        const said =
          `Once ${name} was at work again, ${figure(larger.length)} of ${figure(after.length)} ${nounOf(source, 2)} led to ` +
          `more than ${counted(most, 'message')} in ${queue}, and before any fault none did.`;
        // An earlier span may be too short to show that it would have gone on.
        if (span !== later.at(-1)) return inconclusive(`${said} That went on until the next fault.`);
        return larger.filter((tries) => copiesIn(tries) > mostCopies).length >= ENOUGH
          ? fail(`${said} It sends the same body again: look for a listener or a consumer that each connection adds.`)
          : inconclusive(`${said} Their bodies differ, so the lab cannot tell whether it does the work twice.`);
      });
    }),
  );
  return findings.find(({ verdict }) => verdict === 'fail') ?? findings[0];
}
