// A timer that drops what it cannot send, or runs twice, leaves one trace on the wire: fewer or more messages than its pace explains.

import { BURST_MS, gapsIn, type Series } from './rhythms.js';
import type { TappedService } from './service.js';

/** A timer may be this late while a fault lasts, and while none does, without having missed a turn. */
const [LATE_MS, CALM_LATE_MS] = [300, 2000];
/** It is making up for a silence for as long as it sends this much faster than usual. */
const HURRY = 1.5;
/** The usual pace is known no better than this. */
const ERROR = 0.1;
/** One that has kept its usual pace for this long has nothing left to make up with. */
const SETTLED_MS = 5000;

interface Beat {
  /** The mean time for each message, and the longest between two. */
  readonly meanMs: number;
  readonly longestMs: number;
  /** By how many messages chance may put it ahead of its pace, or behind it, in the time for `turns` of them. */
  readonly slack: (turns: number) => number;
}

function beatOf(all: readonly number[]): Beat | undefined {
  // What piled up before it had connected comes faster than the rest.
  const times = all.slice(all.length < 8 ? 0 : Math.floor(all.length / 4));
  const between = (from: number, to: number): number => (times[to] as number) - (times[from] as number);
  const last = times.length - 1;
  if (last < 1 || between(0, last) <= BURST_MS) return undefined;
  const gaps = gapsIn(times);
  const longestMs = gaps.reduce((a, b) => Math.max(a, b));
  // A poller sends in bursts, so its pace counts from the start of one to the start of another.
  const starts = gaps.flatMap((gap, index) => (gap > longestMs / 2 ? index + 1 : []));
  const [first = 0, latest = 0] = [starts.length > 1 ? starts[0] : 0, starts.at(-1)];
  const [from, to] = between(first, latest) > between(0, last) / 3 ? [first, latest] : [0, last];
  const meanMs = between(from, to) / (to - from);
  const offsets = times.map((_, index) => between(0, index) / meanMs - index);
  const swing = offsets.reduce((a, b) => Math.max(a, b)) - offsets.reduce((a, b) => Math.min(a, b));
  return { meanMs, longestMs, slack: (turns) => 1.5 + ERROR * turns + swing * (1.5 + turns / last) };
}

/** How many messages its silences stand for that it never made up. Undefined if it had shown no pace by the first fault. */
export function missedTurns(service: TappedService, { times }: Series): number | undefined {
  const { firstBreakAt = Number.POSITIVE_INFINITY, healthy, endedAt, stoppedAt, record } = service;
  const early = times.filter((t) => t < firstBreakAt);
  const beat = beatOf(early);
  if (!beat) return early.length === times.length ? 0 : undefined;
  const { meanMs, longestMs, slack } = beat;
  let [due, missed, behind, lead, bestLead] = [0, 0, 0, 0, 0];
  let [givenUp, since, hurriedAt] = [0, 0, 0];
  const isMadeUp = (): boolean => missed < 0.5 + ERROR * due;
  // The last silence lasts until the end, unless these messages had ceased before any fault.
  const wasGoingOn = (times.at(-1) as number) + 1.5 * longestMs + LATE_MS > firstBreakAt;
  const end = Math.min(stoppedAt, record.execution.lastAt);
  for (let index = early.length; index < times.length + Number(wasGoingOn); index++) {
    const [from, to] = [times[index - 1] as number, times[index] ?? end];
    // No timer runs in a service that the lab has ended.
    if (endedAt.some((t) => from <= t && t < to)) continue;
    const isCalm = healthy.some((span) => span.from <= from && to < span.to);
    const turns = (to - from) / meanMs;
    const usualMs = Math.max(1.5 * longestMs, longestMs + (isCalm ? CALM_LATE_MS : LATE_MS));
    if (to - from > usualMs && record.timeline.watchedBetween(from, to) > usualMs) {
      // The error that a long silence allows must not excuse what an earlier one left out.
      const isOver = isMadeUp() || from - hurriedAt > Math.max(SETTLED_MS, usualMs);
      if (isOver) [givenUp, due, missed] = [givenUp + (isMadeUp() ? 0 : missed), 0, 0];
      [due, missed, lead, bestLead] = [due + turns - 1, missed + turns - 1, 0, 0];
      [behind, since, hurriedAt] = [missed, 0, to];
    } else if (index < times.length) {
      [behind, lead] = [behind + turns - 1, lead + 1 - HURRY * turns];
      since += turns;
      if (lead > bestLead && due > 0) [bestLead, missed, hurriedAt] = [lead, behind, to];
      // However slowly it caught up, it is now ahead by more than chance explains.
      if (behind + slack(since) < 0) missed = 0;
    }
  }
  // One of several like timers leaves no silence when it stops.
  const shortfalls = (wasGoingOn ? healthy.slice(1) : []).map((span) => {
    const to = Math.min(span.to, end);
    const turns = record.timeline.watchedBetween(span.from, Math.max(span.from, to)) / meanMs;
    const short = turns - times.filter((t) => t >= span.from && t < to).length;
    const wasEnded = endedAt.some((t) => span.from <= t && t < to);
    return !wasEnded && short > slack(turns) + ERROR * turns ? short : 0;
  });
  return Math.round(Math.max(givenUp + (isMadeUp() ? 0 : missed), ...shortfalls));
}

/** How many more it sent than its usual pace explains, counted from the beginning of each fault. */
export function extraTurns(
  { firstBreakAt = Number.POSITIVE_INFINITY, healthy }: TappedService,
  { times }: Series,
): number {
  const early = times.filter((t) => t < firstBreakAt);
  const beat = beatOf(early);
  if (!beat) return 0;
  const breaks = healthy.map(({ to }) => to);
  let [extra, most, ahead, turns] = [0, 0, 0, 0];
  for (let index = early.length; index < times.length; index++) {
    const [from, to] = [times[index - 1] as number, times[index] as number];
    // It may still be making up for the last fault when the next one comes.
    if (breaks.some((t) => from < t && t <= to)) [extra, most, ahead, turns] = [extra + most, 0, Math.min(0, ahead), 0];
    const gap = (to - from) / beat.meanMs;
    [ahead, turns] = [ahead + 1 - gap, turns + gap];
    if (ahead > beat.slack(turns)) most = Math.max(most, ahead);
  }
  return Math.round(extra + most);
}
