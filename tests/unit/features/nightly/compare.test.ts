import { describe, expect, test } from 'vitest';
import { comparisonMarkdown, renderComparison } from '../../../../src/features/nightly/report/comparison.js';
import { compared, failover, judged, times, twoKills } from '../../stats/runs.js';

const run = (written, options) => judged(failover(written), options);
const changes = ({ differences }, wanted) =>
  differences.filter(({ topic }) => topic === wanted).map(({ change }) => change);
const polled = (ms) => ({ settings: { 'raft.adaptive_failure_detector.poll_interval': String(ms) } });

describe('a stall', () => {
  test.each([
    ['a kill that varies', 'kill', 5000, 209, 5000, 900, 'noise'],
    ['a kill that waits for the detector', 'kill', 5000, 300, 5000, 5000, 'regression'],
    ['a freeze that is noticed a poll later', 'pause', 5000, 5400, 5000, 10_700, 'noise'],
    ['a detector slowed from 500 ms to 5 s', 'pause', 500, 1500, 5000, 5000, 'regression'],
    ['a detector slowed from 5 s to 20 s', 'pause', 5000, 6700, 20_000, 20_000, 'regression'],
    ['one that is less than doubled, which takes repeats', 'pause', 5000, 10_700, 20_000, 20_000, 'unknown'],
    ['a long one that varies by a third', 'pause', 5000, 45_000, 5000, 60_000, 'noise'],
    ['a detector sped up', 'pause', 5000, 5400, 500, 1000, 'improvement'],
  ])('%s', (_, fault, pollBefore, before, pollNow, now, change) => {
    const comparison = compared(
      run({ fault, stall: before }, polled(pollBefore)),
      run({ fault, stall: now }, polled(pollNow)),
    );
    expect(changes(comparison, 'stall')).toEqual([change]);
    expect(comparison.verdict).toBe({ regression: 'fail', unknown: 'inconclusive' }[change] ?? 'pass');
  });

  test('that is less than doubled fails in five runs a side', () => {
    const side = (stall) => times(5, (index) => run({ fault: 'pause', stall: stall + index }));
    expect(compared(side(10_700), side(20_000)).verdict).toBe('fail');
  });

  test("is inconclusive where only the lab's lag could excuse it", () => {
    expect(changes(compared(run(), run({ stall: 5000, lag: 4600 })), 'stall')).toEqual(['unknown']);
  });

  test('that doubles is seen in five runs a side, and not in four', () => {
    const side = (count, stall) => times(count, (index) => run({ stall: stall + index }));
    expect(compared(side(5, 300), side(5, 700)).verdict).toBe('fail');
    expect(compared(side(4, 300), side(4, 700)).verdict).toBe('pass');
  });

  test("after a leader's death is not held against one after a follower's", () => {
    const follower = (stall) => run({ victim: 'n3', stall });
    expect(changes(compared(follower(50), run({ stall: 8000 })), 'stall')).toEqual(['not compared']);
    expect(changes(compared([follower(50), run()], run({ stall: 8000 })), 'stall')).toEqual(['regression']);
    expect(changes(compared([follower(50), run({ stall: 9000 })], follower(8000)), 'stall')).toEqual(['regression']);
  });

  test('of a stream is a regression only in repeats', () => {
    const side = (count, stall) =>
      times(count, (n) => run({ stall: stall + n, queues: { events: { type: 'stream' } } }));
    expect(changes(compared(side(1, 6000), side(1, 27_000)), 'stall')).toEqual(['unknown']);
    expect(changes(compared(side(5, 6000), side(5, 27_000)), 'stall')).toEqual(['regression']);
  });

  test('is not compared across machines, though verdicts are', () => {
    const slow = (lose) => compared(run(), run({ stall: 60_000, lose }, { cpuModel: 'B' }));
    expect(changes(slow(0), 'stall')).toEqual(['not compared']);
    expect(renderComparison(slow(0), { width: 300 })).toMatch(
      /on 2 x B, .* measured only on 2 x A, .*trend --history/s,
    );
    expect([slow(0).verdict, slow(1).verdict]).toEqual(['inconclusive', 'fail']);
  });

  test('is compared only with those of the same number of jobs', () => {
    const shared = (stall, jobs = 2) => run({ stall }, { jobs });
    const apart = compared(run(), shared(9000));
    expect(changes(apart, 'stall')).toEqual(['not compared']);
    expect(renderComparison(apart, { width: 300 })).toContain('2 jobs has nothing like it in the baseline');
    expect(changes(compared(shared(300), shared(9000, 3)), 'stall')).toEqual(['not compared']);
    expect(changes(compared(shared(300), shared(9000)), 'stall')).toEqual(['regression']);
    expect(changes(compared([run(), shared(9000)], [run({ stall: 8000 }), shared(9000)]), 'stall')).toEqual([
      'regression',
      'noise',
    ]);
  });

  test.each([
    ['kill', 1100, 3100, 'noise', 2100],
    ['kill', 1100, 3300, 'regression', 2100],
    ['kill', 8000, 400, 'improvement', 9000],
    ['pause', 1100, 5200, 'regression', 2100],
  ])('after a %s, of %i and then %i ms, is %s by an allowance that is shown', (fault, was, is, change, allowanceMs) => {
    const comparison = compared(run({ fault, stall: was }), run({ fault, stall: is }));
    expect(comparison.differences).toMatchObject([{ change, allowanceMs }]);
    for (const text of [renderComparison(comparison, { width: 120 }), comparisonMarkdown(comparison)])
      expect(text).toMatch(new RegExp(`allowance[^]*${allowanceMs.toLocaleString('en-US')} ms`));
  });

  test('that now runs into the next fault is a regression of the first alone', () => {
    const { differences } = compared(judged(twoKills(100, 300)), judged(twoKills(9000, 300)));
    expect(differences.filter(({ change }) => change === 'regression')).toEqual([]);
    const now = compared(run(), judged(twoKills(9000, 300)));
    expect(now.differences.filter(({ change }) => change === 'regression')).toMatchObject([
      { subject: 'orders after step 2 (kill)', current: 'over 9,000 ms' },
    ]);
  });
});

describe('a verdict', () => {
  test.each([
    [0, 1, 'fail', ['regression']],
    [1, 0, 'pass', ['improvement']],
    [1, 1, 'pass', []],
  ])('after losing %i and then %i is a %s', (before, now, verdict, found) => {
    const comparison = compared(run({ lose: before }), run({ lose: now }));
    expect([comparison.verdict, changes(comparison, 'verdict')]).toEqual([verdict, found]);
  });

  test('that failed once in the baseline does not excuse failing every time', () => {
    const side = (failing) => times(10, (index) => run({ lose: Number(index < failing) }));
    expect(compared(side(1), side(10)).differences).toContainEqual(
      expect.objectContaining({ subject: 'lost:orders', change: 'regression', baseline: 'fail (1 of 10)' }),
    );
    expect(compared(side(1), side(2)).verdict).toBe('pass');
  });

  test('is unknown if every run now breaks off, even where one did before', () => {
    const broken = () => run({}, { how: 'failed' });
    const other = () => run({ name: 'other' });
    expect(compared([run(), broken(), other()], [broken(), broken(), other()]).verdict).toBe('inconclusive');
  });
});

describe('a loss that the scenario only reports', () => {
  const lossy = (lose) => run({ lose, outcome: { orders: { lost: 'any' } } });

  test.each([
    [[0], [3], 'regression'],
    [[3], [0], 'improvement'],
    [[3], [6], 'noise'],
    [[1, 2, 1, 2, 1], [7, 8, 7, 8, 9], 'regression'],
  ])('of %j and then %j is %s', (before, now, change) => {
    expect(changes(compared(before.map(lossy), now.map(lossy)), 'loss')).toEqual([change]);
  });
});

describe('what is missing', () => {
  test('now is never a pass, and nor is what is new', () => {
    const both = () => [run(), run({ name: 'other' })];
    expect(compared(both(), run()).verdict).toBe('inconclusive');
    expect(compared(run(), run(), [undefined, 'shard 2/2 did not deliver']).verdict).toBe('inconclusive');
    expect(compared(run(), run(), ['shard 2/2 did not deliver']).verdict).toBe('inconclusive');
    expect(compared(run(), run({ name: 'other' }))).toMatchObject({ verdict: 'inconclusive', compared: 0 });
    expect(compared(run(), both())).toMatchObject({ verdict: 'inconclusive', compared: 1 });
  });

  test('may be a check or a stall', () => {
    const whole = run();
    const without = (part) => compared(whole, { ...run(), ...part });
    expect(without({})).toMatchObject({ verdict: 'pass' });
    expect(changes(without({ stalls: [] }), 'stall')).toEqual(['unknown']);
    expect(without({ checks: whole.checks.filter(({ id }) => id !== 'lost:orders') })).toMatchObject({
      verdict: 'inconclusive',
      differences: expect.arrayContaining([expect.objectContaining({ subject: 'lost:orders', current: 'absent' })]),
    });
    expect(compared({ ...whole, stalls: [] }, run()).verdict).toBe('inconclusive');
  });

  test('is not made up for by another version, unless each side has just one', () => {
    const old = (lose) => run({ lose }, { rabbitmq: '4.1.3' });
    expect(compared(old(0), run({ lose: 1 })).differences[0]).toMatchObject({ rabbitmq: '4.1.3 to 4.2.5' });
    expect(compared([old(0), run()], run()).verdict).toBe('inconclusive');
  });
});
