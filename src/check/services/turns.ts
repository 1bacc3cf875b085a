// A timer that drops what it cannot send leaves one trace on the wire: a silence that no later burst makes up for.

import { BURST_MS, gapsIn, type Series } from './rhythms.js';
import type { TappedService } from './service.js';

/** A timer may be this late while a fault lasts, and while none does, without having missed a turn. */
const [LATE_MS, CALM_LATE_MS] = [300, 2000];
/** It is making up for a silence for as long as it sends this much faster than usual. */
const HURRY = 1.5;
/** The usual pace is known no better than this. */
const ERROR = 0.1;

interface Beat {
  /** The mean time for each message, and the longest between two. */
  readonly meanMs: number;
  readonly longestMs: number;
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
  return { meanMs: between(from, to) / (to - from), longestMs };
}

/** How many messages its silences stand for that it never made up. Undefined if it had shown no pace by the first fault. */
export function missedTurns(service: TappedService, { times }: Series): number | undefined {
  const { firstBreakAt = Number.POSITIVE_INFINITY, healthy, endedAt, stoppedAt, record } = service;
  const early = times.filter((t) => t < firstBreakAt);
  const beat = beatOf(early);
  if (!beat) return early.length === times.length ? 0 : undefined;
  const { meanMs, longestMs } = beat;
  let [due, missed, behind, lead, bestLead] = [0, 0, 0, 0, 0];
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
      if (isMadeUp()) [due, missed] = [0, 0];
      [due, missed, lead, bestLead] = [due + turns - 1, missed + turns - 1, 0, 0];
      behind = missed;
    } else if (index < times.length) {
      [behind, lead] = [behind + turns - 1, lead + 1 - HURRY * turns];
      if (lead > bestLead && due > 0) [bestLead, missed] = [lead, behind];
    }
  }
  return isMadeUp() ? 0 : Math.round(missed);
}
