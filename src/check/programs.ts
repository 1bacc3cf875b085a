// A user's own clients: what they claimed, and whether they kept working.
import type { EventOf } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import type { StepOf } from '../scenario/steps.js';
import { counted } from '../words.js';
import type { Consumer } from './inbox.js';
import { Outbox } from './outbox.js';
import type { Timeline } from './timeline.js';
import { type Check, fail, inconclusive, pass } from './verdict.js';

/** To the accounts, a program is a publisher that asks for no confirms: what it takes to be safe is claimed. */
export class ForeignOutbox extends Outbox {
  readonly #ids: string[] = [];
  readonly #seqs = new Map<string, number>();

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
}

/** One `client` step, over all its program's lives. */
export class Program {
  claims = 0;
  lastClaimAt = Number.NEGATIVE_INFINITY;
  isRunning = true;
  /** The first exit that nobody asked for and that it had not announced. */
  crash: EventOf<'exited'> | undefined;
  awaited: EventOf<'awaited'> | undefined;
  readonly #receipts = new Set<string>();

  constructor(
    readonly step: StepOf<'client'>,
    readonly role: ForeignOutbox | Consumer,
  ) {}

  get name(): string {
    return this.step.as ?? `step-${this.step.number}`;
  }

  /** Returns false if it has said this before, with the same receipt. Saying it again is then no sign of life either. */
  claim({ id, receipt, t }: EventOf<'claim'>): boolean {
    if (receipt !== undefined && this.#receipts.has(`${id} ${receipt}`)) return false;
    if (receipt !== undefined) this.#receipts.add(`${id} ${receipt}`);
    this.claims++;
    this.lastClaimAt = t;
    return true;
  }

  exited(event: EventOf<'exited'>): void {
    this.isRunning = false;
    if (!event.isAsked && !event.isDone) this.crash ??= event;
  }
}

export function crashOf({ name, crash }: Program): string {
  const unfinished = crash?.how === 'code 0' ? ', without saying "done"' : '';
  return `${name} exited by itself with ${crash?.how}${unfinished}${crash?.lastWords ? `: ${crash.lastWords}` : ''}`;
}

function conductOf(
  program: Program,
  timeline: Timeline,
): { did: 'work' | 'crash' | 'stall' | undefined; told: string } {
  const { name, claims, crash, awaited, lastClaimAt, step } = program;
  const verb = step.args.to ? 'sent' : 'processed';
  if (crash) return { did: 'crash', told: crashOf(program) };
  if (awaited && lastClaimAt <= awaited.since) {
    const watched = awaited.t - awaited.since - timeline.lagBetween(awaited.since, awaited.t);
    if (watched < milliseconds(step.args.patience) / 2)
      return { did: undefined, told: `The lab did not watch ${name} for long enough` };
    let cause = 'it hangs, or never reconnected';
    if (awaited.connections === 0)
      cause = `it has no connection, so it never ${claims > 0 ? 'reconnected' : 'connected'}`;
    return {
      did: 'stall',
      told: `${name} printed no "${verb}" line for ${step.args.patience} on a whole cluster: ${cause}`,
    };
  }
  if (claims === 0) return { did: undefined, told: `${name} never printed a "${verb}" line, so it proves nothing` };
  return {
    did: 'work',
    told: `${name} said that it ${verb} ${counted(claims, 'message')}, and neither crashed nor stalled`,
  };
}

export function judgeProgram(program: Program, timeline: Timeline, asWritten: boolean): Check[] {
  const { should } = program.step.args;
  if (should === 'any') return [];
  const id = `client:${program.name}`;
  const { did, told } = conductOf(program, timeline);
  if (did === undefined) return [{ id, ...inconclusive(`${told}.`) }];
  if (!asWritten) return [{ id, ...inconclusive(`${told}, but the scenario did not run as written.`) }];
  if (did === should) return [{ id, ...pass(`${told}${should === 'work' ? '' : ', as expected'}.`) }];
  return [{ id, ...fail(`${told}${should === 'work' ? '' : `; it should ${should}`}.`) }];
}
