import { listed } from '../base/formatting.js';
import type { EventOf } from '../history/events.js';
import { ends, type Lasting, lastingAfter } from '../history/lasting.js';
import { describeStep } from '../scenario/describe.js';
import { FAULTS, isFault, type NodeState } from '../scenario/faults.js';
import type { Step, Verb } from '../scenario/steps.js';
import { FaultLog } from './fault-log.js';
import { type FaultRecord, lagWithin } from './result.js';

/** A gap that opens this close to a fault or a change is taken to come from it. */
const AFTERMATH_MS = 1000;

/** Something that a check can count from: a fault, a change, or the start of the check's own step. */
export interface Cause {
  readonly kind: 'harm' | 'repair' | 'change' | 'start';
  readonly step: number | null;
  readonly verb: Verb;
  readonly nodes: readonly string[];
  readonly begin: number;
  effect: number | null;
  /** Completes "after ...". */
  readonly what: string;
}

/** The faults and changes so far, the state they left each node in, and when the lab itself was not watching. */
export class Timeline {
  readonly #log = new FaultLog();
  readonly faults = this.#log.all;
  readonly states = new Map<string, NodeState>();
  #lasting: readonly Lasting[] = [];
  readonly causes: Cause[] = [];
  lastRepair: FaultRecord | undefined;
  /**
   * The one answer to "since when": the latest fault, `ctl` or change of topology that has taken effect, or the start
   * of the `expect` step if there has been none.
   */
  since: Cause & { effect: number } = {
    kind: 'start',
    step: null,
    verb: 'expect',
    nodes: [],
    begin: 0,
    effect: 0,
    what: '',
  };
  /** The same for elections and stalls, which a repair does not cause. */
  threat: Cause = this.since;
  #lastHarm: Cause | undefined;
  /** The nodes whose broker has exited since the latest fault began. */
  readonly #exited = new Set<string>();
  /** When each node may have been apart from the nodes that agree on the topology. */
  readonly #cutOff: { node: string; from: number; to: number }[] = [];
  readonly lags: { from: number; to: number }[] = [];

  constructor(nodes: readonly string[]) {
    for (const node of nodes) this.states.set(node, 'running');
  }

  begin(event: EventOf<'begin'>): void {
    const { step, fault, nodes, t } = event;
    const record = this.#log.begin(event);
    this.#exited.clear();
    const kind = FAULTS[fault].harms ? 'harm' : 'repair';
    this.#add({ kind, step, verb: fault, nodes, begin: t, effect: null, what: happened(record) });
  }

  /** Returns whether checks will count from this step. */
  stepBegins(step: Step, t: number): boolean {
    const cause = { step: step.number, verb: step.verb, nodes: [], begin: t };
    if (step.isChange) {
      this.#add({ ...cause, kind: 'change', effect: null, what: nameOf(step) });
    } else if (step.verb === 'expect' && this.causes.length === 0) {
      this.since = { ...cause, kind: 'start', effect: t, what: 'the step began' };
      this.threat = this.since;
    } else return false;
    return true;
  }

  #add(cause: Cause): void {
    this.causes.push(cause);
    if (cause.kind !== 'repair') this.threat = cause;
    if (cause.kind === 'harm') this.#lastHarm = cause;
  }

  /** The latest fault or change is now complete. */
  tookEffect(t: number): void {
    this.since = Object.assign(this.causes.at(-1) as Cause, { effect: t });
  }

  /** What a gap in service that began then, and is open now, belongs to. A change does not take over an older outage. */
  causeOfGap(from: number): Cause | undefined {
    const { threat } = this;
    if (threat.kind === 'start') return undefined;
    if (threat.begin <= from) return threat;
    const harm = this.#lastHarm;
    const isHarms = harm !== undefined && from <= (harm.effect ?? from) + AFTERMATH_MS;
    const latest = isHarms ? from : from + AFTERMATH_MS;
    return this.causes.findLast(({ kind, begin }) => kind === 'harm' || (kind === 'change' && begin <= latest));
  }

  crashed(node: string): void {
    this.states.set(node, 'down');
    this.#exited.add(node);
  }

  effect(event: EventOf<'effect'>): void {
    const { fault, nodes, t } = event;
    const record = this.#log.effect(event);
    if (!record) throw new Error(`a ${fault} takes effect and never began`);
    this.#lasting = lastingAfter([event], this.#lasting);
    this.#noteCuts(record.begin, t);
    this.tookEffect(t);
    const { leaves, repairs } = FAULTS[fault];
    if (repairs) this.lastRepair = record;
    for (const node of nodes) {
      if (leaves && !(leaves === 'running' && this.#exited.has(node))) this.states.set(node, leaves);
    }
  }

  /** An isolated minority is all that is cut off. After any other cut, the history does not say which side goes on. */
  #noteCuts(begin: number, t: number): void {
    const cuts = this.#lasting.filter(({ fault }) => FAULTS[fault].blocks === 'peers');
    const named = new Set(cuts.flatMap(({ nodes }) => nodes));
    const isMinority = cuts.every(({ fault }) => fault === 'isolate') && named.size < this.states.size / 2;
    for (const node of this.states.keys()) {
      const open = this.#cutOff.find((span) => span.node === node && span.to === Number.POSITIVE_INFINITY);
      const isCutOff = !isMinority || named.has(node);
      if (open && !isCutOff) open.to = t;
      else if (!open && isCutOff) this.#cutOff.push({ node, from: begin, to: Number.POSITIVE_INFINITY });
    }
  }

  /** Since when the node may have missed changes of the topology, as of `t`. That is `t` if it has missed none. */
  cutOffSince(node: string, t: number): number {
    let since = t;
    for (const span of this.#cutOff)
      if (span.from < since && t < span.to && (node === 'any' || node === span.node)) since = span.from;
    return since;
  }

  ready(event: EventOf<'ready'>): void {
    this.#log.ready(event);
  }

  lag({ t, ms }: EventOf<'lag'>): void {
    // A standstill in which the lab was busy comes in pieces, and one of its way to the brokers can span several.
    let from = t - ms;
    while (from <= (this.lags.at(-1)?.to ?? Number.NEGATIVE_INFINITY) + 1)
      from = Math.min(from, this.lags.pop()?.from ?? from);
    this.lags.push({ from, to: t });
  }

  /** How much of this span the lab stood still. */
  lagBetween(from: number, to: number): number {
    return lagWithin(this.lags, from, to);
  }

  /** How much of this span the lab was watching. A deadline is missed only if this much time exceeds it. */
  watchedBetween(from: number, to: number): number {
    return to - from - this.lagBetween(from, to);
  }

  /** All that the step of `threat` did. `flap` has one fault for each round, and `upgrade` one for each node. */
  get threats(): Cause[] {
    const all = this.causes.filter(({ step, kind }) => step === this.threat.step && kind !== 'repair');
    return all.length > 0 ? all : [this.threat];
  }

  /** When the fault was undone on the last of its nodes, or when a change or a fault that does not last was complete. */
  endOf({ step, verb, nodes, begin, effect }: Cause): number {
    if (!isFault(verb)) return effect ?? Number.POSITIVE_INFINITY;
    const { undoneBy, leaves } = FAULTS[verb];
    if (undoneBy === undefined && leaves !== 'destroyed') return effect ?? Number.POSITIVE_INFINITY;
    // A node that is paused and then killed is away until it is started.
    const repairs = this.faults.filter(
      (later) =>
        later.begin > begin && (leaves ? FAULTS[later.fault].leaves === 'running' : ends(later, { fault: verb, step })),
    );
    return Math.max(
      ...nodes.map((node) => repairs.find((repair) => repair.nodes.includes(node))?.effect ?? Number.POSITIVE_INFINITY),
    );
  }

  /** As `endOf`, but a node that was started again is still away until it serves. */
  servedAfter(cause: Cause): number {
    const end = this.endOf(cause);
    const lasts = this.faults.filter(
      ({ step, fault, effect }) => step === cause.step || (FAULTS[fault].leaves === 'running' && effect === end),
    );
    return Math.max(end, ...lasts.flatMap(({ ready }) => ready ?? []));
  }

  isCutOffFromClients(node: string): boolean {
    return this.#lasting.some(({ fault, nodes }) => fault === 'cutClients' && nodes.includes(node));
  }

  isRunning(node: string): boolean {
    return this.states.get(node) === 'running';
  }
}

/** `step 3 (rabbitmqctl stop_app)`, or `step 4 (policy)`. */
export function nameOf(step: Step): string {
  return `step ${step.number} (${step.verb === 'ctl' ? describeStep(step) : step.verb})`;
}

/** `n1 and n2 were killed` */
export function happened({ fault, nodes, of }: Pick<FaultRecord, 'fault' | 'nodes' | 'of'>): string {
  // Its nodes may well be cut off or in alarm still, by another fault.
  if (of !== undefined) return `the fault of step ${of} was undone`;
  return `${listed(nodes)} ${nodes.length === 1 ? 'was' : 'were'} ${FAULTS[fault].past}`;
}
