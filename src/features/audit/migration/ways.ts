// Where a message can go in today's cluster. This only chooses the traffic: the broker itself shows where it does go.
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { deadLetterRoute } from '../../../definitions/model/dead-letters.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import type { ShovelEnd } from '../../../definitions/read/definitions.js';
import { type Binding, destinationId, idOf } from '../../../rabbitmq/resources.js';
import { conditionsOf, hasConditions, matchesHeaders, type Route, Router, wordsOf } from '../../../rabbitmq/routing.js';
import type { AmqpTable } from '../../../scenario/values.js';

export interface Way {
  readonly exchange: string;
  readonly routingKey: string;
  readonly headers?: AmqpTable;
}

export interface Visit {
  readonly queue: ResolvedQueue;
  readonly key: string | undefined;
}

/** Stands for a wildcard, and is a key that no binding is likely to have. */
const ANY = 'tracer';
/** Each "#" multiplies the ways in which two patterns can meet. */
const MOST_HASHES = 4;

/** The words of a key that both topic patterns take. */
function keyOfBoth(one: readonly string[], other: readonly string[]): string[] | undefined {
  const [a, b] = [one[0], other[0]];
  if (a === undefined || b === undefined) return [...one, ...other].every((word) => word === '#') ? [] : undefined;
  if (a !== '#' && b === '#') return keyOfBoth(other, one);
  const without = a === '#' ? keyOfBoth(one.slice(1), other) : undefined;
  if (without) return without;
  if (a !== b && a !== '#' && a !== '*' && b !== '*') return undefined;
  const rest = keyOfBoth(a === '#' ? one : one.slice(1), other.slice(1));
  const word = [a, b].find((each) => each !== '*' && each !== '#') ?? ANY;
  return rest && (a === '#' && b === '#' ? rest : [word, ...rest]);
}

export class Ways {
  /** By the queue that they read. */
  readonly shovels: ReadonlyMap<string, readonly { readonly destination: ShovelEnd }[]>;
  readonly #bySource: ReadonlyMap<string, readonly Binding[]>;
  readonly #routers = new Map<string, Router<ResolvedQueue>>();

  constructor(private readonly model: Audited) {
    const shovels = model.definitions.links.flatMap(({ ends }) => {
      const { source, destination } = ends ?? {};
      return source?.queue !== undefined && destination
        ? { id: idOf({ ...source, name: source.queue }), destination }
        : [];
    });
    this.shovels = grouped(shovels, ({ id }) => id);
    this.#bySource = grouped(model.broker.bindings, ({ vhost, source }) => idOf({ vhost, name: source }));
  }

  #typeOf({ vhost, source }: Binding): string | undefined {
    return this.model.broker.exchanges.get(idOf({ vhost, name: source }))?.type;
  }

  route(vhost: string, exchange: string, key: string | undefined, headers?: AmqpTable): Route<ResolvedQueue> {
    const { queues, exchanges, bindings, router } = this.model.broker;
    if (!headers) return router.route(vhost, exchange, key);
    const text = JSON.stringify(headers);
    const decided = (each: Binding): Binding | [] =>
      this.#typeOf(each) !== 'headers' ? each : matchesHeaders(each, headers) ? { ...each, arguments: {} } : [];
    const own = this.#routers.get(text) ?? new Router(queues, exchanges, bindings.flatMap(decided));
    this.#routers.set(text, own);
    return own.route(vhost, exchange, key);
  }

  /** Where the shovels of a queue take a message. */
  shovelled({ queue, key }: Visit, headers?: AmqpTable): Visit[] {
    return (this.shovels.get(idOf(queue)) ?? []).flatMap(({ destination }) => {
      const { vhost, exchange = '', key: next = destination.queue ?? key } = destination;
      return this.route(vhost, exchange, next, headers).queues.map((each) => ({ queue: each, key: next }));
    });
  }

  deadLettered({ queue, key }: Visit, headers?: AmqpTable): Visit[] {
    if (!queue.deadLettering) return [];
    const { exchange, routingKey = key } = queue.deadLettering;
    const { queues } = headers
      ? this.route(queue.vhost, exchange, routingKey, headers)
      : deadLetterRoute(queue, key, this.model.broker);
    return queues.map((each) => ({ queue: each, key: routingKey }));
  }

  /** These visits, and each that can follow as a dead letter or by a shovel. With no key, any key is taken. */
  onward(first: readonly Visit[], headers?: AmqpTable): Visit[] {
    const keyOf = ({ queue, key }: Visit): string => JSON.stringify([idOf(queue), key]);
    const visits = new Map(first.map((each) => [keyOf(each), each]));
    for (const visit of visits.values())
      for (const next of [...this.shovelled(visit, headers), ...this.deadLettered(visit, headers)])
        if (!visits.has(keyOf(next))) visits.set(keyOf(next), next);
    return [...visits.values()];
  }

  /** A message that each of these bindings takes, if there is one. It is published to the source of the first. */
  #through(chain: readonly [Binding, ...Binding[]]): Way | undefined {
    const keys = chain.filter((each) => this.#typeOf(each) === 'direct').map(({ routingKey }) => routingKey);
    const patterns = chain
      .filter((each) => this.#typeOf(each) === 'topic')
      .map(({ routingKey }) => wordsOf(routingKey));
    const [one = [ANY], other = ['#']] = patterns;
    const isSimple = [...one, ...other].filter((word) => word === '#').length <= MOST_HASHES;
    const plain = one.map((word) => (word === '*' || word === '#' ? ANY : word));
    const routingKey = keys[0] ?? (patterns.length > 1 && isSimple ? keyOfBoth(one, other) : plain)?.join('.');
    if (routingKey === undefined) return undefined;
    const conditions = chain
      .filter((each) => this.#typeOf(each) === 'headers' && hasConditions(each))
      .flatMap(conditionsOf);
    const headers = Object.fromEntries(conditions.map(([name, value]) => [name, value ?? ANY])) as AmqpTable;
    return { exchange: chain[0].source, routingKey, ...(conditions.length > 0 && { headers }) };
  }

  /** For a binding to an exchange, a message that goes on to a queue from there, so that its loss would show. */
  by(binding: Binding): Way {
    const own = this.#through([binding]) as Way;
    if (binding.to === 'queue') return own;
    const behind = new Set([destinationId(binding)]);
    for (const exchange of behind)
      for (const next of this.#bySource.get(exchange) ?? []) {
        if (next.to === 'exchange') behind.add(destinationId(next));
        const way = next.to === 'queue' ? this.#through([binding, next]) : undefined;
        const route = way && this.route(binding.vhost, way.exchange, way.routingKey, way.headers);
        const passes = ({ source, destination }: Binding): boolean | undefined =>
          route?.bindings.some((each) => each.source === source && each.destination === destination);
        if (way && passes(binding) && passes(next)) return way;
      }
    return own;
  }

  /** One for each binding and each alternate exchange of a vhost, and the name of each queue. */
  into(vhost: string): Way[] {
    const { bindings, exchanges, queues } = this.model.broker;
    const isOwn = (each: { vhost: string }): boolean => each.vhost === vhost;
    const ways = [
      ...[...queues.values()].filter(isOwn).map(({ name }) => ({ exchange: '', routingKey: name })),
      ...bindings.filter(isOwn).map((each) => this.by(each)),
      ...[...exchanges.values()].flatMap((each) =>
        isOwn(each) && each.alternate !== undefined ? { exchange: each.name, routingKey: ANY } : [],
      ),
    ];
    return [...new Map(ways.map((way) => [JSON.stringify(way), way])).values()];
  }
}
