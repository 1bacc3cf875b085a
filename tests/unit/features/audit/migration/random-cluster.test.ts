import { expect, test } from 'vitest';
import { planMigration } from '../../../../../src/features/audit/migration/plan.js';
import { audited } from '../../../definitions/definitions.js';
import { filesFor, rehearsalOf } from './plans.js';
import { PATTERN_NAMES, randomCluster } from './random-cluster.js';

const SEEDS = Array.from({ length: 16 }, (_, index) => index + 1);

test.each(SEEDS)('the plan for the cluster of seed %i is a valid scenario with no flaws', (seed) => {
  const { definitions, batch, patterns: _, ...options } = randomCluster(seed);
  const before = audited(definitions, options);
  expect(before.broker.hits.filter(({ id }) => id !== 'mirroring-deprecated')).toEqual([]);
  const { runbook, scenario } = rehearsalOf(filesFor(planMigration(before, { batch })));
  expect(runbook.flaws).toEqual([]);
  expect(Object.keys(scenario.queues)).toHaveLength(definitions.queues.length);
});

test('those seeds have every pattern and size of cluster, and no seed has more than 25 queues', () => {
  const clusters = SEEDS.map(randomCluster);
  expect(new Set(clusters.flatMap(({ patterns }) => patterns))).toEqual(new Set(PATTERN_NAMES));
  expect(new Set(clusters.map(({ nodes }) => nodes))).toEqual(new Set([1, 2, 3]));
  const sizes = Array.from({ length: 300 }, (_, seed) => randomCluster(seed).definitions.queues.length);
  expect(sizes.filter((size) => size < 5 || size > 25)).toEqual([]);
  expect(randomCluster(7)).toEqual(randomCluster(7));
});
