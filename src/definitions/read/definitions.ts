import { createHash } from 'node:crypto';
import { unescape as decoded } from 'node:querystring';
import type { JSONPath } from 'jsonc-parser';
import type { UsageError } from '../../base/errors.js';
import { type FieldTable, isTable } from '../../base/field-table.js';
import type { Place } from '../../base/place.js';
import { linesOfEntries, lossesOfEntries, parseJson, refusalAt, refuseWholeFloats } from '../../base/read/json.js';
import { redactor } from '../../base/secrets/hide.js';
import type { Binding, Named, Written } from '../../rabbitmq/resources.js';
import { type Obstacle, obstaclesIn } from './obstacles.js';

interface Declared extends Named, Written {
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly exclusive: boolean;
  readonly arguments: FieldTable;
  /** The top-level `type`. An import ignores a queue's. */
  readonly type: string | undefined;
}

export type WrittenQueue = Declared & {
  /** A running cluster has it. A classic queue's mirrors are not listed, so it has no `members`. */
  readonly live?: { readonly rabbitmq: string; readonly members: number | undefined };
};
export type WrittenExchange = Declared & { readonly isInternal?: true };

export interface WrittenPolicy extends Named, Written {
  readonly isOperator: boolean;
  readonly pattern: string | undefined;
  readonly applyTo: string;
  readonly priority: number;
  readonly definition: FieldTable;
}

export interface Vhost extends Written {
  readonly name: string;
  readonly defaultQueueType: string | undefined;
  /** A `default_queue_type` outside `metadata`, which an import ignores. */
  readonly statedQueueType: string | undefined;
}

/** Something whose meaning is plain, though the broker would not take it as it is written. */
export interface Slip extends Named, Written {
  readonly kind: 'queue' | 'exchange' | 'binding' | 'policy';
  readonly detail: string;
}

/** An entry that is not held as it was written. It can be audited, but not written back. */
export interface Altered extends Named, Written {
  readonly kind: Slip['kind'] | 'vhost' | 'shovel';
  /** What it has that was changed. */
  readonly detail: string;
  /** Of a binding to a queue. */
  readonly queue?: string | undefined;
}

const REDACTED = 'a URI that may hold credentials, which the lab takes out';

/** Where a shovel reads or writes in its own cluster. An exchange with no `key` leaves each message its own. */
export interface ShovelEnd {
  readonly vhost: string;
  readonly queue?: string;
  readonly exchange?: string;
  readonly key?: string;
}

/** A shovel, or an upstream of federation. Nothing can be read of the hosts that it leads to. */
export interface Link extends Named, Written {
  readonly kind: 'shovel' | 'upstream';
  /** Its ack mode, if that lets go of a message before the destination has confirmed it. */
  readonly unsafeAckMode: (typeof UNSAFE_ACK_MODES)[number] | undefined;
  /** False only if it is defined in another vhost, and each URI of a shovel plainly names another. */
  readonly mayUse: (vhost: string) => boolean;
  /** The exchange that it reads through a queue of its own, in whichever cluster its URIs name. */
  readonly tap?: string | undefined;
  /** Of a shovel. An end is undefined unless its URIs show that it is in this cluster. */
  readonly ends?: Readonly<Record<'source' | 'destination', ShovelEnd | undefined>>;
  /** Of a shovel: its ends and its ack mode are known to be all that sets it apart from the default. */
  readonly isPlain?: boolean;
}

const UNSAFE_ACK_MODES = ['no-ack', 'on-publish'] as const;
const LINK_KINDS = new Map<unknown, Link['kind']>([
  ['shovel', 'shovel'],
  ['federation-upstream', 'upstream'],
  ['federation-upstream-set', 'upstream'],
]);

/** The topology alone. Of users, URIs and the like only the count is kept, so no later code can leak them. */
export interface Definitions {
  readonly exportedFrom: string | undefined;
  readonly vhosts: readonly Vhost[];
  readonly queues: readonly WrittenQueue[];
  readonly exchanges: readonly WrittenExchange[];
  readonly bindings: readonly Binding[];
  readonly policies: readonly WrittenPolicy[];
  readonly links: readonly Link[];
  /** The components of the parameters, and the names of the global ones, whose meaning the audit does not know. */
  readonly unknownParameters?: readonly string[];
  /** The vhost that was assumed for entries that name none, if there are any. */
  readonly assumedVhost: string | undefined;
  readonly slips: readonly Slip[];
  readonly altered: readonly Altered[];
  readonly unread: ReadonlyMap<Unread, number>;
  /** The settings import a file of these at boot. */
  readonly isAtBoot?: true;
  readonly obstacles?: readonly Obstacle[];
  /** The digests of the users' names. */
  readonly users?: readonly string[];
  /** What each permission and parameter needs to exist. `user` is a digest too. */
  readonly needs?: readonly (Written & { readonly vhost: string; readonly user: string | undefined })[];
}

function digestOf(name: unknown): string | undefined {
  return typeof name === 'string' ? createHash('sha256').update(name).digest('base64') : undefined;
}

const UNREAD_LISTS = {
  users: 'user',
  permissions: 'permission',
  topic_permissions: 'topic permission',
  global_parameters: 'global parameter',
} as const;
const UNREAD_PARAMETERS = new Map<unknown, Unread>([
  ['shovel', 'shovel'],
  ['federation-upstream', 'federation upstream'],
  ['federation-upstream-set', 'federation upstream set'],
  ['vhost-limits', 'vhost limit'],
]);
export type Unread =
  | (typeof UNREAD_LISTS)[keyof typeof UNREAD_LISTS]
  | 'shovel'
  | 'federation upstream'
  | 'federation upstream set'
  | 'vhost limit'
  | 'other parameter';

export const LISTS = [
  'vhosts',
  'queues',
  'exchanges',
  'bindings',
  'policies',
  'parameters',
  ...Object.keys(UNREAD_LISTS),
];

/** Of each URI of a shovel, which may have several for each end. Undefined where a URI does not show its vhost. */
function vhostsOfShovel(value: unknown): (string | undefined)[] {
  const shovel = isTable(value) ? value : {};
  return ['src', 'dest'].flatMap((end) =>
    [shovel[`${end}-uri`]].flat().map((uri) => {
      const [, path] = /^amqps?:\/\/[^/?]*(?:\/([^/?@]+))?(?:\?[^@]*)?$/.exec(String(uri)) ?? [undefined, ''];
      return path === '' || shovel[`${end}-protocol`] === 'amqp10' ? undefined : decoded(path ?? '/');
    }),
  );
}

/** A URI with no host is a connection inside the broker. */
const OWN_CLUSTER = /^amqps?:\/\/(?:[^/?]*@)?(?:(?:localhost|127\.0\.0\.1)(?::567[12])?)?(?:\/([^/?@]+))?(?:\?[^@]*)?$/;

function endOfShovel(value: unknown, end: 'src' | 'dest', { redact }: Source): ShovelEnd | undefined {
  const shovel = isTable(value) ? value : {};
  const vhosts = [shovel[`${end}-uri`]].flat().map((uri) => {
    const found = OWN_CLUSTER.exec(String(uri));
    return found ? decoded(found[1] ?? '/') : undefined;
  });
  const [vhost] = vhosts;
  if (vhost === undefined || new Set(vhosts).size > 1 || shovel[`${end}-protocol`] === 'amqp10') return undefined;
  const names = Object.entries({ queue: 'queue', exchange: 'exchange', key: 'exchange-key' }).flatMap(([part, key]) => {
    const name = shovel[`${end}-${key}`];
    return typeof name === 'string' ? [[part, redact(name)]] : [];
  });
  return { vhost: redact(vhost), ...Object.fromEntries(names) };
}

const SHOVEL_ENDS = /^((src|dest)-(uri|protocol|queue|exchange|exchange-key)|ack-mode)$/;
const SHOVEL_DEFAULTS = new Map<string, unknown>([
  ['src-delete-after', 'never'],
  ['src-prefetch-count', 1000],
  ['dest-add-forward-headers', false],
  ['dest-add-timestamp-header', false],
]);

/** With a "reconnect-delay" of 0, a shovel never comes back. Any other only sets how soon. */
function isPlainShovel(value: unknown): boolean {
  return Object.entries(isTable(value) ? value : {}).every(
    ([key, each]) =>
      SHOVEL_ENDS.test(key) || SHOVEL_DEFAULTS.get(key) === each || (key === 'reconnect-delay' && Number(each) > 0),
  );
}

/** They name the cluster, or choose the vhost of a client. */
const KNOWN_GLOBALS =
  /^(cluster_(name|tags)|internal_cluster_id|imported_definition_hash_value|mqtt_(default_vhosts|port_to_vhost_mapping))$/;

/** What the entries of one file share. */
interface Source {
  /** The entries are as a broker would import them. Other readers make lists with only the keys that the audit needs. */
  readonly isFile?: true;
  refusal(path: JSONPath, cause: string): UsageError;
  redact(text: string): string;
  placeOf(list: unknown, index: unknown): Place;
  /** What parsing has already changed in an entry. */
  lossAt?(list: unknown, index: unknown): string | undefined;
}

/** One JSON object, and where it is in the file. */
class Entry {
  readonly slips: string[] = [];

  constructor(
    readonly fields: FieldTable,
    private readonly path: JSONPath,
    private readonly source: Source,
    /** An entry shares these with the objects inside it. */
    private readonly changes: string[] = [],
  ) {}

  get change(): string | undefined {
    return this.changes[0] ?? this.source.lossAt?.(this.path[0], this.path[1]);
  }

  private redacted(text: string): string {
    const shown = this.source.redact(text);
    if (shown !== text) this.changes.push(REDACTED);
    return shown;
  }

  get at(): Place {
    return this.source.placeOf(this.path[0], this.path[1]);
  }

  refuse(key: string, cause: string): never {
    throw this.source.refusal([...this.path, key], `"${key}" ${cause}`);
  }

  text(key: string): string | undefined {
    const value = this.fields[key] ?? undefined;
    if (value !== undefined && typeof value !== 'string') this.refuse(key, 'takes text, in double quotes');
    return value && this.redacted(value);
  }

  needed(key: string): string {
    return this.text(key) ?? this.refuse(key, 'is missing: add it here');
  }

  /** For a key that the broker demands, though what was meant is plain. */
  assumed(key: string, usual: string): string {
    const value = this.text(key);
    if (value === undefined) this.slips.push(`"${key}" is missing, and is read as "${usual}"`);
    return value ?? usual;
  }

  flag(key: string, usual: boolean): boolean {
    const value = this.fields[key];
    if (value === undefined || typeof value === 'boolean') return value ?? usual;
    const word = typeof value === 'object' ? '' : String(value).trim().toLowerCase();
    if (value !== null && !['true', 'false', '1', '0'].includes(word)) this.refuse(key, 'takes true or false');
    const meant = value === null ? usual : word === 'true' || word === '1';
    this.slips.push(`"${key}" is not a bare true or false, and is read as ${meant}`);
    return meant;
  }

  number(key: string): number {
    const value = this.fields[key] ?? 0;
    if (typeof value === 'number') return value;
    if (typeof value !== 'string' || !/^-?\d+$/.test(value.trim())) this.refuse(key, 'takes a number');
    this.slips.push(`"${key}" is a number in quotes`);
    return Number(value);
  }

  /** Erlang exports an empty table as `[]`, and some versions a full one as a list of pairs. */
  child(key: string): Entry {
    const value = this.fields[key] ?? {};
    const isPairs = Array.isArray(value) && value.every((pair) => Array.isArray(pair) && pair.length === 2);
    const fields: unknown = isPairs ? Object.fromEntries(value.filter(([name]) => typeof name === 'string')) : value;
    if (!isTable(fields)) this.refuse(key, 'takes an object, in braces');
    if (isPairs && Object.keys(fields).length < value.length)
      this.changes.push('a key that is given twice, or is no text');
    return new Entry(fields, [...this.path, key], this.source, this.changes);
  }

  table(key: string): FieldTable {
    if (this.fields[key] === null) this.slips.push(`"${key}" is null, and is read as {}`);
    return Object.fromEntries(
      Object.entries(this.child(key).fields).map(([name, value]) => [
        this.redacted(name),
        typeof value === 'string' ? this.redacted(value) : value,
      ]),
    );
  }

  list(key: string): Entry[] {
    const value = this.fields[key] ?? [];
    if (!Array.isArray(value)) this.refuse(key, 'takes a list, in square brackets');
    return value.map((item: unknown, index) => {
      const path = [...this.path, key, index];
      if (!isTable(item)) throw this.source.refusal(path, `each of "${key}" is an object, in braces`);
      return new Entry(item, path, this.source);
    });
  }
}

/** The arguments of queues, and the keys of policies, for which the broker refuses a float. */
const INTEGER_KEYS =
  /^(x-)?(message-ttl|expires|max-length(-bytes)?|max-in-memory-(length|bytes)|max-priority|delivery-limit|consumer-timeout|queue-version|(quorum-)?initial-(group|cluster)-size|target-group-size|stream-(max-segment|filter)-size-bytes|ha-params|ha-sync-batch-size)$/;

/** Reads a whole broker's export, a single vhost's, or a file written by hand. */
export function parseDefinitions(
  text: string,
  file: string,
  { redact = redactor(), at }: Written & { readonly redact?: Source['redact'] } = {},
): Definitions {
  const json = parseJson(text, file);
  refuseWholeFloats(text, file, INTEGER_KEYS);
  const lines = linesOfEntries(text);
  const losses = lossesOfEntries(text);
  return definitionsFrom(json, {
    isFile: true,
    lossAt: (list, index) => losses.get(`${list} ${index}`),
    redact,
    refusal: (path, cause) => refusalAt(text, file, path, cause),
    placeOf: (list, index) => at ?? { file, line: lines.get(list)?.[Number(index)] ?? 1 },
  });
}

/** For the same lists, wherever they were written. */
export function definitionsFrom(json: unknown, source: Source): Definitions {
  if (!isTable(json) || !LISTS.some((key) => key in json)) {
    const cause = 'these are not definitions, which are an object with lists such as "queues" and "policies"';
    throw source.refusal([], `${cause}: export them with "rabbitmqctl export_definitions"`);
  }
  const root = new Entry(json, [], source);
  const ownVhost = root.text('original_vhost_name') ?? '/';
  const slips: Slip[] = [];
  const altered: Altered[] = [];
  const noteChange = (kind: Altered['kind'], { change, at }: Entry, { vhost, name }: Named, queue?: string): unknown =>
    change !== undefined && altered.push({ kind, vhost, name, queue, detail: change, at });
  const unread = new Map<Unread, number>();
  const count = (what: Unread, more: number): unknown => more > 0 && unread.set(what, (unread.get(what) ?? 0) + more);
  let assumedVhost: string | undefined;

  const vhostOf = (entry: Entry): string => {
    const vhost = entry.text('vhost');
    if (vhost === undefined) assumedVhost = ownVhost;
    return vhost ?? ownVhost;
  };
  const named = (entry: Entry): Named => ({ vhost: vhostOf(entry), name: entry.needed('name') });
  const noting = <T extends Named>(kind: Slip['kind'], entry: Entry, thing: T, queue?: string): T => {
    noteChange(kind, entry, thing, queue);
    for (const detail of entry.slips) slips.push({ kind, vhost: thing.vhost, name: thing.name, detail, at: entry.at });
    return thing;
  };
  const declared = (entry: Entry): Declared => ({
    vhost: vhostOf(entry),
    name: entry.needed('name'),
    durable: entry.flag('durable', true),
    autoDelete: entry.flag('auto_delete', false),
    exclusive: entry.flag('exclusive', false),
    arguments: entry.table('arguments'),
    type: entry.text('type'),
    at: entry.at,
  });
  const policy = (entry: Entry, body: Entry, isOperator: boolean): WrittenPolicy =>
    noting('policy', body, {
      ...named(entry),
      isOperator,
      pattern: body.text('pattern'),
      applyTo: body.text('apply-to') ?? 'all',
      priority: body.number('priority'),
      definition: body.table('definition'),
      at: entry.at,
    });
  const vhost = (entry: Entry, name: string): Vhost => {
    noteChange('vhost', entry, { vhost: name, name });
    // Some versions export a vhost with no default as having the default "undefined".
    const typeIn = (from: Entry): string | undefined => from.text('default_queue_type')?.replace(/^undefined$/, '');
    return {
      name,
      defaultQueueType: typeIn(entry.child('metadata')) || undefined,
      statedQueueType: typeIn(entry) || undefined,
      at: entry.at,
    };
  };

  const queues = root.list('queues').map((entry) => noting('queue', entry, declared(entry)));
  const exchanges = root.list('exchanges').map((entry) =>
    noting('exchange', entry, {
      ...declared(entry),
      type: entry.assumed('type', 'direct'),
      ...(entry.fields.internal === true && { isInternal: true as const }),
    }),
  );
  const bindings = root.list('bindings').map((entry): Binding => {
    const to = entry.assumed('destination_type', 'queue');
    if (to !== 'queue' && to !== 'exchange') return entry.refuse('destination_type', 'takes "queue" or "exchange"');
    const binding: Binding = {
      to,
      vhost: vhostOf(entry),
      source: entry.needed('source'),
      destination: entry.needed('destination'),
      routingKey: entry.text('routing_key') ?? '',
      arguments: entry.table('arguments'),
      at: entry.at,
    };
    noting(
      'binding',
      entry,
      { vhost: binding.vhost, name: bindingName(binding) },
      to === 'queue' ? binding.destination : undefined,
    );
    return binding;
  });
  const policies = root.list('policies').map((entry) => policy(entry, entry, false));
  const links: Link[] = [];
  const unknownParameters: string[] = [];
  for (const entry of root.list('parameters')) {
    const { component, name, vhost: home, value } = entry.fields;
    const kind = LINK_KINDS.get(component);
    if (kind && typeof name === 'string') {
      // A set of upstreams is a list, and each of its members can override the mode.
      const modes = [value].flat().map((each) => isTable(each) && each['ack-mode']);
      const vhost = typeof home === 'string' ? source.redact(home) : ownVhost;
      const used = [vhost, ...vhostsOfShovel(value)];
      const shown = source.redact(name);
      if (kind === 'shovel' && (shown !== name || (typeof home === 'string' && vhost !== home)))
        altered.push({ kind, vhost, name: shown, detail: REDACTED, at: entry.at });
      const tap = isTable(value) ? value[kind === 'shovel' ? 'src-exchange' : 'exchange'] : undefined;
      links.push({
        tap: typeof tap === 'string' ? source.redact(tap) : undefined,
        kind,
        vhost,
        mayUse: (other) => used.some((each) => each === undefined || each === other),
        ...(kind === 'shovel' && {
          ends: { source: endOfShovel(value, 'src', source), destination: endOfShovel(value, 'dest', source) },
          isPlain: source.isFile === true && isPlainShovel(value),
        }),
        name: shown,
        unsafeAckMode: UNSAFE_ACK_MODES.find((mode) => modes.includes(mode)),
        at: entry.at,
      });
    }
    if (component === 'policy' || component === 'operator_policy') {
      policies.push(policy(entry, entry.child('value'), component === 'operator_policy'));
    } else {
      count(UNREAD_PARAMETERS.get(component) ?? 'other parameter', 1);
      if (!UNREAD_PARAMETERS.has(component)) unknownParameters.push(source.redact(String(component)));
    }
  }
  for (const [key, what] of Object.entries(UNREAD_LISTS)) count(what, [json[key] ?? []].flat().length);

  const entriesOf = (list: string): (Written & { fields: FieldTable })[] =>
    [json[list]]
      .flat()
      .flatMap((fields, index) => (isTable(fields) ? { fields, at: source.placeOf(list, index) } : []));
  for (const { fields } of entriesOf('global_parameters'))
    if (!KNOWN_GLOBALS.test(String(fields.name))) unknownParameters.push(source.redact(String(fields.name)));
  const users = entriesOf('users').flatMap(({ fields }) => digestOf(fields.name) ?? []);
  const needs = ['permissions', 'topic_permissions', 'parameters']
    .flatMap(entriesOf)
    .flatMap(({ fields: { vhost, user }, at }) =>
      typeof vhost === 'string' ? { vhost: source.redact(vhost), user: digestOf(user), at } : [],
    );

  const vhosts = root.list('vhosts').map((entry) => vhost(entry, entry.needed('name')));
  if (assumedVhost !== undefined && !vhosts.some(({ name }) => name === ownVhost)) vhosts.push(vhost(root, ownVhost));
  const version = String([json.rabbitmq_version, json.rabbit_version].find((each) => typeof each === 'string'));
  const exportedFrom = /^\d{1,3}\.\d{1,3}\.\d{1,4}/.exec(version)?.[0];
  return {
    exportedFrom,
    vhosts,
    queues,
    exchanges,
    bindings,
    policies,
    links,
    unknownParameters,
    assumedVhost,
    slips,
    altered,
    unread,
    users,
    needs,
    obstacles: source.isFile ? obstaclesIn(entriesOf) : [],
  };
}

/** The oldest first, so that the order of the files decides nothing. */
export function exportVersions(all: readonly Definitions[]): string[] {
  const versions = new Set(all.flatMap(({ exportedFrom }) => exportedFrom ?? []));
  return [...versions].sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
}

/** As if they were imported one after another. */
export function joinDefinitions(all: readonly Definitions[]): Definitions {
  const unread = new Map<Unread, number>();
  for (const [what, count] of all.flatMap((each) => [...each.unread]))
    unread.set(what, (unread.get(what) ?? 0) + count);
  // A file that only lists a vhost does not take away the default that another gives it.
  const vhosts = new Map<string, Vhost>();
  for (const vhost of all.flatMap((each) => each.vhosts))
    if (!vhosts.has(vhost.name) || vhost.defaultQueueType !== undefined) vhosts.set(vhost.name, vhost);
  return {
    exportedFrom: exportVersions(all)[0],
    vhosts: [...vhosts.values()],
    queues: all.flatMap((each) => each.queues),
    exchanges: all.flatMap((each) => each.exchanges),
    bindings: all.flatMap((each) => each.bindings),
    policies: all.flatMap((each) => each.policies),
    links: all.flatMap((each) => each.links),
    unknownParameters: all.flatMap((each) => each.unknownParameters ?? []),
    assumedVhost: all.find((each) => each.assumedVhost !== undefined)?.assumedVhost,
    slips: all.flatMap((each) => each.slips),
    altered: all.flatMap((each) => each.altered),
    unread,
    users: all.flatMap((each) => each.users ?? []),
    obstacles: all.flatMap((each) => each.obstacles ?? []),
    needs: all.flatMap((each) => each.needs ?? []),
  };
}

export function bindingName({ source, destination }: Pick<Binding, 'source' | 'destination'>): string {
  return `${source} -> ${destination}`;
}
