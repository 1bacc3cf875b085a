import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readLike } from '../../../src/definitions/like.js';
import { overall } from '../../../src/features/audit/overall.js';
import { auditsPage } from '../../../src/features/audit/report/audit.js';
import { parseRequirements } from '../../../src/features/decide/requirements.js';
import { loadScenario } from '../../../src/load/file.js';
import { toTerminal } from '../../../src/report/document.js';
import { policy, QUORUM, queue } from './definitions.js';
import { answersOf, auditsOf, folderOf } from './folders.js';

const SOUND = { queues: [queue('orders', QUORUM)] };
const FLEETING = { queues: [queue('orders', {}, { durable: false })] };
const TWO = { 'dev/definitions.json': SOUND, 'prod/definitions.json': FLEETING };
const PASS = 'pass on 3 of 4.3';
const FAIL = 'fail on 3 of 4.3, queue-refused';

test.each([[['.']], [['dev', 'prod']], [Object.keys(TWO)]])(
  'two environments are judged apart, given as %j',
  (named) => {
    expect(answersOf(TWO, { named })).toEqual([`dev/definitions.json: ${PASS}`, `prod/definitions.json: ${FAIL}`]);
  },
);

test('two named files that define one queue differently do not pass on the first', () => {
  expect(answersOf({ 'a.json': SOUND, 'b.json': FLEETING }, { named: ['a.json', 'b.json'] })).toEqual([
    'inconclusive on 3 of 4.3',
  ]);
});

test("a file goes to the environment that it is nearest to, and to each if it is nobody's", () => {
  const capped = (name) => ({ policies: [policy(name, '', { 'max-length': 1 })] });
  const policiesOf = (files) => auditsOf(files).map(({ queues }) => queues[0].policy);
  expect(policiesOf({ ...TWO, 'prod/policies.json': capped('own') })).toEqual([null, 'own']);
  expect(policiesOf({ ...TWO, 'policies.json': capped('shared') })).toEqual(['shared', 'shared']);
  expect(policiesOf({ 'dev.json': SOUND, 'prod.json': FLEETING, 'policies-prod.json': capped('own') })).toEqual([
    null,
    'own',
  ]);
});

test('the files of a folder such as conf.d are joined', () => {
  const files = { 'definitions.d/a.json': SOUND, 'definitions.d/b.json': { queues: [queue('other')] } };
  expect(auditsOf(files).map(({ queues }) => queues.length)).toEqual([2]);
});

test("the operators' resources go to the cluster that they name", () => {
  const resource = (kind, name, spec) =>
    stringify({ apiVersion: 'rabbitmq.com/v1beta1', kind, metadata: { name }, spec });
  const cluster = (name, replicas) => resource('RabbitmqCluster', name, { replicas, image: 'rabbitmq:4.2.5' });
  const orders = (name, durable) =>
    resource('Queue', 'orders', { name: 'orders', durable, rabbitmqClusterReference: { name } });
  const failed = 'fail on 5 of 4.2.5, non-durable-queue';
  const one = [cluster('a', 1), cluster('b', 5), orders('b', false), orders('a', true)].join('---\n');
  expect(answersOf({ 'all.yaml': one })).toEqual(['a: pass on 1 of 4.2.5', `b: ${failed}`]);
  const queues = { 'dev/q/q.yaml': orders('a', true), 'prod/q/q.yaml': orders('a', false) };
  expect(answersOf({ ...queues, 'dev/c.yaml': cluster('a', 1), 'prod/c.yaml': cluster('a', 5) })).toEqual([
    'dev/c.yaml: pass on 1 of 4.2.5',
    `prod/c.yaml: ${failed}`,
  ]);
  expect(answersOf(queues).map((answer) => answer.split(': ')[1])).toEqual([PASS, FAIL]);
});

test('the worst cluster gives the verdict, and a waiver that any uses is not called unused', () => {
  expect(overall(auditsOf(TWO))).toMatchObject({
    verdict: 'fail',
    cluster: 'prod/definitions.json',
    clusters: [{ verdict: 'pass' }, {}],
  });
  const text = toTerminal(auditsPage(overall(auditsOf(TWO)), { file: '.', program: 'p' }), { width: 120 });
  expect(text).toMatch(/FAIL +2 clusters.*\n.*\n +dev\/definitions.json +pass.*\n +prod\/definitions.json +fail/);
  const [used, unused] = [{ finding: 'queue-refused' }, { finding: 'lazy-mode' }];
  const audits = [[used, unused], [unused]].map((unusedWaivers) => ({ verdict: 'pass', notJudged: [], unusedWaivers }));
  expect(overall(audits).unusedWaivers).toEqual([unused]);
});

test('whatever needs one cluster refuses several, and takes the one that is picked', () => {
  const folder = folderOf({ 'dev/d.json': SOUND, 'prod/d.json': { queues: [queue('billing')] } });
  const refusal = /more than one cluster.* dev\/d.json or prod\/d.json/;
  expect(() => readLike([folder], {})).toThrow(refusal);
  for (const pick of ['prod', 'prod/d.json'])
    expect(readLike([folder], { pick }).queues).toMatchObject([{ name: 'billing' }]);
  expect(() => readLike([folder], { pick: 'json' })).toThrow(/names several clusters/);
  expect(() => readLike([join(folder, 'dev')], { pick: 'prod' })).toThrow(/names no cluster/);
  expect(() => readLike([], { pick: 'prod' })).toThrow(/give that too/);

  const scenario = (more) => {
    const file = join(folderOf({}), 's.yaml');
    writeFileSync(
      file,
      stringify({
        name: 's',
        question: 'Is it?',
        cluster: { like: folder, ...more },
        queues: { q: { type: 'quorum' } },
        steps: [{ restart: 'n1' }],
      }),
    );
    return loadScenario(file);
  };
  expect(scenario).toThrow(refusal);
  expect(scenario({ pick: 'prod' }).cluster.pick).toBe('prod');

  const options = { today: { current: true }, other: { pick: 'dev', type: 'quorum' } };
  const text = stringify({
    title: 't',
    like: folder,
    requirements: [{ survive: 'rollingUpgrade', to: '4.3' }],
    options,
    rabbitmq: '4.2.5',
  });
  expect(() => parseRequirements(text, 'r.yaml')).toThrow(refusal);
  const { today, other } = parseRequirements(text, 'r.yaml', undefined, undefined, 'prod').options;
  expect([today.type, other.own.today.kind.design.type, 'pick' in other]).toEqual(['classic', 'quorum', false]);
});
