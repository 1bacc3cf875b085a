import { expect, test } from 'vitest';
import { check, History } from './history.js';

const UNDECODED = 'FormatCode Invalid type 224';

test.each([
  ['once, by an error of its own', 1, { reason: UNDECODED, isOwnError: true }, false, 'inconclusive'],
  ['once after a fault, by an error of its own', 1, { reason: UNDECODED, isOwnError: true }, true, 'inconclusive'],
  ['again and again for no reason that the run gives', 3, { reason: UNDECODED }, false, 'inconclusive'],
  ['again and again after a fault', 3, { reason: 'no heartbeat came' }, true, 'pass'],
  ['again and again by the broker', 3, { reason: 'NOT_FOUND - no queue', closed: 'channel' }, false, 'pass'],
  ['again and again by a balancer', 3, { reason: 'socket closed unexpectedly by server' }, false, 'pass'],
])('a consumer that is disconnected %s', (_, times, fields, isAfterFault, verdict) => {
  const h = new History();
  const ids = h.publish().confirmed(2);
  const consumer = h.consume();
  if (isAfterFault) h.kill('n2');
  for (let time = 0; time < times; time++) {
    consumer.add('disconnected', { node: 'n1', ...fields });
    consumer.connect('n1');
  }
  const result = h.finish({ orders: ids });
  expect(result.verdict).toBe(verdict);
  expect(check(result, 'step-2:own-error')?.detail).toEqual(
    verdict === 'pass' ? undefined : expect.stringContaining(UNDECODED),
  );
});
