// What stops an import among the entries of a file of definitions, from rabbit_definitions.erl and
// rabbit_auth_backend_internal.erl. These hold secrets, so a detail names keys and never a value.
import { type FieldTable, isTable } from '../../base/field-table.js';
import type { Written } from '../../rabbitmq/resources.js';
import { compile } from '../model/patterns.js';
import { oddFieldsOfEntry, SHAPED_LISTS, unknownFieldsOfEntry } from './fields/definitions.js';

export interface Obstacle extends Written {
  readonly detail: string;
  /** Otherwise the lab cannot tell whether the broker takes the entry. */
  readonly isCertain: boolean;
  /** A file that no broker imports as it is may well have had its secrets taken out. */
  readonly needsBoot: boolean;
  /** Khepri stores the entry all the same. */
  readonly needsMnesia?: true;
}

type Found = Omit<Obstacle, 'at'>;
type Entries = (list: string) => readonly (Written & { readonly fields: FieldTable })[];

const PLACEHOLDER = /\{\{|\$[{(]?\w/;
const PATTERNS = { permissions: ['configure', 'write', 'read'], topic_permissions: ['write', 'read'] };
/** The components that come with the broker, and the keys that the value of each must have. */
const COMPONENTS = new Map<unknown, readonly string[]>([
  ['shovel', ['src-uri', 'dest-uri']],
  ['federation-upstream', ['uri']],
  ...['federation', 'federation-upstream-set', 'policy', 'operator_policy', 'vhost-limits'].map(
    (name) => [name, []] as const,
  ),
]);

const stops = (detail: string, needsBoot = false): Found => ({
  detail: `${detail}, so an import stops before it makes any queue`,
  isCertain: true,
  needsBoot,
});
const mayStop = (detail: string): Found => ({ detail, isCertain: false, needsBoot: true });

function lacking(what: string, fields: FieldTable, keys: readonly string[], needsBoot = false): Found[] {
  return keys.filter((key) => fields[key] === undefined).map((key) => stops(`${what} has no "${key}"`, needsBoot));
}

function* ofUser(user: FieldTable): Generator<Found> {
  yield* lacking('a user', user, 'administrator' in user ? ['name'] : ['name', 'tags'], true);
  const hash = typeof user.password_hash === 'string' ? user.password_hash.replace(/\s/g, '') : '';
  if ('password' in user && 'password_hash' in user)
    yield stops('a user has both "password" and "password_hash"', true);
  else if (PLACEHOLDER.test(hash)) yield mayStop('a "password_hash" is a placeholder: fill it in before the import');
  else if (hash.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(hash))
    yield stops('the "password_hash" of a user is not base64', true);
}

function* ofPermission(fields: FieldTable, list: keyof typeof PATTERNS): Generator<Found> {
  // The broker takes a topic permission that lacks a pattern.
  yield* lacking('a permission', fields, ['user', 'vhost', ...(list === 'permissions' ? PATTERNS[list] : [])], true);
  for (const key of PATTERNS[list]) {
    const pattern = fields[key];
    if (typeof pattern === 'string' && !PLACEHOLDER.test(pattern) && compile(pattern) === 'invalid')
      yield stops(`a permission's "${key}" is no regular expression (".*" allows everything)`);
  }
}

function* ofParameter(fields: FieldTable, entries: Entries): Generator<Found> {
  const { component, value, vhost } = fields;
  const keys = COMPONENTS.get(component);
  yield* lacking('a parameter', fields, ['vhost', 'component', 'value'], true);
  if (!keys && component !== undefined)
    yield mayStop('the import stops at this "component" unless a plugin brings it: correct it, or waive this');
  if (!isTable(value)) return;
  if (component === 'policy' || component === 'operator_policy') yield* ofPolicy(value);
  yield* lacking('the value of a parameter', value, keys ?? [], true);
  const limit = component === 'vhost-limits' ? Number(value['max-queues']) : -1;
  if (limit >= 0 && limit < entries('queues').filter((queue) => queue.fields.vhost === vhost).length)
    yield mayStop('the vhost has more queues than this limit, so the broker may refuse some: raise it, or waive this');
}

function* ofPolicy(fields: FieldTable): Generator<Found> {
  for (const key of ['priority', 'apply-to']) if (fields[key] === null) yield stops(`a policy's "${key}" is null`);
}

function holdsNull(value: unknown): boolean {
  const open = [value];
  for (const each of open) {
    if (each === null) return true;
    if (typeof each === 'object') for (const inner of Object.values(each)) open.push(inner);
  }
  return false;
}

/** An import passes over the broker's own exchanges and queues. */
const isBrokersOwn = ({ name }: FieldTable): boolean => name === '' || String(name).startsWith('amq.');

function* ofArguments(fields: FieldTable, isQueue = false): Generator<Found> {
  const values = isTable(fields.arguments) && !isBrokersOwn(fields) ? Object.values(fields.arguments) : [];
  // A queue's own argument that is null is the finding `queue-refused`.
  if (values.some((value) => !(isQueue && value === null) && holdsNull(value))) yield stops('an argument holds null');
}

function* ofExchange(fields: FieldTable): Generator<Found> {
  yield* ofArguments(fields);
  if (fields.durable === undefined && !isBrokersOwn(fields))
    yield { ...stops('an exchange has no "durable", which RabbitMQ needs before 4.2'), needsMnesia: true };
}

/** `keyless` has the exchanges that route by no key. */
function* ofBinding(fields: FieldTable, keyless: ReadonlySet<unknown>): Generator<Found> {
  yield* ofArguments(fields);
  if (typeof fields.routing_key !== 'string' && !keyless.has(fields.source))
    yield mayStop('a binding has no "routing_key", so the import may stop, or the binding match nothing: add it');
}

function* ofFields(list: string, fields: FieldTable): Generator<Found> {
  for (const key of unknownFieldsOfEntry(list, fields)) {
    const field = /^[\w-]{1,50}$/.test(key) ? `the field "${key}"` : 'a field';
    yield { ...mayStop(`an import passes over ${field} of this entry: correct it, or waive this`), needsBoot: false };
  }
  for (const key of oddFieldsOfEntry(list, fields))
    yield mayStop(
      `"${key}" is not as an export has it, so the import may stop or misread it: correct it, or waive this`,
    );
}

export function obstaclesIn(entries: Entries): Obstacle[] {
  const of = (list: string, find: (fields: FieldTable) => Iterable<Found>): Obstacle[] =>
    entries(list).flatMap(({ fields, at }) => [...find(fields)].map((found) => ({ ...found, at })));
  const keyless = entries('exchanges').flatMap(({ fields }) =>
    /^(fanout|headers)$/.test(String(fields.type)) ? [fields.name] : [],
  );
  const sources = new Set([...keyless, 'amq.fanout', 'amq.headers', 'amq.match']);
  return [
    ...SHAPED_LISTS.flatMap((list) => of(list, (fields) => ofFields(list, fields))),
    ...of('queues', (fields) => ofArguments(fields, true)),
    ...of('exchanges', ofExchange),
    ...of('bindings', (fields) => ofBinding(fields, sources)),
    ...of('policies', ofPolicy),
    ...of('users', ofUser),
    ...of('permissions', (fields) => ofPermission(fields, 'permissions')),
    ...of('topic_permissions', (fields) => ofPermission(fields, 'topic_permissions')),
    ...of('parameters', (fields) => ofParameter(fields, entries)),
  ];
}
