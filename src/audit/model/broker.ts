import {
  type Binding,
  bindingName,
  type Definitions,
  idOf,
  type Named,
  type Policy,
  type WrittenExchange,
} from '../read/definitions.js';
import type { FindingId, Hit, Subject } from '../rules/catalogue.js';
import { isMirroring } from './keys.js';
import { type ActivePolicy, compile, match, policyProblem, without } from './policies.js';
import { type Cluster, type Queue, resolveQueue } from './queue.js';
import { CORE_TYPES, type Exchange, grouped, Router } from './routing.js';
import { defaultPolicies, isPermitted, settingOf } from './settings.js';
import { isFrom } from './versions.js';

/** What a broker would hold after importing the definitions, if it skipped what it refuses and went on. */
export interface Broker extends Cluster {
  readonly queues: ReadonlyMap<string, Queue>;
  /** With the built-in ones of each vhost. */
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly bindings: readonly Binding[];
  /** Highest priority first. */
  readonly policies: readonly ActivePolicy[];
  readonly router: Router;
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

type Note = (id: FindingId, kind: Subject['kind'], thing: Named, detail?: string) => void;

export function importInto(cluster: Cluster, definitions: Definitions): Broker {
  const hits: Hit[] = [];
  const note: Note = (id, kind, { vhost, name }, detail) => hits.push({ id, kind, vhost, name, detail });
  for (const slip of definitions.slips) note('malformed-entry', slip.kind, slip, slip.detail);

  const declared = new Map(definitions.vhosts.map((vhost) => [vhost.name, vhost]));
  const lists = [definitions.queues, definitions.exchanges, definitions.bindings, definitions.policies];
  const vhosts = new Set(lists.flatMap((list) => list.map(({ vhost }) => vhost)));
  for (const name of vhosts) {
    if (name === definitions.assumedVhost) note('vhost-assumed', 'vhost', { vhost: name, name });
    else if (!declared.has(name) && name !== (settingOf(cluster.conf, 'default_vhost') ?? '/'))
      note('vhost-undeclared', 'vhost', { vhost: name, name });
  }

  const seeded = defaultPolicies(cluster.conf).flatMap((policy) => {
    const regex = compile(policy.vhost);
    return [...vhosts].flatMap((vhost) =>
      typeof regex !== 'string' && regex.test(vhost) ? [{ ...policy, vhost }] : [],
    );
  });
  // A policy replaces an earlier one of its name.
  const latest = new Map([...seeded, ...definitions.policies].map((each) => [`${each.isOperator}${idOf(each)}`, each]));
  const policies = [...latest.values()]
    .flatMap((policy) => activate(policy, cluster, note) ?? [])
    .sort((a, b) => b.priority - a.priority);
  const byVhost = grouped(policies, ({ vhost, isOperator }) => `${isOperator}${vhost}`);
  const policiesOf = (vhost: string): Record<'own' | 'operator', ActivePolicy[]> => ({
    own: byVhost.get(`false${vhost}`) ?? [],
    operator: byVhost.get(`true${vhost}`) ?? [],
  });

  const queues = new Map<string, Queue>();
  for (const queue of firstOfEach('queue', definitions.queues, note)) {
    queues.set(idOf(queue), resolveQueue(queue, declared.get(queue.vhost), policiesOf(queue.vhost), cluster));
  }

  const exchanges = new Map<string, Exchange>();
  const builtIn = [...vhosts].flatMap((vhost) =>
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
    const { vhost, name, type = 'direct', durable } = written;
    const { policy } = match(policiesOf(vhost).own, name, 'exchange', cluster.version);
    const alternate = [written.arguments, policy?.definition].map((table) => table?.['alternate-exchange']);
    const exchange = { vhost, name, type, durable, alternate: alternate.find((each) => typeof each === 'string') };
    exchanges.set(idOf(exchange), exchange);
    const since = LATER_TYPES.get(type);
    if (!CORE_TYPES.includes(type) && !(since && isFrom(cluster.version, since)))
      note('plugin-exchange', 'exchange', exchange, `its type is ${type}`);
  }

  const bindings = definitions.bindings.filter((binding) => {
    const { vhost, source, destination, to } = binding;
    const thing = { vhost, name: bindingName(binding) };
    if (source === '') return false;
    if (!exchanges.has(idOf({ vhost, name: source })))
      note('dangling-binding', 'binding', thing, `there is no exchange ${source}`);
    else if (!(to === 'queue' ? queues : exchanges).has(idOf({ vhost, name: destination })))
      note('dangling-binding', 'binding', thing, `there is no ${to} ${destination}`);
    else return true;
    return false;
  });
  return { ...cluster, queues, exchanges, bindings, policies, router: new Router(queues, exchanges, bindings), hits };
}

/** An import skips the broker's own names, and what exists already. */
function firstOfEach<T extends Named>(kind: 'queue' | 'exchange', things: readonly T[], note: Note): T[] {
  return [...grouped(things, idOf).values()].flatMap(([first, ...again]) => {
    if (!first) return [];
    if (first.name === '' || first.name.startsWith('amq.')) {
      if (kind === 'queue' || !(first.name === '' || Object.hasOwn(BUILT_IN, first.name)))
        note('entry-skipped', kind, first, 'its name is one that only the broker may give');
      return [];
    }
    if (again.some((each) => JSON.stringify(each) !== JSON.stringify(first)))
      note('entry-skipped', kind, first, 'it is defined again, differently; the audit goes by the first');
    return [first];
  });
}

/** A policy that is refused for its mirroring alone stays in without it, since that is what its owner must do. */
function activate(written: Policy, { version, conf }: Cluster, note: Note): ActivePolicy | undefined {
  let policy = written;
  const mirrors = Object.keys(written.definition).some(isMirroring);
  if (mirrors && (isFrom(version, '4.0') || !isPermitted(conf, 'classic_queue_mirroring', true))) {
    note('mirroring-refused', 'policy', written);
    policy = { ...written, definition: without(written.definition, isMirroring) };
    if (Object.keys(policy.definition).length === 0) return undefined;
  } else if (mirrors) note('mirroring-deprecated', 'policy', written);

  const { pattern = '' } = policy;
  const regex = compile(pattern);
  const problem = policyProblem(policy, version) ?? (regex === 'invalid' && 'its "pattern" is no regular expression');
  if (problem) note('policy-refused', 'policy', policy, problem);
  else if (typeof regex === 'string')
    note('not-audited', 'policy', policy, 'its pattern has syntax that only PCRE reads');
  else return { ...policy, pattern, regex };
  return undefined;
}
