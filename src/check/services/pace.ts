// Timers whose messages look alike show only in their number: one of them may stop, or each connection may add one.

import { figure } from '../../base/formatting.js';
import { type Finding, inconclusive } from '../verdict.js';
import type { TappedService } from './service.js';

const SECONDS = 3;
/** In a second. Fewer show no pace, and more go at the broker's pace rather than a timer's. */
const [FEWEST, MOST] = [3, 25];

/** How many came in each of the last seconds before `end`. */
function countsBefore(end: number, times: readonly number[], seconds: number): number[] {
  const counts = Array.from({ length: seconds }, () => 0);
  for (const second of times.map((t) => Math.floor((end - t) / 1000)))
    if (second >= 0 && second < seconds) counts[second] = (counts[second] as number) + 1;
  return counts;
}

function meanOf(counts: readonly number[]): number {
  return counts.reduce((sum, count) => sum + count) / counts.length;
}

function isSteady(counts: readonly number[]): boolean {
  return Math.max(...counts) - Math.min(...counts) <= Math.max(1, meanOf(counts) / 4);
}

interface Pace {
  readonly queue: string;
  readonly usual: number;
  readonly now: number;
  /** Why the two do not show whether it kept its pace. */
  readonly doubt: string | undefined;
  /** It changed, by no more than a busy machine may explain. */
  readonly hasShifted: boolean;
}

function isFarFrom(usual: number, now: number): boolean {
  return now <= 0.6 * usual || now >= 1.7 * usual;
}

/** For each queue that it filled at a steady pace of its own before the first fault. */
export function pacesOf(service: TappedService): Pace[] {
  const { step, healthy, jobs, publishes, stoppedAt, record } = service;
  const [first, last] = [healthy[0], healthy.at(-1)];
  if (!first || !last || first === last || step.args.varies?.includes('pace')) return [];
  const end = Math.min(jobs.at(-1)?.at ?? record.execution.lastAt, stoppedAt);
  const paces = (times: readonly number[]): [number[], number[]] => [
    countsBefore(first.to, times, SECONDS + 1),
    countsBefore(end, times, SECONDS),
  ];
  // Messages with no id in them may be the work of its jobs all the same, so those must have kept their pace.
  const [givenBefore, givenAfter] = paces(jobs.map(({ settledAt }) => settledAt)).map(meanOf) as [number, number];
  return [...publishes.sent].flatMap(([queue, tries]): Pace[] => {
    const [before, after] = paces(tries.flatMap(({ isTraced, t }) => (isTraced ? [] : t)));
    const [usual, now] = [meanOf(before), meanOf(after)];
    if (usual < FEWEST || usual > MOST || !isSteady(before)) return [];
    const doubt = [
      end - SECONDS * 1000 < last.from && `the run ended within ${SECONDS} s of its recovery`,
      Math.abs(givenAfter - givenBefore) > givenBefore / 4 && 'the pace of the work that it was given changed',
      (now === 0 || !isSteady(after)) && 'they did not come steadily in the end',
    ].find((each) => each !== false);
    const hasShifted = !doubt && Math.abs(now - usual) > Math.max(1, usual / 10) && !isFarFrom(usual, now);
    const shift = `it went from ${figure(Math.round(usual))} to ${figure(Math.round(now))} a second, which a busy machine may explain`;
    return [{ queue, usual, now, doubt: hasShifted ? shift : doubt, hasShifted }];
  });
}

export function changedPace(service: TappedService): Finding | undefined {
  const changed = pacesOf(service).find(({ usual, now, doubt }) => !doubt && isFarFrom(usual, now));
  if (!changed) return undefined;
  const { queue, usual, now } = changed;
  return inconclusive(
    `Before any fault, ${service.name} sent ${queue} a steady ${figure(Math.round(usual))} messages a second of its own accord, and in the end a steady ${figure(Math.round(now))}. ` +
      `A timer may ${now < usual ? 'have stopped' : 'run twice'}. If that is meant, name pace in "varies" or --varies.`,
  );
}
