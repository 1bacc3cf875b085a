// Runs in which work may have been lost or doubled, beside their sound twins.
import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { called, HTTP, range, Service } from './service.js';

const doubtOf = ({ checks }) => checks.find(({ id }) => id === 'service:shop:doubts')?.detail;
const isDuring = (n) => n >= 60 && n < 90;

/** A turn every 100 ms, and a fault from the 60th to the 90th. `sentAt` gives the turns whose messages go out at one. */
function timer(sentAt, args = {}) {
  const history = new History();
  const service = new Service(history, args);
  const ids = range(0, 150).flatMap((n) => {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    const sent = sentAt(n).map((turn, index) => [`${n}-${index}`, turn]);
    for (const [id, sum] of sent) service.publish(id, 'confirmed', { sum });
    history.wait(100);
    return sent.map(([id]) => id);
  });
  return service.finish(ids);
}

const keeping = (from) => (n) => (isDuring(n) ? [] : range(n === 90 ? from : n, n + 1));
const polling = (from) => (n) => (n % 10 > 0 || isDuring(n) ? [] : range(n === 90 ? from : n - 10, n));

test.each([
  ['never stops', (n) => [n], undefined],
  ['makes up for the fault', keeping(60), undefined],
  ['makes up for it slowly', (n) => (isDuring(n) ? [] : n >= 90 && n < 120 ? [n - 30, n] : [n]), undefined],
  ['polls an outbox', polling(50), undefined],
  ['drops the turns of the fault', keeping(90), /never made up about 3\d messages.*--expendable orders/],
  ['keeps only the last twenty', keeping(70), /never made up/],
  ['moves its cursor on', polling(80), /never made up/],
  ['is too slow to learn', (n) => (n % 70 === 0 ? [n] : []), /--warm-up/],
  [
    'sends one turn again under a new id',
    (n) => (n === 70 ? [n, n] : [n]),
    /1 message into orders again.*--idempotent orders/,
  ],
])('a timer %s', (_, sentAt, doubt) => {
  const result = timer(sentAt);
  expect([result.verdict, doubtOf(result)]).toEqual(
    doubt ? ['inconclusive', expect.stringMatching(doubt)] : ['pass', undefined],
  );
});

test('a key settles only its own kind of doubt, in its own queue, and the verdict names what it took on trust', () => {
  for (const args of [{ idempotent: ['orders'] }, { expendable: ['other'] }])
    expect(timer(keeping(90), args).verdict).toBe('inconclusive');
  const { verdict, notJudged } = timer(keeping(90), { expendable: ['orders'] });
  expect([verdict, notJudged.map(({ what }) => what)]).toEqual([
    'pass',
    expect.arrayContaining(['Whether shop lost work in orders']),
  ]);
});

test.each([
  ['the same id', (n) => [{ id: `${n}` }, { id: `${n}` }], {}, undefined],
  ['a new id', () => [{}, {}], {}, 'inconclusive'],
  ['a new id and a new time in its body', () => [{}, { sum: 2 }], {}, 'inconclusive'],
  ['a new id, to consumers that know it by its content', () => [{}, {}], { idempotent: ['orders'] }, undefined],
])('an API sends one message again with %s', (_, again, args, verdict) => {
  const result = called({ args }, (n) => (n === 70 ? again(n) : [{}]));
  expect(verdictOf(result, 'service:shop:doubts')).toBe(verdict);
});

test('a message with no id that is sent again and arrives twice is a doubt', () => {
  const story = (copies) => {
    const history = new History();
    const service = new Service(history, { expendable: ['orders'] }).publish('content:1');
    history.kill('n1');
    service.publish('content:2', 'never').publish('content:2', 'confirmed');
    return service.finish(['content:1', ...Array(copies).fill('content:2')]).verdict;
  };
  expect([story(1), story(2)]).toEqual(['pass', 'inconclusive']);
});

test.each([
  ['throughout', () => true, 'pass'],
  ['but not during the fault', (n) => !isDuring(n), 'inconclusive'],
])('every tenth request leads to a second message %s', (_, isSent, verdict) => {
  expect(called({}, (n) => (n % 10 === 0 && isSent(n) ? [{}, { sum: 2 }] : [{}])).verdict).toBe(verdict);
});

/** It is fed 100 messages, with a fault at the 60th. */
function worker(args, handle, queues = { orders: {} }, found = () => ({})) {
  const history = new History({ queues });
  const feed = history.publish({ to: 'orders' });
  const service = new Service(history, { to: undefined, from: 'orders', ...args }).subscribe();
  const ids = range(0, 100).map((n) => {
    if (n === 60) history.kill('n1');
    const [id] = feed.confirmed();
    handle(service, id, n);
    history.wait(50);
    return id;
  });
  return service.finish([], found(ids));
}

test('with no store to read, a pass says that the lab did not look past the ack', () => {
  const { verdict, notJudged } = worker({}, (service, id) => service.take(id));
  expect(verdict).toBe('pass');
  expect(notJudged.map(({ why }) => why)).toContainEqual(expect.stringMatching(/did not look past the ack/));
});

test('work that it moves to a queue for errors during a fault is not done', () => {
  const handle = (service, id, n) => {
    if (n === 61) service.publish('parked', 'confirmed', { routingKey: 'errors', fed: [id] });
    service.take(id);
  };
  const result = worker({}, handle, { orders: {}, errors: {} }, () => ({ errors: ['parked'] }));
  expect(doubtOf(result)).toMatch(/sent 1 acked message of orders to errors, and none before the first fault/);
});

test.each([
  ['a named auto-delete queue, though nothing came', 'ship', 'ship', false, /--expendable ship,/],
  ['an exclusive queue that got events', 'amq.gen-1', 'amq.gen-2', true, /--expendable events,/],
  ['an exclusive queue that got none', 'amq.gen-1', 'amq.gen-2', false, /^$/],
  ["Celery's queue for commands", 'celery@a.celery.pidbox', 'celery@a.celery.pidbox', true, /^$/],
  ["Moleculer's queue for heartbeats", 'MOL.HEARTBEAT.a', 'MOL.HEARTBEAT.a', true, /^$/],
])('a fault takes %s', (_, first, second, isFed, doubt) => {
  const listen = (service, queue) => {
    service.wire('temporary', { queue, ...(first === second && { isAutoDelete: true }) });
    service.wire('bound', { queue, exchange: 'events', routingKey: '' }).subscribe(queue);
    if (isFed) service.take(queue, 'ack', { queue });
  };
  const result = worker({}, (service, id, n) => {
    if (n === 0) listen(service, first);
    if (n === 60) listen(service.wire('closed', { by: 'broker' }).connect().subscribe(), second);
    service.take(id);
  });
  expect(doubtOf(result) ?? '').toMatch(doubt);
});

test('a late 4xx counts in a scenario with no "working" step', () => {
  const history = new History();
  const service = new Service(history, HTTP);
  for (const n of range(0, 200)) {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    service.request(n, n === 180 ? 409 : 202);
    if (n !== 180) service.publish(`${n}`, 'confirmed', { requests: [n] });
    history.wait(50);
  }
  const result = service.finish(range(0, 200).flatMap((n) => (n === 180 ? [] : `${n}`)));
  expect(verdictOf(result, 'service:shop:share')).toBe('inconclusive');
});

test.each([
  ['goes on', () => true, () => true, 'pass'],
  ['stops for good', () => true, (n) => n < 60, 'inconclusive'],
  ['skips its turns while the API refuses', (n) => !isDuring(n), (n) => !isDuring(n), 'inconclusive'],
])('a timer that shares the queue of an API, and happens to have its pace, %s', (_, isAccepted, isSent, verdict) => {
  const history = new History();
  const service = new Service(history, HTTP);
  const ids = range(0, 150).flatMap((n) => {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    service.request(n, isAccepted(n) ? 202 : 503);
    if (isAccepted(n)) service.publish(`r${n}`, 'confirmed', { requests: [n] });
    if (isSent(n)) service.publish(`t${n}`, 'confirmed', { sum: n });
    history.wait(50);
    return [...(isAccepted(n) ? [`r${n}`] : []), ...(isSent(n) ? [`t${n}`] : [])];
  });
  const result = service.finish(ids);
  expect([result.verdict, /never made up/.test(doubtOf(result) ?? '')]).toEqual([verdict, verdict !== 'pass']);
});

test('a named auto-delete queue that it only fills is a doubt too', () => {
  const result = worker({}, (service, id, n) => {
    if (n === 60) service.wire('closed', { by: 'broker' }).connect().subscribe();
    if (n % 60 === 0) service.wire('temporary', { queue: 'ship', isAutoDelete: true });
    service.publish(`s${id}`, 'confirmed', { routingKey: 'ship', fed: [id] }).take(id);
  });
  expect(doubtOf(result)).toMatch(/--expendable ship,/);
});
