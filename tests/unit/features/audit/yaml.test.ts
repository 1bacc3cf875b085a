import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { inert, printable } from '../../../../src/base/formatting.js';
import { printableYaml } from '../../../../src/features/audit/report/yaml.js';

test('YAML is made printable and inert, and keeps its values and comments', () => {
  const document = { 'a\u202eb': ['x##[error]y', 'one\n::error::two', '\u{e0041}'], '::error::key': '👩\u200d🔬' };
  const text = printableYaml(`# why\n${stringify(document)}`);
  expect(parse(text)).toEqual(document);
  expect(inert(printable(text))).toBe(text);
  expect(text).toMatch(/^# why\n/);
});
