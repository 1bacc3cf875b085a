// Whether the lab's own consumers still receive, and how often the broker has sent clients away.
import { counted, figure } from '../../base/formatting.js';
import type { ClusterState, Group } from '../../history/cluster-state.js';
import type { EventOf } from '../../history/events.js';
import type { Fault } from '../../scenario/faults.js';
import type { Queue } from '../../scenario/labels.js';
import type { Args } from '../../scenario/steps.js';
import type { Consumer } from '../delivery-log.js';
import type { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';
import { hasOwnOffset, startsAtBeginning } from '../stream-reads.js';
import { type Diagnosis, linesAbout, nodeIn, PATIENCE_MS, placeOf } from './diagnosis.js';
import type { Incident } from './findings.js';
import { leaderOf } from './members.js';
import { resubscribe } from './repairs.js';

/** After these, a client may not know for a heartbeat or two that its connection is gone. */
const SILENT_FAULTS: readonly Fault[] = ['loseMachine', 'powerCut', 'cutClients', 'dropConnections'];
const CANCELLED = 'cancelled the consumer';
/** A client that is disconnected this many times more than there were faults is listed. */
const OFTEN = 5;

export interface StuckConsumer extends Diagnosis {
  /** A stream's consumer is not to blame if the stream itself has lost this message. */
  readonly awaited?: { readonly queue: string; readonly publishLog: PublishLog; readonly seq: number };
}

function argsOf(record: RunRecord, { step }: Consumer): Args<'consume'> {
  return record.step(step ?? 0).args as Args<'consume'>;
}

/** A queue owes nothing to a consumer that holds all that its prefetch allows. */
function hasRoom(record: RunRecord, consumer: Consumer): boolean {
  return (consumer.unacked ?? 0) < argsOf(record, consumer).prefetch;
}

/** How many of the queue's messages the lab's consumers have, and have not answered. */
function heldIn(record: RunRecord, queue: string): number {
  return record.queue(queue).consumers.reduce((sum, { step, unacked = 0 }) => sum + (step === null ? 0 : unacked), 0);
}

/** Whether the finding is only what a consumer that stays after its cancel was told to hold. */
export function isHeldOnPurpose(record: RunRecord, clusters: readonly ClusterState[], found: Diagnosis): boolean {
  const queue = found.id === 'unacked-without-consumer' && record.labels.named(found.vhost ?? '', found.queue ?? '');
  if (!queue) return false;
  const group = clusters
    .flatMap(({ groups }) => groups)
    .find((each) => each.vhost === queue.vhost && each.name === queue.name);
  const staying = record.queue(queue.label).consumers.filter(({ isCancelled }) => isCancelled);
  return (group?.counts?.unacked ?? 0) <= staying.reduce((sum, { unacked = 0 }) => sum + unacked, 0);
}

/** A connection to this node, on which nothing has come since then, may be dead without its client's knowing. */
export function mayBeSevered({ timeline }: RunRecord, node: string, since: number): boolean {
  return timeline.faults.some(
    ({ fault, nodes, effect }) => SILENT_FAULTS.includes(fault) && nodes.includes(node) && (effect ?? since) >= since,
  );
}

export function mayBeCutOff(record: RunRecord, { node, connectedAt = 0, deliveredAt = 0 }: Consumer): boolean {
  return mayBeSevered(record, node, Math.max(connectedAt, deliveredAt));
}

/** The consumers of `consume` steps that are connected, whether or not the broker has answered their subscription. */
export function connectedTo(record: RunRecord, queue: string): Consumer[] {
  return record.queue(queue).consumers.filter(({ step, connectedAt }) => step !== null && connectedAt !== undefined);
}

/** A publisher's last confirmed message, if the consumer is owed it and has not read it. */
function unreadBy(record: RunRecord, consumer: Consumer): StuckConsumer['awaited'] {
  const { queue, connectedAt = 0 } = consumer;
  const { reads, publishLogs } = record.queue(queue);
  const { arguments: args = {} } = argsOf(record, consumer);
  if ('x-stream-filter' in args || (hasOwnOffset(consumer) && consumer.deliveredAt === undefined)) return undefined;
  const since = startsAtBeginning(consumer) ? Number.NEGATIVE_INFINITY : connectedAt;
  for (const publishLog of publishLogs.filter(({ isExternal }) => !isExternal)) {
    let seq = publishLog.sentLength - 1;
    while (seq >= 0 && publishLog.answer(seq) !== 'confirmed') seq--;
    if (seq >= 0 && publishLog.sentAt(seq) > since && !reads.hasRead(consumer, publishLog, seq))
      return { queue, publishLog, seq };
  }
  return undefined;
}

function rankOf(record: RunRecord, consumer: Consumer): number {
  return Number(argsOf(record, consumer).arguments?.['x-priority'] ?? 0);
}

interface Debt {
  readonly why: string;
  /** It changes while the debt may be about to be paid. */
  readonly progress: string;
}

/** Why the queue should be giving these consumers something, if it should. */
function debtOf(record: RunRecord, queue: Queue, all: readonly Consumer[], { counts }: Group): Debt | undefined {
  const { ready = 0, unacked = 0, consumers = Number.NaN } = counts ?? {};
  const { tally, consumers: ever } = record.queue(queue.label);
  // Some versions count a consumer that was cancelled for as long as it holds a message.
  const holders = ever.filter((each) => each.isCancelled && each.unacked).length;
  const areAlone = consumers <= all.length + holders && all.every((each) => !mayBeCutOff(record, each));
  // If the single active consumer is full, or has yet to hand over, the rest wait. It hands over once it holds nothing.
  const mayWait = (): boolean =>
    holders > 0 ||
    all.some(
      (each) =>
        !hasRoom(record, each) || (each.unacked && all.some((other) => rankOf(record, other) > rankOf(record, each))),
    );
  if (ready > 0 && (!queue.arguments?.['x-single-active-consumer'] || (areAlone && !mayWait()))) {
    // A slow consumer that works off the backlog is no sign of life of one that gets none of it.
    const progress = String(Math.max(0, ...ever.map(({ acksLate, deliveredAt = 0 }) => (acksLate ? 0 : deliveredAt))));
    const isShared = record.areQueuesShared || record.queue(queue.label).hasUnseenConsumer;
    const why = `${counted(ready, 'message')} ${ready === 1 ? 'is' : 'are'} ready`;
    return { why, progress: isShared ? String(tally.delivered) : progress };
  }
  // From RabbitMQ 4.3 on, a quorum queue keeps the messages of a vanished node's consumers for a minute.
  const hasVanished = [...record.timeline.states.values()].some((state) => state !== 'running');
  const mayBeOthers = record.areQueuesShared || record.queue(queue.label).hasUnseenConsumer || hasVanished;
  const missing = unacked - heldIn(record, queue.label);
  if (missing <= 0 || !areAlone || mayBeOthers) return undefined;
  const why = `the queue waits for the ack of ${counted(missing, 'message')} that no consumer holds`;
  return { why, progress: `${tally.delivered} ${tally.ackedLate}` };
}

function stuck(state: ClusterState, group: Group, consumers: readonly Consumer[], why: string): Diagnosis {
  const [first, ...others] = consumers as [Consumer, ...Consumer[]];
  const nodes = [...new Set(consumers.map(({ node }) => node))].map((name) => nodeIn(state, name));
  const who =
    others.length > 0
      ? `one of the consumers of ${first.queue}`
      : `the consumer of ${first.queue} on ${first.node} (step ${first.step})`;
  const is = first.subscribed ? 'is still subscribed and receives nothing' : 'gets no answer to its subscription';
  return {
    ...placeOf(group),
    id: 'consumer-stuck',
    node: nodes.length > 1 ? null : first.node,
    subject: String(first.step),
    what: `${who} ${is}, though ${why}`,
    cost: 'It was never told, so an application would wait until somebody restarts it.',
    repair: nodes.flatMap((node) => resubscribe(group, node)),
    log: linesAbout(nodes, group.name, group.process),
    patienceMs: PATIENCE_MS.short,
  };
}

/** The consumers that are owed something, and have received nothing since the examination began. */
export function diagnoseConsumers(record: RunRecord, state: ClusterState, began: number): StuckConsumer[] {
  const fed = state.groups.flatMap((group): StuckConsumer[] => {
    const queue = record.labels.named(group.vhost ?? '', group.name ?? '');
    if (!queue || !leaderOf(group)) return [];
    const all = connectedTo(record, queue.label);
    const sure = all.filter((each) => !mayBeCutOff(record, each));
    const silent = sure.filter(({ deliveredAt = Number.NEGATIVE_INFINITY }) => deliveredAt < began);
    if (silent.length === 0) return [];
    if (group.kind === 'stream') {
      return silent.flatMap((consumer) => {
        const awaited = unreadBy(record, consumer);
        const why = `the stream has confirmed message ${awaited?.publishLog.idOf(awaited.seq)}, which it has not read`;
        return awaited ? { ...stuck(state, group, [consumer], why), awaited } : [];
      });
    }
    const { consumers = sure.length } = group.counts ?? {};
    if (consumers < sure.length) {
      const why = `the queue counts only ${counted(consumers, 'consumer')} of ${figure(sure.length)}`;
      const areAllForgotten = silent.length <= sure.length - consumers;
      return (areAllForgotten ? silent.map((each) => [each]) : [silent]).map((some) => stuck(state, group, some, why));
    }
    // Where one consumer goes before the others, those are owed nothing while it receives.
    const isSingle = queue.arguments?.['x-single-active-consumer'];
    const goesFirst = (each: Consumer): unknown =>
      !silent.includes(each) && (isSingle || (hasRoom(record, each) && all.some((other) => rankOf(record, other))));
    const debt = all.some(goesFirst) ? undefined : debtOf(record, queue, all, group);
    return silent.flatMap((each) =>
      debt && hasRoom(record, each) ? { ...stuck(state, group, [each], debt.why), progress: debt.progress } : [],
    );
  });
  return [...fed, ...withoutQueue(record, state)];
}

/** The owners of exclusive queues that the broker has removed without a word to them. */
function withoutQueue(record: RunRecord, state: ClusterState): Diagnosis[] {
  const isRunning = ({ node }: Consumer): boolean =>
    state.nodes.some((each) => each.name === node && each.state === 'running');
  return record.labels.queues.flatMap(({ label, vhost, name }) => {
    if (!record.isOwned(label) || state.groups.some((each) => each.vhost === vhost && each.name === name)) return [];
    const owners = connectedTo(record, label).filter(
      (each) => each.subscribed && isRunning(each) && !mayBeCutOff(record, each),
    );
    const group: Group = { kind: 'classic', vhost, name, members: [] };
    return owners.map((each) => stuck(state, group, [each], 'no node knows its exclusive queue any more'));
  });
}

/** Counts how often the broker cancelled each client, or its connection ended. */
export class Disconnections {
  readonly #clients = new Map<number, { cancelled: number; ended: number; reason: string }>();

  take(event: EventOf<'disconnected' | 'cancelled'>): void {
    if (event.type === 'cancelled' && event.by === 'client') return;
    const { client } = event;
    const reason = event.type === 'cancelled' ? CANCELLED : event.reason;
    const { cancelled = 0, ended = 0, reason: earlier = '' } = this.#clients.get(client) ?? {};
    if (reason.includes(CANCELLED)) this.#clients.set(client, { cancelled: cancelled + 1, ended, reason: earlier });
    else if (reason !== 'closed by the lab') this.#clients.set(client, { cancelled, ended: ended + 1, reason });
  }

  /** For each step, its client that fared worst. */
  incidents(record: RunRecord): Incident[] {
    const worst = new Map<string, Incident>();
    const note = (step: number, kind: Incident['kind'], count: number, detail: string): void => {
      if (count > (worst.get(`${step} ${kind}`)?.count ?? 0)) worst.set(`${step} ${kind}`, { kind, count, detail });
    };
    for (const [client, { cancelled, ended, reason }] of this.#clients) {
      const step = record.stepOfClient(client);
      if (step === null) continue;
      note(
        step,
        'cancelled',
        cancelled,
        `The broker cancelled a consumer of step ${step} ${cancelled === 1 ? 'once' : `${figure(cancelled)} times`}`,
      );
      if (ended >= record.timeline.faults.length + OFTEN)
        note(
          step,
          'disconnected',
          ended,
          `A client of step ${step} was disconnected ${figure(ended)} times, lastly with: ${reason}`,
        );
    }
    return [...worst.values()];
  }
}
