import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../../src/base/package.js';

/** The files under a folder of the repository whose names match, by their paths from its root. */
export function filesUnder(folder: string, name: RegExp): string[] {
  return readdirSync(packagePath(folder), { recursive: true, encoding: 'utf8' })
    .filter((file) => name.test(file) && !file.includes('node_modules'))
    .map((file) => join(folder, file))
    .sort();
}

export const PAGES = ['README.md', 'CHANGELOG.md', ...filesUnder('docs', /\.md$/)];

export function read(path: string): string {
  return readFileSync(packagePath(path), 'utf8');
}
