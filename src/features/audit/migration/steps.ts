// Turns a runbook into the steps of a scenario: its stages in order, with traffic around them and checks after each.
import { UsageError } from '../../../base/errors.js';
import { commandLine } from '../../../base/formatting.js';
import type { Named } from '../../../rabbitmq/resources.js';
import { MESSAGE_BYTES } from '../rehearsal/sample.js';
import { ActionSteps, type Folder } from './actions.js';
import type { Refuse } from './admit.js';
import { goalSteps } from './goal.js';
import type { Production } from './production.js';
import { type ReadAction, type ReadStage, type ReadWayBack, readRunbook } from './read-runbook.js';
import { FILES } from './runbook.js';
import { StepList } from './step-list.js';
import { BATCH, RATE, type TrafficQueue, trafficOf } from './traffic.js';

export type { Folder };

/** Steps count from 1. */
export interface StageSteps {
  readonly title: string;
  readonly first: number;
  readonly last: number;
  /** The steps between which the applications of a vhost are stopped, if they are started again in this stage. */
  readonly pauses: readonly (readonly [from: number, to: number])[];
  /** The name of the way back that it tries. */
  readonly wayBack?: string;
  /** How many queues it handles in the lab and in production, if the lab has only some. */
  readonly sample?: { readonly rehearsed: number; readonly planned: number };
}

const SETTLE = '3m';

export class RunbookSteps {
  readonly #list = new StepList();
  readonly steps = this.#list.steps;
  readonly lines = this.#list.lines;
  readonly meanings = this.#list.meanings;
  readonly stages: StageSteps[] = [];
  /** What is wrong with the runbook, and needs no cluster to show it. */
  readonly flaws: string[];
  /** The lines at which a block begins that is not run. */
  readonly notRun: readonly number[];
  readonly traffic: readonly TrafficQueue[];
  /** The queues that some step publishes to. */
  readonly used = new Set<string>();
  /** The exchanges of a plugin's type, which the lab does not have. */
  readonly foreign: readonly Named[];
  readonly #actions: ActionSteps;
  /** By vhost: the names of the clients at work, and the step at which they were stopped. */
  readonly #publishers = new Map<string, string>();
  readonly #consumers = new Map<string, string>();
  readonly #stopped = new Map<string, number>();
  #pauses: [number, number][] = [];
  /** The step at which the runbook stopped all applications. */
  #haltedAt: number | undefined;
  /** No client is at work, in any vhost. */
  #isQuiet = false;

  constructor(
    private readonly production: Production,
    readonly target: string,
    private readonly folder: Folder,
  ) {
    const { stages: runbook, notRun } = readRunbook(folder.read(FILES.runbook), folder.pathOf(FILES.runbook));
    this.notRun = notRun;
    this.#actions = new ActionSteps(production, target, folder, this.#list);
    this.flaws = this.#actions.flaws.found;
    this.foreign = this.#actions.foreign;
    this.traffic = trafficOf(production, this.#actions.corrected.broker.queues);

    this.#batch(this.#labels(['resting', 'drifting']));
    for (const vhost of this.#vhosts) this.#consume(vhost);
    this.#actions.nodes.expectRestores(runbook);
    for (const stage of runbook) {
      for (const wayBack of stage.waysBack) this.#wayBack(stage, wayBack);
      this.#stage({ title: stage.title }, () => this.#play(stage.actions));
    }
    if (this.#haltedAt !== undefined) this.flaws.push('All applications are stopped, and never started again.');
    for (const vhost of this.#stopped.keys())
      this.flaws.push(`The applications of the vhost ${vhost} are stopped, and never started again.`);
    this.#actions.flaws.end();
    this.#checkTheEnd();
  }

  get #vhosts(): string[] {
    return [...new Set(this.traffic.map(({ vhost }) => vhost))];
  }

  #labels(roles: readonly TrafficQueue['role'][], vhost?: string): string[] {
    return this.traffic.flatMap((each) =>
      roles.includes(each.role) && (vhost ?? each.vhost) === each.vhost ? each.label : [],
    );
  }

  #add(step: object): number {
    return this.steps.push(step);
  }

  #batch(to: readonly string[]): void {
    for (const label of to) this.used.add(label);
    // Each queue takes a connection, which stays open until the step is over.
    for (let at = 0; at < to.length; at += 50)
      this.#add({ publish: { to: to.slice(at, at + 50), count: BATCH, size: MESSAGE_BYTES, via: 'any' } });
  }

  #begin(clients: Map<string, string>, vhost: string, step: object): void {
    const as = `clients-${this.steps.length + 1}`;
    this.#add({ ...step, as });
    clients.set(vhost, as);
  }

  #end(clients: Map<string, string>, vhost: string): void {
    if (clients.has(vhost)) this.#add({ end: clients.get(vhost) });
    clients.delete(vhost);
  }

  #publish(vhost: string): void {
    const to = this.#labels(['busy'], vhost);
    for (const label of to) this.used.add(label);
    if (to.length > 0 && !this.#isQuiet)
      this.#begin(this.#publishers, vhost, { publish: { to, rate: RATE, size: MESSAGE_BYTES, via: 'any' } });
  }

  #consume(vhost: string): void {
    const from = this.#labels(['busy'], vhost).filter((label) => this.production.queues[label]?.type !== 'stream');
    if (from.length > 0 && !this.#isQuiet) this.#begin(this.#consumers, vhost, { consume: { from, via: 'any' } });
  }

  /** Each stage has publishers of its own, so that a lost message is that stage's. */
  #stage(about: Pick<StageSteps, 'title' | 'wayBack'>, play: () => void): void {
    const first = this.steps.length + 1;
    this.#list.stageStart = first;
    this.#pauses = [];
    for (const vhost of this.#vhosts) if (!this.#stopped.has(vhost)) this.#publish(vhost);
    play();
    for (const vhost of this.#vhosts) this.#end(this.#publishers, vhost);
    this.stages.push({ ...about, first, last: this.steps.length, pauses: this.#pauses });
  }

  #verify(): void {
    const available = [...this.#publishers.keys()].flatMap((vhost) => this.#labels(['busy'], vhost));
    if (available.length > 0) this.#add({ expect: { available, within: SETTLE } });
    // The messages of a vhost whose applications are stopped may be in the middle of their move.
    const depth = this.#vhosts.flatMap((vhost) => (this.#stopped.has(vhost) ? [] : this.#labels(['resting'], vhost)));
    if (depth.length > 0) this.#add({ expect: { depth, is: BATCH, within: '1m' } });
  }

  /** Forward to where it starts, and back. The cluster must then be as it was. */
  #wayBack({ title, actions: forward }: ReadStage, { name, line, after, actions }: ReadWayBack): void {
    const { nodes, flaws } = this.#actions;
    const stopped = (): string =>
      JSON.stringify([[...this.#stopped.keys()].sort(), this.#haltedAt !== undefined, nodes.isStopped]);
    const [rabbitmq, wasStopped, as] = [nodes.version, stopped(), `before-way-back-${name}`];
    this.#stage({ title: `${title}, up to way back ${name}`, wayBack: name }, () => {
      this.#add({ backup: { definitions: 'n1' }, as });
      this.#play(forward.slice(0, after), false);
    });
    this.#stage({ title: `Way back ${name}`, wayBack: name }, () => {
      this.#play(actions);
      if (stopped() !== wasStopped) flaws.add(line, `way back ${name} does not start again all that was stopped`);
      const except = this.traffic.flatMap(({ label, lasts }) => (lasts ? [] : label));
      this.#add({ expect: { cluster: 'whole', rabbitmq, within: '1m' } });
      this.#add({ expect: { unchanged: as, ...(except.length > 0 && { except }), within: '30s' } });
    });
  }

  #play(actions: readonly ReadAction[], verifies = true): void {
    for (const action of actions) {
      this.#act(action, (cause) => {
        throw new UsageError(`${this.folder.pathOf(FILES.runbook)}:${action.line}: ${cause}`);
      });
      this.#keepQuiet();
    }
    if (verifies) this.#verify();
  }

  /** A restore loses what comes after its copy. So nothing is sent in between, and then no loss needs an excuse. */
  #keepQuiet(): void {
    const { awaitsRestore, isStopped } = this.#actions.nodes;
    const isQuiet = this.#haltedAt !== undefined || awaitsRestore || (this.#isQuiet && isStopped);
    if (isQuiet === this.#isQuiet) return;
    this.#isQuiet = isQuiet;
    for (const vhost of this.#vhosts.filter((each) => !this.#stopped.has(each))) {
      this.#end(this.#publishers, vhost);
      this.#end(this.#consumers, vhost);
      this.#consume(vhost);
      this.#publish(vhost);
    }
  }

  #act(action: ReadAction, refuse: Refuse): void {
    if (action.kind === 'stopAll') this.#haltedAt ??= this.#list.next;
    else if (action.kind === 'startAll') {
      if (this.#haltedAt !== undefined) this.#pauses.push([this.#haltedAt, this.#list.next]);
      this.#haltedAt = undefined;
    } else if (action.kind !== 'stop' && action.kind !== 'start') this.#actions.play(action, refuse);
    else if (!this.#vhosts.includes(action.vhost)) refuse(`no queue is in the vhost ${commandLine([action.vhost])}`);
    else if (action.kind === 'stop') this.#stop(action.vhost);
    else this.#start(action.vhost);
  }

  /** The consumers stop first, so that every queue has messages to move. */
  #stop(vhost: string): void {
    if (this.#stopped.has(vhost)) return;
    this.#end(this.#consumers, vhost);
    this.#batch(this.#labels(['busy', 'passing'], vhost));
    this.#end(this.#publishers, vhost);
    this.#stopped.set(vhost, this.steps.length + 1);
  }

  #start(vhost: string): void {
    const since = this.#stopped.get(vhost);
    if (since === undefined) return;
    this.#stopped.delete(vhost);
    this.#pauses.push([since, this.steps.length + 1]);
    this.#consume(vhost);
    this.#publish(vhost);
    const passing = this.#labels(['passing'], vhost);
    if (passing.length === 0) return;
    const readers = new Map<string, string>();
    this.#begin(readers, vhost, { consume: { from: passing, via: 'any' } });
    this.#add({ expect: { depth: passing, is: 0, within: SETTLE } });
    this.#end(readers, vhost);
  }

  #checkTheEnd(): void {
    const first = this.steps.length + 1;
    const admitted = this.#actions.admit(FILES.definitions, (cause) => {
      throw new UsageError(cause);
    });
    const goal = {
      corrected: this.#actions.corrected,
      admitted,
      vhosts: [...this.#actions.madeVhosts],
      temporaryKeys: this.#actions.temporaryKeys,
    };
    for (const [step, meaning] of goalSteps(goal, this.production, this.traffic)) {
      const number = this.#add(step);
      if (meaning !== undefined) this.meanings.set(number, meaning);
    }
    this.stages.push({ title: "The lab's checks of the goal", first, last: this.steps.length, pauses: [] });
  }
}
