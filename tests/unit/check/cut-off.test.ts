// A node that is cut off does not hear of a change to the bindings, and goes on routing by the old ones.
import { expect, test } from 'vitest';
import { History, verdictOf } from './history.js';
import { Service } from './services/service.js';

function routing(h, ...bound) {
  const queues = ['orders', 'other'].map((name) => ({ vhost: '/', name }));
  const exchanges = [{ vhost: '/', name: 'amq.fanout', type: 'fanout', alternate: null }];
  const bindings = bound.map((destination) => ({
    vhost: '/',
    source: 'amq.fanout',
    destination,
    to: 'queue',
    routingKey: '',
    arguments: {},
  }));
  return h.add({ type: 'routing', routing: { queues, exchanges, bindings } });
}

const start = (...bound) => routing(new History({ queues: { orders: {}, other: {} } }), ...bound);
const rebind = (h, ...bound) => h.ctl(['eval', 'ok.'], () => routing(h, ...bound));

test.each([
  ['bound', 'n3', ['other'], ['other', 'orders'], 'inconclusive'],
  ['bound', 'n1', ['other'], ['other', 'orders'], 'pass'],
  ['unbound', 'n3', ['other', 'orders'], ['other'], 'inconclusive'],
  ['unbound', 'n1', ['other', 'orders'], ['other'], 'fail'],
])('a queue is %s while n3 is isolated, and a publish is confirmed through %s', (_, via, before, after, verdict) => {
  const h = rebind(start(...before).fault('isolate', 'n3'), ...after);
  const p = h.publish({ via, exchange: 'amq.fanout' });
  expect(h.expect({ available: 'orders' }, () => p.confirmed()).verdict).toBe(verdict);
});

test('once the cut is healed, the node has the new bindings', () => {
  const h = rebind(start('other').fault('isolate', 'n3'), 'other', 'orders');
  h.step({ heal: null }, (step) => {
    for (const type of ['begin', 'effect']) h.add({ type, step, fault: 'heal', nodes: ['n3'], proof: 'seen' });
  });
  const p = h.publish({ via: 'n3', exchange: 'amq.fanout' });
  expect(h.expect({ available: 'orders' }, () => p.confirmed()).verdict).toBe('pass');
});

test.each([
  ['n3', 'unknown'],
  ['n1', 'unroutable'],
])('a message through %s that is missing from a queue which was unbound meanwhile is %s', (via, cause) => {
  const h = rebind(start('other', 'orders').fault('isolate', 'n3'), 'other');
  const other = h.publish({ via, exchange: 'amq.fanout' }).confirmed();
  expect(h.finish({ other }).queues.orders.losses).toMatchObject([{ cause }]);
});

test.each([
  ['n2', 'inconclusive'],
  ['n3', 'fail'],
])(
  "a service's message through n2 is missing from a queue that was bound while %s was isolated: %s",
  (node, verdict) => {
    const h = start('orders');
    const service = new Service(h).publish('a');
    rebind(h.fault('isolate', node), 'orders', 'other');
    service.publish('b', 'confirmed', { exchange: 'amq.fanout' }).publish('c', 'confirmed', { routingKey: 'other' });
    const result = service.finish(['a', 'b'], { other: ['c'] });
    expect([result.verdict, verdictOf(result, 'lost:orders')]).toEqual([verdict, 'pass']);
  },
);
