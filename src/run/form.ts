import { lackOf } from '../cluster/capabilities.js';
import { Cluster } from '../cluster/cluster.js';
import { requireOfficialLayout } from '../cluster/layout.js';
import { clearLeftovers } from '../cluster/leftovers.js';
import type { NodeListeners } from '../cluster/node.js';
import { disabledFeatureFlags, type Health } from '../cluster/probes.js';
import { type Engine, openEngine } from '../engine/engine.js';
import { Images } from '../engine/images.js';
import type { SetUp } from '../engine/set-up.js';
import { EnvironmentError } from '../errors.js';
import type { Image } from '../history/events.js';
import { DEFAULT_VERSION, isVersion, reasonToSkip, requireRunnable, seriesOf } from '../plan/versions.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import type { Need } from '../scenario/needs.js';
import type { Scenario } from '../scenario/schema.js';
import { awaitReady } from '../steps/ready.js';
import { together } from '../wait.js';
import { counted, listed } from '../words.js';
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
  readonly when?: Scenario['when'];
}

/** RabbitMQ turns on a flag that it requires, or that another needs, whatever it is told, and says nothing. */
async function verifyFeatureFlags({ nodes, plan }: Cluster, signal: AbortSignal): Promise<void> {
  const { disabledFeatureFlags: asked = [], metadataStore } = plan.settings;
  if (asked.length === 0 && (metadataStore ?? seriesOf(plan.rabbitmq).stores[0]) === seriesOf(plan.rabbitmq).stores[0])
    return;
  for (const off of await together(nodes.map((node) => disabledFeatureFlags(node, signal)))) {
    const on = asked.filter((flag) => !off.some(({ name }) => name === flag));
    if (on.length > 0) {
      throw new EnvironmentError(
        `RabbitMQ ${plan.rabbitmq} did not leave ${listed(on)} disabled: it has no such feature flag, requires it, or needs it for a flag that is enabled`,
      );
    }
    const extra = off.filter(({ name, isStable }) => isStable && name !== 'khepri_db' && !asked.includes(name));
    if (extra.length > 0) {
      throw new EnvironmentError(
        `RabbitMQ ${plan.rabbitmq} left ${listed(extra.map(({ name }) => name))} disabled too, which was not asked for: name in "plugins" the plugin that brings it`,
      );
    }
  }
}

/** Brings up a ready cluster. `known` fills as it goes: whatever happens, the caller must remove `known.cluster`. */
export async function formCluster(
  engine: Engine,
  { settings, image, keep, isForLending, needs, upgrades, when }: Wanted,
  context: { known: Known; listeners: NodeListeners; progress: Progress; signal: AbortSignal },
): Promise<Cluster> {
  const { known, listeners, progress, signal } = context;
  const { rabbitmq, nodes, metadataStore } = settings;
  const store = new Images(engine, progress);
  const imageOf = async (version: string): Promise<Image> => {
    requireRunnable([version]);
    if (image === undefined) return store.broker(version);
    const { rabbitmq: held, ...named } = await store.named(image.replaceAll('{version}', version));
    requireRunnable([held], named.ref);
    await requireOfficialLayout(engine, named);
    return named;
  };
  const broker = await imageOf(rabbitmq);
  const later: Record<string, Image> = {};
  for (const version of upgrades) later[version] = await imageOf(version);
  known.images = { broker, host: await store.host(), ...(upgrades.length > 0 && { upgrades: later }) };

  signal.throwIfAborted();
  progress.phase(`Starting ${counted(nodes, 'node')} of RabbitMQ ${rabbitmq}`);
  if (settings.definitions !== undefined)
    progress.note('The nodes import the topology of the definitions: no users, permissions, shovels or federation');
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
  // The plan took a series for its newest release, and this may be an older one.
  const unfit = reasonToSkip({ when, cluster: settings }, health.rabbitmq);
  if (unfit)
    throw new EnvironmentError(
      `${broker.ref} holds RabbitMQ ${health.rabbitmq}, and the scenario does not apply: ${unfit}`,
    );
  await verifyFeatureFlags(cluster, signal);
  return cluster;
}
