import { destroy, rebuild } from '../cluster/containers.js';
import type { Node } from '../cluster/node.js';
import { closeConnections } from '../cluster/probes.js';
import { EnvironmentError } from '../errors.js';
import { FAULTS, type Fault, type NodeState } from '../history/events.js';
import type { Target } from '../scenario/values.js';
import { together } from '../wait.js';
import type { Handlers, Lab } from './lab.js';
import { awaitReady } from './ready.js';
import { survey } from './survey.js';
import { resolve } from './targets.js';

const FRESH_MS = 50;

/** Hits the nodes together, between a `begin` and an `effect`: Docker's call can take as long as a whole failover. */
export async function inject(
  lab: Lab,
  { step, fault, nodes }: { step: number | null; fault: Fault; nodes: readonly Node[] },
  act: (node: Node) => Promise<string>,
): Promise<void> {
  const { history } = lab;
  const surveyedAt = lab.judge.record?.leaders.lastSurvey?.t ?? -Infinity;
  if (FAULTS[fault].harms && history.now() - surveyedAt > FRESH_MS) await survey(lab);
  const names = nodes.map(({ name }) => name);
  history.record({ type: 'begin', step, fault, nodes: names });
  const proofs = await together(nodes.map(async (node) => `${node.name}: ${await act(node)}`));
  history.record({ type: 'effect', step, fault, nodes: names, proof: proofs.join('; ') });
}

export async function awaitRunning(lab: Lab): Promise<void> {
  await awaitReady(lab.cluster, lab.signal, ({ name }) => lab.history.record({ type: 'ready', node: name }));
}

/** Nodes wait for each other at boot. So if too few have been started, the steps go on, and a later repair waits. */
function canBecomeReady({ cluster }: Lab): boolean {
  const { nodes, running } = cluster;
  if (nodes.some(({ state }) => state === 'paused')) return false;
  if (nodes.every(({ state }) => state !== 'down') && running.length > nodes.length / 2) return true;
  return running.length > nodes.length / 2 && running.some(({ isReady }) => isReady);
}

async function strike(
  lab: Lab,
  step: { number: number; verb: Fault },
  target: Target,
  states: readonly NodeState[],
  act: (node: Node) => Promise<string>,
): Promise<Node[]> {
  const nodes = await resolve(lab, target, states);
  await inject(lab, { step: step.number, fault: step.verb, nodes }, act);
  if (FAULTS[step.verb].repairs && canBecomeReady(lab)) await awaitRunning(lab);
  return nodes;
}

export const faults: Handlers<Fault> = {
  kill: (lab, step) => strike(lab, step, step.args, ['running', 'paused'], (node) => node.kill()),
  stop: (lab, step) => strike(lab, step, step.args, ['running'], (node) => node.stop()),
  start: (lab, step) => strike(lab, step, step.args, ['down'], (node) => lab.cluster.boot(node, lab.signal)),
  pause: (lab, step) => strike(lab, step, step.args, ['running'], (node) => node.pause()),
  resume: (lab, step) => strike(lab, step, step.args, ['paused'], (node) => node.resume()),
  destroy: (lab, step) => strike(lab, step, step.args, ['running', 'paused', 'down'], destroy),

  restart: (lab, step) =>
    strike(
      lab,
      step,
      step.args,
      ['running'],
      async (node) => `${await node.stop()}, ${await lab.cluster.boot(node, lab.signal)}`,
    ),

  recreate: (lab, step) =>
    strike(lab, step, step.args.node, ['running', 'down', 'destroyed'], async (node) => {
      if (node.state === 'destroyed' && step.args.volume === 'keep') {
        throw new EnvironmentError(`${node.name} was destroyed and has no volume to keep: say "volume: new"`);
      }
      if (node.state === 'running') await node.stop();
      await rebuild(node, step.args);
      return `new container ${node.broker.id.slice(0, 12)} as ${node.hostname}, ${await lab.cluster.boot(node, lab.signal)}`;
    }),

  disconnect: (lab, step) => {
    let [closed, left] = [0, 0];
    return strike(lab, step, step.args, ['running'], async (node) => {
      left++;
      const count = await closeConnections(node, lab.signal);
      closed += count;
      if (--left === 0 && closed === 0) throw new EnvironmentError('there was no connection to close');
      return `${count} connections closed`;
    });
  },
};
