import { mkdirSync } from 'node:fs';
import { check, lock } from 'proper-lockfile';
import { restoreLimits } from '../cluster/alarms.js';
import { misfitOf, standingCluster } from '../cluster/borrow.js';
import type { Cluster } from '../cluster/cluster.js';
import type { NodeListeners } from '../cluster/node.js';
import type { Health } from '../cluster/probes.js';
import { cachePath } from '../engine/cache.js';
import type { Engine } from '../engine/engine.js';
import { codeOf, EnvironmentError } from '../errors.js';
import type { Scenario } from '../scenario/schema.js';
import { emptyCluster } from '../steps/empty.js';
import { awaitReady } from '../steps/ready.js';
import { together } from '../wait.js';
import type { Known } from './environment.js';

function lockOf(id: string): { lockfilePath: string; realpath: false; stale: number } {
  return { lockfilePath: cachePath(`${id}.lock`), realpath: false, stale: 20_000 };
}

export function isLent(id: string): Promise<boolean> {
  return check(cachePath(id), lockOf(id));
}

/** A cluster that `up` left, in this command's hands alone until `end`. Each run gets it mended and emptied. */
export class Loan {
  #listeners: NodeListeners | undefined;

  private constructor(
    private readonly cluster: Cluster,
    private readonly unlock: () => Promise<void>,
    /** Aborts if the cluster is no longer this command's alone. */
    readonly signal: AbortSignal,
  ) {}

  static async of(engine: Engine, id: string, signal: AbortSignal): Promise<Loan> {
    const cluster = await standingCluster(engine, id);
    mkdirSync(cachePath(), { recursive: true });
    const hold = new AbortController();
    const onCompromised = (): void =>
      hold.abort(new EnvironmentError(`this lab stood still for so long that another may have taken ${id}`));
    const options = { ...lockOf(id), update: 2000, onCompromised };
    const unlock = await lock(cachePath(id), options).catch((error: unknown) => {
      throw codeOf(error) === 'ELOCKED'
        ? new EnvironmentError(`another lab is running on ${id}, or was in the last 20 s`)
        : error;
    });
    const loan = new Loan(cluster, unlock, hold.signal);
    try {
      const listeners: NodeListeners = {
        line: (node, line) => loan.#listeners?.line(node, line),
        crash: (node, reason) => loan.#listeners?.crash(node, reason),
        blind: (error) => loan.#listeners?.blind(error),
      };
      await cluster.findNodes(listeners, 'exit');
      await loan.#mend(signal);
      return loan;
    } catch (error) {
      await loan.end();
      throw error;
    }
  }

  get rabbitmq(): string {
    return this.cluster.plan.rabbitmq;
  }

  misfitOf(scenario: Scenario): string | undefined {
    return misfitOf(this.cluster, scenario);
  }

  #health: Health | undefined;

  async #mend(signal: AbortSignal): Promise<void> {
    await this.cluster.mend(signal);
    [this.#health] = await awaitReady(this.cluster, signal, () => {});
    await together(this.cluster.nodes.map((node) => restoreLimits(node, signal)));
  }

  /** Fills `known` as forming a cluster would. */
  async lend(known: Known, listeners: NodeListeners, signal: AbortSignal): Promise<Cluster> {
    signal.throwIfAborted();
    const { cluster } = this;
    Object.assign(known, { images: cluster.plan.images, cluster, isReused: true });
    if (!this.#health) await this.#mend(signal);
    known.health = this.#health as Health;
    this.#health = undefined;
    await emptyCluster(cluster, signal);
    this.#listeners = listeners;
    return cluster;
  }

  /** After a run that did not come to its own ending, the faults are undone here. */
  async takeBack(isRepaired: boolean): Promise<void> {
    this.#listeners = undefined;
    if (isRepaired || this.signal.aborted) return;
    await this.cluster.mend(AbortSignal.timeout(60_000));
    const short = this.cluster.nodes.filter(({ shortage }) => shortage);
    await Promise.allSettled(short.map((node) => restoreLimits(node, AbortSignal.timeout(15_000))));
    for (const node of short) node.shortage = undefined;
  }

  async end(): Promise<void> {
    this.cluster.leave();
    await this.unlock().catch(() => undefined);
  }
}
