// A field that the lab neither reads nor knows to be harmless must not pass, wherever it stands.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';
import { auditsOf } from './folders.js';

function auditOf(documents) {
  const text = documents.map((each) => (typeof each === 'string' ? each : stringify(each))).join('---\n');
  return auditDefinitions(readClusters([{ file: 'standard input', text }])[0]).audit;
}

function outcomeOf(documents) {
  const { verdict, notJudged } = auditOf(documents);
  return [verdict === 'pass' ? 'it passes' : verdict, ...notJudged.map(({ why }) => why)].join('\n');
}

const { assign } = Object;
const resource = (apiVersion, kind, rest) => ({ apiVersion, kind, metadata: { name: 'mq' }, ...rest });
const ours = (kind, spec) => resource('rabbitmq.com/v1beta1', kind, { spec });
const SELECTOR = { matchLabels: { app: 'mq' } };

function statefulSet(change = () => {}) {
  const broker = {
    image: 'rabbitmq:4.2.5',
    env: [{ name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
    volumeMounts: [
      { name: 'data', mountPath: '/var/lib/rabbitmq' },
      { name: 'conf', mountPath: '/etc/rabbitmq' },
    ],
    resources: { limits: { memory: '2Gi' } },
    lifecycle: { preStop: { exec: { command: ['rabbitmq-upgrade', 'drain'] } } },
  };
  const volumes = [{ name: 'conf', configMap: { name: 'mq' } }];
  const template = { metadata: { labels: { app: 'mq' } }, spec: { containers: [broker], volumes } };
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'] } }];
  const spec = { serviceName: 'peers', selector: SELECTOR, template, volumeClaimTemplates };
  const all = [
    resource('apps/v1', 'StatefulSet', { spec }),
    resource('v1', 'ConfigMap', { data: { 'rabbitmq.conf': 'heartbeat = 5\n', enabled_plugins: '[].' } }),
  ];
  change({ all, broker, volumes });
  return all;
}

const cluster = (more) => ours('RabbitmqCluster', { image: 'rabbitmq:4.2.5', ...more });
const overriding = (broker) => ({
  override: { statefulSet: { spec: { template: { spec: { containers: [{ name: 'rabbitmq', ...broker }] } } } } },
});
const queue = (name) =>
  assign(ours('Queue', { name, type: 'quorum', rabbitmqClusterReference: { name: 'mq' } }), { metadata: { name } });
const project = (more) => ({
  services: {
    mq: {
      ...{ image: 'rabbitmq:4.2.5', hostname: 'one', healthcheck: { test: 'true' }, ...more },
      volumes: [{ type: 'volume', source: 'data', target: '/var/lib/rabbitmq', volume: { nocopy: true } }],
    },
  },
  volumes: { data: { driver: 'local' } },
});

/** The path of each table, but for those whose keys are the user's own. */
function tablesIn(value, path = []) {
  if (
    typeof value !== 'object' ||
    (['labels', 'matchLabels', 'data'].includes(path.at(-1)) && path.at(-2) !== 'volumes')
  )
    return [];
  const inner = Object.entries(value).flatMap(([key, each]) => tablesIn(each, [...path, key]));
  const isNames = path.length === 2 && ['services', 'volumes'].includes(path[1]);
  return Array.isArray(value) || isNames ? inner : [path, ...inner];
}

test.each([
  ['a StatefulSet', statefulSet()],
  ['the operators', [cluster({ persistence: { storage: '1Gi' }, ...overriding({ tty: true }) }), queue('q')]],
  ['Compose', [project()]],
])('a stray key in any table of %s is named', (_, sound) => {
  expect(outcomeOf(sound)).toBe('it passes');
  const paths = tablesIn(sound);
  expect(paths.length).toBeGreaterThan(5);
  for (const path of paths) {
    const changed = structuredClone(sound);
    path.reduce((table, key) => table[key], changed).stray = 1;
    expect(outcomeOf(changed), path.join('.')).toMatch(/^inconclusive\n.*stray/s);
  }
});

const named =
  (host) =>
  ({ broker }) =>
    broker.env.push({ name: 'RABBITMQ_NODENAME', value: `rabbit@${host}` });
const mounting =
  (mount) =>
  ({ broker }) =>
    broker.volumeMounts.push({ name: 'conf', ...mount });
const beside =
  (kind, spec) =>
  ({ all }) =>
    all.push(resource('example.com/v1', kind, { spec }));
const folding =
  (first) =>
  ({ all }) => {
    all[1] = `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: mq }\ndata:\n  rabbitmq.conf: >\n    ${first}\n    cluster_name = a\n    heartbeat = 5\n`;
  };
const setting =
  (line) =>
  ({ all }) =>
    assign(all[1].data, { 'rabbitmq.conf': line });

test.each([
  ['it passes', named('localhost')],
  ['it passes', named('$(POD).peers.default.svc.cluster.local')],
  ['resolves', named('$(POD).other.default.svc.cluster.local')],
  ['resolves', named('$(POD).peers')],
  ['resolves', named('broker')],
  ['on one line', folding('loopback_users.guest = false')],
  ['on one line', folding('# Ours')],
  ['it passes', mounting({ mountPath: '/etc/rabbitmq/rabbitmq.conf', subPath: 'rabbitmq.conf' })],
  ['a folder is mounted', mounting({ mountPath: '/etc/rabbitmq/rabbitmq.conf', subPath: 'rabbit.conf' })],
  ['a folder is mounted', mounting({ mountPath: '/etc/rabbitmq/enabled_plugins' })],
  ['this command', mounting({ mountPath: '/opt/rabbitmq/plugins' })],
  ['selects or names', beside('CiliumNetworkPolicy', { endpointSelector: SELECTOR })],
  ['selects or names', beside('VerticalPodAutoscaler', { targetRef: { name: 'mq' } })],
  ['it passes', beside('CiliumNetworkPolicy', { endpointSelector: { matchLabels: { app: 'web' } } })],
  ['it passes', beside('PodMonitor', { selector: SELECTOR })],
  ['which queues', setting('default_policies.operator.all.message-ttl = 5')],
  ['keep the nodes apart', setting('distribution.listener.port = 5')],
])('a lone pod: %s (%#)', (outcome, change) => {
  expect(outcomeOf(statefulSet(change))).toContain(outcome);
});

const CERTIFIED = { rabbitmq: { additionalConfig: 'ssl_options.cacertfile = /etc/rabbitmq-tls/ca.crt' } };
const limited = (most) => ({ rabbitmq: { additionalConfig: `cluster_queue_limit = ${most}` } });

test.each([
  ['nothing is mounted', CERTIFIED],
  ['nothing is mounted', { ...CERTIFIED, tls: { secretName: 'a' } }],
  ['it passes', { ...CERTIFIED, tls: { secretName: 'a', caSecretName: 'b' } }],
  ['usual ports', overriding({ env: [{ name: 'RABBITMQ_NODE_PORT', value: '5673' }] })],
  ['it passes', overriding({ env: [{ name: 'RABBITMQ_NODE_PORT', value: '5672' }] })],
  ['environment variables', { rabbitmq: { envConfig: 'DIST_PORT=25673' } }],
  ['more than this limit', limited(1)],
  ['it passes', limited(2)],
])('a RabbitmqCluster: %s (%#)', (outcome, more) => {
  expect(outcomeOf([cluster(more), queue('a'), queue('b')])).toContain(outcome);
});

test.each([
  ['it passes', 'one', {}],
  ['it passes', 'mq', {}],
  ['it passes', 'two', { extra_hosts: ['two:127.0.0.1'] }],
  ['resolves', 'two', {}],
  ['resolves', 'mq', { network_mode: 'bridge' }],
])('a lone service: %s as rabbit@%s with %j', (outcome, host, more) => {
  expect(outcomeOf([project({ environment: { RABBITMQ_NODENAME: `rabbit@${host}` }, ...more })])).toContain(outcome);
});

test.each([
  ['it passes', {}],
  ['settings.queue_type', { queue_type: 'quorum' }],
])("Terraform's queue: %s", (outcome, more) => {
  const values = { id: 'q@/', name: 'q', vhost: '/', settings: [{ durable: true, arguments_json: null, ...more }] };
  const resources = [{ address: 'rabbitmq_queue.q', type: 'rabbitmq_queue', values }];
  expect(outcomeOf([JSON.stringify({ format_version: '1.0', values: { root_module: { resources } } })])).toContain(
    outcome,
  );
});

test.each([
  [25673, false],
  [25672, true],
  ['dist', true],
])('where distribution is on 25673, a liveness probe of %s needs peers: %s', (port, isFound) => {
  const { findings } = auditOf([
    cluster({
      replicas: 3,
      rabbitmq: {
        additionalConfig: ['min', 'max'].map((end) => `distribution.listener.port_range.${end} = 25673\n`).join(''),
      },
      ...overriding({ ports: [{ name: 'dist', containerPort: 5672 }], livenessProbe: { tcpSocket: { port } } }),
    }),
  ]);
  expect(findings.some(({ id }) => id === 'liveness-needs-peers')).toBe(isFound);
});

test('no default stands for what is yet to be rendered', () => {
  const [{ facts }] = auditsOf({ 'main.tf': 'resource "rabbitmq_queue" "q" {}' });
  expect(facts.map(({ value, at }) => `${value} ${at.file}`)).toEqual(Array(6).fill('not shown main.tf'));
});
