import { type Random, seeded } from '../random.js';
import { nodeNames } from '../scenario/schema.js';

/** The seed's stream for schedules. A run uses 0 to 2. */
const STREAM = 3;
const QUEUES = ['orders', 'legacy', 'events'];
/** Long enough for a node that boots on a busy runner. A soak is after lost messages and clusters that never mend. */
const PATIENCE = '3m';

type Step = Readonly<Record<string, unknown>> | 'heal';

interface Episode {
  /** Seconds that the fault, its repair and the wait for service usually take, beside the hold. */
  readonly overhead: number;
  /** Faults that leave every link up can also hit a majority. */
  readonly mayHitMajority?: true;
  steps(victims: string[], others: string[], hold: Step): Step[];
}

const restarted =
  (verb: string): Episode['steps'] =>
  (victims, _, hold) => [{ [verb]: victims }, hold, { start: victims }];

const EPISODES = {
  kill: { overhead: 10, mayHitMajority: true, steps: restarted('kill') },
  stop: { overhead: 11, steps: restarted('stop') },
  loseMachine: { overhead: 12, steps: restarted('loseMachine') },
  pause: {
    overhead: 2,
    mayHitMajority: true,
    steps: (victims, _, hold) => [{ pause: victims }, hold, { resume: victims }],
  },
  isolate: { overhead: 5, steps: (victims, _, hold) => [{ isolate: victims }, hold, 'heal'] },
  cut: { overhead: 5, steps: ([from], [to], hold) => [{ cut: { from, to } }, hold, 'heal'] },
  packetLoss: { overhead: 2, steps: (node, _, hold) => [{ packetLoss: { node, percent: 10 } }, hold, 'heal'] },
  disconnect: { overhead: 1, steps: (victims, _, hold) => [{ disconnect: victims }, hold] },
  alarm: { overhead: 2, steps: (node, _, hold) => [{ alarm: { node } }, hold, { relieve: node }] },
} as const satisfies Record<string, Episode>;

export type SoakFault = keyof typeof EPISODES;
export const SOAK_FAULTS = Object.keys(EPISODES) as SoakFault[];

export interface Soak {
  readonly seed: number;
  readonly ms: number;
  readonly nodes: number;
  readonly faults: readonly SoakFault[];
}

function shuffled<T>(items: readonly T[], random: Random): T[] {
  const left = [...items];
  return items.flatMap(() => left.splice(random(0, left.length - 1), 1));
}

/**
 * A scenario as it would be written. Every episode names its nodes and ends with the cluster serving, so any of them
 * can be cut out. The time is an estimate, because a schedule that watched the clock could not be drawn again.
 */
export function soakScenario({ seed, ms, nodes, faults }: Soak): { head: object; episodes: Step[][] } {
  const random = seeded(seed, STREAM);
  const minority = Math.floor((nodes - 1) / 2);
  const episodes: Step[][] = [
    [{ publish: { to: QUEUES, rate: 60 } }, { consume: { from: ['orders', 'legacy'] } }, { sleep: '2s' }],
  ];
  const kinds = SOAK_FAULTS.filter((fault) => faults.includes(fault));
  for (let planned = 2; episodes.length === 1 || planned < ms / 1000; ) {
    const episode: Episode = EPISODES[kinds[random(0, kinds.length - 1)] as SoakFault];
    const count = episode.mayHitMajority && random(1, 4) === 1 ? nodes - minority : random(1, Math.max(1, minority));
    const order = shuffled(nodeNames(nodes), random);
    const [hold, rest] = [random(1, 12), random(1, 4)];
    episodes.push([
      ...episode.steps(order.slice(0, count).sort(), order.slice(count), { sleep: `${hold}s` }),
      { expect: { available: QUEUES, within: PATIENCE } },
      { sleep: `${rest}s` },
    ]);
    planned += episode.overhead + hold + rest;
  }
  const head = {
    name: `soak-${seed}`,
    question:
      'Does every confirmed message outlive a random run of faults, and does the cluster serve again after each?',
    cluster: { nodes },
    queues: {
      orders: { type: 'quorum', members: nodes },
      legacy: { type: 'classic' },
      events: { type: 'stream' },
    },
  };
  return { head, episodes };
}
