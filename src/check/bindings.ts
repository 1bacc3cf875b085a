import { isDeepStrictEqual } from 'node:util';
import type { Routing } from '../history/readings.js';
import { idOf } from '../rabbitmq/resources.js';
import { CORE_TYPES, type Exchange, type Route, Router } from '../rabbitmq/routing.js';
import type { Labels } from '../scenario/labels.js';

/** Where the broker routes a message, from one moment on. Queues go by label, and those that have none are left out. */
export class Bindings {
  readonly #router: Router<string>;
  readonly #isAlwaysWith = new Map<string, boolean>();

  constructor(
    readonly routing: Routing,
    readonly since: number,
    private readonly labels: Labels,
  ) {
    const queues = routing.queues.flatMap((queue) => {
      const label = labels.named(queue.vhost, queue.name)?.label;
      return label === undefined ? [] : [[idOf(queue), label] as const];
    });
    const exchanges = routing.exchanges.map((each): [string, Exchange] => [
      idOf(each),
      { ...each, durable: true, alternate: each.alternate ?? undefined },
    ]);
    this.#router = new Router(new Map(queues), new Map(exchanges), routing.bindings);
  }

  /**
   * The queues that a message with this key reaches, and those that it may reach too, by its headers or by a plugin's
   * exchange. With no key, all that some key leads to.
   */
  route(vhost: string, exchange: string, key: string | undefined): Destinations {
    const route = this.#router.route(vhost, exchange, key);
    return { certain: route.queues, possible: route.isCertain ? [] : this.#beyond(vhost, route) };
  }

  /** Whether `other` has every binding that `queue` has. A plugin's exchange may choose between equal bindings. */
  isAlwaysWith(queue: string, other: string): boolean {
    const pair = `${queue}\n${other}`;
    const known = this.#isAlwaysWith.get(pair);
    if (known !== undefined) return known;
    const [own, others] = [this.#into(queue), this.#into(other)];
    const isShared = (binding: Routing['bindings'][number]): boolean =>
      this.routing.exchanges.some(
        ({ vhost, name, type }) => vhost === binding.vhost && name === binding.source && CORE_TYPES.includes(type),
      ) && others.some((each) => isDeepStrictEqual({ ...each, destination: binding.destination }, binding));
    const answer = own.length > 0 && own.every(isShared);
    this.#isAlwaysWith.set(pair, answer);
    return answer;
  }

  #into(queue: string): Routing['bindings'] {
    const { vhost, name } = this.labels.queue(queue);
    return this.routing.bindings.filter(
      (each) => each.to === 'queue' && each.vhost === vhost && each.destination === name && each.source !== '',
    );
  }

  #beyond(vhost: string, { exchanges, queues }: Route<string>): string[] {
    const bindings = this.routing.bindings.filter((binding) => binding.vhost === vhost);
    const names = new Set(exchanges.map(({ name }) => name));
    for (const name of names) {
      for (const { source, to, destination } of bindings)
        if (source === name && to === 'exchange') names.add(destination);
    }
    const bound = bindings.filter(({ source, to }) => names.has(source) && to === 'queue');
    const labels = bound.flatMap(({ destination }) => this.labels.named(vhost, destination)?.label ?? []);
    return [...new Set(labels)].filter((label) => !queues.includes(label));
  }
}

export interface Destinations {
  readonly certain: readonly string[];
  readonly possible: readonly string[];
}

/** What is certain whichever of these it was, and what is then only possible. */
export function whichever(each: readonly Destinations[]): Destinations {
  const all = [...new Set(each.flatMap(({ certain, possible }) => [...certain, ...possible]))];
  const isCertain = (queue: string): boolean => each.every(({ certain }) => certain.includes(queue));
  return { certain: all.filter(isCertain), possible: all.filter((queue) => !isCertain(queue)) };
}
