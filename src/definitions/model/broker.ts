import { isDeepStrictEqual } from 'node:util';
import { grouped } from '../../base/grouped.js';
import { type Binding, idOf, type Named, type Written } from '../../rabbitmq/resources.js';
import { CORE_TYPES, type Exchange, Router } from '../../rabbitmq/routing.js';
import { isFrom } from '../../rabbitmq/versions.js';
import { bindingName, type Definitions, type WrittenExchange, type WrittenPolicy } from '../read/definitions.js';
import type { FindingId, FindingSubject, Hit } from '../rules/catalogue.js';
import { isMirroring } from './keys.js';
import { compile, searchAll } from './patterns.js';
import { PLUGIN_OF_EXCHANGE } from './plugins.js';
import { type ActivePolicy, match, policyProblem, reaches, without } from './policies.js';
import { type AuditedCluster, type ResolvedQueue, resolveQueue, typeNamed } from './queue.js';
import { defaultPolicies, denialOf, settingOf } from './settings.js';

/** What a broker would hold after importing the definitions, if it skipped what it refuses and went on. */
export interface Broker extends AuditedCluster {
  readonly queues: ReadonlyMap<string, ResolvedQueue>;
  /** With the built-in ones of each vhost. */
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly bindings: readonly Binding[];
  /** Highest priority first. */
  readonly policies: readonly ActivePolicy[];
  readonly router: Router<ResolvedQueue>;
  /** What the import itself ran into. */
  readonly hits: readonly Hit[];
}

const BUILT_IN = {
  'amq.direct': 'direct',
  'amq.fanout': 'fanout',
  'amq.topic': 'topic',
  'amq.headers': 'headers',
  'amq.match': 'headers',
  'amq.rabbitmq.trace': 'topic',
  'amq.rabbitmq.log': 'topic',
  'amq.rabbitmq.event': 'topic',
};

/** Exchange types that the broker has gained, beside the four of AMQP. */
const LATER_TYPES = new Map([
  ['x-local-random', '4.0'],
  ['x-modulus-hash', '4.3'],
]);

const MAX_HASHES = 2;
const MATCHES: readonly unknown[] = [undefined, 'all', 'any', 'all-with-x', 'any-with-x'];

type Note = (id: FindingId, kind: FindingSubject['kind'], thing: Named & Written, detail?: string) => void;

export function importInto(cluster: AuditedCluster, definitions: Definitions): Broker {
  const hits: Hit[] = [];
  const note: Note = (id, kind, { vhost, name, at }, detail) => hits.push({ id, kind, vhost, name, detail, at });
  for (const slip of definitions.slips) note('malformed-entry', slip.kind, slip, slip.detail);

  const declared = new Map(definitions.vhosts.map((vhost) => [vhost.name, vhost]));
  const lists = [definitions.queues, definitions.exchanges, definitions.bindings, definitions.policies];
  const uses = grouped(lists.flat(), ({ vhost }) => vhost);
  const vhosts = [...uses.keys()];
  const { needs = [], isAtBoot } = definitions;
  // A node that imports at boot makes neither the default vhost nor the default user.
  const seeded = isAtBoot ? undefined : (settingOf(cluster.conf, 'default_vhost') ?? '/');
  const users = new Set(definitions.users);
  for (const { vhost, user, at } of isAtBoot ? needs : []) {
    const detail =
      'a permission in it is for a user who is not under "users", so a new node does not boot: add the user';
    if (user !== undefined && !users.has(user)) note('malformed-entry', 'vhost', { vhost, name: vhost, at }, detail);
  }
  for (const [name, [first]] of grouped([...lists.flat(), ...needs], ({ vhost }) => vhost)) {
    const vhost = { vhost: name, name, at: first?.at };
    if (name === definitions.assumedVhost && isAtBoot)
      note(
        'malformed-entry',
        'vhost',
        vhost,
        'an entry names no vhost, so the import at boot fails: add "vhost" to each',
      );
    else if (name === definitions.assumedVhost) note('vhost-assumed', 'vhost', vhost);
    else if (!declared.has(name) && name !== seeded) note('vhost-undeclared', 'vhost', vhost);
  }

  // Before 4.2 the broker looks the name up among the short ones alone. Later it takes the vhost, and not its queues.
  for (const { name, defaultQueueType: stated, at } of definitions.vhosts) {
    const type = typeNamed(stated);
    if (stated === undefined || stated === type) continue;
    const outcome = type && isFrom(cluster.version, '4.2') ? 'each of its queues that states no type' : 'the vhost';
    const detail = `its "default_queue_type" must be ${type ?? 'classic, quorum or stream'}: the broker refuses ${outcome}`;
    note('malformed-entry', 'vhost', { vhost: name, name, at }, detail);
  }

  const policies = activePolicies(cluster, definitions, vhosts, note);
  const byVhost = grouped(policies, ({ vhost, isOperator }) => `${isOperator}${vhost}`);
  const policiesOf = (vhost: string): Record<'own' | 'operator', ActivePolicy[]> => ({
    own: byVhost.get(`false${vhost}`) ?? [],
    operator: byVhost.get(`true${vhost}`) ?? [],
  });

  const queues = new Map<string, ResolvedQueue>();
  for (const queue of firstOfEach('queue', definitions.queues, note)) {
    queues.set(idOf(queue), resolveQueue(queue, declared.get(queue.vhost), policiesOf(queue.vhost), cluster));
  }

  const exchanges = new Map<string, Exchange>();
  const builtIn = vhosts.flatMap((vhost) =>
    Object.entries(BUILT_IN).map(
      ([name, type]): WrittenExchange => ({
        vhost,
        name,
        type,
        durable: true,
        autoDelete: false,
        exclusive: false,
        arguments: {},
      }),
    ),
  );
  for (const written of [...firstOfEach('exchange', definitions.exchanges, note), ...builtIn]) {
    const { vhost, name, type = 'direct', durable, at } = written;
    const { policy } = match(policiesOf(vhost).own, name, 'exchange', cluster.version);
    const alternate = [written.arguments, policy?.definition].map((table) => table?.['alternate-exchange']);
    const exchange = { vhost, name, type, durable, at, alternate: alternate.find((each) => typeof each === 'string') };
    const delayedType = type === 'x-delayed-message' ? String(written.arguments['x-delayed-type']) : undefined;
    exchanges.set(idOf(exchange), { ...exchange, delayedType });
    const since = LATER_TYPES.get(type);
    const plugin = PLUGIN_OF_EXCHANGE.get(type);
    const isThere = (since && isFrom(cluster.version, since)) || (plugin && cluster.plugins?.includes(plugin));
    const lack = plugin && cluster.plugins ? `, and the files do not enable ${plugin}` : '';
    if (CORE_TYPES.includes(type) || isThere) continue;
    const meant = type.trim().toLowerCase();
    if (CORE_TYPES.includes(meant)) {
      note('malformed-entry', 'exchange', exchange, `its type is "${type}", and the broker knows only "${meant}"`);
      continue;
    }
    note('plugin-exchange', 'exchange', exchange, `its type is ${type}${lack}`);
    if (definitions.isAtBoot && cluster.plugins) {
      const cause = `nothing shows that the broker has the type ${type}, without which the import at boot stops: correct it, or enable its plugin`;
      note('not-audited', 'exchange', exchange, cause);
    }
  }

  const bindings = definitions.bindings.filter((binding) => {
    const { vhost, source, destination, to, routingKey } = binding;
    const thing = { vhost, name: bindingName(binding), at: binding.at };
    if (source === '') return false;
    const type = exchanges.get(idOf({ vhost, name: source }))?.type;
    const hashes = type === 'topic' ? routingKey.split('.').filter((word) => word === '#').length : 0;
    if (type === undefined) note('dangling-binding', 'binding', thing, `there is no exchange ${source}`);
    else if (!(to === 'queue' ? queues : exchanges).has(idOf({ vhost, name: destination })))
      note(
        'dangling-binding',
        'binding',
        thing,
        to === 'queue' && destination.startsWith('amq.')
          ? `an import makes no queue ${destination}, since only the broker may give such a name`
          : `there is no ${to} ${destination}`,
      );
    else if (hashes > MAX_HASHES && isFrom(cluster.version, '4.3.5'))
      note('binding-refused', 'binding', thing, `its key has ${hashes} "#" wildcards`);
    else if (type === 'headers' && !MATCHES.includes(binding.arguments['x-match']))
      note('binding-refused', 'binding', thing, 'its "x-match" must be all, any, all-with-x or any-with-x');
    else return true;
    return false;
  });
  return { ...cluster, queues, exchanges, bindings, policies, router: new Router(queues, exchanges, bindings), hits };
}

function differs(a: Written, b: Written): boolean {
  return !isDeepStrictEqual({ ...a, at: undefined }, { ...b, at: undefined });
}

/** An import skips the broker's own names, and what exists already. */
function firstOfEach<T extends Named & Written>(kind: 'queue' | 'exchange', things: readonly T[], note: Note): T[] {
  return [...grouped(things, idOf).values()].flatMap(([first, ...again]) => {
    if (!first) return [];
    if (first.name === '' || first.name.startsWith('amq.')) {
      if (kind === 'queue' && first.name.startsWith('amq.gen-'))
        note('framework-queues', kind, first, 'named by the broker');
      else if (kind === 'queue' || !(first.name === '' || Object.hasOwn(BUILT_IN, first.name)))
        note('entry-skipped', kind, first, 'its name is one that only the broker may give');
      return [];
    }
    const other = again.find((each) => differs(each, first));
    if (other) note('entry-skipped', kind, other, 'it is defined again, differently; the audit goes by the first');
    return [first];
  });
}

/** The policies that the broker takes, highest priority first. */
function activePolicies(
  cluster: AuditedCluster,
  definitions: Definitions,
  vhosts: readonly string[],
  note: Note,
): ActivePolicy[] {
  const defaults = defaultPolicies(cluster.conf).flatMap((policy) => {
    const regex = compile(policy.vhost);
    if (typeof regex === 'string') note('not-audited', 'policy', policy, 'the audit cannot read its vhost_pattern');
    const owner = `the default policy "${policy.name}" of rabbitmq.conf`;
    return typeof regex === 'string' ? [] : [{ policy, regex, names: vhosts, owner }];
  });
  const seeded = searchAll(defaults).flatMap((matched, index) =>
    [...matched].map((vhost) => ({ ...(defaults[index]?.policy as WrittenPolicy), vhost })),
  );
  // A policy replaces an earlier one of its name.
  const keyOf = (policy: WrittenPolicy): string => `${policy.isOperator}${idOf(policy)}`;
  const latest = new Map([...seeded, ...definitions.policies].map((each) => [keyOf(each), each]));
  for (const policy of definitions.policies) {
    if (differs(policy, latest.get(keyOf(policy)) ?? policy))
      note('entry-skipped', 'policy', policy, 'a later policy of the same name replaces it');
  }

  const namesIn = (things: readonly Named[], always: readonly string[]): Map<string, string[]> => {
    const names = new Map(vhosts.map((vhost) => [vhost, [...always]]));
    for (const { vhost, name } of things) names.get(vhost)?.push(name);
    return names;
  };
  const queues = namesIn(definitions.queues, []);
  const exchanges = namesIn(definitions.exchanges, Object.keys(BUILT_IN));
  const both = namesIn([...definitions.queues, ...definitions.exchanges], Object.keys(BUILT_IN));
  const searches = [...latest.values()].flatMap((written) => {
    const accepted = accept(written, cluster, note);
    if (!accepted) return [];
    const { vhost, name, isOperator } = written;
    const among = !reaches(written, 'exchange') ? queues : reaches(written, 'classic') ? both : exchanges;
    const owner = `the ${isOperator ? 'operator ' : ''}policy "${name}" in vhost "${vhost}"`;
    return [{ ...accepted, names: among.get(vhost) ?? [], owner }];
  });
  const found = searchAll(searches);
  return searches
    .map(({ policy }, index) => ({ ...policy, matched: found[index] as Set<string> }))
    .sort((a, b) => b.priority - a.priority);
}

/** A policy that is refused for its mirroring alone stays in without it, since that is what its owner must do. */
function accept(
  written: WrittenPolicy,
  { version, conf }: AuditedCluster,
  note: Note,
): { policy: Omit<ActivePolicy, 'matched'>; regex: RegExp } | undefined {
  let policy = written;
  const mirrors = Object.keys(written.definition).some(isMirroring);
  if (mirrors && (isFrom(version, '4.0') || denialOf('classic_queue_mirroring', version, conf))) {
    note('mirroring-refused', 'policy', written);
    policy = { ...written, definition: without(written.definition, isMirroring) };
    if (Object.keys(policy.definition).length === 0) return undefined;
  } else if (mirrors) note('mirroring-deprecated', 'policy', written);

  const { pattern = '' } = policy;
  const regex = compile(pattern);
  const problem =
    policyProblem(policy, version, conf) ?? (regex === 'invalid' && 'its "pattern" is no regular expression');
  if (problem) note('policy-refused', 'policy', policy, problem);
  else if (typeof regex === 'string')
    note('not-audited', 'policy', policy, 'its pattern has syntax that only PCRE reads: write it more plainly');
  else return { policy: { ...policy, pattern }, regex };
  return undefined;
}
