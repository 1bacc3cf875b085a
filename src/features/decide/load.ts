// The queues and the clients of a trial.
import type { Option, Requirements } from './requirements-schema.js';

/** The queue that is watched through every node. It holds the backlog, and nobody consumes from it. */
export const QUEUE = 'orders';
/** The rest of the workload's queues, each with one publisher and its consumers. */
export const OTHERS = 'others';
export const BACKLOG = 'backlog';
/** The watched queue gets at least this many messages a second, however many queues share the rate. */
const FEWEST_A_SECOND = 10;

export interface Load {
  /** How many queues there are beside the watched one. */
  readonly others: number;
  /** Messages a second to the watched queue, and to each of the others. */
  readonly watchedRate: number;
  readonly otherRate: number;
}

/** A consumer that keeps up would hide a loss, so consumers need a queue beside the watched one. */
export function loadOf({ rate, queues, consumers }: Requirements['workload']): Load {
  const others = Math.max(queues - 1, consumers > 0 ? 1 : 0);
  const share = Number((rate / (others + 1)).toPrecision(4));
  return others === 0
    ? { others, watchedRate: rate, otherRate: 0 }
    : { others, watchedRate: Math.max(FEWEST_A_SECOND, share), otherRate: share };
}

export interface Clients {
  /** The nodes that the watched queue's publishers use. */
  readonly via: readonly string[];
  /** The nodes that the other clients use in turn, or `any`. */
  readonly routes: readonly string[];
  readonly backlog: number;
  /** A node that is cut off from its peers, and goes on hearing from a publisher. */
  readonly cutOff: string | undefined;
}

/** Fills the backlog, and then starts the clients. */
export function startLoad({ workload }: Requirements, { persistent }: Option, clients: Clients): object[] {
  const { size, consumers } = workload;
  const { via, routes, backlog, cutOff } = clients;
  const { others, watchedRate, otherRate } = loadOf(workload);
  return [
    ...(backlog > 0 ? [{ publish: { to: QUEUE, count: backlog, size, persistent, via: via[0] }, as: BACKLOG }] : []),
    ...Array.from({ length: consumers }, (_, index) => ({
      consume: { from: OTHERS, via: routes[index % routes.length] },
    })),
    ...(others > 0 ? [{ publish: { to: OTHERS, rate: otherRate, size, persistent, via: routes[0] }, as: OTHERS }] : []),
    { publish: { to: QUEUE, rate: watchedRate, size, persistent, via: cutOff ? [...via, cutOff] : via } },
  ];
}

/** Gives the consumers this long to catch up, before the ending repairs what may be keeping them from it. */
export function awaitConsumers({ workload }: Requirements, { type }: Option, within: string): object[] {
  if (workload.consumers === 0) return [];
  // A stream keeps what was read, so it has no depth to wait for.
  return [{ end: OTHERS }, type === 'stream' ? { sleep: within } : { expect: { depth: OTHERS, is: 0, within } }];
}
