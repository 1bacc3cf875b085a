import { expect, test } from 'vitest';
import { REPLACES, RULES, SEVERITIES } from '../../../../src/definitions/rules/catalogue.js';
import { auditPage } from '../../../../src/features/audit/report/audit.js';
import { catalogue } from '../../../../src/load/catalogue.js';
import { toMarkdown, toTerminal } from '../../../../src/report/document.js';
import { audit, binding, exchange, found, policy, QUORUM, queue, STREAM } from '../../definitions/definitions.js';

const SAFE = { ...QUORUM, 'x-dead-letter-strategy': 'at-least-once', 'x-overflow': 'reject-publish' };
const DEAD = queue('dead', { ...QUORUM, 'x-delivery-limit': -1 });
const to = (name, key) => ({ 'x-dead-letter-exchange': name, ...(key && { 'x-dead-letter-routing-key': key }) });
const SOUND = { queues: [queue('q', { ...SAFE, ...to('', 'dead') }), DEAD] };
const MIRRORING = { policies: [policy('ha', '', { 'ha-mode': 'all' })] };
const one = (args, more) => ({ queues: [queue('q', args, more)] });
const two = (first, second) => ({ ...one(), policies: [policy('a', '', ...first), policy('b', '', ...second)] });
const link = (component, value) => ({ parameters: [{ component, vhost: '/', name: 'l', value }] });
const MIRRORED = { ...MIRRORING, ...one() };
const OLD = { rabbitmq: '3.13.7' };
const FULL = { 'x-max-length': 1, 'x-overflow': 'reject-publish-dlx' };
const FLEETING = { durable: false, auto_delete: true };
const DELAYED = { exchanges: [exchange('x', 'x-delayed-message')] };
const IMPORT = 'load_definitions = /d.json';
const HINT = 'cluster_formation.target_cluster_size_hint';
const LOOP = {
  queues: [queue('q', QUORUM), queue('q.dlq', QUORUM)],
  policies: [policy('p', 'q', { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'q.dlq' })],
};

const losing = (loses) => ({
  reading: { deployment: { at: { file: 'f', line: 1 }, volatile: { loses, at: { file: 'f', line: 2 } } } },
});

const at = { file: 'pods.yaml', line: 1 };
const running = (pods, more) => ({
  reading: { deployment: { at, pods: { graceSeconds: { value: 600, at }, ...pods } } },
  ...more,
});

const limited = (value) => ({ reading: { deployment: { at, memory: { limit: { value, at } } } } });

const CASES = [
  ['two-replicas', SOUND, running({}, { nodes: 2 }), /^pods.yaml$/],
  ['ordered-start', SOUND, running({ startsInOrder: at }), /^pods.yaml$/],
  ['liveness-needs-peers', SOUND, running({ killsWaitingNode: at }), /^pods.yaml$/],
  ['force-boot', SOUND, running({ forcesBoot: at }), /^pods.yaml$/],
  ['no-pre-stop-hook', SOUND, running({ lacksHook: at }), /^pods.yaml$/],
  ['grace-too-short', SOUND, running({ graceSeconds: { value: 5, at } }), /it is 5 s/],
  ['no-disruption-budget', SOUND, running({ budget: { value: 2, at } }), /lets 2 of 3 pods/],
  ['pods-not-spread', SOUND, running({}), /^pods.yaml$/],
  ['watermark-over-limit', SOUND, { ...limited(4e9), conf: 'vm_memory_high_watermark.relative = 1.0' }, /the limit is/],
  ['memory-below-wal', SOUND, limited(1e9), /the log may hold/],
  ['storage-not-kept', SOUND, losing('storage'), /^f$/],
  ['hostname-not-kept', SOUND, losing('hostname'), /^f$/],
  [
    'setting-stops-boot',
    SOUND,
    { conf: 'classic_queue.default_version = 1' },
    /^classic_queue.default_version: version 1/,
  ],
  ['setting-stops-boot', SOUND, { conf: 'mqtt.default_user = a' }, /removed in RabbitMQ 4.0/],
  [
    'setting-stops-boot',
    SOUND,
    { conf: 'quorum_queue.initial_cluster_size = 3', rabbitmq: '3.13.7' },
    /before RabbitMQ 4.1/,
  ],
  ['setting-stops-boot', SOUND, { conf: 'cluster_partition_handling = pause-minority' }, /it takes ignore/],
  ['setting-stops-boot', SOUND, { conf: 'vm_memory_high_watermark.relative = 60%' }, /it takes a number such as 0.6/],
  ['setting-stops-boot', SOUND, { conf: 'cluster_partition_handling = pause_if_all_down' }, /it needs .*nodes/],
  [
    'setting-unknown',
    SOUND,
    { conf: '\nraft.wal_max_size_byte = 1' },
    /^raft.wal_max_size_byte: did you mean .*_bytes/,
  ],
  ['setting-unknown', SOUND, { conf: 'hartbeat = 1' }, /^hartbeat/],
  ['setting-unknown', SOUND, { conf: '\nMIIEvQIBADANBg==' }, /^line 2$/],
  ['setting-unknown', SOUND, { conf: 'hunter2=x' }, /^line 1$/],
  ['upgrade-skips-series', SOUND, { rabbitmq: '3.12.1', upgradeTo: '4.3.0' }, /stop at 3.13 and 4.2$/],
  ['mirroring-refused', MIRRORING, {}, /^ha$/],
  ['mirroring-refused', MIRRORING, { rabbitmq: '3.13.7', upgradeTo: '4.1.3' }, /^ha$/],
  ['mirroring-deprecated', MIRRORING, { rabbitmq: '3.13.7' }, /^ha$/],
  ['non-durable-queue', one({}, { durable: false }), {}, /^q$/],
  ['dead-letter-nowhere', one(to('x')), {}, /no exchange x/],
  ['dead-letter-nowhere', one(to('amq.fanout')), {}, /reaches no queue/],
  ['dead-letter-nowhere', one(to('', 'gone')), {}, /no route for the key "gone"/],
  ['dead-letter-nowhere', one({ ...to(''), 'x-message-ttl': 1 }), {}, /lead back to it/],
  ['dead-letter-nowhere', LOOP, {}, /^q.dlq: the policy p matches it too, .* delivery limit$/],
  ['dead-letter-nowhere', one({ ...to(''), 'x-max-length': 1 }), {}, /^q: they lead back to it, .* length limit$/],
  [
    'dead-letter-nowhere',
    { queues: [queue('q', to('amq.fanout')), queue('r-dlq'), queue('q-dlq')] },
    {},
    /bound to q-dlq$/,
  ],
  ['delivery-limit-drops', one({ ...QUORUM, ...to('') }), {}, /lead back to it/],
  ['overflow-ignored', one({ ...QUORUM, ...FULL }), {}, /^q$/],
  [
    'overflow-ignored',
    { ...one(SAFE), policies: [policy('p', '', { overflow: 'reject-publish-dlx' })] },
    {},
    /no length/,
  ],
  ['expires-before-ttl', one({ ...to('x'), 'x-message-ttl': 5, 'x-expires': 10 }), {}, /after 10 ms/],
  ['expires-before-ttl', one({ 'x-message-ttl': 10, 'x-expires': 5 }), {}, /after 5 ms/],
  ['link-ack-mode', link('shovel', { 'ack-mode': 'on-publish' }), {}, /^l: its ack mode is on-publish$/],
  ['link-ack-mode', link('federation-upstream', { 'ack-mode': 'no-ack' }), {}, /no-ack$/],
  ['link-ack-mode', link('federation-upstream-set', [{}, { 'ack-mode': 'no-ack' }]), {}, /no-ack$/],
  ['plugin-missing', link('shovel', {}), { plugins: ['rabbitmq_federation'] }, /needs rabbitmq_shovel/],
  ['mirrors-split', MIRRORED, OLD, /the default is ignore/],
  ['mirrors-split', MIRRORED, { ...OLD, conf: 'cluster_partition_handling = autoheal' }, /autoheal is in force/],
  ['import-before-peers', SOUND, { conf: IMPORT }, /^load_definitions: there is no size hint/],
  ['import-before-peers', { queues: [] }, { conf: `${IMPORT}\n${HINT} = 2`, nodes: 3 }, /below 3/],
  ['dead-letter-queue-unbound', { queues: [queue('ordersDLQ')] }, {}, /^ordersDLQ$/],
  ['upgrade-needs-flags', SOUND, { upgradeTo: '4.2.5' }, /from 4.0 on, .*stream_filtering/],
  ['upgrade-needs-flags', SOUND, { rabbitmq: '4.2.5', upgradeTo: '4.3' }, /khepri_db/],
  ['upgrade-needs-change', SOUND, { rabbitmq: '4.2.5', upgradeTo: '4.3' }, /latest 4.2 release/],
  ['upgrade-needs-change', SOUND, { conf: 'frame_max = 4096', upgradeTo: '4.2' }, /^frame_max: .*no AMQP 0-9-1 client/],
  ['upgrade-needs-change', one({}), { conf: 'consumer_timeout = 60000', upgradeTo: '4.3' }, /^consumer_timeout: /],
  ['upgrade-needs-change', SOUND, { conf: 'cluster_formation.node_type = ram', upgradeTo: '4.3' }, /RAM node/],
  ['upgrade-needs-plugin', DELAYED, { upgradeTo: '4.3' }, /^rabbitmq_delayed_message_exchange: .*Mnesia/],
  ['framework-queues', { queues: [queue('celery@a.celery.pidbox', {}, FLEETING)] }, {}, /: Celery$/],
  ['framework-queues', { queues: [queue('rpc.reply', {}, FLEETING)] }, {}, /: replies$/],
  [
    'entry-skipped',
    { policies: [policy('p', 'a', { expires: 1 }), policy('p', 'b', { expires: 1 })] },
    {},
    /later policy/,
  ],
  ['dangling-binding', { bindings: [binding('amq.topic', 'gone')] }, {}, /no queue gone/],
  ['dangling-binding', { ...one(), bindings: [binding('gone', 'q')] }, {}, /no exchange gone/],
  ['vhost-undeclared', one({}, { vhost: 'v' }), {}, /^v$/],
  ['queue-refused', one(QUORUM, { durable: false }), {}, /must be durable/],
  [
    'queue-refused',
    one({ 'x-queue-mode': 'lazy' }),
    { conf: 'default_queue_type = quorum' },
    /does not take "x-queue-mode"/,
  ],
  ['queue-refused', one({ 'x-message-ttl': '5' }), {}, /takes a whole number/],
  ['queue-refused', one({}, { durable: false }), { rabbitmq: '4.3.0' }, /transient_nonexcl_queues/],
  ['policy-refused', { policies: [policy('p', '', { 'max-lenght': 1 })] }, {}, /did you mean "max-length"/],
  ['policy-refused', { policies: [policy('p', '*', { expires: 1 })] }, {}, /no regular expression/],
  ['binding-refused', { ...one(), bindings: [binding('amq.topic', 'q', '#.#.#')] }, { rabbitmq: '4.3' }, /3 "#"/],
  ['malformed-entry', { exchanges: [exchange('x')] }, {}, /"type" is missing/],
  ['unreplicated-queue', one(), {}, /^q$/],
  ['too-few-members', one({ ...QUORUM, 'x-quorum-initial-group-size': 2 }), {}, /2 members/],
  ['too-few-members', one(STREAM), { nodes: 1 }, /1 member, one on every node/],
  ['even-members', one({ ...QUORUM, 'x-quorum-initial-group-size': 4 }), { nodes: 5 }, /4 members/],
  ['delivery-limit-drops', one(QUORUM), {}, /is 20/],
  ['dead-letter-weaker', { queues: [SOUND.queues[0], queue('dead')] }, {}, /to dead, a durable classic/],
  ['dead-letter-at-most-once', one({ ...SAFE, ...to('', 'q'), 'x-overflow': 'drop-head' }), {}, /has no effect/],
  ['non-durable-exchange', { exchanges: [exchange('x', 'topic', { durable: false })] }, {}, /^x$/],
  ['auto-delete-queue', one({}, { auto_delete: true }), {}, /^q$/],
  ['queue-type-ignored', one({}, { type: 'quorum' }), {}, /quorum becomes classic/],
  [
    'policy-not-applied',
    { ...one(), policies: [policy('p', '', { 'delivery-limit': 1 })] },
    {},
    /p has "delivery-limit"/,
  ],
  ['policy-tie', two([{ expires: 1 }], [{ expires: 2 }]), {}, /a and b/],
  [
    'policy-shadowed',
    two([{ expires: 1 }], [{ 'max-length': 1 }, { priority: 1 }]),
    {},
    /b wins, so no expires from a/,
  ],
  ['plugin-exchange', { exchanges: [exchange('x', 'x-delayed-message')] }, {}, /x-delayed-message/],
  ['entry-skipped', { queues: [queue('q'), queue('q', QUORUM)] }, {}, /defined again/],
  ['not-audited', SOUND, { conf: 'default_queue_type = $(TYPE)' }, /variable/],
  ['lazy-mode', { ...one(), policies: [policy('p', '', { 'queue-mode': 'lazy' })] }, {}, /^q$/],
  ['vhost-assumed', { queues: [{ name: 'q' }] }, {}, /^\/$/],
];

test.each(CASES)('%s is found (%#)', (id, file, options, expected) => {
  expect(found(id, file, options)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ['dead-letter-nowhere', one(to('')), {}],
  ['overflow-ignored', one(FULL), {}],
  ['expires-before-ttl', one({ 'x-message-ttl': 5, 'x-expires': 10 }), {}],
  ['link-ack-mode', link('shovel', { 'ack-mode': 'on-confirm' }), {}],
  ['plugin-missing', link('shovel', {}), {}],
  ['plugin-missing', link('shovel', {}), { plugins: ['rabbitmq_shovel_management'] }],
  ['plugin-exchange', DELAYED, { plugins: ['rabbitmq_delayed_message_exchange'] }],
  ['mirrors-split', MIRRORED, { ...OLD, conf: 'cluster_partition_handling = pause_minority' }],
  ['mirrors-split', one(), OLD],
  ['import-before-peers', SOUND, { conf: `${IMPORT}\n${HINT} = 3` }],
  ['import-before-peers', SOUND, { conf: IMPORT, nodes: 1 }],
  ['import-before-peers', one(), { conf: IMPORT }],
  [
    'dead-letter-queue-unbound',
    { queues: [queue('deadlines'), queue('a.dlq')], bindings: [binding('amq.topic', 'a.dlq')] },
    {},
  ],
  ['upgrade-needs-flags', SOUND, { rabbitmq: '4.1.3', upgradeTo: '4.2.5' }],
  ['upgrade-needs-change', SOUND, { rabbitmq: '4.2.10', upgradeTo: '4.3' }],
  ['upgrade-needs-change', SOUND, { rabbitmq: '4.2.1', upgradeTo: '4.2.5' }],
  ['upgrade-needs-change', SOUND, { conf: 'frame_max = 4096', upgradeTo: '4.0' }],
  ['upgrade-needs-change', one(QUORUM), { conf: 'frame_max = 0\nconsumer_timeout = 60000', upgradeTo: '4.3' }],
  ['upgrade-needs-plugin', { exchanges: [exchange('x', 'x-consistent-hash')] }, { upgradeTo: '4.3' }],
  ['framework-queues', { queues: [queue('celeryev.1'), queue('mail.reply', {}, { durable: false })] }, {}],
  ['entry-skipped', { queues: [queue('q'), queue('q')], policies: [...MIRRORING.policies, ...MIRRORING.policies] }, {}],
])('%s is not found where there is nothing wrong (%#)', (id, file, options) => {
  expect(found(id, file, options)).toEqual([]);
});

const idsOf = (file, options) => audit(file, options).findings.map(({ id }) => id);

test('one cause gives one finding', () => {
  expect(idsOf(one({}, FLEETING))).toEqual(['non-durable-queue']);
  expect(idsOf(one(QUORUM, { durable: false }))).toEqual(['queue-refused']);
  expect(idsOf({ queues: [queue('q', { ...QUORUM, ...to('amq.fanout') }), DEAD] })).toEqual(['dead-letter-nowhere']);
  const pairs = ['a', 'b'].flatMap((name) => [
    queue(`${name}.work`, { ...SAFE, ...to('amq.direct', 'k') }),
    { ...DEAD, name: `${name}.dlq` },
  ]);
  expect(idsOf({ queues: pairs })).toEqual(['dead-letter-nowhere']);
  expect(found('dead-letter-nowhere', { queues: pairs })[1]).toMatch(/^b\.work: .* nothing is bound to b\.dlq$/);
  expect(idsOf(one({ ...QUORUM, ...FULL, 'x-max-length': '1' }))).toEqual(['queue-refused']);
  expect(idsOf(SOUND, { conf: `${IMPORT}\n${HINT} = "3"` })).toEqual(['setting-stops-boot']);
  expect(idsOf(MIRRORING, { upgradeTo: '4.2.5' })).toEqual(['mirroring-refused', 'upgrade-needs-flags']);
});

test('a finding that replaces another cannot change the verdict', () => {
  const rank = (id) => SEVERITIES.indexOf(RULES[id].severity);
  for (const [id, replaced] of Object.entries(REPLACES))
    expect(replaced.filter((each) => rank(each) < rank(id))).toEqual([]);
  const waivers = [{ finding: 'non-durable-queue', reason: 'on purpose' }];
  expect(idsOf(one({}, FLEETING), { waivers })).toEqual(['auto-delete-queue']);
});

test("a framework's queues are information, unless the broker would refuse them", () => {
  const queues = ['celeryev.1', 'w.celery.pidbox'].map((name) =>
    queue(name, { 'x-expires': 1, 'x-message-ttl': 5 }, FLEETING),
  );
  const file = { queues, exchanges: [exchange('celery.pidbox', 'fanout', { durable: false })] };
  expect(idsOf(file)).toEqual(['framework-queues']);
  expect(toTerminal(pageOf(file), PLAIN).match(/.*celery.*/gi)).toEqual([
    expect.stringContaining('INFO framework-queues: 2 queues'),
  ]);
  expect(idsOf(file, { rabbitmq: '4.3' })).toEqual(['queue-refused', 'framework-queues']);
});

test.each(['line 2', 'line *', 'net_tiktime'])('a waiver knows an unknown setting as "%s"', (name) => {
  const waivers = [{ finding: 'setting-unknown', name, reason: 'ours' }];
  expect(audit(SOUND, { conf: '\nnet_tiktime = 1', waivers })).toMatchObject({ verdict: 'pass', unusedWaivers: [] });
});

test('a sound file has no finding', () => {
  const conf = 'classic_queue.default_version = 2\nlisteners.tcp.default = 5672\nheartbeat = $(BEAT)';
  expect(audit(SOUND, { conf, failOn: 'info' })).toMatchObject({ findings: [], verdict: 'pass' });
});

test('each rule has a case and names a built-in scenario, and the worst come first', () => {
  const rules = Object.entries(RULES);
  // Only a plan finds this one, and migration/decisions.test.ts has its cases. bearing.test.ts has those of an import at boot.
  expect(new Set([...CASES.map(([id]) => id), 'plan-needs-decision', 'no-users'])).toEqual(new Set(Object.keys(RULES)));
  expect(catalogue().map(({ name }) => name)).toEqual(
    expect.arrayContaining(rules.flatMap(([, { scenario }]) => scenario ?? [])),
  );
  expect(rules.flatMap(([id, { scenario }]) => (scenario === null ? id : []))).toEqual(['no-users', 'not-audited']);
  const ranks = rules.map(([, { severity }]) => SEVERITIES.indexOf(severity));
  expect(ranks).toEqual(ranks.toSorted());
});

test.each([
  [
    'the key that they came with',
    [exchange('x', 'direct')],
    [binding('amq.direct', 'q', 'k'), binding('x', 'dead', 'k')],
    ['dead'],
  ],
  [
    'another exchange',
    [exchange('x', 'fanout')],
    [binding('x', 'amq.topic', '', { destination_type: 'exchange' }), binding('amq.topic', 'dead', '#')],
    ['dead'],
  ],
  [
    'an alternate',
    [exchange('x', 'direct', { arguments: { 'alternate-exchange': 'amq.fanout' } })],
    [binding('amq.fanout', 'dead')],
    ['dead'],
  ],
  ['headers, which it cannot see', [exchange('x', 'headers')], [binding('x', 'dead', '', { arguments: { a: 1 } })], []],
  ['a key that it cannot know', [exchange('x', 'direct')], [binding('amq.fanout', 'q'), binding('x', 'dead', 'k')], []],
])('dead letters are not called lost when they go by %s', (_, exchanges, bindings, queues) => {
  const file = { queues: [queue('q', to('x')), DEAD], exchanges, bindings };
  expect(found('dead-letter-nowhere', file)).toEqual([]);
  expect(audit(file).queues[0].deadLetter.queues).toEqual(queues);
});

test.each([
  ['direct', '#', 'lost'],
  ['direct', 'failed', 'lost'],
  ['topic', 'failed', 'lost'],
  ['topic', '*.*.#.x', 'lost'],
  ['direct', 'order.created', 'not judged'],
  ['topic', '#.created', 'not judged'],
  ['topic', 'order.#', 'routed'],
])('dead letters that came by "order.*" and meet a %s binding of %j are %s', (type, key, fate) => {
  const bindings = [binding('amq.topic', 'q', 'order.*'), binding('x', 'dead', key)];
  const file = { queues: [queue('q', to('x')), DEAD], exchanges: [exchange('x', type)], bindings };
  expect(found('dead-letter-nowhere', file)).toEqual(
    fate === 'lost' ? ['q: x has no route for the key "order.*"'] : [],
  );
  expect(audit(file).verdict).toBe({ lost: 'fail', 'not judged': 'inconclusive', routed: 'pass' }[fate]);
});

const toExchange = { destination_type: 'exchange' };
const CATCHING = { arguments: { 'alternate-exchange': 'amq.fanout' } };
const LATE = exchange('late', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });

test.each([
  ['pass', ['amq.topic', 'a.#'], exchange('x', 'topic'), ['a', 'a.*', 'a.*.*.#']],
  ['pass', ['amq.topic', '#.a.#'], exchange('x', 'topic'), ['#.a.#']],
  ['pass', ['amq.fanout', ''], exchange('x', 'topic'), ['#']],
  ['pass', ['amq.headers', ''], exchange('x', 'fanout'), ['']],
  ['pass', ['amq.fanout', ''], exchange('x', 'direct', CATCHING), ['k']],
  ['pass', ['amq.fanout', ''], exchange('x', 'x-consistent-hash'), ['1']],
  ['pass', ['late', 'k'], exchange('x', 'direct'), ['k']],
  ['pass', ['amq.topic', 'a.*'], exchange('x', 'direct', CATCHING), [], binding('x', 'amq.direct', 'b', toExchange)],
  ['inconclusive', ['amq.topic', 'a.#'], exchange('x', 'topic'), ['a.*']],
  ['inconclusive', ['amq.topic', 'a.#'], exchange('x', 'topic'), ['a', 'a.*', 'a.*.*']],
  ['inconclusive', ['amq.topic', 'a.*'], exchange('x', 'direct'), ['a.any']],
  ['inconclusive', ['amq.fanout', 'k'], exchange('x', 'direct'), ['k']],
  ['inconclusive', ['late', 'j'], exchange('x', 'direct'), ['k']],
  [
    'inconclusive',
    ['amq.direct', 'k'],
    exchange('x', 'headers'),
    [],
    binding('x', 'dead', '', { arguments: { a: 1 } }),
  ],
  [
    'inconclusive',
    ['amq.fanout', ''],
    exchange('x', 'direct', CATCHING),
    [],
    binding('x', 'amq.direct', 'b', toExchange),
  ],
])('the verdict is %s for dead letters that came by %j (%#)', (verdict, [source, key], dlx, keys, ...more) => {
  const bindings = [binding(source, 'q', key), ...keys.map((each) => binding('x', 'dead', each)), ...more];
  const file = {
    queues: [queue('q', to('x')), DEAD],
    exchanges: [dlx, LATE],
    bindings: [...bindings, binding('amq.fanout', 'dead')],
  };
  expect(audit(file).verdict).toBe(verdict);
  if (verdict === 'pass') return;
  const why = expect.stringContaining('waive "not-audited" for the queue');
  expect(audit(file).notJudged).toEqual([{ what: expect.stringContaining('The dead letters of q'), why }]);
  const waived = (name) => audit(file, { waivers: [{ finding: 'not-audited', name, reason: 'All have a route.' }] });
  expect([waived('q').verdict, waived('dead').verdict]).toEqual(['pass', 'inconclusive']);
});

test('one key of several with no route is enough to lose dead letters', () => {
  const bindings = [
    binding('amq.direct', 'q', 'a'),
    binding('amq.direct', 'q', 'b'),
    binding('amq.topic', 'dead', 'a'),
  ];
  const file = { queues: [queue('q', to('amq.topic')), DEAD], bindings };
  expect(found('dead-letter-nowhere', file)).toEqual(['q: amq.topic has no route for the key "b"']);
});

test('an upgrade lists its changes for each queue, and marks the findings that it brings', () => {
  const policies = [policy('ha', '', { 'ha-mode': 'all', 'message-ttl': 5 })];
  const result = audit(
    { policies, queues: [queue('c'), queue('q', QUORUM), queue('s', STREAM)] },
    { upgradeTo: '4.2.5' },
  );
  const changes = result.queues.map(({ upgrade }) => upgrade.map(({ id }) => id));
  expect(changes).toEqual([['mirroring', 'fsync', 'restart'], ['policy', 'delivery-limit'], []]);
  const brought = result.findings.filter(({ rabbitmq }) => rabbitmq === '4.2.5').map(({ id }) => id);
  expect(brought).toEqual(expect.arrayContaining(['mirroring-refused', 'unreplicated-queue', 'delivery-limit-drops']));
  expect(() => audit(SOUND, { rabbitmq: '4.2.5', upgradeTo: '4.1.3' })).toThrow(/no upgrade/);
});

test('a waiver silences its finding for its queues alone, and one that matches nothing is reported', () => {
  const queues = ['cache.a', 'cache.b', 'jobs'].map((name) => queue(name, {}, { durable: false }));
  const cache = { finding: 'non-durable-queue', name: 'cache.*', reason: 'refilled' };
  const elsewhere = { finding: 'non-durable-queue', vhost: 'v', reason: 'old' };
  expect(audit({ queues }, { waivers: [cache, elsewhere] })).toMatchObject({
    verdict: 'fail',
    findings: [{ subjects: [{ name: 'jobs' }] }],
    waived: [{ reason: 'refilled', subjects: [{ name: 'cache.a' }, { name: 'cache.b' }] }],
    unusedWaivers: [elsewhere],
  });
  expect(audit({ queues: queues.slice(0, 2) }, { waivers: [cache] }).verdict).toBe('pass');
});

test('the verdict fails at or above the chosen severity', () => {
  const verdicts = ['never', 'error', 'warning', 'info'].map((failOn) => audit(one(), { failOn }).verdict);
  expect(verdicts).toEqual(['pass', 'pass', 'fail', 'fail']);
});

const pageOf = (file, all) => auditPage(audit(file), { file: 'd.json', program: 'quorum-lab', all });
const PLAIN = { width: 120, colour: false };

test('5,000 queues take a screen or two, unless all are asked for', () => {
  const queues = Array.from({ length: 5000 }, (_, index) => queue(`q${index}`, to(`missing${index}`)));
  expect(toTerminal(pageOf({ queues }), PLAIN).split('\n').length).toBeLessThan(60);
  expect(toTerminal(pageOf({ queues }, true), PLAIN)).toContain(
    'q4999 at definitions.json:1: there is no exchange missing4999',
  );
});

test('with all, each queue is shown with what is in force on it', () => {
  const text = toTerminal(pageOf({ ...SOUND, policies: [policy('cap', '^q', { 'max-length': 5 })] }, true), PLAIN);
  expect(text.replace(/\s+/g, ' ')).toContain(
    'q: quorum by "x-queue-type", policy cap, at most 5 messages, overflow reject-publish, delivery limit 20, dead letters at-least-once to dead',
  );
});

test('a name stays text', () => {
  const page = pageOf({ queues: [queue('\x1b[2J<b>[x](y)|\nPASS')] });
  expect(toTerminal(page, PLAIN)).toContain('\\x1b[2J<b>[x](y)|\\u{a}PASS');
  expect(toMarkdown(page)).toContain('\\<b\\>\\[x\\](y)\\|');
});

test('settings as people write them stop no boot', () => {
  const conf = `vm_memory_high_watermark.relative = 0.6
    vm_memory_high_watermark.absolute = 1024MiB
    disk_free_limit.absolute = 2GB
    connection_max = infinity
    max_message_size = 134217728
    log.console = true
    cluster_partition_handling = pause_if_all_down
    cluster_partition_handling.pause_if_all_down.recover = autoheal
    cluster_partition_handling.pause_if_all_down.nodes.1 = rabbit@a`;
  expect(found('setting-stops-boot', SOUND, { conf })).toEqual([]);
});

test('dead letters that a shovel, a federation link or a temporary subscriber reads are no dead end', () => {
  const link = (component, value) => ({ parameters: [{ component, vhost: '/', name: 'out', value }] });
  const shovel = (uri, key) => link('shovel', { 'src-uri': uri, 'src-exchange': 'rest', 'src-exchange-key': key });
  const idsWith = ({ queues = [], ...more }) =>
    idsOf({
      queues: [queue('q', to('events', 'failed')), ...queues],
      exchanges: [
        exchange('events', 'topic', { arguments: { 'alternate-exchange': 'rest' } }),
        exchange('rest', 'topic'),
      ],
      ...more,
    }).filter((id) => /^(dead-letter-(nowhere|weaker)|not-audited)$/.test(id));
  expect(idsWith({})).toEqual(['dead-letter-nowhere']);
  expect(idsWith(shovel('amqp://', 'other'))).toEqual(['dead-letter-nowhere']);
  expect(idsWith(shovel('amqp:///elsewhere', '#'))).toEqual(['dead-letter-nowhere']);
  expect(idsWith(shovel('amqp://', '#'))).toEqual(['dead-letter-weaker']);
  expect(idsWith({ bindings: [binding('rest', 'amq.gen-a', '#')] })).toEqual(['dead-letter-weaker']);
  expect(idsWith(shovel('amqp://broker', '#'))).toEqual(['not-audited']);
  expect(idsWith(link('federation-upstream', { uri: 'amqp://', exchange: 'rest' }))).toEqual(['not-audited']);
  expect(idsWith({ queues: [queue('federation: rest -> far')] })).toEqual(['not-audited']);
});
