import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { kubernetesChoice } from '../../../src/runtime/kubernetes/choice.js';
import { sharedMarksFor, standingOnShared } from '../../../src/runtime/kubernetes/computer.js';
import { configFor } from '../../../src/runtime/kubernetes/kubeconfig.js';
import { readPodLog } from '../../../src/runtime/kubernetes/log.js';
import { variablesFile } from '../../../src/runtime/kubernetes/manifests.js';
import { chooseRuntime } from '../../../src/runtime/open.js';
import { ownerToken } from '../../../src/runtime/owner.js';
import { hadSeparateMachines } from '../../../src/stats/measures.js';

function saved(text) {
  const file = join(mkdtempSync(join(tmpdir(), 'quorum-lab-test-')), 'file.yaml');
  writeFileSync(file, text);
  return file;
}

const ON = { runtime: 'kubernetes', context: 'dev' };
const CLUSTER = `apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
spec:
  image: registry.example/rabbitmq:4.1.3-management
  imagePullSecrets: [{ name: pull }]
  persistence: { storageClassName: fast, storage: 20Gi }
  resources: { requests: { cpu: 1, memory: 4Gi }, limits: { cpu: 2, memory: 4Gi } }
  tolerations: [{ key: dedicated, operator: Exists }]
  affinity: { podAntiAffinity: { theirs: true }, nodeAffinity: { kept: true } }
  override: { statefulSet: { spec: { template: { spec: { nodeSelector: { pool: brokers } } } } } }
`;

describe('the choice of a runtime', () => {
  test.each([
    [{ runtime: 'kubernetes' }, 'needs --context'],
    [{ context: 'dev' }, '--context goes with --runtime kubernetes'],
    [{ runtime: 'compose', hostImage: 'host' }, '--host-image goes with --runtime kubernetes'],
    [{ runtime: 'k8s' }, '--runtime: give compose or kubernetes'],
    [{ ...ON, context: '' }, '--context: give a name'],
    [{ ...ON, namespace: '../other' }, '--namespace: a namespace has'],
    [{ ...ON, namespace: 'lab', jobs: 2 }, 'one cluster at a time'],
    [{ ...ON, resources: { memory: '4GB' } }, '--resources: give quantities'],
    [{ ...ON, resources: { memory: '512m' } }, 'leaves no room'],
    [{ ...ON, resources: { memory: '700Mi' } }, 'leaves no room'],
    [{ ...ON, resources: { gpu: '1' } }, '--resources: give cpu, memory or both'],
    [{ ...ON, podsLike: saved('kind: Deployment') }, 'holds no RabbitmqCluster'],
    [{ ...ON, podsLike: saved(`${CLUSTER}---\n${CLUSTER}`) }, 'a second RabbitmqCluster'],
    [{ ...ON, podsLike: saved(CLUSTER.replace('20Gi', '0')) }, 'always have a claim'],
  ])('%j is refused', (given, message) => {
    return expect(chooseRuntime(given)).rejects.toThrow(message);
  });

  test("the pods are like the team's, and the flags win", () => {
    const given = { ...ON, podsLike: saved(CLUSTER), storageClass: 'slow', resources: { memory: '2Gi' } };
    expect(kubernetesChoice(given).pods).toEqual({
      image: 'registry.example/rabbitmq:4.1.3-management',
      imagePullSecrets: [{ name: 'pull' }],
      storageClass: 'slow',
      storage: '20Gi',
      resources: { requests: { cpu: '1', memory: '2Gi' }, limits: { cpu: '2', memory: '2Gi' } },
      tolerations: [{ key: 'dedicated', operator: 'Exists' }],
      nodeAffinity: { kept: true },
      nodeSelector: { pool: 'brokers' },
      conduct: expect.objectContaining({ isOperators: true, management: 'Parallel' }),
      leftOut: [{ what: expect.stringMatching(/^podAntiAffinity \(line 9\) of /), why: expect.any(String) }],
    });
  });

  test('the current context never stands in for the one that was named', () => {
    const config = {
      'current-context': 'production',
      clusters: ['production', 'dev'].map((name) => ({ name, cluster: { server: `https://${name}.invalid` } })),
      contexts: ['production', 'dev'].map((name) => ({ name, context: { cluster: name } })),
    };
    vi.stubEnv('KUBECONFIG', saved(JSON.stringify(config)));
    onTestFinished(() => vi.unstubAllEnvs());
    expect(configFor('dev').getCurrentCluster().server).toBe('https://dev.invalid');
    expect(() => configFor('staging')).toThrow('unknown context "staging"');
  });

  test('a run on Compose loads nothing of Kubernetes', async () => {
    const env = { NODE_DEBUG: 'esm', DOCKER_HOST: 'unix:///nonexistent/docker.sock' };
    const args = [packagePath('dist', 'cli', 'bin.js'), 'run', '--out', join(saved(''), '..', 'out')];
    const { stderr } = await execa(process.execPath, args, { env, reject: false });
    expect(stderr).toContain('runtime/docker/runtime.js');
    // kind.js only lists the flags.
    expect(stderr).not.toMatch(/runtime\/kubernetes\/(?!kind\.js)|@kubernetes/);
  });
});

test("a dead process is taken for a cluster's owner only on the computer that made the cluster", () => {
  const own = { ...sharedMarksFor('a'), 'quorum-lab.owner': ownerToken(2 ** 22 + 1) };
  const twin = { ...own, 'quorum-lab.cluster': 'b', 'quorum-lab.computer': 'another with this host name' };
  expect(standingOnShared([own, twin]).map(({ owner }) => owner)).toEqual(['dead', 'unknown']);
});

test("a setting stays text in the broker's shell", async () => {
  const value = `it's "$(echo run)" \`echo run\` \\ $HOME\nsecond line`;
  const script = `${variablesFile({ QUORUM_LAB_CONF: value })}printf %s "$QUORUM_LAB_CONF"`;
  expect((await execa('sh', ['-c', script])).stdout).toBe(value);
});

test('the warning about one machine is dropped only if every run had a machine for each broker', () => {
  const on = (separateMachines) => ({ environment: { kubernetes: { separateMachines } } });
  const cases = [[on(true)], [on(true), on(false)], [on(true), { environment: {} }], []];
  expect(cases.map(hadSeparateMachines)).toEqual([true, false, false, false]);
});

// A real API server cannot be made to drop a stream at a chosen line.
test("a log that a proxy cuts off is taken up again with no line lost or repeated, and ends with its own broker's exit", async () => {
  const lines = [
    '2030-01-01T00:00:00.9Z an earlier life',
    '2030-01-01T00:00:01.000000001Z quorum-lab: the broker of 5 exited with code 0',
    '2030-01-01T00:00:01.5Z first',
    '2030-01-01T00:00:01.500000001Z second',
    '2030-01-01T00:00:02Z quorum-lab: the broker of 7 exited with code 137',
    '2030-01-01T00:00:03Z the next life',
  ];
  const lengths = [3, 6];
  const server = createServer((_, response) => response.end(`${lines.slice(0, lengths.shift()).join('\n')}\n`));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'fake', server: `http://127.0.0.1:${server.address().port}`, skipTLSVerify: true },
    { name: 'lab' },
  );
  const read = [];
  const request = { since: Date.parse('2030-01-01T00:00:01Z'), life: 7, livesOn: async () => true };
  const log = await readPodLog({ config, namespace: 'lab', pod: 'rabbitmq-1', name: 'rabbitmq' }, request, (line) =>
    read.push(line),
  );
  expect([await log.exitCode, read]).toEqual([137, ['first', 'second']]);
});
