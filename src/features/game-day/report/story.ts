import { listed } from '../../../base/formatting.js';
import { FaultLog } from '../../../check/fault-log.js';
import type { FaultRecord } from '../../../check/result.js';
import type { Named } from '../../../rabbitmq/resources.js';
import { type Lane, type LaneSpan, Lanes } from '../../../report/story/lanes.js';
import { eventOf } from '../../../report/story/narrative.js';
import { nodeNames } from '../../../scenario/schema.js';
import {
  type Day,
  type DayEventOf,
  endOfTool,
  eventsOf,
  latestQueues,
  queueId,
  queuesNamedBy,
  type SeenQueue,
} from '../../../store/day.js';
import { cutsOfDay, type Service, serviceOf } from './service.js';

const MOST_QUEUES = 8;

export interface DayElection extends Named {
  readonly node: string;
  readonly term: number;
  readonly at: number;
}

/** One of RabbitMQ's tools. The last three are null while it runs, and if its command was interrupted. */
export interface DayCommand {
  readonly node: string;
  readonly run: readonly string[];
  readonly begin: number;
  readonly end: number | null;
  readonly exitCode: number | null;
  readonly output: string | null;
}

/** What a game day's record tells. Times are in milliseconds since `date`. */
export interface DayStory {
  readonly cluster: string;
  readonly rabbitmq: string;
  readonly date: string;
  readonly to: number;
  readonly lanes: readonly Lane[];
  readonly faults: readonly FaultRecord[];
  readonly elections: readonly DayElection[];
  /** The last of the faults, if it is still being injected. */
  readonly underWay: FaultRecord | undefined;
  readonly commands: readonly DayCommand[];
  /** The queues that are drawn, and how many others there are. */
  readonly queues: readonly (SeenQueue & { readonly service: readonly LaneSpan<Service>[] })[];
  readonly queuesLeftOut: number;
}

export function faultText({ underWay }: DayStory, fault: FaultRecord): string {
  return fault === underWay ? `${fault.fault} ${listed(fault.nodes)} is under way` : eventOf(fault);
}

export function queueLabel({ vhost, name }: Named): string {
  return vhost === '/' ? name : `${name} (${vhost})`;
}

/** Tells the queues that a fault was aimed at, or that a tool was given, also within an Erlang expression. */
function namedOn(day: Day): (queue: Named) => boolean {
  const words = eventsOf(day, 'ctl').flatMap(({ run }) => run.slice(1));
  const names = new Set([
    ...eventsOf(day, 'fault').flatMap(({ fault, args }) => queuesNamedBy(fault, args)),
    ...words.flatMap((word) => [word, ...word.split(/["']|%2F_/)]),
  ]);
  return ({ name }) => names.has(name);
}

/** The day's queues as they were first seen, with those that a fault or a tool named first. */
export function queuesOfDay(day: Day): SeenQueue[] {
  const isNamed = namedOn(day);
  const rank = (queue: SeenQueue): number => (isNamed(queue) ? 0 : 1);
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

function commandsOf(day: Day): DayCommand[] {
  return eventsOf(day, 'ctl').map((event) => {
    const { at, exitCode = null, output = null } = endOfTool(day, event) ?? {};
    const end = at === undefined ? null : at - day[0].at;
    return { node: event.node, run: event.run, begin: event.at - day[0].at, end, exitCode, output };
  });
}

/** It goes on until `now`, if that is after its last event. `isAtWork` says that the last fault's command still runs. */
export function storyOfDay(day: Day, now = 0, isAtWork = false): DayStory {
  const [{ cluster, settings, at: start }] = day;
  const isNamed = namedOn(day);
  const isMinor = (queue: SeenQueue): number => Number(queue.type === 'classic' && !isNamed(queue));
  const queues = queuesOfDay(day).sort((a, b) => isMinor(a) - isMinor(b));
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
    } else if (event.type === 'seen') takeStates(lanes, event, t);
    else if (event.type === 'stopped') {
      const stopped = lanes.all.filter(({ node, life }) => event.nodes.includes(node) && life.at(-1)?.state === 'up');
      for (const { node } of stopped) lanes.take({ type: 'crashed', t, node, reason: '' });
    }
  }
  const [cuts, last] = [cutsOfDay(day), faults.all.at(-1)];
  return {
    cluster,
    rabbitmq: settings.rabbitmq,
    date: new Date(start).toISOString(),
    to,
    lanes: lanes.all,
    faults: faults.all,
    elections: [...elections.values()],
    underWay: isAtWork && last?.effect === null ? last : undefined,
    commands: commandsOf(day),
    queues: queues
      .slice(0, MOST_QUEUES)
      .map((queue) => ({ ...queue, service: serviceOf(day, queue, lanes.all, cuts) })),
    queuesLeftOut: Math.max(0, queues.length - MOST_QUEUES),
  };
}
