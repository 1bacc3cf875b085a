import { counted, figure, listed, timeSpan } from '../../base/formatting.js';
import { type FaultRecord, labelsByKey, type Result, ranAsWritten, type Stall } from '../../check/result.js';
import { happened } from '../../check/timeline.js';
import { collect, faultOf, lossesOf } from '../../stats/measures.js';
import type { Trouble } from './lanes.js';
import type { Story } from './story.js';

/** A shorter gap is only in the table: the picture could not show it. */
const NOTICEABLE_MS = 100;
/** A shorter gap that did not begin at a fault is the machine's jitter, and is only in the table too. */
const JITTER_MS = 1000;
const MOST_ELECTIONS_TOLD = 4;

/** A gap between confirms through any node or, with `nodes`, only for the clients of those. */
export interface ToldStall extends Stall {
  readonly nodes?: readonly string[];
}

function longestOf(stalls: readonly Stall[]): Stall {
  return stalls.reduce((a, b) => (b.ms > a.ms ? b : a));
}

function middleOf({ from, to }: Stall): number {
  return (from + to) / 2;
}

function covers(t: number): (span: { from: number; to: number }) => boolean {
  return ({ from, to }) => from <= t && t < to;
}

function isUpAt({ lanes }: Story, name: string | null, t: number): boolean {
  return lanes.find(({ node }) => node === name)?.life.find(covers(t))?.state === 'up';
}

/** The fault of a step at which this gap began, if it began at one. */
function onsetOf({ faults }: Result, { from }: Stall): FaultRecord | undefined {
  return faults.find(
    ({ step, begin, effect }) =>
      step !== null && (effect ?? begin) >= from - NOTICEABLE_MS && begin <= from + NOTICEABLE_MS,
  );
}

/** For each fault, the slowest copy's longest stall under this key, and that of live nodes whose clients fared worse. */
export function noticeableStalls(story: Story, key: string): ToldStall[] {
  const { result } = story;
  const labels = labelsByKey(result).get(key) ?? [];
  const resolutions = result.traffic.flatMap(({ queue, resolutionMs }) =>
    labels.includes(queue) ? (resolutionMs ?? []) : [],
  );
  const least = Math.max(NOTICEABLE_MS, 3 * Math.min(...resolutions));
  const own = result.stalls.filter(({ queue, ms }) => labels.includes(queue) && ms >= least);
  return collect(own, ({ step }) => String(step)).flatMap((alike) => {
    const pooled = alike.filter((each) => each.via === null && (each.ms >= JITTER_MS || onsetOf(result, each)));
    const general = pooled.length > 0 ? [longestOf(pooled)] : [];
    const usual = 1.2 * (general[0]?.ms ?? 0) + Math.max(JITTER_MS, least * story.lanes.length);
    const local = alike.filter(
      (each) => each.ms > usual && [each.from + JITTER_MS, middleOf(each)].every((t) => isUpAt(story, each.via, t)),
    );
    if (local.length === 0) return general;
    const nodes = [...new Set(local.flatMap(({ via }) => via ?? []))].sort();
    return [...general, { ...longestOf(local), nodes }];
  });
}

/** What the record shows of the queue's nodes in the middle of the stall, if that explains it. */
export function explainStall(story: Story, stall: ToldStall): string | undefined {
  const { result, lanes, homes } = story;
  const { queue, from, to } = stall;
  if (stall.nodes) return undefined;
  const middle = middleOf(stall);
  const troubled = (wanted: Trouble): string[] =>
    lanes
      .filter(({ troubles }) => troubles.some((span) => span.state === wanted && covers(middle)(span)))
      .map(({ node }) => node);
  const { type, members = [] } = result.environment.queues[queue] ?? {};
  const home = homes.get(queue);
  if (troubled('alarm').length > 0) return 'an alarm blocks publishers';
  if (type === 'classic')
    return home !== undefined && !isUpAt(story, home, middle) ? `its only node, ${home}, is away` : undefined;
  if (members.length === 0) return undefined;
  const up = members.filter((member) => isUpAt(story, member, middle));
  if (up.length <= members.length / 2) return `no majority, with ${up.length} of ${members.length} members up`;
  const apart = up.filter((member) => troubled('cut off').includes(member)).length;
  if (Math.max(apart, up.length - apart) <= members.length / 2) return 'no majority on either side';
  const election = result.elections.findLast((each) => each.queue === queue && each.at >= from && each.at <= to + 500);
  // An election that had to wait for the heal was not what held the queue up.
  const isHealedFirst = result.faults.some(
    ({ fault, begin }) => fault === 'heal' && begin > middle && begin < (election?.at ?? to),
  );
  if (isHealedFirst) return 'until after the heal';
  return election && election.at > middle ? 'until a leader was elected' : undefined;
}

export function stallLength({ ms, ended, nodes = [] }: ToldStall): string {
  return `${ended ? (nodes.length > 1 ? 'up to ' : '') : 'at least '}${timeSpan(ms)}`;
}

/** A heal names every node that had a rule, which says nothing of who was cut off. */
export function eventOf(fault: FaultRecord): string {
  if (fault.effect === null) return `The lab tried to ${fault.fault} ${listed(fault.nodes)}, and saw no effect`;
  if (fault.of !== undefined) return `The fault of step ${fault.of} was undone`;
  return fault.fault === 'heal' ? 'The network was healed' : happened(fault);
}

function stallSentence(story: Story, key: string, stall: ToldStall): string {
  const cause = explainStall(story, stall);
  const subject = stall.nodes ? `Through ${listed(stall.nodes)}, ${key}` : key;
  return `${subject} confirmed nothing for ${stallLength(stall)}${cause ? ` (${cause})` : ''}.`;
}

function returnSentences(story: Story, { nodes, begin, ready }: FaultRecord): string[] {
  if (ready === null) return [];
  const isWhole = story.lanes.every(({ node }) => nodes.includes(node) || isUpAt(story, node, ready));
  const state = isWhole ? 'The cluster was whole' : 'The nodes that run saw each other again';
  return [`${state} ${timeSpan(ready - begin)} later.`];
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
  // A gap belongs to the last fault within it, and is told with the one that it began at, or after.
  const toldWith = (stall: Stall): FaultRecord | undefined =>
    onsetOf(story.result, stall) ?? faults.findLast(({ begin }) => begin <= stall.from) ?? faults[0];
  const stalls = story.flows.flatMap(({ key }) =>
    noticeableStalls(story, key)
      .filter((stall) => faultOf(story.result, stall) && toldWith(stall) === fault)
      .map((stall) => stallSentence(story, key, stall)),
  );
  const why = fault.step === null && fault.effect !== null ? ', so that the queues could be read' : '';
  return [`${eventOf(fault)}${why}.`, ...told, ...stalls, ...returnSentences(story, fault)].join(' ');
}

/** `step 3 (rabbitmqctl stop_app)`. */
export function stepName({ result: { steps } }: Story, step: number): string {
  return `step ${step} (${steps[step - 1]})`;
}

/** The stalls that belong to no fault, and so to no chapter, in the order of their beginnings. */
export function asidesOf(story: Story): { at: number; text: string }[] {
  return story.flows
    .flatMap(({ key }) =>
      noticeableStalls(story, key)
        .filter((stall) => !faultOf(story.result, stall))
        .map((stall) => ({
          at: stall.from,
          text: `After ${stepName(story, stall.step)}: ${stallSentence(story, key, stall)}`,
        })),
    )
    .sort((a, b) => a.at - b.at);
}

/** What went wrong, and what became of the messages. */
export function headlineOf(result: Result): string {
  const losses = lossesOf(result);
  const isConfirmed = Object.values(result.queues).every(({ claimed, confirmed }) => claimed === confirmed);
  const noun = isConfirmed ? 'confirmed message' : 'confirmed or written message';
  const safe = losses.filter(({ lost }) => lost === 0);
  const unread = losses.filter(({ lost }) => lost === null).map(({ queue }) => queue);
  const lossy = losses.flatMap(({ queue, lost, claimed }) =>
    lost ? [`${queue} lost ${figure(lost)} of ${counted(claimed, noun)}`] : [],
  );
  const safeCount = counted(
    safe.reduce((sum, { claimed }) => sum + claimed, 0),
    noun,
  );
  const failed = result.checks.filter(({ verdict }) => verdict === 'fail').length;
  return [
    failed > 0 && `${counted(failed, 'check')} failed.`,
    !ranAsWritten(result) && 'The run did not go as written.',
    lossy.length > 0 && `${listed(lossy)}.`,
    unread.length > 0 && `${listed(unread)} could not be read to the end, so what was lost there is not known.`,
    safe.length > 0 && `${listed(safe.map(({ queue }) => queue))} lost none of ${safeCount}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
