import { expect, test } from 'vitest';
import { evidenceOf } from '../../../src/report/check-evidence.js';
import { findingSentences } from '../../../src/report/findings.js';
import { scratch } from '../scratch.js';
import { failover, save } from '../stats/runs.js';
import { reportsOf } from './written.js';

const told = (...checks) =>
  findingSentences({ checks: checks.map(([id, detail, verdict = 'pass']) => ({ id, detail, verdict })) }).map(
    ({ detail }) => detail,
  );
const holds = (step, queue, count = 5, verdict = 'pass') => [
  `step-${step}:depth:${queue}`,
  `${queue} holds ${count} messages.`,
  verdict,
];

test('failures come first, then what could not be judged, then the passes', () => {
  expect(told(holds(1, 'a'), holds(2, 'b', 5, 'inconclusive'), holds(3, 'c', 5, 'fail'))).toEqual(
    ['c', 'b', 'a'].map((queue) => `${queue} holds 5 messages.`),
  );
});

test('the cause of a broken run stands for the checks that it left open, and hides no failure', () => {
  expect(
    told(holds(1, 'a', 5, 'fail'), holds(2, 'b', 5, 'inconclusive'), ['run', 'It broke off.', 'inconclusive']),
  ).toEqual(['a holds 5 messages.', 'It broke off.', 'That left 1 check without a verdict.']);
});

test('passes that differ only in their queue are one line, unless another step came between', () => {
  expect(told(holds(1, 'a'), holds(1, 'b', 6), holds(2, 'c'), holds(4, 'd'))).toEqual([
    'a holds 5 messages. The same goes for c.',
    'b holds 6 messages.',
    'd holds 5 messages.',
  ]);
  expect(told(['lost:a', 'a: none lost.'], ['lost:b:p', 'b (from p): none lost.'])).toEqual([
    'a: none lost. The same goes for b (from p).',
  ]);
});

test('a check that passes again and again is one line, and failures are never folded', () => {
  const often = (verdict) =>
    told(...[1, 3, 5, 7, 9].map((step) => [`step-${step}:available:a`, `Back in ${step} s.`, verdict]));
  expect(often('pass')).toEqual(['Back in 1 s. The same check passed in 4 later steps.']);
  expect(often('fail')).toHaveLength(5);
  expect(told(...[1, 3, 5, 7, 9].map((step) => holds(step, 'a', step)))).toHaveLength(5);
});

test('evidence becomes labelled facts and tables, whatever its keys', () => {
  const { facts, tables } = evidenceOf({
    evidence: {
      before: { node: 'n1', term: 1 },
      effect: 3996.013,
      someNewKey: true,
      via: null,
      views: { n1: { sees: ['n1', 'n2'], suspects: [] } },
      first: [{ id: '1.0', sentAt: 499.098 }],
    },
  });
  expect(facts).toEqual([
    ['leader before', 'n1, in term 1'],
    ['counted from', '3.996 s'],
    ['some new key', 'yes'],
  ]);
  expect(tables.map(({ rows }) => rows.map((row) => row.join(' | ')))).toEqual([
    ['node | sees', 'n1 | n1 and n2'],
    ['message | sent at', '1.0 | 0.499 s'],
  ]);
});

test("the page shows a failure's evidence, and folds away the raw data and the passes", async () => {
  const { html } = await reportsOf(save(scratch(), failover({ lose: 2 })));
  const open = html.replace(/<details class="note">.*?<\/details>/gs, '').replace(/<details>.*?<\/details>/gs, '');
  expect(open).toMatch(/lost:orders.*<th>message<\/th><th>sent at<\/th>/s);
  for (const folded of ['sentAt', 'queue:orders'])
    expect([html, open].map((text) => text.includes(folded))).toEqual([true, false]);
});
