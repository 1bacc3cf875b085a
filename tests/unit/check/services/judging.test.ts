import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { HTTP, NO_PACE, Service } from './service.js';

test('a confirmed message that is in no queue is lost, and put down to its fault', () => {
  const story = (held) => {
    const history = new History();
    const service = new Service(history, NO_PACE).publish('a');
    history.kill('n1');
    return service.publish('b').finish(held);
  };
  expect(story(['a', 'b']).verdict).toBe('pass');
  const result = story(['b']);
  expect(verdictOf(result, 'lost:orders')).toBe('fail');
  expect(result.services.shop).toMatchObject({
    published: 2,
    confirmed: 2,
    lost: 1,
    faults: [{ fault: 'kill', lost: 1 }],
  });
});

test.each([
  ['each comes out as a first delivery', false, 'pass'],
  ['the second may be the first again', true, 'inconclusive'],
])('two messages look the same, and %s', (_, redelivered, verdict) => {
  const history = new History();
  const service = new Service(history).publish('content:1').publish('content:1');
  history.consume().take('content:1');
  history.consume().take('content:1', 'ack', { redelivered });
  const result = service.finish([]);
  const verdicts = ['lost:orders', 'service:shop:ids'].map((id) => verdictOf(result, id));
  expect([result.verdict, ...verdicts]).toEqual([verdict, verdict, verdict]);
});

test('a body that is sent again after a slow confirm is counted twice', () => {
  const story = (held) => {
    const service = new Service(new History());
    const slow = {
      n: 9,
      id: 'content:1',
      sum: 1,
      exchange: '',
      routingKey: 'orders',
      persistent: true,
      confirms: true,
    };
    return service
      .wire('published', slow)
      .publish('content:1')
      .wire('answered', { n: 9, answer: 'confirmed' })
      .finish(held);
  };
  expect([story(['content:1', 'content:1']).verdict, story(['content:1']).verdict]).toEqual(['pass', 'fail']);
});

test.each([
  ['rolledBack', 'pass', []],
  ['nacked', 'inconclusive', ['not-resent']],
])('a message that is %s, and not sent again', (answer, verdict, findings) => {
  const result = new Service(new History()).publish('a').publish('b', answer).finish(['a']);
  expect([result.verdict, result.services.shop.findings.map(({ id }) => id)]).toEqual([verdict, findings]);
});

test('of equal messages, those that never came out are lost', () => {
  const service = new Service(new History()).publish('content:1').publish('content:1').publish('content:1');
  expect(service.finish(['content:1']).queues.orders).toMatchObject({ claimed: 3, lost: 2 });
});

test('a service that was idle during a fault proves nothing', () => {
  const history = new History();
  const service = new Service(history).publish('a');
  history.wait(10_000).kill('n1').wait(1000).fault('start', 'n1');
  expect(verdictOf(service.publish('b').finish(['a', 'b']), 'service:shop:faults')).toBe('inconclusive');
});

test('a service that has long waited for a confirm is tested by the fault', () => {
  const history = new History();
  const service = new Service(history).publish('a');
  const blocked = { n: 9, id: 'b', sum: 1, exchange: '', routingKey: 'orders', persistent: true, confirms: true };
  service.wire('published', blocked);
  history.wait(10_000).kill('n1').wait(1000).fault('start', 'n1');
  service.wire('answered', { n: 9, answer: 'confirmed' });
  expect(verdictOf(service.publish('c').finish(['a', 'b', 'c']), 'service:shop:faults')).toBe('pass');
});

test('traffic that could not be read leaves no verdict on its messages', () => {
  const result = new Service(new History()).publish('a').wire('unreadable', { reason: 'it may be TLS' }).finish(['a']);
  expect([verdictOf(result, 'lost:orders'), result.services.shop.lost]).toEqual(['inconclusive', null]);
});

test('a message to a queue that the scenario lacks is not passed over', () => {
  const result = new Service(new History())
    .publish('a')
    .publish('b', 'confirmed', { routingKey: 'bills' })
    .finish(['a']);
  expect(verdictOf(result, 'service:shop:tap')).toBe('inconclusive');
});

test('a late confirm of a publish from before the fault does not show it at work', () => {
  const history = new History();
  const service = new Service(history).publish('a');
  service.wire('published', {
    n: 9,
    id: 'b',
    sum: 1,
    exchange: '',
    routingKey: 'orders',
    persistent: true,
    confirms: true,
  });
  history.kill('n1');
  const old = history.expect({ working: 'shop', within: '1s' }, () =>
    service.wire('answered', { n: 9, answer: 'confirmed' }).history.wait(1500),
  );
  expect(old.verdict).not.toBe('pass');
  expect(history.expect({ working: 'shop', within: '1s' }, () => service.publish('c')).verdict).toBe('pass');
});

test.each([
  [202, 'fail', 1],
  [503, 'pass', 0],
])('a request that got %i, and whose message was never answered and never came, is a %s', (status, verdict, lost) => {
  const service = new Service(new History(), HTTP).request(0, 202).publish('a', 'confirmed', { requests: [0] });
  const result = service
    .request(1, status)
    .publish('b', 'never', { requests: [1] })
    .finish(['a']);
  expect([result.verdict, result.services.shop.lost]).toEqual([verdict, lost]);
});

test('requests whose ids are in no message prove nothing', () => {
  const result = new Service(new History(), HTTP).request(0, 200).publish('a').finish(['a']);
  expect(verdictOf(result, 'service:shop:requests')).toBe('inconclusive');
});

test('a confirmed message that is sent again after a lost connection is one message', () => {
  const history = new History();
  const service = new Service(history).publish('a').publish('b', 'never').wire('closed', { by: 'broker' });
  const result = service.connect().publish('b').finish(['a', 'b', 'b']);
  expect(result.verdict).toBe('pass');
  expect(result.services.shop).toMatchObject({ published: 2, lost: 0, duplicated: 1, findings: [] });
});

const BILLS = { routingKey: 'bills' };
const withBills = (more = {}) => new History({ queues: { orders: {}, bills: {} }, ...more });

test.each([
  ['is not sent again', [], 'fail'],
  ['is sent again under a new id', ['b2'], 'pass'],
])('an accepted request has two messages, and the one that got no answer %s', (_, again, verdict) => {
  const service = new Service(withBills(), HTTP).request(0, 202);
  service.publish('b', 'never', { ...BILLS, requests: [0] }).publish('a', 'confirmed', { requests: [0] });
  for (const id of again) service.publish(id, 'confirmed', { ...BILLS, requests: [0] });
  expect(verdictOf(service.finish(['a'], { bills: again }), 'service:shop:requests')).toBe(verdict);
});

test("a monitoring event that holds a request's id does not stand in for its message", () => {
  const service = new Service(new History(), { ...HTTP, ignore: ['log'] });
  service.request(0, 202).publish('a', 'confirmed', { requests: [0] });
  service.request(1, 202).publish('event', 'confirmed', { exchange: 'log', requests: [1] });
  const result = service.finish(['a']);
  expect([result.verdict, result.services.shop.lost]).toEqual(['fail', 1]);
});

test.each([
  ['the same message once more for a fault is a duplicate', 2, 1, 'pass'],
  ['another body under its id is not', 2, 2, 'inconclusive'],
  ['the same one again and again is counted', 3, 1, 'pass'],
])('of a confirmed message, %s', (_, times, sum, verdict) => {
  const history = new History();
  const service = new Service(history, NO_PACE).publish('a');
  history.kill('n1');
  service.publish('b');
  for (let sent = 1; sent < times; sent++) service.publish('b', 'confirmed', { sum });
  expect(service.finish(['a', ...Array(times).fill('b')]).verdict).toBe(verdict);
});

test('an unanswered message cannot hide behind an earlier one that looks the same', () => {
  const service = new Service(new History()).publish('content:1').publish('content:1', 'never');
  expect(service.finish(['content:1']).verdict).toBe('inconclusive');
});

test.each([
  ['sends each bill', 1, [], 'pass'],
  ['acks three orders with no bill', 1, [22, 23, 24], 'inconclusive'],
  ['only ever bills every other order', 2, [], 'pass'],
])('a relay that %s', (_, every, dropped, verdict) => {
  const history = withBills();
  const feed = history.publish();
  const service = new Service(history, { to: 'bills', from: 'orders', expendable: ['bills'] }).subscribe();
  const bills = [];
  for (let count = 0; count < 30; count++) {
    if (count === 20) history.kill('n1');
    const [id] = feed.confirmed();
    if (count % every === 0 && !dropped.includes(count)) {
      bills.push(`bill-${id}`);
      service.publish(`bill-${id}`, 'confirmed', BILLS);
    }
    service.take(id);
  }
  const result = service.finish([], { bills });
  const findings = result.services.shop.findings.map(({ id, detail }) => `${id}: ${detail}`);
  expect([result.verdict, result.services.shop.lost]).toEqual([verdict, dropped.length > 0 ? null : 0]);
  expect(findings).toEqual(dropped.length > 0 ? [expect.stringMatching(/^acked-without-sending: .* 3 fewer/)] : []);
});

test.each([
  ['is lost', {}, false, 'fail', 1],
  ['may be meant', { outcome: { orders: { discarded: 'any' } } }, false, 'pass', 1],
  ['is not lost if it comes again', {}, true, 'pass', 0],
])('a rejected message with nowhere to go %s', (_, more, comesAgain, verdict, lost) => {
  const history = new History(more);
  const [id] = history.publish().confirmed();
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe().take(id, 'reject');
  if (comesAgain) service.take(id, 'ack', { redelivered: true });
  const result = service.finish([]);
  expect([result.verdict, result.services.shop.lost]).toEqual([verdict, lost]);
});

test.each([
  ['a lasting queue', 'jobs', {}, 'inconclusive'],
  ['one that is ignored', 'jobs', { ignore: ['jobs'] }, 'pass'],
  ['a temporary one', 'mine', {}, 'pass'],
  ['one that the broker named', 'amq.gen-1', {}, 'pass'],
])('a service that uses %s outside the scenario', (_, queue, args, verdict) => {
  const start = () => new Service(new History(), args).publish('a').wire('temporary', { queue: 'mine' });
  expect(start().subscribe(queue).finish(['a']).verdict).toBe(verdict);
  expect(start().publish('b', 'confirmed', { routingKey: queue }).finish(['a']).verdict).toBe(verdict);
});
