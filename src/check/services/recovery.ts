// Whether a service is at work again, and if not, why.

import { counted, listed, timeSpan } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { milliseconds } from '../../scenario/duration.js';
import type { StepOf } from '../../scenario/steps.js';
import { type Assessment, pending } from '../expect/assessment.js';
import type { RunRecord } from '../record.js';
import { fail, inconclusive, pass } from '../verdict.js';
import type { Calls } from './calls.js';
import type { Connections } from './connections.js';
import type { Deliveries } from './deliveries.js';
import { type Episode, JUST_BEFORE_MS, type Span, type Work } from './episodes.js';
import type { RequestLog } from './requests.js';
import type { Restarts } from './restarts.js';
import type { Rhythm, Rhythms } from './rhythms.js';
import type { Try } from './service-log.js';
import { answersOf, type Standing, standingOf, WINDOW_MS } from './shares.js';
import type { Subscription, TemporaryQueues } from './temporary.js';

/** What is known of the service so far. */
interface Watched {
  readonly name: string;
  readonly step: StepOf<'service'>;
  readonly record: RunRecord;
  readonly roles: Record<Work, string[]>;
  readonly connections: Connections;
  readonly requests: RequestLog;
  readonly calls: Calls;
  readonly restarts: Restarts;
  readonly deliveries: Deliveries;
  readonly temporary: TemporaryQueues;
  readonly rhythms: Rhythms;
  readonly consumers: ReadonlyMap<string, unknown>;
  readonly subscriptions: ReadonlyMap<string, readonly { readonly isPolled?: true }[]>;
  readonly episodes: readonly Episode[];
  readonly sending: ReadonlyMap<string, { count: number; firstAt: number; latest: Try }>;
  readonly firstBreakAt: number | undefined;
  readonly isRunning: boolean;
  readonly crash: string | undefined;
  readonly after: string | undefined;
}

export type FailureCause =
  | 'never-reconnects'
  | 'never-resubscribes'
  | 'stops-publishing'
  | 'stops-consuming'
  | 'stops-answering'
  | 'partly-recovers';
export type WatchResult = Assessment & { readonly causes?: readonly FailureCause[] };

/** Why one kind of work on one queue is missing. With no cause, the service may just have had nothing to do. */
interface Lack {
  readonly what: string;
  readonly cause?: FailureCause;
}

interface Watch {
  readonly since: number;
  readonly within: string;
  readonly done: Record<Work, Map<string, number>>;
  /** When it last acked what it had been given before the watch. */
  readonly backlog: Map<string, number>;
  /** The queues' counts of confirms, and the count of requests, when it began. */
  readonly confirmed: ReadonlyMap<string, number>;
  readonly requests: number;
}

function halfwayThrough({ since, within }: Watch): number {
  return since + milliseconds(within) / 2;
}

export class ServiceRecovery {
  /** Each watch that has ended, with the step that it belongs to. */
  readonly verdicts: (WatchResult & { readonly step: number | null; readonly after: string | undefined })[] = [];
  /** From each watch that it passed after a fault, until it was next disturbed. */
  readonly calm: { -readonly [Key in keyof Span]: number }[] = [];
  #disturbedAt = Number.NEGATIVE_INFINITY;
  #watchedAt = Number.NEGATIVE_INFINITY;
  /** What a watch has found, for as long as that holds. */
  #standing: WatchResult['verdict'] | undefined;
  /** No watch has ended since the latest fault began, so what it lacks now may be that fault's doing. */
  #isUnwatched = false;
  /** The queues from which it has ever acked a message. */
  readonly #acked = new Set<string>();
  #watch: Watch | undefined;
  /** What it had when the latest fault began: consumers by queue, subscriptions by exchange, and connections that had been publishing for a while. */
  #before = { consumers: new Map<string, number>(), subscriptions: new Map<string, Subscription>(), publishers: 0 };
  /** The kinds of message that it was then sending of its own accord. */
  #rhythms: readonly Rhythm[] = [];

  constructor(private readonly service: Watched) {}

  get isJudged(): boolean {
    return this.#standing === 'pass' || this.#standing === 'fail';
  }

  get hasPassed(): boolean {
    return this.#standing === 'pass';
  }

  get hasFailed(): boolean {
    return this.#standing === 'fail';
  }

  /** Since when what it does is no fault's doing. */
  get healthySince(): number {
    return this.#isUnwatched ? Number.POSITIVE_INFINITY : this.#watchedAt;
  }

  endCalm(): void {
    this.#disturbedAt = this.service.record.execution.lastAt;
    const span = this.calm.at(-1);
    if (span) span.to = Math.min(span.to, this.#disturbedAt);
  }

  restarted(): void {
    this.#standing = undefined;
  }

  /** A repair, or the end of a connection, channel or consumer: having been at work before says nothing now. */
  disturbed(): void {
    this.endCalm();
    if (this.#standing === 'pass') this.#standing = undefined;
  }

  faultBegins(t: number): void {
    const { connections, temporary, rhythms, episodes } = this.service;
    this.#rhythms = [
      ...(this.#isUnwatched ? this.#rhythms : []),
      ...rhythms.goingOn(episodes.map(({ begin }) => begin)),
    ];
    const earlier = this.#isUnwatched ? this.#before : undefined;
    const consumers = (queue: string): number =>
      Math.max(connections.consumersOf(queue), earlier?.consumers.get(queue) ?? 0);
    const publishing = connections.sound.filter(
      ({ openedAt, lastPublishAt }) => t - openedAt > 1000 && t - lastPublishAt < 500,
    );
    this.#before = {
      consumers: new Map([...this.service.consumers.keys()].map((queue) => [queue, consumers(queue)])),
      subscriptions: new Map([...temporary.subscriptions(t), ...(earlier?.subscriptions ?? [])]),
      publishers: Math.max(publishing.length, earlier?.publishers ?? 0),
    };
    [this.#standing, this.#isUnwatched] = [undefined, true];
  }

  /** Its patience begins again once a back-off is over that a fault has cost it. */
  awaitRestart(): void {
    const watch = this.#watch;
    this.disturbed();
    if (watch && this.service.restarts.excusedUntil > watch.since) this.watch(watch.since, watch.within);
  }

  watch(t: number, within: string): void {
    const { record, requests, restarts } = this.service;
    const since = Math.max(t, restarts.excusedUntil);
    restarts.watchBegins(t);
    const confirmed = new Map(record.labels.queues.map(({ label }) => [label, record.queue(label).tally.confirmed]));
    const done = { published: new Map(), consumed: new Map() };
    this.#watch = { since, within, done, backlog: new Map(), confirmed, requests: requests.all.length };
  }

  endWatch(step: number | null, now: number): void {
    if (!this.#watch) return;
    const verdict = this.assess(now);
    this.verdicts.push({ ...verdict, step, after: this.service.after });
    [this.#standing, this.#isUnwatched] = [verdict.verdict, false];
    this.#watchedAt = now;
    const isNewlyCalm = this.service.firstBreakAt !== undefined && this.calm.at(-1)?.to !== Number.POSITIVE_INFINITY;
    if (verdict.verdict === 'pass' && isNewlyCalm) this.calm.push({ from: now, to: Number.POSITIVE_INFINITY });
    this.#watch = undefined;
  }

  progress(work: Work, queue: string, startedAt: number, t: number): void {
    const { since = Number.POSITIVE_INFINITY, done } = this.#watch ?? {};
    if (startedAt >= since && !done?.[work].has(queue)) done?.[work].set(queue, t);
    if (work !== 'consumed') return;
    this.#acked.add(queue);
    if (startedAt < since) this.#watch?.backlog.set(queue, t);
  }

  /** Of the watch that is under way, or else of the last. */
  assess(now: number): WatchResult {
    const watch = this.#watch;
    const { name, roles, record, crash, isRunning, episodes } = this.service;
    if (!watch) return this.verdicts.at(-1) ?? inconclusive(`${name} was never watched.`);
    if (!isRunning) {
      if (!crash) return fail(`${name} is not running.`);
      const { hasLostConnection, reconnectedAt } = episodes.at(-1) ?? {};
      const causes: FailureCause[] = hasLostConnection && reconnectedAt === undefined ? ['never-reconnects'] : [];
      return { ...(this.service.after ? fail : inconclusive)(`${crash}.`), causes };
    }
    const loop = this.service.restarts.unexplained(name, watch.since);
    if (loop?.verdict === 'fail') return loop;
    const lacks = [
      ...roles.published.flatMap((queue) => (watch.done.published.has(queue) ? [] : [this.#noPublish(queue, watch)])),
      ...roles.consumed.flatMap((queue) => (watch.done.consumed.has(queue) ? [] : [this.#noDelivery(queue, watch)])),
    ];
    if (roles.published.length + roles.consumed.length === 0)
      lacks.push({ what: 'it has neither published nor consumed' });
    if (lacks.length === 0)
      lacks.push(
        ...this.#noAnswer(watch),
        ...this.#noReply(watch),
        ...this.#shortfalls(watch),
        ...this.#deafness(watch),
        ...this.#silences(watch),
      );
    const standings = lacks.length === 0 ? this.#standings(watch, now) : [];
    for (const each of standings)
      if (typeof each === 'object')
        lacks.push({ what: each.what, ...(each.isCertain && { cause: 'partly-recovers' }) });

    const after = this.service.after ? ` after ${this.service.after}` : '';
    const allowed = milliseconds(watch.within);
    if (lacks.length === 0) {
      const last = Math.max(watch.since, ...watch.done.published.values(), ...watch.done.consumed.values());
      if (record.timeline.watchedBetween(watch.since, last) > allowed)
        return fail(
          `${name} took ${timeSpan(last - watch.since)} to get to work${after}; ${watch.within} was allowed.`,
        );
      const did = (['published', 'consumed'] as const).filter((work) => roles[work].length > 0);
      const passed = pass(`${name} ${listed(did)}${after && ' again'}${after}.`);
      if (now < this.service.restarts.steadyAt) return pending(inconclusive(`${name} has only just been restarted.`));
      return standings.includes('usual so far') ? pending(passed) : passed;
    }
    const certain = lacks.filter(({ cause }) => cause);
    const said = (some: readonly Lack[]): string => [...new Set(some.map(({ what }) => what))].join('; ');
    const unsure = inconclusive(`${name} was not seen at work within ${watch.within}${after}: ${said(lacks)}.`);
    if (record.timeline.watchedBetween(watch.since, now) <= allowed) return pending(unsure);
    if (certain.length === 0) return unsure;
    const causes = [...new Set(certain.flatMap(({ cause }) => cause ?? []))];
    return { ...fail(`${name} was not at work within ${watch.within}${after}: ${said(certain)}.`), causes };
  }

  #noConnection(): Lack | undefined {
    const { sound, hasDead } = this.service.connections;
    if (sound.length > 0) return undefined;
    const what = hasDead ? 'it still waits on a connection to a node that is gone' : 'it has no connection';
    return { what, cause: 'never-reconnects' };
  }

  #polls(queue: string): boolean {
    return this.service.subscriptions.get(queue)?.at(-1)?.isPolled === true;
  }

  #noConsumer(queue: string): Lack {
    const lack = this.#polls(queue) ? `no longer polls ${queue} with basic.get` : `has no consumer on ${queue}`;
    return this.#noConnection() ?? { what: `it is connected, and ${lack}`, cause: 'never-resubscribes' };
  }

  #noDelivery(queue: string, watch: Watch): Lack {
    const { connections, record } = this.service;
    if (connections.consumersOf(queue) === 0) return this.#noConsumer(queue);
    if (!this.#acked.has(queue))
      return { what: `it has never acked a message of ${queue}, and may not understand them` };
    if ((watch.backlog.get(queue) ?? 0) > halfwayThrough(watch))
      return {
        what: `it is still busy with earlier messages of ${queue}, so feed it more slowly or give it a prefetch`,
      };
    if (record.queue(queue).tally.confirmed > (watch.confirmed.get(queue) ?? 0))
      return {
        what: `it ${this.#polls(queue) ? 'has polled' : 'is subscribed to'} ${queue}, and acked no new delivery`,
        cause: 'stops-consuming',
      };
    return { what: `no new message came to ${queue}` };
  }

  #noPublish(queue: string, watch: Watch): Lack {
    const { sending, requests, episodes, record, connections } = this.service;
    const stopped = (what: string): Lack =>
      (episodes.at(-1)?.hasLostConnection && episodes.at(-1)?.reconnectedAt === undefined && this.#noConnection()) || {
        what,
        cause: 'stops-publishing',
      };
    const { count = 0, firstAt = 0, latest } = sending.get(queue) ?? {};
    if (latest && latest.t >= watch.since) {
      const isRead =
        connections.consumersOf(queue) > 0 || record.queue(queue).consumers.some(({ subscribed }) => subscribed);
      if (latest.log.asksForConfirms) return stopped(`none of its new publishes to ${queue} was confirmed`);
      if (isRead || latest.connection.wasHit) return stopped(`none of its new publishes to ${queue} arrived`);
      return { what: `it asks for no confirms, and nothing reads ${queue} to show that its messages arrive` };
    }
    const silent = `it sent nothing to ${queue}`;
    if (requests.all.length > watch.requests && requests.areTraceable)
      return stopped(`${silent}, although it was called`);
    const episode = episodes.at(-1);
    if (!latest || !episode || count < 3) return { what: silent };
    // It had published steadily, and the fault is where that ends.
    const usual = (latest.t - firstAt) / (count - 1);
    const wasSteady =
      usual * 3 < milliseconds(watch.within) && latest.t >= episode.begin - Math.max(JUST_BEFORE_MS, usual * 3);
    const wasCut =
      latest.connection.wasHit ||
      latest.t < episode.settledAt ||
      !['confirmed', 'written', 'rolledBack'].includes(latest.state);
    return wasSteady && wasCut ? stopped(silent) : { what: silent };
  }

  #noAnswer(watch: Watch): Lack[] {
    const { step, requests } = this.service;
    if (!step.args.http || requests.lastAcceptedAt >= watch.since) return [];
    const first = requests.all[watch.requests];
    if (!first || first.sentAt > halfwayThrough(watch)) return [{ what: 'it was not called in time' }];
    return [{ what: `it accepted no new request (${requests.lastError ?? 'no answer'})`, cause: 'stops-answering' }];
  }

  #noReply(watch: Watch): Lack[] {
    return this.service.calls.asServed.flatMap(({ queues, requests }): Lack[] => {
      const fresh = requests.filter(({ sentAt }) => sentAt >= watch.since);
      if (fresh.some(({ outcome }) => outcome === 'accepted')) return [];
      if (!fresh[0] || fresh[0].sentAt > halfwayThrough(watch))
        return [{ what: `no request came to ${queues} in time` }];
      return [{ what: `it replied to no new request in ${queues}`, cause: 'stops-answering' }];
    });
  }

  /** What it did just before the watch counts too, if nothing has disturbed it since. */
  #standings(watch: Watch, now: number): Standing[] {
    if (this.service.firstBreakAt === undefined) return [];
    const settledAt = Math.max(this.#disturbedAt, this.service.episodes.at(-1)?.settledAt ?? 0);
    const since = Math.min(watch.since, Math.max(settledAt, watch.since - WINDOW_MS));
    return answersOf(this.service, now).map((each) => standingOf(each, { since, halfway: halfwayThrough(watch), now }));
  }

  /** A queue with no binding may be for replies, and be made again only for the next call. */
  #deafness({ since }: Watch): Lack[] {
    const present = this.service.temporary.subscriptions();
    return [...this.#before.subscriptions].flatMap(([exchange, before]): Lack[] => {
      const { count = 0, lastAt = since } = present.get(exchange) ?? {};
      const had = `its temporary queue ${JSON.stringify(before.queue)}${exchange && ` on the exchange ${exchange}`}`;
      if (count === 0)
        return [
          { what: `it reads nothing in place of ${had}`, ...(exchange !== '' && { cause: 'never-resubscribes' }) },
        ];
      if (count < before.count)
        return [{ what: `it has ${count} of the ${before.count} subscriptions that it had like ${had}` }];
      return before.isBusy && lastAt < since ? [{ what: `it acked no new message in place of those of ${had}` }] : [];
    });
  }

  /** One timer that is back would hide another that fills the same queue. */
  #silences({ since, within }: Watch): Lack[] {
    const allowed = milliseconds(within);
    const silent = this.service.rhythms.silent(this.#rhythms, since);
    return [...grouped(silent, ({ queue }) => queue)].map(([queue, all]) => {
      const sure = all.find(({ isCertain, gapMs }) => isCertain && 10 * gapMs < allowed);
      const { trait, gapMs } = sure ?? (all[0] as Rhythm);
      const what = `it sent ${queue} no message with ${trait.text}, as it had at least every ${timeSpan(gapMs)}`;
      return { what, ...(sure && { cause: 'stops-publishing' }) };
    });
  }

  /** With several processes, one that is back would hide one that is not. But a pool may shrink too. */
  #shortfalls({ since }: Watch): Lack[] {
    const { connections } = this.service;
    const fewer = (now: number, before: number, noun: string, where = ''): Lack[] =>
      now < before
        ? [
            {
              what: `it has ${counted(now, noun)}${where} and had ${before}, so one of its processes may not have recovered`,
            },
          ]
        : [];
    const publishers = connections.sound.filter(({ lastPublishAt }) => lastPublishAt >= since).length;
    return [
      ...[...this.#before.consumers].flatMap(([queue, before]) =>
        before > 0 && connections.consumersOf(queue) === 0
          ? [this.#noConsumer(queue)]
          : fewer(connections.consumersOf(queue), before, 'consumer', ` on ${queue}`),
      ),
      ...(this.#before.publishers > 1 ? fewer(publishers, this.#before.publishers, 'publishing connection') : []),
    ];
  }
}
