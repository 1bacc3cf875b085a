// Messages that end where no consumer of the lab sees them.
import { describe, expect, test } from 'vitest';
import { check, History } from './history.js';
import { Service } from './services/service.js';

function routing(h, type, routingKey) {
  const args = type === 'headers' ? { kind: 'a' } : {};
  const binding = { vhost: '/', source: 'x', destination: 'dead', to: 'queue', routingKey, arguments: args };
  return h.add({
    type: 'routing',
    routing: {
      queues: ['orders', 'dead'].map((name) => ({ vhost: '/', name })),
      exchanges: [{ vhost: '/', name: 'x', type, alternate: null }],
      bindings: routingKey === undefined ? [] : [binding],
    },
  });
}

function deadLettering(type, key, outcome = {}) {
  const h = new History({ queues: { orders: {}, dead: {} }, exchanges: { x: { type } }, outcome });
  return routing(h.add({ type: 'deadLettering', queue: 'orders', exchange: 'x', routingKey: null }), type, key);
}

const told = ({ verdict, notJudged }) => [verdict, ...notJudged.map(({ what }) => what)];
const DEAD = { deaths: { first: 'orders', counts: { orders: 1 } } };
const NOTE = 'The dead letters of orders';
const POSSIBLE_COPIES = 'Copies that may have been dead-lettered to dead';

describe('dead letters that reach no queue', () => {
  test.each([
    ['direct', 'typo'],
    ['topic', 'other.#'],
  ])('are named when a %s exchange is bound with %s', (type, key) => {
    const h = deadLettering(type, key);
    h.consume().take(h.publish().confirmed(2), 'reject');
    expect(told(h.finish())).toEqual(['pass', NOTE]);
  });

  test('leave a service that rejected them without a verdict', () => {
    const h = deadLettering('direct', 'typo');
    new Service(h).publish('a').subscribe().take('a', 'reject');
    expect(check(h.finish(), 'service:shop:rejected')?.verdict).toBe('inconclusive');
  });

  test('are named when their route is unknown, and the outcome allows the loss', () => {
    const h = deadLettering('headers', '', { dead: { lost: 'any' } });
    h.consume().take(h.publish().confirmed(2), 'reject');
    expect(told(h.finish())).toEqual(['pass', NOTE, POSSIBLE_COPIES]);
  });

  test.each([
    [0, ['pass']],
    [1, ['pass', NOTE, POSSIBLE_COPIES]],
  ])('with %i rejected after the binding was removed', (count, expected) => {
    const h = deadLettering('fanout', '');
    const [publisher, consumer] = [h.publish(), h.consume()];
    const early = publisher.confirmed(2);
    consumer.take(early, 'reject');
    h.consume('dead').take(early, 'ack', DEAD);
    h.ctl(['eval', 'unbind'], () => routing(h, 'fanout'));
    consumer.take(publisher.confirmed(count), 'reject');
    expect(told(h.finish())).toEqual(expected);
  });

  test.each([{ ttlMs: 1 }, { maxLength: 0 }, { deliveryLimit: 0 }])('are named under the limit %j', (limits) => {
    const h = deadLettering('direct', 'typo', { orders: { lost: 'all' }, dead: { lost: 'any' } });
    h.add({ type: 'limits', queue: 'orders', limits });
    h.consume().take(h.publish().confirmed(2), 'requeue');
    expect(told(h.wait(100).finish())).toContain(NOTE);
  });
});

describe('a program that reports 2 of 3 messages as processed', () => {
  const depth = (dead) => (h) => h.read({ kind: 'depths', depths: { dead } });
  const counted = (quorum) => (h) => {
    const none = { maxlen: 0, expired: 0, delivery_limit: 0 };
    const counters = { life: 1, dropped: { classic: none, quorum: none }, withoutConfirms: 0 };
    h.add({ type: 'counters', node: 'n1', counters: { ...counters, rejected: { classic: 0, quorum } } });
  };
  const deadLetter = (index) => (h, ids) => h.consume('dead').take(ids[index], 'ack', DEAD);

  test.each([
    ['one dead letter is counted', depth(1), 'pass'],
    ['two dead letters are counted', depth(2), 'inconclusive'],
    ['the brokers counted one reject', counted(1), 'pass'],
    ['the brokers counted two rejects', counted(2), 'inconclusive'],
    ['the third is a dead letter', deadLetter(2), 'pass'],
    ['the first is a dead letter', deadLetter(0), 'inconclusive'],
  ])('%s', (_, evidence, verdict) => {
    const outcome = { orders: { lost: 'any' }, dead: { lost: 'any' } };
    const h = new History({ queues: { orders: { deadLetter: 'dead' }, dead: {} }, outcome });
    const ids = h.publish().confirmed(3);
    h.step({ client: { run: ['app'], from: 'orders' }, as: 'app' }, (step) =>
      h.add({ type: 'program', client: 90, step }),
    );
    for (const id of ids.slice(0, 2)) h.add({ type: 'claim', client: 90, id });
    evidence(h, ids);
    const result = h.finish();
    expect([result.verdict, check(result, 'client:app:reports')?.verdict ?? 'pass']).toEqual([verdict, verdict]);
  });
});

describe('a loss among three messages that were sent during a change of the bindings', () => {
  test.each([
    ['k', undefined, [0], { unroutable: 2 }],
    ['k', undefined, [1], { unroutable: 1, unknown: 1 }],
    [undefined, 'k', [2], { unroutable: 2 }],
    [undefined, 'k', [0], { unknown: 2 }],
    [undefined, undefined, [], { unroutable: 3 }],
    ['k', 'k', [0], { unknown: 2 }],
  ])('from the key %j to %j, when %j came: %j', (before, after, came, causes) => {
    const h = deadLettering('direct', before);
    const publisher = h.publish({ to: 'dead', exchange: 'x', routingKey: 'k', mandatory: false });
    let ids = [];
    h.ctl(['eval', 'change'], () => {
      ids = publisher.confirmed(3);
      routing(h, 'direct', after);
    });
    const { losses } = h.finish({ dead: came.map((index) => ids[index]) }).queues.dead;
    expect(Object.fromEntries(losses.map(({ cause, count }) => [cause, count]))).toEqual(causes);
  });
});
