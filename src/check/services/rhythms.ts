// The kinds of message that a service sends again and again of its own accord, as a timer does.

import { median } from 'simple-statistics';
import { grouped } from '../../base/grouped.js';
import type { Try } from './service-log.js';
import { ENOUGH } from './tally.js';
import { kindsAmong, type Trait, type Traits } from './traits.js';

/** Messages that all came within this are one burst, such as a greeting at the start. */
export const BURST_MS = 500;

export interface Rhythm {
  readonly queue: string;
  readonly trait: Trait;
  readonly count: number;
  /** The longest time between two of them while nothing was wrong. */
  readonly gapMs: number;
  /** It is one of many values, and came at an even beat, as from a loop for each tenant. */
  readonly isOneOfMany: boolean;
}

/** When the messages of one kind, or all of a queue, were first sent. */
export interface Series {
  readonly times: readonly number[];
}

interface Sightings {
  readonly times: number[];
  /** The place of the first among the queue's messages, and of the latest. */
  readonly firstPlace: number;
  lastPlace: number;
}

export function gapsIn(times: readonly number[]): number[] {
  return times.slice(1).map((t, index) => t - (times[index] as number));
}

/** `faults` are the times at which they began. */
function gapOf(times: readonly number[], faults: readonly number[]): number | undefined {
  const early = times.filter((t) => t < (faults[0] as number));
  if ((early.at(-1) ?? 0) - (early[0] ?? 0) > BURST_MS) return gapsIn(early).reduce((a, b) => Math.max(a, b));
  // A slower timer shows only later, by its even beat. What a single fault or repair brings about has none.
  const gaps = gapsIn(times);
  if (gaps.length < 2 || (times[0] as number) > (faults.at(-2) ?? Number.NEGATIVE_INFINITY)) return undefined;
  const beat = median(gaps);
  const even = gaps.filter((gap) => Math.abs(gap - beat) < beat / 20);
  return beat > 2 * BURST_MS && even.length > gaps.length / 2 ? beat : undefined;
}

/** Whether it came at least three times before `until`, at an even beat. Data that takes its values by chance has none. */
function hasBeat(times: readonly number[], until: number): boolean {
  const gaps = gapsIn(times.filter((t) => t < until));
  const beat = gaps.length < 2 ? 0 : median(gaps);
  return beat > BURST_MS && gaps.every((gap) => Math.abs(gap - beat) < beat / 10);
}

/** The values of the parts that have too many to be kinds, by part. */
function manyValuesIn(seen: ReadonlyMap<Trait, Sightings>): Map<string, Trait[]> {
  const kinds = kindsAmong(seen.keys());
  const values = [...seen.keys()].filter((trait) => trait.aspect === 'value' && !kinds.has(trait));
  return grouped(values, ({ name }) => name);
}

/** Those that have a beat, if most of their part's do. One among many may have it by chance. */
function beatingIn(seen: ReadonlyMap<Trait, Sightings>, values: readonly Trait[], until: number): Trait[] {
  const timesOf = (trait: Trait): number[] => (seen.get(trait) as Sightings).times;
  const known = values.filter((trait) => !trait.isUnnumbered && (timesOf(trait)[0] as number) < until);
  const beating = known.filter((trait) => hasBeat(timesOf(trait), until));
  return beating.length > known.length / 2 ? beating : [];
}

export class Rhythms {
  readonly #queues = new Map<string, { read: number; count: number; readonly seen: Map<Trait, Sightings> }>();

  constructor(
    private readonly traits: Traits,
    /** By queue: the first try of each message. */
    private readonly sent: ReadonlyMap<string, readonly Try[]>,
  ) {}

  /** Reads the messages only when it is asked, so that they cost nothing as they pass. */
  #seenIn(queue: string): ReadonlyMap<Trait, Sightings> {
    const known = this.#queues.get(queue) ?? { read: 0, count: 0, seen: new Map<Trait, Sightings>() };
    this.#queues.set(queue, known);
    for (const attempt of this.sent.get(queue)?.slice(known.read) ?? []) {
      known.read++;
      if (attempt.isTraced) continue;
      const place = known.count++;
      for (const trait of [...this.traits.ofMessage(attempt), ...this.traits.layoutOf(attempt)]) {
        const sightings = known.seen.get(trait) ?? { times: [], firstPlace: place, lastPlace: place };
        known.seen.set(trait, sightings);
        sightings.times.push(attempt.t);
        sightings.lastPlace = place;
      }
    }
    return known.seen;
  }

  /** Those that were going on when the last of these faults began, with other messages between theirs. */
  goingOn(faults: readonly number[]): Rhythm[] {
    return [...this.sent.keys()].flatMap((queue) => {
      const seen = this.#seenIn(queue);
      const many = [...manyValuesIn(seen).values()].flatMap((values) => beatingIn(seen, values, faults[0] as number));
      return [...kindsAmong(seen.keys()), ...many].flatMap((trait): Rhythm[] => {
        const { times, firstPlace, lastPlace } = seen.get(trait) as Sightings;
        const gapMs = lastPlace - firstPlace >= times.length ? gapOf(times, faults) : undefined;
        const quietMs = (faults.at(-1) as number) - (times.at(-1) as number);
        const isGoingOn = gapMs !== undefined && quietMs < gapMs * (times.length > 2 ? 3 : 1.2);
        return isGoingOn ? [{ queue, trait, count: times.length, gapMs, isOneOfMany: many.includes(trait) }] : [];
      });
    });
  }

  /** All that it sent there of its own accord, and then each kind that had an even beat before `until`. */
  seriesIn(queue: string, until: number): Series[] {
    const times = (this.sent.get(queue) ?? []).flatMap(({ isTraced, t }) => (isTraced ? [] : t));
    const seen = this.#seenIn(queue);
    const kinds = [...kindsAmong(seen.keys())].map((trait) => seen.get(trait) as Sightings);
    const areTold = !Number.isFinite(this.traits.fullAt);
    return times.length === 0 ? [] : [{ times }, ...kinds.filter((each) => areTold && hasBeat(each.times, until))];
  }

  /** "PART in QUEUE", where one of its many values could stop coming unseen. `until` is the first fault. */
  unfollowed(until: number): string[] {
    return [...this.sent.keys()].flatMap((queue) => {
      const seen = this.#seenIn(queue);
      return [...manyValuesIn(seen)].flatMap(([name, values]) =>
        beatingIn(seen, values, until).length < values.length ? `${name} in ${queue}` : [],
      );
    });
  }

  /** Those of which none has come `since` then. It `isCertain` if there had been many, and nothing new has taken their place. */
  silent(rhythms: readonly Rhythm[], since: number): (Rhythm & { readonly isCertain: boolean })[] {
    // Beyond the tap's limit all kinds look alike, and the check of the shapes says so.
    if (Number.isFinite(this.traits.fullAt)) return [];
    return rhythms.flatMap((rhythm) => {
      const seen = this.#seenIn(rhythm.queue);
      const lastAt = seen.get(rhythm.trait)?.times.at(-1) as number;
      if (lastAt >= since || !(rhythm.isOneOfMany || kindsAmong(seen.keys()).has(rhythm.trait))) return [];
      const { name, aspect } = rhythm.trait;
      const isReplaced = [...seen].some(
        ([other, { times }]) => other.name === name && other.aspect === aspect && (times[0] as number) > lastAt,
      );
      return [{ ...rhythm, isCertain: rhythm.count >= ENOUGH && !isReplaced }];
    });
  }
}
