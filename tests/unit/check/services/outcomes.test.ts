// Services whose healthy work is mixed, each with a defect that only changes the mix, and with none.
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { History } from '../history.js';
import { called, range, Service } from './service.js';

const doubtOf = ({ checks }) => checks.find(({ id }) => id === 'service:shop:doubts')?.detail;
const isDuring = (n) => n >= 60 && n < 90;
/** A throw of a die that is the same in each run. */
const die = (n, sides) => createHash('md5').update(String(n)).digest().readUInt32BE(0) % sides;

/** It is fed 150 messages, of which the 60th to the 65th are redelivered. `way` gives a letter for each message's queue, and ! for a reject. */
function relay(way, args = {}) {
  const isRedelivered = (n) => n >= 60 && n < 66;
  const ways = range(0, 150).map((n) => way(n, isRedelivered(n)));
  // A queue that gets no message would make the run inconclusive.
  const used = [...new Set(ways.join(''))].map((letter) => (letter === '!' ? 'dead' : letter));
  const others = Object.fromEntries(used.map((queue) => [queue, {}]));
  const history = new History({ queues: { orders: others.dead ? { deadLetter: 'dead' } : {}, ...others } });
  const feed = history.publish({ to: 'orders' });
  const service = new Service(history, { to: undefined, from: 'orders', ...args }).subscribe();
  const found = Object.fromEntries(used.map((queue) => [queue, []]));
  for (const [n, letters] of ways.entries()) {
    if (n === 60) history.kill('n1');
    if (n === 90) history.fault('start', 'n1');
    const [[id], redelivered] = [feed.confirmed(), isRedelivered(n)];
    for (const [index, routingKey] of [...letters.replace('!', '')].entries()) {
      service.publish(`${id}-${index}`, 'confirmed', { routingKey, fed: [id], sum: index });
      found[routingKey].push(`${id}-${index}`);
    }
    if (letters.includes('!')) found.dead.push(id);
    service.take(id, letters.includes('!') ? 'reject' : 'ack', { redelivered });
    history.wait(50);
  }
  return service.finish([], found);
}

const MIXES = {
  'takes turns': (n) => 'ab'[n % 2],
  'rejects some': (n) => (die(n, 8) === 0 ? '!' : 'a'),
  'parks some': (n) => (die(n, 8) === 0 ? 'c' : ''),
  'passes a pair on for some': (n) => (die(n, 3) === 0 ? 'ab' : ''),
  'passes most on': (n) => (die(n, 5) === 0 ? '' : 'a'),
  'fans out': (n) => ['a', 'b', 'a', 'b', 'a', 'b', 'a', 'ab'][die(n, 8)],
  'sends up to three': (n) => 'a'.repeat(1 + die(n, 3)),
};

test.each(Object.keys(MIXES))('a relay that %s throughout passes', (mix) => {
  const result = relay(MIXES[mix]);
  expect([result.verdict, result.checks.filter(({ verdict }) => verdict !== 'pass')]).toEqual(['pass', []]);
});

test.each([
  [
    'takes turns',
    'gives a redelivery to both',
    (n) => n === 61 && 'ab',
    /1 message to a and 1 message to b.*--idempotent a,b/,
  ],
  [
    'rejects some',
    'rejects all during the fault',
    (n) => isDuring(n) && '!',
    /rejected 3\d .* in a row.*--expendable orders/,
  ],
  ['rejects some', 'rejects each redelivery', (_, again) => again && '!', /rejected \d .*--expendable orders/],
  [
    'rejects some',
    'rejects half during the fault',
    (n) => isDuring(n) && n % 3 > 0 && '!',
    /rejected.*--expendable orders/,
  ],
  ['rejects some', 'rejects one that it has passed on', (n) => n === 70 && 'a!', /after a message to a/],
  ['rejects some', 'stops checking its input', (n) => n >= 60 && 'a', /with no reject/],
  ['parks some', 'parks all during the fault', (n) => isDuring(n) && 'c', /sent c 1 message or more.*--expendable c/],
  ['parks some', 'parks more ever after', (n) => n >= 90 && n % 3 > 0 && 'c', /sent c 1 message or more/],
  ['passes a pair on for some', 'sends half a pair', (n) => n === 70 && 'a', /only 1 message to a.*--expendable b,/],
  ['passes a pair on for some', 'passes all on during the fault', (n) => isDuring(n) && 'ab', /in a row/],
  ['passes most on', 'takes a redelivery for done', (_, again) => again && '', /sent a nothing.*--expendable a/],
  ['fans out', 'gives each redelivery to both', (_, again) => again && 'ab', /2 queues or more.*--idempotent/],
  ['sends up to three', 'sends only the first during the fault', (n) => isDuring(n) && 'a', /fewer than 2 messages/],
  [
    'sends up to three',
    'never sends a third again',
    (n) => n >= 60 && die(n, 3) === 2 && 'aa',
    /fewer than 3 messages/,
  ],
])('a relay that %s, and %s, is in doubt', (mix, _, defect, doubt) => {
  const result = relay((n, again) => (defect(n, again) === false ? MIXES[mix](n) : defect(n, again)));
  expect([result.verdict, doubtOf(result)]).toEqual(['inconclusive', expect.stringMatching(doubt)]);
});

test('work that reached two queues is settled only as a repeat', () => {
  const verdictWith = (key) => relay((n) => (n === 61 ? 'ab' : 'ab'[n % 2]), { [key]: ['a', 'b'] }).verdict;
  expect(['expendable', 'idempotent'].map(verdictWith)).toEqual(['inconclusive', 'pass']);
});

test('of the work that led to no message, only what the usual share does not explain is counted', () => {
  const { checks } = relay((n) => (n % 2 === 0 && !isDuring(n) ? 'a' : ''));
  expect(checks.find(({ id }) => id === 'service:shop:relay').detail).toMatch(/About 1[456] acked messages/);
});

test('an order that lacks a parcel has lost a message, and has not changed its shape', () => {
  const result = called({}, (n, service) => {
    const of = 1 + (n % 3);
    return range(0, n === 70 ? 1 : of).map((parcel) => ({ sum: parcel, shape: service.shape({ parcel, of }) }));
  });
  expect(doubtOf(result)).toMatch(/only some of the messages .* in 1 case.*--expendable orders/);
  expect(result.services.shop.findings).toEqual([]);
});

/** `countAt` gives the messages of each tenth of a second. There is a fault at 10 s, and another from 25 s to 45 s. */
function timers(countAt, args = {}) {
  const history = new History();
  const service = new Service(history, args);
  const ids = range(0, 600).flatMap((n) => {
    if (n === 100 || n === 250) history.kill('n1');
    if (n === 110 || n === 450) history.fault('start', 'n1');
    const sent = range(0, Number(countAt(n))).map((index) => `${n}-${index}`);
    for (const [index, id] of sent.entries()) service.publish(id, 'confirmed', { sum: 1000 * n + index });
    history.wait(100);
    return sent;
  });
  return service.finish(ids);
}

const waiting = (n) => (n >= 250 && n < 450 ? 0 : n === 450 ? 201 : 1);

test.each([
  ['keeps its pace', (n) => n % 10 === 0, undefined],
  ['makes up for a long fault', waiting, undefined],
  ['is started again by a fault', (n) => n % 10 === 0 || (n > 110 && n % 10 === 3), 'idempotent'],
  ['goes back to an old cursor', (n) => (n >= 100 && n < 110 ? 0 : n === 110 ? 30 : 1), 'idempotent'],
  ['is one of two, and stops', (n) => n % 10 === 0 || (n < 100 && n % 10 === 1), 'expendable'],
  ['drops the turns of a short fault only', (n) => (n >= 100 && n < 110 ? 0 : waiting(n)), 'expendable'],
])('a timer that %s', (_, countAt, key) => {
  const result = timers(countAt);
  const keys = doubtOf(result)?.match(/(?<=--)(expendable|idempotent)/g);
  expect([result.verdict, keys]).toEqual(key ? ['inconclusive', [key]] : ['pass', undefined]);
});
