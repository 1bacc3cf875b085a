import { randomBytes } from 'node:crypto';
import type Docker from 'dockerode';
import { ask, DockerError, type Engine } from '../engine/engine.js';
import { EnvironmentError } from '../errors.js';
import type { Need } from '../scenario/needs.js';
import { waitFor } from '../wait.js';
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
  const container = await ask('create a probe', docker.createContainer(options));
  try {
    await ask('start a probe', container.start());
    return await work(container);
  } finally {
    await ask('remove a probe', container.remove({ force: true }));
  }
}

const TRIALS: Readonly<Record<Need, { what: string; grants: Docker.HostConfig; script: string }>> = {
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
    what: '/dev/net/tun',
    grants: {
      CapAdd: ['NET_ADMIN'],
      Devices: [{ PathOnHost: '/dev/net/tun', PathInContainer: '/dev/net/tun', CgroupPermissions: 'rw' }],
    },
    script: 'ip tuntap add probe mode tap',
  },
};

/** Why this engine cannot meet the need, if it cannot. */
export async function lackOf(engine: Engine, hostImage: string, need: Need): Promise<string | undefined> {
  const { what, grants, script } = TRIALS[need];
  const refusal = await inThrowaway(engine, hostImage, grants, async (container) => {
    const { exitCode, stderr } = await exec(container, ['bash', '-c', script], { ms: 60_000 });
    return exitCode === 0 ? undefined : stderr.trim();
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
