import { randomBytes } from 'node:crypto';
import { accessSync, appendFileSync, constants, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { causeOf, codeOf, UsageError } from '../base/errors.js';
import { slugOf } from '../base/formatting.js';
import { concealed, learn, standInsOf } from '../base/secrets/conceal.js';
import { hidden, rememberVariables } from '../base/secrets/hide.js';
import { replaceFile, statOf } from '../base/text-file.js';
import type { Result } from '../check/result.js';
import type { Scenario } from '../scenario/schema.js';
import { scenarioText } from '../scenario/write.js';
import { HISTORY_FILE, RESULT_FILE, SCENARIO_FILE } from './file-names.js';
import { type Index, indexFileOf, readIndexes } from './index-file.js';
import { REPORTS, requireReplaceable } from './outputs.js';
import type { Plan, PlannedRun } from './plan.js';

export function defaultOut(): string {
  const stamp = new Date().toISOString().replace(/:/g, '-').replace(/\.\d+/, '');
  // Two labs can start in the same second.
  return join('quorum-lab-runs', `${stamp}-${randomBytes(2).toString('hex')}`);
}

/** Refuses a folder that cannot be written, before anything is started and without creating it. */
export function requireAccess(out: string, flag: string): void {
  let existing = resolve(out);
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    accessSync(join(existing, '/'), constants.W_OK | constants.X_OK);
  } catch (error) {
    const cause = codeOf(error) === 'ENOTDIR' ? `${existing} is a file` : causeOf(error);
    throw new UsageError(`cannot write to ${out}: ${cause}. Choose another folder with ${flag}`);
  }
}

/** Refuses a folder that cannot take runs and their reports. */
export function requireWritable(out: string): void {
  requireAccess(out, '--out');
  if (existsSync(join(out, HISTORY_FILE))) {
    throw new UsageError(`${out} is the folder of one run: name the folder above it, or a new one, with --out`);
  }
  if (statOf(out)) readIndexes(out);
  requireReplaceable(Object.values(REPORTS).map((name) => join(out, name)));
}

function asJson(content: unknown): string {
  return `${JSON.stringify(content, null, 2)}\n`;
}

/** A saved scenario, or the command that repeats a run, would try its stand-ins as passwords. */
export function requireSecrets({ scenario }: { readonly scenario: Scenario }): void {
  const paths = standInsOf(scenario);
  if (paths.length === 0) return;
  throw new UsageError(
    `${scenario.name} has <redacted> where a secret was, at ${paths.join(', ')}: write the value there, or give it with --set PATH=VALUE`,
  );
}

/** The plan names a folder after the swept values, and one of those may be a secret. */
function slugFor({ slug, scenario, variant }: PlannedRun, shard: Plan['shard']): string {
  const shown = concealed({ variant }).variant;
  if (isDeepStrictEqual(shown, variant)) return slug;
  const values = Object.values(shown).map((value) => JSON.stringify(value));
  return `${slugOf([scenario.name, ...values].join(' '))}-${scenario.cluster.rabbitmq}${shard ? `-s${shard.index}` : ''}`;
}

/**
 * Creates a new folder for each run and lists them in the index. A run that is already in `out` is never touched. All
 * the runs' secrets are learnt here, before anything is written or said of them.
 */
export function reserveFolders(out: string, { runs, skipped, shard }: Plan): RunFolder[] {
  runs.forEach(requireSecrets);
  rememberVariables(process.env);
  for (const { scenario } of runs) learn(scenario);
  mkdirSync(out, { recursive: true });
  const names = runs.map((run) => {
    const slug = slugFor(run, shard);
    for (let count = 1; ; count++) {
      const name = count === 1 ? slug : `${slug}-${count}`;
      try {
        mkdirSync(join(out, name));
        return name;
      } catch (error) {
        if (codeOf(error) !== 'EEXIST') throw error;
      }
    }
  });
  const before = readIndexes(out).get(indexFileOf(shard)) ?? { planned: [], skipped: [] };
  const index: Index = {
    format: 1,
    planned: [...before.planned, ...names],
    skipped: [...before.skipped, ...concealed(skipped)],
    ...(shard && { shard }),
  };
  replaceFile(join(out, indexFileOf(shard)), asJson(index));
  return names.map((name) => new RunFolder(resolve(out, name)));
}

/** One run's evidence. */
export class RunFolder {
  constructor(readonly dir: string) {}

  path(name: string): string {
    return join(this.dir, name);
  }

  saveScenario(scenario: Scenario): void {
    const saved = concealed(scenario);
    const header = standInsOf(saved).map((path) => `Give the secret at ${JSON.stringify(path)} to run this again.`);
    writeFileSync(this.path(SCENARIO_FILE), scenarioText(saved, { layout: 'block', header, lineWidth: 80 }));
  }

  saveResult(result: Result): void {
    replaceFile(this.path(RESULT_FILE), asJson(result));
  }

  appendLog(node: string, line: string): void {
    appendFileSync(this.path(`${node}.log`), `${hidden(line)}\n`);
  }
}
