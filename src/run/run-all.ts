import { basename } from 'node:path';
import pLimit from 'p-limit';
import { messageOf, UsageError } from '../base/errors.js';
import { commandLine } from '../base/formatting.js';
import { settleAll } from '../base/wait.js';
import { gather, type Result, type Results, titleOf } from '../check/result.js';
import { type PlanRequest, plan, skipping, usesDefaultVersion } from '../load/plan.js';
import { NEWEST_SERIES } from '../rabbitmq/versions.js';
import { openRuntime } from '../runtime/open.js';
import type { Runtime } from '../runtime/runtime.js';
import { runProgram } from '../runtime/set-up.js';
import { needsOf } from '../scenario/needs.js';
import { type RunFolder, requireWritable, reserveFolders } from '../store/folder.js';
import type { Plan, PlannedRun } from '../store/plan.js';
import { environmentOf, heldBackNote } from '../workload/inherited.js';
import type { EarlyCluster } from './early.js';
import { defaultVersion } from './form.js';
import { batchesOf, bootsAtOnce, progressOf } from './jobs.js';
import type { Confirm, Lease } from './lease.js';
import type { ClusterPool } from './pool.js';
import type { Progress } from './progress.js';
import { Run, type RunOutcome } from './run-one.js';

export interface RunRequest extends Omit<PlanRequest, 'versions'> {
  readonly versions: readonly string[] | undefined;
  readonly out: string;
  readonly keep: boolean;
  /** How many clusters may run at once. */
  readonly jobs?: number | undefined;
  /** One that `up` left, for the scenarios that it fits. */
  readonly cluster?: string | undefined;
  /** One that this command has formed already, for its only run. */
  readonly early?: EarlyCluster;
  /** Keeps the clusters that can be used again. */
  readonly pool?: ClusterPool | undefined;
  /** The caller has more runs to make, and writes the reports of them all. */
  readonly skipsReports?: boolean;
  /** Needed if that cluster holds anything that no run left there. */
  readonly confirm?: Confirm | undefined;
}

const loadReports = (): Promise<typeof import('../report/write.js')> => import('../report/write.js');

/** The plan as this machine can run it. */
async function fitToRuntime(
  request: RunRequest,
  runtime: Runtime,
  lease: Lease | undefined,
  progress: Progress,
): Promise<Plan> {
  // Finding the default gets its image, which scenarios that name their own version have no use for.
  const isDefaultUsed = request.image !== undefined || usesDefaultVersion(request);
  const usual = async (): Promise<string> => (isDefaultUsed ? defaultVersion(runtime, request.image) : NEWEST_SERIES);
  const planned = plan({ ...request, versions: request.versions ?? [lease?.rabbitmq ?? (await usual())] });
  const lacks = await runtime.lacks(planned.runs.flatMap(({ scenario }) => needsOf(scenario)));
  const failures = new Map<string, string | undefined>();
  for (const { succeeds: command } of planned.runs.map(({ scenario }) => scenario.when ?? {})) {
    if (!command || failures.has(commandLine(command))) continue;
    const note = heldBackNote({ run: command }, 'To give one on purpose, begin the command with "env NAME=VALUE".');
    if (note) progress.note(note);
    const options = { ms: 60_000, signal: progress.signal, env: environmentOf({ run: command }), extendEnv: false };
    const works = await runProgram(command, options).then(
      () => true,
      () => false,
    );
    progress.signal.throwIfAborted();
    failures.set(commandLine(command), works ? undefined : `it needs "${commandLine(command)}" to succeed`);
  }
  return skipping(
    planned,
    ({ scenario }) =>
      needsOf(scenario).flatMap((need) => lacks.get(need) ?? [])[0] ??
      failures.get(commandLine(scenario.when?.succeeds ?? [])),
  );
}

/**
 * Runs each planned scenario. One that breaks does not stop the rest. Once there
 * is a folder, it gets the reports however the runs end, and `html` is the path of the one to read.
 */
export async function runAll(
  asked: RunRequest,
  progress: Progress,
  onRan: (ran: RunOutcome) => void,
): Promise<Results & { html?: string }> {
  const request = { ...asked, runtimeWords: progress.runtimeChoice?.words.making };
  requireWritable(request.out);
  /** In the plan's order, with a gap for each run that has no result. */
  const results: Result[] = [];
  const troubles: string[] = [];
  let planned = plan({ ...request, versions: request.versions ?? [NEWEST_SERIES] });
  let folders: RunFolder[] | undefined;
  let lease: Lease | undefined;
  try {
    const isVersionOpen = request.image !== undefined || request.cluster !== undefined;
    const isNeeded = planned.runs.length > 0 || isVersionOpen;
    const runtime = (request.early ?? request.pool)?.runtime ?? (isNeeded ? await openRuntime(progress) : undefined);
    if (runtime && request.cluster !== undefined) {
      const { Lease } = await import('./lease.js');
      lease = await Lease.of(runtime, request.cluster, progress.signal, request.confirm);
    }
    if (runtime) planned = await fitToRuntime(request, runtime, lease, progress);
    if (planned.runs.length === 0) troubles.push('nothing could run');
    folders = reserveFolders(request.out, planned);
    const places = new Map(planned.runs.map((run, index) => [run, index]));
    const boot = pLimit(runtime?.cpus === undefined ? (request.jobs ?? 1) : bootsAtOnce(runtime.cpus));
    let [begun, judged] = [0, 0];
    const runOne = async (run: PlannedRun, jobs: number): Promise<void> => {
      progress.signal.throwIfAborted();
      const index = places.get(run) as number;
      const folder = folders?.[index] as RunFolder;
      const place = places.size > 1 ? ` (${++begun} of ${places.size})` : '';
      progress.note(
        `Running ${titleOf({ scenario: run.scenario.name, variant: run.variant })}${place}, seed ${run.seed}`,
      );
      const incompatibility = lease?.incompatibilityOf(run.scenario);
      if (incompatibility) progress.note(`${run.scenario.name} gets a cluster of its own: ${incompatibility}`);
      else if (lease) progress.note(`Deleting every vhost of ${request.cluster}, with its queues and messages`);
      try {
        const own = jobs > 1 ? progressOf(basename(folder.dir), progress) : progress;
        const { early, pool } = request;
        const sharing = { lease: incompatibility ? undefined : lease, early, pool, jobs, boot };
        const trouble = await new Run(runtime as Runtime, run, folder, own, sharing).execute(request.keep, (ran) => {
          results[index] = ran.result;
          onRan(ran);
          // The renderers load while the last cluster is removed, when no run is timed. A failure is told at the end.
          if (++judged === places.size) loadReports().catch(() => undefined);
        });
        if (trouble !== undefined) troubles.push(trouble);
      } catch (error) {
        troubles.push(`${run.scenario.name} could not run: ${messageOf(error)}`);
      }
    };
    for (const { runs, jobs } of batchesOf(planned.runs, request.jobs ?? 1)) {
      const limit = pLimit(jobs);
      await settleAll(runs.map((run) => limit(runOne, run, jobs)));
    }
  } catch (error) {
    if (error instanceof UsageError && !folders) throw error;
    troubles.push(progress.signal.aborted ? 'interrupted' : messageOf(error));
  } finally {
    await lease?.end();
  }
  const trouble = (): string | undefined => [...new Set(troubles)].join('\n') || undefined;
  const html = await (folders && !request.skipsReports ? loadReports() : undefined)
    ?.then(async ({ writeReports }) => (await writeReports([request.out], request.out, trouble())).html)
    .catch((error: unknown) => void troubles.push(messageOf(error)));
  return { ...gather(results.filter(Boolean), planned.skipped, trouble()), ...(html && { html }) };
}
