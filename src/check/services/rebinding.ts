// A temporary queue may be bound by new keys with each connection. That is wrong if messages still come by the old ones.

import { idOf } from '../../rabbitmq/resources.js';
import { Router } from '../../rabbitmq/routing.js';
import { type Finding, inconclusive } from '../verdict.js';
import type { TappedService } from './service.js';
import type { Key } from './temporary.js';

function hears(keys: readonly Key[], type: string, { vhost, exchange, routingKey }: Key): boolean {
  const source = { vhost, name: exchange, type, durable: true, alternate: undefined };
  const router = new Router(
    new Map([[idOf({ vhost, name: 'own' }), true]]),
    new Map([[idOf(source), source]]),
    keys.map((key) => ({ ...key, source: key.exchange, destination: 'own', to: 'queue', arguments: {} })),
  );
  return router.route(vhost, exchange, routingKey).queues.length > 0;
}

export function missedKeys({ name, unwatched, healthy, record }: TappedService): Finding | undefined {
  const { dropped = [], kept = [] } = unwatched ?? {};
  const since = healthy.at(-1)?.from ?? 0;
  for (const log of dropped.length > 0 ? record.publishLogs : []) {
    const [{ exchange: label, routingKey = '' }, [queue]] = [log.step.args, log.queues];
    if (label === undefined || queue === undefined || log.length === 0 || log.sentAt(log.length - 1) < since) continue;
    const { vhost } = record.labels.queue(queue);
    const { name: exchange, type } = record.labels.exchange(label, vhost);
    const sent = { vhost, exchange, routingKey };
    if (hears(dropped, type, sent) && !hears(kept, type, sent))
      return inconclusive(
        `Before the first fault, a temporary queue of ${name} got the messages to ${exchange} with the key ${JSON.stringify(routingKey)}. ` +
          'They were still sent after the last, and none of its temporary queues was bound for them. Bind the same keys after each reconnection.',
      );
  }
  return undefined;
}
