import { isDeepStrictEqual } from 'node:util';
import { forget, remember } from '../base/secrets/hide.js';
import type { Cluster } from '../cluster/cluster.js';
import { emptyCluster } from '../cluster/empty.js';
import type { NodeListeners } from '../cluster/node.js';
import { readLike } from '../definitions/like.js';
import type { Runtime } from '../runtime/runtime.js';
import type { KnownEnvironment } from './environment.js';
import { type ClusterRequest, formCluster } from './form.js';
import { importLike } from './like.js';
import type { Progress } from './progress.js';

const MOST_LINES = 100_000;

/** A cluster that is formed before its run's scenario is known in full, so that it can first serve to write that. */
export class EarlyCluster {
  #known: KnownEnvironment = {};
  #request: ClusterRequest | undefined;
  /** The run's, once it has taken the cluster. Until then the brokers' logs are kept for it. */
  #listeners: NodeListeners | undefined;
  readonly #lines: [node: string, line: string][] = [];
  #isSpoilt = false;
  #failure: { readonly error: unknown } | undefined;

  constructor(readonly runtime: Runtime) {}

  /** Whatever happens, the caller must call `remove` in the end. */
  async form(request: ClusterRequest, progress: Progress): Promise<Cluster> {
    const listeners: NodeListeners = {
      line: (node, line) => {
        if (this.#listeners) this.#listeners.line(node, line);
        else if (this.#lines.length < MOST_LINES) this.#lines.push([node, line]);
      },
      crash: (...exit) => this.#troubled()?.crash(...exit),
      blind: (error) => this.#troubled()?.blind(error),
      late: (ms) => this.#listeners?.late?.(ms),
    };
    this.#request = request;
    const context = { known: this.#known, listeners, progress, signal: progress.signal };
    const cluster = await formCluster(this.runtime, request, context);
    cluster.secrets.forEach(remember);
    return cluster;
  }

  #troubled(): NodeListeners | undefined {
    this.#isSpoilt = true;
    return this.#listeners;
  }

  /** The run will break off with this error, so that it leaves a folder and reports like any other. */
  fail(error: unknown): void {
    this.#failure = { error };
  }

  /**
   * Hands the cluster to a run as if it had just been formed, and fills `known`. The run then removes it. If it is not
   * what the run needs, or a broker has crashed, it is removed, and the run must form its own.
   */
  async take(
    wanted: ClusterRequest,
    known: KnownEnvironment,
    listeners: NodeListeners,
    signal: AbortSignal,
  ): Promise<Cluster | undefined> {
    if (!this.#failure && (this.#isSpoilt || !isDeepStrictEqual(wanted, this.#request))) {
      await this.remove();
      return undefined;
    }
    const cluster = Object.assign(known, this.#known).cluster as Cluster;
    [this.#known, this.#listeners] = [{}, listeners];
    for (const [node, line] of this.#lines.splice(0)) listeners.line(node, line);
    if (this.#failure) throw this.#failure.error;
    await emptyCluster(cluster, signal);
    const { settings } = wanted;
    if (settings.like?.length) await importLike(cluster, readLike(settings.like, settings), signal);
    for (const node of cluster.nodes) node.brokerLog.forgetCrashes();
    return cluster;
  }

  /** Does nothing once a run has taken it. */
  async remove(): Promise<void> {
    const { cluster } = this.#known;
    this.#known = {};
    await cluster?.remove();
    cluster?.secrets.forEach(forget);
  }
}
