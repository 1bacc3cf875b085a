// Steps that go on while the later ones run. They wait for no agreement, and no answer of the broker ends the run.
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../base/errors.js';
import { Session } from '../clients/amqp091/session.js';
import type { Node } from '../cluster/node.js';
import { resolve } from '../cluster/targets.js';
import { milliseconds } from '../scenario/duration.js';
import { EVERY_STATE } from '../scenario/faults.js';
import { type BackgroundStep, MAX_ROUNDS, subjectsOf } from '../scenario/steps.js';
import type { Target } from '../scenario/values.js';
import { CHANGE_MS } from './agreeing.js';
import type { BackgroundSteps, StepContext } from './context.js';
import { callTool } from './ctl.js';
import { poll } from './poll.js';
import { bindings, declarations, deletions, type Request, recorded } from './requests.js';
import { recordRouting } from './routing.js';

/** The least time between two tries to reach a node. */
const RETRY_MS = 200;
/** With the broker's own, a request to a machine that is gone would hold up its step for two minutes. */
const HEARTBEAT_SECONDS = 10;

function requestsOf(context: StepContext, step: BackgroundStep): Request[] {
  if (step.verb === 'declare') return declarations(context, step);
  if (step.verb === 'delete') return deletions(context, step);
  return step.verb === 'ctl' ? [] : bindings(context, step.verb === 'bind', step.args);
}

function viaOf(step: BackgroundStep): Target | undefined {
  if (step.verb === 'ctl') return step.args.node;
  return step.verb === 'declare' || step.verb === 'delete' ? subjectsOf(step).via : undefined;
}

/** One such step. In each round, it sends its requests through each of its nodes at once. */
class Job {
  done: Promise<void> = Promise.resolve();
  /** The round in progress, or the last one. */
  round: Promise<unknown> = Promise.resolve();
  readonly #stopping = new AbortController();
  /** By node and vhost. They stay open, so that a request leaves when it is due. */
  readonly #sessions = new Map<string, Session>();
  readonly #requests: readonly Request[];

  constructor(
    private readonly context: StepContext,
    readonly step: BackgroundStep,
    /** Undefined if it takes the running nodes in turn. */
    private readonly nodes: readonly Node[] | undefined,
    private readonly pause: () => Promise<unknown> | undefined,
  ) {
    this.#requests = requestsOf(context, step);
  }

  get isEndless(): boolean {
    return this.step.background.every !== undefined && this.step.background.times === undefined;
  }

  /** It begins no other round. */
  stop(): void {
    this.#stopping.abort();
  }

  async start(): Promise<void> {
    const first = this.#ways(0).flatMap(([node, [request]]) => (request ? this.#session(node, request.vhost) : []));
    await Promise.allSettled(first);
    this.done = this.#run();
    // Whoever waits for the step gets its error.
    this.done.catch(() => undefined);
  }

  /** Without `via`, a queue is declared on its own node. */
  #ways(round: number): [Node, readonly Request[]][] {
    const { cluster, labels } = this.context;
    if (this.nodes) return this.nodes.map((node) => [node, this.#requests]);
    if (this.step.verb === 'declare' && 'queue' in this.step.args && !this.step.args.via) {
      const isAt = (node: Node) => (request: Request) => labels.queue(request.queue ?? '').node === node.name;
      return cluster.nodes.map((node) => [node, this.#requests.filter(isAt(node))]);
    }
    const able = cluster.running.length > 0 ? cluster.running : cluster.nodes;
    return [[able[(this.step.number + round) % able.length] as Node, this.#requests]];
  }

  async #session(node: Node, vhost: string): Promise<Session> {
    const { cluster, signal } = this.context;
    const key = `${node.name} ${vhost}`;
    const known = this.#sessions.get(key);
    if (known?.isOpen) return known;
    known?.destroy('replaced');
    const options = {
      name: `step ${this.step.number}`,
      vhost,
      signal,
      requestMs: CHANGE_MS,
      heartbeatSeconds: HEARTBEAT_SECONDS,
    };
    const session = await Session.open(cluster.endpoint(node), options);
    this.#sessions.set(key, session);
    return session;
  }

  /** Returns whether it reached the node. */
  async #send(node: Node, requests: readonly Request[]): Promise<boolean> {
    const { context, step } = this;
    const about = { step: step.number, node: node.name };
    const onRecord = (): void => context.signal.throwIfAborted();
    try {
      if (step.verb === 'ctl') {
        if (node.state !== 'running') throw new Error(`${node.name} is ${node.state}`);
        await recorded(context, about, () => callTool(context, node, step.args.run)).catch(onRecord);
      }
      for (const { vhost, queue, send } of requests) {
        const session = await this.#session(node, vhost);
        await recorded(context, { ...about, queue }, () => send(session)).catch(onRecord);
      }
      return true;
    } catch (error) {
      context.signal.throwIfAborted();
      context.history.record({ type: 'changeUnsent', step: step.number, reason: messageOf(error) });
      return false;
    }
  }

  async #run(): Promise<void> {
    const { context, step } = this;
    const { after = '0s', every, times = every === undefined ? 1 : MAX_ROUNDS } = step.background;
    const signal = AbortSignal.any([context.signal, this.#stopping.signal]);
    try {
      let due = performance.now() + milliseconds(after);
      for (let round = 0; round < times; round++) {
        if (due > performance.now()) await delay(due - performance.now(), undefined, { signal }).catch(() => undefined);
        while (this.pause()) await this.pause();
        if (signal.aborted) break;
        const began = performance.now();
        const sending = Promise.allSettled(this.#ways(round).map(([node, requests]) => this.#send(node, requests)));
        this.round = sending;
        const wasReached = (await sending).every((each) => each.status === 'fulfilled' && each.value);
        due = began + Math.max(milliseconds(every ?? '0s'), wasReached ? 0 : RETRY_MS);
      }
    } finally {
      const sessions = [...this.#sessions.values()];
      if (context.signal.aborted) for (const session of sessions) session.destroy('the run was cut short');
      else await Promise.all(sessions.map((session) => session.close()));
    }
  }
}

export class BackgroundJobs implements BackgroundSteps {
  readonly #jobs = new Set<Job>();
  readonly #abandoning = new AbortController();
  #pause: Promise<unknown> | undefined;

  async start(context: StepContext, step: BackgroundStep): Promise<undefined> {
    const via = viaOf(step);
    const nodes = via === undefined || String(via) === 'any' ? undefined : await resolve(context, via, EVERY_STATE);
    const signal = AbortSignal.any([context.signal, this.#abandoning.signal]);
    const job = new Job({ ...context, signal }, step, nodes, () => this.#pause);
    this.#jobs.add(job);
    await job.start();
  }

  stop(which: 'endless' | 'all'): void {
    for (const job of this.#jobs) if (which === 'all' || job.isEndless) job.stop();
  }

  async end(context: StepContext, name?: string): Promise<void> {
    const jobs = [...this.#jobs].filter(({ step }) => name === undefined || step.as === name);
    if (jobs.length === 0) return;
    for (const job of jobs) if (job.isEndless) job.stop();
    await Promise.all(jobs.map(({ done }) => done));
    context.signal.throwIfAborted();
    await poll(context);
    await recordRouting(context);
    for (const job of jobs) {
      this.#jobs.delete(job);
      context.history.record({ type: 'backgroundDone', step: job.step.number });
    }
  }

  async paused<T>(work: () => Promise<T>): Promise<T> {
    const working = Promise.all([...this.#jobs].map(({ round }) => round)).then(work);
    this.#pause = working.catch(() => undefined).finally(() => (this.#pause = undefined));
    return working;
  }

  async dispose(): Promise<void> {
    this.#abandoning.abort();
    await Promise.allSettled([...this.#jobs].map(({ done }) => done));
  }
}
