// The exchanges and bindings that a service set up before the first fault. Those of its temporary queues are in temporary.ts.

import { listed } from '../../base/formatting.js';
import type { Routing } from '../../history/readings.js';
import { type Finding, fail, inconclusive } from '../verdict.js';
import type { Wire } from './traffic.js';

type Binding = Pick<Routing['bindings'][number], 'vhost' | 'source' | 'to' | 'destination' | 'routingKey'>;
/** An exchange, or a binding from one. */
type Item = Binding | { readonly vhost: string; readonly source: string; readonly to?: undefined };

function keyOf(item: Item): string {
  return JSON.stringify([item.vhost, item.source, ...(item.to ? [item.to, item.destination, item.routingKey] : [])]);
}

function textOf(item: Item): string {
  const exchange = `the exchange ${JSON.stringify(item.source)}`;
  if (!item.to) return exchange;
  return `the binding from ${exchange} to the ${item.to} ${JSON.stringify(item.destination)} by the key ${JSON.stringify(item.routingKey)}`;
}

export class Topology {
  /** What it has set up and not removed, and when it last did so. */
  readonly #made = new Map<string, { readonly item: Item; readonly t: number }>();
  /** The exchanges to which it has bound a queue. */
  readonly #heard = new Set<string>();
  #usual: ReadonlySet<string> | undefined;
  #broker: { readonly routing: Routing; readonly t: number } | undefined;
  /** A step has changed the broker, and may have removed something on purpose. */
  wasChanged = false;
  finding: Finding | undefined;

  routing(reading: { readonly routing: Routing; readonly t: number }): void {
    this.#broker = reading;
  }

  #set(item: Item, isThere: boolean, t: number): void {
    if (isThere) this.#made.set(keyOf(item), { item, t });
    else this.#made.delete(keyOf(item));
  }

  queueBinding(event: Wire<'bound' | 'unbound'>, vhost: string, isTemporary: boolean): void {
    const { kind, exchange: source, queue: destination, routingKey, t } = event;
    this.#heard.add(keyOf({ vhost, source }));
    if (!isTemporary) this.#set({ vhost, source, to: 'queue', destination, routingKey }, kind === 'bound', t);
  }

  take(event: Wire<'exchange' | 'exchangeBinding' | 'deleted'>, vhost: string): void {
    if (event.kind === 'exchange') this.#set({ vhost, source: event.exchange }, true, event.t);
    else if (event.kind === 'exchangeBinding') {
      const { source, destination, routingKey, isBound, t } = event;
      this.#set({ vhost, source, to: 'exchange', destination, routingKey }, isBound, t);
    } else
      for (const [key, { item }] of this.#made) {
        const isFrom = event.what === 'exchange' && item.source === event.name;
        const isTo = item.to === event.what && item.destination === event.name;
        if (item.vhost === vhost && (isFrom || isTo)) this.#made.delete(key);
      }
  }

  faultBegins(): void {
    if (this.#usual) return;
    // It needs the way into an exchange that it reads, also if it made that without AMQP.
    for (const binding of this.#broker?.routing.bindings ?? [])
      if (binding.to === 'exchange' && this.#heard.has(keyOf({ vhost: binding.vhost, source: binding.destination })))
        this.#set(binding, true, this.#made.get(keyOf(binding))?.t ?? 0);
    this.#usual = new Set(this.#made.keys());
  }

  /** It has been at work again since the last fault. `isLast` if no other follows. */
  compare(name: string, after: string | undefined, isLast: boolean): void {
    const [usual, broker] = [this.#usual, this.#broker];
    if (!usual || !broker) return;
    const { exchanges, queues, bindings } = broker.routing;
    const present = new Set(
      [...exchanges.map(({ vhost, name: source }) => ({ vhost, source })), ...bindings].map(keyOf),
    );
    const made = [...this.#made].map(([key, { item, t }]) => ({
      key,
      item,
      isThere: present.has(key) || t > broker.t,
    }));
    // A name or a key may be new with each connection.
    const added = made.filter(({ key, isThere }) => isThere && !usual.has(key)).map(({ item }) => item);
    const isReplaced = (item: Item): boolean => {
      const index = added.findIndex(
        (each) =>
          each.to === item.to &&
          (!each.to || !item.to || each.source === item.source || each.destination === item.destination),
      );
      return index >= 0 && added.splice(index, 1).length > 0;
    };
    const gone = made.flatMap(({ key, item, isThere }) =>
      usual.has(key) && !isThere && !isReplaced(item) ? item : [],
    );
    if (gone.length === 0 || (this.finding && !isLast)) return;
    const hasBothEnds = (item: Item): boolean =>
      item.to !== undefined &&
      present.has(keyOf({ vhost: item.vhost, source: item.source })) &&
      (item.to === 'queue' ? queues : exchanges).some(
        (each) => each.vhost === item.vhost && each.name === item.destination,
      );
    const more = gone.length > 3 ? [`${gone.length - 3} more`] : [];
    this.finding = (isLast && !this.wasChanged && gone.some(hasBothEnds) ? fail : inconclusive)(
      `After ${after}, ${name} was at work without ${listed([...gone.slice(0, 3).map(textOf), ...more])}, which it had before the first fault. ` +
        'Declare and bind everything again on each new connection.',
    );
  }
}
