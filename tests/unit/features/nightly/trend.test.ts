import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { packagePath } from '../../../../src/base/package.js';
import { compare } from '../../../../src/features/nightly/cli/compare.js';
import { trend as command } from '../../../../src/features/nightly/cli/trend.js';
import { scratch } from '../../scratch.js';
import { ENGINE, failover, save, times } from '../../stats/runs.js';

const DAY = 86_400_000;
const MINUTE = 60_000;
const POLL = 'raft.adaptive_failure_detector.poll_interval';

/** Saves runs as `run --out` does. Each is what `failover` takes, with its environment under `on`. */
function night(dir, at, runs = [{}], index = {}) {
  const planned = [runs].flat().map(({ on, ...written }, place) => {
    const [start, ...rest] = failover(written).events;
    const date = new Date(Date.UTC(2026, 0, 1) + at + place).toISOString();
    save(join(dir, `run-${place}`), { events: [{ ...start, date }, ...rest], now: rest.at(-1).t }, on);
    return `run-${place}`;
  });
  mkdirSync(dir, { recursive: true });
  const name = index.shard ? `index-abcd-${index.shard.index}-of-2.json` : 'index.json';
  writeFileSync(join(dir, name), JSON.stringify({ format: 1, planned, skipped: [], ...index }));
  return dir;
}

function nights(each, apart = DAY, top = scratch()) {
  return { top, dirs: each.map((runs, index) => night(join(top, `night-${index + 1}`), index * apart, runs)) };
}

const stalls = (...all) => all.map((stall) => ({ stall }));
const shard = (index) => ({ shard: { index, count: 2, plan: 'abcd' } });

async function captured(work) {
  const chunks = [];
  const spies = [
    vi.spyOn(process.stdout, 'write').mockImplementation((chunk) => chunks.push(chunk) > 0),
    vi.spyOn(process.stderr, 'write').mockImplementation(() => true),
  ];
  try {
    return { code: await work(), text: chunks.join('') };
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

const printed = (paths, flags = {}) => captured(() => command([paths].flat(), flags));

async function trend(paths, flags = {}) {
  const { code, text } = await printed(paths, { ...flags, json: true });
  return { code, ...JSON.parse(text) };
}

describe('a stall', () => {
  test.each([
    ['kill', 1100, 'step', 2],
    ['pause', 3000, 'drift', 1],
    ['pause', 5200, 'step', 1],
  ])('after a %s of 1.1 s, %i ms and 5.2 s is a %s', async (fault, middle, kind, first) => {
    const { dirs } = nights([1100, middle, 5200].map((stall) => ({ stall, fault })));
    expect(await trend(dirs.toReversed())).toMatchObject({
      code: 1,
      findings: [{ topic: 'stall', kind, night: first, before: 1100, latest: 5200, changes: [] }],
    });
    expect((await printed(dirs)).text).toContain('Nothing recorded changed on that night');
  });

  test('is told with what changed on its night, and on no other', async () => {
    const after = { rabbitmq: '4.2.6', erlang: '28', settings: { [POLL]: '9000' } };
    const { top } = nights([
      { on: { plugins: ['a'] } },
      {},
      { stall: 9000, on: after, queues: { orders: { members: 2 } } },
      { stall: 9000, on: { ...after, erlang: '29' } },
    ]);
    const [{ changes, date }] = (await trend(top)).findings;
    expect(date).toContain('2026-01-03');
    expect(changes.map(({ what, to }) => [what, to])).toEqual([
      ['RabbitMQ', '4.2.6'],
      ['Erlang', '28'],
      [`setting ${POLL}`, '9000'],
      ['scenario queues.orders.members', '2'],
    ]);
  });

  test('that drifts is told with a change that came before it showed', async () => {
    const each = [1100, 1500, 3000, 5200].map((stall) => ({ stall, on: { erlang: stall > 1100 ? '28' : '27' } }));
    expect((await trend(nights(each).top)).findings).toMatchObject([
      { kind: 'drift', night: 2, changes: [{ night: 1, what: 'Erlang' }] },
    ]);
  });

  test('that steps twice is told twice', async () => {
    const { findings } = await trend(nights(stalls(300, 300, 4000, 4000, 30_000)).top);
    expect(findings.map(({ kind, night }) => [kind, night])).toEqual([
      ['step', 2],
      ['step', 4],
    ]);
  });

  test.each([
    ["may be the lab's own lag", [{}, {}, { stall: 6000, lag: 5500 }], 3],
    ['is long in one repeat of three', [stalls(300, 300, 300), stalls(300, 9000, 300)], 0],
    ["is a leader's after a follower's", [{ victim: 'n3' }, { stall: 9000 }], 3],
    ['shared the machine for the first time', [{}, {}, { stall: 9000, on: { jobs: 2 } }], 3],
    ['is on a new CPU', [{}, {}, { on: { cpuModel: 'B' } }], 3],
    [
      'is as it was on that CPU',
      [{ stall: 9000, on: { cpuModel: 'B' } }, {}, { stall: 9000, on: { cpuModel: 'B' } }],
      0,
    ],
    ['grew on that CPU', [{}, { stall: 9000, on: { cpuModel: 'B' } }, { stall: 9000 }], 1],
    [
      'grew, and is since on a new CPU',
      [{}, { stall: 9000 }, ...times(2, () => ({ stall: 9000, on: { cpuModel: 'B' } }))],
      3,
    ],
    [
      'grew, and came down on another CPU',
      [{ on: { cpuModel: 'B' } }, {}, { stall: 9000 }, { on: { cpuModel: 'B' } }],
      0,
    ],
    ['grew, and the leader was then spared', [{ victim: 'n3' }, {}, { stall: 9000 }, { victim: 'n3' }], 3],
    ['grew with a new kernel', [{}, { stall: 9000, on: { engine: { ...ENGINE, kernel: '7.0' } } }], 1],
    ['is as it was with two jobs', [{ stall: 9000, on: { jobs: 2 } }, {}, { stall: 9000, on: { jobs: 2 } }], 0],
    ['grew with two jobs', [{ on: { jobs: 2 } }, { stall: 9000 }, { stall: 9000, on: { jobs: 2 } }], 1],
  ])('that %s', async (_, each, code) => {
    expect((await trend(nights(each).dirs)).code).toBe(code);
  });

  test('is followed on each version, and through a new patch of one', async () => {
    const both = (latest, stall) => [
      { stall: 9000, on: { rabbitmq: '4.1.3' } },
      { stall, on: { rabbitmq: latest } },
    ];
    expect(await trend(nights([both('4.3.6', 300), both('4.3.7', 9000)]).top)).toMatchObject({
      compared: 2,
      findings: [{ rabbitmq: '4.3.7', changes: [{ what: 'RabbitMQ', from: '4.3.6' }] }],
    });
  });
});

describe('compare and trend', () => {
  const five = (stall) => times(5, (index) => ({ stall: stall + index }));

  test.each([
    ['300 and 2,000 ms', {}, { stall: 2000 }, 1],
    ['300 and 1,500 ms', {}, { stall: 1500 }, 0],
    ['five runs of 300 and of 700 ms', five(300), five(700), 1],
    ['another CPU', {}, { on: { cpuModel: 'B' } }, 3],
    ['a new scenario', {}, [{}, { name: 'other' }], 3],
    ['a new loss', {}, { lose: 1 }, 1],
  ])('agree on %s', async (_, before, now, code) => {
    const { dirs } = nights([before, now]);
    expect([(await captured(() => compare(...dirs, {}))).code, (await trend(dirs)).code]).toEqual([code, code]);
  });

  test('do not lose a small rise in repeats among more nights', async () => {
    const { top } = nights([five(300), five(300), five(700), five(700)]);
    expect(await trend(top)).toMatchObject({ code: 1, findings: [{ kind: 'step', night: 2 }] });
  });

  test('take copies of a run for one', async () => {
    const { dirs } = nights(stalls(300, 700));
    for (const dir of dirs)
      for (const copy of [1, 2, 3, 4]) cpSync(join(dir, 'run-0'), join(dir, `copy-${copy}`), { recursive: true });
    expect([(await captured(() => compare(...dirs, {}))).code, (await trend(dirs)).code]).toEqual([0, 0]);
  });
});

describe('a loss or a failure', () => {
  const lossy = (...all) => all.map((lose) => ({ lose, outcome: { orders: { lost: 'any' } } }));

  test.each([
    ['a check that begins to fail', [{}, { lose: 1 }, { lose: 1 }], ['loss', 'verdict']],
    ['a check that fails again', [{ lose: 1 }, {}, { lose: 1 }], ['loss', 'verdict']],
    ['a check that always failed', [{ lose: 1 }, { lose: 1 }], []],
    ['a check that was mended', [{}, { lose: 1 }, {}], []],
    ['a new loss that no check forbids', lossy(0, 0, 1), ['loss']],
    ['a loss that comes back', lossy(0, 2, 0, 1), ['loss']],
    ['a loss that grows tenfold', lossy(1, 2, 1, 15), ['loss']],
  ])('%s', async (_, each, topics) => {
    const { code, findings } = await trend(nights(each).top);
    expect([code, findings.map(({ topic }) => topic)]).toEqual([Math.sign(topics.length), topics]);
  });
});

describe('the nights', () => {
  test.each([DAY, MINUTE])('in one folder, %i ms apart, are those that would be named', async (apart) => {
    const { top, dirs } = nights(stalls(1100, 3000, 5200), apart);
    writeFileSync(join(top, 'README'), '');
    symlinkSync(dirs[2], join(top, 'tonight'));
    const copy = join(scratch(), 'copy');
    cpSync(dirs[0], copy, { recursive: true });
    const out = join(top, 'trend');
    await trend(top, { out });
    for (const paths of [top, [top, dirs[1], copy], readdirSync(top).map((name) => join(top, name))])
      expect(await trend(paths)).toMatchObject({ code: 1, nights: { length: 3 }, unjudged: [] });
  });

  test.each([DAY, MINUTE])('may have shards, %i ms apart', async (apart) => {
    const top = scratch();
    for (const day of [0, 1, 2])
      for (const index of [1, 2]) night(join(top, `n${day}`, `s${index}`), day * apart + index * 10, {}, shard(index));
    expect(await trend(top)).toMatchObject({ code: 0, nights: times(3, () => ({ runs: 2 })) });
    expect(await trend(join(top, 'n0'))).toMatchObject({ code: 3, nights: [{ runs: 2 }] });
    rmSync(join(top, 'n2', 's2'), { recursive: true });
    expect(await trend(top)).toMatchObject({ code: 3, unjudged: [expect.stringContaining('shard 2/2')] });
  });

  test('may have repeats in subfolders, of which the last does not hide the first', async () => {
    const top = scratch();
    for (const [at, path] of ['1/a', '1/b', '2/a', '2/b'].entries())
      night(join(top, path), at * MINUTE, { lose: Number(path === '2/a') });
    expect(await trend([join(top, '1'), join(top, '2')])).toMatchObject({ code: 1, nights: { length: 2 } });
  });

  test('may be two commands a night, or all in one --out', async () => {
    const top = scratch();
    for (const day of [0, 1])
      for (const [at, name] of ['a', 'b'].entries())
        night(join(top, `${day}${name}`), day * DAY + at * MINUTE, { name });
    expect(await trend(top)).toMatchObject({ code: 0, compared: 2, nights: { length: 2 } });
    const out = night(scratch(), 0);
    cpSync(join(night(scratch(), DAY, { stall: 9000 }), 'run-0'), join(out, 'run-0-2'), { recursive: true });
    expect(await trend(out)).toMatchObject({ code: 1, nights: { length: 2 } });
  });

  test('of the released version are read', async () => {
    const paths = ['format-1', 'format-2'].map((name) => packagePath('tests', 'fixtures', name));
    expect(await trend(paths)).toMatchObject({ compared: 1, nights: [{ runs: 1 }, { runs: 1 }] });
  });

  test('are inconclusive once when a scenario comes or goes', async () => {
    const both = [{}, { name: 'other' }];
    expect(await trend(nights([{}, both]).top)).toMatchObject({ code: 3, compared: 1, unjudged: { length: 1 } });
    const { top } = nights([both, both]);
    night(
      join(top, 'night-3'),
      2 * DAY,
      {},
      { skipped: [{ scenario: 'other', rabbitmq: '4.2.5', reason: 'no disks' }] },
    );
    expect(await trend(top)).toMatchObject({ code: 3, unjudged: [expect.stringContaining('no disks')] });
    night(join(top, 'night-4'), 3 * DAY);
    expect((await trend(top)).code).toBe(0);
  });

  const DAMAGE = {
    'cut short': (dir) => truncateSync(join(dir, 'run-0', 'history.jsonl'), 2000),
    'with an empty history': (dir) => truncateSync(join(dir, 'run-0', 'history.jsonl')),
    'without its run': (dir) => rmSync(join(dir, 'run-0'), { recursive: true }),
    'with a broken index': (dir) => writeFileSync(join(dir, 'index.json'), '{'),
    emptied: (dir) => readdirSync(dir).map((name) => rmSync(join(dir, name), { recursive: true })),
  };

  test.each(Object.keys(DAMAGE))('are inconclusive with the latest %s, and not with an earlier one', async (how) => {
    for (const apart of [DAY, MINUTE]) {
      for (const [damaged, code] of [
        [2, 3],
        [1, 0],
      ]) {
        const { top, dirs } = nights([{}, {}, {}], apart);
        DAMAGE[how](dirs[damaged]);
        expect([(await trend(top)).code, (await trend(dirs)).code]).toEqual([code, code]);
      }
    }
  });

  test('are inconclusive if the latest of two is empty', async () => {
    const { top } = nights([{}, {}, []]);
    rmSync(join(top, 'night-3', 'index.json'));
    expect((await trend(top)).code).toBe(3);
  });

  test('are too few if one is given twice, or none has a scenario of another', async () => {
    const { dirs } = nights([{}, { name: 'other' }]);
    expect([(await trend([dirs[0], dirs[0]])).code, (await trend(dirs)).code]).toEqual([3, 3]);
  });

  test('must be there', async () => {
    await expect(trend(scratch())).rejects.toThrow('holds no run');
    await expect(trend(join(scratch(), 'x'))).rejects.toThrow('no such folder');
    await expect(trend(nights([{}]).top, { baseline: scratch() })).rejects.toThrow('holds no run');
  });
});

describe('a baseline', () => {
  test('shows what the nights alone do not, whatever its date', async () => {
    const { top } = nights(stalls(5200, 5200));
    expect((await trend(top)).code).toBe(0);
    for (const at of [-100 * DAY, 100 * DAY])
      expect((await trend(top, { baseline: night(scratch(), at, { stall: 1100 }) })).code).toBe(1);
  });

  test('that is one of the nights accepts a step, and hides no later one', async () => {
    const { top, dirs } = nights(stalls(300, 5200, 5200));
    expect((await trend(top, { baseline: dirs[1] })).code).toBe(0);
    expect((await trend(top, { baseline: dirs[2] })).code).toBe(3);
    const slow = night(scratch(), -DAY, { stall: 9000 });
    expect((await trend(top, { baseline: slow })).code).toBe(1);
  });

  test('from another machine is no pass, and --since accepts a step on any', async () => {
    const onB = { stall: 5200, on: { cpuModel: 'B' } };
    const { top, dirs } = nights([{ on: onB.on }, { stall: 5200 }, onB, onB]);
    expect((await trend(top)).code).toBe(1);
    expect((await trend(top, { baseline: dirs[1] })).code).toBe(3);
    expect((await trend(top, { since: new Date('2026-01-02') })).code).toBe(0);
    expect((await trend(top, { since: new Date('2027-01-01') })).code).toBe(3);
  });

  test('of something else is no pass', async () => {
    expect((await trend(nights([{}, {}]).top, { baseline: night(scratch(), -DAY, { name: 'other' }) })).code).toBe(3);
  });
});

describe('a history', () => {
  test('gives what the folders gave, once they are gone', async () => {
    const { dirs } = nights([{ stall: 1100 }, { stall: 3000, on: { erlang: '28' } }, { stall: 5200, lose: 1 }]);
    const { findings, series } = await trend(dirs);
    const history = join(scratch(), 'history');
    const codes = [];
    for (const dir of dirs) {
      await trend(dir, { history });
      codes.push((await trend(dir, { history })).code);
      rmSync(dir, { recursive: true });
    }
    expect([codes, readdirSync(history).length]).toEqual([[3, 0, 1], 3]);
    expect(await trend(history)).toMatchObject({ findings, series, nights: times(3, () => ({ kept: true })) });
    expect((await trend(scratch(), { history })).code).toBe(3);
  });

  test('that the release kept opens whole, and tonight is compared with it', async () => {
    const history = scratch();
    cpSync(packagePath('tests', 'fixtures', 'kept-nights'), history, { recursive: true });
    const released = JSON.parse(readFileSync(join(history, 'trend.json'), 'utf8'));
    const { nights: read, series } = await trend(history);
    expect(read.map(({ source, ...rest }) => rest)).toEqual(released.nights.map(({ source, ...rest }) => rest));
    expect(series).toEqual(released.series);
    const tonight = packagePath('tests', 'fixtures', 'format-2');
    rmSync(join(history, readdirSync(history).sort()[1]));
    expect(await trend(tonight, { history })).toMatchObject({ compared: 1, nights: [{ kept: true }, { kept: false }] });
  });

  test.each([
    [1100, 9000, 1100, 1],
    [1100, 1100, 9000, 0],
    [undefined, 9000, 1100, 3],
  ])('of %s ms, then %i ms given and %i ms on a later date, exits with %i', async (before, given, after, code) => {
    const { top, dirs } = nights(stalls(before, given, after));
    const history = join(top, 'history');
    await trend(before === undefined ? dirs[2] : [dirs[0], dirs[2]], { history });
    const kept = readdirSync(history).length;
    // The second time the history has the given night too, and is among the paths.
    for (const paths of [dirs[1], [dirs[1], history]]) {
      const result = await trend(paths, { history });
      expect([result.code, result.nights.at(-1).source]).toEqual([code, dirs[1]]);
      expect(result.notes).toContainEqual(expect.stringMatching(/2026-01-03.* is later than the runs that were given/));
    }
    expect(readdirSync(history)).toHaveLength(kept + 1);
  });

  test('does not stand in for runs that are missing from the folder of the page', async () => {
    const [history, out] = [scratch(), scratch()];
    await trend(nights([{}, {}]).top, { history });
    await expect(trend(out, { history, out })).rejects.toThrow('there is no night in');
  });

  test('with a damaged latest night is inconclusive', async () => {
    const history = scratch();
    await trend(nights([{}, {}, {}]).top, { history });
    truncateSync(join(history, readdirSync(history).sort()[2]), 100);
    expect(await trend(history)).toMatchObject({ code: 3, unjudged: [expect.stringContaining('cannot be read')] });
  });

  test('has one file for a night that was completed later', async () => {
    const [history, dir] = [scratch(), scratch()];
    for (const index of [1, 2]) {
      night(join(dir, `s${index}`), index * DAY, {}, shard(index));
      await trend(dir, { history });
    }
    expect((await trend(history)).nights).toEqual([expect.objectContaining({ runs: 2, verdict: 'pass' })]);
    expect(readdirSync(history)).toHaveLength(1);
  });

  test('drops its oldest nights beyond 90, but not the baseline, nor a file of yours', async () => {
    const history = scratch();
    const { dirs } = nights(times(93, () => ({})));
    await trend(dirs.slice(0, 3), { history });
    const [first, second] = readdirSync(history).sort();
    cpSync(join(history, second), join(history, 'mine.night.json.gz'));
    await trend(dirs.slice(3), { history, baseline: join(history, first) });
    const left = readdirSync(history);
    expect([left.length, left.includes(first), left.includes(second)]).toEqual([92, true, false]);
  });
});

test("the page and the CSV have each figure, and users' text stays text", async () => {
  const name = '=1+1,"<b>\u202e';
  const out = scratch();
  const each = [300, 9000].map((stall) => ({ stall, name, queues: { '007': {} } }));
  await trend(nights(each).top, { out });
  const rows = readFileSync(join(out, 'trend.csv'), 'utf8').trim().split('\r\n');
  expect(rows.map((row) => row.split(',4.2.5,')[1])).toEqual([
    undefined,
    'run,,1,pass,,,,,,,,,',
    'stall,007 after step 2 (kill),1,,300,300,300,,,,,,',
    "loss,'007,1,,,,,,0,20,,,",
    'run,,1,pass,,,,,,,,,',
    'stall,007 after step 2 (kill),1,,9000,9000,9000,,,,,step,',
    "loss,'007,1,,,,,,0,20,,,",
  ]);
  expect(rows[1]).toContain(',"\'=1+1,""<b>\\u{202e}",');
  const page = readFileSync(join(out, 'trend.html'), 'utf8');
  expect(page).toContain('2026-01-02: 9,000 ms');
  expect(page).not.toMatch(/<b>|<script|https?:/);
});

describe('a run is never its own baseline', () => {
  test('in compare, on whichever side the folder that holds both is, and in a copy', async () => {
    const { top, dirs } = nights([{}, { lose: 1 }]);
    const copy = scratch();
    cpSync(dirs[1], copy, { recursive: true });
    for (const [baseline, current] of [
      [dirs[1], dirs[1]],
      [copy, dirs[1]],
      [top, dirs[1]],
      [dirs[0], top],
    ])
      await expect(captured(() => compare(baseline, current, {}))).rejects.toThrow(/both hold 1 run/);
  });

  test('in trend', async () => {
    const { top, dirs } = nights([{}, { lose: 1 }]);
    for (const paths of [[dirs[1]], dirs])
      for (const baseline of [dirs[1], top]) expect((await trend(paths, { baseline })).code).not.toBe(0);
    expect((await trend([top, dirs[1]])).code).toBe(1);
  });
});
