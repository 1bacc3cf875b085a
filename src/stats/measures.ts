import { type FaultRecord, labelsByKey, lagWithin, type Result, type Stall, titleOf } from '../check/result.js';
import { FAULTS, type Fault } from '../scenario/faults.js';

/** Runs of the same scenario, with the same swept values, on the same version. */
export interface RunGroup {
  readonly title: string;
  readonly rabbitmq: string;
  readonly runs: readonly Result[];
}

/** `4.2.5+2.gabc` is a build of 4.2.5. */
export function versionOf({ environment }: Result): string {
  return environment.rabbitmq?.replace(/\+.*/, '') ?? 'unknown';
}

export function collect<T>(items: Iterable<T>, keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

/** A copy of a run's folder is not another run. */
export function distinct(runs: readonly Result[]): Result[] {
  const identity = (run: Result): string =>
    JSON.stringify([run.date ?? run.dir, run.seed, titleOf(run), versionOf(run), run.verdict]);
  return collect(runs, identity).map(([first]) => first);
}

export function groupsOf(runs: readonly Result[]): RunGroup[] {
  return collect(runs, (run) => `${versionOf(run)} ${titleOf(run)}`).map((alike) => ({
    title: titleOf(alike[0]),
    rabbitmq: versionOf(alike[0]),
    runs: alike,
  }));
}

/** The stall of a queue after a step, in one run. For a queue with `copies`, it is the longest among them. */
export interface StallMeasure {
  readonly step: number;
  /** Null if the step is no fault. A result lists such a stall only if it is long: see `unlistedMs`. */
  readonly fault: Fault | null;
  readonly verb: string;
  readonly queue: string;
  readonly ms: number;
  readonly ended: boolean;
  /** How much of it could be the lab's own lag, the time between publishes, or an earlier fault's. */
  readonly doubtMs: number;
  readonly isStream: boolean;
  /** Whether the fault hit the leader or the home. Never for a stream, whose writer and coordinator the lab does not follow. */
  readonly hitLeader: boolean;
}

export function stallKey({ step, verb, queue }: StallMeasure): string {
  return `${step} ${verb} ${queue}`;
}

/** Undefined for a stall after a `ctl` or a change of topology, or with nothing before it. */
export function faultOf({ faults }: Result, { step }: Stall): FaultRecord | undefined {
  return faults.find((each) => each.step === step);
}

/**
 * A gap belongs to the last fault within it. An earlier fault at which it began gets the part up to the next fault,
 * as a stall that never ended, or it would be credited with some tiny gap from before its effect.
 */
function openEnded({ faults }: Result, pooled: readonly Stall[]): Stall[] {
  const harms = collect(
    faults.filter(({ step, fault }) => step !== null && FAULTS[fault].harms),
    ({ step }) => String(step),
  ).map(([first]) => first);
  return pooled.flatMap((stall) =>
    harms.flatMap(({ step, fault, begin }, index) => {
      const to = harms[index + 1]?.begin;
      const from = Math.max(stall.from, begin);
      if (step === null || to === undefined || step >= stall.step || from >= to) return [];
      return [{ ...stall, step, verb: fault, from, to, ms: Math.round(to - from), ended: false }];
    }),
  );
}

function hitsLeader({ environment, elections }: Result, queue: string, { nodes, begin }: FaultRecord): boolean {
  const declared = environment.queues[queue];
  const leader = elections.findLast((each) => each.queue === queue && each.at < begin)?.to ?? declared?.leader;
  return nodes.some((node) => node === leader);
}

/** The time between publishes to these queues. Undefined if no publisher has a rate. */
function resolutionOf({ traffic }: Result, labels: readonly string[]): number | undefined {
  const each = traffic.flatMap(({ queue, resolutionMs }) => (labels.includes(queue) ? (resolutionMs ?? []) : []));
  return each.length > 0 ? Math.min(...each) : undefined;
}

/** A stall of no fault is in a result only if it lasted this much longer than the time between publishes. */
const LISTED_FROM_MS = 1000;

/** The most that such a stall can have been in a run that does not list it. Undefined if the run could not have seen it. */
export function unlistedMs(run: Result, queue: string): number | undefined {
  const resolution = resolutionOf(run, labelsByKey(run).get(queue) ?? []);
  return resolution === undefined ? undefined : LISTED_FROM_MS + resolution;
}

/** Pooled stalls under a publish rate. The gaps of a publisher with a count are those of its own bursts. */
export function stallsOf(run: Result): StallMeasure[] {
  return [...labelsByKey(run)].flatMap(([queue, labels]) => {
    const resolution = resolutionOf(run, labels);
    const pooled = run.stalls.filter((stall) => stall.via === null && labels.includes(stall.queue));
    if (resolution === undefined) return [];
    const cutShort = openEnded(run, pooled).filter(({ ms }) => ms > 3 * resolution);
    return collect([...pooled, ...cutShort], ({ step }) => String(step)).map((alike) => {
      const longest = alike.reduce((a, b) => (b.ms > a.ms ? b : a));
      const { step, ms, from, to } = longest;
      const own = faultOf(run, longest);
      const ended = longest.ended && alike.every((stall) => stall.ended || cutShort.includes(stall));
      const since = Math.max(from, own?.begin ?? from);
      const doubtMs = resolution + (since - from) + lagWithin(run.lag.spans, since, to);
      const isStream = run.environment.queues[longest.queue]?.type === 'stream';
      const hitLeader = !isStream && own !== undefined && hitsLeader(run, longest.queue, own);
      const [fault, verb] = [own?.fault ?? null, own?.fault ?? longest.verb];
      return { step, fault, verb, queue, ms, ended, doubtMs, isStream, hitLeader };
    });
  });
}

export interface LossMeasure {
  readonly queue: string;
  readonly claimed: number;
  /** Null if the queue could not be read. */
  readonly lost: number | null;
  /** Some were sent without confirms, so a loss of them is chance. */
  readonly isBlind: boolean;
}

export function lossesOf(run: Result): LossMeasure[] {
  return [...labelsByKey(run)].flatMap(([queue, labels]) => {
    const accounts = labels.flatMap((label) => run.queues[label] ?? []);
    const claimed = accounts.reduce((sum, account) => sum + account.claimed, 0);
    const lost = accounts.reduce<number | null>(
      (sum, { lost }) => (sum === null || lost === null ? null : sum + lost),
      0,
    );
    return claimed > 0 ? [{ queue, claimed, lost, isBlind: accounts.some(({ written }) => written > 0) }] : [];
  });
}

/** How many runs had the machine at a time. Timings are compared only between runs that agree in it. */
export function jobsOf({ environment }: Result): number {
  return environment.jobs ?? 1;
}

export function sharingOf(jobs: number): string {
  return jobs > 1 ? `shared the machine (${jobs} jobs)` : 'had the machine alone';
}

/** What timings depend on, as far as a run records it. */
export function machineOf({ environment: { cpuModel, cpus, engine } }: Result): string {
  const memory = `${Math.round((engine?.memoryBytes ?? 0) / 2 ** 30)} GiB`;
  return `${cpus} x ${cpuModel}, ${memory}, ${engine?.architecture}, kernel ${engine?.kernel}`;
}

/** Whether every broker of these runs had a machine to itself. */
export function hadSeparateMachines(runs: readonly Result[]): boolean {
  return runs.length > 0 && runs.every(({ environment }) => environment.kubernetes?.separateMachines);
}
