// For each cause, a run that has it, and the nearest one in which it must not be given.
import { describe, expect, test } from 'vitest';
import { History } from './history.js';

const causes = (result, queue = 'orders') =>
  Object.fromEntries(result.queues[queue].losses.map(({ cause, count }) => [cause, count]));

const of = (orders, scenario = {}) => new History({ queues: { orders }, ...scenario });

function counted(history, quorum = {}, { life = 1, withoutConfirms = 0 } = {}) {
  const none = { maxlen: 0, expired: 0, delivery_limit: 0 };
  const dropped = { classic: none, quorum: { ...none, ...quorum } };
  return history.add({ type: 'counters', node: 'n1', counters: { life, dropped, withoutConfirms } });
}

function limited(limits) {
  return new History().add({ type: 'limits', queue: 'orders', limits });
}

test('a queue that lost nothing, or could not be read, has no losses', () => {
  const h = new History();
  expect(h.finish({ orders: h.publish().confirmed(3) }).queues.orders.losses).toEqual([]);
  const unread = new History();
  unread.publish().confirmed(3);
  expect(unread.finish({ orders: 'unknown' }).queues.orders).toMatchObject({ lost: null, losses: [] });
});

test('an unknown loss names the fault that lasted while it was sent and the next step, and no others', () => {
  const h = new History();
  const publisher = h.publish();
  h.kill('n2').fault('start', 'n2').kill('n3');
  const [first] = publisher.confirmed(2);
  h.fault('start', 'n3').kill('n1');
  expect(h.finish().queues.orders.losses).toMatchObject([{ cause: 'unknown', count: 2, steps: [4, 5], first }]);
});

describe('limits', () => {
  test.each([
    [3, 1, 'delivery-limit'],
    [3, undefined, 'delivery-limit'],
    [3, 0, 'unknown'],
    [2, undefined, 'unknown'],
    [2, 1, 'delivery-limit'],
    [1, 1, 'unknown'],
  ])('%i deliveries under a limit of 2, with %j counted by the broker: %s', (deliveries, drops, cause) => {
    const h = limited({ deliveryLimit: 2 });
    const [id] = h.publish().confirmed(1);
    const consumer = h.consume();
    consumer.take(Array(deliveries).fill(id), 'requeue');
    if (drops !== undefined) counted(h, { delivery_limit: drops });
    expect(causes(h.finish())).toEqual({ [cause]: 1 });
  });

  test('a length limit explains only as many as the brokers counted, over all their lives', () => {
    const h = limited({ maxLength: 2 });
    const ids = h.publish().confirmed(10);
    counted(counted(counted(h, { maxlen: 1 }), { maxlen: 3 }), { maxlen: 2 }, { life: 2 });
    const { losses } = h.finish({ orders: ids.slice(-2) }).queues.orders;
    expect(losses).toMatchObject([
      { cause: 'length-limit', count: 5, steps: [] },
      { cause: 'unknown', count: 3, detail: expect.stringContaining('counted too few drops') },
    ]);
  });

  test('a limit that the queue never came near explains nothing, whatever other queues dropped', () => {
    const h = limited({ maxLength: 100, ttlMs: 60_000 });
    h.publish().confirmed(10);
    expect(causes(counted(h, { maxlen: 50, expired: 50 }).finish())).toEqual({ unknown: 10 });
  });

  test('only the messages that were old enough have expired', () => {
    const h = limited({ ttlMs: 1000 });
    const publisher = h.publish();
    publisher.confirmed(3);
    h.wait(2000);
    publisher.confirmed(2);
    expect(causes(counted(h, { expired: 9 }).finish())).toEqual({ expired: 3, unknown: 2 });
  });
});

describe('faults', () => {
  const CLASSIC = { type: 'classic' };
  const STREAM = { type: 'stream' };
  const ALL = ['n1', 'n2', 'n3'];

  test.each([
    [CLASSIC, { persistent: false }, 'kill', 'n1', 'not-persistent'],
    [CLASSIC, { persistent: false }, 'kill', 'n2', 'unknown'],
    [CLASSIC, { persistent: false }, 'pause', 'n1', 'unknown'],
    [CLASSIC, {}, 'kill', 'n1', 'unknown'],
    [{}, { persistent: false }, 'kill', ALL, 'unknown'],
    [{ ...CLASSIC, durable: false }, {}, 'restart', 'n1', 'queue-gone'],
    [CLASSIC, {}, 'powerCut', 'n1', 'not-synced'],
    [CLASSIC, {}, 'powerCut', 'n2', 'unknown'],
    [STREAM, {}, 'powerCut', ALL, 'not-synced'],
    [STREAM, {}, 'powerCut', 'n1', 'unknown'],
    [{}, {}, 'powerCut', ALL, 'unknown'],
    [{}, {}, 'destroy', ['n1', 'n2'], 'majority-lost'],
    [{}, {}, 'destroy', 'n1', 'unknown'],
    [CLASSIC, {}, 'destroy', 'n1', 'queue-gone'],
    [CLASSIC, {}, 'fillDisk', 'n1', 'unknown'],
    [CLASSIC, {}, 'isolate', 'n1', 'unknown'],
  ])('a queue %j, with messages %j, after %s %j: %s', (queue, publish, fault, nodes, cause) => {
    const h = of(queue);
    h.publish(publish).confirmed(2);
    expect(causes(h.fault(fault, nodes).finish())).toEqual({ [cause]: 2 });
  });

  test('a fault explains nothing that was sent after it, nor a power cut what had long been on disk', () => {
    const h = of(CLASSIC);
    const publisher = h.publish();
    publisher.confirmed(1);
    h.wait(100_000);
    publisher.confirmed(3);
    h.fault('powerCut', 'n1').fault('start', 'n1');
    publisher.confirmed(1);
    expect(causes(h.finish())).toEqual({ 'not-synced': 3, unknown: 2 });
  });

  test('members that lose their power one after another, each back before the next, are no majority', () => {
    const h = of(STREAM);
    h.publish().confirmed(2);
    for (const node of ALL) h.fault('powerCut', node).fault('start', node);
    expect(causes(h.finish())).toEqual({ unknown: 2 });
  });

  test("a full disk is the cause once the broker's log says that a write failed", () => {
    const h = of(CLASSIC);
    h.publish().confirmed(2);
    expect(causes(h.fault('fillDisk', 'n1').add({ type: 'outOfSpace', node: 'n1' }).finish())).toEqual({
      'disk-full': 2,
    });
  });

  test('a mirrored queue loses to a partition only what was sent during it', () => {
    const h = of(CLASSIC).add({ type: 'settings', queue: 'orders', isMirrored: true, overflow: null });
    const publisher = h.publish();
    publisher.confirmed(1);
    h.wait(5000).fault('isolate', 'n1');
    publisher.confirmed(2);
    expect(causes(h.finish())).toEqual({ 'split-brain': 2, unknown: 1 });
  });
});

describe('steps', () => {
  test.each([
    [['purge_queue', 'orders'], 'purged'],
    [['purge_queue', 'other'], 'unknown'],
    [['purge_queue', '-p', 'elsewhere', 'orders'], 'unknown'],
    [['delete_queue', '--vhost=/', 'orders'], 'queue-gone'],
  ])('rabbitmqctl %j: %s', (words, cause) => {
    const h = new History();
    h.publish().confirmed(2);
    expect(causes(h.ctl(words).finish())).toEqual({ [cause]: 2 });
  });

  test('a deletion does not explain what the new queue of that name loses', () => {
    const h = new History();
    const publisher = h.publish();
    publisher.confirmed(1);
    h.step({ delete: 'orders' }).step({ declare: { queue: 'orders' } });
    publisher.confirmed(2);
    expect(causes(h.finish())).toEqual({ 'queue-gone': 1, unknown: 2 });
  });

  test.each([
    [true, 'auto-ack'],
    [false, 'unknown'],
  ])('a message that a consumer never finished, with autoAck %j: %s', (autoAck, cause) => {
    const h = new History();
    const [id] = h.publish().confirmed(1);
    h.step({ consume: { from: 'orders', reply: 'never', autoAck } }, (step) =>
      h.add({ type: 'consumer', client: 9, step, queue: 'orders', via: 'n1' }),
    );
    h.add({ type: 'delivered', client: 9, id, sum: 1234, redelivered: false, reply: 'never' });
    expect(causes(h.finish())).toEqual({ [cause]: 1 });
  });

  test.each([
    [500, 'unconfirmed'],
    [0, 'unknown'],
  ])("a program's message, when the brokers counted %i publishes without confirms: %s", (withoutConfirms, cause) => {
    const h = new History();
    h.step({ client: { run: ['app'], to: 'orders' } }, (step) => h.add({ type: 'program', client: 9, step }));
    h.add({ type: 'claim', client: 9, id: 'a' });
    expect(causes(counted(h, {}, { withoutConfirms }).finish())).toEqual({ [cause]: 1 });
  });
});

describe('dead letters', () => {
  test.each([
    ['dead', 'n1', 'dead-letter-dropped'],
    ['dead', 'n2', 'unknown'],
    ['nowhere', 'n2', 'unroutable'],
  ])('sent to %s, with %s down: %s', (routingKey, node, cause) => {
    const h = new History({ queues: { orders: { deadLetter: 'dead' }, dead: { type: 'classic' } } });
    h.add({ type: 'deadLettering', queue: 'orders', exchange: '', routingKey });
    const ids = h.publish().confirmed(2);
    h.kill(node).consume().take(ids, 'reject');
    expect(causes(h.finish(), 'dead')).toEqual({ [cause]: 2 });
  });

  test('an outage ends when its node is back, whatever else was repaired meanwhile', () => {
    const h = new History({ queues: { orders: { deadLetter: 'dead' }, dead: { type: 'classic' } } });
    h.add({ type: 'deadLettering', queue: 'orders', exchange: '', routingKey: 'dead' });
    h.kill('n1').fault('relieve', 'n1').fault('start', 'n1');
    h.add({ type: 'ready', node: 'n1' }).wait(60_000);
    const ids = h.publish().confirmed(2);
    h.consume().take(ids, 'reject');
    expect(causes(h.finish(), 'dead')).toEqual({ unknown: 2 });
  });
});
