import pLimit from 'p-limit';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { timeSpan } from '../base/formatting.js';
import { concealed } from '../base/secrets/conceal.js';
import { hold, waitFor } from '../base/wait.js';
import { Prometheus, type RuleState, type ScrapeTarget } from '../cluster/prometheus.js';
import type { EventOf, Recorder } from '../history/events.js';
import type { Sidecar } from '../runtime/runtime.js';
import { intervalsOf, lookBacksOf } from '../scenario/alerts/look-back.js';
import { narrowedBy, selectorsOf } from '../scenario/alerts/promql.js';
import { type AlertSettings, DEFAULT_WARM_UP, reactionMsOf } from '../scenario/alerts/schema.js';
import { milliseconds } from '../scenario/duration.js';

const LOOK_MS = 500;
const PATIENCE_MS = 120_000;

type Alert = Pick<EventOf<'alert'>, 'rule' | 'labels' | 'state'>;

function endOf({ lastScrape, lastScrapeDuration }: ScrapeTarget): number {
  return Date.parse(lastScrape) + 1000 * lastScrapeDuration;
}

/** Has a Prometheus judge the scenario's rules, and records each alert's changes for as long as the steps go on. */
export class AlertWatch {
  readonly #prometheus: Prometheus;
  readonly #over = new AbortController();
  readonly #inTurn = pLimit(1);
  readonly #selectors: readonly (readonly string[])[];
  /** The selectors that no series has matched yet. */
  readonly #unmatched: Set<string>;
  readonly #errors = new Map<number, string>();
  /** The rules that fit in the warm-up, each with the data that the first fault waits for. */
  readonly #awaited = new Map<number, number>();
  readonly #flaws = new Map<number, string>();
  #alerts = new Map<string, Alert>();
  #watching: Promise<void> | undefined;
  #failure: unknown;
  #hasBaseline = false;
  #version = '';
  /** From when Prometheus has data of every node. */
  #dataSince: number | undefined;

  constructor(
    machine: Sidecar,
    private readonly settings: AlertSettings,
    private readonly history: Recorder,
    private readonly signal: AbortSignal,
  ) {
    this.#prometheus = new Prometheus(machine, signal);
    this.#selectors = selectorsOf(settings.groups ?? []);
    this.#unmatched = new Set(this.#selectors.flat().flatMap((each) => this.#withWhole(each)));
    this.#planWarmUp();
  }

  /**
   * A rule that looks back further than `warmUp` gets no wait for its data, and is judged once the run is long enough.
   * One that may not be evaluated within `warmUp` is never judged: what it saw before the first fault is not known.
   */
  #planWarmUp(): void {
    const { groups = [], warmUp = DEFAULT_WARM_UP } = this.settings;
    const [limit, intervals] = [milliseconds(warmUp), intervalsOf(groups)];
    for (const [rule, lookBack] of lookBacksOf(groups).entries()) {
      const [data, interval = 0] = [lookBack <= limit ? lookBack : 0, intervals[rule]];
      if (data + interval <= limit) this.#awaited.set(rule, data);
      else
        this.#errors.set(
          rule,
          `with a group's interval of ${timeSpan(interval)}, it needs ${timeSpan(data + interval)} before the first fault, and alerts.warmUp is ${warmUp}`,
        );
    }
  }

  #withWhole(selector: string): string[] {
    return [selector, ...[narrowedBy(selector, this.settings.groups ?? []) ?? []].flat()];
  }

  /** A selector on a recorded series counts as unmatched only if that series has some data. */
  #isMissing(selector: string): boolean {
    const [, whole] = this.#withWhole(selector);
    return this.#unmatched.has(selector) && (whole === undefined || !this.#unmatched.has(whole));
  }

  async start(nodes: readonly string[]): Promise<void> {
    this.#version = await this.#prometheus.start(this.settings, nodes);
    const over = AbortSignal.any([this.signal, this.#over.signal]);
    const watch = async (): Promise<never> => {
      for (;;) await hold(LOOK_MS, over).then(() => this.look());
    };
    this.#watching = watch().catch((error: unknown) => {
      if (!over.aborted) this.#failure = error;
    });
  }

  /** A gap in the watch could hide an alert, so one failed poll ends the watch. */
  #requireWhole(): void {
    if (this.#failure) throw new EnvironmentError(`the lab lost sight of Prometheus: ${messageOf(this.#failure)}`);
  }

  /** Records what has changed since the last look. */
  look(): Promise<RuleState[]> {
    return this.#inTurn(async () => {
      this.#requireWhole();
      if (this.#dataSince === undefined) await this.#recordFirstData();
      const rules = await this.#prometheus.rules();
      const found = rules.flatMap(({ alerts }, rule) =>
        alerts.map(({ labels, state }): Alert => ({ rule, labels, state })),
      );
      const now = new Map(found.map((alert) => [JSON.stringify([alert.rule, alert.labels]), alert]));
      const changed = [
        ...[...this.#alerts].flatMap(([key, alert]): Alert[] =>
          now.has(key) ? [] : [{ ...alert, state: 'inactive' }],
        ),
        ...[...now].flatMap(([key, alert]) => (this.#alerts.get(key)?.state === alert.state ? [] : [alert])),
      ];
      this.#alerts = now;
      for (const alert of changed) this.history.record({ type: 'alert', ...alert });
      for (const [rule, { lastError }] of rules.entries()) if (lastError) this.#errors.set(rule, lastError);
      await this.#recordFlaws(changed.flatMap(({ rule }) => this.#selectors[rule] ?? []));
      return rules;
    });
  }

  async #recordFirstData(): Promise<void> {
    const targets = await this.#prometheus.targets();
    if (targets.length === 0 || targets.some(({ health }) => health === 'unknown')) return;
    this.history.record({ type: 'prometheus', version: this.#version });
    this.#dataSince = this.history.now();
  }

  /** A series may come only with a fault, so these selectors are looked for again. */
  async #recordFlaws(selectors: Iterable<string>): Promise<void> {
    for (const selector of new Set([...selectors].flatMap((each) => this.#withWhole(each))))
      if (this.#unmatched.has(selector) && (await this.#prometheus.has(selector))) this.#unmatched.delete(selector);
    for (const [rule, own] of this.#hasBaseline ? this.#selectors.entries() : []) {
      const missing = own.filter((each) => this.#isMissing(each)).map((expr) => concealed({ expr }).expr);
      const flaws = { missing, error: this.#errors.get(rule) ?? null };
      if (this.#flaws.get(rule) !== JSON.stringify(flaws)) this.history.record({ type: 'alertRule', rule, ...flaws });
      this.#flaws.set(rule, JSON.stringify(flaws));
    }
  }

  #await<T>(what: string, probe: () => Promise<T | false>): Promise<T> {
    return waitFor(probe, { what, ms: reactionMsOf(this.settings) + PATIENCE_MS, every: 250, signal: this.signal });
  }

  /** Waits until every node has been scraped afresh, or has failed to be. */
  async #scraped(since: number): Promise<ScrapeTarget[]> {
    return this.#await('new scrape of every node', async () => {
      const targets = await this.#prometheus.targets();
      return targets.length > 0 && targets.every(({ lastScrape }) => Date.parse(lastScrape) > since) && targets;
    });
  }

  /** Waits until the rules have been evaluated on metrics that were taken from now on. A rate needs two scrapes. */
  async catchUp(scrapes: 1 | 2): Promise<ScrapeTarget[]> {
    this.#requireWhole();
    let targets = await this.#scraped(await this.#prometheus.now());
    if (scrapes === 2)
      targets = await this.#scraped(Math.max(...targets.map(({ lastScrape }) => Date.parse(lastScrape))));
    const since = Math.max(...targets.map(endOf));
    await this.#evaluated(() => since);
    return targets;
  }

  /** `since` gives a time on Prometheus's clock, from the data that a rule waits for. */
  async #evaluated(since: (dataMs: number) => number): Promise<void> {
    await this.#await('evaluation of every rule', async () => {
      const rules = await this.look();
      return [...this.#awaited].every(
        ([rule, dataMs]) => Date.parse(rules[rule]?.lastEvaluation ?? '') > since(dataMs),
      );
    });
    this.#hasBaseline = true;
    await this.#inTurn(() => this.#recordFlaws(this.#unmatched));
  }

  /** Lets the rules see the cluster at work, so that an alert which the traffic alone raises is not put down to a fault. */
  async takeBaseline(): Promise<void> {
    const isFirst = !this.#hasBaseline;
    const down = (await this.catchUp(2)).find(({ health }) => health !== 'up');
    if (down && isFirst) throw new EnvironmentError(`Prometheus cannot scrape ${down.scrapeUrl}: ${down.lastError}`);
    await this.#warmUp();
  }

  /** Waits until each rule has been evaluated on the data that it looks back on, with the scrape that completes it. */
  async #warmUp(): Promise<void> {
    const had = this.history.now() - (this.#dataSince ?? 0);
    const began = (await this.#prometheus.now()) - had;
    await hold(Math.max(had, ...this.#awaited.values()) - had, this.signal);
    const scrapeMs = milliseconds(this.settings.scrapeInterval);
    await this.#evaluated((dataMs) => (dataMs > 0 ? began + dataMs + scrapeMs : 0));
  }

  get hasBaseline(): boolean {
    return this.#hasBaseline;
  }

  /** The ending stops the traffic and reads the queues, which no alert is to be blamed or praised for. */
  async finish(): Promise<void> {
    await (this.#hasBaseline ? this.catchUp(1) : this.takeBaseline());
    await this.stop();
    this.#requireWhole();
    this.history.record({ type: 'alertsWatched' });
  }

  async stop(): Promise<void> {
    this.#over.abort();
    await this.#watching;
  }
}
