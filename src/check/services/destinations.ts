import type { EventOf } from '../../history/events.js';
import type { WireEventOf } from '../../history/wire.js';
import type { Labels } from '../../scenario/labels.js';
import type { Scenario } from '../../scenario/schema.js';
import { Bindings } from '../bindings.js';
import { routingAtStart } from '../written-routing.js';

/** The queues to which a service's publishes are owed. */
export class ServiceRoutes {
  readonly #bindings: Bindings[];

  constructor(
    scenario: Scenario,
    private readonly labels: Labels,
  ) {
    this.#bindings = [new Bindings(routingAtStart(scenario, labels), 0, labels)];
  }

  routing({ routing, t }: EventOf<'routing'>): void {
    this.#bindings.push(new Bindings(routing, t, this.labels));
  }

  /**
   * A route counts for good: if a fault takes a binding or a queue away, what is confirmed after that is lost. A node
   * that was cut off knows only the routes from `until` then.
   */
  of(
    vhost: string,
    { exchange, routingKey, cc = [] }: Pick<WireEventOf<'published'>, 'exchange' | 'routingKey' | 'cc'>,
    until: number,
  ): string[] {
    const known = this.#bindings.filter(({ since }) => since <= until);
    const reached = (key: string): readonly string[] | string =>
      exchange === ''
        ? (this.labels.named(vhost, key)?.label ?? [])
        : known.flatMap((each) => each.route(vhost, exchange, key).certain);
    return [...new Set([routingKey, ...cc].flatMap(reached))].sort();
  }
}
