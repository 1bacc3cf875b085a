// Whether a limit dropped a copy decides both the verdict and the cause, so each test here looks at both.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { verdictOn } from '../../../src/check/count.js';
import { Judge } from '../../../src/check/judge.js';
import { check, History, verdictOf } from './history.js';

const judged = (result, queue = 'orders') => [
  verdictOf(result, `lost:${queue}`),
  Object.fromEntries(result.queues[queue].losses.map(({ cause, count }) => [cause, count])),
];

const limited = (limits, scenario = {}) => new History(scenario).add({ type: 'limits', queue: 'orders', limits });

/** Ends the run with a reading of each of `nodes`. The first has counted these drops. */
function finishCounted(history, found, quorum, nodes = ['n1', 'n2', 'n3']) {
  const none = { maxlen: 0, expired: 0, delivery_limit: 0 };
  history.drain(found);
  for (const node of nodes) {
    const dropped = { classic: none, quorum: { ...none, ...(node === nodes[0] && quorum) } };
    history.add({ type: 'counters', node, counters: { life: 1, dropped, withoutConfirms: 0 } });
  }
  return history.add({ type: 'end', how: 'finished', sum: 0 }).result();
}

describe('runs that were recorded on a broker', () => {
  function recorded(name) {
    const judge = new Judge();
    const file = new URL(`../../fixtures/losses/${name}.jsonl.gz`, import.meta.url);
    for (const line of gunzipSync(readFileSync(file)).toString().trim().split('\n')) judge.take(JSON.parse(line));
    return judge.result('run');
  }

  test.each([
    ['stream-limit-excuses', 's', 'fail', { 'queue-gone': 100 }],
    ['stream-limit-excuses', 'aged', 'fail', { 'queue-gone': 100 }],
    ['two-causes', 'q', undefined, { purged: 10, 'length-limit': 20 }],
    ['retention', 'sized', 'inconclusive', { 'length-limit': 50 }],
    ['retention', 'aged', 'inconclusive', { expired: 36 }],
    ['retention', 'brief', 'inconclusive', { expired: 40 }],
    ['retention', 'small', 'inconclusive', { 'length-limit': 30 }],
    // An `eval` emptied it, before `delete_queue --if-empty`.
    ['retention', 'emptied', undefined, { unknown: 40 }],
    ['retention', 'full', undefined, { 'queue-gone': 40 }],
    // This one is from 4.3, where a quorum queue keeps 8 messages of 100 bytes under a limit of 1,000.
    ['counts', 'qbytes', 'inconclusive', { 'length-limit': 32 }],
    ['counts', 'cbytes', 'inconclusive', { 'length-limit': 30 }],
    ['counts', 'qlate', 'inconclusive', { 'length-limit': 38 }],
    ['counts', 'qzero', 'inconclusive', { expired: 40 }],
  ])('%s, in %s: %s, %j', (name, queue, verdict, causes) => {
    expect(judged(recorded(name), queue)).toEqual([verdict, causes]);
  });
});

test.each([
  [0, 0, 'none', 'pass'],
  [0, 3, 'none', 'inconclusive'],
  [1, 3, 'none', 'fail'],
  [0, 0, 'some', 'fail'],
  [0, 3, 'some', 'inconclusive'],
  [1, 3, 'some', 'pass'],
  [2, 2, 2, 'pass'],
  [2, 3, 2, 'inconclusive'],
  [2, 3, 4, 'fail'],
  [5, 5, 'all', 'pass'],
  [4, 5, 'all', 'inconclusive'],
  [0, 4, 'all', 'fail'],
])('a count from %i to %i of 5 is %j: %j', (least, most, expected, verdict) => {
  expect(verdictOn({ least, most }, expected, 5)).toBe(verdict);
});

describe('a time to live', () => {
  test('excuses one old message, and not 99 fresh ones', () => {
    const h = limited({ ttlMs: 1000 });
    const publisher = h.publish();
    publisher.confirmed(1);
    h.wait(2000);
    const [fresh] = publisher.confirmed(99);
    const result = h.finish();
    expect(judged(result)).toEqual(['fail', { expired: 1, unknown: 99 }]);
    expect(check(result, 'lost:orders').detail).toContain(
      `could explain 1; none expected. The first lost message has the id "${fresh}",`,
    );
  });

  test.each([
    [0, 'fail', { purged: 3 }],
    [2000, 'inconclusive', { purged: 3 }],
  ])('does not run on after a purge that came %i ms after the publish: %s', (ms, verdict, causes) => {
    const h = limited({ ttlMs: 1000 });
    h.publish().confirmed(3);
    expect(judged(h.wait(ms).ctl(['purge_queue', 'orders']).wait(5000).finish())).toEqual([verdict, causes]);
  });

  test('runs on after a purge for a message that a consumer may have held', () => {
    const h = limited({ ttlMs: 1000 });
    h.consume().take(h.publish().confirmed(3), 'never');
    const result = finishCounted(h.ctl(['purge_queue', 'orders']).wait(5000), {}, { expired: 3 });
    expect(judged(result)).toEqual(['inconclusive', { expired: 3 }]);
  });

  test("that is the message's own cannot send it round a cycle", () => {
    const h = new History({
      queues: { orders: { deadLetter: 'retry' }, retry: { deadLetter: 'orders' } },
      exchanges: { all: { type: 'fanout' } },
      bindings: ['orders', 'retry'].map((queue) => ({ exchange: 'all', queue })),
    });
    h.add({ type: 'deadLettering', queue: 'orders', exchange: '', routingKey: 'retry' });
    h.add({ type: 'deadLettering', queue: 'retry', exchange: '', routingKey: 'orders' });
    h.publish({ exchange: 'all', to: ['orders', 'retry'], expiration: '10ms' }).confirmed();
    expect(judged(h.wait(100).finish())).toEqual(['fail', { unknown: 1 }]);
  });
});

describe('a length limit of 2', () => {
  test.each([
    ['oldest', (ids) => ids.slice(3), 'inconclusive', { 'length-limit': 3 }],
    ['newest', (ids) => ids.slice(0, 3), 'fail', { unknown: 2 }],
  ])('with the %s of 5 missing', (_, kept, verdict, causes) => {
    const h = limited({ maxLength: 2 });
    expect(judged(h.finish({ orders: kept(h.publish().confirmed(5)) }))).toEqual([verdict, causes]);
  });

  test('may drop a newer message that has a lower priority', () => {
    const h = limited({ maxLength: 2 });
    const orders = h.publish({ priority: 9 }).confirmed(2);
    h.publish().confirmed(1);
    expect(judged(h.finish({ orders }))).toEqual(['inconclusive', { 'length-limit': 1 }]);
  });

  test.each([
    ['no fault', () => {}, undefined, 'fail'],
    ['a fault', (h) => h.kill('n2').fault('start', 'n2'), undefined, 'inconclusive'],
    ['a tool that may restart a broker', (h) => h.ctl(['eval', 'ok.']), undefined, 'inconclusive'],
    ['a node that did not answer', () => {}, ['n1', 'n2'], 'inconclusive'],
  ])('with 5 of 8 drops counted, after %s', (_, act, nodes, verdict) => {
    const h = limited({ maxLength: 2 });
    const orders = h.publish().confirmed(10).slice(8);
    act(h);
    const result = finishCounted(h, { orders }, { maxlen: 5 }, nodes);
    expect(judged(result)).toEqual([verdict, { 'length-limit': 5, unknown: 3 }]);
  });

  test('in two queues gives each only the drops that the other cannot have made', () => {
    const h = limited({ maxLength: 2 }, { queues: { orders: {}, jobs: {} } });
    h.add({ type: 'limits', queue: 'jobs', limits: { maxLength: 2 } });
    const [orders, jobs] = ['orders', 'jobs'].map((to) => h.publish({ to }).confirmed(7).slice(5));
    const result = finishCounted(h, { orders, jobs }, { maxlen: 8 });
    for (const queue of ['orders', 'jobs'])
      expect(judged(result, queue)).toEqual(['inconclusive', { 'length-limit': 3, unknown: 2 }]);
  });
});

describe("a stream's retention", () => {
  const SMALL = { 'x-stream-max-segment-size-bytes': 5000 };
  const policies = [{ name: 'p', pattern: '.', definition: { 'stream-max-segment-size-bytes': 5000 } }];
  const stream = (args, more) => ({ queues: { orders: { type: 'stream', arguments: args } }, ...more });

  test.each([
    [{ maxBytes: 5000 }, stream({}), 'fail', 'unknown'],
    [{ ttlMs: 1000 }, stream({}), 'fail', 'unknown'],
    [{ maxBytes: 5000 }, stream(SMALL), 'inconclusive', 'length-limit'],
    [{ maxBytes: 5e6 }, stream(SMALL), 'fail', 'unknown'],
    [{ ttlMs: 1000 }, stream(SMALL), 'inconclusive', 'expired'],
    [{ ttlMs: 1000 }, stream({}, { policies }), 'inconclusive', 'expired'],
  ])('of %j in %j, with the oldest half missing: %s, %s', (limits, scenario, verdict, cause) => {
    const h = limited(limits, scenario);
    const orders = h.publish().confirmed(100).slice(50);
    expect(judged(h.wait(2000).finish({ orders }))).toEqual([verdict, { [cause]: 50 }]);
  });

  test('is not the cause of a gap after messages that were kept', () => {
    const h = limited({ maxBytes: 5000 }, stream(SMALL));
    const orders = h.publish().confirmed(100).toSpliced(50, 5);
    expect(judged(h.finish({ orders }))[1]).toEqual({ unknown: 5 });
  });
});

describe('delete_queue', () => {
  const deleted = (h, words, output) =>
    h.step({ ctl: { node: 'n1', run: ['rabbitmqctl', 'delete_queue', 'orders', ...words] } }, (step) =>
      h.add({ type: 'ctl', step, node: 'n1', exitCode: 0, output }),
    );
  const said = (count) => `Queue was successfully deleted with ${count} ready messages`;

  test.each([
    ['classic', ['--if-empty'], said(0), { unknown: 3 }],
    ['classic', ['--if-empty', '--silent'], '', { unknown: 3 }],
    ['quorum', [], said(2), { 'queue-gone': 2, unknown: 1 }],
    ['quorum', [], said(3), { 'queue-gone': 3 }],
    ['stream', [], said(0), { 'queue-gone': 3 }],
  ])('of a %s queue, with %j, that prints %j: %j', (type, words, output, causes) => {
    const h = new History({ queues: { orders: { type } } });
    h.publish().confirmed(3);
    expect(judged(deleted(h, words, output).finish({ orders: 'gone' }))).toEqual(['fail', causes]);
  });

  test.each([
    [false, 'queue-gone'],
    [true, 'unknown'],
  ])('before a publish that is confirmed, with mandatory %j: %s', (mandatory, cause) => {
    const h = deleted(new History(), [], said(0));
    h.publish({ mandatory }).confirmed(3);
    expect(judged(h.finish({ orders: 'gone' }))[1]).toEqual({ [cause]: 3 });
  });

  test('also takes what a consumer holds, which is not ready', () => {
    const h = new History();
    h.consume().take(h.publish().confirmed(3).slice(1), 'never');
    expect(judged(deleted(h, [], said(0)).finish({ orders: 'gone' }))[1]).toEqual({ 'queue-gone': 2, unknown: 1 });
  });
});

test('an unknown loss names the step at which it began, and no ctl step that only reads', () => {
  const h = new History();
  const publisher = h.publish();
  const orders = publisher.confirmed(2);
  h.ctl(['set_policy', 'a', '.', '{}']).ctl(['eval', 'ok.']).ctl(['-p', '/', 'list_queues']);
  publisher.confirmed(2);
  h.ctl(['cluster_status']);
  publisher.confirmed(2);
  h.ctl(['list_bindings']).ctl(['clear_policy', 'a']);
  expect(h.finish({ orders }).queues.orders.losses).toMatchObject([{ cause: 'unknown', count: 4, steps: [3, 7] }]);
});

describe('a limit that a step changes', () => {
  const change = (h, limits) =>
    h.ctl(['set_policy'], () => h.add({ type: 'limits', queue: 'orders', limits, replaces: true }));

  test('excuses nothing that was sent after it was lifted', () => {
    const h = change(limited({ maxLength: 1, ttlMs: 10 }), {});
    h.publish().confirmed(3);
    expect(verdictOf(h.wait(100).finish(), 'lost:orders')).toBe('fail');
  });

  test('excuses what was sent before it was lifted', () => {
    const h = limited({ ttlMs: 10 });
    h.publish().confirmed(3);
    expect(verdictOf(change(h.wait(100), {}).finish(), 'lost:orders')).toBe('inconclusive');
  });

  test('may still apply after a fault, when a node can give an old policy', () => {
    const h = change(limited({ ttlMs: 10 }).fault('isolate', 'n3'), {});
    h.publish().confirmed(3);
    expect(verdictOf(h.wait(100).finish(), 'lost:orders')).toBe('inconclusive');
  });

  test.each([
    [true, 'fail'],
    [false, 'inconclusive'],
  ])('is set after the messages were sent, with a purge in between (%s): %s', (isPurged, verdict) => {
    const h = new History();
    h.publish().confirmed(3);
    if (isPurged) h.wait(100).ctl(['purge_queue', 'orders']);
    expect(verdictOf(change(h.wait(100), { ttlMs: 10 }).finish(), 'lost:orders')).toBe(verdict);
  });
});

test('a queue with two limits does not keep the drops of one from a queue that has only that', () => {
  const h = new History({ queues: { orders: {}, both: {}, short: {} } });
  const limits = { orders: { ttlMs: 10 }, both: { ttlMs: 10, maxLength: 10 }, short: { maxLength: 5 } };
  for (const [queue, each] of Object.entries(limits)) h.add({ type: 'limits', queue, limits: each });
  h.publish().confirmed(20);
  h.publish({ to: 'both' }).confirmed(30);
  const short = h.publish({ to: 'short' }).confirmed(20).slice(15);
  const { queues } = finishCounted(h.wait(100), { short }, { expired: 30, maxlen: 35 });
  expect(Object.values(queues).map(({ losses }) => losses.map(({ cause, count }) => `${count} ${cause}`))).toEqual([
    ['20 expired'],
    ['20 length-limit', '10 expired'],
    ['15 length-limit'],
  ]);
});
