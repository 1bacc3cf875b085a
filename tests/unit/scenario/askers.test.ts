import { expect, test } from 'vitest';
import { parseScenario } from '../../../src/scenario/parse.js';
import { scenarioSchema } from '../../../src/scenario/schema.js';
import { withSettings } from '../../../src/scenario/sweep.js';

const RATE = { publish: { to: 'q', rate: 10 }, as: 'p' };
const COUNT = { publish: { to: 'q', count: 10 } };
const KILL = { kill: 'n1' };
const END = { end: 'p' };
const AVAILABLE = { expect: { available: 'q' } };
const UNAVAILABLE = { expect: { unavailable: 'q' } };
const SHUT_OUT = { expect: { shutOut: 'q', via: 'n2' } };
const rate = (args) => ({ publish: { ...RATE.publish, ...args } });
const written = (steps) => ({ queues: { q: {}, other: {} }, steps });
const parse = (steps) => parseScenario(JSON.stringify(written(steps)), 's.yaml');

test.each([
  [[AVAILABLE, RATE], '"available" needs a publisher to "q": put'],
  [[rate({ to: 'other' }), UNAVAILABLE], '"unavailable" needs a publisher to "q": put'],
  [[rate({ confirms: false }), AVAILABLE], 'needs confirms'],
  [[COUNT, AVAILABLE], 'at work during this step'],
  [[RATE, END, AVAILABLE], 'at work during this step'],
  [[COUNT, KILL, AVAILABLE], 'at work after step 2'],
  [[KILL, COUNT, { delete: 'other' }, UNAVAILABLE], 'at work after step 3'],
  [[RATE, END, KILL, UNAVAILABLE], 'at work after step 3'],
  [[KILL, RATE, SHUT_OUT], 'at work before and after step 1'],
  [[RATE, KILL, END, SHUT_OUT], 'at work before and after step 2'],
  [[rate({ via: 'n3' }), KILL, SHUT_OUT], 'through n2'],
])('%j is refused', (steps, message) => {
  expect(() => parse(steps)).toThrow(message);
});

test.each([
  [[RATE, AVAILABLE]],
  [[KILL, COUNT, AVAILABLE]],
  [[KILL, COUNT, UNAVAILABLE]],
  [[RATE, KILL, END, AVAILABLE]],
  [[rate({ confirms: false }), KILL, SHUT_OUT]],
  [[rate({ via: 'any' }), KILL, { expect: { available: 'q', via: 'n2' } }]],
])('%j is valid', (steps) => {
  expect(parse(steps).steps).toHaveLength(steps.length);
});

test('a setting cannot take the publisher away, and a stored run that has none can still be changed', () => {
  expect(() => withSettings(parse([RATE, AVAILABLE]), { 'steps.1.publish.confirms': false })).toThrow('needs confirms');
  const stored = scenarioSchema.parse({ name: 's', ...written([COUNT, AVAILABLE]) });
  expect(withSettings(stored, { 'cluster.nodes': 5 }).cluster.nodes).toBe(5);
});
