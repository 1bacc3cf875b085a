import type { EventOf } from '../history/events.js';
import type { Routing } from '../history/readings.js';
import { exchangesChangedBy, queuesChangedBy } from '../scenario/background.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import type { Shovel } from '../scenario/shovels.js';
import { type Args, type Step, stepsOf } from '../scenario/steps.js';
import { Bindings, type Destinations, whichever } from './bindings.js';
import { routingAfter, routingAtStart } from './written-routing.js';

/** One way in which a message leaves a queue for another. */
export interface Hop {
  readonly from: string;
  readonly to: string;
  readonly by: 'deadLetter' | 'shovel';
  /** The other queues that the same move puts a copy into. */
  readonly alongside?: readonly string[];
}

/** The time in which a step changed a route, at a moment that is not known. */
export interface Rebinding {
  readonly from: number;
  readonly to: number;
  readonly isRemoval: boolean;
}

/** The time in which a step may be changing the routes to these queues, so that no reading of those holds. */
interface Unsteady {
  readonly step: Step;
  readonly from: number;
  to: number;
  readonly queues: Set<string>;
}

const NOWHERE: Destinations = { certain: [], possible: [] };

/** Of states in the order of their beginnings, the one that held at `since` and all after it. */
function inForce<State>(states: readonly State[], beginning: (state: State) => number, since: number): State[] {
  return states.slice(
    Math.max(
      0,
      states.findLastIndex((state) => beginning(state) <= since),
    ),
  );
}

/** How messages can move between the scenario's queues after they were published. */
export class Routes {
  readonly #hops = new Map<string, Hop[]>();
  readonly #fed = new Set<string>();
  readonly #shovelled = new Set<string>();
  readonly shovels: Shovel[] = [];
  readonly #federated: readonly string[];
  readonly #publishedKeys: ReadonlySet<string>;
  /** As they have been, oldest first. */
  #bindings: Bindings[];
  readonly #deadLettering = new Map<string, EventOf<'deadLettering'>[]>();
  /** The routing as the broker last gave it. */
  recorded: Routing | undefined;
  /** There has been a fault, after which a shovel may move a message a second time. */
  wasInterrupted = false;
  /** A step is under way that may be changing it. */
  #isChanging = false;
  #lastChangeAt = 0;
  /** When the last step before each reading began that could have changed the routing. */
  readonly #changeBegan = new Map<Bindings, number>();
  readonly #unsteady: Unsteady[] = [];

  constructor(
    scenario: Scenario,
    private readonly labels: Labels,
  ) {
    this.#publishedKeys = new Set(
      stepsOf(scenario).flatMap((step) => (step.verb === 'publish' ? (step.args.routingKey ?? []) : [])),
    );
    this.#bindings = [new Bindings(routingAtStart(scenario, labels), 0, labels)];
    for (const { label, deadLetter } of labels.queues) {
      if (deadLetter !== undefined) this.#add({ from: label, to: deadLetter, by: 'deadLetter' });
    }
    for (const { from, to, ackMode } of Object.values(scenario.shovels ?? {})) this.addShovel({ from, to, ackMode });
    this.#federated = Object.values(scenario.federation ?? {}).map(({ to }) => to);
  }

  /** The first site's bindings do not show the way to such a queue. */
  isFederated(queue: string): boolean {
    return this.#federated.includes(queue);
  }

  get #now(): Bindings {
    return this.#bindings.at(-1) as Bindings;
  }

  /** A hop counts for good: what took it can turn up after it is gone. */
  #add(hop: Hop): void {
    const others = this.hopsFrom(hop.from).filter(({ to, by }) => to !== hop.to || by !== hop.by);
    this.#hops.set(hop.from, [...others, hop]);
    this.#fed.add(hop.to);
  }

  changeBegins(t: number): void {
    this.#lastChangeAt = t;
    this.#isChanging = true;
  }

  changeEnds(step: Step, t: number): void {
    this.#isChanging = false;
    const written = this.recorded ? undefined : routingAfter(step, this.#now.routing, this.labels);
    if (written) this.#rebind(written, t);
  }

  /** For a step in the background, or a consumer that owns its queues. */
  unsettle(step: Step, t: number): void {
    const keys = step.verb === 'consume' ? step.args.from : queuesChangedBy(step);
    const queues = new Set(this.labels.select(...keys).map(({ label }) => label));
    this.#unsteady.push({ step, from: t, to: Number.POSITIVE_INFINITY, queues });
    this.#noteQueuesBehind();
  }

  settle(step: number, t: number): void {
    for (const each of this.#unsteady) if (each.step.number === step) each.to = t;
  }

  /** An exchange that is deleted takes the routes to all the queues behind it. */
  #noteQueuesBehind(): void {
    for (const { step, queues } of this.#unsteady.filter(({ to }) => to === Number.POSITIVE_INFINITY)) {
      for (const { vhost, name } of exchangesChangedBy(step).map((label) => this.labels.exchange(label))) {
        const { certain, possible } = this.#now.route(vhost, name, undefined);
        for (const queue of [...certain, ...possible]) queues.add(queue);
      }
    }
  }

  #unsteadyBetween(queue: string, from: number, to = Number.POSITIVE_INFINITY): Unsteady[] {
    return this.#unsteady.filter((each) => each.queues.has(queue) && each.from <= to && from <= each.to);
  }

  /** Whether a confirm shows that the queue took such a publish, whatever has become of the routes to it. */
  #isOnlyTaker(publish: Args<'publish'>, queue: string): boolean {
    if (!publish.mandatory || publish.exchange === undefined) return publish.mandatory;
    const rivals = this.#unsteady.some(
      ({ step }) => step.verb === 'bind' && step.args.queue !== this.labels.queue(queue).key,
    );
    return (
      !rivals &&
      this.#bindings.every((bindings) => {
        const { certain, possible } = this.#routeOf(publish, queue, bindings);
        return [...certain, ...possible].every((each) => each === queue);
      })
    );
  }

  /** The step in the background that may have removed the route of such a publish at `t`, with no sign to its publisher. */
  removerAt(publish: Args<'publish'>, queue: string, t: number): number | undefined {
    const found = this.#unsteadyBetween(queue, t, t).find(
      ({ step }) => step.verb === 'delete' || step.verb === 'unbind',
    );
    return found && !this.#isOnlyTaker(publish, queue) ? found.step.number : undefined;
  }

  routing({ routing, t }: EventOf<'routing'>): void {
    if (!this.recorded) this.#bindings = [];
    this.recorded = routing;
    this.#rebind(routing, t);
  }

  #rebind(routing: Routing, t: number): void {
    this.#bindings.push(new Bindings(routing, t, this.labels));
    this.#changeBegan.set(this.#now, this.#isChanging ? this.#lastChangeAt : t);
    this.#noteQueuesBehind();
    for (const queue of this.#deadLettering.keys()) this.#addDeadLetterHops(queue);
    for (const shovel of this.shovels) this.#addShovelHops(shovel);
  }

  deadLettering(event: EventOf<'deadLettering'>): void {
    this.#deadLettering.set(event.queue, [...(this.#deadLettering.get(event.queue) ?? []), event]);
    this.#addDeadLetterHops(event.queue);
  }

  #addDeadLetterHops(from: string): void {
    // The default exchange has no bindings to list, so it is asked about each key with which a message can be sent.
    const isByName = this.deadLetteringOf(from)?.exchange === '';
    const keys = isByName ? [this.labels.queue(from).name, ...this.#publishedKeys] : [undefined];
    const { certain, possible } = whichever(keys.map((key) => this.deadLettersOf(from, key)));
    for (const to of [...certain, ...possible]) this.#add({ from, to, by: 'deadLetter' });
  }

  deadLetteringOf(queue: string): EventOf<'deadLettering'> | undefined {
    return this.#deadLettering.get(queue)?.at(-1);
  }

  /**
   * Where the broker routes a dead letter of this queue, which came to it with this key. That is now, or for one that is
   * known to have been routed somewhere, at any time `since` then.
   */
  deadLettersOf(queue: string, key: string | undefined, since = Number.POSITIVE_INFINITY): Destinations {
    const { vhost } = this.labels.queue(queue);
    const routes = this.deadLetteringsSince(queue, since).flatMap(({ exchange, routingKey }) =>
      exchange === null ? [] : this.#bindingsSince(since).map((each) => each.route(vhost, exchange, routingKey ?? key)),
    );
    const taken = routes.filter(({ certain, possible }) => certain.length + possible.length > 0);
    return whichever(this.#isChanging ? [...taken, NOWHERE] : taken);
  }

  /** Whether at some time `since` then the queue had a dead-letter exchange that led nowhere with this key. */
  lackedDeadLetterRoute(queue: string, key: string | undefined, since: number): boolean {
    const { vhost } = this.labels.queue(queue);
    return this.deadLetteringsSince(queue, since).some(
      ({ exchange, routingKey }) =>
        exchange !== null &&
        this.#bindingsSince(since).some((each) => {
          const { certain, possible } = each.route(vhost, exchange, routingKey ?? key);
          return certain.length + possible.length === 0;
        }),
    );
  }

  /** The exchange that gets such a publish. One of the same name in the queue's own vhost is another exchange. */
  exchangeOf({ exchange, to }: Args<'publish'>, queue: string): { vhost: string; name: string } {
    return exchange === undefined
      ? { vhost: this.labels.queue(queue).vhost, name: '' }
      : this.labels.exchange(exchange, this.labels.select(...to)[0]?.vhost);
  }

  /** The routing key with which such a publish comes to the queue. */
  keyOf({ exchange, routingKey = '' }: Args<'publish'>, queue: string): string {
    return exchange === undefined ? this.labels.queue(queue).name : routingKey;
  }

  /** Whether messages can come to it from another queue. */
  isFed(queue: string): boolean {
    return this.#fed.has(queue);
  }

  addShovel(shovel: Shovel): void {
    this.shovels.push(shovel);
    this.#addShovelHops(shovel);
  }

  #addShovelHops({ from, to: queue, exchange }: Shovel): void {
    // Where a key of one word and one of many both lead, and no binding names either, every key does.
    const keys = exchange?.key === undefined ? [undefined, '\0', '\0.'.repeat(100)] : [exchange.key];
    const { certain, possible } = exchange
      ? whichever(keys.map((key) => this.#now.route(exchange.vhost, exchange.name, key)))
      : { certain: queue === undefined ? [] : [queue], possible: [] };
    for (const to of [...certain, ...possible]) {
      this.#shovelled.add(to);
      this.#fed.add(to);
      if (from !== undefined) this.#add({ from, to, by: 'shovel', alongside: certain.filter((each) => each !== to) });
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

  /** Whether such a publish has at some time gone straight to the queue. */
  isBound(publish: Args<'publish'>, queue: string): boolean {
    return (
      publish.exchange === undefined ||
      this.#bindings.some((each) => this.#routeOf(publish, queue, each).certain.includes(queue))
    );
  }

  /** Whether such a publish can be confirmed now, and is certain not to come to the queue by any of the bindings `since` then. */
  isOutOfReach(publish: Args<'publish'>, queue: string, since: number): boolean {
    if (this.#unsteadyBetween(queue, since).length > 0) return false;
    return this.#bindingsSince(since).every((bindings) => this.#misses(publish, queue, bindings));
  }

  routingsSince(t: number): Routing[] {
    return this.#bindingsSince(t).map(({ routing }) => routing);
  }

  deadLetteringsSince(queue: string, since: number): EventOf<'deadLettering'>[] {
    return inForce(this.#deadLettering.get(queue) ?? [], ({ t }) => t, since);
  }

  /** Whether every dead letter of `from` that came to `queue` was routed to `other` as well, whatever its headers. */
  isAlwaysWith(from: string, queue: string, other: string): boolean {
    const isByName = this.deadLetteringsSince(from, 0).some(({ exchange }) => exchange === '');
    return !isByName && this.#bindings.every((each) => each.isAlwaysWith(queue, other));
  }

  #bindingsSince(t: number): Bindings[] {
    return inForce(this.#bindings, ({ since }) => since, t);
  }

  #misses(publish: Args<'publish'>, queue: string, bindings: Bindings): boolean {
    const { certain, possible } = this.#routeOf(publish, queue, bindings);
    const first = [...certain, ...possible];
    const isReturned = publish.mandatory && publish.exchange === undefined;
    // Other queues feed one that has lost its own binding only by chance.
    if (this.isBound(publish, queue)) return !isReturned && !first.includes(queue);
    const isShovelledInto = this.shovels.some(({ from }) => from === undefined) && this.isFedByShovel(queue);
    return !isShovelledInto && !first.some((each) => this.downstreamOf(each).includes(queue));
  }

  /** Whether such a publish can be confirmed now without the queue, as by a header, a hash or a queue on the way there. */
  mayBypass(publish: Args<'publish'>, queue: string, since: number): boolean {
    if (this.#unsteadyBetween(queue, since).length > 0) return !this.#isOnlyTaker(publish, queue);
    return this.#bindingsSince(since).some((bindings) => {
      if (publish.exchange === undefined) return this.#misses(publish, queue, bindings);
      const { certain, possible } = this.#routeOf(publish, queue, bindings);
      const isOnlyWay = publish.mandatory && certain.length === 0 && possible.length === 1 && possible[0] === queue;
      return !certain.includes(queue) && !isOnlyWay;
    });
  }

  /** Why such a publish cannot have come straight to the queue at `t`, by all that the broker had said from `since` until then. */
  missAt(publish: Args<'publish'>, queue: string, t: number, since: number): 'no queue' | 'no binding' | undefined {
    if (!this.#canMiss(publish, queue) || this.#unsteadyBetween(queue, since, t).length > 0) return undefined;
    const known = this.#bindingsSince(since).filter((each, index) => index === 0 || each.since <= t);
    const leadsHere = (each: Bindings): boolean => this.#leadsTo(publish, queue, each);
    if (known.some(leadsHere)) return undefined;
    const bindings = known.at(-1) as Bindings;
    // The next reading may be of a change that had begun by then, and had already mended the route.
    const next = this.#bindings.find((each) => each.since > t);
    if (next && (this.#changeBegan.get(next) ?? 0) <= t && leadsHere(next)) return undefined;
    const { vhost, name } = this.labels.queue(queue);
    return bindings.routing.queues.some((each) => each.vhost === vhost && each.name === name)
      ? 'no binding'
      : 'no queue';
  }

  #canMiss(publish: Args<'publish'>, queue: string): boolean {
    // A mandatory publish to the queue's own name comes back if it finds no queue.
    const isReturned = publish.mandatory && publish.exchange === undefined;
    return this.recorded !== undefined && !this.isFederated(queue) && !isReturned;
  }

  #leadsTo(publish: Args<'publish'>, queue: string, bindings: Bindings): boolean {
    const { certain, possible } = this.#routeOf(publish, queue, bindings);
    return [...certain, ...possible].some((first) => this.downstreamOf(first).includes(queue));
  }

  /** The change that was under way at `t`, if it removed or added the only binding that leads such a publish to the queue. */
  rebindingAt(publish: Args<'publish'>, queue: string, t: number): Rebinding | undefined {
    const index = this.#bindings.findIndex(({ since }) => since > t);
    const [before, after] = [this.#bindings[index - 1], this.#bindings[index]];
    const from = after && this.#changeBegan.get(after);
    if (!before || !after || from === undefined || from > t || !this.#canMiss(publish, queue)) return undefined;
    const { vhost, name } = this.labels.queue(queue);
    const hasQueue = ({ routing }: Bindings): boolean =>
      routing.queues.some((each) => each.vhost === vhost && each.name === name);
    const wasBound = this.#leadsTo(publish, queue, before);
    if (wasBound === this.#leadsTo(publish, queue, after) || !hasQueue(before) || !hasQueue(after)) return undefined;
    return { from, to: after.since, isRemoval: wasBound };
  }

  /** The queues to which a publisher's messages may now go straight. `named` are those that it sends to. */
  reachOf(publish: Args<'publish'>, named: readonly string[]): readonly string[] {
    const [first] = named;
    if (publish.exchange === undefined || first === undefined) return named;
    const { certain, possible } = this.#routeOf(publish, first, this.#now);
    return [...certain, ...possible];
  }

  #routeOf(publish: Args<'publish'>, queue: string, bindings: Bindings): Destinations {
    const { vhost, name } = this.exchangeOf(publish, queue);
    return bindings.route(vhost, name, this.keyOf(publish, queue));
  }
}
