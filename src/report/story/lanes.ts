import type { Event, Fault } from '../../history/events.js';

export interface Span<State> {
  readonly state: State;
  readonly from: number;
  to: number;
}

export type Life = 'up' | 'starting' | 'down' | 'paused' | 'destroyed';
export type Trouble =
  'cut off' | 'partitioned' | 'link cut' | 'clients cut off' | 'losing packets' | 'delayed' | 'alarm' | 'disk full';

/** What happened to one node. */
export interface Lane {
  readonly node: string;
  readonly life: Span<Life>[];
  readonly troubles: Span<Trouble>[];
  readonly leads: Span<{ readonly queue: string; readonly term: number }>[];
}

const OPEN = Number.POSITIVE_INFINITY;
const LIFE_AFTER: Partial<Record<Fault, Life>> = {
  kill: 'down',
  stop: 'down',
  loseMachine: 'down',
  powerCut: 'down',
  destroy: 'destroyed',
  pause: 'paused',
  resume: 'up',
  start: 'starting',
  restart: 'starting',
  recreate: 'starting',
  upgrade: 'starting',
};
const TROUBLE_AFTER: Partial<Record<Fault, Trouble>> = {
  isolate: 'cut off',
  partition: 'partitioned',
  cut: 'link cut',
  cutClients: 'clients cut off',
  packetLoss: 'losing packets',
  delay: 'delayed',
  alarm: 'alarm',
  fillDisk: 'disk full',
};
const SHORTAGES: readonly Trouble[] = ['alarm', 'disk full'];

function close<State>(spans: readonly Span<State>[], t: number, isMeant: (state: State) => boolean = () => true): void {
  for (const span of spans) if (span.to === OPEN && isMeant(span.state)) span.to = Math.max(span.from, t);
}

/** Follows each node's state, and which quorum queues it leads. Spans that have not ended end at infinity. */
export class Lanes {
  readonly all: readonly Lane[];
  #begunAt = 0;

  constructor(nodes: readonly string[]) {
    this.all = nodes.map((node) => ({ node, life: [{ state: 'up', from: 0, to: OPEN }], troubles: [], leads: [] }));
  }

  take(event: Event): void {
    const named = (...nodes: string[]): Lane[] => this.all.filter(({ node }) => nodes.includes(node));
    if (event.type === 'begin') this.#begunAt = event.t;
    else if (event.type === 'effect') for (const lane of named(...event.nodes)) this.#hit(lane, event.fault, event.t);
    else if (event.type === 'crashed') for (const lane of named(event.node)) this.#become(lane, 'down', event.t);
    else if (event.type === 'elected') this.#lead(event.queue, event.node, event.term, event.t);
    else if (event.type === 'survey') {
      for (const [queue, { node, term }] of Object.entries(event.leaders)) this.#lead(queue, node, term, event.asked);
    } else if (event.type === 'ready' || event.type === 'connected') {
      // A node that takes a client has started, though its peers may not be back yet.
      for (const lane of named(event.node))
        if (lane.life.at(-1)?.state === 'starting') this.#become(lane, 'up', event.t);
    }
    if (event.type === 'effect' && event.fault === 'heal') {
      for (const { troubles } of this.all) close(troubles, event.t, (trouble) => !SHORTAGES.includes(trouble));
    }
  }

  /** Harm is drawn from the fault's beginning, because clients feel it before Docker confirms it. */
  #hit(lane: Lane, fault: Fault, t: number): void {
    const [life, trouble] = [LIFE_AFTER[fault], TROUBLE_AFTER[fault]];
    if (life === 'starting' && fault !== 'start') this.#become(lane, 'down', this.#begunAt);
    if (life) this.#become(lane, life, life === 'starting' || life === 'up' ? t : this.#begunAt);
    if (trouble && !lane.troubles.some(({ state, to }) => state === trouble && to === OPEN))
      lane.troubles.push({ state: trouble, from: this.#begunAt, to: OPEN });
    if (fault === 'relieve') close(lane.troubles, t, (each) => SHORTAGES.includes(each));
  }

  #become(lane: Lane, state: Life, t: number): void {
    close(lane.life, t);
    lane.life.push({ state, from: t, to: OPEN });
    // An alarm lives in the broker's memory.
    if (state === 'down' || state === 'destroyed') close(lane.troubles, t, (trouble) => trouble === 'alarm');
    // A successor can be elected before Docker has confirmed the fault.
    if (state !== 'up') for (const lead of lane.leads) if (lead.to > t) lead.to = Math.max(lead.from, t);
  }

  #lead(queue: string, node: string, term: number, t: number): void {
    const held = this.all.flatMap(({ leads }) => leads.filter(({ state }) => state.queue === queue));
    if (held.some(({ state, to }) => state.term >= term && to === OPEN)) return;
    const lane = this.all.find((each) => each.node === node);
    // A log line can reach the lab after its node has died.
    if (!lane || !['up', 'starting'].includes(lane.life.at(-1)?.state ?? '')) return;
    close(held, t);
    lane.leads.push({ state: { queue, term }, from: t, to: OPEN });
  }
}
