// Services that are at work again after a fault, and do not do what they did before.
import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { HTTP, Service } from './service.js';

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const isDuring = (n) => n >= 0 && n < 30;

/** 60 requests, a fault of 30 more, and 60 after it. `bodiesOf` counts from the fault, and gives each message's body. */
function ordering(bodiesOf, idOf = (n, index) => `${n}-${index}`) {
  const history = new History();
  const service = new Service(history, HTTP);
  const ids = [];
  for (const n of range(0, 150)) {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    service.request(n, 202);
    for (const [index, sum] of bodiesOf(n - 60).entries()) {
      ids.push(idOf(n, index));
      service.publish(idOf(n, index), 'confirmed', { requests: [n], sum });
    }
    history.wait(50);
  }
  return service.finish(ids);
}

test.each([
  ['twice for good', (n) => (n >= 30 ? [1, 1] : [1]), 'fail'],
  ['with another for good', (n) => (n >= 30 ? [1, 2] : [1]), 'inconclusive'],
  ['twice during the fault', (n) => (isDuring(n) ? [1, 1] : [1]), undefined],
  ['twice for a while after it', (n) => (n >= 30 && n < 60 ? [1, 1] : [1]), undefined],
  ['twice, as it always did', () => [1, 1], undefined],
])('it sends the message of a request %s', (_, bodiesOf, verdict) => {
  const result = ordering(bodiesOf);
  expect([verdictOf(result, 'service:shop:surplus'), result.verdict]).toEqual([verdict, verdict ?? 'pass']);
});

test.each([
  ['are dropped if they fall due during it', (n) => n >= 90, 'inconclusive'],
  ['are not sent at all', () => false, 'pass'],
])('follow-ups, of which none is due before the fault, %s', (_, isSent, verdict) => {
  const history = new History();
  const service = new Service(history, HTTP);
  const ids = [];
  const publish = (n, sum) => {
    ids.push(`${n}-${sum}`);
    service.publish(`${n}-${sum}`, 'confirmed', { requests: [n], sum });
  };
  for (const n of range(0, 400)) {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    service.request(n, 202);
    publish(n, 1);
    if (isSent(n - 70)) publish(n - 70, 2);
    history.wait(50);
  }
  expect(verdictOf(service.finish(ids), 'service:shop:requests')).toBe(verdict);
});

test('copies that go on for good fail under one id too', () => {
  expect(
    verdictOf(
      ordering((n) => (n >= 30 ? [1, 1] : [1]), String),
      'service:shop:surplus',
    ),
  ).toBe('fail');
});

test.each([
  ['one of them three times', [3, 3, 3], 'fail', 30],
  ['one of them again, in place of the last', [1, 1, 2], 'fail', 30],
  ['one of them again, and the others', [1, 1, 2, 3], 'pass', 0],
])('of three different messages, during a fault it sends %s', (_, bodies, verdict, lost) => {
  const result = ordering((n) => (isDuring(n) ? bodies : [1, 2, 3]));
  expect([verdictOf(result, 'service:shop:requests'), result.services.shop.lost]).toEqual([verdict, lost]);
});

test.each([
  ['all', () => false, 'pass'],
  ['only the first during the fault', isDuring, 'inconclusive'],
  ['only the first after the fault', (n) => n >= 30, 'inconclusive'],
])('of one to three messages for each request, it sends %s', (_, isCut, verdict) => {
  const result = ordering((n) => (isCut(n) ? [1] : range(0, 1 + ((n + 60) % 3))));
  expect(verdictOf(result, 'service:shop:requests')).toBe(verdict);
  expect(result.notJudged.map(({ what }) => what)).toContain(
    'Whether shop sent every message on the way from requests to orders',
  );
});

test.each([
  ['since the fault', 8000, 'inconclusive'],
  ['for a moment', 2000, undefined],
])('at the end it has held a redelivered message %s', (_, heldMs, verdict) => {
  const history = new History();
  const [held, ...ids] = history.publish().confirmed(61);
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe();
  for (const [n, id] of ids.entries()) {
    if (n === 20) history.kill('n1');
    history.wait(200);
    service.take(id);
  }
  history.add({ type: 'stopped', client: 90 });
  service.take(held, 'never', { heldMs, redelivered: true });
  history.add({ type: 'exited', client: 90, how: 'SIGTERM', isAsked: true, isDone: false, lastWords: '' });
  expect(verdictOf(history.finish({ orders: [held] }), 'service:shop:stuck')).toBe(verdict);
});

test.each([
  ['all the same, and then all another', (n) => Number(n >= 30), 'inconclusive'],
  ['each its own, and then all the same', (n) => Math.min(n, 30), 'inconclusive'],
  ['all the same', () => 1, undefined],
  ['each its own', (n) => n, undefined],
  ['the same for four seconds at a time', (n) => Math.floor((n + 10) / 40), undefined],
])('the bodies of its replies are %s', (_, bodyOf, verdict) => {
  const history = new History();
  const feed = history.publish({ replyTo: true });
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe();
  for (const n of range(0, 100)) {
    if (n === 30) history.kill('n1');
    const [id] = feed.confirmed();
    service.take(id).publish(`reply-${n}`, 'confirmed', { routingKey: 'amq.rabbitmq.reply-to.a', sum: bodyOf(n) });
    feed.add('replied', { seq: n });
    history.wait(100);
  }
  const result = service.finish([]);
  expect([verdictOf(result, 'service:shop:replies'), result.verdict]).toEqual([verdict, verdict ?? 'pass']);
  expect(result.notJudged.some(({ why }) => why.includes('a result from an error'))).toBe(true);
});

const hollow = (n) => ({ outsideBody: [n] });
const topic = (routingKey) => ({ exchange: 'amq.fanout', routingKey });

test.each([
  ['lacks its id in the body once, during the fault', (n) => (n === 40 ? [hollow(n)] : [{}]), 'inconclusive'],
  ['never has its id in the body', (n) => [hollow(n)], undefined],
  ['lacks it now and then, also before the fault', (n) => (n % 10 === 5 ? [hollow(n)] : [{}]), undefined],
  ['comes with one that lacks it', (n) => (n === 40 ? [hollow(n), {}] : [{}]), undefined],
  ['has another routing key once, during the fault', (n) => [topic(n === 40 ? 'skipped' : 'done')], 'inconclusive'],
  ['has a routing key of its own', (n) => [topic(`order.${n}`)], undefined],
])('the message of a request %s', (_, messagesOf, verdict) => {
  const history = new History({ bindings: [{ exchange: 'amq.fanout', queue: 'orders' }] });
  const service = new Service(history, HTTP);
  const ids = [];
  for (const n of range(0, 90)) {
    if (n === 30) history.kill('n1');
    if (n === 60) history.fault('start', 'n1');
    service.request(n, 202);
    for (const [index, fields] of messagesOf(n).entries()) {
      ids.push(`${n}-${index}`);
      service.publish(`${n}-${index}`, 'confirmed', { requests: [n], ...fields });
    }
    history.wait(50);
  }
  const result = service.finish(ids);
  expect([verdictOf(result, 'service:shop:stand-ins'), result.verdict]).toEqual([verdict, verdict ?? 'pass']);
});
