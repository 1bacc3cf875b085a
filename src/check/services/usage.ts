import { JUST_BEFORE_MS, type Work } from './episodes.js';
import { ENOUGH } from './tally.js';

type Uses = Map<string, { readonly firstAt: number; lastAt: number; count: number }>;

/** By queue: when a service first and last did each work there, and how often. Subscribing begins the work of consuming. */
export class Usage {
  readonly published: Uses = new Map();
  readonly consumed: Uses = new Map();
  /** The queues that it was busy with when a fault came. */
  readonly busy: Record<Work, Set<string>> = { published: new Set(), consumed: new Set() };

  used(work: Work, queue: string, t: number, count = 1): void {
    const use = this[work].get(queue) ?? { firstAt: t, lastAt: t, count: 0 };
    this[work].set(queue, use);
    use.lastAt = t;
    use.count += count;
  }

  faultBegins(t: number, healthySince: number): void {
    const since = Math.max(t - JUST_BEFORE_MS, healthySince);
    for (const work of ['published', 'consumed'] as const)
      for (const [queue, { count, lastAt }] of this[work])
        if (count >= ENOUGH && lastAt > since) this.busy[work].add(queue);
  }
}
