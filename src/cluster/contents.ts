// All that deleting every vhost would take from a cluster.
import { createHash } from 'node:crypto';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { settleAll } from '../base/wait.js';
import { connectionName } from '../clients/driver.js';
import type { Cluster } from './cluster.js';
import { evaluate } from './evaluate.js';
import { Management } from './management.js';
import type { Node } from './node.js';
import { connectionNames, depths, queueViews } from './probes.js';

const PATIENCE_MS = 20_000;

/** By their keys in an export of definitions. Users and global parameters are in no vhost. */
const KINDS = {
  vhosts: 'vhost',
  queues: 'queue',
  exchanges: 'exchange',
  bindings: 'binding',
  policies: 'policy',
  parameters: 'parameter',
  permissions: 'permission',
  topic_permissions: 'permission',
} as const;

export interface Item {
  readonly kind: (typeof KINDS)[keyof typeof KINDS] | 'messages' | 'connection';
  /** A binding and messages have that of their queue, and a permission that of its user. */
  readonly name: string;
  /** Differs once anything about it has changed. */
  readonly digest: string;
}

interface Defined {
  readonly name?: string;
  readonly destination?: string;
  readonly user?: string;
}

/** Two nodes may list one thing's keys in different orders. */
function itemOf(kind: Item['kind'], name: string, facts: unknown): Item {
  const text = JSON.stringify([kind, name, facts], (_, value: unknown) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
  return { kind, name, digest: createHash('sha256').update(text).digest('hex') };
}

/** What a new cluster has is left out: the vhost "/", the lab's own rights, and the broker's own exchanges. */
function definedIn(exported: Partial<Record<string, Defined[]>>, labUser: string): Item[] {
  return Object.entries(KINDS).flatMap(([key, kind]) =>
    (exported[key] ?? [])
      .filter(({ name, user }) => !(key === 'vhosts' && name === '/') && !(key === 'permissions' && user === labUser))
      .filter(({ name }) => !(key === 'exchanges' && name?.startsWith('amq.')))
      .map((each) => itemOf(kind, each.name ?? each.destination ?? each.user ?? '', each)),
  );
}

/** Over all protocols. `published` changes with each message that the node takes, and when it restarts. */
function traffic(node: Node, signal: AbortSignal): Promise<{ connections: number; published: number[] }> {
  const expression = `
    #{connections => length(lists:usort(rabbit_networking:local_connections() ++ rabbit_networking:local_non_amqp_connections())),
      published => [erlang:phash2({erlang:system_info(creation), whereis(rabbit_sup)}),
        lists:sum([maps:get(messages_received_total, Values, 0) || Values <- maps:values(rabbit_global_counters:overview())])]}`;
  return evaluate(node, expression, signal);
}

/** Every node is asked, since those of a split cluster hold different things. It throws unless all of them answer. */
export async function contentsOf(cluster: Cluster, signal: AbortSignal): Promise<Item[]> {
  const away = cluster.nodes.find(({ state }) => state !== 'running');
  if (away) throw new EnvironmentError(`${away.name} is ${away.state}`);
  const ask = async (node: Node, each: AbortSignal) => {
    const endpoint = cluster.endpoint(node, 'management');
    const asked = [
      new Management(endpoint, each).exportDefinitions(),
      queueViews(node, each),
      depths(node, each),
      connectionNames(node, each),
      traffic(node, each),
    ] as const;
    await settleAll<unknown>([...asked]);
    const [exported, queues, counts, names, { connections, published }] = await Promise.all(asked);
    // Those of a run that was cut off may linger.
    const others = connections - names.filter((name) => name.startsWith(connectionName(''))).length;
    const clients = Array.from({ length: others }, (_, index) => itemOf('connection', node.name, index));
    return { items: [...definedIn(JSON.parse(exported), endpoint.username), ...clients], queues, counts, published };
  };
  const { answers, silent } = await cluster.askAll(ask, signal, PATIENCE_MS);
  const [mute] = silent;
  if (mute) throw new EnvironmentError(`${mute[0].name}: ${messageOf(mute[1])}`);

  const all = [...answers.values()];
  const idOf = ({ vhost, name }: { vhost: string; name: string }): string => JSON.stringify([vhost, name]);
  const counts = all.flatMap((each) => each.counts);
  const filled = new Set(counts.filter(({ messages }) => messages !== 0).map(idOf));
  const empty = new Set(counts.map(idOf).filter((id) => !filled.has(id)));
  const published = all.map((each) => each.published);
  // A queue that could not be counted, as a stream cannot, may hold messages.
  const messages = all
    .flatMap(({ queues }) => queues)
    .filter((queue) => !empty.has(idOf(queue)))
    .map(({ vhost, name }) => itemOf('messages', name, [vhost, published]));
  const items = [...all.flatMap((each) => each.items), ...messages];
  return [...new Map(items.map((item) => [item.digest, item])).values()];
}
