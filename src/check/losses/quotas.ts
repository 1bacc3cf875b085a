// Shares out what the brokers counted among the copies that it could stand for.
import type { Reason } from './reason.js';

/** Lost copies of one queue of which the same is known. */
export interface LossGroup {
  readonly queue: string;
  readonly count: number;
  /** The best first. Each but the last has a quota. */
  readonly reasons: readonly Reason[];
}

const sum = (numbers: readonly number[]): number => numbers.reduce((all, each) => all + each, 0);

/**
 * How many of each claim's copies get each of its reasons. Those that nothing else explains are served first, and of
 * those the ones with the least choice. Where a quota is too small for several queues, each gets only what the others
 * cannot have used.
 */
export function shareOut<Each extends LossGroup>(claims: readonly Each[]): Map<Each, Map<Reason, number>> {
  const shares = new Map(claims.map((claim) => [claim, new Map<Reason, number>()]));
  const wants = (claim: Each): number => claim.count - sum([...(shares.get(claim)?.values() ?? [])]);
  const spent = new Map<string, number>();
  const byChoice = claims.toSorted((a, b) => a.reasons.length - b.reasons.length);
  const all = byChoice.flatMap(({ reasons }) => reasons.flatMap(({ quota }) => quota ?? []));
  const quotas = [...new Map(all.map((quota) => [quota.key, quota])).values()];
  quotas.sort((a, b) => Number(a.partOf === undefined) - Number(b.partOf === undefined));

  const isUnexplained = ({ reasons }: Each): boolean => reasons.at(-1)?.cause === 'unknown';
  const turns = [
    (claim: Each, { isWeak }: Reason): boolean => !isWeak && isUnexplained(claim),
    (claim: Each, { isWeak }: Reason): boolean => !isWeak && !isUnexplained(claim),
    (_claim: Each, { isWeak }: Reason): boolean => isWeak === true,
  ];
  for (const isServed of turns) {
    for (const { key, partOf, most } of quotas) {
      const askers = byChoice.flatMap((claim) => {
        const reason = claim.reasons.find((each) => each.quota?.key === key && isServed(claim, each));
        return reason ? [{ claim, reason }] : [];
      });
      const left = Math.max(0, most - (spent.get(key) ?? 0));
      const asked = new Map<string, number>();
      for (const { claim } of askers) asked.set(claim.queue, (asked.get(claim.queue) ?? 0) + wants(claim));
      const wanted = sum([...asked.values()]);
      const due = new Map([...asked].map(([queue, count]) => [queue, Math.max(0, left - (wanted - count))]));
      for (const { claim, reason } of askers) {
        const given = Math.min(wants(claim), due.get(claim.queue) ?? 0);
        due.set(claim.queue, (due.get(claim.queue) ?? 0) - given);
        if (given > 0) shares.get(claim)?.set(reason, given);
      }
      for (const each of partOf === undefined ? [key] : [key, partOf])
        spent.set(each, (spent.get(each) ?? 0) + Math.min(left, wanted));
    }
  }
  for (const claim of claims)
    if (wants(claim) > 0) shares.get(claim)?.set(claim.reasons.at(-1) as Reason, wants(claim));
  return shares;
}
