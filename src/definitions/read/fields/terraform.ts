// The attributes of the resources of the cyrilgdn/rabbitmq provider. Another provider may use the same names of types.
import { type Fields, fields, type Shape } from './shape.js';

const resource = (free: string, shaped: Readonly<Record<string, Shape>> = {}): Fields =>
  fields(`id name vhost ${free}`, shaped);

const POLICY = resource('', { policy: fields('pattern priority apply_to definition') });

export const ATTRIBUTES = fields('rabbitmq_user rabbitmq_permissions rabbitmq_topic_permissions', {
  rabbitmq_queue: resource('', { settings: fields('durable auto_delete arguments arguments_json') }),
  rabbitmq_exchange: resource('', { settings: fields('type durable auto_delete arguments arguments_json') }),
  rabbitmq_binding: resource('source destination destination_type routing_key properties_key arguments arguments_json'),
  rabbitmq_policy: POLICY,
  rabbitmq_operator_policy: POLICY,
  // A limit on queues can make the broker refuse some of them. A negative one is none.
  rabbitmq_vhost: resource('description default_queue_type tracing max_connections', { max_queues: /^-/ }),
  rabbitmq_limit: resource('scope alias value', { limit: /^max-(connections|channels)$/ }),
  rabbitmq_shovel: resource('', {
    info: fields('ack_mode source_* destination_* add_forward_headers delete_after prefetch_count reconnect_delay'),
  }),
  rabbitmq_federation_upstream: resource('component', {
    definition: fields(
      'ack_mode uri prefetch_count reconnect_delay trust_user_id exchange queue max_hops expires message_ttl',
    ),
  }),
});
