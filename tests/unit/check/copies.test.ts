import { describe, expect, test } from 'vitest';
import { check, History, SUM, verdictOf } from './history.js';

/** The fields of a dead letter's delivery. Its first death was in the first queue named. */
const died = (counts) => ({ deaths: { first: Object.keys(counts)[0], counts } });
const again = { redelivered: true };
const limited = (h, queue, limits) => h.add({ type: 'limits', queue, limits });

describe('two queues that share a dead-letter queue', () => {
  const fannedOut = (outcome, format) => {
    const h = new History(
      { queues: { a: { deadLetter: 'dead' }, b: { deadLetter: 'dead' }, dead: {} }, outcome },
      format,
    );
    const ids = h.publish({ to: ['a', 'b'], exchange: 'amq.fanout' }).confirmed();
    h.consume('a').take(ids, 'reject');
    return { h, ids };
  };

  test.each([
    [2, died({ a: 1 })],
    [1, {}],
  ])("in format %i, one's dead letter does not stand in for the other's, however often it comes", (format, fields) => {
    const { h, ids } = fannedOut(undefined, format);
    h.consume('dead').take(ids, 'never', fields);
    h.consume('dead').take(ids, 'ack', { ...fields, ...again });
    expect(h.finish()).toMatchObject({
      verdict: 'fail',
      queues: { a: { lost: 0 }, b: { lost: 1, discarded: 0 }, dead: { claimed: 1, lost: 0, redelivered: 1 } },
    });
  });

  test('a dead letter from each is two copies, and no duplicate', () => {
    const { h, ids } = fannedOut({ dead: { duplicated: 'none', redelivered: 'none' } });
    h.consume('b').take(ids, 'reject');
    for (const queue of ['a', 'b']) h.consume('dead').take(ids, 'ack', died({ [queue]: 1 }));
    expect(h.finish()).toMatchObject({ verdict: 'pass', queues: { dead: { claimed: 2, processed: 2 } } });
  });

  test('one copy processed twice does not make up for the other', () => {
    const { h, ids } = fannedOut();
    h.consume('b').take(ids, 'reject');
    h.consume('dead').take([...ids, ...ids], 'ack', died({ a: 1 }));
    expect(h.finish().queues.dead).toMatchObject({ claimed: 2, processed: 1, duplicated: 1, lost: 1 });
  });

  test('a consumer that de-duplicates loses nothing by skipping the second copy', () => {
    const { h, ids } = fannedOut();
    h.consume('b').take(ids, 'reject');
    const consumer = h.consume('dead');
    consumer.take(ids, 'ack', died({ a: 1 }));
    consumer.take(ids, 'duplicate', died({ b: 1 }));
    expect(h.finish().verdict).toBe('pass');
  });

  test('where no header tells the copies apart and a repeat could hide a loss, the lab says so', () => {
    const { h, ids } = fannedOut(undefined, 1);
    h.consume('b').take(ids, 'reject');
    h.consume('dead').take(ids);
    h.consume('dead').take(ids, 'ack', again);
    expect(verdictOf(h.finish(), 'lost:dead')).toBe('inconclusive');
  });
});

describe('a retry cycle', () => {
  const rejectedTwice = (format = 2) => {
    const h = new History({ queues: { orders: { deadLetter: 'retry' }, retry: { deadLetter: 'orders' } } }, format);
    const ids = h.publish().confirmed();
    h.consume().take(ids, 'reject');
    h.consume('retry').take(ids, 'reject', format === 1 ? {} : died({ orders: 1 }));
    return { h, ids };
  };

  test.each([1, 2])('in format %i, a reject does not discard a message for good', (format) => {
    const result = rejectedTwice(format).h.finish();
    expect(result.queues).toMatchObject({
      orders: { claimed: 1, lost: 1, discarded: 0 },
      retry: { discarded: 1, lost: 0 },
    });
    expect(check(result, 'lost:orders').evidence.first).toMatchObject([{ queue: 'orders', lastSeen: 'dead-lettered' }]);
    expect(check(result, 'lost:orders').detail).toContain('last seen as a dead letter on its way to orders');
  });

  test('a second round is no redelivery', () => {
    const { h, ids } = rejectedTwice();
    h.consume().take(ids, 'ack', died({ orders: 1, retry: 1 }));
    expect(h.finish()).toMatchObject({ verdict: 'pass', queues: { orders: { processed: 1, redelivered: 0 } } });
  });

  test('a cycle of limits alone drops messages by design', () => {
    const h = new History({ queues: { orders: { deadLetter: 'retry' }, retry: { deadLetter: 'orders' } } });
    for (const queue of ['orders', 'retry']) limited(h, queue, { ttlMs: 10 });
    h.publish().confirmed();
    expect(check(h.wait(100).finish(), 'lost:orders')).toMatchObject({ verdict: 'inconclusive', detail: /cycle/ });
  });
});

test('a reject that the broker never heard discards nothing', () => {
  const h = new History();
  const ids = h.publish().confirmed();
  h.consume().take(ids, 'reject');
  h.consume().take(ids, 'never', again);
  expect(check(h.finish(), 'lost:orders')).toMatchObject({
    verdict: 'fail',
    evidence: { first: [{ lastSeen: 'delivered' }] },
  });
});

test('a copy that an exchange also sent to the dead-letter queue excuses no loss, though `to` leaves it out', () => {
  const h = new History({ queues: { orders: { deadLetter: 'dead' }, dead: {} } });
  const result = h.finish({ dead: h.publish({ exchange: 'amq.fanout' }).confirmed() });
  expect(result.queues).toMatchObject({ orders: { lost: 1 }, dead: { claimed: 0, recovered: 1 } });
});

describe('expiry', () => {
  const halfExpired = (outcome) => {
    const h = new History({ queues: { orders: { deadLetter: 'due' }, due: {} }, outcome });
    const [expired] = limited(h, 'orders', { ttlMs: 10 }).publish().confirmed(2);
    h.wait(100)
      .consume('due')
      .take(expired, 'ack', died({ orders: 1 }));
    return h.finish();
  };

  test('a time to live excuses no loss where expired messages can be followed', () => {
    expect(verdictOf(halfExpired(), 'lost:orders')).toBe('fail');
    expect(halfExpired({ orders: { lost: 1 }, due: { lost: 'any' } }).verdict).toBe('pass');
  });

  test('the queue that a lost copy may have reached unseen is not cleared of it', () => {
    expect(verdictOf(halfExpired({ orders: { lost: 'any' } }), 'lost:due')).toBe('inconclusive');
    expect(verdictOf(halfExpired({ orders: { discarded: 1 } }), 'discarded:orders')).toBe('inconclusive');
  });

  test.each([
    ['10ms', 'inconclusive'],
    ['1m', 'fail'],
  ])('with no dead-letter queue, a missing message whose own expiration is %s is %s', (expiration, verdict) => {
    const h = new History();
    h.publish({ expiration }).confirmed();
    expect(h.wait(100).finish().verdict).toBe(verdict);
  });

  test('a queue that `to` names may get its messages as dead letters of one that it does not', () => {
    const h = new History({
      queues: { delay: { deadLetter: 'orders' }, orders: {} },
      outcome: { delay: { lost: 'any' } },
    });
    const ids = h.publish({ exchange: 'amq.direct' }).confirmed(2);
    const consumer = h.consume();
    consumer.take(ids[0], 'ack', died({ delay: 1 }));
    consumer.take(ids[1], 'reject', died({ delay: 1 }));
    expect(h.finish()).toMatchObject({ verdict: 'pass', queues: { orders: { processed: 1, discarded: 1 } } });
  });
});

describe('a shovel', () => {
  const definition = JSON.stringify({
    'src-uri': 'amqp://',
    'src-queue': 'orders',
    'dest-uri': 'amqp://',
    'dest-queue': 'out',
  });
  const shovelling = (outcome) =>
    new History({ queues: { orders: {}, out: {} }, outcome }).ctl(['set_parameter', 'shovel', 'mover', definition]);

  test('processes what it takes, and its destination then owes that', () => {
    const h = shovelling();
    const [kept, dropped] = h.publish().confirmed(2);
    h.consume('out').take(dropped, 'never');
    expect(h.finish({ out: [kept] }).queues).toMatchObject({
      orders: { processed: 2, lost: 0 },
      out: { claimed: 2, processed: 1, recovered: 0, lost: 1 },
    });
  });

  test('clears neither queue of a message that turns up in none', () => {
    const h = shovelling({ orders: { lost: 'any' } });
    const result = h.finish({ out: h.publish().confirmed(2).slice(1) });
    expect([result.queues.orders.lost, verdictOf(result, 'lost:out')]).toEqual([1, 'inconclusive']);
  });

  test('does not hide a copy whose next death begins its headers afresh', () => {
    const queues = { first: { deadLetter: 'orders' }, orders: {}, out: { deadLetter: 'dead' }, dead: {} };
    const h = new History({ queues }).ctl(['set_parameter', 'shovel', 'mover', definition]);
    const ids = h.publish({ to: 'first' }).confirmed();
    h.consume('first').take(ids, 'reject');
    h.consume('out').take(ids, 'reject', died({ first: 1 }));
    h.consume('dead').take(ids, 'ack', died({ out: 1 }));
    expect(h.finish()).toMatchObject({
      verdict: 'pass',
      queues: { out: { discarded: 1 }, dead: { claimed: 1, recovered: 0 } },
    });
  });

  test.each([
    [2, 'pass'],
    [1, 'inconclusive'],
  ])('that brings a copy to its twin, of which %i turn up, gives %s', (times, verdict) => {
    const h = shovelling();
    const [id] = h.publish({ to: ['orders', 'out'], exchange: 'amq.fanout' }).confirmed();
    expect(h.finish({ out: Array(times).fill(id) }).verdict).toBe(verdict);
  });

  test('into an exchange owes a copy to each queue that is sure to get one', () => {
    const bindings = ['a', 'b'].map((queue) => ({ exchange: 'amq.fanout', queue }));
    const words = [
      'set_parameter',
      'shovel',
      'fan',
      JSON.stringify({ 'src-queue': 'orders', 'dest-exchange': 'amq.fanout' }),
    ];
    const h = new History({ queues: { orders: {}, a: {}, b: {} }, bindings }).ctl(words);
    expect(h.finish({ a: h.publish().confirmed() }).queues).toMatchObject({ a: { lost: 0 }, b: { lost: 1 } });
  });

  test('promises no order', () => {
    const h = shovelling({ orders: { lost: 'any' } });
    expect(h.finish({ out: h.publish({ to: 'out', exchange: 'amq.fanout' }).confirmed(2).reverse() }).verdict).toBe(
      'pass',
    );
  });
});

test.each([
  [1, 'pass'],
  ['none', 'fail'],
  ['some', 'pass'],
])('with one message processed and never confirmed, "recovered: %s" is a %s', (recovered, verdict) => {
  const h = new History({ outcome: { orders: { recovered } } });
  expect(verdictOf(h.finish({ orders: h.publish().gets('confirmed', 'silence') }), 'recovered:orders')).toBe(verdict);
});

test('messages that were never sent take one event, however many they are', () => {
  const h = new History();
  const p = h.publish({ count: 100_000_000 });
  const ids = p.confirmed();
  p.add('refused', { seq: 1, why: 'unsent', count: 99_999_999 });
  expect(h.finish({ orders: ids }).queues.orders).toMatchObject({
    attempted: 100_000_000,
    refused: 99_999_999,
    lost: 0,
  });
});

describe('a dead-letter exchange that `deadLetter` does not describe', () => {
  const routed = () =>
    new History({
      queues: { orders: {}, eu: {}, us: {} },
      bindings: ['eu', 'us'].map((queue) => ({ exchange: 'amq.topic', queue, routingKey: `*.${queue}` })),
      outcome: { us: { lost: 'any' } },
    });
  const dlx = (exchange, routingKey = null) => ({ type: 'deadLettering', queue: 'orders', exchange, routingKey });

  test.each([
    ['its own key', dlx('amq.topic', 'dead.eu'), {}],
    ["the publisher's key", dlx('amq.topic'), { exchange: 'amq.direct', routingKey: 'order.eu' }],
  ])('owes a reject to the queues that %s leads to', (_, event, publish) => {
    const h = routed().add(event);
    const ids = h.publish(publish).confirmed();
    h.consume().take(ids, 'reject');
    expect(h.finish()).toMatchObject({ verdict: 'fail', queues: { eu: { lost: 1 }, us: { claimed: 0 } } });
  });

  test('owes only what was rejected while it was set and bound', () => {
    const h = routed();
    const ids = h.publish().confirmed(3);
    const consumer = h.consume();
    consumer.take(ids[0], 'reject');
    h.ctl(['set_policy'], () => h.add(dlx('amq.topic', 'dead.eu')));
    consumer.take(ids[1], 'reject');
    h.step({ unbind: { exchange: 'amq.topic', queue: 'eu', routingKey: '*.eu' } });
    consumer.take(ids[2], 'reject');
    expect(h.finish().queues.eu).toMatchObject({ claimed: 1, lost: 1 });
  });
});

test.each([
  [['b', 'c'], {}, { claimed: 2, processed: 2, duplicated: 0, lost: 0 }],
  [['c'], {}, { claimed: 2, processed: 1, lost: 1 }],
  [['c', 'c'], again, { lost: null }],
])('where two arms of a dead-letter exchange meet, and the copies of %j come', (arms, fields, counts) => {
  const h = new History({
    queues: { orders: {}, b: { deadLetter: 'd' }, c: { deadLetter: 'd' }, d: {} },
    bindings: ['b', 'c'].map((queue) => ({ exchange: 'amq.fanout', queue })),
  }).add({ type: 'deadLettering', queue: 'orders', exchange: 'amq.fanout', routingKey: null });
  const ids = h.publish().confirmed();
  h.consume().take(ids, 'reject');
  for (const arm of ['b', 'c']) h.consume(arm).take(ids, 'reject', died({ orders: 1 }));
  for (const arm of arms) h.consume('d').take(ids, 'ack', { ...died({ orders: 1, [arm]: 1 }), ...fields });
  expect(h.finish().queues.d).toMatchObject(counts);
});

test.each([
  [true, 'pass', { claimed: 1, processed: 1, lost: 0 }],
  [false, 'fail', { claimed: 1, processed: 0, lost: 1 }],
])(
  'a dead letter that keeps its key on the default exchange comes back (seen again: %s)',
  (isSeen, verdict, counts) => {
    const h = new History().add({ type: 'deadLettering', queue: 'orders', exchange: '', routingKey: null });
    const ids = h.publish().confirmed();
    h.consume().take(ids, 'reject');
    if (isSeen) h.consume().take(ids, 'ack', died({ orders: 1 }));
    expect(h.finish()).toMatchObject({ verdict, queues: { orders: counts } });
  },
);

test('a queue that dead letters may reach by their headers is cleared only if they all turn up', () => {
  const verdictWith = (found) => {
    const bindings = [{ exchange: 'amq.headers', queue: 'dead', arguments: { 'x-match': 'any', a: 1 } }];
    const h = new History({ queues: { orders: {}, dead: {} }, bindings });
    h.add({ type: 'deadLettering', queue: 'orders', exchange: 'amq.headers', routingKey: null });
    const ids = h.publish().confirmed(2);
    h.consume().take(ids, 'reject');
    h.consume('dead').take(ids.slice(0, found), 'ack', died({ orders: 1 }));
    return h.finish().verdict;
  };
  expect([0, 1, 2].map(verdictWith)).toEqual(['inconclusive', 'inconclusive', 'pass']);
});

test("the broker's own routing counts, whatever made it", () => {
  const named = (name) => ({ vhost: '/', name });
  const routing = {
    queues: ['orders', 'dead'].map(named),
    exchanges: [
      { ...named('dlx'), type: 'direct', alternate: 'rest' },
      { ...named('rest'), type: 'fanout', alternate: null },
    ],
    bindings: [{ vhost: '/', source: 'rest', destination: 'dead', to: 'queue', routingKey: '', arguments: {} }],
  };
  const h = new History({ queues: { orders: {}, dead: {} } }).add({ type: 'routing', routing });
  h.add({ type: 'deadLettering', queue: 'orders', exchange: 'dlx', routingKey: null });
  const ids = h.publish().confirmed();
  h.consume().take(ids, 'reject');
  expect(h.finish().queues.dead.lost).toBe(1);
});

test('a queue that was bound for only a part of the time in which a message may have expired is not cleared', () => {
  const bindings = ['a', 'b'].map((queue) => ({ exchange: 'amq.fanout', queue }));
  const h = new History({ queues: { orders: {}, a: {}, b: {} }, bindings });
  h.add({ type: 'deadLettering', queue: 'orders', exchange: 'amq.fanout', routingKey: null });
  const ids = h.publish().confirmed();
  h.step({ unbind: bindings[1] });
  h.consume('a').take(ids, 'ack', died({ orders: 1 }));
  expect(verdictOf(h.finish(), 'lost:b')).toBe('inconclusive');
});

test('a dead-letter queue that showed nothing is not cleared of what expired into it', () => {
  const h = new History({ queues: { orders: { deadLetter: 'due' }, due: {} }, outcome: { orders: { lost: 'any' } } });
  limited(h, 'orders', { ttlMs: 10 }).publish().confirmed();
  expect(verdictOf(h.wait(100).finish(), 'lost:due')).toBe('inconclusive');
});

describe('a stream that gets a message both directly and as a dead letter', () => {
  const story = (to, found, { isExpired = false } = {}) => {
    const bindings = ['work', 'log'].map((queue) => ({ exchange: 'amq.fanout', queue }));
    const queues = { work: { deadLetter: 'log' }, log: { type: 'stream' } };
    const h = new History({ queues, bindings, outcome: { log: { duplicated: 'none' } } });
    const [id] = h.publish({ to, exchange: 'amq.fanout' }).confirmed();
    if (isExpired) limited(h, 'work', { ttlMs: 10 }).wait(100);
    else h.consume('work').take(id, 'reject');
    h.add({ type: 'ending' }).stopSending().add({ type: 'drained', queue: 'work', state: 'present' });
    h.add({ type: 'consumer', client: 9, step: null, queue: 'log', via: 'n1' });
    for (const fields of found)
      h.add({ type: 'delivered', client: 9, id, sum: SUM, redelivered: false, reply: 'ack', ...fields });
    return h
      .add({ type: 'drained', queue: 'log', state: 'present' })
      .add({ type: 'end', how: 'finished', sum: 0 })
      .result();
  };
  const orders = [[['work', 'log']], [['log', 'work']]];

  test.each(orders)('counts each once, with to: %j', (to) => {
    for (const isExpired of [false, true]) {
      const { queues } = story(to, [{}, died({ work: 1 })], { isExpired });
      expect(queues.log).toMatchObject({ claimed: 2, processed: 2, duplicated: 0, lost: 0 });
    }
  });

  test.each(orders)('does not take a repeated dead letter for the direct copy, with to: %j', (to) => {
    const { queues } = story(to, [died({ work: 1 }), died({ work: 1 })]);
    expect(queues.log).toMatchObject({ processed: 1, duplicated: 1, lost: 1 });
  });

  test.each(orders)('gives no verdict on duplicates if no header tells them apart, with to: %j', (to) => {
    expect(verdictOf(story(to, [{}, {}]), 'duplicated:log')).toBe('inconclusive');
  });
});
