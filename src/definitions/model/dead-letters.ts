import { listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { idOf } from '../../rabbitmq/resources.js';
import { CORE_TYPES, type Route } from '../../rabbitmq/routing.js';
import { shareAKey } from '../../rabbitmq/topic-overlap.js';
import type { Definitions } from '../read/definitions.js';
import type { Broker } from './broker.js';
import { Coverage, type Keys } from './coverage.js';
import type { ResolvedQueue } from './queue.js';
import { mayBeRead, withReaders } from './readers.js';

/** One way for a message to come into a queue. */
export interface Arrival {
  readonly exchange: string;
  readonly routingKey: string;
  /** False if the key is only one of many that would do. */
  readonly isExact: boolean;
  /** The key of a topic binding, with its wildcards. */
  readonly pattern?: string | undefined;
}

export interface DeadLetterPaths {
  /** The queues that the file shows them to reach. */
  readonly targets: readonly ResolvedQueue[];
  /** The temporary queues that they reach too, such as that of a shovel. */
  readonly readers?: readonly ResolvedQueue[];
  /** Why some or all of them reach no queue. */
  readonly deadEnd: string | undefined;
  /** Why the files cannot show that all of them reach one. */
  readonly doubt?: string | undefined;
  /** What would end the doubt, if a routing key would not. */
  readonly remedy?: string | undefined;
  /** They reach no queue but the one that they left. */
  readonly isLoop: boolean;
  readonly arrivals: readonly Arrival[];
}

/** Follows the dead letters of each queue that has a dead-letter exchange. */
export function followDeadLetters(imported: Broker, definitions: Definitions): Map<ResolvedQueue, DeadLetterPaths> {
  const broker = withReaders(imported, definitions);
  const { router, exchanges } = broker;
  const sources = [...broker.queues.values()].filter(({ deadLettering }) => deadLettering);
  const comings: (Arrival & { readonly to: string })[] = [];
  for (const { vhost, source, destination, to, routingKey } of broker.bindings) {
    if (to !== 'queue') continue;
    const type = exchanges.get(idOf({ vhost, name: source }))?.type;
    const sample = type === 'topic' ? routingKey.replace(/(?<=^|\.)[*#](?=\.|$)/g, 'any') : routingKey;
    const isExact = (type === 'direct' || type === 'topic') && sample === routingKey;
    const pattern = type === 'topic' ? routingKey : undefined;
    comings.push({ to: idOf({ vhost, name: destination }), exchange: source, routingKey: sample, isExact, pattern });
  }
  const followed = new Set<Route<ResolvedQueue>>();
  for (const { vhost, deadLettering } of sources) {
    if (deadLettering?.routingKey === undefined) continue;
    const { exchange, routingKey } = deadLettering;
    const route = router.route(vhost, exchange, routingKey);
    if (followed.has(route)) continue;
    followed.add(route);
    for (const queue of route.queues) comings.push({ to: idOf(queue), exchange, routingKey, isExact: true });
  }
  const byQueue = grouped(comings, ({ to }) => to);
  const coverage = new Coverage(broker);
  const isRead = mayBeRead(imported, definitions);
  const isImported = (queue: ResolvedQueue): boolean => imported.queues.has(idOf(queue));
  return new Map(
    sources.map((queue): [ResolvedQueue, DeadLetterPaths] => {
      const { targets, ...paths } = pathsOf(queue, byQueue.get(idOf(queue)) ?? [], broker, coverage);
      const read = paths.deadEnd !== undefined && deadLetterRoute(queue, undefined, broker).exchanges.find(isRead);
      const unsure = read && {
        deadEnd: undefined,
        doubt: `whether its dead letters reach a queue depends on a shovel or a federation link that may read ${read.name}`,
      };
      const readers = targets.filter((each) => !isImported(each));
      return [queue, { ...paths, ...unsure, targets: targets.filter(isImported), readers }];
    }),
  );
}

/** Where the queue sends a dead letter that came with this key. */
export function deadLetterRoute(
  { vhost, deadLettering }: ResolvedQueue,
  key: string | undefined,
  { router }: Broker,
): Route<ResolvedQueue> {
  return router.route(vhost, deadLettering?.exchange ?? '', deadLettering?.routingKey ?? key);
}

function pathsOf(queue: ResolvedQueue, bound: readonly Arrival[], broker: Broker, coverage: Coverage): DeadLetterPaths {
  const { exchange = '', routingKey } = queue.deadLettering ?? {};
  const byName: Arrival = { exchange: '', routingKey: queue.name, isExact: true };
  const arrivals = [byName, ...bound];
  if (exchange !== '' && !broker.exchanges.has(idOf({ vhost: queue.vhost, name: exchange })))
    return { targets: [], deadEnd: `there is no exchange ${exchange}`, isLoop: false, arrivals };

  // Any queue can be reached by its name, but that is taken to be how it is used only if it has no other way in.
  const usual = routingKey === undefined && bound.length > 0 ? bound : [byName];
  const routed = usual.map((arrival) => ({ arrival, route: deadLetterRoute(queue, arrival.routingKey, broker) }));
  const isEmpty = ({ queues, isCertain }: Route<ResolvedQueue>): boolean => isCertain && queues.length === 0;
  const targets = [...new Set(routed.flatMap(({ route }) => route.queues))];
  const unrouted = routed.flatMap(({ arrival, route }) => (isEmpty(route) ? arrival : []));
  const stuck = unrouted.find(({ isExact, pattern }) => isExact || (pattern && takesNoKeyOf(pattern, queue, broker)));
  const through = exchange === '' ? 'the default exchange' : exchange;

  const isLoop = routed.every(({ route }) => isOnlyTo(queue, route));

  let deadEnd: string | undefined;
  if (isEmpty(deadLetterRoute(queue, undefined, broker)) && routingKey === undefined)
    deadEnd = `${through} reaches no queue`;
  else if (stuck) deadEnd = `${through} has no route for the key "${routingKey ?? stuck.pattern ?? stuck.routingKey}"`;
  else if (isLoop) deadEnd = lossInLoop(queue);
  if (deadEnd !== undefined) return { targets, deadEnd, isLoop, arrivals };

  const keeps = (target: ResolvedQueue): boolean => target !== queue || lossInLoop(queue) === undefined;
  const unsure = routed.find(({ arrival }) => {
    const keys = routingKey === undefined ? keysOf(arrival, queue, broker) : { key: routingKey };
    return !coverage.routesAll(queue.vhost, exchange, keys, keeps);
  });
  for (const { name, type } of unsure?.route.exchanges ?? []) {
    const meant = type.trim().toLowerCase();
    if (meant === type || !CORE_TYPES.includes(meant)) continue;
    const doubt = `the way leads through ${name}, whose type the broker does not know`;
    return { targets, deadEnd, doubt, remedy: `write "${meant}"`, isLoop, arrivals };
  }
  const doubt =
    unsure &&
    (unsure.route.isCertain
      ? 'its dead-letter exchange takes only some of the routing keys that can reach it to another queue'
      : 'whether its dead letters reach a queue depends on their headers, or on a plugin');
  return { targets, deadEnd, doubt, isLoop, arrivals };
}

/** Only a direct or a topic exchange limits the keys that come through a binding. */
function keysOf({ exchange, routingKey, isExact, pattern }: Arrival, { vhost }: ResolvedQueue, broker: Broker): Keys {
  const delayedType = broker.exchanges.get(idOf({ vhost, name: exchange }))?.delayedType;
  if (isExact || delayedType === 'direct') return { key: routingKey };
  return { pattern: pattern ?? (delayedType === 'topic' ? routingKey : '#') };
}

/** Whether its dead-letter exchange has no binding for any key that this topic binding lets in. */
function takesNoKeyOf(pattern: string, queue: ResolvedQueue, broker: Broker): boolean {
  const { exchanges, bindings } = deadLetterRoute(queue, undefined, broker);
  const [first] = exchanges;
  if (!first || first.alternate !== undefined || !['direct', 'topic'].includes(first.type)) return false;
  return !bindings.some(
    ({ source, routingKey }) => source === first.name && shareAKey(pattern, routingKey, first.type === 'topic'),
  );
}

/** The broker lets a message go round only if a consumer rejected it. A queue may ask for that, to retry it later. */
function lossInLoop(queue: ResolvedQueue): string | undefined {
  const { arguments: args, messageTtlMs, maxLength, maxLengthBytes, overflow, deliveryLimit, policy } = queue;
  const isOwn = 'x-dead-letter-exchange' in args;
  const isLimitAsked = 'x-delivery-limit' in args || 'delivery-limit' in (policy.policy?.definition ?? {});
  const limits = [
    messageTtlMs !== undefined && 'time to live',
    (maxLength ?? maxLengthBytes) !== undefined && overflow === 'drop-head' && 'length limit',
    deliveryLimit !== undefined && (isLimitAsked || !isOwn) && 'delivery limit',
  ].filter((each) => each !== false);
  if (limits.length === 0) return undefined;
  const cause = isOwn ? '' : `the policy ${policy.policy?.name} matches it too, so `;
  return `${cause}they lead back to it, and the broker drops what goes over its ${listed(limits, 'or')}`;
}

export function isOnlyTo(queue: ResolvedQueue, { queues, isCertain }: Route<ResolvedQueue>): boolean {
  return isCertain && queues.length === 1 && queues[0] === queue;
}
