import type { Address } from '../address.js';
import type { Cluster } from '../cluster/cluster.js';
import { removeCluster, standingClusters } from '../cluster/leftovers.js';
import { clientFor, searchForEngine, silenceOf } from '../engine/endpoint.js';
import { privateEndpoint, privateEnginePid, stopPrivateEngine } from '../engine/private-engine.js';
import { EnvironmentError, UsageError } from '../errors.js';
import type { ClusterSettings } from '../scenario/schema.js';
import type { Known } from './environment.js';
import { defaultVersion, formCluster, prepareEngine } from './form.js';
import type { Progress } from './progress.js';

export interface Standing {
  readonly id: string;
  readonly rabbitmq: string;
  /** For `docker -H`. */
  readonly dockerHost: string;
  readonly nodes: readonly Address[];
}

/** Forms a ready cluster with no scenario, or nothing at all. */
export async function standUp(
  settings: ClusterSettings,
  { image, keep }: { image?: string | undefined; keep: boolean },
  progress: Progress,
): Promise<{ cluster: Cluster; rabbitmq: string }> {
  const engine = await prepareEngine(progress);
  const rabbitmq = settings.rabbitmq ?? (await defaultVersion(engine, image, progress));
  const wanted = { settings: { ...settings, rabbitmq }, image, needs: [], upgrades: [], keep, isForLending: keep };
  const known: Known = {};
  try {
    const listeners = { line: (): void => {}, crash: (): void => {} };
    const cluster = await formCluster(engine, wanted, { known, listeners, progress, signal: progress.signal });
    return { cluster, rabbitmq: known.health?.rabbitmq ?? rabbitmq };
  } catch (error) {
    await known.cluster?.remove();
    throw error;
  }
}

/** Leaves a ready cluster running. */
export async function up(
  { nodes, rabbitmq, image }: { nodes: number; rabbitmq?: string | undefined; image?: string | undefined },
  progress: Progress,
): Promise<Standing> {
  const { cluster, ...stood } = await standUp({ nodes, rabbitmq }, { image, keep: true }, progress);
  cluster.leave();
  const addresses = cluster.nodes.map((node) => cluster.access(node));
  return { id: cluster.id, rabbitmq: stood.rabbitmq, dockerHost: cluster.engine.endpoint.host, nodes: addresses };
}

export interface Cleared {
  readonly removed: readonly string[];
  /** Clusters of labs that are still running, or that cannot be seen from here. */
  readonly spared: readonly string[];
  readonly privateEngine: 'stopped' | 'in use' | 'not running' | 'kept';
}

/** Removes the clusters that were left standing or left behind. It installs and starts nothing. */
export async function down(
  request: { only: readonly string[]; keepEngine: boolean },
  progress: Progress,
): Promise<Cleared> {
  const search = await searchForEngine();
  if (search.isPinned && !search.found)
    throw new EnvironmentError(`no Docker engine answers at ${search.tried.join(', ')}`);
  const ownRuns =
    privateEnginePid() !== undefined && (!search.isPinned || search.found?.host === privateEndpoint().host);
  const ownAnswers = ownRuns && !search.isPinned && (await silenceOf(privateEndpoint())) === undefined;
  const engines = [search.found ?? [], ownAnswers ? privateEndpoint() : []]
    .flat()
    .map((each) => ({ docker: clientFor(each) }));
  const standing = (
    await Promise.all(
      engines.map(async (engine) => (await standingClusters(engine)).map((each) => ({ engine, ...each }))),
    )
  ).flat();

  const { only } = request;
  const stranger = only.find((id) => !standing.some((each) => each.id === id));
  if (stranger !== undefined) {
    throw new UsageError(
      `there is no cluster ${stranger} (there are: ${standing.map(({ id }) => id).join(', ') || 'none'})`,
    );
  }
  const chosen = standing.filter(({ id }) => only.length === 0 || only.includes(id));
  const doomed = chosen.filter(({ id, owner }) => owner === 'dead' || (owner === 'unknown' && only.includes(id)));
  await Promise.all(doomed.map(({ engine, id }) => removeCluster(engine, id)));

  let privateEngine: Cleared['privateEngine'] = ownRuns ? 'kept' : 'not running';
  if (ownRuns && !request.keepEngine && only.length === 0) privateEngine = await stopPrivateEngine(progress);
  return {
    removed: doomed.map(({ id }) => id),
    spared: chosen.filter((each) => !doomed.includes(each)).map(({ id }) => id),
    privateEngine,
  };
}
