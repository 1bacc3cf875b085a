// The fields of each kind of entry in a file of definitions, with the types that an export gives them.
import { type FieldTable, isTable } from '../../../base/field-table.js';

type Fits = (value: unknown) => boolean;
type Shape = Readonly<Record<string, Fits>>;

const anything: Fits = () => true;
const text: Fits = (value) => typeof value === 'string';
const name: Fits = (value) => text(value) && value !== '';
const flag: Fits = (value) => typeof value === 'boolean';
const tags: Fits = (value) => [value].flat().every(text);
/** Erlang exports an empty table as `[]`. An import does not make arguments of a list of pairs. */
const table: Fits = (value) => isTable(value) || (Array.isArray(value) && value.length === 0);
const optional =
  (fits: Fits): Fits =>
  (value) =>
    value === undefined || fits(value);
const orNull =
  (fits: Fits): Fits =>
  (value) =>
    value === undefined || value === null || fits(value);

function limits(...keys: string[]): Fits {
  return (value) =>
    table(value) &&
    Object.entries(value as object).every(([key, most]) => keys.includes(key) && Number.isInteger(most));
}
const vhostLimits = limits('max-connections', 'max-queues');
const metadata: Fits = (value) =>
  table(value) && (!isTable(value) || (optional(text)(value.description) && optional(tags)(value.tags)));

/** The reader of definitions judges these itself. */
const read = (keys: string): Shape => Object.fromEntries(keys.split(' ').map((key) => [key, anything]));
const PLACED = { vhost: optional(text), user_who_performed_action: anything };
const DECLARED = { ...PLACED, ...read('name type durable auto_delete exclusive'), arguments: orNull(table) };
const PERMISSION = { user: optional(name), vhost: optional(name), write: optional(text), read: optional(text) };

/** Only in the topology can a field that the broker passes over change a finding. */
const TOPOLOGY: Readonly<Record<string, Shape>> = {
  queues: DECLARED,
  exchanges: { ...DECLARED, internal: optional(flag) },
  bindings: {
    ...PLACED,
    ...read('source destination destination_type routing_key properties_key'),
    arguments: orNull(table),
  },
  policies: { ...PLACED, ...read('name pattern apply-to priority definition') },
};

const SHAPES: Readonly<Record<string, Shape>> = {
  ...TOPOLOGY,
  users: {
    name: optional(name),
    password: optional(text),
    password_hash: optional(text),
    hashing_algorithm: orNull(text),
    tags: optional(tags),
    limits: optional(limits('max-connections', 'max-channels')),
  },
  vhosts: {
    name,
    metadata: optional(metadata),
    description: optional(text),
    tags: optional(tags),
    tracing: optional(flag),
  },
  permissions: { ...PERMISSION, configure: optional(text) },
  topic_permissions: { ...PERMISSION, exchange: optional(text) },
  parameters: { name, vhost: optional(name) },
  global_parameters: { name },
};
export const SHAPED_LISTS = Object.keys(SHAPES);

/** JSON has no comments, so people write them as fields. */
const COMMENT = /^([_$#/]|(comment|description|note)s?$)/i;

export function unknownFieldsOfEntry(list: string, fields: FieldTable): string[] {
  const shape = TOPOLOGY[list];
  const isEmpty = (value: unknown): boolean => /^(null|""|\{\}|\[\])$/.test(JSON.stringify(value));
  return Object.keys(fields).filter(
    (key) => shape && !Object.hasOwn(shape, key) && !COMMENT.test(key) && !isEmpty(fields[key]),
  );
}

/** The fields that are not as an export has them. */
export function oddFieldsOfEntry(list: string, fields: FieldTable): string[] {
  const isLimits = list === 'parameters' && fields.component === 'vhost-limits';
  const shape = { ...SHAPES[list], ...(isLimits && { value: optional(vhostLimits) }) };
  return Object.entries(shape).flatMap(([key, fits]) => (fits(fields[key]) ? [] : key));
}
