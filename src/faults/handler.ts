import type { Random } from '../base/random.js';
import { settleAll } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Node } from '../cluster/node.js';
import type { EventData } from '../history/events.js';
import type { QueueName } from '../rabbitmq/data-files.js';
import type { Fault, FaultArgs } from '../scenario/faults.js';

/** What shows that a fault took effect: a container's state, a rule's counters, a measured round trip. */
export type Proof = string;

/** One use of a fault, with its targets resolved. */
export interface Injection<F extends Fault = Fault> {
  readonly fault: F;
  readonly args: FaultArgs<F>;
  /** Marks its rules on the nodes, so that they differ from those of another use of the same fault. */
  readonly id: string;
  /** Null for a repair that no step asked for. */
  readonly step: number | null;
  /** The nodes of each target, and of all together. */
  readonly groups: readonly (readonly Node[])[];
  readonly nodes: readonly Node[];
  /** The one that its `queue` names. */
  readonly queue?: QueueName | undefined;
  /** Its nodes are expected to give up their boot. */
  readonly bootFails: boolean;
  /** The other uses of this fault that are in force, oldest first. The injector adds them when it calls a handler. */
  readonly others?: readonly Use<F>[];
}

/** A use of a fault that is in force on `nodes`. */
export type Use<F extends Fault = Fault> = Pick<Injection<F>, 'args' | 'groups' | 'nodes'>;

/** The other uses that hold the node, oldest first. */
export function othersOn<F extends Fault>(node: Node, injection: Injection<F> | undefined): Use<F>[] {
  return injection?.others?.filter(({ nodes }) => nodes.includes(node)) ?? [];
}

export const HELD_BY_ANOTHER: Proof = 'another use of the fault is still in force';

export interface FaultContext {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
}

/** What a fault has while it is done. */
export interface InjectionContext extends FaultContext {
  readonly choose: Random;
  /** Those that the run will judge. */
  readonly judgedQueues: readonly QueueName[];
  record(event: EventData): void;
}

/** Does one fault. Each method returns once its effect is seen, and throws if it is not. */
export interface FaultHandler<F extends Fault = Fault> {
  inject(injection: Injection<F>, context: InjectionContext): Promise<Proof>;
  /** It is read from the node, so that any process can tell. With `only`, it tells of that use alone where it can. */
  isActive?(node: Node, context: FaultContext, only?: Injection<F>): Promise<boolean>;
  /** Undoes every use of the fault on this node, or `only` one, which leaves the node as its `others` ask. */
  undo?(node: Node, context: FaultContext, only?: Injection<F>): Promise<Proof>;
}

/** What the injector lends to a fault that is made of several. */
export interface Conductor extends InjectionContext {
  /** Does `work` between a recorded beginning and effect. */
  act(fault: Fault, injection: Pick<Injection, 'step' | 'nodes'>, work: () => Promise<Proof>): Promise<void>;
  apply(injection: Injection): Promise<unknown>;
  heal(injection: Injection): Promise<unknown>;
  /** Returns false if the fault is to end early. */
  hold(ms: number): Promise<boolean>;
  /** Waits for nodes that have just been started. Returns false if the cluster cannot become whole yet. */
  awaitBoot(injection: Pick<Injection, 'nodes' | 'bootFails'>): Promise<boolean>;
}

/** A fault that is recorded as several. It returns the nodes that it hit. */
export interface CompoundHandler<F extends Fault = Fault> {
  conduct(injection: Injection<F>, conductor: Conductor): Promise<readonly Node[]>;
}

export type FaultHandlers<F extends Fault> = { readonly [Each in F]: FaultHandler<Each> | CompoundHandler<Each> };

/** Hits the nodes together. */
export async function onAll(nodes: readonly Node[], act: (node: Node) => Promise<Proof>): Promise<Proof> {
  return (await settleAll(nodes.map(async (node) => `${node.name}: ${await act(node)}`))).join('; ');
}

/** The `inject` of a fault that does the same to each of its nodes. */
export function onEach<F extends Fault>(
  act: (node: Node, context: FaultContext, injection: Injection<F>) => Promise<Proof>,
): FaultHandler<F>['inject'] {
  return (injection, context) => onAll(injection.nodes, (node) => act(node, context, injection));
}

/** A fault that a node either has or has not. It begins with the first use, and ends with the last. */
export function onOrOff<F extends Fault>(switches: {
  on(node: Node, context: FaultContext): Promise<Proof>;
  off(node: Node, context: FaultContext): Promise<Proof>;
}): Required<Pick<FaultHandler<F>, 'inject' | 'undo'>> {
  return {
    inject: onEach(async (node, context, it) =>
      othersOn(node, it).length > 0 ? 'it shows the fault already' : switches.on(node, context),
    ),
    undo: async (node, context, only) =>
      othersOn(node, only).length > 0 ? HELD_BY_ANOTHER : switches.off(node, context),
  };
}
