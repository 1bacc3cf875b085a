import type { Judge } from '../check/judge.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Node } from '../cluster/node.js';
import type { Recorder } from '../history/events.js';
import type { Random } from '../random.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import type { StepOf, Verb } from '../scenario/steps.js';
import type { Workload } from '../workload/workload.js';
import type { Recovery } from './recovery.js';

export type Backup =
  | { readonly kind: 'definitions'; readonly json: string }
  | { readonly kind: 'volumes'; readonly files: ReadonlyMap<string, string> };

/** What a step works with. */
export interface Lab {
  readonly scenario: Scenario;
  readonly labels: Labels;
  readonly cluster: Cluster;
  readonly workload: Workload;
  readonly history: Recorder;
  readonly recovery: Recovery;
  /** Fed by `history` as the run goes. Steps ask it only whether to go on waiting. */
  readonly judge: Judge;
  readonly signal: AbortSignal;
  /** For the choices that the seed repeats, such as which follower dies. */
  readonly choose: Random;
  /** What `as` has named. */
  readonly namedNodes: Map<string, readonly string[]>;
  /** Their containers run, and a `ctl` has left their application stopped. */
  readonly stoppedByTool: Set<Node>;
  readonly backups: Map<string, Backup>;
  /** A folder in the run's own, which is removed with the cluster. */
  readonly scratch: string;
}

/** A handler that throws abandons the steps. It returns the nodes that it hit, if any, for `as`. */
export type Handler<V extends Verb> = (lab: Lab, step: StepOf<V>) => Promise<readonly { name: string }[] | undefined>;
export type Handlers<V extends Verb> = { readonly [Each in V]: Handler<Each> };
