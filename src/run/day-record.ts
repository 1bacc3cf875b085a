import { isDeepStrictEqual, stripVTControlCharacters } from 'node:util';
import { concealed } from '../base/secrets/conceal.js';
import { settleAll } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import { electionIn, timeOf } from '../cluster/log.js';
import { pollQueues } from '../cluster/queues.js';
import { ANSWER_MS } from '../cluster/within.js';
import type { InjectorOptions } from '../faults/injector.js';
import { lastingAfter } from '../history/lasting.js';
import { cachePath } from '../runtime/cache.js';
import { FAULTS } from '../scenario/faults.js';
import {
  appendToDay,
  DAY_FORMAT,
  type Day,
  type DayEvent,
  type DayEventData,
  type DayEventOf,
  eventsOf,
  isDayFolder,
  latestQueues,
  queueId,
  readDay,
  type SeenQueue,
} from '../store/day.js';

/** The logs are read again from this long before the last look, since the engine may have another clock. */
const OVERLAP_MS = 60_000;

export type FaultEffect = Pick<DayEventOf<'effect'>, 'fault' | 'nodes' | 'proof'>;

/** It outlives the cluster. */
export function dayFolder(id: string): string {
  return cachePath('days', id);
}

/** A repair that failed on one node, or whose command was killed, has brought the others back without a record. */
export function unrecordedRepairs(day: Day, running: readonly string[], at: number): DayEvent[] {
  const lasting = lastingAfter(day);
  return (['start', 'resume'] as const).flatMap((fault): DayEvent[] => {
    const away = lasting.filter((each) => FAULTS[each.fault].undoneBy === fault).flatMap(({ nodes }) => nodes);
    const nodes = running.filter((node) => away.includes(node));
    if (nodes.length === 0) return [];
    const about = { at, step: null, fault, nodes };
    return [
      { type: 'begin', ...about },
      { type: 'effect', ...about, proof: 'found running by the next command' },
    ];
  });
}

/** Writes what is done to a cluster, and what is seen of it. Only the command whose turn it is may write. */
export class DayRecord {
  readonly folder: string;
  /** Hears each fault and repair of this process take effect. */
  onEffect: ((effect: FaultEffect) => void) | undefined;

  constructor(readonly cluster: Cluster) {
    this.folder = dayFolder(cluster.id);
  }

  #opening(): Day[0] {
    const { id, plan, rabbitmq = plan.rabbitmq } = this.cluster;
    const { definitions: _, ...settings } = plan.settings;
    const { cluster } = concealed({ cluster: { ...settings, rabbitmq } });
    return { type: 'day', at: Date.now(), format: DAY_FORMAT, cluster: id, settings: cluster };
  }

  read(): Day {
    return isDayFolder(this.folder) ? readDay(this.folder).day : [this.#opening()];
  }

  #append(events: readonly DayEvent[]): void {
    appendToDay(this.folder, isDayFolder(this.folder) ? events : [this.#opening(), ...events]);
  }

  add(event: DayEventData): void {
    this.#append([{ ...event, at: Date.now() }]);
  }

  nextStep(): number {
    return 1 + this.read().reduce((last, event) => Math.max(last, ('step' in event && event.step) || 0), 0);
  }

  listeners(vhost?: string): Pick<InjectorOptions, 'record' | 'ledger'> {
    return {
      record: (event) => {
        if (event.type === 'begin' || event.type === 'ready') this.add(event);
        if (event.type === 'effect') this.onEffect?.(event);
      },
      ledger: {
        add: (event) => this.add(event.type === 'fault' ? { ...event, vhost } : event),
        read: () => this.read(),
      },
    };
  }

  /** The elections in the brokers' logs that the day does not have. So none is missed while no command runs. */
  async #electionsAfter(day: Day): Promise<DayEvent[]> {
    const since = (eventsOf(day, 'seen').at(-1)?.at ?? day[0].at) - OVERLAP_MS;
    const known = new Set(eventsOf(day, 'elected').map((each) => `${each.term} ${each.node} ${queueId(each)}`));
    const found: DayEvent[] = [];
    const withLogs = this.cluster.nodes.filter(({ state }) => state !== 'destroyed');
    await settleAll(
      withLogs.map(async ({ name: node, machine }) => {
        const log = await machine.readLog({ since, follow: false }, (coloured) => {
          const line = stripVTControlCharacters(coloured);
          const won = electionIn(line);
          if (won && !known.has(`${won.term} ${node} ${queueId(won)}`))
            found.push({ type: 'elected', at: timeOf(line), node, ...won });
        });
        await log.ended;
      }),
    );
    return found;
  }

  /**
   * What there is to add to the day, given the queues as they are now and the nodes that told of them. `at` is when the
   * look began: dated later, it could contradict a fault that came in the meantime.
   */
  async newsOf(day: Day, now: readonly SeenQueue[], serving: string[], at: number): Promise<DayEvent[]> {
    const last = latestQueues(day);
    const queues = now
      .map(({ vhost, name, type, members, leader, term }) => ({ vhost, name, type, members, leader, term }))
      .filter((queue) => !isDeepStrictEqual(queue, last.get(queueId(queue))));
    const states = Object.fromEntries(this.cluster.nodes.map(({ name, state }) => [name, state]));
    const seen: DayEvent = { type: 'seen', at, states, serving, queues };
    return [...(await this.#electionsAfter(day)), seen];
  }

  /** Looks at the cluster, and writes nothing. */
  async observe(day: Day, signal: AbortSignal): Promise<DayEvent[]> {
    const { cluster } = this;
    const at = Date.now();
    await cluster.refresh();
    const { queues, silent } = await pollQueues(cluster, signal, ANSWER_MS);
    // A node that another command started may still be waiting for its peers.
    for (const name of silent) cluster.node(name).isReady = false;
    const serving = cluster.running.map(({ name }) => name).filter((name) => !silent.includes(name));
    return this.newsOf(
      day,
      queues.map(({ leader = null, ...queue }) => ({ ...queue, leader })),
      serving,
      at,
    );
  }

  /** Records the nodes, queues and leaders as they are, and the elections since the last look. */
  async look(signal: AbortSignal): Promise<void> {
    const day = this.read();
    const at = Date.now();
    const news = await this.observe(day, signal);
    const running = this.cluster.running.map(({ name }) => name);
    this.#append([...unrecordedRepairs(day, running, at), ...news]);
  }
}
