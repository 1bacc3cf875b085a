import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../../../src/base/package.js';
import { renderDayReport, renderLiveView } from '../../../../src/features/game-day/report/pages.js';
import { scenarioOfDay } from '../../../../src/features/game-day/report/scenario.js';
import { storyOfDay } from '../../../../src/features/game-day/report/story.js';
import { lastingAfter } from '../../../../src/history/lasting.js';
import { unrecordedRepairs } from '../../../../src/run/day-record.js';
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
  const elected = { type: 'elected', at: 11_000, vhost: '/', name: 'orders', node: 'n2', term: 2 };
  const day = dayOf(
    asked(10, 1, 'kill', LEADER, ['n1']),
    elected,
    seen(20, [{ ...ORDERS, leader: null }], ['n1', 'n3']),
  );
  const { lanes, elections } = storyOfDay(day);
  expect(lanes.map(({ life }) => [life.at(-1).state, life.at(-1).from])).toEqual([
    ['down', 10_000],
    ['up', 0],
    ['down', 20_000],
  ]);
  expect(lanes.map(({ leads }) => leads.map(({ from, to }) => [from, to]))).toEqual([
    [[0, 10_000]],
    [[11_000, Number.POSITIVE_INFINITY]],
    [],
  ]);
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
  const view = { at: 0, nodes: [], queues: [], story: storyOfDay(dayOf()) };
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
  const ready = (at, node) => ({ type: 'ready', at: at * 1000, node });
  const day = dayOf(did(1, 3, 'resume', ['n3']), did(2, 3, 'start', ['n1']), ready(3, 'n3'), ready(9, 'n1'));
  expect(storyOfDay(day).faults.map(({ ready }) => ready)).toEqual([3000, 9000]);
});
