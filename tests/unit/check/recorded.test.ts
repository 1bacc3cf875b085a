// If the judge is meant to say something else, run `node scripts/histories.js refresh` and read the difference.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { judgeRun } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';
import { expectedFile, factsOf, recordedNames, unpack } from './recorded.js';

const expected = (name) => JSON.parse(readFileSync(expectedFile(name), 'utf8'));

test.each(recordedNames())('the recorded history %s is judged as expected', async (name) => {
  expect(factsOf(await judgeRun(unpack(name, scratch())))).toEqual(expected(name));
});

test('the recorded histories have every verdict among them', () => {
  const verdicts = new Set(recordedNames().map((name) => expected(name).verdict));
  expect(verdicts).toEqual(new Set(['pass', 'fail', 'inconclusive']));
});
