import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { waitFor } from '../../base/wait.js';
import { SANDBOX_PREFIX } from '../sandbox.js';
import { CLUSTER, type LabelledCluster, type Marks, standingAmong } from '../standing.js';
import { thawAll } from './disk.js';
import { isOwnVm } from './endpoint.js';
import { DockerError, dockerCall, type Engine, unlessMissing } from './engine.js';

interface Resource {
  readonly labels: Marks;
  remove(): Promise<unknown>;
}

/** What carries the label, in the order in which it can be removed. The lab touches nothing else. */
async function labelled({ docker }: Pick<Engine, 'docker'>, label: string): Promise<Resource[][]> {
  const filters = { label: [label] };
  const [containers, networks, volumes] = await dockerCall(
    'list what the lab made',
    Promise.all([
      docker.listContainers({ all: true, filters }),
      docker.listNetworks({ filters }),
      docker.listVolumes({ filters }),
    ]),
  );
  return [
    containers.map(({ Id, Labels }) => ({
      labels: Labels,
      remove: () => docker.getContainer(Id).remove({ force: true, v: true }),
    })),
    networks.map(({ Id, Labels }) => ({ labels: Labels ?? {}, remove: () => docker.getNetwork(Id).remove() })),
    (volumes.Volumes ?? []).map(({ Name, Labels }) => ({
      labels: Labels,
      remove: () => docker.getVolume(Name).remove(),
    })),
  ];
}

/** A sandbox's Compose file is here, and may hold the team's secrets. */
export function folderOf(sandbox: string): string {
  return join(tmpdir(), basename(sandbox));
}

/** Removes every container, network and volume of a cluster, and returns once the engine lists none. */
export async function removeCluster(engine: Pick<Engine, 'docker'>, id: string): Promise<void> {
  let fatal: unknown;
  // Most clusters have no helper, and so no disk to thaw.
  await thawAll(engine.docker.getContainer(`${id}-helper-1`)).catch(() => undefined);
  const isGone = async (): Promise<boolean> => {
    const groups = await labelled(engine, `${CLUSTER}=${id}`).catch((error: unknown) => {
      // An engine that is gone will not come back within the deadline. Its refusals, such as "in use", may pass.
      if (error instanceof DockerError && error.status === undefined) fatal = error;
      else throw error;
      return [];
    });
    for (const group of groups)
      await Promise.all(group.map((each) => dockerCall(`remove ${id}`, each.remove()).catch(unlessMissing)));
    return groups.flat().length === 0;
  };
  await waitFor(isGone, { what: `end of cluster ${id}`, ms: 90_000 });
  if (fatal) throw fatal;
  if (!id.startsWith(SANDBOX_PREFIX)) return;
  await rm(folderOf(id), { recursive: true, force: true });
  const filters = { label: [`${CLUSTER}=${id}`] };
  for (const { Id } of await dockerCall('list what the lab built', engine.docker.listImages({ filters })))
    await dockerCall(`remove an image of ${id}`, engine.docker.getImage(Id).remove({ force: true })).catch(
      unlessMissing,
    );
}

export async function standingClusters(engine: Pick<Engine, 'docker' | 'endpoint'>): Promise<LabelledCluster[]> {
  return standingAmong(
    (await labelled(engine, CLUSTER)).flat().map(({ labels }) => labels),
    isOwnVm(engine.endpoint),
  );
}

/** Removes what labs that died left behind. Returns the clusters' ids. */
export async function clearLeftovers(engine: Engine): Promise<string[]> {
  const dead = (await standingClusters(engine)).filter(
    ({ isKept, owner }) => owner === 'dead' && (!isKept || engine.isFresh),
  );
  await Promise.all(dead.map(({ id }) => removeCluster(engine, id)));
  return dead.map(({ id }) => id);
}
