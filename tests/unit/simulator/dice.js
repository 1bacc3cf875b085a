import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Seeded draws. Each `stream` of a seed is independent of the others. */
export function diceOf(seed, stream) {
  const generator = xoroshiro128plus(seed);
  for (let jumps = 0; jumps <= stream; jumps++) generator.jump();
  const between = (lowest, highest) => uniformInt(generator, lowest, highest);
  const chance = (share) => between(0, 999) < share * 1000;
  const pick = (choices) => choices[between(0, choices.length - 1)];
  return {
    between,
    chance,
    pick,
    /** One key of `{ key: weight }`. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([key, weight]) => Array(weight).fill(key))),
  };
}
