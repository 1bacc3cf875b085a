import { basename, extname, join, resolve } from 'node:path';
import { EnvironmentError, messageOf, UsageError } from '../../../base/errors.js';
import { commandLine, counted, listed, printable, slugOf } from '../../../base/formatting.js';
import { concealed, learn } from '../../../base/secrets/conceal.js';
import { createFile, replaceFile, statOf } from '../../../base/text-file.js';
import type { Result } from '../../../check/result.js';
import { type Consent, Display } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { PROGRAM, print, printJson, styleOf } from '../../../cli/output.js';
import { hanging } from '../../../report/layout.js';
import { ClusterPool } from '../../../run/pool.js';
import type { Progress } from '../../../run/progress.js';
import { runAll } from '../../../run/run-all.js';
import { openRuntime } from '../../../runtime/open.js';
import type { Scenario } from '../../../scenario/schema.js';
import { type Settings, withSettings } from '../../../scenario/sweep.js';
import { tersely } from '../../../scenario/terse.js';
import { scenarioText } from '../../../scenario/write.js';
import { defaultOut, requireAccess, requireSecrets } from '../../../store/folder.js';
import { findSaved, judgeWithScenario } from '../../../store/saved.js';
import { describeSize, sizeOf } from '../draft.js';
import { Failure, shrinkableIn } from '../failure.js';
import { type Lab, ShrinkSearch } from '../search.js';

interface ShrinkFlags extends Consent {
  readonly out: string;
  readonly check?: string;
  readonly for?: number;
  readonly repeat?: number;
  readonly fresh?: true;
  readonly runs?: string;
  readonly set?: Settings;
  readonly jobs?: number;
  readonly image?: string;
  readonly json?: true;
}

/** The folder may be that of a whole command, if just one of its runs failed. */
async function failedRunIn(folder: string): Promise<{ scenario: Scenario; result: Result }> {
  const runs = [];
  for (const dir of findSaved([folder]).dirs) runs.push(await judgeWithScenario(dir));
  const failed = runs.filter(({ result }) => shrinkableIn(result).length > 0);
  if (failed.length > 1)
    throw new UsageError(
      `${folder} holds ${failed.length} runs that failed. Name one: ${listed(
        failed.map(({ result }) => result.dir),
        'or',
      )}`,
    );
  const [{ scenario, result } = {}] = failed;
  if (!scenario || !result) throw new UsageError(`no check failed in ${folder}, so there is nothing to shrink`);
  return { scenario, result };
}

/** Each round has a new folder of its own, with the scenarios that it tried. */
function runnerFor(
  flags: ShrinkFlags,
  original: Result,
  folder: string,
  display: Display,
  pool: ClusterPool,
): Lab['run'] {
  const { broker } = original.environment.images ?? {};
  const image = flags.image ?? (broker?.origin === 'named' ? broker.ref : undefined);
  let round = 0;
  return async (scenarios, ms, mayReuse) => {
    if (!mayReuse) await pool.clear();
    let out: string;
    do out = join(folder, `try-${++round}`);
    while (statOf(out));
    const selected = scenarios.map((each, index) => {
      const scenario = {
        ...each,
        name: `${each.name.slice(0, 50)}-try-${round}${scenarios.length > 1 ? `-${index + 1}` : ''}`,
      };
      const source = join(out, `${slugOf(scenario.name)}.yaml`);
      createFile(source, scenarioText(concealed(tersely(scenario))));
      return { scenario, source };
    });
    const signal = AbortSignal.any([display.signal, AbortSignal.timeout(Math.ceil(ms))]);
    const ignore = (): void => {};
    const progress: Progress = {
      ...{ signal, runtimeChoice: display.runtimeChoice, phase: ignore, check: ignore, watch: ignore },
      note: (text) => (text.startsWith('Running ') ? undefined : display.note(text)),
      mayInstall: (what) => display.mayInstall(what),
    };
    const request = {
      selected,
      versions: undefined,
      seed: original.seed ?? 0,
      image,
      jobs: flags.jobs,
      out,
      keep: false,
      pool: flags.fresh ? undefined : pool,
    };
    const { runs, skipped, error } = await runAll(request, progress, ignore);
    if (signal.aborted) return [];
    if (runs.length < scenarios.length) throw new EnvironmentError(skipped[0]?.reason ?? error ?? 'a try did not run');
    return runs;
  };
}

function summaryOf({ best, reproduced, check, isComplete, isHopeless, isConfirmed }: ShrinkSearch): string[] {
  const often = `It failed in ${reproduced.times} of ${counted(reproduced.of, 'further run')}.`;
  if (best.cuts.size === 0 && reproduced.times === 0)
    return [
      isHopeless
        ? `The failure did not come again. ${often}`
        : 'No smaller scenario has failed yet, so this is the one that ran.',
    ];
  return [
    `The check ${check.id} fails: ${check.detail}`,
    reproduced.of > 0 ? often : 'It failed in the one run that there was time for.',
    ...(isConfirmed ? [] : ['That was on a reused cluster, so it may not fail on a fresh one.']),
    ...(isComplete ? [] : ['The search was cut short, so a smaller one may fail too.']),
  ];
}

export async function shrink(folder: string, flags: ShrinkFlags): Promise<number> {
  const { out, for: budgetMs = 1_800_000, repeat = 5, runs = defaultOut(), jobs = 1 } = flags;
  const { scenario: saved, result } = await failedRunIn(folder);
  const failure = new Failure(saved, result, flags.check);
  let scenario: Scenario;
  try {
    scenario = withSettings(saved, flags.set ?? {});
  } catch (error) {
    throw new UsageError(
      `${flags.set ? '--set does not fit' : 'the lab cannot run the scenario of'} ${folder}: ${messageOf(error)}`,
    );
  }
  requireSecrets({ scenario });
  learn(scenario);
  requireAccess(runs, '--runs');
  if (statOf(out)) throw new UsageError(`cannot write ${out}: it exists, so remove it or choose another name`);

  return interruptible(async (signal) => {
    const display = new Display(signal, flags);
    const deadline = performance.now() + budgetMs;
    const text = (): string => {
      const { question: _, ...best } = search.best.scenario;
      const description = [`Shrunk from ${scenario.name}.`, ...summaryOf(search)].join(' ');
      return scenarioText(concealed(tersely({ ...best, name: basename(out, extname(out)) || best.name, description })));
    };
    const pool = new ClusterPool(await openRuntime(display));
    const lab: Lab = {
      jobs,
      mayReuse: !flags.fresh,
      run: runnerFor(flags, result, runs, display, pool),
      msLeft: () => (signal.aborted ? 0 : Math.max(0, deadline - performance.now())),
      onTry: ({ what }, isRepeat) => display.phase(`Trying it ${what}${isRepeat ? ', again' : ''}`),
      onResult: ({ what }, hasFailed) =>
        display.phase(`  ${hasFailed ? 'Fails' : 'Does not fail in that way'}${jobs > 1 ? ` ${what}` : ''}`),
      onNoReuse(why) {
        replaceFile(out, text());
        display.note(`Every try now gets a fresh cluster, because ${why}`);
      },
      onSmaller() {
        replaceFile(out, text());
        display.phase(`Down to ${describeSize(sizeOf(search.best.scenario))}`);
      },
    };
    const search = new ShrinkSearch(scenario, result, failure, lab, repeat);
    createFile(out, text());
    const cause = failure.cause === undefined ? '' : `, with the cause ${failure.cause},`;
    display.note(`Keeping ${failure.check.id} failing${cause} in ${describeSize(sizeOf(scenario))}`);
    await search.run().finally(() => pool.clear());
    replaceFile(out, text());

    const { best, reproduced, isComplete, check } = search;
    const [from, to] = [sizeOf(scenario), sizeOf(best.scenario)];
    const verdict = (best.cuts.size > 0 && search.isConfirmed) || reproduced.times > 0 ? 'pass' : 'inconclusive';
    const command = commandLine(['run', out, '--seed', String(result.seed ?? 0)]);
    if (flags.json) {
      const kept = { check: check.id, cause: failure.cause ?? null, from, to, reproduced, complete: isComplete };
      printJson({ verdict, file: resolve(out), ...kept, runs: search.runs, reused: search.reused, dir: search.dir });
    } else {
      const sizes = [
        `It had ${describeSize(from)}.`,
        `After ${counted(search.runs, 'run')}, ${search.reused} of them on a reused cluster, it has ${describeSize(to)}.`,
      ];
      const lines = [...sizes, ...summaryOf(search)].map((line) => hanging('', line, styleOf(process.stdout).width));
      print(`\n${lines.join('\n')}\n`);
      print(printable(`Run folder: ${search.dir}\nRun it:     ${PROGRAM} ${command}`));
    }
    return EXIT[verdict];
  });
}
