import { describe, expect, test } from 'vitest';
import { Judge } from '../../../src/check/judge.js';
import { gather } from '../../../src/check/result.js';
import { worst } from '../../../src/check/verdict.js';
import { check, History, verdictOf } from './history.js';

describe('rank', () => {
  test.each([
    [['pass', 'pass'], 'pass'],
    [['pass', 'inconclusive'], 'inconclusive'],
    [['fail', 'inconclusive', 'pass'], 'fail'],
    [[], 'inconclusive'],
  ])('%j make %s', (verdicts, verdict) => {
    expect(worst(verdicts)).toBe(verdict);
    expect(
      gather(
        verdicts.map((each) => ({ verdict: each })),
        [],
      ).verdict,
    ).toBe(verdict);
  });

  test.each([
    ['pass', 'inconclusive'],
    ['fail', 'fail'],
  ])('a %s beside a run that could not happen is %s', (verdict, overall) => {
    expect(gather([{ verdict }], [], 'no engine').verdict).toBe(overall);
  });
});

describe('nothing passes vacuously', () => {
  test('an empty history', () => {
    expect(new Judge().result('run').verdict).toBe('inconclusive');
  });

  test.each([[{}], [{ lost: 'any' }], [{ lost: 'any', refused: 'any' }]])(
    'a run that only sleeps, with the outcome %j',
    (orders) => {
      expect(new History({ outcome: { orders } }).step({ sleep: '1s' }).finish().verdict).toBe('inconclusive');
    },
  );

  test('"nothing lost" when nothing was claimed', () => {
    const h = new History();
    const [recovered] = h.publish().gets('silence', 'nacked', 'unsent');
    expect(verdictOf(h.finish({ orders: [recovered] }), 'lost:orders')).toBe('inconclusive');
  });

  test('an idle queue beside a busy one', () => {
    const h = new History({ queues: { orders: {}, idle: {} } });
    expect(h.finish({ orders: h.publish().confirmed() }).verdict).toBe('inconclusive');
  });

  test('but expected refusals are evidence', () => {
    const h = new History({ outcome: { orders: { lost: 'any', refused: 'all' } } });
    h.publish().gets('nacked');
    expect(h.finish().verdict).toBe('pass');
  });
});

describe('a run that did not go as written', () => {
  const healthy = (scenario) => {
    const h = new History(scenario);
    return { h, found: { orders: h.publish().confirmed(2) } };
  };

  test.each([
    ['finished', 'pass'],
    ['interrupted', 'inconclusive'],
    ['failed', 'inconclusive'],
    [undefined, 'inconclusive'],
  ])('with the end %s is %s', (how, verdict) => {
    const { h, found } = healthy();
    h.drain(found);
    if (how) h.add({ type: 'end', how, reason: 'why', sum: 0 });
    expect(h.result().verdict).toBe(verdict);
  });

  test('accuses no queue that it never drained', () => {
    expect(healthy().h.result()).toMatchObject({
      verdict: 'inconclusive',
      queues: { orders: { state: 'unknown', lost: null } },
    });
  });

  test.each([
    ['an abandoned step', (h) => h.abandon({ kill: { leader: 'orders' } })],
    ['a step that never ran', (h) => h.unreached({ sleep: '1s' })],
    ['a broker that crashed', (h) => h.add({ type: 'crashed', node: 'n2', reason: 'out of memory' })],
    [
      'a fault with no effect',
      (h) => h.step({ kill: 'n1' }, (step) => h.add({ type: 'begin', step, fault: 'kill', nodes: ['n1'] })),
    ],
    [
      'a failed ctl',
      (h) =>
        h.step({ ctl: { node: 'n1', run: ['rabbitmqctl', 'x'] } }, (step) =>
          h.add({ type: 'ctl', step, node: 'n1', exitCode: 64, output: '' }),
        ),
    ],
  ])('proves no expected loss after %s', (_, mishap) => {
    const { h } = healthy({ outcome: { orders: { lost: 'all' } } });
    const result = mishap(h).finish();
    expect([result.verdict, verdictOf(result, 'lost:orders')]).toEqual(['inconclusive', 'inconclusive']);
  });

  test('keeps the checks before an abandoned step, and leaves those after it open', () => {
    const { h, found } = healthy();
    const depth = { depth: 'orders', is: 2 };
    h.expect(depth, () => h.read({ kind: 'depths', depths: { orders: 2 } }));
    const result = h.abandon({ kill: 'down' }).unreached({ expect: depth }).finish(found);
    expect(['step-2:depth:orders', 'step-4:depth:orders', 'run'].map((id) => verdictOf(result, id))).toEqual([
      'pass',
      'inconclusive',
      'inconclusive',
    ]);
    expect(check(result, 'run').detail).toMatch(/Step 3.*it matched no node/);
  });

  test('still fails on a loss that was not expected', () => {
    expect(healthy().h.abandon({ kill: 'n1' }).finish().verdict).toBe('fail');
  });

  test('blames the broker for no step that a crash disturbed', () => {
    const { h } = healthy();
    const { verdict } = h.expect({ depth: 'orders', is: 2, within: '1s' }, () =>
      h
        .add({ type: 'crashed', node: 'n1', reason: 'out of memory' })
        .wait(1001)
        .read({ kind: 'depths', depths: { orders: 0 } }),
    );
    expect(verdict).toBe('inconclusive');
  });
});

describe('a result', () => {
  test('has the fields of the contract, distinct check ids, and survives JSON', () => {
    const h = new History();
    const result = h.finish({ orders: h.publish().confirmed(2) });
    expect(result).toMatchObject({
      format: 1,
      scenario: 'tiny',
      seed: 7,
      verdict: 'pass',
      dir: 'run',
      environment: { rabbitmq: '4.2.5' },
      elections: [],
      stalls: [],
    });
    expect(new Set(result.checks.map(({ id }) => id)).size).toBe(result.checks.length);
    expect(JSON.parse(JSON.stringify(result))).toEqual(result);
  });

  test('lists each election once, whether a log or a survey told of it', () => {
    const h = new History()
      .survey('n1', 1)
      .kill('n1')
      .elected('n3', 2)
      .survey('n3', 2)
      .survey('n1', 1)
      .kill('n3')
      .survey('n2', 5);
    expect(h.finish().elections).toMatchObject([
      { queue: 'orders', from: 'n1', to: 'n3', fromTerm: 1, toTerm: 2 },
      { queue: 'orders', from: 'n3', to: 'n2', fromTerm: 2, toTerm: 5 },
    ]);
  });

  test('counts terms afresh for a queue that was declared again', () => {
    const h = new History().survey('n2', 7).survey('n1', 1);
    h.add({ type: 'declared', queue: 'orders', queueType: 'quorum', leader: 'n1', members: ['n1'] });
    expect(h.kill('n1').elected('n3', 2).finish().elections).toMatchObject([{ from: 'n1', to: 'n3', fromTerm: 1 }]);
  });

  test('times recovery from the begin of the repair to the first new confirm, and the backlog from before it', () => {
    const h = new History();
    const p = h.publish();
    const backlog = p.confirmed(2);
    h.kill('n2')
      .wait(1000)
      .fault('start', 'n2', () => h.wait(100))
      .wait(400)
      .add({ type: 'ready', node: 'n2' })
      .wait(250);
    const fresh = p.confirmed();
    const consumer = h.consume();
    for (const id of [...backlog, ...fresh]) {
      consumer.take(id);
      h.wait(40);
    }
    expect(h.finish().recovery.orders).toEqual({ recoveryMs: 750, oldestMessageMs: 1790, backlog: 2, backlogMs: 40 });
  });

  test.each([
    ['no new publish was confirmed', (h) => h.add({ type: 'ready', node: 'n2' }).add({ type: 'ready', node: 'n3' })],
    ['a node never served again', (h, p) => p.confirmed() && h.add({ type: 'ready', node: 'n2' })],
  ])('has no recovery time if %s', (_, after) => {
    const h = new History();
    const p = h.publish();
    after(h.kill(['n2', 'n3']).fault('start', ['n2', 'n3']), p);
    expect(h.finish().recovery.orders.recoveryMs).toBeNull();
  });

  test.each([
    [10, null],
    [100, 20],
  ])('gives %d confirms a 99th percentile of %s', (count, p99) => {
    const h = new History();
    const p = h.publish({ rate: 50 });
    for (let i = 0; i < count; i++) {
      const id = p.send();
      h.wait(20);
      p.answer(id);
    }
    expect(h.finish().traffic).toMatchObject([
      {
        resolutionMs: 20,
        confirmedPerSecond: 50,
        latencyMs: { p50: expect.closeTo(20, 1), p99: p99 && expect.closeTo(p99, 1) },
      },
    ]);
  });
});
