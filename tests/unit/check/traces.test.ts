// Both histories are rehearsals of a plan on RabbitMQ 3.13.7.
import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Judge } from '../../../src/check/judge.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { packedFile } from './recorded.js';

const linesOf = (name) =>
  brotliDecompressSync(readFileSync(packedFile(name)))
    .toString()
    .trim()
    .split('\n');

/** `edit` gives the events that stand for each one. */
function checksOf(lines, kind, edit = (event) => event) {
  const judge = new Judge();
  for (const event of lines.flatMap((line) => edit(JSON.parse(line)))) judge.take(event);
  return judge.result('').checks.filter(({ id }) => id.endsWith(`:${kind}`));
}

test('the move of the last release loses what waits in a delay queue', () => {
  const [held, ...later] = checksOf(linesOf('released-plan-loses-delayed'), 'trace');
  expect(held).toMatchObject({ verdict: 'fail', evidence: { lost: 6 } });
  expect(held.evidence.differences).toContain(
    '3 tracers sent to later with the key "order.tracer" did not reach work as a dead letter of wait',
  );
  expect(later.map(({ verdict }) => verdict)).toEqual(['pass', 'pass']);
});

// After a sound move, a stage clears a shovel, declares a queue anew, and shovels three queues into themselves.
const MISTAKES = linesOf('plan-with-mistakes');
const isSound = ({ verdict }) => verdict === 'pass';

test.each([
  ['a replaced key', /reached Ledger with the routing key "Ledger" in place of "book"/],
  ['a changed property', /reached Plain with the property appId "other"/],
  ['an added header', /reached Plain .* the header x-shovelled/],
  ['a changed order', /^1 tracer .* reached unrouted after one that was sent later/],
  ['a lost binding', /to byhead .* did not reach pdf/],
  ['a shovel that stays away', /to the name outbox did not reach archive/],
])('%s fails a trace', (_, difference) => {
  const failed = checksOf(MISTAKES, 'trace').filter(({ verdict }) => verdict === 'fail');
  expect(failed.flatMap(({ evidence }) => evidence.differences)).toContainEqual(expect.stringMatching(difference));
});

test('a refused declaration fails, unless it is for a queue whose node is down', () => {
  const [refused] = checksOf(MISTAKES, 'declare').filter((check) => !isSound(check));
  expect(refused).toMatchObject({ verdict: 'fail', evidence: { queues: ['pdf'] } });
  const down = (event) => (event.type === 'undeclared' ? { ...event, reason: 'NOT_FOUND - home node is down' } : event);
  expect(checksOf(MISTAKES, 'declare', down).find(({ id }) => id === refused.id).verdict).toBe('inconclusive');
});

const events = MISTAKES.map((line) => JSON.parse(line));
/** The step of the tracers that waited through the sound move. */
const held = events[0].scenario.steps.findIndex(({ trace }) => trace?.like) + 1;
const victim = events.find(({ type, step, from }) => type === 'traced' && step === held && from === 'again');
const isVictim = ({ type, step, n, queue, from }) =>
  type === 'traced' && step === held && n === victim.n && queue === victim.queue && from === victim.from;
const heldCheck = (change, others = (event) => event) =>
  checksOf(MISTAKES, 'trace', (event) => (isVictim(event) ? change(event) : others(event)))[0];

test.each([
  ['it is as it was', (event) => event, 'pass'],
  ['it comes twice', (event) => [event, event], 'pass'],
  [
    'its deliveries are counted',
    (event) => ({ ...event, headers: { ...event.headers, 'x-delivery-count': 2 } }),
    'pass',
  ],
  ['it lacks a header', ({ headers: { 'x-tracer': _, ...headers }, ...event }) => ({ ...event, headers }), 'fail'],
  ['it is transient', (event) => ({ ...event, properties: { ...event.properties, durable: false } }), 'fail'],
  ['its body differs', (event) => ({ ...event, sum: event.sum + 1 }), 'fail'],
  ['a copy goes elsewhere', (event) => [event, { ...event, queue: 'Plain' }], 'fail'],
  ['it is missing', () => [], 'fail'],
])('one dead letter decides a trace: %s', (_, change, verdict) => {
  expect(heldCheck(change).verdict).toBe(verdict);
});

test('a missing tracer that was never confirmed is no loss, and no pass', () => {
  const refused = (event) =>
    event.type === 'tracers' && event.step === held ? { ...event, unconfirmed: [victim.n] } : event;
  expect(heldCheck(() => [], refused)).toMatchObject({ verdict: 'inconclusive', evidence: { lost: 0 } });
});

test('traces in which nothing arrived do not pass', () => {
  const checks = checksOf(MISTAKES, 'trace', (event) => (event.type === 'traced' ? [] : event));
  expect(new Set(checks.map(({ verdict }) => verdict))).toEqual(new Set(['inconclusive']));
});

test.each([
  ['trace: { like: nothing }', /unknown "trace" step/],
  ['trace: { routes: [{ routingKey: q }], compare: other }', /unknown queue/],
  ['consume: { from: q, declare: { other: {} } }', /"other" is not in "from"/],
  ['consume: { from: q, declare: true, protocol: amqp10 }', /only AMQP 0-9-1 declares/],
])('a scenario cannot have %s', (step, message) => {
  expect(() => parseScenario(`queues: { q: {} }\nsteps:\n  - ${step}\n`, 's.yaml')).toThrow(message);
});
