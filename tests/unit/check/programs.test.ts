import { describe, expect, test } from 'vitest';
import { claimIn } from '../../../src/workload/client-program.js';
import { exitReasonIn } from '../../../src/workload/program.js';
import { check, History, verdictOf } from './history.js';

const CLIENT = 90;

/** Adds a `client` step called `app`, and returns what its program can do. */
function program(h, args, client = CLIENT) {
  let step = 0;
  h.step(
    { client: { run: ['node', 'app.js'], patience: '1s', ...args }, as: client === CLIENT ? 'app' : 'other' },
    (number) => {
      step = number;
      h.add({ type: 'program', client, step });
    },
  );
  return {
    says: (...lines) =>
      lines.map((line) => h.add({ type: 'claim', client, id: line.split(' ')[0], receipt: line.split(' ')[1] })),
    exits: (how, fields) =>
      h.add({ type: 'exited', client, how, isAsked: false, isDone: false, lastWords: '', ...fields }),
    restarts: () => h.add({ type: 'program', client, step }),
    isAwaited(connections, pass = () => h.wait(1000)) {
      const since = h.now;
      pass();
      h.add({ type: 'awaited', client, since, connections });
    },
  };
}

describe('a count that a program does not report', () => {
  test.each(['confirmed', 'refused', 'returned'])("is not judged: a publisher's %s", (what) => {
    const h = new History({ outcome: { orders: { [what]: 'none' } } });
    program(h, { to: 'orders' }).says('a', 'b');
    const result = h.finish({ orders: ['a', 'b'] });
    expect([verdictOf(result, `${what}:orders`), verdictOf(result, 'lost:orders')]).toEqual(['inconclusive', 'pass']);
  });

  test.each(['redelivered', 'flagged', 'discarded'])("is not judged: a consumer's %s", (what) => {
    const h = new History({ outcome: { orders: { [what]: 'none' } } });
    const ids = h.publish().confirmed(2);
    program(h, { from: 'orders' }).says(...ids);
    const result = h.finish();
    expect([verdictOf(result, `${what}:orders`), verdictOf(result, 'lost:orders')]).toEqual(['inconclusive', 'pass']);
  });
});

describe("a user's publisher", () => {
  test.each([
    ['all it claimed is there', ['a', 'b'], { lost: 0, processed: 2 }, 'pass'],
    ['one is missing', ['a'], { lost: 1 }, 'fail'],
    ['one is there twice', ['a', 'b', 'b'], { lost: 0, duplicated: 1 }, 'pass'],
    ['one that it never claimed is there', ['a', 'b', 'c'], { lost: 0, recovered: 1, unexpected: 0 }, 'pass'],
    ['a stranger stands in for a missing one', ['a', 'c'], { lost: 1, recovered: 1 }, 'fail'],
    ['its messages have no id', ['', ''], { lost: 2 }, 'inconclusive'],
  ])('%s', (_, orders, account, verdict) => {
    const h = new History();
    program(h, { to: 'orders' }).says('a', 'b');
    const result = h.finish({ orders });
    expect(result.queues.orders).toMatchObject({ claimed: 2, ...account });
    expect(result.verdict).toBe(verdict);
  });

  test.each([
    ['duplicated', 'ack'],
    ['discarded', 'reject'],
  ])('deliveries with no id may be %s, whatever the outcome allows to be lost', (what, reply) => {
    const h = new History({ outcome: { orders: { lost: 'any', [what]: 'none' } } });
    program(h, { to: 'orders' }).says('a', 'b');
    h.consume().take(['', '', '', ''], reply);
    const result = h.finish();
    expect([result.verdict, check(result, `${what}:orders`).detail]).toEqual([
      'inconclusive',
      expect.stringContaining('4 deliveries had no message_id'),
    ]);
  });

  test.each([
    ['comes once', ['a', 'b'], 'inconclusive'],
    ['comes twice', ['a', 'a', 'b'], 'pass'],
    ['never comes', ['b'], 'fail'],
  ])('an id that it claims twice, and that %s', (_, orders, verdict) => {
    const h = new History();
    program(h, { to: 'orders', should: 'any' }).says('a', 'b', 'a');
    const result = h.finish({ orders });
    expect(result.verdict).toBe(verdict);
    expect(result.checks.find(({ id }) => id === 'lost:orders').verdict).toBe(verdict);
    expect(result.checks.filter(({ id }) => id === 'client:app:ids').map(({ evidence }) => evidence)).toEqual(
      verdict === 'inconclusive' ? [{ first: [{ id: 'a' }] }] : [],
    );
  });

  test("a delivery that comes before its claim is not taken for another program's dead letter", () => {
    const h = new History({ queues: { other: { deadLetter: 'orders' }, orders: {} } });
    program(h, { to: 'other' }, 91).says('x');
    const app = program(h, { to: 'orders' });
    h.consume().take('a');
    app.says('a');
    expect(h.finish({ other: ['x'] }).queues.orders).toMatchObject({ claimed: 1, processed: 1, lost: 0 });
  });

  test('a lost message is named by its own id', () => {
    const h = new History();
    program(h, { to: 'orders' }).says('order-1', 'order-2');
    expect(check(h.finish({ orders: ['order-1'] }), 'lost:orders').evidence.first).toMatchObject([{ id: 'order-2' }]);
  });

  test('a delivery may come before the claim', () => {
    const h = new History();
    const app = program(h, { to: 'orders' });
    h.consume().take('a');
    app.says('a');
    expect(h.finish().queues.orders).toMatchObject({ claimed: 1, processed: 1, lost: 0, recovered: 0 });
  });

  test('it excuses no stranger in a queue that it does not feed', () => {
    const h = new History({ queues: { orders: {}, other: {} } });
    program(h, { to: 'orders' }).says('a');
    expect(verdictOf(h.finish({ orders: ['a'], other: ['a'] }), 'unexpected')).toBe('fail');
  });

  test('its word does not make a queue available', () => {
    const h = new History();
    const app = program(h, { to: 'orders' });
    h.publish({ via: 'n2' }).stop();
    h.kill('n1');
    expect(h.expect({ available: 'orders', within: '1s' }, () => app.says('a') && h.wait(1100)).verdict).toBe(
      'inconclusive',
    );
  });

  test('its stall is the gap between its claims', () => {
    const h = new History();
    const app = program(h, { to: 'orders' });
    app.says('a');
    h.kill('n1').wait(700);
    app.says('b');
    expect(h.finish({ orders: ['a', 'b'] }).stalls).toContainEqual(
      expect.objectContaining({ via: null, ms: 700, ended: true }),
    );
  });
});

describe("a user's consumer", () => {
  test.each([
    ['processes each once', ['1.0', '1.1'], [], { lost: 0, duplicated: 0 }],
    ['acks one without a word', ['1.0'], [], { lost: 1 }],
    ['leaves one in the queue', ['1.0'], ['1.1'], { lost: 0, processed: 2 }],
    ['processes one twice', ['1.0', '1.1', '1.1'], [], { duplicated: 1 }],
    ['tells one receipt twice', ['1.0 r1', '1.1 r2', '1.1 r2'], [], { duplicated: 0 }],
    ['has two receipts for one', ['1.0 r1', '1.1 r2', '1.1 r3'], [], { duplicated: 1 }],
    ['makes one up', ['1.0', '1.1', '1.4294967296'], [], { unexpected: 1 }],
  ])('that %s', (_, lines, orders, account) => {
    const h = new History();
    h.publish().confirmed(2);
    program(h, { from: 'orders' }).says(...lines);
    expect(h.finish({ orders }).queues.orders).toMatchObject(account);
  });

  test("it is judged against a user's publisher too", () => {
    const h = new History();
    program(h, { to: 'orders' }, 91).says('a', 'b');
    program(h, { from: 'orders' }).says('a');
    expect(h.finish().queues.orders).toMatchObject({ claimed: 2, processed: 1, lost: 1 });
  });
});

test.each([
  ['goes on', 'work', 'pass', /neither crashed nor stalled/, () => {}],
  ['is ended by a step', 'work', 'pass', /before a step ended it/, (app) => app.exits('SIGTERM', { isAsked: true })],
  ['hangs, and speaks as it is ended', 'work', 'fail', /hangs/, (app) => [app.isAwaited(1), app.says('b')]],
  ['finishes', 'work', 'pass', /sent 1 message/, (app) => app.exits('code 0', { isDone: true })],
  ['quits', 'work', 'fail', /without saying "done"/, (app) => app.exits('code 0')],
  ['crashes', 'work', 'fail', /code 1: boom/, (app) => app.exits('code 1', { lastWords: 'boom' })],
  ['crashes and is restarted', 'work', 'fail', /code 1/, (app) => [app.exits('code 1'), app.restarts(), app.says('a')]],
  ['crashes', 'crash', 'pass', /as expected/, (app) => app.exits('code 1')],
  ['goes on', 'crash', 'fail', /should crash/, () => {}],
  ['hangs', 'work', 'fail', /hangs/, (app) => app.isAwaited(1)],
  ['stays away', 'work', 'fail', /never reconnected/, (app) => app.isAwaited(0)],
  ['stays away', 'stall', 'pass', /never reconnected/, (app) => app.isAwaited(0)],
  [
    'is silent while the lab lags',
    'work',
    'inconclusive',
    /did not watch/,
    (app, h) => app.isAwaited(0, () => h.lag(1000)),
  ],
])('a program that %s, and should %s, is a %s', (_, should, verdict, detail, during) => {
  const h = new History();
  const app = program(h, { to: 'orders', should });
  app.says('a');
  during(app, h);
  expect(check(h.finish({ orders: ['a'] }), 'client:app')).toMatchObject({
    verdict,
    detail: expect.stringMatching(detail),
  });
});

test.each([
  ['sent a', 'sent', { id: 'a' }],
  ['sent order 12', 'sent', { id: 'order 12' }],
  ['sent order no 12', 'sent', { id: 'order no 12' }],
  ['\ufeff  sent\ta\r', 'sent', { id: 'a' }],
  ['sent \x1b[33m12\x1b[39m', 'sent', { id: '12' }],
  ['processed a  row-1', 'processed', { id: 'a', receipt: 'row-1' }],
  ['processed a b c', 'processed', { id: 'a b c' }],
  ['processed a', 'sent', undefined],
  ['sentinel a', 'sent', undefined],
  ['sent', 'sent', undefined],
])('the line %j, where "%s" counts, claims %j', (line, verb, claim) => {
  expect(claimIn(line, verb)).toEqual(claim);
});

test('a program that never reports anything is no pass', () => {
  const h = new History();
  const orders = h.publish().confirmed();
  program(h, { from: 'orders' });
  expect(verdictOf(h.finish({ orders }), 'client:app')).toBe('inconclusive');
});

test.each([
  ['reports in time', 'pass', (app, h) => [h.wait(900), app.says('b')]],
  ['reports late', 'fail', (app, h) => [h.wait(1100), app.says('b')]],
  ['reported only before', 'fail', (_, h) => h.wait(1100)],
  ['only repeats an old receipt', 'fail', (app, h) => [app.says('a r1'), h.wait(1100)]],
  ['crashes', 'fail', (app) => app.exits('code 1')],
  ['reports after a lag in the lab', 'inconclusive', (app, h) => [h.lag(1100), app.says('b')]],
])('working, of a program that %s, is a %s', (_, verdict, during) => {
  const h = new History();
  const app = program(h, { to: 'orders' });
  app.says('a r1');
  expect(h.expect({ working: 'app', within: '1s' }, () => during(app, h)).verdict).toBe(verdict);
});

test.each([
  [['Error: no queue', 'at go (a.js:1)', "Emitted 'error' event on Channel instance at:", 'Node.js v20'], 0],
  [['Traceback (most recent call last):', 'raise error', 'amqp.exceptions.NotFound: no queue', 'bye'], 2],
  [['an error came', 'bye'], 0],
  [['hello', 'bye'], 1],
])('the last words of %j are line %i', (lines, index) => {
  expect(exitReasonIn(lines)).toBe(lines[index]);
});
