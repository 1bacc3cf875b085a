// What is known of rabbitmq.conf, from the schemas of the broker and its bundled plugins.

import type { Conf, Setting } from '../../base/conf.js';
import type { Place } from '../../base/place.js';
import { redactor } from '../../base/secrets/hide.js';
import { importsAtBoot } from '../../rabbitmq/boot-import.js';
import { BREAKING, type BreakingChange, permitKey } from '../../rabbitmq/breaking.js';
import { isFrom, LEAST_FRAME } from '../../rabbitmq/versions.js';
import type { WrittenPolicy } from '../read/definitions.js';
import { absenceOf } from './setting-history.js';

export function sectionOf(key: string): string {
  return key.split('.')[0] ?? '';
}

type Values = readonly [pattern: Pick<RegExp, 'test'>, wanted: string];

function upTo(highest: number): Values {
  return [
    { test: (value) => POSITIVE[0].test(value) && Number(value) <= highest },
    `a whole number from 1 to ${highest}`,
  ];
}

const WHOLE: Values = [/^\d{1,15}$/, 'a whole number'];
const POSITIVE: Values = [/^0*[1-9]\d{0,14}$/, 'a whole number from 1'];
const FLAG: Values = [/^(true|false)$/, 'true or false'];
const SIZE: Values = [/^\d{1,15}([KMG]i?B?|[kmg]b)?$/, 'a size such as 4096 or 64MB'];

/** The settings that bear on what a fault does. Their values are words and numbers, so they can hold no secret. */
export const BEARING = new Map<string, Values>([
  [
    'cluster_partition_handling',
    [/^(ignore|autoheal|pause_minority|pause_if_all_down)$/, 'ignore, autoheal, pause_minority or pause_if_all_down'],
  ],
  ['classic_queue.default_version', POSITIVE],
  ['cluster_keepalive_interval', WHOLE],
  ['consumer_disconnected_timeout', POSITIVE],
  ['consumer_timeout', POSITIVE],
  ['deprecated_features.permit.queue_master_locator', FLAG],
  ['deprecated_features.permit.transient_nonexcl_queues', FLAG],
  ['heartbeat', WHOLE],
  ['mnesia_table_loading_retry_limit', WHOLE],
  ['mnesia_table_loading_retry_timeout', WHOLE],
  ['net_ticktime', POSITIVE],
  ['queue_index_embed_msgs_below', SIZE],
  ['quorum_queue.compute_checksums', FLAG],
  ['quorum_queue.initial_cluster_size', POSITIVE],
  ['quorum_queue.property_equivalence.relaxed_checks_on_redeclaration', FLAG],
  ['quorum_queue.segment_compute_checksums', FLAG],
  ['quorum_queue.segment_max_entries', upTo(65_535)],
  ['quorum_queue.wal_compute_checksums', FLAG],
  ['quorum_queue.wal_max_batch_size', POSITIVE],
  ['quorum_queue.wal_max_entries', POSITIVE],
  ['quorum_queue.wal_max_size_bytes', POSITIVE],
  ['raft.adaptive_failure_detector.poll_interval', POSITIVE],
  ['raft.segment_max_entries', upTo(65_535)],
  ['raft.wal_max_batch_size', POSITIVE],
  ['raft.wal_max_entries', POSITIVE],
  ['raft.wal_max_size_bytes', POSITIVE],
  ['vhost_restart_strategy', [/^(stop_node|continue|transient|persistent)$/, 'stop_node or continue']],
]);

const FRACTION: Values = [/^\d+\.\d+$/, 'a number such as 0.6 or 2.0, with a point'];
const AMOUNT: Values = [/^\d+([kmgtp]i?b?)?$/i, 'a size such as 2GB or 1500MB, with no space or point'];
const LIMIT: Values = [/^(\d+|infinity)$/, 'a whole number, or infinity'];

/** Other settings that are often set, whose values are checked, and which a rehearsal leaves out. */
const CHECKED = new Map<string, Values>([
  ['channel_max', WHOLE],
  ['channel_max_per_node', LIMIT],
  ['cluster_exchange_limit', LIMIT],
  ['cluster_formation.target_cluster_size_hint', POSITIVE],
  ['cluster_partition_handling.pause_if_all_down.recover', [/^(ignore|autoheal)$/, 'ignore or autoheal']],
  ['cluster_queue_limit', LIMIT],
  ['collect_statistics', [/^(none|coarse|fine)$/, 'none, coarse or fine']],
  ['collect_statistics_interval', WHOLE],
  ['connection_max', LIMIT],
  ['consumer_max_per_channel', LIMIT],
  ['deprecated_features.permit.queue_master_locator', FLAG],
  ['disk_free_limit.absolute', AMOUNT],
  ['disk_free_limit.relative', FRACTION],
  ['frame_max', SIZE],
  ['log.console', FLAG],
  ['max_channels_per_connection', WHOLE],
  ['max_connections', LIMIT],
  ['max_message_size', upTo(2 ** 29)],
  ['proxy_protocol', FLAG],
  ['vm_memory_calculation_strategy', [/^(rss|erlang|allocated|legacy)$/, 'rss, erlang, allocated or legacy']],
  ['vm_memory_high_watermark.absolute', AMOUNT],
  ['vm_memory_high_watermark.relative', FRACTION],
]);

/** The broker fills this in from its environment at boot. */
export function isSubstituted({ value }: Setting): boolean {
  return value.includes('$(');
}

/** Why this version would not boot with the setting. */
export function bootProblem(key: string, setting: Setting, version: string, conf: Conf): string | undefined {
  const absence = absenceOf(key, version);
  if (absence) return absence;
  if (key === 'classic_queue.default_version' && setting.value === '1' && isFrom(version, '4.0'))
    return 'version 1 of classic queues was removed in RabbitMQ 4.0';
  if (key === 'cluster_partition_handling' && setting.value === 'pause_if_all_down') {
    const { settings, includes } = conf;
    const under = `${key}.pause_if_all_down`;
    const hasNodes = [...settings.keys()].some((each) => each.startsWith(`${under}.nodes.`));
    if (includes.length === 0 && !(hasNodes && settings.has(`${under}.recover`)))
      return `it needs ${under}.nodes.NAME and ${under}.recover`;
  }
  // Before 3.13 the schema takes any text for these sizes.
  if (CHECKED.get(key) === AMOUNT && !isFrom(version, '3.13')) return undefined;
  const [pattern, wanted] = BEARING.get(key) ?? CHECKED.get(key) ?? [];
  return pattern && !pattern.test(setting.value) && !isSubstituted(setting) ? `it takes ${wanted}` : undefined;
}

/** Whether the setting can change what the audit says of a queue. */
export function isDeciding(key: string): boolean {
  return /^(default_queue_type$|default_policies\.|quorum_queue\.|deprecated_features\.|cluster_partition_handling$)/.test(
    key,
  );
}

export function settingOf({ settings }: Conf, key: string): string | undefined {
  const setting = settings.get(key);
  return setting && !isSubstituted(setting) ? setting.value : undefined;
}

/** Why no AMQP 0-9-1 client could connect to this version with the setting. A `frame_max` of 0 is no limit. */
export function connectProblem(key: string, { value }: Setting, version: string): string | undefined {
  const [, count, unit] = /^(\d+)(ki?b?)?$/i.exec(value) ?? [];
  const bytes = Number(count) * (unit ? 1024 : 1);
  return key === 'frame_max' && bytes > 0 && bytes < LEAST_FRAME.bytes && isFrom(version, LEAST_FRAME.since)
    ? `from ${LEAST_FRAME.since} on, no AMQP 0-9-1 client can connect while it is under ${LEAST_FRAME.bytes}`
    : undefined;
}

/** What a use of this deprecated feature needs, if the broker denies it. */
export function denialOf(feature: string, version: string, conf: Conf): string | undefined {
  const key = permitKey(feature);
  const denial = Object.values<BreakingChange>(BREAKING).find((change) => change.feature === feature);
  const byDefault = !(denial && isFrom(version, denial.since));
  return (settingOf(conf, key) ?? String(byDefault)) === 'true' ? undefined : `needs "${key} = true"`;
}

/** The size of the cluster, if peer discovery gives it away. */
export function nodesIn({ settings }: Conf): { readonly value: number; readonly at: Place } | undefined {
  const peers = [...settings].filter(([key]) => key.startsWith('cluster_formation.classic_config.nodes.'));
  const setting = peers[0]?.[1] ?? settings.get('cluster_formation.target_cluster_size_hint');
  const value = peers.length || Number(setting?.value);
  return setting && Number.isInteger(value) && value > 0
    ? { value, at: { file: setting.file, line: setting.line } }
    : undefined;
}

export function bootImportOf({ settings }: Conf): [key: string, source: Setting] | undefined {
  return [...settings].find(([each]) => importsAtBoot(each));
}

/** The operator policies that `default_policies` gives each new vhost, with a pattern of vhosts as their vhost. */
export function defaultPolicies({ settings }: Conf): WrittenPolicy[] {
  const redact = redactor();
  const byName = new Map<string, Record<string, string>>();
  const places = new Map<string, Place>();
  for (const [key, { value, file, line }] of settings) {
    const [, name, field] = /^default_policies\.operator\.([^.]+)\.(?:classic_queues\.)?(\w+)$/.exec(key) ?? [];
    if (!name || !field) continue;
    byName.set(name, { ...byName.get(name), [field]: redact(value) });
    if (!places.has(name)) places.set(name, { file, line });
  }
  return [...byName].map(([name, { vhost_pattern = '', queue_pattern = '.*', apply_to = 'all', ...fields }]) => ({
    vhost: vhost_pattern,
    name,
    isOperator: true,
    pattern: queue_pattern,
    applyTo: apply_to,
    priority: 0,
    at: places.get(name),
    definition: Object.fromEntries(
      Object.entries(fields).map(([field, value]) => [field.replaceAll('_', '-'), amountIn(value) ?? value]),
    ),
  }));
}

const UNITS = new Map(
  Object.entries({ '': 1, ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5, kb: 2 ** 10, mb: 2 ** 20, gb: 2 ** 30 }),
);

/** A number, a duration such as `1h30m` in milliseconds, or a size such as `1MB` in bytes. */
function amountIn(value: string): number | undefined {
  const parts = [...value.toLowerCase().matchAll(/(-?\d+)([a-z]*)/gy)];
  const sum = parts.reduce((all, [, count, unit = '']) => all + Number(count) * (UNITS.get(unit) ?? Number.NaN), 0);
  return parts.length === 0 || Number.isNaN(sum) ? undefined : sum;
}
