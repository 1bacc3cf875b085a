import { Cluster } from '../cluster/cluster.js';
import { clearLeftovers } from '../cluster/leftovers.js';
import type { NodeListeners } from '../cluster/node.js';
import type { Health } from '../cluster/probes.js';
import { type Engine, openEngine } from '../engine/engine.js';
import { Images } from '../engine/images.js';
import type { SetUp } from '../engine/set-up.js';
import { EnvironmentError } from '../errors.js';
import { DEFAULT_VERSION, isVersion } from '../plan/versions.js';
import type { ClusterSettings } from '../scenario/schema.js';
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

export interface Wanted {
  readonly settings: ClusterSettings & { readonly rabbitmq: string };
  readonly image: string | undefined;
  readonly keep: boolean;
}

/** Brings up a ready cluster. `known` fills as it goes: whatever happens, the caller must remove `known.cluster`. */
export async function formCluster(
  engine: Engine,
  { settings, image, keep }: Wanted,
  context: { known: Known; listeners: NodeListeners; progress: Progress; signal: AbortSignal },
): Promise<Cluster> {
  const { known, listeners, progress, signal } = context;
  const { rabbitmq, nodes, metadataStore } = settings;
  const store = new Images(engine, progress);
  const { ref, id, origin } = await (image === undefined ? store.broker(rabbitmq) : store.named(image));
  known.images = { broker: { ref, id, origin }, host: await store.host() };

  signal.throwIfAborted();
  progress.phase(`Starting ${counted(nodes, 'node')} of RabbitMQ ${rabbitmq}`);
  const cluster = new Cluster(engine, { settings, rabbitmq, images: known.images, keep });
  known.cluster = cluster;
  await cluster.up(listeners);
  const health = (await awaitReady(cluster, signal, () => {}))[0] as Health | undefined;
  const dead = cluster.nodes.find(({ crash }) => crash !== undefined);
  if (dead || !health) throw new EnvironmentError(`${dead?.name} did not boot: ${dead?.crash}`);
  known.health = health;

  // A verdict on another broker than the one asked about would be a wrong verdict.
  if (!isVersion(health.rabbitmq, rabbitmq)) {
    throw new EnvironmentError(`${ref} holds RabbitMQ ${health.rabbitmq}, not ${rabbitmq}: say so with --rabbitmq`);
  }
  if (metadataStore !== undefined && health.metadataStore !== metadataStore) {
    throw new EnvironmentError(
      `RabbitMQ ${health.rabbitmq} booted on ${health.metadataStore}, not on ${metadataStore}`,
    );
  }
  return cluster;
}
