import { milliseconds } from '../../scenario/duration.js';
import type { Accounts } from '../accounts.js';
import type { PublishLog } from '../publish-log.js';
import type { ServiceFault, ServiceResult } from '../result.js';
import { doubtsOf } from './doubts.js';
import { followed, serviceFindings } from './findings.js';
import { owedTo } from './owed.js';
import type { TappedService } from './service.js';
import { isAccounted } from './service-log.js';

/** When it first sent each message that it sent again, and that was then processed twice. */
function sentTwice(service: TappedService): number[] {
  return followed(service).flatMap((log) => {
    const copies = log.queues.flatMap((queue) => service.record.copiesOf(log).byOrigin.get(queue)?.in(queue) ?? []);
    const isDouble = (seq: number): boolean =>
      log.wasRetried(seq) && !log.sameId.has(seq) && copies.some(({ processings }) => processings.get(seq) > 1);
    return log.tries.flatMap(({ seq }) => (isDouble(seq) ? [log.sentAt(seq)] : []));
  });
}

export function figuresOf(service: TappedService, accounts: Accounts): ServiceResult {
  const { episodes, requests, step, rejected, consumers, outputs, store } = service;
  const logs = [...service.logs.values()].filter((log) => !log.isIgnored);
  const own = new Set<PublishLog>(logs);
  const its = accounts.all.filter(({ queue, publishLog }) => own.has(publishLog) || consumers.has(queue));
  // The handler of an earlier delivery may have done the work of a message that was rejected when it came again.
  const isRejectedDone = [...rejected.values()].some(({ id }) => service.deliveries.triesWith(id).some(isAccounted));
  const { skipped, doubtful } = owedTo(service, accounts);
  const isKnown =
    doubtful.length === 0 &&
    !isRejectedDone &&
    !service.unreadable &&
    outputs.doubts.length === 0 &&
    service.likeness.findings.length === 0 &&
    its.every(({ queue, publishLog }) => !accounts.select(queue, (each) => each === publishLog).unknown.lost);
  const undone = new Set([...outputs.lost.keys(), ...(store?.missing ?? [])]);
  const dropped = [
    ...skipped.map(({ sentAt }) => sentAt),
    ...[...undone].map(({ at }) => at),
    ...[...rejected.values()].map(({ t }) => t),
  ];
  const lostAt = [
    ...its.flatMap(({ publishLog, missing }) => missing.map((seq) => publishLog.sentAt(seq))),
    ...dropped,
  ];
  // Where a route is not judged, the losses that were seen are still true, but "none" is not known.
  const isPartial =
    outputs.occasional.length > 0 || doubtsOf(service, accounts).open.some(({ key }) => key === 'expendable');
  const claimed = (lost: number): number | null => (isKnown && (lost > 0 || !isPartial) ? lost : null);
  const twiceAt = [...service.deliveries.receivedTwice, ...sentTwice(service)];
  const { http } = step.args;
  const calls = service.calls.asSeen(service.stoppedAt);
  const [isCalled, asked] = [http !== undefined || calls.length > 0, [...requests.all, ...calls]];
  const told = (some: typeof asked): { failed: number; slow: number } => ({
    failed: some.filter(({ outcome }) => outcome === 'failed').length,
    slow: some.filter(({ outcome, ms }) => outcome === 'accepted' && ms > milliseconds(http?.slow ?? '1s')).length,
  });

  const ends = service.healthy.slice(1).map(({ from }) => from);
  const faults = episodes.map((episode, index): ServiceFault => {
    const roles = service.rolesIn(episode);
    const isHere = (t: number): boolean => ends.findIndex((end) => t <= end) === index;
    const { fault, nodes, begin, end = Number.POSITIVE_INFINITY, hasLostConnection, reconnectedAt } = episode;
    const name = service.record.steps.find(({ number }) => number === episode.step)?.as;
    const restarts = service.restarts.costBetween(begin, end);
    return {
      step: episode.step,
      fault,
      nodes,
      ...(name && { name }),
      crashed: episode.hasCrashed,
      ...(restarts && { restarts }),
      ...(hasLostConnection && {
        reconnectedMs: reconnectedAt === undefined ? null : Math.round(reconnectedAt - begin),
      }),
      ...(roles.published.length > 0 && { publishedMs: episode.pauseOf('published', roles.published) }),
      ...(roles.consumed.length > 0 && { consumedMs: episode.pauseOf('consumed', roles.consumed) }),
      lost: claimed(lostAt.filter(isHere).length),
      duplicated: twiceAt.filter(isHere).length,
      ...(isCalled && {
        requests: told(asked.filter(({ sentAt, ms }) => sentAt + ms >= begin && sentAt + ms < end)),
      }),
    };
  });
  const confirmed = (log: (typeof logs)[number]): number =>
    log.asksForConfirms
      ? log.tries.filter(({ seq }) => log.answer(seq) === 'confirmed').length + log.messages - log.length
      : 0;
  const accepted = asked.filter(({ outcome }) => outcome === 'accepted').length;
  return {
    published: logs.reduce((sum, { messages }) => sum + messages, 0),
    confirmed: logs.reduce((sum, log) => sum + confirmed(log), 0),
    consumed: service.consumed,
    lost: claimed(its.reduce((sum, { account }) => sum + account.lost, dropped.length)),
    duplicated: twiceAt.length,
    ...(isCalled && { requests: { sent: asked.length, accepted, ...told(asked) } }),
    ...(store && {
      store: {
        applied: store.applied.length,
        missing: store.missing.length + skipped.length,
        repeated: store.repeated.length,
      },
    }),
    faults,
    findings: serviceFindings(service),
  };
}
