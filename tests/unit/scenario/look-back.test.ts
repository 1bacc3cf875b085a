import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { lookBacksOf } from '../../../src/scenario/alerts/look-back.js';
import { readRules } from '../../../src/scenario/alerts/read.js';
import { DEFAULT_WARM_UP } from '../../../src/scenario/alerts/schema.js';
import { milliseconds } from '../../../src/scenario/duration.js';

const SOURCES = [
  { record: 'hourly', expr: 'avg_over_time(x[1h])' },
  { record: 'doubled', expr: '2 * hourly offset 1m' },
  { record: 'total', expr: 'total + 1 or vector(0)' },
  { alert: 'Slow', expr: 'rate(x[1m]) > 0', for: '10m' },
];

test.each([
  ['up == 0', 0],
  ['x{note="[1h] offset 1h"}', 0],
  ['rate(x[5m]) > rate(x[1h30m])', 90],
  ['x unless x offset 1h', 60],
  ['rate(x[5m] offset 1d)', 1445],
  ['rate(x[5m]) + x offset 2m', 5],
  ['max_over_time(rate(x[5m])[1h:10m] offset 2m)', 67],
  ['irate(x[5m])', 0],
  ['irate(x[5m] offset 1m)', 1],
  ['rate(x[5m] @ end())', 5],
  ['x @ 1700000000', Number.POSITIVE_INFINITY],
  ['hourly{job="a"} > 1', 60],
  ['delta(doubled[2m])', 63],
  ['{__name__=~"hour.*"}', 60],
  ['{__name__="other"}', 0],
  ['total > 1', Number.POSITIVE_INFINITY],
  ['ALERTS{alertname="Slow"}', 11],
  ['ALERTS{severity="page"}', 11],
  ['ALERTS{alertname!="Slow"}', 0],
])('%s looks back %d minutes', (expr, minutes) => {
  expect(lookBacksOf([{ name: 'g', rules: [{ alert: 'A', expr }, ...SOURCES] }])[0]).toBe(minutes * 60_000);
});

test("the lab's own rules look back no further than the first fault waits by default", () => {
  const lookBacks = lookBacksOf(readRules([packagePath('examples', 'alerts.yaml')]));
  expect(lookBacks.length).toBeGreaterThan(0);
  expect(Math.max(...lookBacks)).toBeLessThanOrEqual(milliseconds(DEFAULT_WARM_UP));
});
