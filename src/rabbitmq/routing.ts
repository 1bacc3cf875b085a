import { UsageError } from '../base/errors.js';
import { grouped } from '../base/grouped.js';
import { type Binding, idOf, type Named, type Written } from './resources.js';

export interface Exchange extends Named, Written {
  readonly type: string;
  readonly durable: boolean;
  readonly alternate: string | undefined;
  /** The type by which a delayed-message exchange routes. */
  readonly delayedType?: string | undefined;
}

export const CORE_TYPES: readonly string[] = ['direct', 'fanout', 'topic', 'headers'];

/** Where a message goes that has this routing key and no headers. */
export interface Route<Q> {
  readonly queues: readonly Q[];
  /** What it passes on the way. */
  readonly exchanges: readonly Exchange[];
  readonly bindings: readonly Binding[];
  /** False if its headers or a plugin could send it elsewhere too. */
  readonly isCertain: boolean;
}

/** The steps that all topic matching may take, and what each key adds to them. A usual key takes about ten. */
const TOPIC_STEPS = { atFirst: 500_000, eachKey: 200 };

/** Topic bindings, word by word, so that a key is not tried against each of thousands. */
class Topics {
  readonly #next = new Map<string, Topics>();
  readonly #bindings: Binding[] = [];

  constructor(private readonly isHash = false) {}

  add(binding: Binding): void {
    let node: Topics = this;
    for (const word of wordsOf(binding.routingKey)) {
      const next = node.#next.get(word) ?? new Topics(word === '#');
      node.#next.set(word, next);
      node = next;
    }
    node.#bindings.push(binding);
  }

  /** Keeps the set of places that the words so far can lead to, so no number of "#" makes it go back. */
  matching(key: string, spend: (steps: number) => void): Binding[] {
    const withEmptyHashes = (nodes: Set<Topics>): Set<Topics> => {
      for (const node of nodes) {
        const any = node.#next.get('#');
        if (any) nodes.add(any);
      }
      spend(nodes.size);
      return nodes;
    };
    let reached = withEmptyHashes(new Set([this]));
    for (const word of wordsOf(key)) {
      const onward = new Set<Topics>();
      for (const node of reached) {
        for (const next of [node.isHash ? node : undefined, node.#next.get(word), node.#next.get('*')])
          if (next) onward.add(next);
      }
      reached = withEmptyHashes(onward);
    }
    return [...reached].flatMap((node) => node.#bindings);
  }
}

export function wordsOf(key: string): string[] {
  return key === '' ? [] : key.split('.');
}

/** Whether a headers exchange looks at the message before it takes this binding. */
export function hasConditions({ arguments: args }: Binding): boolean {
  const mode = String(args['x-match'] ?? 'all');
  const counts = (key: string): boolean => (mode.endsWith('with-x') ? key !== 'x-match' : !key.startsWith('x-'));
  return mode.startsWith('any') || Object.keys(args).some(counts);
}

/** The headers that a binding of a headers exchange asks for. With null, any value will do. */
export function conditionsOf({ arguments: args }: Binding): [string, unknown][] {
  const withX = String(args['x-match']).endsWith('with-x');
  return Object.entries(args).filter(([name]) => name !== 'x-match' && (withX || !name.startsWith('x-')));
}

export function matchesHeaders(binding: Binding, headers: Readonly<Record<string, unknown>> = {}): boolean {
  const holds = ([name, value]: [string, unknown]): boolean =>
    value === null ? name in headers : headers[name] === value;
  return conditionsOf(binding)[String(binding.arguments['x-match']).startsWith('any') ? 'some' : 'every'](holds);
}

type Matcher = (key: string | undefined) => { readonly taken: readonly Binding[]; readonly isCertain: boolean };

function matcherOf({ type, vhost, name }: Exchange, bindings: readonly Binding[], budget: { steps: number }): Matcher {
  if (type === 'direct') {
    const byKey = grouped(bindings, ({ routingKey }) => routingKey);
    return (key) => ({ taken: key === undefined ? bindings : (byKey.get(key) ?? []), isCertain: true });
  }
  if (type === 'topic') {
    const topics = new Topics();
    for (const binding of bindings) topics.add(binding);
    const spend = (steps: number): void => {
      budget.steps -= steps;
      if (budget.steps >= 0) return;
      throw new UsageError(
        `the topic bindings of the exchange "${name}" in vhost "${vhost}" take too long to match: give them fewer wildcards`,
      );
    };
    return (key) => {
      budget.steps += TOPIC_STEPS.eachKey;
      return { taken: key === undefined ? bindings : topics.matching(key, spend), isCertain: true };
    };
  }
  const always = type === 'fanout' ? bindings : bindings.filter((each) => type === 'headers' && !hasConditions(each));
  return () => ({ taken: always, isCertain: always.length === bindings.length });
}

export class Router<Q> {
  readonly #bySource: ReadonlyMap<string, readonly Binding[]>;
  readonly #matchers = new Map<Exchange, Matcher>();
  readonly #budget = { steps: TOPIC_STEPS.atFirst };
  readonly #routes = new Map<string, Route<Q>>();

  constructor(
    private readonly queues: ReadonlyMap<string, Q>,
    private readonly exchanges: ReadonlyMap<string, Exchange>,
    bindings: readonly Binding[],
  ) {
    this.#bySource = grouped(bindings, ({ vhost, source }) => idOf({ vhost, name: source }));
  }

  /** With no key, everywhere that some key leads. */
  route(vhost: string, exchange: string, key: string | undefined): Route<Q> {
    const id = idOf({ vhost: idOf({ vhost, name: exchange }), name: key === undefined ? '' : `=${key}` });
    const route = this.#routes.get(id) ?? this.#follow(vhost, exchange, key);
    this.#routes.set(id, route);
    return route;
  }

  #follow(vhost: string, first: string, key: string | undefined): Route<Q> {
    const queues = new Set<Q | undefined>();
    const exchanges: Exchange[] = [];
    const bindings: Binding[] = [];
    let isCertain = true;
    const names = new Set([first]);
    for (const name of names) {
      const exchange = this.exchanges.get(idOf({ vhost, name }));
      if (name === '' && key === undefined) isCertain = false;
      else if (name === '') queues.add(this.queues.get(idOf({ vhost, name: key ?? '' })));
      if (!exchange) continue;
      exchanges.push(exchange);
      const matcher =
        this.#matchers.get(exchange) ?? matcherOf(exchange, this.#bySource.get(idOf(exchange)) ?? [], this.#budget);
      this.#matchers.set(exchange, matcher);
      const found = matcher(key);
      isCertain &&= found.isCertain;
      for (const binding of found.taken) {
        bindings.push(binding);
        if (binding.to === 'exchange') names.add(binding.destination);
        else queues.add(this.queues.get(idOf({ vhost, name: binding.destination })));
      }
      if (exchange.alternate !== undefined && (found.taken.length === 0 || key === undefined))
        names.add(exchange.alternate);
    }
    return { queues: [...queues].filter((queue) => queue !== undefined), exchanges, bindings, isCertain };
  }
}
