// Which of a service's queues the lab feeds, and by which way a message of the service's real senders would come.
import { EnvironmentError } from '../base/errors.js';
import { listed, unknownName } from '../base/formatting.js';
import { auditDefinitions } from '../definitions/audit.js';
import { isFrameworksQueue, ownerOf } from '../definitions/model/frameworks.js';
import { type Binding, idOf, type Named } from '../rabbitmq/resources.js';
import { conditionsOf, hasConditions, matchesHeaders } from '../rabbitmq/routing.js';
import { type Discovery, type PublishAddress, routerOf } from './discovery.js';

type Headers = Readonly<Record<string, string | number | boolean>>;

export interface Sample {
  readonly body: string;
  readonly contentType?: string;
}

interface FeedSettings {
  readonly exchange?: string | undefined;
  readonly key?: string | undefined;
  readonly headers?: Headers | undefined;
  readonly sample?: Sample | undefined;
  /** Whether its messages are requests. By default they are if the service answers them. */
  readonly reply?: boolean | undefined;
}

/** By the queue's name, or `*` for each that is not named. */
export type FeedRules = Readonly<Record<string, 'off' | FeedSettings>>;

export interface Feeding {
  readonly sample: Sample;
  readonly feed: FeedRules;
}

export interface PlannedFeed extends PublishAddress, Pick<FeedSettings, 'headers' | 'sample' | 'reply'> {
  /** The one that it is meant for, and then the others that it reaches. */
  readonly queues: readonly [Named, ...Named[]];
}

type Broker = Pick<Discovery, 'routing' | 'definitions' | 'rabbitmq'>;
type Way = PublishAddress & Pick<FeedSettings, 'headers'>;

/** Moleculer balances calls and events through these, and takes only packets of its own there. */
const NEEDS_ITS_OWN_SAMPLE = /^MOL(-[^.]*)?\.(REQ|EVENT)B\./;

function ruleFor(rules: FeedRules, { name }: Named): 'off' | FeedSettings {
  return (Object.hasOwn(rules, name) ? rules[name] : rules['*']) ?? {};
}

export function isOff(queue: Named, rules: FeedRules): boolean {
  return ruleFor(rules, queue) === 'off';
}

/** Whether the queue is for a framework's own messages or for replies. One that a rule names is not. */
export function isInternal(queue: Named, { definitions }: Pick<Broker, 'definitions'>, rules: FeedRules): boolean {
  if (Object.hasOwn(rules, queue.name)) return false;
  const declared = definitions.queues.find((each) => idOf(each) === idOf(queue));
  return (
    NEEDS_ITS_OWN_SAMPLE.test(queue.name) || isFrameworksQueue(queue.name) || Boolean(declared && ownerOf(declared))
  );
}

/** A setting for a queue that the service does not read would be lost in silence. */
export function requireRead(rules: FeedRules, consumed: readonly Named[]): void {
  const names = consumed.map(({ name }) => name);
  const unknown = Object.keys(rules).find((name) => name !== '*' && !names.includes(name));
  if (unknown === undefined) return;
  const problem =
    names.length > 0 ? unknownName('queue', unknown, names) : `it reads no queue, and so not "${unknown}"`;
  throw new EnvironmentError(`--feed must name a queue that the service reads: ${problem}`);
}

class Ways {
  readonly #router;
  /** What comes through these is a retry or a dead letter, and no new work. */
  readonly #forDeadLetters: ReadonlySet<string>;

  constructor(private readonly broker: Broker) {
    const { definitions, rabbitmq, routing } = broker;
    this.#router = routerOf(routing);
    const queues = [...auditDefinitions({ definitions, rabbitmq }).broker.queues.values()];
    this.#forDeadLetters = new Set(
      queues.flatMap(({ vhost, deadLettering }) =>
        deadLettering ? idOf({ vhost, name: deadLettering.exchange }) : [],
      ),
    );
  }

  #typeOf({ vhost, source }: Binding): string | undefined {
    return this.broker.routing.exchanges.find((each) => each.vhost === vhost && each.name === source)?.type;
  }

  #into({ vhost, name }: Named): Binding[] {
    return this.broker.routing.bindings.filter(
      (each) => each.to === 'queue' && each.vhost === vhost && each.destination === name && each.source !== '',
    );
  }

  /** The broker closes the channel of a client that publishes to an internal exchange. */
  isOpen({ vhost, exchange }: PublishAddress): boolean {
    return !this.broker.definitions.exchanges.some(
      (each) => each.isInternal && each.vhost === vhost && each.name === exchange,
    );
  }

  /** One for each of its bindings, with the most likely first. */
  to(queue: Named): Way[] {
    const ways = this.#into(queue).map((binding) => {
      const { vhost, source: exchange, routingKey: pattern } = binding;
      const type = this.#typeOf(binding);
      const routingKey = type === 'topic' ? pattern.replace(/(?<=^|\.)[*#](?=\.|$)/g, 'sample') : pattern;
      const values = conditionsOf(binding).map(([name, value]) => [name, value ?? 'sample']);
      const headers = type === 'headers' && hasConditions(binding) && { headers: Object.fromEntries(values) };
      const rank =
        2 * Number(this.#forDeadLetters.has(idOf({ vhost, name: exchange }))) + Number(routingKey !== pattern);
      return { rank, way: { vhost, exchange, routingKey, ...headers } };
    });
    return ways.sort((a, b) => a.rank - b.rank).map(({ way }) => way);
  }

  /** Where a message is sure to go. Undefined if a plugin has a say. */
  reachedBy({ vhost, exchange, routingKey, headers }: Way): Named[] | undefined {
    const { queues, exchanges, isCertain } = this.#router.route(vhost, exchange, routingKey);
    if (isCertain) return [...queues];
    const passed = new Set(exchanges.map(({ name }) => name));
    const open = this.broker.routing.bindings.filter(
      (each) =>
        each.vhost === vhost && passed.has(each.source) && !/^(direct|fanout|topic)$/.test(this.#typeOf(each) ?? ''),
    );
    if (open.some((each) => this.#typeOf(each) !== 'headers' || each.to !== 'queue')) return undefined;
    const matched = open
      .filter((each) => matchesHeaders(each, headers))
      .map(({ destination }) => ({ vhost, name: destination }));
    return [...new Map([...queues, ...matched].map((each) => [idOf(each), each])).values()];
  }
}

/** No feed reaches a queue that is internal or switched off, unless its way was given. Equal feeds are merged. */
export function planFeeds(seen: Broker & Pick<Discovery, 'fed' | 'consumed'>, rules: FeedRules): PlannedFeed[] {
  const ways = new Ways(seen);
  const spared = new Set(seen.consumed.filter((each) => isOff(each, rules) || isInternal(each, seen, rules)).map(idOf));
  // A queue that a rule names is fed even if the service also fills it.
  const named = seen.consumed.filter(({ name }) => Object.hasOwn(rules, name));
  const fed = [...new Map([...seen.fed, ...named].map((each) => [idOf(each), each])).values()];
  const feeds = fed
    .filter((each) => !spared.has(idOf(each)))
    .map((queue): PlannedFeed => {
      const { exchange, key, headers, sample, reply } = ruleFor(rules, queue) as FeedSettings;
      const { vhost, name } = queue;
      const isGiven = exchange !== undefined || key !== undefined;
      const own = [...ways.to(queue), { vhost, exchange: '', routingKey: name }];
      const candidates = [...own, ...(exchange ? [{ vhost, exchange, routingKey: '' }] : [])]
        .filter((way: Way) => ways.isOpen(way) && way.exchange === (exchange ?? way.exchange))
        .map((way: Way) => {
          const all = (way.headers || headers) && { headers: { ...way.headers, ...headers } };
          return { ...way, routingKey: key ?? way.routingKey, ...all };
        });
      for (const way of candidates) {
        const reached = ways.reachedBy(way) ?? [];
        const others = reached.filter((each) => idOf(each) !== idOf(queue));
        if (others.length < reached.length && (isGiven || !others.some((each) => spared.has(idOf(each)))))
          return { ...way, queues: [queue, ...others], sample, reply };
      }
      const bound = own.slice(0, -1).map((way) => `${way.exchange} with "${way.routingKey}"`);
      throw new EnvironmentError(
        `--feed: the lab cannot tell that a message with that exchange and key reaches ${name}. Send it to ${listed([...bound.slice(0, 5), 'the default exchange'], 'or')}`,
      );
    });
  return [...new Map(feeds.map((feed) => [JSON.stringify({ ...feed, queues: undefined }), feed])).values()];
}
