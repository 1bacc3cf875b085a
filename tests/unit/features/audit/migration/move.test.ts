import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../../../../src/base/package.js';
import { readRunbook } from '../../../../../src/features/audit/migration/read-runbook.js';
import { renderRunbook } from '../../../../../src/features/audit/report/runbook.js';
import { binding, exchange, policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, migrationOf, rehearsalOf } from './plans.js';

const to = (target) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': target });
const DELAY = {
  policies: [policy('ha', '^[a-z]', MIRRORED)],
  exchanges: [exchange('events', 'topic'), exchange('later', 'topic')],
  queues: [queue('work'), queue('wait', { 'x-message-ttl': 60_000, 'x-dead-letter-exchange': 'events' })],
  bindings: [binding('events', 'work', 'order.*'), binding('later', 'wait', 'order.*')],
};
const shovel = (vhost, name, from, into, more = {}) => ({
  ...{ component: 'shovel', vhost, name },
  value: { 'src-uri': from, 'dest-uri': into, ...more },
});
const commandsOf = ({ stages }) =>
  stages.flatMap(({ parts }) => parts.flatMap(({ actions }) => actions)).filter(({ kind }) => kind === 'command');
const REKEYED = expect.stringMatching(/replace each message's routing key, by which the dead letters of wait are/);

test('a released plan opens whole, and fails because its move loses what waits to be retried', () => {
  const dir = packagePath('tests', 'fixtures', 'released-plan');
  const files = Object.fromEntries(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), 'utf8')]));
  const { runbook, removed, yaml } = rehearsalOf(files);
  expect(yaml).toBe(files['scenario.yaml']);
  expect(removed).toEqual([]);
  expect(runbook.flaws).toEqual([REKEYED, REKEYED]);
  const fixedKey = (text) => text.replace('"x-message-ttl"', '"x-dead-letter-routing-key": "mail", $&');
  expect(rehearsalOf(files, { 'definitions.json': fixedKey }).runbook.flaws).toEqual([]);
});

test('a shovel that is edited to replace the key is a flaw, on the way out and back', () => {
  const files = filesOf(DELAY);
  expect(rehearsalOf(files).runbook.flaws).toEqual([]);
  const out = (text) => text.replaceAll('"dest-exchange"', '"dest-exchange-key": "k", $&');
  const back = (text) => text.replace('"dest-exchange": "quorum-lab-move.2"', '"dest-queue": "wait"');
  expect(rehearsalOf(files, { 'move-1-out.json': out }).runbook.flaws).toEqual([REKEYED]);
  expect(rehearsalOf(files, { 'move-1-back.json': back }).runbook.flaws).toEqual([REKEYED]);
});

test('no shovel starts before a check of the bindings that it publishes to', () => {
  const migration = migrationOf(DELAY);
  const imported = [];
  const checked = new Set();
  let shovels = 0;
  for (const { words, until } of commandsOf(migration)) {
    const { bindings = [], parameters = [] } = JSON.parse(migration.files[words[2]] ?? '{}');
    for (const { value } of parameters.filter(({ component }) => component === 'shovel')) {
      expect(checked).toContain(`${decodeURIComponent(value['dest-uri'].slice(8))} ${value['dest-exchange']}`);
      shovels++;
    }
    imported.push(...bindings);
    const counted = imported.filter((each) => words[2] === `--vhost=${each.vhost}` && each.routing_key === until?.are);
    if (counted.length === until?.lines) for (const { vhost, source } of counted) checked.add(`${vhost} ${source}`);
  }
  expect(shovels).toBe(5);
});

test('the goal is that no temporary exchange is left, whatever the runbook does', () => {
  const untidy = (text) => text.replace(/^rabbitmqctl (eval|list_bindings .* no line).*\n/gm, '');
  const { scenario } = rehearsalOf(filesOf(DELAY), { 'runbook.md': untidy });
  const { ctl } = scenario.steps.findLast((step) => step.ctl?.run.includes('list_bindings'));
  expect([ctl.run[2], ctl.until]).toMatchObject(['--vhost=/', { lines: 0, are: 'quorum-lab-move' }]);
});

test('a queue that stays is held too if its dead letters can reach one that moves, and is not deleted', () => {
  const queues = [
    queue('work'),
    queue('Near', { ...QUORUM, ...to('work') }),
    queue('Far', to('Near')),
    queue('Apart', to('End')),
    queue('End'),
    queue('Fleeting', to('work'), { auto_delete: true }),
  ];
  const files = filesOf({ queues, policies: DELAY.policies });
  expect(JSON.parse(files['move-1-out.json']).parameters.map(({ name }) => name)).toEqual(['work', 'Near', 'Far']);
  expect(files['runbook.md'].match(/(?<=delete_queue .*)\S+$/gm)).toEqual(['work']);
  expect(files['runbook.md']).toMatch(/run empty first, since a shovel cannot hold .*: Fleeting\./);
});

test("the team's shovels that may use the vhost are stopped and started by name", () => {
  const [here, there] = ['amqp://u:PLANTED@h/%2F?heartbeat=5', 'amqps://u:PLANTED@h/other'];
  const parameters = [
    shovel('/', 'at home', there, there),
    shovel('other', 'second uri', there, [there, here]),
    shovel('other', 'default vhost', 'amqp://', there),
    shovel('other', 'not shown'),
    shovel('other', 'amqp 1.0', there, there, { 'dest-protocol': 'amqp10' }),
    shovel('other', 'elsewhere', [there, there], there),
  ];
  const files = filesOf({ ...DELAY, parameters });
  const { commands, runbook } = rehearsalOf(files);
  const named = (call) => commands.filter((words) => words[2]?.includes(call)).map((words) => words.slice(3));
  const used = parameters.slice(0, -1).map(({ vhost, name }) => [vhost, name]);
  expect([named('stop_child'), named('adjust'), runbook.flaws]).toEqual([used, used, []]);
  expect(JSON.stringify(files)).not.toContain('PLANTED');

  const edited = (edit) => rehearsalOf(files, { 'runbook.md': edit });
  expect(edited((text) => text.replace(/^.*:adjust.*\n/m, '')).runbook.flaws).toEqual([
    expect.stringMatching(/the shovel at home is stopped, and never started again/),
  ]);
  expect(() => edited((text) => text.replace("_2}).'", "_2}), node().'"))).toThrow(/does not run "rabbitmqctl eval"/);
});

test('files that define no queue get no plan, and a vhost with none keeps its mirrors until it is seen to be empty', () => {
  expect(() => migrationOf({ policies: DELAY.policies })).toThrow(/the files define no queue/);
  const policies = [...DELAY.policies, policy('ha', '', MIRRORED, { vhost: 'unseen' })];
  expect(
    commandsOf(migrationOf({ ...DELAY, policies })).filter(({ words }) => words[2] === '--vhost=unseen'),
  ).toMatchObject([
    { words: expect.arrayContaining(['list_queues', 'type']), until: { lines: 0, are: 'classic' } },
    { words: expect.arrayContaining(['clear_policy']) },
  ]);
});

test('names with the credentials of several URIs give no plan, which could only hold other names', () => {
  const names = ['a amqp://u:PLANTED2@h', 'a amqp://redacted@h', 'a amqp://u:PLANTED3@h'];
  const queues = [queue('first', { note: 'amqp://u:PLANTED@h' }), ...names.map((name) => queue(name))];
  const plan = () => filesOf({ queues, parameters: [shovel('/', 's', 'amqp://u:PLANTED@h')] });
  expect(plan).toThrow(/the queue first has .* credentials/);
  expect(plan).not.toThrow(/PLANTED/);
});

describe('a name stays text', () => {
  const NAMES = [
    'v$(touch made)',
    'v`touch made`',
    'v; touch made',
    "it's  >made '",
    '=ls',
    '!! *',
    ' v',
    "'v'",
    'a b',
  ];
  const migration = migrationOf({
    queues: NAMES.map((name) => queue(name, {}, { vhost: name })),
    policies: NAMES.map((name) => policy(name, '', MIRRORED, { vhost: name })),
    parameters: NAMES.map((name) => shovel(name, name, 'amqp:///x', 'amqp:///x')),
  });
  const runbook = renderRunbook(migration);
  const own = ({ words }) => words[0] === 'rabbitmqctl';
  const written = commandsOf(migration).filter(own);
  const read = readRunbook(runbook, 'runbook.md')
    .stages.flatMap(({ actions }) => actions)
    .filter((action) => action.kind === 'command' && own(action));

  test('when the lab reads it back', () => {
    expect(read.map(({ words, until }) => [words, until])).toEqual(written.map(({ words, until }) => [words, until]));
  });

  // Without interactive_comments, bash reads a comment as an interactive zsh does.
  for (const [shell, ...flags] of [
    ['bash', '--norc', '-i'],
    ['bash', '--norc', '+O', 'interactive_comments', '-i'],
    ['zsh', '-f', '-i'],
  ])
    test.skipIf(spawnSync(shell, ['--version']).error)(`in ${shell} ${flags.join(' ')}`, () => {
      const cwd = mkdtempSync(join(tmpdir(), 'runbook-'));
      onTestFinished(() => rmSync(cwd, { recursive: true }));
      const lines = runbook.split('\n');
      const input = [
        `rabbitmqctl() { printf '%s\\t' rabbitmqctl "$@" >> calls; echo >> calls; }`,
        ...read.map(({ line }) => lines[line - 1]),
        '',
      ].join('\n');
      // In a session of its own, the shell has no terminal to take over.
      spawnSync(shell, flags, { cwd, input, detached: true, env: { PATH: process.env.PATH, HOME: cwd, HISTFILE: '' } });
      const calls = readFileSync(join(cwd, 'calls'), 'utf8').trimEnd().split('\n');
      expect(calls.map((call) => call.split(/\t(?:#.*)?/).filter(Boolean))).toEqual(
        written.map(({ words }) => words.filter(Boolean)),
      );
      expect(readdirSync(cwd)).toEqual(['calls']);
    });
});

describe('what the stop of the applications would lose', () => {
  const moveIn = (file) => migrationOf(file).stages.find(({ title }) => title.startsWith('Move'));
  const TTL = { 'x-message-ttl': 5000 };

  test('is named, and checked while the consumers still run', () => {
    const file = {
      policies: [...DELAY.policies, policy('idle', '^ByPolicy', { expires: 30_000 })],
      queues: [
        queue('work'),
        queue('short', { 'x-expires': 60_000 }),
        queue('moved', { 'x-expires': 7_200_000 }),
        queue('Plain', { 'x-expires': 60_000, ...to('work') }),
        queue('ByPolicy'),
        queue('ticks', TTL),
        queue('Nowhere', { ...TTL, ...to('missing') }),
        queue('NoExchange', { ...TTL, 'x-dead-letter-exchange': 'missing' }),
        queue('First', { ...TTL, ...to('Second') }),
        queue('Second', { ...TTL, ...to('Plain') }),
        queue('Safe', { ...TTL, ...to('work') }),
      ],
    };
    const [check, stop] = moveIn(file).parts;
    for (const name of ['short', 'moved', 'Plain', 'ByPolicy', 'ticks', 'Nowhere', 'NoExchange', 'First', 'Second'])
      expect(check.text).toContain(`${name} (`);
    expect(check.text).not.toMatch(/Safe|work \(/);
    expect(check.actions.map(({ words }) => words.join(' '))).toEqual([
      'rabbitmqctl list_queues --vhost=/ name messages --silent',
    ]);
    expect(stop.actions).toEqual([{ kind: 'stop', vhost: '/' }]);
    expect(rehearsalOf(filesOf(file)).runbook.flaws).toEqual([]);
  });

  test('is nothing in a delay queue that leads to a lasting one', () => {
    expect(moveIn(DELAY).parts[0].actions).toEqual([{ kind: 'stop', vhost: '/' }]);
  });
});
