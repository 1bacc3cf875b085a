import { expect, test } from 'vitest';
import { check, History, SUM } from './history.js';

const ORDERS = { vhost: '/', name: 'orders' };

/** The final drain of these histories reads from n1. */
function damage(h, nodes, { file = 'segment', queue = file === 'segment' ? ORDERS : undefined } = {}) {
  return h.kill(nodes).step({ corrupt: { node: nodes, file } }, (step) => {
    const about = { step, fault: 'corrupt', nodes };
    h.add({ type: 'begin', ...about });
    for (const node of nodes)
      h.add({ type: 'damaged', step, node, file, how: 'flip', path: '1.segment', queue, size: 9, sizeAfter: 9 });
    h.add({ type: 'effect', ...about, proof: 'seen' });
  });
}
const damaged = (h, nodes, what) => damage(h, nodes, what).fault('start', nodes);

test('a body that a damaged member changed fails the run, whatever the outcome allows', () => {
  const h = new History({ outcome: { orders: { lost: 'any' } } });
  const ids = h.publish().confirmed(1);
  damaged(h, ['n2']);
  h.consume().take(ids, 'ack', { sum: SUM + 1 });
  const result = h.finish();
  expect(result.verdict).toBe('fail');
  expect(check(result, 'unexpected').detail).toContain(
    'its body was changed. Before that, step 3 changed bytes in 1.segment on n2.',
  );
});

test.each([
  ['one member, which then leads', (h) => damaged(h.survey('n1', 1), ['n2']).elected('n2', 2), 'damaged-member'],
  ['one member, which is read at the end', (h) => damaged(h, ['n1'], { file: 'wal' }), 'damaged-member'],
  ['one member, which never leads', (h) => damaged(h, ['n2']), 'unknown'],
  ['one member, which led only before', (h) => damaged(h.survey('n1', 1).elected('n2', 2), ['n2']), 'unknown'],
  ['a majority at once', (h) => damaged(h, ['n2', 'n3']), 'damaged-file'],
  ['a majority, all down', (h) => damage(damage(h, ['n2']), ['n3']).fault('start', ['n2', 'n3']), 'damaged-file'],
  ['a majority, one after the other', (h) => damaged(damaged(h, ['n2']), ['n3']), 'unknown'],
  ['another queue', (h) => damaged(h, ['n1', 'n2'], { queue: { vhost: 'other', name: 'orders' } }), 'unknown'],
  ['the store of classic queues', (h) => damaged(h, ['n1', 'n2'], { file: 'messageStore' }), 'unknown'],
  ['the metadata of a queue that stays', (h) => damaged(h, ['n1', 'n2'], { file: 'metadata' }), 'unknown'],
  ['a majority, and then a purge', (h) => damaged(h, ['n1', 'n2']).ctl(['purge_queue', 'orders']), 'purged'],
])('a loss after damage to %s fails, with the cause $2', (_, happen, cause) => {
  const h = new History();
  h.publish().confirmed(2);
  const result = happen(h).finish();
  expect(result.verdict).toBe('fail');
  expect(result.queues.orders.losses).toMatchObject([{ cause, count: 2 }]);
});

test('damage explains nothing that was sent after it', () => {
  const h = damaged(new History(), ['n1', 'n2']);
  h.publish().confirmed(2);
  expect(h.finish().queues.orders.losses).toMatchObject([{ cause: 'unknown' }]);
});

test.each([
  ['n1', []],
  ['n2', ['The damaged copy of orders on n2']],
])('a pass after damage on %s names as not judged %j', (node, named) => {
  const h = new History();
  const orders = h.publish().confirmed(2);
  const { verdict, notJudged } = damaged(h, [node]).finish({ orders });
  expect([verdict, notJudged.map(({ what }) => what)]).toEqual(['pass', named]);
});

test.each([
  ['n1', 'n2', ['The damaged copy of orders on n2']],
  ['n2', 'n1', []],
])('a consumer that reads on %s and then moves to %s leaves not judged %j', (first, second, named) => {
  const h = new History();
  const ids = h.publish().confirmed(2);
  const consumer = damaged(h, ['n2']).consume('orders', first);
  consumer.take(ids);
  consumer.disconnect();
  consumer.connect(second);
  expect(h.finish().notJudged.map(({ what }) => what)).toEqual(named);
});

test('a boot that fails after damage is named, also if the next one succeeds', () => {
  const h = new History();
  const orders = h.publish().confirmed(2);
  damage(h, ['n1']).add({ type: 'crashed', node: 'n1', reason: 'badarg', foreseen: true }).fault('start', ['n1']);
  expect(h.finish({ orders }).notJudged).toEqual([
    { what: 'The exit of the broker on n1', why: expect.stringContaining('badarg') },
  ]);
});

test.each([
  [false, 'orders', 'not-persistent'],
  [true, 'orders', 'unknown'],
  [false, 'other', 'unknown'],
])('a classic queue loses what is persistent: %s, when the process of %s is killed: %s', (persistent, queue, cause) => {
  const h = new History({ queues: { orders: { type: 'classic' }, other: {} } });
  h.publish({ persistent }).confirmed(2);
  h.step({ killProcess: { node: 'n1', process: 'member', queue } }, (step) => {
    const about = { step, fault: 'killProcess', nodes: ['n1'] };
    h.add({ type: 'begin', ...about }).add({ type: 'effect', ...about, proof: 'seen' });
  });
  expect(h.finish().queues.orders.losses).toMatchObject([{ cause }]);
});
