import { EnvironmentError } from '../../base/errors.js';
import type { RemovalRequest, RemovalResult } from '../runtime.js';
import type { SetUp } from '../set-up.js';
import { clear } from '../standing.js';
import { clientFor, pinnedHost, searchForEngine, silenceOf } from './endpoint.js';
import { removeCluster, standingClusters } from './leftovers.js';
import {
  privateEndpoint,
  privateEnginePid,
  startPrivateEngine,
  stopPrivateEngine,
  wasPrivateEngineKilled,
} from './private-engine.js';

/** Removes the clusters that were left standing or left behind. It installs nothing. */
export async function clearDocker(request: RemovalRequest, progress: SetUp): Promise<RemovalResult> {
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
    .map((each) => ({ docker: clientFor(each), endpoint: each }));
  const standing = (
    await Promise.all(
      engines.map(async (engine) => (await standingClusters(engine)).map((each) => ({ engine, ...each }))),
    )
  ).flat();

  const cleared = await clear(standing, request, ({ engine, id }) => removeCluster(engine, id));

  let privateEngine: RemovalResult['privateEngine'] = ownRuns ? 'kept' : 'not running';
  if (ownRuns && !request.keepEngine && request.only.length === 0) privateEngine = await stopPrivateEngine(progress);
  return {
    ...cleared,
    privateEngine,
  };
}
