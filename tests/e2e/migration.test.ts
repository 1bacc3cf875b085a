import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lab, NO_DOCKER, scratch } from './lab.js';

const VHOSTS = ['/', 'b é'];
const DEFINITIONS = JSON.stringify({
  vhosts: VHOSTS.map((name) => ({ name })),
  queues: VHOSTS.map((vhost, index) => ({ vhost, name: ["-it's", 'invoices'][index] })),
  policies: VHOSTS.map((vhost) => ({ vhost, name: 'ha', pattern: '', definition: { 'ha-mode': 'all' } })),
});

async function planned() {
  const [file, conf, dir] = ['production.json', 'rabbitmq.conf', 'plan'].map((name) => join(scratch(), name));
  writeFileSync(file, DEFINITIONS);
  writeFileSync(conf, 'classic_queue.default_version = 1\n');
  const write = () => lab(['audit', file, conf, '--upgrade-to', '4.3', '--nodes', '2', '--plan', dir], NO_DOCKER);
  const { stdout, stderr } = await write();
  expect(stdout, stderr).toContain('Wrote the plan');
  expect(readFileSync(file, 'utf8')).toBe(DEFINITIONS);
  const edit = (name, change) => writeFileSync(join(dir, name), change(readFileSync(join(dir, name), 'utf8')));
  return { dir, edit, write };
}

test('a plan replaces no file, and a runbook under which a node cannot boot fails without Docker', async () => {
  const { dir, edit, write } = await planned();
  expect((await lab(['validate', join(dir, 'scenario.yaml')], NO_DOCKER)).exitCode).toBe(0);
  edit('runbook.md', (text) => text.replace('install rabbitmq.conf on every node', ''));
  expect((await write()).exitCode).toBe(2);
  const { exitCode, stdout } = await lab(['rehearse', '--plan', dir, '--json'], NO_DOCKER);
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout).problems[0]).toMatch(/node 1 would not boot on 4.2.*classic_queue.default_version/);
});

test('a move keeps every message, and the same move loses them when its way back is removed', async () => {
  const { dir, edit } = await planned();
  // The upgrades take minutes, so the goal becomes the version that runs already.
  edit('scenario.yaml', (text) => text.replace('rabbitmq: "4.3"', 'rabbitmq: 3.13.7'));
  edit('runbook.md', (text) =>
    text.slice(0, text.indexOf('## Stage 4')).replace(/^.*move-2-back.json\n[\s\S]*?migration-shovels\n/m, ''),
  );
  const { exitCode, stdout, stderr } = await lab(['rehearse', '--plan', dir, '--json', '--out', scratch()]);
  const { stages, runs, problems } = JSON.parse(stdout);
  expect(
    stages.map(({ verdict }) => verdict),
    stderr + problems,
  ).toEqual(['pass', 'pass', 'fail', 'pass']);
  expect(runs[0].queues["-it's"].lost).toBe(0);
  expect(runs[0].queues["-it's"].confirmed).toBeGreaterThan(20);
  expect(stages[1].stoppedMs).toBeGreaterThan(0);
  expect(stages[2].lost).toBeGreaterThanOrEqual(20);
  expect(exitCode).toBe(1);
});
