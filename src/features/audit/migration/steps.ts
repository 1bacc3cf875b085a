// Turns a runbook into the steps of a scenario: its stages in order, with traffic around them and checks after each.

import { UsageError } from '../../../base/errors.js';
import { commandLine } from '../../../base/formatting.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { ActionSteps } from './actions.js';
import type { Refuse } from './admit.js';
import { Applications } from './applications.js';
import { goalSteps } from './goal.js';
import type { Kubectl } from './kubernetes/read.js';
import type { Production } from './production.js';
import { type ReadAction, type ReadStage, type ReadWayBack, readRunbook } from './read-runbook.js';
import { FILES, type Folder } from './runbook.js';
import type { PlanService } from './service.js';
import { StepList } from './step-list.js';
import type { Traces } from './traces.js';
import { type TrafficQueue, trafficOf } from './traffic.js';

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

/** With these words, a runbook of an earlier release has every application change its declarations. */
const ALL_MUST_CHANGE = 'must now do so with "x-queue-type": "quorum"';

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
  readonly used: ReadonlySet<string>;
  /** By label: the steps at which the lab read a queue to its end. */
  readonly emptied: ReadonlyMap<string, readonly number[]>;
  readonly untraced: Traces['untraced'];
  /** The queues that a sample lacks. */
  readonly leftOut: readonly Named[];
  /** The exchanges of a plugin's type, which the lab does not have. */
  readonly foreign: readonly Named[];
  readonly kubectl: Kubectl;
  /** As they are once they have moved. */
  readonly moved: readonly ResolvedQueue[];
  readonly #actions: ActionSteps;
  readonly #applications: Applications;
  readonly #mustAllChange: boolean;
  /** The step at which the runbook stopped all applications. */
  #haltedAt: number | undefined;

  constructor(
    private readonly production: Production,
    readonly target: string,
    private readonly folder: Folder,
    service?: PlanService,
    hasPods = false,
  ) {
    const text = folder.read(FILES.runbook);
    const { stages: runbook, notRun } = readRunbook(text, folder.pathOf(FILES.runbook));
    this.notRun = notRun;
    this.#actions = new ActionSteps(production, target, folder, this.#list, text.includes(FILES.additions), hasPods);
    this.kubectl = this.#actions.kubectl;
    this.#mustAllChange = text.includes(ALL_MUST_CHANGE);
    this.leftOut = [...this.#actions.leftOut.queue.values()];
    this.flaws = this.#actions.flaws.found;
    this.foreign = this.#actions.foreign;
    const traffic = trafficOf(production, this.#actions.corrected.broker.queues, service);
    this.#applications = new Applications(production, traffic, this.#list, service);
    [this.traffic, this.untraced] = [traffic.queues, traffic.traces.untraced];
    [this.used, this.emptied] = [this.#applications.used, this.#applications.emptied];

    this.#applications.begin();
    for (const action of runbook.flatMap(({ waysBack }) => waysBack.flatMap(({ actions }) => actions)))
      this.#actions.foresee(action, this.#refuser(action));
    for (const stage of runbook) {
      for (const wayBack of stage.waysBack) this.#wayBack(stage, wayBack);
      this.#stage({ title: stage.title }, () => this.#play(stage.actions));
    }
    if (this.#haltedAt !== undefined) this.flaws.push('All applications are stopped, and never started again.');
    if (this.#actions.flaws.bootImport.isLeftEmpty)
      this.flaws.push('The definitions that the nodes import at boot are emptied, and never given back.');
    for (const vhost of this.#applications.stopped.keys())
      this.flaws.push(`The applications of the vhost ${vhost} are stopped, and never started again.`);
    this.moved = this.traffic.flatMap(
      (each) => (each.moves && this.#actions.corrected.broker.queues.get(idOf(each))) || [],
    );
    this.kubectl.end();
    this.#checkTheEnd();
  }

  #stage(about: Pick<StageSteps, 'title' | 'wayBack'>, play: () => void): void {
    this.#applications.fill();
    const first = this.#list.next;
    this.#list.stageStart = first;
    this.#applications.beginStage();
    play();
    const pauses = this.#applications.endStage();
    const sample = this.production.isSample ? this.#actions.moved : undefined;
    this.#actions.moved = undefined;
    this.stages.push({ ...about, first, last: this.steps.length, pauses, ...(sample && { sample }) });
  }

  /** Forward to where it starts, and back. The cluster must then be as it was. */
  #wayBack({ title, actions: forward }: ReadStage, { name, line, after, actions }: ReadWayBack): void {
    const { nodes, flaws } = this.#actions;
    const stopped = (): string =>
      JSON.stringify([[...this.#applications.stopped.keys()].sort(), this.#haltedAt !== undefined, nodes.isStopped]);
    const [rabbitmq, wasStopped, as] = [nodes.version, stopped(), `before-way-back-${name}`];
    this.#stage({ title: `${title}, up to way back ${name}`, wayBack: name }, () => {
      this.#list.add({ backup: { definitions: 'n1' }, as });
      this.#play(forward.slice(0, after), false);
    });
    this.#stage({ title: `Way back ${name}`, wayBack: name }, () => {
      this.#play(actions);
      if (stopped() !== wasStopped) flaws.add(line, `way back ${name} does not start again all that was stopped`);
      const except = this.traffic.flatMap(({ label, lasts }) => (lasts ? [] : label));
      this.#list.add({ expect: { cluster: 'whole', rabbitmq, within: '1m' } });
      this.#list.add({ expect: { unchanged: as, ...(except.length > 0 && { except }), within: '10s' } });
      this.#applications.compareRoutes();
    });
  }

  #refuser({ line }: ReadAction): Refuse {
    return (cause) => {
      throw new UsageError(`${this.folder.pathOf(FILES.runbook)}:${line}: ${cause}`);
    };
  }

  #play(actions: readonly ReadAction[], verifies = true): void {
    for (const written of actions) {
      const refuse = this.#refuser(written);
      for (const action of this.kubectl.translate(written, refuse))
        this.#act({ ...action, line: written.line }, refuse);
      this.#keepQuiet();
    }
    if (verifies) this.#applications.verify();
  }

  /** A restore loses what comes after its copy. So nothing is sent in between, and then no loss needs an excuse. */
  #keepQuiet(): void {
    const { awaitsRestore, isStopped } = this.#actions.nodes;
    this.#applications.keepQuiet(
      this.#haltedAt !== undefined || awaitsRestore || (this.#applications.isQuiet && isStopped),
    );
  }

  #act(action: ReadAction, refuse: Refuse): void {
    const applications = this.#applications;
    if (action.kind === 'stopAll') this.#haltedAt ??= this.#list.next;
    else if (action.kind === 'startAll') {
      if (this.#haltedAt !== undefined) applications.notePause(this.#haltedAt);
      this.#haltedAt = undefined;
    } else if (action.kind !== 'stop' && action.kind !== 'start') {
      this.#actions.play(action, refuse);
      if (action.kind === 'upgrade' || action.kind === 'restart') applications.afterRestart();
    } else if (!applications.vhosts.includes(action.vhost)) {
      if (!this.leftOut.some(({ vhost }) => vhost === action.vhost))
        refuse(`no queue is in the vhost ${commandLine([action.vhost])}`);
    } else if (action.kind === 'stop') applications.stop(action.vhost);
    else {
      const isChanged = action.isChanged ?? this.#mustAllChange;
      applications.start(action.vhost, isChanged ? this.#actions.admit(FILES.definitions, refuse).queues : []);
    }
  }

  #checkTheEnd(): void {
    const first = this.steps.length + 1;
    // The goal's last step imports the definitions, which would bring a lost binding back.
    this.#applications.finish();
    const admitted = this.#actions.admit(FILES.definitions, (cause) => {
      throw new UsageError(cause);
    });
    const goal = {
      corrected: this.#actions.corrected,
      admitted,
      leftOut: this.#actions.leftOut.queue,
      vhosts: [...this.#actions.madeVhosts],
    };
    for (const [step, meaning] of goalSteps(goal, this.production, this.traffic)) this.#list.add(step, meaning);
    this.stages.push({ title: "The lab's checks of the goal", first, last: this.steps.length, pauses: [] });
  }
}
