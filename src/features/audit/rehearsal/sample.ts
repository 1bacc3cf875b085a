// Which queues are rehearsed, and what each one's limits leave room for.

import { counted, timeSpan } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { type Arrival, deadLetterRoute, isOnlyTo } from '../../../definitions/model/dead-letters.js';
import { queueKindOf, type ResolvedQueue } from '../../../definitions/model/queue.js';
import { assignLabels } from '../../../definitions/topology/labels.js';
import { isLoadable } from '../../../definitions/topology/loadable.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import type { Exchange, Route } from '../../../rabbitmq/routing.js';
import { line, name } from '../../../scenario/values.js';

/** Up to this many queues are all rehearsed. Of more, one of each shape is. */
export const FEW_QUEUES = 50;
const MOST_SHAPES = 100;
const MOST_QUEUES = 200;

export const MESSAGE_BYTES = 64;
const BATCH = 20;
/** The most messages that one fault's steps send to one queue. */
const LOAD = 300;
/** A time to live below this could run out between a fault and the reading that follows it. */
export const SHORT_MS = 600_000;

export interface SampledQueue {
  readonly queue: ResolvedQueue;
  readonly label: string;
  /** The queues of its shape that are not rehearsed themselves. */
  readonly standsFor: readonly ResolvedQueue[];
  readonly entry: Arrival;
  /** The way in, and the way of its dead letters. */
  readonly routes: readonly Route<ResolvedQueue>[];
  /** The rehearsed queue that its dead letters reach. */
  readonly target: ResolvedQueue | undefined;
  /** Whether a consumer rejects some messages, to see where they go. */
  readonly rejects: boolean;
  /** It would hold dead letters that have nowhere to go for ever, and could not be read to its end. */
  readonly wouldClog: boolean;
  readonly batch: number;
  /** Whether it has room for the publishes that show if it serves. */
  readonly isProbed: boolean;
  /** Its shortest time to live, before and after any upgrade. */
  readonly ttlMs: number;
  readonly capacity: number;
  /** A setting of its own under which it could drop the rehearsal's messages by design. */
  readonly exemption: string | undefined;
}

export interface Omitted extends Named {
  readonly reason: string;
}

/** Whether the lab's copy of the route goes where the real one does. */
function canFollow({ isCertain, exchanges, bindings }: Route<ResolvedQueue>): boolean {
  // A built-in exchange gets an alternate from a policy alone, and the lab loads policies for queues.
  const isAsReal = (each: Exchange): boolean => isLoadable(each) && !(each.name.startsWith('amq.') && each.alternate);
  return (
    isCertain && exchanges.every(isAsReal) && bindings.every(({ routingKey }) => line.safeParse(routingKey).success)
  );
}

function obstacleTo(queue: ResolvedQueue, { upgraded }: Audited): string | undefined {
  const refusal = queue.refusal ?? upgraded?.queues.get(idOf(queue))?.refusal;
  if (refusal !== undefined) return `the broker refuses it: ${refusal}`;
  const isNamed = [queue.name, queue.vhost].every((each) => name.safeParse(each).success);
  return isNamed ? undefined : "a scenario cannot hold its name or its vhost's, for its length or a control character";
}

function limitsOf(queue: ResolvedQueue, { upgraded }: Audited): Pick<SampledQueue, 'ttlMs' | 'capacity'> {
  const both = [queue, upgraded?.queues.get(idOf(queue)) ?? queue];
  // A stream counts each message's envelope too.
  const bytes = MESSAGE_BYTES + (queue.type === 'stream' ? 1000 : 0);
  const lengths = both.flatMap((each) => [each.maxLength ?? Infinity, (each.maxLengthBytes ?? Infinity) / bytes]);
  return {
    ttlMs: Math.min(...both.map(({ messageTtlMs }) => messageTtlMs ?? Infinity)),
    capacity: Math.floor(Math.min(...lengths)),
  };
}

/** All that a fault's outcome could depend on. Names and the exact figures of limits are left out. */
function shapeOf(queue: ResolvedQueue, audited: Audited): string {
  const own = (each: ResolvedQueue): unknown[] => {
    const { ttlMs, capacity } = limitsOf(each, audited);
    return [queueKindOf(each), ttlMs < SHORT_MS, capacity < LOAD];
  };
  const { overflow, deliveryLimit, isLazy, deadLettering, arguments: args } = queue;
  const paths = audited.deadLetters.get(queue);
  const traits = [overflow, deliveryLimit === undefined, isLazy, 'x-max-priority' in args, deadLettering?.strategy];
  return JSON.stringify([own(queue), traits, paths?.deadEnd === undefined, paths?.targets.slice(0, 1).map(own)]);
}

/** A dead letter keeps its routing key unless its queue sets one, so the way in can decide the way out. */
function entryOf(queue: ResolvedQueue, { broker, deadLetters }: Audited): Arrival {
  const leadsOn = ({ exchange, routingKey }: Arrival): boolean => {
    const wayIn = broker.router.route(queue.vhost, exchange, routingKey);
    const wayOut = deadLetterRoute(queue, routingKey, broker);
    const isUsable = line.safeParse(routingKey).success && canFollow(wayIn) && isOnlyTo(queue, wayIn);
    return isUsable && wayOut.queues.some((each) => each !== queue);
  };
  return deadLetters.get(queue)?.arrivals.find(leadsOn) ?? { exchange: '', routingKey: queue.name, isExact: true };
}

export function sample(audited: Audited): { sampledQueues: SampledQueue[]; omitted: Omitted[]; isSample: boolean } {
  const { broker, deadLetters } = audited;
  const omitted: Omitted[] = [];
  const omit = ({ vhost, name }: ResolvedQueue, reason: string): unknown => omitted.push({ vhost, name, reason });
  const fit = [...broker.queues.values()].filter((queue) => {
    const obstacle = obstacleTo(queue, audited);
    if (obstacle !== undefined) omit(queue, obstacle);
    return obstacle === undefined;
  });
  const isSample = fit.length > FEW_QUEUES;
  const shapes = isSample
    ? [...grouped(fit, (queue) => shapeOf(queue, audited)).values()]
    : fit.map((queue) => [queue]);
  shapes.sort((a, b) => b.length - a.length);

  const chosen = new Set(shapes.slice(0, MOST_SHAPES).flatMap((alike) => alike.slice(0, 1)));
  const ways = new Map<
    ResolvedQueue,
    { entry: Arrival; wayOut: Route<ResolvedQueue> | undefined; target: ResolvedQueue | undefined }
  >();
  for (const queue of chosen) {
    const entry = entryOf(queue, audited);
    const wayOut = queue.deadLettering && deadLetterRoute(queue, entry.routingKey, broker);
    const reached =
      wayOut && canFollow(wayOut) ? wayOut.queues.filter((each) => each !== queue && !obstacleTo(each, audited)) : [];
    const target = reached.find((each) => chosen.has(each) || chosen.size < MOST_QUEUES);
    if (target) chosen.add(target);
    ways.set(queue, { entry, wayOut, target });
  }
  const others = new Map(shapes.map((alike) => [alike[0], alike.filter((each) => !chosen.has(each))]));
  for (const [first, rest] of others) {
    if (first && !chosen.has(first)) for (const each of rest) omit(each, `only ${MOST_SHAPES} shapes are rehearsed`);
  }

  const feedersOf = (queue: ResolvedQueue): number =>
    [...ways.values()].filter(({ wayOut }) => wayOut?.queues.includes(queue)).length;
  const isCrowded = (queue: ResolvedQueue): boolean => {
    const feeders = feedersOf(queue);
    return limitsOf(queue, audited).capacity < (feeders > 0 ? (feeders + 1) * LOAD : 2);
  };
  const labels = assignLabels([...chosen]);
  const sampledQueues = [...ways].map(([queue, { entry, wayOut, target }]): SampledQueue => {
    const { ttlMs, capacity } = limitsOf(queue, audited);
    let exemption: string | undefined;
    if (ttlMs < SHORT_MS) exemption = `its time to live of ${timeSpan(ttlMs)}`;
    else if (isCrowded(queue)) exemption = `its length limit, which leaves room for ${counted(capacity, 'message')}`;
    const canClog =
      queue.deadLettering?.strategy === 'at-least-once' &&
      (!target || (wayOut?.queues.some((each) => chosen.has(each) && isCrowded(each)) ?? false));
    const isDeadEnd =
      wayOut?.isCertain === true && wayOut.queues.length === 0 && deadLetters.get(queue)?.deadEnd !== undefined;
    // The rejecting consumer gives back what it took beyond its count, and a limit of 0 would drop that.
    const isBrittle = queue.deliveryLimit === 0 && feedersOf(queue) > 0;
    return {
      queue,
      label: labels.get(queue) as string,
      standsFor: others.get(queue) ?? [],
      entry,
      routes: [broker.router.route(queue.vhost, entry.exchange, entry.routingKey), ...(wayOut ? [wayOut] : [])],
      target,
      rejects:
        !exemption && !canClog && !isBrittle && !wayOut?.queues.includes(queue) && (target !== undefined || isDeadEnd),
      wouldClog: canClog && exemption !== undefined,
      batch: Math.max(1, Math.min(BATCH, Math.floor(capacity / 2))),
      isProbed: capacity >= LOAD,
      ttlMs,
      capacity,
      exemption,
    };
  });
  return { sampledQueues, omitted, isSample };
}
