/** What Ra has done with the logs of one node's quorum queues, by its own counters. A member that restarts counts from 0. */
export interface LogWork {
  /** How often the write-ahead log was full. */
  readonly rollOvers: number;
  /** The segments that were filled. */
  readonly segments: number;
  readonly snapshots: number;
  /** Those that a member took from its leader, because the entries that it lacked were gone. */
  readonly installs: number;
  /** Only from 4.3 on. A major one rewrites segments that still hold a message. */
  readonly compactions?: number;
  readonly majorCompactions?: number;
}

export interface LogReading {
  /** It differs after each start of the broker. */
  readonly life: number;
  readonly work: LogWork;
  /** The segment files that the node has now. */
  readonly segmentFiles: number;
}
