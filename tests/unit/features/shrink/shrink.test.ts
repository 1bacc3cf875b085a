// The search against a planted truth. Real brokers are in tests/e2e/red-night.test.ts.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seeded } from '../../../../src/base/random.js';
import { draftOf, sizeOf, withoutSteps } from '../../../../src/features/shrink/draft.js';
import { Failure } from '../../../../src/features/shrink/failure.js';
import { movesFrom } from '../../../../src/features/shrink/moves.js';
import { ShrinkSearch } from '../../../../src/features/shrink/search.js';
import { USUAL_FAULTS } from '../../../../src/features/soak/faults.js';
import { soakScenario } from '../../../../src/features/soak/schedule.js';
import { select } from '../../../../src/load/catalogue.js';
import { parseScenario } from '../../../../src/scenario/parse.js';
import { tersely } from '../../../../src/scenario/terse.js';
import { episodesText, scenarioText } from '../../../../src/scenario/write.js';

const RUN_MS = 1000;

function resultOf(id, verdict, cause = undefined) {
  return {
    dir: 'run',
    checks: [
      { id, verdict, detail: '' },
      { id: 'run', verdict: 'pass' },
    ],
    environment: { queues: { orders: { key: 'orders' } } },
    queues: { orders: { losses: cause ? [{ cause, count: 1, steps: [] }] : [] } },
  };
}

const lossIf = (isLost, cause = 'unknown') => resultOf('lost:orders', isLost ? 'fail' : 'pass', isLost && cause);

const saved = new Map();

/** A search tries one scenario many times, and it reads back the same each time. */
function asSaved(scenario) {
  const key = JSON.stringify(scenario);
  if (!saved.has(key)) saved.set(key, parseScenario(scenarioText(tersely(scenario)), 'try.yaml'));
  return saved.get(key);
}

/** Every scenario that is tried must be valid as it would be saved, and must leave no node down that the first did not. */
async function shrunk(
  scenario,
  truth,
  { budget = Infinity, jobs = 1, first = truth(scenario), mayReuse = false } = {},
) {
  let [spent, hasCluster] = [0, false];
  const lab = {
    jobs,
    mayReuse,
    async run(scenarios, ms, isAllowed) {
      spent += Math.min(ms, RUN_MS);
      const reused = isAllowed && hasCluster;
      hasCluster = true;
      const results = ms < RUN_MS ? [] : scenarios.map((each) => truth(asSaved(each), reused));
      return results.map((each) => ({ ...each, environment: { ...each.environment, ...(reused && { reused }) } }));
    },
    msLeft: () => Math.min(budget, 1e9) - spent,
    onTry() {},
    onResult() {},
    onSmaller() {},
    onNoReuse() {},
  };
  const search = new ShrinkSearch(scenario, first, new Failure(scenario, first), lab, 5);
  await search.run();
  return search;
}

/** A soak of 20 faults, in which these two are the only ones of their kinds. */
function planted(seed, at) {
  const { head, episodes } = soakScenario({ seed, ms: 1_000_000, nodes: 3, faults: USUAL_FAULTS });
  const all = episodes.slice(0, 19);
  all.splice(at[0], 0, [{ powerCut: 'n1' }, { sleep: '9s' }, { start: 'n1' }, { sleep: '1s' }]);
  all.splice(at[1], 0, [{ drain: 'n2' }, { relieve: 'n2' }, { sleep: '1s' }]);
  return parseScenario(episodesText(head, all), 'soak.yaml');
}

const has = ({ steps }, verb) => steps.some((step) => verb in step);
const needsBoth = (scenario) => has(scenario, 'powerCut') && has(scenario, 'drain');

test('two planted faults among twenty are all that is left, with their repairs, one queue and one client', async () => {
  const place = fc.integer({ min: 1, max: 19 });
  await fc.assert(
    fc.asyncProperty(fc.nat(), fc.tuple(place, place), fc.constantFrom(1, 3), async (seed, at, jobs) => {
      const scenario = planted(seed, at);
      expect(sizeOf(scenario).faults).toBe(20);
      const search = await shrunk(scenario, (each) => lossIf(needsBoth(each)), { jobs });
      expect(sizeOf(search.best.scenario)).toEqual({ faults: 2, queues: 1, clients: 1, steps: 5, waitMs: 0 });
      expect(search).toMatchObject({ isComplete: true, reproduced: { times: 5, of: 5 } });
      expect(search.runs).toBeLessThan(40 * jobs);
    }),
    { seed: 1, numRuns: 4 },
  );
});

test.each([0, 1, 2])(
  'a failure in two runs of five is tried more than once, and is not called certain (%i)',
  async (seed) => {
    const random = seeded(seed, 0);
    const truth = (each) => lossIf(needsBoth(each) && random(1, 5) <= 2);
    const search = await shrunk(planted(1, [4, 15]), truth, { first: lossIf(true) });
    expect(search.tries).toBeGreaterThan(1);
    expect(sizeOf(search.best.scenario).faults).toBe(2);
    expect(search.reproduced.times).toBeLessThan(search.reproduced.of);
  },
);

describe('with clusters that are used again', () => {
  const SMALLEST = { faults: 2, queues: 1, clients: 1, steps: 5, waitMs: 0 };
  const reusing = (fails, more = {}) =>
    shrunk(planted(1, [4, 15]), (each, isReused) => lossIf(fails(each, isReused)), { mayReuse: true, ...more });

  test('only the first try and the runs that measure the result get a fresh one', async () => {
    const search = await reusing(needsBoth);
    expect(sizeOf(search.best.scenario)).toEqual(SMALLEST);
    expect(search).toMatchObject({ isConfirmed: true, reproduced: { times: 5, of: 5 } });
    expect(search.reused).toBeGreaterThan(2 * (search.runs - search.reused));
  });

  test.each([
    ['brings about', (each, isReused) => has(each, 'powerCut') && (isReused || has(each, 'drain'))],
    ['hides', (each, isReused) => needsBoth(each) && !isReused],
  ])('a failure that reuse %s still comes down to what fails on a fresh one', async (_, fails) => {
    const search = await reusing(fails);
    expect(needsBoth(search.best.scenario)).toBe(true);
    expect(sizeOf(search.best.scenario)).toEqual(SMALLEST);
    expect(search).toMatchObject({ isConfirmed: true, isComplete: true, reproduced: { times: 5, of: 5 } });
  });

  test.each([2, 3, 5, 8, 12])(
    'after a budget of %i runs, only what fails on a fresh one is confirmed',
    async (runs) => {
      const search = await reusing((each, isReused) => isReused || needsBoth(each), { budget: runs * RUN_MS });
      expect(search.isConfirmed).toBe(needsBoth(search.best.scenario));
    },
  );
});

test('a broker that exits by itself keeps its last words, on whichever node', async () => {
  const truth = (each) => {
    const reason = has(each, 'powerCut') ? `bad checksum on rabbit@n${(each.steps.length % 3) + 1}` : 'out of files';
    const run = {
      id: 'run',
      verdict: 'inconclusive',
      detail: '',
      evidence: { breaks: [{ step: null, node: 'n1', reason }] },
    };
    return { ...lossIf(false), checks: [run] };
  };
  const { steps } = (await shrunk(planted(1, [4, 15]), truth)).best.scenario;
  expect(steps).toEqual([{ powerCut: ['n1'] }, { start: ['n1'] }]);
});

test('a fault is cut with the race that was begun before it, and damage keeps its wipe', async () => {
  const soakOf = (fields) => {
    const { head, episodes } = soakScenario({ seed: 3, ms: 120_000, nodes: 3, ...fields });
    return parseScenario(episodesText(head, episodes), 'soak.yaml');
  };
  const racing = soakOf({ faults: ['pause'], actions: ['churn'] });
  const begins = racing.steps.findIndex(({ as }) => as === 'churn-4-1');
  const first = lossIf(true);
  first.queues.orders.losses[0].steps = [racing.steps.findIndex((step, at) => at > begins && step.pause) + 1];
  const [{ draft }] = movesFrom(draftOf(racing), new Failure(racing, first));
  expect(sizeOf(draft.scenario).faults).toBe(1);
  expect(draft.scenario.steps.flatMap(({ as }) => as ?? [])).toEqual(
    expect.arrayContaining(['churn-4-1', 'churn-4-2']),
  );

  const { best } = await shrunk(soakOf({ faults: ['corrupt'] }), (each) => lossIf(has(each, 'corrupt')));
  expect(best.scenario.steps.filter((step) => step.corrupt ?? step.wipeMember)).toHaveLength(2);
});

test('a scenario that loses messages for another cause is not the same failure', async () => {
  const truth = (each) => lossIf(true, has(each, 'powerCut') ? 'unknown' : 'purged');
  expect(has((await shrunk(planted(1, [4, 15]), truth)).best.scenario, 'powerCut')).toBe(true);
});

test('a failure that never comes again is given up, with nothing cut', async () => {
  const search = await shrunk(planted(1, [4, 15]), () => lossIf(false), { first: lossIf(true) });
  expect(search).toMatchObject({ isHopeless: true, reproduced: { times: 0, of: 5 } });
  expect(search.best.cuts.size).toBe(0);
  expect(search.runs).toBeLessThan(10);
});

test('the budget ends the search, and some of it is kept for measuring the result', async () => {
  const search = await shrunk(planted(1, [4, 5]), (each) => lossIf(needsBoth(each)), { budget: 9 * RUN_MS });
  expect(search.isComplete).toBe(false);
  expect(search.runs).toBeLessThanOrEqual(9);
  expect(sizeOf(search.best.scenario).faults).toBeLessThan(20);
  expect(search.reproduced.of).toBeGreaterThanOrEqual(3);
});

test('an expectation keeps the fault that it counts from, and a wait is only as long as it must be', async () => {
  const steps = `
  - publish: { to: orders, rate: 10 }
  - kill: n2
  - stop: n3
  - sleep: 30s
  - start: [n2, n3]
  - pause: n1
  - expect: { newLeader: orders }
  - resume: n1`;
  const truth = (each) => {
    const isLong = each.steps.some(({ sleep = '0s' }) => Number.parseInt(sleep, 10) >= 6) && has(each, 'stop');
    return resultOf(
      `step-${each.steps.findIndex((step) => step.expect) + 1}:newLeader:orders`,
      isLong ? 'fail' : 'pass',
    );
  };
  const search = await shrunk(parseScenario(`queues: { orders: {} }\nsteps:${steps}`, 'a.yaml'), truth);
  expect(tersely(search.best.scenario).steps.slice(1)).toEqual([
    { stop: 'n3' },
    { sleep: '8s' },
    { start: 'n3' },
    { pause: 'n1' },
    { expect: { newLeader: 'orders' } },
    { resume: 'n1' },
  ]);
});

test('a built-in scenario means the same when it is written tersely', () => {
  for (const { scenario } of select(['cluster', 'network', 'clients']))
    expect(parseScenario(scenarioText(tersely(scenario)), 'a.yaml')).toEqual(scenario);
});

test('a step in the background takes its "end" along, and is written back as it was', () => {
  const text = `queues: { a: {}, b: {} }
steps:
  - { delete: { queue: [a, b], via: n2 }, background: { every: 1s }, as: churn }
  - kill: n1
  - end: churn`;
  const scenario = parseScenario(text, 'test.yaml');
  expect(withoutSteps(draftOf(scenario), new Set([1])).scenario.steps).toEqual([{ kill: ['n1'] }]);
  const { b: _, ...queues } = scenario.queues;
  const smaller = withoutSteps(draftOf({ ...scenario, queues })).scenario;
  expect(parseScenario(scenarioText(tersely(smaller)), 'test.yaml').steps[0]).toEqual({
    delete: { queue: ['a'], via: ['n2'] },
    background: { every: '1s' },
    as: 'churn',
  });
});
