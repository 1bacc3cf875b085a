import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { scratch } from '../scratch.js';

/** A socket on which `answer` gets each request's URL, and its response. */
export async function engineAnswering(answer) {
  const path = join(scratch(), 'engine.sock');
  const server = createServer((request, response) => {
    request.resume().on('end', () => answer(new URL(request.url, 'http://engine'), response, request.method));
  }).listen(path);
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return { host: `unix://${path}`, source: 'a test' };
}

/** A socket that gives every request the same answer: a line of JSON for each of `replies`. */
export function mockEngine(...replies) {
  return engineAnswering((_, response) => response.end(replies.map((reply) => `${JSON.stringify(reply)}\n`).join('')));
}
