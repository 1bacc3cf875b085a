// The queues and exchanges of `try`'s scenario, from what the service was seen to use.
import type { z } from 'zod';
import { EnvironmentError } from '../../base/errors.js';
import { figure, listed } from '../../base/formatting.js';
import { auditDefinitions } from '../../definitions/audit.js';
import type { ResolvedQueue } from '../../definitions/model/queue.js';
import { assignLabels } from '../../definitions/topology/labels.js';
import { asScenario, nonEmpty, policyEntry } from '../../definitions/topology/scenario.js';
import { idOf, type Named } from '../../rabbitmq/resources.js';
import type { scenarioSchema } from '../../scenario/schema.js';
import { addressOf, type Discovery, type PublishAddress, routerOf, withSinks } from './discovery.js';

const MOST_QUEUES = 100;

type Written = z.input<typeof scenarioSchema>;

/** A way into one queue. With no exchange, it is the default one. */
export interface Feed {
  readonly to: string;
  readonly exchange?: string;
  readonly routingKey?: string;
}

export interface TriedTopology {
  readonly head: Pick<Written, 'queues' | 'exchanges' | 'bindings' | 'policies'>;
  /** By label: what the service publishes to, and what it reads. */
  readonly to: string[];
  readonly from: string[];
  readonly feeds: readonly Feed[];
  /** Those that it publishes to, and that nothing else empties. */
  readonly drained: string[];
  /** Those of `from` in which a rejected message is gone for good. */
  readonly withoutDeadLetters: string[];
  readonly ignore: string[];
  /** What the lab added or left out. */
  readonly notes: readonly string[];
}

export function triedTopology(given: Discovery): TriedTopology {
  const { discovery, notes } = withSinks(given);
  const { definitions, routing, rabbitmq } = discovery;
  const { broker, deadLetters } = auditDefinitions({ definitions, rabbitmq });
  const router = routerOf(routing);
  // A queue that goes with its consumer loses its messages by design.
  const lasting = (queues: readonly Named[]): ResolvedQueue[] =>
    [...new Set(queues.map((each) => broker.queues.get(idOf(each))))].filter(
      (each): each is ResolvedQueue => each !== undefined && !each.autoDelete,
    );
  const reached = ({ vhost, exchange, routingKey }: PublishAddress): readonly Named[] =>
    router.route(vhost, exchange, routingKey).queues;
  const [to, from] = [lasting(discovery.published.flatMap(reached)), lasting(discovery.consumed)];
  // Headers or a plugin decide where these go. Each must then turn up in one of the queues that are bound there.
  const isUncertain = ({ vhost, exchange, routingKey }: PublishAddress): boolean =>
    !router.route(vhost, exchange, routingKey).isCertain;
  const uncertain = discovery.published.filter(isUncertain);
  const passed = new Set(
    uncertain.flatMap((each) => router.route(each.vhost, each.exchange, undefined).exchanges).map(idOf),
  );
  const possible = routing.bindings
    .filter(({ to: kind, vhost, source }) => kind === 'queue' && passed.has(idOf({ vhost, name: source })))
    .map(({ vhost, destination }) => ({ vhost, name: destination }));
  if (uncertain[0] && from.length + to.length === 0)
    throw new EnvironmentError(
      `the service publishes only where headers or a plugin choose the queue, as at the exchange ${uncertain[0].exchange}, so the lab cannot tell which queue is owed a message`,
    );
  const all = new Set([...from, ...to, ...lasting(possible)]);
  // The judge knows replies by itself. To ignore the default exchange for their sake would hide every other queue.
  const unowed = discovery.published.filter(
    (each) => lasting(reached(each)).length === 0 && !isUncertain(each) && each.exchange !== '',
  );
  const temporary = [
    ...new Set(
      [...discovery.consumed, ...discovery.published.flatMap(reached)]
        .filter((each) => lasting([each]).length === 0)
        .map(({ name }) => name),
    ),
  ];
  if (all.size === 0) {
    throw new EnvironmentError(
      `the service uses only exclusive or auto-delete queues, which lose their messages with each connection, so there is nothing to judge`,
    );
  }
  if (temporary.length > 0)
    notes.push(
      `The lab does not follow its exclusive or auto-delete queues, such as ${listed(temporary.slice(0, 2))}.`,
    );
  for (const queue of all) for (const target of lasting(deadLetters.get(queue)?.targets ?? [])) all.add(target);
  if (all.size > MOST_QUEUES)
    throw new EnvironmentError(
      `the service uses ${figure(all.size)} queues, and the limit is ${MOST_QUEUES}: write a scenario for some of them`,
    );

  const labels = assignLabels([...all]);
  const labelOf = (queue: ResolvedQueue): string => labels.get(queue) as string;
  const feeds = lasting(discovery.fed).map((queue) => ({ queue, address: addressOf(queue, discovery) }));
  const followed = [
    ...discovery.published.filter((each) => lasting(reached(each)).length > 0),
    ...feeds.map(({ address }) => address),
  ];
  const entries = new Set(followed.map(({ vhost, exchange }) => idOf({ vhost, name: exchange })));
  const { queues, exchanges, bindings, exchangeLabel } = asScenario({
    // The service declares its queues again, so the broker must choose their members as it does for the service.
    queues: [...labels].map(([{ members: _, ...queue }, label]) => [queue, label]),
    exchanges: assignLabels(definitions.exchanges.filter((each) => entries.has(idOf(each)))),
    bindings: routing.bindings.filter(
      ({ vhost, source, to: kind }) => kind === 'queue' && source !== '' && entries.has(idOf({ vhost, name: source })),
    ),
  });
  const policies = [
    ...new Set(
      [...all].flatMap(({ policy, operatorPolicy }) => [policy.policy ?? [], operatorPolicy.policy ?? []].flat()),
    ),
  ];
  const head = { queues, ...nonEmpty({ exchanges, bindings, policies: policies.map(policyEntry) }) };
  // A queue that only delays its messages passes them on by itself.
  const isDelay = (queue: ResolvedQueue): boolean =>
    queue.deadLettering !== undefined && queue.messageTtlMs !== undefined;
  return {
    head,
    to: to.map(labelOf),
    from: from.map(labelOf),
    feeds: feeds.map(({ queue, address: { vhost, exchange, routingKey } }) => ({
      to: labelOf(queue),
      ...(exchange !== '' && { exchange: exchangeLabel(vhost, exchange), routingKey }),
    })),
    drained: to.filter((queue) => !from.includes(queue) && !isDelay(queue)).map(labelOf),
    withoutDeadLetters: from.filter(({ deadLettering }) => !deadLettering).map(labelOf),
    ignore: [...new Set(unowed.map(({ exchange }) => exchange))],
    notes,
  };
}
