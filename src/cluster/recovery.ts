import { DeadlineError, waitFor } from '../base/wait.js';
import type { Cluster } from './cluster.js';
import type { Node } from './node.js';
import { type Health, probeHealth } from './probes.js';
import { awaitReady, BOOT_MS, flawIn } from './ready.js';

/** Says when the nodes serve again after a repair, which is where the recovery time ends. */
export class RecoveryWatch {
  #watching: AbortController | undefined;
  /** The deadline that has already passed for the cluster as it is now. */
  #missed: DeadlineError | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
    private readonly onReady: (node: Node, rabbitmq: string | undefined) => void,
  ) {}

  async await(): Promise<Health[]> {
    if (this.#missed) throw this.#missed;
    this.#watching?.abort();
    try {
      return await awaitReady(this.cluster, this.signal, this.onReady);
    } catch (error) {
      if (error instanceof DeadlineError) this.#missed = error;
      throw error;
    }
  }

  /**
   * For a repair after which the steps go on at once. It marks no node as ready, because partition handling may yet
   * restart some, and so the ending must look again.
   */
  watch(): void {
    this.#watching = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#watching.signal]);
    const nodes = this.cluster.running;
    const versions = new Map<Node, string>();
    const isWhole = async (): Promise<boolean> => {
      for (const node of nodes) {
        const health = await probeHealth(node, signal);
        if (flawIn(node, health, this.cluster.peersOf(node, nodes))) return false;
        versions.set(node, health.rabbitmq);
      }
      return true;
    };
    waitFor(isWhole, { what: 'whole cluster', ms: BOOT_MS, every: 500, signal }).then(
      () => {
        for (const node of nodes) if (!node.isReady) this.onReady(node, versions.get(node));
      },
      () => undefined,
    );
  }

  /** After a new fault or repair, the earlier watch and its missed deadline no longer apply. */
  reset(): void {
    this.#watching?.abort();
    this.#missed = undefined;
  }
}
