import { isFrameworksQueue } from '../../definitions/model/frameworks.js';
import type { Event, EventOf } from '../../history/events.js';
import { type Lasting, lastingAfter } from '../../history/lasting.js';
import { FAULTS } from '../../scenario/faults.js';
import type { StepOf } from '../../scenario/steps.js';
import type { Consumer } from '../delivery-log.js';
import type { RunRecord } from '../record.js';
import { happened } from '../timeline.js';
import { Calls } from './calls.js';
import { type Census, type Connection, Connections } from './connections.js';
import { takeDelivery, takeSubscription } from './consuming.js';
import { Deliveries } from './deliveries.js';
import type { ServiceRoutes } from './destinations.js';
import { Episode, JUST_BEFORE_MS, type Span, type Work } from './episodes.js';
import { type Job, jobsOf } from './jobs.js';
import { type Outputs, outputsOf } from './outputs.js';
import { Publishes } from './publishes.js';
import { ServiceRecovery } from './recovery.js';
import { Refusals } from './refusals.js';
import { RequestLog } from './requests.js';
import { Restarts } from './restarts.js';
import { Rhythms } from './rhythms.js';
import type { ServiceLog, Try } from './service-log.js';
import { type Likeness, likenessOf } from './shapes.js';
import { type Store, storeOf } from './store.js';
import { TemporaryQueues } from './temporary.js';
import { Topology } from './topology.js';
import type { Wire } from './traffic.js';
import { Traits } from './traits.js';
import { Usage } from './usage.js';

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
  readonly subscriptions = new Map<string, Wire<'subscribed'>[]>();
  readonly topology = new Topology();
  /** At the first fault, and at the end of each time in which it was at work again. */
  readonly censuses: Census[] = [];
  /** What the lab's final drain found in the queues that it reads. */
  readonly drained: { readonly queue: string; readonly id: string }[] = [];
  readonly usage = new Usage();
  readonly publishes: Publishes;
  readonly traits: Traits;
  readonly rhythms: Rhythms;
  /** What its `verify` command printed after it was ended, and the last time before that. */
  verified: EventOf<'verified'> | undefined;
  verifiedRunning: EventOf<'verified'> | undefined;
  /** How its temporary queues had changed when the lab last ended it, if no watch has spoken against it. */
  unwatched: ReturnType<TemporaryQueues['changesAt']> | undefined;
  isRunning = true;
  /** When the lab last ended it. */
  stoppedAt = Number.POSITIVE_INFINITY;
  /** Each time that a life ended at the lab's wish. */
  readonly endedAt: number[] = [];
  /** How its latest life ended, if nobody asked it to, and how each such life did. */
  crash: string | undefined;
  readonly crashes: { readonly how: string; readonly after: string | undefined }[] = [];
  /** Why some of its traffic could not be read. */
  unreadable: string | undefined;
  readonly habits = { autoAck: new Set<string>(), noHeartbeat: 0, wasBlockedConsuming: false };
  consumed = 0;
  lastAutoAckAt = Number.NEGATIVE_INFINITY;
  /** The messages that it rejected with nowhere to go, and that never came again. */
  readonly rejected = new Map<string, { readonly queue: string; readonly id: string; readonly t: number }>();
  /** The lasting queues that it reads, or sends copies to, and that are not the scenario's. */
  readonly unfollowed = new Set<string>();
  /** The queues that its messages were owed to only if their node, which may have been cut off, knew of a new binding. */
  readonly boundDuringCut = new Set<string>();
  /** The temporary and ignored queues that it reads. */
  readonly ignoredQueues = new Set<string>();
  /** When its latest life began. */
  startedAt = 0;
  isStopping = false;
  /** It holds until the next event. */
  #compared: { jobs: Job[]; outputs: Outputs; likeness?: Likeness } | undefined;
  /** The times in which the lab had ended it, and the broker was changed meanwhile. */
  readonly #plannedStops: { from: number; to: number }[] = [];
  #faultBeganAt = 0;
  #lasting: readonly Lasting[] = [];
  #lastWorkAt = Number.NEGATIVE_INFINITY;

  constructor(
    readonly client: number,
    readonly step: StepOf<'service'>,
    readonly record: RunRecord,
    destinations: ServiceRoutes,
  ) {
    this.name = step.as ?? `step-${step.number}`;
    this.calls = new Calls(record, this.deliveries, (queue) => this.consumers.has(queue));
    this.connections = new Connections(record.timeline);
    this.refusals = new Refusals(record);
    this.publishes = new Publishes(this, destinations);
    this.traits = new Traits(step.args.varies ?? []);
    this.rhythms = new Rhythms(this.traits, this.publishes.sent);
  }

  /** The queues on which it must be seen at work: those that its step names or that it was busy with, or else all that it has used. */
  get roles(): Record<Work, string[]> {
    const { to, from } = this.step.args;
    const named = (work: Work, keys: readonly string[] = []): string[] => [
      ...new Set([...this.record.labels.select(...keys).map(({ label }) => label), ...this.usage.busy[work]]),
    ];
    if (to || from) return { published: named('published', to), consumed: named('consumed', from) };
    return { published: [...this.sending.keys()], consumed: [...this.consumers.keys()] };
  }

  /** Its roles, without those that it took up only after this episode. */
  rolesIn({ end = Number.POSITIVE_INFINITY }: Episode): Record<Work, string[]> {
    const begun = (work: Work): string[] =>
      this.roles[work].filter((queue) => (this.usage[work].get(queue)?.firstAt ?? 0) < end);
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

  #compare(): { jobs: Job[]; outputs: Outputs; likeness?: Likeness } {
    if (this.#compared) return this.#compared;
    const jobs = jobsOf(this);
    const sent = new Map([...this.publishes.sent].filter(([queue]) => !this.consumers.has(queue)));
    this.#compared = { jobs, outputs: outputsOf({ jobs, healthy: this.healthy, sent }) };
    return this.#compared;
  }

  get jobs(): readonly Job[] {
    return this.#compare().jobs;
  }

  get outputs(): Outputs {
    return this.#compare().outputs;
  }

  get likeness(): Likeness {
    const compared = this.#compare();
    compared.likeness ??= likenessOf(this);
    return compared.likeness;
  }

  /** Undefined unless its `verify` command has answered. */
  get store(): Store | undefined {
    return this.storeBy(this.verified);
  }

  storeBy(verified: EventOf<'verified'> | undefined): Store | undefined {
    if (!verified || verified.reason !== undefined) return undefined;
    const shared = new Set(
      this.record.publishLogs.flatMap((log) => [...log.sameId.keys()].map((seq) => log.idOf(seq))),
    );
    return storeOf(
      this.jobs,
      verified,
      (id) => shared.has(id),
      (id) => this.deliveries.has(id),
      this.temporary.acks,
      this.firstBreakAt ?? Number.POSITIVE_INFINITY,
    );
  }

  /** Whether this is the id of a message that it got or sent, or that the lab sent. */
  knows(id: string): boolean {
    const [log, seq] = this.record.ownerOf(id);
    return this.deliveries.has(id) || this.deliveries.triesWith(id).length > 0 || (log?.wasSent(seq) ?? false);
  }

  /** Any client was delivered this message. Reading a stream removes nothing. */
  cameOut(queue: string, id: string, by: 'itself' | 'other' | 'drain'): void {
    this.#compared = undefined;
    if (this.record.labels.queue(queue).type === 'stream') return;
    this.deliveries.cameOut(queue, id, by === 'other');
    if (by === 'drain' && this.consumers.has(queue)) this.drained.push({ queue, id });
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

  get isInAlarm(): boolean {
    return this.#lasting.some(({ fault }) => fault === 'alarm');
  }

  restarted(t: number): void {
    [this.isRunning, this.isStopping, this.crash, this.startedAt] = [true, false, undefined, t];
    for (const stop of this.#plannedStops) stop.to = Math.min(stop.to, t);
    // A new life that the lab gives it for having failed is no recovery.
    if (this.#episode && this.recovery.hasFailed) this.#episode.end = t;
    this.restarts.startsAfresh();
    this.recovery.restarted();
  }

  /** A step that is no fault changes the broker. `mayDisconnect` if it can close connections, as the drain of a node does. */
  changeBegins(mayDisconnect: boolean): void {
    this.topology.wasChanged = true;
    if (mayDisconnect) this.restarts.faultBegins();
    if (!this.isStopping || this.#plannedStops.at(-1)?.from === this.stoppedAt) return;
    this.#compared = undefined;
    this.#plannedStops.push({ from: this.stoppedAt, to: Number.POSITIVE_INFINITY });
  }

  faultBegins(event: EventOf<'begin'>): void {
    const { fault, step, t } = event;
    this.#faultBeganAt = t;
    if (FAULTS[fault].harms && !this.isStopping) this.#takeStock(false);
    this.restarts.faultBegins();
    this.recovery.disturbed();
    if (!FAULTS[fault].harms || step === this.#episode?.step) {
      this.#episode?.begins(event);
      return;
    }
    if (this.#episode) this.#episode.end = t;
    if (this.isStopping) return;
    this.usage.faultBegins(t, this.recovery.healthySince);
    this.temporary.faultBegins(t);
    this.topology.faultBegins();
    this.episodes.push(new Episode(event, t - this.#lastWorkAt < JUST_BEFORE_MS || this.publishes.awaitsConfirm));
    this.recovery.faultBegins(t);
  }

  /** Only what it has before the first fault, or once it is at work again, says how it sets itself up. */
  #takeStock(isLast: boolean): void {
    const isFirst = this.episodes.length === 0;
    if (isFirst ? isLast : !this.recovery.hasPassed) return;
    this.censuses.push(this.connections.census(this.consumers.keys()));
    this.topology.compare(this.name, this.after, isLast);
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

  worked(t: number): void {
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
    else if (event.type === 'verified') this[event.isRunning ? 'verifiedRunning' : 'verified'] = event;
    else if (event.type === 'shape') this.traits.define(event);
    else if (event.type === 'answerRead') this.requests.read(event);
    else if (event.type === 'requested') this.requests.requested(event);
    else if (event.type === 'responded') this.requests.responded(event);
    else if (event.type === 'restarting') this.#restarting(event);
    else if (event.type === 'watching') this.recovery.watch(event.t, this.step.args.patience);
    else if (event.type === 'stopped') {
      this.recovery.endWatch(null, event.t);
      this.#takeStock(true);
      this.unwatched = this.recovery.hasPassed ? this.temporary.changesAt(event.t) : undefined;
      this.recovery.endCalm();
      [this.isStopping, this.stoppedAt] = [true, event.t];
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
    if (isAsked) {
      this.endedAt.push(t);
      return;
    }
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

  cannotRead(why: string): void {
    this.unreadable ??= why;
    this.record.blindSpot ??= `the tap could not read all the traffic of ${this.name}`;
  }

  #wire(event: EventOf<'wire'>): void {
    const connection = this.connections.get(event.connection);
    if (event.kind === 'unreadable') this.cannotRead(event.reason);
    else if (event.kind === 'refused') {
      this.connections.refusal = event.reason;
      this.refusals.take(event);
      this.recovery.disturbed();
    } else if (event.kind === 'deprecated') this.refusals.used(event);
    else if (event.kind === 'gaveUp') {
      if (connection && !connection.wasHit && !this.isStopping) this.#hit(connection);
    } else if (event.kind === 'opened') {
      this.connections.open(event.connection, event);
      if (event.heartbeat === 0) this.habits.noHeartbeat++;
      if (this.#episode?.hasLostConnection) this.#episode.reconnectedAt ??= event.t;
    } else if (event.kind === 'closed') {
      if (connection && event.by === 'broker' && !connection.wasHit && !this.isStopping) this.#hit(connection);
      if (connection) this.publishes.closed(connection);
      this.connections.close(event.connection);
    } else if (!connection) this.cannotRead('it sent messages on a connection that the broker had not opened');
    else if (event.kind === 'published') this.publishes.published(event, connection);
    else if (event.kind === 'answered') this.publishes.answered(event, connection);
    else if (event.kind === 'returned') this.publishes.returned(event, connection);
    else if (event.kind === 'delivered') takeDelivery(this, event, connection);
    else if (event.kind === 'blocked') this.habits.wasBlockedConsuming ||= event.isBlocked && connection.owesAcks;
    else if (event.kind === 'temporary') this.temporary.declared(event, connection);
    else if (event.kind === 'bound' || event.kind === 'unbound') {
      this.temporary.binding(event, connection);
      this.topology.queueBinding(event, connection.vhost, this.isUnowed(connection.vhost, event.queue));
    } else if (event.kind === 'exchange' || event.kind === 'exchangeBinding' || event.kind === 'deleted')
      this.topology.take(event, connection.vhost);
    else takeSubscription(this, event, connection);
  }

  isUnowed(vhost: string, queue: string): boolean {
    const { ignore = [] } = this.step.args;
    return this.temporary.has(vhost, queue) || ignore.includes(queue) || isFrameworksQueue(queue);
  }
}
