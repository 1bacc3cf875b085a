import { expect, test } from 'vitest';
import { groundOf } from '../../../src/report/findings.js';
import { repeatsTable, repeatsTitle } from '../../../src/report/repeats.js';
import { statisticsOf } from '../../../src/stats/statistics.js';
import { History } from '../check/history.js';
import { failover, judged, times, twoKills } from './runs.js';

const run = (written, options) => judged(failover(written), options);

test('repeats give the median, the range, and what no loss bounds', () => {
  const [statistics] = statisticsOf([200, 900, 300].map((stall) => run({ stall })));
  expect(statistics.stalls).toMatchObject([{ fault: 'kill', runs: 3, median: 300, min: 200, max: 900 }]);
  const { rows, notes } = repeatsTable(statistics);
  expect(rows[1]).toEqual(['orders', 'kill (step 2)', '3', '300 ms', '200 ms to 900 ms', '200 ms to 900 ms (75 %)']);
  expect(notes.join(' ')).toContain('lost none of 60 messages in 3 runs. At 95 % confidence, at most 63.2 %');
});

test('one run, its copy, another version and another swept value are no repeats', () => {
  const one = run();
  const others = [run({}, { rabbitmq: '4.1.3' }), run({}, { variant: { 'cluster.nodes': 5 } })];
  expect(statisticsOf([one, { ...one, dir: 'copy' }, ...others])).toEqual([]);
});

test('runs with another --set are another experiment', () => {
  const slow = times(2, (seed) =>
    run({ stall: 9000 }, { command: `quorum-lab run tiny.yaml --seed ${seed} --set a=1` }),
  );
  expect(statisticsOf([run(), run(), ...slow])).toMatchObject([
    { command: 'quorum-lab run tiny.yaml', stalls: [{ max: 300 }] },
    { command: 'quorum-lab run tiny.yaml --set a=1', stalls: [{ min: 9000 }] },
  ]);
});

test('runs on a standing cluster are counted apart', () => {
  const warm = times(2, () => run()).map((each) => ({ ...each, environment: { ...each.environment, reused: true } }));
  expect(statisticsOf([run(), run(), run(), ...warm]).map(({ runs, reused }) => [runs, reused])).toEqual([
    [3, undefined],
    [2, true],
  ]);
});

test('runs that shared the machine are counted with their like, and say so', () => {
  const shared = (jobs) => times(2, () => run({ stall: 1000 * jobs }, { jobs }));
  const all = statisticsOf([run(), run(), ...shared(2), ...shared(3)]);
  expect(all.map(({ jobs, stalls }) => [jobs, stalls[0].max])).toEqual([
    [undefined, 300],
    [2, 2000],
    [3, 3000],
  ]);
  expect(repeatsTitle(all[1])).toContain('2 runs that shared the machine (2 jobs)');
  expect([run(), ...shared(2)].map((each) => groundOf(each).includes('shared the machine'))).toEqual([
    false,
    true,
    true,
  ]);
});

test('a run that broke off gives no stall and no clean run, but its loss counts', () => {
  const withBroken = (lose) => statisticsOf([run(), run(), run({ stall: 9000, lose }, { how: 'failed' })])[0];
  expect(withBroken(0)).toMatchObject({ leftOut: 1, stalls: [{ max: 300 }], losses: [{ runs: 2, lost: 0 }] });
  expect(withBroken(4).losses).toMatchObject([{ lost: 4, runsWithLoss: 1, chancePerRunAtMost: null }]);
});

test('a queue that could not be read gets no bound', () => {
  const history = new History();
  history.publish().confirmed(3);
  const unread = judged(history.drain({ orders: 'unreadable' }));
  expect(statisticsOf([run(), unread])[0].losses).toMatchObject([{ runs: 1, unreadRuns: 1, chancePerRunAtMost: null }]);
});

test('a stall that runs into the next fault is a lower bound for the first, and not a tiny gap', () => {
  const [{ stalls }] = statisticsOf(times(2, () => judged(twoKills(4000, 1000))));
  expect(stalls).toMatchObject([
    { step: 2, median: 4000, unended: 2, interval: null },
    { step: 3, median: 5000, unended: 0 },
  ]);
});

test('runs from several machines say so', () => {
  const [statistics] = statisticsOf([run(), run({}, { cpuModel: 'B' })]);
  expect(repeatsTable(statistics).notes.join(' ')).toContain('2 kinds of machine');
});
