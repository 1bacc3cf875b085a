import { expect, test } from 'vitest';
import { firstScenario } from '../../../../../src/features/audit/migration/scenario.js';
import { renderRunbook } from '../../../../../src/features/audit/report/runbook.js';
import { parseScenario } from '../../../../../src/scenario/parse.js';
import { migrationOf } from './plans.js';
import { PATTERN_NAMES, randomCluster } from './random-cluster.js';

const SEEDS = Array.from({ length: 16 }, (_, index) => index + 1);
/** Reading a scenario back takes five times as long as planning it. */
const READ_BACK = SEEDS.slice(0, 5);

test.each(SEEDS)('the plan for the cluster of seed %i has no flaws', (seed) => {
  const { definitions, patterns: _, ...options } = randomCluster(seed);
  const migration = migrationOf(definitions, options);
  expect(migration.audited.broker.hits.filter(({ id }) => id !== 'mirroring-deprecated')).toEqual([]);
  const files = { ...migration.files, 'runbook.md': renderRunbook(migration) };
  const folder = { pathOf: (name) => name, read: (name) => files[name] };
  const { runbook, production, yaml } = firstScenario(migration, folder);
  expect(runbook.flaws).toEqual([]);
  const { queues } = READ_BACK.includes(seed) ? parseScenario(yaml, 'scenario.yaml') : production;
  expect(Object.keys(queues)).toHaveLength(definitions.queues.length);
});

test('the seeds that are read back have every pattern and size of cluster, and no seed has more than 25 queues', () => {
  const clusters = READ_BACK.map(randomCluster);
  expect(new Set(clusters.flatMap(({ patterns }) => patterns))).toEqual(new Set(PATTERN_NAMES));
  expect(new Set(clusters.map(({ nodes }) => nodes))).toEqual(new Set([1, 2, 3]));
  const sizes = Array.from({ length: 300 }, (_, seed) => randomCluster(seed).definitions.queues.length);
  expect(sizes.filter((size) => size < 5 || size > 25)).toEqual([]);
  expect(randomCluster(7)).toEqual(randomCluster(7));
});
