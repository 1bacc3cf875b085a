import { type FaultRecord, labelsByKey, type Result, type Stall } from '../../check/result.js';
import { happened } from '../../check/timeline.js';
import { collect, lossesOf } from '../../evidence/measures.js';
import { counted, figure, listed, timeSpan } from '../../words.js';
import type { Story } from './story.js';

/** A shorter gap is only in the table: the picture could not show it. */
const NOTICEABLE_MS = 100;
const MOST_ELECTIONS_TOLD = 4;

/** The slowest copy's pooled stalls under this key, one for each fault. */
export function noticeableStalls({ result }: Story, key: string): Stall[] {
  const labels = labelsByKey(result).get(key) ?? [];
  const resolutions = result.traffic.flatMap(({ queue, resolutionMs }) =>
    labels.includes(queue) ? (resolutionMs ?? []) : [],
  );
  const least = Math.max(NOTICEABLE_MS, 3 * Math.min(...resolutions));
  const pooled = result.stalls.filter(({ via, queue, ms }) => via === null && labels.includes(queue) && ms >= least);
  return collect(pooled, ({ step }) => String(step)).map((alike) => alike.reduce((a, b) => (b.ms > a.ms ? b : a)));
}

/** What the record shows of the queue's nodes in the middle of the stall, if that explains it. */
export function causeOf({ result, lanes, homes }: Story, { queue, from, to }: Stall): string | undefined {
  const middle = (from + to) / 2;
  const isIn = (span: { from: number; to: number }): boolean => span.from <= middle && middle < span.to;
  const isUp = (name: string): boolean => lanes.find(({ node }) => node === name)?.life.find(isIn)?.state === 'up';
  const { type, members = [] } = result.environment.queues[queue] ?? {};
  const home = homes.get(queue);
  if (lanes.some(({ troubles }) => troubles.some((span) => span.state === 'alarm' && isIn(span))))
    return 'an alarm blocks publishers';
  if (type === 'classic') return home !== undefined && !isUp(home) ? `its only node, ${home}, is away` : undefined;
  const serving = members.filter(isUp).length;
  if (serving <= members.length / 2) return `no majority, with ${serving} of ${members.length} members up`;
  return result.elections.some((each) => each.queue === queue && each.at >= from && each.at <= to + 500)
    ? 'electing a leader'
    : undefined;
}

export function stallLength({ ms, ended }: Stall): string {
  return `${ended ? '' : 'at least '}${timeSpan(ms)}`;
}

/** A fault and what followed it, in sentences. */
export function chapterOf(story: Story, fault: FaultRecord): string {
  const { faults, elections } = story.result;
  const until = faults[faults.indexOf(fault) + 1]?.begin ?? Number.POSITIVE_INFINITY;
  const won = elections.filter(({ at }) => at >= fault.begin && at < until);
  const told =
    won.length > MOST_ELECTIONS_TOLD
      ? [`${counted(won.length, 'election')} followed.`]
      : won.map(
          ({ queue, from, to, toTerm }) =>
            `${to} ${from === to ? 'was elected again to lead' : 'took over'} ${queue}, in term ${toTerm}.`,
        );
  const isFirstOfStep = faults.find(({ step }) => step === fault.step) === fault;
  const stalls = story.flows.flatMap(({ key }) =>
    noticeableStalls(story, key)
      // A gap is booked to the last fault within it, and told with the one that it began at.
      .filter((stall) => {
        const first = faults.find(
          (each) =>
            each.step !== null &&
            (each.effect ?? each.begin) >= stall.from - NOTICEABLE_MS &&
            each.begin <= stall.from + NOTICEABLE_MS,
        );
        return first ? first === fault : isFirstOfStep && stall.step === fault.step;
      })
      .map(
        (stall) =>
          `${key} confirmed nothing for ${stallLength(stall)}${[causeOf(story, stall)].map((cause) => (cause ? ` (${cause})` : ''))}.`,
      ),
  );
  const back = fault.ready === null ? [] : [`The cluster was whole ${timeSpan(fault.ready - fault.begin)} later.`];
  const what =
    fault.effect === null
      ? `The lab tried to ${fault.fault} ${listed(fault.nodes)}, and saw no effect`
      : happened(fault);
  return [
    `${what}${fault.step === null ? ', so that the queues could be read' : ''}.`,
    ...told,
    ...stalls,
    ...back,
  ].join(' ');
}

/** What became of the messages, in a sentence or two. */
export function headlineOf(result: Result): string {
  const losses = lossesOf(result);
  const isConfirmed = Object.values(result.queues).every(({ claimed, confirmed }) => claimed === confirmed);
  const noun = isConfirmed ? 'confirmed message' : 'claimed message';
  const safe = losses.filter(({ lost }) => lost === 0);
  const unread = losses.filter(({ lost }) => lost === null).map(({ queue }) => queue);
  const lossy = losses.flatMap(({ queue, lost, claimed }) =>
    lost ? [`${queue} lost ${figure(lost)} of ${counted(claimed, noun)}`] : [],
  );
  const safeCount = counted(
    safe.reduce((sum, { claimed }) => sum + claimed, 0),
    noun,
  );
  return [
    lossy.length > 0 && `${listed(lossy)}.`,
    unread.length > 0 && `${listed(unread)} could not be read to the end, so what was lost there is not known.`,
    safe.length > 0 && `${listed(safe.map(({ queue }) => queue))} lost none of ${safeCount}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
