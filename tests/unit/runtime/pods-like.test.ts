import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { packagePath } from '../../../src/base/package.js';
import { scriptOf } from '../../../src/definitions/read/pod-commands.js';
import { kubernetesChoice } from '../../../src/runtime/kubernetes/choice.js';
import { conductOf } from '../../../src/runtime/kubernetes/conduct.js';
import { statefulSet } from '../../../src/runtime/kubernetes/manifests.js';
import { STATE_FOLDER } from '../../../src/runtime/kubernetes/probes.js';

const FILE = packagePath('tests', 'fixtures', 'kubernetes', 'statefulset.yaml');
const SECRETS = /teams-own-password|dGVhbTp0|plugins\.invalid/;

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'quorum-lab-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

function saved(...resources) {
  const file = join(scratch(), 'file.yaml');
  writeFileSync(file, resources.map((each) => stringify(each)).join('---\n'));
  return file;
}

const fixture = () => parseAllDocuments(readFileSync(FILE, 'utf8')).map((each) => each.toJS());

/** The fixture, with these keys of the broker's container, the pod and the StatefulSet replaced. */
function changed(container, pod = {}, spec = {}) {
  const [set, budget] = fixture();
  Object.assign(set.spec.template.spec.containers[0], container);
  Object.assign(set.spec.template.spec, pod);
  Object.assign(set.spec, spec);
  return saved(set, budget);
}

function made(podsLike, pods = {}, nodes = ['n1', 'n2', 'n3']) {
  const choice = kubernetesChoice({ context: 'dev', podsLike });
  const plan = { nodes, pods, images: { broker: { ref: choice.pods.image } } };
  const conduct = conductOf(choice.pods, plan);
  const { spec } = statefulSet({}, choice, plan, conduct, false);
  const leftOut = conduct.leftOut.map(({ what }) => what).join('\n');
  return { spec, conduct, leftOut, pod: spec.template.spec, broker: spec.template.spec.containers[0] };
}

const hookOf = ({ broker }) => broker.lifecycle?.preStop.exec.command.at(-1);

describe('--pods-like', () => {
  test("gives the pods a StatefulSet's probes, hook, grace period, policy, limits and budget", () => {
    const all = made(FILE);
    expect(all.broker).toMatchObject({
      image: 'rabbitmq:4.3-management',
      resources: { requests: { cpu: '100m' }, limits: { memory: '1536Mi' } },
      readinessProbe: { tcpSocket: { port: 5672 }, periodSeconds: 2, initialDelaySeconds: 0, failureThreshold: 3 },
      livenessProbe: { periodSeconds: 30, timeoutSeconds: 20 },
      startupProbe: { periodSeconds: 2, failureThreshold: 150 },
    });
    expect(hookOf(all)).toMatch(/; set -e; rabbitmq-upgrade drain -t 40$/);
    expect(all.pod.terminationGracePeriodSeconds).toBe(45);
    expect(all.spec.minReadySeconds).toBe(1);
    expect(all.spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe('3Gi');
    expect(all.conduct).toMatchObject({ management: 'OrderedReady', maxUnavailable: 1 });
    expect(all.leftOut).toBe(`initContainers (line 16), env (line 21), volumeMounts (line 39) of ${FILE}`);
    expect(JSON.stringify(all)).not.toMatch(SECRETS);
  });

  test("what a StatefulSet does not set is Kubernetes' default, and not the operator's", () => {
    const none = { lifecycle: undefined, readinessProbe: undefined, resources: undefined };
    const all = made(changed(none, { terminationGracePeriodSeconds: undefined }, { podManagementPolicy: undefined }));
    expect(hookOf(all)).toBeUndefined();
    expect(all.broker.readinessProbe.tcpSocket).toBeUndefined();
    expect(all.broker.resources.limits).toEqual({});
    expect(all.conduct).toMatchObject({ graceSeconds: 30, management: 'OrderedReady' });
  });

  test("a RabbitmqCluster's override is laid over the operator's probe and hook", () => {
    const containers = [
      { name: 'rabbitmq', readinessProbe: { periodSeconds: 3 }, startupProbe: { tcpSocket: { port: 'epmd' } } },
    ];
    const override = { statefulSet: { spec: { template: { spec: { containers } } } } };
    const spec = { replicas: 3, terminationGracePeriodSeconds: 20, override, tls: { secretName: 'a' } };
    const all = made(saved({ kind: 'RabbitmqCluster', spec }));
    const probe = { tcpSocket: { port: 5672 }, periodSeconds: 3, initialDelaySeconds: 10 };
    expect(all.broker.readinessProbe).toMatchObject(probe);
    expect(all.broker.startupProbe.tcpSocket).toEqual({ port: 4369 });
    expect(hookOf(all)).toContain('await_online_quorum_plus_one -t 20');
    expect(all.leftOut).toMatch(/^tls \(line \d+\) of /);
  });

  test('a grace period beside the template, where Kubernetes does not read it, is not taken', () => {
    const all = made(changed({}, { terminationGracePeriodSeconds: undefined }, { terminationGracePeriodSeconds: 600 }));
    expect(all.conduct.graceSeconds).toBe(30);
    expect(all.leftOut).toContain('terminationGracePeriodSeconds (line ');
  });

  test('two budgets that select the pods are refused, and one that selects others is named', () => {
    const [set, budget] = fixture();
    const second = (app) => ({ ...budget, spec: { maxUnavailable: 3, selector: { matchLabels: { app } } } });
    expect(() => made(saved(set, budget, second('mq')))).toThrow(/:\d+: a second budget selects the pods/);
    const all = made(saved(set, second('web'), budget));
    expect(all.conduct.maxUnavailable).toBe(1);
    expect(all.leftOut).toContain('PodDisruptionBudget (line ');
  });

  test('what the budget and the claim have beyond what is carried over is named', () => {
    const [set, budget] = fixture();
    budget.spec.unhealthyPodEvictionPolicy = 'AlwaysAllow';
    set.spec.volumeClaimTemplates[0].spec.volumeAttributesClassName = 'fast';
    expect(made(saved(set, budget)).leftOut).toMatch(/volumeAttributesClassName \(.*unhealthyPodEvictionPolicy \(/);
  });

  test('a scenario overrides the file, which is named, and leaves it the rest', () => {
    const all = made(FILE, { preStop: false, management: 'OrderedReady', gracePeriod: '5s' }, ['n1']);
    expect(hookOf(all)).toBeUndefined();
    expect(all.conduct).toMatchObject({ graceSeconds: 5, maxUnavailable: 1 });
    expect(all.leftOut).toMatch(/\nyour own nodes, preStop, gracePeriod$/);
    expect(made(undefined, { preStop: false }).leftOut).toBe('');
  });

  test.each([
    [
      { image: 'bitnami/rabbitmq:4.1.3', env: [{ name: 'RABBITMQ_MNESIA_DIR', value: '/var/lib/rabbitmq/a' }] },
      {},
      'image',
    ],
    [{ command: ['start.sh'] }, {}, 'command'],
    [{}, { updateStrategy: { type: 'OnDelete' } }, 'updateStrategy'],
    [{}, { updateStrategy: { rollingUpdate: { partition: 2 } } }, 'updateStrategy'],
    [{ 'password=teams-own-password': 1 }, {}, 'a key'],
  ])('names what it leaves out (%#)', (container, spec, name) => {
    const all = made(changed(container, {}, spec));
    expect(all.leftOut).toContain(`${name} (line `);
    expect(JSON.stringify(all)).not.toMatch(/bitnami\/|start\.sh|teams-own/);
  });

  const run = (...command) => ({ exec: { command } });
  const curl = (rest) => run('/bin/bash', '-ec', `curl -f --user teams-own-password:$(< $FILE) ${rest}`);

  test("the probes and the hook of Bitnami's chart are written anew, with the lab's user", () => {
    const script = '/opt/bitnami/scripts/rabbitmq/nodeshutdown.sh';
    const hook = `if [[ -f ${script} ]]; then\n  ${script} -t "120" -d "false"\nelse\n  rabbitmqctl stop_app\nfi\n`;
    const all = made(
      changed({
        readinessProbe: curl('127.0.0.1:15672/api/health/checks/local-alarms'),
        lifecycle: { preStop: run('/bin/bash', '-ec', hook) },
      }),
    );
    expect(all.conduct.readiness.check).toEqual({ path: '/api/health/checks/local-alarms', isAuthorized: true });
    expect(hookOf(all)).toMatch(
      /timeout 110 sh -c '.*await_online_quorum_plus_one -t 120' \|\| true; rabbitmqctl stop_app$/,
    );
    expect(JSON.stringify(all)).not.toMatch(/teams-own|bitnami|curl|\$FILE/);
  });

  test.each([
    [{ livenessProbe: curl('db.invalid:15672/api/health/checks/alarms') }, /is more/],
    [{ livenessProbe: curl('127.0.0.1:15672/api/definitions') }, /is more/],
    [{ livenessProbe: curl('127.0.0.1:15672/api/health/checks/alarms || true') }, /is more/],
    [{ livenessProbe: run('sh', '-c', 'curl 127.0.0.1:15672/api/health/checks/alarms') }, /is more/],
    [{ livenessProbe: run('/opt/health.sh', 'teams-own-password') }, /:\d+: ".*livenessProbe.exec.command" is more/],
    [{ readinessProbe: { tcpSocket: { host: 'db.invalid', port: 5672 } } }, /may lead out of the pod/],
    [{ readinessProbe: { tcpSocket: { port: 5671 } } }, /none of the ports/],
    [{ readinessProbe: { tcpSocket: { port: 'amqp' } } }, /names no port of the container/],
    [{ env: [{ name: 'RABBITMQ_MNESIA_DIR', valueFrom: { configMapKeyRef: { key: 'a' } } }] }, /hides whether/],
    [{ readinessProbe: { grpc: { port: 5672 } } }, /readinessProbe" is more/],
    [{ startupProbe: { httpGet: { port: 15672, path: '/api/health/checks/$(id)' } } }, /no health check/],
    [
      { lifecycle: { preStop: { httpGet: { port: 80 } }, postStart: run('true') } },
      /preStop" is.*\n.*postStart" would/,
    ],
    [{ volumeMounts: [{ name: 'data', mountPath: '/data' }] }, /the data folder is on no claim/],
    [{ resources: { limits: { memory: '512Mi' } } }, /leaves no room/],
  ])('refuses %j', (container, message) => {
    const file = changed(container);
    expect(() => made(file)).toThrow(message);
    expect(() => made(file)).not.toThrow(SECRETS);
  });
});

test.each([
  [['/opt/rabbitmq/sbin/rabbitmqctl', 'stop_app'], 'rabbitmqctl stop_app'],
  [
    [
      'sh',
      '-c',
      '# Both.\nrabbitmq-diagnostics -q check_running &&\n  rabbitmq-diagnostics "check_local_alarms"\nsleep 5;\n',
    ],
    'rabbitmq-diagnostics -q check_running && rabbitmq-diagnostics check_local_alarms ; sleep 5',
  ],
  [
    [
      '/bin/bash',
      '-c',
      'if [ ! -z "$(cat /etc/pod-info/skipPreStopChecks)" ]; then exit 0; fi; rabbitmq-upgrade drain -t 9',
    ],
    'rabbitmq-upgrade drain -t 9',
  ],
  [['rabbitmqctl', '-n', 'rabbit@production', 'stop'], undefined],
  [['rabbitmqctl', '--erlang-cookie', '1234', 'status'], undefined],
  [['rabbitmqctl', 'eval', 'os:cmd("id").'], undefined],
  [['rabbitmq-diagnostics', 'ping; id'], undefined],
  [['sh', '-c', 'rabbitmq-diagnostics ping | nc elsewhere 1'], undefined],
  [['sh', '-c', 'rabbitmq-diagnostics ping -t $(id)'], undefined],
  [['sh', '-c', 'true && && true'], undefined],
  [['sh', '-c', 'id', 'true'], undefined],
  [[], undefined],
])('the command %j becomes %j', (command, script) => {
  expect(scriptOf(command)).toBe(script);
});

test.each([
  ['the lab holds the broker down', 'down 137', 600, false, false, 0],
  ['the port is closed', 'running 1', 600, false, false, 1],
  ['the port is open', 'running 1', 600, false, true, 0],
  ["the broker is younger than the probe's delay", 'running 1', 5, false, false, 0],
  ['the startup probe has passed, and the port is closed', 'running 1', 100, false, false, 1],
  ["a later broker has the startup probe's time", 'running 1', 100, true, false, 0],
  ['a later broker has had that time', 'running 1', 600, true, false, 1],
])('a liveness probe, when %s', async (_, state, age, isAgain, isOpen, exitCode) => {
  const folder = scratch();
  writeFileSync(join(folder, 'state'), `${state} ${Date.now() - age * 1000}\n`);
  if (isAgain) writeFileSync(join(folder, 'again'), '');
  const server = createServer((socket) => socket.destroy());
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  if (isOpen) onTestFinished(() => server.close());
  else server.close();
  const { broker } = made(changed({ livenessProbe: { tcpSocket: { port: 'clients' }, initialDelaySeconds: 60 } }));
  const [shell, flag, script] = broker.livenessProbe.exec.command;
  const here = script.replaceAll(STATE_FOLDER, folder).replace('/5672', `/${port}`);
  const ran = await execa(shell, [flag, here], { env: { QUORUM_LAB_ADDRESS: '127.0.0.1' }, reject: false });
  expect(ran.exitCode, ran.stderr).toBe(exitCode);
});
