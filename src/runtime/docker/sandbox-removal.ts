import type Docker from 'dockerode';
import { GRACE_MS } from '../../base/life.js';
import { CLUSTER } from '../standing.js';
import { dockerCall, type Engine } from './engine.js';
import { removeCluster } from './leftovers.js';

const LONGEST_GRACE_SECONDS = 40;

/** Sends the container's stop signal, and SIGKILL after its own grace or else the lab's. One that is gone is no error. */
export async function stopPolitely(container: Docker.Container): Promise<void> {
  const stop = async (): Promise<void> => {
    const { StopTimeout } = (await container.inspect()).Config as { StopTimeout?: number };
    const seconds = StopTimeout ?? GRACE_MS / 1000;
    await container.stop({ t: seconds < 0 ? LONGEST_GRACE_SECONDS : Math.min(seconds, LONGEST_GRACE_SECONDS) });
  };
  await dockerCall('stop a container', stop()).catch(() => undefined);
}

export async function removeSandbox({ docker }: Pick<Engine, 'docker'>, id: string): Promise<void> {
  const filters = { label: [`${CLUSTER}=${id}`] };
  const running = await dockerCall('list the containers', docker.listContainers({ filters }));
  await Promise.all(running.map(({ Id }) => stopPolitely(docker.getContainer(Id))));
  await removeCluster({ docker }, id);
}
