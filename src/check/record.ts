import type { Event, EventOf, Limits } from '../history/events.js';
import { BY_CONTENT } from '../history/wire.js';
import { effectiveLimits } from '../rabbitmq/limits.js';
import { FAULTS } from '../scenario/faults.js';
import { Labels } from '../scenario/labels.js';
import { nodeNames, type Scenario } from '../scenario/schema.js';
import { shovelOf } from '../scenario/shovels.js';
import { CHANGES, type Step, stepsOf } from '../scenario/steps.js';
import { AlertLog } from './alerts/log.js';
import { Copies } from './copies.js';
import { AUTO_ACKED } from './copy.js';
import { type Consumer, DeliveryLog } from './delivery-log.js';
import type { ExternalClient } from './external-client.js';
import { type Books, ExternalClients } from './external-clients.js';
import { RecoveryTracker, Throughput } from './figures.js';
import { Leaders } from './leadership.js';
import { LossEvidence } from './losses/evidence.js';
import { OwnErrors } from './own-errors.js';
import { PublishLog } from './publish-log.js';
import { Routes } from './routes.js';
import { Service } from './service.js';
import { Services } from './services/services.js';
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
  /** Every limit that applied at some time, at its tightest. */
  limits: Limits;
  drained?: EventOf<'drained'>;
  /** At some time, a publisher of it was confirmed or could have been, while its messages did not come here. */
  wasBypassed?: boolean;
  /** Running counts for the progress display. They do not judge. */
  readonly tally: { confirmed: number; refused: number; delivered: number };
}

interface Publisher {
  readonly publishLog: PublishLog;
  readonly copies: Copies;
  readonly targets: readonly { facts: QueueFacts; throughput: Throughput }[];
}

const OWN_ID = /^(0|[1-9]\d{0,8})\.(0|[1-9]\d{0,9})$/;

/** The history so far, folded into the facts that checks ask about. It throws on an event that cannot have happened. */
export class RunRecord {
  readonly labels: Labels;
  readonly steps: readonly Step[];
  readonly timeline: Timeline;
  readonly stalls: Stalls;
  readonly leaders = new Leaders();
  readonly service = new Service();
  readonly lossEvidence = new LossEvidence();
  readonly ownErrors = new OwnErrors();
  readonly alerts: AlertLog | undefined;
  readonly routes: Routes;
  /** How the broker has closed clients' channels since the latest fault or change began: the first of each reason. */
  readonly closures = new Map<string, EventOf<'disconnected'> & { readonly step: number | null }>();
  readonly programs: ReadonlyMap<number, ExternalClient>;
  readonly services: Services;
  missedTicks = 0;
  readonly #external: ExternalClients;
  readonly #queues = new Map<string, QueueFacts>();
  readonly #publishers = new Map<number, Publisher>();
  readonly #consumers = new Map<number, Consumer>();

  constructor(
    readonly scenario: Scenario,
    readonly format: number,
  ) {
    this.labels = new Labels(scenario);
    this.steps = stepsOf(scenario);
    this.timeline = new Timeline(nodeNames(scenario.cluster.nodes));
    this.routes = new Routes(scenario, this.labels);
    this.alerts = scenario.alerts && new AlertLog(scenario.alerts);
    this.stalls = new Stalls(this.timeline);
    const books: Books = {
      timeline: this.timeline,
      labels: this.labels,
      steps: this.steps,
      routes: this.routes,
      stalls: this.stalls,
      copiesOf: (publishLog) => this.copiesOf(publishLog),
      queue: (label) => this.queue(label),
      addPublishLog: (publishLog) => this.#addPublishLog(publishLog),
      delivered: (event, consumer) => this.#delivered(event, consumer),
    };
    this.#external = new ExternalClients(books);
    this.services = new Services(scenario, books);
    this.programs = this.#external.programs;
    for (const { label, type, arguments: args = {} } of this.labels.queues) {
      // Format 1 did not record the delivery limit, so that of RabbitMQ 4 stands in.
      const deliveryLimit = format === 1 ? effectiveLimits(type, args, {}, '4').deliveryLimit : undefined;
      this.#queues.set(label, {
        deliveryLog: new DeliveryLog(label, () => this.routes.isFed(label)),
        recovery: new RecoveryTracker(),
        reads: new StreamReads(),
        throughputs: new Map(),
        publishLogs: [],
        consumers: [],
        limits: deliveryLimit === undefined ? {} : { deliveryLimit },
        tally: { confirmed: 0, refused: 0, delivered: 0 },
      });
    }
  }

  get publishLogs(): PublishLog[] {
    return [...this.#publishers.values()].map(({ publishLog }) => publishLog);
  }

  publishLog(client: number): PublishLog | undefined {
    return this.#publishers.get(client)?.publishLog;
  }

  copiesOf({ client }: PublishLog): Copies {
    return (this.#publishers.get(client) as Publisher).copies;
  }

  /** Whether the queue can dead-letter a message of this publisher with no reject that the lab would see. */
  #sheds(queue: string, publishLog: PublishLog): boolean {
    const { limits, tally } = this.queue(queue);
    const { deliveryLimit = Number.POSITIVE_INFINITY, ...others } = limits;
    return (
      Object.keys(others).length > 0 ||
      publishLog.step.args.expiration !== undefined ||
      this.hasExternalConsumer(queue) ||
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
  #noteReach(): void {
    for (const [queue, facts] of this.#queues) {
      const atWork = facts.publishLogs.filter(({ stoppedAt, isExternal }) => stoppedAt === undefined && !isExternal);
      facts.wasBypassed ||= atWork.some(({ step }) => this.routes.mayBypass(step.args, queue));
    }
  }

  hasExternalConsumer(queue: string): boolean {
    return [...this.programs.values()].some(({ step }) => step.args.from === queue);
  }

  queue(label: string): QueueFacts {
    const facts = this.#queues.get(label);
    if (!facts) throw new Error(`the scenario has no queue ${JSON.stringify(label)}`);
    return facts;
  }

  take(event: Event): void {
    if (event.type === 'delivered') this.#delivered(event);
    else if (event.type === 'publisher') this.#addPublisher(event);
    else if (event.type === 'consumer') this.#addConsumer(event);
    else if (event.type === 'program') this.#programStarted(event);
    else if (!('client' in event)) {
      this.#clusterEvent(event);
      this.services.take(event);
      this.lossEvidence.take(event);
      this.alerts?.take(event);
    } else {
      const publisher = this.#publishers.get(event.client);
      const program = this.#external.programs.get(event.client);
      const service = publisher ? undefined : this.services.get(event.client);
      if (service) service.take(event);
      else if (program) this.#external.take(event, program);
      else if (publisher) this.#publisherEvent(event, publisher);
      else this.#consumerEvent(event, this.#consumer(event.client));
      if (event.type === 'disconnected')
        this.#disconnected(event, publisher?.publishLog.step.number ?? this.#consumer(event.client).step);
    }
  }

  #disconnected(event: EventOf<'disconnected'>, step: number | null): void {
    const key = `${step} ${event.reason}`;
    if (event.closed && !this.closures.has(key)) this.closures.set(key, { ...event, step });
    if (step !== null) this.ownErrors.take(event, step, this.timeline.causes.length === 0);
  }

  #programStarted(event: EventOf<'program'>): void {
    const step = this.step(event.step);
    if (step.verb === 'service') this.services.started(event, step);
    else this.#external.started(event);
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
        this.service.reset(event.t);
        if (FAULTS[event.fault].repairs) this.#repaired(event.t);
        break;
      case 'step':
        this.#stepBegins(this.step(event.step), event.t);
        break;
      case 'stepDone':
        if (!CHANGES.includes(this.step(event.step).verb)) break;
        this.timeline.tookEffect(event.t);
        this.routes.changeEnds(this.step(event.step), event.t);
        this.#noteReach();
        this.service.reset(event.t);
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
        this.leaders.claim(event.queue, { ...event, source: 'log' });
        break;
      case 'declared':
        this.#noteDeclaration(event);
        this.leaders.restart(event.queue);
        break;
      case 'limits': {
        const facts = this.queue(event.queue);
        for (const [key, limit] of Object.entries(event.limits) as [keyof Limits, number][]) {
          facts.limits = { ...facts.limits, [key]: Math.min(limit, facts.limits[key] ?? limit) };
        }
        break;
      }
      case 'routing':
        this.routes.routing(event);
        this.#noteReach();
        break;
      case 'deadLettering':
        this.routes.deadLettering(event);
        break;
      case 'ending':
        this.#external.ending();
        break;
      case 'drained':
        this.queue(event.queue).drained = event;
        break;
      default:
    }
  }

  #stepBegins(step: Step, t: number): void {
    const shovel = step.verb === 'ctl' && shovelOf(step.args.run, this.labels);
    if (shovel && step.refused === undefined) this.routes.addShovel(shovel);
    if (!this.timeline.stepBegins(step, t)) return;
    this.leaders.watchFromNow();
    if (step.verb === 'expect') this.#countFromStep(t);
    else {
      this.closures.clear();
      this.routes.changeBegins(t);
    }
  }

  /** A run in format 1 did not wait for a new publish, so any confirm that came after the step began must do. */
  #countFromStep(t: number): void {
    if (this.format === 1) this.service.forgetConfirms();
    else this.service.reset(t);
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
    this.#addPublishLog(new PublishLog(event, step));
    for (const queue of event.queues) this.queue(queue).wasBypassed ||= this.routes.mayBypass(step.args, queue);
  }

  #addPublishLog(publishLog: PublishLog): void {
    const { step } = publishLog;
    const targets = publishLog.queues.map((label) => {
      const facts = this.queue(label);
      const throughput = facts.throughputs.get(step.number) ?? new Throughput();
      facts.throughputs.set(step.number, throughput);
      facts.publishLogs.push(publishLog);
      return { facts, throughput };
    });
    const copies = new Copies(publishLog, this.routes, (queue) => this.#sheds(queue, publishLog));
    this.#publishers.set(publishLog.client, { publishLog, copies, targets });
    this.stalls.start(publishLog);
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
        if (this.service.connection(publishLog).unanswered > 0) this.stalls.attempt(publishLog, event.t);
        this.stalls.stop(publishLog, event.t);
        break;
      default:
    }
    this.service.take(event, publishLog);
  }

  #addConsumer({ client, step, queue, via, t }: EventOf<'consumer'>): void {
    const written = this.steps[(step ?? 0) - 1];
    const args = written?.verb === 'consume' ? written.args : undefined;
    const consumer: Consumer = {
      queue,
      step,
      autoAck: args?.autoAck ?? false,
      autoAcksTransient: args?.protocol === 'mqtt',
      start: args?.resume === 'next' ? 'next' : args?.arguments?.['x-stream-offset'],
      hidesDeaths: (args?.protocol ?? 'amqp091') !== 'amqp091',
      startedAt: t,
      node: via,
      connection: 0,
      subscribed: false,
    };
    this.queue(queue).consumers.push(consumer);
    this.#consumers.set(client, consumer);
  }

  #consumer(client: number): Consumer {
    const consumer = this.#consumers.get(client);
    if (!consumer) throw new Error(`client ${client} was never started`);
    return consumer;
  }

  #consumerEvent(event: Event, consumer: Consumer): void {
    if (event.type === 'connected') {
      consumer.node = event.node;
      consumer.connection = ++this.queue(consumer.queue).deliveryLog.connections;
    } else if (event.type === 'subscribed') {
      consumer.subscribed = true;
      consumer.subscribedAt ??= event.t;
    } else if (event.type === 'disconnected' || event.type === 'stopped') {
      // The lab's client of AMQP 0-9-1 takes all that is on its way before it closes.
      const isClean = !consumer.hidesDeaths && (event.type === 'stopped' || event.reason === 'closed by the lab');
      if ((consumer.autoAck || consumer.autoAcksTransient) && consumer.subscribed && !isClean)
        this.lossEvidence.autoAckCut(consumer.queue, { t: event.t, takesAll: Boolean(consumer.autoAck) });
      consumer.subscribed = false;
      if (event.type === 'disconnected') consumer.trouble ??= event.reason;
    }
  }

  /** Whether a delivery with no `x-death` header was surely never a dead letter. */
  #showsPast({ queue, isExternal, hidesDeaths }: Consumer, { step, queues }: PublishLog): boolean {
    // With no exchange to copy it, a message in another queue has come from its own, whatever its headers say.
    const mayBeFresh = step.args.exchange !== undefined || queues.includes(queue) || this.routes.isFedByShovel(queue);
    return this.format >= 2 && !isExternal && !hidesDeaths && this.labels.queue(queue).type !== 'stream' && mayBeFresh;
  }

  #delivered(event: EventOf<'delivered'>, consumer = this.#consumer(event.client)): void {
    const { deliveryLog, recovery, reads, tally } = this.queue(consumer.queue);
    tally.delivered++;
    const match = OWN_ID.exec(event.id);
    let publishLog = match ? this.#publishers.get(Number(match[1]))?.publishLog : undefined;
    let seq = Number(match?.[2]);
    // A service may pass one of the lab's messages on under the same id.
    const isOwn = this.services.all.length > 0 && (publishLog?.wasSent(seq) ?? false);
    const tapped = this.services.all.length > 0 && this.services.arrived(consumer.queue, event.id, isOwn, event.t);
    if (tapped) ({ publishLog, seq } = tapped);
    // A program says which message it processed, and not what its body was.
    else if (
      publishLog &&
      !publishLog.isExternal &&
      (consumer.isExternal ? publishLog.wasSent(seq) : publishLog.isIntact(seq, event.sum))
    ) {
      if (!consumer.isExternal) this.service.delivered(consumer.queue, consumer.node, publishLog, seq, event.t);
    } else {
      const id = event.id.startsWith(BY_CONTENT) ? '' : event.id;
      const external = this.#external.senderOf(consumer.queue, id);
      const why = publishLog?.wasSent(seq) ? 'its body was changed' : 'it was never published in this run';
      if (!external) deliveryLog.unexpected.add({ id, t: event.t, why });
      else if (id === '') deliveryLog.anonymous++;
      if (!external || id === '') return;
      [publishLog, seq] = [external, external.seqOf(event.id, event.t)];
    }
    // Reading a stream removes nothing, so only what it still holds at the end counts.
    const isDrain = consumer.step === null;
    const isStream = this.labels.queue(consumer.queue).type === 'stream';
    if (isStream) reads.take(consumer, publishLog, seq);
    if (isStream && !isDrain) return;
    const { queue } = consumer;
    const { deaths, redelivered, reply, t } = event;
    const isTraced = deaths !== undefined || !this.routes.isFed(queue) || this.#showsPast(consumer, publishLog);
    const stay = this.copiesOf(publishLog).take(seq, { queue, deaths, redelivered, reply, isTraced, t });
    if (consumer.autoAck) stay.flags.mark(seq, AUTO_ACKED);
    const mayBeRequeued = redelivered && (this.routes.hasShovels || this.hasExternalConsumer(queue));
    const isDirect =
      stay.isOrigin && !this.routes.isFedByShovel(queue) && !this.routes.isFederated(queue) && !mayBeRequeued;
    const { args } = publishLog.step;
    const isRouted =
      publishLog.queues.includes(queue) || (args.exchange !== undefined && this.routes.isBound(args, queue));
    if (isDirect && isRouted && stay.deliveries.get(seq) === 1)
      deliveryLog.checkOrder(event, consumer, publishLog, seq);
    if (reply === 'ack' && stay.processings.get(seq) === 1)
      recovery.processed(event.t, publishLog.sentAt(seq), isDrain);
  }
}
