// Whether the answers that publishers got speak of one queue. A publish has one answer for all the queues that it is
// routed to, and none if it asks for no confirm.
import type { PublishLog } from '../publish-log.js';
import type { Context } from './context.js';

/** Where each publisher's messages may now go straight, and the same by queue. */
interface Reach {
  readonly of: ReadonlyMap<PublishLog, readonly string[]>;
  readonly into: ReadonlyMap<string, readonly PublishLog[]>;
  /** The queues into which another may pass on a new message. */
  readonly fed: ReadonlySet<string>;
}

/** All the queues of one assessment share it. */
const reaches = new WeakMap<Context, Reach>();

/** The broker has not refused all that it has sent since the time that checks count from. */
function mayBeTaken(publishLog: PublishLog, { record }: Context): boolean {
  return [...record.availability.contacts(publishLog).values()].some(({ sent, refusals }) => sent > refusals);
}

function reachIn(context: Context): Reach {
  const known = reaches.get(context);
  if (known) return known;
  const { routes, publishLogs } = context.record;
  const of = new Map(publishLogs.map((each) => [each, routes.reachOf(each.step.args, each.queues)]));
  const into = new Map<string, PublishLog[]>();
  for (const [publishLog, queues] of of)
    for (const queue of queues) into.set(queue, [...(into.get(queue) ?? []), publishLog]);
  const taking = [...into].filter(([, senders]) => senders.some((each) => mayBeTaken(each, context)));
  const fed = new Set(taking.flatMap(([queue]) => [...routes.pathsFrom(queue).keys()]));
  const reach = { of, into, fed };
  reaches.set(context, reach);
  return reach;
}

/** Why the lack of a confirm through these nodes need not mean that the queue took nothing. */
export function routingDoubt(queue: string, nodes: readonly string[], context: Context): string | undefined {
  const { routes, availability } = context.record;
  const { publishLogs } = context.record.queue(queue);
  const { of, into, fed } = reachIn(context);
  const senders = into.get(queue) ?? [];
  if (senders.some((each) => !publishLogs.includes(each) && availability.isConfirmed(each)))
    return 'publishes to other queues were, and the exchange may have routed them there too';

  const isAsking = (each: PublishLog): boolean =>
    each.step.args.confirms &&
    nodes.some((node) => Number.isFinite(availability.contacts(each).get(node)?.firstAttemptAt));
  const goesAlone = (each: PublishLog): boolean =>
    each.step.args.exchange === undefined ||
    (of.get(each)?.every((label) => label === queue) === true && routes.isBound(each.step.args, queue));
  const witnesses = publishLogs.filter((each) => isAsking(each) && goesAlone(each));
  if (witnesses.length === 0)
    return 'none was routed to it alone, so another queue or the lack of a binding may be the cause';

  // Publishes that have lost their binding show only that their own way in is closed.
  if (witnesses.some((each) => senders.includes(each))) return undefined;
  if (senders.some((each) => mayBeTaken(each, context)))
    return 'those that were refused have no binding to it, and it may have taken others that got no answer';
  return fed.has(queue)
    ? 'those that were refused have no binding to it, and another queue may have passed new messages on to it'
    : undefined;
}
