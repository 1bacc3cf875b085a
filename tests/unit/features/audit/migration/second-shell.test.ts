import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { readRunbook } from '../../../../../src/features/audit/migration/read-runbook.js';
import { isChangedBySecondShell, SHELL_CHECK } from '../../../../../src/features/audit/migration/second-shell.js';
import { policy, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, rehearsalOf, SHOP } from './plans.js';

/** As Debian's wrapper quotes a word. */
const throughShell = (word) =>
  spawnSync('/bin/sh', ['-c', `printf %s "${word.replaceAll('"', '\\"')}"`]).stdout.toString();
const isCheck = ({ words }) => String(words) === String(SHELL_CHECK.words);

test('a word needs the check exactly if a second shell changes it', () => {
  const words = [
    '^(a\\.b|c)$',
    '^a$|^b$',
    '{"a":"it\'s; b"}',
    '\\d+',
    '^(pay\\$in)$',
    'a$b',
    'a\\\\b',
    'a\\',
    '"a\\"b"',
  ];
  for (const word of [...words, '`true`', '$(true)', '$$', SHELL_CHECK.words[2]])
    expect(isChangedBySecondShell(word), word).toBe(throughShell(word) !== word);
  expect(SHELL_CHECK.words[3]).toHaveLength(2);
  expect(throughShell(SHELL_CHECK.words[3])).toHaveLength(1);
});

test('the check begins the runbook, and each stage and way back that has such a word', () => {
  const files = filesOf({
    policies: [policy('ha', '^pay\\$', { ...MIRRORED, 'max-length': 9 })],
    queues: [queue('pay$in')],
  });
  const { stages } = readRunbook(files['runbook.md'], 'runbook.md');
  const checked = stages.flatMap((stage) => [stage, ...stage.waysBack]).filter(({ actions }) => isCheck(actions[0]));
  expect(checked.map(({ title, name }) => name ?? title.split(':')[0])).toEqual(['Stage 1', 'Stage 2', 'Stage 3', '3']);
  expect(rehearsalOf(files).commands).toContainEqual(SHELL_CHECK.words);
  const other = { 'runbook.md': (text) => text.replace('byte_size(_1)', 'size(_1)') };
  expect(() => rehearsalOf(files, other)).toThrow(/does not run "rabbitmqctl eval"/);
  expect(filesOf(SHOP)['runbook.md']).not.toContain('byte_size');
});
