// Gets the runs that a decision rests on: those that are saved, and then those that are still wanted.

import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import { concealed } from '../../base/secrets/conceal.js';
import { createFile } from '../../base/text-file.js';
import type { Results } from '../../check/result.js';
import type { Environment } from '../../history/events.js';
import type { Selected } from '../../load/catalogue.js';
import { scenarioText } from '../../scenario/write.js';
import { jobsOf } from '../../stats/measures.js';
import { findSaved, judgeWithScenario } from '../../store/saved.js';
import { type TrialRun, wantedTrials, weighOptions } from './decision.js';
import type { Requirements } from './requirements-schema.js';
import type { TrialScenario } from './trials.js';

/** Runs each of the scenarios once. Rounds count from 1. */
export type TrialRunner = (selected: Selected[], round: number) => Promise<Results>;

async function evidenceIn(dirs: readonly string[]): Promise<TrialRun[]> {
  const evidence: TrialRun[] = [];
  for (const dir of dirs) {
    const { scenario, result } = await judgeWithScenario(dir);
    if (scenario) evidence.push({ scenario, result });
  }
  return evidence;
}

/** A run on another image says nothing of the one that was asked for. */
function isOf(image: string | undefined, { scenario, result }: TrialRun): boolean {
  const asked = image?.replaceAll('{version}', scenario.cluster.rabbitmq ?? '');
  return asked === undefined || result.environment.images?.broker.ref === asked;
}

/** The runs in `from`, and those that an earlier decision left in `out`. `jobs` and `runtime` are those of the decision in hand. */
export async function savedEvidence(
  from: readonly string[],
  out: string,
  image: string | undefined,
  jobs = 1,
  runtime?: Environment['runtime'],
): Promise<TrialRun[]> {
  const hasRuns = existsSync(out) && readdirSync(out).some((name) => /^index.*\.json$/.test(name));
  const paths = [...from, ...(hasRuns ? [out] : [])];
  const saved = await evidenceIn(paths.length > 0 ? findSaved(paths).dirs : []);
  return saved
    .filter((each) => isOf(image, each))
    .map((each) =>
      jobsOf(each.result) === jobs && each.result.environment.runtime === runtime ? each : { ...each, isUnlike: true },
    );
}

function saveTrial({ scenario, text: whole, own }: TrialScenario, out: string): Selected {
  const text = scenarioText(concealed(parse(whole) as object));
  const digest = createHash('sha256').update(text).digest('hex').slice(0, 6);
  const source = join(out, 'scenarios', `${scenario.name}-${digest}.yaml`);
  createFile(source, text);
  if (!own) return { scenario, source };
  const like = resolve(out, 'scenarios', own.name);
  createFile(like, own.text);
  return { scenario: { ...scenario, cluster: { ...scenario.cluster, like: [like] } }, source };
}

/**
 * Runs each trial that is still wanted, round after round, and returns the saved evidence with the new. A run that does
 * not count is not made up for.
 */
export async function runTrials(
  file: Requirements,
  saved: readonly TrialRun[],
  out: string,
  run: TrialRunner,
  signal: AbortSignal,
): Promise<TrialRun[]> {
  const evidence = [...saved];
  for (let round = 1; round <= file.runs && !signal.aborted; round++) {
    const selected = wantedTrials(weighOptions(file, evidence)).map((trial) => saveTrial(trial, out));
    if (selected.length === 0) break;
    const { runs, error } = await run(selected, round);
    evidence.push(...(await evidenceIn(runs.map(({ dir }) => dir))));
    if (error !== undefined) break;
  }
  return evidence;
}
