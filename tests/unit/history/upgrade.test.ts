import { expect, test } from 'vitest';
import { History } from '../check/history.js';

const topology = {
  kind: 'topology',
  queues: [],
  exchanges: [],
  bindings: [{ vhost: '/', exchange: 'amq.match', queue: 'orders', routingKey: '' }],
};

test.each([
  [undefined, 'pass'],
  [{ region: 'north' }, 'inconclusive'],
])('format 1 has no arguments of bindings, so one that is expected with %j is a %s', (args, verdict) => {
  const h = new History({}, 1);
  const bindings = [{ exchange: 'amq.match', queue: 'orders', arguments: args }];
  expect(h.expect({ exists: { bindings }, within: '1s' }, () => h.read(topology)).verdict).toBe(verdict);
});

test('format 1 gets the delivery limit of RabbitMQ 4', () => {
  const h = new History({}, 1);
  h.consume().take(Array(21).fill(h.publish().confirmed()[0]), 'requeue');
  expect(h.finish().queues.orders.losses).toMatchObject([{ cause: 'delivery-limit', count: 1 }]);
});
