import { expect, test } from 'vitest';
import { select } from '../../../src/load/catalogue.js';
import { plan } from '../../../src/load/plan.js';
import { batchesOf } from '../../../src/run/jobs.js';

const batches = (names, jobs) =>
  batchesOf(plan({ selected: select(names), versions: ['4.2.5'], seed: 1 }).runs, jobs).map((batch) => [
    batch.jobs,
    ...batch.runs.map(({ scenario }) => scenario.name),
  ]);

test('a scenario that measures a price or runs a program waits until it can have the machine to itself', () => {
  expect(batches(['cost', 'failover', 'naive-publisher', 'flapping'], 4)).toEqual([
    [2, 'failover', 'flapping'],
    [1, 'cost', 'naive-publisher'],
  ]);
});

test('with one job the order is that of the plan, and a lone run shares with nothing', () => {
  expect(batches(['cost', 'failover'], 1)).toEqual([[1, 'cost', 'failover']]);
  expect(batches(['failover'], 2)).toEqual([[1, 'failover']]);
});
