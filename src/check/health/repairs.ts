// The commands that mend each finding. They can be run on any node that serves. A line that begins with # is for the
// reader. The suite `recovery` runs them on real brokers.
import { commandLine } from '../../base/formatting.js';
import type { Group, Leftover, Link, NodeCondition } from '../../history/cluster-state.js';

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

export function restartNode(node: NodeCondition): string[] {
  return [ctl(node, 'stop_app'), ctl(node, 'start_app')];
}

export function bringBack({ erlangName }: NodeCondition): string[] {
  return [
    `# Start ${erlangName}. If it is gone for good, let the cluster forget it:`,
    command('rabbitmqctl', 'forget_cluster_node', erlangName),
    '# Then start a new node under its name, and give it members:',
    command('rabbitmq-queues', 'grow', erlangName, 'all'),
  ];
}

/** The new member copies everything from the leader. */
export function replaceMember(group: Group, node: NodeCondition): string[] {
  const { erlangName } = node;
  if (group.kind === 'quorum')
    return ['delete_member', 'add_member'].map((verb) => onQueue('rabbitmq-queues', verb, group, erlangName));
  if (group.kind === 'stream')
    return ['delete_replica', 'add_replica'].map((verb) => onQueue('rabbitmq-streams', verb, group, erlangName));
  return restartNode(node);
}

/** `survivor` has the longest log of the members that run. What it lacks is lost. */
export function forceLeader(group: Group, survivor: NodeCondition, others: readonly NodeCondition[]): string[] {
  const { kind, vhost = '/', name = '' } = group;
  if (kind === 'stream') return [onQueue('rabbitmq-streams', 'restart_stream', group)];
  if (kind === 'coordinator') return others.flatMap(restartNode);
  if (kind === 'store') return [ctl(survivor, 'force_standalone_khepri_boot')];
  const shrink = `rabbit_quorum_queue:force_shrink_member_to_current_member(${binary(vhost)}, ${binary(name)}).`;
  return [
    ctl(survivor, 'eval', shrink),
    ...others.map(({ erlangName }) => onQueue('rabbitmq-queues', 'add_member', group, erlangName)),
  ];
}

export function recoverFrom(group: Group, survivor: NodeCondition, absent: readonly NodeCondition[]): string[] {
  const names = absent.map(({ erlangName }) => erlangName);
  return [
    `# Start ${names.join(' and ')}. Only if that cannot be done, go on from ${survivor.erlangName}, and lose what it lacks:`,
    ctl(survivor, 'force_standalone_khepri_boot'),
    ...(group.kind === 'quorum' || group.kind === 'store'
      ? [ctl(survivor, 'eval', 'rabbit_quorum_queue:force_all_queues_shrink_member_to_current_member().')]
      : []),
    '# Then start new nodes, and give them members:',
    ...names.map((name) => command('rabbitmq-queues', 'grow', name, 'all')),
  ];
}

/** A reset deletes all that the node holds. */
export function rejoin(node: NodeCondition, seed: NodeCondition): string[] {
  return [
    `# This deletes what ${node.erlangName} holds.`,
    ctl(node, 'stop_app'),
    ctl(node, 'reset'),
    ctl(node, 'join_cluster', seed.erlangName),
    ctl(node, 'start_app'),
  ];
}

export function reconnect(nodes: readonly NodeCondition[]): string[] {
  return ['# Mend the network first. If they still stay apart:', ...nodes.flatMap(restartNode)];
}

export function removeLeftover({ kind, process }: Leftover, node: NodeCondition): string[] {
  if (kind === 'stream') return restartNode(node);
  return [ctl(node, 'eval', `ra:force_delete_server(quorum_queues, {binary_to_atom(${binary(process)}), node()}).`)];
}

export function restartLink({ kind, vhost, name }: Link): string[] {
  if (kind === 'shovel')
    return ['# If both its ends can be reached:', command('rabbitmqctl', 'restart_shovel', '--vhost', vhost, name)];
  return ['# Mend what this shows, and the link starts again by itself:', command('rabbitmqctl', 'federation_status')];
}

/** A client that reconnects subscribes again, and what it held goes back to the queue. */
export function closeClients(vhost: string, node?: NodeCondition): string[] {
  const words = ['close_all_connections', '--vhost', vhost];
  return [node ? ctl(node, ...words, 'repair') : command('rabbitmqctl', ...words, '--global', 'repair')];
}

export function freeDisk(group: Group, isPinned: boolean): string[] {
  if (!isPinned) return [onQueue('rabbitmq-queues', 'reclaim_quorum_memory', group)];
  return [
    '# Let a consumer ack the oldest message. This takes it from one that holds it:',
    ...closeClients(group.vhost ?? '/'),
  ];
}
