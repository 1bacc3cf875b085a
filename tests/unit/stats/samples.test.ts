import fc from 'fast-check';
import { expect, test } from 'vitest';
import { boundAfterNone, chanceOfRise, spreadOf } from '../../../src/stats/samples.js';

const ranks = (count) => Array.from({ length: count }, (_, index) => count - index);

// The ranks are those of the sign test's published tables, and the confidences are binomial sums.
test.each([
  [2, 1, 2, 0.5],
  [3, 1, 3, 0.75],
  [5, 1, 5, 0.937],
  [6, 1, 6, 0.968],
  [9, 2, 8, 0.96],
  [10, 2, 9, 0.978],
  [20, 6, 15, 0.958],
  [100, 40, 61, 0.964],
  [1000, 469, 532, 0.953],
])('the median of %i values lies between ranks %i and %i with confidence %f', (count, low, high, confidence) => {
  expect(spreadOf(ranks(count))).toMatchObject({
    median: (count + 1) / 2,
    min: 1,
    max: count,
    interval: { low, high, confidence },
  });
});

test('one value has no interval, and values are sorted as numbers', () => {
  expect(spreadOf([7])).toEqual({ median: 7, min: 7, max: 7, interval: null, percentiles: {} });
  expect(spreadOf([100, 9, 20])).toMatchObject({ median: 20, min: 9, max: 100 });
});

test.each([
  [28, {}],
  [29, { p90: 27 }],
  [298, { p90: 269 }],
  [299, { p90: 270, p99: 297 }],
])('%i values support the percentiles %j', (count, percentiles) => {
  expect(spreadOf(ranks(count)).percentiles).toEqual(percentiles);
});

test.each([
  [1, 0.95],
  [3, 0.6316],
  [10, 0.2589],
  [300, 0.0099],
])('no loss in %i runs bounds the chance at %f', (runs, bound) => {
  expect(boundAfterNone(runs)).toBeCloseTo(bound, 4);
});

/** The share of all the ways to deal the values into two samples in which the later one ranks at least as high. */
function byDealing(earlier, later) {
  const all = [...earlier, ...later];
  const total = (some) => some.reduce((sum, value) => sum + all.filter((other) => other < value).length, 0);
  const deals = Array.from({ length: 2 ** all.length }, (_, mask) => all.filter((_, at) => mask & (1 << at))).filter(
    ({ length }) => length === later.length,
  );
  return deals.filter((deal) => total(deal) >= total(later)).length / deals.length;
}

test('the rank test agrees with dealing the values in every way', () => {
  const values = fc.uniqueArray(fc.nat(99), { minLength: 2, maxLength: 10 });
  fc.assert(
    fc.property(values, fc.nat(), (all, cut) => {
      const at = 1 + (cut % (all.length - 1));
      const [earlier, later] = [all.slice(0, at), all.slice(at)];
      expect(chanceOfRise(earlier, later)).toBeCloseTo(byDealing(earlier, later), 9);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('ties are no rise', () => {
  expect(chanceOfRise([1, 1, 1, 1, 1], [1, 1, 1, 1, 1])).toBe(1);
  expect(chanceOfRise([1, 1, 1, 1, 1], [2, 2, 2, 2, 2])).toBeCloseTo(1 / 252, 9);
});
