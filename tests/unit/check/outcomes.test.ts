import { describe, expect, test } from 'vitest';
import { check, History, verdictOf } from './history.js';

const expecting = (outcome, queues = { orders: {} }) => new History({ queues, outcome: { orders: outcome } });

/** Each makes `count` of three messages count as its key, and returns what the drain finds. */
const answered = (yes, no) => (h, count) => {
  const answers = [0, 1, 2].map((i) => (i < count ? yes : no));
  return h
    .publish()
    .gets(...answers)
    .filter((_, i) => answers[i] === 'confirmed');
};
const delivered = (reply, isStillQueued, fields) => (h, count) => {
  const ids = h.publish().confirmed(3);
  h.consume().take(ids.slice(0, count), reply, fields);
  return isStillQueued ? ids : ids.slice(count);
};
const MAKERS = {
  lost: (h, count) => h.publish().confirmed(3).slice(count),
  confirmed: answered('confirmed', 'silence'),
  refused: answered('nacked', 'confirmed'),
  returned: answered('returned', 'nacked'),
  discarded: delivered('reject', false),
  flagged: delivered('ack', false, { redelivered: true }),
  duplicated: delivered('ack', true),
  redelivered: delivered('requeue', true),
};

describe.each(Object.entries(MAKERS))('%s', (key, make) => {
  const amounts = [
    ['none', [0]],
    [0, [0]],
    ['some', [1, 2, 3]],
    [2, [2]],
    ['all', [3]],
  ];
  const isRepeat = key === 'duplicated' || key === 'redelivered';

  test.each(amounts.slice(0, isRepeat ? -1 : undefined))('%s passes for %j of 3 and fails otherwise', (amount, met) => {
    for (const count of [0, 1, 2, 3]) {
      const h = expecting({ [key]: amount });
      expect(check(h.finish({ orders: make(h, count) }), `${key}:orders`)).toMatchObject({
        verdict: met.includes(count) ? 'pass' : 'fail',
        evidence: { [key]: count, of: 3 },
      });
    }
  });

  test('any only reports', () => {
    const h = expecting({ [key]: 'any' });
    const result = h.finish({ orders: make(h, 2) });
    expect([result.queues.orders[key], check(result, `${key}:orders`)]).toEqual([2, undefined]);
  });

  test.each(['none', 'some'])('%s proves nothing without messages', (amount) => {
    const h = expecting({ [key]: amount });
    h.publish();
    expect(verdictOf(h.finish(), `${key}:orders`)).toBe('inconclusive');
  });

  test('some is inconclusive after an abandoned step', () => {
    const h = expecting({ [key]: 'some' });
    const orders = make(h, 2);
    expect(verdictOf(h.abandon({ kill: 'n1' }).finish({ orders }), `${key}:orders`)).toBe('inconclusive');
  });
});

describe.each([
  ['discarded', 'reject', {}],
  ['flagged', 'ack', { redelivered: true }],
])('%s: all, beside a message that was never confirmed', (key, reply, fields) => {
  test('is not met by counting that one in place of a confirmed one', () => {
    const h = expecting({ [key]: 'all' });
    const [first, second, unconfirmed] = h.publish().gets('confirmed', 'confirmed', 'silence');
    h.consume().take([first, unconfirmed], reply, fields);
    expect(verdictOf(h.finish({ orders: [second] }), `${key}:orders`)).toBe('fail');
  });

  test('is met when it holds for every message', () => {
    const h = expecting({ [key]: 'all' });
    const ids = h.publish().gets('confirmed', 'confirmed', 'silence');
    h.consume().take(ids, reply, fields);
    expect(verdictOf(h.finish(), `${key}:orders`)).toBe('pass');
  });
});

describe('queue', () => {
  test.each([
    [undefined, 'gone', 'fail', 'fail', 2],
    [undefined, 'unreadable', 'fail', 'inconclusive', null],
    [undefined, 'unknown', 'inconclusive', 'inconclusive', null],
    ['gone', 'gone', 'pass', undefined, 2],
    ['gone', [], 'fail', undefined, 2],
    ['gone', 'unreadable', 'fail', undefined, null],
    ['gone', 'unknown', 'inconclusive', undefined, null],
    ['unreadable', 'unreadable', 'pass', undefined, null],
    ['unreadable', 'gone', 'fail', undefined, 2],
  ])('expected %s and found %j is %s; the loss check is %s, of %s', (queue, found, verdict, lossVerdict, lost) => {
    const h = expecting({ queue });
    h.publish().confirmed(2);
    const result = h.finish({ orders: found });
    expect([verdictOf(result, 'queue:orders'), verdictOf(result, 'lost:orders')]).toEqual([verdict, lossVerdict]);
    expect(result).toMatchObject({ verdict, queues: { orders: { lost } } });
  });

  test('an unreadable queue proves no expected loss', () => {
    const h = expecting({ queue: 'unreadable', lost: 'all' });
    h.publish().confirmed();
    expect(h.finish({ orders: 'unreadable' }).verdict).toBe('inconclusive');
  });

  test('a queue that was expected to go proves nothing after an abandoned step', () => {
    const h = expecting({ queue: 'gone' });
    h.publish().confirmed();
    expect(verdictOf(h.abandon({ kill: 'n1' }).finish({ orders: 'gone' }), 'queue:orders')).toBe('inconclusive');
  });
});

describe('from', () => {
  test.each([
    [['safe'], 'pass', 'pass'],
    [[], 'fail', 'pass'],
    [['safe', 'risky'], 'pass', 'fail'],
  ])('with %j surviving, the rest is %s and the named publisher %s', (survivors, rest, named) => {
    const h = expecting({ from: { risky: { lost: 'all' } } });
    const ids = { safe: h.publish().confirmed(2), risky: h.publish({ as: 'risky' }).confirmed(2) };
    const result = h.finish({ orders: survivors.flatMap((name) => ids[name]) });
    expect([verdictOf(result, 'lost:orders'), verdictOf(result, 'lost:orders:risky')]).toEqual([rest, named]);
  });

  test('a queue whose publishers are all judged apart can pass', () => {
    const h = expecting({ lost: 'none', from: { a: { lost: 'all' }, b: { lost: 'none' } } });
    h.publish({ as: 'a' }).confirmed();
    expect(h.finish({ orders: h.publish({ as: 'b' }).confirmed() }).verdict).toBe('pass');
  });

  test('naming a publisher for another count does not excuse its losses', () => {
    const h = expecting({ from: { a: { confirmed: 'all' } } });
    h.publish({ as: 'a' }).confirmed();
    expect(h.finish().verdict).toBe('fail');
  });

  test("naming a publisher for another count does not spoil the queue's expected loss", () => {
    const h = expecting({ lost: 'some', from: { a: { confirmed: 'all' } } });
    h.publish({ as: 'a' }).confirmed(2);
    expect(h.finish().checks.filter(({ verdict }) => verdict !== 'pass')).toEqual([]);
  });

  test("a named publisher that claimed nothing does not pass on the others' messages", () => {
    const h = expecting({ from: { a: { lost: 'none' } } });
    h.publish({ as: 'a' }).gets('silence');
    expect(verdictOf(h.finish({ orders: h.publish().confirmed() }), 'lost:orders:a')).toBe('inconclusive');
  });
});

describe('copies', () => {
  test.each([
    ['kept', 'pass'],
    ['lost', 'fail'],
    ['idle', 'inconclusive'],
  ])('the worst copy speaks for all: one %s is %s', (fate, verdict) => {
    const h = expecting({}, { orders: { copies: 2 } });
    const first = h.publish({ queues: ['orders-1'] }).confirmed();
    const second = h.publish({ queues: ['orders-2'] }).confirmed(fate === 'idle' ? 0 : 1);
    const result = h.finish({ 'orders-1': first, 'orders-2': fate === 'kept' ? second : [] });
    expect(Object.keys(result.queues)).toEqual(['orders-1', 'orders-2']);
    expect(result.checks.filter(({ id }) => id.startsWith('lost:'))).toMatchObject([{ id: 'lost:orders', verdict }]);
  });
});

describe('order', () => {
  test.each([
    ['kept', [0, 1, 2], 'pass'],
    ['kept', [0, 2, 1], 'fail'],
    [undefined, [1, 0], 'fail'],
    ['any', [1, 0], undefined],
    ['kept', [0], 'inconclusive'],
    [undefined, [0], undefined],
    ['kept', [0, 1, 0], 'pass'],
  ])('%s, with the deliveries %j, is %s', (order, seqs, verdict) => {
    const h = expecting({ order });
    const ids = h.publish().confirmed(Math.max(...seqs) + 1);
    expect(verdictOf(h.finish({ orders: seqs.map((seq) => ids[seq]) }), 'order:orders')).toBe(verdict);
  });

  test.each([
    ['two publishers', (h) => [...h.publish().confirmed(), ...h.publish().confirmed()].reverse()],
    ['a retry', (_, p) => [p.send(p.confirmed(2)[0]), '1.1'].reverse()],
    [
      'two connections',
      (_, p) => {
        const before = p.confirmed();
        p.connect('n2');
        return [...p.confirmed(), ...before];
      },
    ],
    [
      'two consumers',
      (h, p) => {
        const [first, second] = p.confirmed(2);
        h.consume().take(second);
        return [first];
      },
    ],
  ])('is not promised across %s', (_, act) => {
    const h = expecting({ order: 'kept' });
    expect(verdictOf(h.finish({ orders: act(h, h.publish({ via: 'any' })) }), 'order:orders')).toBe('inconclusive');
  });

  test("a swap is seen though another connection's message comes between", () => {
    const h = expecting({ order: 'kept' });
    const p = h.publish();
    const [a, b, c] = p.confirmed(3);
    p.connect('n1');
    const [d] = p.confirmed();
    expect(verdictOf(h.finish({ orders: [a, c, d, b] }), 'order:orders')).toBe('fail');
  });
});

test.each([
  [{ under: '48ms' }, 20, 0, 'pass'],
  [{ under: '48ms' }, 60, 0, 'fail'],
  [{ under: '48ms' }, 0, 60, 'inconclusive'],
  [{ over: '48ms' }, 20, 0, 'fail'],
  [{ over: '48ms' }, 20, 270, 'inconclusive'],
  [{ under: '1s' }, 20, 270, 'pass'],
  [{ over: '48ms', under: '1s' }, 60, 0, 'pass'],
])('medianLatency %j, with the broker taking %i ms and the lab %i ms, is %s', (medianLatency, broker, lab, verdict) => {
  const h = new History({ outcome: { orders: { from: { far: { medianLatency } } } } });
  const near = h.publish().confirmed(9);
  const p = h.publish({ as: 'far' });
  const far = [1, 2, 3].map(() => {
    const id = p.send();
    h.wait(broker).lag(lab);
    return p.answer(id);
  });
  expect(verdictOf(h.finish({ orders: [...near, ...far] }), 'medianLatency:orders:far')).toBe(verdict);
});

describe('a stream that takes no writes', () => {
  test.each([
    [3, 'unwritable', 'unwritable', 0, 'pass'],
    [3, 'present', 'unwritable', 0, 'fail'],
    [3, 'unreadable', 'unwritable', 0, 'fail'],
    [2, 'unwritable', 'unreadable', null, 'fail'],
    [2, 'unreadable', 'unreadable', null, 'pass'],
  ])('and delivers %d of 3, where it should be %s, is %s', (read, queue, state, lost, verdict) => {
    const h = new History({ queues: { orders: { type: 'stream' } }, outcome: { orders: { queue } } });
    const ids = h.publish().confirmed(3);
    const result = h.finish({ orders: ids.slice(0, read) }, { orders: 'unwritable' });
    expect(result).toMatchObject({ verdict, queues: { orders: { state, lost } } });
  });
});

test.each([
  [[0, 1], 'pass'],
  [[1, 0], 'fail'],
])('a queue that is bound, and that "to" does not name, delivers %j: its order is a %s', (order, verdict) => {
  const h = new History({
    queues: { orders: {}, copy: {} },
    exchanges: { all: { type: 'fanout' } },
    bindings: ['orders', 'copy'].map((queue) => ({ exchange: 'all', queue })),
  });
  const ids = h.publish({ exchange: 'all' }).confirmed(2);
  expect(verdictOf(h.finish({ orders: ids, copy: order.map((seq) => ids[seq]) }), 'order:copy')).toBe(verdict);
});
