// Whether the broker still answers the lab's own publishers.
import { counted, listed } from '../../base/formatting.js';
import type { ClusterState } from '../../history/cluster-state.js';
import { DEFAULT_PROTOCOL } from '../../scenario/protocols.js';
import type { RunRecord } from '../record.js';
import { mayBeSevered } from './consumers.js';
import { type Diagnosis, linesAbout, nodeIn } from './diagnosis.js';
import { isHopeless, leaderOf } from './members.js';
import { closeClientsOf } from './repairs.js';

/** A channel that first published with no majority is nacked only after 65 s. */
const PATIENCE_MS = 75_000;

/**
 * The publishers whose last publish has no answer, and that have had none since the examination began. Only AMQP 0-9-1
 * promises an answer to each, and says when an alarm holds them back.
 */
export function diagnosePublishers(record: RunRecord, state: ClusterState, began: number): Diagnosis[] {
  // An exchange may lead to any queue, and one with no leader is a finding of its own.
  if (state.groups.some((group) => group.name !== undefined && (!leaderOf(group) || isHopeless(state, group))))
    return [];
  return record.publishLogs.flatMap((publishLog): Diagnosis[] => {
    const { step, queues, sentLength, isExternal } = publishLog;
    if (isExternal || !step.args.confirms || (step.args.protocol ?? DEFAULT_PROTOCOL) !== DEFAULT_PROTOCOL) return [];
    const { node: name, isBlocked, unanswered, heardAt } = record.availability.connection(publishLog);
    if (name === undefined || isBlocked || unanswered === 0 || heardAt >= began) return [];
    const isOurs = state.nodes.some((node) => node.name === name);
    if (!isOurs || publishLog.answer(sentLength - 1) !== 'indeterminate' || mayBeSevered(record, name, heardAt))
      return [];
    // A channel may send an outage's publishes again only with its next one, so a publisher must have tried, or be unable to.
    const { ready, effect } = record.timeline.lastRepair ?? {};
    const hasTried = publishLog.sentAt(sentLength - 1) > (ready ?? effect ?? Number.NEGATIVE_INFINITY);
    if (!hasTried && unanswered < step.args.inFlight) return [];
    const [node, queue] = [nodeIn(state, name), record.labels.queue(queues[0] ?? '')];
    const who = `the publisher to ${listed(queues)} on ${name} (step ${step.number})`;
    return [
      {
        ...{ id: 'publisher-stuck', node: name, queue: queue.name, vhost: queue.vhost, subject: String(step.number) },
        what: `${who} is still connected, and gets neither a confirm nor a nack for ${counted(unanswered, 'message')}`,
        cost: 'It was never told, so an application with no deadline on its confirms would wait for ever.',
        repair: closeClientsOf(node),
        log: linesAbout([node], queue.name),
        patienceMs: PATIENCE_MS,
      },
    ];
  });
}

/** The publishers that are connected and still wait for an answer, as `orders on n1`. */
export function waitingPublishers({ publishLogs, availability }: RunRecord): string[] {
  return publishLogs.flatMap((publishLog) => {
    const { node, unanswered } = availability.connection(publishLog);
    const waits = node !== undefined && unanswered > 0 && !publishLog.isExternal && publishLog.step.args.confirms;
    return waits ? `${listed(publishLog.queues)} on ${node}` : [];
  });
}
