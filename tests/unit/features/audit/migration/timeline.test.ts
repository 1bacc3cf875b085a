import { expect, test } from 'vitest';
import { estimateOf } from '../../../../../src/features/audit/migration/estimate.js';
import { Course, outcomeOf } from '../../../../../src/features/audit/migration/outcome.js';
import { rehearsedPlanPage, withDetails } from '../../../../../src/features/audit/report/migration.js';
import { estimatesText } from '../../../../../src/features/audit/report/migration-course.js';
import { rehearsedPlanHtml } from '../../../../../src/features/audit/report/migration-html.js';
import { toMarkdown } from '../../../../../src/report/document.js';
import { filesOf, rehearsalOf, SHOP } from './plans.js';

const plan = rehearsalOf(filesOf(SHOP));
const ODD = '<img src=x onerror=a>';

/** Each step takes 10 s from 100 s on. Steps 2, 3 and 5 are the runbook's, and applications are stopped during 3 and 4. */
function rehearsed(names, events, { last = 6, checks = [] } = {}) {
  const runbook = {
    stages: [
      { title: `Stage 1: Move ${ODD}`, first: 1, last: 4, pauses: [[3, 5]] },
      { title: 'Stage 2: Upgrade', first: 5, last: 5, pauses: [] },
      { title: 'The goal', first: 6, last: 6, pauses: [] },
    ],
    lines: new Map([2, 3, 5].map((step) => [step, [step]])),
    traffic: names.map((name) => ({ label: name, vhost: '/', name })),
  };
  const steps = Array.from({ length: last }, (_, index) => [
    { type: 'step', step: index + 1, t: 100_000 + index * 10_000 },
    { type: 'stepDone', step: index + 1, t: 110_000 + index * 10_000 },
  ]);
  const start = { type: 'start', t: 0, environment: { nodes: ['n1', 'n2'], rabbitmq: '3.13.7' } };
  const course = new Course();
  const ending = [
    { type: 'ending', t: 200_000 },
    { type: 'queueTypes', t: 201_000, queues: { absent: names } },
  ];
  for (const event of [start, ...steps.flat(), ...events, ...ending].sort((a, b) => a.t - b.t)) course.take(event);
  const environment = { rabbitmq: '3.13.7', cpus: 2, cpuModel: 'Z80' };
  const queues = { orders: { confirmed: 20, lost: 0 } };
  const run = { verdict: 'pass', checks, traffic: [], stalls: [], steps: [], queues, environment };
  const outcome = outcomeOf({ ...plan.runbook, ...runbook }, { verdict: 'pass', runs: [run], skipped: [] }, course);
  const page = withDetails(rehearsedPlanPage('plan', plan, outcome, []), outcome, run);
  return { outcome, run, page, html: rehearsedPlanHtml(page, outcome) };
}

const types = (t, queues) => ({ type: 'queueTypes', t, queues });
const UPGRADE = [
  { type: 'begin', t: 141_000, fault: 'upgrade', nodes: ['n1'] },
  { type: 'effect', t: 143_000, fault: 'upgrade', nodes: ['n1'] },
  { type: 'ready', t: 148_000, node: 'n1', rabbitmq: '4.2.5' },
];

test('the time line has what the brokers said, also where the plan meant something else', () => {
  const events = [types(90_000, { mirrored: [ODD, 'invoices', 'mail'] }), types(125_000, { quorum: [ODD, 'mail'] })];
  const { outcome, page, html } = rehearsed(['invoices', ODD, 'mail'], [...events, ...UPGRADE]);
  const { ms, stopped, nodes, queues } = outcome.timeline;
  expect({ ms, stopped }).toEqual({ ms: 60_000, stopped: [{ from: 20_000, to: 40_000 }] });
  expect(nodes.map(({ spans }) => spans)).toEqual([
    [
      { from: 0, to: 41_000, rabbitmq: '3.13.7' },
      { from: 48_000, to: 60_000, rabbitmq: '4.2.5' },
    ],
    [{ from: 0, to: 60_000, rabbitmq: '3.13.7' }],
  ]);
  expect(queues.map((each) => [each.queues.length, ...each.spans.map(({ type, from }) => `${type} ${from}`)])).toEqual([
    [2, 'mirrored 0', 'quorum 25000'],
    [1, 'mirrored 0'],
  ]);
  expect(toMarkdown(page)).toContain('| n1 | 3.13.7 | 4.2.5 at 48s (Stage 2) |');
  expect(toMarkdown(page)).toContain('| invoices | mirrored classic | none |');
  expect(html).toContain('<strong>4.2.5 and 3.13.7</strong>');
  expect(html).toContain('&lt;img src=x');
  expect(html).not.toContain('<img');
  expect(toMarkdown(page)).not.toMatch(/(?<!\\)<img/);
});

test('applications that were never started again are stopped to the end', () => {
  const { outcome } = rehearsed(['a'], [], { last: 3 });
  expect(outcome.timeline.stopped).toEqual([{ from: 20_000, to: 30_000 }]);
  expect(outcome.timeline.stages.map(({ verdict }) => verdict)).toEqual(['inconclusive']);
});

test('400 queues that each change at their own time make a picture of the same height as 40', () => {
  const heightWith = (count) => {
    const names = Array.from({ length: count }, (_, index) => `q${index}`);
    const events = names.map((name, index) => types(110_000 + index * 50, { quorum: [name] }));
    const { html } = rehearsed(names, [types(1, { mirrored: names }), ...events]);
    expect(html).toContain(`<strong>${count}</strong> queues became quorum queues`);
    return Number(/viewBox="0 0 \d+ (\d+)"/.exec(html)[1]);
  };
  expect(heightWith(400)).toBe(heightWith(40));
});

test("an estimate counts the runbook's own steps, and a stage that did not pass has none", () => {
  const { outcome, run } = rehearsed(['a'], [], {
    checks: [{ id: 'step-5:available:a', verdict: 'fail', detail: 'late' }],
  });
  const text = estimatesText(outcome, run);
  expect(outcome.stages[0]).toMatchObject({ ms: 40_000, stoppedMs: 20_000 });
  expect(text).toMatch(/\| Stage 1: .* \| 20s \| 10s \|/);
  expect(text).toContain('| Stage 2: Upgrade | unknown: it did not pass |');
  expect(text).not.toContain('The goal');
});

test('on a sample, an estimate reaches from what was measured to that in proportion', () => {
  const stage = { first: 1, last: 2, pauses: [[2, 3]], sample: { rehearsed: 10, planned: 50 } };
  const durations = new Map([1, 2, 3].map((step) => [step, step * 1000]));
  expect(estimateOf(stage, durations)).toEqual({
    ms: { least: 3000, most: 15_000 },
    stoppedMs: { least: 2000, most: 10_000 },
  });
});

test('a way back counts once, and only if both the way there and the way back passed', () => {
  const { outcome, page, run } = rehearsed(['a'], []);
  const [move, , goal] = outcome.stages;
  const part = (title, wayBack, verdict = 'pass') => ({ ...move, title, wayBack, verdict });
  const waysBack = [
    part('Up to 1', '1'),
    part('Way back 1', '1'),
    part('Up to 2', '2', 'fail'),
    part('Way back 2', '2'),
  ];
  const tried = { ...outcome, stages: [...waysBack, move, goal] };
  expect(rehearsedPlanHtml(page, tried)).toContain('<strong>1 of 2</strong> ways back passed');
  expect(estimatesText(tried, run)).toMatch(/All stages \| 20s \| 10s .*\n\| Way back 1 /);
  expect(estimatesText(tried, run)).not.toContain('Up to');
});
