import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DURATION, milliseconds } from '../../../src/scenario/duration.js';

test('a duration is the sum of its parts', () => {
  const unit = fc.constantFrom(['ms', 1], ['s', 1000], ['m', 60_000], ['h', 3_600_000]);
  const parts = fc.array(fc.tuple(fc.nat(9999), unit), { minLength: 1, maxLength: 4 });
  const property = fc.property(parts, fc.constantFrom('', ' '), (each, space) => {
    const text = each.map(([amount, [name]]) => amount + space + name).join(space);
    expect(text).toMatch(DURATION);
    expect(milliseconds(text)).toBe(each.reduce((sum, [amount, [, ms]]) => sum + amount * ms, 0));
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ['1.5s', 1500],
  ['1.001s', 1001],
  ['0.5m', 30_000],
])('%s is %d ms', (text, ms) => {
  expect(milliseconds(text)).toBe(ms);
});

test.each(['', '5', 's', '-1s', '1e3ms', '1,5s', '1m30', '1d', '5S', '1sec', '1s\n'])('%j is no duration', (text) => {
  expect(text).not.toMatch(DURATION);
});
