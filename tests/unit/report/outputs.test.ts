import { copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { report } from '../../../src/cli/report.js';
import { decide } from '../../../src/features/decide/cli/decide.js';
import { trend } from '../../../src/features/nightly/cli/trend.js';
import { requireWritable } from '../../../src/store/folder.js';
import { requireReplaceable } from '../../../src/store/outputs.js';
import { scratch } from '../scratch.js';

vi.mock('../../../src/cli/output.js', async (real) => ({
  ...(await real()),
  print: vi.fn(),
  addToJobSummary: vi.fn(),
}));
vi.mock('../../../src/cli/conclude.js', () => ({ conclude: vi.fn() }));

const RUNS = packagePath('tests', 'fixtures', 'format-2');
const COMMANDS = {
  report: (out) => report([RUNS], { out }),
  trend: (out) => trend([RUNS], { out, history: join(out, 'history') }),
  decide: (out) => decide(packagePath('docs', 'examples', 'orders.yaml'), { out, run: false }),
  run: async (out) => requireWritable(out),
};

test.each([
  ['report', 'report.html', '<!doctype html>\n<title>Our notes on quorum-lab</title>'],
  ['report', 'junit.xml', '<?xml version="1.0"?>\n<testsuites name="jest tests"/>'],
  ['report', 'summary.md', '# What quorum-lab told us\n'],
  ['trend', 'trend.html', '<p>Sales</p>'],
  ['trend', 'trend.csv', 'date,sales\n'],
  ['decide', 'decision.md', '# We chose Kafka\n'],
  ['run', 'summary.md', '# Ours\n'],
])("%s writes nothing into a folder with somebody else's %s", async (command, name, text) => {
  const out = scratch();
  writeFileSync(join(out, name), text);
  await expect(COMMANDS[command](out)).rejects.toThrow(`${join(out, name)} would be replaced`);
  expect(readdirSync(out)).toEqual([name]);
  expect(readFileSync(join(out, name), 'utf8')).toBe(text);
});

test.each([
  ['report', 'summary.md'],
  ['trend', 'trend.csv'],
])('%s replaces its own files', async (command, name) => {
  const out = scratch();
  await COMMANDS[command](out);
  const text = readFileSync(join(out, name), 'utf8');
  writeFileSync(join(out, name), `${text}stale`);
  await COMMANDS[command](out);
  expect(readFileSync(join(out, name), 'utf8')).not.toContain('stale');
});

test('a decision record is replaced until somebody changes its status', () => {
  const file = join(scratch(), 'decision.md');
  copyFileSync(packagePath('docs', 'examples', 'migration.md'), file);
  expect(() => requireReplaceable([file])).not.toThrow();
  writeFileSync(file, readFileSync(file, 'utf8').replace('proposed', 'accepted'));
  expect(() => requireReplaceable([file])).toThrow('would be replaced');
});

test('a folder or a link is not replaced, and an empty file is', () => {
  const [folder, link, empty] = ['folder', 'link', 'empty'].map((name) => join(scratch(), name));
  mkdirSync(folder);
  symlinkSync('nowhere', link);
  writeFileSync(empty, '');
  expect(() => requireReplaceable([folder, empty, link])).toThrow(`${folder} and ${link} would be replaced`);
});
