import type { Labels, Queue } from './labels.js';

export interface Declaration {
  readonly queue: string;
  readonly durable: boolean;
  readonly exclusive: boolean;
  readonly autoDelete?: boolean;
  readonly arguments: Readonly<Record<string, unknown>>;
}

/** What `queue.declare` is sent. A list of members starts as one, unless it is the whole cluster, and grows from there. */
export function declarationOf(queue: Queue, labels: Labels, clusterSize: number): Declaration {
  const { name, type, durable, exclusive = false, members, deadLetter } = queue;
  const size = Array.isArray(members) ? (members.length === clusterSize ? clusterSize : 1) : members;
  const isRouted = queue.arguments?.['x-dead-letter-exchange'] !== undefined;
  return {
    queue: name,
    durable,
    exclusive,
    ...(queue.autoDelete && { autoDelete: true }),
    arguments: {
      'x-queue-type': type,
      ...(size !== undefined && type === 'quorum' && { 'x-quorum-initial-group-size': size }),
      ...(size !== undefined && type === 'stream' && { 'x-initial-cluster-size': size }),
      ...(deadLetter !== undefined &&
        !isRouted && { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': labels.queue(deadLetter).name }),
      ...queue.arguments,
    },
  };
}

/** What an application sends that knows the queue's arguments. It names no type for a classic queue, as most do not. */
export function usualDeclarationOf(queue: Queue, labels: Labels, clusterSize: number): Declaration {
  const { arguments: all, ...rest } = declarationOf(queue, labels, clusterSize);
  const { 'x-queue-type': _, ...untyped } = all;
  return { ...rest, arguments: queue.type === 'classic' ? { ...untyped, ...queue.arguments } : all };
}
