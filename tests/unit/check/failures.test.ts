import { describe, expect, test } from 'vitest';
import { History, verdictOf } from './history.js';

const history = () => new History({ outcome: { orders: { queue: 'any' } } });

describe('refused', () => {
  test.each([
    ['INTERNAL_ERROR - no\n  members', 'pass'],
    ['NOT_FOUND - no queue', 'fail'],
    [undefined, 'fail'],
  ])('a delete that is answered with %j is a %s', (error, verdict) => {
    const h = history();
    h.step({ delete: 'orders', refused: 'no members' }, (step) => error && h.add({ type: 'refusal', step, error }));
    expect(h.finish().verdict).toBe(verdict);
  });

  test.each([
    [[69, 69], 'pass'],
    [[69, 0], 'fail'],
  ])('a ctl that exits with %j on two nodes is a %s', (codes, verdict) => {
    const h = history();
    h.step({ ctl: { node: ['n1', 'n2'], run: ['rabbitmqctl', 'reset'] }, refused: 'stop_app' }, (step) => {
      for (const [at, exitCode] of codes.entries())
        h.add({ type: 'ctl', step, node: `n${at + 1}`, exitCode, output: 'run stop_app' });
    });
    expect(h.finish().verdict).toBe(verdict);
  });

  test('a step that got no answer was not refused', () => {
    expect(verdictOf(history().abandon({ delete: 'orders', refused: 'x' }).finish(), 'step-1:refused')).toBe(
      'inconclusive',
    );
  });
});

test.each([
  [true, 'pass'],
  [undefined, 'inconclusive'],
])('a run whose tool fails, with mayFail %j, is a %s', (mayFail, verdict) => {
  const h = history();
  h.step({ ctl: { node: 'n1', run: ['rabbitmqctl', 'reset'], mayFail } }, (step) =>
    h.add({ type: 'ctl', step, node: 'n1', exitCode: 69, output: 'run stop_app' }),
  );
  expect(verdictOf(h.finish(), 'run')).toBe(verdict);
});

describe('bootFails', () => {
  const crash = (node, reason = 'timeout_waiting_for_tables') => ({ type: 'crashed', node, reason, foreseen: true });
  const later = (output) => ({ ...crash('n2', 'Timeout contacting cluster nodes'), output });

  test.each([
    ['both give up', [crash('n1'), crash('n2')], 'pass'],
    ['one boots', [crash('n1'), { type: 'booted', node: 'n2' }], 'fail'],
    ['one dies of something else', [crash('n1'), crash('n2', 'it ran out of memory')], 'fail'],
    ['one names the error only further on', [crash('n1'), later('{timeout_waiting_for_tables,[]}')], 'pass'],
    ['one prints another error further on', [crash('n1'), later('{enospc,[]}')], 'fail'],
    ['one hangs', [crash('n1')], 'inconclusive'],
  ])('of two nodes, %s', (_, events, verdict) => {
    const h = history().kill(['n1', 'n2']);
    const nodes = ['n1', 'n2'];
    h.step({ start: nodes, bootFails: 'waiting_for_tables' }, (step) => {
      h.add({ type: 'begin', step, fault: 'start', nodes }).add({
        type: 'effect',
        step,
        fault: 'start',
        nodes,
        proof: '',
      });
      for (const event of events) h.add(event);
    });
    expect(h.finish().verdict).toBe(verdict);
  });
});

test.each([
  ['runs out of memory', ['it ran out of memory'], 'pass'],
  ['dies of something else', ['it was killed from outside the lab'], 'fail'],
  ['lives on', [], 'fail'],
])('a broker that is to crash %s', (_, reasons, verdict) => {
  const h = history();
  h.step({ sleep: '1s', crashes: 'out of memory' }, () => {
    for (const reason of reasons) h.add({ type: 'crashed', node: 'n1', reason, foreseen: true });
  });
  expect(verdictOf(h.finish(), 'step-1:crashes')).toBe(verdict);
});

describe('closed', () => {
  const TIMEOUT = { node: 'n1', reason: 'PRECONDITION_FAILED - delivery acknowledgement timed out', closed: 'channel' };
  const it = { closed: 'slow', with: 'timed out', within: '1s' };

  test.each([
    ['the broker closes its channel so', ({ slow }) => slow.add('disconnected', TIMEOUT), 'pass'],
    [
      'it is closed for another reason',
      ({ slow }) => slow.add('disconnected', { ...TIMEOUT, reason: 'NOT_FOUND - ' }),
      'fail',
    ],
    ['the connection just breaks', ({ slow }) => slow.add('disconnected', { node: 'n1', reason: 'timed out' }), 'fail'],
    ["it is another client's", ({ other }) => other.add('disconnected', TIMEOUT), 'fail'],
    ['it comes too late', ({ h, slow }) => h.wait(1100) && slow.add('disconnected', TIMEOUT), 'fail'],
  ])('%s', (_, during, verdict) => {
    const h = history();
    const clients = { h, slow: h.consume('orders', 'n1', 'slow'), other: h.consume() };
    const watch = () => {
      during(clients);
      h.wait(1100);
    };
    expect(h.expect(it, watch).verdict).toBe(verdict);
  });

  test('a closing from before the latest change does not count', () => {
    const h = history();
    h.consume('orders', 'n1', 'slow').add('disconnected', TIMEOUT);
    expect(h.ctl().expect(it, () => h.wait(1100)).verdict).toBe('fail');
  });
});
