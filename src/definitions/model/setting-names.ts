// The keys of rabbitmq.conf, in the schemas of the broker and its bundled plugins from 3.12 to 4.3.
import { distance } from 'fastest-levenshtein';

export const WHOLE_KEYS: readonly string[] = `
  anonymous_login_pass anonymous_login_user background_gc_enabled background_gc_target_interval channel_max
  channel_max_per_node channel_tx_message_max classic_queue.default_version cluster_exchange_limit
  cluster_keepalive_interval cluster_name cluster_partition_handling
  cluster_partition_handling.pause_if_all_down.recover cluster_queue_limit collect_statistics
  collect_statistics_interval connection_max consumer_disconnected_timeout consumer_max_per_channel consumer_timeout
  default_pass default_queue_type default_user default_vhost default_worker_pool_size delegate_count
  disk_free_limit.absolute disk_free_limit.relative erlang.K frame_max handshake_timeout heartbeat hipe_compile
  initial_frame_max link_max_per_session load_definitions loopback_users max_channels_per_connection max_connections
  max_message_size memory_monitor_interval message_store_shutdown_timeout mirroring_sync_batch_size
  mirroring_sync_max_throughput mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout motd_file
  net_ticktime password_hashing_module prevent_startup_if_node_was_reset proxy_protocol queue_index_embed_msgs_below
  queue_leader_locator queue_master_locator quorum_queue.commands_soft_limit quorum_queue.compress_mem_tables
  quorum_queue.compute_checksums quorum_queue.initial_cluster_size quorum_queue.max_append_entries_rpc_batch_size
  quorum_queue.property_equivalence.relaxed_checks_on_redeclaration quorum_queue.segment_compute_checksums
  quorum_queue.segment_max_entries quorum_queue.segment_max_size_bytes quorum_queue.snapshot_chunk_size
  quorum_queue.wal_compute_checksums quorum_queue.wal_max_batch_size quorum_queue.wal_max_entries
  quorum_queue.wal_max_size_bytes raft.adaptive_failure_detector.detection_threshold
  raft.adaptive_failure_detector.heartbeat_interval raft.adaptive_failure_detector.poll_interval
  raft.adaptive_failure_detector.scaling_factor raft.data_dir raft.segment_max_entries raft.snapshot_chunk_size
  raft.wal_hibernate_after raft.wal_max_batch_size raft.wal_max_entries raft.wal_max_size_bytes ranch_connection_max
  reverse_dns_lookups session_max_per_connection ssl_allow_poodle_attack ssl_cert_login_from ssl_cert_login_san_index
  ssl_cert_login_san_type ssl_handshake_timeout ssl_options tcp_listen_options total_memory_available_override_value
  vhost_max vhost_restart_strategy vm_memory_calculation_strategy vm_memory_high_watermark.absolute
  vm_memory_high_watermark.relative vm_memory_high_watermark_paging_ratio`
  .trim()
  .split(/\s+/);

/** Any key under one of these is taken to be known. */
export const FAMILIES: readonly string[] = `
  amqp10_client amqp1_0 amqp_client auth_backends auth_cache auth_http auth_ldap auth_mechanisms auth_oauth2 aws
  channel_interceptor cluster_formation cluster_partition_handling.pause_if_all_down.nodes cluster_tags
  credential_validator credentials_obfuscation default_limits default_permissions default_policies default_user_tags
  default_users definitions deprecated_features distribution event_exchange exchange_types federation http_dispatch
  listeners log loopback_users management management_agent message_interceptors metadata_store mqtt node_tags
  num_acceptors product prometheus queue_types quorum_queue.continuous_membership_reconciliation runtime_parameters
  shovel socket_writer ssl_options stomp stream sysmon_handler tcp_listen_options tracing trust_store web_mqtt
  web_stomp`
  .trim()
  .split(/\s+/);

export function isClose(a: string, b: string): boolean {
  return distance(a, b) <= Math.max(2, a.length / 5);
}

/** The key looks like a misspelling of a known one. */
export function isNearlyKnown(key: string): boolean {
  return key.length <= 100 && WHOLE_KEYS.some((each) => isClose(key, each));
}

const LOG_CATEGORIES = 'channel|connection|federation|mirroring|queue|ra|upgrade|user';
const ROTATION = 'rotation\\.(compress|count|date|size)';
const FORMATTER = 'formatter(\\..+)?';
/** The schema lists each key under `log.`, so a near miss there stops a boot as any other does. */
const LOG_KEY = new RegExp(
  `^log\\.(${[
    'dir|error_logger_format_depth|summarize_process_state',
    `(${LOG_CATEGORIES})\\.(file|level|${ROTATION})`,
    `default\\.(level|${ROTATION})`,
    `file(\\.(level|${ROTATION}|${FORMATTER}))?`,
    `console(\\.(level|stdio|use_colors|color_esc_seqs\\.\\w+|${FORMATTER}))?`,
    `exchange(\\.(level|${FORMATTER}))?`,
    'journald(\\.(fields|level))?',
    `syslog(\\.(facility|host|identity|ip|level|multiline_mode|port|protocol|transport|ssl_options\\..+|${FORMATTER}))?`,
  ].join('|')})$`,
);

export function isKnown(key: string): boolean {
  if (key.startsWith('log.')) return LOG_KEY.test(key);
  return WHOLE_KEYS.includes(key) || FAMILIES.some((family) => key.startsWith(`${family}.`));
}
