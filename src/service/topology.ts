// The queues and exchanges of `try`'s scenario, from what the service was seen to use.
import type { z } from 'zod';
import { EnvironmentError } from '../base/errors.js';
import { figure, listed } from '../base/formatting.js';
import { auditDefinitions } from '../definitions/audit.js';
import { isFrameworksQueue } from '../definitions/model/frameworks.js';
import type { ResolvedQueue } from '../definitions/model/queue.js';
import { assignLabels } from '../definitions/topology/labels.js';
import { asScenario, nonEmpty, policyEntry } from '../definitions/topology/scenario.js';
import { idOf, type Named } from '../rabbitmq/resources.js';
import type { scenarioSchema } from '../scenario/schema.js';
import { type Discovery, type PublishAddress, routerOf, withSinks } from './discovery.js';
import { type FeedRules, isInternal, isOff, type PlannedFeed, planFeeds } from './feed.js';

const MOST_QUEUES = 100;

type Written = z.input<typeof scenarioSchema>;

/** A way into these queues. With no exchange, it is the default one. */
export interface Feed extends Pick<PlannedFeed, 'headers' | 'sample'> {
  readonly to: string[];
  readonly replyTo?: true;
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

export function triedTopology(given: Discovery, rules: FeedRules = {}): TriedTopology {
  const { discovery, notes } = withSinks(given);
  const { definitions, routing, rabbitmq } = discovery;
  const { broker, deadLetters } = auditDefinitions({ definitions, rabbitmq });
  const router = routerOf(routing);
  const internal = discovery.consumed.filter((each) => isInternal(each, discovery, rules));
  const isOwn = (queue: Named): boolean => internal.some((each) => idOf(each) === idOf(queue));
  // A queue that goes with its consumer loses its messages by design.
  const lasting = (queues: readonly Named[]): ResolvedQueue[] =>
    [...new Set(queues.map((each) => broker.queues.get(idOf(each))))].filter(
      (each): each is ResolvedQueue => each !== undefined && !each.autoDelete && !isOwn(each),
    );
  const reached = ({ vhost, exchange, routingKey }: PublishAddress): readonly Named[] =>
    router.route(vhost, exchange, routingKey).queues;
  const [to, read] = [lasting(discovery.published.flatMap(reached)), lasting(discovery.consumed)];
  const feeds = planFeeds(discovery, rules).filter(({ queues: [queue] }) => lasting([queue]).length > 0);
  const fedTo = lasting(feeds.flatMap(({ queues }) => queues));
  const idle = read.filter((queue) => isOff(queue, rules) && !to.includes(queue) && !fedTo.includes(queue));
  const from = read.filter((queue) => !idle.includes(queue));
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
  const all = new Set([...read, ...to, ...fedTo, ...lasting(possible)]);
  // The judge knows replies by itself. To ignore the default exchange for their sake would hide every other queue.
  const unowed = discovery.published.filter(
    (each) => lasting(reached(each)).length === 0 && !isUncertain(each) && each.exchange !== '',
  );
  const temporary = [
    ...new Set(
      [...discovery.consumed, ...discovery.published.flatMap(reached)]
        .filter((each) => lasting([each]).length === 0 && !isOwn(each))
        .map(({ name }) => name),
    ),
  ];
  const some = (queues: readonly Named[]): string => listed(queues.slice(0, 3).map(({ name }) => name));
  if (from.length + to.length === 0 && internal.length + idle.length > 0)
    throw new EnvironmentError(
      `the service reads only queues that are switched off or a framework's own, such as ${some([...idle, ...internal])}, so there is nothing to judge. Name one that carries its work with --feed QUEUE,sample=FILE`,
    );
  if (internal.length > 0)
    notes.push(`The lab leaves a framework's own queues alone, such as ${some(internal)}. With --feed it feeds one.`);
  if (idle.length > 0)
    notes.push(`Nothing is fed to ${listed(idle.map(({ name }) => name))}, so it need only subscribe there again.`);
  if (all.size === 0) {
    throw new EnvironmentError(
      `the service uses only exclusive or auto-delete queues, which lose their messages with each connection, so there is nothing to judge. The lab needs a queue that outlives a connection, which the service reads or publishes to`,
    );
  }
  if (temporary.length > 0)
    notes.push(
      `The lab does not count the messages of its exclusive or auto-delete queues, such as ${listed(temporary.slice(0, 2))}.`,
    );
  for (const queue of all) for (const target of lasting(deadLetters.get(queue)?.targets ?? [])) all.add(target);
  if (all.size > MOST_QUEUES)
    throw new EnvironmentError(
      `the service uses ${figure(all.size)} queues, and the limit is ${MOST_QUEUES}: write a scenario for some of them`,
    );

  const labels = assignLabels([...all]);
  const labelOf = (queue: ResolvedQueue): string => labels.get(queue) as string;
  const followed = [...discovery.published.filter((each) => lasting(reached(each)).length > 0), ...feeds];
  // The service may reject a message before the lab has asked the broker where that goes.
  const deadLettered = [...all].flatMap(({ vhost, deadLettering }) =>
    deadLettering ? { vhost, ...deadLettering } : [],
  );
  const entries = new Set([...followed, ...deadLettered].map(({ vhost, exchange }) => idOf({ vhost, name: exchange })));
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
  const ownNames = internal.flatMap(({ name }) => (isFrameworksQueue(name) ? [] : name));
  // A queue that only delays its messages passes them on by itself.
  const isDelay = (queue: ResolvedQueue): boolean =>
    queue.deadLettering !== undefined && queue.messageTtlMs !== undefined;
  return {
    head,
    to: to.map(labelOf),
    from: from.map(labelOf),
    feeds: feeds.map(({ queues: reaches, vhost, exchange, routingKey, headers, sample, reply }) => ({
      to: lasting(reaches).map(labelOf),
      ...(exchange !== '' && { exchange: exchangeLabel(vhost, exchange), routingKey }),
      ...(headers && { headers }),
      ...(sample && { sample }),
      ...((reply ?? discovery.answered.some((each) => idOf(each) === idOf(reaches[0]))) && { replyTo: true }),
    })),
    drained: [...new Set([...to, ...fedTo])].filter((queue) => !read.includes(queue) && !isDelay(queue)).map(labelOf),
    withoutDeadLetters: from.filter(({ deadLettering }) => !deadLettering).map(labelOf),
    ignore: [...new Set([...unowed.map(({ exchange }) => exchange), ...ownNames])],
    notes,
  };
}
