import { describe, expect, test } from 'vitest';
import { check, History, verdictOf } from './history.js';

const brief = ({ stalls }, node = null) =>
  stalls.filter(({ via }) => via === node).map(({ step, ms, ended }) => [step, ms, ended]);

/** A publish that is confirmed `ms` later. */
function slowConfirm(h, p, ms) {
  const id = p.send();
  h.wait(ms);
  p.answer(id);
}

describe('stalls', () => {
  test('a gap with no fault before it is no stall', () => {
    const h = new History();
    slowConfirm(h, h.publish(), 900);
    expect(h.finish().stalls).toEqual([]);
  });

  test("each fault's longest gap is kept, from the confirm before it", () => {
    const h = new History();
    const p = h.publish();
    p.confirmed();
    h.wait(10).kill('n2');
    for (const ms of [400, 50]) slowConfirm(h, p, ms);
    h.kill('n3');
    for (const ms of [20, 70]) slowConfirm(h, p, ms);
    expect(brief(h.finish())).toEqual([
      [2, 410, true],
      [3, 70, true],
    ]);
  });

  test('a gap belongs to the latest fault begun before it ended', () => {
    const h = new History();
    const p = h.publish();
    const id = p.send();
    h.kill('n2')
      .wait(100)
      .kill('n3', () => p.answer(id));
    expect(brief(h.finish())).toEqual([[3, 100, true]]);
  });

  test.each([
    ['kill', 'start'],
    ['pause', 'resume'],
  ])('a gap belongs to the %s, not to the %s that ends it', (harm, repair) => {
    const h = new History();
    const p = h.publish();
    const id = p.send();
    h.fault(harm, 'n2').wait(100).fault(repair, 'n2').wait(200);
    p.answer(id);
    expect(brief(h.finish())).toEqual([[2, 300, true]]);
  });

  test('each node has its own, and the pooled one ends with a confirm through any', () => {
    const h = new History();
    const [p1, p2, p3] = ['n1', 'n2', 'n3'].map((via) => h.publish({ via }));
    h.kill('n1');
    p1.gets('unsent');
    const id = p3.send();
    slowConfirm(h, p2, 300);
    h.wait(200);
    p3.answer(id);
    const result = h.finish();
    expect([null, 'n1', 'n2', 'n3'].map((via) => brief(result, via))).toEqual([
      [[4, 300, true]],
      [[4, 500, false]],
      [[4, 300, true]],
      [[4, 500, true]],
    ]);
  });

  test.each([
    [30, []],
    [2000, [[2, 2000, true]]],
  ])('time with no publisher is no stall, and a later gap of %d ms gives %j', (ms, stalls) => {
    const h = new History();
    h.publish().confirmed();
    h.kill('n2').stopSending().wait(9000);
    slowConfirm(h, h.publish(), ms);
    expect(brief(h.finish())).toEqual(stalls);
  });

  test('a publisher that asks for no confirms cannot stall', () => {
    const h = new History();
    const p = h.publish({ confirms: false });
    h.kill('n2');
    p.gets('written');
    expect(h.wait(900).finish().stalls).toEqual([]);
  });

  test("a confirm that only the ending's repair brought leaves a lower bound", () => {
    const h = new History();
    const p = h.publish();
    h.kill(['n2', 'n3']);
    const id = p.send();
    h.wait(700).stopSending();
    const repair = { step: null, fault: 'start', nodes: ['n2', 'n3'] };
    h.add({ type: 'begin', ...repair })
      .add({ type: 'effect', ...repair })
      .wait(5000);
    p.answer(id);
    expect(brief(h.finish())).toEqual([[2, 700, false]]);
  });
});

describe('maxStall', () => {
  const afterKill = (args) => {
    const h = new History({ outcome: { orders: { maxStall: '500ms', lost: 'any' } } });
    const p = h.publish(args);
    h.kill('n2');
    return { h, p };
  };

  test.each([
    [499, 'pass'],
    [505, 'inconclusive'],
    [600, 'fail'],
  ])('500ms at a resolution of 10 ms judges %d ms as %s', (ms, verdict) => {
    const { h, p } = afterKill();
    slowConfirm(h, p, ms);
    expect(check(h.finish(), 'maxStall:orders')).toMatchObject({ verdict, evidence: { step: 2, ms } });
  });

  test.each([
    [100, 'inconclusive'],
    [900, 'fail'],
  ])('a stall of at least %d ms that never ended is %s', (ms, verdict) => {
    const { h, p } = afterKill();
    p.send();
    expect(verdictOf(h.wait(ms).finish(), 'maxStall:orders')).toBe(verdict);
  });

  test("the lab's own lag is not the broker's stall", () => {
    const { h, p } = afterKill();
    const id = p.send();
    h.lag(900);
    p.answer(id);
    expect(verdictOf(h.finish(), 'maxStall:orders')).toBe('inconclusive');
  });

  test('short gaps from before a fault say nothing of it', () => {
    const h = new History({ outcome: { orders: { maxStall: '500ms' } } });
    const p = h.publish();
    const ids = p.confirmed(2);
    p.stop();
    expect(verdictOf(h.kill('n1').finish({ orders: ids }), 'maxStall:orders')).toBe('inconclusive');
  });

  test('it does not pass after an abandoned step', () => {
    const { h, p } = afterKill();
    slowConfirm(h, p, 10);
    expect(verdictOf(h.abandon({ kill: 'n3' }).finish(), 'maxStall:orders')).toBe('inconclusive');
  });

  test('publishes that are still unanswered after the last confirm are a stall', () => {
    const { h, p } = afterKill({ count: 3 });
    const [first] = p.gets('silence', 'silence', 'silence');
    h.wait(10);
    p.answer(first);
    const result = h.wait(15_000).finish();
    expect([brief(result), verdictOf(result, 'maxStall:orders')]).toEqual([[[2, 15_000, false]], 'fail']);
  });

  test.each([
    ['alone', false],
    ['after a fast one has ended', true],
  ])("a slow publisher's pauses are not the broker's stall, %s", (_, hadFast) => {
    const h = new History({ outcome: { orders: { maxStall: '500ms' } } });
    if (hadFast) h.publish({ rate: 100 }).confirmed();
    const slow = h.stopSending().publish({ rate: 1 });
    slow.confirmed();
    h.kill('n2').wait(1000);
    slow.confirmed();
    expect(verdictOf(h.finish(), 'maxStall:orders')).toBe('inconclusive');
  });
});

describe('minStall', () => {
  const afterKill = () => {
    const h = new History({ outcome: { orders: { minStall: '500ms', lost: 'any' } } });
    const p = h.publish();
    h.kill('n2');
    return { h, p };
  };

  test.each([
    [499, 'fail'],
    [505, 'inconclusive'],
    [600, 'pass'],
  ])('500ms at a resolution of 10 ms judges %d ms as %s', (ms, verdict) => {
    const { h, p } = afterKill();
    slowConfirm(h, p, ms);
    expect(check(h.finish(), 'minStall:orders')).toMatchObject({
      verdict,
      detail: expect.stringContaining('over 500ms was expected'),
    });
  });

  test("the lab's own lag is no outage", () => {
    const { h, p } = afterKill();
    const id = p.send();
    h.lag(900);
    p.answer(id);
    expect(verdictOf(h.finish(), 'minStall:orders')).toBe('inconclusive');
  });

  test('it does not pass after an abandoned step', () => {
    const { h, p } = afterKill();
    slowConfirm(h, p, 900);
    expect(verdictOf(h.abandon({ kill: 'n3' }).finish(), 'minStall:orders')).toBe('inconclusive');
  });
});

test("a longer gap in which the lab stood still is not taken for the fault's stall, nor overlooked by maxStall", () => {
  const h = new History({ outcome: { orders: { maxStall: '500ms' } } });
  const p = h.publish({ via: 'n2' });
  const orders = p.confirmed();
  h.kill('n1').wait(200);
  orders.push(...p.confirmed());
  h.lag(900);
  orders.push(...p.confirmed());
  const result = h.finish({ orders });
  expect(result.stalls.find(({ via }) => via === null).ms).toBe(200);
  expect(verdictOf(result, 'maxStall:orders')).toBe('inconclusive');
});

test('a gap that never ended is not hidden by a longer one that did', () => {
  const h = new History({ outcome: { orders: { maxStall: '10s' } } });
  const p = h.publish({ via: 'n2' });
  const orders = p.confirmed();
  h.kill('n1').wait(3000);
  orders.push(...p.confirmed());
  p.send();
  const result = h.wait(2000).finish({ orders });
  expect(verdictOf(result, 'maxStall:orders')).toBe('inconclusive');
});

test.each([
  [false, 'inconclusive'],
  [true, 'pass'],
])(
  'with mandatory: %s, maxStall is %s for a queue that was declared again, and so may have been gone',
  (mandatory, verdict) => {
    const h = new History({ outcome: { orders: { maxStall: '10s' } } });
    const declared = { type: 'declared', queue: 'orders', queueType: 'classic', leader: 'n1', members: ['n1'] };
    h.add(declared);
    const p = h.publish({ mandatory });
    const orders = p.confirmed();
    h.add(declared).wait(100);
    orders.push(...p.confirmed());
    expect(verdictOf(h.finish({ orders }), 'maxStall:orders')).toBe(verdict);
  },
);

test.each([
  ['a kill that lasts', (h) => h.kill('n2'), 'pass'],
  ['a kill of two nodes, of which one is back', (h) => h.kill(['n2', 'n3']).fault('start', 'n2'), 'pass'],
  ['a node that is gone for good', (h) => h.fault('destroy', 'n2'), 'pass'],
  ['a kill that is over', (h) => h.kill('n2').fault('start', 'n2'), 'inconclusive'],
  ['a pause that is over', (h) => h.fault('pause', 'n1').wait(5000).fault('resume', 'n1'), 'inconclusive'],
  ['a drain that is over', (h) => h.fault('drain', 'n1').fault('relieve', 'n1'), 'inconclusive'],
  ['a restart', (h) => h.fault('restart', 'n1'), 'inconclusive'],
])('the maxStall of a publisher that begins after %s', (_, faults, verdict) => {
  const h = new History({ outcome: { orders: { maxStall: '1s' } } });
  faults(h).wait(100);
  const orders = h.publish().confirmed();
  expect(verdictOf(h.finish({ orders }), 'maxStall:orders')).toBe(verdict);
});

test.each([
  [100, 'pass'],
  [5000, 'inconclusive'],
])('a publisher that begins %d ms into a fault has not seen that much of the stall: maxStall is %s', (ms, verdict) => {
  const h = new History({ outcome: { orders: { maxStall: '1s' } } });
  h.kill('n1').wait(ms);
  const orders = h.publish({ via: 'n2' }).confirmed(2);
  expect(verdictOf(h.finish({ orders }), 'maxStall:orders')).toBe(verdict);
});

test('a second publisher that begins during a fault takes nothing from what the first saw of it', () => {
  const h = new History({ outcome: { orders: { maxStall: '1s' } } });
  const first = h.publish({ via: 'n2' });
  const orders = [...first.confirmed(), ...(h.kill('n1').wait(100) && first.confirmed())];
  h.stopSending().wait(5000);
  orders.push(...h.publish({ via: 'n2' }).confirmed());
  expect(verdictOf(h.finish({ orders }), 'maxStall:orders')).toBe('pass');
});

test('a fault that was over before any publisher began is named as not judged', () => {
  const h = new History({ outcome: { orders: { maxStall: '1s' } } });
  h.kill('n3').fault('start', 'n3').wait(5000);
  const p = h.publish({ via: 'n2' });
  const orders = [...p.confirmed(), ...(h.kill('n1').wait(100) && p.confirmed())];
  expect(h.finish({ orders }).notJudged).toMatchObject([{ what: 'The stall after step 1' }]);
});
