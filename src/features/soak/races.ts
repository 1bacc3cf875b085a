// What goes on in the background of a fault. It begins before the fault, and ends after the repair.
import { type Occasion, OWN_VHOST, type PlannedAction, pick, type SoakStep } from './action.js';

function throughout(name: string, steps: readonly SoakStep[]): Pick<PlannedAction, 'before' | 'during' | 'after'> {
  const names = steps.map((_, index) => `${name}-${index + 1}`);
  return {
    before: [...steps.map((step, index) => ({ ...(step as object), as: names[index] })), { sleep: '2s' }],
    during: [],
    after: names.map((each) => ({ end: each })),
  };
}

/** Declarations race with deletions through every node. The queues get no messages, so a deletion excuses no loss. */
export function churn({ number, random }: Occasion): PlannedAction {
  const type = pick(['quorum', 'quorum', 'classic', 'stream'], random);
  const [queue, exchange] = [`churn-${type}`, 'churn'];
  const hasBindings = random(0, 1) === 0;
  const requests = [
    { declare: { queue, via: 'any' } },
    { delete: { queue, via: 'any' } },
    ...(hasBindings ? [{ declare: { exchange } }, { delete: { exchange } }, { bind: { exchange, queue } }] : []),
  ];
  return {
    overhead: 6,
    head: {
      queues: { [queue]: { type, vhost: OWN_VHOST, atStart: false } },
      outcome: { [queue]: { queue: 'any' } },
      ...(hasBindings && { exchanges: { [exchange]: { vhost: OWN_VHOST } } }),
    },
    ...throughout(
      `churn-${number}`,
      requests.map((request) => ({ ...request, background: { every: `${random(2, 9) * 100}ms` } })),
    ),
  };
}

/** The fault comes while leaders are being moved. */
export function rebalance({ number, spared, random }: Occasion): PlannedAction {
  const run = ['rabbitmq-queues', 'rebalance', pick(['quorum', 'all'], random)];
  return {
    overhead: 4,
    ...throughout(`rebalance-${number}`, [{ ctl: { node: spared, run }, background: { every: '3s' } }]),
  };
}

/** A message that is held keeps its part of the log alive, which is what a major compaction needs. */
export function consumers({ number, consumed, random }: Occasion): PlannedAction {
  const habit = pick(
    [{ hold: 1 }, { hold: 1, stayAfterCancel: true }, { ackAfter: `${random(1, 9) * 100}ms` }],
    random,
  );
  const own = `replies-${number}`;
  if (consumed.length > 0 && random(1, 4) > 1)
    return { overhead: 2, ...throughout(`consumer-${number}`, [{ consume: { from: consumed, ...habit } }]) };
  return {
    overhead: 2,
    head: {
      queues: { [own]: { type: 'classic', exclusive: true, vhost: OWN_VHOST } },
      outcome: { [own]: { queue: 'gone', lost: 'any' } },
    },
    ...throughout(`consumer-${number}`, [{ consume: { from: own, via: 'any' } }]),
  };
}
