import { longestStall } from './service.js';

/** An `outcome` for most of the queues. About two in three of its expectations are true. */
export function drawOutcome(dice, run, { accounts }) {
  const near = (count) =>
    dice.pick([count, count, count, count > 0 ? 'some' : 'none', 'none', 'some', count + 1, Math.max(0, count - 1)]);
  const outcome = {};
  for (const [label, account] of Object.entries(accounts)) {
    const { isDeleted } = run.broker.queues.get(label);
    if (dice.chance(account.claimed + account.strayed > 0 ? 0.25 : 0.95)) continue;
    const expected = {};
    if (dice.chance(isDeleted ? 0.8 : 0.03)) expected.queue = 'gone';
    if (dice.chance(0.8)) expected.lost = dice.chance(0.1) ? 'all' : near(account.lost);
    for (const key of ['confirmed', 'discarded', 'duplicated'])
      if (dice.chance(0.3)) expected[key] = near(account[key]);
    const stall = longestStall(run, label);
    if (stall && dice.chance(0.6)) {
      const limit = dice.pick([stall.least * 0.6, stall.most * 1.5, stall.most + 1000, 1000]);
      expected.maxStall = `${Math.max(500, Math.round(limit))}ms`;
    }
    outcome[label] = expected;
  }
  return outcome;
}
