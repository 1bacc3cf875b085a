import { messageOf } from '../base/errors.js';
import { hidden, remember } from '../base/secrets/hide.js';
import { settleAll } from '../base/wait.js';
import type { HealthFinding } from '../check/health/findings.js';
import { leaderOf } from '../check/health/members.js';
import { presentHealth } from '../check/health/present.js';
import type { NotJudged } from '../check/result.js';
import type { Cluster } from '../cluster/cluster.js';
import { examine } from '../cluster/examine/examine.js';
import { LogReader } from '../cluster/examine/logs.js';
import type { Node } from '../cluster/node.js';
import { undisturbed } from '../cluster/pausing.js';
import { pollQueues, type QueueStatus } from '../cluster/queues.js';
import { ANSWER_MS, withTimeLimit } from '../cluster/within.js';
import type { ClusterState, Group } from '../history/cluster-state.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import { FAULTS, type Fault, type NodeState } from '../scenario/faults.js';
import { isCut } from './firewall.js';
import type { Injector } from './injector.js';

/** A look waits up to 1.5 s for a silent peer and 2.5 s for a busy member, and longer with many queues. */
const LOOK_MS = 10_000;

export interface QueueLeader {
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  /** The node that says it leads, or a classic queue's node. Null if no running node says so. */
  readonly leader: string | null;
  /** A quorum queue's Raft term, or 0. */
  readonly term: number;
  readonly members: readonly string[];
  /** Whether that node runs and reaches a majority of the queue's members. One that is cut off still calls itself leader. */
  readonly hasMajority: boolean;
}

export interface NodeStatus {
  readonly node: string;
  readonly state: NodeState;
  readonly faults: readonly Fault[];
  /** Its broker has booted, and answered in time. Otherwise the faults that live in the broker are not known. */
  readonly answers: boolean;
}

export interface QueueNow extends QueueLeader {
  /** Ready and unacked, as its leader counts them. Null for a stream, or if no leader answered. */
  readonly messages: number | null;
}

export interface ClusterStatus {
  readonly cluster: string;
  readonly nodes: readonly NodeStatus[];
  readonly queues: readonly QueueNow[];
  readonly health: readonly HealthFinding[];
  readonly notJudged: readonly NotJudged[];
  /** Everything was examined, nothing is broken, and no fault is in force. */
  readonly isWhole: boolean;
}

type IsApart = (a: string, b: string) => Promise<boolean>;

/** Asks once about each pair of nodes, however many queues they share. */
function cutsIn(cluster: Cluster): IsApart {
  const known = new Map<string, Promise<boolean>>();
  return (a, b) => {
    const [key, from, to] = [String([a, b].sort()), cluster.node(a), cluster.node(b)];
    const answer = known.get(key) ?? settleAll([isCut(from, to), isCut(to, from)]).then((ways) => ways.includes(true));
    known.set(key, answer);
    return answer;
  };
}

/** `inTerm` are the members that run and are in the leader's term, itself included. */
async function isMajority(leader: string, inTerm: readonly string[], size: number, isApart: IsApart): Promise<boolean> {
  const cuts = await settleAll(inTerm.map(async (member) => member !== leader && isApart(leader, member)));
  return inTerm.includes(leader) && cuts.filter((isOut) => !isOut).length > size / 2;
}

/** Each queue that a running node knows. Every node is asked about itself, so this needs no majority. */
export async function leadersOf(cluster: Cluster, signal: AbortSignal): Promise<QueueLeader[]> {
  const { queues } = await undisturbed(cluster, signal, () => pollQueues(cluster, signal));
  const isApart = cutsIn(cluster);
  const hasMajority = async ({ leader, members, views }: QueueStatus): Promise<boolean> => {
    const own = views.get(leader ?? '');
    if (leader === undefined || own === undefined) return false;
    if (own.type === 'stream' && own.home !== cluster.node(leader).hostname) return false;
    const inTerm = members.filter((member) => views.has(member) && views.get(member)?.raft?.term === own.raft?.term);
    return isMajority(leader, inTerm, members.length, isApart);
  };
  return settleAll(
    queues.map(async (queue) => {
      const { vhost, name, type, leader = null, term, members } = queue;
      return { vhost, name, type, leader, term, members, hasMajority: await hasMajority(queue) };
    }),
  );
}

/** The queues among the groups of a look. */
export function queuesAmong(groups: readonly Group[], isApart: IsApart): Promise<QueueNow[]> {
  const queueOf = async (group: Group, type: QueueType): Promise<QueueNow> => {
    const { vhost = '/', name = '', members, counts } = group;
    const leading = type === 'classic' ? members[0] : leaderOf(group);
    const voters = members.filter(({ vote }) => vote === undefined);
    const inTerm = voters.flatMap(({ node, role, term, isBusy }) =>
      role !== 'down' && (role !== 'unknown' || isBusy) && term === leading?.term ? node : [],
    );
    return {
      ...{ vhost, name, type, leader: leading?.node ?? null },
      term: type === 'quorum' ? Math.max(0, ...members.map(({ term = 0 }) => term)) : 0,
      members: members.map(({ node }) => node),
      hasMajority: leading !== undefined && (await isMajority(leading.node, inTerm, voters.length, isApart)),
      messages: leading && counts ? counts.ready + counts.unacked : null,
    };
  };
  return settleAll(
    groups.flatMap((group) =>
      group.kind === 'store' || group.kind === 'coordinator' ? [] : queueOf(group, group.kind),
    ),
  );
}

const readers = new WeakMap<Node, LogReader>();

function readerOf(node: Node): LogReader {
  const reader = readers.get(node) ?? new LogReader(node.machine);
  readers.set(node, reader);
  return reader;
}

/** Keeps the last look of a caller who looks again every few seconds, which mostly spares a second one under traffic. */
export interface LastLook {
  clusters?: readonly ClusterState[];
}

/** The cluster as it is now, whichever process made it so. */
export function statusOf(
  cluster: Cluster,
  injector: Injector,
  signal: AbortSignal,
  last: LastLook = {},
): Promise<ClusterStatus> {
  return undisturbed(cluster, signal, () => readStatus(cluster, injector, signal, last));
}

async function readStatus(
  cluster: Cluster,
  injector: Injector,
  signal: AbortSignal,
  last: LastLook,
): Promise<ClusterStatus> {
  await cluster.refresh();
  for (const secret of cluster.secrets) remember(secret);
  const unreadLogs: NotJudged[] = [];
  const logOf = (node: Node): ReturnType<LogReader['read']> =>
    readerOf(node)
      .read(signal, LOOK_MS)
      .catch((error: unknown) => {
        unreadLogs.push({ what: `The log of ${node.name}`, why: `it could not be read (${messageOf(error)})` });
        return [];
      });
  const reading = Promise.all(cluster.nodes.map(async (node) => [node.name, await logOf(node)] as const));
  const look = async (): Promise<ClusterState[]> => {
    const [states, logs] = [await examine(cluster, signal, LOOK_MS), new Map(await reading)];
    return states.map((state) => ({
      ...state,
      nodes: state.nodes.map((node) => ({ ...node, log: logs.get(node.name) ?? [] })),
    }));
  };
  const [faults, { clusters, ...found }] = await Promise.all([
    withTimeLimit(ANSWER_MS, signal, (soon) =>
      settleAll(cluster.nodes.map((node) => injector.faultsOn(node, undefined, { signal: soon }))),
    ),
    presentHealth(look, last.clusters),
  ]);
  last.clusters = clusters;
  const conditions = clusters.flatMap((state) => state.nodes);
  const nodes = cluster.nodes.map(({ name, state }, index) => ({
    node: name,
    state,
    faults: faults[index] ?? [],
    answers: conditions.some((each) => each.name === name && each.state === 'running'),
  }));
  const hasCut = faults.flat().some((fault) => FAULTS[fault].blocks === 'peers');
  const groups = clusters.flatMap((state) => state.groups);
  const health = found.health.map((each) => ({ ...each, log: each.log.map(hidden) }));
  const notJudged = [...found.notJudged, ...unreadLogs].map(({ what, why }) => ({ what, why: hidden(why) }));
  return {
    cluster: cluster.id,
    nodes,
    queues: await queuesAmong(groups, hasCut ? cutsIn(cluster) : async () => false),
    health,
    notJudged,
    isWhole: health.length + notJudged.length + faults.flat().length === 0,
  };
}
