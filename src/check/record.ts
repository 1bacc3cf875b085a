import { type Event, type EventOf, ID_DIGITS } from '../history/events.js';
import { BY_CONTENT } from '../history/wire.js';
import { FAULTS } from '../scenario/faults.js';
import { Labels } from '../scenario/labels.js';
import { ownedQueues } from '../scenario/owners.js';
import { nodeNames, type Outcome, type Scenario } from '../scenario/schema.js';
import { shovelOf } from '../scenario/shovels.js';
import { type Step, stepsOf } from '../scenario/steps.js';
import { Availability } from './availability.js';
import { ChangeLog } from './change-log.js';
import { Copies } from './copies.js';
import { AUTO_ACKED, type QueueCopy, REPORTED } from './copy.js';
import { type Consumer, consumerOf, DeliveryLog } from './delivery-log.js';
import type { Execution } from './execution.js';
import { RecoveryTracker, Throughput } from './figures.js';
import { Leaders } from './leadership.js';
import { LimitLog } from './limit-log.js';
import { LossEvidence } from './losses/evidence.js';
import { PublishLog } from './publish-log.js';
import { Routes } from './routes.js';
import { Stalls } from './stalls.js';
import { StreamReads } from './stream-reads.js';
import { Timeline } from './timeline.js';

/** What is known of one queue. */
export interface QueueFacts {
  readonly deliveryLog: DeliveryLog;
  readonly recovery: RecoveryTracker;
  readonly reads: StreamReads;
  /** By the number of the `publish` step. */
  readonly throughputs: Map<number, Throughput>;
  readonly publishLogs: PublishLog[];
  readonly consumers: Consumer[];
  declared?: EventOf<'declared'>;
  readonly limits: LimitLog;
  drained?: EventOf<'drained'>;
  /** At some time, a publisher of it was confirmed or could have been, while its messages did not come here. */
  wasBypassed?: boolean;
  /** A consumer that is not the lab's reads it, and only says what it has processed. */
  hasUnseenConsumer: boolean;
  /** Running counts of events, in which a message can count more than once. */
  readonly tally: { confirmed: number; refused: number; delivered: number; rejected: number; ackedLate: number };
}

interface Publisher {
  readonly publishLog: PublishLog;
  readonly targets: readonly { facts: QueueFacts; throughput: Throughput }[];
}

interface Message {
  readonly publishLog: PublishLog;
  readonly seq: number;
}

interface Delivery extends Message {
  readonly inQueue: QueueCopy;
  readonly redelivered: boolean;
}

/** Gives the message that a delivery is, if it saw that sent. `isOwn` if the lab has published the same id. */
type KnownSender = (queue: string, id: string, isOwn: boolean, t: number) => Message | undefined;
/** Gives a publisher that may have sent any message in the queue, and numbers each when it first hears of it. */
type PresumedSender = (
  queue: string,
  id: string,
) => (PublishLog & { seqOf(id: string, t: number): number }) | undefined;

/** The whole number that this part of a message's id spells, with no leading zero. Otherwise -1. */
function numberIn(id: string, from: number, to: number): number {
  if (to <= from || (id[from] === '0' && to > from + 1)) return -1;
  let number = 0;
  for (let at = from; at < to; at++) {
    const digit = id.charCodeAt(at) - 48;
    if (digit < 0 || digit > 9) return -1;
    number = number * 10 + digit;
  }
  return number;
}

/** The history so far, folded into the facts that checks ask about. It throws on an event that cannot have happened. */
export class RunRecord {
  readonly labels: Labels;
  readonly steps: readonly Step[];
  readonly timeline: Timeline;
  readonly stalls: Stalls;
  readonly leaders = new Leaders();
  readonly availability = new Availability();
  readonly lossEvidence = new LossEvidence();
  readonly changes = new ChangeLog();
  readonly routes: Routes;
  /** How the broker has closed clients' channels since the latest fault or change began: the first of each reason. */
  readonly closures = new Map<string, EventOf<'disconnected'> & { readonly step: number | null }>();
  /** Checkers that follow clients other than the lab's tell the record about them through these four. */
  readonly knownSenders: KnownSender[] = [];
  readonly presumedSenders: PresumedSender[] = [];
  /** Such a client may publish to any queue, and consume from any. */
  areQueuesShared = false;
  /** Why some of the run's traffic went unseen. Completes "But ...". */
  blindSpot: string | undefined;
  missedTicks = 0;
  readonly #externalClients = new Set<number>();
  readonly #copies = new Map<PublishLog, Copies>();
  readonly #queues = new Map<string, QueueFacts>();
  readonly #publishers = new Map<number, Publisher>();
  /** By queue, the services that have subscribed to it. */
  readonly serviceReaders = new Map<string, Set<number>>();
  readonly #byIdPrefix = new Map<string, PublishLog>();
  readonly #consumers = new Map<number, Consumer>();
  /** What each consumer that acks late has on its present connection, by id. */
  readonly #unacked = new Map<Consumer, Map<string, Delivery[]>>();
  readonly #owned: ReadonlySet<string>;
  #isEnding = false;

  constructor(
    readonly scenario: Scenario,
    readonly execution: Execution,
  ) {
    this.labels = new Labels(scenario);
    this.steps = stepsOf(scenario);
    this.timeline = new Timeline(nodeNames(scenario.cluster.nodes));
    this.routes = new Routes(scenario, this.labels);
    this.#owned = ownedQueues(scenario);
    this.stalls = new Stalls(this.timeline);
    for (const { label } of this.labels.queues) {
      this.#queues.set(label, {
        deliveryLog: new DeliveryLog(label, () => this.routes.isFed(label)),
        recovery: new RecoveryTracker(),
        reads: new StreamReads(),
        throughputs: new Map(),
        publishLogs: [],
        consumers: [],
        limits: new LimitLog(),
        hasUnseenConsumer: false,
        tally: { confirmed: 0, refused: 0, delivered: 0, rejected: 0, ackedLate: 0 },
      });
    }
  }

  /** Every step ran, and nothing happened that the scenario does not say. */
  get ranAsWritten(): boolean {
    return this.execution.deviations.length === 0 && this.execution.stepsDone === this.steps.length;
  }

  /** It is an exclusive queue that a consumer declares. */
  isOwned(queue: string): boolean {
    return this.#owned.has(this.labels.queue(queue).key);
  }

  /** What the scenario expects of the queue. One that a consumer owns goes with that, and must lose nothing until then. */
  outcomeOf(queue: string): Outcome {
    const { key } = this.labels.queue(queue);
    const outcomes = this.scenario.outcome ?? {};
    const written = (Object.hasOwn(outcomes, key) && outcomes[key]) || {};
    return this.#owned.has(key) ? { queue: 'gone', lost: 'none', ...written } : written;
  }

  get hasExternalClients(): boolean {
    return this.#externalClients.size > 0;
  }

  get publishLogs(): PublishLog[] {
    return [...this.#copies.keys()];
  }

  /** Of one of the lab's own publishers. */
  publishLog(client: number): PublishLog | undefined {
    return this.#publishers.get(client)?.publishLog;
  }

  /** Null for the final drain. */
  stepOfClient(client: number): number | null {
    return this.publishLog(client)?.step.number ?? this.#consumer(client).step;
  }

  copiesOf(publishLog: PublishLog): Copies {
    return this.#copies.get(publishLog) as Copies;
  }

  /** Whether the queue can dead-letter a message of this publisher with no reject that the lab would see. */
  #deadLettersUnseen(queue: string, publishLog: PublishLog): boolean {
    const { limits, tally } = this.queue(queue);
    const { deliveryLimit = Number.POSITIVE_INFINITY, ...others } = limits.tightest;
    return (
      Object.keys(others).length > 0 ||
      publishLog.step.args.expiration !== undefined ||
      this.queue(queue).hasUnseenConsumer ||
      tally.delivered > deliveryLimit
    );
  }

  /** A queue that is declared again may have been deleted unseen, and a publish that is not mandatory is then confirmed. */
  #noteDeclaration(event: EventOf<'declared'>): void {
    const facts = this.queue(event.queue);
    if (facts.declared) facts.wasBypassed ||= facts.publishLogs.some(({ step }) => !step.args.mandatory);
    facts.declared = event;
  }

  /** Notes the queues whose publishers are at work and can be confirmed without them. */
  #noteReach(t: number): void {
    for (const [queue, facts] of this.#queues) {
      const atWork = facts.publishLogs.filter(({ stoppedAt, isExternal }) => stoppedAt === undefined && !isExternal);
      facts.wasBypassed ||= atWork.some(({ step, via }) =>
        this.routes.mayBypass(step.args, queue, this.timeline.cutOffSince(via, t)),
      );
    }
  }

  queue(label: string): QueueFacts {
    const facts = this.#queues.get(label);
    if (!facts) throw new Error(`the scenario has no queue ${JSON.stringify(label)}`);
    return facts;
  }

  take(event: Event): void {
    this.execution.lastAt = event.t;
    const { type } = event;
    if (type === 'delivered') this.delivered(event, this.#consumer(event.client));
    else if (type === 'publisher') this.#addPublisher(event);
    else if (type === 'consumer') this.#addConsumer(event);
    else if (type === 'program') this.#externalClients.add(event.client);
    else if (!('client' in event)) {
      this.#clusterEvent(event);
      this.lossEvidence.take(event);
      this.execution.take(event, this.steps, this.timeline);
    } else {
      const publisher = this.#publishers.get(event.client);
      if (publisher) this.#publisherEvent(event, publisher);
      else if (!this.#externalClients.has(event.client)) this.#consumerEvent(event, this.#consumer(event.client));
      if (type === 'disconnected' && event.closed) this.#noteClosure(event);
    }
  }

  #noteClosure(event: EventOf<'disconnected'>): void {
    const step = this.stepOfClient(event.client);
    const key = `${step} ${event.reason}`;
    if (!this.closures.has(key)) this.closures.set(key, { ...event, step });
  }

  #clusterEvent(event: Event): void {
    switch (event.type) {
      case 'begin':
        if (FAULTS[event.fault].harms && event.step !== this.timeline.threat.step) this.leaders.watchFromNow();
        this.closures.clear();
        this.routes.wasInterrupted ||= FAULTS[event.fault].harms;
        this.timeline.begin(event);
        break;
      case 'effect':
        this.timeline.effect(event);
        this.availability.reset(event.t);
        if (FAULTS[event.fault].repairs) this.#repaired(event.t);
        break;
      case 'step':
        this.#stepBegins(this.step(event.step), event.t);
        break;
      case 'stepDone':
        if (!this.step(event.step).isChange) break;
        this.timeline.tookEffect(event.t);
        this.routes.changeEnds(this.step(event.step), event.t);
        this.#noteReach(event.t);
        this.availability.reset(event.t);
        break;
      case 'changeSent': {
        const delivered = event.queue === undefined ? new Map() : this.queue(event.queue).deliveryLog.furthest;
        this.changes.sent(event, this.step(event.step), delivered);
        break;
      }
      case 'changeAnswered': {
        const deleted = this.changes.answered(event);
        if (deleted !== undefined) this.leaders.forget(deleted);
        break;
      }
      case 'changeUnsent':
        this.changes.unsent(event);
        break;
      case 'backgroundDone':
        this.routes.settle(event.step, event.t);
        break;
      case 'ending':
        this.#isEnding = true;
        break;
      case 'ready':
        this.timeline.ready(event);
        break;
      case 'crashed':
        this.timeline.crashed(event.node);
        break;
      case 'lag':
        this.timeline.lag(event);
        break;
      case 'survey':
        this.leaders.poll(event);
        break;
      case 'elected':
        this.leaders.report(event.queue, { ...event, source: 'log' });
        break;
      case 'declared':
        this.#noteDeclaration(event);
        this.leaders.restart(event.queue);
        break;
      case 'limits':
        this.queue(event.queue).limits.take(event, this.#changedAt);
        break;
      case 'routing':
        this.routes.routing(event);
        this.#noteReach(event.t);
        break;
      case 'deadLettering':
        this.routes.deadLettering(event);
        break;
      case 'drained':
        this.queue(event.queue).drained = event;
        break;
      default:
    }
  }

  /** When the step in progress began, if a new setting must be its doing. After a fault, an earlier one can show late. */
  get #changedAt(): number | undefined {
    const { faults, threat } = this.timeline;
    const isChanging = threat.kind === 'change' && threat.effect === null;
    return isChanging && faults.length === 0 && !this.hasExternalClients ? threat.begin : undefined;
  }

  #stepBegins(step: Step, t: number): void {
    const shovel = step.verb === 'ctl' && shovelOf(step.args.run, this.labels);
    if (shovel && step.refused === undefined) this.routes.addShovel(shovel);
    const ownsQueues = step.verb === 'consume' && step.args.from.some((key) => this.#owned.has(key));
    if (step.background || ownsQueues) this.routes.unsettle(step, t);
    if (!this.timeline.stepBegins(step, t)) return;
    this.leaders.watchFromNow();
    if (step.verb === 'expect') this.availability.reset(t);
    else {
      this.closures.clear();
      this.routes.changeBegins(t);
    }
  }

  step(number: number): Step {
    const step = this.steps[number - 1];
    if (!step) throw new Error(`the scenario has no step ${number}`);
    return step;
  }

  #repaired(t: number): void {
    for (const { recovery, publishLogs } of this.#queues.values()) {
      recovery.repaired(t);
      if (publishLogs.some((publishLog) => publishLog.step.args.confirms && publishLog.stoppedAt === undefined))
        recovery.asked();
    }
  }

  #addPublisher(event: EventOf<'publisher'>): void {
    const step = this.steps[event.step - 1];
    if (step?.verb !== 'publish') throw new Error(`step ${event.step} does not publish`);
    const publishLog = new PublishLog(event, step);
    if (event.idPrefix !== undefined) this.#byIdPrefix.set(event.idPrefix, publishLog);
    this.#publishers.set(event.client, { publishLog, targets: this.addPublishLog(publishLog) });
    const since = this.timeline.cutOffSince(event.via, event.t);
    for (const queue of event.queues) this.queue(queue).wasBypassed ||= this.routes.mayBypass(step.args, queue, since);
  }

  addPublishLog(publishLog: PublishLog): Publisher['targets'] {
    const { step } = publishLog;
    const targets = publishLog.queues.map((label) => {
      const facts = this.queue(label);
      const throughput = facts.throughputs.get(step.number) ?? new Throughput();
      facts.throughputs.set(step.number, throughput);
      facts.publishLogs.push(publishLog);
      return { facts, throughput };
    });
    const copies = new Copies(publishLog, this.routes, (queue) => this.#deadLettersUnseen(queue, publishLog));
    this.#copies.set(publishLog, copies);
    this.stalls.start(publishLog);
    return targets;
  }

  #publisherEvent(event: Event, { publishLog, targets }: Publisher): void {
    switch (event.type) {
      case 'connected':
        publishLog.connected(event.node);
        break;
      case 'sent':
        publishLog.sent(event);
        this.stalls.attempt(publishLog, event.t);
        for (const { throughput } of targets) throughput.sent(event.t);
        break;
      case 'confirmed':
        this.stalls.confirm(publishLog, event.t);
        if (!publishLog.confirmed(event.seq, event.t)) break;
        for (const { facts, throughput } of targets) {
          facts.tally.confirmed++;
          facts.recovery.confirmed(event.t, publishLog, event.seq);
          throughput.confirmed(event.t, publishLog.sentAt(event.seq));
        }
        break;
      case 'written':
        publishLog.written(event.seq);
        break;
      case 'refused':
        publishLog.refused(event);
        this.stalls.attempt(publishLog, event.t);
        for (const { facts } of targets) facts.tally.refused += event.count ?? 1;
        break;
      case 'skipped':
        if (event.why === 'full') this.stalls.attempt(publishLog, event.t);
        else this.missedTicks += event.ticks;
        for (const { throughput } of targets) throughput.skippedTicks += event.ticks;
        break;
      case 'stopped':
        publishLog.stoppedAt = event.t;
        if (this.availability.connection(publishLog).unanswered > 0) this.stalls.attempt(publishLog, event.t);
        this.stalls.stop(publishLog, event.t);
        break;
      default:
    }
    this.availability.take(event, publishLog);
  }

  #addConsumer(event: EventOf<'consumer'>): void {
    const consumer = consumerOf(event, this.steps[(event.step ?? 0) - 1]);
    this.queue(event.queue).consumers.push(consumer);
    this.#consumers.set(event.client, consumer);
  }

  #consumer(client: number): Consumer {
    const consumer = this.#consumers.get(client);
    if (!consumer) throw new Error(`client ${client} was never started`);
    return consumer;
  }

  #consumerEvent(event: Event, consumer: Consumer): void {
    if (event.type === 'connected') {
      consumer.node = event.node;
      consumer.connectedAt = event.t;
      consumer.connection = ++this.queue(consumer.queue).deliveryLog.connections;
    } else if (event.type === 'subscribed') {
      consumer.subscribed = true;
      consumer.subscribedAt ??= event.t;
      consumer.connectedAt = event.t;
      if (this.isOwned(consumer.queue)) this.changes.ownerSubscribed(consumer.queue, event.t);
    } else if (event.type === 'acked') this.#ackedLate(event, consumer);
    else if (event.type === 'cancelled') {
      Object.assign(consumer, { subscribed: false, connectedAt: undefined, isCancelled: true });
    } else if (event.type === 'disconnected' || event.type === 'stopped') {
      if (event.type === 'disconnected') this.#noteOwnerLeft(event, consumer);
      Object.assign(consumer, { unacked: 0, isCancelled: false });
      this.#unacked.delete(consumer);
      const isClean = consumer.closesCleanly && (event.type === 'stopped' || event.reason === 'closed by the lab');
      if ((consumer.autoAck || consumer.autoAcksTransient) && consumer.subscribed && !isClean)
        this.lossEvidence.autoAckCut(consumer.queue, { t: event.t, takesAll: Boolean(consumer.autoAck) });
      consumer.subscribed = false;
      consumer.connectedAt = undefined;
      if (event.type === 'disconnected') consumer.trouble ??= event.reason;
    }
  }

  /** The ending closes an owner only once its queue is empty, so that deletes no message. */
  #noteOwnerLeft({ reason, node, t }: EventOf<'disconnected'>, { queue, step }: Consumer): void {
    if (step === null || !this.isOwned(queue) || (this.#isEnding && reason === 'closed by the lab')) return;
    this.changes.ownerLeft(queue, { step, node, begin: t, delivered: this.queue(queue).deliveryLog.furthest });
  }

  #ackedLate({ id, client, t }: EventOf<'acked'>, consumer: Consumer): void {
    if (!consumer.unacked) throw new Error(`client ${client} acks ${id}, and holds no message`);
    consumer.unacked--;
    this.queue(consumer.queue).tally.ackedLate++;
    const held = this.#unacked.get(consumer);
    const delivery = held?.get(id)?.shift();
    if (held?.get(id)?.length === 0) held.delete(id);
    // One that was nobody's has been logged as that.
    if (!delivery) return;
    delivery.inQueue.processings.increment(delivery.seq);
    this.#processed(consumer, delivery, t);
  }

  #processed(consumer: Consumer, { inQueue, publishLog, seq, redelivered }: Delivery, t: number): void {
    if (consumer.isExternal) inQueue.flags.mark(seq, REPORTED);
    // Of a user's consumer the lab does not know the connection.
    if (publishLog.isExternal) inQueue.noteAck(seq, redelivered, consumer.isExternal ? undefined : consumer.connection);
    if (inQueue.processings.get(seq) === 1)
      this.queue(consumer.queue).recovery.processed(t, publishLog.sentAt(seq), consumer.step === null);
  }

  /** Whether a delivery with no `x-death` header was surely never a dead letter. */
  #showsPast({ queue, isExternal, hidesDeaths }: Consumer, { step, queues }: PublishLog): boolean {
    // With no exchange to copy it, a message in another queue has come from its own, whatever its headers say.
    const mayBeFresh = step.args.exchange !== undefined || queues.includes(queue) || this.routes.isFedByShovel(queue);
    return !isExternal && !hidesDeaths && this.labels.queue(queue).type !== 'stream' && mayBeFresh;
  }

  /** The lab's own publisher that has such ids, and the message's number there. */
  ownerOf(id: string): [publishLog: PublishLog | undefined, seq: number] {
    const dot = id.indexOf('.');
    if (dot < 0) {
      const publishLog = this.#byIdPrefix.get(id.slice(0, ID_DIGITS.prefix));
      const seq = Number(id.slice(ID_DIGITS.prefix));
      return [seq >= 0 && publishLog?.idOf(seq) === id ? publishLog : undefined, seq];
    }
    const seq = numberIn(id, dot + 1, id.length);
    const publishLog = seq < 0 ? undefined : this.publishLog(numberIn(id, 0, dot));
    return [publishLog?.idPrefix === undefined ? publishLog : undefined, seq];
  }

  /** The message that a delivery is. One that is nobody's goes into the queue's log of such deliveries. */
  #identify({ id, sum, t }: EventOf<'delivered'>, { queue, node, isExternal }: Consumer): Message | undefined {
    const [own, seq] = this.ownerOf(id);
    const wasSent = own?.wasSent(seq) ?? false;
    // Another client may pass one of the lab's messages on under the same id.
    for (const sender of this.knownSenders) {
      const message = sender(queue, id, wasSent, t);
      if (message) return message;
    }
    // Of another client's delivery the lab knows the id, and not the body.
    if (own && (isExternal ? wasSent : own.isIntact(seq, sum))) {
      if (!isExternal) this.availability.delivered(queue, node, own, seq, t);
      return { publishLog: own, seq };
    }
    const { deliveryLog } = this.queue(queue);
    const name = id.startsWith(BY_CONTENT) ? '' : id;
    const [publishLog] = this.presumedSenders.flatMap((sender) => sender(queue, name) ?? []);
    if (publishLog && name !== '') return { publishLog, seq: publishLog.seqOf(id, t) };
    const why = wasSent ? 'its body was changed' : 'it was never published in this run';
    if (publishLog) deliveryLog.anonymous++;
    else deliveryLog.unexpected.add({ id: name, t, why });
    return undefined;
  }

  /** Returns whether it was a reject whose dead letter is sure to reach no queue. */
  delivered(event: EventOf<'delivered'>, consumer: Consumer): boolean {
    const { deliveryLog, reads, tally } = this.queue(consumer.queue);
    tally.delivered++;
    consumer.deliveredAt = event.t;
    consumer.deliveredVia = (consumer.deliveredVia ?? new Map()).set(consumer.node, event.t);
    if (event.reply === 'reject') tally.rejected++;
    if (event.reply === 'never' && !consumer.autoAck) consumer.unacked = (consumer.unacked ?? 0) + 1;
    const message = this.#identify(event, consumer);
    if (!message) return false;
    const { publishLog, seq } = message;
    // Reading a stream removes nothing, so only what it still holds at the end counts.
    const isDrain = consumer.step === null;
    const isStream = this.labels.queue(consumer.queue).type === 'stream';
    if (isStream) reads.take(consumer, publishLog, seq);
    if (isStream && !isDrain) return false;
    const { queue } = consumer;
    const { deaths, redelivered, reply, t } = event;
    const isTraced = deaths !== undefined || !this.routes.isFed(queue) || this.#showsPast(consumer, publishLog);
    const inQueue = this.copiesOf(publishLog).take(seq, { queue, deaths, redelivered, reply, isTraced, t });
    const delivery = { inQueue, publishLog, seq, redelivered };
    if (reply === 'ack') this.#processed(consumer, delivery, t);
    else if (reply === 'never' && consumer.acksLate) {
      const held = this.#unacked.get(consumer) ?? new Map<string, Delivery[]>();
      this.#unacked.set(consumer, held.set(event.id, [...(held.get(event.id) ?? []), delivery]));
    }
    if (consumer.autoAck) inQueue.flags.mark(seq, AUTO_ACKED);
    const mayBeRequeued = redelivered && (this.routes.hasShovels || this.queue(queue).hasUnseenConsumer);
    const isDirect =
      inQueue.isOrigin && !this.routes.isFedByShovel(queue) && !this.routes.isFederated(queue) && !mayBeRequeued;
    const { args } = publishLog.step;
    const isRouted =
      publishLog.queues.includes(queue) || (args.exchange !== undefined && this.routes.isBound(args, queue));
    if (isDirect && isRouted && inQueue.deliveries.get(seq) === 1)
      deliveryLog.checkOrder(event, consumer, publishLog, seq);
    if (isDirect && !deaths) deliveryLog.noteReach(publishLog, seq, isDrain);
    return reply === 'reject' && this.copiesOf(publishLog).hasNoRoute(inQueue, seq);
  }
}
