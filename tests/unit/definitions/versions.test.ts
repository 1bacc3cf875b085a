import { expect, test } from 'vitest';
import { audit, binding, policy, QUORUM, queue, STREAM } from './definitions.js';

const VERSIONS = '3.12.0 3.13.0 3.13.7 4.0 4.1.3 4.1.4 4.2.5 4.2.7 4.2 4.3.0 4.3.1 4.3.2 4.3.4 4.3.5 4.3'.split(' ');
const between = (first, last = '4.3') => VERSIONS.slice(VERSIONS.indexOf(first), VERSIONS.indexOf(last) + 1);
const refusing = (file, conf) =>
  VERSIONS.filter((rabbitmq) =>
    audit(file, { rabbitmq, conf }).findings.some(({ id }) => /-refused$|^setting-/.test(id)),
  );

test.each([
  ['max_connections = 10', [...between('3.12.0', '4.2.5'), '4.3.0']],
  ['max_channels_per_connection = 10', [...between('3.12.0', '4.2.5'), '4.3.0']],
  ['connection_max = 10', []],
  ['cluster_exchange_limit = 10', between('3.12.0', '4.1.3')],
  ['default_queue_type = quorum', ['3.12.0', '3.13.0']],
  ['amqp_client.ssl_options.cacerts.1 = a', between('3.12.0', '4.2.5')],
  ['ssl_options.cacerts.1 = a', between('4.2.5')],
  ['log.user.level = info', between('3.12.0', '4.3.4')],
  ['message_interceptors.incoming.set_header_timestamp.overwrite = true', []],
  ['quorum_queue.wal_max_entries = 10', between('3.12.0', '4.2')],
  ['cluster_partition_handling = pause_if_all_down', VERSIONS],
  ['max_message_size = 64MB', VERSIONS],
  ['consumer_timeout = 0', VERSIONS],
  ['raft.segment_max_entries = 65535', []],
  ['disk_free_limit.relative = 2', VERSIONS],
  ['channel_tx_message_max = 100', between('3.12.0', '4.3.5')],
])('the versions that do not boot with %s', (conf, versions) => {
  expect(refusing({ queues: [] }, conf)).toEqual(versions);
});

test.each([
  [{ 'x-queue-master-locator': 'min-masters' }, between('4.3.0')],
  [{ 'x-queue-leader-locator': 'min-masters', ...QUORUM }, between('3.12.0', '3.13.7')],
  [{ 'x-queue-version': 1 }, between('4.3.0')],
  [{ 'x-queue-mode': 'lazy' }, []],
  [{ 'x-queue-mode': 'idle' }, between('3.12.0', '4.2')],
  [{ 'x-consumer-timeout': 60_000 }, between('4.3.2')],
  [{ 'x-consumer-timeout': 60_000, ...QUORUM }, []],
  [{ 'x-consumer-disconnected-timeout': 1 }, between('4.3.0')],
  [{ 'x-consumer-disconnected-timeout': '1', ...QUORUM }, between('4.3.2')],
  [{ 'x-delayed-retry-min': 1, ...STREAM }, between('4.3.0')],
  [{ 'x-delayed-retry-min': 1, ...QUORUM }, []],
  [{ 'x-stream-filter-size-bytes': 32 }, ['4.2.7', '4.2', ...between('4.3.1')]],
  [{ 'x-stream-filter-size-bytes': 32, ...STREAM }, []],
  [{ 'x-stream-filter-size-bytes': 8, ...STREAM }, between('3.13.0')],
  [{ 'x-message-ttl': 315_360_000_001 }, VERSIONS],
])('the versions that refuse a queue with %j', (args, versions) => {
  expect(refusing({ queues: [queue('q', args)] })).toEqual(versions);
});

test.each([
  [{ 'queue-master-locator': 'min-masters' }, between('4.3.0')],
  [{ 'queue-master-locator': 'nearest' }, VERSIONS],
  [{ 'queue-version': 1 }, []],
  [{ 'delivery-limit': -1 }, between('3.12.0', '3.13.7')],
  [{ 'delayed-retry-type': 'all', 'delayed-retry-min': 1 }, between('3.12.0', '4.3.0')],
  [{ 'delayed-retry-type': 'all' }, VERSIONS],
  [{ 'delayed-retry-min': 2, 'delayed-retry-max': 1 }, VERSIONS],
])('the versions that refuse a policy with %j', (definition, versions) => {
  expect(refusing({ policies: [policy('p', '', definition)] })).toEqual(versions);
});

test('rabbitmq.conf can permit the master locator, and turn off a type of queue', () => {
  const file = { queues: [queue('q', { 'x-queue-master-locator': 'random' })] };
  expect(refusing(file, 'deprecated_features.permit.queue_master_locator = true')).toEqual(['3.12.0']);
  expect(audit(file, { conf: 'queue_types.classic.enabled = false' }).queues[0].refused).toMatch(/turns off/);
});

test('a pattern of over 1,024 bytes is refused from 4.2.8 and 4.3.2 on', () => {
  const withPattern = (pattern) => refusing({ policies: [policy('p', pattern, { expires: 1 })] });
  expect(withPattern('é'.repeat(512))).toEqual([]);
  expect(withPattern('é'.repeat(513))).toEqual(['4.2', ...between('4.3.2')]);
});

test('a third "#" is refused from 4.3.5 on, by a topic exchange alone', () => {
  const bound = (source, key) => refusing({ queues: [queue('q')], bindings: [binding(source, 'q', key)] });
  expect(bound('amq.topic', '#.a.#.b.#')).toEqual(['4.3.5', '4.3']);
  expect(bound('amq.topic', '#.a#.#')).toEqual([]);
  expect(bound('amq.direct', '#.#.#')).toEqual([]);
});

const at = { file: 'f', line: 1 };

test.each([
  ['a flag', { rabbitmq_version: '3.13.2' }, { rabbitmq: '4.1.3' }, '4.1.3'],
  [
    'an image',
    { rabbitmq_version: '3.13.2' },
    { reading: { deployment: { at, rabbitmq: { value: '4.2.5', at } } } },
    '4.2.5',
  ],
  ['an export', { rabbitmq_version: '3.13.2' }, {}, '3.13.2'],
  ['an old export, before an upgrade', { rabbit_version: '3.11.9' }, { upgradeTo: '4.3' }, '3.11.9'],
  ['nothing', {}, { rabbitmq: undefined }, '4.3'],
])('the version comes from %s', (source, file, options, version) => {
  const { rabbitmq, notes } = audit({ ...file, queues: [queue('q')] }, options);
  expect(rabbitmq).toBe(version);
  expect(notes.some((note) => note.includes(`${version} is assumed`))).toBe(source === 'nothing');
});
