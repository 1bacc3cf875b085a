import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { indexFileOf } from '../../../src/check/index-file.js';
import { findSaved, judgeSaved } from '../../../src/check/saved.js';
import { writeReports } from '../../../src/report/write.js';
import { failover, save } from '../evidence/runs.js';
import { scratch } from '../scratch.js';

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
