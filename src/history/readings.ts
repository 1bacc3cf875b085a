import type { Named } from '../rabbitmq/resources.js';
import type { Defined } from '../scenario/expectations.js';

/** What a node was asked on behalf of one step. Queues go by label; the topology goes by the broker's own names. */
export type Reading =
  | { kind: 'topology'; queues: Named[]; exchanges: Named[]; bindings: NamedBinding[] }
  | ({ kind: 'definitions' } & Defined)
  /** All the topology of an export. */
  | { kind: 'export'; entries: ExportEntry[] }
  /** Ready and unacked messages together. A queue that could not be counted is left out. */
  | { kind: 'depths'; depths: Record<string, number> }
  | { kind: 'members'; members: Record<string, string[]> }
  | { kind: 'replicas'; replicas: Record<string, Replicas> }
  | { kind: 'files'; id: string; files: { node: string; path: string }[] }
  | { kind: 'declare'; answer: string; text: string; channelOpen: boolean }
  /** How many of the lab's publishes each node has taken in and not answered, by queue and then by node. */
  | {
      kind: 'arrivals';
      arrivals: Record<string, Record<string, number>>;
      /** For each queue, the nodes whose flow control held one of its publishers back. */
      heldBack?: Record<string, string[]>;
    }
  /** Summed over the running nodes. */
  | { kind: 'footprint'; diskBytes: number; memoryBytes: number }
  /** A node that does not serve is left out. So is one that did not answer in time, which `silent` names. */
  | { kind: 'views'; views: Record<string, View>; silent?: string[] }
  | { kind: 'health'; answers: { node: string; check: string; isOk: boolean }[] }
  /** Prometheus answered. What had changed is in the `alert` events before this. */
  | { kind: 'alerts' }
  /** The cluster was looked at. What it showed is in the `examined` event before this. */
  | { kind: 'examination' }
  | { kind: 'unanswered'; reason: string };

export type ReadingOf<Kind extends Reading['kind']> = Extract<Reading, { kind: Kind }>;

export interface ExportEntry {
  /** Such as "the queue orders in the vhost /". Several bindings can share that. */
  what: string;
  /** The queue that it is, or that it leads to. */
  queue?: Named;
  settings: object;
}

export interface NamedBinding {
  vhost: string;
  exchange: string;
  queue: string;
  routingKey: string;
  arguments: Record<string, unknown>;
}

/** What decides where the broker routes a message, by the broker's own names. */
export interface Routing {
  readonly queues: readonly Named[];
  /** `alternate` is from its arguments or its policy. */
  readonly exchanges: readonly (Named & { readonly type: string; readonly alternate: string | null })[];
  readonly bindings: readonly {
    readonly vhost: string;
    readonly source: string;
    readonly destination: string;
    readonly to: 'queue' | 'exchange';
    readonly routingKey: string;
    readonly arguments: Readonly<Record<string, unknown>>;
  }[];
}

export interface Replicas {
  /** The leader's commit index in the Raft log. */
  committed: number;
  /** How far each member has come, by `positionOf`; null if it did not say. */
  applied: Record<string, number | null>;
}

/** One node's view of the cluster. */
export interface View {
  rabbitmq: string;
  metadataStore: 'khepri' | 'mnesia';
  sees: string[];
  /** Only Mnesia has such partitions: both sides went on alone, and have not been merged. */
  partitionedFrom: string[];
  /** Running peers that its failure detector has not found alive. Null if it could not be read. */
  suspects?: string[] | null;
}
