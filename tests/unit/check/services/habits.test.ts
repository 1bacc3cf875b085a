// The edges of judging a service against itself. ledger.test.ts has whole services.
import { expect, test } from 'vitest';
import { isWorse } from '../../../../src/check/services/tally.js';
import { check, History, verdictOf } from '../history.js';
import { HTTP, range, Service } from './service.js';

const WORKING = { working: 'shop', within: '1s' };
const twoQueues = () => new History({ queues: { orders: {}, bills: {} } });

test('the chance of a worse share is that of drawing from an urn', () => {
  // All of n bad cases fall among the later n once in C(2n, n) times: 924 for 6, and 3,432 for 7.
  const worse = (n) => isWorse({ good: n, of: n }, { good: 0, of: n });
  expect([worse(6), worse(7), worse(0)]).toEqual([false, true, false]);
  expect(isWorse({ good: 10, of: 40 }, { good: 400, of: 400 })).toBe(false);
});

/** `before` requests, a fault of ten more, and a hundred after it. Each leads to an order, and most to a bill. */
function billing(before, lacksBill) {
  const history = twoQueues();
  const service = new Service(history, HTTP);
  const [orders, bills] = [[], []];
  for (const n of range(0, before + 110)) {
    if (n === before) history.kill('n1');
    if (n === before + 10) history.fault('start', 'n1');
    service.request(n, 202).publish(`order-${n}`, 'confirmed', { requests: [n] });
    orders.push(`order-${n}`);
    if (!lacksBill(n - before)) bills.push(`bill-${n}`);
    if (!lacksBill(n - before)) service.publish(`bill-${n}`, 'confirmed', { routingKey: 'bills', requests: [n] });
    history.wait(50);
  }
  const result = service.finish(orders, { bills });
  return [verdictOf(result, 'service:shop:requests'), result.services.shop.lost];
}

test.each([
  ['none', 40, () => false, 'pass', 0],
  ['one during the fault', 40, (n) => n === 3, 'fail', 1],
  ['the last before the fault too', 40, (n) => n >= -1 && n < 5, 'fail', 6],
  ['those of the fault, with one request to learn from', 1, (n) => n >= 0 && n < 5, 'fail', 5],
  ['every other one after the fault', 40, (n) => n >= 0 && n % 2 === 0, 'fail', 55],
  ['the first few, as it starts', 40, (n) => n < -35, 'pass', 0],
  ['every third, always', 40, (n) => n % 3 === 0, 'pass', null],
  ['every 70th, which the first 40 could not show', 40, (n) => n === 5 || n === 75, 'inconclusive', null],
  ['every tenth, and all during the fault', 40, (n) => n % 10 === 0 || (n >= 0 && n < 25), 'inconclusive', null],
])('of the accepted requests, no bill follows for %s', (_, before, lacksBill, verdict, lost) => {
  expect(billing(before, lacksBill)).toEqual([verdict, lost]);
});

test.each([
  ['was still queued at the end', false, 'pass'],
  ['it had acked', true, 'fail'],
])('a request leads to no bill, and to a message for the service itself that %s', (_, isAcked, verdict) => {
  const history = twoQueues();
  const service = new Service(history, HTTP).subscribe();
  for (const n of range(0, 31)) {
    if (n === 30) history.wait(1000).kill('n1');
    service.request(n, 202).publish(`order-${n}`, 'confirmed', { requests: [n] });
    if (n < 30 || isAcked) service.take(`order-${n}`);
    if (n < 30) service.publish(`bill-${n}`, 'confirmed', { routingKey: 'bills', requests: [n] });
  }
  const result = service.finish(isAcked ? [] : ['order-30'], { bills: range(0, 30).map((n) => `bill-${n}`) });
  expect(verdictOf(result, 'service:shop:requests')).toBe(verdict);
  expect(result.notJudged.some(({ what }) => what === 'Whether shop completed 1 accepted request')).toBe(!isAcked);
});

test.each([
  ['all', () => 202, 'pass'],
  ['one in four', (n) => (n % 4 === 0 ? 202 : 503), 'fail'],
  ['seven in eight', (n) => (n % 8 === 7 ? 503 : 202), 'inconclusive'],
  ['all, after a bad start', (n) => (n < 60 && n % 2 ? 503 : 202), 'pass'],
])('a service that accepted every request now accepts %s', (_, statusOf, verdict) => {
  const history = new History();
  const service = new Service(history, HTTP);
  const call = (n, status) =>
    service
      .request(n, status)
      .publish(`m${n}`, 'confirmed', { requests: [n] })
      .history.wait(20);
  for (const n of range(0, 40)) call(n, 202);
  history.kill('n1');
  const calls = () => range(40, 100).map((n) => call(n, statusOf(n)));
  expect(history.expect(WORKING, calls).verdict).toBe(verdict);
});

test.each([
  ['for good', (n) => n % 2 === 0, 'fail'],
  ['for a moment', (n) => n < 70, 'inconclusive'],
  ['once', (n) => n === 50, undefined],
])('a service that was back at work begins to refuse requests, %s', (_, isRefused, verdict) => {
  const history = new History();
  const service = new Service(history, HTTP);
  const call = (n, status) => service.request(n, status).publish(`m${n}`, 'confirmed', { requests: [n] });
  for (const n of range(0, 40)) call(n, 202);
  history.kill('n1').expect(WORKING, () => call(40, 202));
  for (const n of range(41, 100)) call(n, isRefused(n) ? 503 : 202);
  expect(verdictOf(service.finish(range(0, 100).map((n) => `m${n}`)), 'service:shop:share')).toBe(verdict);
});

test.each([
  ['under a new name and key', 'other', true, 'pass'],
  ['under its old name, and unbound', 'mine', false, 'fail'],
])('an exclusive queue comes back %s', (_, name, isBound, verdict) => {
  const history = new History();
  const service = new Service(history).publish('a');
  const listen = (queue, binds) => {
    service.wire('temporary', { queue });
    if (binds) service.wire('bound', { queue, exchange: 'events', routingKey: queue });
    service.subscribe(queue);
  };
  listen('mine', true);
  history.wait(2000).kill('n2');
  service.wire('unsubscribed', { queue: 'mine' }).wire('closed', { by: 'broker' }).connect();
  listen(name, isBound);
  expect(history.expect(WORKING, () => service.publish('b').history.wait(1500)).verdict).toBe(verdict);
});

test.each([
  ['has stopped replying', 0, 5, 'fail'],
  ['is still working off older ones', 10_000, 11_000, undefined],
])('a consumer holds twenty deliveries at the end, and %s', (_, afterMs, heldMs, verdict) => {
  const history = new History();
  const ids = history.publish().confirmed(62);
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe();
  for (const id of ids.slice(0, 40)) service.take(id);
  history.wait(2000).kill('n1').wait(10);
  service.take(ids[40]).history.wait(afterMs);
  service.take(ids[41], 'ack', { heldMs, redelivered: true }).history.wait(10_000 - afterMs);
  for (const id of ids.slice(42)) service.take(id, 'never', { heldMs: 8000 });
  expect(verdictOf(service.finish(ids.slice(42)), 'service:shop:share')).toBe(verdict);
});

test('a message counts for its delivery, also if a stall of the lab makes that seem to have come later', () => {
  const history = twoQueues();
  const ids = history.publish().confirmed(30);
  const service = new Service(history, { to: 'bills', from: 'orders' }).subscribe();
  for (const id of ids) {
    if (id === ids.at(-1)) history.wait(1000).kill('n1');
    service
      .publish(`bill-${id}`, 'confirmed', { routingKey: 'bills', fed: [id] })
      .history.wait(id === ids.at(-1) ? 50 : 0);
    service.take(id);
  }
  expect(verdictOf(service.finish([], { bills: ids.map((id) => `bill-${id}`) }), 'service:shop:relay')).toBe('pass');
});

test('the queue of one call, which happened to be open when the fault came, is not owed again', () => {
  const history = new History();
  const service = new Service(history).publish('a').subscribe('amq.gen-1');
  history.kill('n2');
  expect(history.expect(WORKING, () => service.connect().publish('b')).verdict).toBe('pass');
});

test.each([
  ['after the last fault', false, 'inconclusive'],
  ['between two faults', true, 'pass'],
])('a queue that it first reads %s', (_, isTested, verdict) => {
  const history = twoQueues();
  const service = new Service(history).publish('a');
  history.kill('n1');
  service.subscribe('bills').publish('b');
  if (isTested) history.kill('n3');
  const result = service.finish(['a', 'b']);
  expect(verdictOf(result, 'service:shop:faults')).toBe(verdict);
  expect(result.notJudged.map(({ what }) => what)).toContain(
    'What the earlier faults would have done to shop on bills',
  );
});

test.each([
  ['has its copy', ['a'], {}, 'pass'],
  ['lacks its copy', [], {}, 'fail'],
  ['is outside the scenario', ['a'], { cc: ['bills', 'other'] }, 'inconclusive'],
])('a queue that CC names %s', (_, bills, more, verdict) => {
  const service = new Service(twoQueues()).publish('a', 'confirmed', { cc: ['bills'], ...more });
  expect(service.finish(['a'], { bills }).verdict).toBe(verdict);
});

/** A service that has acked three messages, of which its store holds those at these places. */
function stored(places, answer = {}, args = { verify: 'true' }) {
  const history = new History();
  const ids = history.publish().confirmed(3);
  const service = new Service(history, { to: undefined, from: 'orders', ...args }).subscribe();
  for (const id of ids) service.take(id);
  if (places)
    history.add({ type: 'verified', client: 90, lines: 9, requests: [], ids: places.map((at) => ids[at]), ...answer });
  return service.finish([]);
}

test.each([
  ['each once', [0, 1, 2], {}, 'pass', 'holds each of 3'],
  ['two of them', [0, 2], {}, 'fail', 'lacks 1 acked message of orders'],
  ['one twice in place of another', [0, 0, 1], {}, 'fail', 'lacks 1 acked message of orders, and holds 1'],
  ['each twice', [0, 0, 1, 1, 2, 2], {}, 'fail', 'holds 3 acked messages of orders more than once'],
  ['only ids of other runs', [], {}, 'inconclusive', 'printed 9 lines, and the id of none'],
  ['nothing, since it failed', [], { reason: 'it ended with code 2' }, 'inconclusive', 'code 2'],
  ['nothing, since it never ran', undefined, {}, 'inconclusive', 'the run ended first'],
])('of three acked messages, the command prints %s', (_, places, answer, verdict, said) => {
  const result = stored(places, answer);
  expect([result.verdict, check(result, 'service:shop:store').detail]).toEqual([
    verdict,
    expect.stringContaining(said),
  ]);
});

test('only without a command does the verdict say that the lab did not look past the ack', () => {
  const saysSo = ({ notJudged }) => notJudged.some(({ why }) => why.includes('did not look past the ack'));
  expect([saysSo(stored(undefined, {}, {})), saysSo(stored([0, 1, 2]))]).toEqual([true, false]);
});
