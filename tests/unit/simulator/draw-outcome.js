import { longestStall } from './service.js';

/** An `outcome` for most of the queues. About two in three of its expectations are true. */
export function drawOutcome(dice, run, { accounts }) {
  const near = (count) =>
    dice.pick([count, count, count, count > 0 ? 'some' : 'none', 'none', 'some', count + 1, Math.max(0, count - 1)]);
  const outcome = {};
  for (const [label, account] of Object.entries(accounts)) {
    const { isDeleted } = run.broker.queues.get(label);
    // As the manual advises, a queue that gets no messages is mostly let off.
    if (account.claimed + account.strayed === 0 && dice.chance(0.9)) outcome[label] = { lost: 'any' };
    if (outcome[label] || dice.chance(0.25)) continue;
    const expected = {};
    if (dice.chance(isDeleted ? 0.8 : 0.03)) expected.queue = 'gone';
    if (dice.chance(0.8)) expected.lost = dice.chance(0.1) ? 'all' : near(account.lost);
    for (const key of [
      'discarded',
      'duplicated',
      'recovered',
      ...(account.attempted > 0 ? ['confirmed', 'refused'] : []),
    ])
      if (dice.chance(0.3)) expected[key] = near(account[key]);
    const stall = longestStall(run, label);
    const isSteady = run.publishers.some(({ everyMs, destination }) => everyMs && destination.queues.includes(label));
    if (stall && dice.chance(isSteady ? 0.8 : 0.1)) {
      const limit = dice.pick([stall.least * 0.6, stall.most * 1.5, stall.most + 1000, 1000]);
      expected.maxStall = `${Math.max(500, Math.round(limit))}ms`;
    }
    outcome[label] = expected;
  }
  return outcome;
}
