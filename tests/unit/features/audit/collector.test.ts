// Runs the script against stand-ins for RabbitMQ's tools, for the names and failures that a broker is slow to give.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packagePath } from '../../../../src/base/package.js';
import { answerTo, parseCollected, rowsOf } from '../../../../src/features/audit/live/collected.js';
import { scratch } from '../../scratch.js';

const SCRIPT = readFileSync(packagePath('assets', 'collect.sh'), 'utf8');
const listing = (rows) => `[\n${rows.map((row) => JSON.stringify(row)).join('\n,')}\n]`;
const quorum = (name, leader = 'rabbit@a') => ({ name, type: 'quorum', durable: true, leader });

/** `answers` has what each command prints. Any other fails, and quotes a password. */
async function collect(answers, env = {}) {
  const folder = scratch();
  const all = { is_running: 'RabbitMQ on node rabbit@a is fully booted and running', ...answers };
  for (const [command, text] of Object.entries(all)) writeFileSync(join(folder, command), text);
  const tool = `#!/bin/sh
{ printf '%s\\0' "$@"; printf '\\1'; } >> calls
[ "$(cat "$1")" = hang ] && exec sleep 30
cat "$1" || { echo 'amqp://u:hunter2@h' | tee /dev/stderr; exit 69; }`;
  for (const name of ['rabbitmqctl', 'rabbitmq-diagnostics']) writeFileSync(join(folder, name), tool, { mode: 0o755 });
  const options = { input: SCRIPT, cwd: folder, env: { PATH: `${folder}:${process.env.PATH}`, PAUSE: '0', ...env } };
  const { stdout, stderr } = await execa('sh', options);
  const calls = readFileSync(join(folder, 'calls'), 'utf8')
    .split('\0\x01')
    .slice(0, -1)
    .map((call) => call.split('\0'));
  return { output: stdout + stderr, calls, file: parseCollected(stdout, 'a.txt')[0] };
}

test('names reach the tools as they are, and only commands that list are run', async () => {
  const names = ['-x', `a "b" 'c' $(exit 1) *`, 'two\nlines\n', 'back\\n\\', '#end', 'ü€', '","name":"other'];
  const vhost = '-v "w"\n#end\n';
  const { calls, file } = await collect({
    list_vhosts: listing([{ name: vhost, cluster_state: { 'rabbit@a': 'running' } }]),
    list_queues: listing([...names.map((name) => quorum(name)), quorum('theirs', 'rabbit@b')]),
    list_bindings: listing(['unserved', '-x'].map((name) => ({ source_name: '', destination_name: name }))),
  });
  const statuses = calls.filter(([command]) => command === 'quorum_status');
  expect(new Set(statuses.map((call) => call.at(-1)))).toEqual(new Set([...names, 'unserved']));
  expect(new Set(statuses.map((call) => String(call.slice(1, -1))))).toEqual(
    new Set([`--vhost=${vhost},--formatter=json,--`]),
  );
  expect(calls.filter(([command]) => !/^(list_\w+|\w*status|is_running)$/.test(command))).toEqual([]);
  expect(calls).toContainEqual(['list_vhosts', 'name', 'cluster_state', '--formatter=json']);
  expect(file).toMatchObject({ node: 'rabbit@a', isComplete: true });
  expect(answerTo(file.looks[1], 'quorum_status', vhost, 'two\nlines\n').exitCode).toBe(69);
});

test('no URI, value or error text is kept', async () => {
  const secret = 'amqp://u:hunter2@h';
  const { output, file } = await collect({
    list_vhosts: listing([{ name: '/' }]),
    list_parameters: listing([
      { component: 'shovel', name: 's', value: JSON.stringify({ name: secret, 'src-uri': secret }) },
    ]),
    shovel_status: listing([
      { termination_reason: `"name":"${secret}"`, name: 's', state: 'terminated', source: secret },
    ]),
    list_global_parameters: listing([{ name: 'mine', value: secret }]),
  });
  expect(output).not.toContain('hunter2');
  expect(rowsOf(file.looks[1], 'list_parameters', '/')).toEqual([{ component: 'shovel', name: 's' }]);
  expect(rowsOf(file.looks[1], 'shovel_status')).toEqual([{ name: 's', vhost: '', state: 'terminated' }]);
});

test('the number of commands and their time are limited', async () => {
  const many = Array.from({ length: 30 }, (_, index) => `n${index}`);
  const { calls, file } = await collect(
    {
      list_vhosts: listing(many.map((name) => ({ name }))),
      list_queues: listing(many.map((name) => quorum(name))),
      status: 'hang',
    },
    { MAX_VHOSTS: '2', MAX_QUEUES: '3', TIMEOUT: '2' },
  );
  expect(calls).toHaveLength(16 + 2 * (8 + 3 * 2));
  expect(answerTo(file.looks[1], 'status')).toMatchObject({ exitCode: 137, rows: undefined });
});
