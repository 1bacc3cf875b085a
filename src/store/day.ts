// The record of a game day: what was done to a standing cluster, by any number of commands, one event a line.
import { appendFileSync, existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { causeOf, EnvironmentError, UsageError } from '../base/errors.js';
import { readText } from '../base/text-file.js';
import type { EventData } from '../history/events.js';
import type { Asked, Stopped } from '../history/lasting.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import type { Named } from '../rabbitmq/resources.js';
import type { ClusterSettings } from '../scenario/cluster.js';
import { type Fault, isFault, type NodeState, queueOf, targetsOf } from '../scenario/faults.js';

export const DAY_FORMAT = 1;
const FILE = 'day.jsonl';
const MAX_MEGABYTES = 200;

export interface SeenQueue extends Named {
  readonly type: QueueType;
  readonly members: readonly string[];
  readonly leader: string | null;
  readonly term: number;
}

export type DayEventData =
  | { type: 'day'; format: number; cluster: string; settings: ClusterSettings & { rabbitmq: string } }
  /** `vhost` is that of the queues that its targets name. */
  | (Asked & { vhost?: string | undefined })
  | Extract<EventData, { type: 'begin' | 'effect' | 'ready' }>
  /** The nodes were looked at, and their logs read. `serving` answered, and `queues` are those that had changed. */
  | { type: 'seen'; states: Record<string, NodeState>; serving: string[]; queues: SeenQueue[] }
  | ({ type: 'elected'; node: string; term: number } & Named)
  /** One of RabbitMQ's tools began. It has no `ctlDone` if its command was interrupted. */
  | { type: 'ctl'; step: number; node: string; run: string[] }
  | { type: 'ctlDone'; step: number; node: string; exitCode: number; output: string }
  | Stopped
  | { type: 'down' };

/** `at` is in milliseconds since 1970, because processes share no other clock. */
export type DayEvent = DayEventData & { at: number };
export type DayEventOf<Type extends DayEvent['type']> = Extract<DayEvent, { type: Type }>;

/** In the order of time. */
export type Day = readonly [DayEventOf<'day'>, ...DayEvent[]];

export function isDayFolder(folder: string): boolean {
  return existsSync(join(folder, FILE));
}

/** Each write begins a line, so one that a crash cut short spoils no other. */
export function appendToDay(folder: string, events: readonly DayEvent[]): void {
  try {
    mkdirSync(folder, { recursive: true });
    appendFileSync(join(folder, FILE), events.map((event) => `\n${JSON.stringify(event)}`).join(''));
  } catch (error) {
    throw new EnvironmentError(`cannot write ${join(folder, FILE)}: ${causeOf(error)}`);
  }
}

function eventIn(line: string): DayEvent[] {
  try {
    const event = JSON.parse(line) as DayEvent;
    return Number.isFinite(event.at) && (!('fault' in event) || isFault(event.fault)) ? [event] : [];
  } catch {
    return [];
  }
}

/** The day with more events in it, each in its place. */
export function merged([first, ...rest]: Day, more: readonly DayEvent[]): Day {
  return [first, ...[...rest, ...more].sort((a, b) => a.at - b.at)];
}

/** `unreadable` counts the lines that hold no event. */
export function readDay(folder: string): { day: Day; unreadable: number } {
  const file = join(folder, FILE);
  const lines = readText(file, MAX_MEGABYTES).split('\n').filter(Boolean);
  const [first, ...rest] = lines.flatMap(eventIn);
  if (first?.type !== 'day') throw new UsageError(`${file} is not the record of a game day`);
  if (first.format !== DAY_FORMAT) throw new UsageError(`${file} is in format ${first.format}: upgrade quorum-lab`);
  return { day: merged([first], rest), unreadable: lines.length - rest.length - 1 };
}

export function eventsOf<Type extends DayEvent['type']>(day: readonly DayEvent[], type: Type): DayEventOf<Type>[] {
  return day.filter((event): event is DayEventOf<Type> => event.type === type);
}

export function endOfTool(day: Day, { step, node }: DayEventOf<'ctl'>): DayEventOf<'ctlDone'> | undefined {
  return eventsOf(day, 'ctlDone').find((each) => each.step === step && each.node === node);
}

export function queueId({ vhost, name }: Named): string {
  return JSON.stringify([vhost, name]);
}

/** Each queue that the day has met, as it was last seen. */
export function latestQueues(day: readonly DayEvent[]): Map<string, SeenQueue> {
  return new Map(eventsOf(day, 'seen').flatMap(({ queues }) => queues.map((queue) => [queueId(queue), queue])));
}

/** The queues whose leader or follower the fault is aimed at. */
export function queuesNamedBy(fault: Fault, args: unknown): string[] {
  const inTargets = targetsOf(fault, args).flatMap(({ target }) => {
    if ('leader' in target) return target.leader;
    return 'follower' in target ? target.follower : [];
  });
  return inTargets.concat(queueOf(fault, args)?.key ?? []);
}
