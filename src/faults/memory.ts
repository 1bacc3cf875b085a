// The kernel kills a broker that has outgrown its container's limit on memory.

import { EnvironmentError } from '../base/errors.js';
import { figure } from '../base/formatting.js';
import { evaluate } from '../cluster/evaluate.js';
import type { Node } from '../cluster/node.js';
import { KILLED } from '../runtime/runtime.js';
import { COUNT_MEMORY_KILLS } from '../runtime/trials.js';
import { type FaultContext, type FaultHandlers, onEach, type Proof } from './handler.js';
import { boot } from './machine.js';

const MIB = 2 ** 20;
/** Version 1 of control groups refuses a limit that is below what is in use. */
const HEADROOM_MIB = 64;
const READ_USAGE = 'cd /sys/fs/cgroup && cat memory.current 2>/dev/null || cat memory/memory.usage_in_bytes';

/** The container's own count goes with the container, so the host reads that of the whole kernel. */
async function killsSoFar({ machine }: Node): Promise<number> {
  return Number(await machine.runOnHost("read the kernel's count of OOM kills", COUNT_MEMORY_KILLS));
}

async function exhaust(node: Node, { signal }: FaultContext): Promise<Proof> {
  const { name, machine } = node;
  const before = await killsSoFar(node);
  const used = Number((await machine.exec(['sh', '-c', READ_USAGE], { ms: 60_000, signal })).stdout);
  if (!(used > 0)) throw new EnvironmentError(`${name}'s control group does not say how much memory it uses`);
  const limit = Math.ceil(used / MIB) + HEADROOM_MIB;
  // It asks for the whole limit and no more, so a limit that does not hold cannot take the machine's memory.
  const grow = `spawn(fun() ->
    Held = [binary:copy(<<1:8192>>, 1024) || _ <- lists:seq(1, ${limit})], timer:sleep(30000), length(Held) end), ok`;
  await machine.limitMemory(limit * MIB);
  // The broker may be dead before it has answered.
  const code = await node
    .endBy(() => evaluate(node, grow, signal).catch(() => undefined))
    .finally(() => machine.limitMemory(undefined));
  const after = await killsSoFar(node);
  if (code !== KILLED || !(after > before))
    throw new EnvironmentError(`${name} exited with code ${code}, and the kernel did not kill it for want of memory`);
  return `exited with code ${code} at a limit of ${figure(limit)} MiB, and the kernel's count of OOM kills went from ${before} to ${after}`;
}

export const memoryFaults: FaultHandlers<'outOfMemory'> = {
  outOfMemory: {
    inject: onEach(exhaust),
    isActive: async ({ state, machine }) => state === 'down' && (await machine.inspect()).isOutOfMemory === true,
    undo: boot,
  },
};
