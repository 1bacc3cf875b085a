import type { Node } from '../cluster/node.js';
import { FAULTS, type Fault, type NodeState } from '../history/events.js';
import type { Target } from '../scenario/values.js';
import { together } from '../wait.js';
import { watchBoots } from './failures.js';
import type { Lab } from './lab.js';
import { survey } from './survey.js';
import { resolve } from './targets.js';

const FRESH_MS = 50;

export interface Injection {
  /** Null in the ending. */
  readonly step: number | null;
  readonly fault: Fault;
  readonly nodes: readonly Node[];
}

/** Acts between a `begin` and an `effect`: Docker's call can take as long as a whole failover. `act` returns its proof. */
export async function inject(lab: Lab, { step, fault, nodes }: Injection, act: () => Promise<string>): Promise<void> {
  const { history } = lab;
  const surveyedAt = lab.judge.record?.leaders.lastSurvey?.t ?? -Infinity;
  if (FAULTS[fault].harms && history.now() - surveyedAt > FRESH_MS) await survey(lab);
  const names = nodes.map(({ name }) => name);
  lab.recovery.reset();
  history.record({ type: 'begin', step, fault, nodes: names });
  history.record({ type: 'effect', step, fault, nodes: names, proof: await act() });
}

/** Hits the nodes together. */
export function injectEach(lab: Lab, injection: Injection, act: (node: Node) => Promise<string>): Promise<void> {
  return inject(lab, injection, async () => {
    const proofs = await together(injection.nodes.map(async (node) => `${node.name}: ${await act(node)}`));
    return proofs.join('; ');
  });
}

/** Nodes wait for each other at boot. So if too few have been started, the steps go on, and a later repair waits. */
export function canBecomeReady({ cluster }: Pick<Lab, 'cluster'>): boolean {
  const { nodes, running, network } = cluster;
  if (network.isSplit || nodes.some(({ state }) => state === 'paused')) return false;
  if (nodes.every(({ state }) => state !== 'down')) return true;
  return running.length > nodes.length / 2 && running.some(({ isReady }) => isReady);
}

/** The usual fault: it takes the target's nodes, which must be in one of `states`, and after a repair waits for them. */
export async function strike(
  lab: Lab,
  step: { number: number; verb: Fault; bootFails?: string | undefined },
  target: Target,
  states: readonly NodeState[],
  act: (node: Node) => Promise<string>,
): Promise<Node[]> {
  const nodes = await resolve(lab, target, states);
  const { repairs } = FAULTS[step.verb];
  if (repairs) for (const node of nodes) node.mayFailBoot = step.bootFails !== undefined;
  await injectEach(lab, { step: step.number, fault: step.verb, nodes }, act);
  if (step.bootFails !== undefined) await watchBoots(lab, nodes);
  if (repairs && canBecomeReady(lab)) await lab.recovery.await();
  return nodes;
}
