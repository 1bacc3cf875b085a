// Each field that bears on a finding must reach its rule, on each platform that has the field.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';

function said(...documents) {
  const text = documents.map((each) => stringify(each)).join('---\n');
  const { findings } = auditDefinitions(readClusters([{ file: 'standard input', text }])[0]).audit;
  return findings.flatMap(({ id, subjects }) => subjects.map(({ detail }) => `${id}: ${detail}`)).join('\n');
}

const resource = (apiVersion, kind, rest) => ({ apiVersion, kind, metadata: { name: 'mq' }, ...rest });
const operator = (spec) =>
  said(
    resource('rabbitmq.com/v1beta1', 'RabbitmqCluster', { spec: { image: 'rabbitmq:4.2.5', replicas: 3, ...spec } }),
  );

function compose(more, conf = '', definitions = undefined) {
  const files = {
    '/etc/rabbitmq/rabbitmq.conf': `heartbeat = 5\n${conf}\n${definitions ? 'load_definitions = /d.json' : ''}\n`,
    ...(definitions && { '/d.json': JSON.stringify({ vhosts: [{ name: '/' }], queues: [], ...definitions }) }),
  };
  const configs = Object.keys(files).map((target, index) => ({ source: `c${index}`, target }));
  return said({
    services: { mq: { image: 'rabbitmq:4.2.5', hostname: 'a', volumes: ['data:/var/lib/rabbitmq'], configs, ...more } },
    volumes: { data: {} },
    configs: Object.fromEntries(Object.values(files).map((content, index) => [`c${index}`, { content }])),
  });
}

function pods(broker, { kind = 'StatefulSet', ports = [], pod = {}, env = [], data = {} } = {}) {
  const container = {
    image: 'rabbitmq:3.13.7',
    env: [
      { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      { name: 'RABBITMQ_NODENAME', value: 'rabbit@$(POD).mq.default.svc.cluster.local' },
      { name: 'RABBITMQ_USE_LONGNAME', value: 'true' },
      { name: 'RABBITMQ_ERLANG_COOKIE', value: 'cookie' },
      ...env,
    ],
    envFrom: [{ configMapRef: { name: 'variables' } }],
    volumeMounts: [{ name: 'conf', mountPath: '/etc/rabbitmq' }],
    ...broker,
  };
  const conf = [
    'peer_discovery_backend = k8s',
    'k8s.address_type = hostname',
    'k8s.service_name = mq',
    'k8s.hostname_suffix = .mq.default.svc.cluster.local',
  ].map((line) => `cluster_formation.${line}\n`);
  const labels = { app: 'mq' };
  const spec = { containers: [container], volumes: [{ name: 'conf', configMap: { name: 'mq' } }], ...pod };
  const template = { metadata: { labels }, spec };
  return said(
    resource('apps/v1', kind, {
      spec: { replicas: 3, serviceName: 'mq', selector: { matchLabels: labels }, template },
    }),
    resource('v1', 'ConfigMap', {
      data: { 'rabbitmq.conf': conf.join(''), enabled_plugins: '[rabbitmq_peer_discovery_k8s].' },
    }),
    resource('v1', 'ConfigMap', { metadata: { name: 'variables' }, data: { TZ: 'UTC', ...data } }),
    resource('v1', 'Service', { spec: { clusterIP: 'None', selector: labels, ports } }),
  );
}

const ABSOLUTE = 'vm_memory_high_watermark.absolute';
const TOTAL = 'total_memory_available_override_value';
const limited = (memory) => ({ resources: { limits: { memory } } });

test('the rules on memory read each limit and each setting', () => {
  const over = /watermark-over-limit/;
  expect(compose({ mem_limit: '1g' }, `${ABSOLUTE} = 2GB`)).toMatch(/watermark-over-limit: the limit is 1Gi/);
  expect(compose({ mem_limit: '1g' }, `${ABSOLUTE} = 1GB`)).toBe('');
  expect(compose({ mem_limit: '1g' }, `${ABSOLUTE} = 2GB\n${TOTAL} = 800MB`)).toBe('');
  expect(compose({ mem_limit: '1g' }, `${TOTAL} = 2GB`)).toMatch(over);
  expect(compose({ mem_limit: '1g', image: 'rabbitmq:3.13.7' }, `${TOTAL} = 2GB`)).toBe('');
  expect(compose({ mem_limit: '1g' })).toMatch(/60% of the machine's memory/);
  expect(compose({ mem_limit: 0 })).toBe('');
  expect(compose({ mem_limit: '$MEMORY' })).toMatch(/not-audited: .*variable/);
  expect(compose({ mem_limit: 512 })).toMatch(/not-audited: .*6 MiB/);
  expect(compose({ mem_limit: '1g', environment: { W: '2GB' } }, `${ABSOLUTE} = $$(W)`)).toMatch(/not-audited/);
  expect(compose({ deploy: limited('512M') }, 'default_queue_type = quorum')).toMatch(/memory-below-wal/);
  expect(pods(limited('1Gi'), { kind: 'Deployment' })).toMatch(over);
  expect(operator({})).not.toMatch(over);
  expect(operator({ rabbitmq: { additionalConfig: `${TOTAL} = 8GB` } })).toMatch(over);
  const containers = [{ name: 'rabbitmq', ...limited('512Mi') }];
  expect(operator({ override: { statefulSet: { spec: { template: { spec: { containers } } } } } })).toMatch(over);
});

test.each([
  [['sh', '-c', 'rabbitmq-upgrade drain'], true],
  [['sh', '-c', 'rabbitmq-upgrade "$@"', 'sh', 'drain'], true],
  [['bash', '-e', '-c', 'rabbitmq-upgrade drain; rabbitmqctl stop_app'], true],
  [['rabbitmq-upgrade', '-t', '60', 'drain'], true],
  [['sh', '-c', 'rabbitmq-upgrade', 'drain'], false],
  [['sh', 'rabbitmq-upgrade drain'], false],
  [['rabbitmq-upgrade drain'], false],
  [['rabbitmq-upgrade', 'drain -t 60'], false],
  [['rabbitmq-upgrade', 'drain', '&&', 'sleep', '5'], false],
])('the command %j runs: %s', (command, runs) => {
  expect(/no-pre-stop-hook/.test(pods({ lifecycle: { preStop: { exec: { command } } } }))).toBe(!runs);
  expect(/does not run as/.test(pods({ readinessProbe: { exec: { command } } }))).toBe(!runs);
});

test('a hook that stops the node first spares nothing', () => {
  const command = ['sh', '-c', 'rabbitmqctl stop_app; rabbitmq-upgrade drain'];
  expect(pods({ lifecycle: { preStop: { exec: { command } } } })).toMatch(/no-pre-stop-hook/);
});

test('all that keeps a pod from being ready counts for the order of the start', () => {
  const running = (word) => ({ exec: { command: ['rabbitmq-diagnostics', word] } });
  expect(pods({ startupProbe: running('ping') })).not.toMatch(/ordered-start/);
  expect(pods({ startupProbe: { tcpSocket: { port: 5672 } } })).toMatch(/ordered-start/);
  expect(pods({ readinessProbe: running('status') })).toMatch(/ordered-start/);
  expect(pods({ lifecycle: { postStart: running('await_startup') } })).toMatch(/ordered-start/);
  const containers = [{ name: 'rabbitmq', readinessProbe: { periodSeconds: 5 } }];
  const spec = { podManagementPolicy: 'OrderedReady', template: { spec: { containers } } };
  expect(operator({ override: { statefulSet: { spec } } })).toMatch(/ordered-start/);
});

test('a forced boot is found in a ConfigMap and in an init container', () => {
  const initContainers = [{ image: 'busybox', command: ['touch', '/data/force_load'] }];
  expect(pods({})).not.toMatch(/force-boot/);
  expect(pods({}, { data: { RABBITMQ_FORCE_BOOT: 'true' } })).toMatch(/force-boot/);
  expect(pods({}, { pod: { initContainers } })).toMatch(/force-boot/);
});

test('discovery needs endpoints, and a doubt names what is wrong', () => {
  const ports = [{ port: 5672, targetPort: 'amqp' }];
  expect(pods({}, { ports })).toMatch(/targetPort/);
  expect(pods({ ports: [{ name: 'amqp', containerPort: 5672, protocol: 'UDP' }] }, { ports })).toMatch(/targetPort/);
  expect(pods({ ports: [{ name: 'amqp', containerPort: 5672 }] }, { ports })).not.toMatch(/targetPort/);
  expect(pods({}, { ports: [...ports, { port: 4369 }] })).not.toMatch(/targetPort/);
  expect(pods({}, { env: [{ name: 'K8S_SERVICE_NAME', value: 'other' }] })).toMatch(/K8S_SERVICE_NAME/);
  expect(compose({}, 'cluster_formation.classic_config.nodes.1 = hare@a')).toMatch(/hare@a/);
});

const USER = { name: 'u', password: 'p', tags: [] };
const GRANT = { user: 'u', vhost: '/', configure: '.*', write: '', read: '^a' };
const parameter = (component, value) => ({ parameters: [{ component, vhost: '/', name: 'p', value }] });
const QUEUES = ['a', 'b'].map((name) => ({ name, vhost: '/' }));

test.each([
  [{ permissions: [GRANT] }, /^$/],
  [{ permissions: [{ ...GRANT, read: '*' }] }, /malformed-entry: .*"read" is no regular/],
  [{ permissions: [{ ...GRANT, write: undefined }] }, /malformed-entry: .*no "write"/],
  [{ permissions: [{ ...GRANT, vhost: undefined }] }, /malformed-entry: .*no "vhost"/],
  [{ topic_permissions: [{ ...GRANT, exchange: 'x', write: '(' }] }, /malformed-entry: .*"write" is no regular/],
  [{ users: [{ ...USER, tags: undefined }] }, /malformed-entry: .*no "tags"/],
  [{ users: [{ ...USER, password_hash: 'AAAA' }] }, /malformed-entry: .*both/],
  [{ users: [{ name: 'u', tags: '', password_hash: 'secret!' }] }, /malformed-entry: .*base64/],
  [{ users: [{ name: 'u', tags: '', password_hash: '{{ hash }}' }] }, /^not-audited: .*placeholder/],
  [{ users: [] }, /^no-users/],
  [parameter('shovel', { 'src-uri': 'amqp://' }), /malformed-entry: .*no "dest-uri"/],
  [parameter('federation-upstream', { uri: 'amqp://' }), /not-audited: .*rabbitmq_federation/],
  [parameter('shovels', {}), /not-audited: .*component/],
  [{ ...parameter('vhost-limits', { 'max-queues': 1 }), queues: QUEUES }, /not-audited: .*limit/],
])('an import at boot of %j', (definitions, wanted) => {
  expect(compose({}, '', { users: [USER], ...definitions })).toMatch(wanted);
});

test('a size hint that is never reached, and a limit on vhosts, keep an import from passing', () => {
  const hinted = (size) => `load_definitions = /d.json\ncluster_formation.target_cluster_size_hint = ${size}\n`;
  expect(operator({ rabbitmq: { additionalConfig: hinted(5) } })).toMatch(/makes no queue until/);
  expect(operator({ rabbitmq: { additionalConfig: hinted(3) } })).not.toMatch(/makes no queue until/);
  expect(compose({}, 'vhost_max = 1', { users: [USER], vhosts: [{ name: '/' }, { name: 'b' }] })).toMatch(/limit/);
});

test('an affinity or a selector can undo the spread', () => {
  const [HOST, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
  const required = (value) => ({ requiredDuringSchedulingIgnoredDuringExecution: value });
  const labelSelector = { matchLabels: { app: 'mq' } };
  const isSpread = (topologyKey, more) =>
    !pods({}, { pod: { topologySpreadConstraints: [{ topologyKey, maxSkew: 1, labelSelector }], ...more } }).includes(
      'pods-not-spread',
    );
  const on = (...values) => ({
    affinity: {
      nodeAffinity: required({ nodeSelectorTerms: [{ matchExpressions: [{ key: HOST, operator: 'In', values }] }] }),
    },
  });
  expect(isSpread(HOST, on('a', 'b', 'c'))).toBe(true);
  expect(isSpread(HOST, on('a'))).toBe(false);
  expect(isSpread(HOST, { nodeSelector: { [ZONE]: 'a' } })).toBe(true);
  expect(isSpread(ZONE, { nodeSelector: { [ZONE]: 'a' } })).toBe(false);
  expect(isSpread(ZONE, { affinity: { podAffinity: required([{ topologyKey: HOST, labelSelector }]) } })).toBe(false);
});

test('another backend can let users in', () => {
  expect(compose({}, 'auth_backends.1 = ldap', { users: [] })).not.toMatch(/no-users/);
});
