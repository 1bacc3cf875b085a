import { diceOf } from './dice.js';
import { drawOutcome } from './draw-outcome.js';
import { drawScript } from './draw-script.js';
import { drawStreams, drawTopology } from './draw-topology.js';
import { Run } from './run.js';
import { truthOf } from './truth.js';

/** Everything that a seed stands for: a scenario, the run of it, and the truth about that run. */
export function drawCase(seed, prefix = '') {
  const dice = diceOf(seed, 0);
  const isCalm = dice.chance(0.3);
  const { topology, shovels } = drawTopology(dice, { prefix, nodes: isCalm || dice.chance(0.6) ? 1 : 3 });
  // What retention takes depends on each message's exact size, so a calm case, which a real broker may run, has no stream.
  if (!isCalm) drawStreams(diceOf(seed, 1), topology, shovels);
  const run = new Run(topology, dice, { latencyMs: dice.pick([3, 15, 40]), stepMs: dice.pick([5, 30, 200]) });
  run.play(drawScript(dice, run, { shovels, isCalm }));
  const truth = truthOf(run);
  const steps = run.script.filter(({ plant }) => !plant);
  const scenario = { name: `seed-${seed}`, ...topology, steps, outcome: drawOutcome(dice, run, truth) };
  return { seed, isCalm, scenario, run, truth };
}

/** The case's history. `resolve` fills in a scenario's defaults, as the lab does before it records one. */
export function historyOf({ seed, scenario, run }, resolve) {
  const environment = { rabbitmq: '4.2.5', metadataStore: 'khepri', nodes: run.broker.nodes };
  const date = new Date(0).toISOString();
  return [
    { t: 0, type: 'start', format: 2, date, seed, scenario: resolve(scenario), environment },
    ...run.clock.events,
  ];
}
