import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readPods } from '../../../src/definitions/read/pods.js';
import { overall } from '../../../src/features/audit/overall.js';
import { auditsPage } from '../../../src/features/audit/report/audit.js';
import { toTerminal } from '../../../src/report/document.js';
import { QUORUM, queue } from './definitions.js';
import { auditsOf, folderOf } from './folders.js';

const labels = { app: 'mq' };
const resource = (apiVersion, kind, name, rest, metadata = {}) =>
  stringify({ apiVersion, kind, metadata: { name, ...metadata }, ...rest }, { aliasDuplicateObjects: false });
const operators = (version) =>
  resource('rabbitmq.com/v1beta1', 'RabbitmqCluster', 'mq', { spec: { replicas: 3, image: `rabbitmq:${version}` } });

function broker({ image = 'rabbitmq:3.13.7', sidecars = [], ...more } = {}) {
  const volumeMounts = [
    { name: 'data', mountPath: '/var/lib/rabbitmq' },
    { name: 'conf', mountPath: '/etc/rabbitmq' },
  ];
  const containers = [{ name: 'rabbitmq', image, volumeMounts, ...more }, ...sidecars];
  const spec = {
    serviceName: 'rabbitmq',
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers, volumes: [{ name: 'conf', configMap: { name: 'conf' } }] } },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'] } }],
  };
  const data = {
    enabled_plugins: '[rabbitmq_management,rabbitmq_peer_discovery_k8s].',
    'rabbitmq.conf': 'cluster_formation.peer_discovery_backend = k8s\n',
  };
  return [
    resource('apps/v1', 'StatefulSet', 'mq', { spec }, { namespace: 'shop' }),
    resource('v1', 'Service', 'rabbitmq', { spec: { clusterIP: 'None', selector: labels } }),
    resource('v1', 'ConfigMap', 'conf', { data }),
  ].join('---\n');
}

function expectDoubt(files, what, why) {
  const [{ verdict, notJudged }] = auditsOf(files);
  expect({ verdict, notJudged }).toEqual({
    verdict: 'inconclusive',
    notJudged: [{ what: expect.stringMatching(what), why: expect.stringMatching(why) }],
  });
}

const expectPass = (files) => expect(auditsOf(files)).toMatchObject([{ verdict: 'pass', notJudged: [] }]);

test.each([
  '{"queues": [{"name": "a", "durable": false}],\n"queues": []}',
  '{"queues": [{"name": "a", "durable": false,\n"dur\\u0061ble": true}]}',
  '{"queues": [{"name": "a", "arguments": {"x": [{"y": 1,\n"y": 1}]}}]}',
])('a repeated key of JSON is refused with its line: %s', (text) => {
  expect(() => auditsOf({ 'definitions.json': text })).toThrow(/definitions.json:2:1: this key is given twice/);
  const held = resource('v1', 'ConfigMap', 'conf', { data: { 'definitions.json': text } });
  expect(() => auditsOf({ 'map.yaml': held })).toThrow(/map.yaml:8:\d+: this key is given twice/);
});

test('the same key in another object, or as a value, is not repeated', () => {
  expectPass({ 'definitions.json': { queues: [queue('name', QUORUM), queue('queues', QUORUM)] } });
});

test.each([
  ['a resource', `${operators('4.2.5')}  replicas: 3\n`, 8],
  ['an alias', `${operators('4.2.5').replace('replicas', '&key replicas')}  *key : 3\n`, 8],
  [
    'Compose',
    'services:\n  mq:\n    image: rabbitmq:4.2.5\n    hostname: a\n    "hostname": b\n    volumes: [data:/var/lib/rabbitmq]\nvolumes:\n  data:\n',
    5,
  ],
])('a repeated key of YAML is inconclusive: %s', (_, text, line) => {
  expectDoubt({ 'compose.yaml': text }, `compose.yaml:${line}`, /given twice/);
});

test("a repeated key is refused for the lab's pods, and does not count in an application's settings", () => {
  const folder = folderOf({ 'mq.yaml': `${operators('4.2.5')}  replicas: 5\n` });
  expect(() => readPods(join(folder, 'mq.yaml'))).toThrow(/mq.yaml:8: this key is given twice/);
  expectPass({ 'mq.yaml': operators('4.2.5'), 'application.yml': 'spring:\n  rabbitmq: {}\nspring: {}\n' });
});

function other(kind, own = labels, metadata = {}) {
  const template = { metadata: { labels: own }, spec: { containers: [{ name: 'other', image: 'example/other' }] } };
  if (kind === 'Pod') return resource('v1', kind, 'other', { spec: template.spec }, { labels: own });
  const spec = kind === 'CronJob' ? { jobTemplate: { spec: { template } } } : { template };
  return resource(kind.endsWith('Job') ? 'batch/v1' : 'apps/v1', kind, 'other', { spec }, metadata);
}

test.each(['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job', 'CronJob', 'Pod'])(
  'a %s whose pods peer discovery would find is inconclusive',
  (kind) => {
    expectDoubt({ 'mq.yaml': broker(), 'other.yaml': other(kind) }, 'other.yaml:1', /peer discovery/);
    const named = other(kind, { 'app.kubernetes.io/name': 'mq' });
    expectDoubt({ 'mq.yaml': operators('4.0.9'), 'other.yaml': named }, 'other.yaml:1', /peer discovery/);
    expectPass({ 'mq.yaml': operators('4.1.4'), 'other.yaml': named });
  },
);

test('pods with other labels, of another namespace or beside 4.1 are not found by peer discovery', () => {
  expectPass({ 'mq.yaml': broker(), 'other.yaml': other('Deployment', { app: 'other' }) });
  expectPass({ 'mq.yaml': broker(), 'other.yaml': other('Deployment', labels, { namespace: 'far' }) });
  expectPass({ 'mq.yaml': broker({ image: 'rabbitmq:4.1.4' }), 'other.yaml': other('Deployment') });
});

const ALARMS = { path: '/api/health/checks/alarms', port: 15672 };
const run = (script) => ({ exec: { command: ['sh', '-c', script] } });
const sidecar = (httpGet) => ({ sidecars: [{ name: 'side', image: 'example/side', readinessProbe: { httpGet } }] });

test.each([
  { readinessProbe: { httpGet: ALARMS } },
  { livenessProbe: { httpGet: { path: 'api/overview', port: 'management' } } },
  { startupProbe: { httpGet: { ...ALARMS, httpHeaders: [{ name: 'Accept', value: '*/*' }] } } },
  { readinessProbe: run('curl -sf http://localhost:15672/api/overview') },
  { readinessProbe: run('wget -q --spider http://localhost:15672/api/overview') },
  sidecar(ALARMS),
])('a probe of the management API with no credentials is inconclusive: %j', (container) => {
  expectDoubt({ 'mq.yaml': broker(container) }, /mq.yaml:\d+/, /401/);
});

test.each([
  { readinessProbe: { httpGet: { ...ALARMS, httpHeaders: [{ name: 'authorization', value: 'Basic YTpi' }] } } },
  { readinessProbe: { httpGet: { path: '/', port: 15672 } } },
  { readinessProbe: { httpGet: { path: '/api/index.html', port: 15672 } } },
  { readinessProbe: run('curl -f --user a:b http://localhost:15672/api/overview') },
  { readinessProbe: run('curl -f http://a:b@localhost:15672/api/overview') },
  sidecar({ path: '/api/health', port: 8080 }),
])('a probe that can succeed passes: %j', (container) => {
  expectPass({ 'mq.yaml': broker(container) });
});

test('dead letters behind a miscapitalised type of exchange are put down to that, in one phrase', () => {
  const queues = ['a', 'b'].map((name) => queue(name, { ...QUORUM, 'x-dead-letter-exchange': 'dlx' }));
  const exchanges = [{ name: 'dlx', vhost: '/', type: 'Fanout', durable: true, auto_delete: false }];
  const bindings = [{ source: 'dlx', vhost: '/', destination: 'c', destination_type: 'queue', routing_key: '' }];
  const audits = auditsOf({ 'd.json': { queues: [...queues, queue('c', QUORUM)], exchanges, bindings } });
  const text = toTerminal(auditsPage(overall(audits), { file: '.', program: 'p' }), { width: 120 }).replace(
    /\s+/g,
    ' ',
  );
  expect(text).toMatch(/The dead letters of a at \S+ and b at \S+ the way leads through dlx, .*write "fanout"/);
  expect(text).not.toMatch(/plugin|headers/);
});

test('an unknown image shows neither that the storage is kept nor the host name', () => {
  const keptBy = (image) =>
    auditsOf({ 'mq.yaml': broker({ image }) })[0].facts.flatMap(({ fact, value }) =>
      /storage|hostname/.test(fact) ? value : [],
    );
  expect(keptBy('rabbitmq:4.2.5')).toEqual(['kept', 'kept']);
  expect(keptBy('example/rabbitmq:4.2.5')).toEqual(['not shown', 'not shown']);
});
