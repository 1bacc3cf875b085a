import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { fateOf, ownerToken } from '../../../src/engine/owner.js';

const ownWith = (changes) => JSON.stringify({ ...JSON.parse(ownerToken()), ...changes });

test('an owner is alive until its process exits', async () => {
  const child = spawn(process.execPath, ['-e', 'process.stdin.resume()']);
  const token = ownerToken(child.pid);
  const before = fateOf(token);
  child.stdin.end();
  await once(child, 'exit');
  expect([before, fateOf(token)]).toEqual(['alive', 'dead']);
});

test.each([
  '',
  '{',
  'null',
  '7',
  '{}',
  ownWith({ pid: 0 }),
  ownWith({ pid: '1' }),
  ownWith({ host: 'elsewhere' }),
  ownWith({ pids: 'other' }),
])('an owner that cannot be seen from here is never taken for dead (%#)', (token) => {
  expect(fateOf(token)).toBe('unknown');
});

test.runIf(process.platform === 'linux').each([
  ['a reused process id', { started: '1' }, 'dead'],
  ['an earlier boot', { boot: 'earlier' }, 'dead'],
  ['the Windows side of this machine', { boot: '', pids: '' }, 'unknown'],
])('an owner with %s', (_, changes, fate) => {
  expect(fateOf(ownWith(changes))).toBe(fate);
});
