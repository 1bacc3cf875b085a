import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../src/base/package.js';
import { waitFor } from '../../src/base/wait.js';
import { startCluster } from '../../src/index.js';
import { lab, runUntil, scenarioFile, scratch, verdicts } from './lab.js';
import { BROKER_IMAGE, canHaveKubernetes, HOST_IMAGE, kubectl, startKubernetes } from './own-kubernetes.js';

const LEAST = ['--runtime', 'kubernetes', '--context', 'least', '--namespace', 'quorum-lab'];
const ADMIN = ['--runtime', 'kubernetes', '--context', 'lab'];
const IMAGES = ['--image', BROKER_IMAGE, '--host-image', HOST_IMAGE];

const THEIRS = packagePath('tests', 'fixtures', 'kubernetes', 'statefulset.yaml');

async function run(source, ...flags) {
  const { exitCode, stdout, stderr } = await lab(['run', source, '--json', '--out', scratch(), ...flags]);
  return { exitCode, stdout, stderr, results: stdout && JSON.parse(stdout) };
}

function remains() {
  return kubectl('get', '-A', '-o', 'name', '-l', 'quorum-lab.cluster', 'ns,sts,pods,pvc,pdb,services,secrets');
}

/** Two evictions, and then the built-in failover on the same pods, because each boot takes long here. */
function evictionsThenFailover() {
  const { queues, steps, outcome } = parse(readFileSync(packagePath('scenarios', 'cluster', 'failover.yaml'), 'utf8'));
  const later = Object.entries(queues).map(([name, queue]) => [name, { ...queue, atStart: false }]);
  return JSON.stringify({
    cluster: { pods: { disruptionBudget: true, preStop: false } },
    queues: { steady: { type: 'quorum' }, ...Object.fromEntries(later) },
    steps: [
      { publish: { to: 'steady', rate: 100 }, as: 'evicted' },
      { sleep: '1s' },
      { evict: ['n1', 'n2'] },
      { expect: { available: 'steady', within: '60s' } },
      { end: 'evicted' },
      { expect: { cluster: 'whole' } },
      { declare: { queue: Object.keys(queues) } },
      ...steps,
    ],
    outcome: { steady: { lost: 'none', maxStall: '4s' }, ...outcome },
  });
}

describe.runIf(canHaveKubernetes)('on Kubernetes', () => {
  beforeAll(async () => {
    const { kubeconfig, stop } = await startKubernetes();
    vi.stubEnv('KUBECONFIG', kubeconfig);
    return stop;
  }, 900_000);

  test('with the least rights, a budget lets two evictions cause no outage, failover passes, and nothing is left', async () => {
    const { exitCode, stderr, results } = await run(scenarioFile(evictionsThenFailover()), ...LEAST, ...IMAGES);
    expect(results.runs[0].checks.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
    expect(exitCode, stderr).toBe(0);
    expect(verdicts(results.runs[0])).toMatchObject({ 'maxStall:steady': 'pass', 'lost:steady': 'pass' });
    const { brokers, separateMachines, roundTripMs } = results.runs[0].environment.kubernetes;
    const places = Object.values(brokers).map(({ machine, zone }) => `${machine} ${zone}`);
    expect(places.sort()).toEqual(['w1 z1', 'w2 z2', 'w3 z3']);
    expect(separateMachines).toBe(false);
    expect(results.runs[0].environment.plugins).toContain('rabbitmq_peer_discovery_k8s');
    expect(roundTripMs.n3).toBeGreaterThan(0);
    expect(await remains()).toBe('');
  });

  test.each([
    [
      'an API server that is not there',
      ['--runtime', 'kubernetes', '--context', 'nowhere'],
      /cannot be reached.*ECONNREFUSED/,
    ],
    ['a refused right', LEAST.slice(0, 4), /does not let the context \\"least\\" create namespaces/],
    [
      'an image that cannot be pulled',
      [...LEAST, '--image', 'registry.invalid/rabbitmq'],
      /cannot start: (ErrImagePull|ImagePullBackOff)/,
    ],
  ])('%s ends the run with the reason', async (_, flags, reason) => {
    const { exitCode, stdout } = await run('failover', ...flags);
    expect([exitCode, stdout]).toEqual([3, expect.stringMatching(reason)]);
    expect(await remains()).toBe('');
  });

  test('a namespace that holds something else is refused, and left as it is', async () => {
    const { exitCode, stderr } = await run('failover', ...ADMIN, '--namespace', 'default');
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining('it holds the Service kubernetes')]);
  });

  // The two run side by side, since the pod that has no place only waits.
  test('under the standard "restricted", a network fault is skipped and a loss is found across new pods like a team\'s, while a pod that cannot be scheduled ends its run with the reason', async () => {
    await kubectl('create', 'namespace', 'strict');
    await kubectl('label', 'namespace', 'strict', 'pod-security.kubernetes.io/enforce=restricted');
    const purge = scenarioFile(`
cluster: { nodes: 1 }
queues: { orders: { type: quorum } }
steps:
  - publish: { to: orders, count: 25 }
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue, orders] }
  - publish: { to: orders, count: 10 }
  - deletePod: { node: n1 }
  - rollout: all
`);
    const [{ results }, { exitCode, stdout }] = await Promise.all([
      run(purge, 'isolated-leader', ...ADMIN, '--namespace', 'strict', ...IMAGES, '--pods-like', THEIRS),
      run('failover', ...ADMIN, ...IMAGES, '--node-selector', 'pool=none'),
    ]);
    expect([exitCode, stdout]).toEqual([3, expect.stringMatching(/cannot be scheduled.*node affinity\/selector/)]);
    expect(await remains()).toBe('');
    expect(results.skipped[0].reason).toMatch(/NET_ADMIN.*violates PodSecurity/);
    const [{ queues, checks, notJudged, dir }] = results.runs;
    expect(notJudged.map(({ what }) => what)).toEqual([expect.stringContaining('initContainers'), 'your own nodes']);
    // Only the team's hook drains a node that no queue can spare.
    expect(readFileSync(join(dir, 'n1.log'), 'utf8')).toContain('put into maintenance (drain) mode');
    expect(queues.orders).toMatchObject({ lost: 25, processed: 10 });
    expect(checks.filter(({ verdict }) => verdict !== 'pass')).toMatchObject([{ id: 'lost:orders', verdict: 'fail' }]);
    await kubectl('delete', 'namespace', 'strict', '--wait=false');
  });

  test('a pod that something else replaces makes the run inconclusive', async () => {
    const waiting = scenarioFile(
      'cluster: { nodes: 1 }\nqueues: { orders: {} }\nsteps: [{ publish: { to: orders, count: 5 } }, { sleep: 3m }]',
    );
    const { child } = await runUntil(waiting, /Step 2/, (args) => lab([...args, ...LEAST, ...IMAGES]));
    await kubectl('-n', 'quorum-lab', 'delete', 'pod', 'rabbitmq-1');
    expect(await child).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('killed from outside the lab') });
    expect(await remains()).toBe('');
  });

  test.each(['SIGINT', 'SIGKILL'])('nothing is left after %s and "down"', async (signal) => {
    const { child } = await runUntil('failover', /Starting 3 nodes/, (args) => lab([...args, ...ADMIN, ...IMAGES]));
    await waitFor(async () => (await remains()).includes('pod/'), { what: 'pod', ms: 60_000 });
    child.kill(signal);
    await child;
    expect((await remains()) === '').toBe(signal === 'SIGINT');
    expect((await lab(['down', ...ADMIN])).exitCode).toBe(0);
    expect(await remains()).toBe('');
  });

  test("the library's URLs outlive an eviction", async () => {
    const options = { runtime: 'kubernetes', context: 'least', namespace: 'quorum-lab', image: BROKER_IMAGE, nodes: 1 };
    const cluster = await startCluster(options);
    const uid = () => kubectl('-n', 'quorum-lab', 'get', 'pod', 'rabbitmq-1', '-o', 'jsonpath={.metadata.uid}');
    try {
      const before = await uid();
      await cluster.fault({ evict: 'n1' });
      expect(await uid()).not.toBe(before);
      expect((await fetch(new URL(cluster.nodes[0].management).origin)).status).toBe(200);
    } finally {
      await cluster.dispose();
    }
    expect(await remains()).toBe('');
  });
});
