import type { Environment, QueueState } from '../history/events.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import type { Fault } from '../scenario/faults.js';
import type { ServiceFindingId } from '../scenario/service-findings.js';
import { describeSetting } from '../scenario/sweep.js';
import type { HealthFinding, Incident } from './health/findings.js';
import { type Check, type Verdict, worst } from './verdict.js';

/** The words are defined in docs/reference/verdicts.md. */
export interface Account {
  attempted: number;
  confirmed: number;
  refused: number;
  indeterminate: number;
  claimed: number;
  processed: number;
  discarded: number;
  /** Null when the queue could not be read to its end, or its copies could not be told apart. */
  lost: number | null;
  duplicated: number;
  redelivered: number;
  recovered: number;
  unexpected: number;
  returned: number;
  flagged: number;
  written: number;
}

/** docs/reference/causes.md defines them. */
export type LossCause =
  | 'delivery-limit'
  | 'length-limit'
  | 'expired'
  | 'not-persistent'
  | 'queue-gone'
  | 'not-synced'
  | 'auto-ack'
  | 'unconfirmed'
  | 'unroutable'
  | 'dead-letter-dropped'
  | 'purged'
  | 'disk-full'
  | 'majority-lost'
  | 'damaged-file'
  | 'damaged-member'
  | 'split-brain'
  | 'not-crossed'
  | 'unknown';

/** The copies that one queue lost for one cause. */
export interface Loss {
  readonly cause: LossCause;
  readonly count: number;
  readonly detail: string;
  /** The steps that bear on it. */
  readonly steps: readonly number[];
  /** The id of the first of these messages. */
  readonly first: string;
  /** When the first and the last were sent. */
  readonly from: number;
  readonly to: number;
}

export interface Election {
  readonly queue: string;
  readonly from: string;
  readonly to: string;
  readonly fromTerm: number;
  readonly toTerm: number;
  /** When the lab heard of it. */
  readonly at: number;
}

export interface Stall {
  readonly step: number;
  /** The fault, the change, or if neither came before, the step that published. */
  readonly verb: string;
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

export interface QueueRecovery {
  readonly recoveryMs: number | null;
  readonly oldestMessageMs: number | null;
  readonly backlog: number;
  readonly backlogMs: number | null;
}

/** One `publish` step's messages to one queue. */
export interface PublishFigures {
  readonly step: number;
  readonly name: string | null;
  readonly queue: string;
  /** It is a `client` or `service` step's, so the lab knows only the ids that were reported, tapped or delivered. */
  readonly isProgram: boolean;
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
  /** For a repair that undoes one fault and leaves the others: the step of that fault. */
  readonly of?: number;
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
  /** Its first leader, or its home. */
  readonly leader: string | null;
}

/** How far the lab itself fell behind. */
export interface Lag {
  /** The times that its event loop stood still. */
  readonly spans: readonly { readonly from: number; readonly to: number }[];
  readonly totalMs: number;
  /** Publishes that were due and never made, because the lab came too late. */
  readonly missedTicks: number;
}

export interface ServiceFinding {
  readonly id: ServiceFindingId;
  readonly detail: string;
  readonly fix: string;
}

/** One fault, until the next. A time is null if that never came, and left out if it does not apply. */
export interface ServiceFault extends Pick<FaultRecord, 'step' | 'fault' | 'nodes'> {
  /** The `as` of its step. */
  readonly name?: string;
  readonly crashed: boolean;
  /** How often it was restarted, and how long it waited for that in all. */
  readonly restarts?: { readonly count: number; readonly backOffMs: number };
  /** From the fault's beginning until it had a new connection, if it lost one. */
  readonly reconnectedMs?: number | null;
  /** The longest pause in that work. */
  readonly publishedMs?: number | null;
  readonly consumedMs?: number | null;
  readonly lost: number | null;
  readonly duplicated: number;
  readonly requests?: { readonly failed: number; readonly slow: number };
}

/** docs/reference/programs.md defines the keys. */
export interface ServiceResult {
  readonly published: number;
  readonly confirmed: number;
  readonly consumed: number;
  readonly lost: number | null;
  readonly duplicated: number;
  readonly requests?: {
    readonly sent: number;
    readonly accepted: number;
    readonly failed: number;
    readonly slow: number;
  };
  /** Of the requests that it accepted and the messages that it acked, by what its `verify` command printed. */
  readonly store?: { readonly applied: number; readonly missing: number; readonly repeated: number };
  readonly faults: readonly ServiceFault[];
  readonly findings: readonly ServiceFinding[];
}

export interface RaisedAlert {
  readonly name: string;
  readonly severity: string | null;
  /** From the fault's beginning until it fired. Null if it was only pending. */
  readonly afterMs: number | null;
  readonly pendingMs: number;
  readonly forMs: number;
  /** The other steps that may have raised it. */
  readonly sharedWith: readonly number[];
}

export interface AlertedFault {
  readonly step: number;
  readonly what: string;
  readonly begin: number;
  /** Null if it outlasted the steps. */
  readonly lastedMs: number | null;
  /** Null if it caused no outage. */
  readonly outageMs: number | null;
  readonly lost: number;
  /** `shared` if every alert that fired may have been another fault's. */
  readonly seen: 'yes' | 'shared' | 'pending' | 'no';
  readonly alerts: readonly RaisedAlert[];
}

export interface AlertSpan {
  readonly name: string;
  readonly state: 'pending' | 'firing';
  readonly from: number;
  readonly to: number;
}

/** docs/reference/alerts.md defines the keys. */
export interface Alerts {
  readonly prometheus: string;
  readonly scrapeIntervalMs: number;
  readonly rules: number;
  readonly faults: readonly AlertedFault[];
  readonly withoutFault: readonly string[];
  readonly unjudged: readonly { readonly name: string; readonly missing: readonly string[]; readonly reason: string }[];
  readonly spans: readonly AlertSpan[];
}

/** Something that the lab was given or saw, and that no check speaks for. */
export interface NotJudged {
  readonly what: string;
  readonly why: string;
}

export interface Result {
  readonly format: 1;
  readonly scenario: string;
  /** The values of what the scenario sweeps. */
  readonly variant: Readonly<Record<string, unknown>>;
  readonly question: string | null;
  readonly seed: number | null;
  readonly verdict: Verdict;
  readonly dir: string;
  readonly date: string | null;
  readonly environment: Partial<Environment> & { readonly queues: Record<string, DeclaredQueue> };
  /** What each step does, in one line. Step 1 is the first. */
  readonly steps: readonly string[];
  readonly checks: readonly Check[];
  readonly notJudged: readonly NotJudged[];
  /** What stayed broken. Both are left out for a run that was recorded before runs were examined. */
  readonly health?: readonly HealthFinding[];
  readonly incidents?: readonly Incident[];
  readonly queues: Record<string, { readonly state: QueueState; readonly losses: readonly Loss[] } & Account>;
  readonly elections: readonly Election[];
  readonly stalls: readonly Stall[];
  readonly faults: readonly FaultRecord[];
  readonly recovery: Record<string, QueueRecovery>;
  readonly traffic: readonly PublishFigures[];
  readonly footprints: readonly Footprint[];
  readonly lag: Lag;
  /** Only if the scenario has `service` steps. */
  readonly services?: Readonly<Record<string, ServiceResult>>;
  /** Only if the run had alert rules, and Prometheus watched all its steps. */
  readonly alerts?: Alerts;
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

/** `failover`, or `failover (cluster.nodes=5)` for one run of a sweep. */
export function titleOf({ scenario, variant }: Pick<Result, 'scenario' | 'variant'>): string {
  const settings = Object.entries(variant).map(describeSetting);
  return settings.length > 0 ? `${scenario} (${settings.join(', ')})` : scenario;
}

/** The run went as its scenario says, so its figures are of that experiment, whatever its checks made of them. */
export function ranAsWritten({ checks }: Result): boolean {
  return checks.some(({ id, verdict }) => id === 'run' && verdict === 'pass');
}

export function lagWithin(spans: Lag['spans'], from: number, to: number): number {
  return spans.reduce((sum, lag) => sum + Math.max(0, Math.min(to, lag.to) - Math.max(from, lag.from)), 0);
}

/** The labels under each key of `queues`: more than one for `copies`. */
export function labelsByKey({ environment }: Result): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const [label, { key }] of Object.entries(environment.queues))
    groups.set(key, [...(groups.get(key) ?? []), label]);
  return groups;
}
