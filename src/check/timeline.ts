import { type EventOf, FAULTS, type NodeState } from '../history/events.js';
import { listed } from '../words.js';
import { type FaultRecord, lagWithin } from './result.js';

/** The faults so far, the state they left each node in, and when the lab itself was not watching. */
export class Timeline {
  readonly faults: FaultRecord[] = [];
  readonly states = new Map<string, NodeState>();
  readonly cutOffFromClients = new Set<string>();
  /** The latest fault that could begin an outage. */
  lastHarm: FaultRecord | undefined;
  lastRepair: FaultRecord | undefined;
  lastEffect: FaultRecord | undefined;
  readonly #unready = new Map<string, FaultRecord>();
  readonly lags: { from: number; to: number }[] = [];

  constructor(nodes: readonly string[]) {
    for (const node of nodes) this.states.set(node, 'running');
  }

  begin({ step, fault, nodes, t }: EventOf<'begin'>): void {
    const record: FaultRecord = { step, fault, nodes, begin: t, effect: null, proof: null, ready: null };
    this.faults.push(record);
    if (FAULTS[fault].harms) this.lastHarm = record;
  }

  effect({ step, fault, nodes, t, proof }: EventOf<'effect'>): void {
    const record = this.faults.at(-1);
    if (record?.fault !== fault || record.step !== step) throw new Error(`a ${fault} takes effect and never began`);
    record.effect = t;
    record.proof = proof;
    if (fault === 'heal') this.cutOffFromClients.clear();
    this.lastEffect = record;
    const { leaves, repairs } = FAULTS[fault];
    if (repairs) this.lastRepair = record;
    for (const node of nodes) {
      if (fault === 'cutClients') this.cutOffFromClients.add(node);
      if (leaves) this.states.set(node, leaves);
      if (repairs) this.#unready.set(node, record);
    }
  }

  ready({ node, t }: EventOf<'ready'>): void {
    const record = this.#unready.get(node);
    this.#unready.delete(node);
    if (record && !record.nodes.some((other) => this.#unready.has(other))) record.ready = t;
  }

  lag({ t, ms }: EventOf<'lag'>): void {
    // A standstill in which the lab was busy comes in pieces.
    const last = this.lags.at(-1);
    if (last && t - ms <= last.to + 1) last.to = t;
    else this.lags.push({ from: t - ms, to: t });
  }

  /** How much of this span the lab stood still. */
  lagBetween(from: number, to: number): number {
    return lagWithin(this.lags, from, to);
  }

  /** How much of this span the lab was watching. A deadline is missed only if this much time exceeds it. */
  watchedBetween(from: number, to: number): number {
    return to - from - this.lagBetween(from, to);
  }

  /** The faults of the latest harmful step. `flap` has one for each round, and `upgrade` one for each node. */
  get lastHarms(): FaultRecord[] {
    return this.faults.filter(({ step, fault }) => step === this.lastHarm?.step && FAULTS[fault].harms);
  }

  isRunning(node: string): boolean {
    return this.states.get(node) === 'running';
  }
}

const PAST: Readonly<Record<FaultRecord['fault'], string>> = {
  kill: 'killed',
  stop: 'stopped',
  destroy: 'destroyed',
  pause: 'paused',
  disconnect: 'cleared of connections',
  restart: 'restarted',
  recreate: 're-created',
  start: 'started',
  resume: 'resumed',
  loseMachine: 'lost',
  powerCut: 'cut off from power',
  upgrade: 'upgraded',
  isolate: 'isolated',
  partition: 'partitioned',
  cut: 'cut apart',
  packetLoss: 'made to lose packets',
  cutClients: 'cut off from clients',
  delay: 'moved apart',
  heal: 'reconnected',
  alarm: 'put in alarm',
  fillDisk: 'left with no disk space',
  relieve: 'relieved',
};

/** `n1 and n2 were killed` */
export function happened({ fault, nodes }: FaultRecord): string {
  return `${listed(nodes)} ${nodes.length === 1 ? 'was' : 'were'} ${PAST[fault]}`;
}
