import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { failover, save } from '../unit/stats/runs.js';
import { lab, NO_DOCKER, scenarioFile, scratch } from './lab.js';

test('a bad scenario is refused before Docker is touched or a folder is made', async () => {
  const file = scenarioFile('queues:\n  orders: {}\nsteps:\n  - kill: { leader: ordres }\n');
  const out = join(scratch(), 'out');
  for (const args of [
    ['validate', file],
    ['run', file, '--out', out, '--json'],
  ]) {
    expect(await lab(args, NO_DOCKER)).toMatchObject({
      exitCode: 2,
      stdout: '',
      stderr: `${file}:4:21: unknown queue "ordres" (did you mean "orders"?)`,
    });
  }
  expect(existsSync(out)).toBe(false);
});

test.each([
  [['run', 'failovre'], 'did you mean "failover"'],
  [['run', '--seed', '1.5'], 'whole number'],
  [['run', '--rabbitmq', 'newest'], 'such as 4.2.5'],
  [['up', '--nodes', '8'], 'from 1 to 7'],
  [['check', '/nonexistent'], 'no such folder'],
  [['rnu'], 'Did you mean run'],
])('%j is bad usage', async (args, cause) => {
  expect(await lab(args, NO_DOCKER)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(cause) });
});

test('an output folder that cannot be written is bad usage', async () => {
  const file = join(scratch(), 'file');
  writeFileSync(file, '');
  expect(await lab(['run', '--out', join(file, 'runs')], NO_DOCKER)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('is a file'),
  });
});

test('with no engine, run and doctor exit 3, say what was tried, and change nothing', async () => {
  const home = scratch();
  const env = { ...NO_DOCKER, XDG_CACHE_HOME: home };
  const ran = await lab(['run', '--json', '--out', join(home, 'out')], env);
  expect(ran).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('(DOCKER_HOST): no such socket') });
  expect(JSON.parse(ran.stdout)).toMatchObject({ verdict: 'inconclusive', runs: [] });
  expect(await lab(['doctor'], env)).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('no such socket') });
  expect(readdirSync(home)).toEqual([]);
});

test('a run in which everything is skipped is not a pass', async () => {
  const { exitCode, stdout } = await lab(['run', 'no-delivery-limit', '--json', '--out', scratch()], NO_DOCKER);
  expect(exitCode).toBe(3);
  expect(JSON.parse(stdout).skipped).toEqual([
    { scenario: 'no-delivery-limit', rabbitmq: '4.3', reason: 'it is for RabbitMQ <4.0' },
  ]);
});

test('list gives each scenario with its question', async () => {
  expect((await lab(['list'], NO_DOCKER)).stdout).toMatch(/^ {2}restart-matrix +Which queues and messages outlive/m);
});

test('init writes a scenario that validates', async () => {
  const file = join(scratch(), 'first.yaml');
  expect((await lab(['init', file], NO_DOCKER)).exitCode).toBe(0);
  expect((await lab(['validate', file], NO_DOCKER)).exitCode).toBe(0);
});

const SAVED = packagePath('tests', 'fixtures', 'format-1');
const DEFINITIONS = packagePath('tests', 'fixtures', 'definitions', 'shop.json');
const REQUIREMENTS = packagePath('docs', 'examples', 'orders.yaml');

test.each([
  ['check PATH'],
  ['report PATH'],
  ['report SAVED --out PATH'],
  ['compare SAVED PATH'],
  ['trend SAVED PATH'],
  ['trend SAVED --history PATH'],
  ['trend SAVED --out PATH'],
  ['validate PATH'],
  ['run --out PATH'],
  ['audit DEFINITIONS --conf PATH'],
  ['decide REQUIREMENTS --no-run --from PATH'],
  ['decide REQUIREMENTS --no-run --adr PATH'],
  ['decide REQUIREMENTS --no-run --out PATH'],
  ['soak --write PATH'],
])('"%s" names a path that leads through a file or round a loop', async (command) => {
  const folder = scratch();
  writeFileSync(join(folder, 'file'), '');
  symlinkSync('loop', join(folder, 'loop'));
  for (const PATH of [join(folder, 'file', 'x'), join(folder, 'loop', 'x')]) {
    const args = command.split(' ').map((word) => ({ PATH, SAVED, DEFINITIONS, REQUIREMENTS })[word] ?? word);
    const { exitCode, stderr } = await lab(args, NO_DOCKER);
    expect([exitCode, stderr.split('\n')]).toEqual([2, [expect.stringContaining(folder)]]);
  }
});

test.each([0o000, 0o444])('a folder of mode %i, which could hide a failed run, is refused by name', async (mode) => {
  const top = scratch();
  chmodSync(top, 0o755);
  cpSync(SAVED, top, { recursive: true });
  mkdirSync(join(top, 'closed'), { mode });
  // Root may read anything, so it loads the code and then becomes nobody.
  const script = `
    const { findSaved } = await import(${JSON.stringify(packagePath('dist', 'store', 'saved.js'))});
    if (process.getuid() === 0) process.setuid(65534);
    try { findSaved([process.argv[1]]); } catch (error) { console.log(String(error)); }`;
  const { stdout } = await execa(process.execPath, ['--input-type=module', '-e', script, top]);
  expect(stdout).toBe(`UsageError: ${join(top, 'closed')}: cannot be read: permission is denied`);
});

test("a scenario's text can neither turn the terminal round nor command a CI, and is whole in the JSON", async () => {
  const question = `a\u202eb 👩\u200d🔬\n  ::error::one\n${'x'.repeat(118)} ::error::two ##[error]three`;
  const dir = save(scratch(), failover({ question, queues: { '::warning::q': {} } }));
  const [text, json, usage] = await Promise.all([
    lab(['check', dir]),
    lab(['check', dir, '--json']),
    lab(['check', dir, `--${question}`]),
  ]);
  for (const said of [text.stdout, json.stdout, usage.stderr]) {
    expect(said).not.toMatch(/\u202e|^\s*::|##\[/m);
    expect(said).toContain('b 👩\u200d🔬');
  }
  expect(JSON.parse(json.stdout).runs[0].question).toBe(question);
});
