import { setMaxListeners } from 'node:events';
import { UsageError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import { hold, withDeadline } from '../base/wait.js';
import { Cluster } from '../cluster/cluster.js';
import { probesStarted } from '../cluster/pausing.js';
import type { Injector } from '../faults/injector.js';
import type { Release } from '../runtime/lock.js';
import { findRuntime } from '../runtime/open.js';
import type { SetUp } from '../runtime/set-up.js';
import { onlyReads } from '../scenario/ctl.js';
import { DayRecord } from './day-record.js';
import { takeTurn } from './locks.js';
import { injectorFor } from './standing.js';
import { execTool, nodeForTool, recordTool, stoppedAmong, type ToolResult } from './tool.js';

/** For work that an interrupt must not cut short. */
export const NEVER = new AbortController().signal;

/** A tool gives up its turn after this long: it may be waiting for a node that another command has yet to start. */
const TOOL_TURN_MS = 5000;

/** A standing cluster that other commands may be using too. What its injectors do goes into the day's record. */
export class Attached {
  readonly record: DayRecord;
  /** Those that have done something in this turn. */
  readonly #atWork = new Set<Injector>();
  #endTurn: Release | undefined;

  private constructor(
    readonly cluster: Cluster,
    private readonly setUp: SetUp,
  ) {
    this.record = new DayRecord(cluster);
  }

  /** With no name, the only one that there is. It starts nothing, and changes nothing. */
  static async to(name: string | undefined, setUp: SetUp): Promise<Attached> {
    const runtime = await findRuntime(setUp);
    const [id, ...others] = name === undefined ? (await runtime.standing()).sort() : [name];
    if (id === undefined) throw new UsageError('no cluster is up: start one with "up"');
    if (others.length > 0)
      throw new UsageError(`several clusters are up: choose ${listed([id, ...others], 'or')} with --cluster`);
    const listeners = { line: (): void => {}, crash: (): void => {}, blind: (): void => {} };
    return new Attached(await Cluster.attach(runtime, id, listeners), setUp);
  }

  /** To be used only within `inTurn`. Its targets name queues of `vhost`. */
  injector(signal: AbortSignal, vhost?: string): Injector {
    // Each question to a node listens to it.
    setMaxListeners(0, signal);
    const listeners = this.record.listeners(vhost);
    const injector = injectorFor(this.cluster, signal, {
      vhost,
      ...listeners,
      record: (event) => {
        this.#atWork.add(injector);
        listeners.record?.(event);
      },
      hold: (ms) => this.#holdOutOfTurn(ms),
    });
    return injector;
  }

  async #takeTurn(signal: AbortSignal): Promise<void> {
    const { id } = this.cluster;
    this.#endTurn = await takeTurn(id, signal, () => this.setUp.note(`Waiting for another command on ${id}`));
  }

  async #giveUpTurn(): Promise<void> {
    // Whatever still watches for a recovery would write to the record out of turn.
    for (const { recovery } of this.#atWork) recovery.reset();
    this.#atWork.clear();
    await probesStarted(this.cluster.nodes);
    const endTurn = this.#endTurn;
    this.#endTurn = undefined;
    await endTurn?.();
  }

  async #holdOutOfTurn(ms: number): Promise<boolean> {
    await this.#giveUpTurn();
    await hold(ms, this.setUp.signal).catch(() => undefined);
    await this.#takeTurn(NEVER);
    await this.cluster.refresh();
    return !this.setUp.signal.aborted;
  }

  /**
   * Does `work` while no other command changes the cluster, and gives it the number for its `step`. A cluster that
   * `run --cluster` has is refused. `signal` ends only the wait for the turn.
   */
  async inTurn<T>(work: (step: number) => Promise<T>, signal = this.setUp.signal): Promise<T> {
    await this.#takeTurn(signal);
    try {
      return await work(this.record.nextStep());
    } finally {
      await this.#giveUpTurn();
    }
  }

  async #awaitOutOfTurn<T>(work: Promise<T>): Promise<T> {
    const over = Promise.allSettled([work]);
    if (await withDeadline(over, { what: 'end of the tool', ms: TOOL_TURN_MS }).catch(() => false)) return work;
    await this.#giveUpTurn();
    await over;
    await this.#takeTurn(NEVER);
    return work;
  }

  /** Runs one of RabbitMQ's tools on a node, and records it with what it has changed. */
  tool(name: string, run: readonly string[], signal: AbortSignal): Promise<ToolResult> {
    const { cluster, record } = this;
    return this.inTurn(async (step) => {
      await (onlyReads(run) ? cluster.refresh() : record.look(signal));
      const node = nodeForTool(cluster, name);
      const result = await recordTool(record, { step, node, run }, () =>
        this.#awaitOutOfTurn(execTool(cluster, node, run, signal)),
      );
      if (onlyReads(run)) return result;
      await cluster.refresh();
      record.add({ type: 'stopped', nodes: await stoppedAmong(cluster, cluster.running, signal) });
      await record.look(signal);
      return result;
    }, signal);
  }

  /** The cluster stays up. */
  leave(): void {
    this.cluster.leave();
  }
}
