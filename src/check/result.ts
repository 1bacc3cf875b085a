import type { Environment, Fault, QueueState } from '../history/events.js';
import type { QueueType } from '../scenario/topology.js';
import { type Check, type Verdict, worst } from './verdict.js';

/** The words are defined in docs/verdicts.md. */
export interface Account {
  attempted: number;
  confirmed: number;
  refused: number;
  indeterminate: number;
  claimed: number;
  processed: number;
  discarded: number;
  /** Null when the queue could not be read to its end. */
  lost: number | null;
  duplicated: number;
  redelivered: number;
  recovered: number;
  unexpected: number;
  returned: number;
  flagged: number;
  written: number;
}

export interface Election {
  readonly queue: string;
  readonly from: string;
  readonly to: string;
  readonly fromTerm: number;
  readonly toTerm: number;
}

export interface Stall {
  readonly step: number;
  readonly queue: string;
  /** Null for the gap between confirms through any node. */
  readonly via: string | null;
  readonly ms: number;
  /** If not, `ms` is a lower bound. */
  readonly ended: boolean;
  /** On the history's clock. */
  readonly from: number;
  readonly to: number;
}

export interface Recovery {
  readonly recoveryMs: number | null;
  readonly oldestMessageMs: number | null;
  readonly backlog: number;
  readonly backlogMs: number | null;
}

/** One `publish` step's messages to one queue. */
export interface Traffic {
  readonly step: number;
  readonly name: string | null;
  readonly queue: string;
  readonly persistent: boolean;
  readonly confirms: boolean;
  readonly size: number;
  readonly account: Account;
  readonly skippedTicks: number;
  /** The time between this step's publishes to the queue: no stall shorter than this can be seen. */
  readonly resolutionMs: number | null;
  readonly confirmedPerSecond: number | null;
  readonly latencyMs: { readonly p50: number; readonly p99: number | null } | null;
}

export interface Footprint {
  readonly step: number;
  readonly queue: string;
  readonly diskBytes: number;
  readonly memoryBytes: number;
}

export interface FaultRecord {
  /** Null for the repairs of the ending. */
  readonly step: number | null;
  readonly fault: Fault;
  readonly nodes: readonly string[];
  readonly begin: number;
  effect: number | null;
  /** What showed that it took effect: a container's state, a rule's counters, a measured round trip. */
  proof: string | null;
  /** For a repair: when the last of its nodes served again. */
  ready: number | null;
}

export interface DeclaredQueue {
  readonly key: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly members: readonly string[];
}

export interface Result {
  readonly format: 1;
  readonly scenario: string;
  readonly question: string | null;
  readonly seed: number | null;
  readonly verdict: Verdict;
  readonly dir: string;
  readonly date: string | null;
  readonly environment: Partial<Environment> & { readonly queues: Record<string, DeclaredQueue> };
  readonly checks: readonly Check[];
  readonly queues: Record<string, { readonly state: QueueState } & Account>;
  readonly elections: readonly Election[];
  readonly stalls: readonly Stall[];
  readonly faults: readonly FaultRecord[];
  readonly recovery: Record<string, Recovery>;
  readonly traffic: readonly Traffic[];
  readonly footprints: readonly Footprint[];
}

export interface Skipped {
  readonly scenario: string;
  readonly rabbitmq: string;
  readonly reason: string;
}

/** What `run --json` and `check --json` print. */
export interface Results {
  readonly verdict: Verdict;
  readonly runs: readonly Result[];
  readonly skipped: readonly Skipped[];
  /** Why not everything that was asked for ran. */
  readonly error?: string;
}

export function gather(runs: readonly Result[], skipped: readonly Skipped[], error?: string): Results {
  const verdicts = runs.map((run) => run.verdict);
  if (error === undefined) return { verdict: worst(verdicts), runs, skipped };
  return { verdict: worst([...verdicts, 'inconclusive']), runs, skipped, error };
}
