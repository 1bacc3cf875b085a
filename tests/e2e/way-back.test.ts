import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lab, NO_DOCKER, scratch } from './lab.js';

const queue = (name, type) => ({ vhost: '/', name, durable: true, arguments: { 'x-queue-type': type } });
const DEFINITIONS = JSON.stringify({
  queues: [queue('orders', 'quorum'), queue('invoices', 'quorum'), queue('archive', 'classic')],
  policies: [
    { vhost: '/', name: 'lazy', pattern: '^archive', definition: { 'queue-mode': 'lazy', 'max-length': 5000 } },
  ],
});

test('a restore brings the old version back with its messages, and a way back that sets a wrong policy fails', async () => {
  const [file, dir] = ['production.json', 'plan'].map((name) => join(scratch(), name));
  writeFileSync(file, DEFINITIONS);
  await lab(['audit', file, '--rabbitmq', '4.2.5', '--upgrade-to', '4.3', '--nodes', '1', '--plan', dir], NO_DOCKER);
  const runbook = join(dir, 'runbook.md');
  writeFileSync(runbook, readFileSync(runbook, 'utf8').replace('"lazy","max-length":5000', '"lazy","max-length":4000'));

  const { exitCode, stdout, stderr } = await lab([
    'rehearse',
    '--plan',
    dir,
    '--accept-edits',
    '--json',
    '--out',
    scratch(),
  ]);
  const { stages, problems, lost, edits } = JSON.parse(stdout);
  const titlesOf = (wanted) => stages.filter(({ verdict }) => verdict === wanted).map(({ title }) => title);
  expect(titlesOf('fail'), stderr + problems).toEqual(['Way back 2']);
  expect(problems).toEqual([expect.stringContaining('the policy lazy in the vhost / differs')]);
  expect(titlesOf('pass')).toEqual(expect.arrayContaining(['Way back 4', 'Stage 4: Upgrade to 4.3']));
  expect(titlesOf('pass')).toHaveLength(stages.length - 1);
  expect(edits).toMatchObject([{ file: 'runbook.md', change: 'changed', what: expect.stringContaining('4000') }]);
  expect([lost, exitCode]).toEqual([0, 1]);
});
