// When each key of rabbitmq.conf came and went, by the schemas of every release of the broker from 3.12.0 to 4.3.
import { firstFor, hasChange, type Since } from '../../rabbitmq/changes.js';

/** Keys, parted by spaces. `*` is one word or a part of one, `**` is any number of words, and `(a|b)` is either. */
function keys(written: string): RegExp {
  const each = written
    .trim()
    .replace(/\*\*|[*.]|\s+/g, (sign) => ({ '**': '.*', '*': '[^.]*', '.': '\\.' })[sign] ?? '|');
  return new RegExp(`^(?:${each})$`);
}

/** The first row that has a key decides, so the narrower rows come before the wider. */
const ADDED: readonly (readonly [Since, RegExp])[] = [
  [
    ['4.3.6'],
    keys(`channel_interceptor.** channel_tx_message_max credentials_obfuscation.* listeners.startup_delay
      mqtt.retained_message_store.max_(messages|size_bytes)`),
  ],
  [
    ['4.3.5'],
    keys(`log.user.** management.credential_encryption_secret shovel.delete_after_duration_floor
      stream.(initial_frame_max|max_uncompressed_sub_entry_batch_size)`),
  ],
  [['4.3.3'], keys('management.(definitions.require_json_extension|http.hide_allow_header)')],
  [
    ['4.3'],
    keys(`auth_http.authorization_failure_disclosure consumer_disconnected_timeout http_dispatch.access_log_dir
      metadata_store.khepri.snapshot_interval quorum_queue.(wal|segment|snapshot|compress|max_append)_*
      stream.read_ahead_limit`),
  ],
  [
    ['4.2.9', '4.3.3'],
    keys(`auth_oauth2.require_exp auth_oauth2.resource_servers.*.(require_exp|verify_aud)
      management.headers.referrer_policy stream.max_super_stream_partitions web_(mqtt|stomp).hsts.policy`),
  ],
  [
    ['4.2.7', '4.3.1'],
    keys(`max_connections max_channels_per_connection (management|prometheus).(ssl|tcp).max_connections
      (mqtt|stream).max_connections (auth_http|auth_ldap|trust_store).ssl_options.ciphers.*`),
  ],
  [['4.2.6'], keys('amqp(10)?_client.** stomp.max_frame_size_unauthenticated web_(mqtt|stomp).allow_origins**')],
  [['4.2.5'], keys('raft.adaptive_failure_detector.(detection_threshold|heartbeat_interval|scaling_factor)')],
  [['4.2.4'], keys('cluster_formation.aws.(ec2_instance_states|hostname_path).* trust_store.https_request_timeout')],
  [['4.2.3'], keys('federation.(exchanges|queues).shutdown.* ssl_options.crl_sources.**')],
  [['4.2.2'], keys('default_policies.operator.*.apply_to stream.data_dir')],
  [['4.2.1'], keys('auth_ldap.queries.*')],
  [['4.1.8', '4.2.3'], keys('federation.(exchanges|queues).connection_close_timeout mqtt.disconnect_on_unauthorized')],
  [['4.1.8'], keys('federation.shutdown.*')],
  [['4.1.7', '4.2.2'], keys('stream.replication.address_family')],
  [['3.12'], keys('message_interceptors.incoming.*.overwrite')],
  [
    ['4.2'],
    keys(`log.(error_logger_format_depth|summarize_process_state) (mqtt.)?message_interceptors.** queue_types.**
      shovel.(local.max_credit|operating_mode) stream.read_ahead`),
  ],
  [['4.1.4'], keys('cluster_exchange_limit exchange_types.**')],
  [['4.1.2'], keys('prevent_startup_if_node_was_reset')],
  [
    ['4.1'],
    keys(`auth_oauth2.(oauth_providers.*.)?discovery_endpoint_** auth_oauth2.jwks_uri
      auth_oauth2.(resource_servers.*.)?scope_aliases.** cluster_formation.k8s.(ordinal_start|seed_node)
      event_exchange.protocol management.(oauth_resource_servers.*.)?oauth_(authorization|token)_endpoint_params.*
      quorum_queue.(commands_soft_limit|initial_cluster_size)`),
  ],
  [['4.0.9'], keys('management.require_auth_for_api_reference')],
  [['4.0.8'], keys('http_dispatch.** management.delegate_count')],
  [['4.0.6'], keys('cluster_formation.registration.enabled')],
  [['4.0.4'], keys('(cluster|node)_tags.**')],
  [
    ['4.0'],
    keys(`anonymous_login_(user|pass) auth_oauth2.oauth_providers.*.(algorithms.*|default_key|signing_keys.*)
      auth_oauth2.resource_servers.*.preferred_username_claims.* link_max_per_session session_max_per_connection
      mqtt.ssl_cert_(client_id_from|login_san_index|login_san_type) shovel.topology.predeclared`),
  ],
  [['3.13.6'], keys('stream.replication.port_range.*')],
  [['3.13.5'], keys('cluster_formation.consul.svc_id')],
  [
    ['3.13.4'],
    keys(`auth_http.ssl_options** auth_oauth2.(oauth_providers.*.)?(authorization|end_session)_endpoint tracing.*`),
  ],
  [['3.13.3'], keys('cluster_queue_limit')],
  [['3.13.2'], keys('auth_oauth2.https.verify cluster_formation.k8s.tls.*')],
  [
    ['3.13'],
    keys(`auth_oauth2.(default_oauth_provider|issuer|token_endpoint|oauth_providers.**|resource_servers.**)
      cluster_formation.aws.hostname_path deprecated_features.** management.oauth_disable_basic_auth
      management.oauth_resource_servers.** metadata_store.** mqtt.max_packet_size_*
      mqtt.(max_session_expiry_interval_seconds|topic_alias_maximum) quorum_queue.continuous_membership_reconciliation.*`),
  ],
  [['3.12.14', '3.13.3'], keys('default_queue_type')],
  [['3.12.14', '3.13.1'], keys('consumer_max_per_channel')],
  [['3.12.13'], keys('channel_max_per_node')],
  [['3.12.7'], keys('default_policies.operator.*.classic_queues.queue_version management.http.max_body_size')],
  [['3.12.4'], keys('management.restrictions.quorum_queue_replica_operations.disabled')],
  [['3.12.2'], keys('prometheus.authentication.enabled stomp.max_frame_size web_(mqtt|stomp).use_file_handle_cache')],
];

const REMOVED: readonly (readonly [Since, RegExp])[] = [
  [['4.0'], keys('amqp1_0.** mqtt.default_(user|pass) cluster_formation.randomized_startup_delay_range.*')],
  [['4.1'], keys('cluster_formation.etcd.ssl_options.(dh|dhfile|fail_if_no_peer_cert)')],
  [
    ['4.2'],
    keys(`((auth_http|auth_ldap|cluster_formation.*|log.syslog|trust_store).)?ssl_options.cacerts.*
      (definitions.tls|management.listener.ssl_opts).cacerts.* federation.shutdown.*`),
  ],
];

/** Why this version lacks a key that another has. */
export function absenceOf(key: string, version: string): string | undefined {
  const [removed] = REMOVED.find(([since, keys]) => keys.test(key) && hasChange(version, since)) ?? [];
  if (removed) return `it was removed in RabbitMQ ${firstFor(version, removed)}`;
  const [added] = ADDED.find(([, keys]) => keys.test(key)) ?? [];
  return added && !hasChange(version, added) ? `it is unknown before RabbitMQ ${firstFor(version, added)}` : undefined;
}
