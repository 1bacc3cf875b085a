// A team's own service in the rehearsal of a plan.
import { EnvironmentError } from '../../../base/errors.js';
import { listed } from '../../../base/formatting.js';
import { Labels } from '../../../scenario/labels.js';
import type { Scenario } from '../../../scenario/schema.js';
import type { Discovery } from '../../../service/discovery.js';
import type { Feeding } from '../../../service/feed.js';
import type { ServiceStep } from '../../../service/step.js';
import { triedTopology } from '../../../service/topology.js';
import type { Production } from './production.js';
import type { StepList } from './step-list.js';
import { BATCH } from './traffic.js';

const NAME = 'service';
/** In messages a second: for each queue, and for all together. */
const FEED = { each: 20, most: 200 };

/** Queues go by production's labels. */
export interface PlanService {
  readonly step: ServiceStep;
  readonly within: string;
  readonly feeds: readonly object[];
  /** All that it reads or fills, with their dead-letter queues. */
  readonly queues: readonly string[];
  /** Those that the lab empties for it. */
  readonly drained: readonly string[];
  readonly withoutDeadLetters: readonly string[];
  readonly vhosts: ReadonlySet<string>;
  readonly notes: readonly string[];
}

export interface AskedService extends Feeding {
  readonly step: ServiceStep;
  /** How long it may take to work again. */
  readonly within: string;
}

/** `seen` is what it did on a node that had production's topology. */
export function serviceIn(
  production: Production,
  seen: Discovery,
  { step, within, sample, feed }: AskedService,
): PlanService {
  const tried = triedTopology(seen, feed);
  const labels = new Labels(production);
  const theirs = Object.entries(tried.head.queues).map(([label, { name = label, vhost = '/' }]) => ({
    label,
    name,
    vhost,
  }));
  const unknown = theirs.filter(({ vhost, name }) => !labels.named(vhost, name));
  if (unknown.length > 0)
    throw new EnvironmentError(
      `the service uses ${listed(unknown.map(({ name, vhost }) => `${name} (in ${vhost})`))}, which the plan's cluster does not have. Give its vhost with --vhost, or write the plan again from an export that has its queues${production.isSample ? ' and no more than 1,000 others' : ''}`,
    );
  const own = new Map(theirs.map(({ label, vhost, name }) => [label, labels.named(vhost, name)?.label as string]));
  const ours = (some: readonly string[]): string[] => some.map((label) => own.get(label) as string);
  const exchangeLabel = (label: string, vhost: string): string => {
    const name = tried.head.exchanges?.[label]?.name ?? label;
    const isIt = (each: string): boolean =>
      labels.exchange(each, vhost).name === name && labels.exchange(each, vhost).vhost === vhost;
    const found = labels.exchangeLabels.find(isIt);
    if (found !== undefined) return found;
    throw new EnvironmentError(
      `the service reads from the exchange ${name}, which the plan's cluster does not have: write the plan again from a fresh export`,
    );
  };
  const rate = Math.min(FEED.each, Math.floor(FEED.most / tried.feeds.length));
  const feeds = tried.feeds.map(({ sample: body = sample, exchange, ...way }) => {
    const to = ours(way.to);
    const through = exchange !== undefined && {
      exchange: exchangeLabel(exchange, labels.queue(to[0] as string).vhost),
    };
    return { ...way, to, ...through, ...body, rate, via: 'any' };
  });
  const lists = Object.entries({ to: ours(tried.to), from: ours(tried.from), ignore: tried.ignore });
  return {
    step: { ...step, ...Object.fromEntries(lists.filter(([, { length }]) => length > 0)), restartOnFailure: true },
    ...{ within, feeds, queues: [...own.values()], notes: tried.notes },
    ...{ drained: ours(tried.drained), withoutDeadLetters: ours(tried.withoutDeadLetters) },
    vhosts: new Set(theirs.map(({ vhost }) => vhost)),
  };
}

/** As `try` has it: with this balancer its connections share a node. */
export function clusterFor({ step }: PlanService): Partial<Record<keyof Scenario['cluster'], unknown>> {
  return step.via === undefined ? { balancer: { algorithm: 'first' } } : {};
}

/** Stops and starts the service, and the clients that feed it, with the applications of its vhosts. */
export class ServiceSteps {
  readonly #stopped = new Set<string>();
  #isQuiet = false;
  #clients: string[] = [];

  constructor(
    private readonly service: PlanService,
    private readonly list: StepList,
  ) {}

  #feed(): void {
    const { feeds, drained } = this.service;
    const steps = [
      ...feeds.map((publish) => ({ publish })),
      ...(drained.length > 0 ? [{ consume: { from: drained, via: 'any' } }] : []),
    ];
    this.#clients = steps.map((step) => this.list.addNamed('clients', step));
  }

  /** The judge learns what it does from the time before the first stage. */
  begin(): void {
    this.#feed();
    this.list.add({ service: this.service.step, as: NAME });
    this.list.add({ sleep: '2s' });
  }

  /** Each stage has a feed of its own, so that its figures are that stage's. */
  beginStage(): void {
    if (!this.#isRunning) return;
    for (const end of this.#clients) this.list.add({ end });
    this.#feed();
  }

  get #isRunning(): boolean {
    return this.#stopped.size === 0 && !this.#isQuiet;
  }

  /** Ends it or starts it, if this change has that effect. */
  #after(change: () => unknown): void {
    const wasRunning = this.#isRunning;
    change();
    if (wasRunning === this.#isRunning) return;
    if (wasRunning) for (const end of [NAME, ...this.#clients]) this.list.add({ end });
    else {
      this.#feed();
      this.#restart();
    }
  }

  /** It finds a backlog when it starts again, but of no requests, since nobody would be there for the reply. */
  stop(vhost: string): void {
    if (!this.service.vhosts.has(vhost)) return;
    const feeds = this.#isRunning ? this.service.feeds.filter((each) => !('replyTo' in each)) : [];
    this.#after(() => this.#stopped.add(vhost));
    for (const feed of feeds) this.list.add({ publish: { ...feed, rate: undefined, count: BATCH } });
  }

  start(vhost: string): void {
    this.#after(() => this.#stopped.delete(vhost));
  }

  keepQuiet(isQuiet: boolean): void {
    this.#after(() => {
      this.#isQuiet = isQuiet;
    });
  }

  #restart(): void {
    this.list.add({ restartClient: NAME });
    this.verify(this.service.step.patience ?? '30s');
  }

  verify(within = this.service.within): void {
    if (!this.#isRunning) return;
    this.list.add({ expect: { working: NAME, within } });
    this.list.add({ sleep: '2s' });
  }

  /** What it declares only when it starts would be refused at its next deployment. */
  finish(): void {
    if (!this.#isRunning) return;
    this.list.add({ end: NAME });
    this.#restart();
  }
}
