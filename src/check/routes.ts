import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import type { Shovel } from '../scenario/shovels.js';
import type { Args } from '../scenario/steps.js';

/** One way in which a message leaves a queue for another. */
export interface Hop {
  readonly from: string;
  readonly to: string;
  readonly by: 'deadLetter' | 'shovel';
}

/** How messages can move between the scenario's queues after they were published. */
export class Routes {
  readonly #hops = new Map<string, Hop[]>();
  readonly #shovelled = new Set<string>();

  constructor(
    private readonly scenario: Scenario,
    private readonly labels: Labels,
  ) {
    for (const { label, deadLetter } of labels.queues) {
      if (deadLetter !== undefined) this.#hops.set(label, [{ from: label, to: deadLetter, by: 'deadLetter' }]);
    }
  }

  /** A shovel counts from when it is made, and for good: what it moved can turn up after it is gone. */
  addShovel({ from, to: destinations }: Shovel): void {
    for (const to of destinations) {
      this.#shovelled.add(to);
      if (from !== undefined) this.#hops.set(from, [...this.hopsFrom(from), { from, to, by: 'shovel' }]);
    }
  }

  get hasShovels(): boolean {
    return this.#shovelled.size > 0;
  }

  isFedByShovel(queue: string): boolean {
    return this.#shovelled.has(queue);
  }

  hopsFrom(queue: string): readonly Hop[] {
    return this.#hops.get(queue) ?? [];
  }

  deadLetterOf(queue: string): string | undefined {
    return this.labels.queue(queue).deadLetter;
  }

  /** The shortest way to each queue that can be reached from this one. A cycle leads back to the queue itself. */
  pathsFrom(queue: string, isOpen: (hop: Hop) => boolean = () => true): Map<string, readonly Hop[]> {
    const paths = new Map<string, readonly Hop[]>();
    const extend = (from: string, path: readonly Hop[]): void => {
      for (const hop of this.hopsFrom(from)) if (!paths.has(hop.to) && isOpen(hop)) paths.set(hop.to, [...path, hop]);
    };
    extend(queue, []);
    for (const [reached, path] of paths) extend(reached, path);
    return paths;
  }

  /** The queue, and then every queue that its messages can reach, nearest first. */
  downstreamOf(queue: string): string[] {
    return [...new Set([queue, ...this.pathsFrom(queue).keys()])];
  }

  /**
   * The queues in which such a publish can begin: those that it names, and the others that are bound too. If one that
   * it names is not bound, then the others are only the way there.
   */
  originsOf(publish: Args<'publish'>, named: readonly string[]): string[] {
    if (publish.exchange === undefined || !named.every((queue) => this.isBound(publish, queue))) return [...named];
    const bound = this.labels.queues.filter(({ label }) => this.isBound(publish, label));
    return [...new Set([...named, ...bound.map(({ label }) => label)])];
  }

  /** Whether such a publish goes straight to the queue, as far as the scenario's own bindings show. */
  isBound({ exchange, routingKey = '' }: Args<'publish'>, queue: string): boolean {
    if (exchange === undefined) return true;
    const takesAll = this.labels.exchange(exchange).type === 'fanout';
    return (this.scenario.bindings ?? []).some(
      (binding) =>
        binding.exchange === exchange &&
        binding.queue === this.labels.queue(queue).key &&
        (takesAll || binding.routingKey === routingKey),
    );
  }
}
