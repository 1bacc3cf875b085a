// Reads a team's own files. Every command that takes a description of a cluster goes through here.
import { isDeepStrictEqual } from 'node:util';
import type { Conf } from '../../base/conf.js';
import { UsageError } from '../../base/errors.js';
import { listed, printable } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import { type Place, placeName } from '../../base/place.js';
import type { SourceText } from '../../base/read/text.js';
import { idOf } from '../../rabbitmq/resources.js';
import { bootImportOf, nodesIn } from '../model/settings.js';
import { type SortedCluster, sortIntoClusters } from './apart.js';
import { type Definitions, exportVersions, joinDefinitions } from './definitions.js';
import { doubtsOfLimits, unknownSettings } from './fields/settings.js';
import { ALONE, doubtsOfDiscovery, MAY_STAY_APART, MAYBE_JOINED } from './formation.js';
import { wordsIn } from './nearness.js';
import {
  CAUSES,
  type Part,
  type Plugin,
  partsWith,
  type StatedDeployment,
  type TopologyResource,
  type UnreadablePart,
} from './parts.js';
import { KINDS_READ, readUnits } from './reader.js';

const MOST_NAMED = 10;

/** What a team's files say of one cluster. It can be spread into the question of an audit. */
export interface ClusterFiles {
  /** Empty if no file has any. */
  readonly definitions: Definitions;
  /** With the settings that an operator or an image makes. */
  readonly conf: Conf | undefined;
  /** Undefined if no file says which are enabled. */
  readonly plugins: readonly string[] | undefined;
  /** What a deployment's own file says, which a flag overrides. */
  readonly stated: { readonly nodes?: number | undefined; readonly rabbitmq?: string | undefined };
  /** How the files were read. */
  readonly reading: {
    /** What `--pick` calls it, if the files describe several clusters. */
    readonly name: string | undefined;
    readonly deployment: StatedDeployment | undefined;
    /** Where an export gives its version. */
    readonly exportedAt: Place | undefined;
    readonly files: readonly string[];
    /** Those that the user named, and that have nothing of a broker's. */
    readonly unused: readonly string[];
    readonly notes: readonly string[];
    readonly unreadable: readonly UnreadablePart[];
    readonly plugins: readonly Plugin[];
    readonly resources: readonly TopologyResource[];
  };
}

type Paths = readonly (string | SourceText)[];

function joinConfs(confs: readonly Conf[]): Conf | undefined {
  if (confs.length === 0) return undefined;
  return {
    settings: new Map(confs.flatMap(({ settings }) => [...settings])),
    includes: confs.flatMap(({ includes }) => includes),
  };
}

/** The first of each file stands for the rest. */
function onceEach(places: readonly Place[], cause: string): UnreadablePart[] {
  return [...grouped(places, ({ file }) => file).values()].flatMap(([at]) => (at ? { at, cause } : []));
}

/** JSON with placeholders inside its strings is still JSON. */
function placeholdersIn({ queues, exchanges, bindings, policies }: Definitions): UnreadablePart[] {
  // No text of JSON's own has two opening braces in a row, or a dollar sign before one.
  const places = [queues, exchanges, bindings, policies]
    .flat()
    .flatMap(({ at, ...entry }) => (at && /\{\{|\$\{\w/.test(JSON.stringify(entry)) ? at : []));
  return onceEach(places, CAUSES.placeholder);
}

/** Which of two files a broker gets first is not written in either. */
function conflictsIn({ queues, policies }: Definitions): UnreadablePart[] {
  const alike = [
    ...grouped(queues, idOf).values(),
    ...grouped(policies, (each) => `${each.isOperator}${idOf(each)}`).values(),
  ];
  const places = alike.flatMap(([first, ...others]) =>
    others.flatMap(({ at, ...other }) =>
      at && at.file !== first?.at?.file && !isDeepStrictEqual({ ...other, at: first?.at }, first) ? at : [],
    ),
  );
  return onceEach(
    places,
    'another file defines this differently, so they may be of two clusters: audit each by itself',
  );
}

/** That nothing joins a broker is a fact only if all was read, and a way of joining only if nothing may hinder it. */
function withOpenClustering(deployment: StatedDeployment, unread: readonly UnreadablePart[]): StatedDeployment {
  const { clustering } = deployment;
  if (clustering?.value.startsWith('by ') && unread.some(({ mayKeepApart }) => mayKeepApart))
    return { ...deployment, clustering: { ...clustering, value: MAY_STAY_APART } };
  const isOpen =
    clustering?.value === ALONE && unread.some(({ lacks, cause }) => lacks !== 'rabbitmq' && cause !== CAUSES.lone);
  return isOpen ? { ...deployment, clustering: { ...clustering, value: MAYBE_JOINED } } : deployment;
}

/** With no deployment, the audit says that it assumes the nodes to join and to keep their data. */
function doubtsOfSettings({ settings }: Conf, definitions: Definitions, isDeployed: boolean): Part[] {
  const { queues, exchanges } = definitions;
  const used = [...queues, ...exchanges].map(({ vhost }) => vhost);
  const vhosts = new Set([...used, ...definitions.vhosts.map(({ name }) => name)]).size;
  return [
    ...unknownSettings(settings, 'queues'),
    ...doubtsOfLimits(settings, { queues: queues.length, exchanges: exchanges.length, vhosts }),
    ...(isDeployed ? [...unknownSettings(settings, 'storage', 'joining'), ...doubtsOfDiscovery(settings)] : []),
  ];
}

function joined({ name, files, parts }: SortedCluster, unused: readonly string[]): ClusterFiles {
  const [deployment] = partsWith(parts, 'deployment').map((part) => part.deployment);
  const enabled = partsWith(parts, 'plugins');
  const plugins = [...new Map(enabled.flatMap((part) => part.plugins).map((each) => [each.name, each])).values()];
  const defined = partsWith(parts, 'definitions');
  const definitions = joinDefinitions(defined.map((part) => part.definitions));
  const conf = joinConfs([
    ...partsWith(parts, 'defaults').map((part) => part.defaults),
    ...partsWith(parts, 'conf').map((part) => part.conf),
  ]);
  const ofSettings = conf ? doubtsOfSettings(conf, definitions, deployment !== undefined) : [];
  const unreadable = partsWith([...parts, ...ofSettings], 'unreadable').map((part) => part.unreadable);
  const peers = conf && nodesIn(conf);
  if ([ALONE, MAYBE_JOINED].includes(deployment?.clustering?.value ?? '') && peers && peers.value > 1) {
    const cause = `this is for ${peers.value} nodes, and nothing in the deployment joins them: mount it, or give --nodes`;
    unreadable.push({ at: peers.at, cause, lacks: 'nodes' });
  } else if (conf && deployment?.nodes && bootImportOf(conf)) {
    const hint = conf.settings.get('cluster_formation.target_cluster_size_hint');
    const cause = 'the import at boot makes no queue until so many nodes have joined, and there are fewer: lower this';
    if (hint && Number(hint.value) > deployment.nodes.value)
      unreadable.push({ at: { file: hint.file, line: hint.line }, cause });
  }
  const [, source] = (conf && !defined.some(({ isFile }) => isFile) && bootImportOf(conf)) || [];
  if (source) {
    const cause = 'this imports definitions at boot, which were not given: give their file too';
    unreadable.push({ at: { file: source.file, line: source.line }, cause });
  }
  const local = conf?.settings.get('definitions.local.path');
  const backend = conf?.settings.get('definitions.import_backend')?.value ?? '';
  if (deployment && local && !/^(rabbit(mq)?_definitions_import_)?local_filesystem$|^local$/.test(backend)) {
    const cause =
      'the broker imports from this path only with "definitions.import_backend = local_filesystem": set that';
    unreadable.push({ at: { file: local.file, line: local.line }, cause });
  }
  const exports = defined.filter((part) => part.exportedAt);
  const exportedAt = exports.find((part) => part.definitions.exportedFrom === definitions.exportedFrom)?.exportedAt;
  const versions = exportVersions(exports.map((part) => part.definitions));
  if (exportedAt && versions.length > 1 && !deployment?.rabbitmq) {
    const cause = `the exports are of RabbitMQ ${listed(versions)}, and the oldest is taken: audit each by itself, or give --rabbitmq`;
    unreadable.push({ at: exportedAt, cause, lacks: 'rabbitmq' });
  }
  const all = [...unreadable, ...placeholdersIn(definitions), ...conflictsIn(definitions)];
  const { queues, exchanges, bindings, policies, links } = definitions;
  const places = [
    ...[plugins, queues, exchanges, bindings, policies, links].flat().map(({ at }) => at),
    ...(conf?.settings.values() ?? []),
  ];
  return {
    definitions: conf && !source && bootImportOf(conf) ? { ...definitions, isAtBoot: true } : definitions,
    conf,
    plugins: enabled.length > 0 ? plugins.map((each) => each.name) : undefined,
    stated: deployment ? { nodes: deployment.nodes?.value, rabbitmq: deployment.rabbitmq?.value } : {},
    reading: {
      name: name || undefined,
      deployment: deployment && withOpenClustering(deployment, all),
      exportedAt,
      files: [...new Set([...files, ...places.flatMap((at) => at?.file ?? [])])],
      unused,
      notes: [...new Set(partsWith(parts, 'note').map(({ note }) => note))],
      unreadable: [...new Map(all.map((each) => [`${placeName(each.at)} ${each.cause}`, each])).values()],
      plugins,
      resources: partsWith(parts, 'resource').map(({ resource }) => resource),
    },
  };
}

function choices(clusters: readonly SortedCluster[]): string {
  const names = clusters.map(({ name, title }) => printable(name || title));
  return listed(names.length > MOST_NAMED ? [...names.slice(0, MOST_NAMED), 'others'] : names, 'or');
}

/** By its name, or by words that only one of them has, such as "prod". */
function picked(clusters: readonly SortedCluster[], pick: string): SortedCluster {
  const words = wordsIn(pick);
  const fitting = clusters.filter(
    ({ title }) => words.length > 0 && words.every((word) => wordsIn(title).includes(word)),
  );
  const cluster = clusters.find(({ name }) => name === pick) ?? (fitting.length === 1 ? fitting[0] : undefined);
  if (cluster) return cluster;
  const count = fitting.length > 1 ? 'several clusters' : 'no cluster';
  throw new UsageError(
    `"${printable(pick)}" names ${count} of these files: pick ${choices(fitting.length > 1 ? fitting : clusters)}`,
  );
}

function sorted(
  paths: Paths,
  pick: string | undefined,
  nodes?: number,
): { clusters: SortedCluster[]; unused: readonly string[] } {
  if (pick !== undefined && paths.length === 0)
    throw new UsageError('"pick" chooses among the clusters of "like": give that too');
  const { units, unused } = readUnits(paths, pick === undefined ? nodes : undefined);
  const clusters = sortIntoClusters(units);
  return { clusters: pick === undefined ? clusters : [picked(clusters, pick)], unused };
}

/**
 * Each cluster that the files and folders describe, or the one that is picked. It tells files apart by their content,
 * keeps no user and no URI, and uses no network. If a Compose project has as many lone brokers as `nodes`, they are its nodes.
 */
export function readClusters(paths: Paths, pick?: string, nodes?: number): ClusterFiles[] {
  const { clusters, unused } = sorted(paths, pick, nodes);
  return clusters.map((each) => joined(each, unused));
}

/** For a command that builds on one cluster. It refuses files that give it nothing to build on. */
export function readClusterFiles(paths: Paths, pick?: string): ClusterFiles {
  const { clusters, unused } = sorted(paths, pick);
  const [cluster, other] = clusters as [SortedCluster, ...SortedCluster[]];
  if (other)
    throw new UsageError(
      `these files describe more than one cluster: with --pick, or "pick" beside "like", choose ${choices(clusters)}`,
    );
  const names = paths.map((each) => (typeof each === 'string' ? each : each.file));
  const files = joined(cluster, unused);
  const isEmpty = paths.length > 0 && cluster.parts.every((part) => 'unreadable' in part);
  if (!isEmpty) return files;
  const causes = files.reading.unreadable.slice(0, MOST_NAMED).map(({ at, cause }) => `${placeName(at)}: ${cause}`);
  throw new UsageError(causes.join('\n') || `nothing in ${listed(names)} describes a broker: give ${KINDS_READ}`);
}
