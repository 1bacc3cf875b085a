import { expect, test } from 'vitest';
import { bugSections, bugWarnings } from '../../../../src/features/decide/report/known-bugs.js';
import { catalogue } from '../../../../src/load/catalogue.js';
import { knownBugs, presenceOf } from '../../../../src/load/known-bugs.js';
import { toMarkdown } from '../../../../src/report/document.js';

test('each known bug has the versions and the report that its description names', () => {
  expect(knownBugs()).toHaveLength(catalogue().filter(({ suite }) => suite === 'known-bugs').length);
  for (const { bug, description } of knownBugs()) {
    for (const fact of [...bug.seenOn, ...(bug.goneFrom ?? [])]) expect(description).toContain(fact);
    expect(bug.report).toBe(/https:\S*\d/.exec(description)?.[0]);
  }
});

test.each([
  ['purges-crash-queue', '4.2.5', 'khepri', 'seen'],
  ['purges-crash-queue', '4.2.9', 'khepri', 'absent'],
  ['purges-crash-queue', '4.3.0', 'khepri', 'untried'],
  ['purges-crash-queue', '4.3.6', 'khepri', 'absent'],
  ['split-after-blip', '4.2.5', 'mnesia', 'seen'],
  ['split-after-blip', '4.2.5', 'khepri', 'absent'],
  ['no-active-consumer', '3.13.7', 'mnesia', 'absent'],
])('%s on %s under %s is %s', (name, version, store, presence) => {
  const bug = knownBugs().find((each) => each.name === name);
  expect(presenceOf(bug, version, store)).toBe(presence);
});

test('a record names the bugs of the version that ran, and of the type of queue', () => {
  const file = { options: { it: { type: 'quorum' } } };
  const decided = (run) => ({ chosen: 'it', candidates: [{ name: 'it', cells: [], price: { run } }] });
  const textOn = (rabbitmq) =>
    toMarkdown(bugSections(file, decided({ environment: { rabbitmq, metadataStore: 'khepri' } })));
  expect(textOn('4.2.5')).toMatch(/`deleted-queue-returns`.*\| yes \|/);
  expect(textOn('4.2.5')).not.toMatch(/purges-crash-queue|stream-confirms/);
  expect(textOn('4.3.6')).not.toContain('deleted-queue-returns');
  expect([bugSections(file, decided()), bugWarnings(file, decided())]).toEqual([[], []]);
});
