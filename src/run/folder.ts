import { randomBytes } from 'node:crypto';
import { accessSync, appendFileSync, constants, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { type Index, indexFileOf, readIndexes } from '../check/index-file.js';
import type { Result } from '../check/result.js';
import { HISTORY_FILE, RESULT_FILE, SCENARIO_FILE } from '../check/saved.js';
import { causeOf, codeOf, UsageError } from '../errors.js';
import type { Plan } from '../plan/plan.js';
import type { Scenario } from '../scenario/schema.js';
import { replaceFile, statOf } from '../text-file.js';

export function defaultOut(): string {
  const stamp = new Date().toISOString().replace(/:/g, '-').replace(/\.\d+/, '');
  // Two labs can start in the same second.
  return join('quorum-lab-runs', `${stamp}-${randomBytes(2).toString('hex')}`);
}

/** Refuses a folder that cannot be written, before anything is started and without creating it. */
export function requireWritable(out: string): void {
  let existing = resolve(out);
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    accessSync(join(existing, '/'), constants.W_OK | constants.X_OK);
  } catch (error) {
    const cause = codeOf(error) === 'ENOTDIR' ? `${existing} is a file` : causeOf(error);
    throw new UsageError(`cannot write to ${out}: ${cause}. Choose another folder with --out`);
  }
  if (existsSync(join(out, HISTORY_FILE))) {
    throw new UsageError(`${out} is the folder of one run: name the folder above it, or a new one, with --out`);
  }
  if (statOf(out)) readIndexes(out);
}

function asJson(content: unknown): string {
  return `${JSON.stringify(content, null, 2)}\n`;
}

/** Creates a new folder for each run and lists them in the index. A run that is already in `out` is never touched. */
export function reserveFolders(out: string, { runs, skipped, shard }: Plan): RunFolder[] {
  mkdirSync(out, { recursive: true });
  const names = runs.map(({ slug }) => {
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
    skipped: [...before.skipped, ...skipped],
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
    writeFileSync(this.path(SCENARIO_FILE), stringify(scenario, { aliasDuplicateObjects: false }));
  }

  saveResult(result: Result): void {
    replaceFile(this.path(RESULT_FILE), asJson(result));
  }

  appendLog(node: string, line: string): void {
    appendFileSync(this.path(`${node}.log`), `${line}\n`);
  }
}
