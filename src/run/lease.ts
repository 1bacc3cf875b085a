import { EnvironmentError, UsageError } from '../base/errors.js';
import { commandLine } from '../base/formatting.js';
import { settleAll } from '../base/wait.js';
import { Cluster } from '../cluster/cluster.js';
import { emptyCluster } from '../cluster/empty.js';
import type { NodeListeners } from '../cluster/node.js';
import { measurePlacement } from '../cluster/placement.js';
import type { Health } from '../cluster/probes.js';
import { awaitReady } from '../cluster/ready.js';
import type { Runtime } from '../runtime/runtime.js';
import { leavesNoTrace } from '../scenario/ctl.js';
import { FAULTS } from '../scenario/faults.js';
import type { Scenario } from '../scenario/schema.js';
import { type Day, endOfTool, eventsOf } from '../store/day.js';
import { incompatibilityOf } from './compatibility.js';
import { DayRecord } from './day-record.js';
import type { KnownEnvironment } from './environment.js';
import { noteLeftovers, objectionToEmptying } from './leftovers.js';
import { takeLease } from './locks.js';
import { injectorFor } from './standing.js';
import { startStopped } from './tool.js';

async function requireUnchanged({ id, plan, nodes }: Cluster): Promise<void> {
  if (!plan.isForLending)
    throw new UsageError(`${id} was kept from a run, which may have changed it for good: use one from "up"`);
  for (const { name, machine } of nodes) {
    if ((await machine.inspect()).imageId === plan.images.broker.id) continue;
    throw new UsageError(
      `${name} of ${id} was destroyed or upgraded, so it is no longer the cluster that "up" made: use a new one`,
    );
  }
}

/** The exit status of a tool that did not understand its words. */
const BAD_USAGE = 64;

/** Emptying a cluster does not undo a plugin, a limit, a feature flag or an `eval`, and a verdict could rest on it. */
export function requireNoLastingTool(day: Day): void {
  const damage = eventsOf(day, 'effect').find(({ fault }) => FAULTS[fault].isPermanent && !FAULTS[fault].leaves);
  if (damage)
    throw new UsageError(
      `${damage.fault} may have changed ${day[0].cluster} for good, so it is no longer the cluster that "up" made: use a new one`,
    );
  const lasting = eventsOf(day, 'ctl').find(
    (each) => !leavesNoTrace(each.run) && endOfTool(day, each)?.exitCode !== BAD_USAGE,
  );
  if (!lasting) return;
  throw new UsageError(
    `"${commandLine(lasting.run)}" may have changed ${day[0].cluster} for good, so it is no longer the cluster that "up" made: use a new one`,
  );
}

/** Asks the user a question, and resolves to whether they agree. */
type Ask = (question: string) => Promise<boolean>;
/** `true` is a yes that was given in advance. */
export type Confirm = Ask | true;

/** Resolves to whether the user has said yes. It throws if that is needed, and they have not or cannot be asked. */
async function requireConsent(cluster: Cluster, signal: AbortSignal, confirm?: Ask): Promise<boolean> {
  const objection = await objectionToEmptying(cluster, signal);
  if (objection === undefined) return false;
  const harm = 'its faults, and delete every vhost with its queues and messages';
  if (!confirm) throw new UsageError(`${objection}. Nothing of that was touched: give --yes to undo ${harm}`);
  if (await confirm(`${objection}.\nUndo ${harm}?`)) return true;
  throw new UsageError(`nothing was run, and ${cluster.id} is as it was`);
}

/** A cluster that `up` left, in this command's hands alone until `end`. Each run gets it repaired and emptied. */
export class Lease {
  #listeners: NodeListeners | undefined;
  /** The user has said that whatever the cluster holds may go. */
  #hasConsent = false;

  private constructor(
    private readonly cluster: Cluster,
    private readonly unlock: () => Promise<void>,
    /** Aborts if the cluster is no longer this command's alone. */
    readonly signal: AbortSignal,
  ) {}

  static async of(runtime: Runtime, id: string, signal: AbortSignal, consent?: Confirm): Promise<Lease> {
    const listeners: NodeListeners = {
      line: (node, line) => lease.#listeners?.line(node, line),
      crash: (...exit) => lease.#listeners?.crash(...exit),
      blind: (error) => lease.#listeners?.blind(error),
      late: (ms) => lease.#listeners?.late?.(ms),
    };
    const cluster = await Cluster.attach(runtime, id, listeners);
    await requireUnchanged(cluster);
    const hold = new AbortController();
    const onCompromised = (): void =>
      hold.abort(new EnvironmentError(`this lab stood still for so long that another may have taken ${id}`));
    const unlock = await takeLease(id, signal, onCompromised);
    const lease: Lease = new Lease(cluster, unlock, hold.signal);
    try {
      const record = new DayRecord(cluster);
      requireNoLastingTool(record.read());
      lease.#hasConsent = consent === true || (await requireConsent(cluster, signal, consent));
      // The faults that this undoes are a game day's, so its record must hear of it.
      await lease.#reset(signal, record);
      return lease;
    } catch (error) {
      await lease.end();
      throw error;
    }
  }

  get rabbitmq(): string {
    return this.cluster.plan.rabbitmq;
  }

  incompatibilityOf(scenario: Scenario): string | undefined {
    return incompatibilityOf(this.cluster, scenario);
  }

  #health: Health | undefined;

  async #reset(signal: AbortSignal, record?: DayRecord): Promise<void> {
    const alive = this.cluster.nodes.filter(({ state }) => state === 'running' || state === 'paused');
    await injectorFor(this.cluster, signal, record?.listeners()).undoAll();
    if (record) await startStopped(record, alive, signal);
    await settleAll(this.cluster.nodes.map((node) => node.adopt()));
    [this.#health] = await awaitReady(this.cluster, signal, () => {});
    if (this.cluster.plan.settings.balancer)
      await this.cluster.balancer.admit(
        this.cluster.nodes.map(({ name }) => name),
        signal,
      );
  }

  /** Fills `known` as forming a cluster would. */
  async acquire(known: KnownEnvironment, listeners: NodeListeners, signal: AbortSignal): Promise<Cluster> {
    signal.throwIfAborted();
    const { cluster } = this;
    Object.assign(known, { images: cluster.plan.images, cluster, isReused: true });
    if (!this.#health) await this.#reset(signal);
    // Somebody may have begun to use the cluster during an earlier run, also one on a cluster of its own.
    if (!this.#hasConsent) await requireConsent(cluster, signal);
    known.health = this.#health as Health;
    this.#health = undefined;
    await emptyCluster(cluster, signal);
    known.placement = await measurePlacement(cluster, signal);
    for (const node of cluster.nodes) node.brokerLog.forgetCrashes();
    this.#listeners = listeners;
    return cluster;
  }

  /** After a run that did not come to its own ending, the faults are undone here. */
  async giveBack(scenario: Scenario, isRepaired: boolean): Promise<void> {
    const wasEmptied = this.#listeners !== undefined;
    this.#listeners = undefined;
    if (this.signal.aborted) return;
    if (!isRepaired) await injectorFor(this.cluster, AbortSignal.timeout(60_000)).undoAll();
    // If the cluster cannot be read, nothing is noted, and the next run asks.
    if (wasEmptied) await noteLeftovers(this.cluster, scenario, this.signal).catch(() => undefined);
  }

  async end(): Promise<void> {
    this.cluster.leave();
    await this.unlock().catch(() => undefined);
  }
}
