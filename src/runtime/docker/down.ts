import { EnvironmentError, UsageError } from '../../errors.js';
import type { SetUp } from '../set-up.js';
import { clientFor, pinnedHost, searchForEngine, silenceOf } from './endpoint.js';
import { removeCluster, standingClusters } from './leftovers.js';
import {
  privateEndpoint,
  privateEnginePid,
  startPrivateEngine,
  stopPrivateEngine,
  wasPrivateEngineKilled,
} from './private-engine.js';

export interface Cleared {
  readonly removed: readonly string[];
  /** Clusters of labs that are still running, or that cannot be seen from here. */
  readonly spared: readonly string[];
  readonly privateEngine: 'stopped' | 'in use' | 'not running' | 'kept';
}

/** Removes the clusters that were left standing or left behind. It installs nothing. */
export async function down(
  request: {
    only: readonly string[];
    keepEngine: boolean;
    isInUse(id: string): Promise<boolean>;
    beforeRemoval?(id: string): Promise<void>;
  },
  progress: SetUp,
): Promise<Cleared> {
  // Only the engine can remove the containers that outlived it.
  const isOwnMeant = [undefined, privateEndpoint().host].includes(pinnedHost());
  if (isOwnMeant && wasPrivateEngineKilled()) await startPrivateEngine(progress);
  const search = await searchForEngine();
  if (search.isPinned && !search.found)
    throw new EnvironmentError(`no Docker engine answers at ${search.tried.join(', ')}`);
  const ownRuns = isOwnMeant && privateEnginePid() !== undefined;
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
  const inUse = await Promise.all(chosen.map(({ id }) => request.isInUse(id)));
  const doomed = chosen.filter(
    ({ id, owner }, at) => !inUse[at] && (owner === 'dead' || (owner === 'unknown' && only.includes(id))),
  );
  await Promise.all(doomed.map(({ id }) => request.beforeRemoval?.(id)));
  await Promise.all(doomed.map(({ engine, id }) => removeCluster(engine, id)));

  let privateEngine: Cleared['privateEngine'] = ownRuns ? 'kept' : 'not running';
  if (ownRuns && !request.keepEngine && only.length === 0) privateEngine = await stopPrivateEngine(progress);
  return {
    removed: doomed.map(({ id }) => id),
    spared: chosen.filter((each) => !doomed.includes(each)).map(({ id }) => id),
    privateEngine,
  };
}
