import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../../src/base/package.js';
import { catalogue } from '../../../src/load/catalogue.js';
import { jsonSchema } from '../../../src/scenario/json-schema.js';

const published = JSON.parse(readFileSync(packagePath('scenario.schema.json'), 'utf8'));
const fits = new Ajv({ strict: false }).compile(published);

test('scenario.schema.json is up to date ("npm run schema" writes it)', () => {
  expect(published).toEqual(JSON.parse(JSON.stringify(jsonSchema())));
});

test('it takes every built-in scenario, and the starter', () => {
  const files = [...catalogue().map(({ file }) => file), packagePath('examples', 'starter.yaml')];
  expect(files.filter((file) => !fits(parse(readFileSync(file, 'utf8'))))).toEqual([]);
});

test.each([
  [{ kil: 'n1' }],
  [{ sleep: 5 }],
  [{ expect: { available: 'q', witin: '1s' } }],
  [{ publish: { rate: 1 } }],
  ['kill'],
])('it refuses the step %j', (step) => expect(fits({ queues: { q: {} }, steps: [step] })).toBe(false));
