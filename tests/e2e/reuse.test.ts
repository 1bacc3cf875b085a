// These tests share one node, and run in their order: the last three leave things on it that no run has made.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Connection } from 'rabbitmq-client';
import { expect, onTestFinished, test } from 'vitest';
import { attachCluster } from '../../dist/index.js';
import { execInContainer } from '../../src/runtime/docker/exec.js';
import {
  checkOf,
  docker,
  eventsOf,
  faultsOf,
  lab,
  NO_DOCKER,
  runOn,
  runPassingOn,
  runUntil,
  scenarioFile,
  scratch,
  skipWithout,
  standingCluster,
  verdicts,
} from './lab.js';

const MESSY = `
cluster: { nodes: 1 }
queues: { orders: { type: classic }, extra: { vhost: other } }
exchanges: { shop: {} }
policies: [{ name: tiny, pattern: orders, definition: { max-length: 1 } }]
steps:
  - publish: { to: [orders, extra], count: 20 }
  - alarm: { node: n1 }
  - cutClients: n1
  - pause: n1
  - sleep: 10m
`;
const CLEAN = `
cluster: { nodes: 1 }
queues: { orders: { type: quorum }, extra: { vhost: other, atStart: false } }
exchanges: { shop: { atStart: false } }
steps:
  - expect: { absent: { queues: extra, exchanges: shop } }
  - publish: { to: orders, rate: 100 }
  - expect: { available: orders }
  - pause: n1
  - sleep: 300ms
  - resume: n1
  - expect: { available: orders }
outcome: { extra: { queue: gone } }
`;

const up = standingCluster('--nodes', '1');

test('a run with nothing confirmed is not a pass', async () => {
  const { exitCode, result } = await runOn(
    up,
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  full: { type: classic, arguments: { x-max-length: 0, x-overflow: reject-publish } }
steps:
  - publish: { to: full, count: 20 }
`),
  );
  expect(exitCode).toBe(3);
  expect(result.queues.full).toMatchObject({ attempted: 20, refused: 20, confirmed: 0 });
  expect(verdicts(result)['lost:full']).toBe('inconclusive');
});

test('no loss is blamed on a fault that a limit could explain, or that did not happen', async () => {
  const { exitCode, result } = await runOn(
    up,
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  capped: { type: classic }
  jobs: { type: classic }
policies:
  - { name: cap, pattern: ^capped$, definition: { max-length: 5 } }
steps:
  - publish: { to: [capped, jobs], count: 20 }
  - start: n1
  - expect: { depth: jobs, is: 20 }
outcome:
  jobs: { lost: all }
`),
  );
  expect(exitCode).toBe(3);
  expect(result.queues.capped.lost).toBe(15);
  expect(checkOf(result, 'lost:capped')).toMatchObject({
    verdict: 'inconclusive',
    detail: expect.stringContaining('5 messages'),
  });
  expect(verdicts(result)).toMatchObject({ 'step-3:depth:jobs': 'inconclusive', 'lost:jobs': 'inconclusive' });
  expect(checkOf(result, 'run').detail).toContain('n1 is running');
});

test('redeclare fails for a queue that is gone, and does not make it anew', async () => {
  const { result } = await runOn(
    up,
    scenarioFile(`
cluster: { nodes: 1 }
queues: { jobs: {} }
steps:
  - delete: jobs
  - expect: { redeclare: jobs, with: {}, gives: ok }
outcome: { jobs: { queue: any } }
`),
  );
  expect(checkOf(result, 'step-2:redeclare:jobs')).toMatchObject({
    verdict: 'fail',
    evidence: { answer: 'NOT_FOUND' },
  });
  expect(result.queues.jobs.state).toBe('gone');
});

// The restart matrix has the setting that permits it.
test('4.3 refuses a non-durable shared queue, whoever built its image', async (context) => {
  if (process.env.LAB_TEST_DEFAULT !== '4.3') context.skip('this machine cannot get RabbitMQ 4.3');
  const { exitCode, result } = await runOn(
    up,
    scenarioFile(`
cluster: { nodes: 1 }
queues: { replies: { type: classic, durable: false } }
steps: [{ publish: { to: replies, count: 5 } }]
`),
  );
  expect([exitCode, checkOf(result, 'run').detail]).toEqual([3, expect.stringContaining('transient_nonexcl_queues')]);
});

test('retries make duplicates, which de-duplication absorbs', async () => {
  const { result } = await runPassingOn(up, 'publisher-retries');
  expect(result.queues.deduplicated.processed).toBe(result.queues.deduplicated.confirmed);
});

test('a standing cluster carries nothing over, and its runs can be sharded, merged and compared', async () => {
  await skipWithout('nftables');
  const { cluster, nodes } = up;
  const onIt = (args, env) => lab([...args, '--cluster', cluster], env);
  const [clean, night] = [scenarioFile(CLEAN), scratch()];

  const { child } = await runUntil(scenarioFile(MESSY), /Step 5\/5/, onIt);
  expect(await onIt(['run', clean, '--out', scratch()])).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('another lab'),
  });
  expect((await lab(['down', cluster])).stdout).toContain(`Left ${cluster}`);
  child.kill('SIGINT');
  child.kill('SIGINT');
  expect((await child).exitCode).toBe(130);

  const page = join(scratch(), 'job.md');
  const shard = (index) =>
    onIt(['run', clean, '--repeat', '3', '--shard', `${index}/2`, '--out', join(night, `s${index}`)], {
      GITHUB_STEP_SUMMARY: page,
    });
  const first = await shard(1);
  expect(first.exitCode, first.stdout).toBe(0);
  expect(readFileSync(page, 'utf8')).toMatch(/2 passed.*reused/s);
  expect(await lab(['report', night], NO_DOCKER)).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('2/2'),
  });
  expect((await shard(2)).exitCode).toBe(0);

  const merged = await lab(['report', night, '--json'], NO_DOCKER);
  const { runs, statistics } = JSON.parse(merged.stdout);
  expect(merged.exitCode).toBe(0);
  expect(readdirSync(night).sort()).toEqual(['junit.xml', 'report.html', 's1', 's2', 'summary.md']);
  expect(statistics).toMatchObject([{ runs: 3, stalls: [{ fault: 'pause', runs: 3 }] }]);
  for (const { dir, environment } of runs) {
    expect(environment.reused).toBe(true);
    expect(eventsOf(dir).filter(({ limits }) => limits?.maxLength)).toEqual([]);
  }

  const slower = join(scratch(), 'slower');
  await onIt(['run', clean, '--set', 'steps.5.sleep=6s', '--out', slower]);
  // A message in a queue that a run made is not that run's.
  const { origin, username, password } = new URL(nodes[0].management);
  await fetch(`${origin}/api/exchanges/%2F/amq.default/publish`, {
    method: 'POST',
    headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' },
    body: JSON.stringify({ properties: {}, routing_key: 'orders', payload: 'mine', payload_encoding: 'string' }),
  });
  const refusal = (words) => ({ exitCode: 2, stderr: expect.stringContaining(words) });
  expect(await onIt(['run', clean, '--out', scratch()])).toMatchObject(refusal('has 1 queue that may hold messages'));
  await onIt(['fault', 'pause', 'n1']);
  expect(await onIt(['run', clean, '--out', scratch()])).toMatchObject(refusal('cannot tell'));
  expect((await lab(['compare', runs[0].dir, runs[1].dir], NO_DOCKER)).exitCode).toBe(0);
  expect(await lab(['compare', night, slower], NO_DOCKER)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('regression'),
  });
  const charts = scratch();
  expect(await lab(['trend', night, slower, '--out', charts], NO_DOCKER)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('pause'),
  });
  expect(readdirSync(charts).sort()).toEqual(['trend.csv', 'trend.html']);
});

test('two tests can share a cluster of "up", and letting go of it changes nothing', async () => {
  const name = up.cluster;
  expect((await lab(['heal', '--cluster', name])).exitCode).toBe(0);
  await expect(attachCluster('quorum-lab-none')).rejects.toThrow('no cluster quorum-lab-none');

  const [one, other] = [await attachCluster(name), await attachCluster(name)];
  const connection = new Connection(one.urls[0]).on('error', () => {});
  onTestFinished(() => connection.unsafeDestroy());
  await connection.queueDeclare({ queue: 'invoices', durable: true });
  await one.fault({ pause: 'n1' });
  await one.dispose();
  expect((await other.status()).nodes).toMatchObject([{ node: 'n1', state: 'paused' }]);
  await other.fault({ resume: 'down' });
  expect(await other.leader('invoices')).toBe('n1');

  const alarm = await other.fault({ alarm: { node: 'n1' } });
  expect(await faultsOf(other)).toEqual([['alarm']]);
  expect(await alarm.undo()).toBe(true);
  expect(await faultsOf(other)).toEqual([[]]);
  expect(await other.logs()).toMatch(/^n1 \| .*memory resource limit alarm set/m);
  await other.dispose();
});

test("audit reads what the collector's script writes in a node, and the node's log", async () => {
  const cluster = await attachCluster(up.cluster);
  onTestFinished(() => cluster.dispose());
  const connection = new Connection(cluster.urls[0]).on('error', () => {});
  onTestFinished(() => connection.unsafeDestroy());
  const queue = `-it's "in code" \\ ü`;
  await connection.queueDeclare({ queue, durable: true, arguments: { 'x-queue-type': 'quorum', 'x-max-length': 7 } });

  const node = docker.getContainer(`${up.cluster}-n1-1`);
  // The script boots some 35 Erlang VMs, and each takes seconds beside the other tests.
  const inNode = (...command) => execInContainer(node, command, { user: 'rabbitmq', ms: 330_000 });
  const kills = '[{catch exit(whereis(rabbit_core_metrics_gc), kill), timer:sleep(50)} || _ <- lists:seq(1, 20)].';
  await inNode('rabbitmqctl', 'eval', kills);
  const script = (await lab(['collector'], NO_DOCKER)).stdout;
  const [collected, log] = ['n1.txt', 'console.log'].map((name) => join(scratch(), name));
  writeFileSync(collected, (await inNode('env', 'PAUSE=0', 'sh', '-c', script)).stdout);
  writeFileSync(log, await cluster.logs());

  const audit = async (...files) => JSON.parse((await lab(['audit', ...files, '--json'], NO_DOCKER)).stdout);
  const listed = await audit(collected, '--fail-on', 'never');
  expect(listed).toMatchObject({ verdict: 'pass', nodes: 1, health: [] });
  expect(listed.queues.find(({ name }) => name === queue)).toMatchObject({ type: 'quorum', members: 1, maxLength: 7 });
  expect(await audit(collected, log)).toMatchObject({
    verdict: 'fail',
    health: [{ id: 'supervisor-gave-up', node: 'rabbit@n1' }],
  });
});
