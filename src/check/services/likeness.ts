// Learns what a series of messages or answers was like before the first fault, and finds where the later ones depart from it.

import { ENOUGH, isWorse, tallyOf } from './tally.js';
import { isCircumstance, kindsAmong, type Trait, wordsIn } from './traits.js';

/** Fewer cases than this show nothing at all. */
export const FEW = 3;
const MOST_LEARNED = 1000;
const MOST_PARTIAL = 100;
const TROUBLE = /\b(err|errors?|exception|failed|failure|fault|fallback|degraded)\b/;

/** A job's messages to one queue, a message that no job led to, or an answer. */
export interface Case {
  readonly id: number | string;
  readonly at: number;
  /** How many messages it has, and how many of those have each trait. */
  readonly size: number;
  readonly counts: ReadonlyMap<Trait, number>;
}

export interface Cases {
  readonly before: readonly Case[];
  /** For each repair, those that came well after it. */
  readonly settled: readonly (readonly Case[])[];
  /** The others, during a fault or soon after it. */
  readonly disturbed: readonly Case[];
  /** The lab gave it this work at an even pace, so the shares of its kinds should stay as they were. */
  readonly isPaced: boolean;
}

export interface Departure {
  readonly habit: Habit;
  readonly odd: readonly Case[];
  readonly isCertain: boolean;
  /** Each odd case is a usual one with some of its messages left out, so no message has changed. */
  readonly isShort: boolean;
}

interface Habit {
  readonly trait: Trait;
  /** Which of the cases before the first fault had the trait. `kind` is all those of one kind. */
  readonly had: 'all' | 'kind' | 'some' | 'none';
  /** What shows that it has ended: any one case, a fall that chance does not explain, or such a fall that lasts. */
  readonly proof: 'one' | 'fall' | 'lasting';
  keeps(each: Case): boolean;
}

function traitsIn(cases: readonly Case[]): Set<Trait> {
  const traits = new Set<Trait>();
  for (const counts of new Set(cases.map((each) => each.counts))) for (const trait of counts.keys()) traits.add(trait);
  return traits;
}

/** A number may be 0 by chance, and a random text may have no digit. */
const PROOFS: Partial<Record<Trait['aspect'], Habit['proof']>> = {
  wording: 'fall',
  content: 'fall',
  change: 'lasting',
};

function constantHabit(trait: Trait, before: readonly Case[]): Habit {
  const countIn = ({ counts }: Case): number => counts.get(trait) ?? 0;
  const isOnEach = before.every((each) => countIn(each) === each.size);
  const [least, most] = [Math.min(...before.map(countIn)), Math.max(...before.map(countIn))];
  // A further message, such as a report of the failure, may be of any shape.
  const keeps = (each: Case): boolean => countIn(each) >= (isOnEach ? Math.min(each.size, most) : least);
  return { trait, had: 'all', proof: PROOFS[trait.aspect] ?? 'one', keeps };
}

/** A trait that only some had is owed by the cases that have another, with which it always came. */
function kindHabits(partial: readonly Trait[], before: readonly Case[]): Habit[] {
  const split = partial.map((mark) => ({
    mark,
    marked: before.filter(({ counts }) => counts.has(mark)),
    others: before.filter(({ counts }) => !counts.has(mark)),
  }));
  return partial.map((trait) => {
    const has = ({ counts }: Case): boolean => counts.has(trait);
    const marks = split.filter(
      ({ marked, others }) =>
        marked.length >= ENOUGH && marked.every(has) && isWorse(tallyOf(marked, has), tallyOf(others, has)),
    );
    const keeps = (each: Case): boolean => has(each) || !marks.some(({ mark }) => each.counts.has(mark));
    return { trait, had: 'kind', proof: PROOFS[trait.aspect] ?? 'one', keeps };
  });
}

function habitsOf(before: readonly Case[], later: readonly Case[], isPaced: boolean): Habit[] {
  const [known, all] = [traitsIn(before), traitsIn([...before, ...later])];
  const kinds = kindsAmong(all);
  const isConstant = (trait: Trait): boolean => before.every(({ counts }) => counts.has(trait));
  // A few equal values of a part that has many may be chance.
  const isTelling = (trait: Trait): boolean =>
    !trait.isUnnumbered && (trait.aspect !== 'value' || before.length >= ENOUGH || kinds.has(trait));
  const partial = [...known].filter((trait) => !isConstant(trait) && kinds.has(trait)).slice(0, MOST_PARTIAL);
  const added = [...all].filter(
    (trait) => trait.aspect === 'presence' && !known.has(trait) && !isCircumstance(trait.name),
  );
  return [
    ...[...known].filter((trait) => isConstant(trait) && isTelling(trait)).map((trait) => constantHabit(trait, before)),
    ...kindHabits(partial, before),
    ...(isPaced ? partial : []).map(
      (trait): Habit => ({ trait, had: 'some', proof: 'fall', keeps: ({ counts }) => counts.has(trait) }),
    ),
    ...added.flatMap((trait): Habit[] => {
      const proof = TROUBLE.test(wordsIn(trait.name)) ? 'one' : 'lasting';
      // The keys of a map look like data only once they have grown long or many.
      if (proof === 'lasting' && trait.name.includes('*')) return [];
      return [{ trait, had: 'none', proof, keeps: (each) => (each.counts.get(trait) ?? 0) < each.size }];
    }),
  ];
}

export function departuresIn({ before: early, settled, disturbed, isPaced }: Cases): Departure[] {
  const before = early.slice(-MOST_LEARNED);
  if (before.length < FEW) return [];
  const calm = settled.flat();
  const later = [...calm, ...disturbed].sort((a, b) => a.at - b.at);
  const known = traitsIn(before);
  const newIn = ({ counts }: Case): Trait[] => [...counts.keys()].filter((trait) => !known.has(trait));

  const kinds = kindsAmong(traitsIn([...before, ...later]));
  const isShort = ({ counts, size }: Case): boolean => {
    const marks = [...counts.keys()].filter((trait) => kinds.has(trait));
    const like = before.filter((each) => marks.every((trait) => each.counts.has(trait)));
    return like.length > 0 && like.every((each) => each.size > size);
  };

  return habitsOf(before, later, isPaced).flatMap((habit): Departure[] => {
    const { trait, had, proof, keeps } = habit;
    const odd = later.filter((each) => !keeps(each));
    if (odd.length === 0) return [];
    const falls = (from: readonly Case[], to: readonly Case[]): boolean => {
      const [usual, now] = [tallyOf(from, keeps), tallyOf(to, keeps)];
      // Many shares are compared, so one of them would often fall a little by chance.
      return (had !== 'some' || now.good / now.of < usual.good / usual.of / 2) && isWorse(usual, now);
    };
    const hasFallen = falls(before, calm) || falls([...before, ...calm], disturbed) || falls(before, later);
    const isLasting = settled.some((cases) => !cases.some(keeps) && falls(before, cases));
    // What a few cases all had may be optional, if it is as often absent long after a fault.
    const isShown = hasFallen || isLasting || before.length >= ENOUGH || calm.every(keeps);
    if (!{ one: isShown, fall: hasFallen || isLasting, lasting: isLasting }[proof]) return [];

    const isPoorer = (each: Case): boolean =>
      !newIn(each).some(({ aspect, name }) => aspect === 'presence' && !isCircumstance(name));
    const isPartGone =
      (trait.aspect === 'presence' ? !isCircumstance(trait.name) : trait.aspect === 'type' && trait.name === 'body') &&
      (isLasting || (hasFallen && odd.every(isPoorer)));
    // It has one of its usual messages more often than any had, in place of the one that it lacks.
    const isDoubled = ({ counts, size }: Case): boolean =>
      size > 1 &&
      [...counts].some(
        ([other, count]) =>
          other.name === trait.name &&
          other.aspect === 'value' &&
          before.every((each) => each.counts.has(other) && (each.counts.get(other) ?? 0) < count),
      );
    const isUnread = trait.isUnread || odd.some(({ counts }) => [...counts.keys()].some((each) => each.isUnread));
    const isCertain =
      !isUnread &&
      had === 'all' &&
      before.length >= ENOUGH &&
      (isPartGone || (trait.aspect === 'value' && odd.some(isDoubled)));
    return [{ habit, odd, isCertain, isShort: had === 'kind' && odd.every(isShort) }];
  });
}
