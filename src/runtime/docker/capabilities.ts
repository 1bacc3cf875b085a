import { randomBytes } from 'node:crypto';
import type Docker from 'dockerode';
import { EnvironmentError } from '../../base/errors.js';
import { waitFor } from '../../base/wait.js';
import type { Capability } from '../../scenario/faults.js';
import { unlisted } from '../runtime.js';
import { marksFor } from '../standing.js';
import { COUNT_MEMORY_KILLS, flawOf, NETWORK_TRIALS, type Trial } from '../trials.js';
import { DockerError, dockerCall, type Engine } from './engine.js';
import { execInContainer, runScript } from './exec.js';

/** Lends `work` a container of the host image that has no network, and removes it. */
export async function inThrowaway<T>(
  { docker }: Pick<Engine, 'docker'>,
  image: string,
  grants: Docker.HostConfig,
  work: (container: Docker.Container) => Promise<T>,
): Promise<T> {
  const name = `quorum-lab-probe-${randomBytes(4).toString('hex')}`;
  const options = { name, Image: image, Labels: marksFor(name), HostConfig: { NetworkMode: 'none', ...grants } };
  const container = await dockerCall('create a probe', docker.createContainer(options));
  try {
    await dockerCall('start a probe', container.start());
    return await work(container);
  } finally {
    await dockerCall('remove a probe', container.remove({ force: true }));
  }
}

/** What every engine can do. It has the capabilities in `TRIALS` if it passes them, and no others. */
const ALWAYS: readonly Capability[] = ['hostname', 'growth', 'balancer', 'prometheus'];

const WHY_NOT: Readonly<Partial<Record<Capability, string>>> = { pods: 'it needs --runtime kubernetes' };

const TRIALS: Readonly<Partial<Record<Capability, Trial & { readonly grants: Docker.HostConfig }>>> = {
  nftables: { ...NETWORK_TRIALS.nftables, grants: { CapAdd: ['NET_ADMIN'] } },
  randomMatch: { ...NETWORK_TRIALS.randomMatch, grants: { CapAdd: ['NET_ADMIN'] } },
  cpuQuota: {
    what: "a limit on a container's CPU time",
    grants: { CpuPeriod: 100_000, CpuQuota: 50_000 },
    // An engine whose kernel has no such limit drops it with a warning.
    script: 'cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null; true',
    flawIn: (output) => (output.startsWith('50000') ? undefined : 'the engine did not apply one'),
  },
  memoryLimit: {
    what: "a limit on a container's memory and swap",
    grants: { Memory: 32 * 2 ** 20, MemorySwap: 32 * 2 ** 20 },
    script: `perl -e '$held = "x" x shift' ${64 * 2 ** 20}; echo $? $(${COUNT_MEMORY_KILLS})`,
    flawIn: (output) =>
      /^137 [1-9]/.test(output)
        ? undefined
        : 'the kernel did not kill a process that went over one, or did not count it',
  },
  disks: {
    what: 'loop devices and a container with CAP_SYS_ADMIN',
    // As the helper has them in compose/disks.yaml.
    grants: {
      CapAdd: ['SYS_ADMIN'],
      DeviceCgroupRules: ['b 7:* rw', 'c 10:237 rw'],
      SecurityOpt: ['apparmor=unconfined'],
      Binds: ['/dev:/dev'],
    },
    script: 'exec 3<>"$(losetup --find)"',
  },
  delay: {
    ...NETWORK_TRIALS.delay,
    grants: {
      CapAdd: ['NET_ADMIN'],
      Devices: [{ PathOnHost: '/dev/net/tun', PathInContainer: '/dev/net/tun', CgroupPermissions: 'rw' }],
    },
  },
};

export function hasTrial(capability: Capability): boolean {
  return capability in TRIALS;
}

/** Why this engine lacks the capability, if it does. */
export async function lackOf(engine: Engine, hostImage: string, capability: Capability): Promise<string | undefined> {
  const trial = TRIALS[capability];
  if (!trial) return ALWAYS.includes(capability) ? undefined : unlisted(capability, WHY_NOT);
  const { what, grants } = trial;
  const refusal = await inThrowaway(engine, hostImage, grants, (container) =>
    flawOf(trial, (command) => execInContainer(container, command, { ms: 60_000 })),
  ).catch((error: unknown) => {
    // An engine that is slow or silent has failed. Only one that says no to these grants is a reason to skip.
    if (error instanceof DockerError && error.status !== undefined && /^(create|start) a probe$/.test(error.doing))
      return error.message;
    throw error;
  });
  return refusal === undefined ? undefined : `it needs ${what} (${refusal})`;
}

/** Returns once the kernel has no loop device left that is backed by one of the cluster's images. */
export function verifyReleased(engine: Engine, hostImage: string, cluster: string): Promise<void> {
  return inThrowaway(engine, hostImage, {}, async (container) => {
    const isReleased = async (): Promise<boolean> => {
      const held = await runScript(
        container,
        'list loop devices',
        'grep -lsF "$1" /sys/block/loop*/loop/backing_file; true',
        cluster,
      );
      if (held !== '') throw new EnvironmentError(`still attached: ${held}`);
      return true;
    };
    await waitFor(isReleased, { what: "release of the cluster's loop devices", ms: 20_000 });
  });
}
