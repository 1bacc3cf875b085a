import { lackOf } from '../cluster/capabilities.js';
import { Cluster } from '../cluster/cluster.js';
import { clearLeftovers } from '../cluster/leftovers.js';
import type { NodeListeners } from '../cluster/node.js';
import type { Health } from '../cluster/probes.js';
import { type Engine, openEngine } from '../engine/engine.js';
import { Images } from '../engine/images.js';
import type { SetUp } from '../engine/set-up.js';
import { EnvironmentError } from '../errors.js';
import type { Image } from '../history/events.js';
import { DEFAULT_VERSION, isVersion } from '../plan/versions.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import type { Need } from '../scenario/needs.js';
import { awaitReady } from '../steps/ready.js';
import { counted } from '../words.js';
import type { Known } from './environment.js';
import type { Progress } from './progress.js';

/** The engine, cleared of what dead labs left on it. */
export async function prepareEngine(setUp: SetUp): Promise<Engine> {
  const engine = await openEngine(setUp);
  const cleared = await clearLeftovers(engine);
  if (cleared.length > 0) setUp.note(`Removed what a lab that is no longer running left behind: ${cleared.join(', ')}`);
  return engine;
}

/** With no version asked for, an image that says which RabbitMQ it holds decides. */
export async function defaultVersion(engine: Engine, image: string | undefined, setUp: SetUp): Promise<string> {
  if (image === undefined || image.includes('{version}')) return DEFAULT_VERSION;
  return (await new Images(engine, setUp).named(image)).rabbitmq ?? DEFAULT_VERSION;
}

/** Tries each need on the engine, and returns those it cannot meet. */
export async function lacksOf(engine: Engine, needs: readonly Need[], setUp: SetUp): Promise<Map<Need, string>> {
  const lacks = new Map<Need, string>();
  for (const need of new Set(needs)) {
    const lack = await lackOf(engine, (await new Images(engine, setUp).host()).ref, need);
    if (lack !== undefined) lacks.set(need, lack);
  }
  return lacks;
}

export interface Wanted {
  readonly settings: ClusterSettings & { readonly rabbitmq: string };
  /** May hold `{version}`. */
  readonly image: string | undefined;
  readonly keep: boolean;
  readonly isForLending?: boolean;
  readonly needs: readonly Need[];
  /** The versions that steps will upgrade to. */
  readonly upgrades: readonly string[];
}

/** Brings up a ready cluster. `known` fills as it goes: whatever happens, the caller must remove `known.cluster`. */
export async function formCluster(
  engine: Engine,
  { settings, image, keep, isForLending, needs, upgrades }: Wanted,
  context: { known: Known; listeners: NodeListeners; progress: Progress; signal: AbortSignal },
): Promise<Cluster> {
  const { known, listeners, progress, signal } = context;
  const { rabbitmq, nodes, metadataStore } = settings;
  const store = new Images(engine, progress);
  const imageOf = async (version: string): Promise<Image> => {
    const named = image?.replaceAll('{version}', version);
    const { ref, id, origin } = await (named === undefined ? store.broker(version) : store.named(named));
    return { ref, id, origin };
  };
  const broker = await imageOf(rabbitmq);
  const later: Record<string, Image> = {};
  for (const version of upgrades) later[version] = await imageOf(version);
  known.images = { broker, host: await store.host(), ...(upgrades.length > 0 && { upgrades: later }) };

  signal.throwIfAborted();
  progress.phase(`Starting ${counted(nodes, 'node')} of RabbitMQ ${rabbitmq}`);
  const cluster = new Cluster(engine, { settings, rabbitmq, images: known.images, keep, isForLending, needs });
  known.cluster = cluster;
  await cluster.up(listeners);
  const health = (await awaitReady(cluster, signal, () => {}))[0] as Health | undefined;
  const dead = cluster.nodes.find(({ crash }) => crash !== undefined);
  if (dead || !health) throw new EnvironmentError(`${dead?.name} did not boot: ${dead?.crash}`);
  known.health = health;

  // A verdict on another broker than the one asked about would be a wrong verdict.
  if (!isVersion(health.rabbitmq, rabbitmq)) {
    throw new EnvironmentError(
      `${broker.ref} holds RabbitMQ ${health.rabbitmq}, not ${rabbitmq}: say so with --rabbitmq`,
    );
  }
  if (metadataStore !== undefined && health.metadataStore !== metadataStore) {
    throw new EnvironmentError(
      `RabbitMQ ${health.rabbitmq} booted on ${health.metadataStore}, not on ${metadataStore}`,
    );
  }
  return cluster;
}
