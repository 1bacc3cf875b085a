import { connect } from 'node:net';
import { LOOPBACK } from '../address.js';
import type { Path } from '../cluster/network.js';
import type { Node } from '../cluster/node.js';
import { EnvironmentError } from '../errors.js';
import type { Fault } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import type { Target } from '../scenario/values.js';
import { hold } from '../wait.js';
import { inject, strike } from './inject.js';
import type { Handlers, Lab } from './lab.js';
import { EVERY_STATE, resolve } from './targets.js';

/** Sends a node a packet from where the clients are. */
export function knockAt({ ports }: Node): () => void {
  return () => {
    const socket = connect(ports.amqp, LOOPBACK).on('error', () => {});
    setTimeout(() => socket.destroy(), 500).unref();
  };
}

function pathsFrom(senders: readonly Node[], receivers: readonly Node[]): Path[] {
  const paths = senders.flatMap((from) => receivers.filter((to) => to !== from).map((to) => ({ from, to })));
  if (paths.length === 0) throw new EnvironmentError('there is no link between those nodes');
  return paths;
}

/** Every path that leaves a group. The nodes that are in none make one more. */
export function pathsAcross({ cluster }: Pick<Lab, 'cluster'>, groups: readonly (readonly Node[])[]): Path[] {
  const twice = groups.flat().find((node, index, all) => all.indexOf(node) !== index);
  if (twice) throw new EnvironmentError(`${twice.name} is in two groups`);
  const groupOf = (node: Node): number => groups.findIndex((group) => group.includes(node));
  const paths = pathsFrom(cluster.nodes, cluster.nodes).filter(({ from, to }) => groupOf(from) !== groupOf(to));
  if (paths.length === 0) throw new EnvironmentError('every node is on the same side');
  return paths;
}

async function drop(
  lab: Lab,
  step: number,
  fault: Fault,
  nodes: Node[],
  paths: readonly Path[],
  percent = 100,
): Promise<Node[]> {
  await inject(lab, { step, fault, nodes }, () => lab.cluster.network.drop(paths, percent));
  return nodes;
}

async function sides(lab: Lab, targets: readonly Target[]): Promise<Node[][]> {
  const groups: Node[][] = [];
  for (const target of targets) groups.push(await resolve(lab, target, EVERY_STATE));
  return groups;
}

/** It does not wait for the cluster to be whole, which is for a check to judge: under Mnesia it may never be. */
export async function heal(lab: Lab, step: number | null): Promise<void> {
  const { network } = lab.cluster;
  const nodes = network.impaired;
  if (nodes.length === 0) throw new EnvironmentError('the network has no fault to heal');
  for (const node of nodes) node.isReady = false;
  await inject(lab, { step, fault: 'heal', nodes }, () => network.heal());
  lab.recovery.watch();
}

export const networkFaults: Handlers<
  'isolate' | 'partition' | 'cut' | 'packetLoss' | 'flap' | 'cutClients' | 'delay' | 'heal'
> = {
  async isolate(lab, { number, args }) {
    const groups = await sides(lab, [args]);
    return drop(lab, number, 'isolate', groups.flat(), pathsAcross(lab, groups));
  },

  async partition(lab, { number, args }) {
    const groups = await sides(lab, args);
    return drop(lab, number, 'partition', groups.flat(), pathsAcross(lab, groups));
  },

  async cut(lab, { number, args }) {
    const [from = [], to = []] = await sides(lab, [args.from, args.to]);
    const paths = [...pathsFrom(from, to), ...(args.oneWay ? [] : pathsFrom(to, from))];
    const distinct = new Map(paths.map((path) => [`${path.from.name} ${path.to.name}`, path]));
    return drop(lab, number, 'cut', [...new Set([...from, ...to])], [...distinct.values()]);
  },

  async packetLoss(lab, { number, args }) {
    const nodes = await resolve(lab, args.node, EVERY_STATE);
    const eachAlone = nodes.map((node) => [node]);
    return drop(lab, number, 'packetLoss', nodes, pathsAcross(lab, eachAlone), args.percent);
  },

  async flap(lab, { number, args }) {
    const groups = await sides(lab, [args.node]);
    for (let round = 1; round <= args.times; round++) {
      await drop(lab, number, 'isolate', groups.flat(), pathsAcross(lab, groups));
      await hold(milliseconds(args.down), lab.signal);
      await heal(lab, number);
      if (round < args.times) await hold(milliseconds(args.up), lab.signal);
    }
    return groups.flat();
  },

  cutClients: (lab, step) =>
    strike(lab, step, step.args, ['running'], (node) => lab.cluster.network.cutClients(node, knockAt(node))),

  async delay(lab, { number, args }) {
    const [from = [], to = []] = await sides(lab, [args.from, args.to]);
    const nodes = [...new Set([...from, ...to])];
    await inject(lab, { step: number, fault: 'delay', nodes }, async () => {
      const trips = await lab.cluster.network.delay(pathsFrom(from, to), milliseconds(args.by));
      return `round trips: ${trips.map((trip) => `${trip.from}-${trip.to} ${trip.ms} ms`).join(', ')}`;
    });
    return nodes;
  },

  async heal(lab, { number }) {
    await heal(lab, number);
    return undefined;
  },
};
