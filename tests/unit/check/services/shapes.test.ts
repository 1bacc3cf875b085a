// What a service sends after the first fault, against what it sent before.
import { expect, test } from 'vitest';
import { check, History, verdictOf } from '../history.js';
import { called, range, Service } from './service.js';

const isDuring = (n) => n >= 60 && n < 90;
const uuid = (n) => `5f0c1b2a-aaaa-4bbb-8ccc-${String(n).padStart(12, '0')}`;
const PROPERTIES = { content_type: 'application/json', delivery_mode: 2, type: 'pick', headers: { tenant: 'acme' } };
const order = (n, more) => ({ id: uuid(n), state: 'new', total: 5 + n, lines: [{ sku: 'book' }], ...more });
const verdicts = (result) => [verdictOf(result, 'service:shop:shapes'), result.verdict];

/** `messagesOf` gives the body, the properties and the other fields of each message of a request. */
function sending(messagesOf, options = {}) {
  const history = new History({ bindings: [{ exchange: 'amq.fanout', queue: 'orders' }] });
  return called({ history, ...options }, (n, service) =>
    messagesOf(n).map(([body, properties = PROPERTIES, fields], sum) => ({
      shape: service.shape(body, properties),
      sum,
      ...fields,
    })),
  );
}

test.each([
  ['no headers', (n) => [order(n), { ...PROPERTIES, headers: undefined }], 'fail'],
  ['no content type', (n) => [order(n), { ...PROPERTIES, content_type: undefined }], 'fail'],
  ['no delivery mode', (n) => [order(n), { ...PROPERTIES, delivery_mode: undefined }], 'fail'],
  ['a field less', (n) => [order(n, { total: undefined })], 'fail'],
  ['no lines', (n) => [order(n, { lines: [] })], 'fail'],
  ['an empty body', () => [''], 'fail'],
  ['a body that is encoded twice', (n) => [JSON.stringify(JSON.stringify(order(n)))], 'fail'],
  ['a body that is no JSON', () => ['[object Object]'], 'fail'],
  ['its body in an envelope', (n) => [{ data: order(n) }], 'inconclusive'],
  ['another tenant', (n) => [order(n), { ...PROPERTIES, headers: { tenant: 'default' } }], 'inconclusive'],
  ['a number as text', (n) => [order(n, { total: '5' })], 'inconclusive'],
  ['a total of 0', (n) => [order(n, { total: 0 })], 'inconclusive'],
  ['an error', (n) => [order(n, { lastError: 'closed' })], 'inconclusive'],
  ['another exchange', (n) => [order(n), PROPERTIES, { exchange: 'amq.fanout' }], 'inconclusive'],
  ['its id only outside the body', (n) => [order(n), PROPERTIES, { outsideBody: [n] }], 'inconclusive'],
  ['one more header', (n) => [order(n), { ...PROPERTIES, headers: { tenant: 'acme', spooled: true } }], 'pass'],
])('during a fault, its messages have %s', (_, replayOf, verdict) => {
  expect(verdicts(sending((n) => [isDuring(n) ? replayOf(n) : [order(n)]]))).toEqual([verdict, verdict]);
});

const keyed = (n, routingKey) => [order(n), PROPERTIES, { exchange: 'amq.fanout', routingKey }];
const line = (n, sku, properties) => [{ id: uuid(n), eventId: uuid(`${n}${sku.length}`), sku }, properties];
const refund = (n, headers) => [
  { id: uuid(n), reason: 'late' },
  { type: 'refund', headers },
];

test.each([
  ['one lacks a field', (n) => [[order(n, n === 70 && { total: undefined })]], 'inconclusive'],
  ['one has another routing key', (n) => [keyed(n, n === 70 ? 'skipped' : 'done')], 'inconclusive'],
  [
    'one line has the number of another',
    (n) => [1, n === 70 ? 1 : 2].map((place) => [{ line: `${uuid(n)}-${place}` }]),
    'fail',
  ],
  ['one line stands in for another', (n) => [line(n, n === 70 ? 'lamps' : 'book'), line(n, 'lamps')], 'fail'],
  [
    'one of two lines lacks its properties',
    (n) => [line(n, 'book', n === 70 ? {} : PROPERTIES), line(n, 'lamps')],
    'inconclusive',
  ],
  [
    'one of a kind lacks the header of that kind',
    (n) => [n % 2 ? refund(n, n === 71 ? {} : { ledger: 'eu' }) : [order(n)]],
    'inconclusive',
  ],
  [
    'an optional field never comes again',
    (n) => [[order(n, n < 60 && n % 2 === 0 && { coupon: 'spring' })]],
    'inconclusive',
  ],
  ['a field keeps its last value', (n) => [[order(n, { total: Math.min(n, 70) + 1 })]], 'inconclusive'],
  ['a text has other words for good', (n) => [[`${n < 60 ? 'ship' : 'skip'} order ${uuid(n)}`]], 'inconclusive'],
  [
    'they tell the time',
    (n) => [[order(n, { a: 1_800_000_000 + Math.floor(n / 65), b: `2027-01-01T04:0${Math.floor(n / 65)}` })]],
    'pass',
  ],
  [
    'they count the tries, and name the process',
    (n) => [[order(n, { attempt: isDuring(n) ? 2 : 1, workerPid: n < 60 ? 7 : 8 })]],
    'pass',
  ],
  [
    'a replay is not traced',
    (n) => [[order(n), { headers: { tenant: 'acme', ...(!isDuring(n) && { traceparent: uuid(n) }) } }]],
    'pass',
  ],
  [
    'fields are optional',
    (n) => [[order(n, { ...(n % 3 === 0 && { a: 1 }), ...(n % 7 > 0 && { b: n % 2 ? null : 'x' }) })]],
    'pass',
  ],
  ['a number is 0 now and then', (n) => [[order(n, { slot: (n + 1) % 70 })]], 'pass'],
  ['they are of two kinds', (n) => [n % 2 ? refund(n, { ledger: 'eu' }) : [order(n)]], 'pass'],
  ['each has a routing key of its own', (n) => [keyed(n, `order.${n}`)], 'pass'],
])('of its messages, %s', (_, messagesOf, verdict) => {
  expect(verdicts(sending(messagesOf))).toEqual([verdict, verdict]);
});

test('a further message of another shape changes no shape, but may be a copy under a new id', () => {
  const messagesOf = (n) => [[order(n)], ...(n === 70 ? [['late', {}]] : [])];
  expect(verdicts(sending(messagesOf))).toEqual(['pass', 'inconclusive']);
});

test.each([
  ['only in the fault', (n) => n === 20, 'inconclusive'],
  ['for good', (n) => n >= 6, 'inconclusive'],
  ['now and then', (n) => n % 7 === 6, 'pass'],
])('after only six healthy requests, a field is absent %s', (_, isAbsent, verdict) => {
  const result = sending((n) => [[order(n, isAbsent(n) && { state: undefined })]], { faultAt: 6 });
  expect(verdictOf(result, 'service:shop:shapes')).toBe(verdict);
});

test('the verdict names the part, and "varies" leaves only that part unjudged', () => {
  const judged = (varies) => sending((n) => [[order(n, { zone: { name: n < 60 ? 'a' : 'b' } })]], { args: { varies } });
  expect(check(judged(['body.zon']), 'service:shop:shapes').detail).toContain('name body.zone.name in "varies"');
  expect(judged(['body.zone'])).toMatchObject({
    verdict: 'pass',
    notJudged: expect.arrayContaining([expect.objectContaining({ what: 'What shop sent in body.zone' })]),
  });
});

const ANSWERS = [
  ['an error in place of the result', (n) => (n < 60 ? { price: n + 1 } : { error: `no row ${n}` }), 'fail'],
  ['another state', (n) => ({ state: n < 60 ? 'ok' : 'down' }), 'inconclusive'],
  ['no result', (n) => ({ price: n < 60 ? n + 1 : null }), 'inconclusive'],
  ['one result for all', (n) => `${Math.min(n, 60)}`, 'inconclusive'],
  ['a further field', (n) => ({ price: 1, ...(n >= 60 && { warning: 'stale' }) }), 'inconclusive'],
  ['what they had, after errors during the fault', (n) => (isDuring(n) ? { error: 'away' } : { price: n + 1 }), 'pass'],
];

test.each(ANSWERS)('after a fault, its 2xx answers have %s', (_, bodyOf, verdict) => {
  const result = called({}, (n, service) => {
    const shape = service.shape(bodyOf(n), {}, 'answer');
    service.history.add({ type: 'answerRead', client: 90, n, status: 202, shape });
    return [{}];
  });
  expect(verdicts(result)).toEqual([verdict, verdict]);
});

test.each(ANSWERS)('after a fault, its replies have %s', (_, bodyOf, verdict) => {
  const history = new History();
  const feed = history.publish({ replyTo: true });
  const service = new Service(history, { to: undefined, from: 'orders' }).subscribe();
  for (const n of range(0, 150)) {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    const [id] = feed.confirmed();
    const reply = { routingKey: `amq.rabbitmq.reply-to.${n < 60}`, fed: [id], shape: service.shape(bodyOf(n)) };
    service.take(id).publish(`reply-${n}`, 'confirmed', reply);
    feed.add('replied', { seq: n });
    history.wait(50);
  }
  expect(verdicts(service.finish([]))).toEqual([verdict, verdict]);
});

/** One timer fires at each tick of 100 ms. The fault is at tick 50, and the lab watches for 10 s from tick 100. */
function timers(secondOf, bodyOf = (task) => ({ task })) {
  const history = new History();
  const service = new Service(history, { patience: '9s' });
  const ids = [];
  for (const n of range(0, 200)) {
    if (n === 50) history.kill('n1');
    if (n === 80) history.fault('start', 'n1');
    if (n === 100) history.add({ type: 'watching', client: 90 });
    for (const task of ['renewal', secondOf(n)].filter(Boolean)) {
      ids.push(`${task}-${n}`);
      service.publish(`${task}-${n}`, 'confirmed', { shape: service.shape({ id: uuid(ids.length), ...bodyOf(task) }) });
    }
    history.wait(100);
  }
  return service.finish(ids);
}

test.each([
  ['stops at the fault', (n) => n < 50 && n % 2 === 0 && 'reminder', 'fail'],
  ['is slow, and stops at the fault', (n) => n < 50 && n % 20 === 15 && 'reminder', 'inconclusive'],
  ['sends another kind after the fault', (n) => n % 2 === 0 && (n < 50 ? 'reminder' : 'nothing'), 'inconclusive'],
  ['is slow', (n) => n % 20 === 15 && 'reminder', 'pass'],
  ['is irregular', (n) => [3, 4, 20, 45, 170].includes(n) && 'reminder', 'pass'],
  ['only greets at the start', (n) => n < 8 && 'hello', 'pass'],
])('the second of two timers on one queue %s', (_, secondOf, verdict) => {
  const result = timers(secondOf);
  expect([verdictOf(result, 'service:shop'), result.verdict]).toEqual([verdict, verdict]);
});

test('a timer is missed whose messages differ from the others only in what they lack', () => {
  const result = timers(
    (n) => n < 50 && n % 2 === 0 && 'reminder',
    (task) => (task === 'renewal' ? { plan: 'gold' } : {}),
  );
  expect(check(result, 'service:shop')).toMatchObject({
    verdict: 'fail',
    detail: expect.stringContaining('no other parts than body and body.id'),
  });
});

test.each([
  ['stops at the fault', (n) => n < 50, 'inconclusive'],
  ['begins with the new connection', (n) => n >= 80, 'inconclusive'],
  ['catches up after the fault', (n) => (n < 50 || n >= 110 ? n % 2 === 0 : n >= 80), undefined],
  ['goes on', () => true, undefined],
])('a second timer, whose messages are like those of the first, %s', (_, fires, verdict) => {
  const result = timers(
    (n) => fires(n) && 'reminder',
    () => ({}),
  );
  expect([verdictOf(result, 'service:shop:pace'), result.verdict]).toEqual([verdict, verdict ?? 'pass']);
});

const tenFields = (n) => Object.fromEntries([...'abcdefghij'].map((name) => [name, n + 1]));

test.each([
  [
    'its only header is for tracing, and a replay has none',
    (n) => [order(n), isDuring(n) ? {} : { headers: { traceparent: uuid(n) } }],
    'pass',
  ],
  ['a replay has no trace id in its body', (n) => [order(n, !isDuring(n) && { traceId: uuid(n) })], 'pass'],
  [
    'a replay has the stack trace of an exception',
    (n) => [order(n), { headers: { tenant: 'acme', ...(n === 70 && { 'x-exception-stacktrace': 'at' }) } }],
    'inconclusive',
  ],
  ['a date is null for good', (n) => [order(n, { dueDate: n < 60 ? '2027-01-01' : null })], 'inconclusive'],
  ['only a replay has the time of its retry', (n) => [order(n, { retryAt: isDuring(n) ? '04:00' : null })], 'pass'],
  ['a map has ids as keys, which grow longer', (n) => [order(n, { stock: { [`sku${n + 930}`]: 1 } })], 'pass'],
  [
    'a list grows long in front of another field',
    (n) => [{ recent: range(0, n < 60 ? 5 : 20).map(tenFields), customer: { name: 'Ann' } }],
    'pass',
  ],
  [
    'a field is lost behind a long list',
    (n) => [{ recent: range(0, 20).map(tenFields), customer: n < 60 ? { name: 'Ann' } : {} }],
    'fail',
  ],
])('%s', (_, messageOf, verdict) => {
  expect(verdicts(sending((n) => [messageOf(n)]))).toEqual([verdict, verdict]);
});

test.each([
  ['never end after a fault', (n) => n < 60, 'inconclusive'],
  ['are cut off only by the end of the run', (n) => n < 148, 'pass'],
])('the bodies of its 2xx answers %s', (_, hasEnded, verdict) => {
  const result = called({}, (n, service) => {
    const shape = service.shape({ price: n + 1 }, {}, 'answer');
    if (hasEnded(n)) service.history.add({ type: 'answerRead', client: 90, n, status: 202, shape });
    return [{}];
  });
  expect(verdicts(result)).toEqual([verdict, verdict]);
});

test('a history that holds no shapes does not pass them', () => {
  expect(verdicts(called({}, () => [{}]))).toEqual([undefined, 'pass']);
});

test('shapes beyond the limit are not taken for lost parts, and do not pass', () => {
  const result = called({}, (n, service) => {
    if (n === 70) service.history.add({ type: 'shape', client: 90, n: -1, parts: [] });
    return [{ shape: n < 70 ? service.shape(order(n)) : -1 }];
  });
  expect(verdicts(result)).toEqual(['inconclusive', 'inconclusive']);
  expect(check(result, 'service:shop:shapes').detail).toContain('limit of 500,000 parts');
});
