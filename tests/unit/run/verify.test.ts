import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { linesOfCommand } from '../../../src/workload/verify.js';

const { signal } = new AbortController();
const run = (command, more = {}) =>
  linesOfCommand(command, { env: { ...process.env, ID: 'b' }, ms: 60_000, signal, ...more });

test('a command gives its lines, trimmed and without the empty ones', async () => {
  expect(await run('printf " a\\r\\n\\n$ID"; echo noise >&2')).toEqual({ lines: ['a', 'b'] });
});

test('a command that fails gives no lines, whatever it printed', async () => {
  expect(await run('echo a; echo "ERROR: no such table" >&2; exit 2')).toEqual({
    lines: [],
    reason: 'it ended with code 2: ERROR: no such table',
  });
});

test('a command that hangs gives no lines', async () => {
  expect(await run('echo a; sleep 600 | cat', { ms: 200 })).toEqual({
    lines: [],
    reason: 'it did not end within 200 ms',
  });
});

test('nothing that a command started outlives it', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const closed = once(server, 'connection').then(([socket]) => once(socket.resume(), 'close'));
  const stays = `require("net").connect(${server.address().port}, "127.0.0.1", () => console.log("up"))`;
  // The shell ends once its child has connected, and the child would then wait for ever.
  expect(await run(`{ "${process.execPath}" -e '${stays}' 2>&1 & } | head -1`)).toEqual({ lines: ['up'] });
  await closed;
  server.close();
});
