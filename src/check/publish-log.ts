import { type EventOf, messageId } from '../history/events.js';
import type { StepOf } from '../scenario/steps.js';
import { Column } from './column.js';
import type { Account } from './result.js';

const SENT = 1;
const RETRIED = 2;
const CONFIRMED = 4;
const WRITTEN = 8;
const RETURNED = 16;

/** Keeps a time from getting earlier when it is stored in 32 bits. */
const ROUND_UP = 1 + 2 ** -23;

export type Answer = 'confirmed' | 'refused' | 'indeterminate';

/** Everything that one publisher sent, and the answers it got. */
export class PublishLog {
  readonly client: number;
  readonly queues: readonly string[];
  readonly via: string;
  readonly everyMs: number | null;
  readonly idPrefix: string | undefined;
  readonly startedAt: number;
  stoppedAt: number | undefined;
  /** Messages attempted. Their sequence numbers run from 0 without a gap. */
  length = 0;
  /** Those from here on were never sent. */
  sentLength = 0;
  /** By message, how many others were confirmed or written under its id. Only a user's own program has any. */
  readonly sameId = new Map<number, number>();
  /** The node of each connection, in order. */
  readonly #connections: string[] = [];
  /** For a retried message: its latest connection, and when it was first tried on that. */
  readonly #retries = new Map<number, { connection: number; t: number }>();
  readonly #flags = new Column(Uint8Array);
  readonly #sentAt = new Column(Float64Array);
  readonly #confirmedAt = new Column(Float32Array);
  readonly #sum = new Column(Uint32Array);
  readonly #connection = new Column(Uint32Array);
  readonly #unrefused = new Column(Uint32Array);

  constructor(
    event: EventOf<'publisher'>,
    readonly step: StepOf<'publish'>,
  ) {
    this.client = event.client;
    this.queues = event.queues;
    this.via = event.via;
    this.everyMs = event.everyMs;
    this.idPrefix = event.idPrefix;
    this.startedAt = event.t;
  }

  /** Its messages are a user's own program's, of which the lab knows only what the program says. */
  get isExternal(): boolean {
    return false;
  }

  /** The lab sees how the broker answered each publish. */
  get showsAnswers(): boolean {
    return true;
  }

  get asksForConfirms(): boolean {
    return this.step.args.confirms;
  }

  /** Some of its messages can neither be told apart, nor stand in for each other. */
  get sharesIds(): boolean {
    return false;
  }

  /** The routing keys that its messages can have besides that of its step. Undefined stands for any key. */
  get furtherKeys(): readonly (string | undefined)[] {
    const { CC, BCC } = this.step.args.headers ?? {};
    return this.isExternal ? [undefined] : [CC, BCC].filter((key) => typeof key === 'string');
  }

  idOf(seq: number): string {
    return messageId(this.client, seq, this.idPrefix);
  }

  connected(node: string): void {
    this.#connections.push(node);
  }

  #attempt(seq: number): void {
    if (seq === this.length) this.length++;
    else if (!Number.isInteger(seq) || seq < 0 || seq > this.length) {
      throw new Error(`publisher ${this.client} skips from message ${this.length - 1} to ${seq}`);
    }
  }

  sent({ seq, t, sum }: EventOf<'sent'>): void {
    this.#attempt(seq);
    this.#unrefused.increment(seq);
    if (this.wasSent(seq)) {
      this.#flags.mark(seq, RETRIED);
      const connection = this.#connections.length;
      if ((this.#retries.get(seq)?.connection ?? this.connectionOf(seq)) !== connection)
        this.#retries.set(seq, { connection, t });
      return;
    }
    this.#flags.mark(seq, SENT);
    this.sentLength = Math.max(this.sentLength, seq + 1);
    this.#sentAt.set(seq, t);
    this.#sum.set(seq, sum);
    this.#connection.set(seq, this.#connections.length);
  }

  /** Returns whether this is the message's first confirm. */
  confirmed(seq: number, t?: number): boolean {
    this.#mustBeSent(seq);
    const isFirst = !this.#flags.has(seq, CONFIRMED);
    this.#flags.mark(seq, CONFIRMED);
    if (isFirst && t !== undefined) this.#confirmedAt.set(seq, t * ROUND_UP);
    return isFirst;
  }

  written(seq: number): void {
    this.#mustBeSent(seq);
    this.#flags.mark(seq, WRITTEN);
  }

  refused({ seq, why, count = 1 }: EventOf<'refused'>): void {
    if (why === 'unsent') {
      this.#attempt(seq);
      this.length = Math.max(this.length, seq + count);
      return;
    }
    this.#mustBeSent(seq);
    this.#unrefused.set(seq, Math.max(0, this.#unrefused.get(seq) - 1));
    if (why === 'returned') this.#flags.mark(seq, RETURNED);
  }

  #mustBeSent(seq: number): void {
    if (!this.wasSent(seq)) throw new Error(`message ${this.client}.${seq} is answered, and was never sent`);
  }

  wasSent(seq: number): boolean {
    return seq < this.length && this.#flags.has(seq, SENT);
  }

  wasRetried(seq: number): boolean {
    return this.#flags.has(seq, RETRIED);
  }

  wasReturned(seq: number): boolean {
    return this.#flags.has(seq, RETURNED);
  }

  isIntact(seq: number, sum: number): boolean {
    return this.wasSent(seq) && this.#sum.get(seq) === sum;
  }

  /** A retried message keeps its best answer: it is refused only if every try was. */
  answer(seq: number): Answer {
    if (this.#flags.has(seq, CONFIRMED)) return 'confirmed';
    return this.#unrefused.get(seq) === 0 ? 'refused' : 'indeterminate';
  }

  /** How many messages got each answer. */
  answers(): Pick<Account, 'attempted' | Answer | 'written' | 'returned'> {
    const refused = this.length - this.sentLength;
    const answers = { attempted: this.length, confirmed: 0, refused, indeterminate: 0, written: 0, returned: 0 };
    for (let seq = 0; seq < this.sentLength; seq++) {
      const answer = this.answer(seq);
      if (answer === 'confirmed') answers.confirmed++;
      else answers[answer]++;
      if (answer !== 'confirmed' && this.isClaimed(seq)) answers.written++;
      if (this.wasReturned(seq)) answers.returned++;
    }
    const others = [...this.sameId.values()].reduce((sum, count) => sum + count, 0);
    answers.attempted += others;
    answers[this.asksForConfirms ? 'confirmed' : 'indeterminate'] += others;
    if (!this.asksForConfirms) answers.written += others;
    return answers;
  }

  /** Its publisher takes it to be safe, so its queues owe it. */
  isClaimed(seq: number): boolean {
    return this.#flags.has(seq, CONFIRMED) || (this.#flags.has(seq, WRITTEN) && this.#unrefused.get(seq) > 0);
  }

  /** The time, connection and node of a message are those of its first try. */
  sentAt(seq: number): number {
    return this.#sentAt.get(seq);
  }

  /** A time by which the message had come to its queues. Infinity if the lab knows of none. */
  confirmedAt(seq: number): number {
    return this.#confirmedAt.get(seq) || Number.POSITIVE_INFINITY;
  }

  /** The earliest try that an answer coming now could be for: one on a connection that has closed gets none. */
  answerableSince(seq: number): number {
    return this.#retries.get(seq)?.t ?? this.sentAt(seq);
  }

  connectionOf(seq: number): number {
    return this.#connection.get(seq);
  }

  nodeOf(seq: number): string {
    return this.#connections[this.connectionOf(seq) - 1] ?? this.via;
  }
}
