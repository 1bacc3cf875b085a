import { settleAll } from '../../base/wait.js';
import type { Placement } from '../runtime.js';
import { call, hasStatus } from './api.js';
import type { PodMachine } from './machine.js';
import { BROKER, ZONE } from './manifests.js';
import type { Workspace } from './workspace.js';

/** Several of Kubernetes' nodes can be one machine, as with kind. Each boot of a kernel has its own id. */
const FACTS = `cat /proc/sys/kernel/random/boot_id; uname -r; uname -m; getconf _NPROCESSORS_ONLN
  sed -n 's/^MemTotal: *\\([0-9]*\\).*/\\1/p' /proc/meminfo; sed -n 's/^model name[^:]*: //p' /proc/cpuinfo | head -n 1`;

async function zoneOf({ api }: Workspace, name: string): Promise<string | null> {
  try {
    return (await call(`read the node ${name}`, api.core.readNode({ name }))).metadata?.labels?.[ZONE] ?? null;
  } catch (error) {
    if (hasStatus(error, 403)) return null;
    throw error;
  }
}

function areApart(ids: readonly unknown[]): boolean {
  return new Set(ids).size === ids.length;
}

/** Where the brokers run now. The hardware is that of the first. */
export async function placementOf(workspace: Workspace, machines: readonly PodMachine[]): Promise<Placement> {
  const found = await settleAll(
    machines.map(async (each) => {
      const pod = await each.pod.await();
      const machine = pod.spec?.nodeName ?? '';
      const image = pod.status?.containerStatuses?.find(({ name }) => name === BROKER)?.imageID ?? '';
      const facts = (await each.exec(['sh', '-c', FACTS], { ms: 60_000 })).stdout.split('\n');
      return { node: each.name, facts, place: { machine, zone: await zoneOf(workspace, machine), image } };
    }),
  );
  const [, kernel = '', architecture = '', cpus, kilobytes, cpuModel] = found[0]?.facts ?? [];
  return {
    namespace: workspace.namespace,
    brokers: Object.fromEntries(found.map(({ node, place }) => [node, place])),
    separateMachines:
      found.length > 1 &&
      areApart(found.map(({ facts: [boot] }) => boot)) &&
      areApart(found.map(({ place }) => place.machine)),
    hardware: {
      kernel,
      architecture,
      cpus: Number(cpus),
      memoryBytes: Number(kilobytes) * 1024,
      cpuModel: cpuModel || 'unknown',
    },
  };
}
