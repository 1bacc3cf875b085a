import type { Judge } from '../check/judge.js';
import type { Session } from '../clients/amqp091/session.js';
import type { Node } from '../cluster/node.js';
import type { TargetScope } from '../cluster/targets.js';
import type { Injection } from '../faults/handler.js';
import type { Injector } from '../faults/injector.js';
import type { Recorder, SeenType } from '../history/events.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import type { BackgroundStep, StepOf, Verb } from '../scenario/steps.js';
import type { Workload } from '../workload/workload.js';
import type { AlertWatch } from './alert-watch.js';

export type Backup =
  | { readonly kind: 'definitions'; readonly json: string }
  | { readonly kind: 'volumes'; readonly files: ReadonlyMap<string, string> };

/** All of a run's steps in the background. */
export interface BackgroundSteps {
  start(context: StepContext, step: BackgroundStep): Promise<undefined>;
  /** Stops those that would repeat for ever, or all of them. */
  stop(which: 'endless' | 'all'): void;
  /** Waits for the last answer of the step of that name, or of every step, and records what they have left. */
  end(context: StepContext, name?: string): Promise<void>;
  /** Does `work` while no request is under way. A queue that is half declared or half deleted looks broken. */
  paused<T>(work: () => Promise<T>): Promise<T>;
  /** Gives up the requests that still wait for an answer. */
  dispose(): Promise<void>;
}

/** What a step works with. */
export interface StepContext extends TargetScope {
  readonly scenario: Scenario;
  readonly labels: Labels;
  readonly workload: Workload<Session>;
  readonly history: Recorder;
  readonly injector: Injector;
  /** Fed by `history` as the run goes. Steps ask it only whether to go on waiting. */
  readonly judge: Judge;
  readonly namedNodes: Map<string, readonly string[]>;
  /** The faults that `as` has named. */
  readonly injections: Map<string, Injection>;
  /** Their containers run, and a `ctl` has left their application stopped. */
  readonly stoppedByTool: Set<Node>;
  /** The type of each queue that the history has last, by label. */
  readonly seenTypes: Map<string, SeenType>;
  /** Only if the scenario has alert rules. */
  readonly alertWatch: AlertWatch | undefined;
  readonly background: BackgroundSteps;
  readonly backups: Map<string, Backup>;
  /** A folder in the run's own, which is removed with the cluster. */
  readonly scratch: string;
  /** Tells whoever watches how far a long step has come, until it is called with undefined. */
  showCount(count: string | undefined): void;
}

/** A handler that throws abandons the steps. It returns the nodes that it hit, if any, for `as`. */
export type StepHandler<V extends Verb> = (
  context: StepContext,
  step: StepOf<V>,
) => Promise<readonly { name: string }[] | undefined>;
export type StepHandlers<V extends Verb> = { readonly [Each in V]: StepHandler<Each> };
