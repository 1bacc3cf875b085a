import { join } from 'node:path';
import { expect, test } from 'vitest';
import { weighOptions } from '../../../../src/features/decide/decision.js';
import { parseRequirements } from '../../../../src/features/decide/requirements.js';
import { faultTrial } from '../../../../src/features/decide/trials.js';
import { repeatsTable } from '../../../../src/report/repeats.js';
import { tablesOf } from '../../../../src/report/tables.js';
import { statisticsOf } from '../../../../src/stats/statistics.js';
import { History } from '../../check/history.js';
import { reportsOf } from '../../report/written.js';
import { scratch } from '../../scratch.js';
import { compared, judged, save, times } from '../../stats/runs.js';

const POLICY = { policy: { name: 'p', pattern: '.*', definition: {} } };

/** A stall of `ms` after `step`, or after nothing. Then, if wanted, a kill and its own stall of 300 ms. */
function stalling(ms, { step, kill = false, during = undefined } = {}) {
  const history = new History();
  const publisher = history.publish({ via: 'n2' });
  const ids = publisher.confirmed(5);
  const stall = (length) => {
    const waiting = publisher.send();
    history.wait(length);
    ids.push(publisher.answer(waiting), ...publisher.confirmed(3));
  };
  if (step) history.step(step, during?.(history));
  stall(ms);
  if (kill) {
    history.kill('n1');
    stall(300);
  }
  return history.drain({ orders: ids });
}

function stallChanges(before, now) {
  const [baseline, current] = [before, now].map((side) => side.map((each) => judged(each)));
  return compared(baseline, current).differences.filter(({ topic }) => topic === 'stall');
}

test.each([
  [{}, ['publish (step 1)'], ['4,000 ms']],
  [{ step: POLICY, kill: true }, ['policy (step 2)', 'kill n1'], ['4,000 ms', '300 ms']],
])('the table has a column for a stall of no fault: %j', (options, headings, cells) => {
  const { rows } = tablesOf(judged(stalling(4000, options))).find(({ rows }) => rows[0][0] === 'stall');
  expect(rows.map((row) => row.slice(1, -1))).toEqual([headings, cells]);
});

test('the reports tell it with its own step, and not with a later fault', async () => {
  const dir = scratch();
  save(join(dir, 'run'), stalling(4000, { step: POLICY, kill: true }));
  const { html, markdown } = await reportsOf(dir);
  expect(html).toMatch(/After step 2 \(policy name: [^<]+\): orders confirmed nothing for 4,000 ms/);
  expect(/<ol class="chapters">.*?<\/ol>/s.exec(html)[0]).not.toContain('4,000 ms');
  expect(markdown).toContain('| stall | policy (step 2) | kill n1 |');
});

test('the statistics say how many runs had it, and give no interval from those alone', () => {
  const [some, all] = [
    [4000, 10, 2000],
    [4000, 3000, 2000],
  ].map((lengths) => statisticsOf(lengths.map((ms) => judged(stalling(ms))))[0]);
  expect(some.stalls).toMatchObject([{ fault: null, verb: 'publish', runs: 2, median: 3000, interval: null }]);
  expect(repeatsTable(some).rows[1].slice(0, 3)).toEqual(['orders', 'publish (step 1)', '2 of 3']);
  expect(all.stalls[0].interval).toMatchObject({ low: 2000, high: 4000 });
});

test.each([
  [[10], [8000], 'regression', 'under 1,010 ms', '8,000 ms'],
  [[10], [1500], 'changed', 'under 1,010 ms', '1,500 ms'],
  [[1500], [10], 'changed', '1,500 ms', 'under 1,010 ms'],
  [[8000], [10], 'improvement', '8,000 ms', 'under 1,010 ms'],
  [[3000], [3500], 'noise', '3,000 ms', '3,500 ms'],
  [[10, 10, 10], [10, 8000, 10], 'changed', 'under 1,010 ms (median of 3)', '1,010 ms (median of 3)'],
])('from %j to %j is %s', (before, now, change, baseline, current) => {
  const sides = [before, now].map((lengths) => lengths.map((ms) => stalling(ms, { step: POLICY })));
  expect(stallChanges(...sides)).toMatchObject([
    { subject: 'orders after step 2 (policy)', change, baseline, current },
  ]);
});

test('a longer stall after an alarm is a regression', () => {
  const alarmed = (ms) =>
    stalling(ms, {
      step: { alarm: { node: 'n1' } },
      during: (history) => (step) => {
        for (const type of ['begin', 'effect'])
          history.add({ type, step, fault: 'alarm', nodes: ['n1'], proof: 'seen' });
      },
    });
  expect(stallChanges([alarmed(500)], [alarmed(4000)])).toMatchObject([{ change: 'regression' }]);
});

test.each([
  [2000, 'met', undefined],
  [8000, 'too thin', 'The queue stalled for 8,000 ms before the fault.'],
])("a decision does not take %i ms before the fault for the fault's stall", (ms, standing, flaw) => {
  const written = {
    title: 'T',
    requirements: [{ survive: 'crash', maxStall: '5s' }],
    options: { q: { type: 'quorum' } },
  };
  const file = parseRequirements(JSON.stringify(written), 'needs.yaml');
  const { scenario } = faultTrial(file, 'q', file.requirements[0]);
  const evidence = times(3, () => ({ scenario, result: judged(stalling(ms, { kill: true })) }));
  const [cell] = weighOptions(file, evidence).candidates[0].cells;
  expect([cell.standing, cell.measurements[0].stall.ms, cell.measurements[0].flaw]).toEqual([standing, 300, flaw]);
});
