import { describe, expect, test } from 'vitest';
import { Judge } from '../../../../src/check/judge.js';
import { History } from '../history.js';

const it = { available: 'orders', within: '5s' };

describe('available within 5s of killing n1, with a publisher at each node', () => {
  const both = ({ p2, p3 }) => [p2.confirmed(), p3.confirmed()];

  test.each([
    ['both survivors confirm in time', {}, 'pass', (c) => c.h.wait(4990) && both(c)],
    ['both confirm too late', {}, 'fail', (c) => c.h.wait(5100) && both(c)],
    ['both are late by less than the resolution', {}, 'inconclusive', (c) => c.h.wait(5005) && both(c)],
    ['both are late because the lab lagged', {}, 'inconclusive', (c) => c.h.lag(6000) && both(c)],
    ['one survivor never confirms', {}, 'fail', ({ h, p2, p3 }) => p2.confirmed() && p3.send() && h.wait(5100)],
    ['one survivor only nacks', {}, 'fail', ({ h, p2, p3 }) => p2.confirmed() && p3.gets('nacked') && h.wait(5100)],
    [
      'only a publish from before the effect is confirmed',
      { via: 'n2' },
      'fail',
      ({ h, p2, old }) => p2.answer(old) && p2.send() && h.wait(5100),
    ],
    ['via leaves out the silent node', { via: 'n2' }, 'pass', ({ p2 }) => p2.confirmed()],
    [
      'via names the silent node',
      { via: 'n3' },
      'fail',
      ({ h, p2, p3 }) => p2.confirmed() && p3.send() && h.wait(5100),
    ],
    ['the watch ends early', {}, 'inconclusive', ({ h }) => h.wait(1000)],
    ['the publishers give up early', {}, 'inconclusive', ({ h }) => h.wait(1000).stopSending().wait(9000)],
  ])('%s: %j is %s', (_, options, verdict, during) => {
    const h = new History();
    const [, p2, p3] = ['n1', 'n2', 'n3'].map((via) => h.publish({ via }));
    let old = '';
    h.kill('n1', () => {
      old = p2.send();
    });
    expect(h.expect({ ...it, ...options }, () => during({ h, p2, p3, old })).verdict).toBe(verdict);
  });
});

describe('available', () => {
  test('within counts from the effect, not from the begin or the step', () => {
    const verdictAfter = (toEffect, toStep) => {
      const h = new History();
      const p = h.publish({ via: 'n2' });
      h.kill('n1', () => h.wait(toEffect)).wait(toStep);
      return h.expect(it, () => p.confirmed()).verdict;
    };
    expect([verdictAfter(9000, 0), verdictAfter(0, 9000)]).toEqual(['pass', 'fail']);
  });

  test('a repair is an effect too, and the repaired node must serve', () => {
    const h = new History();
    const [p1, p2] = ['n1', 'n2'].map((via) => h.publish({ via }));
    h.kill('n1').fault('start', 'n1');
    expect(h.expect(it, () => p2.confirmed() && p1.gets('unsent') && h.wait(5100)).verdict).toBe('fail');
  });

  test('a client that fails over is served by any node, and the evidence names it', () => {
    const h = new History();
    const p = h.publish({ via: 'any' });
    h.kill('n1');
    p.disconnect();
    p.connect('n3');
    expect(h.expect(it, () => p.confirmed())).toMatchObject({
      verdict: 'pass',
      evidence: { confirms: [{ id: '1.0', via: 'n3' }] },
    });
  });

  test.each([
    ['no publisher', () => {}, {}],
    ['only a publisher at the dead node', (h) => h.publish({ via: 'n1' }), {}],
    ['only a publisher without confirms', (h) => h.publish({ via: 'n2', confirms: false }), {}],
    ['only a publisher that had ended', (h) => h.publish({ via: 'n2' }).stop(), {}],
    ['no publisher at the node that via names', (h) => h.publish({ via: 'n2' }), { via: 'n3' }],
  ])('proves nothing with %s', (_, before, options) => {
    const h = new History();
    before(h);
    expect(h.kill('n1').expect({ ...it, ...options }, () => h.wait(9000)).verdict).toBe('inconclusive');
  });

  test('a publisher that started late does not convict the broker', () => {
    const h = new History().kill('n1').wait(9000);
    const p = h.publish({ via: 'n2' });
    expect(h.expect(it, () => p.confirmed()).verdict).toBe('inconclusive');
  });

  test('holds before any fault', () => {
    const h = new History();
    const p = h.publish();
    expect(h.expect(it, () => p.confirmed()).verdict).toBe('pass');
  });

  test('with no fault, a confirm from before the queue was deleted does not show it available', () => {
    const h = new History();
    const p = h.publish();
    p.confirmed();
    h.step({ delete: 'orders' }).wait(1000);
    expect(h.expect(it, () => p.gets('returned') && h.wait(5100)).verdict).not.toBe('pass');
  });
});

test.each([
  [[{ vhost: '/', name: 'orders' }], 'pass'],
  [[], 'fail'],
])('a confirm of a publish that is not mandatory, where the broker has the queues %j, is a %s', (queues, verdict) => {
  const h = new History();
  const p = h.publish({ mandatory: false });
  const during = () => p.confirmed() && h.add({ type: 'routing', routing: { queues, exchanges: [], bindings: [] } });
  expect(h.expect({ available: 'orders' }, during).verdict).toBe(verdict);
});

test("one queue's confirms do not show that another, unbound from the same exchange, is available", () => {
  const bindings = ['orders', 'other'].map((queue) => ({ exchange: 'amq.fanout', queue }));
  const h = new History({ queues: { orders: {}, other: {} }, bindings });
  const p = h.publish({ to: ['orders', 'other'], exchange: 'amq.fanout' });
  h.step({ unbind: bindings[0] });
  expect(h.expect({ available: 'orders' }, () => p.confirmed()).verdict).toBe('fail');
  expect(h.expect({ available: 'other' }, () => p.confirmed()).verdict).toBe('pass');
});

test("a confirm that is late by no more than a client's pause between attempts does not fail", () => {
  const h = new History();
  const p = h.publish();
  h.fault('restart', 'n1');
  const during = () => {
    h.wait(900);
    p.add('connectFailed', { node: 'n1', reason: 'refused' });
    h.wait(300);
    p.connect('n1');
    p.confirmed();
  };
  expect(h.expect({ available: 'orders', within: '1s' }, during).verdict).toBe('inconclusive');
});

test('a queue that was never bound is not available, whoever takes its messages', () => {
  const h = new History();
  const p = h.publish({ exchange: 'amq.direct' });
  expect(h.expect({ available: 'orders' }, () => p.confirmed()).verdict).toBe('fail');
});

describe('a queue that an exchange may or may not choose', () => {
  const byHeader = { exchange: 'amq.headers', queue: 'orders', arguments: { 'x-match': 'all', region: 'eu' } };
  const always = { exchange: 'amq.headers', queue: 'other', arguments: { 'x-match': 'all' } };

  test.each([
    ['beside a queue that takes everything', [byHeader, always], true, 'inconclusive'],
    ['alone, where nothing is returned', [byHeader], false, 'inconclusive'],
    ['alone, where a message that misses it is returned', [byHeader], true, 'pass'],
  ])('%s', (_, bindings, mandatory, verdict) => {
    const h = new History({ queues: { orders: {}, other: {} }, bindings });
    const p = h.publish({ to: 'orders', exchange: 'amq.headers', mandatory });
    expect(h.expect({ available: 'orders' }, () => p.confirmed()).verdict).toBe(verdict);
  });
});

test('the confirms of a delay queue do not show that the queue behind it is available', () => {
  const h = new History({
    queues: { wait: { arguments: { 'x-message-ttl': 100 }, deadLetter: 'orders' }, orders: {} },
    bindings: [{ exchange: 'amq.fanout', queue: 'wait' }],
  });
  const p = h.publish({ to: 'orders', exchange: 'amq.fanout' });
  expect(h.expect({ available: 'orders' }, () => p.confirmed()).verdict).toBe('inconclusive');
});

describe('beside a publisher that is confirmed without the queue', () => {
  const others = {
    'never reaches it': { exchange: 'amq.direct', mandatory: false },
    'may reach it': { exchange: 'amq.headers', mandatory: false },
  };
  const bindings = [{ exchange: 'amq.headers', queue: 'orders', arguments: { region: 'eu' } }];

  test.each([
    ['never reaches it', 'n1', 500, 'pass'],
    ['never reaches it', 'n1', 3000, 'fail'],
    ['never reaches it', 'n2', 500, 'fail'],
    ['may reach it', 'n1', 500, 'pass'],
    ['may reach it', 'n1', 3000, 'inconclusive'],
    ['may reach it', 'n2', 500, 'inconclusive'],
  ])('one that %s through %s, and a direct confirm through n1 after %i ms: %s', (other, via, ms, verdict) => {
    const h = new History({ bindings });
    const [direct, second] = [h.publish(), h.publish({ ...others[other], via })];
    const during = () => second.confirmed() && h.wait(ms) && direct.confirmed();
    expect(h.ctl().expect({ available: 'orders', within: '1s' }, during).verdict).toBe(verdict);
  });

  test.each(Object.keys(others))('one that %s does not end the wait for a direct confirm', (other) => {
    const h = new History({ bindings });
    h.publish();
    const second = h.publish(others[other]);
    h.step({ expect: { available: 'orders', within: '1s' } }, () => second.confirmed());
    const judge = new Judge();
    for (const event of h.events.slice(0, -1)) judge.take(event);
    expect([judge.isOpen(h.now), judge.isOpen(h.now + 2000)]).toEqual([true, false]);
  });
});

describe('a queue that confirmed in time after a change, and then stopped', () => {
  test.each([
    ['refuses publishes to the end', 'nacked', 2000, ({ h }) => h.wait(5100), 'inconclusive'],
    ['answers none to the end', 'silence', 2000, ({ h }) => h.wait(5100), 'inconclusive'],
    ['confirms again during the step', 'nacked', 2000, ({ h, p }) => h.wait(4000) && p.confirmed(), 'pass'],
    ['has owed its answer only for a moment', 'silence', 100, () => {}, 'pass'],
  ])('%s', (_, answer, ms, during, verdict) => {
    const h = new History();
    const p = h.publish();
    h.ctl();
    p.confirmed();
    h.wait(3000);
    p.gets(answer);
    expect(h.wait(ms).expect(it, () => during({ h, p })).verdict).toBe(verdict);
  });

  test('is waited for until "within" has passed in the step', () => {
    const h = new History();
    const p = h.publish();
    h.ctl();
    p.gets('confirmed', 'nacked');
    h.wait(9000).abandon({ expect: it });
    const judge = new Judge();
    for (const event of h.events) judge.take(event);
    expect([4900, 5100].map((ms) => judge.isOpen(h.now + ms))).toEqual([true, false]);
  });
});

describe('a boot of 8 s', () => {
  function confirmedAfter(fault, ms, { isEarly = false } = {}) {
    const h = new History();
    const early = isEarly && h.publish();
    if (fault === 'start') h.kill('n1');
    h.fault(fault, 'n1').wait(8000).add({ type: 'ready', node: 'n1' });
    const p = early || h.publish();
    const id = p.send();
    return h.expect({ available: 'orders', within: '2s' }, () => {
      h.wait(ms);
      p.answer(id);
    });
  }

  test.each([
    [100, false, 'pass'],
    [100, true, 'pass'],
    [2500, false, 'fail'],
    [2500, true, 'fail'],
  ])('does not count after "start": a confirm %d ms later (early publisher: %s) is a %s', (ms, isEarly, verdict) => {
    const detail = expect.stringContaining('after n1 had booted');
    expect(confirmedAfter('start', ms, { isEarly })).toMatchObject({ verdict, detail });
  });

  test('does not count after "restart" either', () => {
    expect(confirmedAfter('restart', 100, { isEarly: true }).verdict).toBe('pass');
    expect(confirmedAfter('restart', 100).verdict).toBe('pass');
    expect(confirmedAfter('restart', 2500).verdict).toBe('fail');
  });
});

test.each([
  ['through the node that was restarted', 'n1', 'quorum', ['n1', 'n2', 'n3'], 'pass'],
  ['through another node', 'n2', 'quorum', ['n1', 'n2', 'n3'], 'fail'],
  ['to a quorum queue that has no other member', 'n2', 'quorum', ['n1'], 'fail'],
  ['to a classic queue on that node', 'n2', 'classic', ['n1'], 'fail'],
  ['to such a queue, from a client that fails over', 'any', 'classic', ['n1'], 'fail'],
])('a confirm just after the long boot of a restart, %s', (_, via, type, members, verdict) => {
  const h = new History({ queues: { orders: { type } } });
  h.add({ type: 'declared', queue: 'orders', queueType: type, leader: 'n1', members });
  const p = h.publish({ via });
  h.fault('restart', 'n1').wait(8000).add({ type: 'ready', node: 'n1' });
  expect(h.expect({ available: 'orders', within: '1s' }, () => h.wait(100) && p.confirmed()).verdict).toBe(verdict);
});

test('a client that fails over is excused the boot of a restart only if it has no other node', () => {
  const h = new History({ cluster: { nodes: 1 } });
  const p = h.publish({ via: 'any' });
  h.fault('restart', 'n1').wait(8000).add({ type: 'ready', node: 'n1' });
  expect(h.expect({ available: 'orders', within: '1s' }, () => h.wait(100) && p.confirmed()).verdict).toBe('pass');
});
