import { EnvironmentError } from '../base/errors.js';
import { counted, listed } from '../base/formatting.js';
import { settleAll } from '../base/wait.js';
import { Cluster } from '../cluster/cluster.js';
import type { NodeListeners } from '../cluster/node.js';
import { measurePlacement } from '../cluster/placement.js';
import { disabledFeatureFlags, type Health } from '../cluster/probes.js';
import { PROMETHEUS_PLUGIN } from '../cluster/prometheus.js';
import { awaitReady } from '../cluster/ready.js';
import { type Like, readLike } from '../definitions/like.js';
import type { Image } from '../history/events.js';
import { isVersion, NEWEST_SERIES, reasonToSkip, seriesOf, unknownSeriesNote } from '../rabbitmq/versions.js';
import type { Runtime } from '../runtime/runtime.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import type { Capability } from '../scenario/faults.js';
import { needsOf, nodesAddedBy, pluginsNeededBy, upgradesOf } from '../scenario/needs.js';
import { nodeNames, type Scenario } from '../scenario/schema.js';
import type { PlannedRun } from '../store/plan.js';
import type { KnownEnvironment } from './environment.js';
import { importLike } from './like.js';
import type { Progress } from './progress.js';

/** With no version asked for, an image that says which RabbitMQ it holds decides, and otherwise the machine. */
export async function defaultVersion(runtime: Runtime, image: string | undefined): Promise<string> {
  if (image === undefined) return runtime.newestVersion();
  return (image.includes('{version}') ? undefined : await runtime.versionIn(image)) ?? NEWEST_SERIES;
}

export interface ClusterRequest {
  readonly settings: ClusterSettings & { readonly rabbitmq: string };
  /** May hold `{version}`. */
  readonly image: string | undefined;
  readonly keep: boolean;
  readonly isForLending?: boolean;
  readonly hasLargeDisks?: boolean;
  readonly hasPrometheus?: boolean;
  /** Beside those that the settings name. */
  readonly plugins?: readonly string[];
  readonly needs: readonly Capability[];
  /** The versions that steps will upgrade to. */
  readonly upgrades: readonly string[];
  /** The nodes that steps will add. */
  readonly spares?: readonly string[];
  readonly when?: Scenario['when'];
  /** What `settings.like` holds, if the caller has read it already. */
  readonly like?: Like;
}

export function clusterRequestFor(
  { scenario, image }: Pick<PlannedRun, 'scenario' | 'image'>,
  keep: boolean,
): ClusterRequest {
  return {
    settings: scenario.cluster,
    image,
    keep,
    hasPrometheus: scenario.alerts !== undefined,
    plugins: pluginsNeededBy(scenario),
    needs: needsOf(scenario),
    upgrades: upgradesOf(scenario),
    spares: nodesAddedBy(scenario),
    when: scenario.when,
  };
}

/** RabbitMQ turns on a flag that it requires, or that another needs, whatever it is told, and says nothing. */
async function verifyFeatureFlags({ nodes, plan }: Cluster, signal: AbortSignal): Promise<void> {
  const { disabledFeatureFlags: asked = [], metadataStore } = plan.settings;
  if (asked.length === 0 && (metadataStore ?? seriesOf(plan.rabbitmq).stores[0]) === seriesOf(plan.rabbitmq).stores[0])
    return;
  for (const off of await settleAll(nodes.map((node) => disabledFeatureFlags(node, signal)))) {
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

interface FormingContext {
  readonly known: KnownEnvironment;
  readonly listeners: NodeListeners;
  readonly progress: Progress;
  readonly signal: AbortSignal;
  /** Called once the brokers have been started, which is long before they are ready. */
  readonly onBooting?: () => void;
}

/** Brings up a ready cluster. `known` fills as it goes: whatever happens, the caller must remove `known.cluster`. */
export async function formCluster(
  runtime: Runtime,
  {
    settings: asked,
    image,
    keep,
    isForLending,
    hasLargeDisks,
    needs,
    upgrades,
    spares,
    when,
    ...wanted
  }: ClusterRequest,
  context: FormingContext,
): Promise<Cluster> {
  const { known, listeners, progress, signal } = context;
  signal.throwIfAborted();
  const like = asked.like?.length ? (wanted.like ?? readLike(asked.like, asked)) : undefined;
  // Whoever has read the files already reports on them.
  if (!wanted.like) for (const difference of like?.differences ?? []) progress.note(difference);
  const merged = like ? { ...asked, plugins: like.plugins, config: { ...like.config, ...asked.config } } : asked;
  const more = [...(wanted.plugins ?? []), ...(wanted.hasPrometheus ? [PROMETHEUS_PLUGIN] : [])];
  const settings = {
    ...(runtime.hasSeed?.(merged.rabbitmq) && { discovery: 'seed' as const }),
    ...merged,
    ...(more.length > 0 && { plugins: [...(merged.plugins ?? []), ...more] }),
  };
  const { rabbitmq, nodes, metadataStore } = settings;
  for (const note of [rabbitmq, ...upgrades].flatMap((version) => unknownSeriesNote(version) ?? []))
    progress.note(note);
  const broker = await runtime.brokerImage(rabbitmq, image);
  const later: Record<string, Image> = {};
  for (const version of upgrades) later[version] = await runtime.brokerImage(version, image);
  known.images = {
    broker,
    host: (await runtime.hostImage()) ?? broker,
    ...(settings.balancer && { balancer: await runtime.sidecarImage('balancer') }),
    ...(wanted.hasPrometheus && { prometheus: await runtime.sidecarImage('prometheus') }),
    ...(upgrades.length > 0 && { upgrades: later }),
  };

  signal.throwIfAborted();
  progress.phase(`Starting ${counted(nodes, 'node')} of RabbitMQ ${rabbitmq}`);
  if (settings.definitions !== undefined)
    progress.note('The nodes import the topology of the definitions: no users, permissions, shovels or federation');
  const plan = { settings, rabbitmq, images: known.images, keep, isForLending, hasLargeDisks, needs, spares };
  const { cluster, start } = Cluster.create(runtime, plan, listeners);
  known.cluster = cluster;
  await start();
  context.onBooting?.();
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
  known.placement = await measurePlacement(cluster, signal);
  if (settings.balancer) await cluster.balancer.admit(nodeNames(nodes), signal);
  if (like) {
    progress.phase(`Importing ${counted(like.topology.queues.length, 'queue')}`);
    await importLike(cluster, like, signal);
  }
  return cluster;
}
