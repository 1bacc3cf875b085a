// What stands in for the team's applications in a rehearsal, and what shows that they would still be served.
import type { FieldTable } from '../../../base/field-table.js';
import { idOf } from '../../../rabbitmq/resources.js';
import type { Trace } from '../../../scenario/trace.js';
import { MESSAGE_BYTES } from '../rehearsal/sample.js';
import type { Production } from './production.js';
import { type PlanService, ServiceSteps } from './service.js';
import { stepsToStart } from './shovels.js';
import type { StepList } from './step-list.js';
import { BATCH, RATE, type Traffic, type TrafficQueue } from './traffic.js';

const SETTLE = '3m';

/** The steps between which the applications of a vhost are stopped. */
export type Pause = readonly [from: number, to: number];

export class Applications {
  /** The queues that some step publishes to. */
  readonly used = new Set<string>();
  /** By label: the steps at which the lab read a queue to its end. */
  readonly emptied = new Map<string, number[]>();
  /** By vhost: the step at which they were stopped. */
  readonly stopped = new Map<string, number>();
  /** No client is at work, in any vhost. */
  isQuiet = false;
  readonly #queues: readonly TrafficQueue[];
  readonly #service: ServiceSteps | undefined;
  /** By vhost: the names of the clients at work, of its first trace, and of the trace that waits in its queues. */
  readonly #publishers = new Map<string, string[]>();
  readonly #consumers = new Map<string, string[]>();
  readonly #first = new Map<string, string>();
  readonly #held = new Map<string, string>();
  /** The vhosts whose applications were stopped since their queues were last read. */
  readonly #unexamined = new Set<string>();
  /** The queues that hold their batch. */
  readonly #filled = new Set<string>();
  /** By label: how the applications that were changed declare a queue. */
  readonly #declarations = new Map<string, object>();
  #pauses: Pause[] = [];

  constructor(
    private readonly production: Production,
    private readonly traffic: Traffic,
    private readonly list: StepList,
    service: PlanService | undefined,
  ) {
    this.#queues = traffic.queues;
    this.#service = service && new ServiceSteps(service, list);
  }

  get vhosts(): string[] {
    return [...new Set(this.#queues.map(({ vhost }) => vhost))];
  }

  get #running(): string[] {
    return this.vhosts.filter((vhost) => !this.stopped.has(vhost));
  }

  #labels(roles: readonly TrafficQueue['role'][], ...vhosts: string[]): string[] {
    return this.#queues.flatMap(({ role, vhost, label }) =>
      roles.includes(role) && vhosts.includes(vhost) ? label : [],
    );
  }

  #batch(to: readonly string[]): void {
    for (const label of to) this.used.add(label);
    // Each queue takes a connection, which stays open until the step is over.
    for (let at = 0; at < to.length; at += 50)
      this.list.add({ publish: { to: to.slice(at, at + 50), count: BATCH, size: MESSAGE_BYTES, via: 'any' } });
  }

  #end(clients: Map<string, string[]>, vhost: string): void {
    for (const end of clients.get(vhost) ?? []) this.list.add({ end });
    clients.delete(vhost);
  }

  #publish(vhost: string): void {
    const busy = this.#queues.filter((each) => each.role === 'busy' && each.vhost === vhost);
    for (const { label } of busy) this.used.add(label);
    const byName = busy.flatMap(({ label, entry }) => (entry ? [] : label));
    const ways = [
      ...(byName.length > 0 ? [{ to: byName }] : []),
      ...busy.flatMap(({ label, entry }) => (entry ? { to: [label], ...entry } : [])),
    ];
    const start = (way: object): string =>
      this.list.addNamed('clients', { publish: { ...way, rate: RATE, size: MESSAGE_BYTES, via: 'any' } });
    this.#publishers.set(vhost, ways.map(start));
  }

  /** Its consumers declare their queues each time that they connect. */
  #declaring(from: readonly string[]): string {
    const changed = [...this.#declarations].filter(([label]) => from.includes(label));
    const declare = changed.length === 0 || Object.fromEntries(changed);
    return this.list.addNamed('clients', { consume: { from, declare, via: 'any' } });
  }

  #work(vhost: string): void {
    if (this.isQuiet) return;
    const from = this.#labels(['busy'], vhost).filter((label) => this.production.queues[label]?.type !== 'stream');
    if (from.length > 0) this.#consumers.set(vhost, [this.#declaring(from)]);
    this.#publish(vhost);
  }

  #rest(vhost: string): void {
    this.#end(this.#publishers, vhost);
    this.#end(this.#consumers, vhost);
  }

  #reachedBy(vhost: string): TrafficQueue[] {
    const { compare = [], through = [] } = this.traffic.traces.byVhost.get(vhost) ?? {};
    const labels = new Set([...compare, ...through]);
    return this.#queues.filter((each) => labels.has(each.label) || (each.vhost === vhost && each.role === 'passing'));
  }

  #trace(vhost: string): string {
    const like = this.#first.get(vhost);
    const as = this.list.addNamed('trace', {
      trace: like ? { like } : (this.traffic.traces.byVhost.get(vhost) as Trace),
    });
    if (!like) this.#first.set(vhost, as);
    return as;
  }

  /** Reads what waits in the queues, follows new tracers through every binding, and declares each queue. */
  #examine(vhost: string): void {
    const { list } = this;
    const queues = this.#reachedBy(vhost).filter(({ isRead }) => isRead);
    const from = queues.map(({ label }) => label);
    const readers = from.length > 0 && list.addNamed('readers', { consume: { from, via: 'any' } });
    if (this.#held.has(vhost)) list.add({ collect: this.#held.get(vhost) });
    this.#held.delete(vhost);
    this.#unexamined.delete(vhost);
    if (this.traffic.traces.byVhost.has(vhost)) list.add({ collect: this.#trace(vhost) });
    const depth = queues.flatMap(({ label, role }) => (role === 'passing' ? label : []));
    if (depth.length > 0) list.add({ expect: { depth, is: 0, within: SETTLE } });
    if (!readers) return;
    const step = list.add({ end: readers });
    for (const label of from) {
      this.#filled.delete(label);
      this.emptied.set(label, [...(this.emptied.get(label) ?? []), step]);
    }
    list.add({ end: this.#declaring(from) });
  }

  /** Before the first stage. What today's cluster does with the tracers is the truth for all later ones. */
  begin(): void {
    const { shovels, queues, exchanges = {}, policies = [] } = this.production;
    const vhosts = new Set(
      [...Object.values(queues), ...Object.values(exchanges), ...policies].map(({ vhost }) => vhost),
    );
    for (const step of stepsToStart(shovels, vhosts)) this.list.add(step);
    for (const vhost of this.vhosts) this.#examine(vhost);
    this.#service?.begin();
  }

  /** Between stages, so that the loss of a batch is that of the stage in which it shows. */
  fill(): void {
    if (this.isQuiet) return;
    const empty = this.#labels(['resting', 'drifting'], ...this.#running).filter((label) => !this.#filled.has(label));
    for (const label of empty) this.#filled.add(label);
    this.#batch(empty);
  }

  /** Each stage has clients of its own, so that a lost message or a refusal is that stage's. */
  beginStage(): void {
    this.#pauses = [];
    this.#service?.beginStage();
    for (const vhost of this.#running) this.#work(vhost);
  }

  /** The consumers stop first, so that every queue has messages to move. */
  stop(vhost: string): void {
    if (this.stopped.has(vhost)) return;
    this.#service?.stop(vhost);
    if (!this.isQuiet) {
      this.#end(this.#consumers, vhost);
      this.#batch(this.#labels(['busy', 'passing'], vhost));
      this.#end(this.#publishers, vhost);
      if (this.#first.has(vhost) && !this.#held.has(vhost) && this.#isReachable(vhost))
        this.#held.set(vhost, this.#trace(vhost));
    }
    this.#unexamined.add(vhost);
    this.stopped.set(vhost, this.list.next);
  }

  /** A shovel may take tracers to another vhost, where no client can read them while that one is stopped. */
  #isReachable(vhost: string): boolean {
    return !this.isQuiet && this.#reachedBy(vhost).every((each) => !this.stopped.has(each.vhost));
  }

  /** `changed` has the queues that its applications declare otherwise from now on, as definitions list them. */
  start(vhost: string, changed: readonly FieldTable[] = []): void {
    const since = this.stopped.get(vhost);
    if (since === undefined) return;
    this.stopped.delete(vhost);
    this.notePause(since);
    const byId = new Map(changed.map((each) => [idOf({ vhost: String(each.vhost), name: String(each.name) }), each]));
    for (const queue of this.#queues) {
      const found = queue.moves && queue.vhost === vhost && byId.get(idOf(queue));
      if (found) this.#declarations.set(queue.label, { durable: true, arguments: found.arguments });
    }
    this.#resume([vhost]);
    this.#service?.start(vhost);
  }

  /** Tracers that could not be read when their own vhost started are read now. */
  #resume(started: readonly string[]): void {
    const due = this.#running.filter((vhost) => started.includes(vhost) || this.#unexamined.has(vhost));
    for (const vhost of due) this.#rest(vhost);
    for (const vhost of due) if (this.#isReachable(vhost) && this.#unexamined.has(vhost)) this.#examine(vhost);
    for (const vhost of due) this.#work(vhost);
  }

  notePause(since: number): void {
    this.#pauses.push([since, this.list.next]);
  }

  keepQuiet(isQuiet: boolean): void {
    if (isQuiet === this.isQuiet) return;
    this.isQuiet = isQuiet;
    if (isQuiet) for (const vhost of this.vhosts) this.#rest(vhost);
    else this.#resume(this.vhosts);
    this.#service?.keepQuiet(isQuiet);
  }

  /** A service must be at work again before the next node goes. */
  afterRestart(): void {
    this.#service?.verify();
  }

  /** Every busy queue serves, and every resting one has its batch. A vhost that is stopped may be amid its move. */
  verify(): void {
    const available = this.#labels(['busy'], ...this.#publishers.keys());
    if (available.length > 0) this.list.add({ expect: { available, within: SETTLE } });
    const depth = this.#labels(['resting'], ...this.#running).filter((label) => this.#filled.has(label));
    if (depth.length > 0) this.list.add({ expect: { depth, is: BATCH, within: '1m' } });
    this.#service?.verify();
  }

  endStage(): Pause[] {
    for (const vhost of this.vhosts) this.#rest(vhost);
    return this.#pauses;
  }

  /** As the last thing in a stage: every binding, dead-letter route, shovel and declaration works as it did at first. */
  compareRoutes(): void {
    for (const vhost of this.vhosts) this.#rest(vhost);
    for (const vhost of this.#running) if (this.#isReachable(vhost)) this.#examine(vhost);
  }

  finish(): void {
    this.compareRoutes();
    this.#service?.finish();
  }
}
