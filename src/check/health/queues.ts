// What a queue holds on to: messages that nobody will ack, and disk that it no longer needs.
import { byteSize, counted } from '../../base/formatting.js';
import type { ClusterState, DiskUse, Group, Member } from '../../history/cluster-state.js';
import { type Diagnosis, nodeIn, PATIENCE_MS, placeOf, titleOf } from './diagnosis.js';
import { leaderOf } from './members.js';
import { closeClients, freeDisk, restartNode } from './repairs.js';

/** Less than this behind one message is not worth a finding. */
const PINNED_BYTES = 32e6;
/** A sound member keeps its log since its last snapshot, which is up to 128 MB or 8,192 entries, and the segment before. */
const SLACK = { bytes: 200e6, segments: 4 };

function unackedWithoutConsumer(group: Group): Diagnosis[] {
  const { ready, unacked = 0, consumers } = group.counts ?? {};
  if (unacked === 0 || consumers !== 0) return [];
  return [
    {
      id: 'unacked-without-consumer',
      node: null,
      ...placeOf(group),
      what: `${titleOf(group)} has ${counted(unacked, 'unacked message')} and no consumer`,
      cost: 'Nobody else gets them while the channel that took them is open, and a quorum queue keeps its log from the oldest on.',
      repair: closeClients(group.vhost ?? '/'),
      log: [],
      // From RabbitMQ 4.3 on, a quorum queue keeps those of a vanished node's consumers for a minute.
      patienceMs: group.members.some(({ role }) => role === 'down') ? PATIENCE_MS.busy : PATIENCE_MS.short,
      progress: `${ready} ${unacked}`,
    },
  ];
}

/** Before RabbitMQ 4.3 no snapshot can pass the oldest message. Here that message is at the start of a long log. */
function isPinned({ oldest, snapshot, bytes, messages }: DiskUse, { applied = 0 }: Member): boolean {
  if (messages === 0 || oldest === null || oldest <= snapshot) return false;
  return bytes > PINNED_BYTES && oldest - snapshot < (applied - snapshot) / 10;
}

function diskNotReclaimed(state: ClusterState, group: Group): Diagnosis[] {
  const [worst] = group.members
    .flatMap((member) => {
      const { disk } = member;
      // An entry of the log takes some hundred bytes beside its message.
      if (!disk || disk.messageBytes + 1000 * disk.messages > disk.bytes / 100) return [];
      const pinned = isPinned(disk, member);
      return pinned || (disk.bytes > SLACK.bytes && disk.segments > SLACK.segments)
        ? { ...disk, node: member.node, pinned }
        : [];
    })
    .sort((a, b) => b.bytes - a.bytes);
  if (!worst) return [];
  const { node, bytes, messages, pinned } = worst;
  const holds = `${titleOf(group)} holds ${counted(messages, 'message')}, and keeps ${byteSize(bytes)} of segments on ${node}`;
  return [
    {
      id: 'disk-not-reclaimed',
      node,
      ...placeOf(group),
      what: pinned ? `${holds}, because its log cannot be cut before its oldest message is acked` : holds,
      cost: 'If that goes on, the disk alarm blocks the publishers of every queue.',
      repair: freeDisk(group, nodeIn(state, node), pinned),
      log: [],
      patienceMs: PATIENCE_MS[pinned ? 'short' : 'usual'],
      progress: String(messages),
    },
  ];
}

/** Under at-least-once dead-lettering, a worker on the leader's node passes the dead letters on. */
function deadLettersStuck(state: ClusterState, group: Group): Diagnosis[] {
  const { idleDeadLetters = 0, lacksWorker = false } = group.counts ?? {};
  const leader = leaderOf(group);
  if ((idleDeadLetters === 0 && !lacksWorker) || !leader) return [];
  return [
    {
      id: 'consumer-stuck',
      node: leader.node,
      ...placeOf(group),
      what:
        idleDeadLetters === 0
          ? `no worker on ${leader.node} would pass on the dead letters of ${titleOf(group)}`
          : `${titleOf(group)} holds ${counted(idleDeadLetters, 'dead letter')}, and no worker on ${leader.node} passes them on`,
      cost: 'They reach no other queue, and count towards its length limit.',
      repair: restartNode(nodeIn(state, leader.node)),
      log: [],
      patienceMs: PATIENCE_MS.usual,
    },
  ];
}

export function diagnoseQueue(state: ClusterState, group: Group): Diagnosis[] {
  return [...unackedWithoutConsumer(group), ...deadLettersStuck(state, group), ...diskNotReclaimed(state, group)];
}
