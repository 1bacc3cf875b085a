import { expect, test } from 'vitest';
import { createProgram } from '../../../src/cli/program.js';
import { JOBS } from '../../../src/main.js';
import { read } from './pages.js';

const help = createProgram(JOBS, async () => {}).helpInformation();

test('--help groups the commands under the titles of the guides', () => {
  const titles = ['failover', 'service', 'upgrade', 'nightly', 'decide'].map(
    (guide) => `${read(`docs/${guide}.md`).match(/(?<=^# ).+/)}:`,
  );
  expect(help.match(/^\w.*:$/gm)).toEqual(['Options:', ...titles, 'Break a cluster by hand:', 'Help:']);
});

test.each(['upgrade', 'migration'])('--help leads from "%s" to audit and rehearse', (word) => {
  const entries = help.split(/\n(?= {2}\w|\n)/).filter((entry) => entry.startsWith('  ') && entry.includes(word));
  expect(entries.map((entry) => entry.trim().split(' ')[0])).toEqual(['audit', 'rehearse']);
});
