import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lab, NO_DOCKER, scenarioFile, scratch } from './lab.js';

test('a bad scenario is refused before Docker is touched or a folder is made', async () => {
  const file = scenarioFile('queues:\n  orders: {}\nsteps:\n  - kill: { leader: ordres }\n');
  const out = join(scratch(), 'out');
  for (const args of [
    ['validate', file],
    ['run', file, '--out', out, '--json'],
  ]) {
    expect(await lab(args, NO_DOCKER)).toMatchObject({
      exitCode: 2,
      stdout: '',
      stderr: `${file}:4:21: unknown queue "ordres" (did you mean "orders"?)`,
    });
  }
  expect(existsSync(out)).toBe(false);
});

test.each([
  [['run', 'failovre'], 'did you mean "failover"'],
  [['run', '--seed', '1.5'], 'whole number'],
  [['run', '--rabbitmq', 'latest'], 'such as 4.2.5'],
  [['up', '--nodes', '8'], 'from 1 to 7'],
  [['check', '/nonexistent'], 'no such folder'],
  [['rnu'], 'Did you mean run'],
])('%j is bad usage', async (args, cause) => {
  expect(await lab(args, NO_DOCKER)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(cause) });
});

test('an output folder that cannot be written is bad usage', async () => {
  const file = join(scratch(), 'file');
  writeFileSync(file, '');
  expect(await lab(['run', '--out', join(file, 'runs')], NO_DOCKER)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('is a file'),
  });
});

test('with no engine, run and doctor exit 3, say what was tried, and change nothing', async () => {
  const home = scratch();
  const env = { ...NO_DOCKER, XDG_CACHE_HOME: home };
  const ran = await lab(['run', '--json', '--out', join(home, 'out')], env);
  expect(ran).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('(DOCKER_HOST): no such socket') });
  expect(JSON.parse(ran.stdout)).toMatchObject({ verdict: 'inconclusive', runs: [] });
  expect(await lab(['doctor'], env)).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('no such socket') });
  expect(readdirSync(home)).toEqual([]);
});

test('doctor finds the engine that the tests use', async () => {
  const { exitCode, stdout } = await lab(['doctor', '--json']);
  expect(exitCode).toBe(0);
  expect(JSON.parse(stdout).observations).toContainEqual({
    topic: 'engine',
    status: 'ok',
    detail: expect.stringContaining(process.env.LAB_TEST_ENGINE),
  });
});

test('a run in which everything is skipped is not a pass', async () => {
  const { exitCode, stdout } = await lab(['run', 'no-delivery-limit', '--json', '--out', scratch()], NO_DOCKER);
  expect(exitCode).toBe(3);
  expect(JSON.parse(stdout).skipped).toEqual([
    { scenario: 'no-delivery-limit', rabbitmq: '4.2.5', reason: 'it is for RabbitMQ <4.0' },
  ]);
});

test('list gives each scenario with its question', async () => {
  expect((await lab(['list'], NO_DOCKER)).stdout).toMatch(/^ {2}restart-matrix +Which queues and messages outlive/m);
});
