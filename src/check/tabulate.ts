import { type Entry, total } from './accounts.js';
import type { Losses } from './losses/losses.js';
import { stateOf, uncounted } from './outcomes.js';
import type { RunRecord } from './record.js';
import type { Account, DeclaredQueue, Result, Traffic } from './result.js';

type Tables = Pick<Result, 'queues' | 'recovery' | 'traffic'> & { declared: Record<string, DeclaredQueue> };

/** The figures of a result, queue by queue. */
export function tabulate(
  record: RunRecord | undefined,
  entries: ReadonlyMap<string, readonly Entry[]>,
  losses: Losses | undefined,
): Tables {
  const traffic: Traffic[] = [];
  const tables: Tables = { queues: {}, recovery: {}, traffic, declared: {} };
  if (!record || !losses) return tables;

  for (const { label, key, type, durable } of record.labels.queues) {
    const facts = record.queue(label);
    const own = entries.get(label) ?? [];
    const accountOf = (some: readonly Entry[]): Account => {
      const account = total(some);
      const isKnown =
        some.every(({ unsure }) => unsure !== 'all') && uncounted(record, label, account.lost) === undefined;
      return isKnown ? account : { ...account, lost: null };
    };
    const account = accountOf(own);
    tables.queues[label] = {
      state: stateOf(record, label, total(own).lost),
      ...account,
      unexpected: facts.deliveryLog.unexpected.count,
      losses: account.lost === null ? [] : losses.of(label),
    };
    tables.recovery[label] = facts.recovery.figures(record.timeline);
    const { members = [], leader = null } = facts.declared ?? {};
    tables.declared[label] = { key, type, durable, members, leader };

    for (const step of new Set(own.map(({ publishLog }) => publishLog.step))) {
      const { persistent, size, rate } = step.args;
      const confirms = own.some(({ publishLog }) => publishLog.step === step && publishLog.asksForConfirms);
      traffic.push({
        step: step.number,
        name: step.as ?? null,
        queue: label,
        isProgram: record.steps[step.number - 1]?.verb !== 'publish',
        persistent,
        confirms,
        size,
        account: accountOf(own.filter(({ publishLog }) => publishLog.step === step)),
        resolutionMs: rate === undefined ? null : Math.round(100_000 / rate) / 100,
        ...(facts.throughputs.get(step.number)?.figures() ?? {
          skippedTicks: 0,
          confirmedPerSecond: null,
          latencyMs: null,
        }),
      });
    }
  }
  return tables;
}
