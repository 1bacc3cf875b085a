import type { EventOf } from '../history/events.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import type { Shovel } from '../scenario/shovels.js';
import type { Args, Step } from '../scenario/steps.js';
import { Bindings } from './bindings.js';

/** One way in which a message leaves a queue for another. */
export interface Hop {
  readonly from: string;
  readonly to: string;
  readonly by: 'deadLetter' | 'shovel';
  /** The other queues that the same move puts a copy into. */
  readonly alongside?: readonly string[];
}

/** How messages can move between the scenario's queues after they were published. */
export class Routes {
  readonly #hops = new Map<string, Hop[]>();
  readonly #shovelled = new Set<string>();

  readonly #fed = new Set<string>();
  readonly #bindings: Bindings;
  /** Every binding that there has been. */
  readonly #pastBindings: Bindings;
  readonly #deadLettering = new Map<string, EventOf<'deadLettering'>>();
  /** When a binding or a dead-letter exchange last changed. It is infinite while a step may be changing one. */
  changedAt = 0;
  #lastChangeAt = 0;

  constructor(
    scenario: Scenario,
    private readonly labels: Labels,
  ) {
    this.#bindings = new Bindings(scenario, labels);
    this.#pastBindings = new Bindings(scenario, labels);
    for (const { label, deadLetter } of labels.queues) {
      if (deadLetter !== undefined) this.#add({ from: label, to: deadLetter, by: 'deadLetter' });
    }
  }

  /** A hop counts for good: what took it can turn up after it is gone. */
  #add(hop: Hop): void {
    const known = this.hopsFrom(hop.from);
    if (!known.some(({ to, by }) => to === hop.to && by === hop.by)) this.#hops.set(hop.from, [...known, hop]);
    this.#fed.add(hop.to);
  }

  changeBegins(): void {
    this.changedAt = Number.POSITIVE_INFINITY;
  }

  changeEnds(step: Step, t: number): void {
    if (step.verb === 'bind' && step.refused === undefined) this.#pastBindings.take(step);
    if (step.refused === undefined && this.#bindings.take(step)) {
      this.#lastChangeAt = t;
      for (const event of this.#deadLettering.values()) this.#addDeadLetterHops(event);
    }
    this.changedAt = this.#lastChangeAt;
  }

  deadLettering(event: EventOf<'deadLettering'>): void {
    this.#deadLettering.set(event.queue, event);
    this.#lastChangeAt = event.t;
    this.changedAt = Math.max(this.changedAt, event.t);
    this.#addDeadLetterHops(event);
  }

  #addDeadLetterHops({ queue: from }: EventOf<'deadLettering'>): void {
    const { certain, possible } = this.deadLettersOf(from, undefined);
    for (const to of [...certain, ...possible]) this.#add({ from, to, by: 'deadLetter' });
  }

  deadLetteringOf(queue: string): EventOf<'deadLettering'> | undefined {
    return this.#deadLettering.get(queue);
  }

  /**
   * The queues that the broker now routes this queue's dead letters to, if they came to it with this key. The `possible`
   * ones depend on their headers, on a plugin or on an exchange's policy.
   */
  deadLettersOf(queue: string, key: string | undefined): Record<'certain' | 'possible', readonly string[]> {
    const { exchange = null, routingKey = null } = this.#deadLettering.get(queue) ?? {};
    if (exchange === null) return { certain: [], possible: [] };
    const { vhost } = this.labels.queue(queue);
    const { queues: certain, isCertain } = this.#bindings.route(vhost, exchange, routingKey ?? key);
    const possible = isCertain ? [] : this.#bindings.reach(vhost, exchange).filter((each) => !certain.includes(each));
    return { certain, possible };
  }

  /** The routing key with which such a publish comes to the queue. */
  keyOf({ exchange, routingKey = '' }: Args<'publish'>, queue: string): string {
    return exchange === undefined ? this.labels.queue(queue).name : routingKey;
  }

  /** Whether messages can come to it from another queue. */
  isFed(queue: string): boolean {
    return this.#fed.has(queue) || this.#shovelled.has(queue);
  }

  addShovel({ from, to: destinations, exchange }: Shovel): void {
    // Where a key of one word and one of many both lead, and no binding names either, every key does.
    const keys = exchange?.key === undefined ? ['\0', '\0.'.repeat(100)] : [exchange.key];
    const reached = keys.map((key) =>
      exchange ? this.#bindings.route(exchange.vhost, exchange.name, key).queues : [],
    );
    const certain = destinations.filter((queue) => reached.every((queues) => queues.includes(queue)));
    for (const to of destinations) {
      this.#shovelled.add(to);
      if (from !== undefined) this.#add({ from, to, by: 'shovel', alongside: certain.filter((queue) => queue !== to) });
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

  /** The queue that the scenario says its dead letters must reach. */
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

  /** Whether such a publish has at some time gone straight to the queue, as far as the scenario's own bindings show. */
  isBound(publish: Args<'publish'>, queue: string): boolean {
    return this.#routeOf(publish, queue, this.#pastBindings)?.queues.includes(queue) ?? true;
  }

  /** False if it is certain that no binding now takes such a publish to the queue. */
  mayBeBound(publish: Args<'publish'>, queue: string): boolean {
    const route = this.#routeOf(publish, queue, this.#bindings);
    return !route?.isCertain || route.queues.includes(queue);
  }

  #routeOf(
    { exchange, routingKey = '' }: Args<'publish'>,
    queue: string,
    by: Bindings,
  ): ReturnType<Bindings['route']> | undefined {
    if (exchange === undefined) return undefined;
    return by.route(this.labels.queue(queue).vhost, this.labels.exchange(exchange).name, routingKey);
  }
}
