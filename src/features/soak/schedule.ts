import { type Random, seeded } from '../../base/random.js';
import { nodeNames } from '../../scenario/schema.js';
import { type Occasion, PATIENCE, type PlannedAction, pick, type SoakStep as Step } from './action.js';
import { ACTIONS, SOAK_ACTIONS, type SoakAction, upgrade } from './actions.js';
import { EPISODES, type Ground, SOAK_FAULTS, type SoakEpisode, type SoakFault } from './faults.js';

/** The seed's stream for schedules. A run uses 0 to 2. */
const STREAM = 3;
/** Actions draw from a stream of their own, so that a seed gives the same faults with them and without. */
const ACTION_STREAM = 4;
const SWARM_STREAMS = { faults: 5, actions: 6 };
export const SOAK_RATE = 60;
export const FEWEST_SOAKED_NODES = 3;
const EXAMINE = { examine: 'cluster' };
const TINY_STREAM = { arguments: { 'x-stream-max-segment-size-bytes': 65_536 } };

export interface Soak {
  readonly seed: number;
  readonly ms: number;
  readonly nodes: number;
  readonly faults: readonly SoakFault[];
  readonly actions?: readonly SoakAction[] | undefined;
  /** Each node is upgraded to this version, during a fault on another. */
  readonly upgradeTo?: string | undefined;
  readonly hasTinyLogs?: boolean | undefined;
  /** Every version that it will run on is known to use Khepri. */
  readonly hasKhepri?: boolean;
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

/** A queue of each type. A queue that is read at once keeps few segments, so tiny logs get one that keeps them all. */
export function labTraffic(nodes: number, hasTinyLogs = false, vhost?: string): SoakTraffic {
  const home = vhost === undefined ? {} : { vhost };
  return {
    queues: {
      orders: { type: 'quorum', members: nodes, ...home },
      legacy: { type: 'classic', ...home },
      events: { type: 'stream', members: nodes, ...home, ...(hasTinyLogs && TINY_STREAM) },
      ...(hasTinyLogs && { backlog: { type: 'quorum', members: nodes, ...home } }),
    },
    consumed: ['orders', 'legacy'],
  };
}

function shuffled<T>(items: readonly T[], random: Random): T[] {
  const left = [...items];
  return items.flatMap(() => left.splice(random(0, left.length - 1), 1));
}

/**
 * Two to four of the kinds, by the seed. A soak that mixes all of them seldom does any one several times in a row, and one
 * kind, such as a restart, can undo what another has broken (swarm testing).
 */
export function swarm<Kind>(seed: number, of: keyof typeof SWARM_STREAMS, kinds: readonly Kind[]): Kind[] {
  const random = seeded(seed, SWARM_STREAMS[of]);
  const chosen = shuffled(kinds, random).slice(0, random(2, 4));
  return kinds.filter((kind) => chosen.includes(kind));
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
    const kind = pick(this.#kinds, this.#random);
    return ACTIONS[kind]({ ...occasion, random: this.#random });
  }
}

/**
 * A scenario as it would be written. Every episode names its nodes and ends with the cluster serving, so any of them
 * can be cut out. The time is an estimate, because a schedule that watched the clock could not be drawn again.
 */
export function soakScenario(soak: Soak): { head: object; episodes: Step[][] } {
  const { seed, ms, nodes, faults, cluster, hasTinyLogs = false, hasKhepri = false } = soak;
  const { queues, consumed } = soak.traffic ?? labTraffic(nodes, hasTinyLogs);
  const ground: Ground = { queues, hasTinyLogs, hasKhepri, mayResize: soak.actions?.includes('resize') ?? false };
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
  const sections: Record<string, object> = { queues };
  const kinds = SOAK_FAULTS.filter((fault) => faults.includes(fault));
  for (let planned = 2; episodes.length === 1 || planned < ms / 1000 || operator.hasUpgradesLeft; ) {
    const episode: SoakEpisode = EPISODES[pick(kinds, random)];
    const most = episode.damagesFiles ? 1 : Math.max(1, minority);
    const count = episode.mayHitMajority && random(1, 4) === 1 ? nodes - minority : random(1, most);
    const order = shuffled(nodeNames(nodes), random);
    const [hold, rest] = [random(1, 12), random(1, 4)];
    const [victims, others] = [order.slice(0, count).sort(), order.slice(count)];
    // A cut ends at the first of the others, so the last is the one that is surely spared.
    const [victim, spared] = [order[0], order.at(-1)] as [string, string];
    const occasion = { number: episodes.length, nodes, victim, spared, queues, consumed };
    const action =
      count > minority || episode.damagesFiles ? undefined : operator.choose(occasion, others, (planned * 1000) / ms);
    const { before = [], during = [], after = [], queues: own = {}, overhead = 0 } = action ?? {};
    for (const [name, entries] of [['queues', own] as const, ...Object.entries(action?.head ?? {})])
      sections[name] = { ...sections[name], ...entries };
    const serves = { expect: { available: [...labels, ...Object.keys(own)], within: PATIENCE } };
    episodes.push([
      ...before,
      ...episode.steps({ ...ground, victims, others, hold: [{ sleep: `${hold}s` }, ...during], random }),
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
    cluster: { nodes, ...(hasTinyLogs && { logs: 'tiny' }), ...cluster },
    ...sections,
  };
  return { head, episodes };
}
