import { beforeAll, describe, expect, test } from 'vitest';
import { Judge } from '../../../src/check/judge.js';
import { inconsistencies } from '../../../src/scenario/consistency.js';
import { scenarioSchema } from '../../../src/scenario/schema.js';
import { drawCase } from './case.js';
import { compare, doubtedIn } from './compare.js';
import { inconclusiveShare, trial, trials } from './trials.js';

const lab = { Judge, scenarioSchema };
const SEEDS = 1200;

const TOPOLOGIES = [
  ...['queues: 1', 'queues: 5', 'nodes: 1', 'nodes: 3', 'fan-out', 'unnamed queue', 'chain', 'cycle'],
  ...['shared dead-letter queue', 'dead-letter queue that is published to'],
  ...['rejected', 'expired', 'expiration', 'maxlen', 'deliveryLimit', 'shovelled'].map((how) => `move: ${how}`),
];
const LOSSES = [
  ...['purged', 'droppedDeadLetter', 'vanished', 'deleted', 'transient', 'autoAcked', 'deliveryLimit'],
  ...['neverArrived', 'refusedDeadLetter', 'endlessCycle'],
].map((cause) => `loss: ${cause}`);
const MISHAPS = [
  ...['confirmed', 'written', 'nacked', 'returned'].map((answer) => `answer: ${answer}`),
  ...['retry', 'lost confirm', 'lost ack', 'lost reject', 'dropped', 'strayed', 'duplicated', 'recovered'],
  ...['fault: kill', 'fault: restart', 'fault: disconnect'],
  ...['stall with no fault', 'stall after a fault', 'outage with no fault', 'outage after a fault'],
];
const STREAMS = ['maxlen', 'expired', 'vanished', 'a loss that retention cannot explain'].map(
  (end) => `stream: ${end}`,
);
const CHECKS = ['lost', 'queue', 'confirmed', 'discarded', 'duplicated', 'maxStall', 'available', 'unavailable'];

describe(`the judge, on ${SEEDS} histories of a simulated broker`, () => {
  let summary: ReturnType<typeof trials>;
  beforeAll(() => {
    summary = trials(1, SEEDS, lab);
  }, 120_000);

  // `node scripts/simulate.js SEED` shows a seed that is named here.
  test('gives the true counts, no wrong pass or fail, and no wrong cause', () => {
    expect(Object.values(summary.wrong).map((seeds) => seeds[0])).toEqual([]);
  });

  test('leaves few checks inconclusive', () => {
    expect(inconclusiveShare(Object.values(summary.checks))).toBeLessThan(0.08);
  });

  test('is held to exact counts in nearly every seed', () => {
    expect(summary.blurredSeeds / SEEDS).toBeLessThan(0.07);
  });

  test.each(CHECKS)('passes true and fails false expectations of %s', (kind) => {
    const tally = summary.checks[kind];
    expect(tally.pass).toBeGreaterThan(20);
    expect(tally.false).toBeGreaterThan(20);
    expect(tally.caught / tally.false).toBeGreaterThan(0.7);
    expect(inconclusiveShare([tally])).toBeLessThan(0.25);
  });

  // The rest are unknown, or get a cause that could have taken them too.
  test.each([
    ...['purged', 'not-persistent', 'auto-ack', 'unconfirmed', 'delivery-limit', 'length-limit', 'expired'].map(
      (cause) => [cause, 0.8],
    ),
    ['queue-gone', 0.6],
    ['unknown', 0.5],
    ['unroutable', 0.4],
  ])('names the cause %s for over %d of the copies that have it', (cause, share) => {
    const { copies, named } = summary.causes[cause];
    expect(copies).toBeGreaterThan(50);
    expect(named / copies).toBeGreaterThan(share);
  });

  test('meets every topology, loss and mishap', () => {
    const rare = [...TOPOLOGIES, ...LOSSES, ...MISHAPS, ...STREAMS].filter(
      (feature) => !(summary.features[feature] >= 10),
    );
    expect(rare).toEqual([]);
  });
});

test('the judge vouches for no count where a shovel repeats a copy that is also dead-lettered to the same queue', () => {
  const { result, wrong } = trial(31074, lab);
  expect([wrong, doubtedIn(result)]).toEqual([[], ['a', 'c', 'd']]);
});

test.each([
  ['a drop that a shovelled copy may have used', 3732],
  ['a drop that a copy without a confirm may have used', 4065],
  ['an expiration that dead-lettering has removed', 6196],
  ['a drop that a dead letter may have used', 7533],
  ['the outage of a queue that was already deleted', 7604],
])('the judge takes no cause from %s', (_, seed) => {
  expect(trial(seed, lab).wrong).toEqual([]);
});

describe('the simulator', () => {
  const seeds = Array.from({ length: 100 }, (_, index) => index + 1);

  test('draws scenarios that the lab accepts', () => {
    expect(seeds.flatMap((seed) => inconsistencies(scenarioSchema.parse(drawCase(seed).scenario)))).toEqual([]);
  });

  test('writes the same history for the same seed', () => {
    expect(trial(7, lab).history).toEqual(trial(7, lab).history);
  });

  test.each(['purged', 'expired', 'length-limit', 'queue-gone'])(
    'objects if every loss is called %s',
    (cause) => {
      const trialsWithLoss = seeds.map((seed) => trial(seed, lab)).filter(({ result }) => result.queues.a.lost > 0);
      const others = trialsWithLoss.filter(({ result }) => result.queues.a.losses.some((loss) => loss.cause !== cause));
      const caught = others.filter(({ drawn, result }) => {
        const a = { ...result.queues.a, losses: [{ cause, count: result.queues.a.lost }] };
        return compare(drawn, { ...result, queues: { ...result.queues, a } }).wrong.some(
          ({ kind }) => kind === `cause ${cause}`,
        );
      });
      expect(caught.length).toBeGreaterThan(0.7 * others.length);
    },
    60_000,
  );

  test('objects to each verdict that is turned round, and to a loss that is miscounted', () => {
    const opposite = { pass: 'fail', fail: 'pass' };
    for (const seed of seeds) {
      const { drawn, result } = trial(seed, lab);
      const decided = result.checks.filter(({ id, verdict }) => id.startsWith('lost:') && verdict in opposite);
      const checks = result.checks.map((it) => (decided.includes(it) ? { ...it, verdict: opposite[it.verdict] } : it));
      const queues = { ...result.queues, a: { ...result.queues.a, lost: result.queues.a.lost + 1 } };
      const kinds = compare(drawn, { checks, queues }).wrong.map(({ kind }) => kind);
      expect(kinds.filter((kind) => kind.startsWith('false'))).toHaveLength(decided.length);
      if (drawn.truth.leeway.queues.a === 0 && result.queues.a.lost !== null) expect(kinds).toContain('count of lost');
    }
  });
});
