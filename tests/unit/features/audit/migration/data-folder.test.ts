import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { DATA_SCRIPT } from '../../../../../src/features/audit/migration/data-folder.js';

function node() {
  const folder = mkdtempSync(join(tmpdir(), 'data folder-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const at = (...names) => join(folder, ...names);
  mkdirSync(at('rabbit@a', 'msg_stores'), { recursive: true });
  writeFileSync(at('rabbit@a', 'wal'), 'old');
  writeFileSync(at('.erlang.cookie'), 'secret', { mode: 0o400 });
  const run = (verb, name = 'before-4.2', shell = 'sh', script = DATA_SCRIPT) =>
    spawnSync(shell, ['-c', script, 'sh', verb, name, folder], { encoding: 'utf8' });
  return { folder, at, run };
}

test('a restore brings back just what was copied, and keeps what it replaces', () => {
  const { folder, at, run } = node();
  writeFileSync(at('stale'), '');
  expect(run('copy').status).toBe(0);
  rmSync(at('stale'));
  expect(run('copy').status).toBe(0);
  writeFileSync(at('rabbit@a', 'wal'), 'new');
  writeFileSync(at('rabbit@a-feature_flags'), 'new');
  expect(run('restore').status).toBe(0);
  expect(readdirSync(folder).sort()).toEqual(['.erlang.cookie', 'rabbit@a', 'upgrade-copies']);
  expect(readFileSync(at('rabbit@a', 'wal'), 'utf8')).toBe('old');
  expect(statSync(at('.erlang.cookie')).mode & 0o777).toBe(0o400);
  const undone = readdirSync(at('upgrade-copies')).find((name) => name.includes('undone'));
  expect(readFileSync(at('upgrade-copies', undone, 'rabbit@a', 'wal'), 'utf8')).toBe('new');
});

test('it changes nothing without a copy, a plain name or a node', () => {
  const { at, run } = node();
  expect(run('restore').stderr).toContain('there is no copy');
  expect(run('copy', '../rabbit@a').stderr).toContain('a name has only');
  expect(readFileSync(at('rabbit@a', 'wal'), 'utf8')).toBe('old');
  rmSync(at('rabbit@a'), { recursive: true });
  expect(run('copy')).toMatchObject({ status: 1, stderr: expect.stringContaining("holds no node's data") });
  expect(existsSync(at('upgrade-copies'))).toBe(false);
});

test('a second copy keeps the first, which may be the only one of the old version', () => {
  const { at, run } = node();
  run('copy');
  writeFileSync(at('rabbit@a', 'wal'), 'new');
  expect(run('copy').status).toBe(0);
  const earlier = readdirSync(at('upgrade-copies')).find((name) => name.includes('earlier'));
  expect(readFileSync(at('upgrade-copies', earlier, 'before-4.2', 'rabbit@a', 'wal'), 'utf8')).toBe('old');
});

test('data behind a link gets no copy, since that would have only the link', () => {
  const { at, run } = node();
  symlinkSync(node().folder, at('rabbit@a', 'quorum'));
  expect(run('copy')).toMatchObject({ status: 1, stderr: expect.stringContaining('rabbit@a/quorum is a link') });
});

test('a restore moves nothing if it cannot make the folder for the present data', () => {
  const { run } = node();
  run('copy');
  const script = `mktemp() { return 1; }\nmv() { echo moved; }\n${DATA_SCRIPT}`;
  expect(run('restore', undefined, undefined, script)).toMatchObject({ status: 1, stdout: '' });
});

test.runIf(existsSync('/proc/self/comm'))('it refuses the data of a node that runs', () => {
  const { at, run } = node();
  symlinkSync('/bin/sh', at('beam.smp'));
  const { stderr } = run('copy', 'a', at('beam.smp'), `echo $$ >"$3/rabbit@a.pid"\n${DATA_SCRIPT}`);
  expect(stderr).toContain('the node is running');
});
