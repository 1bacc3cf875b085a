import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stagger } from '../../../src/report/html/drawing.js';
import { chapterOf, headlineOf } from '../../../src/report/story/narrative.js';
import { storyOf } from '../../../src/report/story/story.js';
import { History } from '../check/history.js';
import { scratch } from '../scratch.js';
import { failover, judged, save } from '../stats/runs.js';
import { reportsOf } from './written.js';

const told = (history) => storyOf(save(scratch(), history));
const chapters = (story) => story.result.faults.map((fault) => chapterOf(story, fault));

function network(history, step, fault, nodes) {
  return history.step(step, (number) => {
    history.add({ type: 'begin', step: number, fault, nodes });
    history.add({ type: 'effect', step: number, fault, nodes, proof: 'seen' });
  });
}
const heal = (history) => network(history, 'heal', 'heal', ['n1', 'n2', 'n3']);

/** One publish through n3 waits for as long as `during` takes. */
function stalled(fault, during, scenario = {}) {
  const history = new History(scenario).survey('n1', 1);
  const publisher = history.publish({ via: 'n3' });
  const ids = publisher.confirmed(2);
  fault(history);
  const waiting = publisher.send();
  during(history);
  return told(history.drain({ orders: [...ids, publisher.answer(waiting)] }));
}

describe('a stall is told with what the record shows of its cause', () => {
  test.each([
    ['until a leader was elected', (h) => h.kill('n1'), (h) => h.wait(2000).elected('n2', 2)],
    ['no majority, with 1 of 3 members up', (h) => h.kill(['n1', 'n2']), (h) => h.wait(2000).elected('n3', 2)],
    ['no majority on either side', (h) => h.kill('n2').fault('isolate', 'n1'), (h) => h.wait(2000)],
    [
      'until after the heal',
      (h) => network(h, { partition: [['n1'], ['n2'], ['n3']] }, 'partition', ['n1', 'n2', 'n3']),
      (h) => heal(h.wait(1900)).wait(100).elected('n2', 2),
    ],
    ['an alarm blocks publishers', (h) => network(h, { alarm: { node: 'n2' } }, 'alarm', ['n2']), (h) => h.wait(2000)],
    ['', (h) => network(h, { alarm: { node: 'n2' } }, 'alarm', ['n2']).kill('n2'), (h) => h.wait(2000)],
    [
      'its only node, n1, is away',
      (h) => h.kill('n1'),
      (h) => h.wait(2000),
      { queues: { orders: { type: 'classic' } } },
    ],
  ])('%j', async (cause, fault, during, scenario = {}) => {
    const [first] = chapters(await stalled(fault, during, scenario));
    expect(first).toContain(`orders confirmed nothing for 2,000 ms${cause && ` (${cause})`}.`);
  });
});

test('clients of one side that wait while the other is served are told of, and those of a dead node are not', async () => {
  const sentenceAfter = async (fault) => {
    const history = new History();
    const [minority, majority] = [history.publish({ via: 'n1' }), history.publish({ via: 'n2' })];
    const ids = minority.confirmed();
    history.fault(fault, 'n1');
    const waiting = minority.send();
    for (let tick = 0; tick < 100; tick++) {
      history.wait(50);
      ids.push(...majority.confirmed());
    }
    return chapters(await told(history.drain({ orders: [...ids, minority.answer(waiting)] })))[0];
  };
  expect(await sentenceAfter('isolate')).toBe('n1 was isolated. Through n1, orders confirmed nothing for 5,000 ms.');
  expect(await sentenceAfter('kill')).toBe('n1 was killed.');
});

test('the cluster is not called whole while a node is down', async () => {
  const history = new History().kill(['n1', 'n2']);
  for (const node of ['n1', 'n2']) history.wait(10).fault('start', node).wait(500).add({ type: 'ready', node });
  expect(chapters(await told(history.drain())).map((text) => text.includes('was whole'))).toEqual([false, false, true]);
});

test("lanes follow each node's life and lead, and a dead node leads nothing", async () => {
  const history = new History().survey('n1', 1).wait(100).kill('n1').wait(100).elected('n2', 2).wait(100);
  history.kill('n3').elected('n3', 3).fault('start', 'n1').wait(100).add({ type: 'ready', node: 'n1' });
  const { lanes } = await told(history.drain());
  const spans = (some) => some.map(({ state, from, to }) => [state.term ?? state, Math.round(from), Math.round(to)]);
  expect(spans(lanes[0].life)).toEqual([
    ['up', 0, 100],
    ['down', 100, 300],
    ['starting', 300, 400],
    ['up', 400, Infinity],
  ]);
  expect(lanes.map(({ leads }) => spans(leads))).toEqual([[[1, 0, 100]], [[2, 200, Infinity]], []]);
});

test('each publish is drawn once, as what became of it', async () => {
  const history = new History();
  const publisher = history.publish();
  const [kept] = publisher.gets('confirmed', 'confirmed', 'nacked', 'nacked', 'unsent', 'silence');
  const late = publisher.send();
  history.wait(1500);
  const { flows } = await told(history.drain({ orders: [kept, publisher.answer(late)] }));
  const totals = Object.entries(flows[0].counts).map(([fate, row]) => [fate, row.reduce((sum, count) => sum + count)]);
  expect(Object.fromEntries(totals)).toEqual({
    confirmed: 1,
    late: 1,
    claimed: 0,
    lost: 1,
    unanswered: 1,
    refused: 2,
    unsent: 1,
  });
});

test('publishes that were given up together are drawn when that happened, however many they are', async () => {
  const history = new History();
  const publisher = history.publish();
  const ids = publisher.confirmed(2);
  const client = Number(ids[0].split('.')[0]);
  history.wait(5000).add({ type: 'refused', client, seq: 2, why: 'unsent', count: 99_999_998 });
  const { flows } = await told(history.drain({ orders: ids }));
  const { unsent } = flows[0].counts;
  expect([...unsent.filter(Boolean)]).toEqual([99_999_998]);
  expect(unsent.findIndex(Boolean)).toBeGreaterThan(unsent.length / 2);
});

test('the headline never calls an unread queue, or a broken run, sound', () => {
  const history = new History();
  history.publish().confirmed(3);
  expect(headlineOf(judged(history.drain({ orders: 'unknown' })))).toMatch(/^orders could not be read.*not known\.$/);
  expect(headlineOf(judged(failover({ lose: 2 })))).toBe('1 check failed. orders lost 2 of 20 confirmed messages.');
  expect(headlineOf(judged(failover(), { how: 'failed' }))).toMatch(/^The run did not go as written/);
});

test('a failed check leads to the first messages, their lives, and the log lines of that moment', async () => {
  const history = new History();
  const ids = history.publish().confirmed(9);
  const dir = save(
    scratch(),
    history
      .wait(10_000)
      .kill('n1')
      .wait(20_000)
      .drain({ orders: ids.slice(0, 2) }),
  );
  const log = [
    ['10.3', 'error', "queue 'other' in vhost '/': no leader"],
    ['10.1', 'info', 'accepting AMQP connection 1.2.3.4:5 -> 6.7.8.9:5672'],
    ['10.2', 'error', 'node rabbit@n1 down'],
    ['15.5', 'warning', 'too late'],
  ].map(([second, level, text]) => `2026-01-01 00:00:${second}00000+00:00 [${level}] <0.1.0> ${text}\n`);
  writeFileSync(join(dir, 'n2.log'), log.join(''));
  const { diagnostics } = await storyOf(dir);
  const life = [{ text: 'sent through n1' }, { text: 'confirmed' }];
  expect(diagnostics).toMatchObject([
    {
      check: 'lost:orders',
      messages: ids.slice(2, 5).map((id) => ({ id, life })),
      log: [{ t: 10_200, node: 'n2', text: '[error] node rabbit@n1 down' }],
    },
  ]);
  expect((await reportsOf(dir)).html).toMatch(
    /See the evidence.*Message 1\.2.*\(n1 was killed\).*node rabbit@n1 down/s,
  );
  expect((await told(failover())).diagnostics).toEqual([]);
});

test('a loss that a limit caused is shown without the faults and log lines that had no part in it', async () => {
  const history = new History().add({ type: 'limits', queue: 'orders', limits: { deliveryLimit: 2 } });
  const ids = history.publish().confirmed(1);
  history.consume().take([...ids, ...ids, ...ids], 'requeue');
  const dir = save(scratch(), history.wait(10_000).kill('n1').wait(1000).drain());
  writeFileSync(join(dir, 'n2.log'), '2026-01-01 00:00:10.200000+00:00 [error] <0.1.0> node rabbit@n1 down\n');
  expect((await storyOf(dir)).diagnostics).toMatchObject([{ check: 'lost:orders', steps: [], log: [] }]);
  const [, diagnosis] = /Where it went wrong(.*)<h3>Figures/s.exec((await reportsOf(dir)).html);
  expect(diagnosis).toContain('1 dropped after 3 deliveries; the limit is 2, and there is no dead-letter exchange.');
  expect(diagnosis).not.toContain('killed');
});

test("a stall's log lines cover the whole stall, however noisy its beginning", async () => {
  const history = new History({ outcome: { orders: { maxStall: '5s' } } });
  const publisher = history.publish();
  const ids = publisher.confirmed(1);
  history.kill('n2');
  const late = publisher.send();
  history.wait(50_000);
  ids.push(publisher.answer(late));
  const dir = save(scratch(), history.drain({ orders: ids }));
  const line = (second, text) => `2026-01-01 00:00:${second}.000000+00:00 [warning] <0.1.0> ${text}\n`;
  writeFileSync(join(dir, 'n1.log'), line('01', 'noise').repeat(6000) + line('49', 'elected') + line('59', 'after'));
  const [{ log }] = (await storyOf(dir)).diagnostics;
  expect(log).toHaveLength(24);
  expect(log.at(-1).text).toBe('[warning] elected');
});

test("a message's life tells what programs said of it", async () => {
  const history = new History();
  for (const [client, args, as] of [
    [90, { to: 'orders' }, 'shop'],
    [91, { from: 'orders' }, undefined],
  ])
    history.step({ client: { run: ['app'], ...args }, as }, (step) => history.add({ type: 'program', client, step }));
  history.add({ type: 'claim', client: 90, id: 'a' });
  history.add({ type: 'claim', client: 90, id: 'b' });
  history.add({ type: 'claim', client: 91, id: 'b', receipt: 'row-1' });
  const { diagnostics } = await told(history.drain());
  expect(diagnostics).toMatchObject([
    { check: 'lost:orders', messages: [{ id: 'a', life: [{ text: 'reported as sent by shop' }] }] },
  ]);
});

test("a message's life tells who claimed to have processed it", async () => {
  const history = new History();
  history.step({ client: { run: ['app'], from: 'orders' } }, (step) =>
    history.add({ type: 'program', client: 91, step }),
  );
  history.add({ type: 'claim', client: 91, id: 'b', receipt: 'row-1' });
  const { diagnostics } = await told(history.drain());
  const life = [{ text: 'reported as processed by the program of step 1, from orders, with the receipt row-1' }];
  expect(diagnostics).toMatchObject([{ check: 'unexpected', messages: [{ id: 'b', life }] }]);
});

test('the picture names zones', async () => {
  const history = failover({ cluster: { zones: { east: ['n1', 'n2'], west: 'n3' } } });
  const { html } = await reportsOf(save(scratch(), history));
  expect(html.match(/zone (east|west)/g)).toEqual(['zone east', 'zone east', 'zone west']);
});

test('labels that would overlap go to another row, or are left out', () => {
  const labels = [0, 50, 60, 200].map((left) => ({ left, width: 100 }));
  expect(stagger(labels, 2)).toEqual([0, 1, undefined, 0]);
});

test('a dead letter that is lost is drawn in the queue that lost it', async () => {
  const history = new History({ queues: { orders: { deadLetter: 'dead' }, dead: {} } });
  const ids = history.publish().confirmed(3);
  history.consume().take(ids, 'reject');
  const { flows } = await told(history.drain({ dead: [ids[0]] }));
  const lost = flows.map(({ key, counts }) => [key, counts.lost.reduce((sum, count) => sum + count)]);
  expect(Object.fromEntries(lost)).toEqual({ orders: 0, dead: 2 });
});
