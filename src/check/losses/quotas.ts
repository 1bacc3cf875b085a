// Shares out what the brokers counted among the copies that it could stand for.
import { type Quota, type Reason, UNEXPLAINED } from './reason.js';

/** Lost copies of one queue of which the same is known. */
export interface LossGroup {
  readonly queue: string;
  readonly count: number;
  /** The best first. Each but the last has a quota. */
  readonly reasons: readonly Reason[];
  /** The keys of the quotas that they may have used in queues which they reached unseen. */
  readonly mayHaveUsed: readonly string[];
}

const sum = (numbers: readonly number[]): number => numbers.reduce((all, each) => all + each, 0);

/**
 * How many of each group's copies get each of its reasons. Those that nothing else explains are served first, and of
 * those the ones with the least choice. Where a quota is too small for several queues, each gets only what the others
 * cannot have used.
 */
export function shareOut<Each extends LossGroup>(groups: readonly Each[]): Map<Each, Map<Reason, number>> {
  const shares = new Map(groups.map((group) => [group, new Map<Reason, number>()]));
  const wants = (group: Each): number => group.count - sum([...(shares.get(group)?.values() ?? [])]);
  const spent = new Map<string, number>();
  const byChoice = groups.toSorted((a, b) => a.reasons.length - b.reasons.length);
  const all = byChoice.flatMap(({ reasons }) => reasons.flatMap(({ quota }) => quota ?? []));
  const quotas = [...new Map(all.map((quota) => [quota.key, quota])).values()];
  quotas.sort((a, b) => Number(a.partOf === undefined) - Number(b.partOf === undefined));

  const isUnexplained = ({ reasons }: Each): boolean => UNEXPLAINED.includes(reasons.at(-1)?.cause ?? 'unknown');
  const turns = [
    (group: Each, { isWeak }: Reason): boolean => !isWeak && isUnexplained(group),
    (group: Each, { isWeak }: Reason): boolean => !isWeak && !isUnexplained(group),
    (_group: Each, { isWeak }: Reason): boolean => isWeak === true,
  ];
  const spend = ({ key, partOf }: Quota, count: number): void => {
    for (const each of partOf === undefined ? [key] : [key, partOf]) spent.set(each, (spent.get(each) ?? 0) + count);
  };
  const leftOf = ({ key, most }: Quota): number => Math.max(0, most - (spent.get(key) ?? 0));

  for (const isServed of turns) {
    const askersOf = ({ key }: Quota): { group: Each; reason: Reason }[] =>
      byChoice.flatMap((group) => {
        const reason = group.reasons.find((each) => each.quota?.key === key && isServed(group, each));
        return reason ? [{ group, reason }] : [];
      });
    /** What its askers may yet have used of it, though nobody knows which of them. */
    const undecided = (quota: Quota): number =>
      Math.min(leftOf(quota), sum(askersOf(quota).map(({ group }) => wants(group))));

    /** Returns how much of it was given out. */
    const share = (quota: Quota): number => {
      const askers = askersOf(quota);
      const users = new Set([
        ...askers.map(({ group }) => group),
        ...groups.filter((each) => each.mayHaveUsed.includes(quota.key)),
      ]);
      const left = leftOf(quota) - sum(quotas.filter(({ partOf }) => partOf === quota.key).map(undecided));
      const wanted = new Map<string, number>();
      for (const group of users) wanted.set(group.queue, (wanted.get(group.queue) ?? 0) + wants(group));
      const ofAll = sum([...wanted.values()]);
      const due = new Map([...wanted].map(([queue, own]) => [queue, Math.max(0, left - (ofAll - own))]));
      let total = 0;
      for (const { group, reason } of askers) {
        const given = Math.min(wants(group), due.get(group.queue) ?? 0);
        due.set(group.queue, (due.get(group.queue) ?? 0) - given);
        if (given > 0) shares.get(group)?.set(reason, (shares.get(group)?.get(reason) ?? 0) + given);
        total += given;
      }
      spend(quota, total);
      return total;
    };

    // A copy that gets one quota no longer competes for another, which may then be enough for the rest.
    while (sum(quotas.map(share)) > 0);
    for (const quota of quotas) spend(quota, undecided(quota));
  }
  for (const group of groups)
    if (wants(group) > 0) shares.get(group)?.set(group.reasons.at(-1) as Reason, wants(group));
  return shares;
}
