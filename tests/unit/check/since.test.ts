// Every check counts from the latest fault, `ctl` or change of topology, or from its own step if there has been none.
import { describe, expect, test } from 'vitest';
import { History, verdictOf } from './history.js';

const BEFORE = {
  nothing: (h) => h,
  'a fault': (h) => h.fault('restart', 'n3'),
  'a ctl': (h) => h.ctl(),
  'a policy': (h) => h.step({ policy: { name: 'p', pattern: '.', definition: {} } }),
  'a ctl after a fault': (h, between) => {
    h.fault('restart', 'n3');
    between();
    return h.ctl();
  },
};

describe.each(Object.entries(BEFORE))('after %s', (_, cause) => {
  /** A publisher that was served until then. */
  const served = () => {
    const h = new History();
    const p = h.publish();
    p.confirmed();
    cause(h, () => p.confirmed());
    const gets = (answer) => () => {
      for (let tick = 0; tick < 12; tick++) h.wait(100) && p.gets(answer);
    };
    return { h, p, gets };
  };

  test.each([
    ['nacked', 'fail'],
    ['confirmed', 'pass'],
  ])('available, when new publishes are %s, is a %s', (answer, verdict) => {
    const { h, gets } = served();
    expect(h.expect({ available: 'orders', within: '1s' }, gets(answer)).verdict).toBe(verdict);
  });

  test.each([
    ['nacked', 'pass'],
    ['confirmed', 'fail'],
  ])('unavailable, when new publishes are %s, is a %s', (answer, verdict) => {
    const { h, gets } = served();
    expect(h.expect({ unavailable: 'orders', for: '1s' }, gets(answer)).verdict).toBe(verdict);
  });

  test.each([
    [true, 'pass'],
    [false, 'fail'],
  ])('shutOut, when it is %s that the client is turned away, is a %s', (isRefused, verdict) => {
    const { h, p } = served();
    const during = () => {
      if (isRefused) p.disconnect();
      if (isRefused) p.add('connectFailed', { node: 'n1', reason: 'refused' });
      h.wait(1100);
    };
    expect(h.expect({ shutOut: 'orders', via: 'n1', within: '1s' }, during).verdict).toBe(verdict);
  });

  test.each([
    ['newLeader', true, 'pass'],
    ['newLeader', false, 'fail'],
    ['sameLeader', true, 'fail'],
    ['sameLeader', false, 'pass'],
  ])('%s, when it is %s that an election follows an earlier one, is a %s', (kind, isElected, verdict) => {
    const h = new History().survey('n1', 1).elected('n2', 2).survey('n2', 2);
    cause(h, () => {});
    const [node, term] = isElected ? ['n3', 3] : ['n2', 2];
    const during = () => (isElected ? h.elected(node, term) : h).wait(1100).survey(node, term);
    const it = { [kind]: 'orders', [kind === 'newLeader' ? 'within' : 'for']: '1s' };
    expect(h.expect(it, during).verdict).toBe(verdict);
  });

  test.each([
    [8000, 'fail'],
    [50, 'pass'],
  ])('a gap of %i ms is a %s of maxStall, though a later fault stalls nothing', (ms, verdict) => {
    const h = new History({ outcome: { orders: { maxStall: '3s' } } });
    const p = h.publish();
    const steady = () => Array.from({ length: 3 }, () => h.wait(600) && p.confirmed()[0]);
    const ids = steady();
    cause(h, () => ids.push(...steady()));
    const slow = p.send();
    h.wait(ms);
    ids.push(p.answer(slow));
    h.fault('disconnect', 'n3');
    ids.push(...steady());
    const result = h.finish({ orders: ids });
    expect(verdictOf(result, 'maxStall:orders')).toBe(verdict);
    expect(result.stalls.some((stall) => stall.ms >= 8000)).toBe(verdict === 'fail');
  });
});

test("a ctl in the midst of a fault's outage does not take the stall from it", () => {
  const h = new History();
  const p = h.publish();
  p.confirmed();
  const id = p.send();
  h.kill('n2').wait(3000).ctl().wait(3000);
  p.answer(id);
  expect(h.finish().stalls).toMatchObject([{ verb: 'kill', ms: 6000 }, { verb: 'kill' }]);
});

test("a ctl hides a fault's election from newLeader, which says where to move the step", () => {
  const h = new History().survey('n1', 1).kill('n1').elected('n2', 2).survey('n2', 2).ctl();
  const found = h.expect({ newLeader: 'orders', within: '1s' }, () => h.wait(1100).survey('n2', 2));
  expect(found.verdict).toBe('inconclusive');
  expect(found.detail).toContain('expect it before step 2');
});

test('a stall is not over when its publisher is ended with publishes still waiting', () => {
  const h = new History({ outcome: { orders: { maxStall: '1s' } } });
  const p = h.publish();
  const ids = [...p.confirmed(), ...(h.kill('n2').wait(50) && p.confirmed()), p.send()];
  p.stop();
  h.wait(1300).fault('start', 'n2');
  p.answer(ids[2]);
  expect(verdictOf(h.finish({ orders: ids }), 'maxStall:orders')).toBe('inconclusive');
});

test("another queue's confirms do not show that a deleted one had no stall", () => {
  const bindings = ['orders', 'other'].map((queue) => ({ exchange: 'amq.fanout', queue }));
  const outcome = { orders: { queue: 'gone', maxStall: '1s' }, other: { maxStall: '1s' } };
  const h = new History({ queues: { orders: {}, other: {} }, bindings, outcome });
  const p = h.publish({ to: ['orders', 'other'], exchange: 'amq.fanout' });
  const ids = [...p.confirmed(), ...(h.step({ delete: 'orders' }) && p.confirmed(2))];
  const result = h.finish({ orders: 'gone', other: ids });
  expect([verdictOf(result, 'maxStall:orders'), verdictOf(result, 'maxStall:other')]).toEqual(['inconclusive', 'pass']);
});

test('nor do they for a queue that was unbound for a while', () => {
  const bindings = ['orders', 'other'].map((queue) => ({ exchange: 'amq.fanout', queue }));
  const h = new History({ queues: { orders: {}, other: {} }, bindings, outcome: { orders: { maxStall: '1s' } } });
  const p = h.publish({ to: ['orders', 'other'], exchange: 'amq.fanout' });
  for (const verb of ['unbind', 'bind']) h.step({ [verb]: bindings[0] }) && p.confirmed(2);
  expect(verdictOf(h.finish(), 'maxStall:orders')).toBe('inconclusive');
});

test('a scenario that ends with its fault has not shown how long the stall is', () => {
  const h = new History({ outcome: { orders: { maxStall: '1s' } } });
  const p = h.publish();
  const ids = [...p.confirmed(), p.send()];
  h.kill(['n2', 'n3']).stopSending().fault('start', 'n2').wait(1500);
  p.answer(ids[1]);
  expect(verdictOf(h.finish({ orders: ids }), 'maxStall:orders')).toBe('inconclusive');
});

test('a run in format 1, which stopped watching at an old confirm, lacks the evidence for `available`', () => {
  const h = new History({}, 1);
  const p = h.publish();
  const ids = p.confirmed();
  h.wait(5000).expect({ available: 'orders' });
  const result = h.finish({ orders: [...ids, ...p.confirmed()] });
  expect(verdictOf(result, 'step-2:available:orders')).toBe('inconclusive');
  expect(result.queues.orders).toMatchObject({ confirmed: 2, lost: 0 });
});
