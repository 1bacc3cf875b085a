import { UsageError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import type { Random } from '../base/random.js';
import { waitFor } from '../base/wait.js';
import type { QueueName } from '../rabbitmq/data-files.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import { BALANCER } from '../scenario/endpoint.js';
import { EVERY_STATE, type NodeState } from '../scenario/faults.js';
import { type Site, siteOf } from '../scenario/sites.js';
import type { Target } from '../scenario/values.js';
import type { Cluster } from './cluster.js';
import type { Node } from './node.js';
import type { QueueStatus } from './queues.js';

const ELECTION_MS = 15_000;

/** What the words of a target mean. */
export interface TargetScope {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  /** The queues that a target calls so, as they are now. One that no node knows is undefined. */
  findQueues(key: string): Promise<readonly (QueueStatus | undefined)[]>;
  /** What the broker calls that queue. It needs no running node if the vhost is known. */
  nameOf(key: string): Promise<QueueName>;
  readonly judgedQueues?: readonly QueueName[];
  /** The node that the service of that name is connected to. */
  nodeOf?(service: string): string | undefined;
  /** Picks the follower, and what to damage. */
  readonly choose: Random;
  /** A scenario has its own, whichever cluster it runs on. */
  readonly zones: ClusterSettings['zones'];
  /** What `as` has named. */
  readonly namedNodes: ReadonlyMap<string, readonly string[]>;
}

/** The target is well formed, and there is no such node or queue now. */
export class NoSuchTarget extends UsageError {
  override name = 'NoSuchTarget';
}

/**
 * The nodes that a target means right now, a list's in its own order. `all`, `down`, `zone` and `except` take those that
 * are in one of `states`. A node that is named, and in another state, is an error, as is a target that matches nothing.
 */
export async function resolve(scope: TargetScope, target: Target, states: readonly NodeState[]): Promise<Node[]> {
  const { cluster } = scope;
  const fitting = cluster.nodes.filter(({ state }) => states.includes(state));
  const fittingAmong = (isMeant: (node: Node) => boolean): string[] => fitting.filter(isMeant).map(({ name }) => name);
  const expand = (word: string): readonly string[] => {
    if (word === 'all') return fittingAmong(() => true);
    if (word === 'down') return fittingAmong(({ state }) => state !== 'running');
    return scope.namedNodes.get(word) ?? [word];
  };
  let names: readonly string[];
  if (Array.isArray(target)) names = target.flatMap(expand);
  else if ('site' in target) names = fittingAmong(({ name }) => siteOf(cluster.plan.settings, name) === target.site);
  else if ('zone' in target) {
    const inZones = target.zone.flatMap((zone) => scope.zones?.[zone] ?? []);
    names = fittingAmong(({ name }) => inZones.includes(name));
  } else if ('nodeOf' in target) {
    const node = scope.nodeOf?.(target.nodeOf);
    if (node === undefined)
      throw new NoSuchTarget(`no service called ${target.nodeOf} has had a connection to a running node`);
    names = [node];
  } else if ('except' in target) {
    const spared = await resolve(scope, target.except, EVERY_STATE);
    names = fittingAmong((node) => !spared.includes(node));
  } else names = (await byRole(scope, target)).sort();
  const nodes = [...new Set(names)].map((name) => cluster.node(name));
  const unfit = nodes.find((node) => !fitting.includes(node));
  if (unfit)
    throw new NoSuchTarget(`${unfit.name} is ${unfit.state}, and this needs a node that is ${listed(states, 'or')}`);
  if (nodes.length === 0) throw new NoSuchTarget(`the target matches no node that is ${listed(states, 'or')}`);
  return nodes;
}

/** Leadership is read afresh each time: it can move with no fault at all. */
async function byRole(scope: TargetScope, target: { leader: string } | { follower: string }): Promise<string[]> {
  const key = 'leader' in target ? target.leader : target.follower;
  const find = async (): Promise<string[] | undefined> => {
    const queues = await scope.findQueues(key);
    const leaders = queues.flatMap((queue) => queue?.leader ?? []);
    const isLed = leaders.length === queues.length;
    if ('leader' in target) return isLed ? leaders : undefined;
    const members = queues[0]?.members ?? [];
    const live = scope.cluster.running.map(({ name }) => name).filter((name) => members.includes(name));
    // While a majority runs and none leads, an election is under way, and any of them may be about to win it.
    if (!isLed && live.length > members.length / 2) return undefined;
    const followers = live.filter((name) => !leaders.includes(name));
    return followers.length === 0 ? [] : [followers[scope.choose(0, followers.length - 1)] as string];
  };
  return waitFor(find, { what: `leader of ${key}`, ms: ELECTION_MS, every: 200, signal: scope.signal });
}

/** Whether a client's `via` names the cluster's balancer. */
export function isBalancer({ plan }: Cluster, via: Target | undefined): boolean {
  return plan.settings.balancer !== undefined && Array.isArray(via) && via[0] === BALANCER;
}

export async function anyRunning(scope: TargetScope, site: Site = 'first'): Promise<Node> {
  const nodes = await resolve(scope, { site }, ['running']);
  return nodes.find(({ isReady }) => isReady) ?? (nodes[0] as Node);
}
