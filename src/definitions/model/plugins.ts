// The plugins that come with the broker, by plugins.mk from 3.12 to 4.3.

const BUNDLED = new Set(
  `amqp1_0 auth_backend_cache auth_backend_http auth_backend_internal_loopback auth_backend_ldap auth_backend_oauth2
  auth_mechanism_ssl aws consistent_hash_exchange event_exchange exchange_federation federation federation_common
  federation_management federation_prometheus jms_topic_exchange management management_agent mqtt peer_discovery_aws
  peer_discovery_common peer_discovery_consul peer_discovery_etcd peer_discovery_k8s prometheus queue_federation
  random_exchange recent_history_exchange sharding shovel shovel_management shovel_prometheus stomp stream
  stream_management top tracing trust_store web_dispatch web_mqtt web_mqtt_examples web_stomp web_stomp_examples`
    .split(/\s+/)
    .map((name) => `rabbitmq_${name}`),
);

/** Libraries that come with the broker, which older tools list among the enabled plugins. */
const LIBRARY = /^(amqp(10)?_(client|common)|cow(boy|lib)|oauth2_client|prometheus|accept|mochiweb|webmachine)$/;

export function isBundled(plugin: string): boolean {
  return BUNDLED.has(plugin) || LIBRARY.test(plugin);
}

export const DELAYED_MESSAGES = 'rabbitmq_delayed_message_exchange';

/** The bundled plugins that do nothing but bring a type of exchange. */
export const ROUTING_PLUGINS: ReadonlyMap<string, string> = new Map([
  ['x-consistent-hash', 'rabbitmq_consistent_hash_exchange'],
  ['x-random', 'rabbitmq_random_exchange'],
  ['x-recent-history', 'rabbitmq_recent_history_exchange'],
]);

export const PLUGIN_OF_EXCHANGE: ReadonlyMap<string, string> = new Map([
  ...ROUTING_PLUGINS,
  ['x-jms-topic', 'rabbitmq_jms_topic_exchange'],
  ['x-modulus-hash', 'rabbitmq_sharding'],
  ['x-delayed-message', DELAYED_MESSAGES],
  ['x-lvc', 'rabbitmq_lvc_exchange'],
  ['x-message-deduplication', 'rabbitmq_message_deduplication'],
  ['x-rtopic', 'rabbitmq_rtopic_exchange'],
]);
