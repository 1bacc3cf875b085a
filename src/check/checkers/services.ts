import type { Event, EventOf } from '../../history/events.js';
import { leavesBrokerRunning } from '../../scenario/ctl.js';
import type { Checker, CompletedRun, Judgement } from '../checker.js';
import type { RunRecord } from '../record.js';
import { judgeService } from '../services/checks.js';
import { ServiceRoutes } from '../services/destinations.js';
import { figuresOf } from '../services/figures.js';
import { TappedService } from '../services/service.js';
import type { ServiceLog } from '../services/service-log.js';
import { notJudgedOf } from '../services/unjudged.js';
import { unlessUnseen } from '../verdict.js';

/** Follows a scenario's services, and adds what the tap saw to the record as publishes and deliveries. */
export class ServiceChecker implements Checker {
  readonly #all: TappedService[] = [];
  readonly #routes: ServiceRoutes;
  /** The lab has begun to read the queues to their ends. */
  #isDraining = false;

  constructor(private readonly record: RunRecord) {
    this.#routes = new ServiceRoutes(record.scenario, record.labels);
  }

  get(client: number): TappedService | undefined {
    return this.#all.find((service) => service.client === client);
  }

  named(name: string): TappedService | undefined {
    return this.#all.find((service) => service.name === name);
  }

  #started({ client, step: number, t }: EventOf<'program'>): void {
    const { record } = this;
    const [known, step] = [this.get(client), record.step(number)];
    if (known) known.restarted(t);
    if (known || step.verb !== 'service') return;
    if (this.#all.push(new TappedService(client, step, record, this.#routes)) > 1) return;
    record.areQueuesShared = true;
    record.knownSenders.push((...delivery) => this.#arrived(...delivery));
  }

  take(event: Event): void {
    if (event.type === 'crashed') for (const service of this.#all) service.refusals.crashed(event);
    if (event.type === 'consumer' && event.step === null) this.#isDraining = true;
    if (event.type === 'routing') {
      this.#routes.routing(event);
      for (const { topology } of this.#all) topology.routing(event);
    } else if (event.type === 'program') this.#started(event);
    else if (this.#all.length === 0) return;
    else if ('client' in event) {
      const own = this.get(event.client);
      if (own) own.take(event);
      else for (const { calls } of this.#all) calls.take(event);
    } else if (event.type === 'begin') for (const service of this.#all) service.faultBegins(event);
    else if (event.type === 'effect') for (const service of this.#all) service.faultTakesEffect(event);
    else if (event.type === 'step' || event.type === 'stepDone') {
      const step = this.record.steps[event.step - 1];
      if (event.type === 'step' && step && step.isChange)
        for (const service of this.#all)
          service.changeBegins(step.verb === 'ctl' && !leavesBrokerRunning(step.args.run));
      if (step?.verb !== 'expect' || !('working' in step.args)) return;
      const { recovery } = this.named(step.args.working) ?? {};
      if (event.type === 'step') recovery?.watch(event.t, step.args.within);
      else recovery?.endWatch(event.step, event.t);
    }
  }

  finish({ accounts }: CompletedRun): Judgement {
    const { record } = this;
    const checks = this.#all.flatMap((service) => judgeService(service, accounts));
    const services = Object.fromEntries(this.#all.map((service) => [service.name, figuresOf(service, accounts)]));
    return {
      checks: unlessUnseen(checks, record.blindSpot),
      figures: this.#all.length > 0 ? { services } : {},
      notJudged: this.#all.flatMap((service) => notJudgedOf(service, accounts)),
    };
  }

  /**
   * Notes a delivery's arrival, if a service sent that message. Where it sent the id in several ways, it is one that
   * leads here and has not arrived yet, and rather one that is owed than one that failed. `isOwn` if the lab has published this id to the queue too.
   */
  #arrived(queue: string, id: string, isOwn: boolean, t: number): { publishLog: ServiceLog; seq: number } | undefined {
    const { routes } = this.record;
    for (const service of this.#all) {
      const isItself = service.deliveries.receiptOf(queue, id)?.settledAt === t;
      service.cameOut(queue, id, this.#isDraining ? 'drain' : isItself ? 'itself' : 'other');
    }
    const senders = this.#all.flatMap((service) =>
      [...service.logs.values()].flatMap((publishLog) => {
        const seq = publishLog.seqOf(id);
        return seq === undefined ? [] : [{ service, publishLog, seq }];
      }),
    );
    const leading = (hops: boolean): typeof senders =>
      senders.filter(({ publishLog }) =>
        publishLog.queues.some((each) => (hops ? routes.pathsFrom(each).has(queue) : each === queue)),
      );
    const near = [leading(false), leading(true), isOwn ? [] : senders].find(({ length }) => length > 0) ?? [];
    const awaited = near.filter(({ publishLog, seq }) => {
      const here = this.record.copiesOf(publishLog).byOrigin.get(queue)?.byQueue.get(queue);
      return here ? here.deliveries.get(seq) === 0 : !publishLog.arrived.has(seq);
    });
    const isOwed = ({ publishLog, seq }: (typeof senders)[number]): boolean =>
      publishLog.isClaimed(seq) || publishLog.tries[seq]?.state === 'waiting';
    const sender = awaited.find(isOwed) ?? awaited[0] ?? near[0];
    if (!sender) return undefined;
    const { service, publishLog, seq } = sender;
    // Two ways into one queue under one id: a duplicate of one could pass for the other.
    if (near.some((other) => other !== sender && other.publishLog.isClaimed(other.seq)) && publishLog.isClaimed(seq))
      for (const { publishLog: log, seq: own } of near) {
        log.sameId.set(own, log.sameId.get(own) ?? 0);
        log.unequal.add(own);
      }
    publishLog.arrived.add(seq);
    const { state, t: sentAt = 0 } = publishLog.tries[seq] ?? {};
    if (state === 'written') service.progress('published', queue, sentAt, t);
    return sender;
  }
}
