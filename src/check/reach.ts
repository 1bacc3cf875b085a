import type { Routing } from '../history/readings.js';
import { idOf } from '../rabbitmq/resources.js';
import { type Exchange, Router } from '../rabbitmq/routing.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';

const BY_KEY_ALONE = ['direct', 'fanout', 'topic'];
/** A federation link's own queue, for which the queue at its other end stands. */
const LINK_QUEUE = 'federation: ';

/**
 * Routes a message to every queue that it could reach: an exchange that goes by more than the key takes all its
 * bindings, and its alternate too. A queue goes by its label, or by its name in quotes if the scenario lacks it.
 */
export function widestRouter(routing: Routing, { federation = {} }: Scenario, labels: Labels): Router<string> {
  const queues = new Map<string, string>();
  for (const queue of routing.queues)
    if (!queue.name.startsWith(LINK_QUEUE)) queues.set(idOf(queue), JSON.stringify(queue.name));
  for (const queue of labels.queues) queues.set(idOf(queue), queue.label);
  const bindings = [...routing.bindings];
  for (const { from, to, routingKey } of Object.values(federation)) {
    const { vhost, name: source } = labels.exchange(from);
    const destination = `${LINK_QUEUE}${to}`;
    queues.set(idOf({ vhost, name: destination }), to);
    bindings.push({ vhost, source, destination, to: 'queue', routingKey, arguments: {} });
  }
  const exchanges = new Map<string, Exchange>();
  for (const { vhost, name, type, alternate } of routing.exchanges) {
    const isKnown = BY_KEY_ALONE.includes(type);
    const exchange = { vhost, name, type: isKnown ? type : 'fanout', durable: true, alternate: alternate ?? undefined };
    exchanges.set(idOf(exchange), exchange);
    if (!isKnown && alternate !== null)
      bindings.push({ vhost, source: name, destination: alternate, to: 'exchange', routingKey: '', arguments: {} });
  }
  return new Router(queues, exchanges, bindings);
}

/**
 * The exchanges that federation links feed. A link's queue is named `federation: EXCHANGE -> CLUSTER:VHOST:EXCHANGE`,
 * without the vhost if both ends are in the same one.
 */
export function federatedExchanges({ queues, exchanges }: Routing): Routing['exchanges'] {
  const links = queues.filter(({ name }) => name.startsWith(LINK_QUEUE));
  return links.flatMap((link) => {
    const elsewhere = exchanges.filter(({ vhost, name }) => link.name.endsWith(`:${vhost}:${name}`));
    if (elsewhere.length > 0) return elsewhere;
    return exchanges.filter(({ vhost, name }) => vhost === link.vhost && link.name.endsWith(`:${name}`));
  });
}
