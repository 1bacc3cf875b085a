import { expect, test } from 'vitest';
import { checkId, parseCheckId, queueKeyOf } from '../../../src/check/id.js';

test.each([
  ['run', { step: undefined, kind: 'run', subject: '' }],
  ['lost:step-2', { step: undefined, kind: 'lost', subject: 'step-2' }],
  ['step-12:cluster', { step: 12, kind: 'cluster', subject: '' }],
  ['step-3:depth:a:available', { step: 3, kind: 'depth', subject: 'a:available' }],
])('the id %s has its parts', (id, parts) => {
  expect([parseCheckId(id), checkId(parts)]).toEqual([parts, id]);
});

test('a check is about the queue that it names in full, before one whose publisher it may name', () => {
  const keys = ['a', 'a:b', 'lost'];
  expect(['lost:a:b', 'lost:a:c', 'lost:c'].map((id) => queueKeyOf(id, keys))).toEqual(['a:b', 'a', undefined]);
});
