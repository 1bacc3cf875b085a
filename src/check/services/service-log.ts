import { BY_CONTENT, type WireEventOf } from '../../history/wire.js';
import type { Args, StepOf } from '../../scenario/steps.js';
import { PublishLog } from '../publish-log.js';
import type { Connection } from './connections.js';

/** More routing keys than this are taken for any key. */
const MOST_KEYS = 100;

/** One publish. A message has several if it was sent again. */
export interface Try {
  readonly log: ServiceLog;
  readonly seq: number;
  readonly t: number;
  readonly connection: Connection;
  readonly sum: number;
  readonly routingKey: string;
  readonly shape: number | undefined;
  /** It holds the id of a request, or of a message of the lab. */
  readonly isTraced: boolean;
  /** The ids that it holds only in its properties or its routing key. */
  readonly outsideBody: readonly (number | string)[] | undefined;
  /** It is another message that looks the same as an earlier one, or cannot be shown not to be. */
  readonly isRepeat: boolean;
  /** How often the message has been sent again although the broker had it. */
  readonly needless: number;
  /** `cut short` if the lab ended the service before the answer came. */
  state: 'written' | 'waiting' | 'cut short' | WireEventOf<'answered'>['answer'];
}

export function isFailed({ state }: Try): boolean {
  return state === 'nacked' || state === 'returned' || state === 'never';
}

/** A message that was confirmed or written is left to its queue's own account. */
export function isAccounted({ log, seq }: Try): boolean {
  return log.isClaimed(seq) || log.arrived.has(seq);
}

/** Whether a publish with a known id is that message sent again, and not another that looks the same. */
function isRetry(earlier: Try, { id, sum }: WireEventOf<'published'>, connection: Connection): boolean {
  const isNamed = !id.startsWith(BY_CONTENT);
  const isAfterBreak = earlier.connection !== connection && earlier.connection.wasHit;
  if (earlier.state === 'waiting') return isAfterBreak || (isNamed && earlier.sum === sum);
  if (earlier.state === 'written') return isAfterBreak && earlier.sum === sum;
  // The confirm may have passed the tap, and not have been read before the connection broke.
  if (earlier.state === 'confirmed') return isAfterBreak && earlier.sum === sum && isNamed;
  return true;
}

/** Each fault can make a service do a message's work once more, as when what it had consumed is delivered again. */
function isRedone(earlier: Try, { id, sum }: WireEventOf<'published'>, faults: number): boolean {
  return !id.startsWith(BY_CONTENT) && earlier.sum === sum && earlier.needless < faults;
}

/** The messages that a service sent in one way to one set of queues. With no queues, the lab cannot follow them. */
export class ServiceLog extends PublishLog {
  readonly #ids: string[] = [];
  readonly #seqs = new Map<string, number>();
  readonly #keys = new Set<string | undefined>();
  readonly #claimedByRepeat = new Set<number>();
  /** Each message's latest try. */
  readonly tries: Try[] = [];
  /** The messages that some queue has delivered. */
  readonly arrived = new Set<number>();
  /** Those that share their id with a message that is not their equal, so that counting them proves nothing. */
  readonly unequal = new Set<number>();

  /** How many tries of messages that share an id the broker refused or never answered. */
  failedEquals = 0;

  constructor(
    client: number,
    t: number,
    { number, as }: StepOf<'service'>,
    queues: string[],
    readonly first: WireEventOf<'published'>,
    args: Pick<Args<'publish'>, 'to' | 'exchange'>,
    /** Replies and what the step says to ignore are owed to no queue. */
    readonly isIgnored: boolean,
  ) {
    const { routingKey, persistent, expirationMs } = first;
    const expiring = expirationMs !== undefined && { expiration: `${Math.max(1, expirationMs)}ms` };
    // `available` and `unavailable` go by publishers with `confirms`, which must be the lab's own.
    const publish = {
      ...args,
      ...expiring,
      routingKey,
      persistent,
      mandatory: false,
      confirms: false,
      size: 0,
      inFlight: 1,
    };
    super(
      { type: 'publisher', t, client, step: number, queues, via: 'any', everyMs: null },
      { number, as, verb: 'publish', args: publish },
    );
  }

  override get isExternal(): boolean {
    return true;
  }

  override get asksForConfirms(): boolean {
    return this.first.confirms;
  }

  override get sharesIds(): boolean {
    return this.unequal.size > 0;
  }

  override get furtherKeys(): (string | undefined)[] {
    return this.#keys.size > MOST_KEYS ? [undefined] : [...this.#keys];
  }

  override idOf(seq: number): string {
    return this.#ids[seq] ?? '';
  }

  override nodeOf(seq: number): string {
    return this.tries[seq]?.connection.node ?? this.via;
  }

  seqOf(id: string): number | undefined {
    return this.#seqs.get(id);
  }

  /** How many messages it stands for, with those that share an id. */
  get messages(): number {
    return this.length + [...this.sameId.values()].reduce((sum, count) => sum + count, 0);
  }

  /** `faults` is how many the service has been through. */
  publish(event: WireEventOf<'published'> & { t: number }, connection: Connection, faults: number): Try {
    const { id, t, sum, confirms, routingKey, outsideBody, shape } = event;
    for (const key of event.hidesKeys ? [undefined] : [event.routingKey, ...(event.cc ?? [])])
      if (this.#keys.size <= MOST_KEYS) this.#keys.add(key);
    const seq = this.#seqs.get(id) ?? this.#ids.push(id) - 1;
    this.#seqs.set(id, seq);
    const earlier = this.tries[seq];
    const isNeedless = earlier !== undefined && !isRetry(earlier, event, connection);
    const isRepeat = earlier !== undefined && (earlier.isRepeat || (isNeedless && !isRedone(earlier, event, faults)));
    const needless = (earlier?.needless ?? 0) + Number(isNeedless);
    const attempt: Try = {
      log: this,
      seq,
      t,
      connection,
      sum,
      routingKey,
      shape,
      isTraced: event.requests !== undefined || event.fed !== undefined,
      outsideBody,
      isRepeat,
      needless,
      state: 'waiting',
    };
    if (isRepeat && !this.sameId.has(seq)) this.sameId.set(seq, 0);
    // An id that is made of the content says that the content is equal, whatever its spelling.
    if (isRepeat && earlier.sum !== sum && !id.startsWith(BY_CONTENT)) this.unequal.add(seq);
    this.tries[seq] = attempt;
    this.sent({ type: 'sent', t, client: this.client, seq, node: connection.node, sum: 0 });
    if (!confirms) this.settle(attempt, 'written');
    return attempt;
  }

  settle(attempt: Try, state: Try['state']): void {
    const { seq, t, isRepeat } = attempt;
    attempt.state = state;
    if (state === 'nacked' || state === 'returned' || state === 'rolledBack')
      this.refused({ type: 'refused', t, client: this.client, seq, why: state === 'returned' ? state : 'nacked' });
    if (isFailed(attempt) && this.sameId.has(seq)) this.failedEquals++;
    if (state !== 'confirmed' && state !== 'written') return;
    // A slow confirm of the first can come after that of a repeat.
    const isAnother = isRepeat ? this.isClaimed(seq) : this.#claimedByRepeat.delete(seq);
    if (isAnother) this.sameId.set(seq, (this.sameId.get(seq) ?? 0) + 1);
    else if (isRepeat) this.#claimedByRepeat.add(seq);
    if (state === 'confirmed') this.confirmed(seq);
    else this.written(seq);
  }

  /** The messages that the broker never took charge of, and that the service neither withdrew nor sent again. */
  get abandoned(): number[] {
    return this.tries.flatMap(({ seq, state }) =>
      this.isClaimed(seq) || state === 'cut short' || state === 'rolledBack' ? [] : [seq],
    );
  }
}
