import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { idOf } from '../../../../../src/rabbitmq/resources.js';
import {
  audited,
  binding,
  exchange,
  fixture,
  operatorPolicy,
  policy,
  QUORUM,
  queue,
  STREAM,
} from '../../../definitions/definitions.js';
import { filesFor, filesOf, MIRRORED, migrationOf, rehearsalOf, SHOP } from './plans.js';

const reaudited = ({ files, hops }) =>
  audited(JSON.parse(files['definitions.json']), { conf: files['rabbitmq.conf'], rabbitmq: hops.at(-1) });
const titlesOf = (options) => migrationOf(SHOP, options).stages.map(({ title }) => title);

test('queues are sorted by what their applications must do', () => {
  const queues = [
    queue('plain'),
    queue('lazy', { 'x-queue-mode': 'lazy' }),
    queue('typed', { 'x-queue-type': 'classic' }),
    queue('transient', {}, { durable: false }),
    queue('priority', { 'x-max-priority': 5 }),
    queue('overflowing', { 'x-overflow': 'reject-publish-dlx' }),
    queue('expiring', { 'x-expires': 60_000 }),
    queue('exclusive', {}, { exclusive: true }),
    queue('fleeting', {}, { auto_delete: true }),
    queue('quorum', QUORUM),
    queue('stream', STREAM),
    queue('Single'),
    queue('celeryev.1', { 'x-expires': 86_400_000 }),
    queue('Located', { 'x-queue-master-locator': 'min-masters' }),
  ];
  const { sorted } = migrationOf({ queues, policies: [policy('ha', '^[a-z]', MIRRORED)] });
  expect(sorted.map(({ queue, group, moves }) => `${queue.name} ${group}${moves ? ' moves' : ''}`)).toEqual([
    'plain convert moves',
    ...['lazy', 'typed', 'transient'].map((name) => `${name} convert moves`),
    ...['priority', 'overflowing', 'expiring', 'exclusive', 'fleeting'].map((name) => `${name} change`),
    ...['quorum', 'stream', 'Single', 'celeryev.1'].map((name) => `${name} leave`),
    'Located change',
  ]);
  expect(sorted[1].arguments).toEqual(QUORUM);
});

test('the runbook stops at each series that cannot be skipped, and converts on 3.13', () => {
  const upgrades = (options) => titlesOf(options).filter((title) => /^(Upgrade|Move)/.test(title));
  const move = 'Move 2 queues of the vhost /';
  expect(upgrades({})).toEqual([move, 'Upgrade to 4.2', 'Upgrade to 4.3']);
  expect(upgrades({ rabbitmq: '3.12.14' })).toEqual(['Upgrade to 3.13', move, 'Upgrade to 4.2', 'Upgrade to 4.3']);
  expect(upgrades({ upgradeTo: '4.1.3' })).toEqual([move, 'Upgrade to 4.1.3']);
  expect(upgrades({ rabbitmq: '4.0.9' })).toEqual(['Upgrade to 4.2', 'Upgrade to 4.3']);
  expect(upgrades({ rabbitmq: '4.2.5' })).toEqual(['Upgrade to 4.3']);
});

test('clearing a policy does not put its queues under the one that it hid', () => {
  const policies = [policy('ha', '^orders', MIRRORED, { priority: 5 }), policy('ttl', '.*', { 'message-ttl': 1000 })];
  const { audit } = reaudited(migrationOf({ queues: [queue('orders'), queue('ticks')], policies }));
  expect(audit.queues).toMatchObject([
    { name: 'orders', type: 'quorum', messageTtlMs: null },
    { name: 'ticks', type: 'classic', messageTtlMs: 1000 },
  ]);
});

test('dead letters that reach no queue stay so, and the plan names that unless it is waived', () => {
  const file = { queues: [queue('orders', { 'x-dead-letter-exchange': 'dlx' })] };
  const { topology, unresolved } = migrationOf(file);
  expect(topology).toMatchObject({ queues: [{ name: 'orders' }], exchanges: [], bindings: [], policies: [] });
  expect(unresolved).toMatchObject([{ name: 'orders', reason: expect.stringMatching(/no exchange dlx.* Bind a/) }]);
  const waivers = [{ finding: 'dead-letter-nowhere', reason: 'on purpose' }];
  expect(migrationOf(file, { waivers }).unresolved).toEqual([]);
});

test('a dead-letter queue that the corrected definitions leave out is no dead end', () => {
  const orders = queue('orders', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'errors' });
  const file = { queues: [orders, queue('errors', {}, { durable: false })], policies: [policy('ha', '^o', MIRRORED)] };
  expect(migrationOf(file)).toMatchObject({ unresolved: [], sorted: [{ moves: true }, { moves: false }] });
});

test('the corrected settings lose what stops a boot, and keep shared non-durable queues working', () => {
  const conf = "classic_queue.default_version = 1\nheartbeat = 20\ncluster_name = 'a # b'\nmqtt.default_user = guest\n";
  const { files } = migrationOf({ queues: [queue('cache', {}, { durable: false })] }, { conf });
  expect(files['rabbitmq.conf'].split('\n').filter((line) => /^\w/.test(line))).toEqual([
    'heartbeat = 20',
    "cluster_name = 'a # b'",
    'max_message_size = 134217728',
    'mqtt.max_packet_size_authenticated = 134217728',
    'deprecated_features.permit.transient_nonexcl_queues = true',
  ]);
});

test("the runbook replaces neither settings that it has not seen nor the vhosts' descriptions", () => {
  expect(filesOf({ queues: [queue('orders')] }, { rabbitmq: '4.2.5' })['runbook.md']).not.toMatch(
    /install rabbitmq.conf/,
  );
  expect(filesOf(SHOP)['runbook.md']).not.toMatch(/import_definitions \S*definitions.json/);
  const transient = { queues: [queue('cache', {}, { durable: false })] };
  expect(filesOf(transient)['runbook.md']).toMatch(/Add the lines of rabbitmq.conf .* Do not replace/);
});

test('an internal exchange stays so, and a plugin that the upgrade needs is named by the runbook and the rehearsal', () => {
  const exchanges = [exchange('inner', 'topic', { internal: true }), exchange('later', 'x-delayed-message')];
  const files = filesOf({ queues: [queue('orders')], exchanges });
  expect(JSON.parse(files['definitions.json']).exchanges.map(({ internal }) => internal)).toEqual([true, false]);
  expect(files['runbook.md']).toMatch(/The plugin rabbitmq_delayed_message_exchange \(it is archived/);
  expect(rehearsalOf(files).runbook.foreign).toEqual([{ vhost: '/', name: 'later' }]);
});

test('no file of a plan holds a password, and the runbook says what was left out', () => {
  const secret = 'amqp://app:PLANTED@broker.invalid';
  const file = {
    ...SHOP,
    queues: [queue('orders', { 'x-api-key': 'PLANTED' })],
    users: [{ name: 'app', password_hash: 'PLANTED' }],
    parameters: [{ component: 'shovel', vhost: '/', name: 'out', value: { 'dest-uri': secret } }],
  };
  const conf = `default_pass = PLANTED\nssl_options.password = PLANTED\nmqtt.default_pass = PLANTED\nPLANTED = 1\ndefinitions.https.url = ${secret}`;
  const files = filesOf(file, { conf });
  expect(JSON.stringify(files)).not.toContain('PLANTED');
  expect(files['runbook.md']).toMatch(/1 shovel and 1 user, which could hold secrets/);
  expect(files['runbook.md']).toMatch(/put back by you: default_pass, ssl_options.password, definitions.https.url/);
});

test('the runbook names what it left out once, and no file that it was not given', () => {
  const bindings = ['a', 'b', 'c'].map((key) => binding('shop', 'missing', key));
  const runbook = filesOf({ ...SHOP, bindings })['runbook.md'];
  expect(runbook.match(/The binding .*/g)).toEqual([expect.stringMatching(/no queue missing\), 3 times\.$/)]);
  expect(runbook).not.toContain('The comments of');
  expect(filesOf(SHOP, { conf: 'heartbeat = 20' })['runbook.md']).toContain('The comments of rabbitmq.conf');
});

test('what only production needs does not reach the lab', () => {
  const [file, conf] = ['shop.json', 'shop.conf'].map((name) => readFileSync(fixture(name), 'utf8'));
  const shop = JSON.parse(file);
  expect(() => filesOf(shop, { conf })).toThrow(/the argument "token", which could be a secret/);
  const bindings = shop.bindings.filter((each) => !each.arguments?.token);
  expect(filesOf({ ...shop, bindings }, { conf })['scenario.yaml']).not.toMatch(/PLANTED|federation-|\.invalid/);
});

test('a plan is refused if it cannot know which queues are mirrored', () => {
  const file = { queues: [queue('orders')], policies: [policy('ha', '(?>orders)', MIRRORED)] };
  expect(() => migrationOf(file)).toThrow(/does not know which queues are mirrored/);
});

const QUEUES = ['a', 'b', 'c.d', '-e', "it's", 'f g', 'é', '$(h)', 'amq.i', 'unrouted.x', '```', 'w.pidbox', 'a.dlq'];
const EXCHANGES = ['x', 'y', 'amq.topic', ''];
const one = fc.constantFrom;
const some = (model) => fc.record(model, { requiredKeys: [] });
const vhost = one('/', '/', 'v w');
const shared = {
  'message-ttl': one(1000, 3_600_000, '5'),
  'max-length': one(5, 100_000),
  overflow: one('reject-publish', 'reject-publish-dlx'),
  'dead-letter-exchange': one(...EXCHANGES, 'missing', 'amq.none'),
  'dead-letter-routing-key': one(...QUEUES, 'nobody', ''),
  'queue-mode': one('lazy'),
  'queue-version': one(1, 2),
  'queue-master-locator': one('min-masters'),
  'delivery-limit': one(5),
  expires: one(1000, 86_400_000),
  'consumer-timeout': one(1000),
};
/** A few keys, so that most entries are ones that a broker takes. */
const few = (model) =>
  fc
    .tuple(fc.record(model), fc.subarray(Object.keys(model), { maxLength: 3 }))
    .map(([all, keys]) => keys.map((key) => [key, all[key]]));
const args = few({ ...shared, 'max-priority': one(3), 'queue-type': one('quorum', 'classic', 'stream') }).map((pairs) =>
  Object.fromEntries(pairs.map(([key, value]) => [`x-${key}`, value])),
);
const definition = fc
  .tuple(one(MIRRORED, MIRRORED, {}), few(shared))
  .map(([ha, pairs]) => ({ ...ha, ...Object.fromEntries(pairs) }));
const rarely = one(false, false, false, false, true);
const definitionFiles = fc.record({
  vhosts: fc.array(fc.record({ name: vhost, metadata: some({ default_queue_type: one('quorum', 'classic') }) }), {
    maxLength: 1,
  }),
  queues: fc.array(
    fc.record({
      vhost,
      name: one(...QUEUES),
      arguments: args,
      durable: one(true, true, true, 'true', false),
      auto_delete: rarely,
    }),
    { minLength: 1, maxLength: 10 },
  ),
  exchanges: fc.array(
    fc.record({
      vhost,
      name: one('x', 'y'),
      type: one('direct', 'topic', 'fanout', 'headers', 'x-delayed-message'),
      auto_delete: rarely,
    }),
    { maxLength: 3 },
  ),
  bindings: fc.array(
    fc.oneof(
      fc.tuple(one(...EXCHANGES), one(...QUEUES), one('a', '#', '#.a.#.b.#')).map((ends) => binding(...ends)),
      one(binding('x', 'y', '#', { destination_type: 'exchange' })),
    ),
    { maxLength: 6 },
  ),
  policies: fc.array(
    fc.record({
      ...{
        vhost,
        name: one('p', 'q', '-r'),
        pattern: one('', '^[a-c]', 'e', '('),
        definition,
        priority: one(-1, 0, 1),
      },
      'apply-to': one('all', 'queues', 'classic_queues', 'quorum_queues'),
    }),
    { maxLength: 4 },
  ),
  parameters: fc.subarray([operatorPolicy('cap', '.*', { ...MIRRORED, 'max-length': 50 })]),
});
const options = fc.record({
  upgradeTo: one('4.0', '4.2.5', '4.3', '4.3'),
  nodes: one(1, 3, 3, 5),
  conf: fc
    .subarray(
      [
        'classic_queue.default_version = 1',
        'mqtt.default_user = guest',
        'no_such_key = 1',
        'heartbeat = soon',
        'default_queue_type = quorum',
        'load_definitions = /etc/rabbitmq/definitions.json',
        'default_policies.operator.a.vhost_pattern = .*\ndefault_policies.operator.a.classic_queues.ha_mode = all',
      ],
      { maxLength: 3 },
    )
    .map((lines) => lines.join('\n') || undefined),
});

/** An import skips the queues whose names are reserved. */
const hasQueue = ({ queues }) => queues.some(({ name }) => !name.startsWith('amq.'));

test.for([15, 16, 17])(
  'corrected files audit with no error but dead ends, and keep each queue and its limits: seed %i',
  (seed) => {
    const seen = { errors: 0, moved: 0, kept: 0, all: 0 };
    fc.assert(
      fc.property(definitionFiles, options, (file, given) => {
        fc.pre(hasQueue(file));
        const migration = migrationOf(file, given);
        const { audit, broker } = reaudited(migration);
        expect(
          audit.findings.filter(({ id, severity }) => severity === 'error' && id !== 'dead-letter-nowhere'),
        ).toEqual([]);
        expect(migration.sorted).toHaveLength(migration.audited.broker.queues.size);
        for (const { queue: before, moves, arguments: args, group } of migration.sorted) {
          const after = broker.queues.get(idOf(before));
          seen.all++;
          if (!args) expect(before.autoDelete || before.name === 'w.pidbox' || group === 'change').toBe(true);
          else {
            const limits = ({ messageTtlMs, maxLength, deadLettering }) => [
              ...[messageTtlMs, maxLength],
              ...[deadLettering?.exchange, deadLettering?.routingKey],
            ];
            expect([after.type, ...limits(after)]).toEqual([moves ? 'quorum' : before.type, ...limits(before)]);
            seen.kept++;
            seen.moved += Number(moves);
          }
        }
        const { set, cleared } = migration.policyChanges;
        const keyOf = (each) => each.isOperator + idOf(each);
        const inForce = (policies) =>
          new Map(policies.map((each) => [keyOf(each), [each.pattern, each.applyTo, each.priority, each.definition]]));
        const reached = inForce([...migration.audited.broker.policies, ...set]);
        for (const each of cleared) reached.delete(keyOf(each));
        expect(reached).toEqual(inForce(broker.policies));
        seen.errors += Number(migration.audited.audit.verdict === 'fail');
      }),
      { seed, numRuns: Math.ceil(Number(process.env.PLAN_RUNS ?? 300) / 3) },
    );
    // Leaving everything out would pass too.
    expect(seen.kept / seen.all).toBeGreaterThan(0.25);
    expect(seen.moved).toBeGreaterThan(10);
    expect(seen.errors).toBeGreaterThan(66);
  },
);

// Each plan takes some 70 kB of YAML, written twice and read once, so that one test of them all would be long.
test.for([1, 2, 3, 4, 5, 6])('any runbook reads back as its commands, in a valid scenario: seed %i', (seed) => {
  fc.assert(
    fc.property(definitionFiles, options, (file, given) => {
      fc.pre(hasQueue(file));
      const migration = migrationOf(file, given);
      const { stages, sorted } = migration;
      fc.pre(sorted.some(({ queue }) => queue.refusal === undefined));
      const files = filesFor(migration);
      const { commands, runbook, yaml } = rehearsalOf(files);
      const tried = ({ parts }) =>
        parts.flatMap(({ wayBack }, index) => (wayBack ? [...parts.slice(0, index + 1), ...wayBack] : []));
      const written = stages
        .flatMap((stage) => [...tried(stage), ...stage.parts].flatMap(({ actions }) => actions))
        .flatMap(({ words }) =>
          words?.[0].startsWith('rabbitmq')
            ? [
                words.map((word) =>
                  word
                    .replace('/var/lib/rabbitmq-plan/', '')
                    .replace(/^(backup|boot)\.json$/, '/tmp/$&')
                    .replace(/^(move.erl|moves.json)$/, '/tmp/quorum-lab-$&'),
                ),
              ]
            : [],
        );
      expect(commands.slice(0, written.length)).toEqual(written);
      expect(runbook.flaws).toEqual([]);
      expect(yaml).toBe(files['scenario.yaml']);
    }),
    { seed, numRuns: Math.ceil(Number(process.env.PLAN_RUNS ?? 300) / 60) },
  );
});

test('a plan keeps no secret that is beside a variable, in a URL, under an odd name or deep in an argument', () => {
  const kept = ['default_pass = $(PASS)', 'ssl_options.keyfile = /tls/a.key', 'auth_http.user_path = https://a/b'];
  const conf = [
    ...kept,
    'ssl_options.password = PLANTED$(',
    'stomp.default_pass = $(A)PLANTED',
    'auth_http.vhost_path = https://a:PLANTED@$(HOST)/',
    'auth_http.topic_path = https://a/?code=PLANTED',
    'definitions.https.url = https://PLANTED@a/',
    'cluster_formation.aws.access_key_id = PLANTED',
    'auth_oauth2.signing_keys.a = PLANTED',
    'management.oauth_token_endpoint_params.a = PLANTED',
  ].join('\n');
  const routed = { 'x-dead-letter-exchange': 'amq.fanout', 'x-dead-letter-routing-key': 'token=abc' };
  const queues = [queue('orders', { ...routed, meta: { password: 'PLANTED' }, note: 'password=PLANTED' }), queue('b')];
  const files = filesOf({ ...SHOP, queues, bindings: [binding('amq.fanout', 'b')] }, { conf });
  expect(JSON.stringify(files)).not.toContain('PLANTED');
  expect(files['rabbitmq.conf'].split('\n')).toEqual(expect.arrayContaining(kept));
  expect(JSON.parse(files['definitions.json']).queues[0].arguments).toEqual({ ...routed, ...QUORUM });
  expect(files['runbook.md']).toContain('only its argument "meta"');
});

test('the runbook names the queues that could be mirrored ones from before a default type', () => {
  const runbookOf = (options) => filesOf(SHOP, options)['runbook.md'];
  expect(runbookOf({ conf: 'default_queue_type = quorum' })).toContain('matches them: orders and invoices.');
  expect(runbookOf()).not.toContain('only from a');
});

test('a plan for one node says why it moves no queue that a policy would mirror', () => {
  expect(filesOf(SHOP, { nodes: 1 })['runbook.md']).toMatch(/one node has none.* Queues: orders and invoices/);
});

test.each([
  ['three members', 3, {}, true],
  ['two nodes', 2, {}, false],
  ['a queue of two members', 3, { 'x-quorum-initial-group-size': 2 }, false],
])('a node is drained only if another can take its leaders: %s', (_, nodes, args, drains) => {
  const queues = [...SHOP.queues, queue('small', { ...QUORUM, ...args })];
  expect(filesOf({ ...SHOP, queues }, { nodes })['runbook.md'].includes('rabbitmq-upgrade drain')).toBe(drains);
});
