// What `--like` takes from a team's own files. It is built from the audit's model, which holds no user and no URI.
import { type Audited, auditDefinitions } from '../audit/audit.js';
import { keyOf } from '../audit/model/keys.js';
import { without } from '../audit/model/policies.js';
import { type Exchange, hasConditions } from '../audit/model/routing.js';
import { settingOf } from '../audit/model/settings.js';
import { type Definitions, type FieldTable, idOf, parseDefinitions } from '../audit/read/definitions.js';
import { configOf } from '../audit/rehearsal/config.js';
import { type Drop, Dropped } from '../audit/rehearsal/dropped.js';
import { isLoadable } from '../audit/rehearsal/sample.js';
import type { Cluster } from '../cluster/cluster.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { topology } from '../cluster/probes.js';
import { type Conf, parseConf } from '../conf.js';
import { UsageError } from '../errors.js';
import { figure } from '../formatting.js';
import { queueType } from '../scenario/topology.js';
import { MAX_NODES } from '../scenario/values.js';
import { readText } from '../text-file.js';
import { settleAll, waitFor } from '../wait.js';

const MAX_MEGABYTES = 200;
/** In the order in which a broker must get them. */
const LIMITS = { vhosts: 50, policies: 2000, parameters: 2000, exchanges: 10_000, queues: 1000, bindings: 50_000 };
/** One request must be answered within a minute, and each quorum queue takes an election. */
const BATCH = 50;
const PLUGIN_OF_EXCHANGE = new Map([
  ['x-consistent-hash', 'rabbitmq_consistent_hash_exchange'],
  ['x-random', 'rabbitmq_random_exchange'],
  ['x-recent-history', 'rabbitmq_recent_history_exchange'],
]);

/** The lists of a definitions file. */
type Topology = Readonly<Record<keyof typeof LIMITS, readonly FieldTable[]>>;

export interface Like {
  /** As asked for, or else as rabbitmq.conf gives it away, or else 3. */
  readonly nodes: number;
  readonly config: Readonly<Record<string, string>>;
  readonly topology: Topology;
  /** What was left out, by kind and count. */
  readonly dropped: readonly Drop[];
}

function readFiles(files: readonly string[]): { definitions: Definitions; conf: Conf | undefined } {
  const texts = files.map((file) => ({ file, text: readText(file, MAX_MEGABYTES) }));
  const json = texts.filter(({ text }) => text.trimStart().startsWith('{'));
  const [definitions, conf] = [json, texts.filter((each) => !json.includes(each))].map(([first, second], index) => {
    if (!first || !second) return first;
    const kind = index === 0 ? 'definitions' : 'a rabbitmq.conf';
    throw new UsageError(`${first.file} and ${second.file} both read as ${kind}: give one of each`);
  });
  return {
    definitions: parseDefinitions(definitions?.text ?? '{"queues":[]}', definitions?.file ?? ''),
    conf: conf && parseConf(conf.text, conf.file),
  };
}

/** The team's services will declare their queues again, so each key stays that the broker knows and that is harmless. */
function harmless(table: FieldTable, prefix: string, version: string, dropped: Dropped): FieldTable {
  return without(table, (key) => {
    const known = key.startsWith(prefix) ? keyOf(key.slice(prefix.length), version) : undefined;
    if (key === 'x-queue-type') return true;
    if (known?.plugin) dropped.add('federation or sharding key of a policy', 'private');
    else if (!known?.[prefix ? 'argument' : 'policy'] || !known.values.accepts(table[key]))
      dropped.add('other queue argument', 'private');
    else return false;
    return true;
  });
}

function policiesOf({ broker }: Audited, dropped: Dropped): Pick<Topology, 'policies' | 'parameters'> {
  const kept = broker.policies.flatMap(({ vhost, name, isOperator, pattern, applyTo, priority, ...policy }) => {
    const keys = harmless(policy.definition, '', broker.version, dropped);
    // Mirrors that are named are on nodes that the lab does not have.
    const nodes = keys['ha-params'];
    const definition = Array.isArray(nodes) ? { ...keys, 'ha-mode': 'exactly', 'ha-params': nodes.length || 1 } : keys;
    const value = { pattern, 'apply-to': applyTo, priority, definition };
    return Object.keys(definition).length > 0 ? [{ vhost, name, isOperator, value }] : [];
  });
  return {
    policies: kept.filter((each) => !each.isOperator).map(({ vhost, name, value }) => ({ vhost, name, ...value })),
    parameters: kept
      .filter((each) => each.isOperator)
      .map(({ vhost, name, value }) => ({ component: 'operator_policy', vhost, name, value })),
  };
}

function topologyOf(audited: Audited, plugins: readonly string[], dropped: Dropped): Topology {
  const { broker, definitions } = audited;
  const queues = [...broker.queues.values()].filter(({ refusal }) => refusal === undefined);
  dropped.add('queue', 'refused', broker.queues.size - queues.length);

  const canLoad = (exchange: Exchange): boolean =>
    isLoadable(exchange) || plugins.includes(PLUGIN_OF_EXCHANGE.get(exchange.type) ?? '');
  const own = [...broker.exchanges.values()].filter(({ name }) => !name.startsWith('amq.'));
  const exchanges = own.filter(canLoad);
  dropped.add('exchange', 'unroutable', own.length - exchanges.length);

  const queueIds = new Set(queues.map(idOf));
  const bindings = broker.bindings.filter((binding) => {
    const { vhost, source, destination, to } = binding;
    const from = broker.exchanges.get(idOf({ vhost, name: source })) as Exchange;
    const id = idOf({ vhost, name: destination });
    const arrives = to === 'queue' ? queueIds.has(id) : canLoad(broker.exchanges.get(id) as Exchange);
    const isRoutable = arrives && canLoad(from);
    const hasHeaders = from.type === 'headers' && hasConditions(binding);
    if (!isRoutable) dropped.add('binding', 'unroutable');
    else if (hasHeaders) dropped.add('binding by headers', 'private');
    else dropped.add('argument of a binding', 'private', Object.keys(binding.arguments).length);
    return isRoutable && !hasHeaders;
  });
  dropped.add(
    'binding',
    'refused',
    definitions.bindings.filter(({ source }) => source).length - broker.bindings.length,
  );
  dropped.add('policy', 'refused', broker.hits.filter(({ id }) => id === 'policy-refused').length);
  dropped.add('mirroring of a policy', 'refused', broker.hits.filter(({ id }) => id === 'mirroring-refused').length);

  const written = new Map(definitions.exchanges.toReversed().map((each) => [idOf(each), each]));
  const used = [queues, exchanges, bindings, broker.policies].flatMap((list) => list.map(({ vhost }) => vhost));
  return {
    vhosts: [...new Set(['/', ...definitions.vhosts.map(({ name }) => name), ...used])].map((name) => {
      const stated = definitions.vhosts.find((each) => each.name === name)?.defaultQueueType;
      const type = queueType.safeParse(stated ?? settingOf(broker.conf, 'default_queue_type')).data;
      return { name, ...(type && { metadata: { default_queue_type: type } }) };
    }),
    ...policiesOf(audited, dropped),
    exchanges: exchanges.map((exchange) => {
      const { vhost, name, type, durable } = exchange;
      const { autoDelete = false, arguments: given = {} } = written.get(idOf(exchange)) ?? {};
      const args = without(given, (key) => key !== 'alternate-exchange' || typeof given[key] !== 'string');
      dropped.add('argument of an exchange', 'private', Object.keys(given).length - Object.keys(args).length);
      return { vhost, name, type, durable, auto_delete: autoDelete, internal: false, arguments: args };
    }),
    queues: queues.map(({ vhost, name, type, typeFrom, durable, autoDelete, arguments: given }) => {
      const args = harmless(given, 'x-', broker.version, dropped);
      const stated = typeFrom === 'default' ? {} : { 'x-queue-type': type };
      return { vhost, name, durable, auto_delete: autoDelete, arguments: { ...args, ...stated } };
    }),
    bindings: bindings.map(({ vhost, source, destination, to, routingKey }) => ({
      ...{ vhost, source, destination, destination_type: to, routing_key: routingKey, arguments: {} },
    })),
  };
}

/** Reads definitions and a rabbitmq.conf, told apart by their content, for a cluster of that version. */
export function readLike(
  files: readonly string[],
  cluster: { rabbitmq: string; nodes?: number | undefined; plugins?: readonly string[] | undefined },
): Like {
  const audited = auditDefinitions({ ...readFiles(files), rabbitmq: cluster.rabbitmq, nodes: cluster.nodes });
  const { nodes } = audited.broker;
  if (nodes > MAX_NODES)
    throw new UsageError(
      `rabbitmq.conf is for ${nodes} nodes, and the limit is ${MAX_NODES}: choose a number of nodes`,
    );
  const dropped = new Dropped();
  for (const [what, count] of audited.definitions.unread) dropped.add(what, 'private', count);
  const config = configOf(audited, dropped);
  const loaded = topologyOf(audited, cluster.plugins ?? [], dropped);
  for (const [kind, limit] of Object.entries(LIMITS)) {
    const { length } = loaded[kind as keyof Topology];
    if (length > limit)
      throw new UsageError(`the definitions have ${figure(length)} ${kind}: the limit is ${figure(limit)}`);
  }
  return { nodes, config, topology: loaded, dropped: dropped.list };
}

/** For a cluster that has formed: a quorum queue gets members only on the nodes that there are when it is declared. */
export async function importLike(cluster: Cluster, like: Like, signal: AbortSignal): Promise<void> {
  const endpoint = cluster.endpoint(cluster.nodes[0] as Node, 'management');
  const management = new Management(endpoint, signal);
  for (const kind of Object.keys(LIMITS) as (keyof Topology)[]) {
    const entries = like.topology[kind];
    for (let at = 0; at < entries.length; at += BATCH)
      await management.importDefinitions(JSON.stringify({ [kind]: entries.slice(at, at + BATCH) }));
  }
  const everything = { user: endpoint.username, configure: '.*', write: '.*', read: '.*' };
  const permissions = like.topology.vhosts.map(({ name }) => ({ vhost: name, ...everything }));
  await management.importDefinitions(JSON.stringify({ permissions }));
  const isEverywhere = async (): Promise<boolean> => {
    const seen = await settleAll(cluster.nodes.map((node) => topology(node, signal)));
    const sizes = new Set(seen.map(({ exchanges, bindings }) => `${exchanges.length} ${bindings.length}`));
    return sizes.size === 1 && seen.every(({ queues }) => queues.length >= like.topology.queues.length);
  };
  await waitFor(isEverywhere, { what: 'sign that every node has the definitions', ms: 60_000, signal });
}
