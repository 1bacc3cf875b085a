import { expect, test } from 'vitest';
import { setting } from '../../../src/cli/flags.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { describeSetting, variantsOf, withSettings } from '../../../src/scenario/sweep.js';

function scenarioOf(fields) {
  const steps = [{ publish: { to: 'q', rate: 100 } }, { kill: 'n3' }];
  return parseScenario(JSON.stringify({ queues: { q: {}, 'q.dead': {} }, steps, ...fields }), 'my.yaml');
}

test('a sweep has every combination, and a pinned path only its value', () => {
  const scenario = scenarioOf({ sweep: { 'cluster.nodes': [3, 5], 'queues.q.type': ['quorum', 'stream'] } });
  const values = (pinned) => variantsOf(scenario, pinned).map((variant) => Object.values(variant).join(' '));
  expect(values()).toEqual(['3 quorum', '3 stream', '5 quorum', '5 stream']);
  expect(values({ 'cluster.nodes': 7 })).toEqual(['7 quorum', '7 stream']);
  expect(variantsOf(scenarioOf())).toEqual([{}]);
});

test.each([
  ['cluster.nodes', 5, { cluster: { nodes: 5 } }],
  ['cluster.config.raft.wal_max_entries', 9, { cluster: { config: { 'raft.wal_max_entries': 9 } } }],
  ['queues.q.arguments.x-message-ttl', 9, { queues: { q: { arguments: { 'x-message-ttl': 9 } } } }],
  ['queues.q.dead.type', 'classic', { queues: { q: { type: 'quorum' }, 'q.dead': { type: 'classic' } } }],
  ['steps.1.publish.rate', 9, { steps: [{ publish: { rate: 9 } }, {}] }],
])('%s is set in a copy', (path, value, changed) => {
  const scenario = scenarioOf();
  expect(withSettings(scenario, { [path]: value })).toMatchObject(changed);
  expect(scenario).toEqual(scenarioOf());
});

test('a path into a swept mapping leaves that value as it was', () => {
  const settings = { 'queues.q': { type: 'quorum' }, 'queues.q.type': 'stream' };
  expect(withSettings(scenarioOf(), settings).queues.q.type).toBe('stream');
  expect(settings['queues.q']).toEqual({ type: 'quorum' });
});

test.each([
  [{ 'cluster.node': [3] }, /did you mean "nodes"/],
  [{ 'clustr.nodes': [3] }, /did you mean "cluster"/],
  [{ 'steps.0.publish.rate': [3] }, /unknown position "0"/],
  [{ 'steps.3': ['heal'] }, /unknown position "3"/],
  [{ 'cluster.nodes.x': [3] }, /single value/],
  [{ 'cluster.nodes': [3, 2] }, /with cluster.nodes=2: .*n3/],
  [{ '__proto__.polluted': [1] }, /unknown key/],
  [{ 'steps.1.publish.rate': Array(15).fill(1), 'cluster.nodes': Array(14).fill(3) }, /the limit is 200/],
])('a bad sweep is refused when the file is read (%#)', (sweep, message) => {
  expect(() => scenarioOf({ sweep })).toThrow(message);
});

test.each([[5], ['5'], ['5s'], ['stream'], ['true'], [true], ['a: b'], [['n1', 'n2']], [{ a: 1 }], ['1e3']])(
  '--set reads %j back as it is described',
  (value) => {
    expect(setting(describeSetting(['a.b', value]), undefined)).toEqual({ 'a.b': value });
  },
);
