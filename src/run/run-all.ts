import { gather, type Result, type Results } from '../check/result.js';
import { messageOf } from '../errors.js';
import { plan, type Request } from '../plan/plan.js';
import { DEFAULT_VERSION } from '../plan/versions.js';
import { needsOf } from '../scenario/needs.js';
import { type RunFolder, requireWritable, reserveFolders } from './folder.js';
import { defaultVersion, lacksOf, prepareEngine } from './form.js';
import type { Progress } from './progress.js';
import { type Ran, Run } from './run-one.js';

export interface RunRequest extends Omit<Request, 'versions'> {
  readonly versions: readonly string[] | undefined;
  readonly out: string;
  readonly keep: boolean;
}

/** Runs each planned scenario in turn, each on a cluster of its own. One that breaks does not stop the rest. */
export async function runAll(request: RunRequest, progress: Progress, onRan: (ran: Ran) => void): Promise<Results> {
  requireWritable(request.out);
  const results: Result[] = [];
  const troubles: string[] = [];
  let planned = plan({ ...request, versions: request.versions ?? [DEFAULT_VERSION] });
  if (planned.runs.length === 0 && request.image === undefined) return gather([], planned.skipped, 'nothing could run');

  try {
    const engine = await prepareEngine(progress);
    const versions = request.versions ?? [await defaultVersion(engine, request.image, progress)];
    const needs = plan({ ...request, versions }).runs.flatMap(({ scenario }) => needsOf(scenario));
    planned = plan({ ...request, versions, lacks: await lacksOf(engine, needs, progress) });
    if (planned.runs.length === 0) troubles.push('nothing could run');
    const folders = reserveFolders(request.out, planned);
    for (const [index, run] of planned.runs.entries()) {
      progress.signal.throwIfAborted();
      const place = planned.runs.length > 1 ? ` (${index + 1} of ${planned.runs.length})` : '';
      progress.note(`Running ${run.scenario.name}${place}, seed ${run.seed}`);
      const ran = await new Run(engine, run, folders[index] as RunFolder, progress).execute(request.keep);
      results.push(ran.result);
      if (ran.trouble !== undefined) troubles.push(ran.trouble);
      onRan(ran);
    }
  } catch (error) {
    troubles.push(progress.signal.aborted ? 'interrupted' : messageOf(error));
  }
  return gather(results, planned.skipped, troubles.length > 0 ? troubles.join('\n') : undefined);
}
