import { timeSpan } from '../../base/formatting.js';
import type { Event } from '../../history/events.js';
import { lookBacksOf } from '../../scenario/alerts/look-back.js';
import { type AlertSettings, alertRulesOf, prometheusMs } from '../../scenario/alerts/schema.js';
import { FAULTS, isFault } from '../../scenario/faults.js';
import type { Cause } from '../timeline.js';

export interface RuleFacts {
  readonly name: string;
  /** Its `for`, as it is written. */
  readonly wait: string | undefined;
  readonly forMs: number;
  /** How much of the past its expression reads. */
  readonly lookBackMs: number;
  /** The selectors that no series has matched. Undefined until the lab has looked. */
  missing: readonly string[] | undefined;
  /** Why Prometheus could not evaluate it, at some time. */
  error: string | null;
}

/** One series of one rule, from when its expression became true until that was over. */
export interface Activation {
  readonly rule: RuleFacts;
  readonly labels: Readonly<Record<string, string>>;
  readonly from: number;
  firedAt: number | undefined;
  to: number | undefined;
}

/** What Prometheus made of the scenario's rules. */
export class AlertLog {
  readonly rules: readonly RuleFacts[];
  version: string | undefined;
  /** When the watch came to its proper end, if it did. */
  watchedUntil: number | undefined;
  #dataSince = Number.POSITIVE_INFINITY;
  readonly #activations: Activation[] = [];
  readonly #active = new Map<string, Activation>();

  constructor(readonly settings: AlertSettings) {
    const lookBacks = lookBacksOf(settings.groups ?? []);
    this.rules = alertRulesOf(settings).map(({ alert: name, for: wait }, index) => ({
      name,
      wait,
      forMs: prometheusMs(wait ?? '0') ?? 0,
      lookBackMs: lookBacks[index] as number,
      missing: undefined,
      error: null,
    }));
  }

  /**
   * Those of the rules that can be judged for a fault at `t`. A rule may fire just because it lacks a series or the
   * past, as with `absent` or `unless`, so what was over before it had its data is left out too.
   */
  activationsFor(t: number): Activation[] {
    const sound = new Set(this.rules.filter((rule) => this.flawOf(rule, t) === undefined));
    const wasPremature = ({ rule: { lookBackMs }, to }: Activation): boolean =>
      lookBackMs > 0 && to !== undefined && to < this.#dataSince + lookBackMs;
    return this.#activations.filter((each) => sound.has(each.rule) && !wasPremature(each));
  }

  /** Why neither the rule's alerts nor its silence would say anything of a fault at `t`, if they would not. */
  flawOf(rule: RuleFacts, t: number): string | undefined {
    const { missing, error, lookBackMs, forMs, wait } = rule;
    if (missing === undefined) return 'the run ended before the lab had looked for its metrics';
    if (missing.length > 0) return `the lab has no series for ${missing.join(', ').replace(/\s+/g, ' ')}`;
    if (error !== null) return `Prometheus could not evaluate it: ${error}`;
    if (!Number.isFinite(lookBackMs)) return 'it may look back to any time, and Prometheus began with the run';
    const dataMs = Math.max(0, t - this.#dataSince);
    const had = `Prometheus had only ${timeSpan(dataMs)} of data`;
    if (lookBackMs > dataMs)
      return `it looks back ${timeSpan(lookBackMs)}, and ${had} (alerts.warmUp lets the first fault wait for more)`;
    // With a longer past, it might have been firing already.
    const isPending = (each: Activation): boolean =>
      each.rule === rule && each.from < t && each.firedAt === undefined && (each.to ?? t) >= t;
    if (lookBackMs + forMs > dataMs && this.#activations.some(isPending))
      return `it was pending already, its "for" is ${wait}, and ${had}`;
    return undefined;
  }

  #rule(number: number): RuleFacts {
    const rule = this.rules[number];
    if (!rule) throw new Error(`the scenario has no alerting rule ${number}`);
    return rule;
  }

  take(event: Event): void {
    if (event.type === 'prometheus') [this.version, this.#dataSince] = [event.version, event.t];
    else if (event.type === 'alertsWatched') this.watchedUntil = event.t;
    else if (event.type === 'alertRule')
      Object.assign(this.#rule(event.rule), { missing: event.missing, error: event.error });
    else if (event.type === 'alert') {
      const { rule, labels, state, t } = event;
      const key = JSON.stringify([rule, labels]);
      const known = this.#active.get(key);
      // One that is pending after it fired was over in between.
      const isOver = state === 'inactive' || (state === 'pending' && known?.firedAt !== undefined);
      if (known && isOver) {
        known.to = t;
        this.#active.delete(key);
      }
      if (state === 'inactive') return;
      const activation = this.#active.get(key) ?? {
        rule: this.#rule(rule),
        labels,
        from: t,
        firedAt: undefined,
        to: undefined,
      };
      if (!this.#active.has(key)) this.#activations.push(activation);
      this.#active.set(key, activation);
      if (state === 'firing') activation.firedAt ??= t;
    }
  }
}

/**
 * Whether the alert's labels name a node that this cause took down or froze. Any other node may only be the one that
 * reports what has happened to a peer.
 */
export function isAbout({ labels }: Activation, { verb, nodes }: Pick<Cause, 'verb' | 'nodes'>): boolean {
  const named = Object.values(labels).flatMap((value) => /^(?:[^@]+@)?(n\d)(?::\d+)?$/.exec(value)?.[1] ?? []);
  return isFault(verb) && FAULTS[verb].leaves !== undefined && nodes.some((node) => named.includes(node));
}
