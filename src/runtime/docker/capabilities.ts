import { randomBytes } from 'node:crypto';
import type Docker from 'dockerode';
import { EnvironmentError } from '../../errors.js';
import type { Capability } from '../../faults/table.js';
import { waitFor } from '../../wait.js';
import { APPLY_RULES, dropping, shareOf, talliesIn } from '../nftables.js';
import { DockerError, dockerCall, type Engine } from './engine.js';
import { exec, runScript } from './exec.js';
import { labelsFor } from './leftovers.js';

/** Lends `work` a container of the host image that has no network, and removes it. */
async function inThrowaway<T>(
  { docker }: Engine,
  image: string,
  grants: Docker.HostConfig,
  work: (container: Docker.Container) => Promise<T>,
): Promise<T> {
  const name = `quorum-lab-probe-${randomBytes(4).toString('hex')}`;
  const options = { name, Image: image, Labels: labelsFor(name), HostConfig: { NetworkMode: 'none', ...grants } };
  const container = await dockerCall('create a probe', docker.createContainer(options));
  try {
    await dockerCall('start a probe', container.start());
    return await work(container);
  } finally {
    await dockerCall('remove a probe', container.remove({ force: true }));
  }
}

interface Trial {
  readonly what: string;
  readonly grants: Docker.HostConfig;
  readonly script: string;
  readonly args?: readonly string[];
  /** What is wrong with the output of a script that succeeded, if anything. */
  flawIn?(output: string): string | undefined;
}

/** The margin is over six standard deviations, which chance exceeds less than once in ten billion trials. */
const SAMPLE = { packets: 10_000, percent: 10, margin: 200 };

/** Why the listing does not show the sample's share dropped, if it does not. */
export function flawInShare(listing: string): string | undefined {
  const { packets, percent, margin } = SAMPLE;
  const [{ matched, dropped } = { matched: 0, dropped: 0 }] = talliesIn(listing);
  // A busy kernel may shed packets before they reach the rule.
  const isRight = matched >= packets / 2 && Math.abs(dropped - (matched * percent) / 100) <= margin;
  return isRight ? undefined : `a rule for ${percent} % of ${packets} packets saw ${matched} and dropped ${dropped}`;
}

const TRIALS: Readonly<Record<Capability, Trial>> = {
  nftables: {
    what: "nftables in the engine's kernel",
    grants: { CapAdd: ['NET_ADMIN'] },
    script: APPLY_RULES,
    args: [dropping('probe', ['ip saddr 192.0.2.1', 'tcp dport 9', 'iif != lo'], ['oif != lo'])],
  },
  randomMatch: {
    what: "nftables' random match in the engine's kernel",
    grants: { CapAdd: ['NET_ADMIN'] },
    script: `${APPLY_RULES} || exit
      for _ in {1..${SAMPLE.packets}}; do echo >/dev/udp/127.0.0.1/9; done
      nft list table inet probe`,
    args: [dropping('probe', [shareOf('udp dport 9', SAMPLE.percent)])],
    flawIn: flawInShare,
  },
  cpuQuota: {
    what: "a limit on a container's CPU time",
    grants: { CpuPeriod: 100_000, CpuQuota: 50_000 },
    // An engine whose kernel has no such limit drops it with a warning.
    script: 'cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null; true',
    flawIn: (output) => (output.startsWith('50000') ? undefined : 'the engine did not apply one'),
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
    what: '/dev/net/tun and policy routing',
    grants: {
      CapAdd: ['NET_ADMIN'],
      Devices: [{ PathOnHost: '/dev/net/tun', PathInContainer: '/dev/net/tun', CgroupPermissions: 'rw' }],
    },
    script: 'ip tuntap add probe mode tap && ip rule add iif lo lookup 1000',
  },
};

/** Why this engine lacks the capability, if it does. */
export async function lackOf(engine: Engine, hostImage: string, capability: Capability): Promise<string | undefined> {
  const { what, grants, script, args = [], flawIn } = TRIALS[capability];
  const refusal = await inThrowaway(engine, hostImage, grants, async (container) => {
    const { exitCode, stdout, stderr } = await exec(container, ['bash', '-c', script, 'bash', ...args], { ms: 60_000 });
    // nft goes on to draw the rule, with a mark under its fault.
    return exitCode === 0 ? flawIn?.(stdout) : stderr.trim().split('\n')[0] || `exit code ${exitCode}`;
  }).catch((error: unknown) => {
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
