import { mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { servePages } from '../../../../src/features/game-day/run/serve.js';
import { takeLease, takeTurn } from '../../../../src/run/locks.js';

const { signal } = new AbortController();

test('commands take turns, and none gets a cluster that is leased', async () => {
  const cache = mkdtempSync(join(tmpdir(), 'cache-'));
  vi.stubEnv('XDG_CACHE_HOME', cache);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(cache, { recursive: true });
  });
  const order = [];
  const endFirst = await takeTurn('c', signal);
  const endSecond = await takeTurn('c', signal, () => {
    order.push('first ends');
    endFirst();
  });
  order.push('second begins');
  await endSecond();
  expect(order).toEqual(['first ends', 'second begins']);

  const endLease = await takeLease('c', signal, () => {});
  await expect(takeTurn('c', signal)).rejects.toThrow('another lab');
  await endLease();
  await (await takeTurn('c', signal))();

  const interrupt = new AbortController();
  const interrupted = takeTurn('c', interrupt.signal);
  interrupt.abort(new Error('interrupted'));
  await expect(interrupted).rejects.toThrow('interrupted');
  await (await takeTurn('c', AbortSignal.timeout(3000)))();
});

test('the page is served only to a reader who asks for it by a name of loopback', async () => {
  const server = await servePages(0, { '/': () => 'page' });
  onTestFinished(() => server.close());
  const statusOf = (options) =>
    new Promise((resolve, reject) => {
      request(server.url, options, (response) => resolve(response.resume().statusCode))
        .on('error', reject)
        .end();
    });
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(await statusOf({})).toBe(200);
  expect(await statusOf({ headers: { host: 'localhost:8080' } })).toBe(200);
  expect(await statusOf({ headers: { host: 'localhost.invalid' } })).toBe(403);
  expect(await statusOf({ method: 'POST' })).toBe(405);
  expect(await statusOf({ path: '/other' })).toBe(404);
  await expect(servePages(Number(new URL(server.url).port), {})).rejects.toThrow('it is in use');
});
