import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { livenessOf, ownerToken } from '../../../src/runtime/owner.js';

const ownWith = (changes) => JSON.stringify({ ...JSON.parse(ownerToken()), ...changes });

test('an owner is alive until its process exits', async () => {
  const child = spawn(process.execPath, ['-e', 'process.stdin.resume()']);
  const token = ownerToken(child.pid);
  const before = livenessOf(token);
  child.stdin.end();
  await once(child, 'exit');
  expect([before, livenessOf(token)]).toEqual(['alive', 'dead']);
});

test.each([
  '',
  '{',
  'null',
  '7',
  '{}',
  ownWith({ pid: 0 }),
  ownWith({ pid: '1' }),
  ownWith({ host: 'elsewhere', machine: 'other', boot: 'other' }),
  ownWith({ pids: 'other' }),
])('an owner that cannot be seen from here is never taken for dead (%#)', (token) => {
  expect(livenessOf(token)).toBe('unknown');
});

test.runIf(process.platform === 'linux').each([
  ['a reused process id', { started: '1' }, 'dead'],
  ['an earlier boot', { boot: 'earlier' }, 'dead'],
  ['the name that this machine had before', { host: 'before' }, 'alive'],
  ['that name, and no id of its machine', { host: 'before', machine: undefined, init: undefined }, 'alive'],
  ['another name, in a container that is gone', { host: 'before', init: 'earlier' }, 'unknown'],
  ['another name and boot, and no id of its machine', { host: 'other', boot: 'other', machine: undefined }, 'unknown'],
  ['the Windows side of this machine', { boot: '', pids: '' }, 'unknown'],
])('an owner with %s', (_, changes, fate) => {
  expect(livenessOf(ownWith(changes))).toBe(fate);
});
