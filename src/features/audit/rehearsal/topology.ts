import type { z } from 'zod';
import { grouped } from '../../../base/grouped.js';
import type { Dropped } from '../../../definitions/dropped.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { keyOf } from '../../../definitions/model/keys.js';
import { without } from '../../../definitions/model/policies.js';
import { assignLabels } from '../../../definitions/topology/labels.js';
import { isLoadable } from '../../../definitions/topology/loadable.js';
import { type Binding, idOf } from '../../../rabbitmq/resources.js';
import { type Exchange, hasConditions } from '../../../rabbitmq/routing.js';
import { nodeNames } from '../../../scenario/schema.js';
import type { bindingSchema, exchangeSchema, queueSchema } from '../../../scenario/topology.js';
import { type AmqpTable, line } from '../../../scenario/values.js';
import { isDropped } from './policies.js';
import type { SampledQueue } from './sample.js';

/** Beside those that traced messages travel by. Each takes a connection to make. */
const MOST_BINDINGS_OF_A_QUEUE = 5;

type LoadedQueue = Pick<SampledQueue, 'queue' | 'label' | 'target' | 'wouldClog' | 'routes'>;
type WrittenBinding = z.input<typeof bindingSchema>;

export interface RehearsedTopology {
  readonly queues: Record<string, z.input<typeof queueSchema>>;
  readonly exchanges: Record<string, z.input<typeof exchangeSchema>>;
  readonly bindings: WrittenBinding[];
  /** The bindings that traced messages travel by, which must be made again if a fault takes either end. */
  readonly travelled: readonly WrittenBinding[];
  exchangeLabel(vhost: string, name: string): string;
}

function queueOf(
  sampled: LoadedQueue,
  sampledQueues: readonly LoadedQueue[],
  { version, nodes }: Broker,
  dropped: Dropped,
): RehearsedTopology['queues'][string] {
  const { queue, label, target, wouldClog } = sampled;
  const { name, vhost, type, durable, members, deadLettering } = queue;
  const isArgument = (argument: string): boolean =>
    argument.startsWith('x-') && keyOf(argument.slice(2), version)?.argument !== undefined;
  const args = {
    ...without(queue.arguments, (argument) => {
      const key = isArgument(argument) || argument === 'x-queue-type' ? argument.slice(2) : '';
      return isDropped(key, queue.arguments[argument], version, dropped);
    }),
    // Without this argument, "deadLetter" would lay a route of its own over the policy's.
    ...(target && { 'x-dead-letter-exchange': deadLettering?.exchange }),
    ...(wouldClog && { 'x-dead-letter-strategy': 'at-most-once' }),
  };
  if (wouldClog) dropped.add('at-least-once strategy', 'clogging');
  if (queue.autoDelete) dropped.add('auto-delete flag', 'vanishing');
  return {
    ...(label !== name && { name }),
    ...(vhost !== '/' && { vhost }),
    type,
    ...(!durable && { durable }),
    ...(type !== 'classic' && { members: members === nodes || members === 1 ? members : nodeNames(members) }),
    ...(Object.keys(args).length > 0 && { arguments: args as AmqpTable }),
    ...(target && { deadLetter: sampledQueues.find((each) => each.queue === target)?.label }),
  };
}

/** The rehearsed queues, with the exchanges and bindings that lead to them and from them. */
export function topologyOf(sampledQueues: readonly LoadedQueue[], broker: Broker, dropped: Dropped): RehearsedTopology {
  const exchangeAt = (vhost: string, name: string): Exchange | undefined => broker.exchanges.get(idOf({ vhost, name }));
  const queueLabels = new Map(sampledQueues.map(({ queue, label }) => [idOf(queue), label]));
  const destinationOf = ({ vhost, destination }: Binding): string => idOf({ vhost, name: destination });
  const canLoad = (binding: Binding): boolean => {
    const source = exchangeAt(binding.vhost, binding.source) as Exchange;
    const onward = binding.to === 'exchange' ? (exchangeAt(binding.vhost, binding.destination) as Exchange) : source;
    const needsHeaders = source.type === 'headers' && hasConditions(binding);
    return isLoadable(source) && isLoadable(onward) && !needsHeaders && line.safeParse(binding.routingKey).success;
  };

  const routes = sampledQueues.flatMap((sampled) => sampled.routes);
  const travelled = new Set(routes.flatMap((route) => route.bindings));
  const incoming = broker.bindings.filter((each) => each.to === 'queue' && queueLabels.has(destinationOf(each)));
  const relevant = [...incoming, ...[...travelled].filter(({ to }) => to === 'exchange')];
  const loadable = relevant.filter(canLoad);
  const bindings = [...grouped(loadable, (each) => each.to + destinationOf(each)).values()].flatMap((alike) =>
    alike.filter((each, index) => travelled.has(each) || index < MOST_BINDINGS_OF_A_QUEUE),
  );
  dropped.add('binding', 'unroutable', relevant.length - loadable.length);
  dropped.add('binding', 'unneeded', broker.bindings.length - relevant.length + loadable.length - bindings.length);
  dropped.add('argument of a binding', 'private', bindings.flatMap((each) => Object.keys(each.arguments)).length);

  const onward = grouped(
    bindings.filter(({ to }) => to === 'exchange'),
    destinationOf,
  );
  const touched = [
    ...routes.flatMap((route) => route.exchanges),
    ...bindings.map((each) => exchangeAt(each.vhost, each.source) as Exchange),
  ];
  // A built-in exchange needs an entry only to be bound to another.
  const declared = [...new Set(touched)].filter(
    (each) => isLoadable(each) && (!each.name.startsWith('amq.') || onward.has(idOf(each))),
  );
  const labels = assignLabels(declared.filter(({ name }) => !name.startsWith('amq.')));
  for (const each of declared) if (!labels.has(each)) labels.set(each, `${each.name} ${labels.size + 1}`);
  const exchangeLabel = (vhost: string, name: string): string =>
    labels.get(exchangeAt(vhost, name) as Exchange) ?? name;
  const left = [...broker.exchanges.values()].filter((each) => !labels.has(each) && !each.name.startsWith('amq.'));
  for (const each of left) dropped.add('exchange', isLoadable(each) ? 'unneeded' : 'unroutable');

  const from = ({ vhost, source, routingKey }: Binding): Omit<WrittenBinding, 'queue'> => ({
    exchange: exchangeLabel(vhost, source),
    ...(routingKey !== '' && { routingKey }),
  });
  const written = (binding: Binding): WrittenBinding[] =>
    binding.to === 'queue' ? [{ ...from(binding), queue: queueLabels.get(destinationOf(binding)) as string }] : [];
  const exchanges = [...labels].map(([exchange, label]) => {
    const { name, vhost, type, durable, alternate } = exchange;
    const entry = {
      ...(label !== name && { name }),
      ...(vhost !== '/' && { vhost }),
      type,
      ...(!durable && { durable }),
      ...(alternate !== undefined && !name.startsWith('amq.') && { arguments: { 'alternate-exchange': alternate } }),
      ...(onward.has(idOf(exchange)) && { boundTo: onward.get(idOf(exchange))?.map(from) }),
    };
    return [label, entry] as const;
  });
  return {
    queues: Object.fromEntries(
      sampledQueues.map((sampled) => [sampled.label, queueOf(sampled, sampledQueues, broker, dropped)]),
    ),
    exchanges: Object.fromEntries(exchanges),
    bindings: bindings.flatMap(written),
    travelled: bindings.filter((each) => travelled.has(each)).flatMap(written),
    exchangeLabel,
  };
}
