// The settings of rabbitmq.conf that a rehearsal does not have, and that could change its answer. The lists say which
// cannot, so a setting that nobody has thought about is in doubt.
import type { Conf, Setting } from '../../../base/conf.js';
import type { Audited } from '../../../definitions/audit.js';
import { configOf } from '../../../definitions/config.js';
import { Dropped } from '../../../definitions/dropped.js';
import { isKnown } from '../../../definitions/model/setting-names.js';

/** Each is a key, or begins one. */
function keys(written: string): RegExp {
  return new RegExp(`^(${written.trim().replaceAll('.', '\\.').split(/\s+/).join('|')})(\\.|$)`);
}

/** They act alike on each type of queue and each version, or the plan has a step, a check or a decision for them. */
const HARMLESS = keys(`
  amqp(10)?_client amqp1_0 anonymous_login_\\w+ auth_\\w+ aws background_gc_\\w+ channel_\\w+ classic_queue
  cluster_formation cluster_name cluster_tags collect_statistics\\w* connection_max consumer_max_per_channel
  credential_validator credentials_obfuscation default_(limits|pass|permissions|policies|queue_type|user|users|user_tags|vhost)
  default_worker_pool_size definitions delegate_count deprecated_features disk_free_limit distribution erlang event_exchange
  frame_max handshake_timeout hipe_compile http_dispatch initial_frame_max link_max_per_session listeners
  load_definitions log loopback_users management management_agent max_(channels_per_connection|connections|message_size)
  memory_monitor_interval message_store_shutdown_timeout mirroring_sync_\\w+ motd_file mqtt node_tags
  num_acceptors password_hashing_module product prometheus proxy_protocol queue_(leader|master)_locator ranch_connection_max
  reverse_dns_lookups session_max_per_connection socket_writer ssl_\\w+ stomp stream sysmon_handler tcp_listen_options
  total_memory_available_override_value tracing trust_store vm_memory_\\w+ web_mqtt web_stomp`);

/** They bear on quorum queues, or on the room for the holding queues. */
const ONLY_FOR_MOVES = keys('cluster_(exchange|queue)_limit queue_types quorum_queue raft vhost_max');

/** Exceptions to the lists: a RAM node, a peer that is forgotten while it is down, and data that no copy takes. */
const HARMFUL =
  /^(cluster_formation\.(node_type = ram|node_cleanup\.only_log_warning = false)$|(raft|stream)\.data_dir =)/;

/** Without them, a client logs in as someone else or not at all, or a certificate is no longer trusted. */
const NEEDED = /^((amqp1_0|mqtt)\.default_(user|vhost)|.*\.cacerts\..*)$/;

type Entry = readonly [key: string, setting: Setting];

export function settingsNotRehearsed(audited: Audited, hasMoves: boolean): Entry[] {
  const applied = configOf({ ...audited, upgraded: undefined }, new Dropped());
  return [...audited.broker.conf.settings].filter(
    ([key, { value }]) =>
      HARMFUL.test(`${key} = ${value}`) ||
      (isKnown(key) && !(key in applied) && !HARMLESS.test(key) && (hasMoves || !ONLY_FOR_MOVES.test(key))),
  );
}

/** Those that the plan takes out although something may depend on them. */
export function settingsLost({ settings }: Conf, removed: ReadonlySet<string>): Entry[] {
  return [...settings].filter(([key]) => removed.has(key) && (NEEDED.test(key) || !isKnown(key)));
}
