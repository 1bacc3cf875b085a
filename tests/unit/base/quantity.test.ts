import { expect, test } from 'vitest';
import { parseQuantity } from '../../../src/base/quantity.js';

test.each([
  ['4Gi', 4_294_967_296],
  ['500M', 500_000_000],
  ['1.5k', 1500],
  ['1e9', 1_000_000_000],
  ['400m', 0.4],
  ['128974848', 128_974_848],
  ['2 GB', Number.NaN],
  ['', Number.NaN],
])('the quantity %j is %d', (text, value) => {
  expect(parseQuantity(text)).toBe(value);
});
