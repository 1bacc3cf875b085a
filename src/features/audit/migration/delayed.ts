// An "x-delayed-message" exchange routes a message when it falls due, even while every application is stopped.
import { grouped } from '../../../base/grouped.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { deadLetterRoute } from '../../../definitions/model/dead-letters.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { idOf } from '../../../rabbitmq/resources.js';
import type { Exchange } from '../../../rabbitmq/routing.js';

/** The queues that such a message may reach with any key, also through other exchanges and as a dead letter. */
export function queuesAfterDelay(broker: Broker): Set<ResolvedQueue> {
  const { queues, exchanges } = broker;
  const bindings = grouped(broker.bindings, ({ vhost, source }) => idOf({ vhost, name: source }));
  const nextOf = (thing: Exchange | ResolvedQueue): (Exchange | ResolvedQueue | undefined)[] => {
    const id = (name: string): string => idOf({ vhost: thing.vhost, name });
    const through = (name: string): (Exchange | ResolvedQueue | undefined)[] =>
      name === '' ? [...queues.values()].filter(({ vhost }) => vhost === thing.vhost) : [exchanges.get(id(name))];
    if (!('deadLettering' in thing))
      return [
        ...(thing.alternate === undefined ? [] : through(thing.alternate)),
        ...(bindings.get(idOf(thing)) ?? []).map(({ to, destination }) =>
          (to === 'queue' ? queues : exchanges).get(id(destination)),
        ),
      ];
    if (!thing.deadLettering) return [];
    const route = deadLetterRoute(thing, undefined, broker);
    return [...route.queues, ...(route.isCertain ? [] : through(thing.deadLettering.exchange))];
  };
  const reached = new Set<Exchange | ResolvedQueue>(
    [...exchanges.values()].filter(({ type }) => type === 'x-delayed-message'),
  );
  for (const thing of reached) for (const next of nextOf(thing)) if (next) reached.add(next);
  return new Set([...queues.values()].filter((queue) => reached.has(queue)));
}
