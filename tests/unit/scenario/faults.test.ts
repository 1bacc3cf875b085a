import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { plan } from '../../../src/plan/plan.js';
import { needsOf } from '../../../src/scenario/needs.js';
import { parseScenario } from '../../../src/scenario/parse.js';

const parsed = (steps, cluster = '{}') =>
  parseScenario(`cluster: ${cluster}\nqueues: { q: {} }\nsteps: ${steps}`, 'my.yaml');

test.each([
  ['[isolate: { zone: east }]', '{ zones: { eest: [n1, n2, n3] } }', 'unknown zone "east" (did you mean "eest"?)'],
  ['[heal]', '{ zones: { a: [n1, n2], b: [n2, n3] } }', 'n2 is already in zone "a"'],
  ['[heal]', '{ zones: { a: n1 } }', 'add n2, n3 to a zone'],
  ['[partition: [[n1, n4], n3]]', '{}', 'unknown node "n4"'],
  ['[cut: { from: n1, to: { except: n9 } }]', '{}', 'unknown node "n9"'],
  ['[packetLoss: { node: n1, percent: 100 }]', '{}', 'from 1 to 99'],
  ['[heal: n1]', '{}', '"heal" takes nothing'],
  ['[destroy: n1, powerCut: all]', '{}', '"powerCut" needs each node on its first volume'],
])('%s on %s is refused', (steps, cluster, cause) => {
  expect(() => parsed(steps, cluster)).toThrow(cause);
});

test('a bare heal and an unquoted version survive being saved', () => {
  const scenario = parsed('[heal, upgrade: { node: n1, to: 4.10 }]');
  expect(scenario.steps).toEqual([{ heal: null }, { upgrade: { node: ['n1'], to: '4.10' } }]);
  expect(parseScenario(stringify(scenario), 'my.yaml')).toEqual(scenario);
});

test.each([
  ['[upgrade: { node: n1, to: 4.2.5 }]', { image: 'mine:1' }, ['it upgrades, so --image needs {version} in it']],
  ['[upgrade: { node: n1, to: 4.2.5 }]', { image: 'mine:{version}' }, []],
])('%s is skipped only for what it needs', (steps, request, reasons) => {
  const { skipped } = plan({
    selected: [{ scenario: parsed(steps), source: 'my.yaml' }],
    versions: ['4.1.3'],
    seed: 1,
    ...request,
  });
  expect(skipped.map(({ reason }) => reason)).toEqual(reasons);
});

test.each([
  ['[powerCut: all]', ['disks']],
  ['[kill: all]', []],
])('%s asks the engine for %j', (steps, needs) => {
  expect(needsOf(parsed(steps))).toEqual(needs);
});

test.each([
  ['exchanges: { a: { boundTo: [{ exchange: b }] } }\nqueues: { q: {} }', 'unknown exchange "b"'],
  ['exchanges: { a: { boundTo: [{ exchange: b }] }, b: { vhost: v } }\nqueues: { q: {} }', 'same vhost'],
  ['queues: { q: { autoDelete: true } }', 'use "type: classic"'],
])('a topology that the broker would refuse is refused first (%#)', (topology, cause) => {
  expect(() => parseScenario(`${topology}\nsteps: [heal]`, 'my.yaml')).toThrow(cause);
});
