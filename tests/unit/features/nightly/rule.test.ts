import { describe, expect, test } from 'vitest';
import { findRise, limitInDoubt } from '../../../../src/features/nightly/rule.js';
import { times } from '../../stats/runs.js';
import { diceOf, NOISE } from './noise.js';

const readings = (stalls) =>
  stalls.map((ms) => ({ most: ms, least: ms - 10, repeats: [{ most: ms, least: ms - 10 }] }));
const rise = (stalls, isNoisy = false) => findRise(readings(stalls), { unit: 1000, isNoisy });
const level = (count, ms) => times(count, (night) => ms + ((night * 7) % 5) * 10);
const ramp = (count, from, to) => times(count, (night) => from + ((to - from) * night) / (count - 1));

test('1.1 s to 5.2 s is a rise, whatever lies between, and whatever steady nights came before', () => {
  for (let middle = 0; middle <= 30_000; middle += 100) {
    for (const before of [0, 1, 2, 10]) expect(rise([...level(before, 1100), 1100, middle, 5200])).toBeDefined();
  }
  for (let count = 2; count <= 90; count++) expect(rise(ramp(count, 1100, 5200))).toBeDefined();
});

test.each([
  ['a step, on its first night', [...level(6, 300), 1800], 6],
  ['a step, months later', [...level(3, 1100), ...level(80, 5200)], 3],
  ['a small step that lasts', [...level(8, 300), ...level(8, 700)], 8],
  ['a spike as there was before', [300, 300, 5000, 300, 300, 5000], 5],
  ['a step after a spike that went away', [300, 9000, 300, 300, 5000, 5000], 4],
  ['a step back to an old level', [...level(20, 5200), ...level(7, 1100), ...level(3, 5200)], 27],
])('%s is found, with its first night', (_, stalls, onset) => {
  expect(rise(stalls)?.onset).toBe(onset);
});

test.each([
  ['one night', [5200]],
  ["a detector's two intervals", [5300, 5400, 11_000]],
  ['a spike that went away', [1100, 5200, 1100]],
  ['a step that was mended', [...level(20, 1100), ...level(20, 5200), 1100]],
  ['a slow boot, long after a lucky one', [5000, ...level(9, 8000), 12_500]],
  ['a fall', ramp(20, 5200, 1100)],
  ['a climb of a few milliseconds', ramp(30, 20, 60)],
])('%s is no rise', (_, stalls) => {
  expect(rise(stalls)).toBeUndefined();
});

test('a stream takes many nights, and is in doubt until then', () => {
  const stream = (count) => [...level(8, 6000), ...level(count, 27_000)];
  expect([rise(stream(3), true)?.onset, rise(stream(8), true)?.onset]).toEqual([undefined, 8]);
  expect(limitInDoubt(readings(stream(3)), { unit: 1000, isNoisy: true })).toBe(13_080);
});

// docs/nightly.md has these figures.
describe('in 1,000 histories of 30 nights', () => {
  test.each([
    ['a kill on an idle machine', 0, 35, 391],
    ['a kill on a busy machine', 95, 163, 646],
    ['a kill on a machine with busy spells', 172, 104, 412],
    ['a pause', 1, 0, 5],
    ['a boot', 28, 0, 13],
    ['a stream', 24, 964, 921],
  ])('%s has %i false alarms, %i missed steps and %i missed drifts', (name, ...expected) => {
    const dice = diceOf(1);
    const histories = times(1000, () => times(30, NOISE[name](dice)));
    const fails = (stalls) => rise(stalls, name === 'a stream') !== undefined;
    const alarms = histories.flatMap((stalls) => stalls.filter((_, night) => fails(stalls.slice(0, night + 1))));
    const missed = (factor) => histories.filter((stalls) => !fails(stalls.map((ms, night) => ms * factor(night))));
    const [steps, drifts] = [missed((night) => (night < 20 ? 1 : 3)), missed((night) => 1 + (2 * night) / 29)];
    expect([alarms.length, steps.length, drifts.length]).toEqual(expected);
  });
});
