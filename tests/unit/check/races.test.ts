import { describe, expect, test } from 'vitest';
import { check, History, verdictOf } from './history.js';

const ALLOWED = { outcome: { orders: { mayBeDeleted: true, queue: 'any' } } };

/** A history with a step in the background, and a way to add its requests. */
function racing(scenario = ALLOWED, written = { delete: 'orders' }, publish = {}) {
  const h = new History(scenario);
  const publisher = h.publish(publish);
  h.step({ ...written, background: { every: '1s' }, as: 'race' });
  let requests = 0;
  const request = (answer = 'accepted', fields = {}, during = () => {}) => {
    const request = ++requests;
    h.wait(5).add({ type: 'changeSent', request, step: 2, node: 'n1', queue: 'orders' });
    during();
    h.wait(5).add({ type: 'changeAnswered', request, answer, ...fields });
    h.wait(5);
  };
  return { h, publisher, request };
}

const outcome = (result) => [
  verdictOf(result, 'lost:orders'),
  ...result.queues.orders.losses.map(({ cause }) => cause),
];

describe('a message that is missing after a race with a deletion', () => {
  test('is lost, unless the outcome allows deletions', () => {
    const { h, publisher, request } = racing({});
    publisher.confirmed(3);
    request('accepted', { messages: 3 });
    expect(outcome(h.finish())).toEqual(['fail', 'queue-gone']);
  });

  test('is lost if it was sent after the last deletion', () => {
    const { h, publisher, request } = racing();
    publisher.confirmed(3);
    request('accepted', { messages: 3 });
    const [late] = publisher.confirmed();
    const result = h.finish();
    expect(outcome(result)).toEqual(['fail', 'queue-gone', 'unknown']);
    expect(check(result, 'lost:orders').evidence).toMatchObject({ lost: 1, first: [{ id: late }] });
  });

  test('is lost if the broker refused the deletion', () => {
    const { h, publisher, request } = racing();
    publisher.confirmed();
    request('refused', { reason: 'PRECONDITION_FAILED - in use' });
    expect(outcome(h.finish())).toEqual(['fail', 'unknown']);
  });

  test.each(['accepted', 'unanswered'])('is lost if an earlier one outlived a deletion that was %s', (answer) => {
    const { h, publisher, request } = racing();
    const [first] = publisher.confirmed(2);
    request(answer, { messages: 2 });
    expect(outcome(h.finish({ orders: [first] }))).toEqual(['fail', 'unknown']);
  });

  test('is lost if the step only declares', () => {
    const { h, publisher, request } = racing(ALLOWED, { declare: { queue: 'orders' } });
    publisher.confirmed();
    request();
    expect(outcome(h.finish())).toEqual(['fail', 'unknown']);
  });

  test.each([
    ['got no answer', 'unanswered', {}, 'queue-gone'],
    ['broke off', 'refused', { reason: 'INTERNAL_ERROR - timeout' }, 'queue-gone'],
    ['found too few messages', 'accepted', { messages: 0 }, 'unknown'],
  ])('is in doubt if the deletion %s', (_, answer, fields, cause) => {
    const { h, publisher, request } = racing();
    publisher.confirmed();
    request(answer, fields);
    expect(outcome(h.finish())).toEqual(['inconclusive', cause]);
  });

  test('is in doubt if a consumer had got later ones', () => {
    const { h, publisher, request } = racing();
    const [, second] = publisher.confirmed(2);
    h.consume().take(second);
    request('accepted', { messages: 0 });
    expect(outcome(h.finish())).toEqual(['inconclusive', 'unknown']);
  });

  test('is in doubt if it was sent again, and confirmed after the deletion', () => {
    const { h, publisher, request } = racing();
    const id = publisher.send();
    request('accepted', { messages: 1 });
    publisher.answer(publisher.send(id));
    expect(verdictOf(h.finish(), 'lost:orders')).toBe('inconclusive');
  });

  test.each([
    [0, 'inconclusive'],
    [1, 'pass'],
  ])('and that was sent twice before a deletion which counted %i gives: %s', (messages, verdict) => {
    const { h, publisher, request } = racing();
    publisher.answer(publisher.send(publisher.send()));
    request('accepted', { messages });
    expect(verdictOf(h.finish(), 'lost:orders')).toBe(verdict);
  });

  test.each([
    ['before', 'pass'],
    ['after', 'inconclusive'],
  ])('and that was sent twice, when a consumer got one from %s its confirm, gives: %s', (when, verdict) => {
    const { h, publisher, request } = racing();
    const id = publisher.send();
    const earlier = when === 'before' && publisher.confirmed();
    publisher.answer(publisher.send(id));
    h.wait(5);
    const taken = earlier || publisher.confirmed();
    h.consume().take(taken);
    request('accepted', { messages: 0 });
    expect(verdictOf(h.finish(), 'lost:orders')).toBe(verdict);
  });

  test.each([
    [100, 'inconclusive'],
    [2000, 'fail'],
  ])('and that another node confirmed %i ms after the deletion gives: %s', (ms, verdict) => {
    const { h, publisher, request } = racing(ALLOWED, undefined, { via: 'n2' });
    request('accepted', { messages: 0 });
    h.wait(ms);
    publisher.confirmed();
    expect(verdictOf(h.finish(), 'lost:orders')).toBe(verdict);
  });

  test('is excused, and named, if the broker counted it or it came during the deletion', () => {
    const { h, publisher, request } = racing();
    publisher.confirmed(3);
    request('accepted', { messages: 3 }, () => publisher.confirmed(2));
    const result = h.finish({ orders: publisher.confirmed(2) });
    expect([result.verdict, result.queues.orders.lost]).toEqual(['pass', 5]);
    expect(result.notJudged.map(({ what }) => what)).toEqual(['The messages that went with a deletion of orders']);
  });
});

describe('a step in the background', () => {
  test.each([
    ['sent nothing', [], 'inconclusive'],
    ['was only refused', ['refused'], 'inconclusive'],
    ['was refused and accepted', ['refused', 'accepted'], 'pass'],
  ])('that %s', (_, answers, verdict) => {
    const { h, request } = racing();
    for (const answer of answers) request(answer);
    expect(verdictOf(h.finish(), 'step-2:background')).toBe(verdict);
  });

  test.each([
    ['accepted', undefined, 'fail'],
    ['refused', 'NOT_FOUND - no queue', 'fail'],
    ['unanswered', 'INTERNAL_ERROR', 'inconclusive'],
    ['refused', 'INTERNAL_ERROR', 'pass'],
  ])('that expects a refusal, and is %s with %s', (answer, reason, verdict) => {
    const { h, request } = racing(ALLOWED, { delete: 'orders', refused: 'INTERNAL_ERROR' });
    request();
    request(answer, { reason });
    const own = h.finish().checks.filter(({ id }) => id.startsWith('step-2'));
    expect(own).toMatchObject([{ id: 'step-2:refused', verdict }]);
  });

  test('names the tries that reached no broker', () => {
    const { h, request } = racing();
    request();
    h.add({ type: 'changeUnsent', step: 2, reason: 'n3 is down' });
    expect(h.finish().notJudged).toEqual([
      { what: '1 try of step 2 that reached no broker', why: expect.stringContaining('n3 is down') },
    ]);
  });

  test('lets no confirm from before its end show that the queue is available', () => {
    const { h, publisher, request } = racing();
    publisher.confirmed();
    request();
    h.step({ end: 'race' }, () => h.add({ type: 'backgroundDone', step: 2 }));
    expect(h.expect({ available: 'orders', within: '1s' }, () => h.wait(2000)).verdict).not.toBe('pass');
  });

  test('that deletes the queue lets no confirm of a publish that is not mandatory speak for it', () => {
    const { h, publisher, request } = racing(ALLOWED, undefined, { mandatory: false });
    request();
    expect(h.expect({ available: 'orders' }, () => publisher.confirmed()).verdict).toBe('inconclusive');
  });
});

describe('a message that a consumer does not ack at once', () => {
  test.each([
    ['is lost if it never comes back', false, false, 'fail', 0],
    ['is processed once it is acked', true, false, 'pass', 0],
    ['is no loss and no duplicate if the drain gets it', false, true, 'pass', 0],
    ['is a duplicate if it comes again after its ack', true, true, 'pass', 1],
  ])('%s', (_, isAcked, isDrained, verdict, duplicated) => {
    const h = new History();
    const consumer = h.consume('orders', 'n1', undefined, { ackAfter: '1s' });
    const [id] = h.publish().confirmed();
    consumer.take(id, 'never');
    if (isAcked) consumer.add('acked', { id });
    const result = h.finish({ orders: isDrained ? [id] : [] });
    expect([verdictOf(result, 'lost:orders'), result.queues.orders.duplicated]).toEqual([verdict, duplicated]);
  });
});

describe('a queue that its consumer owns', () => {
  const owned = (outcome, act) => {
    const h = new History({ queues: { orders: { type: 'classic', exclusive: true } }, outcome: { orders: outcome } });
    const consumer = h.consume();
    const publisher = h.publish();
    const reconnect = () => {
      consumer.disconnect();
      consumer.connect('n1');
      consumer.add('subscribed', { node: 'n1' });
    };
    act(publisher, reconnect, consumer);
    h.add({ type: 'ending' });
    consumer.add('disconnected', { node: 'n1', reason: 'closed by the lab' });
    return h.finish({ orders: 'gone' });
  };
  const before = (publisher, reconnect) => [publisher.confirmed(), reconnect()];
  const after = (publisher, reconnect) => [reconnect(), publisher.confirmed()];

  test.each([
    ['loses by default what it held when its connection ended', {}, before, ['fail', 'queue-gone']],
    ['may be allowed to', { mayBeDeleted: true }, before, ['pass', 'queue-gone']],
    ['has no excuse for a later message', { mayBeDeleted: true }, after, ['fail', 'unknown']],
  ])('%s', (_, allowed, act, expected) => {
    expect(outcome(owned(allowed, act))).toEqual(expected);
  });

  test('is expected to be gone at the end', () => {
    expect(owned({}, (publisher, _, consumer) => consumer.take(publisher.confirmed())).verdict).toBe('pass');
  });
});
