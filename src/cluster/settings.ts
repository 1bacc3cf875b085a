import { readFileSync } from 'node:fs';
import { parseConf } from '../base/conf.js';
import { packagePath } from '../base/package.js';
import { loadDefinitions } from '../load/definitions.js';
import { tinyLogSettings } from '../rabbitmq/tiny-logs.js';
import { featureFlagsVariable, NEWEST_SERIES } from '../rabbitmq/versions.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import { nodeNames } from '../scenario/schema.js';
import { peersOf } from '../scenario/sites.js';
import { haproxyConfig } from './balancer.js';

const PEER = 'cluster_formation.classic_config.nodes.';
const WATERMARK = 'vm_memory_high_watermark.';
/** The path is where compose/compose.yaml writes them. */
const IMPORTING = {
  'definitions.import_backend': 'local_filesystem',
  'definitions.local.path': '/etc/rabbitmq/quorum-lab-definitions.json',
};

const SEED = 'cluster_formation.k8s.seed_node';
const SEED_PLUGIN = 'rabbitmq_peer_discovery_k8s';

/** As under the cluster operator from 4.1 on: an empty node joins the first, and asks no other. */
function hasSeed({ nodes, discovery }: ClusterSettings): boolean {
  return nodes > 1 && discovery === 'seed';
}

/** The node that the others of its site join. If it is empty itself, it joins nobody. */
export function seedOf(cluster: ClusterSettings, node: string): string | undefined {
  return hasSeed(cluster) ? peersOf(cluster, node)[0] : undefined;
}

/** The plugin would take the seed from the number in a pod's name, which the lab's nodes are not named after. */
function discoveryOf(cluster: ClusterSettings): string[][] {
  const { nodes, secondSite, definitions } = cluster;
  if (!hasSeed(cluster))
    return nodes === 1 || secondSite
      ? []
      : nodeNames(nodes).map((node, index) => [PEER + (index + 1), `rabbit@${node}`]);
  const backend = ['cluster_formation.peer_discovery_backend', 'rabbit_peer_discovery_k8s'];
  if (secondSite) return [backend];
  // The operator always sets the hint. It holds back an import at boot, so a scenario that has one decides for itself.
  const hint = definitions === undefined ? [['cluster_formation.target_cluster_size_hint', String(nodes)]] : [];
  return [backend, [SEED, 'rabbit@n1'], ...hint];
}

/** Every node's rabbitmq.conf but for the password: cluster/rabbitmq.conf, this cluster's peers, the scenario's keys. */
export function settingsFor(cluster: ClusterSettings): Record<string, string> {
  const { nodes, config = {}, definitions } = cluster;
  const file = packagePath('cluster', 'rabbitmq.conf');
  const base = parseConf(readFileSync(file, 'utf8'), file).settings;
  const tiny = cluster.logs === 'tiny' ? tinyLogSettings(cluster.rabbitmq ?? NEWEST_SERIES) : {};
  const ownWatermark = Object.keys(config).some((key) => key.startsWith(WATERMARK));
  // A single node has no peers to discover, which also lets it boot under another host name.
  const isReplaced = (key: string): boolean =>
    key === 'default_pass' ||
    key.startsWith(nodes === 1 ? 'cluster_formation.' : PEER) ||
    (ownWatermark && key.startsWith(WATERMARK));
  return Object.fromEntries([
    ...[...base].filter(([key]) => !isReplaced(key)).map(([key, { value }]) => [key, value]),
    ...discoveryOf(cluster),
    ...(definitions === undefined ? [] : Object.entries(IMPORTING)),
    ...Object.entries({ ...tiny, ...config }).map(([key, value]) => [key, String(value)]),
  ]);
}

export function pluginsFor(cluster: ClusterSettings): string[] {
  const base = readFileSync(packagePath('cluster', 'enabled_plugins'), 'utf8').match(/\w+/g) ?? [];
  return [...new Set([...base, ...(hasSeed(cluster) ? [SEED_PLUGIN] : []), ...(cluster.plugins ?? [])])];
}

/** A node with definitions to import makes no default user or vhost, so the lab's own go in with them. */
function importedBy(source: NonNullable<ClusterSettings['definitions']>, password: string): object {
  const { vhosts: given = [], ...topology } = loadDefinitions(source);
  const vhosts = given.some(({ name }) => name === '/') ? given : [{ name: '/' }, ...given];
  return {
    ...topology,
    vhosts,
    users: [{ name: 'lab', password, tags: ['administrator'] }],
    permissions: vhosts.map(({ name }) => ({ user: 'lab', vhost: name, configure: '.*', write: '.*', read: '.*' })),
  };
}

/** Each line is a node's name and a setting for it alone. With two sites, each node lists only its own site's peers. */
function ownSettings(cluster: ClusterSettings): string[] {
  return (cluster.secondSite ? nodeNames(cluster.nodes) : []).flatMap((node) => {
    if (hasSeed(cluster)) return `${node} ${SEED} = rabbit@${seedOf(cluster, node)}`;
    const peers = peersOf(cluster, node);
    return peers.length === 1 ? [] : peers.map((peer, index) => `${node} ${PEER}${index + 1} = rabbit@${peer}`);
  });
}

/** The variables through which compose/compose.yaml hands these settings to each broker. */
export function brokerEnvironment(cluster: ClusterSettings, version: string, password: string): Record<string, string> {
  const conf = Object.entries({ ...settingsFor(cluster), default_pass: password });
  const plugins = pluginsFor(cluster);
  const { metadataStore: store, disabledFeatureFlags: off = [], definitions, balancer } = cluster;
  const flags = featureFlagsVariable(version, { store, off, plugins });
  return {
    QUORUM_LAB_CONF: conf.map(([key, value]) => `${key} = ${value}`).join('\n'),
    ...(cluster.secondSite && { QUORUM_LAB_OWN_CONF: ownSettings(cluster).join('\n') }),
    QUORUM_LAB_PLUGINS: `[${plugins.join(',')}].`,
    ...(definitions !== undefined && { QUORUM_LAB_DEFINITIONS: JSON.stringify(importedBy(definitions, password)) }),
    ...(balancer && { QUORUM_LAB_BALANCER: haproxyConfig(balancer, nodeNames(cluster.nodes)) }),
    ...(flags !== undefined && { RABBITMQ_FEATURE_FLAGS: flags }),
  };
}
