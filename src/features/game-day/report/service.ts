// Who served a queue when, and when nobody could. A leader that has lost its majority says nothing of that in its log,
// so this goes by the nodes that ran and the links that were cut.
import { type Lasting, lastingAfter } from '../../../history/lasting.js';
import type { Lane, LaneSpan } from '../../../report/story/lanes.js';
import { FAULTS } from '../../../scenario/faults.js';
import { type Day, queueId, type SeenQueue } from '../../../store/day.js';

export type Service =
  | { readonly kind: 'served'; readonly node: string; readonly term: number }
  | { readonly kind: 'outage'; readonly why: string }
  /** The record cannot tell whether it served. */
  | { readonly kind: 'unknown'; readonly why: string };

type Moment<T> = T & { readonly t: number };
type Cut = (a: string, b: string) => boolean;

/** What the latest look or election said. */
interface Known {
  readonly members: readonly string[];
  readonly leader: string | null;
  readonly term: number;
  /** When that leader was last heard of, and when it was elected. */
  readonly heardAt: number;
  readonly electedAt: number;
}

function latest<T>(moments: readonly Moment<T>[], t: number): T | undefined {
  return moments.findLast((each) => each.t <= t);
}

/** Each change in which nodes cannot reach each other. */
export function cutsOfDay(day: Day): Moment<{ isCut: Cut }>[] {
  const groupsByFault = new Map<string, string[][]>();
  const cutBy = ({ step, fault, nodes }: Lasting): Cut => {
    const groups = groupsByFault.get(`${step} ${fault}`) ?? [nodes];
    const sideOf = (node: string): number => groups.findIndex((group) => group.includes(node));
    return (a, b) =>
      sideOf(a) !== sideOf(b) && (FAULTS[fault].links !== 'between' || Math.min(sideOf(a), sideOf(b)) >= 0);
  };
  let lasting: readonly Lasting[] = [];
  let begunAt = 0;
  return day.flatMap((event) => {
    if (event.type === 'fault') groupsByFault.set(`${event.step} ${event.fault}`, event.groups);
    if (event.type === 'begin') begunAt = event.at;
    if (event.type !== 'effect') return [];
    lasting = lastingAfter([event], lasting);
    const cuts = lasting.filter(({ fault }) => FAULTS[fault].blocks === 'peers').map(cutBy);
    const t = (FAULTS[event.fault].harms ? begunAt : event.at) - day[0].at;
    return { t, isCut: (a: string, b: string) => cuts.some((isCut) => isCut(a, b)) };
  });
}

function knownOf(day: Day, first: SeenQueue): Moment<Known>[] {
  const id = queueId(first);
  let seen: SeenQueue | undefined;
  let known: Known = { members: first.members, leader: null, term: 0, heardAt: 0, electedAt: 0 };
  return day.flatMap((event) => {
    const t = Math.max(0, event.at - day[0].at);
    if (event.type === 'elected' && queueId(event) === id) {
      known = { ...known, leader: event.node, term: event.term, heardAt: t, electedAt: t };
      return { ...known, t };
    }
    if (event.type !== 'seen') return [];
    const changed = event.queues.find((queue) => queueId(queue) === id);
    seen = changed ?? seen;
    if (!seen) return [];
    const { members, leader, term } = seen;
    // A leader that was too slow to answer may well lead on.
    const isHeard = event.serving.includes(leader ?? known.leader ?? '');
    const isNews = first.type === 'classic' || (isHeard && (changed !== undefined || term >= known.term));
    known = { ...known, members, ...(isNews && { leader, term, heardAt: t }) };
    return { ...known, t };
  });
}

function serviceAt(t: number, { type }: SeenQueue, known: Known, lanes: readonly Lane[], isCut?: Cut): Service {
  const { members, leader, term, heardAt, electedAt } = known;
  const livesOf = (node: string): Lane['life'] => lanes.find((lane) => lane.node === node)?.life ?? [];
  const stateOf = (node: string): string => {
    const life = livesOf(node).findLast(({ from }) => from <= t);
    // An election shows that a majority has booted.
    return life?.state === 'starting' && life.from < electedAt ? 'up' : (life?.state ?? 'down');
  };
  if (type === 'classic') {
    const home = leader ?? members[0];
    if (home === undefined) return { kind: 'unknown', why: 'its node is not known' };
    const state = stateOf(home);
    if (state === 'up') return { kind: 'served', node: home, term: 0 };
    return { kind: state === 'starting' ? 'unknown' : 'outage', why: `${home} is ${state}` };
  }
  const hasMajority = (node: string, states: readonly string[]): boolean =>
    states.includes(stateOf(node)) &&
    members.filter((each) => states.includes(stateOf(each)) && !isCut?.(node, each)).length > members.length / 2;
  if (!members.some((node) => hasMajority(node, ['up', 'starting']))) return { kind: 'outage', why: 'no majority' };
  if (!members.some((node) => hasMajority(node, ['up']))) return { kind: 'unknown', why: 'members are starting' };
  const hasExited = (node: string): boolean =>
    livesOf(node).some(({ state, from }) => state !== 'up' && state !== 'paused' && from > heardAt && from <= t);
  if (leader !== null && !hasExited(leader) && hasMajority(leader, ['up', 'starting']))
    return { kind: 'served', node: leader, term };
  // Only a quorum queue's elections are read from the logs.
  return type === 'stream' ? { kind: 'unknown', why: 'no leader seen' } : { kind: 'outage', why: 'no leader' };
}

/** From when the queue was first heard of. The last span ends at infinity. */
export function serviceOf(
  day: Day,
  queue: SeenQueue,
  lanes: readonly Lane[],
  cuts: readonly Moment<{ isCut: Cut }>[],
): LaneSpan<Service>[] {
  const knowns = knownOf(day, queue);
  const changes = [...knowns, ...cuts]
    .map(({ t }) => t)
    .concat(lanes.flatMap(({ life }) => life.map(({ from }) => from)));
  const spans: LaneSpan<Service>[] = [];
  for (const t of [...new Set(changes)].sort((a, b) => a - b)) {
    const known = latest(knowns, t);
    if (!known) continue;
    const [state, last] = [serviceAt(t, queue, known, lanes, latest(cuts, t)?.isCut), spans.at(-1)];
    if (JSON.stringify(state) === JSON.stringify(last?.state)) continue;
    if (last) last.to = t;
    spans.push({ state, from: t, to: Number.POSITIVE_INFINITY });
  }
  return spans;
}
