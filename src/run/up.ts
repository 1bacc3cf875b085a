import type { Cluster } from '../cluster/cluster.js';
import type { NodeUrls } from '../endpoint.js';
import { openRuntime } from '../runtime/open.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import type { Known } from './environment.js';
import { defaultVersion, formCluster } from './form.js';
import type { Progress } from './progress.js';

export interface Standing {
  readonly id: string;
  readonly rabbitmq: string;
  /** For `docker -H`. */
  readonly dockerHost: string;
  readonly nodes: readonly NodeUrls[];
}

/** Forms a ready cluster with no scenario, or nothing at all. */
export async function standUp(
  settings: ClusterSettings,
  { image, keep }: { image?: string | undefined; keep: boolean },
  progress: Progress,
): Promise<{ cluster: Cluster; rabbitmq: string }> {
  const runtime = await openRuntime(progress);
  const rabbitmq = settings.rabbitmq ?? (await defaultVersion(runtime, image));
  const wanted = { settings: { ...settings, rabbitmq }, image, needs: [], upgrades: [], keep, isForLending: keep };
  const known: Known = {};
  try {
    const listeners = { line: (): void => {}, crash: (): void => {}, blind: (): void => {} };
    const cluster = await formCluster(runtime, wanted, { known, listeners, progress, signal: progress.signal });
    return { cluster, rabbitmq: known.health?.rabbitmq ?? rabbitmq };
  } catch (error) {
    await known.cluster?.remove();
    throw error;
  }
}

/** Leaves a ready cluster running. */
export async function up(
  { nodes, rabbitmq, image }: { nodes: number; rabbitmq?: string | undefined; image?: string | undefined },
  progress: Progress,
): Promise<Standing> {
  const { cluster, ...stood } = await standUp({ nodes, rabbitmq }, { image, keep: true }, progress);
  cluster.leave();
  const urls = cluster.nodes.map((node) => cluster.urls(node));
  return { id: cluster.id, rabbitmq: stood.rabbitmq, dockerHost: cluster.runtime.address, nodes: urls };
}
