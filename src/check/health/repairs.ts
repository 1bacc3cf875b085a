// The commands that mend each finding. They can be run on any node that serves. A line that begins with # is for the
// reader, and one that begins with "# Only if" starts a last resort. The suite `recovery` runs them on real brokers.
import { commandLine, counted, listed } from '../../base/formatting.js';
import type { ClusterState, Group, Leftover, Link, NodeCondition } from '../../history/cluster-state.js';
import { isFrom } from '../../rabbitmq/versions.js';

/** Beyond this many queues, a command that takes one queue is not written out for each. */
const MOST_SPELLED = 20;
const TOOLS = {
  quorum: { tool: 'rabbitmq-queues', add: 'add_member', remove: 'delete_member' },
  stream: { tool: 'rabbitmq-streams', add: 'add_replica', remove: 'delete_replica' },
} as const;

type Queue = Pick<Group, 'vhost' | 'name'>;

function command(...words: string[]): string {
  return commandLine(words);
}

function onQueue(tool: string, verb: string, { vhost = '/', name = '' }: Queue, ...more: string[]): string {
  return command(tool, verb, '--vhost', vhost, ...(name.startsWith('-') ? ['--'] : []), name, ...more);
}

function ctl({ erlangName }: NodeCondition, ...words: string[]): string {
  return command('rabbitmqctl', '-n', erlangName, ...words);
}

/** Any text as an Erlang binary. */
function binary(text: string): string {
  const escaped = text
    .replace(/["\\]/g, '\\$&')
    .replace(/[^ -~]/gu, (each) => `\\x{${each.codePointAt(0)?.toString(16)}}`);
  return `<<"${escaped}"${escaped.includes('\\x{') ? '/utf8' : ''}>>`;
}

/** Ra's name for a member, on the node that evaluates it. */
function server(process: string): string {
  return `{binary_to_atom(${binary(process)}), node()}`;
}

/** `rabbitmq-streams grow` and `shrink`, and `rabbitmq-queues force_checkpoint`, are known to be in this release. */
function hasNewTools({ rabbitmq = '' }: NodeCondition): boolean {
  return isFrom(rabbitmq, '4.2.5');
}

function runningIn({ nodes }: ClusterState): NodeCondition[] {
  return nodes.filter(({ state }) => state === 'running');
}

function namesOf(nodes: readonly NodeCondition[]): string {
  return listed(nodes.map(({ erlangName }) => erlangName));
}

function isOn({ members }: Group, { name }: NodeCondition): boolean {
  return members.some(({ node }) => node === name);
}

/** Adds or removes the node's member of each such queue that lists one there. No other queue changes its size. */
function forAll(state: ClusterState, kind: keyof typeof TOOLS, verb: 'add' | 'remove', node: NodeCondition): string[] {
  const { tool, [verb]: forOne } = TOOLS[kind];
  const all = state.groups.filter((group) => group.kind === kind);
  const own = all.filter((group) => isOn(group, node));
  if (own.length === 0) return [];
  if (kind === 'quorum' || runningIn(state).every(hasNewTools)) {
    if (verb === 'remove') return [command(tool, 'shrink', node.erlangName)];
    if (own.length === all.length) return [command(tool, 'grow', node.erlangName, 'all')];
  }
  const more = own.length - MOST_SPELLED;
  return [
    ...own.slice(0, MOST_SPELLED).map((group) => onQueue(tool, forOne, group, node.erlangName)),
    ...(more > 0 ? [`# Do the same for the ${counted(more, 'other queue')} with a member there.`] : []),
  ];
}

function giveMembers(state: ClusterState, node: NodeCondition): string[] {
  return [...forAll(state, 'quorum', 'add', node), ...forAll(state, 'stream', 'add', node)];
}

function deleteServer(node: NodeCondition, process: string): string {
  return ctl(node, 'eval', `ra:force_delete_server(quorum_queues, ${server(process)}).`);
}

export function restartNode(node: NodeCondition): string[] {
  return [
    `# This disconnects the clients of ${node.erlangName}, and its classic queues lose their transient messages.`,
    ctl(node, 'stop_app'),
    ctl(node, 'start_app'),
  ];
}

/** Each node in the way that it needs. */
export function startNodes(nodes: readonly NodeCondition[]): string[] {
  const those = (wanted: NodeCondition['halt']): NodeCondition[] => nodes.filter(({ halt }) => halt === wanted);
  const [off, paused, stopped] = [those(undefined), those('paused'), those('stopped')];
  const together = stopped.length > 1 ? ' Run the starts side by side, because each may wait for the others.' : '';
  return [
    ...(off.length > 0 ? [`# Start ${namesOf(off)}.`] : []),
    ...(paused.length > 0 ? [`# Resume the paused ${namesOf(paused)}.`] : []),
    ...(stopped.length > 0
      ? [`# RabbitMQ is stopped on ${namesOf(stopped)}. If a partition stopped it, mend the network first.${together}`]
      : []),
    ...stopped.map((node) => ctl(node, 'start_app')),
  ];
}

/** Khepri's log fails in the same function, under another supervisor. */
function refusesLog({ log = [] }: NodeCondition): boolean {
  return log.some(
    ({ isPast, signature, output }) =>
      !isPast &&
      signature.startsWith('ra_log_wal:init/') &&
      /checksum|unknown_wal_file_format/.test(signature) &&
      /\bra_log_sup\b/.test(output.join()),
  );
}

/** The queues' members start empty, and copy from their leaders. */
export function wipeMembers(erlangName: string): string {
  return `# Move the folder "quorum" out of the data folder of ${erlangName}. A queue with no other member loses its messages.`;
}

export function bringBack(state: ClusterState, node: NodeCondition): string[] {
  if (node.halt) return startNodes([node]);
  const members = giveMembers(state, node);
  return [
    ...(refusesLog(node)
      ? [
          `# The write-ahead log of ${node.erlangName} is damaged. See that its other quorum queues have a leader too.`,
          wipeMembers(node.erlangName),
        ]
      : []),
    ...startNodes([node]),
    '# Only if it is gone for good, let the cluster forget it. That deletes its classic queues:',
    command('rabbitmqctl', 'forget_cluster_node', node.erlangName),
    `# Then start an empty node under its name${members.length > 0 ? ', and give it its members:' : '.'}`,
    ...members,
  ];
}

/** The new member copies everything from the leader. */
export function replaceMember(group: Group, node: NodeCondition): string[] {
  const { kind, lists, process } = group;
  if (kind !== 'quorum' && kind !== 'stream') return restartNode(node);
  const { tool, add, remove } = TOOLS[kind];
  return [
    onQueue(tool, remove, group, node.erlangName),
    // `delete_member` leaves a member that the queue no longer lists, and that one would be in the way of the new one.
    ...(kind === 'quorum' && lists && process !== undefined ? [deleteServer(node, process)] : []),
    onQueue(tool, add, group, node.erlangName),
    // The stream then has one member fewer, which no finding shows.
    ...(kind === 'stream'
      ? ['# That adds nothing while the old replica is still stopping. Repeat it until stream_status lists the node.']
      : []),
  ];
}

export function mendDisk(node: NodeCondition): string[] {
  return [`# See that the disk of ${node.erlangName} takes writes.`, '# Only if it does:', ...restartNode(node)];
}

export function restartVhost(node: NodeCondition, vhost: string): string[] {
  return ['# Mend what the log names, such as a damaged file.', ctl(node, 'restart_vhost', '--vhost', vhost)];
}

function shrinkTo({ vhost = '/', name = '' }: Queue, survivor: NodeCondition): string {
  const call = `rabbit_quorum_queue:force_shrink_member_to_current_member(${binary(vhost)}, ${binary(name)}).`;
  return ctl(survivor, 'eval', call);
}

/** For a group with a majority of its nodes. `best` has applied the most of the members that run. */
export function forceLeader(group: Group, best: NodeCondition, others: readonly NodeCondition[]): string[] {
  const { kind, process, members } = group;
  if (kind === 'stream') return [onQueue('rabbitmq-streams', 'restart_stream', group)];
  const canElect = members.filter(({ role }) => role !== 'down').length > members.length / 2;
  // An election loses nothing, because no member votes for a shorter log than its own.
  const election =
    canElect && process !== undefined ? [ctl(best, 'eval', `ra:trigger_election(${server(process)}).`)] : [];
  if (kind !== 'quorum') {
    const opening = canElect ? '# Only if it still has no leader,' : '# Too few members run for an election, so';
    // A node does not finish its start until the metadata store has a majority.
    const nodes = [best, ...others];
    return [
      ...election,
      `${opening} restart its nodes. Run the starts side by side, because each waits for the others:`,
      ...['stop_app', 'start_app'].flatMap((verb) => nodes.map((node) => ctl(node, verb))),
    ];
  }
  const stopped = [best, ...others].filter(({ name }) =>
    members.some(({ node, role }) => node === name && role === 'down'),
  );
  return [
    ...(canElect ? election : stopped.flatMap(restartNode)),
    `# Only if it still has no leader, go on from the member on ${best.erlangName}. What only the others hold is lost:`,
    shrinkTo(group, best),
    ...others.map(({ erlangName }) => onQueue('rabbitmq-queues', 'add_member', group, erlangName)),
  ];
}

/** Makes the survivor a cluster of one, with every queue that has a member there. */
function standAlone(state: ClusterState, survivor: NodeCondition, absent: readonly NodeCondition[]): string[] {
  const has = (kind: Group['kind']): boolean => state.groups.some((group) => group.kind === kind);
  const isMnesia = state.groups.some(({ members }) => members.some(({ role }) => role === 'mnesia'));
  const evaluated = (kind: Group['kind'], call: string): string[] => (has(kind) ? [ctl(survivor, 'eval', call)] : []);
  return [
    ...(isMnesia ? [] : [ctl(survivor, 'force_standalone_khepri_boot')]),
    ...evaluated('quorum', 'rabbit_quorum_queue:force_all_queues_shrink_member_to_current_member().'),
    ...evaluated(
      'coordinator',
      'ra_server_proc:force_shrink_members_to_current_member({rabbit_stream_coordinator, node()}).',
    ),
    ...absent.flatMap((node) =>
      isMnesia ? ctl(survivor, 'forget_cluster_node', node.erlangName) : forAll(state, 'stream', 'remove', node),
    ),
  ];
}

/** For a group that has lost the majority of its nodes. */
export function recoverFrom(state: ClusterState, group: Group, survivor: NodeCondition): string[] {
  const away = state.nodes.filter((node) => node.state !== 'running');
  const absent = away.filter((node) => isOn(group, node));
  const start = absent.length > 0 ? startNodes(absent) : ['# Start the nodes of its other members.'];
  // A node that is only halted still has its data, and must not be given up.
  if (absent.some(({ halt }) => halt)) return start;
  const lastResort = `# Only if they are gone for good, go on from ${survivor.erlangName}. What it lacks is lost, and they must never return with their data:`;
  if (runningIn(state).length === 1 && away.every((node) => node.state !== 'unknown')) {
    return [
      ...start,
      lastResort,
      ...standAlone(state, survivor, away),
      '# Then start empty nodes under their names, and give them their members:',
      ...away.flatMap((node) => giveMembers(state, node)),
      ...(state.groups.some(({ kind }) => kind === 'coordinator')
        ? ['# The stream coordinator takes in one new node every 30 s by itself.']
        : []),
    ];
  }
  // Other nodes run, and forcing the whole cluster onto one would throw away what they hold.
  if (group.kind !== 'quorum' && group.kind !== 'stream')
    return [...start, '# If they are gone for good, stop all nodes but one, and examine the cluster again.'];
  const { tool, add, remove } = TOOLS[group.kind];
  const others =
    group.kind === 'quorum' ? state.nodes.filter((node) => node !== survivor && isOn(group, node)) : absent;
  return [
    ...start,
    lastResort,
    ...(group.kind === 'quorum'
      ? [shrinkTo(group, survivor)]
      : absent.map(({ erlangName }) => onQueue(tool, remove, group, erlangName))),
    '# Then replace those nodes, and give the queue its members:',
    ...others.map(({ erlangName }) => onQueue(tool, add, group, erlangName)),
  ];
}

/** A cluster that still counts the node as its own refuses to let it join. */
export function rejoin(state: ClusterState, node: NodeCondition, seed: NodeCondition): string[] {
  return [
    `# This deletes all that ${node.erlangName} holds. First move away the messages that clients have sent to it.`,
    ctl(node, 'stop_app'),
    ...(seed.members?.includes(node.name) ? [ctl(seed, 'forget_cluster_node', node.erlangName)] : []),
    ctl(node, 'reset'),
    ctl(node, 'join_cluster', seed.erlangName),
    ctl(node, 'start_app'),
    ...(seed.members?.includes(node.name) ? giveMembers(state, node) : []),
  ];
}

export function reconnect(nodes: readonly NodeCondition[]): string[] {
  return ['# Mend the network.', '# Only if the nodes still stay apart:', ...nodes.flatMap(restartNode)];
}

export function removeLeftover({ kind, process }: Leftover, node: NodeCondition): string[] {
  return kind === 'stream' ? restartNode(node) : [deleteServer(node, process)];
}

export function restartLink(state: ClusterState, { kind, vhost, name, on }: Link): string[] {
  if (kind !== 'shovel')
    return [
      '# Mend what this shows, and the link starts again by itself:',
      command('rabbitmqctl', 'federation_status'),
    ];
  // `restart_shovel` finds only a shovel that has a status. A node that starts takes up each that runs nowhere.
  if (on.length === 0) return runningIn(state).slice(0, 1).flatMap(restartNode);
  return ['# See that both its ends can be reached.', onQueue('rabbitmqctl', 'restart_shovel', { vhost, name })];
}

/** What a client held goes back to the queue. */
export function closeClients(vhost: string): string[] {
  return [
    '# This disconnects every client of the vhost. If you know the one at fault, restart only that.',
    command('rabbitmqctl', 'close_all_connections', '--vhost', vhost, 'repair'),
  ];
}

export function closeClientsOf(node: NodeCondition): string[] {
  return [
    `# This disconnects every client of ${node.erlangName}. If you can, restart only the one that is stuck.`,
    ctl(node, 'close_all_connections', '--global', 'repair'),
  ];
}

/** A client that reconnects subscribes again, and a stream can be read only on a node that has a replica. */
export function resubscribe(group: Group, node: NodeCondition): string[] {
  const lacksReplica = group.kind === 'stream' && !isOn(group, node);
  return [
    ...(lacksReplica ? [onQueue('rabbitmq-streams', 'add_replica', group, node.erlangName)] : []),
    ...closeClientsOf(node),
  ];
}

export function freeDisk({ vhost = '/', name = '' }: Group, node: NodeCondition, isPinned: boolean): string[] {
  if (isPinned)
    return ['# Let a consumer ack the oldest message. If one holds it and never will:', ...closeClients(vhost)];
  if (!hasNewTools(node))
    return [
      '# No command frees it. More traffic brings the next snapshot, which this shows:',
      onQueue('rabbitmq-queues', 'quorum_status', { vhost, name }),
    ];
  const only = (text: string): string => `^${text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
  return [
    command('rabbitmq-queues', 'force_checkpoint', '--vhost-pattern', only(vhost), '--queue-pattern', only(name)),
  ];
}
