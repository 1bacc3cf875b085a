import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readLike } from '../../../../src/definitions/like.js';
import { trafficLike } from '../../../../src/features/soak/traffic.js';
import { QUORUM, queue, STREAM } from '../../definitions/definitions.js';
import { scratch } from '../../scratch.js';

function trafficOf(queues, ms = 60_000) {
  const file = join(scratch(), 'definitions.json');
  writeFileSync(file, JSON.stringify({ queues }));
  return trafficLike(readLike([file], {}), ms);
}

test("a soak uses one of each kind of a team's queues, declared as they are, and reads those that it can without harm", () => {
  const brittle = { 'x-delivery-limit': 2 };
  const queues = [
    queue('a', { ...QUORUM, ...brittle }),
    queue('b', QUORUM),
    queue('c', { 'x-own': 1 }),
    queue('s', STREAM),
  ];
  expect(trafficOf(queues)).toEqual({
    queues: {
      a: { type: 'quorum', arguments: brittle },
      c: { type: 'classic' },
      s: { type: 'stream' },
    },
    consumed: ['c'],
  });
});

test('a soak leaves alone the queues that would drop its messages with no fault', () => {
  const hour = [queue('hour', { 'x-message-ttl': 3_600_000 })];
  const unfit = [
    queue('a', { 'x-max-length': 100 }),
    queue('b', {}, { durable: false }),
    queue('c', {}, { auto_delete: true }),
  ];
  expect(Object.keys(trafficOf([...unfit, ...hour]).queues)).toEqual(['hour']);
  expect(trafficOf([...unfit, ...hour], 3_600_000)).toBeUndefined();
});
