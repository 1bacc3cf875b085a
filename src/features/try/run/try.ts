// The work behind both `quorum-lab try` and `tryService`: a first look at the service, its scenario, and the run.
import { randomInt } from 'node:crypto';
import { dirname, join, relative, resolve } from 'node:path';
import { messageOf } from '../../../base/errors.js';
import { concealed, standInsOf } from '../../../base/secrets/conceal.js';
import { createFile, statOf } from '../../../base/text-file.js';
import type { Results } from '../../../check/result.js';
import type { Selected } from '../../../load/catalogue.js';
import { discover } from '../../../run/discover.js';
import { EarlyCluster } from '../../../run/early.js';
import { clusterRequestFor, defaultVersion } from '../../../run/form.js';
import type { Progress } from '../../../run/progress.js';
import { runAll } from '../../../run/run-all.js';
import type { RunOutcome } from '../../../run/run-one.js';
import { openRuntime } from '../../../runtime/open.js';
import { parseScenario } from '../../../scenario/parse.js';
import { serviceSchema } from '../../../scenario/programs.js';
import type { Scenario } from '../../../scenario/schema.js';
import { episodesText } from '../../../scenario/write.js';
import type { Discovery } from '../../../service/discovery.js';
import { outlineOf, type Trial, tryScenario } from '../scenario.js';

function freeName(out: string): string {
  for (let count = 1; ; count++) {
    const file = join(out, count === 1 ? 'try.yaml' : `try-${count}.yaml`);
    if (!statOf(file)) return file;
  }
}

function withPaths(trial: Trial, pathTo: (path: string) => string): Trial {
  const { service, cluster } = trial;
  return {
    ...trial,
    service: { ...service, cwd: pathTo(service.cwd ?? '.') },
    cluster: { ...cluster, ...(cluster.like && { like: cluster.like.map(pathTo) }) },
  };
}

async function withVersion(trial: Trial, { runtime }: EarlyCluster): Promise<Trial & { rabbitmq: string }> {
  const { rabbitmq, cluster, image } = trial;
  return { ...trial, rabbitmq: rabbitmq ?? cluster.rabbitmq ?? (await defaultVersion(runtime, image)) };
}

/** Forms the cluster that the outline needs, and watches the service on it. */
async function firstLook(
  trial: Trial & { rabbitmq: string },
  outline: Scenario,
  early: EarlyCluster,
  progress: Progress,
): Promise<Discovery> {
  const scenario = { ...outline, cluster: { ...outline.cluster, rabbitmq: trial.rabbitmq } };
  const cluster = await early.form(clusterRequestFor({ scenario, image: trial.image }, false), progress);
  const step = { number: 1, verb: 'service', as: undefined, args: serviceSchema.parse(trial.service) } as const;
  return discover(cluster, step, trial, progress);
}

/** The file gets the scenario without its secrets. */
function save(file: string, seen: Discovery, trial: Trial, progress: Progress): Selected {
  const { head, episodes, notes } = tryScenario(seen, trial);
  const scenario = parseScenario(episodesText(head, episodes), 'the scenario of the service');
  const saved = concealed({ head, episodes });
  createFile(file, episodesText(saved.head, saved.episodes));
  for (const note of notes) progress.note(note);
  if (standInsOf(saved).length > 0)
    progress.note(
      `${file} has <redacted> in place of each secret. Write them in, or export a variable in place of its entry, before you run it again.`,
    );
  return { scenario, source: file };
}

/** With no run to follow, one node will do for the first look. */
export async function writeTrial(asked: Trial, file: string, progress: Progress): Promise<void> {
  const early = new EarlyCluster(await openRuntime(progress));
  try {
    const trial = await withVersion(asked, early);
    const { cluster, ...rest } = outlineOf({ ...trial, faults: [], upgrade: undefined });
    const outline = { ...rest, cluster: { ...cluster, nodes: 1, balancer: undefined } };
    const seen = await firstLook(trial, outline, early, progress);
    // A file that the team keeps must work in another checkout.
    const portable = withPaths(trial, (path) => relative(dirname(file), path) || '.');
    save(file, seen, portable, progress);
  } finally {
    await early.remove();
  }
}

/** If the first look fails, the run is inconclusive, and `error` says why. `onRan` hears only of a run that began. */
export async function runTrial(
  asked: Trial,
  out: string,
  progress: Progress,
  onRan: (ran: RunOutcome) => void,
): Promise<Results & { html?: string }> {
  const { image, seed = randomInt(1_000_000) } = asked;
  const early = new EarlyCluster(await openRuntime(progress));
  try {
    const trial = await withVersion(
      withPaths(asked, (path) => resolve(path)),
      early,
    );
    const outline = outlineOf(trial);
    const request = { versions: [trial.rabbitmq], image, seed, out, keep: false, early };
    let selected: Selected;
    try {
      const seen = await firstLook(trial, outline, early, progress);
      selected = save(freeName(out), seen, trial, progress);
    } catch (error) {
      progress.signal.throwIfAborted();
      early.fail(error);
      const results = await runAll({ ...request, selected: [{ scenario: outline, source: '' }] }, progress, () => {});
      return { ...results, error: [messageOf(error), results.error].filter(Boolean).join('\n') };
    }
    return await runAll({ ...request, selected: [selected] }, progress, onRan);
  } finally {
    await early.remove();
  }
}
