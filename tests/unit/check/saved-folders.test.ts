import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeReports } from '../../../src/report/write.js';
import { indexFileOf } from '../../../src/store/index-file.js';
import { findSaved, judgeSaved } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';
import { failover, save } from '../stats/runs.js';

function deliver(out, index, { plan = 'abc', count = 3, name = `run-${plan}-${index}`, lose = 0 } = {}) {
  const shard = { index, count, plan };
  save(join(out, name), failover({ lose }));
  writeFileSync(join(out, indexFileOf(shard)), JSON.stringify({ format: 1, planned: [name], skipped: [], shard }));
}

describe.each([
  ['in folders under one', (top, index) => join(top, `shard-${index}`)],
  ['copied into one folder', (top) => top],
])('shards %s', (_, folderOf) => {
  test.each([
    [[1, 2, 3], 'pass', undefined],
    [[1, 3], 'inconclusive', 'shard 2/3 did not deliver'],
    [[2], 'inconclusive', 'shards 1/3 and 3/3 did not deliver'],
  ])('of which %j came are a %s', async (came, verdict, error) => {
    const top = scratch();
    for (const index of came) deliver(folderOf(top, index), index);
    const results = await judgeSaved(top);
    expect([results.verdict, results.error, results.runs.length]).toEqual([verdict, error, came.length]);
  });

  test('fail if one did, whatever is missing', async () => {
    const top = scratch();
    deliver(folderOf(top, 1), 1, { lose: 1 });
    expect((await judgeSaved(top)).verdict).toBe('fail');
  });

  test('of different plans do not complete each other', async () => {
    const top = scratch();
    deliver(folderOf(top, 1), 1, { count: 2 });
    deliver(folderOf(top, 2), 2, { count: 2, plan: 'def' });
    expect((await judgeSaved(top)).error).toMatch(/2\/2 of the plan abc.*1\/2 of the plan def/);
  });

  test('miss a planned run', async () => {
    const top = scratch();
    for (const index of [1, 2, 3]) deliver(folderOf(top, index), index);
    rmSync(join(folderOf(top, 2), 'run-abc-2'), { recursive: true });
    expect(await judgeSaved(top)).toMatchObject({ verdict: 'inconclusive', error: expect.stringMatching(/run-abc-2/) });
  });
});

test('a shard that came twice does not stand in for another', async () => {
  const top = scratch();
  deliver(join(top, 'a'), 1, { count: 2 });
  cpSync(join(top, 'a'), join(top, 'b'), { recursive: true });
  expect((await judgeSaved(top)).verdict).toBe('inconclusive');
});

test("a run that was overwritten by another shard's is missed", async () => {
  const top = scratch();
  deliver(top, 1, { count: 2, name: 'same', lose: 1 });
  deliver(top, 2, { count: 2, name: 'same' });
  expect((await judgeSaved(top)).verdict).toBe('inconclusive');
});

test('the report of a shard that has just run does not miss the others', async () => {
  const top = scratch();
  deliver(top, 2);
  expect((await writeReports([top], top)).results.verdict).toBe('pass');
});

test('a failed run is found however deep it lies', async () => {
  const top = scratch();
  save(join(top, 'near'), failover());
  save(join(top, ...'abcdefg'), failover({ lose: 1 }));
  expect((await judgeSaved(top)).verdict).toBe('fail');
});

test('a run is found once, through overlapping paths and a loop of links', () => {
  const top = scratch();
  const run = save(join(top, 'run'), failover());
  mkdirSync(join(top, 'more'));
  symlinkSync(top, join(top, 'more', 'loop'));
  expect(findSaved([top, run]).dirs).toEqual([run]);
});

test.each(['near/inner', '.hidden/run', 'node_modules/kept/run', 'near/.scratch/run'])(
  'a failed run is found in %s',
  async (place) => {
    const top = scratch();
    save(join(top, 'near'), failover());
    save(join(top, place), failover({ lose: 1 }));
    const { verdict, runs } = await judgeSaved(top);
    expect([verdict, runs.length]).toEqual(['fail', 2]);
  },
);

test.each([
  ['nothing yet', () => ''],
  ['what check printed', (results) => JSON.stringify(results)],
  ["one run's result", (results) => JSON.stringify(results.runs[0])],
])('a result.json that holds %s makes no run of its folder', async (_, content) => {
  const top = scratch();
  const run = save(join(top, 'run'), failover());
  writeFileSync(join(top, 'result.json'), content(await judgeSaved(top)));
  const { results } = await writeReports([top], top);
  expect([results.verdict, results.runs.map(({ dir }) => dir)]).toEqual(['pass', [run]]);
});

test.each([
  ['its result', { 'result.json': '{"verdict":"fail"}' }],
  ['half a result and its log', { 'result.json': '{"form', 'lab.log': '' }],
])('a run that has lost its history, and kept %s, is missed', async (_, files) => {
  const top = scratch();
  save(join(top, 'whole'), failover());
  mkdirSync(join(top, 'bare'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(top, 'bare', name), text);
  expect((await judgeSaved(top)).verdict).toBe('inconclusive');
});

test("another program's index.json is passed over, unless it has taken the place of the lab's", async () => {
  const top = scratch();
  save(join(top, 'run'), failover());
  mkdirSync(join(top, 'node_modules', 'words'), { recursive: true });
  writeFileSync(join(top, 'node_modules', 'words', 'index.json'), '["a"]');
  expect((await judgeSaved(top)).verdict).toBe('pass');
  writeFileSync(join(top, 'index.json'), '{"verdict":"pass"}');
  expect(() => findSaved([top])).toThrow('not an index of runs');
});

test('links that lead nowhere hide no run', () => {
  const top = scratch();
  const run = save(join(top, 'run'), failover());
  symlinkSync('loop', join(top, 'loop'));
  symlinkSync('gone', join(top, 'dangling'));
  symlinkSync('run/history.jsonl/x', join(top, 'through'));
  expect(findSaved([top]).dirs).toEqual([run]);
});

test("a report is made though a broker's log cannot be read", async () => {
  const top = scratch();
  mkdirSync(join(save(join(top, 'run'), failover({ lose: 1 })), 'n1.log'));
  expect((await writeReports([top], top)).results.verdict).toBe('fail');
});
