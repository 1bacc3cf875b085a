// What the files do not show to be on a broker, or to be in its image, must not pass.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { auditsOf } from './folders.js';

const yamlOf = (...all) => ({ 'mq.yaml': all.map((each) => stringify(each)).join('---\n') });
const operated = (kind, metadata, spec) => ({ apiVersion: 'rabbitmq.com/v1beta1', kind, metadata, spec });
const cluster = (more) =>
  operated('RabbitmqCluster', { name: 'mq' }, { replicas: 3, image: 'rabbitmq:4.2.5', ...more });
const queue = (name, rabbitmqClusterReference, namespace?) =>
  operated('Queue', { name, namespace }, { name, type: 'quorum', rabbitmqClusterReference });
const MQ = { name: 'mq' };
const secret = (name) => ({ connectionSecret: { name } });
const definitions = (type = 'fanout') => ({
  vhosts: [{ name: '/' }],
  queues: [{ name: 'q', vhost: '/', durable: true, auto_delete: false, arguments: {} }],
  exchanges: [{ name: 'e', vhost: '/', type, durable: true, auto_delete: false, arguments: {} }],
});
const CONF = './rabbitmq.conf:/etc/rabbitmq/rabbitmq.conf';

function project({ conf = 'load_definitions = /opt/d.json', type = 'fanout', ...more }) {
  const volumes = ['data:/var/lib/rabbitmq', CONF, './d.json:/opt/d.json'];
  const mq = { image: 'rabbitmq:4.2.5', hostname: 'mq', volumes, ...more };
  const compose = stringify({ services: { mq }, volumes: { data: {} } });
  return { 'compose.yaml': compose, 'rabbitmq.conf': conf, 'd.json': definitions(type) };
}

function set(replicas, { env = [], claimName = '' } = {}) {
  const broker = { image: 'rabbitmq:4.2.5', env, volumeMounts: [{ name: 'data', mountPath: '/var/lib/rabbitmq' }] };
  const volumes = claimName ? [{ name: 'data', persistentVolumeClaim: { claimName } }] : [];
  const template = { metadata: { labels: MQ }, spec: { containers: [broker], volumes } };
  const volumeClaimTemplates = claimName ? [] : [{ metadata: { name: 'data' } }];
  const spec = { replicas, selector: { matchLabels: MQ }, template, volumeClaimTemplates };
  return yamlOf({ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: MQ, spec });
}

test.each([
  [yamlOf(cluster({}), queue('a', MQ))],
  [yamlOf(queue('a', secret('x')), queue('b', secret('x')))],
  [set(1, { claimName: 'one' })],
  [project({})],
  [project({ environment: { RABBITMQ_ENABLED_PLUGINS: 'rabbitmq_shovel' } })],
])('plain form %# passes', (files) => {
  expect(auditsOf(files).map(({ verdict }) => verdict)).toEqual(['pass']);
});

test.each([
  ['connectionSecret', yamlOf(cluster({}), queue('a', MQ), queue('b', secret('x')))],
  ['connectionSecret', yamlOf(queue('a', MQ), queue('b', secret('x')))],
  ['connectionSecret', yamlOf(queue('a', secret('x')), queue('b', secret('y')))],
  ['connectionSecret', yamlOf(queue('a', secret('x'), 'one'), queue('b', secret('x'), 'two'))],
  ['exactly one', yamlOf(cluster({}), queue('a', undefined))],
  ['exactly one', yamlOf(cluster({}), queue('a', { ...MQ, ...secret('x') }))],
  ['several namespaces', yamlOf(cluster({}), queue('a', MQ, 'one'), queue('b', MQ, 'two'))],
  ['these definitions', { ...yamlOf(cluster({}), queue('a', MQ)), 'old.json': definitions() }],
  ['separate brokers', set(3)],
  ['separate brokers', project({ deploy: { replicas: 2 } })],
  ['one claim', set(3, { claimName: 'one' })],
  ['imports these', project({ conf: 'heartbeat = 30' })],
  ['no plugin rabbitmq_lvc', project({ environment: { RABBITMQ_ENABLED_PLUGINS: 'rabbitmq_lvc_exchange' } })],
  ['no plugin rabbitmq_shovl', yamlOf(cluster({ rabbitmq: { additionalPlugins: ['rabbitmq_shovl'] } }))],
  ['import at boot', project({ type: 'fanuot' })],
  ['import at boot', project({ type: 'x-consistent-hash' })],
  ['RABBITMQ_LOOPBACK_USERS', project({ environment: { RABBITMQ_LOOPBACK_USERS: 'a' } })],
])('case %# is inconclusive for "%s"', (cause, files) => {
  const [{ verdict, notJudged }] = auditsOf(files);
  expect(notJudged.map(({ why }) => why).join('\n')).toContain(cause);
  expect(verdict).toBe('inconclusive');
});

test("a type of the broker's own in another case is an error", () => {
  const [{ verdict, findings }] = auditsOf(project({ type: 'Fanout' }));
  expect(verdict).toBe('fail');
  expect(findings.map(({ id }) => id)).toContain('malformed-entry');
  expect(findings.map(({ id }) => id)).not.toContain('plugin-exchange');
});

test('the clustering is not shown if its plugin is off, or the nodes differ in their settings', () => {
  const names = ['a', 'b'];
  const peers = names.map((name, n) => `cluster_formation.classic_config.nodes.${n + 1} = rabbit@${name}\n`).join('');
  const node = (hostname) => ({
    ...{ image: 'rabbitmq:4.2.5', hostname, environment: { RABBITMQ_ERLANG_COOKIE: 'x' } },
    volumes: hostname === 'a' ? [CONF] : [],
  });
  const services = Object.fromEntries(names.map((name) => [name, node(name)]));
  for (const files of [
    { 'compose.yaml': stringify({ services }), 'rabbitmq.conf': `${peers}consumer_timeout = 5000` },
    project({ conf: 'cluster_formation.peer_discovery_backend = consul' }),
  ])
    expect(auditsOf(files)[0].facts.find(({ fact }) => fact === 'clustering').value).toMatch(/^not shown/);
});

test('a memory limit is printed in the unit of a manifest', () => {
  const rabbitmq = { additionalConfig: 'total_memory_available_override_value = 8GB' };
  const audits = auditsOf(yamlOf(cluster({ rabbitmq, resources: { limits: { memory: '4Gi' } } })));
  expect(JSON.stringify(audits)).toContain('the limit is 4Gi');
});
