import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { inert, printable } from '../../../src/base/formatting.js';
import { episodesText, scenarioText } from '../../../src/scenario/write.js';

const PIECES = [
  ...['a', 'n1', ' ', '\n', '\r', '\t', '#', ':', '- ', '"', "'", '\\', '<<', '*x', '{', ',', 'null', '4.10', '---'],
  ...['\n  - kill: [ n1 ]\n', 'steps:\n', '::error::', '##[error]', '\u202e', '\u{e0041}', '\u001b[2J', '👩\u200d🔬'],
  'many words '.repeat(12),
];
const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }).map((pieces) => pieces.join(''));
const MISREAD = [
  ['<<', ['block', 80]],
  ['a:\nb', ['compact', 0]],
  [' \t\n', ['compact', 0]],
  [` ${'many words '.repeat(12)}\n`, ['listed', 120]],
];
const read = (yaml) => parse(yaml, { merge: true });

test("a user's text reads back as it was given, wherever it stands, and is safe to print", () => {
  const layouts = fc.constantFrom(['compact', 0], ['listed', 0], ['listed', 120], ['block', 80]);
  fc.assert(
    fc.property(text, text, layouts, (one, other, [layout, lineWidth]) => {
      const scenario = {
        description: one,
        queues: { [one]: { arguments: { [other]: one } } },
        steps: ['heal', { publish: { body: other } }],
      };
      const yaml = scenarioText(scenario, { layout, lineWidth, header: [other], comments: new Map([[1, one]]) });
      expect(read(yaml)).toEqual(scenario);
      expect(inert(printable(yaml))).toBe(yaml);
    }),
    { seed: 1, numRuns: 300, examples: MISREAD.map(([one, layout]) => [one, 'a', layout]) },
  );
});

test('episodes are set apart, and a single node is written without its list, but not inside a text', () => {
  const description = 'Try this:\n- kill: [ n1 ]\n';
  const yaml = episodesText({ description }, [[{ kill: ['n1'] }, 'heal'], [{ stop: ['n1', 'n2'] }]]);
  expect(yaml).toContain('steps:\n  - kill: n1\n  - heal\n\n  - stop: [ n1, n2 ]\n');
  expect(read(yaml).description).toBe(description);
});
