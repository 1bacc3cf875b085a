// The queues of one look, from the listings of all nodes.

import type { Place } from '../../../base/place.js';
import { typeNamed } from '../../../definitions/model/queue.js';
import type { Group, Member } from '../../../history/cluster-state.js';
import type { QueueType } from '../../../rabbitmq/queue-type.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { answerTo, type Look, type Row, rowsOf } from './collected.js';

export interface View {
  readonly node: string;
  readonly look: Look | undefined;
}

export interface SeenQueue extends Named {
  readonly at: Place;
  /** Undefined for a queue that no node serves. */
  readonly row: Row<'list_queues'> | undefined;
  /** Undefined if nothing says what state it is in. */
  readonly group: Group | undefined;
  /** It is replicated, and no node said how far its members are. */
  readonly lacksStatus: boolean;
}

/** What Ra's status gives in place of a state. Any other word but Raft's own is from a call that timed out. */
const ABSENT = /^(noproc|nodedown|noconnection|unknown|)$/;

export function vhostsIn(look: Look | undefined): string[] {
  return (rowsOf(look, 'list_vhosts') ?? []).map(({ name }) => name);
}

export function raftMember(row: Row<'quorum_status'>): Member {
  const {
    'Node Name': node,
    'Raft State': role,
    Membership: vote,
    Term: term,
    'Last Log Index': last,
    'Last Written': written,
    'Last Applied': applied,
    'Commit Index': committed,
  } = row;
  if (term === undefined || applied === undefined || committed === undefined || ABSENT.test(role))
    return ABSENT.test(role) ? { node, role: 'down' } : { node, role: 'follower', isBusy: true };
  return {
    node,
    role,
    term,
    applied,
    committed,
    ...(last !== undefined && { last }),
    ...(written !== undefined && { written }),
    ...((vote === 'promotable' || vote === 'non_voter') && { vote }),
  };
}

/** A replica that was killed leaves its counters behind, so the coordinator must also have it online. */
function streamMember({ node, role, epoch, offset }: Row<'stream_status'>, online: readonly string[]): Member {
  if (offset === undefined || epoch === undefined || !online.includes(node)) return { node, role: 'down' };
  return { node, role: role === 'writer' ? 'leader' : 'follower', term: epoch, applied: offset, committed: offset };
}

export function typeOf({ type }: Row<'list_queues'>): QueueType | undefined {
  return typeNamed(type);
}

function seenQueue(
  views: readonly View[],
  { vhost, name }: Named,
  at: Place,
  listed: { row: Row<'list_queues'>; by: string } | undefined,
): SeenQueue {
  const first = <T>(get: (look: Look | undefined) => T | undefined): T | undefined =>
    views.map(({ look }) => get(look)).find(Boolean);
  const raft = first((look) => rowsOf(look, 'quorum_status', vhost, name))?.map(raftMember);
  // Ra's name for the queue, which the logs use.
  const process = `${vhost === '/' ? '%2F' : vhost}_${name}`;
  if (!listed) {
    // The status of a queue that is no quorum queue is refused. One that timed out says nothing.
    const isRefused = views.some(
      ({ look }) => (answerTo(look, 'quorum_status', vhost, name)?.exitCode ?? 0) % 128 >= 64,
    );
    const group: Group | undefined = raft
      ? { kind: 'quorum', vhost, name, process, members: raft }
      : isRefused
        ? { kind: 'classic', vhost, name, members: [] }
        : undefined;
    return { vhost, name, at, row: undefined, group, lacksStatus: !group };
  }
  const { row } = listed;
  const { leader, online, state, messages_ready: ready, messages_unacknowledged: unacked, consumers } = row;
  const kind = typeOf(row) ?? 'classic';
  const counts =
    ready !== undefined && unacked !== undefined && consumers !== undefined
      ? { counts: { ready, unacked, consumers } }
      : {};
  if (kind === 'classic') {
    const isDown = ['down', 'crashed', 'stopped'].includes(state);
    // On RabbitMQ 3.13 a classic queue names no node.
    const home = leader.includes('@') ? leader : isDown ? undefined : listed.by;
    const members = home === undefined ? [] : [{ node: home, role: isDown ? 'down' : 'leader' }];
    return { vhost, name, at, row, group: { kind, vhost, name, members, ...counts }, lacksStatus: false };
  }
  const status =
    kind === 'quorum'
      ? raft
      : first((look) => rowsOf(look, 'stream_status', vhost, name))?.map((each) => streamMember(each, online));
  const members =
    status ??
    row.members.map((node) => ({
      node,
      role: !online.includes(node) ? 'down' : node === leader ? 'leader' : 'follower',
    }));
  const group =
    members.length > 0 ? { kind, vhost, name, members, ...(kind === 'quorum' && { process, ...counts }) } : undefined;
  return { vhost, name, at, row, group, lacksStatus: !status || !group };
}

/** By `idOf`. Each queue has a default binding, also one that no node serves. */
export function queuesIn(views: readonly View[]): Map<string, SeenQueue> {
  const listed = new Map<string, { row: Row<'list_queues'>; by: string }>();
  const named = new Map<string, Named & { at: Place }>();
  for (const { node, look } of views) {
    for (const vhost of vhostsIn(look)) {
      const [rows, at] = [rowsOf(look, 'list_queues', vhost), answerTo(look, 'list_queues', vhost)?.at];
      if (!rows || !at) continue;
      for (const [index, row] of rows.entries()) {
        const id = idOf({ vhost, name: row.name });
        if (!listed.has(id)) named.set(id, { vhost, name: row.name, at: { ...at, line: at.line + 2 + index } });
        if (!listed.has(id) || row.leader === node) listed.set(id, { row, by: node });
      }
      for (const { source_name: source, destination_name: name } of rowsOf(look, 'list_bindings', vhost) ?? [])
        if (source === '' && !named.has(idOf({ vhost, name }))) named.set(idOf({ vhost, name }), { vhost, name, at });
    }
  }
  return new Map([...named].map(([id, each]) => [id, seenQueue(views, each, each.at, listed.get(id))]));
}
