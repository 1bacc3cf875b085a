import { closeConnections } from '../cluster/actions.js';
import { destroy, rebuild } from '../cluster/containers.js';
import { EnvironmentError } from '../errors.js';
import { together } from '../wait.js';
import { inject, strike } from './inject.js';
import type { Handlers } from './lab.js';
import { knockAt } from './network.js';
import { resolve } from './targets.js';

type NodeFault = 'kill' | 'stop' | 'start' | 'restart' | 'pause' | 'resume' | 'destroy' | 'recreate' | 'disconnect';

export const faults: Handlers<NodeFault | 'loseMachine' | 'powerCut'> = {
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

  async disconnect(lab, { number, args }) {
    const nodes = await resolve(lab, args, ['running']);
    await inject(lab, { step: number, fault: 'disconnect', nodes }, async () => {
      const counts = await together(nodes.map((node) => closeConnections(node, lab.signal)));
      const closed = counts.reduce((sum, count) => sum + count, 0);
      if (closed === 0) throw new EnvironmentError('there was no connection to close');
      return `${closed} connections closed`;
    });
    return nodes;
  },

  loseMachine: (lab, step) =>
    strike(lab, step, step.args, ['running', 'paused'], async (node) => {
      return `${await lab.cluster.network.silence(node, knockAt(node))}, ${await node.kill()}`;
    }),

  // Frozen first, so that the broker neither sees its disk fail nor tells anyone.
  powerCut: (lab, step) =>
    strike(lab, step, step.args, ['running', 'paused'], async (node) => {
      if (node.state === 'running') await node.pause();
      const silent = await lab.cluster.network.silence(node, knockAt(node));
      return `${silent}, ${await lab.cluster.disks.cut(node.name)}, ${await node.kill()}`;
    }),
};
