import { expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { Service } from './service.js';

const listen = (service) =>
  service
    .wire('temporary', { queue: 'mine' })
    .wire('bound', { queue: 'mine', exchange: 'events', routingKey: '' })
    .subscribe('mine');
const leave = (service) => service.wire('unsubscribed', { queue: 'mine' });
const nothing = () => {};

test.each([
  ['from before the fault to the end', listen, nothing, 'pass'],
  ['only after the fault', nothing, listen, 'inconclusive'],
  ['until just after it has passed its watch', listen, leave, 'inconclusive'],
  ['for a moment after the fault', nothing, (service) => leave(listen(service)), 'pass'],
])('a service reads an exclusive queue %s', (_, before, after, verdict) => {
  const history = new History();
  const service = new Service(history).publish('a');
  before(service);
  history.wait(1500).kill('n1');
  history.expect({ working: 'shop', within: '1s' }, () => service.publish('b'));
  after(service);
  history.wait(1500);
  expect(verdictOf(service.finish(['a', 'b']), 'service:shop:faults')).toBe(verdict);
});

test.each([
  ['the same key', 'stock.*', 'stock.changed', undefined, false],
  ['a wrong key', 'undefined.*', 'stock.changed', 'inconclusive', true],
  ['a wider key', '#', 'stock.changed', undefined, true],
  ['a new key, where nobody sends by the old one', 'b.*', 'price.changed', undefined, true],
])('after a fault it binds its exclusive queue by %s', (_, key, sentKey, verdict, isNamed) => {
  const history = new History({
    queues: { orders: {}, audit: {} },
    bindings: [{ exchange: 'amq.topic', queue: 'audit', routingKey: '#' }],
  });
  const feed = history.publish({ to: 'audit', exchange: 'amq.topic', routingKey: sentKey });
  const service = new Service(history).publish('a');
  const bind = (queue, routingKey) =>
    service.wire('temporary', { queue }).wire('bound', { queue, exchange: 'amq.topic', routingKey }).subscribe(queue);
  bind('first', 'stock.*');
  history.wait(1500).kill('n1');
  service.wire('unsubscribed', { queue: 'first' }).wire('closed', { by: 'broker' }).connect();
  bind('second', key);
  history.expect({ working: 'shop', within: '1s' }, () => service.publish('b'));
  history.wait(1500);
  const result = service.finish(['a', 'b'], { audit: feed.confirmed(3) });
  expect(verdictOf(result, 'service:shop:bindings')).toBe(verdict);
  expect(result.notJudged.some(({ what }) => what.includes('"stock.*" to amq.topic'))).toBe(isNamed);
});
