import fc from 'fast-check';
import { expect, test } from 'vitest';
import { plan } from '../../../src/load/plan.js';
import { parseScenario } from '../../../src/scenario/parse.js';

function selected(fields) {
  const text = JSON.stringify({ queues: { q: {} }, steps: [{ sleep: '1s' }], ...fields });
  return { scenario: parseScenario(text, 'my.yaml'), source: 'my.yaml' };
}

const SCENARIOS = [
  selected({ name: '注文' }),
  selected({ name: '請求' }),
  selected({ name: 'swept', sweep: { 'cluster.nodes': [1, 3, 5] } }),
  selected({ name: 'pinned', cluster: { rabbitmq: '4.1.3' } }),
  selected({ name: 'new', when: { rabbitmq: '>=4.0' } }),
];
const request = { selected: SCENARIOS, versions: ['4.2.5', '3.13.7'], seed: 7 };
const slugs = ({ runs }) => runs.map(({ slug }) => slug);

test('every run and every skip is in exactly one shard, under a folder name of its own, whatever the seeds', () => {
  const counts = fc.integer({ min: 1, max: 9 });
  fc.assert(
    fc.property(fc.subarray(SCENARIOS, { minLength: 1 }), counts, fc.nat(2), (some, count, more) => {
      const asked = { ...request, selected: some, repeat: 1 + more };
      const whole = plan(asked);
      const shards = Array.from({ length: count }, (_, at) =>
        plan({ ...asked, seed: at, shard: { index: at + 1, count } }),
      );
      expect(shards.flatMap(slugs).sort()).toEqual([...new Set(slugs(whole))].sort());
      expect(shards.flatMap(({ skipped }) => skipped)).toEqual(whole.skipped);
      expect(new Set(shards.map(({ shard }) => shard.plan)).size).toBe(1);
      const sizes = shards.map(({ runs }) => runs.length);
      expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    }),
    { seed: 1, numRuns: 25 },
  );
});

test.each([[{ versions: ['4.2.5'] }], [{ repeat: 2 }], [{ settings: { 'steps.1.sleep': '2s' } }]])(
  'a runner with %j has another plan',
  (other) => {
    const planOf = (changes) => plan({ ...request, ...changes, shard: { index: 1, count: 2 } }).shard.plan;
    expect(planOf(other)).not.toBe(planOf({}));
  },
);

test('repeats go round the whole list, each with the next seed', () => {
  const { runs } = plan({ ...request, selected: [selected()], repeat: 2, seed: 2 ** 32 - 1 });
  expect(runs.map(({ slug, seed }) => [slug, seed])).toEqual([
    ['my-4.2.5-r1', 2 ** 32 - 1],
    ['my-3.13.7-r1', 2 ** 32 - 1],
    ['my-4.2.5-r2', 0],
    ['my-3.13.7-r2', 0],
  ]);
});

test('--set picks one swept value, changes what is not swept, and is in the command', () => {
  const settings = { 'cluster.nodes': 5, 'queues.q.type': 'stream' };
  expect(plan({ ...request, selected: [SCENARIOS[2]], versions: ['4.2.5'], settings }).runs).toMatchObject([
    {
      scenario: { cluster: { nodes: 5 }, queues: { q: { type: 'stream' } } },
      variant: { 'cluster.nodes': 5 },
      command: 'quorum-lab run my.yaml --rabbitmq 4.2.5 --seed 7 --set cluster.nodes=5 --set queues.q.type=stream',
    },
  ]);
  expect(() => plan({ ...request, settings: { 'cluster.nodes': 9 } })).toThrow(/--set does not fit my.yaml/);
});
