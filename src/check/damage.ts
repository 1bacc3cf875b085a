// What the files that a run damaged have to do with a queue.
import { counted, listed } from '../base/formatting.js';
import type { EventOf } from '../history/events.js';
import { DATA_FILES } from '../rabbitmq/data-files.js';
import { FAULTS } from '../scenario/faults.js';
import { type Reason, reason } from './losses/reason.js';
import type { RunRecord } from './record.js';

type Damaged = EventOf<'damaged'>;

const DID = { flip: 'changed bytes in', truncate: 'truncated', delete: 'deleted' } as const;

/** A classic queue's home, or the members that a replicated one was declared with. */
export function holdersOf(record: RunRecord, label: string): readonly string[] {
  const { node, type } = record.labels.queue(label);
  const { leader = node, members = [leader] } = record.queue(label).declared ?? {};
  return type === 'classic' ? [leader] : members;
}

/** The damage to files that held the queue's messages. That to the metadata counts if the queue is gone. */
export function damageTo(record: RunRecord, label: string): Damaged[] {
  const { type, vhost, name } = record.labels.queue(label);
  return record.lossEvidence.damage.filter(({ node, file, queue }) => {
    if (!holdersOf(record, label).includes(node)) return false;
    if (queue) return queue.vhost === vhost && queue.name === name;
    if (file === 'metadata') return record.queue(label).drained?.state === 'gone';
    return file === 'member' ? type === 'quorum' : DATA_FILES[file].isShared && DATA_FILES[file].holds === type;
  });
}

/** `step 4 truncated PATH on n3` */
export function describeDamage({ step, how, path, node }: Damaged): string {
  return `step ${step} ${DID[how]} ${path} on ${node}`;
}

/** A member that is no leader still delivers its own copy to the consumers on its node. */
export function wasReadAfter(record: RunRecord, label: string, { node, t }: Damaged): boolean {
  return record.queue(label).consumers.some(({ deliveredVia }) => (deliveredVia?.get(node) ?? 0) > t);
}

/** Damage counts as one only while none of its nodes has been started, since a member that runs may mend itself. */
function atOnce({ timeline }: RunRecord, all: readonly Damaged[], last: Damaged): Damaged[] {
  const wasStarted = ({ node, t }: Damaged): boolean =>
    timeline.faults.some(
      ({ fault, nodes, begin }) =>
        FAULTS[fault].leaves === 'running' && nodes.includes(node) && t < begin && begin < last.t,
    );
  return all.filter((each) => each.t <= last.t && !wasStarted(each));
}

/** Each explains the loss of messages that were sent before its time `to`. */
export function damageReasons(record: RunRecord, label: string): (Reason & { readonly to: number })[] {
  const [all, holders] = [damageTo(record, label), holdersOf(record, label)];
  const ofMost = all.flatMap((last) => {
    const together = atOnce(record, all, last);
    if (new Set(together.map(({ node }) => node)).size <= holders.length / 2) return [];
    const whose = holders.length === 1 ? 'the only copy' : 'a majority of the members';
    const why = `missing after ${listed(together.map(describeDamage))}, which hit ${whose}`;
    return { ...reason('damaged-file', why, ...together.map(({ step }) => step)), to: last.t };
  });
  // A damaged follower that nobody reads has no way to take messages from the others.
  const ofOne = all.flatMap((each) => {
    const hasServed =
      record.leaders.elections.some(({ queue, to, at }) => queue === label && to === each.node && at > each.t) ||
      record.queue(label).consumers.some(({ node, step }) => node === each.node && step === null) ||
      wasReadAfter(record, label, each);
    const why =
      `missing after ${describeDamage(each)}, which then led the queue or served its consumers. ` +
      `That is 1 of ${counted(holders.length, 'member')}, so the others should have kept them`;
    return hasServed ? { ...reason('damaged-member', why, each.step), to: each.t } : [];
  });
  return [...ofMost, ...ofOne];
}
