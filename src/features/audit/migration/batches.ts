// Which queues move together, and which others must be held or stopped meanwhile.
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { deadLetterRoute } from '../../../definitions/model/dead-letters.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import type { Link, ShovelEnd } from '../../../definitions/read/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { canBeHeld, type SortedQueue } from './sort.js';

export interface Batch {
  /** From 1, through the whole plan. */
  readonly number: number;
  readonly vhost: string;
  readonly queues: readonly ResolvedQueue[];
  /** Other queues whose dead letters can reach the batch. Their messages are held too. */
  readonly alsoHeld: readonly ResolvedQueue[];
  /** The same, but they may not outlast the move, so nothing can be held for them. */
  readonly mustBeEmpty: readonly ResolvedQueue[];
  /** The team's own that may use the vhost. */
  readonly shovels: readonly Link[];
}

function queuesAt(end: ShovelEnd | undefined, { queues, router }: Broker): readonly ResolvedQueue[] {
  if (end?.queue !== undefined) return [queues.get(idOf({ vhost: end.vhost, name: end.queue })) ?? []].flat();
  return end?.exchange === undefined ? [] : router.route(end.vhost, end.exchange, end.key).queues;
}

/** Each list has queues that feed each other, or that share the keys of a hashing exchange. */
function tiesIn({ broker, definitions }: Audited): ResolvedQueue[][] {
  const byRoute = grouped(
    [...broker.queues.values()].filter(({ deadLettering }) => deadLettering),
    (queue) => deadLetterRoute(queue, undefined, broker),
  );
  const hashing = [...broker.exchanges.values()].filter(({ type }) => /^x-(consistent|modulus)-hash$/.test(type));
  return [
    ...[...byRoute].flatMap(([{ queues }, sources]) => (queues.length > 0 ? [[...sources, ...queues]] : [])),
    ...definitions.links.map(({ ends }) => [
      ...(ends?.source?.queue === undefined ? [] : queuesAt(ends.source, broker)),
      ...queuesAt(ends?.destination, broker),
    ]),
    ...hashing.map(({ vhost, name }) =>
      broker.bindings.flatMap((each) =>
        each.vhost === vhost && each.source === name && each.to === 'queue'
          ? queuesAt({ vhost, queue: each.destination }, broker)
          : [],
      ),
    ),
  ];
}

/** The moving queues in the order of the files, parted so that no tie leads from one group to another in its vhost. */
function groupsOf(moving: readonly ResolvedQueue[], audited: Audited): ResolvedQueue[][] {
  const tiesOf = grouped(
    tiesIn(audited).flatMap((tie) => tie.map((queue) => ({ queue, tie }))),
    ({ queue }) => queue,
  );
  const firsts = new Map<ResolvedQueue, ResolvedQueue>();
  const followed = new Set<ResolvedQueue[]>();
  for (const first of moving) {
    if (firsts.has(first)) continue;
    const reached = new Set([first]);
    for (const queue of reached) {
      firsts.set(queue, first);
      for (const { tie } of tiesOf.get(queue) ?? []) {
        if (!followed.has(tie)) for (const other of tie) reached.add(other);
        followed.add(tie);
      }
    }
  }
  return [...grouped(moving, (queue) => idOf({ vhost: queue.vhost, name: idOf(firsts.get(queue) ?? queue) })).values()];
}

/** Those of `others` whose dead letters can reach a queue that moves, also through each other. */
function feedersOf(moving: readonly ResolvedQueue[], others: readonly SortedQueue[], broker: Broker): SortedQueue[] {
  const byRoute = grouped(
    others.filter(({ queue }) => queue.deadLettering),
    ({ queue }) => deadLetterRoute(queue, undefined, broker),
  );
  const reached = new Set(moving);
  for (let size = 0; size < reached.size; ) {
    size = reached.size;
    for (const [{ queues, isCertain }, sources] of byRoute)
      if (!isCertain || queues.some((queue) => reached.has(queue))) for (const { queue } of sources) reached.add(queue);
  }
  return others.filter(({ queue }) => reached.has(queue));
}

/** A batch has at most `size` queues, unless more than that are tied to each other. */
export function batchesOf(audited: Audited, sorted: readonly SortedQueue[], size: number): Batch[] {
  const moving = sorted.flatMap(({ queue, moves }) => (moves ? queue : []));
  const packed = [...grouped(groupsOf(moving, audited), ([first]) => first?.vhost).values()].flatMap((groups) => {
    const lists: ResolvedQueue[][] = [];
    for (const group of groups) {
      const roomy = lists.find(({ length }) => length + group.length <= size);
      if (roomy) roomy.push(...group);
      else lists.push([...group]);
    }
    return lists;
  });
  const inVhost = grouped(sorted, ({ queue }) => queue.vhost);
  return packed.map((queues, index) => {
    const { vhost } = queues[0] as ResolvedQueue;
    const own = new Set(queues);
    const others = (inVhost.get(vhost) ?? []).filter(({ queue }) => !own.has(queue) && !queue.refusal);
    const feeders = feedersOf(queues, others, audited.broker);
    return {
      ...{ number: index + 1, vhost, queues },
      alsoHeld: feeders.filter(canBeHeld).map(({ queue }) => queue),
      mustBeEmpty: feeders.filter((each) => !canBeHeld(each)).map(({ queue }) => queue),
      shovels: audited.definitions.links.filter(({ kind, mayUse }) => kind === 'shovel' && mayUse(vhost)),
    };
  });
}
