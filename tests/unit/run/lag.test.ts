import { afterEach, expect, test, vi } from 'vitest';
import { watchLag } from '../../../src/run/lag.js';
import { check, History } from '../check/history.js';

afterEach(() => vi.useRealTimers());

test.each([
  ['the event loop stood still', 500, 500, [{ type: 'lag', ms: 480 }]],
  ['the machine slept', 20, 60_020, [{ type: 'slept', ms: 60_000 }]],
  ['the clock was corrected', 20, 1020, []],
])('it is recorded whether %s', (_, monotonicMs, wallMs, expected) => {
  vi.useFakeTimers();
  let now = 0;
  const recorded = [];
  const watch = watchLag({ now: () => now, record: (event) => recorded.push(event) });
  now += monotonicMs;
  vi.setSystemTime(Date.now() + wallMs - 20);
  vi.advanceTimersByTime(20);
  watch.stop();
  expect(recorded).toEqual(expected);
});

test('a lab that is busy recording stands still too, for one span', () => {
  vi.useFakeTimers();
  const h = new History();
  const watch = watchLag({ now: () => h.now, record: (event) => h.add(event) });
  for (let turn = 0; turn < 2000; turn++) {
    h.wait(1);
    watch.now();
  }
  vi.advanceTimersByTime(20);
  watch.stop();
  const { spans, totalMs } = h.step({ sleep: '1s' }).finish().lag;
  expect(spans).toHaveLength(1);
  expect(Math.abs(totalMs - 1980)).toBeLessThanOrEqual(10);
});

test('after the machine slept, a missed deadline is not held against the broker', () => {
  const h = new History();
  const p = h.publish({ via: 'n2' });
  h.kill('n1');
  const during = () => p.send() && h.add({ type: 'slept', ms: 60_000 }).wait(2000);
  expect(h.expect({ available: 'orders', within: '1s' }, during).verdict).toBe('inconclusive');
  expect(check(h.finish(), 'run').detail).toContain('slept for 60.0 s');
});
