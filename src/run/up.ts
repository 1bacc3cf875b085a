import type { Address } from '../address.js';
import type { Cluster } from '../cluster/cluster.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import type { Known } from './environment.js';
import { defaultVersion, formCluster, prepareEngine } from './form.js';
import type { Progress } from './progress.js';

export interface Standing {
  readonly id: string;
  readonly rabbitmq: string;
  /** For `docker -H`. */
  readonly dockerHost: string;
  readonly nodes: readonly Address[];
}

/** Forms a ready cluster with no scenario, or nothing at all. */
export async function standUp(
  settings: ClusterSettings,
  { image, keep }: { image?: string | undefined; keep: boolean },
  progress: Progress,
): Promise<{ cluster: Cluster; rabbitmq: string }> {
  const engine = await prepareEngine(progress);
  const rabbitmq = settings.rabbitmq ?? (await defaultVersion(engine, image, progress));
  const wanted = { settings: { ...settings, rabbitmq }, image, needs: [], upgrades: [], keep, isForLending: keep };
  const known: Known = {};
  try {
    const listeners = { line: (): void => {}, crash: (): void => {}, blind: (): void => {} };
    const cluster = await formCluster(engine, wanted, { known, listeners, progress, signal: progress.signal });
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
  const addresses = cluster.nodes.map((node) => cluster.access(node));
  return { id: cluster.id, rabbitmq: stood.rabbitmq, dockerHost: cluster.engine.endpoint.host, nodes: addresses };
}
