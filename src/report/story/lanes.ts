import type { Event, EventOf } from '../../history/events.js';
import { FAULTS, type Fault, type FaultSpec } from '../../scenario/faults.js';

export interface LaneSpan<State> {
  readonly state: State;
  readonly from: number;
  to: number;
}

export type Life = 'up' | 'starting' | 'down' | 'paused' | 'destroyed';
/** A lasting fault's label in the table of faults. */
export type Trouble = string;

/** What happened to one node. */
export interface Lane {
  readonly node: string;
  readonly life: LaneSpan<Life>[];
  readonly troubles: (LaneSpan<Trouble> & { readonly fault: Fault; readonly step: number | null })[];
  readonly leads: LaneSpan<{ readonly queue: string; readonly term: number }>[];
}

const OPEN = Number.POSITIVE_INFINITY;

function close(spans: readonly LaneSpan<unknown>[], t: number): void {
  for (const span of spans) if (span.to === OPEN) span.to = Math.max(span.from, t);
}

function end({ troubles }: Lane, t: number, isMeant: (spec: FaultSpec, step: number | null) => boolean): void {
  close(
    troubles.filter(({ fault, step }) => isMeant(FAULTS[fault], step)),
    t,
  );
}

/** Follows each node's state, and which quorum queues it leads. Spans that have not ended end at infinity. */
export class Lanes {
  readonly all: Lane[];
  #begunAt = 0;

  constructor(nodes: readonly string[]) {
    this.all = nodes.map((node) => ({ node, life: [{ state: 'up', from: 0, to: OPEN }], troubles: [], leads: [] }));
  }

  take(event: Event): void {
    const named = (...nodes: string[]): Lane[] => this.all.filter(({ node }) => nodes.includes(node));
    if (event.type === 'effect' && event.fault === 'addNode')
      this.all.push(...event.nodes.map((node) => ({ node, life: [], troubles: [], leads: [] })));
    if (event.type === 'begin') this.#begunAt = event.t;
    else if (event.type === 'effect') for (const lane of named(...event.nodes)) this.#hit(lane, event);
    else if (event.type === 'crashed') for (const lane of named(event.node)) this.#become(lane, 'down', event.t);
    else if (event.type === 'elected') this.#lead(event.queue, event.node, event.term, event.t);
    else if (event.type === 'survey') {
      for (const [queue, { node, term }] of Object.entries(event.leaders)) this.#lead(queue, node, term, event.asked);
    } else if (event.type === 'ready' || event.type === 'connected') {
      // A node that takes a client has started, though its peers may not be back yet.
      for (const lane of named(event.node))
        if (lane.life.at(-1)?.state === 'starting') this.#become(lane, 'up', event.t);
    }
  }

  /** Harm is drawn from the fault's beginning, because clients feel it before Docker confirms it. */
  #hit(lane: Lane, { fault, step, of, t }: EventOf<'effect'>): void {
    const { leaves, harms, label } = FAULTS[fault];
    if (leaves === 'running' && harms) this.#become(lane, 'down', this.#begunAt);
    if (leaves === 'running') this.#become(lane, fault === 'resume' ? 'up' : 'starting', t);
    else if (leaves) this.#become(lane, leaves, this.#begunAt);
    if (label) lane.troubles.push({ state: label, fault, step, from: this.#begunAt, to: OPEN });
    end(lane, t, ({ undoneBy }, began) => undoneBy === fault && began === (of ?? began));
  }

  #become(lane: Lane, state: Life, t: number): void {
    close(lane.life, t);
    lane.life.push({ state, from: t, to: OPEN });
    // An alarm lives in the broker's memory.
    if (state === 'down' || state === 'destroyed') end(lane, t, ({ diesWithBroker }) => diesWithBroker === true);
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
