import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Draws a whole number between the bounds, both included. */
export type Random = (lowest: number, highest: number) => number;

/** Each `stream` of a seed is independent, so that draws for one purpose cannot shift those for another. */
export function seeded(seed: number, stream: number): Random {
  const generator = xoroshiro128plus(seed);
  // Neighbouring seeds start alike until the first jump.
  for (let jumps = 0; jumps <= stream; jumps++) generator.jump();
  return (lowest, highest) => uniformInt(generator, lowest, highest);
}
