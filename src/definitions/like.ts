// What `--like` takes from a team's own files. It is built from the audit's model, which holds no user and no URI.

import { UsageError } from '../base/errors.js';
import type { FieldTable } from '../base/field-table.js';
import { counted, figure, listed } from '../base/formatting.js';
import { seriesNameOf } from '../rabbitmq/changes.js';
import { idOf } from '../rabbitmq/resources.js';
import { type Exchange, hasConditions } from '../rabbitmq/routing.js';
import { NEWEST_SERIES } from '../rabbitmq/versions.js';
import { MAX_NODES } from '../scenario/values.js';
import { type Audited, auditDefinitions } from './audit.js';
import { configOf } from './config.js';
import { type Drop, Dropped } from './dropped.js';
import { lacksVersion, refuseUnread, unreadForRun } from './exact.js';
import { ROUTING_PLUGINS } from './model/plugins.js';
import { without } from './model/policies.js';
import type { ResolvedQueue } from './model/queue.js';
import { typeNamed } from './model/queue.js';
import { settingOf } from './model/settings.js';
import { type ClusterFiles, readClusterFiles } from './read/cluster-files.js';
import type { WrittenPolicy } from './read/definitions.js';
import { asDefinitions, type BrokerTopology, type DefinitionLists } from './topology/definitions.js';
import { dropIfPrivate, isLoadable, withCountedMirrors } from './topology/loadable.js';

/** In the order in which a broker must get them. */
const LIMITS = { vhosts: 50, policies: 2000, parameters: 2000, exchanges: 10_000, queues: 1000, bindings: 50_000 };
export const LIKE_KINDS = Object.keys(LIMITS) as (keyof typeof LIMITS)[];

export const LIKE_ADVICE =
  'A cluster without this would not be like yours. "like" takes no waiver: give it only files that can be read whole, such as an export, a rabbitmq.conf, or what your tool renders.';

/** What the audit makes of a queue, with only the arguments that the lab loads and only the name of its policy. */
export type LikeQueue = Omit<ResolvedQueue, 'policy' | 'operatorPolicy'> & { readonly policy: string | undefined };

export interface Like {
  /** The version that a deployment's file names, if there is one. */
  readonly stated: string | undefined;
  /** The number that was asked for, or else the one that the files imply, or else 3. */
  readonly nodes: number;
  readonly config: Readonly<Record<string, string>>;
  /** The plugins that were asked for, and those of the files that add a type of exchange. Others could connect out. */
  readonly plugins: string[];
  readonly topology: DefinitionLists;
  readonly queues: readonly LikeQueue[];
  /** What was left out, by kind and count. */
  readonly dropped: readonly Drop[];
  /** Where the cluster is not what the files describe, in ways that can change a verdict. */
  readonly differences: readonly string[];
}

function loadablePolicies({ broker }: Audited, dropped: Dropped): WrittenPolicy[] {
  return broker.policies.flatMap((policy) => {
    const kept = without(policy.definition, (key) =>
      dropIfPrivate('policy', [key, policy.definition[key]], broker.version, dropped),
    );
    return Object.keys(kept).length > 0 ? { ...policy, definition: withCountedMirrors(kept) } : [];
  });
}

/** The team's services will declare their queues and exchanges again, so each keeps all that the broker compares. */
function topologyOf(
  audited: Audited,
  queues: readonly ResolvedQueue[],
  plugins: readonly string[],
  dropped: Dropped,
): BrokerTopology {
  const { broker, definitions } = audited;
  dropped.add('queue', 'refused', broker.queues.size - queues.length);

  const canLoad = (exchange: Exchange): boolean =>
    isLoadable(exchange) || plugins.includes(ROUTING_PLUGINS.get(exchange.type) ?? '');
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
      return { name, defaultQueueType: typeNamed(stated ?? settingOf(broker.conf, 'default_queue_type')) };
    }),
    policies: loadablePolicies(audited, dropped),
    exchanges: exchanges.map((exchange) => {
      const { vhost, name, type, durable } = exchange;
      const { autoDelete = false, isInternal, arguments: given = {} } = written.get(idOf(exchange)) ?? {};
      const args = without(given, (key) => key !== 'alternate-exchange' || typeof given[key] !== 'string');
      dropped.add('argument of an exchange', 'private', Object.keys(given).length - Object.keys(args).length);
      return { vhost, name, type, durable, autoDelete, ...(isInternal && { isInternal }), arguments: args };
    }),
    queues: queues.map(({ vhost, name, type, typeFrom, durable, autoDelete, arguments: given }) => {
      const args = without(given, (key) => dropIfPrivate('argument', [key, given[key]], broker.version, dropped));
      const stated = typeFrom === 'default' ? {} : { 'x-queue-type': type };
      return { vhost, name, durable, autoDelete, arguments: { ...args, ...stated } };
    }),
    bindings: bindings.map((binding) => ({ ...binding, arguments: {} })),
  };
}

function differencesOf({ stated, reading, definitions }: ClusterFiles, { broker }: Audited): string[] {
  const { nodes, version, hits, queues } = broker;
  const theirs = stated.rabbitmq ?? definitions.exportedFrom;
  const count = (wanted: string): number => hits.filter(({ id }) => id === wanted).length;
  const refused = [
    [[...queues.values()].filter(({ refusal }) => refusal !== undefined).length, 'queue', 'queues'],
    [count('policy-refused'), 'policy', 'policies'],
    [count('mirroring-refused'), "policy's mirroring", "policies' mirroring"],
  ] as const;
  const lacks = refused.flatMap(([many, one, several]) => (many > 0 ? counted(many, one, several) : []));
  return [
    stated.nodes !== undefined &&
      stated.nodes !== nodes &&
      `Your files are for ${counted(stated.nodes, 'node')}, and this cluster has ${nodes}`,
    theirs !== undefined &&
      seriesNameOf(theirs) !== seriesNameOf(version) &&
      `Your files are for RabbitMQ ${theirs}, and this cluster runs ${version}`,
    lacks.length > 0 &&
      `Of your files, RabbitMQ ${version} refuses ${listed(lacks)}: the cluster goes without, and "audit" says more`,
    reading.deployment?.volatile !== undefined &&
      'Your brokers start empty in a new container, and those of this cluster keep their data',
  ].filter((each) => each !== false);
}

/** Reads a team's files for a cluster of that version, or else of the one that they name, or else of the default. */
export function readLike(
  files: readonly string[],
  cluster: {
    pick?: string | undefined;
    rabbitmq?: string | undefined;
    nodes?: number | undefined;
    plugins?: readonly string[] | undefined;
    config?: object | undefined;
  },
): Like {
  const given = readClusterFiles(files, cluster.pick);
  const rabbitmq = cluster.rabbitmq ?? (lacksVersion(given) ? undefined : (given.stated.rabbitmq ?? NEWEST_SERIES));
  // Whoever chooses the number of nodes asks for a cluster of that many, which the lab joins itself.
  const { deployment } = given.reading;
  const joined = deployment && cluster.nodes !== undefined ? { ...deployment, doubtOfJoining: undefined } : deployment;
  const reading = { ...given.reading, deployment: joined };
  const audited = auditDefinitions({ ...given, reading, rabbitmq, nodes: cluster.nodes });
  refuseUnread(unreadForRun(audited, cluster.config), LIKE_ADVICE);
  const { nodes } = audited.broker;
  if (nodes > MAX_NODES)
    throw new UsageError(`the files are for ${nodes} nodes, and the limit is ${MAX_NODES}: choose a number of nodes`);
  const dropped = new Dropped();
  for (const [what, count] of audited.definitions.unread) dropped.add(what, 'private', count);
  const config = configOf(audited, dropped);
  const routing = [...ROUTING_PLUGINS.values()].filter((plugin) => given.plugins?.includes(plugin));
  const plugins = [...new Set([...(cluster.plugins ?? []), ...routing])];
  const queues = [...audited.broker.queues.values()].filter(({ refusal }) => refusal === undefined);
  const loaded = asDefinitions(topologyOf(audited, queues, plugins, dropped));
  for (const [kind, limit] of Object.entries(LIMITS)) {
    const { length } = loaded[kind as keyof DefinitionLists];
    if (length > limit)
      throw new UsageError(`the definitions have ${figure(length)} ${kind}: the limit is ${figure(limit)}`);
  }
  return {
    ...{ stated: given.stated.rabbitmq, nodes, config, plugins, topology: loaded, dropped: dropped.list },
    differences: differencesOf(given, audited),
    queues: queues.map(({ policy, operatorPolicy: _, ...queue }, index) => ({
      ...queue,
      arguments: loaded.queues[index]?.arguments as FieldTable,
      policy: policy.policy?.name,
    })),
  };
}
