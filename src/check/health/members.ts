// Each group has one leader, and each of its members runs, catches up and is known to all.
import { counted, figure, listed } from '../../base/formatting.js';
import type { ClusterState, Group, Member } from '../../history/cluster-state.js';
import { positionOf } from '../../rabbitmq/raft.js';
import { type Diagnosis, linesAbout, nodeIn, PATIENCE_MS, placeOf, titleOf } from './diagnosis.js';
import { bringBack, forceLeader, mendDisk, recoverFrom, replaceMember, restartNode, startNodes } from './repairs.js';

/** Raft's states in which a member takes part. In any other it is reading its log or taking a snapshot. */
const AT_WORK = ['leader', 'follower', 'candidate', 'pre_vote', 'await_condition', 'mnesia'];

function runs({ role }: Member): boolean {
  return role !== 'down' && role !== 'unknown';
}

function isBusy(member: Member): boolean {
  return member.isBusy === true || (runs(member) && !AT_WORK.includes(member.role));
}

function votersOf({ members }: Group): Member[] {
  return members.filter(({ vote }) => vote === undefined);
}

function hasMajority(group: Group, counts: (member: Member) => boolean): boolean {
  const voters = votersOf(group);
  return voters.filter(counts).length > voters.length / 2;
}

/** Mnesia has no leader, and a classic queue is its one member. */
export function isElected({ kind, members }: Group): boolean {
  return kind !== 'classic' && !members.some(({ role }) => role === 'mnesia');
}

/** One that is cut off goes on calling itself so, in an old term. */
export function leaderOf({ members }: Group): Member | undefined {
  const term = Math.max(...members.map((member) => member.term ?? 0));
  return members.find((member) => member.role === 'leader' && (member.term ?? term) === term);
}

/** Too many of its members were destroyed for it ever to have a leader again. */
export function isHopeless(state: ClusterState, group: Group): boolean {
  return isElected(group) && !hasMajority(group, ({ node }) => nodeIn(state, node).state !== 'gone');
}

function withoutIt({ kind }: Group): string {
  if (kind === 'store') return 'nothing can be declared, bound or deleted';
  if (kind === 'coordinator') return 'no stream can be declared or get a new leader';
  return kind === 'stream' ? 'it confirms nothing' : 'it confirms and delivers nothing';
}

/** What is left to lose, with only the members that `counts`. */
function costOf(group: Group, counts: (member: Member) => boolean): string {
  if (group.kind === 'classic') return 'It takes and delivers no message until it runs again.';
  const voters = votersOf(group);
  const left = voters.filter(counts).length;
  const unseen = voters.filter((member) => member.role === 'unknown' && !member.isBusy && !counts(member)).length;
  const has = `That leaves ${left} of ${counted(voters.length, 'member')}`;
  if (unseen > 0) return `${has}, and ${figure(unseen)} that could not be examined.`;
  if (!isElected(group)) return `${has} to serve clients.`;
  const spare = left - Math.floor(voters.length / 2);
  if (spare <= 0) return `${has}, so ${withoutIt(group)}.`;
  return `${has}, so if ${spare === 1 ? 'one more fails' : `${spare} more fail`}, ${withoutIt(group)}.`;
}

function logOf(state: ClusterState, { name, process }: Group, members: readonly Member[]): string[] {
  return linesAbout(
    members.map(({ node }) => nodeIn(state, node)),
    name,
    process,
  );
}

function noLeader(state: ClusterState, group: Group): Diagnosis[] {
  const { members } = group;
  const hasQuorum = hasMajority(group, ({ role }) => role !== 'down');
  const mayHaveLeader = leaderOf(group) !== undefined || members.some(({ role }) => role === 'unknown');
  if (!isElected(group) || (hasQuorum && mayHaveLeader)) return [];
  const down = members.filter(({ role }) => role === 'down');
  const absent = down.map(({ node }) => nodeIn(state, node)).filter((node) => node.state !== 'running');
  const [best, ...others] = members
    .filter(({ node }) => nodeIn(state, node).state === 'running')
    .sort((a, b) => Number(runs(b)) - Number(runs(a)) || (b.applied ?? 0) - (a.applied ?? 0))
    .map(({ node }) => nodeIn(state, node));
  const repair = (): string[] => {
    if (!best) return ['# No node that runs has its data.', ...startNodes(absent)];
    const couldElect = hasMajority(group, ({ node }) => nodeIn(state, node).state === 'running');
    return couldElect ? forceLeader(group, best, others) : recoverFrom(state, group, best);
  };
  const roles = members.map(
    ({ node, role, term }) => `${node} is ${role}${term === undefined ? '' : ` in term ${term}`}`,
  );
  const why = hasQuorum
    ? `: ${listed(roles)}`
    : ` with a majority, because no member runs on ${listed(
        down.map(({ node }) => node),
        'or',
      )}`;
  const isIdle = group.kind === 'quorum' && members.every(({ role }) => role === 'follower' || role === 'down');
  return [
    {
      id: 'no-leader',
      node: null,
      ...placeOf(group),
      what: `${titleOf(group)} has no leader${why}`,
      cost: `Until it has one, ${withoutIt(group)}.`,
      repair: repair(),
      log: logOf(state, group, members),
      patienceMs: PATIENCE_MS[members.some(isBusy) ? 'busy' : isIdle ? 'short' : 'usual'],
      // A higher term is no progress: a candidate that never wins raises it for ever.
      progress: String(members.map(({ applied }) => applied)),
    },
  ];
}

function memberDown(state: ClusterState, group: Group, member: Member): Diagnosis[] {
  const isStuck = isBusy(member);
  if (member.role !== 'down' && !isStuck) return [];
  const node = nodeIn(state, member.node);
  // A stream's replica that crashes at each start looks busy half of the time, and a restart does not mend it.
  const mayRestart = isStuck && group.kind !== 'stream';
  const who = `${group.kind === 'classic' ? 'the classic queue' : 'the member of'} ${titleOf(group)} on ${node.name}`;
  const how = member.isBusy ? 'does not answer' : `stays in the state ${member.role}`;
  const why =
    node.state === 'running' ? ', though its node does' : `, because ${node.name} ${node.reason ?? 'is down'}`;
  return [
    {
      id: 'member-down',
      node: node.name,
      ...placeOf(group),
      what: `${who} ${isStuck ? how : `does not run${why}`}`,
      // Its node runs, so nobody takes over from a leader that hangs.
      cost:
        isElected(group) && member === leaderOf(group)
          ? `It is the leader, so until it answers, ${withoutIt(group)}.`
          : costOf(group, (each) => runs(each) && !isBusy(each)),
      repair:
        node.state !== 'running' ? bringBack(state, node) : mayRestart ? restartNode(node) : replaceMember(group, node),
      log: logOf(state, group, [member]),
      patienceMs:
        PATIENCE_MS[
          isStuck && member.role !== 'follower' && member.role !== 'leader' ? 'busy' : isStuck ? 'long' : 'usual'
        ],
      progress: String(member.applied),
      isDeliberate: node.state === 'gone',
    },
  ];
}

/** RabbitMQ's listings do not say where a queue lives that no node serves. */
function unserved(state: ClusterState, group: Group): Diagnosis {
  const { nodes } = state;
  const down = nodes.filter((node) => node.state === 'down');
  return {
    ...{ id: 'member-down', node: null, ...placeOf(group) },
    what: `the queue ${titleOf(group)} runs on no node`,
    cost: costOf(group, runs),
    repair:
      down.length > 0
        ? down.flatMap((node) => bringBack(state, node))
        : ['# Restart the node whose log names it, or one after another until it runs:', ...nodes.flatMap(restartNode)],
    log: linesAbout(nodes, group.name),
    patienceMs: PATIENCE_MS.usual,
  };
}

/** Why a member that runs does not follow this leader, if it does not. */
function lagOf(group: Group, member: Member, leader: Member, goal: number | undefined): string | undefined {
  const { role, term, applied, committed = Number.POSITIVE_INFINITY, vote } = member;
  if (role === 'leader') return `still takes itself for the leader, in term ${term}`;
  if (role === 'pre_vote' || role === 'candidate')
    return `does not follow its leader on ${leader.node}, and keeps calling elections`;
  const unit = group.kind === 'stream' ? 'offset' : 'entry';
  if (applied !== undefined && goal !== undefined && positionOf({ ...member, applied, committed }) < goal)
    return `stays at ${unit} ${figure(applied)}, and its leader on ${leader.node} is at ${figure(leader.last ?? leader.committed ?? goal)}`;
  if (term !== undefined && leader.term !== undefined && term < leader.term)
    return `stays in term ${term}, and its leader on ${leader.node} is in term ${leader.term}`;
  return vote === 'promotable' ? 'has not been given its vote' : undefined;
}

/** A member applies entries before they are on its disk, so one whose disk hangs can look level. */
function unwritten({ written, last = 0 }: Member, goal = 0): string | undefined {
  if (written === undefined || written >= goal || last < goal) return undefined;
  return `has taken ${figure(last)} entries, and written only ${figure(written)} to its disk`;
}

function behind(
  state: ClusterState,
  group: Group,
  member: Member,
  lag: string,
  repair: string[],
): Omit<Diagnosis, 'cost'> {
  return {
    id: 'member-behind',
    node: member.node,
    ...placeOf(group),
    what: `the member of ${titleOf(group)} on ${member.node} ${lag}`,
    repair,
    log: logOf(state, group, [member]),
    patienceMs: PATIENCE_MS.long,
    progress: String(Math.min(member.applied ?? 0, member.written ?? Number.POSITIVE_INFINITY)),
  };
}

function membersBehind(state: ClusterState, group: Group, goal: number | undefined): Diagnosis[] {
  const leader = leaderOf(group);
  if (!leader) return [];
  const found = group.members
    .filter((member) => runs(member) && !isBusy(member))
    .flatMap((member) => {
      const [node, stall] = [nodeIn(state, member.node), unwritten(member, goal)];
      if (stall) return behind(state, group, member, stall, mendDisk(node));
      const lag = member !== leader && lagOf(group, member, leader, goal);
      return lag ? behind(state, group, member, lag, replaceMember(group, node)) : [];
    });
  const { applied = Number.POSITIVE_INFINITY } = leader;
  const cost = costOf(group, (each) => runs(each) && !isBusy(each) && !found.some(({ node }) => node === each.node));
  if (found.length > 0 || isBusy(leader) || applied >= (goal ?? 0)) return found.map((each) => ({ ...each, cost }));
  const lag = `leads it, and gets no further than entry ${figure(applied)} of ${figure(goal ?? 0)}`;
  const stalled = behind(state, group, leader, lag, restartNode(nodeIn(state, leader.node)));
  return [{ ...stalled, cost: `Until it does, ${withoutIt(group)}.` }];
}

/** A stream's counters show how far a silent replica is behind, which says more than its silence. */
function withLagFirst(group: Group, goal: number | undefined): Group {
  if (group.kind !== 'stream' || goal === undefined) return group;
  const lags = ({ role, applied = goal }: Member): boolean => role === 'follower' && applied < goal;
  return { ...group, members: group.members.map((each) => (lags(each) ? { ...each, isBusy: false } : each)) };
}

/** `goal` is where the leader's log ended when it was first asked, so that a member can reach it under traffic. */
export function diagnoseMembers(state: ClusterState, seen: Group, goal: number | undefined): Diagnosis[] {
  const group = withLagFirst(seen, goal);
  if (group.members.length === 0) return [unserved(state, group)];
  const leaderless = noLeader(state, group);
  const down = group.members.flatMap((member) => memberDown(state, group, member));
  if (leaderless.length > 0) {
    // Replacing a member takes a leader.
    const [{ repair }] = leaderless as [Diagnosis];
    return [...leaderless, ...down.map((each) => ({ ...each, repair }))];
  }
  return [...down, ...membersBehind(state, group, goal)];
}
