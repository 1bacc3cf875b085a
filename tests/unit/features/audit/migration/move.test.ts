import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readRunbook } from '../../../../../src/features/audit/migration/read-runbook.js';
import { leftOpenSection } from '../../../../../src/features/audit/report/left-open.js';
import { renderRunbook } from '../../../../../src/features/audit/report/runbook.js';
import { toMarkdown } from '../../../../../src/report/document.js';
import { binding, exchange, policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, migrationOf, RELEASED, rehearsalOf } from './plans.js';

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

test('a released plan opens whole, with every command that it was written with', () => {
  const { runbook, removed, lines } = rehearsalOf(RELEASED);
  expect([removed, runbook.flaws]).toEqual([[], []]);
  expect(lines).toContain('rabbitmqctl import_definitions move-1-back.json');
});

const movesOf = (file, options) => JSON.parse(migrationOf(file, options).files['moves.json']);
const namesIn = ({ declare }) => declare.queues.map(({ name }) => name);

test('queues that feed each other share a batch, even one that is then too large', () => {
  const local = (name, ends) => shovel('/', name, 'amqp://', 'amqp://', ends);
  const file = {
    policies: DELAY.policies,
    exchanges: [exchange('dlx', 'fanout'), exchange('onward', 'direct'), exchange('ring', 'x-consistent-hash')],
    queues: [
      queue('a', to('Between')),
      ...['lone', 'out', 'shard1'].map((name) => queue(name)),
      queue('Between', to('b')),
      ...['c', 'd'].map((name) => queue(name, { 'x-dead-letter-exchange': 'dlx' })),
      ...['b', 'dead', 'in', 'shard2', 'alone'].map((name) => queue(name)),
    ],
    bindings: [
      binding('dlx', 'dead'),
      binding('onward', 'in', 'k'),
      binding('ring', 'shard1', '1'),
      binding('ring', 'shard2', '1'),
    ],
    parameters: [local('s', { 'src-queue': 'out', 'dest-exchange': 'onward', 'dest-exchange-key': 'k' })],
  };
  expect(movesOf(file, { batch: 2 }).batches.map(namesIn)).toEqual([
    ['a', 'b'],
    ['lone', 'alone'],
    ['out', 'in'],
    ['shard1', 'shard2'],
    ['c', 'd', 'dead'],
  ]);
  expect(movesOf(file).batches.map((each) => namesIn(each).length)).toEqual([11]);
});

test('a batch is of one vhost, and only its move comes between the stop and the start of its applications', () => {
  const vhosts = ['/', 'other'];
  const { stages } = migrationOf({
    queues: vhosts.map((vhost) => queue('work', {}, { vhost })),
    policies: vhosts.map((vhost) => policy('ha', '', { ...MIRRORED, 'max-length': 9 }, { vhost })),
  });
  const stepsOf = (parts) =>
    parts
      .flatMap(({ actions }) => actions)
      .map(({ kind, vhost, words }) =>
        words ? (words[1] === 'eval' ? `${words[4]} ${words[6]}` : words[1]) : `${kind} ${vhost}`,
      );
  const { parts } = stages.findLast(({ title }) => title.startsWith('Move'));
  expect(stepsOf(parts)).toEqual([
    'prepare 2',
    'set_policy',
    'set_operator_policy',
    'stop other',
    'move 2',
    'start other',
    'tidy 2',
  ]);
  expect(stepsOf(parts.at(-1).wayBack)).toEqual([
    'stop other',
    'undo 2',
    'start other',
    'tidy 2',
    'clear_policy',
    'clear_operator_policy',
  ]);
  const ending = stages.find(({ title }) => title === 'End all mirroring').parts;
  expect(stepsOf(ending).slice(0, 7)).toEqual([
    'verify all',
    'set_operator_policy',
    'set_operator_policy',
    'set_policy',
    'set_policy',
    'clear_policy',
    'clear_operator_policy',
  ]);
});

test('the setting for unchanged applications is installed before the first move, whatever the file said', () => {
  const key = 'quorum_queue.property_equivalence.relaxed_checks_on_redeclaration';
  for (const rabbitmq of ['3.12.14', '3.13.7']) {
    const { files, stages } = migrationOf(DELAY, { rabbitmq, conf: `${key} = false` });
    expect(files['rabbitmq.conf'].match(/^\w.*/gm)).toEqual([`${key} = true`, 'max_message_size = 134217728']);
    const before = stages.slice(
      0,
      stages.findIndex(({ title }) => title.startsWith('Move')),
    );
    expect(before.flatMap(({ parts }) => parts.flatMap(({ actions }) => actions))).toContainEqual({
      kind: 'install',
      file: 'rabbitmq.conf',
      on: 'every',
    });
  }
});

test('a queue that stays is held too if its dead letters can reach one that moves, and is not replaced', () => {
  const queues = [
    queue('work'),
    queue('Near', { ...QUORUM, ...to('work') }),
    queue('Far', to('Near')),
    queue('Apart', to('End')),
    queue('End'),
    queue('Fleeting', to('work'), { auto_delete: true }),
  ];
  const [batch] = movesOf({ queues, policies: DELAY.policies }).batches;
  expect([namesIn(batch), batch.alsoHeld, batch.mustBeEmpty]).toEqual([['work'], ['Near', 'Far'], ['Fleeting']]);
});

test('a rehearsal runs no other Erlang than the program that a plan is written with', () => {
  const files = filesOf(DELAY);
  const edited = (name, from, into) => () => rehearsalOf(files, { [name]: (text) => text.replace(from, into) });
  expect(edited('move.erl', 'AT_ONCE, 32', 'AT_ONCE, 8')).toThrow(/move.erl is not one that this or an earlier/);
  expect(edited('runbook.md', 'M:main', 'M:other')).toThrow(/does not run "rabbitmqctl eval"/);
  expect(edited('runbook.md', '/move.erl check', '/other.erl check')).toThrow(/does not run "rabbitmqctl eval"/);
  expect(edited('moves.json', '"batches"', '"lots"')).toThrow(/moves.json is not in the form/);
});

test('the last lines say that the plan was written, and what it leaves open', () => {
  const closing = (file, options) => toMarkdown([leftOpenSection(migrationOf(file, options))]);
  expect(closing(DELAY)).toMatch(/The plan was written.* It leaves nothing open/);
  const queues = [queue('work'), queue('ranked', { 'x-max-priority': 5 })];
  expect(closing({ ...DELAY, queues, bindings: [] }, { conf: 'default_pass = x' })).toMatch(
    /It leaves open:[\s\S]*1 queue to lose mirroring and not move: ranked[\s\S]*1 setting to put back/,
  );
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
  const { batches, links } = JSON.parse(files['moves.json']);
  const named = parameters.map(({ vhost, name }) => ({ vhost, name }));
  expect(batches[0].shovels).toEqual(named.slice(0, -1));
  expect(links).toMatchObject(named);
  expect(JSON.stringify(files)).not.toContain('PLANTED');
});

test('files that define no queue get no plan, and no mirroring ends before a check for queues that they lack', () => {
  expect(() => migrationOf({ policies: DELAY.policies })).toThrow(/the files define no queue/);
  const policies = [policy('ha', '', MIRRORED, { vhost: 'unseen' })];
  const lines = commandsOf(migrationOf({ queues: [queue('work')], policies })).map(({ words }) => words.join(' '));
  expect(lines.join('\n')).toMatch(/move.erl verify \S+moves.json all\nrabbitmqctl clear_policy --vhost=unseen/);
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
    const [, , check, stop] = moveIn(file).parts;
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
    expect(moveIn(DELAY).parts[2].actions).toEqual([{ kind: 'stop', vhost: '/' }]);
  });
});

test('a runbook names each file of rabbitmqctl by its whole path, and says first how to put it there', () => {
  const files = filesOf(DELAY);
  const text = files['runbook.md'];
  const named = text.match(/^rabbitmqctl .*/gm).flatMap((line) => line.match(/\S+\.(json|erl)\b/g) ?? []);
  expect(new Set(named)).toEqual(
    new Set(['backup.json', 'move.erl', 'moves.json'].map((name) => `/var/lib/rabbitmq-plan/${name}`)),
  );
  expect(text).toMatch(/-m 700 \/var\/lib\/rabbitmq-plan.*-m 600 moves.json move.erl \/var.*## Stage 1/s);
  const inFolder = (folder) =>
    rehearsalOf(files, { 'runbook.md': (each) => each.replaceAll('/var/lib/rabbitmq-plan/', folder) });
  expect(inFolder('').commands).toEqual(rehearsalOf(files).commands);
  expect(() => inFolder('/var/lib/rabbitmq-plan/../')).toThrow(/name one file/);
});
