import { expect, test } from 'vitest';
import { History } from '../history.js';

const turnAway = (p) => [p.disconnect(), p.add('connectFailed', { node: 'n1', reason: 'refused' })];

test.each([
  ['is turned away in time', 'n1', 'pass', (h, p) => [h.wait(900), turnAway(p)]],
  ['is turned away too late', 'n1', 'fail', (h, p) => [h.wait(1100), turnAway(p)]],
  ['gets in at its next try', 'n1', 'fail', (h, p) => [turnAway(p), p.connect('n1'), h.wait(1100)]],
  ['is still served', 'n1', 'fail', (h, p) => [h.wait(1100), p.confirmed()]],
  ['is turned away while the lab lags', 'n1', 'inconclusive', (h, p) => [h.lag(1100), turnAway(p)]],
  ['is at another node', 'n2', 'inconclusive', (_, p) => turnAway(p)],
])('a publisher that %s: shutOut via %s is %s', (_, via, verdict, during) => {
  const h = new History();
  const p = h.publish();
  h.fault('isolate', 'n1');
  expect(h.expect({ shutOut: 'orders', via, within: '1s' }, () => during(h, p)).verdict).toBe(verdict);
});
