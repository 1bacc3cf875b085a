import { describe, expect, test } from 'vitest';
import { judgeReads, StreamReads } from '../../../src/check/stream-reads.js';
import { readsOf } from '../../../src/check/stream-sources.js';
import { judgeRun } from '../../../src/store/saved.js';
import { scratch } from '../scratch.js';
import { check, History } from './history.js';
import { unpack } from './recorded.js';

/** Five messages, of which the one numbered 3 was never confirmed. */
function verdictOf(read, what, expected, start = {}) {
  const [reads, consumer] = [new StreamReads(), { step: 1, ...start }];
  const publishLog = { sentLength: 5, isClaimed: (seq) => seq !== 3, sentAt: (seq) => seq, wasRetried: () => false };
  for (const seq of read) reads.take(consumer, publishLog, seq);
  const counts = reads.count(
    [consumer, { step: null }],
    [{ publishLog, isDirect: true, arrivedBy: (seq) => seq + 0.5 }],
  );
  return judgeReads('events', what, expected, { counts, asWritten: true }).verdict;
}

test.each([
  [[0, 1, 2, 4], 'skipped', 'none', 'pass'],
  [[2, 4], 'skipped', 'none', 'fail'],
  [[0, 2, 4], 'skipped', 'none', 'fail'],
  [[0, 4], 'skipped', 2, 'pass'],
  [[0, 1, 2, 4], 'skipped', 'some', 'fail'],
  [[0, 1], 'skipped', 'none', 'inconclusive'],
  [[], 'skipped', 'none', 'inconclusive'],
  [[0, 1, 1, 2, 4], 'reread', 'none', 'fail'],
  [[0, 1, 1], 'reread', 'some', 'pass'],
  [[0, 1], 'reread', 'none', 'inconclusive'],
])('after reading %j, "%s: %s" is %s', (read, what, expected, verdict) => {
  expect(verdictOf(read, what, expected)).toBe(verdict);
});

test.each([
  [1.5, 'pass'],
  [0.5, 'fail'],
])('a consumer that asked at %d for the next message, and first got the third, gives %s', (subscribedAt, verdict) => {
  expect(verdictOf([2, 4], 'skipped', 'none', { start: 'next', subscribedAt })).toBe(verdict);
});

test('a consumer with an offset of its own is owed nothing before its first message', () => {
  expect(verdictOf([2, 4], 'skipped', 'none', { start: 2, subscribedAt: -1 })).toBe('pass');
});

test.each([
  ['first', 'fail', 3, false],
  [0, 'fail', 3, false],
  [3, 'pass', 0, true],
])(
  'from the offset %s, missing a whole publish step that retention removed is a %s',
  (offset, verdict, skipped, isNamed) => {
    const h = new History({ queues: { log: { type: 'stream' } }, outcome: { log: { lost: 'any', skipped: 'none' } } });
    h.publish({ to: 'log' }).confirmed(3);
    const later = h.wait(10).publish({ to: 'log' }).confirmed(2);
    h.wait(10)
      .consume('log', 'n1', undefined, { arguments: { 'x-stream-offset': offset } })
      .take(later);
    const result = h.finish({ log: later });
    expect(check(result, 'skipped:log')).toMatchObject({ verdict, evidence: { skipped, unread: 0 } });
    expect(result.notJudged.some(({ why }) => why.includes('x-stream-offset'))).toBe(isNamed);
  },
);

describe('messages that come by another queue', () => {
  const NEXT = { arguments: { 'x-stream-offset': 'next' } };
  function start(work = {}) {
    const queues = { work: { deadLetter: 'log', ...work }, log: { type: 'stream' } };
    const h = new History({ queues, outcome: { log: { skipped: 'none', reread: 'none' } } });
    return { h, ids: h.publish({ to: 'work' }).confirmed(3) };
  }
  const expiring = () => start({ arguments: { 'x-message-ttl': 1 } });

  test.each([
    [[2, 0, 1], 'pass', { skipped: 0, unread: 0 }],
    [[0, 1], 'fail', { skipped: 1, unread: 0 }],
    [[2], 'inconclusive', { skipped: 0, unread: 2 }],
  ])('lie in the order of their rejects: reading %j of [2, 0, 1] is a %s', (read, verdict, evidence) => {
    const { h, ids } = start();
    const rejected = [2, 0, 1].map((seq) => ids[seq]);
    h.consume('work').take(rejected, 'reject');
    h.consume('log').take(read.map((seq) => ids[seq]));
    expect(check(h.finish({ log: rejected }), 'skipped:log')).toMatchObject({ verdict, evidence });
  });

  test('are not owed if they never came', () => {
    const { h, ids } = start();
    const worker = h.consume('work');
    worker.take(ids.slice(0, 2));
    worker.take(ids[2], 'reject');
    h.consume('log').take(ids[2]);
    expect(h.finish({ log: [ids[2]] }).verdict).toBe('pass');
  });

  test.each([
    ['before', 'pass'],
    ['after', 'fail'],
  ])('rejected %s a consumer asked for the next, and never read by it, are a %s', (when, verdict) => {
    const { h, ids } = start();
    const reject = () => h.wait(10).consume('work').take(ids, 'reject');
    if (when === 'before') reject();
    const reader = h.wait(10).consume('log', 'n1', undefined, NEXT);
    if (when === 'after') reject();
    const direct = h.publish({ to: 'log' }).confirmed();
    reader.take(direct);
    expect(check(h.finish({ log: [...ids, ...direct] }), 'skipped:log').verdict).toBe(verdict);
  });

  test.each([
    [false, 'pass'],
    [true, 'inconclusive'],
  ])('that expired unseen, before the first that a consumer got (it was away: %s), are %s', (wasAway, verdict) => {
    const { h, ids } = expiring();
    const reader = h.consume('log', 'n1', undefined, NEXT);
    if (wasAway) reader.disconnect();
    reader.take(ids[2]);
    expect(check(h.finish({ log: ids }), 'skipped:log').verdict).toBe(verdict);
  });

  test('are not all known without the final drain', () => {
    const { h, ids } = expiring();
    h.consume('log').take([ids[0], ids[2]]);
    expect(check(h.finish({ log: 'unreadable' }), 'skipped:log').verdict).toBe('inconclusive');
  });
});

describe('on a real broker', () => {
  const judged = (name, observer) => judgeRun(unpack(name, scratch()), observer);

  test('five dead letters are read again after a disconnect', async () => {
    expect(check(await judged('reread-dead-letters'), 'reread:log').evidence).toMatchObject({ read: 8, reread: 5 });
  });

  // Seven come by each way. One consumer reads two and is ended, and each other reads all seven twice.
  test('rejected, expired, shovelled and routed messages all count', async () => {
    const result = await judged('four-ways-into-streams');
    for (const [queue, others] of Object.entries({ rejected: 2, expired: 1, shovelled: 1, routed: 1 })) {
      const counts = { read: 2 + 7 * others, reread: 7 * others, skipped: 0, unread: 5, unsure: 0 };
      expect(check(result, `reread:${queue}`).evidence).toEqual(counts);
    }
  });

  test('a client of the stream protocol reads five dead letters', async () => {
    const records = new Set();
    await judged('stream-reads-dead-letter', {
      event(_, record) {
        records.add(record);
      },
      missing() {},
    });
    expect(readsOf([...records][0], 'log')).toMatchObject({ read: 5, reread: 0, unread: 0 });
  });
});
