import { describe, expect, test } from 'vitest';
import { check, History, SUM, verdictOf } from './history.js';

describe('answers', () => {
  test('confirmed, refused and indeterminate add up to attempted', () => {
    const h = new History();
    const publisher = h.publish();
    const ids = publisher.gets('confirmed', 'confirmed', 'nacked', 'returned', 'unsent', 'silence');
    publisher.disconnect();
    const result = h.finish({ orders: ids.slice(0, 2) });
    expect(result.queues.orders).toMatchObject({
      state: 'present',
      attempted: 6,
      confirmed: 2,
      refused: 3,
      indeterminate: 1,
      returned: 1,
      claimed: 2,
      processed: 2,
      discarded: 0,
      lost: 0,
      duplicated: 0,
      redelivered: 0,
      recovered: 0,
      unexpected: 0,
    });
    expect(result.verdict).toBe('pass');
  });

  test.each([
    [['silence', 'confirmed'], 'confirmed'],
    [['nacked', 'confirmed'], 'confirmed'],
    [['confirmed', 'nacked'], 'confirmed'],
    [['confirmed', 'confirmed'], 'confirmed'],
    [['nacked', 'silence'], 'indeterminate'],
    [['silence', 'nacked'], 'indeterminate'],
    [['nacked', 'returned'], 'refused'],
  ])('a retry keeps its id and its best answer: %j is %s', (answers, best) => {
    const h = new History();
    const p = h.publish({ retry: '1s' });
    const [id] = p.gets(answers[0]);
    p.answer(p.send(id), answers[1]);
    expect(h.finish().queues.orders).toMatchObject({
      attempted: 1,
      confirmed: 0,
      refused: 0,
      indeterminate: 0,
      [best]: 1,
    });
  });

  test('a confirm that comes after the publisher stopped still counts', () => {
    const h = new History();
    const p = h.publish();
    const id = p.send();
    h.stopSending().wait(60_000);
    p.answer(id);
    expect(h.finish().queues.orders).toMatchObject({ confirmed: 1, indeterminate: 0, lost: 1 });
  });

  test('without confirms, a written message is claimed unless it comes back', () => {
    const h = new History();
    const p = h.publish({ confirms: false });
    const [kept, , returned] = p.gets('written', 'written', 'written', 'silence', 'unsent');
    p.answer(returned, 'returned');
    const result = h.finish({ orders: [kept] });
    expect(result.queues.orders).toMatchObject({
      attempted: 5,
      confirmed: 0,
      refused: 2,
      indeterminate: 3,
      claimed: 2,
      lost: 1,
    });
    expect(result.verdict).toBe('fail');
  });

  test('skipped ticks are counted, and are no attempts', () => {
    const h = new History();
    const p = h.publish();
    p.add('skipped', { ticks: 3, why: 'late' });
    p.add('skipped', { ticks: 1, why: 'full' });
    expect(h.finish()).toMatchObject({ queues: { orders: { attempted: 0 } }, traffic: [{ skippedTicks: 4 }] });
  });
});

describe('deliveries', () => {
  test.each([
    [[], { lost: 1 }],
    [['ack'], { processed: 1 }],
    [['requeue'], { lost: 1 }],
    [['never'], { lost: 1 }],
    [['duplicate'], { lost: 1 }],
    [['reject'], { discarded: 1 }],
    [['ack', 'ack', 'ack'], { processed: 1, duplicated: 2 }],
    [['requeue', 'never', 'ack'], { processed: 1, redelivered: 2 }],
    [['requeue', 'requeue'], { lost: 1, redelivered: 1 }],
    [['ack', 'duplicate'], { processed: 1, redelivered: 1 }],
    [['never', 'ack', 'ack'], { processed: 1, duplicated: 1, redelivered: 1 }],
    [['reject', 'ack'], { processed: 1, redelivered: 1 }],
  ])('a confirmed message with the replies %j counts as %j', (replies, counts) => {
    const h = new History();
    const ids = h.publish().confirmed();
    const consumer = h.consume();
    for (const reply of replies) consumer.take(ids, reply);
    const result = h.finish();
    expect(result.queues.orders).toMatchObject({
      processed: 0,
      discarded: 0,
      lost: 0,
      duplicated: 0,
      redelivered: 0,
      ...counts,
    });
    expect(result.verdict).toBe(counts.lost ? 'fail' : 'pass');
  });

  test('a duplicate does not make up for a loss, and the evidence names the lost message', () => {
    const h = new History();
    const [first, second] = h.publish({ via: 'n2' }).confirmed(2);
    const result = h.finish({ orders: [first, first] });
    expect(check(result, 'lost:orders')).toMatchObject({
      verdict: 'fail',
      evidence: { lost: 1, of: 2, first: [{ id: second, via: 'n2' }] },
    });
  });

  test('a message that was never claimed is recovered if it turns up, and not lost if it does not', () => {
    const h = new History();
    const ids = h.publish().gets('confirmed', 'silence', 'nacked', 'silence', 'nacked');
    const result = h.finish({ orders: ids.slice(0, 3) });
    expect(result.queues.orders).toMatchObject({ processed: 3, recovered: 2, lost: 0 });
    expect(result.verdict).toBe('pass');
  });

  test('a message delivered before its confirm is not recovered', () => {
    const h = new History();
    const p = h.publish();
    const id = p.send();
    h.consume().take(id);
    p.answer(id);
    expect(h.finish().queues.orders).toMatchObject({ processed: 1, recovered: 0, lost: 0 });
  });

  test.each(['9.0', '1.2', '1.1', '2.0', '1.00', '01.0', '1.0 ', '1.-0', '1', '', '__proto__', '1.9999999999'])(
    'the id %j, which was never published, fails the run whatever the outcome says',
    (id) => {
      const h = new History({ outcome: { orders: { lost: 'any' } } });
      const [real] = h.publish().gets('confirmed', 'unsent');
      const result = h.finish({ orders: [real, id] });
      expect(result.queues.orders).toMatchObject({ unexpected: 1, processed: 1, duplicated: 0 });
      expect(check(result, 'unexpected')).toMatchObject({
        verdict: 'fail',
        evidence: { first: [{ id, queue: 'orders' }] },
      });
      expect(result.verdict).toBe('fail');
    },
  );

  test('a changed body is unexpected, and does not stand in for the message', () => {
    const h = new History();
    const ids = h.publish().confirmed();
    h.consume().take(ids, 'ack', { sum: SUM + 1 });
    expect(h.finish()).toMatchObject({ verdict: 'fail', queues: { orders: { unexpected: 1, processed: 0, lost: 1 } } });
  });

  test('for a stream only the drain counts', () => {
    const h = new History({ queues: { orders: { type: 'stream' } } });
    const ids = h.publish().confirmed(2);
    h.consume().take(ids);
    expect(h.finish({ orders: [ids[0]] }).queues.orders).toMatchObject({
      processed: 1,
      duplicated: 0,
      redelivered: 0,
      lost: 1,
    });
  });

  test('a message is owed to each of its queues', () => {
    const h = new History({ queues: { a: {}, b: {} } });
    const ids = h.publish({ to: ['a', 'b'], exchange: 'amq.fanout' }).confirmed();
    expect(h.finish({ a: ids }).queues).toMatchObject({ a: { claimed: 1, lost: 0 }, b: { claimed: 1, lost: 1 } });
  });

  test('a message that turns up in another queue is still lost from its own', () => {
    const h = new History({ queues: { orders: {}, other: {} } });
    expect(h.finish({ other: h.publish().confirmed() }).queues.orders.lost).toBe(1);
  });

  test('one loss is found among thousands', () => {
    const h = new History();
    const ids = h.publish().confirmed(5000);
    const result = h.finish({ orders: ids.toSpliced(4097, 1) });
    expect(check(result, 'lost:orders').evidence).toMatchObject({ lost: 1, of: 5000, first: [{ id: '1.4097' }] });
  });

  test.each(['constructor', 'toString', 'a b/ü'])('a queue labelled %j is judged like any other', (label) => {
    const h = new History({ queues: { [label]: {} } });
    const ids = h.publish({ to: label }).confirmed(2);
    expect(verdictOf(h.finish({ [label]: [ids[0]] }), `lost:${label}`)).toBe('fail');
  });
});

describe('dead letters', () => {
  const pair = { orders: { deadLetter: 'dead' }, dead: {} };

  test('a message found in the dead-letter queue is discarded', () => {
    const h = new History({ queues: pair });
    const result = h.finish({ dead: h.publish().confirmed() });
    expect(result.queues).toMatchObject({
      orders: { discarded: 1, lost: 0 },
      dead: { processed: 1, recovered: 0, lost: 0 },
    });
    expect(result.verdict).toBe('pass');
  });

  test('a rejected message is owed to the dead-letter queue', () => {
    const h = new History({ queues: pair });
    const ids = h.publish().confirmed();
    h.consume().take(ids, 'reject');
    expect(h.finish()).toMatchObject({
      verdict: 'fail',
      queues: { orders: { discarded: 1, lost: 0 }, dead: { lost: 1 } },
    });
  });

  test('a dead-letter queue that got nothing does not hold back the verdict', () => {
    const h = new History({ queues: pair });
    expect(h.finish({ orders: h.publish().confirmed() }).verdict).toBe('pass');
  });

  test('a chain is followed to its end', () => {
    const h = new History({ queues: { orders: { deadLetter: 'b' }, b: { deadLetter: 'c' }, c: {} } });
    const [inB, inC] = h.publish().confirmed(3);
    expect(h.finish({ b: [inB], c: [inC] }).queues).toMatchObject({
      orders: { discarded: 2, lost: 1 },
      b: { processed: 1, discarded: 1, lost: 0 },
      c: { processed: 1, lost: 0 },
    });
  });

  test('in a cycle, a message that came round is processed and one that did not is lost once', () => {
    const h = new History({ queues: { orders: { deadLetter: 'retry' }, retry: { deadLetter: 'orders' } } });
    const ids = h.publish().confirmed(2);
    h.consume().take(ids, 'reject');
    const result = h.finish({ orders: [ids[0]] });
    expect(result.queues).toMatchObject({ orders: { processed: 1, discarded: 1, lost: 0 }, retry: { lost: 1 } });
    expect(result.verdict).toBe('fail');
  });

  test('a copy that was sent straight to the dead-letter queue excuses no loss', () => {
    const h = new History({ queues: pair });
    const ids = h.publish({ to: ['orders', 'dead'], exchange: 'amq.fanout' }).confirmed();
    expect(h.finish({ dead: ids }).queues.orders).toMatchObject({ discarded: 0, lost: 1 });
  });

  test.each([
    ['unknown', null, 'inconclusive'],
    ['unreadable', null, 'inconclusive'],
    ['gone', 1, 'fail'],
    [[], 1, 'fail'],
  ])('a rejected message that never came may still be in its first queue, if that is %j', (state, lost, verdict) => {
    const h = new History({ queues: pair });
    const ids = h.publish().confirmed();
    h.consume().take(ids, 'reject');
    const result = h.finish({ orders: state });
    expect([result.queues.dead.lost, verdictOf(result, 'lost:dead')]).toEqual([lost, verdict]);
  });

  test('an absence cannot be judged while the dead-letter queue is unread', () => {
    const h = new History({ queues: pair });
    h.publish().confirmed();
    const result = h.finish({ dead: 'unknown' });
    expect([result.queues.orders.lost, verdictOf(result, 'lost:orders')]).toEqual([null, 'inconclusive']);
  });
});

describe('limits', () => {
  test.each([
    [{ ttlMs: 500 }, 'inconclusive'],
    [{ ttlMs: 60_000 }, 'fail'],
    [{ maxLength: 2 }, 'inconclusive'],
    [{ maxLength: 3 }, 'fail'],
    [{ maxBytes: 700 }, 'inconclusive'],
    [{ maxBytes: 100_000 }, 'fail'],
  ])('under %j, one of three messages missing after a second is %s', (limits, verdict) => {
    const h = new History().add({ type: 'limits', queue: 'orders', limits });
    const ids = h.publish({ size: 256 }).confirmed(3);
    expect(h.wait(1000).finish({ orders: ids.slice(1) }).verdict).toBe(verdict);
  });

  test('a limit does not spoil a run that lost nothing', () => {
    const h = new History().add({ type: 'limits', queue: 'orders', limits: { ttlMs: 1, maxLength: 1 } });
    const ids = h.publish().confirmed(3);
    expect(h.wait(1000).finish({ orders: ids }).verdict).toBe('pass');
  });

  test('an expected loss is not proved by what a limit could explain, even one since lifted', () => {
    const h = new History({ outcome: { orders: { lost: 'some' } } });
    for (const maxLength of [1, 100]) h.add({ type: 'limits', queue: 'orders', limits: { maxLength } });
    const ids = h.publish().confirmed(3);
    expect(h.finish({ orders: ids.slice(2) }).verdict).toBe('inconclusive');
  });

  test.each([
    ['none', 'fail'],
    [1, 'fail'],
    ['some', 'pass'],
    [2, 'inconclusive'],
    [5, 'inconclusive'],
    ['all', 'inconclusive'],
  ])('three messages that may have expired do not excuse two that cannot: "lost: %s" is %s', (lost, verdict) => {
    const h = new History({ outcome: { orders: { lost } } });
    h.publish({ expiration: '100ms' }).confirmed(3);
    const ids = h.publish().confirmed(2);
    const found = h
      .wait(1000)
      .finish()
      .checks.find(({ id }) => id === 'lost:orders');
    expect([found.verdict, found.evidence.first.map(({ id }) => id)]).toEqual([verdict, ids]);
  });

  test("the dead-letter queue's limit can explain an absence too", () => {
    const h = new History({
      queues: { orders: { deadLetter: 'dead', arguments: { 'x-delivery-limit': 0 } }, dead: {} },
    });
    h.add({ type: 'limits', queue: 'orders', limits: { deliveryLimit: 0 } });
    h.add({ type: 'limits', queue: 'dead', limits: { maxLength: 1 } });
    const ids = h.publish().confirmed(2);
    h.consume().take(ids, 'requeue');
    expect(verdictOf(h.finish({ dead: [ids[1]] }), 'lost:orders')).toBe('inconclusive');
  });
});
