import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseLine } from '../../../src/history/lines.js';

const t = fc.oneof(fc.nat(), fc.double({ min: 0, max: 1e9, noNaN: true }));
const whole = fc.nat(2 ** 32 - 1);
const event = fc.oneof(
  fc
    .tuple(t, whole, whole, fc.constantFrom('n1', 'any'), whole)
    .map(([t, client, seq, node, sum]) => ({ t, type: 'sent', client, seq, node, sum })),
  fc.tuple(t, whole, whole).map(([t, client, seq]) => ({ t, type: 'confirmed', client, seq })),
  fc
    .tuple(t, whole, fc.constantFrom('1.20', '', 'a"b'), whole, fc.boolean(), fc.constantFrom('ack', 'reject'))
    .map(([t, client, id, sum, redelivered, reply]) => ({ t, type: 'delivered', client, id, sum, redelivered, reply })),
);

function outcome(parse) {
  try {
    return parse();
  } catch {
    return 'refused';
  }
}

test('a line, whole or damaged, reads as JSON.parse would read it', () => {
  const damage = fc.option(fc.tuple(fc.nat(120), fc.nat(1), fc.constantFrom('', '0', '.', '"', '}', 'e', ' ')), {
    freq: 2,
  });
  const property = fc.property(event, damage, (written, edit) => {
    const [at = 0, removed = 0, added = ''] = edit ?? [];
    const line = [...JSON.stringify(written)].toSpliced(at, removed, added).join('');
    expect(outcome(() => parseLine(`x\n${line}\n{}\n`, 2, 2 + line.length))).toEqual(outcome(() => JSON.parse(line)));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
