import { readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { UsageError } from '../base/errors.js';
import { unknownName } from '../base/formatting.js';
import { packagePath } from '../base/package.js';
import type { Scenario } from '../scenario/schema.js';
import { loadScenario } from './file.js';

export interface CatalogueEntry {
  readonly suite: string;
  readonly name: string;
  readonly file: string;
}

/** The built-in scenarios: a folder for each suite, and a file named after each scenario. */
export function catalogue(): CatalogueEntry[] {
  const root = packagePath('scenarios');
  return readdirSync(root, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map((entry) => entry.name)
    .sort()
    .flatMap((suite) =>
      readdirSync(join(root, suite))
        .filter((file) => file.endsWith('.yaml'))
        .map((file) => basename(file, '.yaml'))
        .sort()
        .map((name) => ({ suite, name, file: join(root, suite, `${name}.yaml`) })),
    );
}

export interface Selected {
  readonly scenario: Scenario;
  /** The name or path that selects this scenario alone. */
  readonly source: string;
  /** In place of the command's. */
  readonly seed?: number | undefined;
}

/** Loads what the words name: built-in scenarios, suites, `all`, or files. Reports every bad one at once. */
export function select(words: readonly string[]): Selected[] {
  const entries = catalogue();
  const files = new Map<string, string>();
  const problems: string[] = [];
  for (const word of words) {
    const builtIn = entries.filter(({ suite, name }) => word === 'all' || word === suite || word === name);
    for (const { file, name } of builtIn) files.set(file, name);
    if (builtIn.length > 0) continue;
    if (/[/\\.]/.test(word) || statSync(word, { throwIfNoEntry: false })) files.set(word, word);
    else {
      const known = ['all', ...new Set(entries.flatMap(({ suite, name }) => [suite, name]))];
      const cause = unknownName('scenario or suite', word, known).replace(/ \(choose from.*/s, '');
      problems.push(`${cause}: "quorum-lab list" shows them all`);
    }
  }
  const selected = [...files].flatMap(([file, source]) => {
    try {
      return [{ scenario: loadScenario(file), source }];
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problems.push(error.message);
      return [];
    }
  });
  if (problems.length > 0) throw new UsageError(problems.join('\n'));
  return selected;
}
