import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A file that ships with quorum-lab. */
export function packagePath(...parts: string[]): string {
  return join(fileURLToPath(new URL('../..', import.meta.url)), ...parts);
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string }).version;
}

/** One of the scripts that run inside the lab's containers. */
export function helperScript(name: string): string {
  return readFileSync(packagePath('cluster', 'helper', name), 'utf8');
}
