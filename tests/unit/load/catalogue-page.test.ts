import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { catalogue } from '../../../src/load/catalogue.js';
import { loadScenario } from '../../../src/load/file.js';

test('the catalogue page has a row for each built-in scenario, with its question and an answer', () => {
  const page = readFileSync(packagePath('docs', 'catalogue.md'), 'utf8');
  const rows = [...page.matchAll(/^\| \[`.+?`\]\(\.\.\/scenarios\/(.+?)\.yaml\) \| (.+?) \| .+ \|$/gm)];
  expect(Object.fromEntries(rows.map(([, path, question]) => [path, question]))).toEqual(
    Object.fromEntries(catalogue().map(({ suite, name, file }) => [`${suite}/${name}`, loadScenario(file).question])),
  );
});
