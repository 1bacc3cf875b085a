import { type Event, type EventOf, FAULTS, type Limits } from '../history/events.js';
import { Labels } from '../scenario/labels.js';
import { effectiveLimits } from '../scenario/limits.js';
import { nodeNames, type Scenario } from '../scenario/schema.js';
import { shovelOf } from '../scenario/shovels.js';
import { type Step, stepsOf } from '../scenario/steps.js';
import { Copies } from './copies.js';
import { Comeback, Pace } from './figures.js';
import { ForeignClients } from './foreign.js';
import { type Consumer, Inbox } from './inbox.js';
import { Leaders } from './leadership.js';
import { Outbox } from './outbox.js';
import type { Program } from './programs.js';
import { Routes } from './routes.js';
import { Service } from './service.js';
import { Stalls } from './stalls.js';
import { CHANGES, Timeline } from './timeline.js';

/** What is known of one queue. */
export interface QueueFacts {
  readonly inbox: Inbox;
  readonly comeback: Comeback;
  /** By the number of the `publish` step. */
  readonly paces: Map<number, Pace>;
  readonly outboxes: Outbox[];
  readonly consumers: Consumer[];
  declared?: EventOf<'declared'>;
  /** Every limit that applied at some time, at its tightest. */
  limits: Limits;
  drained?: EventOf<'drained'>;
  /** Running counts for the progress display. They do not judge. */
  readonly tally: { confirmed: number; refused: number; delivered: number };
}

interface Publisher {
  readonly outbox: Outbox;
  readonly copies: Copies;
  readonly targets: readonly { facts: QueueFacts; pace: Pace }[];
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
  readonly routes: Routes;
  /** How the broker has closed clients' channels since the latest fault or change began: the first of each reason. */
  readonly closures = new Map<string, EventOf<'disconnected'> & { readonly step: number | null }>();
  readonly programs: ReadonlyMap<number, Program>;
  missedTicks = 0;
  readonly #foreign: ForeignClients;
  readonly #queues = new Map<string, QueueFacts>();
  readonly #publishers = new Map<number, Publisher>();
  readonly #consumers = new Map<number, Consumer>();

  constructor(
    readonly scenario: Scenario,
    private readonly format: number,
  ) {
    this.labels = new Labels(scenario);
    this.steps = stepsOf(scenario);
    this.timeline = new Timeline(nodeNames(scenario.cluster.nodes));
    this.routes = new Routes(scenario, this.labels);
    this.stalls = new Stalls(this.timeline);
    this.#foreign = new ForeignClients({
      labels: this.labels,
      steps: this.steps,
      routes: this.routes,
      stalls: this.stalls,
      copiesOf: (outbox) => this.copiesOf(outbox),
      queue: (label) => this.queue(label),
      addOutbox: (outbox) => this.#addOutbox(outbox),
      delivered: (event, consumer) => this.#delivered(event, consumer),
    });
    this.programs = this.#foreign.programs;
    for (const { label, type, arguments: args = {} } of this.labels.queues) {
      // Format 1 did not record the delivery limit, so that of RabbitMQ 4 stands in.
      const deliveryLimit = format === 1 ? effectiveLimits(type, args, {}, '4').deliveryLimit : undefined;
      this.#queues.set(label, {
        inbox: new Inbox(label),
        comeback: new Comeback(),
        paces: new Map(),
        outboxes: [],
        consumers: [],
        limits: deliveryLimit === undefined ? {} : { deliveryLimit },
        tally: { confirmed: 0, refused: 0, delivered: 0 },
      });
    }
  }

  get outboxes(): Outbox[] {
    return [...this.#publishers.values()].map(({ outbox }) => outbox);
  }

  outbox(client: number): Outbox | undefined {
    return this.#publishers.get(client)?.outbox;
  }

  copiesOf({ client }: Outbox): Copies {
    return (this.#publishers.get(client) as Publisher).copies;
  }

  /** Whether the queue can dead-letter a message of this publisher with no reject that the lab would see. */
  #sheds(queue: string, outbox: Outbox): boolean {
    const { limits, tally } = this.queue(queue);
    const { deliveryLimit = Number.POSITIVE_INFINITY, ...others } = limits;
    return (
      Object.keys(others).length > 0 ||
      outbox.step.args.expiration !== undefined ||
      this.hasForeignConsumer(queue) ||
      tally.delivered > deliveryLimit
    );
  }

  /** Whether it is certain that this publisher's messages do not reach the queue now, though they may be confirmed. */
  isOutOfReach(queue: string, { step }: Outbox): boolean {
    if (this.routes.isFed(queue) || this.routes.mayBeBound(step.args, queue)) return false;
    const mayBindUnseen =
      this.scenario.cluster.definitions !== undefined ||
      this.steps.some(({ verb }) => ['ctl', 'restore', 'client'].includes(verb));
    return !mayBindUnseen || this.unboundAt(queue).length > 0;
  }

  /** When steps began to delete or unbind the queue. */
  unboundAt(queue: string): number[] {
    const { key } = this.labels.queue(queue);
    return this.timeline.causes.flatMap(({ kind, step: number, begin }) => {
      const step = kind === 'change' ? this.step(number as number) : undefined;
      const isMeant =
        (step?.verb === 'unbind' && step.args.queue === key) || (step?.verb === 'delete' && step.args.includes(key));
      return isMeant && step.refused === undefined ? [begin] : [];
    });
  }

  hasForeignConsumer(queue: string): boolean {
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
    else if (event.type === 'program') this.#foreign.started(event);
    else if (!('client' in event)) this.#clusterEvent(event);
    else {
      const publisher = this.#publishers.get(event.client);
      const program = this.#foreign.programs.get(event.client);
      if (program) this.#foreign.take(event, program);
      else if (publisher) this.#publisherEvent(event, publisher);
      else this.#consumerEvent(event, this.#consumer(event.client));
      if (event.type === 'disconnected' && event.closed) {
        const step = publisher?.outbox.step.number ?? this.#consumer(event.client).step;
        const key = `${step} ${event.reason}`;
        if (!this.closures.has(key)) this.closures.set(key, { ...event, step });
      }
    }
  }

  #clusterEvent(event: Event): void {
    switch (event.type) {
      case 'begin':
        if (FAULTS[event.fault].harms && event.step !== this.timeline.threat.step) this.leaders.watchFromNow();
        this.closures.clear();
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
        this.leaders.survey(event);
        break;
      case 'elected':
        this.leaders.claim(event.queue, { ...event, source: 'log' });
        break;
      case 'declared':
        this.queue(event.queue).declared = event;
        this.leaders.restart(event.queue);
        break;
      case 'limits': {
        const facts = this.queue(event.queue);
        for (const [key, limit] of Object.entries(event.limits) as [keyof Limits, number][]) {
          facts.limits = { ...facts.limits, [key]: Math.min(limit, facts.limits[key] ?? limit) };
        }
        break;
      }
      case 'deadLettering':
        this.routes.deadLettering(event);
        break;
      case 'ending':
        this.#foreign.ending();
        break;
      case 'drained':
        this.queue(event.queue).drained = event;
        break;
      default:
    }
  }

  #stepBegins(step: Step, t: number): void {
    const shovel = step.verb === 'ctl' && shovelOf(step.args.run, this.scenario, this.labels);
    if (shovel && step.refused === undefined) this.routes.addShovel(shovel);
    if (!this.timeline.stepBegins(step, t)) return;
    this.leaders.watchFromNow();
    if (step.verb === 'expect') this.service.reset(t);
    else {
      this.closures.clear();
      this.routes.changeBegins();
    }
  }

  step(number: number): Step {
    const step = this.steps[number - 1];
    if (!step) throw new Error(`the scenario has no step ${number}`);
    return step;
  }

  #repaired(t: number): void {
    for (const { comeback, outboxes } of this.#queues.values()) {
      comeback.repaired(t);
      if (outboxes.some((outbox) => outbox.step.args.confirms && outbox.stoppedAt === undefined)) comeback.asked();
    }
  }

  #addPublisher(event: EventOf<'publisher'>): void {
    const step = this.steps[event.step - 1];
    if (step?.verb !== 'publish') throw new Error(`step ${event.step} does not publish`);
    this.#addOutbox(new Outbox(event, step));
  }

  #addOutbox(outbox: Outbox): void {
    const { step } = outbox;
    const targets = outbox.queues.map((label) => {
      const facts = this.queue(label);
      const pace = facts.paces.get(step.number) ?? new Pace();
      facts.paces.set(step.number, pace);
      facts.outboxes.push(outbox);
      return { facts, pace };
    });
    const copies = new Copies(outbox, this.routes, (queue) => this.#sheds(queue, outbox));
    this.#publishers.set(outbox.client, { outbox, copies, targets });
    this.stalls.start(outbox);
  }

  #publisherEvent(event: Event, { outbox, targets }: Publisher): void {
    switch (event.type) {
      case 'connected':
        outbox.connected(event.node);
        break;
      case 'sent':
        outbox.sent(event);
        this.stalls.attempt(outbox, event.t);
        for (const { pace } of targets) pace.sent(event.t);
        break;
      case 'confirmed':
        this.stalls.confirm(outbox, event.t);
        if (!outbox.confirmed(event.seq)) break;
        for (const { facts, pace } of targets) {
          facts.tally.confirmed++;
          facts.comeback.confirmed(event.t, outbox, event.seq);
          pace.confirmed(event.t, outbox.sentAt(event.seq));
        }
        break;
      case 'written':
        outbox.written(event.seq);
        break;
      case 'refused':
        outbox.refused(event);
        this.stalls.attempt(outbox, event.t);
        for (const { facts } of targets) facts.tally.refused += event.count ?? 1;
        break;
      case 'skipped':
        if (event.why === 'full') this.stalls.attempt(outbox, event.t);
        else this.missedTicks += event.ticks;
        for (const { pace } of targets) pace.skippedTicks += event.ticks;
        break;
      case 'stopped':
        outbox.stoppedAt = event.t;
        if (this.service.connection(outbox).unanswered > 0) this.stalls.attempt(outbox, event.t);
        this.stalls.stop(outbox, event.t);
        break;
      default:
    }
    this.service.take(event, outbox);
  }

  #addConsumer({ client, step, queue, via, t }: EventOf<'consumer'>): void {
    const consumer: Consumer = {
      queue,
      step,
      startedAt: t,
      node: via,
      connection: 0,
      subscribed: false,
      hasSubscribed: false,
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
      consumer.connection = ++this.queue(consumer.queue).inbox.connections;
    } else if (event.type === 'subscribed') {
      consumer.subscribed = true;
      consumer.hasSubscribed = true;
    } else if (event.type === 'disconnected' || event.type === 'stopped') {
      consumer.subscribed = false;
      if (event.type === 'disconnected') consumer.trouble ??= event.reason;
    }
  }

  #delivered(event: EventOf<'delivered'>, consumer = this.#consumer(event.client)): void {
    const { inbox, comeback, tally } = this.queue(consumer.queue);
    tally.delivered++;
    const match = OWN_ID.exec(event.id);
    let outbox = match ? this.#publishers.get(Number(match[1]))?.outbox : undefined;
    let seq = Number(match?.[2]);
    // A program says which message it processed, and not what its body was.
    if (outbox && !outbox.isForeign && (consumer.isForeign ? outbox.wasSent(seq) : outbox.isIntact(seq, event.sum))) {
      if (!consumer.isForeign) this.service.delivered(consumer.queue, consumer.node, outbox, seq, event.t);
    } else {
      const foreign = this.#foreign.senderOf(consumer.queue, event.id);
      const why = outbox?.wasSent(seq) ? 'its body was changed' : 'it was never published in this run';
      if (!foreign) inbox.unexpected.add({ id: event.id, t: event.t, why });
      else if (event.id === '') inbox.anonymous++;
      if (!foreign || event.id === '') return;
      [outbox, seq] = [foreign, foreign.seqOf(event.id, event.t)];
    }
    // Reading a stream removes nothing, so only what it still holds at the end counts.
    const isDrain = consumer.step === null;
    const isStream = this.labels.queue(consumer.queue).type === 'stream';
    if (!isDrain && isStream) return;
    const { queue } = consumer;
    const { deaths, redelivered, reply } = event;
    // With no exchange to copy it, a message in another queue has come from its own, whatever its headers say.
    const mayBeFresh =
      outbox.step.args.exchange !== undefined || outbox.queues.includes(queue) || this.routes.isFedByShovel(queue);
    const isTraced = deaths !== undefined || (this.format >= 2 && !consumer.isForeign && !isStream && mayBeFresh);
    const stay = this.copiesOf(outbox).take(seq, { queue, deaths, redelivered, reply, isTraced });
    const isDirect = stay.isOrigin && !this.routes.isFedByShovel(queue);
    if (isDirect && stay.deliveries.get(seq) === 1) inbox.checkOrder(event, consumer, outbox, seq);
    if (reply === 'ack' && stay.processings.get(seq) === 1) comeback.processed(event.t, outbox.sentAt(seq), isDrain);
  }
}
