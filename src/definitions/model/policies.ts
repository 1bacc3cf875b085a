import type { Conf } from '../../base/conf.js';
import type { FieldTable } from '../../base/field-table.js';
import { figure, unknownName } from '../../base/formatting.js';
import { hasChange } from '../../rabbitmq/changes.js';
import { stricter } from '../../rabbitmq/limits.js';
import type { QueueType } from '../../rabbitmq/queue-type.js';
import type { WrittenPolicy } from '../read/definitions.js';
import { isMirroring, keyOf, policyKeys } from './keys.js';
import { denialOf } from './settings.js';

export interface ActivePolicy extends WrittenPolicy {
  readonly pattern: string;
  /** The names in its vhost that the pattern matches. */
  readonly matched: ReadonlySet<string>;
}

const REACH = new Map<string, readonly (QueueType | 'exchange')[]>([
  ['all', ['classic', 'quorum', 'stream', 'exchange']],
  ['queues', ['classic', 'quorum', 'stream']],
  ['classic_queues', ['classic']],
  ['quorum_queues', ['quorum']],
  ['streams', ['stream']],
  ['exchanges', ['exchange']],
]);

const MAX_PATTERN_BYTES = 1024;

export function isTooLong(pattern: string, version: string): boolean {
  return Buffer.byteLength(pattern) > MAX_PATTERN_BYTES && hasChange(version, ['4.2.8', '4.3.2']);
}

export function reaches({ applyTo }: WrittenPolicy, type: QueueType | 'exchange'): boolean {
  return REACH.get(applyTo)?.includes(type) ?? false;
}

/** Why the broker would refuse the policy, its pattern's syntax apart. It names keys and never their values. */
export function policyProblem(
  { pattern, applyTo, definition, isOperator }: WrittenPolicy,
  version: string,
  conf: Conf,
): string | undefined {
  if (pattern === undefined) return 'it has no "pattern"';
  if (isTooLong(pattern, version)) return `its "pattern" is longer than ${figure(MAX_PATTERN_BYTES)} bytes`;
  if (!REACH.has(applyTo)) return `"apply-to" takes one of ${[...REACH.keys()].join(', ')}`;
  if (Object.keys(definition).length === 0) return 'its "definition" is empty';
  for (const [name, value] of Object.entries(definition)) {
    const key = keyOf(name, version);
    if (!key?.policy) return unknownName('key', name, policyKeys(version)).replace(/ \(choose from.*/s, '');
    if (isOperator && !key.operator) return `an operator policy cannot set "${name}"`;
    if (!key.values.accepts(value)) return `"${name}" takes ${key.values.wanted}`;
    const denial = key.feature && denialOf(key.feature, version, conf);
    if (denial) return `"${name}" ${denial}`;
  }
  const { 'delayed-retry-type': retry = 'disabled', 'delayed-retry-min': min, 'delayed-retry-max': max } = definition;
  if (retry !== 'disabled' && min === undefined) return '"delayed-retry-type" needs "delayed-retry-min" beside it';
  if (Number(max) < Number(min)) return '"delayed-retry-max" is below "delayed-retry-min"';
  const { 'ha-mode': mode, 'ha-params': params } = definition;
  if (mode === undefined) return Object.keys(definition).some(isMirroring) ? 'mirroring needs "ha-mode"' : undefined;
  const needed = Array.isArray(params) ? 'nodes' : params === undefined ? 'all' : 'exactly';
  return mode === needed ? undefined : '"ha-params" does not go with this "ha-mode"';
}

export function without(table: FieldTable, isDropped: (key: string) => boolean): FieldTable {
  return Object.fromEntries(Object.entries(table).filter(([key]) => !isDropped(key)));
}

export interface Match {
  readonly policy: ActivePolicy | undefined;
  /** Those that also match, and add nothing. */
  readonly losers: readonly ActivePolicy[];
  /** Those that would have won, but for a key that this type of queue lacks. */
  readonly passedOver: readonly { readonly policy: ActivePolicy; readonly key: string }[];
}

/** One policy applies, and only as a whole. `policies` are of one vhost and one kind, highest priority first. */
export function match(
  policies: readonly ActivePolicy[],
  name: string,
  type: QueueType | 'exchange',
  version: string,
): Match {
  const fitting: ActivePolicy[] = [];
  const passedOver: Match['passedOver'][number][] = [];
  for (const policy of policies) {
    if (!policy.matched.has(name) || !reaches(policy, type)) continue;
    const key = Object.keys(policy.definition).find(
      (each) => type !== 'exchange' && !keyOf(each, version)?.policy?.includes(type),
    );
    if (key === undefined) fitting.push(policy);
    else if (fitting.length === 0) passedOver.push({ policy, key });
  }
  return { policy: fitting[0], losers: fitting.slice(1), passedOver };
}

const MIRRORING_RANK: readonly unknown[] = ['nodes', 'exactly', 'all'];

/** An operator policy caps the limits of the other, and raises its replication. */
export function merge(policy: FieldTable = {}, operator: FieldTable = {}): FieldTable {
  const merged: Record<string, unknown> = { ...policy, ...operator };
  for (const [key, cap] of Object.entries(operator)) {
    const own = policy[key];
    if (key === 'ha-mode' && MIRRORING_RANK.indexOf(own) > MIRRORING_RANK.indexOf(cap)) merged[key] = own;
    if (typeof own !== 'number' || key === 'queue-version') continue;
    if (typeof cap !== 'number') merged[key] = own;
    else merged[key] = ['ha-params', 'target-group-size'].includes(key) ? Math.max(own, cap) : stricter(own, cap);
  }
  return merged;
}
