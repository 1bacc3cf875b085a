import { expect, test } from 'vitest';
import { RISKS } from '../../../../../src/features/audit/migration/decisions.js';
import { doubtsAmong } from '../../../../../src/features/audit/migration/open.js';
import { leftOpenSection } from '../../../../../src/features/audit/report/left-open.js';
import { rehearsedPlanPage } from '../../../../../src/features/audit/report/migration.js';
import { binding, exchange, operatorPolicy, policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, migrationOf, RELEASED, rehearsalOf, SHOP } from './plans.js';

const PASSED = { verdict: 'pass', stages: [], confirmed: 1, lost: 0, problems: [], health: [], unjudged: [] };
const to = (name) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': name });
/** The queue q is mirrored, and the others are not. */
const cluster = (args = {}, { policies = [], queues = [], mirrors = MIRRORED, ...more } = {}) => ({
  policies: [policy('ha', '^q$', mirrors), ...policies],
  queues: [queue('q', args), ...queues],
  ...more,
});
const LIMITED = [policy('five', '^q$', { 'delivery-limit': 5 }, { 'apply-to': 'quorum_queues', priority: 1 })];
const LEASE = cluster({ 'x-expires': 86_400_000 });
const TYPED = cluster({ 'x-queue-type': 'classic' });
const shovel = (mode) => ({
  ...{ component: 'shovel', vhost: '/', name: 'out' },
  value: { 'src-uri': 'amqp://', 'src-queue': 'q', 'dest-uri': 'amqp://', 'dest-queue': 'other', 'ack-mode': mode },
});
const shovelWith = (more) =>
  cluster({}, { queues: [queue('other')], parameters: [{ ...shovel(), value: { ...shovel().value, ...more } }] });
const upstream = (more) => ({
  ...{ component: 'federation-upstream', vhost: '/', name: 'far' },
  value: { uri: 'amqp://far', ...more },
});
const forExchanges = (definition) => policy('p', '^amq', definition, { 'apply-to': 'exchanges' });
const through = (source, type = 'topic') => ({
  exchanges: [exchange('x', type)],
  bindings: [binding(source, 'x', '#', { destination_type: 'exchange' }), binding('x', 'q', '1')],
});
const twins = (args, name = 'orders') => ({
  policies: [policy('ha', '', MIRRORED, { vhost: 'shop' })],
  queues: [queue(`eu_${name}`, {}, { vhost: 'shop' }), queue(name, args, { vhost: 'shop_eu' })],
});
const decided = (file, options) =>
  migrationOf(file, { rabbitmq: '3.13.7', ...options }).decisions.flatMap(({ risk, subjects, waivedFor }) =>
    waivedFor ? [] : subjects.map(({ name }) => `${risk}:${name}`),
  );

const CASES = [
  ['boot-import:load_definitions', cluster(), { conf: 'load_definitions = /d.json' }],
  [
    'broker-named:amq.gen-a',
    cluster({}, { queues: [queue('amq.gen-a'), queue('amq.gen-b', {}, { auto_delete: true })] }),
  ],
  ['expiry:q', LEASE],
  ['expiry:q', { queues: [queue('q', { ...QUORUM, 'x-expires': 1_800_000 })] }],
  ['expiry:q', cluster({}, { parameters: [operatorPolicy('idle', '', { expires: 86_400_000 })] })],
  [
    'expiry:q shorter-expiry:q',
    { queues: [queue('q', { ...QUORUM, 'x-expires': 60_000 })], policies: [policy('p', '', { expires: 1e8 })] },
  ],
  ['delivery-limit:q', cluster({}, { policies: LIMITED })],
  ['delivery-limit:q', cluster(to('wait'), { policies: LIMITED, queues: [queue('wait', to('q'))] })],
  [
    'default-limit:a\tb not-in-lab:a\tb',
    { queues: [queue('a\tb', QUORUM)], parameters: [operatorPolicy('o', '', { 'max-length': 9 })] },
  ],
  ['delivery-limit:q', cluster(to('dead'), { policies: LIMITED, queues: [queue('dead')] })],
  [
    'at-least-once:q',
    cluster(
      { ...to('nobody'), 'x-overflow': 'reject-publish' },
      { policies: [{ ...LIMITED[0], definition: { 'dead-letter-strategy': 'at-least-once' } }] },
    ),
  ],
  [
    'other-settings:a\tb not-in-lab:a\tb',
    {
      queues: [queue('a\tb', { ...QUORUM, 'x-delivery-limit': 5 })],
      policies: [policy('ha', '', { ...MIRRORED, 'max-length': 9 })],
    },
  ],
  ['refused-entry:amq.topic -> q', cluster({}, { bindings: [binding('amq.topic', 'q', '#.a.#.b.#')] })],
  [
    'shovel:out exchange-shovel:out',
    cluster(
      {},
      { parameters: [{ ...shovel(), value: { 'src-uri': 'amqp://far', 'src-exchange': 'x', 'dest-queue': 'q' } }] },
    ),
  ],
  ['reject-publish:q', cluster({ 'x-max-length': 1, 'x-overflow': 'reject-publish' })],
  ['length-in-bytes:q', cluster({ 'x-max-length-bytes': 1e6 })],
  ['single-active-consumer:q', cluster({ 'x-single-active-consumer': true })],
  ['members:q', cluster(), { nodes: 2 }],
  ['members:q', cluster(), { nodes: 5 }],
  ['policy-tie:q', cluster({}, { policies: [policy('too', '', { ...MIRRORED, 'max-length': 1 })] })],
  [
    'default-policy:q',
    cluster(),
    { conf: 'default_policies.operator.a.vhost_pattern = .*\ndefault_policies.operator.a.max_length = 5' },
  ],
  [
    'default-policy:q',
    { queues: [queue('q', QUORUM)] },
    { conf: 'default_policies.operator.a.vhost_pattern = .*\ndefault_policies.operator.a.max_length = 5' },
  ],
  [
    'policy-tie:q',
    { queues: [queue('q', QUORUM)], parameters: [5, 500].map((n) => operatorPolicy(`o${n}`, '', { 'max-length': n })) },
  ],
  [
    'plugin:q plugin-exchange:x',
    cluster({}, { exchanges: [exchange('x', 'x-consistent-hash')], bindings: [binding('x', 'q', '1')] }),
  ],
  ['plugin-exchange:x', { queues: [queue('q')], ...through('amq.topic', 'x-random') }],
  ['plugin:q', { queues: [queue('q', { 'x-message-deduplication': true })] }],
  ['federation:ha', cluster({}, { mirrors: { ...MIRRORED, 'federation-upstream-set': 'all' } })],
  ['federation:p', cluster({}, { policies: [forExchanges({ ...MIRRORED, 'federation-upstream-set': 'all' })] })],
  ['federation:far', cluster({}, { parameters: [upstream({ 'message-ttl': 30_000 })] })],
  ['federation:far', { queues: [queue('q')], parameters: [upstream({ 'resource-cleanup-mode': 'never' })] }],
  ['federation:q', { queues: [queue('q', { 'x-internal-purpose': 'federation' })] }],
  ['federation:x', cluster({}, { exchanges: [exchange('x', 'x-federation-upstream')] })],
  ['shovel:out', shovelWith({ 'dest-uri': 'amqp://far' })],
  ['shovel:out', shovelWith({ 'dest-queue': 'q' })],
  ...[{ 'x-message-ttl': 60_000 }, { 'x-max-length': 1000 }].map((limit) => [
    'shovel:out',
    { queues: [queue('q', limit), queue('other')], parameters: [shovel()] },
  ]),
  ['shovel:out', { queues: [queue('q', {}, { auto_delete: true }), queue('other')], parameters: [shovel()] }],
  ['shovel:out', shovelWith({ 'src-consumer-args': { 'x-cancel-on-ha-failover': true } })],
  ['shovel:out', shovelWith({ 'reconnect-delay': 0 })],
  ['shovel:out', shovelWith({ 'a-key-of-tomorrow': 1 })],
  ['broker-messages:amq.rabbitmq.event', cluster({}, through('amq.rabbitmq.event'))],
  ['broker-messages:amq.rabbitmq.trace', cluster({}, { bindings: [binding('amq.rabbitmq.trace', 'q', '#')] })],
  [
    'broker-messages:amq.rabbitmq.event',
    cluster({}, { policies: [forExchanges({ 'alternate-exchange': 'x' })], ...through('amq.topic') }),
    { plugins: ['rabbitmq_event_exchange'] },
  ],
  ['policy-not-run:p', cluster({}, { policies: [forExchanges({ 'shards-per-node': 2 })] })],
  ['policy-not-run:p', cluster({}, { policies: [forExchanges({ 'of-a-plugin': 2 })] })],
  ['parameter:schema-sync', cluster({}, { parameters: [{ ...upstream(), component: 'schema-sync' }] })],
  ['parameter:standby', cluster({}, { global_parameters: [{ name: 'standby', value: {} }] })],
  ['raft-name:eu_orders raft-name:orders', twins(QUORUM)],
  [
    'setting:message_interceptors.incoming.set_header_timestamp.overwrite',
    cluster(),
    { conf: 'message_interceptors.incoming.set_header_timestamp.overwrite = true' },
  ],
  ['ack-mode:out', cluster({}, { queues: [queue('other')], parameters: [shovel('no-ack')] })],
  ['unmirrored:q', cluster({ 'x-max-priority': 5 })],
  ['non-durable:cache', cluster({}, { queues: [queue('cache', {}, { durable: false })] })],
  ['refused:old', cluster({}, { queues: [queue('old', { 'x-queue-version': 1 })] })],
  ['default-queue-type:/', TYPED, { conf: 'default_queue_type = quorum' }],
  ['memory:cluster', cluster(), { conf: 'vm_memory_high_watermark.absolute = 400MB' }],
  [
    'many-queues:cluster',
    cluster({}, { queues: Array.from({ length: 5000 }, (_, n) => queue(`n${n}`, QUORUM)) }),
    { upgradeTo: '3.13' },
  ],
  ['setting:cluster_queue_limit', cluster(), { conf: 'cluster_queue_limit = 1' }],
  ['setting:raft.data_dir', { queues: [queue('q')] }, { conf: 'raft.data_dir = /raft' }],
  ['setting:cluster_formation.node_type', cluster(), { conf: 'cluster_formation.node_type = ram' }],
  ['removed-setting:mqtt.default_user', cluster(), { conf: 'mqtt.default_user = meter' }],
];

test.each(CASES.map(([name, file, options = {}]) => [name, file, options]))(
  'a plan leaves %j open, and nothing else',
  (name, file, options) => expect(decided(file, options)).toEqual(name.split(/ (?=[a-z-]+:)/)),
);

test('each risk has a case', () => {
  expect(new Set(CASES.flatMap(([names]) => names.split(/ (?=[a-z-]+:)/).map((name) => name.split(':')[0])))).toEqual(
    new Set(Object.keys(RISKS)),
  );
});

test.each([
  ['a plain cluster', SHOP, { conf: 'listeners.tcp.default = 5672\ncluster_partition_handling = pause_minority' }],
  ['a shovel that the lab runs as it is', shovelWith({ 'src-delete-after': 'never', 'reconnect-delay': 5 }), {}],
  ["the cluster's name", cluster({}, { global_parameters: [{ name: 'cluster_name', value: 'shop' }] }), {}],
  ['a classic queue with the Raft name of a moved one', twins({}), {}],
  ['a retry cycle with no limit', cluster(to('wait'), { queues: [queue('wait', to('q'))] }), {}],
  ['a limit in bytes before 4.3', cluster({ 'x-max-length-bytes': 1e6 }), { upgradeTo: '4.2' }],
  [
    "a vhost's own default type",
    { ...TYPED, vhosts: [{ name: '/', metadata: { default_queue_type: 'classic' } }] },
    { conf: 'default_queue_type = quorum' },
  ],
  [
    'what is waived as a finding',
    cluster({}, { queues: [queue('cache', {}, { durable: false })] }),
    { waivers: [{ finding: 'non-durable-queue', reason: 'It is filled again.' }] },
  ],
])('%s needs no decision', (_, file, options) => expect(decided(file, options)).toEqual([]));

test('an open decision stops the move and the pass, and only its own waiver ends that', () => {
  const stateWith = (name) => {
    const waivers = [{ finding: 'plan-needs-decision', name, reason: 'It has a consumer.' }];
    const files = filesOf(LEASE, { waivers });
    const plan = rehearsalOf(files);
    return {
      undecided: JSON.parse(files['moves.json']).undecided,
      doubts: doubtsAmong(plan.open).length,
      isWarned: files['runbook.md'].includes('Do not run this plan'),
      isNamed: JSON.stringify(leftOpenSection(migrationOf(LEASE, { waivers }))).includes('expiry, for q'),
      headline: rehearsedPlanPage('plan', plan, PASSED, []).at(-1).heading,
    };
  };
  expect(stateWith('members:q')).toMatchObject({
    undecided: ['expiry, for q'],
    doubts: 1,
    isWarned: true,
    isNamed: true,
  });
  expect(stateWith('expiry:q')).toEqual({
    ...{ undecided: [], doubts: 0, isWarned: false, isNamed: false },
    headline: expect.stringContaining('1 risk that you waived'),
  });
});

test('no rehearsal passes if a moved queue gets the default delivery limit, or a plugin may be missing', () => {
  const doubts = (...given) => doubtsAmong(rehearsalOf(...given).open);
  const files = filesOf(SHOP);
  const withoutLimit = (text) => JSON.stringify({ ...JSON.parse(text), parameters: [] });
  expect(doubts(files)).toEqual([]);
  expect(doubts(files, { 'definitions.json': withoutLimit })).toEqual([expect.stringContaining('default-limit')]);
  expect(doubts(RELEASED)).toEqual([expect.stringContaining('default-limit')]);
  const delayed = { ...SHOP, exchanges: [...SHOP.exchanges, exchange('later', 'x-delayed-message')] };
  expect(doubts(filesOf(delayed))).toEqual([
    expect.stringContaining('may lack a plugin'),
    expect.stringContaining('plugin-exchange, for later'),
  ]);
});

test.each([
  ['', undefined, ['max_message_size = 134217728']],
  ['', ['rabbitmq_mqtt'], ['max_message_size = 134217728', 'mqtt.max_packet_size_authenticated = 134217728']],
  [
    'max_message_size = 4096',
    ['rabbitmq_mqtt'],
    ['max_message_size = 4096', 'mqtt.max_packet_size_authenticated = 4096'],
  ],
  ['max_message_size = 4096', [], ['max_message_size = 4096']],
])('with %j and the plugins %j, the new version takes the messages of today', (conf, plugins, lines) => {
  const { text } = migrationOf(SHOP, { conf: conf || undefined, plugins }).settings;
  expect(text.split('\n').filter((line) => line.includes('_size'))).toEqual(lines);
});

test('a policy that only hides a lower one does not reach the quorum queues of tomorrow', () => {
  const lower = [policy('cap', '', { 'max-length': 9, 'alternate-exchange': 'amq.fanout' }, { priority: -1 })];
  const { policies } = JSON.parse(migrationOf(cluster({}, { policies: lower })).files['definitions.json']);
  expect(policies.filter(({ name }) => name.startsWith('ha')).map((each) => each['apply-to'])).toEqual([
    'exchanges',
    'classic_queues',
  ]);
});
