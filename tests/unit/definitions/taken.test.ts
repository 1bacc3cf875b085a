// What reaches the broker is judged or named, also where something else shadows it or no file holds it.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';
import { audit, binding, exchange, policy, QUORUM, queue } from './definitions.js';

function auditOf(...documents) {
  const text = documents.map((each) => stringify(each)).join('---\n');
  return auditDefinitions(readClusters([{ file: 'standard input', text }])[0]).audit;
}
const doubts = ({ notJudged }) => notJudged.map(({ why }) => why).join('\n');
const factIn = ({ facts }, name) => facts.find(({ fact }) => fact === name);

function compose(image, variables, more = {}, configs = undefined) {
  const environment = Object.entries(variables).map(([name, value]) => `RABBITMQ_${name}=${value}`);
  const volumes = [`data:${image.startsWith('bitnami') ? '/bitnami/rabbitmq/mnesia' : '/var/lib/rabbitmq'}`];
  return auditOf({
    services: { mq: { image, hostname: 'a', environment, volumes, ...more } },
    volumes: { data: {} },
    configs,
  });
}
const BITNAMI = 'bitnami/rabbitmq:4.1.3';

test.each([
  ['NODE_NAME', 'NODENAME', 'rabbit@localhost', 'rabbit'],
  ['VHOST', 'DEFAULT_VHOST', 'a', 'b'],
  ['CONFIG_FILE', 'CONF_FILE', '/a.conf', '/b.conf'],
])('%s does not hide a %s that differs', (first, second, value, other) => {
  expect(doubts(compose(BITNAMI, { [first]: value, [second]: other }))).toContain(`RABBITMQ_${second},`);
  expect(compose(BITNAMI, { [first]: value, [second]: value }).verdict).toBe('pass');
});

test('a second name leaves the host name open', () => {
  const both = compose(BITNAMI, { NODE_NAME: 'rabbit@localhost', NODENAME: 'rabbit' });
  expect(factIn(both, 'hostname').value).toBe('not shown');
});

test("the official image's audit names Bitnami's variables", () => {
  const { verdict, notes } = compose('rabbitmq:4.2.5', { LOAD_DEFINITIONS: 'yes' });
  expect([verdict, notes.join()]).toEqual(['pass', expect.stringContaining('RABBITMQ_LOAD_DEFINITIONS at')]);
});

const resource = (kind, name, spec, namespace = 'a') => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace },
  spec,
});
function set(pod = {}, replicas = 1) {
  const labels = { app: 'mq' };
  const containers = [{ image: 'rabbitmq:4.2.5', volumeMounts: [{ name: 'data', mountPath: '/var/lib/rabbitmq' }] }];
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const template = { metadata: { labels }, spec: { containers, volumes, ...pod } };
  return {
    ...resource('StatefulSet', 'mq', { replicas, selector: { matchLabels: labels }, template }),
    apiVersion: 'apps/v1',
  };
}
const operator = (name, replicas) => ({
  ...resource('RabbitmqCluster', name, { image: 'rabbitmq:4.2.5', replicas }),
  apiVersion: 'rabbitmq.com/v1beta1',
});

test('a Service can set a port of the broker by its name', () => {
  const service = (name, spec = {}, namespace = 'a') => resource('Service', name, spec, namespace);
  expect(doubts(auditOf(set(), service('rabbitmq-node')))).toContain('RABBITMQ_NODE_PORT=');
  expect(doubts(auditOf(operator('mq', 1), service('rabbitmq-dist')))).toContain('RABBITMQ_DIST_PORT=');
  expect(doubts(auditOf(operator('rabbitmq-node', 1)))).toContain('RABBITMQ_NODE_PORT=');
  for (const harmless of [
    [set({ enableServiceLinks: false }), service('rabbitmq-node')],
    [set(), service('rabbitmq-node', { clusterIP: 'None' })],
    [set(), service('rabbitmq-node', {}, 'b')],
    [set(), service('rabbitmq')],
  ])
    expect(auditOf(...harmless).verdict).toBe('pass');
});

test('storage on a claim that the files lack is assumed, or in doubt beside a spare one', () => {
  const claim = (name, namespace = 'a') => resource('PersistentVolumeClaim', name, {}, namespace);
  const storage = (...more) => {
    const found = auditOf(set(), ...more);
    return [found.verdict, factIn(found, 'storage').value, factIn(found, 'storage').from];
  };
  expect(storage(claim('data'))).toEqual(['pass', 'kept', 'file']);
  expect(storage()).toEqual(['pass', 'kept', 'assumed']);
  expect(storage(claim('date'))).toEqual(['inconclusive', 'not shown', 'file']);
  expect(storage(claim('data', 'b'))).toEqual(['inconclusive', 'not shown', 'file']);
});

test('one node, or none, is told nothing about several', () => {
  expect(auditOf(operator('mq', 1)).notes.join()).not.toContain('form one cluster');
  expect(audit({ queues: [queue('a')] }, { nodes: 1 }).notes).toContain(
    'It is assumed that the node keeps its data and keeps its host name.',
  );
  for (const idle of [operator('mq', 0), set({}, 0)]) {
    const { verdict, findings } = auditOf(idle);
    expect([verdict, ...findings.map(({ id }) => id).filter((id) => !id.includes('memory'))]).toEqual([
      'inconclusive',
      'not-audited',
    ]);
  }
});

test("a mounted file shadows the variables that Bitnami's image would write into it", () => {
  const mounted = (name, content, variables) =>
    compose(
      BITNAMI,
      variables,
      { configs: [{ source: 'c', target: `/bitnami/rabbitmq/conf/${name}` }] },
      { c: { content } },
    );
  const partitions = { CLUSTER_PARTITION_HANDLING: 'autoheal' };
  expect(doubts(mounted('rabbitmq.conf', 'heartbeat = 5\n', partitions))).toContain('passes over RABBITMQ_CLUSTER_');
  expect(doubts(mounted('custom.conf', 'heartbeat = 5\n', partitions))).toBe('');
  const plugins = (PLUGINS) => doubts(mounted('enabled_plugins', '[rabbitmq_shovel].', { PLUGINS }));
  expect(plugins('rabbitmq_mqtt')).toContain('passes over RABBITMQ_PLUGINS');
  expect(plugins('rabbitmq_shovel')).toBe('');
});

const headers = (args) => ({ queues: [queue('q')], bindings: [binding('amq.headers', 'q', '', { arguments: args })] });
const undurable = { exchanges: [exchange('x', 'fanout', { durable: undefined })] };

test.each([
  ['an exchange with no "durable" on Mnesia', undurable, '3.13.7', 'fail'],
  ['an exchange with no "durable" on Khepri', undurable, '4.3', 'pass'],
  ['"x-match" in capitals', headers({ 'x-match': 'ALL' }), '4.3', 'fail'],
  ['a right "x-match"', headers({ 'x-match': 'any-with-x' }), '4.3', 'pass'],
  ['null inside an argument', headers({ own: [null] }), '4.3', 'fail'],
  ['a priority of null', { policies: [policy('p', 'a', { expires: 9 }, { priority: null })] }, '4.3', 'fail'],
  ['"args" for "arguments"', { queues: [queue('q', {}, { args: QUORUM })] }, '4.3', 'inconclusive'],
  ['a comment', { queues: [queue('q', {}, { _comment: 'a' })] }, '4.3', 'pass'],
])('definitions with %s', (_, file, rabbitmq, verdict) => {
  expect(audit(file, { rabbitmq }).verdict).toBe(verdict);
});

test.each([
  [{ users: [{ name: 'u', password: 7, tags: [] }] }, '"password" is not as an export'],
  [
    { parameters: [{ vhost: '/', component: 'vhost-limits', name: 'limits', value: { 'max-queue': 1 } }] },
    '"value" is not',
  ],
  [{ queues: [queue('q', [['x-queue-type', 'quorum']])] }, '"arguments" is not'],
  [{ queues: [queue('q')], bindings: [binding('amq.topic', 'q', null)] }, 'no "routing_key"'],
])('an import at boot is in doubt with %j', (file, doubt) => {
  const files = {
    'rabbitmq.conf': 'load_definitions = /d.json\n',
    'd.json': JSON.stringify({ vhosts: [{ name: '/' }], queues: [], ...file }),
  };
  const configs = [
    { source: 'rabbitmq.conf', target: '/etc/rabbitmq/rabbitmq.conf' },
    { source: 'd.json', target: '/d.json' },
  ];
  const contents = Object.fromEntries(Object.entries(files).map(([name, content]) => [name, { content }]));
  expect(doubts(compose('rabbitmq:4.2.5', {}, { configs }, contents))).toContain(doubt);
});
