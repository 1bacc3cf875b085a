import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../../src/base/package.js';
import { readLike } from '../../../../src/definitions/like.js';
import { wantedTrials, weighOptions } from '../../../../src/features/decide/decision.js';
import { runTrials } from '../../../../src/features/decide/gather.js';
import { renderAdr } from '../../../../src/features/decide/report/adr.js';
import { unmeasuredOf } from '../../../../src/features/decide/report/own-files.js';
import { loadRequirements } from '../../../../src/features/decide/requirements.js';
import { faultTrial } from '../../../../src/features/decide/trials.js';
import { loadScenario } from '../../../../src/load/file.js';
import { scratch } from '../../scratch.js';
import { failover, judged } from '../../stats/runs.js';

const queue = (name, more = {}) => ({ vhost: '/', name, durable: true, ...more });
const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };
const MIRRORS = { 'ha-mode': 'nodes', 'ha-params': ['rabbit@a', 'rabbit@b'], 'ha-sync-mode': 'automatic' };
const DEFINITIONS = {
  vhosts: [{ name: '/' }],
  queues: [queue('orders'), queue('ha.b'), queue('ha.c'), queue('ledger', QUORUM), queue('reply', { durable: false })],
  bindings: ['orders', 'ledger'].map((destination) => ({
    vhost: '/',
    source: 'amq.fanout',
    destination,
    destination_type: 'queue',
  })),
  policies: [{ vhost: '/', name: 'ha', pattern: '.*', priority: 9, definition: { ...MIRRORS, 'max-length': 5 } }],
};

function load({ definitions = DEFINITIONS, conf = 'net_ticktime = 8', flag, ...fields } = {}) {
  const folder = scratch();
  const options = { today: { current: true }, next: { type: 'quorum' } };
  const needs = { title: 'T', runs: 1, like: ['d.json', 'r.conf'], requirements: [{ survive: 'crash' }], options };
  writeFileSync(join(folder, 'd.json'), JSON.stringify(definitions));
  writeFileSync(join(folder, 'r.conf'), conf);
  writeFileSync(join(folder, 'needs.yaml'), JSON.stringify({ ...needs, ...fields }));
  return loadRequirements(join(folder, 'needs.yaml'), flag);
}

const trialOf = (file, key) => faultTrial(file, key, file.requirements[0]);
const recordOf = (file) => renderAdr(file, weighOptions(file, []), '');

/** The scenarios as they are handed to the runner. */
async function handedOver(file, out = scratch()) {
  const handed = [];
  const run = async (selected) => {
    handed.push(...selected);
    return { runs: [] };
  };
  await runTrials(file, [], out, run, new AbortController().signal);
  return handed;
}

test('the current option is the commonest kind of durable queue, on the cluster that the files describe', () => {
  const file = load({ conf: 'net_ticktime = 8\ncluster_formation.target_cluster_size_hint = 5' });
  const { today, next } = file.options;
  expect(today).toMatchObject({ rabbitmq: '3.13.7', nodes: 5, type: 'classic', config: { net_ticktime: '8' } });
  expect(today.policy).toEqual({ 'ha-mode': 'exactly', 'ha-params': 2, 'ha-sync-mode': 'automatic' });
  expect([next.rabbitmq, next.nodes, next.policy, next.config]).toEqual([undefined, 3, undefined, today.config]);
  expect(file.workload.queues).toBe(3);
  expect(recordOf(file)).toContain('They also have 1 durable queue of another kind');
});

test.each([
  ['operator', { type: 'quorum', nodes: 5, members: 3, rabbitmq: '4.1.3' }],
  ['rendered.yaml', { type: 'classic', nodes: 3, rabbitmq: '3.13.7', policy: { 'ha-mode': 'all' } }],
])('the current option can come from %s', (path, option) => {
  expect(load({ flag: [packagePath('tests', 'fixtures', 'deployments', path)] }).options.today).toMatchObject(option);
});

test('the current option can come from a Compose file whose brokers keep their data', () => {
  const folder = scratch();
  cpSync(packagePath('tests', 'fixtures', 'deployments', 'compose'), folder, { recursive: true });
  const kept = (hostname) => ({ hostname, volumes: [`${hostname}:/var/lib/rabbitmq`] });
  const services = Object.fromEntries(['broker-a', 'broker-b', 'broker-c'].map((name) => [name, kept(name)]));
  const volumes = Object.fromEntries(Object.keys(services).map((name) => [name, {}]));
  writeFileSync(join(folder, 'compose.override.yaml'), JSON.stringify({ services, volumes }));
  expect(load({ flag: [folder] }).options.today).toMatchObject({ type: 'quorum', nodes: 3, rabbitmq: '4.2.5' });
});

test('what the requirements say wins over the files', () => {
  const today = { current: true, type: 'quorum', nodes: 2, rabbitmq: '4.1.3', config: { net_ticktime: 20 } };
  const file = load({ options: { today, bare: { like: [] } }, workload: { queues: 7 } });
  expect(file.options.today).toMatchObject({ ...today, members: 2 });
  expect([file.workload.queues, trialOf(file, 'bare').scenario.cluster.like]).toEqual([7, undefined]);
});

test('an export of a release that the lab does not run is measured on another, and the record says so', () => {
  const file = load({ definitions: { ...DEFINITIONS, rabbit_version: '3.11.2' } });
  expect(recordOf(file)).toContain('Your files are of RabbitMQ 3.11.2, and "today" was run on 3.13.7.');
});

test("the workload takes the place of that kind, out of the reach of the team's policies", async () => {
  const [{ scenario, source }] = await handedOver(load());
  const { topology } = readLike(scenario.cluster.like, scenario.cluster);
  expect(topology.queues.map(({ name }) => name)).toEqual(['ledger', 'reply']);
  expect(topology.bindings.map(({ destination }) => destination)).toEqual(['ledger']);
  expect(topology.policies).toMatchObject([{ vhost: '/', name: 'ha' }]);
  const vhosts = [...Object.values(scenario.queues), ...scenario.policies, scenario.steps[0].policy].map(
    ({ vhost }) => vhost,
  );
  expect(new Set(vhosts)).toEqual(new Set(['quorum-lab-workload']));
  expect(loadScenario(source).cluster).toEqual(scenario.cluster);
});

test.each([
  ['the same files in another folder', {}, 'met'],
  [
    'another queue',
    { definitions: { ...DEFINITIONS, queues: [...DEFINITIONS.queues, queue('x', QUORUM)] } },
    'too thin',
  ],
  ['another setting', { conf: 'net_ticktime = 9' }, 'too thin'],
])('a run is judged for %s by what the files hold', async (_, change, standing) => {
  const [{ scenario }] = await handedOver(load());
  const { candidates } = weighOptions(load(change), [{ scenario, result: judged(failover()) }]);
  expect(candidates[0].standing).toBe(standing);
});

test('a mirroring policy stops the upgrade of an option whose own queues are not mirrored', () => {
  const options = { it: { type: 'quorum', rabbitmq: '3.13.7' } };
  const { obstacle } = trialOf(load({ options, requirements: [{ survive: 'rollingUpgrade' }] }), 'it');
  expect(obstacle.error).toBe('failed_to_deny_deprecated_features');
});

test('a fatal setting that the lab leaves out breaks the upgrade, and is not run without', () => {
  const definitions = { queues: [queue('a', QUORUM)], rabbitmq_version: '3.13.7' };
  const file = load({
    definitions,
    conf: 'mqtt.default_user = PLANTED',
    requirements: [{ survive: 'rollingUpgrade' }],
  });
  const decision = weighOptions(file, []);
  expect(decision.candidates.map(({ standing }) => standing)).toEqual(['not met', 'too thin']);
  expect(wantedTrials(decision).map(({ scenario }) => scenario.name)).not.toContain('today-rolling-upgrade');
  expect(recordOf(file)).toContain('does not boot on RabbitMQ 4.2.5 with your setting mqtt.default_user');
});

test.each([
  ['4.2.5', '4.3', 'not met'],
  ['3.13.7', '4.2.5', 'too thin'],
])('with delayed messages, which no run has, an upgrade from %s to %s starts as %s', (version, to, standing) => {
  const exchanges = [{ vhost: '/', name: 'later', type: 'x-delayed-message', durable: true }];
  const definitions = { queues: [queue('a', QUORUM)], exchanges, rabbitmq_version: version };
  const file = load({ definitions, requirements: [{ survive: 'rollingUpgrade', to }] });
  expect(weighOptions(file, []).candidates[0].standing).toBe(standing);
  expect(unmeasuredOf(file)).toEqual([expect.stringContaining('No run had rabbitmq_delayed_message_exchange.')]);
});

test('a file that could not be read is refused', () => {
  const folder = scratch();
  writeFileSync(join(folder, 'd.json'), JSON.stringify({ queues: [queue('a', QUORUM)] }));
  writeFileSync(join(folder, 'advanced.config'), '[{kernel, [{net_ticktime, 120}]}].');
  for (const options of [{ today: { current: true } }, { next: { type: 'quorum' } }])
    expect(() => load({ flag: [folder], options })).toThrow('advanced.config:1: this is the Erlang format');
});

test.each([
  ['net_ticktime = $(TICK)', { net_ticktime: 20 }],
  [
    `cluster_partition_handling = pause_if_all_down
cluster_partition_handling.pause_if_all_down.recover = ignore
cluster_partition_handling.pause_if_all_down.nodes.1 = rabbit@a`,
    { cluster_partition_handling: 'pause_minority' },
  ],
])("the broker's default does not stand in for %j", (conf, config) => {
  expect(() => load({ conf })).toThrow(`r.conf:1: the lab cannot use this value of ${Object.keys(config)[0]}`);
  expect(load({ conf, options: { today: { current: true, config } } }).options.today.config).toEqual(config);
});

test('no secret of the files is saved, or gets into the record', async () => {
  const flag = ['shop.json', 'shop.conf'].map((name) => packagePath('tests', 'fixtures', 'definitions', name));
  const [out, conf] = [scratch(), readFileSync(flag[1], 'utf8').replace(/^PLANTED.*/m, '')];
  writeFileSync(join(out, 'r.conf'), conf);
  const file = load({ flag: [flag[0], join(out, 'r.conf')] });
  await handedOver(file, out);
  const saved = readdirSync(join(out, 'scenarios')).map((name) => readFileSync(join(out, 'scenarios', name), 'utf8'));
  expect(saved.join()).toContain('"vhost": "shop"');
  expect([...saved, recordOf(file)].join()).not.toContain('PLANTED');
});

test.each([
  [{ like: 'absent.json' }, /absent\.json/],
  [{ like: 'r.conf' }, /define no durable queue: give that option a "type"/],
  [{ definitions: { ...DEFINITIONS, vhosts: [{ name: 'quorum-lab-workload' }] } }, /needs the vhost/],
])('%j is refused', (fields, message) => {
  expect(() => load(fields)).toThrow(message);
});

test('brokers that start empty in a new container cannot be the current option, and the others get a note', () => {
  const values = join(scratch(), 'compose.yaml');
  writeFileSync(values, 'services:\n  mq:\n    image: rabbitmq:3.13.7\n');
  const like = ['d.json', values];
  expect(() => load({ like })).toThrow(/compose.yaml:3: these brokers start empty.* no run could stand for "today"/);
  expect(unmeasuredOf(load({ like, options: { next: { type: 'quorum' } } }))).toEqual([
    expect.stringContaining('No result holds until yours do too'),
  ]);
});

test('queues that a default policy of rabbitmq.conf mirrors are mirrored ones of 3.13', () => {
  const conf =
    'default_policies.operator.a.vhost_pattern = .*\ndefault_policies.operator.a.classic_queues.ha_mode = all';
  const { today } = load({ definitions: { ...DEFINITIONS, policies: [] }, conf }).options;
  expect(today).toMatchObject({ rabbitmq: '3.13.7', policy: { 'ha-mode': 'all' } });
});
