import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { catalogue, select } from '../../../src/load/catalogue.js';
import { loadScenario } from '../../../src/load/file.js';
import { describeStep } from '../../../src/scenario/describe.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { stepsOf } from '../../../src/scenario/steps.js';

const entries = catalogue();
const names = entries.map(({ name }) => name);
const selected = (...words) => select(words).map(({ scenario }) => scenario.name);

test.each(entries)(
  '$suite/$name is valid, is named as its file, asks a question, and can be saved',
  ({ name, file }) => {
    const scenario = loadScenario(file);
    expect(scenario).toMatchObject({ name, question: expect.stringMatching(/\?$/) });
    expect(parseScenario(stringify(scenario), 'scenario.yaml')).toEqual(scenario);
    for (const step of stepsOf(scenario)) expect(describeStep(step)).toMatch(/^.+$/);
  },
);

test('each scenario, each suite and "all" have a name of their own', () => {
  const words = ['all', ...new Set(entries.map(({ suite }) => suite)), ...names];
  expect(words).toEqual([...new Set(words)]);
});

test('words select a scenario, a suite, a file or all, and each scenario once', () => {
  const { suite, file } = entries.find(({ name }) => name === 'failover');
  expect(selected('failover')).toEqual(['failover']);
  expect(selected(file)).toEqual(['failover']);
  expect(selected(suite)).toEqual(entries.filter((each) => each.suite === suite).map(({ name }) => name));
  expect(selected('all', suite, 'failover')).toEqual(names);
});

test('every bad word is reported at once', () => {
  expect(() => select(['failovr', 'nowhere.yaml'])).toThrow(/did you mean "failover".*\nnowhere\.yaml: .*no such file/);
});
