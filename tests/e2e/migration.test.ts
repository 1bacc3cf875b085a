import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { lab, NO_DOCKER, scratch } from './lab.js';

const vhost = 'b é';
const uri = `amqp:///${encodeURIComponent(vhost)}`;
const QUEUES = {
  work: { 'x-dead-letter-exchange': 'retry' },
  again: { 'x-message-ttl': 500, 'x-dead-letter-exchange': 'events' },
  wait: { 'x-message-ttl': 86_400_000, 'x-dead-letter-exchange': 'events' },
  ...Object.fromEntries(["-it's", 'outbox', 'archive', 'in', 'out', 'pdf'].map((name) => [name, {}])),
};
const shovel = (name, more) => ({
  ...{ component: 'shovel', vhost, name },
  value: { 'src-uri': uri, 'src-queue': name, 'dest-uri': uri, ...more },
});
const DEFINITIONS = JSON.stringify({
  vhosts: [{ name: vhost }],
  policies: [{ vhost, name: 'ha', pattern: '', definition: { 'ha-mode': 'all' } }],
  parameters: [shovel('outbox', { 'dest-queue': 'archive' })],
  exchanges: Object.entries({ events: 'topic', later: 'topic', edge: 'topic', retry: 'fanout', forms: 'headers' }).map(
    ([name, type]) => ({ vhost, name, type, durable: true }),
  ),
  queues: Object.entries(QUEUES).map(([name, args]) => ({ vhost, name, durable: true, arguments: args })),
  bindings: [
    ['events', 'work', 'order.*'],
    ['later', 'wait', 'order.*'],
    ['retry', 'again', ''],
    ['forms', 'pdf', '', { arguments: { format: 'pdf' } }],
    ['edge', 'events', '*.paid', { destination_type: 'exchange' }],
  ].map(([source, destination, key, more]) => ({
    ...{ vhost, source, destination, destination_type: 'queue', routing_key: key, ...more },
  })),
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
  expect(JSON.parse(stdout).edits).toMatchObject([{ change: 'removed', what: 'install rabbitmq.conf on every node' }]);
  expect(JSON.parse(stdout).problems[0]).toMatch(/node 1 would not boot on 4.2.*classic_queue.default_version/);
});

/** One queue is deleted with its messages, and declared anew with no binding and another limit. Then that is mended. */
const MISTAKES = `
## Mistakes

~~~manual
stop the applications of vhost '${vhost}'
~~~

~~~sh
rabbitmqctl delete_queue '--vhost=${vhost}' pdf
rabbitmqctl import_definitions mistakes.json
~~~

~~~manual
start the applications of vhost '${vhost}'
~~~

~~~sh
rabbitmqctl delete_queue '--vhost=${vhost}' pdf
rabbitmqctl import_definitions definitions.json
~~~
`;

test('a move keeps routes, messages, shovels and a service as they were, and a stage with mistakes does not', async () => {
  const { dir, edit } = await planned();
  // The upgrades take minutes, so the goal becomes the version that runs already.
  edit('scenario.yaml', (text) => text.replace('rabbitmq: "4.3"', 'rabbitmq: 3.13.7'));
  edit(
    'runbook.md',
    (text) => text.slice(0, text.indexOf('## Stage 4')).replace(/^\*\*Way back \d+ starts.*/gm, '') + MISTAKES,
  );
  const pdf = { vhost, name: 'pdf', durable: true, arguments: { 'x-queue-type': 'quorum', 'x-max-length': 5000 } };
  writeFileSync(join(dir, 'mistakes.json'), JSON.stringify({ queues: [pdf] }));

  const service = [
    '--verify',
    'cat "$QUORUM_LAB_STATE/done"',
    '--',
    'node',
    packagePath('tests', 'fixtures', 'relay.cjs'),
  ];
  const { exitCode, stdout, stderr } = await lab(['rehearse', '--plan', dir, '--json', '--out', scratch(), ...service]);
  const { stages, runs, problems, edits } = JSON.parse(stdout);
  expect(
    stages.map(({ verdict }) => verdict),
    stderr + problems,
  ).toEqual(['pass', 'pass', 'pass', 'fail', 'pass']);
  expect(stages[1].lost).toBe(0);
  expect(stages[1].stoppedMs).toBeGreaterThan(0);
  expect(stages[3].lost).toBeGreaterThanOrEqual(20);
  expect(exitCode).toBe(1);
  expect(edits).toContainEqual(
    expect.objectContaining({ change: 'added', what: expect.stringMatching(/mistakes.json/) }),
  );
  expect(edits).toContainEqual(expect.objectContaining({ file: 'scenario.yaml', change: 'changed', what: 'steps' }));

  const [{ checks, services }] = runs;
  const [, fresh] = checks.filter(({ id, verdict }) => id.endsWith(':trace') && verdict === 'fail');
  expect(fresh.evidence.differences).toEqual([expect.stringMatching(/to forms .* did not reach pdf$/)]);
  expect(problems).toContainEqual(expect.stringMatching(/refused a client that declares pdf .*x-max-length/));
  const others = checks.filter(({ id }) => /^(health|service:)|:working/.test(id));
  expect(others.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
  expect(others.map(({ id }) => id)).toEqual(expect.arrayContaining(['health', 'service:service:store']));
  expect(services.service).toMatchObject({ lost: 0, store: { missing: 0, repeated: 0 } });
});
