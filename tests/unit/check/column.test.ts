import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Column } from '../../../src/check/column.js';

test.each([Uint8Array, Uint32Array, Float64Array])('a column of %o holds what a plain array would', (Storage) => {
  const LENGTH = 8000;
  const stretch = fc.record({
    from: fc.nat(LENGTH - 1),
    length: fc.constantFrom(1, 1023, 1024, 3000),
    value: fc.nat(2),
  });
  const property = fc.property(fc.array(stretch, { maxLength: 12 }), (stretches) => {
    const [column, model] = [new Column(Storage), new Storage(LENGTH + 3000)];
    for (const { from, length, value } of stretches) {
      model.fill(value, from, from + length);
      for (let seq = from; seq < from + length; seq++) column.set(seq, value);
    }
    expect(model.findIndex((value, seq) => column.get(seq) !== value)).toBe(-1);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
