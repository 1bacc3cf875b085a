import { expect, test } from 'vitest';
import { presentHealth } from '../../../../src/check/health/present.js';
import { LogReader } from '../../../../src/cluster/examine/logs.js';
import { queuesAmong } from '../../../../src/faults/status.js';
import { ctlWords, healthLines } from '../../../../src/features/game-day/report/view.js';
import { nodeForTool, plainText, recordTool, requireTool } from '../../../../src/run/tool.js';
import { group, state } from '../../check/states.js';

const { signal } = new AbortController();
const DOWN = { role: 'down', term: undefined, applied: undefined, committed: undefined };

/** n1 has committed this much, and n3 has applied that much. */
const look = (committed, applied, changes = {}) =>
  state({
    groups: [
      group({ members: { n1: { committed, applied: committed }, n2: { applied: committed }, n3: { applied } } }),
    ],
    ...changes,
  });

async function healthAfter(looks, before) {
  let taken = 0;
  const found = await presentHealth(async () => [looks[taken++]], before && [before]);
  return { ...found, ids: found.health.map(({ id, node }) => `${id} ${node}`), taken };
}

test('a member that stays behind is a finding, and one that was only asked before its leader is not', async () => {
  expect(await healthAfter([look(200, 100), look(300, 100)])).toMatchObject({ ids: ['member-behind n3'], taken: 2 });
  expect(await healthAfter([look(200, 190), look(300, 290)])).toMatchObject({ ids: [], taken: 2 });
});

test('one look is enough for a sound cluster, for a node that is cut off, and after a recent look', async () => {
  expect(await healthAfter([look(100, 100)])).toMatchObject({ ids: [], notJudged: [], taken: 1 });
  expect(await healthAfter([look(300, 290)], look(200, 190))).toMatchObject({ ids: [], taken: 1 });
  const cut = await healthAfter([look(200, 100, { nodes: { n3: { sees: ['n3'] } } })]);
  expect(cut).toMatchObject({ ids: expect.arrayContaining(['split-cluster n3']), taken: 1 });
});

test('what a destroyed node leaves is a finding, with a repair', async () => {
  const gone = state({ nodes: { n3: { state: 'gone' } }, groups: [group({ members: { n3: DOWN } })] });
  const { health } = await healthAfter([gone]);
  expect(health).toMatchObject([{ id: 'member-down', node: 'n3', queue: 'orders' }]);
  expect(health[0].repair.join('\n')).toContain('forget_cluster_node rabbit@n3');
});

test.each([
  [{ n3: 'stopped' }, ['rabbitmqctl -n rabbit@n3 start_app']],
  [{ n3: 'paused' }, []],
  [{ n2: 'paused', n3: 'stopped' }, ['rabbitmqctl -n rabbit@n3 start_app']],
  [
    { n1: 'stopped', n2: 'stopped', n3: 'paused' },
    ['n1', 'n2'].map((node) => `rabbitmqctl -n rabbit@${node} start_app`),
  ],
])('nodes that are only %j are woken, and never given up', async (halts, commands) => {
  const each = (value) => Object.fromEntries(Object.entries(halts).map(([node, halt]) => [node, value(halt)]));
  const halted = state({
    nodes: each((halt) => ({ state: 'down', halt })),
    groups: [group({ members: each(() => DOWN) })],
  });
  const [{ repair }] = (await healthAfter([halted])).health;
  expect(repair.filter((line) => !line.startsWith('#'))).toEqual(commands);
  expect(repair.join().includes('# Resume')).toBe(Object.values(halts).includes('paused'));
});

test('a node that could not be examined is named, and the cluster is not called whole', async () => {
  const nodes = { n3: { state: 'unknown', reason: 'no answer after 10 s' } };
  const found = await healthAfter([state({ nodes, groups: [group({ members: { n3: { role: 'unknown' } } })] })]);
  expect(healthLines({ ...found, isWhole: false })).toEqual([
    'The lab cannot tell whether the cluster is whole.',
    'n3 is not judged: it could not be examined (no answer after 10 s).',
  ]);
});

test('a queue has a depth while its leader has entries left to apply, and no majority with its followers down or cut off', async () => {
  const busy = { counts: { ready: 40, unacked: 2, consumers: 1 }, members: { n1: { committed: 900 } } };
  const groups = [group(busy), group({ members: { n2: DOWN, n3: DOWN } }), group({ kind: 'store' })];
  expect(await queuesAmong(groups, async () => false)).toMatchObject([
    { leader: 'n1', term: 2, hasMajority: true, messages: 42 },
    { leader: 'n1', hasMajority: false, messages: null },
  ]);
  expect(await queuesAmong([group()], async () => true)).toMatchObject([{ hasMajority: false }]);
});

test('a log is read from its boot, then only from its newest line, and no line counts twice', async () => {
  const start = Date.parse('2026-01-01T00:00:00Z');
  const gaveUp = (second) =>
    ['supervisor: {local,some_sup}', 'reason: reached_max_restart_intensity'].map((text) => ({
      at: start + second * 1000,
      line: `2026-01-01 00:00:0${second}.000000+00:00 [error] <0.1.0> ${text}`,
    }));
  const [lines, asked] = [[...gaveUp(1), ...gaveUp(3)], []];
  let startedAt = start + 2000;
  const reader = new LogReader({
    inspect: async () => ({ state: 'running', startedAt }),
    async readLog({ since }, onLine) {
      asked.push((since - start) / 1000);
      for (const { at, line } of lines) if (at >= since) onLine(line);
      return { ended: Promise.resolve(), stop() {} };
    },
  });
  const reports = async () => (await reader.read(signal, 1000)).reduce((sum, { count }) => sum + count, 0);
  expect([await reports(), await reports()]).toEqual([1, 1]);
  lines.push(...gaveUp(5));
  expect(await reports()).toBe(2);
  startedAt = start + 6000;
  expect(await reports()).toBe(0);
  expect(asked).toEqual([2, 3, 3, 6]);
});

test("only RabbitMQ's tools are run, on a node that runs", () => {
  expect(() => requireTool(['ls'])).toThrow('"ls" is not one of RabbitMQ\'s tools');
  expect(() => requireTool([])).toThrow('is not one of');
  expect(() => requireTool(['rabbitmqctl', '-n', 'rabbit@n2', 'shutdown'])).toThrow('use the fault "stop"');
  expect(() => requireTool(['rabbitmqctl', 'eval', 'a,\nb.'])).not.toThrow();
  const nodes = [
    { name: 'n1', state: 'paused' },
    { name: 'n2', state: 'running' },
  ];
  expect(() => nodeForTool({ nodes }, 'n7')).toThrow('unknown node "n7"');
  expect(() => nodeForTool({ nodes }, 'n1')).toThrow('n1 is paused, so no tool can run on it: use n2');
});

test('a repair is to be pasted on a node that serves and has no fault', () => {
  const node = (name, changes) => ({ node: name, state: 'running', answers: true, faults: [], ...changes });
  expect(ctlWords('c', [node('n1', { faults: ['isolate'] }), node('n2', { answers: false }), node('n3')])).toBe(
    'ctl n3 --cluster c',
  );
  expect(ctlWords('c', [node('n1', { state: 'down' })])).toBeUndefined();
});

test("a tool's table keeps its lines, and loses its controls", () => {
  expect(plainText('\x1b(0lqwqk\x1b(B\n\x1b(0x\x1b(B \x1b[1mquux\x1b[0m')).toBe('┌─┬─┐\n│ quux');
});

test.each([
  [['rabbitmq-queues', 'peek', 'orders', '1'], false],
  [['rabbitmqctl', '-n', 'rabbit@n2', 'export_definitions', '-'], false],
  [['rabbitmq-diagnostics', 'log_tail'], false],
  [['rabbitmq-queues', 'quorum_status', 'peek'], true],
])("the day's record keeps the output of %j: %s", async (run, isKept) => {
  const events = [];
  const record = { cluster: { secrets: [] }, add: (event) => events.push(event) };
  const result = { exitCode: 0, stdout: 'card 4111', stderr: '' };
  expect(await recordTool(record, { step: 1, node: { name: 'n1' }, run }, async () => result)).toEqual(result);
  expect(JSON.stringify(events).includes('card 4111')).toBe(isKept);
});
