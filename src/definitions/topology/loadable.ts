// Which parts of a team's topology the lab can load, and what it changes in them.
import type { FieldTable } from '../../base/field-table.js';
import { CORE_TYPES, type Exchange } from '../../rabbitmq/routing.js';
import { name } from '../../scenario/values.js';
import type { Dropped } from '../dropped.js';
import { keyOf } from '../model/keys.js';

export function isLoadable(exchange: Exchange): boolean {
  return (
    CORE_TYPES.includes(exchange.type) &&
    name.safeParse(exchange.name).success &&
    !exchange.name.startsWith('amq.rabbitmq.')
  );
}

/**
 * Whether a queue's argument or a policy's key stays out of the lab, in which case it is counted. Only what the broker
 * itself acts on is loaded, since anything else could hold a secret or make the broker connect out.
 */
export function dropIfPrivate(
  kind: 'argument' | 'policy',
  [key, value]: readonly [string, unknown],
  version: string,
  dropped: Dropped,
): boolean {
  const prefix = kind === 'argument' ? 'x-' : '';
  const known = key.startsWith(prefix) ? keyOf(key.slice(prefix.length), version) : undefined;
  // The queue's type is written out in its place.
  if (key === 'x-queue-type') return true;
  if (known?.plugin) dropped.add('federation or sharding key of a policy', 'private');
  else if (!known?.[kind] || !known.values.accepts(value)) dropped.add('other queue argument', 'private');
  else return false;
  return true;
}

/** A policy that names its mirrors' nodes names ones that the lab does not have, so it asks for as many instead. */
export function withCountedMirrors(definition: FieldTable): FieldTable {
  const nodes = definition['ha-params'];
  return Array.isArray(nodes) ? { ...definition, 'ha-mode': 'exactly', 'ha-params': nodes.length || 1 } : definition;
}
