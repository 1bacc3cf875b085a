import type { EventOf, Limits } from '../history/events.js';

interface Span {
  readonly limits: Limits;
  readonly from: number;
  to: number;
}

/** The limits that one queue has had. */
export class LimitLog {
  /** Every limit that applied at some time, at its tightest. */
  tightest: Limits = {};
  /** As they were last recorded. */
  latest: Limits = {};
  readonly #spans: Span[] = [];

  /** `changedAt` is when the step began that must have made this change. With none, the limits count for the whole run. */
  take({ limits, replaces, t }: EventOf<'limits'>, changedAt: number | undefined): void {
    if (replaces && changedAt !== undefined) for (const span of this.#spans) span.to = Math.min(span.to, t);
    this.#spans.push({ limits, from: changedAt ?? 0, to: Number.POSITIVE_INFINITY });
    this.tightest = tightestOf([this.tightest, limits]);
    this.latest = limits;
  }

  between(from: number, to: number): Limits {
    const applies = (span: Span): boolean => span.from < to && span.to > from;
    if (this.#spans.every(applies)) return this.tightest;
    return tightestOf(this.#spans.filter(applies).map(({ limits }) => limits));
  }
}

export function tightestOf(all: readonly Limits[]): Limits {
  const tightest: Partial<Record<keyof Limits, number>> = {};
  for (const [key, limit] of all.flatMap(Object.entries) as [keyof Limits, number][])
    tightest[key] = Math.min(limit, tightest[key] ?? limit);
  return tightest;
}
