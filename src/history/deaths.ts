import type { Labels } from '../scenario/labels.js';
import type { Deaths } from './events.js';
import type { NamedDeaths } from './wire.js';

export function labelDeaths({ first, each }: NamedDeaths, vhost: string, labels: Labels): Deaths {
  const counts = new Map<string, number>();
  for (const { queue, count } of each) {
    const label = labels.named(vhost, queue)?.label;
    if (label !== undefined) counts.set(label, (counts.get(label) ?? 0) + count);
  }
  return { first: labels.named(vhost, first)?.label ?? null, counts: Object.fromEntries(counts) };
}
