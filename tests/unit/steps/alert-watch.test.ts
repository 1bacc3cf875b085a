import { afterEach, expect, test, vi } from 'vitest';
import { AlertLog } from '../../../src/check/alerts/log.js';
import { Prometheus } from '../../../src/cluster/prometheus.js';
import { alertsSchema, prometheusMs } from '../../../src/scenario/alerts/schema.js';
import { AlertWatch } from '../../../src/steps/alert-watch.js';

const clock = vi.hoisted(() => ({ now: 0 }));

vi.mock('../../../src/cluster/prometheus.js');
// Only the steps move the clock, so the watch's own poll of every 500 ms just waits for its end.
vi.mock('../../../src/base/wait.js', () => ({
  hold: async (ms, signal) => {
    if (ms === 500) await new Promise((_, reject) => signal.addEventListener('abort', reject));
    clock.now += ms;
  },
  waitFor: async (probe, { every }) => {
    for (; ; clock.now += every) {
      const found = await probe();
      if (found) return found;
    }
  },
}));

afterEach(() => vi.resetAllMocks());

/** Scrapes each second. A group is first evaluated a whole interval after the start, which is the worst case. */
async function watched(warmUp, groups) {
  clock.now = 0;
  const latest = (every) => new Date(clock.now - (clock.now % every)).toISOString();
  const fake = vi.mocked(Prometheus.prototype);
  fake.now.mockImplementation(async () => clock.now);
  fake.has.mockResolvedValue(true);
  fake.targets.mockImplementation(async () => [{ health: 'up', lastScrape: latest(1000), lastScrapeDuration: 0 }]);
  fake.rules.mockImplementation(async () =>
    groups.flatMap(({ interval = '1s', rules }) =>
      rules.filter(({ alert }) => alert).map(() => ({ alerts: [], lastEvaluation: latest(prometheusMs(interval)) })),
    ),
  );
  const settings = alertsSchema.parse({ groups, warmUp, scrapeInterval: '1s' });
  const log = new AlertLog(settings);
  const history = { now: () => clock.now, record: (event) => log.take({ ...event, t: clock.now }) };
  const watch = new AlertWatch({}, settings, history, new AbortController().signal);
  await watch.start(['n1']);
  await watch.look();
  await watch.takeBaseline();
  const before = clock.now;
  await watch.finish();
  const flaws = Object.fromEntries(log.rules.map((rule) => [rule.name, log.flawOf(rule, before)]));
  return { before, after: clock.now - before, flaws };
}

const group = (interval, ...rules) => ({ name: 'g', ...(interval && { interval }), rules });
/** Two scrapes and an evaluation come on top of the warm-up. */
const SCRAPES_MS = 3000;

test('a group that is slower than the warm-up is not waited for, and no rule that needs it is judged', async () => {
  const { before, after, flaws } = await watched('3s', [
    group(undefined, { alert: 'Plain', expr: 'up == 0' }, { alert: 'Reader', expr: 'up:slow == 0' }),
    group('5m', { alert: 'Slow', expr: 'up == 0' }, { record: 'up:slow', expr: 'up' }),
  ]);
  expect(Math.max(before, after)).toBeLessThanOrEqual(3000 + SCRAPES_MS);
  const why = expect.stringMatching(/alerts\.warmUp/);
  expect(flaws).toEqual({ Plain: undefined, Reader: why, Slow: why });
});

test('the waits for a range and for an interval do not add up beyond the warm-up', async () => {
  const { before, flaws } = await watched('1m', [
    group(undefined, { alert: 'Range', expr: 'rate(x[1m]) > 0' }),
    group('50s', { alert: 'Rare', expr: 'up == 0' }, { alert: 'Both', expr: 'rate(x[55s]) > 0' }),
  ]);
  expect(before).toBeLessThanOrEqual(60_000 + SCRAPES_MS);
  expect(flaws).toEqual({ Range: undefined, Rare: undefined, Both: expect.stringMatching(/alerts\.warmUp/) });
});

test('a slow rule that fits in the warm-up is evaluated on its whole range before the first fault', async () => {
  const { before, flaws } = await watched('10m', [group('4m', { alert: 'Slow', expr: 'rate(x[5m]) > 0' })]);
  expect(before).toBeGreaterThanOrEqual(480_000);
  expect(before).toBeLessThanOrEqual(600_000);
  expect(flaws).toEqual({ Slow: undefined });
});
