import { expect, test } from 'vitest';
import { History, verdictOf } from './history.js';
import { state } from './states.js';

function racing(byChance, error) {
  const h = new History({
    bug: { seenOn: ['4.2.5'], byChance },
    health: [{ id: 'member-left-over', queue: 'orders' }],
    outcome: { orders: { queue: 'gone', lost: 'none' } },
  });
  const orders = h.publish().confirmed(2);
  h.step({ declare: { queue: 'orders' }, refused: 'cluster_not_formed' }, (step) => {
    if (error) h.add({ type: 'refusal', step, error });
  });
  return { h, orders };
}

test.each([
  [true, 'inconclusive'],
  [undefined, 'fail'],
])('with byChance: %s, a run without the bug gets: %s', (byChance, verdict) => {
  const { h, orders } = racing(byChance);
  const result = h.finish({ orders });
  expect(result.verdict).toBe(verdict);
  for (const id of ['step-2:refused', 'queue:orders', 'health']) expect(verdictOf(result, id)).toBe(verdict);
});

test('chance excuses no loss, no other refusal and no other finding', () => {
  expect(verdictOf(racing(true).h.finish(), 'lost:orders')).toBe('fail');
  expect(verdictOf(racing(true, 'ACCESS_REFUSED').h.finish(), 'step-2:refused')).toBe('fail');
  const { h, orders } = racing(true);
  h.becomes(state({ leftovers: [{ node: 'n1', kind: 'quorum', process: '%2F_other' }] })).examinesMs = 130_000;
  expect(verdictOf(h.finish({ orders }), 'health')).toBe('fail');
});
