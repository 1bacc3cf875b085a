import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { BIN, clusterOf, lab, NO_DOCKER, remainsOf, scratch } from './lab.js';

const [DEFINITIONS, CONF, WAIVERS] = ['shop.json', 'shop.conf', 'waivers.yaml'].map((name) =>
  packagePath('tests', 'fixtures', 'definitions', name),
);

test('audit needs no Docker, reads UTF-16 from standard input, and exits by severity', async () => {
  const input = Buffer.from(`\ufeff${readFileSync(DEFINITIONS, 'utf8').replaceAll('\n', '\r\n')}`, 'utf16le');
  const args = [BIN, 'audit', '-', '--conf', CONF, '--waivers', WAIVERS, '--json'];
  const { exitCode, stdout } = await execa(process.execPath, args, { input, env: NO_DOCKER, reject: false });
  expect(exitCode).toBe(1);
  expect(stdout).not.toContain('PLANTED');
  const { queues, waived } = JSON.parse(stdout);
  expect(queues[0]).toMatchObject({ vhost: 'shop', name: 'orders', type: 'quorum', durable: true });
  expect(waived).toMatchObject([{ id: 'non-durable-queue' }]);
  expect((await lab(['audit', DEFINITIONS, '--fail-on', 'never'], NO_DOCKER)).exitCode).toBe(0);
  expect((await lab(['audit', CONF], NO_DOCKER)).exitCode).toBe(1);
  expect((await lab(['audit', WAIVERS], NO_DOCKER)).exitCode).toBe(2);
});

test('audit exits with 3 on what it cannot read exactly, and a plan needs one cluster', async () => {
  const folder = scratch();
  writeFileSync(join(folder, 'main.tf'), 'resource "rabbitmq_queue" "q" {}');
  const unread = await lab(['audit', folder, '--fail-on', 'never'], NO_DOCKER);
  expect([unread.exitCode, unread.stdout]).toEqual([
    3,
    expect.stringMatching(/^ +terraform .* show -json \| .* audit -$/m),
  ]);

  const both = scratch();
  for (const [name, durable] of Object.entries({ dev: true, prod: false }))
    writeFileSync(join(both, `${name}.json`), JSON.stringify({ queues: [{ vhost: '/', name: 'q', durable }] }));
  const codeOf = async (...flags) => (await lab(['audit', both, ...flags], NO_DOCKER)).exitCode;
  expect([await codeOf(), await codeOf('--pick', 'dev')]).toEqual([1, 0]);
  expect(await codeOf('--upgrade-to', '4.3', '--plan', join(folder, 'plan'))).toBe(2);
});

test('--write-only needs no Docker, writes a valid scenario, and spares one that was edited', async () => {
  const file = join(scratch(), 'ours.yaml');
  const write = () => lab(['rehearse', DEFINITIONS, '--write-only', file], NO_DOCKER);
  expect((await write()).exitCode).toBe(0);
  expect((await lab(['validate', file], NO_DOCKER)).exitCode).toBe(0);
  writeFileSync(file, 'edited');
  expect((await write()).exitCode).toBe(2);
  expect(readFileSync(file, 'utf8')).toBe('edited');
});

test('a rehearsal sees what was predicted, blames no fault for a limit, and lets no secret out', async () => {
  const out = scratch();
  const { exitCode, stdout, stderr } = await lab(['rehearse', DEFINITIONS, '--conf', CONF, '--json', '--out', out]);
  const { runs, queues, notRehearsed } = JSON.parse(stdout);
  expect(runs, stderr).toHaveLength(1);
  expect(runs[0].checks.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
  expect(exitCode).toBe(0);
  expect(await remainsOf(clusterOf(runs[0]))).toEqual([]);

  const byLabel = Object.fromEntries(queues.map((queue) => [queue.label, queue]));
  const seen = (label) =>
    byLabel[label].faults.map(
      ({ observed: it }) => `${it.queue} ${it.service} ${it.persistent.lost} ${it.transient.lost}`,
    );
  expect(seen('orders in shop')).toEqual(['kept continues 0 0', 'kept stops 0 0', 'kept null 0 0']);
  expect(seen('events')).toEqual(seen('orders in shop'));
  expect(seen('orders in billing')).toEqual(['kept stops 0 0', 'kept stops 0 0', 'kept null 0 0']);
  expect(seen('mail')).toEqual(['kept stops 0 20', 'kept stops 0 20', 'kept null 0 20']);
  expect(seen('cache')).toEqual(['gone stops 20 20', 'gone stops 20 20', 'gone null 20 20']);
  expect(seen('prices')).toEqual(Array(3).fill('kept null 0 5'));
  expect(seen('ticks')).toEqual(['kept stops null null', 'kept stops null null', 'kept null null null']);
  expect(byLabel['orders in shop'].deadLetters.observed.arrived).toEqual([{ name: 'orders.failed', count: 20 }]);
  expect(byLabel.mail.deadLetters.observed).toEqual({ rejected: 20, arrived: [] });
  expect(byLabel['orders.retry'].faults[0].observed.persistent.deadLettered).toBeGreaterThan(0);
  expect(notRehearsed).toMatchObject([{ name: 'urgent' }]);

  const files = readdirSync(out, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.map(({ name }) => name)).toEqual(expect.arrayContaining(['rehearsal.yaml', 'rehearsal.md', 'n1.log']));
  const leaking = files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes('PLANTED'));
  expect(leaking).toEqual([]);
  expect(stdout + stderr).not.toContain('PLANTED');
});
