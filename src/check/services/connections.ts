import type { WireEventOf } from '../../history/wire.js';
import type { Timeline } from '../timeline.js';

export interface Connection extends Omit<WireEventOf<'opened'>, 'kind'> {
  readonly openedAt: number;
  isOpen: boolean;
  /** The service did not choose its end: the other side closed it, or its node went down, which it may not know yet. */
  wasHit: boolean;
  /** How many consumers it has on each of the scenario's queues. */
  readonly consumers: Map<string, number>;
  /** It has had a consumer that acks by hand. */
  owesAcks: boolean;
  lastPublishAt: number;
}

/** How many it has of each thing, by a plural such as "consumers on orders". */
export type Census = ReadonlyMap<string, number>;

/** A service's connections, by the tap's numbers. */
export class Connections {
  readonly #open = new Map<number, Connection>();
  /** The nodes that it has reached, the latest last. */
  readonly #nodes = new Set<string>();
  opened = 0;
  /** The broker's latest error. */
  refusal: string | undefined;

  constructor(private readonly timeline: Timeline) {}

  open(number: number, { node, vhost, heartbeat, t }: WireEventOf<'opened'> & { t: number }): void {
    const idle = { isOpen: true, wasHit: false, owesAcks: false, lastPublishAt: Number.NEGATIVE_INFINITY };
    this.#open.set(number, { node, vhost, heartbeat, openedAt: t, consumers: new Map(), ...idle });
    this.#nodes.delete(node);
    this.#nodes.add(node);
    this.opened++;
  }

  /** Undefined for one that never finished its handshake. */
  get(number: number): Connection | undefined {
    return this.#open.get(number);
  }

  close(number: number): void {
    const connection = this.#open.get(number);
    if (connection) connection.isOpen = false;
    this.#open.delete(number);
  }

  /** Those that can still carry a message. */
  get sound(): Connection[] {
    return [...this.#open.values()].filter(({ wasHit }) => !wasHit);
  }

  /** Whether it holds on to a connection whose node is gone. */
  get hasDead(): boolean {
    return this.#open.size > this.sound.length;
  }

  consumersOf(queue: string): number {
    return this.sound.reduce((sum, { consumers }) => sum + (consumers.get(queue) ?? 0), 0);
  }

  census(queues: Iterable<string>): Census {
    const consumers = [...queues].map((queue) => [`consumers on ${queue}`, this.consumersOf(queue)] as const);
    return new Map([['connections', this.sound.length], ...consumers]);
  }

  /** The node with most of the connections that publish or consume, or else the one that it reached last. */
  get node(): string | undefined {
    const working = this.sound.filter(({ consumers, lastPublishAt }) => consumers.size > 0 || lastPublishAt >= 0);
    const load = (name: string): number => working.filter(({ node }) => node === name).length;
    return [...this.#nodes]
      .filter((node) => this.timeline.isRunning(node))
      .sort((a, b) => load(a) - load(b))
      .at(-1);
  }
}
