import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor, waitWhileMoving } from '../../../src/base/wait.js';
import { interpose } from '../../../src/clients/interpose.js';

async function joined() {
  const server = createServer({ allowHalfOpen: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const seen = { bytes: 0, closedBy: undefined };
  const between = await interpose({ host: '127.0.0.1', port: server.address().port }, () => ({
    data: (_, bytes) => Object.assign(seen, { bytes: seen.bytes + bytes.length }),
    closed: (by) => Object.assign(seen, { closedBy: by }),
  }));
  const client = connect({ port: between.port, host: '127.0.0.1', allowHalfOpen: true });
  const [[broker]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
  onTestFinished(async () => {
    for (const socket of [client, broker]) socket.destroy();
    server.close();
    await between.close();
  });
  return { client, broker, seen };
}

test('every byte passes unchanged both ways, and an orderly end stays one', async () => {
  const { client, broker, seen } = await joined();
  const [up, down] = [randomBytes(3e6), randomBytes(3e6)];
  client.end(up);
  broker.end(down);
  const [arrived, returned] = await Promise.all([buffer(broker), buffer(client)]);
  expect([arrived.equals(up), returned.equals(down), seen.bytes]).toEqual([true, true, 6e6]);
});

test.each([
  ['broker', 'client'],
  ['client', 'broker'],
])('a reset by the %s reaches the %s as a reset', async (from, to) => {
  const sockets = await joined();
  sockets.client.write('x');
  await once(sockets.broker, 'data');
  const failed = once(sockets[to].resume(), 'error');
  sockets[from].resetAndDestroy();
  expect((await failed)[0].code).toBe('ECONNRESET');
  expect(await waitFor(() => sockets.seen.closedBy, { what: 'close', ms: 10_000 })).toBe(from);
});

test('a broker that stops reading holds up the client, and hears nothing but silence from the tap', async () => {
  const { client, broker, seen } = await joined();
  const all = 128 * 2 ** 20;
  client.end(Buffer.alloc(all));
  const signal = new AbortController().signal;
  await waitWhileMoving(() => seen.bytes === all, { progress: () => seen.bytes, quietMs: 300, signal });
  expect(seen.bytes).toBeLessThan(all / 2);
  expect([client.bytesRead, seen.closedBy]).toEqual([0, undefined]);
  expect((await buffer(broker)).length).toBe(all);
});
