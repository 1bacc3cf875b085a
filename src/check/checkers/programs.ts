import type { Event, EventOf } from '../../history/events.js';
import type { StepOf } from '../../scenario/steps.js';
import type { Checker, Judgement } from '../checker.js';
import { contradictionOf } from '../contradictions.js';
import type { Consumer } from '../delivery-log.js';
import { notJudgedFor } from '../not-judged.js';
import { judgeProgram, Program } from '../program.js';
import { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';
import { type Check, inconclusive, unlessUnseen } from '../verdict.js';

/** To the accounts, a program is a publisher that asks for no confirms: what it reports as sent is written. */
class ProgramLog extends PublishLog {
  readonly #ids: string[] = [];
  readonly #seqs = new Map<string, number>();
  /** How often each message was reported, of those that were more than once. */
  readonly #repeats = new Map<number, number>();

  constructor(
    { client, t }: EventOf<'program'>,
    { number, as, args }: StepOf<'client'>,
    queues: string[],
    private readonly record: RunRecord,
  ) {
    const publish = { to: args.to ?? [], persistent: true, mandatory: false, confirms: false, size: 0, inFlight: 1 };
    super(
      { type: 'publisher', t, client, step: number, queues, via: 'any', everyMs: null },
      { number, as, verb: 'publish', args: publish },
    );
  }

  override get isExternal(): boolean {
    return true;
  }

  override get showsAnswers(): boolean {
    return false;
  }

  override get sharesIds(): boolean {
    return this.overreported().length > 0;
  }

  /** The ids that turned up, but less often than they were reported. One that never turned up is simply lost. */
  overreported(): string[] {
    const { byOrigin } = this.record.copiesOf(this);
    const ways = this.queues.map((queue) => [...(byOrigin.get(queue)?.byQueue.values() ?? [])]);
    return [...this.#repeats].flatMap(([seq, reports]) => {
      const copies = ways.map((way) => way.reduce((sum, inQueue) => sum + inQueue.processings.get(seq), 0));
      return copies.some((count) => count > 0 && count < reports) ? [this.idOf(seq)] : [];
    });
  }

  override idOf(seq: number): string {
    return this.#ids[seq] ?? '';
  }

  knows(id: string): boolean {
    return this.#seqs.has(id);
  }

  /** A message gets its number when it is first heard of, which can be its delivery. */
  seqOf(id: string, t: number): number {
    let seq = this.#seqs.get(id);
    if (seq === undefined) {
      seq = this.#ids.push(id) - 1;
      this.#seqs.set(id, seq);
      this.sent({ type: 'sent', t, client: this.client, seq, node: this.via, sum: 0 });
    }
    return seq;
  }

  report({ id, t }: EventOf<'claim'>): void {
    const seq = this.seqOf(id, t);
    if (this.isClaimed(seq)) this.#repeats.set(seq, (this.#repeats.get(seq) ?? 1) + 1);
    this.written(seq);
  }
}

/** Follows the programs of `client` steps, and adds what they report to the record as publishes and deliveries. */
export class ProgramChecker implements Checker {
  readonly programs = new Map<number, Program<ProgramLog | Consumer>>();
  readonly #logs: ProgramLog[] = [];
  /** The most that each queue was seen to hold. */
  readonly #depths = new Map<string, number>();
  /** The brokers of a reused cluster have also counted earlier runs. */
  #isReused = false;
  #isEnding = false;

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type === 'program') this.#started(event);
    else if (event.type === 'start') this.#isReused = event.environment.reused === true;
    else if (this.programs.size === 0) return;
    else if (event.type === 'ending') this.#isEnding = true;
    else if (event.type === 'step') for (const program of this.programs.values()) program.firstReportInStep = undefined;
    else if (event.type === 'awaited') this.programs.get(event.client)?.awaited(event);
    else if (event.type === 'exited') this.#exited(event);
    else if (event.type === 'claim') this.#reported(event);
    else if (event.type === 'reading' && event.reading.kind === 'depths')
      for (const [queue, depth] of Object.entries(event.reading.depths))
        this.#depths.set(queue, Math.max(depth, this.#depths.get(queue) ?? 0));
  }

  #started(event: EventOf<'program'>): void {
    const { record } = this;
    const { client, t } = event;
    const known = this.programs.get(client);
    const step = record.step(event.step);
    if (step.verb === 'service') return;
    if (step.verb !== 'client') throw new Error(`step ${event.step} starts no program`);
    const { from: queue, to = [] } = step.args;
    if (known) {
      known.restarted();
      if (!(known.role instanceof PublishLog)) return;
      known.role.stoppedAt = undefined;
      record.stalls.start(known.role, t);
    } else if (queue === undefined) {
      const queues = record.labels.select(...to).map(({ label }) => label);
      const log = new ProgramLog(event, step, queues, record);
      if (this.#logs.push(log) === 1) record.presumedSenders.push((...delivery) => this.#senderOf(...delivery));
      record.addPublishLog(log);
      this.programs.set(client, new Program(step, log, () => log.overreported()));
    } else {
      const idle = { node: 'any', connection: 0, subscribed: false };
      record.queue(queue).hasUnseenConsumer = true;
      this.programs.set(
        client,
        new Program(step, { queue, step: step.number, startedAt: t, isExternal: true, ...idle }),
      );
    }
  }

  #exited(event: EventOf<'exited'>): void {
    const program = this.programs.get(event.client);
    program?.exited(event, this.#isEnding);
    if (!(program?.role instanceof PublishLog)) return;
    program.role.stoppedAt = event.t;
    if (!event.isDone) this.record.stalls.attempt(program.role, event.t);
    this.record.stalls.stop(program.role, event.t);
  }

  #reported(event: EventOf<'claim'>): void {
    const program = this.programs.get(event.client);
    if (!program?.report(event)) return;
    const { role } = program;
    if (role instanceof PublishLog) {
      role.report(event);
      this.record.stalls.confirm(role, event.t);
      for (const queue of role.queues) this.record.queue(queue).tally.confirmed++;
    } else this.record.delivered({ ...event, type: 'delivered', sum: 0, redelivered: false, reply: 'ack' }, role);
  }

  /** The program that is taken to have sent a message in this queue: one that knows the id, or else the nearest. */
  #senderOf(queue: string, id: string): ProgramLog | undefined {
    const { routes } = this.record;
    const feeders = [
      ...this.#logs.filter(({ queues }) => queues.includes(queue)),
      ...this.#logs.filter(({ queues }) => queues.some((each) => routes.pathsFrom(each).has(queue))),
    ];
    return feeders.find((log) => log.knows(id)) ?? feeders[0];
  }

  #judgeReports({ name, role, reports }: Program): Check[] {
    if (role instanceof PublishLog || reports === 0) return [];
    const evidence = contradictionOf(this.record, role.queue, this.#depths, !this.#isReused);
    if (evidence === undefined) return [];
    const detail = `What ${name} said cannot be relied on: ${evidence}. Print "processed" only for a message that it then acks.`;
    return [{ id: `client:${name}:reports`, ...inconclusive(detail) }];
  }

  finish(): Judgement {
    const { timeline, ranAsWritten, blindSpot } = this.record;
    const programs = [...this.programs.values()];
    const checks = programs.flatMap((program) => [
      ...judgeProgram(program, timeline, ranAsWritten),
      ...this.#judgeReports(program),
    ]);
    const names = programs.map(({ name }) => name);
    return {
      checks: unlessUnseen(checks, blindSpot),
      notJudged: notJudgedFor('The bodies and the order of the messages of', names, 'a program reports only their ids'),
    };
  }
}
