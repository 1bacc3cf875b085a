import { readdirSync } from 'node:fs';
import { basename, extname, join } from 'node:path';
import { atPath, UsageError } from '../errors.js';
import { figure } from '../formatting.js';
import { statOf } from '../text-file.js';

const MOST_ENTRIES = 50_000;
/** Prose and source code quote configuration, and are not it. */
const EXTENSIONS = /^(\.(json|ya?ml|conf|config|j2|jinja2?|tf|(tf)?tpl|(go)?tmpl|template|erb))?$/i;

export function isDockerfile(path: string): boolean {
  return /^(Docker|Container)file\b|\.dockerfile$/i.test(basename(path));
}

/** Scripts, and the languages of other tools that deploy. */
export function isScript(path: string): boolean {
  return /^\.(sh|bash|ps1|bat|cmd|mk|hcl|nomad|bicep|(j|lib)sonnet|cue|nix|pp|sls|toml|service|container)$/i.test(
    extname(path),
  );
}

function mayDescribeBroker(path: string): boolean {
  return EXTENSIONS.test(extname(path)) || isDockerfile(path) || isScript(path);
}

/** A run and a plan hold copies of what they were made from. */
function isTheLabs(names: readonly string[]): boolean {
  return names.includes('scenario.yaml') && (names.includes('history.jsonl') || names.includes('runbook.md'));
}

/** The files under a folder that could describe a broker, by name. A folder's own come first, as with conf.d. */
export function filesUnder(root: string, isWanted = mayDescribeBroker): string[] {
  const files: string[] = [];
  const folders = [root];
  let count = 0;
  for (const folder of folders) {
    const entries = atPath(folder, () => readdirSync(folder, { withFileTypes: true }));
    count += entries.length;
    if (count > MOST_ENTRIES)
      throw new UsageError(`${root} has more than the limit of ${figure(MOST_ENTRIES)} files: give a folder inside it`);
    if (folder !== root && isTheLabs(entries.map(({ name }) => name))) continue;
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      if (entry.name.startsWith('.') || ['node_modules', 'quorum-lab-runs'].includes(entry.name)) continue;
      if (entry.isDirectory()) folders.push(path);
      else if (isWanted(path) && statOf(path)?.isFile()) files.push(path);
    }
  }
  return files;
}
