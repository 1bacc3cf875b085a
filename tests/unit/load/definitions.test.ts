import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { brokerEnvironment } from '../../../src/cluster/settings.js';
import { loadScenario } from '../../../src/load/file.js';
import { plan } from '../../../src/load/plan.js';
import { incompatibilityOf } from '../../../src/run/compatibility.js';
import { scratch } from '../scratch.js';

const QUEUE = { vhost: 'shop', name: 'orders', durable: 'true' };
const OPERATOR = { component: 'operator_policy', vhost: 'shop', name: 'cap', value: { pattern: '', definition: {} } };
const EXPORT = {
  users: [{ name: 'app', password_hash: 'SECRET' }],
  permissions: [{ user: 'app', vhost: 'shop' }],
  global_parameters: [{ name: 'token', value: 'SECRET' }],
  parameters: [
    { component: 'shovel', vhost: 'shop', name: 's', value: { 'src-uri': 'amqp://a:SECRET@b' } },
    { component: 'federation-upstream', vhost: 'shop', name: 'f', value: { uri: 'amqp://a:SECRET@b' } },
    OPERATOR,
  ],
  vhosts: [{ name: 'shop' }],
  queues: [QUEUE],
  exchanges: [{ vhost: 'shop', name: 'x', arguments: { from: ['amqp://a:SECRET@b'] } }],
};

function written(cluster, files = { 'export.json': EXPORT }, rest = {}) {
  const folder = scratch();
  const scenario = { cluster, queues: { q: {} }, steps: [{ sleep: '1s' }], ...rest };
  for (const [name, content] of Object.entries({ ...files, 'my.yaml': scenario }))
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  return { folder, load: () => loadScenario(join(folder, 'my.yaml')) };
}

test('the topology is kept as it was written, and nothing else is', () => {
  expect(written({ definitions: 'export.json' }).load().cluster.definitions).toEqual({
    vhosts: [{ name: 'shop' }],
    queues: [QUEUE],
    exchanges: [{ vhost: 'shop', name: 'x', arguments: { from: ['amqp://redacted@b'] } }],
    parameters: [OPERATOR],
  });
});

test('the saved scenario needs no other file', () => {
  const { folder, load } = written({ definitions: 'export.json' });
  const scenario = load();
  rmSync(join(folder, 'export.json'));
  writeFileSync(join(folder, 'my.yaml'), stringify(scenario));
  expect(load()).toEqual(scenario);
});

test('each swept file is found beside the scenario', () => {
  const files = { 'a.json': { queues: [{ name: 'a' }] }, 'b.json': { queues: [{ name: 'b' }] } };
  const scenario = written({}, files, { sweep: { 'cluster.definitions': ['a.json', 'b.json'] } }).load();
  const { runs } = plan({ selected: [{ scenario, source: 'my' }], versions: ['4.2.5'], seed: 1 });
  expect(runs.map((run) => run.scenario.cluster.definitions)).toEqual(Object.values(files));
});

test("the lab's user is the only one, and may use every vhost", () => {
  const { cluster } = written({ definitions: 'export.json' }).load();
  const { users, vhosts, permissions } = JSON.parse(brokerEnvironment(cluster, '4.2.5', 'pw').QUORUM_LAB_DEFINITIONS);
  expect(users).toEqual([{ name: 'lab', password: 'pw', tags: ['administrator'] }]);
  expect(vhosts).toEqual([{ name: '/' }, { name: 'shop' }]);
  expect(permissions.map(({ user, vhost }) => [user, vhost])).toEqual([
    ['lab', '/'],
    ['lab', 'shop'],
  ]);
});

const many = (count) => Array.from({ length: count }, (_, index) => ({ name: `name-${index}` }));

test.each([
  [{ definitions: 'other.json' }, {}, 'there is no such file'],
  [{ definitions: 'export.json' }, '{ "queues": [', 'export.json:1:14'],
  [{ definitions: 'export.json' }, { name: 'x' }, 'these are not definitions'],
  [{ definitions: 'export.json' }, { queues: many(6000) }, 'the limit is 100 kB'],
  [{ definitions: 'export.json' }, { vhosts: many(51) }, 'the limit is 50'],
  [{ definitions: { users: [] } }, {}, 'unknown key "users"'],
  [{ definitions: { parameters: [{ component: 'shovel' }] } }, {}, 'choose from operator_policy'],
  [{ definitions: 'export.json', config: { load_definitions: '/x' } }, EXPORT, 'keep one'],
  [{ disabledFeatureFlags: ['khepri_db'] }, {}, 'metadataStore'],
  [{ disabledFeatureFlags: ['a,+b'] }, {}, 'expected a feature flag'],
])('%j is refused (%#)', (cluster, content, cause) => {
  expect(written(cluster, { 'export.json': content }).load).toThrow(cause);
});

test.each([
  [{}, undefined],
  [{ rabbitmq: '4.3.6' }, undefined],
  [{ disabledFeatureFlags: [] }, undefined],
  [{ rabbitmq: '4.3.5' }, 'it is for RabbitMQ 4.3.5'],
  [{ disabledFeatureFlags: ['rabbitmq_4.3.0'] }, 'it has other settings'],
  [{ definitions: 'export.json' }, 'definitions are imported only at boot'],
])('a standing cluster of 4.3 and a scenario with %j: %s', (cluster, incompatibility) => {
  const standing = { plan: { rabbitmq: '4.3', settings: { nodes: 3 } }, rabbitmq: '4.3.6', metadataStore: 'khepri' };
  expect(incompatibilityOf(standing, written({ rabbitmq: '4.3', ...cluster }).load())).toBe(incompatibility);
});
