import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { plan } from '../../../src/load/plan.js';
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
  ['[partition: [n1, n2]]', '{}', 'say which nodes stay together'],
  ['[partition: [[n1, n2], [n2, n3]]]', '{}', 'n2 is in two groups'],
  ['[partition: [[n1, n2, n3]]]', '{}', 'every node is on the same side'],
  ['[isolate: all]', '{}', 'every node is on the same side'],
  ['[isolate: { zone: a }]', '{ zones: { a: [n1, n2, n3] } }', 'every node is on the same side'],
  ['[flap: { node: all, down: 1s, up: 1s, times: 2 }]', '{}', 'every node is on the same side'],
  ['[isolate: { leader: q }]', '{ nodes: 1 }', 'a single node has no peers'],
  ['[cut: { from: n1, to: n1 }]', '{}', 'a link needs two nodes'],
  ['[delay: { from: n1, to: { except: [n2, n3] }, by: 5ms }]', '{}', 'a link needs two nodes'],
  ['[expect: { cluster: split }]', '{ metadataStore: khepri }', 'only Mnesia reports a split'],
  ['[heal: n1]', '{}', 'unknown fault that lasts "n1"'],
  ['[{ restart: n1, as: once }, heal: once]', '{}', 'unknown fault that lasts "once"'],
  ['[corrupt: { node: n1, file: wal, queue: q }]', '{}', 'all queues share this file'],
  ['[corrupt: { node: n1, file: segment, queue: r }]', '{}', 'unknown queue "r"'],
  ['[corrupt: { node: n1, file: streamSegment, queue: q }]', '{}', 'this needs a stream queue'],
  ['[corrupt: { node: n1, file: wal, how: delete, bytes: 2 }]', '{}', 'only "how: flip" takes'],
  ['[killProcess: { node: n1, process: member }]', '{}', 'needs a "queue"'],
  ['[killProcess: { node: n1, process: wal, queue: q }]', '{}', 'no other takes one'],
  ['[blip: n1]', '{ nodes: 1 }', 'a single node has no peers'],
])('%s on %s is refused', (steps, cluster, cause) => {
  expect(() => parsed(steps, cluster)).toThrow(cause);
});

test.each([
  'partition: [n1]',
  'partition: [[n1], [n2]]',
  'partition: [{ leader: q }, { follower: q }]',
  'isolate: { except: n1 }',
  'cut: { from: n1, to: all }',
  'cut: { from: n1, to: { leader: q } }',
  'packetLoss: { node: all, percent: 5 }',
])('%s can hit a link, and survives being saved', (step) => {
  const scenario = parsed(`[${step}]`);
  expect(parseScenario(stringify(scenario), 'my.yaml')).toEqual(scenario);
});

test('a bare heal and an unquoted version survive being saved', () => {
  const scenario = parsed('[heal, upgrade: { node: n1, to: 4.10 }]');
  expect(scenario.steps).toEqual([{ heal: null }, { upgrade: { node: ['n1'], to: '4.10' } }]);
  expect(parseScenario(stringify(scenario), 'my.yaml')).toEqual(scenario);
});

test.each([
  ['[upgrade: { node: n1, to: 4.2.5 }]', { image: 'mine:1' }, ['it upgrades, so --image needs {version} in it']],
  ['[upgrade: { node: n1, to: 4.2.5 }]', { image: 'mine:{version}' }, []],
  ['[upgrade: { node: n1, to: 4.1.3 }]', {}, [expect.stringContaining('the version that it would start on')]],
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
  ['[powerCut: all]', ['disks', 'nftables']],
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
