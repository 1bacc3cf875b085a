import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { packagePath } from '../../base/package.js';
import type { SidecarName } from '../runtime.js';

/** The images that are Debian with a few packages. */
export type OnDebian = 'host' | SidecarName;

export function recipe(name: OnDebian | 'broker', ...file: string[]): string {
  return packagePath('cluster', 'images', name, ...file);
}

/** Built images are tagged by what went into them, so a changed recipe is built again and an unchanged one never. */
export function digest(name: OnDebian | 'broker', extra = '', files = readdirSync(recipe(name))): string {
  const hash = createHash('sha256').update(extra);
  for (const file of files.toSorted()) hash.update(readFileSync(recipe(name, file)));
  return hash.digest('hex').slice(0, 12);
}
