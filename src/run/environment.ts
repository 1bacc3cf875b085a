import { cpus } from 'node:os';
import { packageVersion } from '../base/package.js';
import type { Cluster } from '../cluster/cluster.js';
import type { MeasuredPlacement } from '../cluster/placement.js';
import type { Health } from '../cluster/probes.js';
import { pluginsFor, settingsFor } from '../cluster/settings.js';
import type { Environment } from '../history/events.js';
import type { Runtime } from '../runtime/runtime.js';
import { nodeNames } from '../scenario/schema.js';
import type { PlannedRun } from '../store/plan.js';

/** As much as is known: a run can fail before it has images, and before its brokers say what they are. */
export interface KnownEnvironment {
  images?: NonNullable<Environment['images']>;
  cluster?: Cluster;
  health?: Health;
  placement?: MeasuredPlacement | undefined;
  isReused?: true;
}

export function describeEnvironment(
  runtime: Runtime,
  run: PlannedRun,
  { images, cluster, health, placement, isReused }: KnownEnvironment,
): Environment {
  const settings = run.scenario.cluster;
  const formed = cluster?.plan.settings ?? settings;
  const { hardware, ...spread } = placement ?? {};
  const ownModel = runtime.cpus === undefined ? undefined : cpus()[0]?.model;
  const { cpus: count = runtime.cpus ?? 0, cpuModel = ownModel, ...machine } = hardware ?? {};
  return {
    rabbitmq: health?.rabbitmq ?? settings.rabbitmq,
    ...(health && { erlang: health.erlang, metadataStore: health.metadataStore }),
    nodes: nodeNames(settings.nodes),
    ...(images && { images }),
    settings: settingsFor(formed),
    plugins: pluginsFor(formed),
    volumes: Object.fromEntries(cluster?.nodes.map(({ name, machine }) => [name, machine.volume]) ?? []),
    ...runtime.facts,
    engine: { ...runtime.facts.engine, ...machine },
    ...('brokers' in spread && { kubernetes: spread }),
    ...(isReused && { reused: true }),
    cpus: count,
    cpuModel: cpuModel ?? 'unknown',
    lab: { version: packageVersion(), node: process.versions.node },
    command: run.command,
  };
}
