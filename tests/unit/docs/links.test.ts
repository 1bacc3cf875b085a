import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { filesUnder, PAGES, read } from './pages.js';

const FENCED = /^```.*?^```/gms;

/** As GitHub makes them from the headings. */
function anchorsOf(page: string): string[] {
  const headings = page.replace(FENCED, '').match(/(?<=^#+ ).+/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** The target is a path from the repository's root, with or without an anchor. */
function resolves(target: string): boolean {
  const [path, anchor] = target.split('#');
  return existsSync(packagePath(path)) && (anchor === undefined || anchorsOf(read(path)).includes(anchor));
}

function linksOf(page: string): string[] {
  const links =
    read(page)
      .replace(FENCED, '')
      .match(/(?<=\]\()(?!https?:)[^)]*/g) ?? [];
  return links.map((link) => (link.startsWith('#') ? page + link : join(dirname(page), link || 'an empty link')));
}

function broken(files: string[], targetsOf: (file: string) => string[]): string[] {
  return files.flatMap((file) => targetsOf(file).flatMap((target) => (resolves(target) ? [] : `${file}: ${target}`)));
}

test('a missing page or heading does not resolve', () => {
  expect(['README.md#limits', 'README.md#limit', 'NO-README.md'].map(resolves)).toEqual([true, false, false]);
});

test('every link and anchor of the manual resolves', () => {
  expect(broken(PAGES, linksOf)).toEqual([]);
});

test('every file of the repository that a page names in code is there', () => {
  const named = /(?<=[` ])(?:src|tests|scripts|bench|examples|docs)\/[\w./-]*\w(?=[` \n])/g;
  expect(broken(PAGES, (page) => read(page).match(named) ?? [])).toEqual([]);
});

test('every page and anchor that a comment, a help text, a message or a scenario names resolves', () => {
  const folders = [
    'src',
    'tests',
    'scripts',
    'bench',
    'examples',
    'scenarios',
    'cluster',
    'compose',
    '.github',
    'docs',
  ];
  const files = folders.flatMap((folder) => filesUnder(folder, /\.(tsx?|js|ya?ml|sh|py)$/));
  const named = /(?<![\w/])docs\/[\w/-]+\.(?:md|ya?ml)(?:#[\w-]+)?/g;
  expect(broken(files, (file) => read(file).match(named) ?? [])).toEqual([]);
});

test('the README leads to every guide and reference page', () => {
  const linked = linksOf('README.md').map((link) => link.split('#')[0]);
  const pages = PAGES.filter((page) => /^docs\/(reference\/)?[^/]+$/.test(page));
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});
