// Follows a lost copy from the queue in which it was last known to be, through every queue that it may have reached unseen.
import { counted, timeSpan } from '../../base/formatting.js';
import type { RunRecord } from '../record.js';
import type { Hop } from '../routes.js';
import type { DropCount } from './drop-counts.js';
import { DropLimits, type Limit } from './limits.js';
import type { LostCopy } from './reason.js';

/** A queue that the copy may have been in. */
export interface Stop {
  readonly queue: string;
  /** How it would have come here. Empty for the queue where it counts as lost. */
  readonly way: readonly Hop[];
  /** Those that could have taken it from here. */
  readonly limits: readonly Limit[];
  /** Limits alone could have sent it round to here again, and RabbitMQ drops such a dead letter. */
  readonly isInCycle: boolean;
}

/** Why the copy's absence need not be a loss. */
export interface Excuse {
  /** Completes "... could explain". */
  readonly why: string;
  readonly counted?: DropCount | undefined;
}

export interface Trail {
  readonly stops: readonly [Stop, ...Stop[]];
  readonly mayBeDeadLettered: boolean;
  readonly excuses: readonly Excuse[];
  /** A limit fits the copy, but the brokers counted no drop by it. */
  readonly hasUnusedLimit: boolean;
  /** A step purged or deleted the queue where it counts as lost, and would have taken it if it was still there. */
  readonly wasCleared: boolean;
}

const isUnused = ({ counted }: Limit): boolean => counted?.isComplete === true && counted.most === 0;

/** A delivery limit is on by default, and what it drops is a loss like any other. */
const isMeantToDrop = ({ reason }: Limit): boolean => reason !== 'delivery_limit';

type Way = Pick<Trail, 'stops' | 'mayBeDeadLettered'>;

function endingIn(queue: string, fitting: readonly Limit[]): Way {
  const limits = fitting.filter((limit) => !isUnused(limit));
  return { stops: [{ queue, way: [], limits, isInCycle: false }], mayBeDeadLettered: false };
}

export class Trails {
  readonly #limits = new Map<string, DropLimits>();

  constructor(private readonly record: RunRecord) {}

  of(copy: LostCopy): Trail {
    const { queue } = copy.inQueue;
    const limits = this.#limitsOf(queue);
    const fitting = limits.on(copy);
    const canLeave = this.record.routes.hopsFrom(queue).length > 0;
    const { stops, mayBeDeadLettered } = canLeave ? this.#follow(copy, fitting) : endingIn(queue, fitting);
    const excuses: Excuse[] = [];
    for (const stop of stops) excuses.push(...this.#excusesAt(stop));
    return {
      stops,
      mayBeDeadLettered,
      excuses,
      hasUnusedLimit: fitting.some((limit) => limit.isShown && isUnused(limit)),
      wasCleared: Number.isFinite(limits.clearedAt(copy)),
    };
  }

  #follow(copy: LostCopy, own: Limit[]): Way {
    const { routes } = this.record;
    const first = copy.inQueue.queue;
    const fitting = new Map([[first, own]]);
    const limitsIn = (queue: string): Limit[] => {
      const limits = fitting.get(queue) ?? this.#limitsOf(queue).on(copy);
      fitting.set(queue, limits);
      return limits.filter((limit) => !isUnused(limit));
    };
    // The lab does not see a user's own consumer reject a message.
    const isOpen = ({ by, from }: Hop): boolean =>
      by === 'shovel' || limitsIn(from).length > 0 || this.record.queue(from).hasUnseenConsumer;
    const byLimits = ({ by, from }: Hop): boolean => by === 'deadLetter' && limitsIn(from).some(isMeantToDrop);
    const paths = routes.pathsFrom(first, isOpen);
    const stopAt = (queue: string, way: readonly Hop[]): Stop => ({
      queue,
      way,
      limits: limitsIn(queue),
      isInCycle: paths.has(queue) && routes.pathsFrom(queue, byLimits).has(queue),
    });
    const later = [...paths].flatMap(([queue, way]) => (queue === first ? [] : [stopAt(queue, way)]));
    return {
      stops: [stopAt(first, []), ...later],
      mayBeDeadLettered: routes.hopsFrom(first).some((hop) => hop.by === 'deadLetter' && isOpen(hop)),
    };
  }

  #limitsOf(queue: string): DropLimits {
    const limits = this.#limits.get(queue) ?? new DropLimits(this.record, queue);
    this.#limits.set(queue, limits);
    return limits;
  }

  #excusesAt({ queue, limits, isInCycle }: Stop): Excuse[] {
    const { limits: settings, drained, deliveryLog } = this.record.queue(queue);
    if (deliveryLog.anonymous > 0)
      return [{ why: `${counted(deliveryLog.anonymous, 'message')} with no message_id in ${queue}` }];
    const isEnd = !this.record.routes.hopsFrom(queue).some(({ by }) => by === 'deadLetter');
    if (!isEnd && !isInCycle) return [];
    const excuses: Excuse[] = limits.filter(isMeantToDrop).map(({ setting, counted }) => ({
      why: isEnd ? setting : `${setting}, in a cycle of dead letters with no reject,`,
      counted,
    }));
    if (isEnd && settings.tightest.expiresMs !== undefined && drained?.state === 'gone')
      excuses.push({ why: `${queue}'s expiry after ${timeSpan(settings.tightest.expiresMs)} unused` });
    return excuses;
  }
}
