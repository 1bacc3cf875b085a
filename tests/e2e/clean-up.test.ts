import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { Connection } from 'rabbitmq-client';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor } from '../../src/base/wait.js';
import {
  BIN,
  checkOf,
  clusterOf,
  docker,
  eventsOf,
  lab,
  NO_DOCKER,
  npmStart,
  remainsOf,
  run,
  runUntil,
  scenarioFile,
  scratch,
} from './lab.js';

const ENDLESS = `
cluster: { nodes: 1 }
queues: { orders: { type: quorum } }
steps:
  - publish: { to: orders, rate: 50 }
  - expect: { available: orders }
  - sleep: 10m
`;

async function endlessRun(launch = lab) {
  const started = await runUntil(scenarioFile(ENDLESS), /Step 3\/3/, launch);
  const isFlushed = () => eventsOf(started.dir).some(({ type }) => type === 'confirmed');
  await waitFor(isFlushed, { what: 'confirm in the history', ms: 30_000 });
  return { ...started, cluster: clusterOf(eventsOf(started.dir)[0]) };
}

test('queues that several sessions declare are all there, and the verdict comes before the cluster is removed', async () => {
  const file = scenarioFile(`
cluster: { nodes: 1 }
queues: { orders: { type: quorum, copies: 60 } }
steps: [{ publish: { to: orders, count: 1 } }]
`);
  // One pipe for both streams keeps their order.
  const { stdout } = await execa('sh', [
    '-c',
    '"$@" 2>&1',
    'sh',
    process.execPath,
    BIN,
    'run',
    file,
    '--out',
    scratch(),
  ]);
  expect(stdout).toMatch(/^PASS .*Removing the cluster/ms);
});

test('Ctrl-C during the boot leaves nothing behind', async () => {
  const { child, dir } = await runUntil(scenarioFile(ENDLESS), /Starting 1 node/);
  child.kill('SIGINT');
  expect((await child).exitCode).toBe(130);
  const events = eventsOf(dir);
  expect(events.at(-1)).toMatchObject({ type: 'end', how: 'interrupted' });
  expect(await remainsOf(clusterOf(events[0]))).toEqual([]);
});

test("the next command clears a killed lab's leftovers and spares a living lab, which SIGTERM to npm then ends cleanly", async () => {
  const [living, killed] = await Promise.all([endlessRun(npmStart), endlessRun()]);
  expect(await remainsOf(killed.cluster)).toHaveLength(4);
  killed.child.kill('SIGKILL');
  await killed.child;

  const { stdout } = await lab(['up', '--nodes', '1', '--plugins', 'rabbitmq_stream', '--json']);
  const standing = JSON.parse(stdout);
  onTestFinished(() => lab(['down', standing.cluster]));
  expect(await remainsOf(killed.cluster)).toEqual([]);
  expect((await lab(['down', living.cluster])).stdout).toContain(`Left ${living.cluster}`);
  expect(await remainsOf(living.cluster)).toHaveLength(4);

  living.child.kill('SIGTERM');
  expect((await living.child).exitCode).toBe(143);
  expect(await remainsOf(living.cluster)).toEqual([]);
  for (const { dir } of [living, killed]) {
    expect(readFileSync(join(dir, 'n1.log'), 'utf8')).toContain('Server startup complete');
    const judged = await lab(['check', dir, '--json'], NO_DOCKER);
    expect(judged.exitCode).toBe(3);
    expect(JSON.parse(judged.stdout).runs[0].queues.orders.confirmed).toBeGreaterThan(0);
  }

  // `up` prints a URL for each protocol that is enabled, and the cluster is usable there until `down`.
  expect(standing.nodes[0]).toEqual({
    node: 'n1',
    amqp: expect.any(String),
    management: expect.any(String),
    stream: expect.stringMatching(/^rabbitmq-stream:\/\/lab:\w+@127\.0\.0\.1:\d+$/),
  });
  const [{ amqp, management }] = standing.nodes;
  const connection = new Connection(amqp);
  await connection.queueDeclare({ queue: 'by-hand', durable: true });
  await connection.close();
  const { origin, username, password } = new URL(management);
  const answer = await fetch(`${origin}/api/queues/%2F/by-hand`, {
    headers: { authorization: `Basic ${btoa(`${username}:${password}`)}` },
  });
  expect(answer.status).toBe(200);
  expect((await lab(['down', standing.cluster])).exitCode).toBe(0);
  expect(await remainsOf(standing.cluster)).toEqual([]);
});

test('a broker that dies by itself ends the run at once, inconclusive', async () => {
  const { child, cluster, dir } = await endlessRun();
  await docker.getContainer(`${cluster}-n1-1`).kill();
  expect((await child).exitCode).toBe(3);
  expect(checkOf(JSON.parse(readFileSync(join(dir, 'result.json'), 'utf8')), 'run').detail).toContain(
    'n1 exited by itself',
  );
  expect(await remainsOf(cluster)).toEqual([]);
});

test("a setting that the broker refuses is reported in the broker's words", async () => {
  const { exitCode, result } = await run(
    scenarioFile(ENDLESS.replace('nodes: 1', 'nodes: 1, config: { net_tiktime: 5 }')),
  );
  expect(exitCode).toBe(3);
  expect(checkOf(result, 'run').detail).toMatch(/n1 did not boot: .*net_tiktime/);
});
