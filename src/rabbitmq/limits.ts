// Which of a queue's arguments and its policy the broker obeys, from rabbit_amqqueue_process, rabbit_quorum_queue and
// rabbit_stream_queue.

import type { QueueType } from './queue-type.js';
import { isFrom } from './versions.js';

type Table = Readonly<Record<string, unknown>>;

const OVERFLOWS = ['drop-head', 'reject-publish', 'reject-publish-dlx'] as const;

export interface EffectiveLimits {
  /** How long a message is kept. For a stream it is `max-age`. */
  readonly messageTtlMs: number | undefined;
  /** How long the queue itself is kept while unused. */
  readonly expiresMs: number | undefined;
  readonly maxLength: number | undefined;
  readonly maxLengthBytes: number | undefined;
  /** What the queue really does when it is full. Only `drop-head` drops a message that was confirmed. */
  readonly overflow: (typeof OVERFLOWS)[number];
  /** How often a message may come back to a quorum queue, the broker's default included. */
  readonly deliveryLimit: number | undefined;
}

const DEFAULT_DELIVERY_LIMIT = 20;
/** A delivery limit that no message reaches. Unlike -1, it means the same on every version. */
export const ENDLESS_DELIVERIES = 1_000_000_000;
const AGE_MS = new Map(Object.entries({ Y: 31_536e6, M: 2592e6, D: 864e5, h: 36e5, m: 6e4, s: 1e3 }));

/** The lower of two limits. A negative delivery limit is none. */
export function stricter(a: number, b: number): number {
  return a < 0 || b < 0 ? Math.max(a, b) : Math.min(a, b);
}

function ageMs(age: unknown): number | undefined {
  const [, count, unit = ''] = /^(\d+)(.)$/.exec(String(age)) ?? [];
  return Number(count) * (AGE_MS.get(unit) ?? 0) || undefined;
}

/** `policy` is the effective definition: the queue's policy, merged with its operator policy. */
export function effectiveLimits(type: QueueType, args: Table, policy: Table, version: string): EffectiveLimits {
  /** The argument comes first, and the policy last. */
  const given = (key: string): unknown[] => [args[`x-${key}`], policy[key]].filter((value) => value !== undefined);
  const numbers = (key: string): number[] => given(key).filter((value) => typeof value === 'number');
  const lowest = (key: string): number | undefined => numbers(key).sort((a, b) => a - b)[0];

  if (type === 'stream') {
    return {
      messageTtlMs: ageMs(given('max-age').at(-1)),
      expiresMs: undefined,
      maxLength: undefined,
      maxLengthBytes: numbers('max-length-bytes').at(-1),
      overflow: 'drop-head',
      deliveryLimit: undefined,
    };
  }
  const limits = {
    messageTtlMs: lowest('message-ttl'),
    expiresMs: lowest('expires'),
    maxLength: lowest('max-length'),
    maxLengthBytes: lowest('max-length-bytes'),
  };
  if (type === 'classic') {
    const overflow = OVERFLOWS.find((each) => each === given('overflow')[0]) ?? 'drop-head';
    return { ...limits, overflow, deliveryLimit: undefined };
  }
  // A quorum queue accepts `reject-publish-dlx`, and then drops its head.
  const overflow = given('overflow').at(-1) === 'reject-publish' ? 'reject-publish' : 'drop-head';
  if (!isFrom(version, '4.0')) {
    // A negative limit does not yet mean none: the first return exceeds it.
    const limit = lowest('delivery-limit');
    const deliveryLimit = limit === undefined || limit >= ENDLESS_DELIVERIES ? undefined : Math.max(limit, 0);
    return { ...limits, expiresMs: numbers('expires').at(-1), overflow, deliveryLimit };
  }
  const asked = numbers('delivery-limit');
  const limit = asked.length > 0 ? asked.reduce(stricter) : DEFAULT_DELIVERY_LIMIT;
  return { ...limits, overflow, deliveryLimit: limit < 0 || limit >= ENDLESS_DELIVERIES ? undefined : limit };
}
