import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../../../../../src/base/package.js';
import { auditDefinitions } from '../../../../../src/definitions/audit.js';
import { readClusterFiles } from '../../../../../src/definitions/read/cluster-files.js';
import { imageFor } from '../../../../../src/features/audit/migration/kubernetes/write.js';
import { planMigration } from '../../../../../src/features/audit/migration/plan.js';
import { currentScenario } from '../../../../../src/features/audit/migration/scenario.js';
import { policy, queue } from '../../../definitions/definitions.js';
import { filesFor, MIRRORED, rehearsalOf } from './plans.js';

const resource = (kind, name, spec) =>
  JSON.stringify({ apiVersion: 'rabbitmq.com/v1beta1', kind, metadata: { name, namespace: 'shop' }, spec });
const rabbitmqClusterReference = { name: 'depot' };
const OPERATOR = [
  resource('RabbitmqCluster', 'depot', { replicas: 3, image: 'rabbitmq:3.13.7-management' }),
  resource('Queue', 'orders-q', {
    name: 'orders',
    durable: true,
    arguments: { 'x-max-length': 5000 },
    rabbitmqClusterReference,
  }),
  resource('Policy', 'mirror', { name: 'ha', pattern: '^orders', definition: MIRRORED, rabbitmqClusterReference }),
  resource('Policy', 'lazy', {
    name: 'lazy',
    pattern: '^old',
    priority: 1,
    definition: { 'queue-mode': 'lazy', 'max-length': 9 },
    rabbitmqClusterReference,
  }),
].join('\n---\n');
const CHART = readFileSync(packagePath('tests', 'fixtures', 'kubernetes', 'chart.yaml'), 'utf8');
const EXPORT = JSON.stringify({ queues: [queue('orders')], policies: [policy('ha', '^orders', MIRRORED)] });

function planOf(manifest, ...others) {
  const sources = [{ file: 'mq.yaml', text: manifest }, ...others.map((text) => ({ file: 'definitions.json', text }))];
  return filesFor(planMigration(auditDefinitions({ ...readClusterFiles(sources), upgradeTo: '4.2.5' })));
}

const [operator, chart] = [planOf(OPERATOR), planOf(CHART, EXPORT)];
const linesOf = (files) =>
  [...files['runbook.md'].matchAll(/^```sh\n([\s\S]*?)\n```/gm)]
    .flatMap(([, text]) => text.split('\n'))
    .filter((line) => !line.startsWith('#'));
const onPods = (files) =>
  currentScenario({ pathOf: (name) => name, has: (name) => name in files, read: (name) => files[name] }, undefined, {
    isLikeTheirs: false,
  });
const edited = (files, from, to, name = 'runbook.md') => {
  expect(files[name].replace(from, to)).not.toBe(files[name]);
  return rehearsalOf(files, { [name]: (text) => text.replace(from, to) });
};
const courseOf = ({ scenario }) =>
  scenario.steps.flatMap(({ upgrade, backup, restore }) =>
    upgrade
      ? `${upgrade.node} ${upgrade.to} ${upgrade.how}`
      : (backup?.volume && 'copy') || (restore && 'restore') || [],
  );

test.each([
  [operator, 'depot-server-2 --container=rabbitmq', ['n3', 'n2', 'n1']],
  [chart, 'mq-1 --container=broker', ['n2', 'n1']],
])('every command is kubectl with the real names, and the lab rolls out from the top: %#', (files, pod, order) => {
  expect(linesOf(files).filter((line) => !line.startsWith('kubectl '))).toEqual([]);
  expect(linesOf(files)).toContain(`kubectl -n shop exec ${pod} -- rabbitmq-diagnostics check_virtual_hosts`);
  // The operator's hook drains, and the chart's two nodes cannot hand a leader over.
  expect(files['runbook.md']).not.toContain('rabbitmq-upgrade drain');
  const plan = onPods(files);
  expect(plan.runbook.flaws).toEqual([]);
  const turns = order.map((node) => `${node} 4.2.5 rollout`);
  expect(courseOf(plan)).toEqual(['copy', turns[0], 'restore', 'all 3.13.7 together', ...turns]);
  expect(plan.yaml).not.toMatch(/kubectl|depot-server|mq-1/);
  expect([plan.removed, plan.edits]).toEqual([[], []]);
});

test('what no lab can try is named, and so is a rollout that Docker stood in for', () => {
  expect([...onPods(operator).runbook.kubectl.notJudged].join()).toMatch(/cluster operator.*topology operator/);
  expect([...onPods(chart).runbook.kubectl.notJudged].join()).not.toMatch(/operator|rollout/);
  expect([...rehearsalOf(chart).runbook.kubectl.notJudged].join()).toContain('add --runtime kubernetes');
});

test("the topology operator's resources follow the queues and policies, forward and back", () => {
  const [forward, back] = operator['runbook.md'].split('\n# The ways back');
  expect(forward).toMatch(/clear_policy .* ha\n.* delete policies.rabbitmq.com mirror/);
  expect(forward).toMatch(/patch policies.rabbitmq.com lazy .*"\/spec\/definition","value":\{"max-length":9\}/);
  expect(back).toMatch(/patch policies.rabbitmq.com lazy .*"queue-mode":"lazy"/);
  const applied = (text) => JSON.parse(operator[/apply -f (\S+)/.exec(text)[1]]).items;
  expect(applied(back)).toMatchObject([{ metadata: { name: 'mirror' }, spec: { name: 'ha', definition: MIRRORED } }]);
  expect(applied(forward)).toMatchObject([
    {
      metadata: { name: 'orders-q', namespace: 'shop' },
      spec: { name: 'orders', type: 'quorum', arguments: { 'x-max-length': 5000 }, rabbitmqClusterReference },
    },
  ]);
});

test("the Jobs mount each pod's claim, as the broker's user and with the image of before the upgrade", () => {
  const pods = JSON.parse(chart['restore-before-4.2.5.json']).items.map(({ spec }) => spec.template.spec);
  expect(pods.map(({ volumes }) => volumes[0].persistentVolumeClaim.claimName)).toEqual(['data-mq-0', 'data-mq-1']);
  expect(pods[0]).toMatchObject({ securityContext: { runAsUser: 999 }, containers: [{ image: 'rabbitmq:3.13.7' }] });
});

test.each([
  ['rabbitmq:3.13.7-management-alpine', 'rabbitmq:4.2-management-alpine'],
  ['r.invalid:5000/bitnami/rabbitmq:3.13.7-debian-12-r2@sha256:00', 'r.invalid:5000/bitnami/rabbitmq:4.2-debian-12'],
  ['rabbitmq:management', 'rabbitmq:4.2-management'],
  ['r.invalid:5000/rabbitmq', 'r.invalid:5000/rabbitmq:4.2'],
  ['rabbitmq:4.2.5@sha256:00', 'rabbitmq:4.2.5@sha256:00'],
])('the image %s becomes %s', (image, wanted) => expect(imageFor(image, '4.2')).toBe(wanted));

describe('a mistake that only Kubernetes would punish is a flaw', () => {
  test.each([
    [/^.* cp .* \S+\.erl depot-server-0:.*\n/m, /is not in the pod depot-server-0/],
    [/^.*rollout status statefulset.*\n/m, /returns before the new pod is ready/],
    [/^.*--for=condition=complete.*\n/m, /returns before the Jobs are complete/],
    [/^.*delete pod depot.*\n/m, /returns before the pods are gone/],
    [/^.*pauseReconciliation=true.*\n/m, /operator is not paused/],
    [/^.*skipPreStopChecks.*\n/m, /hook keeps the last pods from stopping/],
    [/^.*topology-operator --replicas=0.*\n/m, /topology operator runs during this move/],
    [/^.*deletionPolicy\}=retain.*\n/m, /deletes a queue with its resource/],
    [/^.*create -f restore.*\n/m, /a later version has written/],
  ])('without %s', (line, flaw) => {
    expect(edited(operator, line, '').runbook.flaws.join('\n')).toMatch(flaw);
  });

  test('pods that start in order must first be made to start together', () => {
    const ordered = planOf(CHART.replace('Parallel', 'OrderedReady'), EXPORT);
    expect(rehearsalOf(ordered).runbook.flaws).toEqual([]);
    expect(edited(ordered, 'set podManagementPolicy to Parallel', '').runbook.flaws[0]).toMatch(/the first waits/);
  });
});

test.each([
  ['-n shop exec', '-n other exec', /in the namespace shop/],
  ['exec mq-0', 'exec mq-7', /mq-7 is no pod/],
  ['--container=broker', '--container=sidecar', /container is broker/],
  ['-- rabbitmq-diagnostics check_alarms', '-- rm -r /var/lib/rabbitmq', /runs only rabbitmqctl/],
  ['scale statefulset/mq --replicas=0', 'delete pvc data-mq-0', /cannot tell what this does/],
  ['scale statefulset/mq --replicas=0', 'delete vhosts.rabbitmq.com shop', /cannot tell what this does/],
  ['delete -f copy-before-4.2.5.json', 'delete -f definitions.json', /must have a Job for each/],
  ['-n shop exec', '--kubeconfig=other -n shop exec', /cannot read this/],
  ['-n shop exec', '--context=staging -n shop exec', /another context than line/],
  ['scale statefulset/mq --replicas=0', 'apply -f scenario.yaml', /only of the plan's Queue and Policy/],
  ['scale statefulset/mq --replicas=0', 'delete pvc/a deployment/messaging-topology-operator', /cannot tell what/],
  ['create -f copy', 'create -f ../copy', /one file in the plan's folder/],
])('"%s" cannot become "%s"', (from, to, refusal) => {
  expect(() => edited(chart, from, to)).toThrow(refusal);
});

test('no plan stops pods whose claims Kubernetes would then delete', () => {
  const deleting = (key, order = 'Parallel') =>
    planOf(CHART.replace('Parallel', `${order}\n  persistentVolumeClaimRetentionPolicy: { ${key}: Delete }`), EXPORT);
  expect(() => deleting('whenScaled')).toThrow(/set whenScaled to Retain/);
  expect(() => deleting('whenDeleted', 'OrderedReady')).toThrow(/set whenDeleted to Retain/);
  const note = /^- The policy at .* deletes the pods' claims.*\n/m;
  const runbook = deleting('whenDeleted')['runbook.md'];
  expect(runbook).toMatch(note);
  expect(runbook.replace(note, '')).toBe(chart['runbook.md']);
  const override = { statefulSet: { spec: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } } } };
  const cluster = resource('RabbitmqCluster', 'depot', { replicas: 3, image: 'rabbitmq:3.13.7', override });
  expect(() => planOf(cluster, EXPORT)).toThrow(/StatefulSet depot-server.* whenScaled/);
});

test('a Job that leaves out a claim is refused', () => {
  expect(() => edited(chart, 'data-mq-1', 'data-mq-0', 'copy-before-4.2.5.json')).toThrow(
    /a Job for each of the claims/,
  );
});

test('brokers with no claim of their own get the plain steps, and the runbook says so', () => {
  const { 'runbook.md': runbook } = planOf(CHART.replace(/ {2}volumeClaimTemplates:[\s\S]*/, ''), EXPORT);
  expect(runbook).toContain('So the steps below are those for machines');
  expect(runbook).not.toMatch(/^kubectl/m);
});

test('pods import nothing at boot from the first change to the last', () => {
  const rabbitmq = { additionalConfig: 'load_definitions = /d.json' };
  const files = planOf(
    resource('RabbitmqCluster', 'depot', { replicas: 3, image: 'rabbitmq:3.13.7-management', rabbitmq }),
    EXPORT,
  );
  expect(rehearsalOf(files).runbook.flaws).toEqual([]);
  expect(linesOf(files)).toContainEqual(expect.stringMatching(/^kubectl .*cp .* boot\.json$/));
  const forgotten = rehearsalOf(files, { 'runbook.md': (text) => text.replace(/^empty the definitions.*/m, '') });
  expect(forgotten.runbook.flaws).toEqual([expect.stringMatching(/would undo this/)]);
});
