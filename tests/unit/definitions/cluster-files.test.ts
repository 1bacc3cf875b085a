import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { UsageError } from '../../../src/base/errors.js';
import { packagePath } from '../../../src/base/package.js';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readLike } from '../../../src/definitions/like.js';
import { readClusterFiles } from '../../../src/definitions/read/cluster-files.js';
import { parseDefinitions } from '../../../src/definitions/read/definitions.js';
import { planMigration } from '../../../src/features/audit/migration/plan.js';
import { renderRunbook } from '../../../src/features/audit/report/runbook.js';
import { queue } from './definitions.js';
import { folderOf } from './folders.js';

const DEPLOYMENTS = packagePath('tests', 'fixtures', 'deployments');
const auditOf = (paths, options) => auditDefinitions({ ...readClusterFiles(paths), ...options }).audit;

/** Each subject of each finding, as "id name file:line". */
function placed({ findings }, root) {
  return findings.flatMap(({ id, subjects }) =>
    subjects.map(({ name, at }) => `${id} ${name} ${at?.file.replace(`${root}/`, '')}:${at?.line}`),
  );
}

const resource = (kind, spec) => stringify({ apiVersion: 'rabbitmq.com/v1beta1', kind, spec });
const ON = { enabled: true };
const OFF = { enabled: false };
const text = (content) => [{ file: 'f', text: content }];

test.each([
  [
    'operator',
    { nodes: 5, rabbitmq: '4.1.3' },
    [
      'setting-unknown net_tiktime operator/cluster.yaml:16',
      'non-durable-queue labels operator/topology/parcels.yaml:13',
      'delivery-limit-drops parcels operator/topology/parcels.yaml:1',
      'overflow-ignored parcels operator/topology/parcels.yaml:1',
      'link-ack-mode to-archive operator/topology/parcels.yaml:38',
      'no-disruption-budget cluster.yaml operator/cluster.yaml:2',
      'pods-not-spread cluster.yaml operator/cluster.yaml:2',
      'not-audited cluster.yaml operator/cluster.yaml:12',
    ],
  ],
  [
    'rendered.yaml',
    { nodes: 3, rabbitmq: '3.13.7' },
    [
      'non-durable-queue labels rendered.yaml:46',
      'vhost-undeclared / rendered.yaml:45',
      'mirrors-split cluster_partition_handling undefined:undefined',
      'mirroring-deprecated ha rendered.yaml:43',
      'no-pre-stop-hook rendered.yaml rendered.yaml:10',
      'no-disruption-budget rendered.yaml rendered.yaml:1',
      'pods-not-spread rendered.yaml rendered.yaml:1',
    ],
  ],
  ...['compose', 'compose/compose.yaml'].map((path) => [
    path,
    { nodes: 3, rabbitmq: '4.2.5' },
    [
      'storage-not-kept compose.yaml compose/compose.yaml:11',
      'non-durable-queue labels compose/rabbitmq/definitions.json:6',
      'vhost-undeclared / compose/rabbitmq/definitions.json:5',
      'delivery-limit-drops parcels compose/rabbitmq/definitions.json:5',
      'import-before-peers load_definitions compose/rabbitmq/rabbitmq.conf:2',
    ],
  ]),
])('%s gives its cluster, a file and line for each finding, and no secret', (path, cluster, findings) => {
  const paths = [join(DEPLOYMENTS, path)];
  const audit = auditOf(paths);
  expect(audit).toMatchObject(cluster);
  expect(placed(audit, DEPLOYMENTS)).toEqual(findings);
  const like = readLike(paths, {});
  expect(like).toMatchObject({
    nodes: cluster.nodes,
    stated: cluster.rabbitmq,
    config: { consumer_timeout: '900000' },
  });
  expect(like.topology.queues.map(({ name }) => name)).toEqual(['parcels', 'labels']);
  const upgraded = auditDefinitions({ ...readClusterFiles(paths), upgradeTo: '4.3' });
  const migration = planMigration(upgraded);
  const runbook = renderRunbook(migration);
  expect(runbook).toContain('do not replace their file');
  expect(JSON.stringify([upgraded.audit, like, migration.files, runbook])).not.toContain('PLANTED');
});

test('Helm values give a file and line for each finding, and no secret', () => {
  const audit = auditOf([join(DEPLOYMENTS, 'helm', 'values.yaml')]);
  expect(audit).toMatchObject({ nodes: 3, rabbitmq: '3.13.7' });
  expect(placed(audit, DEPLOYMENTS)).toEqual([
    'non-durable-queue labels helm/values.yaml:21',
    'mirrors-split cluster_partition_handling undefined:undefined',
    'mirroring-deprecated ha helm/values.yaml:18',
    'not-audited values.yaml helm/values.yaml:1',
  ]);
  expect(JSON.stringify(audit)).not.toContain('PLANTED');
});

test('a cluster that is not what the files describe says so', () => {
  const paths = [join(DEPLOYMENTS, 'rendered.yaml')];
  expect(readLike(paths, {}).differences).toEqual([]);
  expect(readLike([join(DEPLOYMENTS, 'compose')], {}).differences).toEqual([expect.stringContaining('start empty')]);
  expect(readLike(paths, { nodes: 1, rabbitmq: '4.3' }).differences).toEqual([
    'Your files are for 3 nodes, and this cluster has 1',
    'Your files are for RabbitMQ 3.13.7, and this cluster runs 4.3',
    expect.stringContaining("refuses 1 queue and 1 policy's mirroring"),
  ]);
});

test('a flag overrides what the files say', () => {
  expect(auditOf([join(DEPLOYMENTS, 'operator')], { nodes: 3, rabbitmq: '4.3' })).toMatchObject({
    nodes: 3,
    rabbitmq: '4.3',
  });
});

test("of a team's plugins the lab gets only those that route", () => {
  expect(readLike([join(DEPLOYMENTS, 'compose')], {}).plugins).toEqual(['rabbitmq_consistent_hash_exchange']);
  expect(readLike([join(DEPLOYMENTS, 'operator')], {}).plugins).toEqual([]);
});

test('a Queue that does not say whether it is durable is read so that no loss is hidden, and a note says so', () => {
  const audit = auditOf(
    text(['classic', 'quorum'].map((type) => resource('Queue', { name: type, type })).join('---\n')),
  );
  expect(audit.queues).toMatchObject([{ durable: false }, { durable: true, refused: null }]);
  expect(audit.notes).toContainEqual(expect.stringContaining('without "durable"'));
});

test('the content decides what a file is, and not its name', () => {
  const folder = folderOf({
    'a.json': 'net_ticktime = 30',
    'b.conf': { queues: [queue('q')] },
    'c.txt': '[rabbitmq_shovel].',
    d: resource('Queue', { name: 'r', durable: true }),
  });
  const given = readClusterFiles(['a.json', 'b.conf', 'c.txt', 'd'].map((name) => join(folder, name)));
  expect(given.definitions.queues.map(({ name }) => name).sort()).toEqual(['q', 'r']);
  expect(given.conf.settings.get('net_ticktime').value).toBe('30');
  expect(given.plugins).toEqual(['rabbitmq_shovel']);
});

test("a folder's other files are let be, and what is RabbitMQ's and cannot be read is a finding", () => {
  const folder = folderOf({
    'queue.yaml': resource('Queue', {
      name: 'q',
      type: 'stream',
      durable: true,
      rabbitmqClusterReference: { name: 'mq' },
    }),
    'package.json': { name: 'app', scripts: {} },
    'nginx.conf': 'server { listen 80; }',
    'broken.yaml': 'a: [',
    'dashboard.json': { panels: [{ legend: 'rabbitmq_version' }] },
    Dockerfile: 'FROM rabbitmq\n# a: b\nCOPY rabbitmq.conf /etc: [',
    'crd.yaml':
      "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n  about: 'a\n  rabbitmq.conf'\n",
    'README.md': 'net_tiktime = 1',
    'advanced.config': '[\n  {kernel, [{net_ticktime, 5}]}\n].',
    'templates/queue.yaml': 'apiVersion: rabbitmq.com/v1beta1\nkind: Queue\nspec:\n  name: {{ .Values.name }}\n',
  });
  const audit = auditOf([folder]);
  expect(audit.queues.map(({ name }) => name)).toEqual(['q']);
  expect(placed(audit, folder)).toEqual([
    'not-audited Dockerfile Dockerfile:1',
    'not-audited queue.yaml templates/queue.yaml:4',
    'not-audited advanced.config advanced.config:1',
  ]);
});

test.each([
  ['[{rabbit, [{default_pass, <<"PLANTED">>}]}].', /^f:1: this is the Erlang format of advanced.config/],
  ['replicaCount: {{ .Values.n }}\n{{- if .Values.x }}\n', /^f:1: this is a template of a chart: .* helm template/],
  ['heartbeat = 10\ndefault_pass = {{ PLANTED }}\n', /^f:2: this is a template/],
  [resource('Queue', { name: '{{ .Values.name }}' }), /^f:1: this is a template/],
  ['{"queues": [{{ range .Values.queues }}]}', /^f:1: this is a template/],
  ['```yaml\nreplicaCount: 3\n```\n', /^f:1:1: this is a Markdown fence/],
  ['replicaCount: 3\nimage:\u00a0a\nauth: {}\n', /^f:2:7: this is a no-break space/],
  ['rabbitmq:\n  erlangCookie: PLANTED\n', /^f:1: this starts or changes a broker in a form/],
  ['NODENAME=PLANTED\n', /^f:1: these are environment variables/],
  ['shopping:\n  - PLANTED\n', /^f:1: the lab cannot tell what this is/],
  ['services:\n  db:\n    image: postgres\n', /^nothing in f describes a broker/],
  ['apiVersion: rabbitmq.com/v1beta1\nkind: Queue\nspec:\n\tname: PLANTED\n', /^f:4:1: YAML does not indent with tabs/],
  [resource('Queue', { name: 'q', durable: 'PLANTED' }), /^f:5: "spec.durable" takes true or false/],
  [resource('Queue', { durable: true }), /"spec.name" is missing/],
  [resource('RabbitmqCluster', { replicas: 1000 }), /^f:4: "spec.replicas" takes a whole number up to 99/],
  [[3, 5].map((replicas) => resource('RabbitmqCluster', { replicas })).join('---\n'), /more than one cluster/],
])('what cannot be read is named, with what to do next, and is not quoted (%#)', (content, message) => {
  expect(() => readClusterFiles(text(content))).toThrow(message);
  expect(() => readClusterFiles(text(content))).not.toThrow(/PLANTED/);
});

test('a rabbitmq.conf of each of two environments is not taken for one cluster', () => {
  const folder = folderOf({ 'dev/rabbitmq.conf': 'heartbeat = 5', 'prod/rabbitmq.conf': 'heartbeat = 60' });
  expect(() => readClusterFiles([folder])).toThrow(/more than one cluster/);
});

test('Helm values are laid over each other in the order given', () => {
  const over = join(
    folderOf({ 'prod.yaml': 'replicaCount: 5\nclustering:\n  partitionHandling: pause_minority\n' }),
    'prod.yaml',
  );
  const audit = auditOf([join(DEPLOYMENTS, 'helm', 'values.yaml'), over]);
  expect(audit).toMatchObject({ nodes: 5, rabbitmq: '3.13.7', queues: [{ members: 5 }, {}] });
  expect(audit.findings.map(({ id }) => id)).not.toContain('mirrors-split');
});

test.each([
  ['an umbrella chart', { rabbitmq: { replicaCount: 2, extraConfiguration: 'heartbeat = 7' } }],
  [
    "CloudPirates' chart",
    { replicaCount: 2, peerDiscoveryK8sPlugin: ON, config: { extraConfiguration: 'heartbeat = 7' } },
  ],
  ["groundhog2k's chart", { replicaCount: 2, k8sPeerDiscoveryPlugin: ON, customConfig: 'heartbeat = 7' }],
  [
    'a HelmRelease',
    {
      ...{ apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease' },
      spec: {
        chart: { spec: { chart: 'rabbitmq' } },
        values: { replicaCount: 2, extraConfiguration: 'heartbeat = 7' },
      },
    },
  ],
  [
    "Argo CD's Application",
    {
      ...{ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' },
      spec: { source: { chart: 'rabbitmq', helm: { values: 'replicaCount: 2\nextraConfiguration: heartbeat = 7\n' } } },
    },
  ],
  [
    "the values of the operator's chart",
    {
      extraDeploy: [
        {
          apiVersion: 'rabbitmq.com/v1beta1',
          kind: 'RabbitmqCluster',
          spec: { replicas: 2, rabbitmq: { additionalConfig: 'heartbeat = 7' } },
        },
      ],
    },
  ],
])('the size and the settings are read from %s, as YAML and as JSON', (_, document) => {
  for (const content of [stringify(document), JSON.stringify(document)]) {
    const { stated, conf } = readClusterFiles(text(content));
    expect([stated.nodes, conf.settings.get('heartbeat').value]).toEqual([2, '7']);
  }
});

test('a plan warns that the upgrade would empty brokers that have no volume', () => {
  const given = readClusterFiles(text(stringify({ replicaCount: 3, persistence: OFF })));
  const definitions = parseDefinitions('{"queues": [{"name": "orders"}]}', 'definitions.json');
  expect(renderRunbook(planMigration(auditDefinitions({ ...given, definitions, upgradeTo: '4.3' })))).toContain(
    'starts empty',
  );
});

test('YAML that is mostly the lines of a rabbitmq.conf is still YAML', () => {
  const settings = ['heartbeat', 'net_ticktime', 'channel_max', 'consumer_timeout']
    .map((key) => `${key} = 7\n`)
    .join('');
  const { stated, conf } = readClusterFiles(text(stringify({ replicaCount: 2, extraConfiguration: settings })));
  expect([stated.nodes, conf.settings.get('channel_max')]).toEqual([2, { value: '7', file: 'f', line: 5 }]);
});

test("a placeholder in a policy is named, and one in a user's password is not", () => {
  const users = [{ name: 'a', password: '{{ .Values.password }}' }];
  const policies = [{ vhost: '/', name: 'p', pattern: '{{ .Values.prefix }}', definition: { expires: 1 } }];
  expect(auditOf(text(JSON.stringify({ users, policies: [] }))).findings).toEqual([]);
  expect(auditOf(text(JSON.stringify({ users, policies }))).findings).toMatchObject([
    { id: 'not-audited', subjects: [{ detail: expect.stringContaining('placeholder') }] },
  ]);
});

test('definitions that are imported at boot and were not given are asked for', () => {
  expect(auditOf(text('load_definitions = /d.json'))).toMatchObject({
    verdict: 'inconclusive',
    notJudged: [{ what: 'f:1' }],
  });
});

test('a mount that is not there is a finding, until its file is given', () => {
  const folder = folderOf({
    'compose.yaml':
      'services:\n  mq:\n    image: rabbitmq\n    volumes: [/srv/own.conf:/etc/rabbitmq/rabbitmq.conf, data:/var/lib/rabbitmq]\n    hostname: mq\nvolumes: { data: {} }\n',
    'own.conf': 'heartbeat = 7',
  });
  const paths = ['compose.yaml', 'own.conf'].map((name) => join(folder, name));
  expect(placed(auditOf(paths.slice(0, 1)), folder)).toEqual(['not-audited compose.yaml compose.yaml:4']);
  expect(auditOf(paths).findings).toEqual([]);
});

test.each(['operator/cluster.yaml', 'operator/topology/parcels.yaml', 'helm/values.yaml', 'compose/compose.yaml'])(
  'however %s is damaged, it is audited or refused, and no secret is quoted',
  (path) => {
    const whole = readFileSync(join(DEPLOYMENTS, path), 'utf8');
    const signs = fc.constantFrom('', '"', ':', ': ', '\n', '- ', '[', '{', '{{', '\t', '*', '&', '#', '|', '=');
    fc.assert(
      fc.property(fc.nat(whole.length), fc.nat(6), signs, (at, cut, added) => {
        let said: string;
        try {
          said = JSON.stringify(auditOf(text(whole.slice(0, at) + added + whole.slice(at + cut))));
        } catch (error) {
          expect(error).toBeInstanceOf(UsageError);
          said = error.message;
        }
        expect(said).not.toContain('PLANTED');
      }),
      { seed: 7, numRuns: 80 },
    );
  },
);

const SOUND = { 'rabbitmq.conf': 'heartbeat = 30' };
const FLEETING = { queues: [{ arguments: {}, durable: false, name: 'q', vhost: '/' }] };
const broker = (...volumes) => ({
  image: 'rabbitmq:4',
  hostname: 'mq',
  volumes: ['data:/var/lib/rabbitmq', ...volumes],
});
const COMPOSE = stringify({ services: { rabbitmq: broker() }, volumes: { data: {} } });
const configMap = (data) => stringify({ apiVersion: 'v1', kind: 'ConfigMap', data });

test.each([
  [['non-durable-queue q a.json:3'], { ...SOUND, 'a.json': FLEETING }],
  [['setting-unknown net_tiktime conf.d/a.conf:1'], { ...SOUND, 'conf.d/a.conf': 'net_tiktime = 5' }],
  [['setting-unknown no_such a.yaml:4'], { 'a.yaml': configMap({ 'rabbitmq.conf': 'no_such = 5' }) }],
  [
    ['setting-unknown no_such d/a.conf:1'],
    {
      'compose.yaml': { services: { mq: broker('./d:/etc/rabbitmq/conf.d') }, volumes: { data: {} } },
      'd/a.conf': 'no_such = 5',
    },
  ],
  [['not-audited definitions.json definitions.json:1'], { ...SOUND, 'definitions.json': '' }],
  [
    ['not-audited definitions.json definitions.json:1'],
    { ...SOUND, 'definitions.json': `Exporting definitions ...\n${JSON.stringify(FLEETING)}` },
  ],
  [['non-durable-queue q d.json.tftpl:3'], { ...SOUND, 'd.json.tftpl': FLEETING }],
  [['not-audited values.yaml rabbitmq/values.yaml:1'], { 'rabbitmq/values.yaml': stringify({ replicaCount: 3 }) }],
  [
    [
      'storage-not-kept values.yaml values.yaml:2',
      'not-audited values.yaml values.yaml:1',
      'not-audited rabbitmq.conf rabbitmq.conf:1',
    ],
    { ...SOUND, 'values.yaml': stringify({ persistence: OFF }) },
  ],
  [[], { ...SOUND, 'values-dev.yaml': '# none', 'db/values.yaml': 'a: b', 'definitions.json': { a: 1 } }],
  [[], { 'compose.yaml': COMPOSE, 'compose.override.yaml': COMPOSE, 'pg/conf.d/a.conf': 'work_mem = 4MB' }],
])("nothing in a folder that is the broker's is passed over in silence: %j (%#)", (findings, files) => {
  const folder = folderOf(files);
  expect(placed(auditOf([folder], { rabbitmq: '4.2.5' }), folder)).toEqual(findings);
});
