// The resources of the Messaging Topology Operator, as the definitions that it would make. The defaults are its own.

import { UsageError } from '../../base/errors.js';
import type { FieldTable } from '../../base/field-table.js';
import { placeName } from '../../base/place.js';
import type { Field } from '../../base/read/yaml.js';
import { definitionsFrom } from './definitions.js';
import { unknownFieldsOf } from './fields/kubernetes.js';
import { type Part, type ReadContext, unreadable } from './parts.js';
import { templateAt } from './rendering.js';
import { topologyResourceOf } from './stateful-set.js';

const MAX_PARTITIONS = 1000;
const REPLICATED = ['quorum', 'stream'];
const UNSTATED =
  'A classic Queue without "durable" is taken to be non-durable, as the topology operator makes it before 1.20.';

class Spec {
  constructor(readonly field: Field) {}

  text(key: string, usual?: string): string {
    const field = this.field.get(key);
    const text = field.text() || usual;
    if (text === undefined)
      throw field.refusal('is missing: add it, or if this is a patch, give what Kustomize builds');
    return text;
  }

  get named(): FieldTable {
    return { vhost: this.text('vhost', '/'), name: this.text('name') };
  }

  /** Unlike an import, the operator takes what does not say to be non-durable. From 1.20 on, a queue is not. */
  declared(more: FieldTable = {}, durable = false): FieldTable {
    return {
      ...this.named,
      durable: this.field.get('durable').flag() ?? durable,
      auto_delete: this.field.get('autoDelete').flag() ?? false,
      arguments: { ...this.field.get('arguments').table(), ...more },
    };
  }

  policy(applyTo: string): FieldTable {
    return {
      pattern: this.field.get('pattern').text(),
      'apply-to': this.text('applyTo', applyTo),
      priority: this.field.get('priority').value,
      definition: this.field.get('definition').table(),
    };
  }

  link(component: string): FieldTable {
    return { parameters: [{ ...this.named, component, value: { 'ack-mode': this.field.get('ackMode').text() } }] };
  }
}

function superStream(spec: Spec): FieldTable {
  const [vhost, name] = [spec.text('vhost', '/'), spec.text('name')];
  const given = spec.field.get('routingKeys').items();
  const length = spec.field.get('partitions').count(MAX_PARTITIONS) ?? 3;
  const keys = given.length > 0 ? given.map((key) => key.text()) : Array.from({ length }, (_, index) => String(index));
  return {
    exchanges: [{ vhost, name, type: 'direct' }],
    queues: keys.map((key) => ({ vhost, name: `${name}-${key}`, arguments: { 'x-queue-type': 'stream' } })),
    bindings: keys.map((key) => ({
      ...{ vhost, source: name, destination: `${name}-${key}`, destination_type: 'queue', routing_key: key },
    })),
  };
}

const KINDS = new Map<unknown, (spec: Spec) => FieldTable>(
  Object.entries({
    Queue: (spec) => {
      const type = spec.text('type', '');
      // An older operator cannot make these types without "durable", and says so.
      return { queues: [spec.declared(type ? { 'x-queue-type': type } : {}, REPLICATED.includes(type))] };
    },
    Exchange: (spec) => ({ exchanges: [{ ...spec.declared(), type: spec.text('type', 'direct') }] }),
    Binding: (spec) => {
      const to = spec.text('destinationType');
      if (to !== 'queue' && to !== 'exchange')
        throw spec.field.get('destinationType').refusal('takes queue or exchange');
      const ends = { source: spec.text('source', ''), destination: spec.text('destination'), destination_type: to };
      const key = { routing_key: spec.text('routingKey', ''), arguments: spec.field.get('arguments').table() };
      return { bindings: [{ vhost: spec.text('vhost', '/'), ...ends, ...key }] };
    },
    Policy: (spec) => ({ policies: [{ ...spec.named, ...spec.policy('all') }] }),
    OperatorPolicy: (spec) => ({
      parameters: [{ ...spec.named, component: 'operator_policy', value: spec.policy('queues') }],
    }),
    Vhost: (spec) => ({
      vhosts: [{ name: spec.text('name'), metadata: { default_queue_type: spec.text('defaultQueueType', '') } }],
    }),
    SuperStream: superStream,
    Shovel: (spec) => spec.link('shovel'),
    Federation: (spec) => spec.link('federation-upstream'),
    User: () => ({ users: [{}] }),
    Permission: () => ({ permissions: [{}] }),
    TopicPermission: () => ({ topic_permissions: [{}] }),
    SchemaReplication: () => ({ parameters: [{}] }),
  } satisfies Record<string, (spec: Spec) => FieldTable>),
);

export function readTopologyResource(resource: Field, { redact }: ReadContext): Part[] {
  const { at } = resource;
  const spec = resource.get('spec');
  const convert = KINDS.get(resource.get('kind').value);
  if (!convert) return [unreadable(at, 'the lab does not know this kind of resource: check its "kind"')];
  const lists = convert(new Spec(spec));
  // No text of JSON's own has two opening braces in a row.
  if (/\{\{|\$\{/.test(JSON.stringify(lists))) return [templateAt(at, JSON.stringify(lists))];
  const refusal = (_: unknown, cause: string): UsageError => new UsageError(`${placeName(at)}: ${cause}`);
  const isUnstated =
    resource.get('kind').value === 'Queue' &&
    !spec.get('durable').isSet &&
    !REPLICATED.includes(spec.get('type').text() ?? '');
  return [
    ...unknownFieldsOf(resource),
    ...(isUnstated ? [{ note: UNSTATED }] : []),
    { definitions: definitionsFrom(lists, { refusal, redact, placeOf: () => at }) },
    { resource: topologyResourceOf(resource) },
  ];
}
