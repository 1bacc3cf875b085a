// What recording costs in throughput, and how true a stall is. Both on one standing cluster.
import { execa } from 'execa';
import { eventsOf, here, ROUNDS, ratio, run, scenarioFile, withStandingCluster } from './measure.js';

const COUNT = 50_000;
/** One pair's ratio can be off by a sixth with nothing changed, so three say too little. */
const PAIRS = Math.max(7, ROUNDS);

export function instrument() {
  const flatOut = scenarioFile('flat-out', {
    queues: { orders: { type: 'quorum' } },
    steps: [{ publish: { to: 'orders', count: COUNT, size: 1000, inFlight: 500, via: 'n1' } }],
  });
  // A classic queue has no election to end its stall early, so the stall is the pause.
  const frozen = scenarioFile('frozen', {
    queues: { orders: { type: 'classic' } },
    steps: [
      { publish: { to: 'orders', rate: 500, via: 'n1' } },
      { sleep: '1s' },
      { pause: 'n1' },
      { sleep: '2s' },
      { resume: 'n1' },
      { sleep: '1s' },
    ],
  });
  return withStandingCluster(async ({ cluster, nodes }) => {
    const bare = async () =>
      Number((await execa(process.execPath, [here('bare-publisher.js'), nodes[0].amqp, String(COUNT)])).stdout);
    const own = async () => (await run(flatOut, '--cluster', cluster, '--yes')).result.traffic[0].confirmedPerSecond;
    const [rates, stalls] = [[], []];
    await bare();
    for (let round = 0; round < PAIRS; round++) {
      // Whichever comes second may meet a log that is being written out, so they take turns.
      rates.push(round % 2 === 0 ? [await own(), await bare()] : [await bare(), await own()].reverse());
    }
    for (let round = 0; round < ROUNDS; round++) {
      const { result } = await run(frozen, '--cluster', cluster);
      // The kernel froze and thawed the node somewhere inside each of Docker's two calls. Their middles are the best guess.
      const [paused, resumed] = ['pause', 'resume'].map((fault) => {
        const [begin, effect] = eventsOf(result).filter((event) => event.fault === fault);
        return (begin.t + effect.t) / 2;
      });
      stalls.push([result.stalls.find(({ via }) => via === null).ms, resumed - paused]);
    }
    return [
      ratio('recorded throughput / a bare amqplib loop', rates, '/s', 'at least 0.9', (r) => r >= 0.9),
      ratio('measured stall / the pause', stalls, 'ms', '0.95 to 1.05', (r) => Math.abs(r - 1) <= 0.05),
    ];
  });
}
