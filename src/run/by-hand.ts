import type { Address } from '../address.js';
import { removeCluster, standingClusters } from '../cluster/leftovers.js';
import { clientFor, searchForEngine, silenceOf } from '../engine/endpoint.js';
import { privateEndpoint, privateEnginePid, stopPrivateEngine } from '../engine/private-engine.js';
import { EnvironmentError, UsageError } from '../errors.js';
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

/** Leaves a ready cluster running, or nothing at all. */
export async function up(
  request: { nodes: number; rabbitmq?: string | undefined; image?: string | undefined },
  progress: Progress,
): Promise<Standing> {
  const engine = await prepareEngine(progress);
  const rabbitmq = request.rabbitmq ?? (await defaultVersion(engine, request.image, progress));
  const wanted = {
    settings: { nodes: request.nodes, rabbitmq },
    image: request.image,
    needs: [],
    upgrades: [],
    keep: true,
  };
  const known: Known = {};
  try {
    const listeners = { line: (): void => {}, crash: (): void => {} };
    const cluster = await formCluster(engine, wanted, { known, listeners, progress, signal: progress.signal });
    cluster.leave();
    const nodes = cluster.nodes.map((node) => cluster.access(node));
    return { id: cluster.id, rabbitmq: known.health?.rabbitmq ?? rabbitmq, dockerHost: engine.endpoint.host, nodes };
  } catch (error) {
    await known.cluster?.remove();
    throw error;
  }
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
