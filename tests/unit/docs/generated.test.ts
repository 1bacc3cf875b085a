// `npm run docs` runs this file with --update, which writes the pages.
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { SEVERITIES } from '../../../src/definitions/rules/catalogue.js';
import { catalogue } from '../../../src/load/catalogue.js';
import { NO_NOTE, regenerated } from './blocks.js';
import { PAGES, read } from './pages.js';

test.each(PAGES.filter((page) => read(page).includes('<!--generated:')))(
  '%s is as "npm run docs" writes it, and lacks no note',
  async (page) => {
    const fresh = regenerated(read(page));
    await expect(fresh).toMatchFileSnapshot(packagePath(page));
    expect(fresh.split('\n').filter((line) => line.includes(NO_NOTE))).toEqual([]);
  },
);

test('the manual has a block for the commands, the faults, the expectations, each suite and each severity', () => {
  const names = PAGES.flatMap((page) => read(page).match(/(?<=<!--generated:).+(?=-->)/g) ?? []);
  const suites = catalogue().map(({ suite }) => `suite.${suite}`);
  const wanted = ['commands', 'faults', 'expectations', ...suites, ...SEVERITIES.map((each) => `findings.${each}`)];
  expect(wanted.filter((name) => !names.includes(name))).toEqual([]);
});

test('a stale block gets what the code says, keeps its notes, and asks for those that it lacks', () => {
  const stale = ['- `gone`: Removed.', '- `checkInterval` (**9s**): Mine: see `a: b`.'].join('\n');
  expect(regenerated(`<!--generated:keys.cluster.balancer-->\n${stale}\n<!--end-->`).split('\n').slice(1, -1)).toEqual([
    '- `checkInterval` (**2s**): Mine: see `a: b`.',
    '- It also takes `algorithm` (**roundrobin**, leastconn, source, first, last), `idleTimeout` (**3h**).',
  ]);
  expect(regenerated('<!--generated:suite.price-->\n<!--end-->')).toContain(`?* ${NO_NOTE}`);
  expect(() => regenerated('<!--generated:keys.nothing-->\n<!--end-->')).toThrow(/keys.nothing/);
});
