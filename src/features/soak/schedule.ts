import { type Random, seeded } from '../../base/random.js';
import { nodeNames } from '../../scenario/schema.js';
import {
  ACTIONS,
  type Occasion,
  type PlannedAction,
  SOAK_ACTIONS,
  type SoakAction,
  type SoakStep as Step,
  upgrade,
} from './actions.js';

/** The seed's stream for schedules. A run uses 0 to 2. */
const STREAM = 3;
/** Actions draw from a stream of their own, so that a seed gives the same faults with them and without. */
const ACTION_STREAM = 4;
export const SOAK_RATE = 60;
export const FEWEST_SOAKED_NODES = 3;
/** Long enough for a node that boots on a busy runner. A soak is after lost messages and clusters that never mend. */
const PATIENCE = '3m';
const EXAMINE = { examine: 'cluster' };

interface Episode {
  /** Seconds that the fault, its repair and the wait for service usually take, beside the hold. */
  readonly overhead: number;
  /** Faults that leave every link up can also hit a majority. */
  readonly mayHitMajority?: true;
  steps(victims: string[], others: string[], hold: Step[]): Step[];
}

const restarted =
  (verb: string): Episode['steps'] =>
  (victims, _, hold) => [{ [verb]: victims }, ...hold, { start: victims }];

const EPISODES = {
  kill: { overhead: 10, mayHitMajority: true, steps: restarted('kill') },
  stop: { overhead: 11, steps: restarted('stop') },
  loseMachine: { overhead: 12, steps: restarted('loseMachine') },
  pause: {
    overhead: 2,
    mayHitMajority: true,
    steps: (victims, _, hold) => [{ pause: victims }, ...hold, { resume: victims }],
  },
  isolate: { overhead: 5, steps: (victims, _, hold) => [{ isolate: victims }, ...hold, 'heal'] },
  cut: { overhead: 5, steps: ([from], [to], hold) => [{ cut: { from, to } }, ...hold, 'heal'] },
  packetLoss: { overhead: 2, steps: (node, _, hold) => [{ packetLoss: { node, percent: 10 } }, ...hold, 'heal'] },
  disconnect: { overhead: 1, steps: (victims, _, hold) => [{ disconnect: victims }, ...hold] },
  alarm: { overhead: 2, steps: (node, _, hold) => [{ alarm: { node } }, ...hold, { relieve: node }] },
} as const satisfies Record<string, Episode>;

export type SoakFault = keyof typeof EPISODES;
export const SOAK_FAULTS = Object.keys(EPISODES) as SoakFault[];

export interface Soak {
  readonly seed: number;
  readonly ms: number;
  readonly nodes: number;
  readonly faults: readonly SoakFault[];
  readonly actions?: readonly SoakAction[] | undefined;
  /** Each node is upgraded to this version, during a fault on another. */
  readonly upgradeTo?: string | undefined;
  /** More keys of the scenario's `cluster`. */
  readonly cluster?: object;
  readonly traffic?: SoakTraffic;
}

export interface SoakTraffic {
  /** As a scenario's `queues`. Each gets messages. */
  readonly queues: Occasion['queues'];
  /** The labels of those that are read during the faults. The others are read at the end. */
  readonly consumed: readonly string[];
}

/** A queue of each type. */
export function labTraffic(nodes: number, vhost?: string): SoakTraffic {
  const home = vhost === undefined ? {} : { vhost };
  return {
    queues: {
      orders: { type: 'quorum', members: nodes, ...home },
      legacy: { type: 'classic', ...home },
      events: { type: 'stream', ...home },
    },
    consumed: ['orders', 'legacy'],
  };
}

function shuffled<T>(items: readonly T[], random: Random): T[] {
  const left = [...items];
  return items.flatMap(() => left.splice(random(0, left.length - 1), 1));
}

/** Chooses what is done during each fault. The upgrades are spread evenly over the soak. */
class Operator {
  readonly #random: Random;
  readonly #kinds: readonly SoakAction[];
  readonly #toUpgrade: string[];

  constructor(private readonly soak: Soak) {
    this.#random = seeded(soak.seed, ACTION_STREAM);
    this.#kinds = SOAK_ACTIONS.filter((action) => soak.actions?.includes(action));
    this.#toUpgrade = soak.upgradeTo === undefined ? [] : shuffled(nodeNames(soak.nodes), this.#random);
  }

  get hasUpgradesLeft(): boolean {
    return this.#toUpgrade.length > 0;
  }

  /** `share` is how much of the soak has been planned. */
  choose(occasion: Omit<Occasion, 'random'>, others: readonly string[], share: number): PlannedAction | undefined {
    const { nodes, upgradeTo } = this.soak;
    const isDue = share >= (nodes - this.#toUpgrade.length + 1) / (nodes + 2);
    const node = this.#toUpgrade.find((each) => others.includes(each));
    if (upgradeTo !== undefined && isDue && node !== undefined) {
      this.#toUpgrade.splice(this.#toUpgrade.indexOf(node), 1);
      return upgrade(node, upgradeTo, !this.hasUpgradesLeft);
    }
    if (this.#kinds.length === 0) return undefined;
    const kind = this.#kinds[this.#random(0, this.#kinds.length - 1)] as SoakAction;
    return ACTIONS[kind]({ ...occasion, random: this.#random });
  }
}

/**
 * A scenario as it would be written. Every episode names its nodes and ends with the cluster serving, so any of them
 * can be cut out. The time is an estimate, because a schedule that watched the clock could not be drawn again.
 */
export function soakScenario(soak: Soak): { head: object; episodes: Step[][] } {
  const { seed, ms, nodes, faults, cluster, traffic: { queues, consumed } = labTraffic(nodes) } = soak;
  const labels = Object.keys(queues);
  const random = seeded(seed, STREAM);
  const operator = new Operator(soak);
  const minority = Math.floor((nodes - 1) / 2);
  const episodes: Step[][] = [
    [
      { publish: { to: labels, rate: SOAK_RATE } },
      ...(consumed.length > 0 ? [{ consume: { from: consumed } }] : []),
      { sleep: '2s' },
    ],
  ];
  const allQueues = { ...queues };
  const kinds = SOAK_FAULTS.filter((fault) => faults.includes(fault));
  for (let planned = 2; episodes.length === 1 || planned < ms / 1000 || operator.hasUpgradesLeft; ) {
    const episode: Episode = EPISODES[kinds[random(0, kinds.length - 1)] as SoakFault];
    const count = episode.mayHitMajority && random(1, 4) === 1 ? nodes - minority : random(1, Math.max(1, minority));
    const order = shuffled(nodeNames(nodes), random);
    const [hold, rest] = [random(1, 12), random(1, 4)];
    const [victims, others] = [order.slice(0, count).sort(), order.slice(count)];
    // A cut ends at the first of the others, so the last is the one that is surely spared.
    const [victim, spared] = [order[0], order.at(-1)] as [string, string];
    const occasion = { number: episodes.length, nodes, victim, spared, queues };
    const action = count > minority ? undefined : operator.choose(occasion, others, (planned * 1000) / ms);
    const { before = [], during = [], after = [], queues: own = {}, overhead = 0 } = action ?? {};
    Object.assign(allQueues, own);
    const serves = { expect: { available: [...labels, ...Object.keys(own)], within: PATIENCE } };
    episodes.push([
      ...before,
      ...episode.steps(victims, others, [{ sleep: `${hold}s` }, ...during]),
      // What the operator does afterwards is part of the repair, and needs queues that serve.
      ...(after.length > 0 ? [serves, ...after, EXAMINE] : [EXAMINE, serves]),
      { sleep: `${rest}s` },
    ]);
    planned += episode.overhead + overhead + hold + rest;
  }
  const head = {
    name: `soak-${seed}`,
    question:
      'Does every confirmed message outlive a random run of faults, and does the cluster serve again after each?',
    cluster: { nodes, ...cluster },
    queues: allQueues,
  };
  return { head, episodes };
}
