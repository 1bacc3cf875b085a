import { grouped } from '../../../base/grouped.js';
import type { Dropped } from '../../../definitions/dropped.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { assignLabels } from '../../../definitions/topology/labels.js';
import { isLoadable } from '../../../definitions/topology/loadable.js';
import {
  asScenario,
  type BindingEntry,
  type ChosenQueue,
  type ScenarioTopology,
} from '../../../definitions/topology/scenario.js';
import { type Binding, destinationId, idOf } from '../../../rabbitmq/resources.js';
import { type Exchange, hasConditions } from '../../../rabbitmq/routing.js';
import { nodeNames } from '../../../scenario/schema.js';
import { line } from '../../../scenario/values.js';
import { rehearsedKeys } from './policies.js';
import type { SampledQueue } from './sample.js';

/** Beside those that traced messages travel by. Each takes a connection to make. */
const MOST_BINDINGS_OF_A_QUEUE = 5;

type LoadedQueue = Pick<SampledQueue, 'queue' | 'label' | 'target' | 'wouldClog' | 'routes'>;

export interface RehearsedTopology extends ScenarioTopology {
  /** The bindings that traced messages travel by, which must be made again if a fault takes either end. */
  readonly travelled: readonly BindingEntry[];
}

function queueOf(
  sampled: LoadedQueue,
  sampledQueues: readonly LoadedQueue[],
  { version, nodes }: Broker,
  dropped: Dropped,
): ChosenQueue {
  const { queue, target, wouldClog } = sampled;
  const { name, vhost, type, durable, members, deadLettering } = queue;
  const args = {
    ...rehearsedKeys('argument', queue.arguments, version, dropped),
    // Without this argument, "deadLetter" would lay a route of its own over the policy's.
    ...(target && { 'x-dead-letter-exchange': deadLettering?.exchange }),
    ...(wouldClog && { 'x-dead-letter-strategy': 'at-most-once' }),
  };
  if (wouldClog) dropped.add('at-least-once strategy', 'clogging');
  if (queue.autoDelete) dropped.add('auto-delete flag', 'vanishing');
  return {
    ...{ name, vhost, type, durable, arguments: args },
    members: members === nodes || members === 1 ? members : nodeNames(members),
    ...(target && { deadLetter: sampledQueues.find((each) => each.queue === target)?.label }),
  };
}

/**
 * The rehearsed queues, with the exchanges and bindings that lead to them and from them. The arguments of bindings may be
 * kept where they are known to hold no secret.
 */
export function topologyOf(
  sampledQueues: readonly LoadedQueue[],
  broker: Broker,
  dropped: Dropped,
  keepsArguments = false,
): RehearsedTopology {
  const exchangeAt = (vhost: string, name: string): Exchange | undefined => broker.exchanges.get(idOf({ vhost, name }));
  const queueIds = new Set(sampledQueues.map(({ queue }) => idOf(queue)));
  const canLoad = (binding: Binding): boolean => {
    const source = exchangeAt(binding.vhost, binding.source) as Exchange;
    const onward = binding.to === 'exchange' ? (exchangeAt(binding.vhost, binding.destination) as Exchange) : source;
    const needsHeaders = !keepsArguments && source.type === 'headers' && hasConditions(binding);
    return isLoadable(source) && isLoadable(onward) && !needsHeaders && line.safeParse(binding.routingKey).success;
  };

  const routes = sampledQueues.flatMap((sampled) => sampled.routes);
  const travelled = new Set(routes.flatMap((route) => route.bindings));
  const incoming = broker.bindings.filter((each) => each.to === 'queue' && queueIds.has(destinationId(each)));
  const relevant = [...incoming, ...[...travelled].filter(({ to }) => to === 'exchange')];
  const loadable = relevant.filter(canLoad);
  const bindings = [...grouped(loadable, (each) => each.to + destinationId(each)).values()].flatMap((alike) =>
    alike.filter((each, index) => travelled.has(each) || index < MOST_BINDINGS_OF_A_QUEUE),
  );
  dropped.add('binding', 'unroutable', relevant.length - loadable.length);
  dropped.add('binding', 'unneeded', broker.bindings.length - relevant.length + loadable.length - bindings.length);
  dropped.add('argument of a binding', 'private', bindings.flatMap((each) => Object.keys(each.arguments)).length);

  const onward = new Set(bindings.filter(({ to }) => to === 'exchange').map(destinationId));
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
  const left = [...broker.exchanges.values()].filter((each) => !labels.has(each) && !each.name.startsWith('amq.'));
  for (const each of left) dropped.add('exchange', isLoadable(each) ? 'unneeded' : 'unroutable');

  const withoutArguments = (binding: Binding): Binding => (keepsArguments ? binding : { ...binding, arguments: {} });
  const topology = asScenario({
    queues: sampledQueues.map((sampled) => [queueOf(sampled, sampledQueues, broker, dropped), sampled.label]),
    exchanges: [...labels].map(([{ name, vhost, type, durable, alternate }, label]) => {
      const args = alternate !== undefined && !name.startsWith('amq.') ? { 'alternate-exchange': alternate } : {};
      return [{ name, vhost, type, durable, arguments: args }, label];
    }),
    bindings: bindings.map(withoutArguments),
  });
  const used = bindings.filter((each) => travelled.has(each)).map(withoutArguments);
  return { ...topology, travelled: topology.bindingEntries(used) };
}
