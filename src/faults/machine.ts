// Faults of a node's process, container and machine.

import { EnvironmentError } from '../base/errors.js';
import { settleAll } from '../base/wait.js';
import type { Node } from '../cluster/node.js';
import { probeHealth } from '../cluster/probes.js';
import { isVersion } from '../rabbitmq/versions.js';
import { fromPorts, toPorts } from '../runtime/nftables.js';
import { KILLED } from '../runtime/runtime.js';
import { NODE_PORTS } from '../scenario/endpoint.js';
import { FAULTS } from '../scenario/faults.js';
import { blockClients, isSilenced, isTargetOf, removeRules } from './firewall.js';
import { type FaultContext, type FaultHandlers, type Injection, onAll, onEach, type Proof } from './handler.js';
import { hasNetworkFault } from './network.js';
import { rollOut } from './pods.js';

/**
 * The machine drops every packet until it is started, so its peers get no reset when its broker dies.
 * Kubernetes forwards a port from within the pod, so those packets cross only its loopback.
 */
function silence(node: Node, injection: Injection): Promise<Proof> {
  return blockClients(node, injection, ['iif != lo', toPorts(NODE_PORTS)], ['oif != lo', fromPorts(NODE_PORTS)]);
}

/**
 * The node's network outlives its broker, and would still send what a cut had held back. A machine that is gone does not.
 * A kernel without INET_DIAG_DESTROY cannot abort a connection.
 */
async function withConnectionsGone(node: Node, death: Promise<Proof>): Promise<Proof> {
  const proof = await death;
  const script = 'ss --kill --tcp state fin-wait-1 state closing state last-ack >/dev/null 2>&1; true';
  await node.machine.runOnHost(`end ${node.name}'s connections`, script);
  return proof;
}

export async function boot(node: Node, { cluster, signal }: FaultContext): Promise<Proof> {
  await removeRules(node, ({ fault }) => FAULTS[fault].undoneBy === 'start');
  return cluster.boot(node, signal);
}

async function hasExitedWith(code: number, node: Node): Promise<boolean> {
  if (node.state !== 'down' || (await isSilenced(node))) return false;
  const { exitCode, isOutOfMemory } = await node.machine.inspect();
  return exitCode === code && !isOutOfMemory;
}

function resume(node: Node): Promise<Proof> {
  return node.resume();
}

export const machineFaults: FaultHandlers<
  | 'kill'
  | 'stop'
  | 'start'
  | 'restart'
  | 'pause'
  | 'resume'
  | 'destroy'
  | 'recreate'
  | 'upgrade'
  | 'addNode'
  | 'loseMachine'
  | 'powerCut'
> = {
  kill: {
    inject: onEach(async (node) => (node.state === 'down' ? 'had not booted from its damaged files' : node.kill())),
    isActive: (node) => hasExitedWith(KILLED, node),
    undo: boot,
  },
  stop: { inject: onEach((node) => node.stop()), isActive: (node) => hasExitedWith(0, node), undo: boot },
  start: { inject: onEach(boot) },
  restart: {
    inject: onEach(async (node, { cluster, signal }) => `${await node.stop()}, ${await cluster.boot(node, signal)}`),
  },
  pause: { inject: onEach((node) => node.pause()), isActive: async ({ state }) => state === 'paused', undo: resume },
  resume: { inject: onEach(resume) },
  destroy: {
    inject: onEach((node) => withConnectionsGone(node, node.destroy())),
    isActive: async ({ state }) => state === 'destroyed',
  },

  recreate: {
    inject: onEach(async (node, context, { args }) => {
      if (node.state === 'destroyed' && args.volume === 'keep') {
        throw new EnvironmentError(`${node.name} was destroyed and has no volume to keep: say "volume: new"`);
      }
      if (node.state === 'running') await node.stop();
      const settings = args.config && { variables: context.cluster.variablesWith(args.config) };
      return `${await node.rebuild({ ...args, ...settings })}, ${await boot(node, context)}`;
    }),
  },

  upgrade: {
    async conduct(injection, conductor) {
      const { args, step, nodes: named, bootFails } = injection;
      const { to, config, how } = args;
      const { cluster, signal } = conductor;
      const { ref: image, id } = await cluster.imageOf(to);
      const states = await settleAll(named.map(({ machine }) => machine.inspect()));
      const outdated = named.filter((_, index) => states[index]?.imageId !== id);
      if (outdated.length === 0) throw new EnvironmentError(`there is nothing to upgrade: RabbitMQ is already ${to}`);
      // The keys for tiny logs differ between versions.
      const { logs, config: first = {} } = cluster.plan.settings;
      const settings = config ?? (logs && first);
      const changes = {
        volume: 'keep',
        image,
        ...(settings && { variables: cluster.variablesWith(settings, to) }),
      } as const;
      const end = async (node: Node): Promise<unknown> =>
        how === 'rollout' ? rollOut(node, image, injection, conductor) : node.state === 'running' && node.stop();
      const replace = async (node: Node): Promise<Proof> => {
        await node.rebuild(changes);
        return `${await boot(node, conductor)} from ${image}`;
      };
      const turns = how === 'together' ? [named] : outdated.map((node) => [node]);
      for (const nodes of how === 'rollout' ? turns.toReversed() : turns) {
        await conductor.act('upgrade', { step, nodes }, () =>
          settleAll(nodes.map(end)).then(() => onAll(nodes, replace)),
        );
        const isWhole = await conductor.awaitBoot({ nodes, bootFails });
        for (const node of nodes.filter(({ state }) => !bootFails || state !== 'down')) {
          if (!isWhole) throw new EnvironmentError(`${node.name} cannot come back while its peers are away`);
          const { rabbitmq } = await probeHealth(node, signal);
          if (!isVersion(rabbitmq, to))
            throw new EnvironmentError(`${node.name} runs ${rabbitmq} after its upgrade to ${to}`);
        }
      }
      return turns.flat();
    },
  },

  addNode: {
    async conduct({ args, step }, conductor) {
      const { cluster } = conductor;
      const nodes = args.map((name) => cluster.spare(name));
      if (await hasNetworkFault(cluster))
        throw new EnvironmentError(
          'a new node would get around a network fault: first heal it, and start any lost machine',
        );
      // The metadata store takes one new member at a time.
      for (const node of nodes) {
        const add = async (): Promise<Proof> => `${await cluster.add(node)}, ${await boot(node, conductor)}`;
        await conductor.act('addNode', { step, nodes: [node] }, () => onAll([node], add));
        if (!(await conductor.awaitBoot({ nodes: [node], bootFails: false })))
          throw new EnvironmentError(`${node.name} cannot join while its peers are away`);
      }
      return nodes;
    },
  },

  loseMachine: {
    inject: onEach(
      async (node, _, it) => `${await silence(node, it)}, ${await withConnectionsGone(node, node.kill())}`,
    ),
    isActive: (node) => isTargetOf('loseMachine', node),
    undo: boot,
  },

  powerCut: {
    // Frozen first, so that the broker neither sees its disk fail nor tells anyone.
    inject: onEach(async (node, _, it) => {
      const { disk } = node;
      if (node.state === 'running') await node.pause();
      return `${await silence(node, it)}, ${await disk.cutPower()}, ${await withConnectionsGone(node, node.kill())}`;
    }),
    isActive: (node) => isTargetOf('powerCut', node),
    undo: boot,
  },
};
