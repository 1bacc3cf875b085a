import { DeadlineError, waitWhileMoving } from '../base/wait.js';
import type { StepOf } from '../scenario/steps.js';
import { type Destination, Publisher } from './publisher.js';
import type { ClientContext, ClientRoute } from './reconnecting-client.js';

/** Ticks that are overdue by more than this are skipped, not sent in a burst that the schedule never asked for. */
const CATCH_UP_MS = 250;
const QUIET_MS = 15_000;

/** The publishers of one `publish` step: for each destination, one on each route, taking turns. */
export class Publishing {
  readonly #teams: readonly Publisher[][];
  readonly #all: readonly Publisher[];
  #timer: NodeJS.Timeout | undefined;

  constructor(
    context: ClientContext,
    private readonly step: StepOf<'publish'>,
    private readonly destinations: readonly Destination[],
    routes: readonly ClientRoute[],
  ) {
    const { rate } = step.args;
    const everyMs = rate === undefined ? null : (1000 * routes.length) / rate;
    this.#teams = destinations.map((destination) =>
      routes.map((route) => {
        const publisher = new Publisher(context, step, destination, route);
        const queues = [...destination.queues];
        context.history.record({
          type: 'publisher',
          client: publisher.client,
          step: step.number,
          queues,
          via: route.via,
          everyMs,
          ...(publisher.idPrefix && { idPrefix: publisher.idPrefix }),
        });
        return publisher;
      }),
    );
    this.#all = this.#teams.flat();
  }

  /** With a rate, returns once the schedule runs. With a count, once all is answered or no more answers come. */
  async run(signal: AbortSignal): Promise<void> {
    const { rate, count = 0, confirms, replyTo } = this.step.args;
    const tried = (): number => this.#all.filter(({ connection }) => connection.hasTried).length;
    const haveTried = await waitWhileMoving(() => tried() === this.#all.length, {
      progress: tried,
      quietMs: 60_000,
      every: 5,
      signal,
    });
    if (!haveTried) throw new DeadlineError('no first connections after 60 s');
    for (const team of this.#teams) {
      for (const [turn, publisher] of team.entries()) publisher.begin(Math.ceil((count - turn) / team.length));
    }
    if (rate !== undefined) {
      this.#schedule(rate);
      return;
    }
    const progress = (): number => this.#all.reduce((sum, publisher) => sum + publisher.answers, 0);
    await waitWhileMoving(() => this.#all.every(({ isFinished }) => isFinished), {
      progress,
      quietMs: QUIET_MS,
      every: 5,
      signal,
    });
    for (const publisher of this.#all) publisher.giveUp();
    this.stop();
    // Without confirms a polite close would be a confirm in disguise: it returns once the broker has read everything.
    // Replies can come only on the connection that asked.
    if (confirms && !replyTo)
      await Promise.all(
        this.#all.filter(({ pending }) => pending === 0).map(({ connection }) => connection.close(true)),
      );
  }

  #schedule(rate: number): void {
    const started = performance.now();
    const burst = Math.max(1, Math.ceil((rate * CATCH_UP_MS) / 1000));
    let ticks = 0;
    const sendDue = (): void => {
      const due = Math.floor(((performance.now() - started) * rate) / 1000) + 1;
      const late = due - ticks - burst;
      if (late > 0) {
        for (const team of this.#teams) team[ticks % team.length]?.skip(late, 'late');
        ticks += late;
      }
      for (; ticks < due; ticks++) for (const team of this.#teams) team[ticks % team.length]?.tick();
      this.#timer = setTimeout(sendDue, Math.max(1, started + (ticks * 1000) / rate - performance.now()));
    };
    sendDue();
  }

  stop(): void {
    clearTimeout(this.#timer);
    for (const publisher of this.#all) publisher.stop();
  }

  /** Waits for the answers still owed on open connections, for as long as any keep coming. Returns whether any were owed. */
  async settle(quietMs: number, signal: AbortSignal, hopeless: ReadonlySet<string> = new Set()): Promise<boolean> {
    const waiting = this.destinations.flatMap(({ queues }, index) =>
      queues.some((queue) => hopeless.has(queue)) ? [] : (this.#teams[index] ?? []),
    );
    const pending = (): number => waiting.reduce((sum, publisher) => sum + publisher.pending, 0);
    if (pending() === 0) return false;
    await waitWhileMoving(() => pending() === 0, { progress: pending, quietMs, every: 5, signal });
    return true;
  }

  async close(isPolite: boolean): Promise<void> {
    this.stop();
    await Promise.all(this.#all.map(({ connection }) => connection.close(isPolite)));
  }
}
