import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../../../src/base/package.js';
import { renderDayReport, renderLiveView } from '../../../../src/features/game-day/report/pages.js';
import { scenarioOfDay } from '../../../../src/features/game-day/report/scenario.js';
import { storyOfDay } from '../../../../src/features/game-day/report/story.js';
import { lastingAfter, stoppedAfter } from '../../../../src/history/lasting.js';
import { unrecordedRepairs } from '../../../../src/run/day-record.js';
import { requireNoLastingTool } from '../../../../src/run/lease.js';
import { parseScenario } from '../../../../src/scenario/parse.js';
import { appendToDay, readDay } from '../../../../src/store/day.js';

const NODES = ['n1', 'n2', 'n3'];
const ORDERS = { vhost: '/', name: 'orders', type: 'quorum', members: NODES, leader: 'n1', term: 1 };
const LEADER = { leader: 'orders' };

function seen(at, queues = [], down = []) {
  const states = Object.fromEntries(NODES.map((node) => [node, down.includes(node) ? 'down' : 'running']));
  return { type: 'seen', at: at * 1000, states, serving: NODES.filter((node) => !down.includes(node)), queues };
}

function did(at, step, fault, nodes, of = undefined) {
  return ['begin', 'effect'].map((type) => ({ type, at: at * 1000, step, fault, nodes, of, proof: 'seen' }));
}

function asked(at, step, fault, args, nodes) {
  return [{ type: 'fault', at: at * 1000, step, fault, args, groups: [nodes] }, ...did(at, step, fault, nodes)];
}

function dayOf(...events) {
  const settings = { nodes: 3, rabbitmq: '4.2.5' };
  return [{ type: 'day', at: 0, format: 1, cluster: 'c', settings }, seen(0, [ORDERS]), ...events.flat()];
}

/** It takes half a second. With an exit code of null it never ends. */
function ran(at, step, node, line, exitCode = 0) {
  const end = { type: 'ctlDone', at: at * 1000 + 500, step, node, exitCode, output: '<b>said</b>' };
  return [{ type: 'ctl', at: at * 1000, step, node, run: line.split(' ') }, ...(exitCode === null ? [] : [end])];
}

const stopped = (at, nodes) => ({ type: 'stopped', at: at * 1000, nodes });
const elected = (at, node, term) => ({ type: 'elected', at: at * 1000, vhost: '/', name: 'orders', node, term });
const ready = (at, node) => ({ type: 'ready', at: at * 1000, node });

/** The second at which each span of a queue's row begins, and who serves it or why nobody does. */
function rowOf(day, name = 'orders') {
  const { service } = storyOfDay(day).queues.find((queue) => queue.name === name);
  return service.map(({ from, state }) => `${from / 1000} ${state.node ?? `${state.kind}: ${state.why}`}`);
}

/** The steps after the traffic, of a scenario that is valid. */
function stepsOf(...events) {
  const text = scenarioOfDay(dayOf(...events));
  parseScenario(text, 'day.yaml');
  return parse(text)
    .steps.slice(3)
    .map((step) => (step.expect ? 'available' : step));
}

test('a fault that was alone keeps its role, its length and its repair, and idle time is cut', () => {
  expect(
    stepsOf(asked(60, 1, 'kill', LEADER, ['n1']), did(90, 2, 'start', ['n1']), asked(900, 3, 'blip', ['all'], NODES)),
  ).toEqual([
    { kill: LEADER, as: 'kill-1' },
    { sleep: '30s' },
    { heal: 'kill-1' },
    'available',
    { sleep: '10s' },
    { blip: NODES },
    'available',
  ]);
});

test('faults that overlap name their nodes, and service is expected only after the last repair', () => {
  expect(
    stepsOf(
      asked(1, 1, 'isolate', LEADER, ['n1']),
      asked(1, 2, 'kill', ['n2', 'n3'], ['n2', 'n3']),
      did(1, 3, 'start', ['n2']),
      did(1, 4, 'heal', NODES, 1),
      did(1, 5, 'start', ['n3']),
    ),
  ).toEqual([
    { isolate: 'n1', as: 'isolate-1' },
    { kill: ['n2', 'n3'], as: 'kill-2' },
    { start: 'n2' },
    { heal: 'isolate-1' },
    { heal: 'kill-2' },
    'available',
  ]);
});

test('the scenario keeps the settings of "up --like", and needs none of its files', () => {
  const day = dayOf(asked(10, 1, 'kill', ['n2'], ['n2']));
  Object.assign(day[0].settings, { like: ['definitions.json'], config: { net_ticktime: '20' } });
  expect(parse(scenarioOfDay(day)).cluster).toEqual({ nodes: 3, rabbitmq: '4.2.5', config: { net_ticktime: '20' } });
});

test('a flap is one step, with the rounds that it had', () => {
  const [flap] = asked(1, 1, 'flap', { node: ['n2'], down: '1s', up: '1s', times: 9 }, ['n2']);
  const round = (at) => [...did(at, 1, 'isolate', ['n2']), ...did(at + 1, 1, 'heal', NODES, 1)];
  expect(stepsOf(flap, round(1), round(3))).toEqual([
    { flap: { node: ['n2'], down: '1s', up: '1s', times: 2 } },
    'available',
  ]);
});

test('a fault outlasts a flap, and keeps its own repair', () => {
  const [flap] = asked(1, 2, 'flap', { node: ['n2'], down: '1s', up: '1s', times: 1 }, ['n2']);
  const round = [...did(1, 2, 'isolate', ['n2']), ...did(1, 2, 'heal', NODES, 2)];
  expect(stepsOf(asked(1, 1, 'isolate', ['n3'], ['n3']), flap, round, did(1, 3, 'heal', NODES))).toEqual([
    { isolate: 'n3', as: 'isolate-1' },
    { flap: { node: ['n2'], down: '1s', up: '1s', times: 1 } },
    { heal: 'isolate-1' },
    'available',
  ]);
});

test('an alarm has ended if its broker had to be started', () => {
  expect(lastingAfter([did(1, 1, 'alarm', ['n1', 'n2']), did(2, 2, 'start', ['n1'])].flat())).toEqual([
    { step: 1, fault: 'alarm', nodes: ['n2'] },
  ]);
});

test('a fault that failed, and the start of a broker that crashed, are no steps', () => {
  const failed = asked(1, 1, 'disconnect', ['n1'], ['n1']).slice(0, 2);
  expect(scenarioOfDay(dayOf(failed))).toBeUndefined();
  expect(stepsOf(failed, asked(2, 2, 'restart', ['n1'], ['n1']), did(3, 3, 'start', ['n2']))).toEqual([
    { restart: 'n1' },
    'available',
  ]);
});

test('nodes that a failed repair brought back are started in the scenario too', () => {
  const before = [asked(1, 1, 'kill', ['all'], NODES), did(1, 2, 'start', NODES).slice(0, 1)];
  const found = unrecordedRepairs(dayOf(...before), ['n2', 'n3'], 1000);
  expect(stepsOf(...before, found, did(1, 3, 'start', ['n1']))).toEqual([
    { kill: NODES, as: 'kill-1' },
    { start: ['n2', 'n3'] },
    { heal: 'kill-1' },
    'available',
  ]);
  expect(unrecordedRepairs(dayOf(...before, found), ['n2', 'n3'], 2000)).toEqual([]);
});

test('a fault that was healed is over, though its node has the same fault again; an alarm dies with its broker', () => {
  const events = [did(1, 1, 'kill', ['n1']), did(2, 2, 'start', ['n1']), did(3, 3, 'alarm', ['n1', 'n2'])];
  expect(lastingAfter([...events, did(4, 4, 'kill', ['n1']), did(5, 5, 'pause', ['n2'])].flat())).toEqual([
    { step: 3, fault: 'alarm', nodes: ['n2'] },
    { step: 4, fault: 'kill', nodes: ['n1'] },
    { step: 5, fault: 'pause', nodes: ['n2'] },
  ]);
});

test('the story has the leaders, and a crash that no command caused', () => {
  const day = dayOf(
    asked(10, 1, 'kill', LEADER, ['n1']),
    elected(11, 'n2', 2),
    seen(20, [{ ...ORDERS, leader: null }], ['n1', 'n3']),
  );
  const { lanes, elections } = storyOfDay(day);
  expect(lanes.map(({ life }) => [life.at(-1).state, life.at(-1).from])).toEqual([
    ['down', 10_000],
    ['up', 0],
    ['down', 20_000],
  ]);
  expect(rowOf(day)).toEqual(['0 n1', '10 outage: no leader', '11 n2', '20 outage: no majority']);
  expect(elections).toMatchObject([{ node: 'n2', at: 11_000 }]);
});

test('names stay text in the report and the scenario, and the report passes nothing', () => {
  const name = '<script>: "#\u202e';
  const day = dayOf(seen(1, [{ ...ORDERS, name }]), asked(2, 1, 'kill', { leader: name }, ['n1']));
  const html = renderDayReport(storyOfDay(day));
  expect(html).toMatch(/n1 was killed.*&lt;script/s);
  expect(html).not.toMatch(/<script|\u202e|class="badge/);
  expect(parseScenario(scenarioOfDay(day), 'day.yaml').queues['queue-1'].name).toBe(name);
});

test('the live view says so when it is old, or the last look failed', () => {
  const view = { at: 0, nodes: [], queues: [], health: [], notJudged: [], story: storyOfDay(dayOf()) };
  expect(renderLiveView(view, { now: 3000 })).not.toContain('Not live');
  expect(renderLiveView(view, { now: 60_000 })).toContain('Not live');
  expect(renderLiveView(view, { now: 3000, trouble: 'no engine' })).toMatch(/Not live.*no engine/);
});

test('a line that a crash cut short is counted, and spoils no other', () => {
  const folder = mkdtempSync(join(tmpdir(), 'day-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  appendToDay(folder, dayOf());
  appendFileSync(join(folder, 'day.jsonl'), '\n{"type":"beg');
  appendToDay(folder, [seen(5)]);
  expect(readDay(folder)).toEqual({ day: dayOf(seen(5)), unreadable: 1 });
});

test('a day that the release recorded opens whole, and gives the report and the scenario that it gave then', () => {
  const folder = packagePath('tests', 'fixtures', 'released-day');
  const saved = (name) => readFileSync(join(folder, name), 'utf8');
  const { day, unreadable } = readDay(folder);
  expect([day.length, unreadable]).toEqual([saved('day.jsonl').trim().split('\n').length, 0]);
  const { cluster, date, faults, elections } = storyOfDay(day);
  expect({ cluster, date, faults, elections }).toEqual(JSON.parse(saved('report.json')));
  expect(scenarioOfDay(day)).toBe(saved('scenario.yaml'));
});

test('each of two repairs in a row is over when its own node serves, as in a run', () => {
  const day = dayOf(did(1, 3, 'resume', ['n3']), did(2, 3, 'start', ['n1']), ready(3, 'n3'), ready(9, 'n1'));
  expect(storyOfDay(day).faults.map(({ ready }) => ready)).toEqual([3000, 9000]);
});

test('a leader is not drawn while two of its three nodes are dead, and is again once one serves', () => {
  const day = dayOf(asked(10, 1, 'kill', ['n2', 'n3'], ['n2', 'n3']), did(20, 2, 'start', ['n2']), ready(25, 'n2'));
  expect(rowOf(day)).toEqual(['0 n1', '10 outage: no majority', '20 unknown: members are starting', '25 n1']);
  expect(renderDayReport(storyOfDay(day))).toMatch(/class="outage".*?outage: no majority/);
});

test('a leader that is cut off is not drawn, and a cut follower changes nothing', () => {
  const healed = did(20, 2, 'heal', NODES);
  expect(rowOf(dayOf(asked(10, 1, 'isolate', LEADER, ['n1']), elected(15, 'n2', 2), healed))).toEqual([
    '0 n1',
    '10 outage: no leader',
    '15 n2',
  ]);
  expect(rowOf(dayOf(asked(10, 1, 'isolate', ['n3'], ['n3']), healed))).toEqual(['0 n1']);
  const both = dayOf(asked(10, 1, 'isolate', ['n3'], ['n3']), asked(12, 2, 'pause', ['n2'], ['n2']));
  expect(rowOf(both)).toEqual(['0 n1', '12 outage: no majority']);
});

test('a leader that has restarted leads only after an election, and one that was slow to answer leads on', () => {
  const restarted = [asked(10, 1, 'kill', ['all'], NODES), did(20, 2, 'start', NODES), NODES.map((n) => ready(25, n))];
  expect(rowOf(dayOf(...restarted, elected(27, 'n1', 2))).slice(-2)).toEqual(['25 outage: no leader', '27 n1']);
  const none = seen(10, [{ ...ORDERS, leader: null }]);
  expect(rowOf(dayOf(none))).toEqual(['0 n1', '10 outage: no leader']);
  expect(rowOf(dayOf({ ...none, serving: ['n2', 'n3'] }))).toEqual(['0 n1']);
});

test('a classic queue is out while its node is down, also if a tool stopped it', () => {
  const mail = { ...ORDERS, name: 'mail', type: 'classic', members: ['n2'], leader: 'n2', term: 0 };
  const day = dayOf(seen(1, [mail]), asked(10, 1, 'kill', ['n2'], ['n2']), seen(20), stopped(30, ['n2']));
  expect(rowOf(day, 'mail')).toEqual(['1 n2', '10 outage: n2 is down', '20 n2', '30 outage: n2 is down']);
  expect(rowOf(day)).toEqual(['0 n1']);
});

test('a fault is under way while its command runs, and had no effect only after that', () => {
  const day = dayOf(asked(1, 1, 'stop', ['n1'], ['n1']).slice(0, 2));
  const during = renderDayReport(storyOfDay(day, 5000, true));
  expect(during).toContain('stop n1 is under way');
  expect(during).not.toContain('no effect');
  expect(renderDayReport(storyOfDay(day, 5000))).toContain('saw no effect');
});

test('commands are steps, one that failed or never ended may fail, and the faults beside them name their nodes', () => {
  expect(
    stepsOf(
      asked(1, 1, 'kill', LEADER, ['n1']),
      ran(1, 2, 'n2', 'rabbitmqctl forget_cluster_node rabbit@n9', 69),
      ran(1.6, 3, 'n2', 'rabbitmqctl await_online_nodes 3', null),
      ran(1.7, 4, 'n2', 'rabbitmq-queues shrink rabbit@n1'),
    ),
  ).toEqual([
    { kill: 'n1', as: 'kill-1' },
    { ctl: { node: 'n2', run: ['rabbitmqctl', 'forget_cluster_node', 'rabbit@n9'], mayFail: true } },
    { ctl: { node: 'n2', run: ['rabbitmqctl', 'await_online_nodes', '3'], mayFail: true } },
    { ctl: { node: 'n2', run: ['rabbitmq-queues', 'shrink', 'rabbit@n1'] } },
  ]);
});

test('no service is expected while a tool has RabbitMQ stopped, and nodes that started together do so again', () => {
  const [first, second] = ['n2', 'n3'].map((node) => ran(3, 4, node, 'rabbitmqctl start_app'));
  const steps = stepsOf(
    ...[ran(1, 1, 'n2', 'rabbitmqctl stop_app'), ran(1.5, 2, 'n3', 'rabbitmqctl stop_app'), stopped(2, ['n2', 'n3'])],
    ...[asked(2.6, 3, 'blip', ['n1'], ['n1']), first[0], second[0], first[1], second[1], stopped(4, [])],
  );
  expect(steps.filter((step) => !step.sleep).slice(2)).toEqual([
    { blip: 'n1' },
    { ctl: { node: ['n2', 'n3'], run: ['rabbitmqctl', 'start_app'] } },
    'available',
  ]);
  expect(stoppedAfter([stopped(1, NODES), ...did(2, 1, 'kill', ['n1']), ...did(3, 2, 'pause', ['n2'])])).toEqual([
    'n2',
    'n3',
  ]);
});

test('a queue that a command names is in the scenario, however many others there are', () => {
  const many = [...'abcdefghz'].map((name) => ({ ...ORDERS, name }));
  const day = dayOf(seen(1, many), ran(2, 1, 'n1', "rabbitmqctl eval ra:stop_server(quorum_queues,{'%2F_z',node()})."));
  expect(parseScenario(scenarioOfDay(day), 'day.yaml').queues).toHaveProperty('z');
});

test('the report has each command with how it ended, and its words and output stay text', () => {
  const html = renderDayReport(storyOfDay(dayOf(ran(1, 1, 'n1', 'rabbitmqctl delete_queue <i>', 69))));
  expect(html).toMatch(/COMMANDS.*n1: delete_queue.*&lt;i.*exited with 69.*&lt;b/s);
  expect(html).not.toMatch(/<i>|<b>said/);
});

test.each([
  ['rabbitmq-plugins enable rabbitmq_mqtt', 0, true],
  ['rabbitmqctl -n rabbit@n2 eval x', 70, true],
  ['rabbitmqctl set_vm_memory_high_watermark 0', null, true],
  ['rabbitmqctl lst_queues', 64, false],
  ['rabbitmqctl -n rabbit@n2 stop_app', 0, false],
  ['rabbitmq-queues delete_member orders rabbit@n2', 0, false],
])('after "%s" with the exit status %s, a run is refused the cluster: %s', (line, exitCode, isRefused) => {
  const lease = () => requireNoLastingTool(dayOf(ran(1, 1, 'n1', line, exitCode)));
  if (isRefused) expect(lease).toThrow('for good');
  else expect(lease).not.toThrow();
});
