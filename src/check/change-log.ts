// The requests of steps in the background, and all that deleted a queue while messages may have been on their way.
import type { ChangeAnswer, EventOf } from '../history/events.js';
import type { Step } from '../scenario/steps.js';
import { says } from './failures.js';
import type { PublishLog } from './publish-log.js';

/** With these the broker gives up in the middle, and what it had begun may still be done. */
const UNFINISHED = /INTERNAL_ERROR|CONNECTION_FORCED/;

export interface Deletion {
  readonly step: number;
  /** By a request, or by the end of the connection that owned the queue. */
  readonly by: 'request' | 'disconnection';
  readonly node: string;
  readonly begin: number;
  /** By then it has happened. */
  end: number;
  answer: ChangeAnswer;
  /** How many messages the queue held, if the broker said. */
  messages?: number | undefined;
  /** The latest message of each publisher that the queue had delivered when this began. */
  readonly delivered: ReadonlyMap<PublishLog, number>;
}

export interface RequestTally extends Record<ChangeAnswer | 'unsent', number> {
  /** The refusals that have the text of the step's `refused`. */
  expected: number;
  /** The first for each kind of answer. */
  readonly reasons: Partial<Record<ChangeAnswer | 'unsent', string | undefined>>;
}

export class ChangeLog {
  /** By queue, in the order of their beginnings. */
  readonly #deletions = new Map<string, Deletion[]>();
  /** By queue, when a declaration in the background was accepted. */
  readonly #declarations = new Map<string, number[]>();
  readonly #tallies = new Map<number, RequestTally>();
  readonly #open = new Map<number, { step: Step; queue: string | undefined; deletion: Deletion | undefined }>();

  deletionsOf(queue: string): readonly Deletion[] {
    return this.#deletions.get(queue) ?? [];
  }

  declarationsOf(queue: string): readonly number[] {
    return this.#declarations.get(queue) ?? [];
  }

  tallyOf(step: number): RequestTally {
    const tally = this.#tallies.get(step) ?? {
      accepted: 0,
      refused: 0,
      unanswered: 0,
      unsent: 0,
      expected: 0,
      reasons: {},
    };
    this.#tallies.set(step, tally);
    return tally;
  }

  #add(queue: string, deletion: Omit<Deletion, 'end'>): Deletion {
    const added = { ...deletion, delivered: new Map(deletion.delivered), end: Number.POSITIVE_INFINITY };
    if (!this.#deletions.get(queue)?.push(added)) this.#deletions.set(queue, [added]);
    return added;
  }

  sent({ request, node, queue, t }: EventOf<'changeSent'>, step: Step, delivered: Deletion['delivered']): void {
    const deletion =
      step.verb === 'delete' && queue !== undefined
        ? this.#add(queue, { step: step.number, by: 'request', node, begin: t, answer: 'unanswered', delivered })
        : undefined;
    this.tallyOf(step.number).unanswered++;
    this.#open.set(request, { step, queue, deletion });
  }

  /** Returns the queue that is now deleted, if one is. */
  answered({ request, answer, reason, messages, t }: EventOf<'changeAnswered'>): string | undefined {
    const open = this.#open.get(request);
    if (!open) throw new Error(`request ${request} is answered, and was never sent`);
    this.#open.delete(request);
    const { step, queue, deletion } = open;
    const tally = this.tallyOf(step.number);
    tally.unanswered--;
    tally[answer]++;
    tally.reasons[answer] ??= reason;
    if (answer === 'refused' && step.refused !== undefined && says(reason ?? '', step.refused)) tally.expected++;
    if (step.verb === 'declare' && queue !== undefined && answer === 'accepted')
      if (!this.#declarations.get(queue)?.push(t)) this.#declarations.set(queue, [t]);
    if (!deletion || answer === 'unanswered' || UNFINISHED.test(reason ?? '')) return undefined;
    Object.assign(deletion, { answer, messages, end: t });
    return answer === 'accepted' ? queue : undefined;
  }

  unsent({ step, reason }: EventOf<'changeUnsent'>): void {
    const tally = this.tallyOf(step);
    tally.unsent++;
    tally.reasons.unsent ??= reason;
  }

  /** The broker may notice much later than the client, so the queue is surely gone only once there is a new one. */
  ownerLeft(queue: string, left: Pick<Deletion, 'step' | 'node' | 'begin' | 'delivered'>): void {
    if (this.deletionsOf(queue).at(-1)?.end !== Number.POSITIVE_INFINITY)
      this.#add(queue, { ...left, by: 'disconnection', answer: 'accepted' });
  }

  ownerSubscribed(queue: string, t: number): void {
    const last = this.deletionsOf(queue).at(-1);
    if (last) last.end = Math.min(last.end, t);
  }
}
