// Which queues stand for a cluster that has too many to rehearse them all.
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { queueKindOf, type ResolvedQueue } from '../../../definitions/model/queue.js';
import { destinationId, idOf } from '../../../rabbitmq/resources.js';
import type { Exchange } from '../../../rabbitmq/routing.js';
import { SHORT_MS } from '../rehearsal/sample.js';
import { TEMPORARY_MS } from './sort.js';
import { Ways } from './ways.js';

/** A sample is filled up to the first, and may grow to the second for the sake of further kinds. */
const [USUAL, MOST] = [100, 300];

export interface Sample {
  readonly queues: readonly ResolvedQueue[];
  /** One queue of each kind for which there was no room. */
  readonly missed: readonly ResolvedQueue[];
}

/** One queue of each kind, then one of each vhost, then some from all over the list, each with those that it feeds. */
export function sampleOf(queues: readonly ResolvedQueue[], audited: Audited): Sample {
  const { broker, deadLetters } = audited;
  const ways = new Ways(audited);
  const incoming = grouped(broker.bindings, (each) => each.to + destinationId(each));
  const fedBy = (queue: ResolvedQueue): readonly ResolvedQueue[] => [
    ...(deadLetters.get(queue)?.targets ?? []),
    ...ways.shovelled({ queue, key: undefined }).map((each) => each.queue),
  ];
  const kindOf = (queue: ResolvedQueue): string => {
    const { vhost, policy, operatorPolicy, messageTtlMs = Number.POSITIVE_INFINITY } = queue;
    const sources = (incoming.get(`queue${idOf(queue)}`) ?? []).map(({ source: name }) => idOf({ vhost, name }));
    const sets = [
      [queue.arguments, policy.policy?.definition, operatorPolicy.policy?.definition].flatMap((each) =>
        Object.keys(each ?? {}),
      ),
      sources.map((id) => `${broker.exchanges.get(id)?.type} ${incoming.has(`exchange${id}`)}`),
      fedBy(queue).map(queueKindOf),
    ];
    const isTemporary = (queue.expiresMs ?? Infinity) < TEMPORARY_MS;
    const traits = [
      queueKindOf(queue),
      queue.overflow,
      messageTtlMs < SHORT_MS,
      isTemporary,
      ways.shovels.has(idOf(queue)),
    ];
    return JSON.stringify([traits, sets.map((each) => [...new Set(each)].sort())]);
  };

  const chosen = new Set<ResolvedQueue>();
  const choose = (first: ResolvedQueue, most: number): boolean => {
    const added = new Set(chosen.has(first) ? [] : [first]);
    for (const queue of added) {
      if (chosen.size + added.size > most) return false;
      for (const next of fedBy(queue)) if (!chosen.has(next)) added.add(next);
    }
    for (const queue of added) chosen.add(queue);
    return true;
  };
  const groupsBy = (keyOf: (queue: ResolvedQueue) => string): ResolvedQueue[][] =>
    [...grouped(queues, keyOf).values()].sort((a, b) => b.length - a.length);
  const isMissed = (alike: readonly ResolvedQueue[]): boolean => !alike.some((queue) => chosen.has(queue));
  const kinds = groupsBy(kindOf);
  for (const alike of [...kinds, ...groupsBy(({ vhost }) => vhost)])
    if (isMissed(alike)) alike.some((queue) => choose(queue, MOST));
  const stride = Math.ceil(queues.length / Math.max(1, USUAL - chosen.size));
  for (const queue of queues.filter((_, index) => index % stride === stride - 1)) choose(queue, USUAL);
  return {
    queues: queues.filter((queue) => chosen.has(queue)),
    missed: kinds.filter(isMissed).flatMap((alike) => alike.slice(0, 1)),
  };
}

/** The exchanges by which messages come to these queues, and by which their dead letters and shovels leave. */
export function exchangesAround(queues: readonly ResolvedQueue[], audited: Audited): Exchange[] {
  const { bindings, exchanges } = audited.broker;
  const { shovels } = new Ways(audited);
  const incoming = grouped(bindings, (each) => each.to + destinationId(each));
  const sourcesOf = (key: string): string[] =>
    (incoming.get(key) ?? []).map(({ vhost, source: name }) => idOf({ vhost, name }));
  const ids = new Set(
    queues.flatMap((queue) => [
      ...sourcesOf(`queue${idOf(queue)}`),
      ...(queue.deadLettering ? [idOf({ vhost: queue.vhost, name: queue.deadLettering.exchange })] : []),
      ...(shovels.get(idOf(queue)) ?? []).map(({ destination: { vhost, exchange = '' } }) =>
        idOf({ vhost, name: exchange }),
      ),
    ]),
  );
  const byAlternate = grouped([...exchanges.values()], ({ vhost, alternate = '' }) => idOf({ vhost, name: alternate }));
  for (const id of ids) {
    if (!exchanges.has(id)) continue;
    for (const source of [...sourcesOf(`exchange${id}`), ...(byAlternate.get(id) ?? []).map(idOf)]) ids.add(source);
  }
  return [...exchanges.values()].filter((each) => ids.has(idOf(each)));
}
