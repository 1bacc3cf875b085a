import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { scratch } from '../scratch.js';

/** A socket that gives every request the same answer: a line of JSON for each of `replies`. */
export async function mockEngine(...replies) {
  const path = join(scratch(), 'engine.sock');
  const server = createServer((request, response) => {
    request.resume().on('end', () => response.end(replies.map((reply) => `${JSON.stringify(reply)}\n`).join('')));
  }).listen(path);
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return { host: `unix://${path}`, source: 'a test' };
}
