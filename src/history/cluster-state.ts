// One look at a cluster. A run, a game day and the audit of collected files all make this, and the same rules judge it.
import type { LogEntry } from '../rabbitmq/broker-log.js';
import type { QueueType } from '../rabbitmq/queue-type.js';

/** Nodes go by `name` everywhere in it. Queues go by the broker's own names. */
export interface ClusterState {
  readonly nodes: readonly NodeCondition[];
  readonly groups: readonly Group[];
  readonly disputes: readonly Dispute[];
  readonly leftovers: readonly Leftover[];
  readonly links: readonly Link[];
}

export interface NodeCondition {
  readonly name: string;
  /** Such as `rabbit@n1`. */
  readonly erlangName: string;
  /** A node is `gone` if it was destroyed on purpose, and `unknown` if it may well run, and could not be asked. */
  readonly state: 'running' | 'down' | 'gone' | 'unknown';
  /** Why it is down or unknown. Completes "n1 ...". */
  readonly reason?: string;
  /** It is down, but its Erlang VM is still there: that is paused, or RabbitMQ is stopped in it. */
  readonly halt?: 'paused' | 'stopped';
  readonly rabbitmq?: string;
  /** The cluster's nodes, by its own account. */
  readonly members?: readonly string[];
  /** Those of them that it finds running. */
  readonly sees?: readonly string[];
  /** Only Mnesia has partitions that outlast the cut. */
  readonly partitionedFrom?: readonly string[];
  /** The vhosts that do not run on it. */
  readonly deadVhosts?: readonly string[];
  /** What keeps clients from it, and may well be meant, such as `a disk alarm` or `maintenance mode`. */
  readonly restrictions?: readonly string[];
  readonly log?: readonly LogEntry[];
}

/** A queue with its members, or the metadata store or the stream coordinator. A classic queue has one member. */
export interface Group {
  readonly kind: QueueType | 'store' | 'coordinator';
  readonly vhost?: string;
  readonly name?: string;
  /** What Ra or Osiris calls it, as the logs do. */
  readonly process?: string;
  readonly members: readonly Member[];
  /** Each list of its members that some node keeps, if they are not all the same. */
  readonly lists?: readonly { readonly by: readonly string[]; readonly members: readonly string[] }[];
  /** As its leader counts them. */
  readonly counts?: Counts;
}

export interface Counts {
  readonly ready: number;
  readonly unacked: number;
  readonly consumers: number;
  /** The at-least-once dead letters that it holds, if no worker on that node answers for it. */
  readonly idleDeadLetters?: number;
  /** It dead-letters at least once, and has no worker that answers. */
  readonly lacksWorker?: true;
  /** Those that it holds while its worker runs. No other queue has confirmed them yet. */
  readonly pendingDeadLetters?: number;
}

export interface Member {
  readonly node: string;
  /** `down`, `unknown`, or its state in Raft's words. A stream's writer and a classic queue's process are `leader`. */
  readonly role: string;
  /** It runs, and did not answer. */
  readonly isBusy?: boolean;
  /** A `promotable` member gets its vote once it has caught up. Left out for a voter. */
  readonly vote?: 'promotable' | 'non_voter';
  /** A stream's epoch counts as its term, and its last offset as both `applied` and `committed`. */
  readonly term?: number;
  readonly applied?: number;
  readonly committed?: number;
  /** The last entry that it has taken. */
  readonly last?: number;
  /** Its last entry on disk. One of an earlier term may not be the leader's, and so counts only up to `applied`. */
  readonly written?: number;
  readonly disk?: DiskUse;
}

/** The segment files of a quorum queue's member, if it has any. */
export interface DiskUse {
  readonly bytes: number;
  readonly segments: number;
  /** The messages that the queue still has, and their size. */
  readonly messages: number;
  readonly messageBytes: number;
  /** The places in the Raft log of its oldest message, and of its snapshot. */
  readonly oldest: number | null;
  readonly snapshot: number;
}

/** A queue, exchange or binding that some of the nodes list and others do not. */
export interface Dispute {
  /** Such as `the queue orders`. */
  readonly what: string;
  readonly vhost: string;
  readonly queue?: string;
  readonly listedBy: readonly string[];
  readonly missingOn: readonly string[];
}

/** A member that a node keeps, though no queue has a member there. */
export interface Leftover {
  readonly node: string;
  readonly kind: 'quorum' | 'stream';
  readonly process: string;
  /** The queue that goes by that name now, if there is one. */
  readonly queue?: { readonly vhost: string; readonly name: string };
}

/** A shovel or a federation link that is defined. */
export interface Link {
  /** The last two are federated. */
  readonly kind: 'shovel' | 'exchange' | 'queue';
  readonly vhost: string;
  readonly name: string;
  /** Left out for a link of which no node knows anything. */
  readonly upstream?: string;
  /** The nodes that have it, each with its `state`: `running`, or what it is in place of that. */
  readonly on: readonly { readonly node: string; readonly state: string }[];
  /** The running nodes that did not say whether they have it. */
  readonly silentOn?: readonly string[];
}
