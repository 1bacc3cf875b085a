import { setMaxListeners } from 'node:events';
import { rmSync } from 'node:fs';
import { destination, type Logger, pino } from 'pino';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { forget, hidden, remember } from '../base/secrets/hide.js';
import type { Judge } from '../check/judge.js';
import type { Result } from '../check/result.js';
import type { Cluster } from '../cluster/cluster.js';
import { electionIn } from '../cluster/log.js';
import type { NodeListeners } from '../cluster/node.js';
import { type EventOf, FORMAT, type Recorder } from '../history/events.js';
import { HistoryWriter } from '../history/writer.js';
import type { Runtime } from '../runtime/runtime.js';
import type { ConnectionUrls } from '../scenario/endpoint.js';
import { Labels } from '../scenario/labels.js';
import { protocolsOf } from '../scenario/needs.js';
import type { StepContext } from '../steps/context.js';
import { HISTORY_FILE, LAB_LOG_FILE } from '../store/file-names.js';
import type { RunFolder } from '../store/folder.js';
import type { PlannedRun } from '../store/plan.js';
import type { Workload } from '../workload/workload.js';
import type { EarlyCluster } from './early.js';
import { describeEnvironment, type KnownEnvironment } from './environment.js';
import { clusterRequestFor, formCluster } from './form.js';
import { watchLag } from './lag.js';
import type { Lease } from './lease.js';
import type { ClusterPool } from './pool.js';
import type { Progress, Snapshot } from './progress.js';

export interface RunOutcome {
  readonly result: Result;
  /** A cluster that was left running. */
  readonly kept?: { readonly id: string; readonly nodes: readonly ConnectionUrls[] };
}

type End = Pick<EventOf<'end'>, 'how' | 'reason'>;

/** What a run shares with others. */
export interface RunSharing {
  /** A standing cluster to run on, in place of a fresh one. */
  readonly lease: Lease | undefined;
  readonly early?: EarlyCluster | undefined;
  readonly pool?: ClusterPool | undefined;
  /** How many runs are going on at once. */
  readonly jobs: number;
  /** Forms a cluster when its turn has come. */
  boot(form: () => Promise<Cluster>): Promise<Cluster>;
}

const loadAfterBoot = (): Promise<typeof import('./after-boot.js')> => import('./after-boot.js');

function streamWrite(line: string): string {
  return `${JSON.stringify(JSON.parse(line), (_, value: unknown) => (typeof value === 'string' ? hidden(value) : value))}\n`;
}

/** One scenario on one cluster. However it goes, the history is sealed and the cluster is removed or given back. */
export class Run {
  readonly #known: KnownEnvironment = {};
  readonly #broken = new AbortController();
  readonly #signal: AbortSignal;
  readonly #labels: Labels;
  readonly #lease: Lease | undefined;
  readonly #writer: HistoryWriter;
  readonly #logFile: ReturnType<typeof destination>;
  readonly #log: Logger;
  /** Set once the history has begun. */
  #history: (Recorder & { stop(): void }) | undefined;
  #judge: Judge | undefined;
  #workload: Workload | undefined;
  readonly #troubles: string[] = [];
  /** How far a long step has come. */
  #count: Snapshot['count'];

  constructor(
    private readonly runtime: Runtime,
    private readonly planned: PlannedRun,
    private readonly folder: RunFolder,
    private readonly progress: Progress,
    private readonly sharing: RunSharing,
  ) {
    const { lease } = sharing;
    this.#lease = lease;
    this.#signal = AbortSignal.any([progress.signal, this.#broken.signal, ...(lease ? [lease.signal] : [])]);
    setMaxListeners(0, this.#signal);
    this.#labels = new Labels(planned.scenario);
    folder.saveScenario(planned.scenario);
    this.#writer = new HistoryWriter(folder.path(HISTORY_FILE), {
      event: (event) => this.#guard(() => this.#judge?.take(event)),
      failure: (error) => this.#broken.abort(error),
    });
    this.#logFile = destination({ dest: folder.path(LAB_LOG_FILE), sync: true }).on('error', () => {});
    this.#log = pino({ base: null, timestamp: pino.stdTimeFunctions.isoTime, hooks: { streamWrite } }, this.#logFile);
  }

  /** An error in a callback must end the run in good order, not the process. */
  #guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#broken.abort(error);
    }
  }

  #rememberSecrets(): void {
    for (const secret of this.#known.cluster?.secrets ?? []) remember(secret);
  }

  /** `onJudged` is called before the cluster is removed. Resolves to what went wrong in saving or cleaning up, if anything. */
  async execute(keep: boolean, onJudged: (ran: RunOutcome) => void): Promise<string | undefined> {
    let end: End = { how: 'finished' };
    try {
      const context = {
        known: this.#known,
        listeners: this.#listeners(),
        progress: this.progress,
        signal: this.#signal,
        // A failure to load is told when the code is needed.
        onBooting: (): void => void loadAfterBoot().catch(() => undefined),
      };
      this.progress.watch(() => this.#snapshot());
      const wanted = clusterRequestFor(this.planned, keep);
      const form = (listeners: NodeListeners): Promise<Cluster> =>
        this.sharing.boot(() => formCluster(this.runtime, wanted, { ...context, listeners }));
      const cluster =
        (await this.#lease?.acquire(this.#known, context.listeners, this.#signal)) ??
        (await this.sharing.early?.take(wanted, this.#known, context.listeners, this.#signal)) ??
        (await this.sharing.pool?.acquire(this.planned.scenario, context, form)) ??
        (await form(context.listeners));
      await this.#experiment(cluster);
      this.#signal.throwIfAborted();
    } catch (error) {
      this.#log.error({ err: error }, 'the run broke off');
      end = this.progress.signal.aborted ? { how: 'interrupted' } : { how: 'failed', reason: messageOf(error) };
    }
    const isKept = keep && this.#known.health !== undefined && end.how !== 'interrupted';
    const { cluster } = this.#known;
    let isPooled = false;
    try {
      const result = await this.#conclude(end);
      isPooled = this.sharing.pool?.keep(this.#known, this.planned.scenario, result, this.progress) ?? false;
      const kept = isKept && cluster && { id: cluster.id, nodes: cluster.running.map((node) => cluster.urls(node)) };
      onJudged({ result, ...(kept && { kept }) });
    } finally {
      await this.#release(end, isKept, isPooled);
    }
    const trouble = hidden(this.#troubles.join('; '));
    if (!isKept && !isPooled && !this.#lease) cluster?.secrets.forEach(forget);
    return trouble || undefined;
  }

  #begin(judge: Judge): Recorder {
    this.#judge = judge;
    this.#rememberSecrets();
    const { scenario, variant, seed } = this.planned;
    const { jobs } = this.sharing;
    const environment = { ...describeEnvironment(this.runtime, this.planned, this.#known), ...(jobs > 1 && { jobs }) };
    this.#log.info({ cluster: this.#known.cluster?.id, endpoint: this.runtime.address }, 'the history begins');
    this.#writer.record({
      type: 'start',
      format: FORMAT,
      date: new Date().toISOString(),
      seed,
      scenario,
      variant,
      environment,
    });
    this.#history = watchLag(this.#writer);
    return this.#history;
  }

  async #experiment(cluster: Cluster): Promise<void> {
    const { scenario, seed } = this.planned;
    const { interpret, Judge, loadDrivers, stepContextFor, Workload } = await loadAfterBoot();
    await loadDrivers(scenario);
    const judge = new Judge();
    const history = this.#begin(judge);
    const feedsService = scenario.steps.some((step) => 'service' in step);
    const workload: StepContext['workload'] = new Workload(
      history,
      seed,
      this.#labels,
      protocolsOf(scenario),
      feedsService,
    );
    this.#workload = workload;
    const context = stepContextFor({
      scenario,
      seed,
      labels: this.#labels,
      cluster,
      workload,
      history,
      judge,
      signal: this.#signal,
      scratch: this.folder.path('scratch'),
      showCount: (count) => {
        this.#count = count;
      },
    });
    await interpret(context, this.progress, this.#log);
  }

  #listeners(): NodeListeners {
    return {
      line: (node, line) => {
        this.#rememberSecrets();
        this.#guard(() => this.folder.appendLog(node, line));
        if (line.includes('enospc') && !this.#judge?.record?.lossEvidence.outOfSpace.has(node))
          this.#history?.record({ type: 'outOfSpace', node });
        const election = electionIn(line);
        const queue = election && this.#labels.named(election.vhost, election.name);
        if (queue) this.#history?.record({ type: 'elected', queue: queue.label, node, term: election.term });
      },
      blind: (error) => this.#broken.abort(error),
      late: (ms) => this.#history?.record({ type: 'lag', ms }),
      crash: (node, reason, output) => {
        const { mayCrash = false, mayFailBoot = false, isDamaged = false } = this.#known.cluster?.node(node) ?? {};
        const foreseen = mayCrash || mayFailBoot || isDamaged;
        this.#history?.record({ type: 'crashed', node, reason, foreseen, ...(mayFailBoot && { output }) });
        // Whatever the steps were waiting for, it no longer means what the scenario meant.
        if (this.#history && !foreseen) this.#broken.abort(new EnvironmentError(`${node} is down`));
      },
    };
  }

  #snapshot(): Snapshot {
    const record = this.#judge?.record;
    const nodes = (this.#known.cluster?.nodes ?? []).map(({ name, state, isReady, mayListen }) => ({
      name,
      state: state === 'running' ? (isReady || mayListen ? 'up' : 'starting') : state,
    }));
    const queues = (record?.labels.keys ?? []).map((key) => {
      const tallies = this.#labels.select(key).flatMap(({ label }) => record?.queue(label).tally ?? []);
      const sum = (what: 'confirmed' | 'refused' | 'delivered'): number =>
        tallies.reduce((all, tally) => all + tally[what], 0);
      return { key, confirmed: sum('confirmed'), refused: sum('refused'), delivered: sum('delivered') };
    });
    return { nodes, queues, count: this.#count };
  }

  async #attempt(failure: string, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.#log.error({ err: error }, failure);
      this.#troubles.push(`${failure}: ${messageOf(error)}`);
    }
  }

  /** Seals the history, judges it and saves the result. */
  async #conclude(end: End): Promise<Result> {
    await this.#attempt('the clients could not be closed', () => this.#workload?.dispose());
    const { Judge, judgeRun } = await loadAfterBoot();
    const judge = this.#judge ?? new Judge();
    if (!this.#history) this.#begin(judge);
    this.#history?.stop();
    this.#writer.close(end);
    this.progress.watch(undefined);
    // If the run broke from within, the file may hold less than the judge was told, and the file is the evidence.
    const result = this.#broken.signal.aborted ? await judgeRun(this.folder.dir) : judge.result(this.folder.dir);
    if (!this.#writer.isWhole) this.#troubles.push(messageOf(this.#broken.signal.reason));
    await this.#attempt('the result could not be saved', () => {
      rmSync(this.folder.path('scratch'), { recursive: true, force: true });
      this.folder.saveResult(result);
    });
    return result;
  }

  async #release(end: End, keep: boolean, isPooled: boolean): Promise<void> {
    const { cluster } = this.#known;
    if (this.#lease)
      await this.#attempt('the cluster could not be reset', () =>
        this.#lease?.giveBack(this.planned.scenario, end.how === 'finished'),
      );
    else if (keep) cluster?.leave();
    else if (cluster && !isPooled) {
      this.progress.phase('Removing the cluster');
      await this.#attempt('the cluster could not be removed ("quorum-lab down" will try again)', () =>
        cluster.remove(),
      );
    }
    this.#logFile.end();
  }
}
