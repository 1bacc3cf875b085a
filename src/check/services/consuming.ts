// Adds a service's subscriptions and deliveries to the record.

import { labelDeaths } from '../../history/deaths.js';
import type { Connection } from './connections.js';
import type { Traffic, Wire } from './traffic.js';

export function takeSubscription(
  service: Traffic,
  event: Wire<'subscribed' | 'unsubscribed'>,
  connection: Connection,
): void {
  const queue = service.record.labels.named(connection.vhost, event.queue)?.label;
  const change = event.kind === 'subscribed' ? 1 : -1;
  if (queue === undefined) {
    (service.isUnowed(connection.vhost, event.queue) ? service.ignoredQueues : service.unfollowed).add(event.queue);
    if (service.temporary.has(connection.vhost, event.queue) && !service.step.args.ignore?.includes(event.queue))
      service.temporary.subscription(event.queue, change, connection, event.t);
    return;
  }
  connection.consumers.set(queue, (connection.consumers.get(queue) ?? 0) + change);
  if (event.kind !== 'subscribed') {
    service.recovery.disturbed();
    return;
  }
  if (!service.subscriptions.get(queue)?.push(event)) service.subscriptions.set(queue, [event]);
  const { serviceReaders } = service.record;
  serviceReaders.set(queue, (serviceReaders.get(queue) ?? new Set<number>()).add(service.client));
  service.usage.used('consumed', queue, event.t, 0);
  if (event.autoAck) service.record.lossEvidence.autoAckedUnseen.add(queue);
  if (event.autoAck) service.habits.autoAck.add(queue);
  else connection.owesAcks = true;
  const seen = {
    connection: ++service.record.queue(queue).deliveryLog.connections,
    subscribed: true,
    subscribedAt: event.t,
  };
  service.consumers.set(queue, {
    queue,
    step: service.step.number,
    startedAt: event.t,
    node: 'any',
    isExternal: true,
    ...seen,
  });
}

export function takeDelivery(service: Traffic, event: Wire<'delivered'>, connection: Connection): void {
  const { vhost } = connection;
  const { labels, routes } = service.record;
  const { id, redelivered, reply, heldMs, t } = event;
  const consumer = service.consumers.get(labels.named(vhost, event.queue)?.label ?? '');
  const at = t - heldMs;
  if (!consumer && reply === 'ack') service.temporary.acked(event, at, connection);
  if (!consumer) return;
  const { queue } = consumer;
  const key = `${queue}\n${id}`;
  const other = service.deliveries.receiptOf(queue, id);
  for (const episode of service.episodes) episode.wasAtWork ||= at <= episode.begin && episode.begin <= t;
  const receipt = service.deliveries.take(queue, event);
  if (!receipt) return;
  const past = event.deaths && { deaths: labelDeaths(event.deaths, vhost, labels) };
  const hasNoRoute = service.record.delivered(
    { type: 'delivered', t, client: service.client, id, sum: 0, redelivered, reply, ...past },
    consumer,
  );
  // The broker never heard a reject if it delivers that message again.
  if (redelivered) service.rejected.delete(key);
  const isDeadEnd = hasNoRoute || routes.hopsFrom(queue).length === 0;
  const isGone = reply === 'reject' && isDeadEnd && labels.queue(queue).type !== 'stream';
  if (isGone && !other?.wasAcked) service.rejected.set(key, { queue, id, t });
  if (reply !== 'never') service.worked(t);
  if (reply !== 'ack') return;
  service.consumed++;
  // What it acks while the lab ends it may be cut short by that.
  receipt.isDone = !service.isStopping;
  service.usage.used('consumed', queue, t);
  if (service.habits.autoAck.has(queue)) service.lastAutoAckAt = t;
  service.progress('consumed', queue, at, t);
}
