// The nodes form one cluster, and agree on what is in it.
import { listed } from '../../base/formatting.js';
import type { ClusterState, NodeCondition } from '../../history/cluster-state.js';
import { PARTITION } from '../../rabbitmq/broker-log.js';
import { type Diagnosis, inVhost, linesAbout, nodeIn, PATIENCE_MS, placeOf, titleOf } from './diagnosis.js';
import { isElected, leaderOf } from './members.js';
import { reconnect, rejoin, removeLeftover, replaceMember, restartNode } from './repairs.js';

const TWO_SIDES =
  'Clients of each side see other queues and messages, and what one side takes may be lost when they are joined.';

/** Why these two running nodes are not in one cluster, by the account of the first. */
function riftBetween(node: NodeCondition, other: NodeCondition): 'members' | 'partition' | 'sight' | undefined {
  // A node that cannot read its metadata store lists no members at all.
  if (node === other || node.members?.length === 0) return undefined;
  if (node.members?.includes(other.name) === false) return 'members';
  if (node.partitionedFrom?.includes(other.name)) return 'partition';
  return node.sees?.includes(other.name) === false ? 'sight' : undefined;
}

/** One finding for each node that is apart from the largest side. */
export function diagnoseSplit(state: ClusterState): Diagnosis[] {
  const running = state.nodes.filter(({ state }) => state === 'running');
  const riftsOf = (node: NodeCondition, among: readonly NodeCondition[]): string[] =>
    among.flatMap((other) => [riftBetween(node, other) ?? [], riftBetween(other, node) ?? []].flat());
  const main: NodeCondition[] = [];
  const ranked = running.toSorted(
    (a, b) =>
      riftsOf(a, running).length - riftsOf(b, running).length || (b.members?.length ?? 0) - (a.members?.length ?? 0),
  );
  for (const node of ranked) if (riftsOf(node, main).length === 0) main.push(node);
  return ranked
    .filter((node) => !main.includes(node))
    .map((node): Diagnosis => {
      const rifts = riftsOf(node, main);
      const others = listed(
        main
          .filter((other) => riftsOf(node, [other]).length > 0)
          .map(({ name }) => name)
          .sort(),
      );
      const [what, repair] = rifts.includes('members')
        ? [`${node.name} is not in the cluster of ${others}`, rejoin(state, node, main[0] as NodeCondition)]
        : rifts.includes('partition')
          ? [`${node.name} is partitioned from ${others}, and Mnesia has not joined the sides`, restartNode(node)]
          : [`${node.name} is cut off from ${others}`, reconnect([node])];
      const isCut = rifts.every((rift) => rift === 'sight');
      return {
        ...{ id: 'split-cluster', node: node.name, queue: null, vhost: null, what, repair },
        cost: isCut
          ? 'Its clients are not served by queues whose leader it cannot reach, and the others have one node less to lose.'
          : TWO_SIDES,
        log: linesAbout([node, ...main], PARTITION),
        patienceMs: PATIENCE_MS[isCut ? 'long' : 'usual'],
      };
    });
}

/** These follow from a split, so they are of use only in a cluster that has none. */
export function diagnoseDisagreements(state: ClusterState): Diagnosis[] {
  const memberships = state.groups.flatMap((group): Diagnosis[] => {
    if (!group.lists) return [];
    const told = group.lists.map(
      ({ by, members }) =>
        `${listed(by)} ${by.length === 1 ? 'has' : 'have'} the list ${members.join(', ') || 'with none'}`,
    );
    const disputed = group.members.filter(({ node }) => group.lists?.some(({ members }) => !members.includes(node)));
    // Replacing a member deletes its log, so those that agree with the leader stay. Mnesia has none, so there the most do.
    const [commonest] = group.lists.toSorted((a, b) => b.by.length - a.by.length);
    const leader = (isElected(group) ? leaderOf(group)?.node : commonest?.by[0]) ?? '';
    const dissenters = group.lists.flatMap(({ by }) => (by.includes(leader) ? [] : by));
    const replaced = new Set(dissenters.length > 0 ? dissenters : disputed.map(({ node }) => node));
    replaced.delete(leader);
    return [
      {
        id: 'membership-differs',
        node: disputed.length === 1 ? (disputed[0]?.node ?? null) : null,
        ...placeOf(group),
        what: `the lists of the members of ${titleOf(group)} differ: ${told.join('; ')}`,
        cost: 'It may have fewer votes than it seems to, and lose its majority at the next fault.',
        repair: leader
          ? [...replaced].flatMap((node) => replaceMember(group, nodeIn(state, node)))
          : ['# Give it a leader first, and examine the cluster again.'],
        log: linesAbout(state.nodes, group.name, group.process),
        patienceMs: PATIENCE_MS.usual,
        progress: JSON.stringify(group.lists),
      },
    ];
  });
  const topology = state.disputes.map(({ what, vhost, queue, listedBy, missingOn }): Diagnosis => {
    const fewer = listedBy.length < missingOn.length ? listedBy : missingOn;
    return {
      ...{ id: 'topology-differs', node: fewer[0] ?? null, queue: queue ?? null, vhost, subject: what },
      what: `${inVhost(what, vhost)} is known to ${listed(listedBy)}, and not to ${listed(missingOn)}`,
      cost: 'Where a message goes depends on the node that takes it, and one that goes nowhere is still confirmed.',
      repair: fewer.flatMap((node) => restartNode(nodeIn(state, node))),
      log: [],
      patienceMs: PATIENCE_MS.long,
    };
  });
  const leftovers = state.leftovers.map((leftover): Diagnosis => {
    const { process, queue } = leftover;
    const node = nodeIn(state, leftover.node);
    // Ra's name for a queue is that of its vhost and its own, with "/" written as %2F.
    const name = queue?.name ?? (process.startsWith('%2F_') ? process.slice('%2F_'.length) : null);
    const whose = queue
      ? `${inVhost(queue.name, queue.vhost)}, from which it was removed`
      : `${name ?? process}, which was deleted`;
    return {
      ...{
        id: 'member-left-over',
        node: node.name,
        queue: name,
        vhost: queue?.vhost ?? (name === null ? null : '/'),
        subject: process,
      },
      what: `${node.name} still keeps its member of ${whose}`,
      cost: 'Its files take disk, and a later member of that name on this node can start from their old messages.',
      repair: removeLeftover(leftover, node),
      log: linesAbout([node], process),
      patienceMs: PATIENCE_MS.usual,
    };
  });
  return [...memberships, ...topology, ...leftovers];
}
