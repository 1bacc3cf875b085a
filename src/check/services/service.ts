import { figure, listed } from '../../base/formatting.js';
import { isFrameworksExchange, isFrameworksQueue } from '../../definitions/model/frameworks.js';
import { labelDeaths } from '../../history/deaths.js';
import type { Event, EventOf } from '../../history/events.js';
import { type Lasting, lastingAfter } from '../../history/lasting.js';
import type { WireEventOf } from '../../history/wire.js';
import { FAULTS } from '../../scenario/faults.js';
import type { StepOf } from '../../scenario/steps.js';
import type { Consumer } from '../delivery-log.js';
import type { RunRecord } from '../record.js';
import { happened } from '../timeline.js';
import { Calls } from './calls.js';
import { type Connection, Connections } from './connections.js';
import { Deliveries } from './deliveries.js';
import type { ServiceRoutes } from './destinations.js';
import { Episode, JUST_BEFORE_MS, type Span, type Work } from './episodes.js';
import { type Job, jobsOf } from './jobs.js';
import { type Outputs, outputsOf } from './outputs.js';
import { ServiceRecovery } from './recovery.js';
import { Refusals } from './refusals.js';
import { RequestLog } from './requests.js';
import { Restarts } from './restarts.js';
import { ServiceLog, type Try } from './service-log.js';
import { type Store, storeOf } from './store.js';
import { ENOUGH } from './tally.js';
import { TemporaryQueues } from './temporary.js';

const MOST_DESTINATIONS = 1000;

type Wire<Kind extends EventOf<'wire'>['kind']> = WireEventOf<Kind> & { readonly t: number };

/** One `service` step over all its lives, as the tap and its callers saw it. */
export class TappedService {
  readonly name: string;
  readonly connections: Connections;
  readonly refusals: Refusals;
  readonly requests = new RequestLog();
  readonly recovery: ServiceRecovery = new ServiceRecovery(this);
  readonly deliveries = new Deliveries();
  readonly temporary = new TemporaryQueues();
  readonly restarts = new Restarts();
  readonly calls: Calls;
  readonly episodes: Episode[] = [];
  readonly logs = new Map<string, ServiceLog>();
  /** By queue. */
  readonly sending = new Map<string, { count: number; firstAt: number; latest: Try }>();
  readonly consumers = new Map<string, Consumer>();
  /** By queue: when it first and last did that work there, and how often. Subscribing begins the work of consuming. */
  readonly uses: Record<Work, Map<string, { firstAt: number; lastAt: number; count: number }>> = {
    published: new Map(),
    consumed: new Map(),
  };
  verified: EventOf<'verified'> | undefined;
  /** How its temporary queues had changed when the lab last ended it, if no watch has spoken against it. */
  unwatched: ReturnType<TemporaryQueues['changesAt']> | undefined;
  isRunning = true;
  /** When the lab last ended it. */
  stoppedAt = Number.POSITIVE_INFINITY;
  /** How its latest life ended, if nobody asked it to, and how each such life did. */
  crash: string | undefined;
  readonly crashes: { readonly how: string; readonly after: string | undefined }[] = [];
  /** Why some of its traffic could not be read. */
  unreadable: string | undefined;
  readonly habits = { autoAck: new Set<string>(), noHeartbeat: 0, wasBlockedConsuming: false };
  consumed = 0;
  lastAutoAckAt = Number.NEGATIVE_INFINITY;
  /** The messages that it rejected with nowhere to go, and that never came again. */
  readonly rejected = new Map<string, { readonly queue: string; readonly t: number }>();
  /** The lasting queues that it reads, or sends copies to, and that are not the scenario's. */
  readonly unfollowed = new Set<string>();
  /** The queues that its messages were owed to only if their node, which may have been cut off, knew of a new binding. */
  readonly boundDuringCut = new Set<string>();
  /** The temporary and ignored queues that it reads. */
  readonly ignoredQueues = new Set<string>();
  /** The queues that it was busy with when a fault came. */
  readonly #learned: Record<Work, Set<string>> = { published: new Set(), consumed: new Set() };
  /** By queue: the first try of each message. */
  readonly #sent = new Map<string, Try[]>();
  /** It holds until the next event. */
  #compared: { jobs: Job[]; outputs: Outputs } | undefined;
  readonly #waiting = new Map<Connection, Map<number, Try>>();
  /** The times in which the lab had ended it, and the broker was changed meanwhile. */
  readonly #plannedStops: { from: number; to: number }[] = [];
  #startedAt = 0;
  #faultBeganAt = 0;
  #isStopping = false;
  #lasting: readonly Lasting[] = [];
  #lastWorkAt = Number.NEGATIVE_INFINITY;

  constructor(
    readonly client: number,
    readonly step: StepOf<'service'>,
    readonly record: RunRecord,
    private readonly destinations: ServiceRoutes,
  ) {
    this.name = step.as ?? `step-${step.number}`;
    this.calls = new Calls(record, this.deliveries, (queue) => this.consumers.has(queue));
    this.connections = new Connections(record.timeline);
    this.refusals = new Refusals(record);
  }

  /** The queues on which it must be seen at work: those that its step names or that it was busy with, or else all that it has used. */
  get roles(): Record<Work, string[]> {
    const { to, from } = this.step.args;
    const named = (work: Work, keys: readonly string[] = []): string[] => [
      ...new Set([...this.record.labels.select(...keys).map(({ label }) => label), ...this.#learned[work]]),
    ];
    if (to || from) return { published: named('published', to), consumed: named('consumed', from) };
    return { published: [...this.sending.keys()], consumed: [...this.consumers.keys()] };
  }

  /** Its roles, without those that it took up only after this episode. */
  rolesIn({ end = Number.POSITIVE_INFINITY }: Episode): Record<Work, string[]> {
    const begun = (work: Work): string[] =>
      this.roles[work].filter((queue) => (this.uses[work].get(queue)?.firstAt ?? 0) < end);
    return { published: begun('published'), consumed: begun('consumed') };
  }

  /** The times before the first fault or planned stop, and between the end of each and the next. Some may be empty. */
  get healthy(): Span[] {
    const faults = this.episodes.map((episode) => ({ from: episode.begin, to: episode.overAt(this.rolesIn(episode)) }));
    const breaks = [...faults, ...this.#plannedStops].sort((a, b) => a.from - b.from);
    const starts = [Number.NEGATIVE_INFINITY, ...breaks.map(({ to }) => to)];
    return starts.map((from, index) => ({ from, to: breaks[index]?.from ?? Number.POSITIVE_INFINITY }));
  }

  /** What it does before this is what it usually does. Undefined until there has been a fault or a planned stop. */
  get firstBreakAt(): number | undefined {
    const times = [this.episodes[0]?.begin, this.#plannedStops[0]?.from].filter((t) => t !== undefined);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  #compare(): { jobs: Job[]; outputs: Outputs } {
    if (this.#compared) return this.#compared;
    const jobs = jobsOf(this);
    const sent = new Map([...this.#sent].filter(([queue]) => !this.consumers.has(queue)));
    this.#compared = { jobs, outputs: outputsOf({ jobs, healthy: this.healthy, sent }) };
    return this.#compared;
  }

  get jobs(): readonly Job[] {
    return this.#compare().jobs;
  }

  get outputs(): Outputs {
    return this.#compare().outputs;
  }

  /** Undefined unless its `verify` command has answered. */
  get store(): Store | undefined {
    if (!this.verified || this.verified.reason !== undefined) return undefined;
    const shared = new Set(
      this.record.publishLogs.flatMap((log) => [...log.sameId.keys()].map((seq) => log.idOf(seq))),
    );
    return storeOf(this.jobs, this.verified, (id) => shared.has(id));
  }

  /** Any client was delivered this message. Reading a stream removes nothing. */
  cameOut(queue: string, id: string): void {
    this.#compared = undefined;
    if (this.record.labels.queue(queue).type !== 'stream') this.deliveries.cameOut(queue, id);
  }

  #used(work: Work, queue: string, t: number, count = 1): void {
    const use = this.uses[work].get(queue) ?? { firstAt: t, lastAt: t, count: 0 };
    this.uses[work].set(queue, { ...use, lastAt: t, count: use.count + count });
  }

  #learnRoles(t: number): void {
    const since = Math.max(t - JUST_BEFORE_MS, this.recovery.healthySince);
    for (const work of ['published', 'consumed'] as const)
      for (const [queue, { count, lastAt }] of this.uses[work])
        if (count >= ENOUGH && lastAt > since) this.#learned[work].add(queue);
  }

  /** Completes "after ...", once there has been a fault or a planned stop. */
  get after(): string | undefined {
    const episode = this.episodes.at(-1);
    const isStopLatest = (this.#plannedStops.at(-1)?.from ?? -1) > (episode?.begin ?? -1);
    return isStopLatest ? 'the broker was changed while it was stopped' : episode && happened(episode);
  }

  /** The episode that is not over yet. */
  get #episode(): Episode | undefined {
    const episode = this.episodes.at(-1);
    return episode?.end === undefined ? episode : undefined;
  }

  get #awaitsConfirm(): boolean {
    return this.connections.sound.some((connection) =>
      [...(this.#waiting.get(connection)?.values() ?? [])].some(({ log }) => log.queues.length > 0),
    );
  }

  /** What it has yet to do, in this life, before a fault would test it. */
  notStarted(): string | undefined {
    const { name, connections, roles, requests } = this;
    if (!this.isRunning) return this.crash ?? `${name} is not running`;
    const unread = roles.consumed.filter((queue) => connections.consumersOf(queue) === 0);
    const unfed = roles.published.filter((queue) => (this.sending.get(queue)?.latest.t ?? -1) < this.#startedAt);
    const lacks = [
      connections.opened === 0 && 'it never connected to the URL that it was given',
      connections.opened > 0 && unread.length > 0 && `it has not subscribed to ${listed(unread)}`,
      connections.opened > 0 && unfed.length > 0 && `it has not published to ${listed(unfed)}`,
      connections.opened > 0 &&
        roles.consumed.length + roles.published.length === 0 &&
        "it has used none of the scenario's queues",
      this.step.args.http &&
        !requests.all.some(({ outcome }) => outcome === 'accepted') &&
        `it has accepted no HTTP request (${requests.lastError ?? 'nothing listens at the URL'})`,
      ...new Set(this.calls.unanswered().map((queues) => `it has replied to no request in ${queues}`)),
    ].filter(Boolean);
    if (lacks.length === 0) return undefined;
    const trouble = this.unreadable
      ? `. The tap cannot read its traffic: ${this.unreadable}`
      : connections.refusal && `. The broker said: ${connections.refusal}`;
    return `${name} did not get to work: ${lacks.join(', and ')}${trouble ?? ''}`;
  }

  restarted(t: number): void {
    [this.isRunning, this.#isStopping, this.crash, this.#startedAt] = [true, false, undefined, t];
    for (const stop of this.#plannedStops) stop.to = Math.min(stop.to, t);
    // A new life that the lab gives it for having failed is no recovery.
    if (this.#episode && this.recovery.hasFailed) this.#episode.end = t;
    this.restarts.startsAfresh();
    this.recovery.restarted();
  }

  /** A step that is no fault changes the broker. `mayDisconnect` if it can close connections, as the drain of a node does. */
  changeBegins(mayDisconnect: boolean): void {
    if (mayDisconnect) this.restarts.faultBegins();
    if (!this.#isStopping || this.#plannedStops.at(-1)?.from === this.stoppedAt) return;
    this.#compared = undefined;
    this.#plannedStops.push({ from: this.stoppedAt, to: Number.POSITIVE_INFINITY });
  }

  faultBegins(event: EventOf<'begin'>): void {
    const { fault, step, t } = event;
    this.#faultBeganAt = t;
    this.restarts.faultBegins();
    this.recovery.disturbed();
    if (!FAULTS[fault].harms || step === this.#episode?.step) {
      this.#episode?.begins(event);
      return;
    }
    if (this.#episode) this.#episode.end = t;
    if (this.#isStopping) return;
    this.#learnRoles(t);
    this.temporary.faultBegins(t);
    this.episodes.push(new Episode(event, t - this.#lastWorkAt < JUST_BEFORE_MS || this.#awaitsConfirm));
    this.recovery.faultBegins(t);
  }

  faultTakesEffect(event: EventOf<'effect'>): void {
    const { fault, nodes, t } = event;
    const { harms, leaves } = FAULTS[fault];
    if (this.#episode) this.#episode.settledAt = t;
    this.#lasting = lastingAfter([event], this.#lasting);
    if (!harms || leaves === undefined || leaves === 'paused') return;
    // A node that the fault has started again may already have taken its new connection.
    const until = leaves === 'running' ? this.#faultBeganAt : t;
    for (const connection of this.connections.sound)
      if (nodes.includes(connection.node) && connection.openedAt <= until) this.#hit(connection);
  }

  #hit(connection: Connection): void {
    connection.wasHit = true;
    this.recovery.disturbed();
    if (!this.#episode) return;
    this.#episode.hasLostConnection = true;
    if (this.connections.sound.length === 0) this.#episode.reconnectedAt = undefined;
  }

  #worked(t: number): void {
    this.#lastWorkAt = t;
    if (this.#episode && this.#episode.repairedAt === undefined) this.#episode.wasAtWork = true;
  }

  progress(work: Work, queue: string, startedAt: number, t: number): void {
    this.#episode?.progress(work, queue, startedAt, t);
    this.recovery.progress(work, queue, startedAt, t);
  }

  take(event: Event): void {
    this.#compared = undefined;
    if (event.type === 'wire') this.#wire(event);
    else if (event.type === 'verified') this.verified = event;
    else if (event.type === 'requested') this.requests.requested(event);
    else if (event.type === 'responded') this.requests.responded(event);
    else if (event.type === 'restarting') this.#restarting(event);
    else if (event.type === 'watching') this.recovery.watch(event.t, this.step.args.patience);
    else if (event.type === 'stopped') {
      this.recovery.endWatch(null, event.t);
      this.unwatched = this.recovery.hasPassed ? this.temporary.changesAt(event.t) : undefined;
      this.recovery.endCalm();
      [this.#isStopping, this.stoppedAt] = [true, event.t];
      if (this.#episode) this.#episode.end = event.t;
    } else if (event.type === 'exited') this.#exited(event);
  }

  #restarting(event: EventOf<'restarting'>): void {
    this.restarts.take(event, this.#lastWorkAt > Number.NEGATIVE_INFINITY);
    this.recovery.awaitRestart();
    if (this.#episode) this.#episode.hasCrashed = true;
  }

  #exited({ isAsked, how, lastWords, t }: EventOf<'exited'>): void {
    this.isRunning = false;
    this.#stopLogs(t);
    this.recovery.endCalm();
    if (isAsked) return;
    this.crash = `${this.name} exited by itself with ${how}${lastWords && `: ${lastWords.replace(/\.$/, '')}`}`;
    this.crashes.push({ how: this.crash, after: this.after });
    if (this.#episode) this.#episode.hasCrashed = true;
  }

  #stopLogs(t: number): void {
    for (const log of this.logs.values()) {
      if (log.stoppedAt === undefined) this.record.stalls.stop(log, t);
      log.stoppedAt ??= t;
    }
  }

  #cannotRead(why: string): void {
    this.unreadable ??= why;
    this.record.blindSpot ??= `the tap could not read all the traffic of ${this.name}`;
  }

  #wire(event: EventOf<'wire'>): void {
    const connection = this.connections.get(event.connection);
    if (event.kind === 'unreadable') this.#cannotRead(event.reason);
    else if (event.kind === 'refused') {
      this.connections.refusal = event.reason;
      this.refusals.take(event);
      this.recovery.disturbed();
    } else if (event.kind === 'deprecated') this.refusals.used(event);
    else if (event.kind === 'gaveUp') {
      if (connection && !connection.wasHit && !this.#isStopping) this.#hit(connection);
    } else if (event.kind === 'opened') {
      this.connections.open(event.connection, event);
      if (event.heartbeat === 0) this.habits.noHeartbeat++;
      if (this.#episode?.hasLostConnection) this.#episode.reconnectedAt ??= event.t;
    } else if (event.kind === 'closed') {
      if (connection && event.by === 'broker' && !connection.wasHit && !this.#isStopping) this.#hit(connection);
      if (connection) this.#waiting.delete(connection);
      this.connections.close(event.connection);
    } else if (!connection) this.#cannotRead('it sent messages on a connection that the broker had not opened');
    else if (event.kind === 'published') this.#published(event, connection);
    else if (event.kind === 'answered') this.#answered(event, connection);
    else if (event.kind === 'returned') this.#returned(event, connection);
    else if (event.kind === 'delivered') this.#delivered(event, connection);
    else if (event.kind === 'blocked') this.habits.wasBlockedConsuming ||= event.isBlocked && connection.owesAcks;
    else if (event.kind === 'temporary') this.temporary.declared(event, connection);
    else if (event.kind === 'bound' || event.kind === 'unbound') this.temporary.binding(event, connection);
    else this.#subscription(event, connection);
  }

  #isUnowed(vhost: string, queue: string): boolean {
    const { ignore = [] } = this.step.args;
    return this.temporary.has(vhost, queue) || ignore.includes(queue) || isFrameworksQueue(queue);
  }

  #logFor(event: Wire<'published'>, { vhost, node }: Connection): ServiceLog | undefined {
    const { labels, routes, stalls, timeline } = this.record;
    const { exchange, routingKey, confirms, persistent, expirationMs, t } = event;
    const cutAt = timeline.cutOffSince(node, t);
    const queues = this.destinations.of(vhost, event, cutAt);
    for (const queue of cutAt < t ? this.destinations.of(vhost, event, t) : [])
      if (!queues.includes(queue)) this.boundDuringCut.add(queue);
    // A dead letter goes by its own routing key, unless its queue gives it another.
    const isKeyed = queues.some(
      (queue) => routes.deadLetteringOf(queue)?.exchange != null && !routes.deadLetteringOf(queue)?.routingKey,
    );
    const isReply = exchange === '' && (routingKey === '' || this.#isUnowed(vhost, routingKey));
    for (const name of exchange === '' && event.cc ? [routingKey, ...event.cc] : [])
      if (name !== '' && !labels.named(vhost, name) && !this.#isUnowed(vhost, name)) this.unfollowed.add(name);
    const isIgnored =
      queues.length === 0 &&
      (isReply || isFrameworksExchange(exchange) || (this.step.args.ignore ?? []).includes(exchange));
    const way = [
      vhost,
      exchange,
      queues,
      isKeyed && routingKey,
      isIgnored,
      confirms,
      persistent,
      expirationMs !== undefined,
    ];
    const key = way.join('\n');
    let log = this.logs.get(key);
    if (log?.stoppedAt !== undefined && this.isRunning && confirms) {
      log.stoppedAt = undefined;
      stalls.start(log, t);
    }
    if (log) return log;
    if (this.logs.size === MOST_DESTINATIONS) {
      this.#cannotRead(`it publishes in more than the limit of ${figure(MOST_DESTINATIONS)} different ways`);
      return undefined;
    }
    const label = labels.exchangeLabels.find((each) => labels.exchange(each).name === exchange) ?? exchange;
    const args = {
      to: [...new Set(queues.map((queue) => labels.queue(queue).key))],
      ...(exchange && { exchange: label }),
    };
    log = new ServiceLog(this.client, t, this.step, queues, event, args, isIgnored);
    this.logs.set(key, log);
    this.record.addPublishLog(log);
    // Without confirms the wire shows no stall.
    if (!confirms) stalls.stop(log, t);
    if (!confirms) log.stoppedAt = t;
    return log;
  }

  #published(event: Wire<'published'>, connection: Connection): void {
    const { t, n, confirms, requests = [], fed = [] } = event;
    const log = this.#logFor(event, connection);
    if (!log) return;
    const isKnown = log.seqOf(event.id) !== undefined;
    const attempt = log.publish(event, connection, this.episodes.length);
    this.habits.wasBlockedConsuming ||= connection.owesAcks && this.#lasting.some(({ fault }) => fault === 'alarm');
    if (!log.isIgnored) for (const request of requests) this.requests.published(request, attempt);
    if (!log.isIgnored) for (const id of new Set([event.id, ...fed])) this.deliveries.published(id, attempt);
    if (confirms) this.#waiting.set(connection, (this.#waiting.get(connection) ?? new Map()).set(n, attempt));
    if (log.queues.length === 0) return;
    this.#worked(t);
    connection.lastPublishAt = t;
    if (confirms) this.record.stalls.attempt(log, t);
    for (const queue of log.queues) {
      const { count = 0, firstAt = t } = this.sending.get(queue) ?? {};
      this.sending.set(queue, { count: count + 1, firstAt, latest: attempt });
      if (!confirms) this.record.queue(queue).tally.confirmed++;
      this.#used('published', queue, t);
      if ((!isKnown || attempt.isRepeat) && !this.#sent.get(queue)?.push(attempt)) this.#sent.set(queue, [attempt]);
    }
  }

  #answered({ n, answer, t }: Wire<'answered'>, connection: Connection): void {
    const attempt = this.#waiting.get(connection)?.get(n);
    if (!attempt) return;
    this.#waiting.get(connection)?.delete(n);
    const { log } = attempt;
    log.settle(attempt, answer === 'never' && this.#isStopping && !connection.wasHit ? 'cut short' : answer);
    if (answer !== 'confirmed') return;
    if (log.stoppedAt === undefined) this.record.stalls.confirm(log, t);
    for (const queue of log.queues) {
      this.record.queue(queue).tally.confirmed++;
      this.progress('published', queue, attempt.t, t);
    }
  }

  #returned(event: Wire<'returned'>, { vhost, node }: Connection): void {
    const queues = this.destinations.of(vhost, event, this.record.timeline.cutOffSince(node, event.t)).join();
    for (const log of this.logs.values()) {
      const attempt = log.tries[log.seqOf(event.id) ?? -1];
      if (attempt?.state === 'written' && log.queues.join() === queues) log.settle(attempt, 'returned');
    }
  }

  #subscription(event: Wire<'subscribed' | 'unsubscribed'>, connection: Connection): void {
    const queue = this.record.labels.named(connection.vhost, event.queue)?.label;
    const change = event.kind === 'subscribed' ? 1 : -1;
    if (queue === undefined) {
      (this.#isUnowed(connection.vhost, event.queue) ? this.ignoredQueues : this.unfollowed).add(event.queue);
      if (this.temporary.has(connection.vhost, event.queue) && !this.step.args.ignore?.includes(event.queue))
        this.temporary.subscription(event.queue, change, connection, event.t);
      return;
    }
    connection.consumers.set(queue, (connection.consumers.get(queue) ?? 0) + change);
    if (event.kind !== 'subscribed') {
      this.recovery.disturbed();
      return;
    }
    this.#used('consumed', queue, event.t, 0);
    if (event.autoAck) this.record.lossEvidence.autoAckedUnseen.add(queue);
    if (event.autoAck) this.habits.autoAck.add(queue);
    else connection.owesAcks = true;
    const seen = {
      connection: ++this.record.queue(queue).deliveryLog.connections,
      subscribed: true,
      subscribedAt: event.t,
    };
    this.consumers.set(queue, {
      queue,
      step: this.step.number,
      startedAt: event.t,
      node: 'any',
      isExternal: true,
      ...seen,
    });
  }

  #delivered(event: Wire<'delivered'>, connection: Connection): void {
    const { vhost } = connection;
    const { labels, routes } = this.record;
    const { id, redelivered, reply, heldMs, t } = event;
    const consumer = this.consumers.get(labels.named(vhost, event.queue)?.label ?? '');
    const at = t - heldMs;
    if (!consumer && reply === 'ack') this.temporary.acked(event.queue, at, connection);
    if (!consumer) return;
    const { queue } = consumer;
    const key = `${queue}\n${id}`;
    const other = this.deliveries.receiptOf(queue, id);
    for (const episode of this.episodes) episode.wasAtWork ||= at <= episode.begin && episode.begin <= t;
    const receipt = this.deliveries.take(queue, event);
    if (!receipt) return;
    const past = event.deaths && { deaths: labelDeaths(event.deaths, vhost, labels) };
    const hasNoRoute = this.record.delivered(
      { type: 'delivered', t, client: this.client, id, sum: 0, redelivered, reply, ...past },
      consumer,
    );
    // The broker never heard a reject if it delivers that message again.
    if (redelivered) this.rejected.delete(key);
    const isDeadEnd = hasNoRoute || routes.hopsFrom(queue).length === 0;
    const isGone = reply === 'reject' && isDeadEnd && labels.queue(queue).type !== 'stream';
    if (isGone && !other?.wasAcked) this.rejected.set(key, { queue, t });
    if (reply !== 'never') this.#worked(t);
    if (reply !== 'ack') return;
    this.consumed++;
    // What it acks while the lab ends it may be cut short by that.
    receipt.isDone = !this.#isStopping;
    this.#used('consumed', queue, t);
    if (this.habits.autoAck.has(queue)) this.lastAutoAckAt = t;
    this.progress('consumed', queue, at, t);
  }
}
