import { expect, test } from 'vitest';
import { parseScenario } from '../../../src/scenario/parse.js';
import { PAGES, read } from './pages.js';

const SCENARIOS = PAGES.flatMap((page) => {
  const blocks = read(page).match(/(?<=^```yaml\n).*?(?=^```)/gms) ?? [];
  return blocks.filter((text) => /^steps:/m.test(text)).map((text) => [page, text]);
});

test.each(SCENARIOS)('the scenario in %s is valid', (page, text) => {
  expect(parseScenario(text, page).steps).not.toHaveLength(0);
});
