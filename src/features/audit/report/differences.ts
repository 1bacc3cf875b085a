// How a quorum queue treats an unchanged client otherwise than a mirrored one did. No rehearsal has such clients.
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { namesOf } from './names.js';

/** A queue that the plan moves, as far as the files show it. */
interface MovedQueue extends Pick<ResolvedQueue, 'vhost' | 'name' | 'expiresMs' | 'deadLettering' | 'overflow'> {
  readonly hasDeliveryLimit: boolean;
}

export interface Difference {
  readonly text: string;
  /** The first version that has it. */
  readonly from?: string;
  /** Which queues have it, if the files can tell. */
  readonly concerns?: (queue: MovedQueue) => boolean;
  /** It loses messages unless the team acts, so the plan leaves it open. */
  readonly losesData?: true;
}

const DIFFERENCES: readonly Difference[] = [
  {
    text: 'Declaring a quorum queue again does not renew its expiry. So a queue that only declarations keep alive is deleted with its messages. Keep a consumer on it, or take "x-expires" out of its declarations and "expires" out of its policies before you write the plan.',
    concerns: ({ expiresMs }) => expiresMs !== undefined,
    losesData: true,
  },
  {
    text: 'From 4.0 on, a message that is requeued more than 20 times is dead-lettered. If its dead letters come back to the queue with no reject on the way, as through a delay queue, the broker sees a cycle and drops it. Reject it in place of requeuing it, or set "delivery-limit" to -1 in a policy once every node runs 4.0.',
    from: '4.0',
    concerns: ({ deadLettering }) => Boolean(deadLettering),
  },
  {
    text: 'A quorum queue with "reject-publish" can take messages beyond its length limit, so do not use it as a lock. The way back of its move then stops until consumers have made room.',
    concerns: ({ overflow }) => overflow === 'reject-publish',
  },
  {
    text: 'If "default_queue_type" is "quorum" in rabbitmq.conf and the vhost has no default of its own, 3.13 refuses a client that declares a moved queue with no type. Add "x-queue-type": "quorum" to those declarations before the move.',
  },
  {
    text: 'From 4.0 on, the "priority" of a message changes its place in a quorum queue, also with no "x-max-priority". If the order matters, have the publishers set none.',
    from: '4.0',
  },
  {
    text: 'A consumer with no prefetch gets at most 2,000 unacknowledged messages from a quorum queue. One that waits for more before it acknowledges waits for ever, so have it acknowledge sooner.',
  },
  {
    text: 'On 3.13, a requeued message goes to the back of a quorum queue that has no delivery limit. If it must keep its place, set "delivery-limit" in a policy, with a dead-letter exchange.',
    concerns: ({ hasDeliveryLimit }) => !hasDeliveryLimit,
  },
  {
    text: 'A quorum queue refuses a consumer with a global prefetch or "x-cancel-on-ha-failover". The checks name those that are connected. Use a prefetch for each consumer, and expect duplicates after a failover with no cancellation.',
  },
  {
    text: 'A quorum queue refuses "if-empty" and "if-unused" in a deletion, and basic.get if it has a single active consumer. It lets others in beside an exclusive consumer.',
  },
  {
    text: 'A queue that an application deletes and declares again, or that expires, comes back as a classic queue. So add "x-queue-type": "quorum" to its declaration, but never to that of an exclusive queue, which the broker would refuse.',
  },
];

/** Those that bear on these queues up to the version `target`. Each text names at most `most` queues. */
export function differencesFor(moved: readonly MovedQueue[], target: string, most: number = Infinity): Difference[] {
  return DIFFERENCES.flatMap((each) => {
    const queues = moved.filter(each.concerns ?? (() => true));
    if (queues.length === 0 || (each.from && !isFrom(target, each.from))) return [];
    return each.concerns ? { ...each, text: `${each.text} That is so for ${namesOf(queues, most)}.` } : each;
  });
}

/** For a rehearsal. It goes by what the files say, since the default limit of 4.0 is not there on 3.13. */
export function differencesAfter(moved: readonly ResolvedQueue[], target: string, most?: number): Difference[] {
  const hasLimit = ({ arguments: args, policy, operatorPolicy }: ResolvedQueue): boolean =>
    'x-delivery-limit' in args ||
    [policy, operatorPolicy].some((each) => 'delivery-limit' in (each.policy?.definition ?? {}));
  return differencesFor(
    moved.map((queue) => ({ ...queue, hasDeliveryLimit: hasLimit(queue) })),
    target,
    most,
  );
}
