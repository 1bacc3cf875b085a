// Sorts what a service publishes into logs, by the queues that it is owed to, and pairs each publish with its answer.

import { figure } from '../../base/formatting.js';
import { isFrameworksExchange } from '../../definitions/model/frameworks.js';
import type { Connection } from './connections.js';
import type { ServiceRoutes } from './destinations.js';
import { ServiceLog, type Try } from './service-log.js';
import type { Traffic, Wire } from './traffic.js';

const MOST_DESTINATIONS = 1000;

export class Publishes {
  readonly all: Try[] = [];
  /** By queue: the first try of each message. */
  readonly sent = new Map<string, Try[]>();
  readonly #waiting = new Map<Connection, Map<number, Try>>();

  constructor(
    private readonly service: Traffic,
    private readonly destinations: ServiceRoutes,
  ) {}

  get awaitsConfirm(): boolean {
    return this.service.connections.sound.some((connection) =>
      [...(this.#waiting.get(connection)?.values() ?? [])].some(({ log }) => log.queues.length > 0),
    );
  }

  closed(connection: Connection): void {
    this.#waiting.delete(connection);
  }

  #logFor(event: Wire<'published'>, { vhost, node }: Connection): ServiceLog | undefined {
    const { labels, routes, stalls, timeline } = this.service.record;
    const { exchange, routingKey, confirms, persistent, expirationMs, t } = event;
    const cutAt = timeline.cutOffSince(node, t);
    const queues = this.destinations.of(vhost, event, cutAt);
    for (const queue of cutAt < t ? this.destinations.of(vhost, event, t) : [])
      if (!queues.includes(queue)) this.service.boundDuringCut.add(queue);
    // A dead letter goes by its own routing key, unless its queue gives it another.
    const isKeyed = queues.some(
      (queue) => routes.deadLetteringOf(queue)?.exchange != null && !routes.deadLetteringOf(queue)?.routingKey,
    );
    const isReply = exchange === '' && (routingKey === '' || this.service.isUnowed(vhost, routingKey));
    for (const name of exchange === '' && event.cc ? [routingKey, ...event.cc] : [])
      if (name !== '' && !labels.named(vhost, name) && !this.service.isUnowed(vhost, name))
        this.service.unfollowed.add(name);
    const isIgnored =
      queues.length === 0 &&
      (isReply || isFrameworksExchange(exchange) || (this.service.step.args.ignore ?? []).includes(exchange));
    const way = [
      vhost,
      exchange,
      queues,
      isKeyed && routingKey,
      isIgnored,
      confirms,
      persistent,
      expirationMs !== undefined,
    ];
    const key = way.join('\n');
    let log = this.service.logs.get(key);
    if (log?.stoppedAt !== undefined && this.service.isRunning && confirms) {
      log.stoppedAt = undefined;
      stalls.start(log, t);
    }
    if (log) return log;
    if (this.service.logs.size === MOST_DESTINATIONS) {
      this.service.cannotRead(`it publishes in more than the limit of ${figure(MOST_DESTINATIONS)} different ways`);
      return undefined;
    }
    const label = labels.exchangeLabels.find((each) => labels.exchange(each).name === exchange) ?? exchange;
    const args = {
      to: [...new Set(queues.map((queue) => labels.queue(queue).key))],
      ...(exchange && { exchange: label }),
    };
    log = new ServiceLog(this.service.client, t, this.service.step, queues, event, args, isIgnored);
    this.service.logs.set(key, log);
    this.service.record.addPublishLog(log);
    // Without confirms the wire shows no stall.
    if (!confirms) stalls.stop(log, t);
    if (!confirms) log.stoppedAt = t;
    return log;
  }

  published(event: Wire<'published'>, connection: Connection): void {
    const { t, n, confirms, requests = [], fed = [] } = event;
    const log = this.#logFor(event, connection);
    if (!log) return;
    const isKnown = log.seqOf(event.id) !== undefined;
    const attempt = log.publish(event, connection, this.service.episodes.length);
    this.all.push(attempt);
    this.service.habits.wasBlockedConsuming ||= connection.owesAcks && this.service.isInAlarm;
    if (!log.isIgnored) for (const request of requests) this.service.requests.published(request, attempt);
    if (!log.isIgnored)
      for (const id of fed.includes(event.id) ? fed : [event.id, ...fed])
        this.service.deliveries.published(id, attempt);
    if (confirms) this.#waiting.set(connection, (this.#waiting.get(connection) ?? new Map()).set(n, attempt));
    if (log.queues.length === 0) return;
    this.service.worked(t);
    connection.lastPublishAt = t;
    if (confirms) this.service.record.stalls.attempt(log, t);
    for (const queue of log.queues) {
      const { count = 0, firstAt = t } = this.service.sending.get(queue) ?? {};
      this.service.sending.set(queue, { count: count + 1, firstAt, latest: attempt });
      if (!confirms) this.service.record.queue(queue).tally.confirmed++;
      this.service.usage.used('published', queue, t);
      if ((!isKnown || attempt.isRepeat) && !this.sent.get(queue)?.push(attempt)) this.sent.set(queue, [attempt]);
    }
  }

  answered({ n, answer, t }: Wire<'answered'>, connection: Connection): void {
    const attempt = this.#waiting.get(connection)?.get(n);
    if (!attempt) return;
    this.#waiting.get(connection)?.delete(n);
    const { log } = attempt;
    log.settle(attempt, answer === 'never' && this.service.isStopping && !connection.wasHit ? 'cut short' : answer);
    if (answer !== 'confirmed') return;
    if (log.stoppedAt === undefined) this.service.record.stalls.confirm(log, t);
    for (const queue of log.queues) {
      this.service.record.queue(queue).tally.confirmed++;
      this.service.progress('published', queue, attempt.t, t);
    }
  }

  returned(event: Wire<'returned'>, { vhost, node }: Connection): void {
    const queues = this.destinations.of(vhost, event, this.service.record.timeline.cutOffSince(node, event.t)).join();
    for (const log of this.service.logs.values()) {
      const attempt = log.tries[log.seqOf(event.id) ?? -1];
      if (attempt?.state === 'written' && log.queues.join() === queues) log.settle(attempt, 'returned');
    }
  }
}
