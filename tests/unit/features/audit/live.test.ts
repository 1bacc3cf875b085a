// The fixtures are what the script wrote on real brokers. Each expectation is what was planted there.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { packagePath } from '../../../../src/base/package.js';
import { print, printJson } from '../../../../src/cli/output.js';
import { audit } from '../../../../src/features/audit/cli/audit.js';
import { scratch } from '../../scratch.js';

vi.mock('../../../../src/cli/output.js');

const fixture = (...path) => packagePath('tests', 'fixtures', 'collected', ...path);
const textsOf = (folder) => ['n1', 'n2', 'n3'].map((node) => readFileSync(fixture(folder, `${node}.txt`), 'utf8'));
const unzipped = (...path) => gunzipSync(readFileSync(fixture(...path))).toString();
const named = ({ health }) => health.map(({ id, node, queue }) => `${id} ${node} ${queue}`).sort();

async function audited(...paths) {
  const exitCode = await audit(paths, { json: true, failOn: 'error' });
  return { exitCode, ...vi.mocked(printJson).mock.lastCall[0] };
}

function written(files) {
  const folder = scratch();
  return Object.entries(files).map(([name, text]) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  });
}

describe('collected files', () => {
  test('each state that was planted on 4.3 is named', async () => {
    const result = await audited(fixture('4.3-broken'));
    expect(result.exitCode).toBe(1);
    expect(named(result)).toEqual([
      'link-down null null',
      'link-down rabbit@n2 null',
      'member-behind rabbit@n3 behind',
      'member-down rabbit@n2 classic',
      'member-down rabbit@n2 leaderless',
      'member-down rabbit@n3 -a "b\\ ü',
      'member-down rabbit@n3 events',
      'member-down rabbit@n3 leaderless',
      'no-leader null leaderless',
      'supervisor-gave-up rabbit@n2 classic',
      'supervisor-gave-up rabbit@n2 null',
    ]);
    await audit([fixture('4.3-broken')], { markdown: true });
    expect(vi.mocked(print).mock.lastCall[0]).toMatch(/member-behind.*delete_member --vhost \/ behind rabbit@n3/s);
  });

  test('each state that was planted on 3.13, whose second node is stopped, is named', async () => {
    const result = await audited(fixture('3.13-broken'));
    expect(named(result)).toEqual([
      'link-down null null',
      'link-down rabbit@n1 null',
      'member-down null classic',
      'member-down rabbit@n2 null',
      'member-down rabbit@n2 orders',
      'no-leader null orders',
      'unacked-without-consumer null held',
    ]);
    expect(result.health.find(({ queue }) => queue === 'classic').repair.slice(1)).toEqual([
      'rabbitmqctl -n rabbit@n2 start_app',
    ]);
  });

  test('a node that the tools do not reach is not called down on its own word', async () => {
    const stopped = readFileSync(fixture('3.13-broken', 'n2.txt'), 'utf8');
    for (const [n2, why] of [
      [stopped.replaceAll('#exit 0', '#exit 69'), 'Erlang cookie'],
      [stopped, 'start_app'],
    ]) {
      const result = await audited(...written({ n2 }));
      expect(result).toMatchObject({ exitCode: 3, health: [] });
      expect(result.notJudged).toContainEqual({ what: 'rabbit@n2', why: expect.stringContaining(why) });
    }
  });

  test('a crashed classic queue is found without the log that says where it lives', async () => {
    expect(named(await audited(...written({ ...textsOf('4.3-broken') })))).toContain('member-down null classic');
  });

  test.each(['4.3-repaired'])(
    '%s passes, under traffic, polling and exclusive queues that come and go',
    async (folder) => {
      expect(await audited(fixture(folder))).toMatchObject({ exitCode: 0, health: [] });
    },
  );

  const later = (text, seconds) => text.replace(/^#ask (\d+)/gm, (_, time) => `#ask ${Number(time) + seconds}`);
  test.each([
    ['a node has no file', () => undefined, 'no file is of it'],
    ['a file is cut off', (text) => text.replace('#end', ''), 'cut off'],
    ['a file is old', (text) => later(text, -3600), 'older than another'],
    ['a file is of another cluster with the same names', (text) => text.replace('cluster-id-', '$&x'), 'same cluster'],
    ['a file is of other nodes', (text) => text.replaceAll('@n', '@m').replace('cluster-id-', '$&x'), 'same cluster'],
    ['a command failed', (text) => text.replace(/(list_bindings.*?#exit) 0/s, '$1 69'), 'exit code 69'],
    ['an answer is damaged', (text) => text.replace('"source_name"', '"source'), 'cannot read'],
    ['a vhost was left out', (text) => text.replaceAll('{"name":"/"}', '$&,{"name":"more"}'), 'MAX_VHOSTS'],
  ])('the audit is inconclusive if %s', async (_, change, why) => {
    const [n1, n2, n3] = textsOf('4.3-repaired');
    const changed = change(n3);
    const result = await audited(...written({ n1, n2, ...(changed && { changed }) }));
    expect(result).toMatchObject({ exitCode: 3, health: [] });
    expect(JSON.stringify(result.notJudged)).toContain(why);
  });

  test('queues whose members were not asked keep the audit from passing', async () => {
    const texts = textsOf('4.3-repaired').map((text) => text.replace(/#ask \d+ quorum_status.*?#exit \d+\n/gs, ''));
    expect(await audited(...written({ ...texts }))).toMatchObject({ exitCode: 3, health: [] });
  });

  test('a binding that one node lacks is a finding only if the nodes were asked at the same time', async () => {
    const row = '{"source_name":"fed","destination_name":"held","destination_kind":"queue","routing_key":"k"},';
    const [n1, n2, n3] = textsOf('4.3-broken');
    const more = n3.replace(/list_bindings .*\n\[\n/g, `$&${row}`);
    const finding = 'topology-differs rabbit@n3 held';
    expect(named(await audited(...written({ n1, n2, more })))).toContain(finding);
    expect(named(await audited(...written({ n1, n2, more: later(more, 600) })))).not.toContain(finding);
  });

  test('a node that knows only itself, while the others still list it, is a second cluster', async () => {
    const [n1, n2, n3] = textsOf('4.3-repaired');
    const alone = n3.replace(/("(disk|running)_nodes":)\[.*?\]/g, '$1["rabbit@n3"]').replace('cluster-id-', '$&x');
    expect(named(await audited(...written({ n1, n2, alone })))).toEqual(['split-cluster rabbit@n3 null']);
  });

  test('a node that lists one member more than the others is named', async () => {
    const [n1, n2, n3] = textsOf('4.3-repaired');
    const more = n1.replaceAll('"disk_nodes":[', '$&"rabbit@n4",');
    const { exitCode, health } = await audited(...written({ more, n2, n3 }));
    expect(exitCode).toBe(1);
    expect(named({ health })).toEqual(['member-down rabbit@n4 null', 'membership-differs rabbit@n4 null']);
    expect(health.find(({ id }) => id === 'membership-differs').repair).toContain('rabbitmqctl -n rabbit@n1 stop_app');
  });

  // Up to 3.13.6 the command shows Khepri also where it is not in use, and each node then leads a store of its own.
  test('the status of a Khepri that is not enabled is no finding', async () => {
    const alone = (text) =>
      text.replace(/(metadata_store_status \[\]\n)(.*?)(#exit)/gs, (_, ask, rows, exit) =>
        [ask, rows.replaceAll('"follower"', '"leader"').replace(/":\d+/g, '":1'), exit].join(''),
      );
    const texts = textsOf('4.3-repaired').map(alone);
    expect(await audited(...written({ ...texts }))).toMatchObject({ exitCode: 1 });
    const onMnesia = texts.map((text) =>
      text.replaceAll('"khepri_db","state":"enabled"', '"khepri_db","state":"disabled"'),
    );
    expect(await audited(...written({ ...onMnesia }))).toMatchObject({ exitCode: 0, health: [] });
  });

  test('the repair for lists of members that differ under Mnesia asks for no leader', async () => {
    const [n1, n2, n3] = textsOf('4.3-repaired').map((text) =>
      text.replaceAll('"khepri_db","state":"enabled"', '"khepri_db","state":"disabled"'),
    );
    const { health } = await audited(...written({ more: n1.replaceAll('"disk_nodes":[', '$&"rabbit@n4",'), n2, n3 }));
    expect(health.find(({ id }) => id === 'membership-differs').repair.slice(1)).toEqual([
      'rabbitmqctl -n rabbit@n1 stop_app',
      'rabbitmqctl -n rabbit@n1 start_app',
    ]);
  });

  const repairedWith = (change) => audited(...written({ ...textsOf('4.3-repaired').map(change) }));
  describe.each(['quorum_status', 'metadata_store_status', 'coordinator_status'])('in %s', (command) => {
    const withRows = (change) =>
      repairedWith((text) =>
        text.replace(new RegExp(`#ask \\d+ ${command} .*?#exit`, 'gs'), (answer, at) =>
          answer.replace(/\{"Node Name".*\}/g, (json) => {
            const row = JSON.parse(json);
            const level = { 'Last Log Index': 26, 'Last Written': 26, 'Last Applied': 26, 'Commit Index': 26 };
            return JSON.stringify({ ...row, ...level, ...change(row, at > text.lastIndexOf('#look')) });
          }),
        ),
      );

    test('a member that writes nothing is behind', async () => {
      const { health } = await withRows((row) => row['Node Name'] === 'rabbit@n3' && { 'Last Written': 2 });
      expect(new Set(health.map(({ id, node }) => `${id} ${node}`))).toEqual(new Set(['member-behind rabbit@n3']));
    });

    test('followers that keep calling elections are behind', async () => {
      const { health } = await withRows((row) => row['Raft State'] === 'follower' && { 'Raft State': 'pre_vote' });
      expect(health[0]).toMatchObject({ id: 'member-behind', detail: expect.stringContaining('leaves 1 of 3') });
    });

    test('members that stand still after the first look are no pass', async () => {
      const { exitCode } = await withRows(
        (row, isSecond) => isSecond && row['Raft State'] === 'leader' && { 'Last Log Index': 99, 'Last Written': 99 },
      );
      expect(exitCode).toBe(3);
    });

    test('a leader that commits nothing is behind', async () => {
      const { health } = await withRows(() => ({ 'Last Applied': 5, 'Commit Index': 5 }));
      expect(health[0]).toMatchObject({ id: 'member-behind', detail: expect.stringContaining('entry 5 of 26') });
    });
  });

  test.each([
    ['an object', (states) => states],
    ['pairs', Object.entries],
  ])('a vhost that is stopped on one node is named, from %s', async (_, form) => {
    const withState = (state) => {
      const states = form({ 'rabbit@n1': 'running', 'rabbit@n2': state, 'rabbit@n3': 'running' });
      return repairedWith((text) =>
        text.replaceAll('{"name":"/"}', JSON.stringify({ name: '/', cluster_state: states })),
      );
    };
    expect((await withState('stopped')).health).toMatchObject([{ id: 'vhost-down', node: 'rabbit@n2', vhost: '/' }]);
    const sound = await withState('running');
    expect(sound.exitCode).toBe(0);
    expect(JSON.stringify(sound.notJudged)).not.toContain('vhost-down');
    const unsaid = await withState('nodedown');
    expect(unsaid.health).toEqual([]);
    expect(unsaid.notJudged.map(({ what }) => what)).toContain('vhost-down on rabbit@n2');
  });

  test('alarms, maintenance mode and vhosts with no state are named as not judged', async () => {
    const { notJudged } = await repairedWith((text) =>
      text
        .replaceAll('"alarms":[]', '"alarms":[{"type":"resource_limit","resource":"disk","node":"rabbit@n1"}]')
        .replaceAll('"rabbit@n2":"not under maintenance"', '"rabbit@n2":"marked for maintenance"'),
    );
    const whats = notJudged.map(({ what }) => what);
    expect(whats.filter((what) => what.startsWith('That '))).toEqual([
      'That rabbit@n1 is in a disk alarm',
      'That rabbit@n2 is in maintenance mode',
    ]);
    expect(whats).toContain('vhost-down on rabbit@n3');
  });

  test.each([
    ['an empty file', '', false, 0],
    ['an empty file beside collected ones', '\n', true, 3],
    ["kubectl's error", 'Defaulted container "a" out of: a, b\nError from server (NotFound): pods "x"\n', false, 3],
    ["the shell's error", 'sh: 1: cannot open collect.sh: No such file\n', false, 3],
  ])('%s in a folder is named', async (_, text, hasCollected, exitCode) => {
    const queues = [{ name: 'q', vhost: '/', durable: true, arguments: { 'x-queue-type': 'quorum' } }];
    const definitions = JSON.stringify({ rabbit_version: '4.3.6', vhosts: [{ name: '/' }], queues });
    const others = hasCollected ? textsOf('4.3-repaired') : { 'definitions.json': definitions };
    const failed = written({ ...others, 'n4.txt': text }).at(-1);
    const result = await audited(dirname(failed));
    expect(result.exitCode).toBe(exitCode);
    expect(result.notJudged.map(({ what }) => what)).toContain(failed);
  });

  test('of files from different times, only what one shows by itself is a finding', async () => {
    const [[n1, n2], [old1, old2, old3]] = [textsOf('4.3-repaired'), textsOf('4.3-broken')];
    const mixed = await audited(...written({ n1, n2, old3 }));
    expect(mixed.exitCode).not.toBe(0);
    expect(mixed.health.filter(({ id }) => id === 'link-down')).toEqual([]);
    const inTurn = await audited(...written({ old1, old2: later(old2, 200), old3: later(old3, 400) }));
    expect(named(inTurn)).toEqual(
      expect.arrayContaining(['member-behind rabbit@n3 behind', 'no-leader null leaderless']),
    );
  });

  test("a newer file's answer counts before an older one's", async () => {
    const [n1, n2, n3] = textsOf('4.3-repaired');
    const old = later(n1, -300).replace(/metadata_store_status.*?#exit/gs, (rows) =>
      rows.replace('"follower"', '"noproc"'),
    );
    expect((await audited(...written({ old, n2, n3 }))).health).toEqual([]);
  });

  /** A shovel of advanced.config has no vhost, and each node runs its own. */
  const withShovel = (...states) => {
    const rows = states.map((state) => `,{\n"name":"fixed"\n"state":"${state}"\n"type":"static"\n`).join('');
    return written({ ...textsOf('4.3-repaired').map((text) => text.replace(/shovel_status \[\]\n/g, `$&${rows}`)) });
  };

  test('a shovel that only its last status shows to run is named as not judged', async () => {
    const { exitCode, notJudged } = await audited(...withShovel('running'));
    expect(exitCode).toBe(0);
    expect(notJudged).toContainEqual({
      what: 'Whether the shovel fixed still runs',
      why: expect.stringContaining('killed'),
    });
  });

  test('a static shovel may run on every node, and is a finding if it has ended on one', async () => {
    expect(await audited(...withShovel('running', 'running', 'running'))).toMatchObject({ exitCode: 0, health: [] });
    expect(named(await audited(...withShovel('running', 'terminated')))).toEqual(['link-down null null']);
  });

  test("the audit's rules get the real queues and members, and a difference from the files is said", async () => {
    const shrunk = textsOf('4.3-repaired').map((text) =>
      text.replace(
        /(quorum_status \["\/","held"\]\n\[\n).*?\n\]/gs,
        (all, opening) => `${opening}${/\{.*"leader".*\}/.exec(all)}\n]`,
      ),
    );
    const queues = ['behind', 'absent'].map((name) => ({ vhost: '/', name, durable: true }));
    const definitions = JSON.stringify({ rabbitmq_version: '4.2.5', queues });
    const result = await audited(...written({ ...shrunk, 'definitions.json': definitions }));
    expect(result).toMatchObject({ rabbitmq: '4.3.6', nodes: 3 });
    expect(result.findings.find(({ id }) => id === 'too-few-members').subjects).toMatchObject([{ name: 'held' }]);
    expect(result.queues.find(({ name }) => name === 'classic')).toMatchObject({ operatorPolicy: 'op', maxLength: 9 });
    expect(result.notes.join('\n')).toMatch(/version is 4.3.6.*4.2.5.*behind is a quorum queue of 3.*lacks.*absent/s);
  });
});

describe('logs', () => {
  const log = unzipped('4.3-broken', 'n2.log.gz');
  const eachLine = (change) => log.split('\n').map(change).join('\n');
  const boot = '2027-01-01 00:00:00.000000+00:00 [info] <0.1.0>  Starting RabbitMQ 4.3.6 on Erlang\n';

  test.each([
    ['plain', log],
    ['with colours', eachLine((line) => `\x1b[38;5;160m${line}\x1b[0m`)],
    ['of Compose', eachLine((line) => `\x1b[36mn2-1  | \x1b[0m${line}\nn1-1  | ${boot.trim()}`)],
    ['of kubectl', eachLine((line) => `[pod/mq-1/rabbitmq] 2026-12-31T21:49:22.123456789Z ${line}`)],
    ["of Docker's own", eachLine((line) => JSON.stringify({ log: `${line}\n`, stream: 'stdout' }))],
    [
      'of journalctl, with two hosts',
      eachLine((line) => `Dec 31 21:49:22 n2 rabbitmq-server[812]: ${line}\nDec 31 21:49:22 n1 sh[9]: ${boot.trim()}`),
    ],
    ['with any prefix', eachLine((line) => `17 mq/prod (stdout) > ${line}`)],
    ['in JSON with a prefix', unzipped('n2-json.log.gz').replace(/^/gm, '17 mq/prod (stdout) > ')],
    ['in JSON', unzipped('n2-json.log.gz')],
    ['from PowerShell', Buffer.from(`\ufeff${log.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ])('a log %s shows the supervisor that gave up', async (_, text) => {
    const { exitCode, health } = await audited(...written({ 'rabbit@n2.log': text }));
    expect(exitCode).toBe(1);
    expect(health).toMatchObject([
      { node: 'rabbit@n2', detail: expect.stringContaining('rabbit_core_metrics_gc_sup') },
    ]);
  });

  test('a file of settings that quotes a line of a log is no log', async () => {
    const result = await audited(...written({ 'rabbitmq.conf': `# ${boot}heartbeat = 30\n` }));
    expect(result.health).toBeUndefined();
  });

  test('a later boot ends the finding, in whichever file it is, and a log alone does not pass', async () => {
    for (const files of [{ 'a.log': log + boot }, { 'a.log': boot, 'a.log.0': log }])
      expect(await audited(...written(files))).toMatchObject({ exitCode: 3, health: [] });
  });

  test("a log from before the node's uptime is no finding", async () => {
    const old = log.replaceAll(/^2026-/gm, '2025-');
    expect(await audited(...written({ ...textsOf('4.3-repaired'), old }))).toMatchObject({ exitCode: 0, health: [] });
  });

  test('no body or password is quoted', async () => {
    const reasons = ['<<"a>>hunter2">>', '"hunter2"', 'amqp://u:hunter2@h', '<<104,\n117,110>>', '[104,117,110]'];
    const lines = reasons.flatMap((reason, index) =>
      [
        'crasher:',
        'initial call: a:b/1',
        `registered_name: '%2F_behind'`,
        ...`exception exit: {bad,${reason}}`.split('\n'),
      ].map((line) => `2026-12-31 23:00:0${index}.000000+00:00 [error] <0.1.0> ${line}`),
    );
    for (
      let at = 0;
      at < lines.length;
      at = lines.findIndex((line, index) => index > at && line.endsWith('crasher:')) >>> 0
    ) {
      const { health, incidents } = await audited(
        ...written({ ...textsOf('4.3-broken'), 'n3.log': lines.slice(at).join('\n') }),
      );
      const quoted = JSON.stringify([health.map((each) => each.log), incidents]);
      expect(quoted).toContain('exception exit: {bad,');
      expect(quoted).not.toMatch(/hunter2|104|117/);
    }
  });
});
