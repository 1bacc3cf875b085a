// Whether an exchange gives a queue every message of a kind, whichever routing key its publisher chose.
import { grouped } from '../../base/grouped.js';
import { type Binding, idOf } from '../../rabbitmq/resources.js';
import { type Route, wordsOf } from '../../rabbitmq/routing.js';
import { shareAKey } from '../../rabbitmq/topic-overlap.js';
import type { Broker } from './broker.js';
import type { ResolvedQueue } from './queue.js';

/** One key, or all that fit a topic pattern. */
export type Keys = { readonly key: string } | { readonly pattern: string };

/** No binding has this word, so what takes a key with it takes the key with any other word in its place. */
const STRANGE_WORD = '\uffff';
const MOST_SAMPLES = 64;
/** These give each message to at least one of their bindings. */
const NEVER_DROPPING = /^x-(consistent-hash|modulus-hash|random|recent-history)$/;

export class Coverage {
  readonly #bySource: ReadonlyMap<string, readonly Binding[]>;
  /** A run of words that is longer than any binding has stars can only be taken by a "#", which takes a longer one too. */
  readonly #longestRun: number;
  readonly #diversions = new Map<Route<ResolvedQueue>, Binding[]>();

  constructor(private readonly broker: Broker) {
    this.#bySource = grouped(broker.bindings, ({ vhost, source }) => idOf({ vhost, name: source }));
    const stars = broker.bindings.map(({ routingKey }) => wordsOf(routingKey).filter((word) => word === '*').length);
    this.#longestRun = stars.reduce((most, count) => Math.max(most, count), 0) + 1;
  }

  /** If all of these keys are routed, so is each that fits the pattern. */
  #samplesOf(keys: Keys): string[] {
    if ('key' in keys) return [keys.key];
    const runs = Array.from({ length: this.#longestRun + 1 }, (_, length) => Array<string>(length).fill(STRANGE_WORD));
    const words = wordsOf(keys.pattern);
    const hashes = words.filter((word) => word === '#').length;
    if (hashes > 1 && runs.length ** hashes > MOST_SAMPLES) return this.#samplesOf({ pattern: '#' });
    let samples: string[][] = [[]];
    for (const word of words) {
      const ends = word === '#' ? runs : [[word === '*' ? STRANGE_WORD : word]];
      samples = samples.flatMap((start) => ends.map((end) => [...start, ...end]));
    }
    return samples.map((sample) => sample.join('.'));
  }

  /** The bindings to other exchanges that keep a message from an alternate exchange, even if they lead nowhere. */
  #diversionsOf(vhost: string, exchange: string): Binding[] {
    const all = this.broker.router.route(vhost, exchange, undefined);
    const found =
      this.#diversions.get(all) ??
      all.exchanges
        .filter(({ alternate }) => alternate !== undefined)
        .flatMap((each) => this.#bySource.get(idOf(each)) ?? [])
        .filter(({ to }) => to === 'exchange');
    this.#diversions.set(all, found);
    return found;
  }

  /** `keeps` says whether a queue counts as one that takes the message. */
  routesAll(vhost: string, exchange: string, keys: Keys, keeps: (queue: ResolvedQueue) => boolean): boolean {
    const { router, exchanges } = this.broker;
    const arrives = ({ queues, exchanges: passed }: Route<ResolvedQueue>): boolean =>
      queues.some(keeps) ||
      passed.some(
        (each) => NEVER_DROPPING.test(each.type) && this.#bySource.get(idOf(each))?.every(({ to }) => to === 'queue'),
      );
    const routes = (from: string, some: Keys): boolean =>
      this.#samplesOf(some).every((key) => arrives(router.route(vhost, from, key)));
    const leadsOn = ({ source, destination, routingKey }: Binding): boolean => {
      const type = exchanges.get(idOf({ vhost, name: source }))?.type;
      if (type !== 'direct' && type !== 'topic') return routes(destination, keys);
      if ('key' in keys || !shareAKey(keys.pattern, routingKey, type === 'topic')) return true;
      return routes(destination, type === 'topic' ? { pattern: routingKey } : { key: routingKey });
    };
    return routes(exchange, keys) && this.#diversionsOf(vhost, exchange).every(leadsOn);
  }
}
