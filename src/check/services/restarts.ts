// The exits of a service that is restarted. One that a fault explains is its way of reconnecting, and any other is not.
import { counted } from '../../base/formatting.js';
import type { EventOf } from '../../history/events.js';
import { type Finding, fail, inconclusive } from '../verdict.js';

/** A new life counts as at work once it has lasted this long, or one that crashes every few seconds would pass. */
const STEADY_MS = 10_000;

interface Restart {
  readonly t: number;
  readonly backOffMs: number;
  /** Completes "it exited with ...". */
  readonly how: string;
  readonly hadWorked: boolean;
  readonly isExplained: boolean;
}

export class Restarts {
  readonly all: Restart[] = [];
  /** A life that began before this has met a fault or a repair. */
  #exposedUntil = Number.NEGATIVE_INFINITY;
  /** When the back-off ends that an explained exit has earned. That wait is the supervisor's, and not the service's. */
  excusedUntil = Number.NEGATIVE_INFINITY;
  steadyAt = Number.NEGATIVE_INFINITY;

  faultBegins(): void {
    this.#exposedUntil = Number.POSITIVE_INFINITY;
  }

  /** From now on the service is expected to work. */
  watchBegins(t: number): void {
    this.#exposedUntil = Math.min(this.#exposedUntil, t);
  }

  /** One that has not worked yet may be waiting for its database. */
  take({ t, how, lastWords, livedMs, backOffMs }: EventOf<'restarting'>, hadWorked: boolean): void {
    const wasExposed = t - livedMs < this.#exposedUntil;
    const isExplained = wasExposed || !hadWorked;
    this.all.push({
      t,
      backOffMs,
      how: how + (lastWords && `: ${lastWords.replace(/\.$/, '')}`),
      hadWorked,
      isExplained,
    });
    if (wasExposed) this.excusedUntil = Math.max(this.excusedUntil, t + backOffMs);
    if (hadWorked) this.steadyAt = Math.max(this.steadyAt, t + backOffMs + STEADY_MS);
  }

  /** The lab has ended it, and so its waits too. */
  startsAfresh(): void {
    this.excusedUntil = this.steadyAt = Number.NEGATIVE_INFINITY;
  }

  /** About the exits `since` then that no fault explains. Two are a crash loop. */
  unexplained(name: string, since = Number.NEGATIVE_INFINITY): Finding | undefined {
    const exits = this.all.filter(({ isExplained }) => !isExplained);
    const last = exits.at(-1);
    if (!last || last.t < since) return undefined;
    const said = `${name} exited ${counted(exits.length, 'time')} with no fault to explain it`;
    return exits.length > 1 ? fail(`${said}, the last with ${last.how}.`) : inconclusive(`${said}, with ${last.how}.`);
  }

  costBetween(from: number, to: number): { count: number; backOffMs: number } | undefined {
    const some = this.all.filter(({ t }) => t >= from && t < to);
    const backOffMs = some.reduce((sum, each) => sum + each.backOffMs, 0);
    return some.length > 0 ? { count: some.length, backOffMs } : undefined;
  }
}
