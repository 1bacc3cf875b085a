import { randomBytes } from 'node:crypto';
import { EnvironmentError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import { hold, settleAll } from '../base/wait.js';
import { saveRegistry } from '../cluster/actions.js';
import type { Cluster } from '../cluster/cluster.js';
import { awaitDetectors } from '../cluster/detectors.js';
import type { Node } from '../cluster/node.js';
import { withoutProbes } from '../cluster/pausing.js';
import { watchBoots } from '../cluster/ready.js';
import { RecoveryWatch } from '../cluster/recovery.js';
import { resolve, type TargetScope } from '../cluster/targets.js';
import type { EventData } from '../history/events.js';
import {
  isAsked,
  isEffect,
  type Lasting,
  type Ledger,
  lastingAfter,
  ledgerInMemory,
  stoppedAfter,
} from '../history/lasting.js';
import { GIVEN_AT_CREATION } from '../runtime/runtime.js';
import {
  FAULT_NAMES,
  FAULTS,
  type Fault,
  type FaultArgs,
  type FaultSpec,
  queueOf,
  targetsOf,
} from '../scenario/faults.js';
import type { Target } from '../scenario/values.js';
import { type Conductor, type FaultHandler, type Injection, onAll, type Proof, type Use } from './handler.js';
import { HANDLERS } from './handlers.js';

/** A fault as a scenario writes it. */
export interface FaultRequest<F extends Fault = Fault> {
  readonly fault: F;
  readonly args: FaultArgs<F>;
  readonly step: number | null;
  readonly bootFails?: boolean;
}

export interface InjectorOptions {
  /** Hears each fault begin and take effect, and each node serve again. */
  record?(event: EventData): void;
  /** Shared by all who do faults to the cluster. By default the injector is alone, and keeps its own. */
  readonly ledger?: Ledger;
  /** Lets the time pass between the parts of a fault. It returns false if the rest is not to be done. */
  hold?(ms: number): Promise<boolean>;
  /** Called just before each fault that can begin an outage. */
  beforeHarm?(): Promise<unknown>;
  /**
   * A scenario has the cluster to itself, and readies it once, before its first step. Otherwise a fault may come at any
   * moment and from any process, so the injector looks at the nodes and readies them before each.
   */
  readonly isScenario: boolean;
}

/** The order in which a node's faults are undone: a broker that is short of CPU or disk cannot answer about the rest. */
const UNDO_ORDER = Object.keys(HANDLERS) as Fault[];

function namesOf(nodes: readonly Node[]): string[] {
  return nodes.map(({ name }) => name);
}

function handlerOf(fault: Fault): Partial<FaultHandler> {
  return (HANDLERS as Partial<Record<Fault, object>>)[fault] ?? {};
}

/** The one way in which scenarios, the library and the commands do a fault, and undo it. */
export class Injector {
  readonly recovery: RecoveryWatch;
  readonly #cluster: Cluster;
  readonly #conductor: Conductor;
  readonly #ledger: Ledger;
  /** The faults that the nodes are asked about. In a scenario only those that it has done can be there. */
  readonly #possible: Set<Fault>;
  /** The nodes that `relieve` may name with nothing to undo, because their fault may have died with their broker. */
  readonly #unrelieved = new Set<Node>();

  constructor(
    private readonly scope: TargetScope,
    private readonly options: InjectorOptions,
  ) {
    const { cluster, signal } = scope;
    this.#cluster = cluster;
    this.#ledger = options.ledger ?? ledgerInMemory();
    this.#possible = new Set(options.isScenario ? [] : FAULT_NAMES);
    this.recovery = new RecoveryWatch(cluster, signal, ({ name }, rabbitmq) =>
      options.record?.({ type: 'ready', node: name, ...(rabbitmq && { rabbitmq }) }),
    );
    this.#conductor = {
      cluster,
      signal,
      choose: scope.choose,
      judgedQueues: scope.judgedQueues ?? [],
      record: (event) => options.record?.(event),
      act: (fault, injection, work) => this.act(fault, injection, work),
      apply: (injection) => this.#apply(injection, async () => {}),
      hold: options.hold ?? ((ms) => hold(ms, signal).then(() => true)),
      heal: (injection) => this.healNetwork(injection.step, injection),
      awaitBoot: (injection) => this.#awaitBoot(injection),
    };
  }

  /** The faults in force, by the ledger. */
  get lasting(): readonly Lasting[] {
    return lastingAfter(this.#ledger.read());
  }

  /** What showed the effect of that step's fault, or of each of its parts. */
  proofOf({ step }: Injection): Proof {
    const effects = this.#ledger.read().filter(isEffect);
    return effects.flatMap((each) => (each.step === step ? each.proof : [])).join('; ');
  }

  /** Notes the nodes on which a tool has left RabbitMQ stopped, so that no repair waits for them. */
  noteStopped(nodes: readonly Node[]): void {
    this.#ledger.add({ type: 'stopped', nodes: namesOf(nodes) });
  }

  /** Resolves the targets, does the fault, and returns what `undo` takes. */
  async inject(request: FaultRequest): Promise<Injection> {
    const injection = await this.resolve(request);
    return { ...injection, nodes: await this.apply(injection) };
  }

  /** Says which nodes the fault would hit now, and changes nothing. */
  async resolve({ fault, args, step, bootFails = false }: FaultRequest): Promise<Injection> {
    if (!this.options.isScenario) await this.#cluster.refresh();
    const groups: Node[][] = [];
    for (const { target } of targetsOf(fault, args))
      groups.push(await resolve(this.scope, target, this.#statesFor(fault, target)));
    const named = queueOf(fault, args);
    return {
      fault,
      args,
      step,
      bootFails,
      queue: named && (await this.scope.nameOf(named.key)),
      groups,
      nodes: [...new Set(groups.flat())],
      id: randomBytes(4).toString('hex'),
    };
  }

  /** A scenario cannot know whether a damaged node will boot, so `kill` also takes one that has refused to. */
  #statesFor(fault: Fault, target: Target): FaultSpec['hits'] {
    const names = Array.isArray(target) ? target.flatMap((word) => this.scope.namedNodes.get(word) ?? word) : [];
    const refused = namesOf(this.#cluster.nodes.filter(({ isDamaged, crash }) => isDamaged && crash !== undefined));
    const isDead = fault === 'kill' && names.length > 0 && names.every((name) => refused.includes(name));
    return isDead ? ['down'] : FAULTS[fault].hits;
  }

  /** Returns the nodes that it hit. After a repair that lets every node rejoin, it waits until they have. */
  async apply(injection: Injection): Promise<readonly Node[]> {
    if (!this.options.isScenario) await this.#requirePossible(injection);
    return this.#apply(injection, () => this.#enter(injection));
  }

  /** Enters a fault that is about to be done in the ledger. One that is made of several is entered once. */
  async #enter({ step, fault, args, groups, nodes }: Injection): Promise<void> {
    const held = nodes.filter((node) => this.#usesOf(fault).some((use) => use.nodes.includes(node)));
    const shown = await settleAll(held.map((node) => this.faultsOn(node, (_, each) => each === fault)));
    const lapsedOn = namesOf(held.filter((_, index) => shown[index]?.length === 0));
    this.#ledger.add({
      type: 'fault',
      step,
      fault,
      args,
      groups: groups.map(namesOf),
      ...(lapsedOn.length > 0 && { lapsedOn }),
    });
  }

  /** The uses of the fault that are in force, oldest first. */
  #usesOf(fault: Fault): (Use & Pick<Injection, 'step'>)[] {
    const events = this.#ledger.read();
    const nodesOf = (names: readonly string[]): Node[] => names.map((name) => this.#cluster.node(name));
    return lastingAfter(events).flatMap(({ step, fault: lasting, nodes }) => {
      const asked = lasting === fault && events.filter(isAsked).findLast((each) => each.step === step);
      if (!asked || asked.fault !== fault) return [];
      return { step, args: asked.args as FaultArgs<Fault>, groups: asked.groups.map(nodesOf), nodes: nodesOf(nodes) };
    });
  }

  #withOthers(injection: Injection): Injection {
    return { ...injection, others: this.#usesOf(injection.fault).filter(({ step }) => step !== injection.step) };
  }

  /** A scenario is checked before it runs. Any other fault is checked when it is asked for. */
  async #requirePossible({ fault }: Injection): Promise<void> {
    const { needs = [] } = FAULTS[fault];
    const { plan, runtime } = this.#cluster;
    const unknown = needs.filter((need) => !plan.needs.includes(need));
    const [lack] = (await runtime.lacks(unknown)).values();
    if (lack) throw new EnvironmentError(`${fault} cannot be done on this ${runtime.noun}: ${lack}`);
    const absent = unknown.find((need) => GIVEN_AT_CREATION.includes(need));
    if (absent) throw new EnvironmentError(`${fault} needs "${absent}", and this cluster was made without that`);
  }

  async #apply(injection: Injection, onPrepared: () => Promise<void>): Promise<readonly Node[]> {
    const { fault, nodes, step, bootFails } = injection;
    if (fault === 'heal') {
      if (await this.healNetwork(step)) return [];
      throw new EnvironmentError('the network has no fault to heal');
    }
    if (fault === 'relieve') return this.#relieveNamed(injection);
    const spec = FAULTS[fault];
    await this.#prepare(spec, nodes);
    await onPrepared();
    this.#possible.add(fault);
    if (spec.repairs) for (const node of nodes) node.mayFailBoot = bootFails;
    if (spec.diesWithBroker) for (const node of nodes) this.#unrelieved.add(node);
    const handler = HANDLERS[fault] as
      | FaultHandler
      | { conduct(it: Injection, by: Conductor): Promise<readonly Node[]> };
    if ('conduct' in handler) return handler.conduct(injection, this.#conductor);
    await this.act(fault, injection, () => handler.inject(this.#withOthers(injection), this.#conductor));
    if (spec.repairs) await this.#awaitBoot(injection);
    return nodes;
  }

  async #prepare({ harms, peers, leaves }: FaultSpec, nodes: readonly Node[]): Promise<void> {
    const { signal } = this.scope;
    for (const node of leaves === undefined ? [] : nodes) {
      const [pin] = await this.faultsOn(node, ({ blocks }) => blocks === 'exit');
      if (pin)
        throw new EnvironmentError(
          `${node.name}'s broker can neither exit nor be paused during ${pin}: relieve it first`,
        );
    }
    if (this.options.isScenario || !harms) return;
    if (peers === 'detect' && (await this.#canBecomeWhole())) await awaitDetectors(this.#cluster, signal);
    // A queue may have been declared a moment ago, and Ra has then not saved its members yet.
    const affected = leaves === undefined ? [] : nodes.filter(({ state }) => state === 'running');
    await settleAll(affected.map((node) => saveRegistry(node, signal).catch(() => undefined)));
  }

  /** Does `work` between a `begin` and an `effect`: the runtime's call can take as long as a whole failover. */
  async act(
    fault: Fault,
    { step, nodes, of }: Pick<Injection, 'step' | 'nodes'> & { of?: Injection | undefined },
    work: () => Promise<Proof>,
  ): Promise<void> {
    if (FAULTS[fault].harms) await this.options.beforeHarm?.();
    this.recovery.reset();
    const about = { step, fault, nodes: namesOf(nodes), ...(of?.step && { of: of.step }) };
    const recorded = async (): Promise<void> => {
      this.options.record?.({ type: 'begin', ...about });
      const proof = await work();
      this.#ledger.add({ type: 'effect', ...about, proof });
      this.options.record?.({ type: 'effect', ...about, proof });
    };
    await (FAULTS[fault].pauses ? withoutProbes(this.#cluster, nodes, this.scope.signal, recorded) : recorded());
  }

  /** The faults that last on the node now, as the node itself shows them. A paused broker cannot, so the ledger speaks for it. */
  async faultsOn(
    node: Node,
    isMeant: (spec: FaultSpec, fault: Fault) => boolean = () => true,
    { signal = this.scope.signal, only }: { signal?: AbortSignal; only?: Injection | undefined } = {},
  ): Promise<Fault[]> {
    const context = { cluster: this.#cluster, signal };
    const faults = UNDO_ORDER.filter((fault) => this.#possible.has(fault) && isMeant(FAULTS[fault], fault));
    const isActive = async (fault: Fault): Promise<boolean | undefined> =>
      node.state === 'paused' && FAULTS[fault].diesWithBroker
        ? this.#usesOf(fault).some(({ nodes }) => nodes.includes(node))
        : handlerOf(fault).isActive?.(node, context, only);
    const found = await settleAll(faults.map(isActive));
    return faults.filter((_, index) => found[index]);
  }

  /** The nodes on which this use is still in force. A later use of the same fault does not count. */
  #leftOf({ fault, step, nodes }: Injection): readonly Node[] {
    const hasFailed = !this.#ledger.read().some((each) => isEffect(each) && each.step === step && each.fault === fault);
    return hasFailed ? nodes : (this.#usesOf(fault).find((use) => use.step === step)?.nodes ?? []);
  }

  /** Undoes one fault, or what a failed one has left, and leaves the others. Returns false if nothing of it was left. */
  async undo(whole: Injection, step: number | null): Promise<boolean> {
    if (!this.options.isScenario) await this.#cluster.refresh();
    const injection = { ...this.#withOthers(whole), nodes: this.#leftOf(whole) };
    const { undoneBy, diesWithBroker } = FAULTS[injection.fault];
    if (undoneBy === 'heal') return this.healNetwork(step, injection);
    if (diesWithBroker) return this.#undoInBrokers(injection, step);
    if (undoneBy === 'relieve')
      return this.#relieve(step, await this.#shortagesOf(injection.nodes, injection), injection);
    if (undoneBy === undefined) return false;
    const nodes = injection.nodes.filter(({ state }) => FAULTS[undoneBy].hits.includes(state));
    if (!(await this.#revive(undoneBy, step, nodes))) return false;
    await this.awaitWhole();
    return true;
  }

  /**
   * For a fault that lives in the brokers' memory. A broker that has crashed took the fault with it, and only the record
   * lacks its end. One that is paused keeps the fault, which stays in the ledger.
   */
  async #undoInBrokers(injection: Injection, step: number | null): Promise<boolean> {
    const { fault, nodes } = injection;
    const those = (state: Node['state']): Node[] => nodes.filter((node) => node.state === state);
    const active = await this.#shortagesOf(those('running'), injection);
    for (const node of those('down')) active.set(node, []);
    const isDone = await this.#relieve(step, active, injection);
    const paused = namesOf(those('paused'));
    if (paused.length === 0) return isDone;
    throw new EnvironmentError(
      `${listed(paused)} ${paused.length > 1 ? 'are' : 'is'} paused, so the ${fault} stays in force there: resume and then relieve ${paused.join(',')}`,
    );
  }

  /** Undoes every fault that can be undone, and starts every node that is down. It does not wait for the brokers. */
  async undoAll(step: number | null = null): Promise<boolean> {
    if (!this.options.isScenario) await this.#cluster.refresh();
    const those = (state: Node['state']): Node[] => this.#cluster.nodes.filter((node) => node.state === state);
    const done = [await this.healNetwork(step), await this.#revive('resume', step, those('paused'))];
    const relieveAll = async (): Promise<boolean> =>
      this.#relieve(step, await this.#shortagesOf([...those('running'), ...those('down')]));
    done.push(await relieveAll());
    // A broker that was short of CPU may have been too slow to tell of its other faults.
    if (done.at(-1) && !this.options.isScenario) await relieveAll();
    done.push(await this.#revive('start', step, those('down')));
    return done.includes(true);
  }

  async #revive(fault: 'start' | 'resume', step: number | null, nodes: readonly Node[]): Promise<boolean> {
    if (nodes.length === 0) return false;
    const undo = handlerOf(fault === 'start' ? 'kill' : 'pause').undo as NonNullable<FaultHandler['undo']>;
    await this.act(fault, { step, nodes }, () => onAll(nodes, (node) => undo(node, this.#conductor)));
    return true;
  }

  async #activeOn(nodes: readonly Node[], repair: 'heal' | 'relieve', only?: Injection): Promise<Map<Node, Fault[]>> {
    const isMeant = ({ undoneBy }: FaultSpec, fault: Fault): boolean =>
      undoneBy === repair && fault === (only?.fault ?? fault);
    const found = await settleAll(
      nodes.map(async (node) => [node, await this.faultsOn(node, isMeant, { only })] as const),
    );
    return new Map(found.filter(([, faults]) => faults.length > 0));
  }

  #shortagesOf(nodes: readonly Node[], only?: Injection): Promise<Map<Node, Fault[]>> {
    return this.#activeOn(nodes, 'relieve', only);
  }

  /** It does not wait for the cluster to be whole, which is for a check to judge: under Mnesia it may never be. */
  async healNetwork(step: number | null, only?: Injection): Promise<boolean> {
    const active = await this.#activeOn(only?.nodes ?? this.#cluster.nodes, 'heal', only);
    // The rules that cut a node off are on its peers too.
    const around = [...active.values()]
      .flat()
      .filter((fault) => ['around', 'each'].includes(FAULTS[fault].links ?? ''));
    const work = this.#cluster.nodes.map(
      (node) => [node, [...new Set([...(active.get(node) ?? []), ...around])]] as const,
    );
    return this.#repair('heal', step, new Map(work.filter(([, faults]) => faults.length > 0)), only);
  }

  async #relieve(step: number | null, active: ReadonlyMap<Node, readonly Fault[]>, only?: Injection): Promise<boolean> {
    const isDone = await this.#repair('relieve', step, active, only);
    const held = this.lasting.flatMap(({ fault, nodes }) => (FAULTS[fault].diesWithBroker ? nodes : []));
    for (const node of active.keys()) if (!held.includes(node.name)) this.#unrelieved.delete(node);
    return isDone;
  }

  async #relieveNamed({ args, nodes, step }: Injection): Promise<Node[]> {
    const active = await this.#shortagesOf(nodes);
    const short = nodes.filter((node) => active.has(node) || this.#unrelieved.has(node));
    const idle = nodes.find((node) => !short.includes(node));
    const isEveryone = Array.isArray(args) && args.includes('all' as never) && short.length > 0;
    if (idle && !isEveryone) throw new EnvironmentError(`${idle.name} has no fault that "relieve" undoes`);
    await this.#relieve(step, new Map(short.map((node) => [node, active.get(node) ?? []])));
    return short;
  }

  async #repair(
    repair: 'heal' | 'relieve',
    step: number | null,
    active: ReadonlyMap<Node, readonly Fault[]>,
    only: Injection | undefined,
  ): Promise<boolean> {
    const nodes = [...active.keys()];
    if (nodes.length === 0) return false;
    const undoOn = async (node: Node): Promise<Proof> => {
      const proofs = new Set<Proof | undefined>();
      for (const fault of active.get(node) ?? [])
        proofs.add(await handlerOf(fault).undo?.(node, this.#conductor, only));
      node.isReady = false;
      return [...proofs].join(', ') || 'its fault ended with its broker';
    };
    await this.act(repair, { step, nodes, of: only }, () => onAll(nodes, undoOn));
    if (step !== null && this.options.record) this.recovery.watch();
    return true;
  }

  async #awaitBoot({ nodes, bootFails }: Pick<Injection, 'nodes' | 'bootFails'>): Promise<boolean> {
    const booted = ({ name }: Node): void => this.options.record?.({ type: 'booted', node: name });
    if (bootFails) await watchBoots(this.#cluster, nodes, this.scope.signal, booted);
    const booting = this.#cluster.running;
    return this.awaitWhole().catch((error: unknown) => {
      // A broker may refuse damaged files. The steps go on without it, and the check of the cluster's health names it.
      const dead = booting.filter(({ crash }) => crash !== undefined);
      if (!this.options.isScenario || dead.length === 0 || dead.some(({ isDamaged }) => !isDamaged)) throw error;
      return this.#awaitBoot({ nodes, bootFails: false });
    });
  }

  /** Nodes wait for each other at boot. So if too few have been started, only a later repair can wait for them. */
  async #canBecomeWhole(): Promise<boolean> {
    const { nodes, running } = this.#cluster;
    if (nodes.some(({ state }) => state === 'paused')) return false;
    if (stoppedAfter(this.#ledger.read()).length > 0) return false;
    const hasTooFew = (down: Node): boolean => {
      const up = this.#cluster.peersOf(down, running);
      return up.length <= this.#cluster.peersOf(down).length / 2 || !up.some(({ isReady }) => isReady);
    };
    if (nodes.some((node) => node.state === 'down' && hasTooFew(node))) return false;
    const blocking = await settleAll(nodes.map((node) => this.faultsOn(node, ({ blocks }) => blocks !== undefined)));
    return blocking.flat().length === 0;
  }

  /** Waits until the running nodes serve and see each other, unless a fault keeps them from that. Returns whether it did. */
  async awaitWhole(): Promise<boolean> {
    if (!(await this.#canBecomeWhole())) return false;
    await this.recovery.await();
    return true;
  }
}
