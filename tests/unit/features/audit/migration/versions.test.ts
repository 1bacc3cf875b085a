import { expect, test } from 'vitest';
import { renderRunbook } from '../../../../../src/features/audit/report/runbook.js';
import { found, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, migrationOf, rehearsalOf, SHOP } from './plans.js';

const AMQP = { plugins: ['rabbitmq_amqp1_0'], reading: { plugins: [{ name: 'rabbitmq_amqp1_0' }] } };
const ON_QUORUM = { queues: [queue('orders', QUORUM)] };
const runbookOf = (file, options) => renderRunbook(migrationOf(file, options));
const titlesOf = (file, options) => migrationOf(file, options).stages.map(({ title }) => title);
const section = (text, heading) => text.split(/^#+ /m).find((each) => each.startsWith(heading)) ?? '';

test('each change is named before the first version on the way that has it', () => {
  const text = runbookOf(SHOP);
  const [early, late] = ['4.2', '4.3'].map((to) => section(text, `Before the upgrade to ${to}`));
  for (const word of ['16 MiB', 'x-death', '20 times', 'amqplib before 0.10.7']) {
    expect(early).toContain(word);
    expect(late).not.toContain(word);
  }
  expect(late).toMatch(/Celery.*\n(.*\n)*.*\/amq\/queue/);
  expect(runbookOf(ON_QUORUM, { rabbitmq: '4.2.5' })).not.toMatch(/amqplib|x-death|16 MiB/);
});

test('a change is left out only where the files rule it out', () => {
  expect(runbookOf(SHOP)).toContain('MQTT packet');
  expect(runbookOf(SHOP, { plugins: ['rabbitmq_web_mqtt'] })).toContain('mqtt.default_user');
  expect(runbookOf(SHOP, { plugins: [], conf: 'max_message_size = 134217728' })).not.toMatch(
    /MQTT|16 MiB|\/amq\/queue/,
  );
  expect(runbookOf(ON_QUORUM, { rabbitmq: '4.2.5', plugins: [] })).toContain('/amq/queue');
});

test('a cluster with the AMQP 1.0 plugin restarts between the flags of 4.0 and 4.3, and keeps its old addresses', () => {
  expect(titlesOf(ON_QUORUM, AMQP).join()).toContain(
    'flags of 4.2,Restart each node,Copy the data before 4.3,Upgrade to 4.3',
  );
  const files = filesOf(ON_QUORUM, AMQP);
  expect(files['rabbitmq.conf']).toContain('deprecated_features.permit.amqp_address_v1 = true');
  const { runbook } = rehearsalOf(files);
  const { first, last } = runbook.stages.find(({ title }) => title.endsWith('Restart each node'));
  const turns = runbook.steps
    .slice(first - 1, last)
    .flatMap(({ restart, recreate }) => restart ?? recreate?.node ?? []);
  expect(turns).toEqual(['n1', 'n2', 'n3']);
  expect(runbook.flaws).toEqual([]);
  expect(found('upgrade-needs-change', ON_QUORUM, { ...AMQP, upgradeTo: '4.3' })).toEqual([
    expect.stringMatching(/^rabbitmq_amqp1_0: Restart each node .*amqp_address_v1 = true/),
  ]);
  for (const options of [{ plugins: [] }, { ...AMQP, rabbitmq: '4.1.3' }, { ...AMQP, upgradeTo: '4.2' }])
    expect(titlesOf(ON_QUORUM, options)).not.toContain('Restart each node');
});

test('where no file names the plugins, the first stage checks for that one', () => {
  const check = '# until no line is: rabbitmq_amqp1_0';
  expect(section(runbookOf(ON_QUORUM), 'Stage 1')).toContain(check);
  expect(runbookOf(ON_QUORUM, { plugins: [] })).not.toContain(check);
});

test('from 4.2, a new permit is in effect on every node before the first runs 4.3', () => {
  const file = { queues: [...ON_QUORUM.queues, queue('cache', {}, { durable: false })] };
  const text = runbookOf(file, { rabbitmq: '4.2.5' });
  expect(text).toMatch(/install rabbitmq.conf[\s\S]*restart node 3[\s\S]*upgrade node 1 to 4.3/);
  expect(text).toContain('latest 4.2 release, which is 4.2.10 or later');
  expect(titlesOf(file)).not.toContain('Restart each node');
});

test('the plan removes a frame_max with which no client could connect', () => {
  const confOf = (conf) => migrationOf(ON_QUORUM, { conf }).files['rabbitmq.conf'];
  expect(confOf('frame_max = 4096')).not.toMatch(/^frame_max/m);
  expect(confOf('frame_max = 8192')).toMatch(/^frame_max = 8192/m);
});

test('the pause of the switch to Khepri comes before the command that causes it', () => {
  const warned = /broker pauses[^#]*enable_feature_flag all/;
  expect(
    runbookOf(SHOP)
      .split(/^## /m)
      .filter((each) => warned.test(each)),
  ).toEqual([expect.stringMatching(/^Stage \d+: Enable the feature flags of 4.2/)]);
  expect(runbookOf(ON_QUORUM, { rabbitmq: '4.2.5' })).toMatch(warned);
  expect(runbookOf(SHOP, { upgradeTo: '4.1' })).not.toContain('broker pauses');
});

test('the pauses name the queues that go down with a node', () => {
  const file = { ...SHOP, queues: [...SHOP.queues, queue('local')] };
  expect(section(runbookOf(file), 'When clients must wait')).toMatch(/A classic queue is down.* for local\./);
  expect(section(runbookOf(file), 'When clients must wait')).toMatch(/all nodes are stopped in stages \d+ and \d+/);
  expect(section(runbookOf(file), 'When clients must wait')).not.toContain('two members');
  expect(section(runbookOf(file, { nodes: 2 }), 'When clients must wait')).toContain('orders, invoices and ledger');
});

test.each([
  [{}, /Nothing in the files speaks against/],
  [{ nodes: 2 }, /serve this cluster better.*With 2 nodes/],
  [{ rabbitmq: '3.12.14' }, /serve this cluster better.*3 rolling upgrades/],
])('the advice on a blue-green move follows from the files: %j', (options, advice) => {
  expect(section(runbookOf(SHOP, options), 'Would a blue-green')).toMatch(advice);
});

test('the runbook names the delay queues whose messages are lost if they fall due in a pause', () => {
  const delay = { 'x-message-ttl': 5000, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'orders' };
  const insisting = { ...QUORUM, 'x-overflow': 'reject-publish', 'x-dead-letter-strategy': 'at-least-once' };
  const queues = [...ON_QUORUM.queues, queue('retry', delay), queue('safe', { ...delay, ...insisting })];
  expect(runbookOf({ queues })).toContain('let them run empty: retry.');
});
