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
