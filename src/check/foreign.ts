import type { Event, EventOf } from '../history/events.js';
import type { Labels } from '../scenario/labels.js';
import type { Step, StepOf } from '../scenario/steps.js';
import type { Copies } from './copies.js';
import type { Consumer } from './inbox.js';
import { Outbox } from './outbox.js';
import { Program } from './programs.js';
import type { Routes } from './routes.js';
import type { Stalls } from './stalls.js';

/** To the accounts, a program is a publisher that asks for no confirms: what it takes to be safe is claimed. */
class ForeignOutbox extends Outbox {
  readonly #ids: string[] = [];
  readonly #seqs = new Map<string, number>();
  /** How often each message was claimed, of those that were more than once. */
  readonly repeats = new Map<number, number>();

  constructor({ client, t }: EventOf<'program'>, { number, as, args }: StepOf<'client'>, queues: string[]) {
    const publish = { to: args.to ?? [], persistent: true, mandatory: false, confirms: false, size: 0, inFlight: 1 };
    super(
      { type: 'publisher', t, client, step: number, queues, via: 'any', everyMs: null },
      { number, as, verb: 'publish', args: publish },
    );
  }

  override get isForeign(): boolean {
    return true;
  }

  override idOf(seq: number): string {
    return this.#ids[seq] ?? '';
  }

  knows(id: string): boolean {
    return this.#seqs.has(id);
  }

  /** A message gets its number when it is first heard of, which can be its delivery. */
  seqOf(id: string, t: number): number {
    let seq = this.#seqs.get(id);
    if (seq === undefined) {
      seq = this.#ids.push(id) - 1;
      this.#seqs.set(id, seq);
      this.sent({ type: 'sent', t, client: this.client, seq, node: this.via, sum: 0 });
    }
    return seq;
  }

  claim({ id, t }: EventOf<'claim'>): void {
    const seq = this.seqOf(id, t);
    if (this.isClaimed(seq)) this.repeats.set(seq, (this.repeats.get(seq) ?? 1) + 1);
    this.written(seq);
  }
}

/** The parts of the record into which a program's words are booked. */
interface Books {
  readonly labels: Labels;
  readonly steps: readonly Step[];
  readonly routes: Routes;
  readonly stalls: Stalls;
  copiesOf(outbox: Outbox): Copies;
  queue(label: string): { readonly tally: { confirmed: number } };
  addOutbox(outbox: Outbox): void;
  delivered(event: EventOf<'delivered'>, consumer: Consumer): void;
}

/** Follows a user's own programs through the history, and books what they say as publishes and deliveries. */
export class ForeignClients {
  readonly programs = new Map<number, Program<ForeignOutbox | Consumer>>();
  readonly #outboxes: ForeignOutbox[] = [];
  #isEnding = false;

  constructor(private readonly books: Books) {}

  ending(): void {
    this.#isEnding = true;
  }

  started(event: EventOf<'program'>): void {
    const { client, t } = event;
    const known = this.programs.get(client);
    const step = this.books.steps[event.step - 1];
    if (step?.verb !== 'client') throw new Error(`step ${event.step} starts no program`);
    if (known) {
      known.restarted();
      if (!(known.role instanceof Outbox)) return;
      known.role.stoppedAt = undefined;
      this.books.stalls.start(known.role, t);
    } else if (step.args.from === undefined) {
      const outbox = this.#addOutbox(event, step);
      this.programs.set(client, new Program(step, outbox, () => this.#overclaimed(outbox)));
    } else {
      const idle = { connection: 0, subscribed: false, hasSubscribed: false };
      const consumer: Consumer = {
        queue: step.args.from,
        step: step.number,
        startedAt: t,
        node: 'any',
        isForeign: true,
        ...idle,
      };
      this.programs.set(client, new Program(step, consumer));
    }
  }

  take(event: Event, program: Program<ForeignOutbox | Consumer>): void {
    const { role } = program;
    const { stalls } = this.books;
    if (event.type === 'awaited') program.awaited(event);
    else if (event.type === 'exited') {
      program.exited(event, this.#isEnding);
      if (!(role instanceof Outbox)) return;
      role.stoppedAt = event.t;
      if (!event.isDone) stalls.attempt(role, event.t);
      stalls.stop(role, event.t);
    } else if (event.type === 'claim' && program.claim(event)) {
      if (role instanceof Outbox) {
        role.claim(event);
        stalls.confirm(role, event.t);
        for (const queue of role.queues) this.books.queue(queue).tally.confirmed++;
      } else this.books.delivered({ ...event, type: 'delivered', sum: 0, redelivered: false, reply: 'ack' }, role);
    }
  }

  /** The program that is taken to have sent a message in this queue: one that knows the id, or else the nearest. */
  senderOf(queue: string, id: string): ForeignOutbox | undefined {
    const { routes } = this.books;
    const feeders = [
      ...this.#outboxes.filter(({ queues }) => queues.includes(queue)),
      ...this.#outboxes.filter(({ queues }) => queues.some((each) => routes.pathsFrom(each).has(queue))),
    ];
    return feeders.find((outbox) => outbox.knows(id)) ?? feeders[0];
  }

  #addOutbox(event: EventOf<'program'>, step: StepOf<'client'>): ForeignOutbox {
    const queues = this.books.labels.select(...(step.args.to ?? [])).map(({ label }) => label);
    const outbox = new ForeignOutbox(event, step, queues);
    this.#outboxes.push(outbox);
    this.books.addOutbox(outbox);
    return outbox;
  }

  /** The ids that turned up, but less often than they were claimed. One that never turned up is simply lost. */
  #overclaimed(outbox: ForeignOutbox): string[] {
    const { byOrigin } = this.books.copiesOf(outbox);
    const ways = outbox.queues.map((queue) => [...(byOrigin.get(queue)?.stays.values() ?? [])]);
    return [...outbox.repeats].flatMap(([seq, claims]) => {
      const copies = ways.map((way) => way.reduce((sum, stay) => sum + stay.processings.get(seq), 0));
      return copies.some((count) => count > 0 && count < claims) ? [outbox.idOf(seq)] : [];
    });
  }
}
