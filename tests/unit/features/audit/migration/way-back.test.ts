import { describe, expect, test } from 'vitest';
import { binding, exchange, policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, migrationOf, rehearsalOf, SHOP } from './plans.js';

const CLUSTER = {
  queues: [queue('ledger', QUORUM), queue('archive')],
  exchanges: [{ ...exchange('passing', 'topic'), durable: false }],
  bindings: [binding('passing', 'ledger', '#')],
  policies: [policy('lazy', '^archive', { 'queue-mode': 'lazy', 'max-length': 100_000 })],
};
const files = filesOf(CLUSTER, { upgradeTo: '4.2' });
const runbook = files['runbook.md'];
const plan = rehearsalOf(files);
const edited = (from, to) => {
  expect(runbook.replace(from, to)).not.toBe(runbook);
  return rehearsalOf(files, { 'runbook.md': (text) => text.replace(from, to) });
};
const indexOf = (isIt) => plan.scenario.steps.findIndex(isIt);

test('each stage says before its first command whether it can be undone', () => {
  const stages = runbook.split('\n# The ways back')[0].split('\n## Stage').slice(1);
  expect(stages.map((text) => text.split('\n\n')[1].slice(0, 17))).toEqual(stages.map(() => '**The way back:**'));
});

test('the steps of a way back follow the last stage, and each of their blocks is marked', () => {
  const [forward, back] = runbook.split('\n# The ways back');
  expect(forward).not.toContain('WAY BACK');
  expect(new Set(back.match(/(?<=^```\w+\n).{15}/gm))).toEqual(new Set(['# WAY BACK ONLY']));
  expect(() => edited(/^## Way back .*\n/m, '## Undo\n')).toThrow(/runbook.md:\d+: this block is part of a way back/);
  expect(() => edited(/^\*\*Way back \w+ starts here.*/m, '')).toThrow(/no stage above has a line/);
  expect(() => edited(/\n# The ways back[\s\S]*/, '')).toThrow(/has no steps/);
});

test('an upgrade is tried on one node, undone on all, compared with what was before, and run whole', () => {
  expect(plan.runbook.flaws).toEqual([]);
  const course = plan.scenario.steps.flatMap(({ stop, backup, restore, upgrade, expect: it }) => {
    if (upgrade) return `${upgrade.node} ${upgrade.to}`;
    if (it?.cluster || it?.unchanged) return it.cluster ? `whole ${it.rabbitmq}` : 'unchanged';
    return (stop && 'stop') || (backup?.volume && 'copy') || (restore && 'restore') || [];
  });
  const { rabbitmq: old } = plan.production.cluster;
  expect(course.slice(course.indexOf('stop')).join(', ')).toBe(
    `stop, copy, n1 4.2, stop, restore, all ${old}, whole ${old}, unchanged, n1 4.2, n2 4.2, n3 4.2, whole 4.2`,
  );
});

test('nothing is sent between a copy and its restore, so no loss is excused, and the queues must serve after it', () => {
  const { steps, outcome } = plan.scenario;
  const [copy, restore] = [indexOf(({ backup }) => backup?.volume), indexOf((step) => step.restore)];
  const atWork = steps.slice(0, copy).filter(({ as, publish, consume }) => as && (publish ?? consume));
  expect(atWork.length).toBeGreaterThan(0);
  expect(atWork.filter(({ as }) => !steps.slice(0, copy).some(({ end }) => end === as))).toEqual([]);
  expect(steps.slice(copy, restore).filter(({ publish, consume }) => publish ?? consume)).toEqual([]);
  const { last } = plan.runbook.stages.find((stage) => stage.first <= restore && restore < stage.last);
  expect(steps.slice(restore, last).some((step) => step.expect?.available)).toBe(true);
  expect(outcome.ledger.lost).toBe('none');
});

test('the way back of the policies sets the old ones, and a full stop is followed by the non-durable exchanges', () => {
  expect(runbook.split('\n# The ways back')[1]).toMatch(/set_policy .* lazy '\^archive' '\{"queue-mode":"lazy"/);
  const { exchanges, bindings } = JSON.parse(files['transient.json']);
  expect([exchanges.length, bindings.length]).toEqual([1, 1]);
  expect(plan.lines.filter((line) => line.endsWith('transient.json'))).toHaveLength(2);
});

describe('a way back that cannot work is a flaw', () => {
  test.each([
    [/^sh data-folder.sh restore.*\n/m, '', /node 1 would start on 3.13.* a later version has written/],
    [/^sh data-folder.sh copy.*\n/m, '', /no step before this one makes the copy before-4.2/],
    [/(restore before-4.2) \S+/, '$1 /data', /no step before this one makes the copy before-4.2 of \/data/],
    [/every node(\nsh data-folder.sh restore)/, 'node 1$1', /restore must be of every node/],
    [/^accept the loss.*\n/m, '', /the runbook does not say so/],
    [
      /^(sh data-folder.sh copy.*\n```)([\s\S]*?start every node\n```)/m,
      '```$2\n```sh\n# on every node\n$1',
      /the nodes run during this copy/,
    ],
    [/(undoes stage \d+\n)start all applications/, '$1', /does not start again all that was stopped/],
  ])('%s', (from, to, flaw) => {
    expect(edited(from, to).runbook.flaws.join('\n')).toMatch(flaw);
  });
});

test('an edited script is refused, since the lab runs only its equivalent', () => {
  expect(() => rehearsalOf(files, { 'data-folder.sh': (text) => `${text}\nexit 0` })).toThrow(
    /not as the plan wrote it/,
  );
});

test('a delay queue must run empty before each stage that stops a node', () => {
  const delay = { 'x-message-ttl': 15_000, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'archive' };
  const { stages } = migrationOf({ queues: [queue('retry', delay), queue('archive')] }, { upgradeTo: '4.2' });
  const stopping = stages.filter(({ title }) => /^(Copy|Upgrade)/.test(title)).map(({ parts }) => parts);
  expect(stopping).toHaveLength(2);
  for (const parts of stopping) {
    const stop = parts.findIndex(({ actions }) => actions.some(({ kind }) => ['stopNodes', 'upgrade'].includes(kind)));
    expect(parts[stop - 1].text).toMatch(/falls due .*: retry\./);
  }
});

test('after a restore, the runbook leads back to the stage that takes the copy', () => {
  const runbook = filesOf(SHOP)['runbook.md'];
  const copies = [...runbook.matchAll(/^## Stage (\d+): Copy the data/gm)].map(([, stage]) => stage);
  expect(copies).toHaveLength(2);
  expect([...runbook.matchAll(/begin with stage (\d+), which takes/g)].map(([, stage]) => stage)).toEqual(copies);
});
