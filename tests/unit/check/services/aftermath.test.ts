// Services that are at work again after a fault, and do not do what they did before.
import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { called, HTTP, range, Service } from './service.js';

const isDuring = (n) => n >= 0 && n < 30;

/** 60 requests, a fault of 30 more, and 60 after it. `bodiesOf` counts from the fault, and gives each message's body. */
function ordering(bodiesOf) {
  return called({}, (n) => bodiesOf(n - 60).map((sum) => ({ sum })));
}

test.each([
  ['twice for good', (n) => (n >= 30 ? [1, 1] : [1]), 'fail'],
  ['with another for good', (n) => (n >= 30 ? [1, 2] : [1]), 'inconclusive'],
  ['twice during the fault', (n) => (isDuring(n) ? [1, 1] : [1]), undefined, 'inconclusive'],
  ['twice for a while after it', (n) => (n >= 30 && n < 60 ? [1, 1] : [1]), undefined, 'inconclusive'],
  ['twice, as it always did', () => [1, 1], undefined, 'pass'],
])('it sends the message of a request %s', (_, bodiesOf, verdict, overall = verdict) => {
  const result = ordering(bodiesOf);
  expect([verdictOf(result, 'service:shop:surplus'), result.verdict]).toEqual([verdict, overall]);
});

test.each([
  ['are dropped if they fall due during it', (n) => n >= 90, 'inconclusive'],
  ['are not sent at all', () => false, 'pass'],
])('follow-ups, of which none is due before the fault, %s', (_, isSent, verdict) => {
  const result = called({ count: 400 }, (n) => [
    { sum: 1 },
    ...(isSent(n - 70) ? [{ requests: [n - 70], sum: 2 }] : []),
  ]);
  expect(verdictOf(result, 'service:shop:requests')).toBe(verdict);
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
  expect(verdictOf(result, 'service:shop:doubts') ?? verdictOf(result, 'service:shop:requests')).toBe(verdict);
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
  ['a 409 long after the fault', { 250: 409 }, 'inconclusive'],
  ['a 409 during the fault', { 70: 409 }, 'pass'],
  ['a 409 just after it is at work again', { 125: 409 }, 'pass'],
  ['a 409 long after the fault, and one before it', { 20: 409, 250: 409 }, 'pass'],
  ['a 409 long after the fault, and a 404 before it', { 20: 404, 250: 409 }, 'inconclusive'],
  ['a 503 long after the fault', { 250: 503 }, 'pass'],
])('it answers with %s', (_, statuses, verdict) => {
  const history = new History();
  const service = new Service(history, HTTP);
  const call = (from, to) => {
    for (const n of range(from, to)) {
      service.request(n, statuses[n] ?? 202);
      if (!statuses[n]) service.publish(`${n}`, 'confirmed', { requests: [n] });
      history.wait(50);
    }
  };
  call(0, 60);
  history.kill('n1');
  call(60, 90);
  history.fault('start', 'n1');
  history.expect({ working: 'shop', within: '5s' }, () => call(90, 120));
  call(120, 300);
  const result = service.finish(range(0, 300).flatMap((n) => (statuses[n] ? [] : `${n}`)));
  expect([result.verdict, result.services.shop.findings]).toEqual([verdict, []]);
});
