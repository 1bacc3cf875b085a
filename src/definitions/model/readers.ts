// Those who read an exchange through a queue that no import makes: shovels, federation links and temporary subscribers.
import { type Binding, destinationId, idOf, type Named } from '../../rabbitmq/resources.js';
import { Router } from '../../rabbitmq/routing.js';
import type { Definitions } from '../read/definitions.js';
import type { Broker } from './broker.js';
import { type ResolvedQueue, resolveQueue } from './queue.js';

/** On its upstream, a link of federation names its queue and its internal exchange after the exchange that it reads. */
const FEDERATION = /^federation: (.*?) -> /;

/** The broker with a temporary queue for each reader whose binding the files show. */
export function withReaders(broker: Broker, { links, bindings: written }: Definitions): Broker {
  const shovels = links.flatMap(({ name, tap, ends }): Binding | [] => {
    if (tap === undefined || !ends?.source) return [];
    const { vhost, key: routingKey = '' } = ends.source;
    return {
      vhost,
      source: tap,
      destination: `the queue of the shovel ${name}`,
      to: 'queue',
      routingKey,
      arguments: {},
    };
  });
  const subscribers = written.flatMap((each): Binding | [] => {
    const isTemporary = each.destination.startsWith('amq.gen-') || FEDERATION.test(each.destination);
    return isTemporary && !broker[`${each.to}s`].has(destinationId(each)) ? { ...each, to: 'queue' } : [];
  });
  const added = [...shovels, ...subscribers];
  if (added.length === 0) return broker;
  const temporary = added.map(({ vhost, destination: name }): [string, ResolvedQueue] => {
    const queue = { vhost, name, type: undefined, durable: false, autoDelete: true, exclusive: true, arguments: {} };
    return [idOf(queue), resolveQueue(queue, undefined, { own: [], operator: [] }, broker)];
  });
  const [queues, bindings] = [new Map([...temporary, ...broker.queues]), [...broker.bindings, ...added]];
  return { ...broker, queues, bindings, router: new Router(queues, broker.exchanges, bindings) };
}

/** Whether a link may read the exchange, where the files show neither its keys nor, for some, its cluster. */
export function mayBeRead({ queues }: Broker, { links }: Definitions): (exchange: Named) => boolean {
  const tapped = new Set(links.flatMap(({ tap, ends }) => (ends?.source ? [] : (tap ?? []))));
  const federated = new Set(
    [...queues.values()].flatMap(({ vhost, name }) => {
      const [, exchange] = FEDERATION.exec(name) ?? [];
      return exchange === undefined ? [] : idOf({ vhost, name: exchange });
    }),
  );
  return (exchange) => tapped.has(exchange.name) || federated.has(idOf(exchange));
}
