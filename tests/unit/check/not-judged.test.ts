import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gather } from '../../../src/check/result.js';
import { renderJunit } from '../../../src/report/junit.js';
import { renderSummary } from '../../../src/report/summary.js';
import { renderResult } from '../../../src/report/terminal.js';
import { writeReports } from '../../../src/report/write.js';
import { judgeRun } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';
import { History } from './history.js';
import { unpack } from './recorded.js';
import { Service } from './services/service.js';

const told = ({ verdict, notJudged }) => [verdict, ...notJudged.map(({ what }) => what)];

test('a plain failover leaves nothing unjudged', async () => {
  expect(told(await judgeRun(unpack('failover', scratch())))).toEqual(['pass']);
});

test('a loss that the outcome allows is named, and only if there was one', () => {
  const story = (isKept) => {
    const h = new History({ outcome: { orders: { lost: 'any' } } });
    const ids = h.publish().confirmed();
    return told(h.finish({ orders: isKept ? ids : [] }));
  };
  expect([story(true), story(false)]).toEqual([['pass'], ['pass', 'The messages missing from orders']]);
});

test('a queue that was not read to its end is named, and leaves no verdict', () => {
  const h = new History();
  h.publish().confirmed();
  expect(told(h.finish({ orders: 'unknown' }))).toEqual(['inconclusive', 'The messages left in orders']);
});

test('a bound queue that `to` leaves out is named', () => {
  const bindings = ['orders', 'audit'].map((queue) => ({ exchange: 'amq.fanout', queue }));
  const h = new History({ queues: { orders: {}, audit: {} }, bindings, outcome: { audit: { lost: 'any' } } });
  const orders = h.publish({ exchange: 'amq.fanout' }).confirmed();
  expect(told(h.finish({ orders }))).toEqual(['pass', 'Losses among the extra copies in audit']);
});

test('dead letters that leave the scenario are named', () => {
  const h = new History().add({ type: 'deadLettering', queue: 'orders', exchange: 'elsewhere', routingKey: null });
  h.consume().take(h.publish().confirmed(), 'reject');
  expect(told(h.finish())).toEqual(['pass', 'The dead letters of orders']);
});

test("a stream's consumers are named unless the outcome speaks of them", () => {
  const story = (outcome) => {
    const h = new History({ queues: { orders: { type: 'stream' } }, outcome });
    const orders = h.publish().confirmed();
    h.consume().take(orders);
    return told(h.finish({ orders }));
  };
  expect(story()).toEqual(['pass', 'What consumers read from orders']);
  expect(story({ orders: { skipped: 'none' } })).toEqual(['pass']);
});

test('without confirms there are no stalls to see', () => {
  const h = new History();
  const orders = h.publish({ confirms: false }).gets('written');
  expect(told(h.kill('n2').finish({ orders }))).toEqual(['pass', 'Stalls of orders']);
});

test('a batch that a consumer could not decode is named, and leaves no verdict', () => {
  const h = new History();
  const orders = h.publish().confirmed();
  h.consume().add('disconnected', { node: 'n1', reason: 'a batch is compressed with LZ4', isOwnError: true });
  const result = h.finish({ orders });
  expect([result.verdict, result.notJudged]).toEqual([
    'inconclusive',
    [{ what: expect.stringContaining('step 2'), why: expect.stringContaining('LZ4') }],
  ]);
});

test("a service's work after the ack is named, and so are its temporary queues", () => {
  const service = new Service(new History()).publish('a').subscribe().take('a');
  expect(told(service.wire('temporary', { queue: 'mine' }).subscribe('mine').finish([]))).toEqual([
    'pass',
    'What shop did with the 1 message that it acked',
    'What shop read from "mine"',
  ]);
});

test.each([
  ['What shop did with "bills"', (service) => service.subscribe('bills')],
  ['What shop sent to "bills"', (service) => service.publish('b', 'confirmed', { routingKey: 'bills' })],
  ['Some of the traffic of shop', (service) => service.wire('unreadable', { reason: 'it may be TLS' })],
])('%s could change the answer, so the run is inconclusive', (what, act) => {
  expect(told(act(new Service(new History()).publish('a')).finish(['a']))).toEqual([
    'inconclusive',
    'Whether shop dropped, before sending them, any of its messages to orders',
    what,
  ]);
});

test('every report shows the list, for a run that passed among others too', async () => {
  const dir = unpack('service-and-clients', scratch());
  const result = await judgeRun(dir);
  const passed = { ...result, verdict: 'pass' };
  const out = scratch();
  await writeReports([dir], out);
  const reports = [
    renderResult(result, { width: 300, colour: false }),
    renderSummary(gather([passed, passed], [])),
    renderJunit(gather([result], [])),
    readFileSync(join(out, 'report.html'), 'utf8'),
  ];
  for (const report of reports) expect(report).toMatch(/Not judged: the bodies .* reports only their ids/);
});
