import { listed } from '../base/formatting.js';
import type { Cluster } from '../cluster/cluster.js';
import { verifyPlugins } from '../cluster/plugins.js';
import type { Drop } from '../definitions/dropped.js';
import { readLike } from '../definitions/like.js';
import { NEWEST_SERIES, requireRunnable } from '../rabbitmq/versions.js';
import { openRuntime } from '../runtime/open.js';
import { balancerSchema, type ClusterSettings } from '../scenario/cluster.js';
import { type ConnectionUrls, urlOf } from '../scenario/endpoint.js';
import { CAPABILITIES, type Capability, FAULT_NAMES, FAULTS, type Fault } from '../scenario/faults.js';
import { DayRecord } from './day-record.js';
import type { KnownEnvironment } from './environment.js';
import { defaultVersion, formCluster } from './form.js';
import type { Progress } from './progress.js';

export interface StandingCluster {
  readonly id: string;
  readonly rabbitmq: string;
  /** What its runtime is called, and where that runtime's own tools find it. */
  readonly runtimeNoun: string;
  readonly location: Readonly<Record<string, string>>;
  readonly nodes: readonly ConnectionUrls[];
  readonly balancer: { readonly amqp: string } | undefined;
  /** The folder of the day's record. */
  readonly record: string;
  /** What `--like` left out. */
  readonly dropped: readonly Drop[];
  /** The faults that its runtime does not allow. */
  readonly unavailable: readonly { readonly fault: Fault; readonly reason: string }[];
}

export interface StandOptions {
  readonly image?: string | undefined;
  readonly keep: boolean;
  /** Whatever the audit reads. What the settings say wins over the files. */
  readonly like?: readonly string[] | undefined;
  /** The cluster gets those of them that the runtime has. */
  readonly capabilities?: readonly Capability[];
}

/** Forms a ready cluster with no scenario, or nothing at all. */
export async function standUp(
  asked: Omit<ClusterSettings, 'nodes'> & { nodes?: number | undefined },
  { image, keep, like: files = [], capabilities = [] }: StandOptions,
  progress: Progress,
): Promise<{ cluster: Cluster; rabbitmq: string; dropped: readonly Drop[]; lacks: ReadonlyMap<Capability, string> }> {
  // A bad file or version is refused before anything is installed or started.
  requireRunnable([asked.rabbitmq]);
  const early = readLike(files, asked);
  const named = asked.rabbitmq ?? early.stated;
  requireRunnable([named], listed(files));
  const runtime = await openRuntime(progress);
  const rabbitmq = named ?? (await defaultVersion(runtime, image));
  const like = rabbitmq === (named ?? NEWEST_SERIES) ? early : readLike(files, { ...asked, rabbitmq });
  const settings = { ...asked, rabbitmq, nodes: like.nodes, like: [...files] };
  const lacks = await runtime.lacks(capabilities);
  const needs = capabilities.filter((each) => !lacks.has(each));
  const wanted = { settings, like, image, needs, upgrades: [], keep, isForLending: keep, hasLargeDisks: true };
  const known: KnownEnvironment = {};
  try {
    const listeners = { line: (): void => {}, crash: (): void => {}, blind: (): void => {} };
    const cluster = await formCluster(runtime, wanted, { known, listeners, progress, signal: progress.signal });
    await verifyPlugins(cluster, progress.signal);
    return { cluster, rabbitmq: known.health?.rabbitmq ?? rabbitmq, dropped: like.dropped, lacks };
  } catch (error) {
    await known.cluster?.remove();
    throw error;
  }
}

export interface UpRequest extends Pick<StandOptions, 'image' | 'like'> {
  readonly nodes?: number | undefined;
  readonly rabbitmq?: string | undefined;
  readonly pick?: string | undefined;
  readonly plugins?: string[] | undefined;
  readonly balancer?: true | undefined;
}

/** Leaves a ready cluster running, which can suffer every fault that the runtime allows. */
export async function up(
  { nodes, rabbitmq, plugins, image, like, pick, ...request }: UpRequest,
  progress: Progress,
): Promise<StandingCluster> {
  const balancer = request.balancer && balancerSchema.parse(true);
  const options = { image, like, keep: true, capabilities: CAPABILITIES };
  const { cluster, lacks, ...stood } = await standUp({ nodes, rabbitmq, plugins, balancer, pick }, options, progress);
  const record = new DayRecord(cluster);
  // No other command can attach until this one has ended, so it needs no turn.
  await record.look(progress.signal).catch(async (error: unknown) => {
    await cluster.remove();
    throw error;
  });
  cluster.leave();
  return {
    ...stood,
    id: cluster.id,
    runtimeNoun: cluster.runtime.noun,
    location: cluster.runtime.locate(cluster.id),
    nodes: cluster.nodes.map((node) => cluster.urls(node)),
    balancer: balancer && { amqp: urlOf(cluster.balancerEndpoint) },
    record: record.folder,
    unavailable: FAULT_NAMES.flatMap((fault) => {
      const [reason] = (FAULTS[fault].needs ?? []).flatMap((need) => lacks.get(need) ?? []);
      // Nobody expects faults of pods from a runtime that has none, and no standing cluster can grow.
      return reason === undefined || fault === 'addNode' || FAULTS[fault].needs?.includes('pods')
        ? []
        : [{ fault, reason }];
    }),
  };
}
