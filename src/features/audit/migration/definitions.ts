// The corrected definitions. The audit itself is asked what is still wrong with them, until nothing is.
// They add no queue, exchange or binding, since the files never show everyone who depends on today's routes.

import type { Conf } from '../../../base/conf.js';
import type { FieldTable } from '../../../base/field-table.js';
import { isSecretName, secretsIn } from '../../../base/secrets/find.js';
import { type Audited, auditDefinitions } from '../../../definitions/audit.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { keyOf } from '../../../definitions/model/keys.js';
import { merge, without } from '../../../definitions/model/policies.js';
import { typeNamed } from '../../../definitions/model/queue.js';
import { bindingName, parseDefinitions } from '../../../definitions/read/definitions.js';
import { type FindingSubject, RULES } from '../../../definitions/rules/catalogue.js';
import { asDefinitions, type BrokerTopology } from '../../../definitions/topology/definitions.js';
import { NEWEST_KNOWN } from '../../../rabbitmq/changes.js';
import { ENDLESS_DELIVERIES } from '../../../rabbitmq/limits.js';
import { idOf, idWithKind, type Named } from '../../../rabbitmq/resources.js';
import { withEndlessDeliveries } from './delivery-limit.js';
import { correctPolicies, type PolicyChanges } from './policies.js';
import { isClassicByDefault } from './settings.js';
import { type SortedQueue, sortQueues } from './sort.js';

export interface LeftOut extends Pick<FindingSubject, 'kind' | 'vhost' | 'name'> {
  readonly reason: string;
}

export interface CorrectedDefinitions {
  readonly sorted: readonly SortedQueue[];
  readonly topology: BrokerTopology;
  readonly policyChanges: PolicyChanges;
  /** What the cluster is at the end. */
  readonly after: Broker;
  /** What policies give to each moved queue that no classic queue can have, such as a delivery limit. */
  readonly gained: readonly (Named & { readonly settings: FieldTable })[];
  /** Apart from queues, of which `sorted` tells. */
  readonly leftOut: readonly LeftOut[];
  /** The errors that the corrected files still have, since no change to them could mend these and keep each route. */
  readonly unresolved: readonly LeftOut[];
}

type Flaw = FindingSubject & { readonly id: string; readonly reason: string };

const ENTRIES: readonly string[] = ['queue', 'exchange', 'binding', 'policy'];
/** Any cure for it sends messages elsewhere, so that is for the team to choose. */
const DEAD_END = 'dead-letter-nowhere';

/** The errors that are not waived. */
function errorsOf({ audit }: Audited, original: Audited): Flaw[] {
  const waived = new Set(
    original.audit.waived.flatMap(({ id, subjects }) => subjects.map((each) => id + idWithKind(each))),
  );
  return audit.findings
    .filter(({ severity }) => severity === 'error')
    .flatMap(({ id, summary, subjects }) =>
      subjects.map((each) => ({ ...each, id, reason: `${id}: ${each.detail ?? summary.replace(/\.$/, '')}.` })),
    )
    .filter((each) => !waived.has(each.id + idWithKind(each)));
}

/** By its name, or by what it holds at any depth. What the broker routes by has to stay. */
export function isSecretIn(args: FieldTable): (key: string) => boolean {
  const isBrokers = (key: string): boolean => keyOf(key.replace(/^x-/, ''), NEWEST_KNOWN) !== undefined;
  return (key) => isSecretName(key) || (!isBrokers(key) && secretsIn(JSON.stringify(args[key] ?? null)).length > 0);
}

/** The broker ignores an argument that it does not know, so a queue or an exchange works the same without it. */
function withoutSecrets<T extends { readonly arguments: FieldTable }>(thing: T): T {
  return { ...thing, arguments: without(thing.arguments, isSecretIn(thing.arguments)) };
}

function secretArguments({ definitions }: Audited): LeftOut[] {
  return (['queue', 'exchange'] as const).flatMap((kind) =>
    definitions[`${kind}s`].flatMap(({ vhost, name, arguments: args }) =>
      Object.keys(args)
        .filter(isSecretIn(args))
        .map((key) => ({ kind, vhost, name, reason: `only its argument "${key}", which could be a secret.` })),
    ),
  );
}

function assemble(
  { broker, definitions }: Audited,
  { sorted, policyChanges }: Pick<CorrectedDefinitions, 'sorted' | 'policyChanges'>,
  isIn: (kind: FindingSubject['kind'], thing: Named) => boolean,
): BrokerTopology {
  const queues = sorted.flatMap(({ queue: { vhost, name }, arguments: args }) =>
    args ? [{ vhost, name, arguments: args }] : [],
  );
  const firsts = new Map(definitions.exchanges.toReversed().map((each) => [idOf(each), each]));
  const own = definitions.exchanges.filter((each) => firsts.get(idOf(each)) === each && !/^(amq\.|$)/.test(each.name));
  const exchanges = own.filter((each) => isIn('exchange', each));
  const queueIds = new Set(queues.map(idOf));
  const bindings = broker.bindings.filter((binding) => {
    const { vhost, source, destination, to } = binding;
    const end = { vhost, name: destination };
    const arrives = to === 'queue' ? queueIds.has(idOf(end)) : isIn('exchange', end);
    return (
      arrives && isIn('exchange', { vhost, name: source }) && isIn('binding', { vhost, name: bindingName(binding) })
    );
  });
  const unreadable = new Set(broker.hits.filter(({ id }) => id === 'not-audited').map(idWithKind));
  const asWritten = definitions.policies.filter((each) => unreadable.has(idWithKind({ ...each, kind: 'policy' })));
  const policies = [...policyChanges.policies, ...asWritten].filter((each) => isIn('policy', each));

  const used = [queues, exchanges, bindings, policies].flatMap((list) => list.map(({ vhost }) => vhost));
  const stated = new Map(definitions.vhosts.map(({ name, defaultQueueType }) => [name, defaultQueueType]));
  // A move states the default type, so that a declaration with none is still taken. An import without it would undo that.
  const moved = new Set(sorted.flatMap(({ queue, moves }) => (moves && isClassicByDefault(broker) ? queue.vhost : [])));
  const vhosts = [...new Set([...stated.keys(), ...used])].map((name) => ({
    name,
    defaultQueueType: typeNamed(stated.get(name) ?? (moved.has(name) ? 'classic' : undefined)),
  }));
  return { vhosts, queues: queues.map(withoutSecrets), exchanges: exchanges.map(withoutSecrets), bindings, policies };
}

function gainedBy(sorted: readonly SortedQueue[], after: Broker): CorrectedDefinitions['gained'] {
  return sorted.flatMap(({ queue, moves }) => {
    const { policy, operatorPolicy } = after.queues.get(idOf(queue)) ?? {};
    const merged = merge(policy?.policy?.definition, operatorPolicy?.policy?.definition);
    const settings = without(
      merged,
      (key) => merged[key] === ENDLESS_DELIVERIES || (keyOf(key, after.version)?.policy?.includes('classic') ?? false),
    );
    return moves && Object.keys(settings).length > 0 ? [{ vhost: queue.vhost, name: queue.name, settings }] : [];
  });
}

export function correctDefinitions(audited: Audited, target: Broker, conf: Conf): CorrectedDefinitions {
  const { broker } = audited;
  const { version, nodes } = target;
  const unfit = new Map<string, LeftOut>();
  const isIn = (kind: FindingSubject['kind'], thing: Named): boolean => !unfit.has(idWithKind({ ...thing, kind }));
  const isFit = (policy: Named): boolean => isIn('policy', policy);
  const deadEnds = new Set(
    errorsOf(audited, audited).flatMap((each) => (each.id === DEAD_END ? idWithKind(each) : [])),
  );
  let sorted = sortQueues(audited, target);
  for (;;) {
    const policyChanges = withEndlessDeliveries(
      correctPolicies(broker, sorted, version, isFit),
      broker,
      sorted,
      version,
    );
    const topology = assemble(audited, { sorted, policyChanges }, isIn);
    const definitions = parseDefinitions(JSON.stringify(asDefinitions(topology)), 'the corrected definitions');
    const again = auditDefinitions({ definitions, conf, rabbitmq: version, nodes });
    const all = errorsOf(again, audited);
    const others = all.filter(({ id }) => id !== DEAD_END);
    const errors = others.filter((each) => ENTRIES.includes(each.kind) && !unfit.has(idWithKind(each)));
    if (errors.length === 0) {
      const refused = broker.hits.flatMap(({ id, kind, vhost, name, detail }) =>
        ['policy-refused', 'dangling-binding', 'binding-refused', 'entry-skipped'].includes(id)
          ? [{ kind, vhost, name, reason: `${id}: ${detail}.` }]
          : [],
      );
      const leftOut = [
        ...refused,
        ...[...unfit.values()].filter(({ kind }) => kind !== 'queue'),
        ...secretArguments(audited),
      ];
      // The cluster keeps the queues that these definitions leave out, so only today's dead ends are real.
      const stranded = all
        .filter((each) => each.id === DEAD_END && deadEnds.has(idWithKind(each)))
        .map((each) => ({ ...each, reason: `${each.reason} That is so today, and stays so. ${RULES[DEAD_END].fix}` }));
      const unresolved = [...others, ...stranded];
      const { policies, set, cleared } = policyChanges;
      const dropped = broker.policies.filter((each) => !isFit(each) && !cleared.includes(each));
      return {
        ...{ sorted, topology, leftOut, unresolved, after: again.broker, gained: gainedBy(sorted, again.broker) },
        policyChanges: { policies: policies.filter(isFit), set: set.filter(isFit), cleared: [...cleared, ...dropped] },
      };
    }

    for (const each of errors) unfit.set(idWithKind(each), each);
    sorted = sorted.map((each): SortedQueue => {
      const flaw = unfit.get(idWithKind({ ...each.queue, kind: 'queue' }));
      const reason = `Only its application can mend what the audit finds. ${flaw?.reason}`;
      return flaw ? { queue: each.queue, group: 'change', moves: false, reason, arguments: undefined } : each;
    });
  }
}
