import { FaultLog } from '../../../check/fault-log.js';
import type { FaultRecord } from '../../../check/result.js';
import type { Named } from '../../../rabbitmq/resources.js';
import { type Lane, Lanes } from '../../../report/story/lanes.js';
import { nodeNames } from '../../../scenario/schema.js';
import {
  type Day,
  type DayEventOf,
  eventsOf,
  latestQueues,
  queueId,
  queuesNamedBy,
  type SeenQueue,
} from '../../../store/day.js';

const MOST_QUEUES = 8;

export interface DayElection extends Named {
  readonly node: string;
  readonly term: number;
  readonly at: number;
}

/** What a game day's record tells. Times are in milliseconds since `date`. */
export interface DayStory {
  readonly cluster: string;
  readonly rabbitmq: string;
  readonly date: string;
  readonly to: number;
  /** Their `leads` name queues by `queueId`. */
  readonly lanes: readonly Lane[];
  readonly faults: readonly FaultRecord[];
  readonly elections: readonly DayElection[];
  /** The quorum queues whose leaders are drawn, and how many others there are. */
  readonly queues: readonly Named[];
  readonly queuesLeftOut: number;
}

export function queueLabel({ vhost, name }: Named): string {
  return vhost === '/' ? name : `${name} (${vhost})`;
}

/** The day's queues as they were first seen, with those that a fault was aimed at first. */
export function queuesOfDay(day: Day): SeenQueue[] {
  const aimedAt = new Set(eventsOf(day, 'fault').flatMap(({ fault, args }) => queuesNamedBy(fault, args)));
  const rank = ({ name }: SeenQueue): number => (aimedAt.has(name) ? 0 : 1);
  return [...latestQueues(day.toReversed()).values()].sort(
    (a, b) => rank(a) - rank(b) || queueId(a).localeCompare(queueId(b)),
  );
}

/** A look corrects the lanes for what no command did, such as a crash. */
function takeStates(lanes: Lanes, { states, serving }: DayEventOf<'seen'>, t: number): void {
  for (const { node, life } of lanes.all) {
    const isDrawnDown = life.at(-1)?.state === 'down';
    if (states[node] === 'down' && !isDrawnDown) lanes.take({ type: 'crashed', t, node, reason: '' });
    if (serving.includes(node) && isDrawnDown)
      lanes.take({ type: 'effect', t, step: null, fault: 'start', nodes: [node], proof: '' });
    if (serving.includes(node)) lanes.take({ type: 'ready', t, node });
  }
}

/** It goes on until `now`, if that is after its last event. */
export function storyOfDay(day: Day, now = 0): DayStory {
  const [{ cluster, settings, at: start }] = day;
  const quorum = queuesOfDay(day).filter(({ type }) => type === 'quorum');
  const queues = quorum.slice(0, MOST_QUEUES);
  const drawn = new Map<string, SeenQueue | undefined>(queues.map((queue) => [queueId(queue), undefined]));
  const lanes = new Lanes(nodeNames(settings.nodes));
  const faults = new FaultLog();
  const elections = new Map<string, DayElection>();
  let to = Math.max(1000, now - start);
  for (const event of day) {
    const t = Math.max(0, event.at - start);
    to = Math.max(to, t);
    if (event.type === 'begin') faults.begin({ ...event, t });
    else if (event.type === 'effect') faults.effect({ ...event, t });
    else if (event.type === 'ready') faults.ready({ ...event, t });
    if (event.type === 'begin' || event.type === 'effect' || event.type === 'ready') lanes.take({ ...event, t });
    else if (event.type === 'elected') {
      const { vhost, name, node, term } = event;
      // A queue's first election is only its beginning.
      if (term > 1) elections.set(term + queueId(event), { vhost, name, node, term, at: t });
      if (drawn.has(queueId(event))) lanes.take({ type: 'elected', t, queue: queueId(event), node, term });
    } else if (event.type === 'seen') {
      for (const queue of event.queues) if (drawn.has(queueId(queue))) drawn.set(queueId(queue), queue);
      takeStates(lanes, event, t);
      for (const [queue, seen] of drawn)
        if (seen?.leader) lanes.take({ type: 'elected', t, queue, node: seen.leader, term: seen.term });
    }
  }
  return {
    cluster,
    rabbitmq: settings.rabbitmq,
    date: new Date(start).toISOString(),
    to,
    lanes: lanes.all,
    faults: faults.all,
    elections: [...elections.values()],
    queues,
    queuesLeftOut: quorum.length - queues.length,
  };
}
