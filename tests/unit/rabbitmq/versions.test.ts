import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { versions } from '../../../src/cli/flags.js';
import { upCommand } from '../../../src/features/game-day/cli/up-down.js';
import { loadScenario } from '../../../src/load/file.js';
import { plan } from '../../../src/load/plan.js';
import { featureFlagsVariable, officialRef, resolveVersion } from '../../../src/rabbitmq/versions.js';
import { buildOf } from '../../../src/runtime/docker/broker-build.js';
import { scratch } from '../scratch.js';

function loaded(fields) {
  const file = join(scratch(), 'my.yaml');
  writeFileSync(file, JSON.stringify({ queues: { q: {} }, steps: [{ sleep: '1s' }], ...fields }));
  return loadScenario(file);
}

const planned = (fields, request) =>
  plan({ selected: [{ scenario: loaded(fields), source: 'my' }], versions: ['4.2.5'], seed: 7, ...request });
const upgrading = (to) => ({ steps: [{ upgrade: { node: 'all', to } }] });

test('latest is the newest series wherever a version is given', () => {
  expect(versions('latest,4.3,4.0', undefined)).toEqual(['4.3', '4.0']);
  expect(planned({}, { versions: ['latest', '4.3'] }).runs).toMatchObject([{ slug: 'my-4.3' }]);
  expect(planned({ cluster: { rabbitmq: 'latest' } }).runs).toMatchObject([{ slug: 'my-4.3' }]);
  expect(planned({}, { settings: { 'cluster.rabbitmq': 'latest' } }).runs).toMatchObject([{ slug: 'my-4.3' }]);
  expect(loaded(upgrading('latest')).steps).toMatchObject([{ upgrade: { to: '4.3' } }]);
  expect(planned({ when: { rabbitmq: '<4.3' } }, { versions: ['latest'] }).skipped).toHaveLength(1);
  expect(planned(upgrading('latest'), { versions: ['4.3'] }).skipped).toHaveLength(1);
});

test('the starter scenario is on the newest series', () => {
  expect(loadScenario(packagePath('examples', 'starter.yaml')).cluster.rabbitmq).toBe(resolveVersion('latest'));
});

test.each([
  ['--rabbitmq', () => planned({}, { versions: ['4.2.5', '3.12'] })],
  ['--set', () => planned({}, { settings: { 'cluster.rabbitmq': '3.12.14' } })],
  ['up', () => upCommand({ nodes: 1, rabbitmq: '3.12.13' })],
  ['cluster.rabbitmq', () => loaded({ cluster: { rabbitmq: '3.12.13' } })],
  ['a sweep', () => loaded({ sweep: { 'cluster.rabbitmq': ['4.3', '3.9'] } })],
  ['an upgrade', () => loaded(upgrading('3.12'))],
])('a version before 3.13 is refused in %s', (_, attempt) => {
  expect(attempt).toThrow(expect.objectContaining({ name: 'UsageError', message: expect.stringMatching(/too old/) }));
});

test.each([
  ['4.3', 'debian'],
  ['4.3.6', 'debian'],
  ['4.4', 'debian'],
  ['4.2.5', 'conda-forge'],
  ['4.1', 'conda-forge'],
  ['4.0', 'debian'],
  ['3.13.7', 'conda-forge'],
])('with no registry %s comes from %s', (version, origin) => {
  expect([officialRef(version), buildOf(version).origin]).toEqual([`rabbitmq:${version}-management`, origin]);
});

test('flags are named relative to the usual ones from 4.1 on, and as a whole list before', () => {
  const variable = (version, store, off) =>
    featureFlagsVariable(version, { store, off, plugins: ['rabbitmq_management'] });
  expect(variable('4.3', 'khepri', [])).toBeUndefined();
  expect(variable('4.2.5', 'mnesia', ['rabbitmq_4.2.0'])).toBe('-khepri_db,-rabbitmq_4.2.0');
  expect(variable('4.1.3', 'khepri', ['rabbitmq_4.1.0'])).toBe('+khepri_db,-rabbitmq_4.1.0');
  expect(variable('4.0', 'khepri', ['rabbitmq_4.0.0'])).toBe(
    'quorum_queue,message_containers_deaths_v2,quorum_queue_non_voters,rabbit_exchange_type_local_random,detailed_queues_endpoint,khepri_db',
  );
});

test.each(['probes', 'actions', 'alarms'])("%s.ts has no Erlang 'catch' that would hide a missing function", (name) => {
  expect(readFileSync(packagePath('src', 'cluster', `${name}.ts`), 'utf8')).not.toMatch(
    /\bcatch (?!error:Unsupported)/,
  );
});
