// Small set-ups whose answers follow from what Compose, Kubernetes and the images do.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { packagePath } from '../../../src/base/package.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';
import { QUORUM, queue } from './definitions.js';
import { answersOf, auditsOf, folderOf } from './folders.js';

const DATA = 'data:/var/lib/rabbitmq';
const SOUND = { image: 'rabbitmq:4.2.5', hostname: 'mq', volumes: [DATA] };
const PASS = 'pass on 1 of 4.2.5';
const OPEN = 'inconclusive on 1 of 4.2.5';
const EMPTIED = 'fail on 1 of 4.2.5, storage-not-kept';
const RENAMED = 'fail on 1 of 4.2.5, hostname-not-kept';
const FLEETING = { queues: [queue('q', {}, { durable: false })] };
const compose = (services) => ({
  'compose.yaml': stringify({ services, volumes: { data: {}, logs: {} }, networks: { a: {}, b: {}, c: {} } }),
});
const mounting = (...volumes) => ({ volumes: [DATA, ...volumes] });

test.each([
  [PASS, {}],
  [OPEN, { volumes: ['d:/var/lib/rabbitmq'] }],
  [PASS, { volumes: ['C:\\mq:/var/lib/rabbitmq/mnesia/:rw'] }],
  [PASS, { volumes: ['data:/var/lib/rabbitmq/mnesia/rabbit@mq'] }],
  [PASS, { volumes: ['data:/srv'], environment: { RABBITMQ_MNESIA_BASE: '/srv/mq' } }],
  [PASS, { hostname: undefined, environment: ['RABBITMQ_NODENAME=rabbit@localhost', 'RABBITMQ_DEFAULT_PASS=$PASS'] }],
  [PASS, { image: 'bitnami/rabbitmq:4.2.5', hostname: undefined, volumes: ['data:/bitnami/rabbitmq/mnesia'] }],
  [EMPTIED, { volumes: ['data:/bitnami/rabbitmq/mnesia'] }],
  [EMPTIED, { image: 'bitnami/rabbitmq:4.2.5' }],
  [EMPTIED, { volumes: ['data:/var/lib'] }],
  [EMPTIED, { volumes: ['logs:/var/log/rabbitmq', '/var/lib/rabbitmq'] }],
  [EMPTIED, { volumes: ['./cookie:/var/lib/rabbitmq/.erlang.cookie'] }],
  [EMPTIED, { tmpfs: '/var/lib/rabbitmq/mnesia' }],
  [EMPTIED, { environment: { RABBITMQ_MNESIA_BASE: '/srv' } }],
  [EMPTIED, { environment: { RABBITMQ_QUORUM_DIR: '/srv' } }],
  [RENAMED, { hostname: undefined, container_name: 'mq' }],
  [RENAMED, { hostname: undefined, environment: { RABBITMQ_NODENAME: 'bunny' } }],
  [RENAMED, { hostname: undefined, env_file: '.env' }, { '.env': 'RABBITMQ_DEFAULT_USER=x' }],
  [PASS, { hostname: undefined, uts: 'host' }],
  [OPEN, { post_start: [{ command: '/ready.sh' }] }],
  [PASS, { hostname: undefined, env_file: '.env' }, { '.env': 'RABBITMQ_NODENAME=rabbit@mq' }],
  [OPEN, { hostname: undefined, env_file: '.env' }],
  [OPEN, { hostname: '$HOST' }],
  [
    'fail on 1 of 4.3, storage-not-kept',
    { image: undefined, build: '.', volumes: [], environment: ['RABBITMQ_ERLANG_COOKIE=x'] },
  ],
  [OPEN, { volumes: ['data:$DATA'] }],
  [OPEN, { extends: { file: 'common.yaml', service: 'mq' }, volumes: [] }],
  [OPEN, { command: 'sh -c "rabbitmqctl join_cluster a; rabbitmq-server"' }],
  [OPEN, { image: 'registry.invalid/rabbitmq-custom:4.2.5', ports: ['5672'] }],
  [OPEN, mounting('./absent.conf:/etc/rabbitmq/rabbitmq.conf')],
  [OPEN, mounting('./rabbitmq.conf:/etc/rabbit/rabbitmq.conf'), { 'rabbitmq.conf': 'heartbeat = 5' }],
  [OPEN, {}, { 'rabbitmq.conf': 'default_queue_type = quorum' }],
  [OPEN, mounting('./a.conf:/etc/rabbitmq/rabbitmq.conf'), { 'a.conf': 'load_definitions = /d.json' }],
  [
    'inconclusive on 1 of 4.3, queue-refused',
    { image: 'rabbitmq:$TAG' },
    { 'd.json': { queues: [queue('q', { 'x-queue-version': 1 })] } },
  ],
  ['fail on 1 of 4.3, queue-refused', { image: 'rabbitmq:$TAG' }, { 'd.json': FLEETING }],
  [
    'fail on 1 of 4.3, queue-refused',
    { image: 'rabbitmq:management' },
    { 'd.json': { ...FLEETING, rabbit_version: '3.13.7' } },
  ],
  ['fail on 1 of 4.2.5, setting-unknown', mounting('./c:/etc/rabbitmq'), { 'c/conf.d/a.conf': 'log.default = info' }],
])('one service of Compose: %s (%#)', (answer, more, files) => {
  expect(answersOf({ ...compose({ mq: { ...SOUND, ...more } }), ...files })).toEqual([answer]);
});

test.each([
  [EMPTIED, 'volumes: !reset []'],
  [EMPTIED, 'volumes: !override [logs:/var/log]'],
  [EMPTIED, 'volumes: [/var/lib/rabbitmq]'],
  [PASS, 'volumes: [logs:/var/log]'],
  [RENAMED, 'hostname: !reset null'],
  [OPEN, 'environment: { RABBITMQ_NODENAME: !reset null }'],
])('a Compose file that is laid over a sound one: %s with %s', (answer, line) => {
  const over = `services:\n  mq:\n    ${line}\n`;
  const files = compose({ mq: SOUND });
  expect(answersOf({ ...files, 'b.yaml': over }, { named: ['compose.yaml', 'b.yaml'] })).toEqual([answer]);
  expect(answersOf({ ...files, 'b.yaml': over })).toEqual([`b.yaml: ${answer}`, `compose.yaml: ${PASS}`]);
  expect(answersOf({ ...files, 'compose.override.yaml': over })).toEqual([answer]);
  expect(answersOf({ ...files, 'compose.override.yaml': over }, { named: ['compose.yaml'] })).toEqual([OPEN]);
});

test("an absolute path is followed in Compose's own output, and not in a file that may be for another machine", () => {
  const source = join(folderOf({ 'a.conf': 'net_tiktime = 1' }), 'a.conf');
  const volumes = [
    { type: 'volume', source: 'data', target: '/var/lib/rabbitmq' },
    { type: 'bind', source, target: '/etc/rabbitmq/rabbitmq.conf' },
  ];
  const written = {
    name: 'shop',
    services: { mq: { ...SOUND, volumes, networks: { default: null } } },
    volumes: { data: {} },
  };
  expect(answersOf({ 'a.yaml': stringify(written) })).toEqual([OPEN]);
  expect(answersOf({ 'a.yaml': stringify({ ...written, networks: { default: { name: 'shop_default' } } }) })).toEqual([
    'fail on 1 of 4.2.5, setting-unknown',
  ]);
});

test('a job with the image of the broker is no node, and what it imports is judged', () => {
  const job = (command) => ({ image: SOUND.image, command, volumes: ['./d.json:/d.json:ro'] });
  const answer = (command, definitions) =>
    answersOf({ ...compose({ mq: SOUND, job: job(command) }), 'd.json': definitions }, { named: ['compose.yaml'] });
  expect(answer('rabbitmqadmin import /d.json', FLEETING)).toEqual(['fail on 1 of 4.2.5, non-durable-queue']);
  expect(answer('rabbitmqadmin import /d.json', { queues: [queue('q')] })).toEqual([PASS]);
  expect(answer('rabbitmqadmin declare queue name=r durable=false', { queues: [queue('q')] })).toEqual([OPEN]);
});

test('brokers are one cluster only if their settings join them', () => {
  const peers = ['a', 'b', 'c'].map(
    (name, index) => `cluster_formation.classic_config.nodes.${index} = rabbit@${name}`,
  );
  const answer = (names, more) => {
    const services = Object.fromEntries(names.map((hostname) => [hostname, { ...SOUND, hostname, ...more }]));
    return answersOf({ ...compose(services), ...(more && { 'rabbitmq.conf': peers.join('\n') }) });
  };
  const listed = mounting('./rabbitmq.conf:/etc/rabbitmq/rabbitmq.conf');
  const joined = { ...listed, environment: { RABBITMQ_ERLANG_COOKIE: 'x' } };
  expect(answer(['a', 'b', 'c'])).toEqual(['a', 'b', 'c'].map((name) => `${name}: ${PASS}`));
  expect(answer(['a', 'b', 'c'], joined)).toEqual(['pass on 3 of 4.2.5']);
  expect(answer(['a', 'b', 'c'], listed)).toEqual(['inconclusive on 3 of 4.2.5']);
  const services = ['a', 'b', 'c'].map((name) => [name, { ...SOUND, ...joined, hostname: name, networks: [name] }]);
  expect(answersOf({ ...compose(Object.fromEntries(services)), 'rabbitmq.conf': peers.join('\n') })).toEqual([
    'inconclusive on 3 of 4.2.5',
  ]);
  expect(answer(['a'], joined)).toEqual(['inconclusive on 3 of 4.2.5']);
});

test('the plugins that a variable enables count', () => {
  const definitions = { parameters: [{ component: 'shovel', vhost: '/', name: 's', value: {} }] };
  const idsWith = (environment) =>
    auditsOf({
      ...compose({ mq: { ...SOUND, environment } }),
      'd.json': { ...definitions, queues: [] },
    })[0].findings.map(({ id }) => id);
  expect(idsWith({})).toEqual(['plugin-missing']);
  expect(idsWith({ RABBITMQ_ENABLED_PLUGINS: 'rabbitmq_management,rabbitmq_shovel' })).toEqual([]);
});

const mounts = (paths) => Object.entries(paths).map(([name, mountPath]) => ({ name, mountPath }));
const CLAIMED = { data: '/var/lib/rabbitmq' };
const JOINING = [
  { name: 'RABBITMQ_ERLANG_COOKIE', value: 'x' },
  { name: 'RABBITMQ_ENABLED_PLUGINS', value: 'rabbitmq_peer_discovery_k8s' },
];
const DISCOVERY = 'cluster_formation.peer_discovery_backend = k8s';

function manifests({ kind = 'StatefulSet', paths = CLAIMED, conf = DISCOVERY, joining = JOINING, container, pod }) {
  const volumeMounts = mounts({ ...paths, conf: '/etc/rabbitmq/conf.d' });
  const volumes = [
    { name: 'data', persistentVolumeClaim: { claimName: 'data' } },
    { name: 'empty', emptyDir: {} },
    { name: 'bare' },
    { name: 'inline', csi: { driver: 'a' } },
    { name: 'path', hostPath: { path: '/mq' } },
    { name: 'conf', configMap: { name: 'mq' } },
  ];
  const env = [...joining, ...(container?.env ?? [])];
  const spec = { containers: [{ name: 'mq', image: SOUND.image, volumeMounts, ...container, env }], volumes, ...pod };
  const dnsConfig = { searches: ['mq.default.svc.cluster.local'] };
  const template = { metadata: { labels: { app: 'mq' } }, spec: { ...spec, dnsConfig } };
  const volumeClaimTemplates = kind === 'Deployment' ? undefined : [{ metadata: { name: 'data' } }];
  const metadata = { name: 'mq', labels: { 'helm.sh/chart': 'rabbitmq-16.0.1' } };
  return [
    {
      apiVersion: 'apps/v1',
      kind,
      metadata,
      spec: {
        replicas: 3,
        serviceName: 'mq',
        selector: { matchLabels: { app: 'mq' } },
        template,
        volumeClaimTemplates,
      },
    },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: 'None', selector: { app: 'mq' } } },
    ...(conf ? [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'a.conf': conf } }] : []),
  ];
}

const named = (fieldPath) => [
  { name: 'HOST', valueFrom: { fieldRef: { fieldPath } } },
  { name: 'RABBITMQ_NODENAME', value: 'rabbit@$(HOST)' },
];

test.each([
  ['pass on 3 of 4.2.5', {}],
  ['pass on 3 of 4.2.5', { paths: { empty: '/var/lib/rabbitmq', data: '/var/lib/rabbitmq/mnesia' } }],
  ['pass on 3 of 4.2.5', { container: { env: named('metadata.name') } }],
  ['inconclusive on 1 of 4.2.5', { conf: 'heartbeat = 5' }],
  ['fail on 3 of 4.2.5, storage-not-kept', { paths: { empty: '/var/lib/rabbitmq', data: '/var/log/rabbitmq' } }],
  ['fail on 3 of 4.2.5, storage-not-kept', { paths: { data: '/data' } }],
  ['fail on 3 of 4.2.5, hostname-not-kept', { container: { env: named('status.podIP') } }],
  ['fail on 3 of 4.2.5, hostname-not-kept', { kind: 'Deployment' }],
  ['fail on 3 of 4.2.5, setting-unknown', { conf: `${DISCOVERY}\nnet_tiktime = 1` }],
  ['fail on 3 of 4.2.5, storage-not-kept', { paths: { bare: '/var/lib/rabbitmq' } }],
  ['fail on 3 of 4.2.5, storage-not-kept', { paths: { inline: '/var/lib/rabbitmq' } }],
  ['pass on 3 of 4.2.5', { paths: { ...CLAIMED, path: '/var/lib/other' } }],
  ...[
    { conf: null },
    { joining: JOINING.slice(0, 1) },
    { joining: JOINING.slice(1) },
    { pod: { hostNetwork: true } },
    { container: { env: named('spec.nodeName') } },
    { paths: { path: '/srv' }, container: { env: [{ name: 'RABBITMQ_MNESIA_BASE', value: '/srv' }] } },
    { container: { lifecycle: { postStart: { exec: { command: ['/hooks/ready.sh'] } } } } },
  ].map((how) => ['inconclusive on 3 of 4.2.5', how]),
  ['inconclusive on 3 of 4.2.5', { container: { envFrom: [{ secretRef: { name: 'absent' } }] } }],
  [
    'inconclusive on 3 of 4.2.5',
    { container: { env: [{ name: 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS', value: '-kernel net_ticktime 5' }] } },
  ],
  [
    'inconclusive on 3 of 4.2.5',
    { container: { lifecycle: { postStart: { exec: { command: ['rabbitmqctl', 'set_policy'] } } } } },
  ],
  [
    'inconclusive on 3 of 4.2.5',
    {
      paths: { ...CLAIMED, empty: '/etc/rabbitmq' },
      pod: { initContainers: [{ volumeMounts: mounts({ empty: '/to' }) }] },
    },
  ],
])('three pods: %s (%#)', (answer, how) => {
  const items = manifests(how);
  expect(answersOf({ 'a.yaml': items.map((each) => stringify(each)).join('---\n') })).toEqual([answer]);
  expect(answersOf({ 'a.json': { apiVersion: 'v1', kind: 'List', items } })).toEqual([answer]);
});

test.each(['statefulset', 'Rollout', undefined])('pods of the kind %s are not guessed at', (kind) => {
  const [workload, ...others] = manifests({});
  const text = [{ ...workload, kind }, ...others].map((each) => stringify(each)).join('---\n');
  expect(answersOf({ 'a.yaml': text })).toEqual(['inconclusive on 3 of 4.3']);
});

const cluster = (spec, name = 'mq') =>
  stringify({
    apiVersion: 'rabbitmq.com/v1beta1',
    kind: 'RabbitmqCluster',
    metadata: { name },
    spec: { image: SOUND.image, ...spec },
  });
const overridden = (container) => ({
  override: { statefulSet: { spec: { template: { spec: { containers: [{ name: 'rabbitmq', ...container }] } } } } },
});

test.each([
  [PASS, { persistence: { storage: '0.5Ti' }, rabbitmq: { envConfig: 'SERVER_ADDITIONAL_ERL_ARGS="+S 2"' } }],
  ['pass on 1 of 3.13.7', overridden({ image: 'rabbitmq:3.13.7' })],
  ['pass on 5 of 4.2.5', { replicas: 3, override: { statefulSet: { spec: { replicas: 5 } } } }],
  [EMPTIED, { persistence: { storage: '0Gi' } }],
  [OPEN, { rabbitmq: { envConfig: 'SERVER_ADDITIONAL_ERL_ARGS="-kernel net_ticktime 5"' } }],
  [OPEN, overridden({ env: [{ name: 'RABBITMQ_MNESIA_BASE', value: '/tmp' }] })],
  ['inconclusive on 1 of 4.3', { image: undefined }],
  ['pass on 1 of 4.1.3', { image: undefined }, { rabbitmq: '4.1.3' }],
  ['inconclusive on 3 of 4.3', { replicas: '{{ replicas }}' }],
])('a RabbitmqCluster: %s (%#)', (answer, spec, flags) => {
  expect(answersOf({ 'a.yaml': cluster(spec) }, flags)).toEqual([answer]);
});

const ORDERS = { queues: [queue('orders', { ...QUORUM, 'x-delivery-limit': -1 })] };
const VALUES = stringify({ replicaCount: 3, image: { repository: 'bitnami/rabbitmq', tag: '4.1.3' } });
const OFF = { persistence: { enabled: false } };

test.each([
  ['helm template CHART -f values.yaml', { 'values.yaml': VALUES }],
  ['helm template app', { 'app/Chart.yaml': 'dependencies:\n  - { name: rabbitmq, version: 8.0.2 }' }],
  [
    'helm template CHART -f VALUES',
    {
      'a.yaml': stringify({
        apiVersion: 'helm.toolkit.fluxcd.io/v2',
        kind: 'HelmRelease',
        spec: { chart: { spec: { chart: 'rabbitmq' } } },
      }),
    },
  ],
  [
    'kubectl kustomize prod',
    {
      'base/a.yaml': cluster(OFF),
      'base/kustomization.yaml': 'resources: [a.yaml]',
      'prod/kustomization.yaml': 'resources: [../base]',
    },
  ],
  ['terraform -chdir=mq show -json', { 'mq/main.tf': 'resource "rabbitmq_queue" "q" {}' }],
  [
    'terraform -chdir=prod show -json',
    { 'mq/main.tf': 'resource "rabbitmq_queue" "q" {}', 'prod/main.tf': 'module "a" {\n  source = "../mq"\n}' },
  ],
  [
    'helm template app',
    { 'app/Chart.yaml': 'name: rabbitmq', 'app/values.schema.json': { replicaCount: {}, auth: { erlangCookie: {} } } },
  ],
  ['docker compose -f compose.yaml config', compose({ mq: { ...SOUND, image: 'rabbitmq:$TAG' } })],
  ['docker compose -f compose.yaml config', { 'compose.yaml': 'include: [broker/compose.yaml]' }],
  ["Jinja, as Ansible's template module does, and give the result", { 'rabbitmq.conf.j2': 'heartbeat = {{ beat }}' }],
])('what needs rendering is inconclusive, whatever is waived, and says "%s"', (command, files) => {
  const waivers = [{ finding: 'not-audited', reason: 'all of them' }];
  const [audit, other] = auditsOf({ ...files, 'definitions.json': ORDERS }, { waivers });
  expect([audit.verdict, other]).toEqual(['inconclusive', undefined]);
  expect(audit.notJudged.map(({ why }) => why.slice(-command.length))).toEqual([command]);
});

test('what values say outright fails them, in each environment by itself', () => {
  const files = { 'values.yaml': VALUES, 'values-prod.yaml': stringify(OFF) };
  const failed = 'fail on 3 of 4.1.3, storage-not-kept';
  expect(answersOf(files)).toEqual([`values-prod.yaml: ${failed}`, 'values.yaml: inconclusive on 3 of 4.1.3']);
  expect(answersOf(files, { named: Object.keys(files) })).toEqual([failed]);
  const umbrella = {
    'values.yaml': stringify({ rabbitmq: { replicaCount: 3 } }),
    'values-prod.yaml': stringify({ replicaCount: 2, image: { repository: 'shop' }, rabbitmq: OFF }),
  };
  expect(answersOf(umbrella, { named: Object.keys(umbrella) })).toEqual(['fail on 3 of 4.3, storage-not-kept']);
});

test('an audit of nothing is inconclusive, and each named file is used or is listed', () => {
  const service = 'apiVersion: v1\nkind: Service\nmetadata: { name: mq }';
  const files = {
    'db.yaml': 'services: { db: { image: postgres } }',
    'd.json': ORDERS,
    'mq.yaml': cluster({}),
    's.yaml': service,
  };
  const brief = (...named) =>
    auditsOf(files, { named }).map(({ verdict, notJudged }) => [verdict, ...notJudged.map(({ what }) => what)]);
  expect(brief('db.yaml', 'd.json')).toEqual([['inconclusive', 'db.yaml:1']]);
  expect(brief('mq.yaml', 's.yaml')).toEqual([['pass', 's.yaml']]);
  for (const nothing of [{ 'a.json': {} }, { 'a.json': { queues: [] } }, { enabled_plugins: '[rabbitmq_management].' }])
    expect(auditsOf(nothing, { failOn: 'never' })).toMatchObject([
      { verdict: 'inconclusive', notJudged: [{ what: 'All the files' }] },
    ]);
});

const PUT = 'curl -X PUT http://mq:15672/api/queues/%2f/q -d {}';
const resource = (kind, more) => stringify({ apiVersion: 'v1', kind, metadata: { name: 'a' }, ...more });

test.each([
  ['start.sh', 'docker run -d \\\n  --name mq rabbitmq:3.13-management'],
  ['start.ps1', 'helm upgrade --install mq bitnami/rabbitmq'],
  ['Makefile', 'mirror:\n\trabbitmqctl -n a set_policy ha "" "{}"'],
  ['declare', `#!/bin/sh\nHOST=mq\n${PUT}`],
  ['roles/mq/tasks/main.yml', '- package: { name: [rabbitmq-server] }'],
  ['site.yml', '- hosts: mq\n  roles:\n    - role: acme.rabbitmq'],
  ['rabbitmq-env.conf.j2', 'NODENAME=rabbit@{{ host }}'],
  ['task.json', { containerDefinitions: [{ image: 'rabbitmq:4.2.5' }] }],
  ['mq.nomad', 'task "mq" { config { image = "rabbitmq:4.2.5" } }'],
  ['stack.yaml', 'Resources: { Mq: { Properties: { EngineType: RABBITMQ } } }'],
  ['Dockerfile', 'ARG BASE=rabbitmq:4.2.5\nFROM $BASE'],
  ['compose.yaml', stringify({ services: { mq: { image: 'acme/messaging:1', volumes: [DATA] } } })],
  [
    'compose.yaml',
    stringify({ services: { mq: SOUND, job: { image: 'curlimages/curl', command: PUT } }, volumes: { data: {} } }),
  ],
  ['job.yaml', resource('Job', { spec: { template: { spec: { containers: [{ image: 'curl', args: [PUT] }] } } } })],
  ['script.yaml', resource('ConfigMap', { data: { 'a.sh': 'rabbitmqadmin declare queue name=q' } })],
])('%s starts or changes a broker, so sound definitions beside it do not pass', (name, content) => {
  // Named, these two are refused as bad YAML and as bad definitions.
  for (const named of /Makefile|json/.test(name) ? [['.']] : [['.'], [name, 'd.json']]) {
    const [{ verdict, notJudged }] = auditsOf({ [name]: content, 'd.json': ORDERS }, { named });
    expect([verdict, notJudged[0]?.what.split(':')[0]]).toEqual(['inconclusive', name]);
  }
});

test('files that only speak of the broker, or to it, do not keep it from passing', () => {
  const files = {
    'd.json': ORDERS,
    'look.sh': '# docker run rabbitmq\nkubectl exec rabbitmq-server-0 -- rabbitmqctl status\ncurl mq:15672/api/queues',
    'collect.sh': readFileSync(packagePath('assets', 'collect.sh'), 'utf8'),
    'rabbitmq.json': '{ "panels": [{ "legend": "{{vhost}}" },] }',
    INSTALL: 'Run docker run rabbitmq, and then rabbitmqctl set_policy.',
    'board.yaml': 'kind: ConfigMap\napiVersion: v1\ndata:\n  a: |\n    { "name": "vhost", "legend": "{{vhost}}" }\n b',
    ...compose({
      mq: SOUND,
      front: { image: 'haproxy', ports: ['5672'] },
      app: { image: 'app', environment: { HOST: 'rabbitmq-server' } },
    }),
  };
  const folder = folderOf(files);
  writeFileSync(join(folder, 'old.bat'), Buffer.from('rem caf\xe9', 'latin1'));
  expect(readClusters([folder]).map(({ reading }) => reading.unreadable)).toEqual([[]]);
});

const IMPORTED = JSON.stringify({ ...ORDERS, vhosts: [{ name: '/' }] });

function importing({ mount = {}, volume = {}, metadata = {}, more = [], text = IMPORTED } = {}) {
  const volumeMounts = [{ name: 'd', mountPath: '/d.json', subPath: 'd.json', ...mount }, ...more];
  const volumes = [
    { name: 'd', configMap: { name: 'd' }, ...volume },
    { name: 'tls', secret: { secretName: 'tls' } },
  ];
  const pod = { containers: [{ name: 'rabbitmq', volumeMounts }], volumes };
  const spec = {
    image: 'rabbitmq:4.2.5',
    rabbitmq: { additionalConfig: 'load_definitions = /d.json' },
    override: { statefulSet: { spec: { template: { spec: pod } } } },
  };
  const own = { name: 'mq', namespace: 'mq' };
  const resources = [
    { apiVersion: 'rabbitmq.com/v1beta1', kind: 'RabbitmqCluster', metadata: own, spec },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...own, name: 'd', ...metadata }, data: { 'd.json': text } },
  ];
  return { 'a.yaml': resources.map((each) => stringify(each)).join('---\n') };
}

test.each([
  [PASS, {}],
  [
    PASS,
    {
      more: [
        { name: 'tls', mountPath: '/tls' },
        { name: 'pod-info', mountPath: '/info' },
      ],
    },
  ],
  [OPEN, { metadata: { name: 'd-kc8dk8888d' } }],
  [OPEN, { metadata: { namespace: 'other' } }],
  [OPEN, { mount: { subPath: undefined } }],
  [OPEN, { mount: { subPath: 'e.json' } }],
  [OPEN, { volume: { name: 'e' } }],
  [OPEN, { more: [{ name: 'logs', mountPath: '/logs' }] }],
])("what an operator's override mounts: %s with %j", (answer, change) => {
  expect(answersOf(importing(change))).toEqual([answer]);
});

test('resources of the topology operator are not the file that a broker imports at boot', () => {
  const spec = { name: 'q', type: 'quorum', rabbitmqClusterReference: { name: 'mq' } };
  const declared = { 'q.yaml': stringify({ apiVersion: 'rabbitmq.com/v1beta1', kind: 'Queue', spec }) };
  expect(answersOf({ ...importing({ text: '' }), ...declared })).toEqual([OPEN]);
  expect(answersOf({ ...importing(), ...declared })).toEqual([PASS]);
});

test("two brokers' exports are judged apart even if both are named, so that neither fills a gap of the other", () => {
  const exported = (...queues) => ({ rabbitmq_version: '4.2.5', vhosts: [{ name: '/' }], queues });
  const orders = queue('orders', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
  const files = { 'dev.json': exported(orders, queue('dead')), 'prod.json': exported(orders) };
  expect(answersOf(files, { named: Object.keys(files) })).toEqual([
    'dev.json: pass on 3 of 4.2.5',
    'prod.json: fail on 3 of 4.2.5, dead-letter-nowhere',
  ]);
});

test('a waiver covers what no tool can render', () => {
  const files = compose({ mq: { ...SOUND, image: 'registry.invalid/rabbitmq:4.2.5' } });
  const waivers = [{ finding: 'not-audited', name: 'compose.yaml', reason: 'It is a copy of the official image.' }];
  expect([answersOf(files), answersOf(files, { waivers })]).toEqual([[OPEN], [PASS]]);
});

test('each fact has its file and line or its flag, or is assumed', () => {
  const brief = (files, flags) =>
    auditsOf(files, flags)[0].facts.map(
      ({ fact, value, from, at }) => `${fact} ${value.split(':')[0]} ${at ? `${at.file}:${at.line}` : from}`,
    );
  expect(brief({ ...compose({ mq: SOUND }), 'd.json': ORDERS })).toEqual([
    'rabbitmq 4.2.5 compose.yaml:3',
    'nodes 1 compose.yaml:3',
    'clustering none compose.yaml:3',
    'storage kept compose.yaml:6',
    'hostname kept compose.yaml:4',
    'queues 1 queue d.json:3',
  ]);
  expect(brief({ 'd.json': { rabbit_version: '4.1.3', ...ORDERS } }, { nodes: 5 })).toEqual([
    'rabbitmq 4.1.3 d.json:2',
    'nodes 5 flag',
    'clustering one cluster flag',
    'storage kept assumed',
    'hostname kept assumed',
    'queues 1 queue d.json:4',
  ]);
});
