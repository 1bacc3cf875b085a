import { gather, type Result, type Results, titleOf } from '../check/result.js';
import type { Engine } from '../engine/engine.js';
import { messageOf } from '../errors.js';
import { type Plan, plan, type Request, skipping } from '../plan/plan.js';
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

/** The plan as this machine can run it. */
async function fitToEngine(asked: Plan, request: RunRequest, engine: Engine, progress: Progress): Promise<Plan> {
  const isImagesChoice = request.versions === undefined && request.image !== undefined;
  const planned = isImagesChoice
    ? plan({ ...request, versions: [await defaultVersion(engine, request.image, progress)] })
    : asked;
  const lacks = await lacksOf(
    engine,
    planned.runs.flatMap(({ scenario }) => needsOf(scenario)),
    progress,
  );
  return skipping(planned, ({ scenario }) => needsOf(scenario).flatMap((need) => lacks.get(need) ?? [])[0]);
}

/**
 * Runs each planned scenario in turn, each on a cluster of its own. One that breaks does not stop the rest. Once there
 * is a folder, it gets the reports however the runs end, and `html` is the path of the one to read.
 */
export async function runAll(
  request: RunRequest,
  progress: Progress,
  onRan: (ran: Ran) => void,
): Promise<Results & { html?: string }> {
  requireWritable(request.out);
  const results: Result[] = [];
  const troubles: string[] = [];
  let planned = plan({ ...request, versions: request.versions ?? [DEFAULT_VERSION] });
  let folders: RunFolder[] | undefined;
  try {
    const engine = planned.runs.length > 0 || request.image !== undefined ? await prepareEngine(progress) : undefined;
    if (engine) planned = await fitToEngine(planned, request, engine, progress);
    if (planned.runs.length === 0) troubles.push('nothing could run');
    folders = reserveFolders(request.out, planned);
    for (const [index, run] of planned.runs.entries()) {
      progress.signal.throwIfAborted();
      const place = planned.runs.length > 1 ? ` (${index + 1} of ${planned.runs.length})` : '';
      progress.note(
        `Running ${titleOf({ scenario: run.scenario.name, variant: run.variant })}${place}, seed ${run.seed}`,
      );
      try {
        const ran = await new Run(engine as Engine, run, folders[index] as RunFolder, progress).execute(request.keep);
        results.push(ran.result);
        if (ran.trouble !== undefined) troubles.push(ran.trouble);
        onRan(ran);
      } catch (error) {
        troubles.push(`${run.scenario.name} could not run: ${messageOf(error)}`);
      }
    }
  } catch (error) {
    troubles.push(progress.signal.aborted ? 'interrupted' : messageOf(error));
  }
  const trouble = (): string | undefined => [...new Set(troubles)].join('\n') || undefined;
  const html = await (folders && import('../report/write.js'))
    ?.then(async ({ writeReports }) => (await writeReports([request.out], request.out, trouble())).html)
    .catch((error: unknown) => void troubles.push(messageOf(error)));
  return { ...gather(results, planned.skipped, trouble()), ...(html && { html }) };
}
