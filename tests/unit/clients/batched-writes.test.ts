import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { BatchedWrites } from '../../../src/clients/amqp091/batched-writes.js';

async function connected() {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const writes = new BatchedWrites();
  const socket = writes.of(() => connect(server.address().port, '127.0.0.1'));
  const [[peer]] = await Promise.all([once(server, 'connection'), once(socket, 'connect')]);
  const send = (body) => {
    writes.hold(body.length);
    return socket.write(body);
  };
  return { socket, send, received: buffer(peer) };
}

test('the publishes of one turn wait for its end, and no longer', async () => {
  const { socket, send, received } = await connected();
  for (const word of ['one ', 'two ', 'three']) send(Buffer.from(word));
  expect(socket.writableLength).toBe(13);
  await nextTurn();
  expect(socket.writableLength).toBe(0);
  socket.end();
  expect(String(await received)).toBe('one two three');
});

test('a batch never fills the socket, which would make the library wait', async () => {
  const { socket, send, received } = await connected();
  const bodies = Array.from({ length: 200 }, (_, index) => Buffer.alloc(1000, index));
  expect(bodies.map(send)).not.toContain(false);
  socket.end();
  expect((await received).equals(Buffer.concat(bodies))).toBe(true);
});
