// Nights on which nothing changes, with stalls spread as the lab has measured them.
import { seeded } from '../../../../src/base/random.js';

export function diceOf(seed) {
  const random = seeded(seed, 0);
  const uniform = () => random(1, 2 ** 30) / (2 ** 30 + 1);
  return { uniform, normal: () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()) };
}

/** Each gives a source of one stall a night. */
export const NOISE = {
  'a kill on an idle machine':
    ({ normal }) =>
    () =>
      290 * Math.exp(0.3 * normal()),
  'a kill on a busy machine':
    ({ normal }) =>
    () =>
      450 * Math.exp(0.5 * normal()),
  'a kill on a machine with busy spells': ({ normal }) => {
    let load = normal();
    return () => {
      load = 0.6 * load + 0.8 * normal();
      return 450 * Math.exp(0.3 * load + 0.3 * normal());
    };
  },
  // The detector's next poll, one more interval, and the election's own timer.
  'a pause':
    ({ uniform }) =>
    () =>
      5200 + 5000 * uniform() + 1000 * uniform(),
  'a boot':
    ({ normal }) =>
    () =>
      8000 * Math.exp(0.2 * normal()),
  'a stream':
    ({ uniform, normal }) =>
    () =>
      [300, 300, 6000, 6000, 27_000][Math.floor(5 * uniform())] * Math.exp(0.1 * normal()),
};
