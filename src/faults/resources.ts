// Faults that leave a node short of memory, disk or CPU.
import { alarmsKnownTo, hasMovedLimits, raiseAlarm, restoreLimits } from '../cluster/alarms.js';
import type { Node } from '../cluster/node.js';
import { counted } from '../formatting.js';
import { waitFor } from '../wait.js';
import { type FaultContext, type Handlers, onEach, type Proof } from './handler.js';

/** An alarm blocks publishers only on the nodes that have heard of it. */
async function awaitAlarms(
  { cluster, signal }: FaultContext,
  what: string,
  isMet: (alarms: readonly string[]) => boolean,
): Promise<void> {
  const probe = async (): Promise<boolean> => {
    const { answers, silent } = await cluster.askAll(alarmsKnownTo, signal);
    return silent.size === 0 && [...answers.values()].every(isMet);
  };
  await waitFor(probe, { what, ms: 30_000, signal });
}

async function endAlarms(node: Node, context: FaultContext): Promise<Proof> {
  if (node.state !== 'running') return 'its broker is down';
  await restoreLimits(node, context.signal);
  const isOwn = (alarm: string): boolean => alarm.endsWith(`@${node.hostname}`);
  await awaitAlarms(context, `end of ${node.name}'s alarm`, (alarms) => !alarms.some(isOwn));
  return 'no alarm';
}

export const resourceFaults: Handlers<'fillDisk' | 'stallDisk' | 'starveCpu' | 'alarm'> = {
  starveCpu: {
    inject: onEach(async ({ name, machine }, { signal }, { args: { percent } }) => {
      const before = await machine.throttledPeriods();
      await machine.limitCpu(percent);
      // An idle broker may stay within its share, so the proof brings some work of its own.
      const probe = async (): Promise<number | false> => {
        await machine.exec(['sh', '-c', 'i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done'], { ms: 60_000, signal });
        return (await machine.throttledPeriods()) - before || false;
      };
      const periods = await waitFor(probe, { what: `throttling of ${name}`, ms: 90_000, every: 10, signal });
      return `limited to ${percent} % of a core, and held back ${counted(periods, 'time')}`;
    }),
    isActive: async ({ machine }) => (await machine.inspect()).cpuPercent !== undefined,
    async undo({ machine }) {
      await machine.limitCpu(undefined);
      return 'no limit on CPU';
    },
  },

  stallDisk: {
    inject: onEach(({ disk }) => disk.freeze()),
    isActive: async ({ machine }) => (await machine.disk?.isFrozen()) ?? false,
    undo: ({ disk }) => disk.thaw(),
  },

  fillDisk: {
    inject: onEach((node) => {
      node.mayCrash = true;
      return node.disk.fill();
    }),
    isActive: async ({ machine }) => (await machine.disk?.isFilled()) ?? false,
    async undo(node, context) {
      const proof = `${await node.disk.free()}, ${await endAlarms(node, context)}`;
      node.mayCrash = false;
      return proof;
    },
  },

  alarm: {
    inject: onEach(async (node, context, { args: { resource } }) => {
      const alarm = `${resource} rabbit@${node.hostname}`;
      await raiseAlarm(node, resource, context.signal);
      await awaitAlarms(context, `alarm "${alarm}" on every node`, (alarms) => alarms.includes(alarm));
      return `every running node knows its ${resource} alarm`;
    }),
    isActive: async (node, { signal }) => node.state === 'running' && hasMovedLimits(node, signal).catch(() => false),
    undo: endAlarms,
  },
};
