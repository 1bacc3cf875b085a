import { expect, test } from 'vitest';
import { brokerEnvironment, pluginsFor, settingsFor } from '../../../src/cluster/settings.js';

const valuesUnder = (prefix, cluster) =>
  Object.entries(settingsFor(cluster)).flatMap(([key, value]) => (key.startsWith(prefix) ? [value] : []));

test.each([2, 3, 5])('a cluster of %d lists exactly its own nodes as peers', (nodes) => {
  expect(valuesUnder('cluster_formation.classic_config.', { nodes })).toEqual(
    Array.from({ length: nodes }, (_, i) => `rabbit@n${i + 1}`),
  );
});

test("with a seed, each node knows only the first of its site, through Kubernetes' plugin", () => {
  const cluster = { nodes: 3, discovery: 'seed' };
  expect(valuesUnder('cluster_formation.classic_config.', cluster)).toEqual([]);
  expect(settingsFor(cluster)).toMatchObject({
    'cluster_formation.peer_discovery_backend': 'rabbit_peer_discovery_k8s',
    'cluster_formation.k8s.seed_node': 'rabbit@n1',
    'cluster_formation.target_cluster_size_hint': '3',
  });
  expect(pluginsFor(cluster)).toContain('rabbitmq_peer_discovery_k8s');
  const { QUORUM_LAB_OWN_CONF: own } = brokerEnvironment({ ...cluster, secondSite: ['n2', 'n3'] }, '4.2.5', 'x');
  expect(own.match(/n\d/g)).toEqual(['n1', 'n1', 'n2', 'n2', 'n3', 'n2']);
});

test('a single node looks for no peers', () => {
  expect(valuesUnder('cluster_formation.', { nodes: 1 })).toEqual([]);
});

test('the watermark is absolute, unless the scenario has its own, which is then the only one', () => {
  expect(settingsFor({ nodes: 3 })).toHaveProperty(['vm_memory_high_watermark.absolute']);
  expect(
    valuesUnder('vm_memory_high_watermark.', { nodes: 3, config: { 'vm_memory_high_watermark.relative': 0.4 } }),
  ).toEqual(['0.4']);
});

test("the password reaches the broker once, with the scenario's keys, and stays out of the recorded settings", () => {
  const cluster = { nodes: 3, config: { net_ticktime: 5, 'log.console.level': 'debug' } };
  const lines = brokerEnvironment(cluster, '4.2.5', 'secret').QUORUM_LAB_CONF.split('\n');
  expect(lines.filter((line) => /^(default_pass|net_ticktime|log\.console\.level) /.test(line)).sort()).toEqual([
    'default_pass = secret',
    'log.console.level = debug',
    'net_ticktime = 5',
  ]);
  expect(settingsFor(cluster)).not.toHaveProperty('default_pass');
});

test('plugins are added to the management plugin, each once', () => {
  const cluster = { nodes: 1, plugins: ['rabbitmq_stream', 'rabbitmq_management'] };
  expect(pluginsFor(cluster)).toEqual(['rabbitmq_management', 'rabbitmq_stream']);
  expect(brokerEnvironment(cluster, '4.2.5', 'x').QUORUM_LAB_PLUGINS).toBe('[rabbitmq_management,rabbitmq_stream].');
});

test.each([
  ['4.2.5', undefined, undefined],
  ['4.2.5', 'khepri', undefined],
  ['4.10.0', 'khepri', undefined],
  ['4.2.5', 'mnesia', '-khepri_db'],
  ['4.1.3', 'khepri', '+khepri_db'],
  ['3.13.7', 'mnesia', undefined],
])('on %s the store %s needs the feature flags %s', (version, metadataStore, flags) => {
  expect(brokerEnvironment({ nodes: 3, metadataStore }, version, 'x').RABBITMQ_FEATURE_FLAGS).toBe(flags);
});
