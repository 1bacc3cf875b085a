// What `try` learns of a service before any fault, and where that service's messages go.

import { grouped } from '../base/grouped.js';
import { isFrameworksExchange, isFrameworksQueue } from '../definitions/model/frameworks.js';
import type { Definitions } from '../definitions/read/definitions.js';
import type { Routing } from '../history/readings.js';
import { idOf, type Named } from '../rabbitmq/resources.js';
import { type Exchange, Router } from '../rabbitmq/routing.js';

/** Where a service has published. */
export interface PublishAddress {
  readonly vhost: string;
  readonly exchange: string;
  readonly routingKey: string;
}

/** What a service did on a healthy node, and what the node then held. */
export interface Discovery {
  readonly rabbitmq: string;
  /** An export, which has no exclusive queues. The routing has them. */
  readonly definitions: Definitions;
  readonly routing: Routing;
  readonly published: readonly PublishAddress[];
  readonly consumed: readonly Named[];
  /** Those that it reads and did not fill by itself, which are for the lab to feed unless there is a reason not to. */
  readonly fed: readonly Named[];
  /** Those of `fed` whose feed it answered, when that had a `reply_to`. */
  readonly answered: readonly Named[];
  /** The longest timeout that it agreed on, in seconds. */
  readonly heartbeat: number;
}

export function routerOf({ queues, exchanges, bindings }: Routing): Router<Named> {
  const known = exchanges.map((each): Exchange => ({ ...each, durable: true, alternate: each.alternate ?? undefined }));
  return new Router(
    new Map(queues.map((each) => [idOf(each), each])),
    new Map(known.map((each) => [idOf(each), each])),
    bindings,
  );
}

/** Makes a quorum queue for each place at which the service's messages reach no queue, but for replies and events. */
export function withSinks(discovery: Discovery): { discovery: Discovery; notes: string[] } {
  const { definitions, routing, published } = discovery;
  const router = routerOf(routing);
  const unrouted = published.filter(({ vhost, exchange, routingKey }) => {
    const { queues, isCertain } = router.route(vhost, exchange, routingKey);
    const isOwed =
      exchange === ''
        ? !/^(amq\.|$)/.test(routingKey) && !isFrameworksQueue(routingKey)
        : !isFrameworksExchange(exchange);
    return queues.length === 0 && isCertain && isOwed;
  });
  const nameOf = ({ exchange, routingKey }: PublishAddress): string =>
    exchange === '' ? routingKey : `sink.${exchange}`;
  const sinks = [...grouped(unrouted, (each) => idOf({ ...each, name: nameOf(each) })).values()].map((alike) => {
    const { vhost, exchange } = alike[0] as PublishAddress;
    const name = nameOf(alike[0] as PublishAddress);
    const type = routing.exchanges.find((each) => each.vhost === vhost && each.name === exchange)?.type;
    const keys = type === 'direct' ? alike.map(({ routingKey }) => routingKey) : [type === 'topic' ? '#' : ''];
    const bindings = (exchange === '' ? [] : keys).map((routingKey) => {
      return { vhost, source: exchange, destination: name, to: 'queue' as const, routingKey, arguments: {} };
    });
    const kind = { durable: true, autoDelete: false, exclusive: false, type: 'quorum' };
    const note = `No queue took what it published to ${exchange || name}, so the lab added the quorum queue ${name}.`;
    return { queue: { vhost, name, ...kind, arguments: { 'x-queue-type': 'quorum' } }, bindings, note };
  });
  const [queues, bindings] = [sinks.map(({ queue }) => queue), sinks.flatMap((sink) => sink.bindings)];
  return {
    discovery: {
      ...discovery,
      definitions: {
        ...definitions,
        queues: [...definitions.queues, ...queues],
        bindings: [...definitions.bindings, ...bindings],
      },
      routing: { ...routing, queues: [...routing.queues, ...queues], bindings: [...routing.bindings, ...bindings] },
    },
    notes: sinks.map(({ note }) => note),
  };
}
