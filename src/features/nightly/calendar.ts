// Puts nights in order, each once.
import { areOneNight, type Night } from './night.js';

/** The nights in order, and which of them are judged. */
export interface Calendar {
  readonly nights: readonly Night[];
  /** The nights before this one are only drawn. */
  readonly from: number;
  /** This many from there on are the pinned baseline. */
  readonly pinned: number;
}

/** Of the copies of a night, the one that shows most. At a tie the histories win, because they were judged today. */
function fullestFirst(a: Night, b: Night): number {
  const wholeIn = ({ runs }: Night): number => runs.filter(({ isWhole }) => isWhole).length;
  return (
    wholeIn(b) - wholeIn(a) ||
    b.runs.length - a.runs.length ||
    Number(a.isKept) - Number(b.isKept) ||
    Number(a.error !== undefined) - Number(b.error !== undefined)
  );
}

function byName(a: Night, b: Night): number {
  return a.source.localeCompare(b.source, 'en', { numeric: true });
}

/** Names that differ only in their numbers, such as dates. */
export function shapeOf(name: string): string {
  return name.replace(/(?<![a-z])[0-9a-f]{4,}(?![a-z])|\d+/g, '0');
}

/** A night with no date goes where its name puts it, if names like it are in order. Otherwise it could be the latest. */
function withUndated(dated: readonly Night[], undated: readonly Night[]): Night[] {
  const nights = [...dated];
  for (const night of undated) {
    const alike = dated.filter(({ source }) => shapeOf(source) === shapeOf(night.source));
    const isOrdered = alike.toSorted(byName).every((each, index) => each === alike[index]);
    const next = isOrdered ? alike.find((each) => byName(each, night) > 0) : undefined;
    nights.splice(next ? nights.indexOf(next) : nights.length, 0, night);
  }
  return nights;
}

export function inOrder(given: readonly Night[]): Night[] {
  const distinct: Night[] = [];
  for (const night of given.toSorted(fullestFirst))
    if (!distinct.some((other) => areOneNight(other, night))) distinct.push(night);
  const dated = distinct.filter(({ date }) => date !== null);
  return withUndated(
    dated.sort((a, b) => Date.parse(a.date ?? '') - Date.parse(b.date ?? '') || byName(a, b)),
    distinct.filter(({ date }) => date === null).sort(byName),
  );
}

/** The nights after the last of `given`, which must not be judged in its place. One with no date is never known to be. */
export function laterThan(given: readonly Night[], nights: readonly Night[]): Night[] {
  const last = nights.findLastIndex((night) => given.some((each) => areOneNight(each, night)));
  return last < 0 ? [] : nights.slice(last + 1).filter(({ date }) => date !== null);
}

/**
 * The nights before `since` are only drawn, and so are those before a baseline that is one of them. Any other baseline
 * comes first, whatever its date.
 */
export function calendarOf(nights: readonly Night[], baseline: readonly Night[], since?: Date): Calendar {
  const isPinned = (night: Night): boolean => baseline.some((each) => areOneNight(each, night));
  const isOld = ({ date }: Night): boolean => since !== undefined && date !== null && new Date(date) < since;
  const past = nights.slice(0, nights.findLastIndex((night) => isPinned(night) || isOld(night)) + 1);
  const before = past.filter((night) => !isPinned(night));
  return {
    nights: [...before, ...baseline, ...nights.slice(past.length)],
    from: before.length,
    pinned: baseline.length,
  };
}
