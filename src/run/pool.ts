import { messageOf } from '../base/errors.js';
import { forget } from '../base/secrets/hide.js';
import { settleAll } from '../base/wait.js';
import { type Result, ranAsWritten } from '../check/result.js';
import type { Cluster } from '../cluster/cluster.js';
import { emptyCluster } from '../cluster/empty.js';
import type { NodeListeners } from '../cluster/node.js';
import type { Runtime } from '../runtime/runtime.js';
import { commandOf, leavesNoTrace } from '../scenario/ctl.js';
import type { Scenario } from '../scenario/schema.js';
import { stepsOf } from '../scenario/steps.js';
import { incompatibilityOf } from './compatibility.js';
import type { KnownEnvironment } from './environment.js';
import type { Progress } from './progress.js';

/** A cluster's nodes keep their listeners for life, so these pass everything on to the run that has it now. */
class Relay implements NodeListeners {
  /** A broker exited or could not be seen while no run had the cluster. */
  isSpoilt = false;

  constructor(public run: NodeListeners | undefined) {}

  line: NodeListeners['line'] = (node, line) => this.run?.line(node, line);
  late = (ms: number): void => this.run?.late?.(ms);
  crash: NodeListeners['crash'] = (...exit) => this.#troubled()?.crash(...exit);
  blind: NodeListeners['blind'] = (error) => this.#troubled()?.blind(error);

  #troubled(): NodeListeners | undefined {
    this.isSpoilt = true;
    return this.run;
  }
}

interface Idle {
  readonly known: KnownEnvironment & { readonly cluster: Cluster };
  readonly relay: Relay;
}

interface Taker {
  readonly known: KnownEnvironment;
  readonly listeners: NodeListeners;
  readonly progress: Pick<Progress, 'note'>;
  readonly signal: AbortSignal;
}

/** Why emptying the cluster would not make it as good as new, if that is so. */
function tracesOf(cluster: Cluster, scenario: Scenario, result: Result): string | undefined {
  const isWhole = result.checks.some(({ id, verdict }) => id === 'health' && verdict === 'pass');
  if (!ranAsWritten(result) || !isWhole || result.health?.length) return 'the run did not leave it whole';
  if (cluster.nodes.some(({ state }) => state !== 'running')) return 'a node is down';
  const [tool] = stepsOf(scenario).flatMap((step) =>
    step.verb === 'ctl' && !leavesNoTrace(step.args.run) ? [commandOf(step.args.run)] : [],
  );
  if (tool !== undefined) return `"${tool}" may have changed it for good`;
  return incompatibilityOf(cluster, scenario, { mayUseTools: true });
}

/** The clusters of one command's runs, kept for its next runs. Whatever happens, the caller must call `clear` in the end. */
export class ClusterPool {
  readonly #idle: Idle[] = [];
  readonly #relays = new WeakMap<KnownEnvironment, Relay>();

  constructor(readonly runtime: Runtime) {}

  /** Gives a run an emptied cluster and fills `known`. If none fits, one makes room for that which `form` gives. */
  async acquire(
    scenario: Scenario,
    taker: Taker,
    form: (listeners: NodeListeners) => Promise<Cluster>,
  ): Promise<Cluster> {
    const { known, listeners, progress, signal } = taker;
    const objectionTo = ({ known: { cluster }, relay }: Idle): string | undefined =>
      relay.isSpoilt
        ? 'a broker of the last one has exited'
        : incompatibilityOf(cluster, scenario, { mayUseTools: true });
    const fitting = this.#idle.findIndex((each) => objectionTo(each) === undefined);
    const [idle] = this.#idle.splice(Math.max(0, fitting), 1);
    if (idle) {
      const { cluster } = idle.known;
      const objection =
        objectionTo(idle) ?? (await emptyCluster(cluster, signal).then(() => objectionTo(idle), messageOf));
      if (objection === undefined) {
        for (const node of cluster.nodes) node.brokerLog.forgetCrashes();
        idle.relay.run = listeners;
        this.#relays.set(Object.assign(known, idle.known, { isReused: true }), idle.relay);
        return cluster;
      }
      await remove(idle);
      signal.throwIfAborted();
      progress.note(`A run gets a fresh cluster: ${objection}`);
    }
    const relay = new Relay(listeners);
    this.#relays.set(known, relay);
    return form(relay);
  }

  /** Whether it has taken the cluster. If not, the run must remove it. */
  keep(known: KnownEnvironment, scenario: Scenario, result: Result, progress: Taker['progress']): boolean {
    const [{ cluster }, relay] = [known, this.#relays.get(known)];
    if (!cluster || !relay) return false;
    const traces = relay.isSpoilt ? 'a broker exited by itself' : tracesOf(cluster, scenario, result);
    if (traces !== undefined) {
      progress.note(`A cluster is not used again: ${traces}`);
      return false;
    }
    relay.run = undefined;
    this.#idle.push({ known: { ...known, cluster }, relay });
    return true;
  }

  /** The next runs get fresh clusters. */
  async clear(): Promise<void> {
    await settleAll(this.#idle.splice(0).map(remove));
  }
}

async function remove({ known: { cluster } }: Idle): Promise<void> {
  await cluster.remove();
  cluster.secrets.forEach(forget);
}
