import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { QUORUM, queue } from './definitions.js';
import { auditsOf } from './folders.js';

const LABELS = { 'app.kubernetes.io/name': 'mq' };
const TERM = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: LABELS } };
const against = (more) => ({
  affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ ...TERM, ...more }] } },
});
const SPREAD = against();
const inPod = (spec) => ({ override: { statefulSet: { spec: { template: { spec } } } } });
const evenly = (more) => ({
  affinity: undefined,
  ...inPod({ topologySpreadConstraints: [{ ...TERM, maxSkew: 1, ...more }] }),
});
const metadata = { name: 'mq' };
const budget = (spec) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata,
  spec: { maxUnavailable: 1, selector: { matchLabels: LABELS }, ...spec },
});
const exec = (command) => ({ exec: { command: command.split(' ') } });

function idsOf(...resources) {
  const definitions = { queues: [queue('q', { ...QUORUM, 'x-delivery-limit': -1 })] };
  const files = Object.fromEntries(
    resources.map((each, index) => [`${index}.yaml`, stringify(each, { version: '1.1' })]),
  );
  const [{ findings, notJudged }] = auditsOf(
    { ...files, 'd.json': definitions },
    { named: [...Object.keys(files), 'd.json'] },
  );
  expect(notJudged).toEqual([]);
  return findings.map(({ id }) => id).sort();
}

const cluster = (spec) => ({
  apiVersion: 'rabbitmq.com/v1beta1',
  kind: 'RabbitmqCluster',
  metadata,
  spec: { replicas: 3, image: 'rabbitmq:4.2.5', ...SPREAD, ...spec },
});
const memory = (limit, additionalConfig) => ({
  resources: { limits: { memory: limit } },
  rabbitmq: { additionalConfig },
});

test.each([
  [[], {}],
  [['too-few-members', 'two-replicas'], { replicas: 2 }],
  [['too-few-members'], { replicas: 1, terminationGracePeriodSeconds: 5, affinity: undefined }],
  [['grace-too-short'], { terminationGracePeriodSeconds: 5 }],
  [['ordered-start'], { override: { statefulSet: { spec: { podManagementPolicy: 'OrderedReady' } } } }],
  [['pods-not-spread'], { affinity: undefined }],
  [['pods-not-spread'], against({ labelSelector: { matchLabels: { app: 'other' } } })],
  [['pods-not-spread'], against({ labelSelector: undefined })],
  [['pods-not-spread'], against({ namespaces: ['staging'] })],
  [['pods-not-spread'], against({ topologyKey: 'kubernetes.io/os' })],
  [['pods-not-spread'], inPod({ nodeSelector: { 'kubernetes.io/hostname': 'one' } })],
  [['pods-not-spread'], evenly({ maxSkew: 3 })],
  [['pods-not-spread'], evenly({ labelSelector: undefined })],
  [[], evenly()],
  [[], against({ namespaceSelector: {} })],
  [['no-pre-stop-hook'], inPod({ containers: [{ name: 'rabbitmq', lifecycle: { preStop: exec('sleep 5') } }] })],
  [['no-disruption-budget'], {}, { minAvailable: 2 }],
  [
    ['watermark-over-limit'],
    memory('4Gi', 'vm_memory_high_watermark.absolute = 4Gi\ntotal_memory_available_override_value = 8GB'),
  ],
  // The broker lowers the watermark to the memory that the operator tells it of.
  [[], memory('4Gi', 'vm_memory_high_watermark.absolute = 4Gi')],
  [
    ['watermark-over-limit'],
    memory('4G', 'vm_memory_high_watermark.absolute = 4GB\ntotal_memory_available_override_value = 8GB'),
  ],
  [[], memory('4Gi', 'vm_memory_high_watermark.absolute = 4GB')],
  [['memory-below-wal'], memory('1Gi')],
  [[], memory('1Gi', 'raft.wal_max_size_bytes = 64000000')],
  [['no-disruption-budget'], {}, { selector: { matchLabels: { 'app.kubernetes.io/name': 'other' } } }],
  [['no-disruption-budget'], {}, { maxUnavailable: '50%' }],
  [
    [],
    {},
    {
      maxUnavailable: undefined,
      minAvailable: 2,
      selector: { matchExpressions: [{ key: 'app.kubernetes.io/name', operator: 'In', values: ['mq'] }] },
    },
  ],
])('a RabbitmqCluster gets %j (%#)', (ids, spec, ofBudget) => {
  expect(idsOf(cluster(spec), budget(ofBudget))).toEqual(ids);
});

test('a cluster with no budget, or with two, is told so', () => {
  const second = { ...budget(), metadata: { ...budget().metadata, name: 'second' } };
  expect(idsOf(cluster({}), budget(), second)).toEqual(['no-disruption-budget']);
  expect(idsOf(cluster({}), { ...budget(), apiVersion: 'policy/v1beta1' })).toEqual(['no-disruption-budget']);
  expect(idsOf(cluster({}))).toEqual(['no-disruption-budget']);
});

const SETTINGS = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata,
  data: { 'a.conf': 'cluster_formation.peer_discovery_backend = k8s' },
};

const SERVICE = { apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: 'None', selector: LABELS } };

function statefulSet(more) {
  const volumeMounts = [
    { name: 'data', mountPath: '/var/lib/rabbitmq' },
    { name: 'conf', mountPath: '/etc/rabbitmq/conf.d' },
  ];
  const container = {
    image: 'rabbitmq:4.2.5',
    volumeMounts,
    lifecycle: { preStop: exec('rabbitmq-upgrade drain') },
    ...more,
    env: [
      { name: 'RABBITMQ_ERLANG_COOKIE', value: 'x' },
      { name: 'RABBITMQ_ENABLED_PLUGINS', value: 'rabbitmq_peer_discovery_k8s' },
      ...(more?.env ?? []),
    ],
  };
  const spec = {
    containers: [container],
    volumes: [{ name: 'conf', configMap: metadata }],
    dnsConfig: { searches: [`${metadata.name}.default.svc.cluster.local`] },
    terminationGracePeriodSeconds: 600,
    ...SPREAD,
  };
  const template = { metadata: { labels: LABELS }, spec };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata,
    spec: {
      replicas: 3,
      serviceName: metadata.name,
      selector: { matchLabels: LABELS },
      template,
      volumeClaimTemplates: [{ metadata: { name: 'data' } }],
    },
  };
}

test.each([
  [[], { readinessProbe: exec('rabbitmq-diagnostics ping'), livenessProbe: exec('rabbitmq-diagnostics ping') }],
  // The command's source has RequiresRabbitAppRunning.
  [['liveness-needs-peers'], { livenessProbe: exec('rabbitmq-diagnostics status') }],
  [['ordered-start'], { readinessProbe: { tcpSocket: { port: 5672 } } }],
  [['liveness-needs-peers'], { livenessProbe: exec('rabbitmq-diagnostics check_running') }],
  [['no-pre-stop-hook'], { lifecycle: undefined }],
  [['no-pre-stop-hook'], { lifecycle: { preStop: exec('sleep 5') } }],
  [['no-pre-stop-hook'], { lifecycle: { preStop: exec('rabbitmqctl stop_app') } }],
  [['force-boot'], { env: [{ name: 'RABBITMQ_FORCE_BOOT', value: 'yes' }] }],
  [[], { env: [{ name: 'RABBITMQ_FORCE_BOOT', value: 'no' }] }],
])('a StatefulSet gets %j (%#)', (ids, container) => {
  expect(idsOf(statefulSet(container), SETTINGS, SERVICE, budget())).toEqual(ids);
});

test('the clustering is not shown if an init container copies the settings, even with a waiver', () => {
  const set = statefulSet();
  const pod = set.spec.template.spec;
  pod.volumes = [
    { name: 'conf', emptyDir: {} },
    { name: 'given', configMap: metadata },
  ];
  const volumeMounts = [
    { name: 'conf', mountPath: '/to' },
    { name: 'given', mountPath: '/from' },
  ];
  pod.initContainers = [{ image: 'busybox', command: ['cp', '/from/a.conf', '/tmp'], volumeMounts }];
  const files = { 'k.yaml': [set, SETTINGS, SERVICE].map((each) => stringify(each)).join('---\n') };
  const [{ facts }] = auditsOf(files, {
    waivers: [{ finding: 'not-audited', name: '*', vhost: '*', reason: 'It copies.' }],
  });
  expect(facts.find(({ fact }) => fact === 'clustering').value).toMatch(/^not shown: .* another container writes/);
});

test("a label that takes the pods from the operator's selector keeps the audit from passing", () => {
  const template = { metadata: { labels: { 'app.kubernetes.io/name': 'broker' } } };
  const [audit] = auditsOf({ 'k.yaml': stringify(cluster({ override: { statefulSet: { spec: { template } } } })) });
  expect(audit).toMatchObject({
    verdict: 'inconclusive',
    notJudged: [{ why: expect.stringContaining('remove this label') }],
  });
});

test.each([
  ['in quotes', statefulSet({ env: [{ name: 'DEBUG', value: true }] })],
  [
    'no such key',
    statefulSet({ env: [{ name: 'DEBUG', valueFrom: { configMapKeyRef: { ...metadata, key: 'other' } } }] }),
  ],
  ['has no image', cluster(inPod({ containers: [{ name: 'rabbit' }] }))],
])('pods that Kubernetes does not start are told "%s"', (why, resource) => {
  const audits = auditsOf({
    'k.yaml': [resource, ...(resource.kind === 'StatefulSet' ? [SETTINGS, SERVICE] : [])]
      .map((each) => stringify(each))
      .join('---\n'),
  });
  expect(audits).toMatchObject([{ verdict: 'inconclusive', notJudged: [{ why: expect.stringContaining(why) }] }]);
});
