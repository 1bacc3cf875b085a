// Faults that leave a node short of memory, disk or CPU.

import { EnvironmentError } from '../base/errors.js';
import { settleAll, waitFor } from '../base/wait.js';
import { alarmsKnownTo, movedLimits, RESOURCES, type Resource, raiseAlarm, restoreLimits } from '../cluster/alarms.js';
import type { Node } from '../cluster/node.js';
import {
  type FaultContext,
  type FaultHandlers,
  HELD_BY_ANOTHER,
  type Injection,
  onEach,
  onOrOff,
  othersOn,
  type Proof,
} from './handler.js';
import { reachOf } from './reach.js';

/** The quota and its period, in either version of control groups. */
const READ_CPU_QUOTA = 'cd /sys/fs/cgroup && cat cpu.max || cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us';

/** An alarm blocks publishers only on the nodes that have heard of it. Those that are cut off from its node cannot. */
async function awaitAlarms(
  node: Node,
  { cluster, signal }: FaultContext,
  what: string,
  isMet: (alarms: readonly string[]) => boolean,
): Promise<void> {
  const hearers = await reachOf(cluster, node);
  const probe = async (): Promise<boolean> =>
    (await settleAll(hearers.map((each) => alarmsKnownTo(each, signal)))).every(isMet);
  await waitFor(probe, { what, ms: 30_000, signal });
}

function resourcesOf(only: Injection<'alarm'> | undefined): readonly Resource[] {
  return only ? [only.args.resource] : RESOURCES;
}

async function isAlarmed(node: Node, { signal }: FaultContext, resources: readonly Resource[]): Promise<boolean> {
  const moved = node.state === 'running' ? await movedLimits(node, signal).catch(() => []) : [];
  return moved.some((resource) => resources.includes(resource));
}

async function endAlarms(node: Node, context: FaultContext, resources: readonly Resource[]): Promise<Proof> {
  if (node.state !== 'running') return 'its broker is down';
  await restoreLimits(node, resources, context.signal);
  // The alarm of a disk that is still full is another fault's.
  const isFull = (await node.machine.disk?.isFilled()) ?? false;
  const ending = resources.filter((resource) => !(isFull && resource === 'disk'));
  const isOwn = (alarm: string): boolean => ending.some((resource) => alarm === `${resource} rabbit@${node.hostname}`);
  await awaitAlarms(node, context, `end of ${node.name}'s alarm`, (alarms) => !alarms.some(isOwn));
  return `no ${resources.join(' or ')} alarm`;
}

async function limitCpu({ name, machine }: Node, percent: number, signal: AbortSignal): Promise<Proof> {
  await machine.limitCpu(percent);
  const { stdout } = await machine.exec(['sh', '-c', READ_CPU_QUOTA], { ms: 60_000, signal });
  const [quota = 0, period = 1] = stdout.trim().split(/\s+/).map(Number);
  if (Math.round((100 * quota) / period) !== percent)
    throw new EnvironmentError(`the kernel does not limit ${name}'s CPU`);
  return `its control group allows ${percent} % of a core`;
}

export const resourceFaults: FaultHandlers<'fillDisk' | 'stallDisk' | 'starveCpu' | 'alarm'> = {
  // The latest use that is in force sets the limit.
  starveCpu: {
    inject: onEach((node, { signal }, { args }) => limitCpu(node, args.percent, signal)),
    isActive: async ({ machine }) => (await machine.inspect()).cpuPercent !== undefined,
    async undo(node, { signal }, only) {
      const percent = othersOn(node, only).at(-1)?.args.percent;
      if (percent !== undefined && node.state === 'running') return limitCpu(node, percent, signal);
      await node.machine.limitCpu(percent);
      return percent === undefined ? 'no limit on CPU' : HELD_BY_ANOTHER;
    },
  },

  stallDisk: {
    ...onOrOff({ on: ({ disk }) => disk.freeze(), off: ({ disk }) => disk.thaw() }),
    isActive: async ({ machine }) => (await machine.disk?.isFrozen()) ?? false,
  },

  fillDisk: {
    ...onOrOff({
      on(node) {
        node.mayCrash = true;
        return node.disk.fill();
      },
      async off(node, context) {
        const freed = await node.disk.free();
        // A limit that was moved is another fault's.
        const isMoved = await isAlarmed(node, context, ['disk']);
        const proof = isMoved ? freed : `${freed}, ${await endAlarms(node, context, ['disk'])}`;
        node.mayCrash = false;
        return proof;
      },
    }),
    isActive: async ({ machine }) => (await machine.disk?.isFilled()) ?? false,
  },

  alarm: {
    inject: onEach(async (node, context, { args: { resource } }) => {
      const alarm = `${resource} rabbit@${node.hostname}`;
      await raiseAlarm(node, resource, context.signal);
      await awaitAlarms(node, context, `alarm "${alarm}" on every node`, (alarms) => alarms.includes(alarm));
      return `every running node that it reaches knows its ${resource} alarm`;
    }),
    // Whoever undoes one alarm must not take a broker's silence for its end.
    isActive: async (node, context, only) =>
      only && node.state === 'running'
        ? (await movedLimits(node, context.signal)).includes(only.args.resource)
        : isAlarmed(node, context, RESOURCES),
    async undo(node, context, only) {
      const isHeld = othersOn(node, only).some(({ args }) => args.resource === only?.args.resource);
      return isHeld ? HELD_BY_ANOTHER : endAlarms(node, context, resourcesOf(only));
    },
  },
};
