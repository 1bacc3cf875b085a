// Which messages each queue gets in the rehearsal of a plan.

import { timeSpan } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { queueKindOf, type ResolvedQueue } from '../../../definitions/model/queue.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { Labels } from '../../../scenario/labels.js';
import { MESSAGE_BYTES, SHORT_MS } from '../rehearsal/sample.js';
import { modelOf, type Production } from './production.js';
import { type Nature, type Traces, tracesOf } from './traces.js';
import { Ways } from './ways.js';

export const BATCH = 20;
export const RATE = 5;
/** Each takes two connections, which all move at once when their node stops. */
const MOST_BUSY = 20;
/** Of those, each that gets its messages through an exchange takes two steps in every stage. */
const MOST_ROUTED = 5;
/** Longer than a rehearsal takes. */
const LONG_MS = 7_200_000;
/** What a busy queue must have room for while its consumer reconnects. */
const ROOM = 1000;

export interface TrafficQueue extends Named {
  readonly label: string;
  /**
   * `busy` has a publisher and a consumer. `resting` gets a batch at the start, which must be there after each stage.
   * `drifting` gets the same, but its count may change. `passing` gets a batch for its move alone.
   */
  readonly role: 'busy' | 'resting' | 'drifting' | 'passing' | 'idle';
  /** Why an idle queue gets no messages. */
  readonly reason?: string;
  /** It must be there at the end. */
  readonly lasts: boolean;
  readonly moves: boolean;
  /** The lab's consumers may empty it. They leave a stream, and what a shovel or a service reads. */
  readonly isRead: boolean;
  /** Its deliveries are compared with today's, or a service's messages in it are counted. */
  readonly isFollowed: boolean;
  /** The binding by which a busy queue gets its messages. With none, they come by its name. */
  readonly entry?: { readonly exchange: string; readonly routingKey: string };
}

export interface Traffic {
  readonly queues: readonly TrafficQueue[];
  readonly traces: Traces;
}

/** By label. */
interface ServiceQueues {
  readonly queues: readonly string[];
  readonly drained: readonly string[];
}

/** `after` has the queues of the corrected definitions, by id. */
export function trafficOf(
  production: Production,
  after: ReadonlyMap<string, ResolvedQueue>,
  service: ServiceQueues = { queues: [], drained: [] },
): Traffic {
  const model = modelOf(production);
  const { broker } = model;
  const ways = new Ways(model);
  const labels = new Labels(production);
  const modelled = labels.queues.map((written) => ({
    written,
    queue: broker.queues.get(idOf(written)) as ResolvedQueue,
  }));
  const moves = (queue: ResolvedQueue): boolean =>
    queue.type === 'classic' && after.get(idOf(queue))?.type === 'quorum';
  const lasting = new Set(
    modelled.flatMap(({ written: { durable, exclusive, autoDelete }, queue }) =>
      (durable || moves(queue)) && !exclusive && !autoDelete && (queue.expiresMs ?? Infinity) >= LONG_MS ? [queue] : [],
    ),
  );
  const ttlOf = ({ messageTtlMs }: ResolvedQueue): number => messageTtlMs ?? Infinity;
  const capacityOf = ({ type, maxLength = Infinity, maxLengthBytes = Infinity }: ResolvedQueue): number =>
    Math.min(maxLength, maxLengthBytes / (MESSAGE_BYTES + (type === 'stream' ? 1000 : 0)));
  const waits = (queue: ResolvedQueue): boolean =>
    ttlOf(queue) >= LONG_MS || (moves(queue) && ttlOf(queue) >= SHORT_MS);
  const behind = (queues: readonly ResolvedQueue[]): Set<ResolvedQueue> =>
    new Set(ways.onward(queues.map((queue) => ({ queue, key: undefined }))).map(({ queue }) => queue));
  const called = (some: readonly string[]): ResolvedQueue[] =>
    modelled.flatMap(({ written, queue }) => (some.includes(written.label) ? queue : []));
  const [services, drained] = [behind(called(service.queues)), new Set(called(service.drained))];
  const isShovelled = (queue: ResolvedQueue): boolean => ways.shovels.has(idOf(queue));
  const natures = modelled.map(({ written: { label }, queue }): [ResolvedQueue, Nature] => [
    queue,
    {
      ...{ label, lasts: lasting.has(queue), waits: waits(queue), room: capacityOf(queue) },
      insists: [queue, after.get(idOf(queue))].some((each) => each?.deadLettering?.strategy === 'at-least-once'),
      isServices: services.has(queue) && !drained.has(queue),
    },
  ]);
  const traces = tracesOf(model, ways, new Map(natures));
  const compared = new Set([...traces.byVhost.values()].flatMap(({ compare }) => compare));
  const roomOf = (queue: ResolvedQueue): number => capacityOf(queue) - (traces.loads.get(queue) ?? 0);
  const shovelled = modelled.flatMap(({ queue: source }) =>
    ways.shovelled({ queue: source, key: undefined }).map(({ queue }) => ({ source, queue })),
  );
  // The readers of another vhost come to these, while this one's applications are at work.
  const shared = behind(shovelled.flatMap(({ source, queue }) => (source.vhost === queue.vhost ? [] : queue)));

  // A stream is read only at the end, so it needs room for everything. Of each kind, some queues are left to rest.
  const canBeBusy = (queue: ResolvedQueue): boolean =>
    lasting.has(queue) &&
    !services.has(queue) &&
    !isShovelled(queue) &&
    !shared.has(queue) &&
    (queue.type === 'stream' ? ttlOf(queue) >= LONG_MS && roomOf(queue) >= 50 * ROOM : roomOf(queue) >= ROOM) &&
    waits(queue);
  const kinds = grouped(
    modelled.map(({ queue }) => queue).filter(canBeBusy),
    (queue) => `${moves(queue)} ${queueKindOf(queue)} ${queue.vhost}`,
  );
  const ranked = [...kinds.values()].flatMap((alike) =>
    alike.slice(0, Math.ceil(alike.length / 2)).map((queue, rank) => ({ queue, rank })),
  );
  const chosen = ranked.sort((a, b) => a.rank - b.rank).slice(0, MOST_BUSY);
  const busy = new Set(chosen.map(({ queue }) => queue));
  // While a classic queue's node is down, the broker may know none of its bindings.
  const entries = [...busy].flatMap((queue) => {
    const label = labels.named(queue.vhost, queue.name)?.label;
    const binding = production.bindings?.find(({ queue: to, exchange, routingKey }) => {
      if (to !== label) return false;
      const { queues, isCertain } = ways.route(queue.vhost, labels.exchange(exchange).name, routingKey);
      return isCertain && queues.length === 1 && queues[0] === queue;
    });
    const isReplicated = moves(queue) || queue.type === 'quorum';
    return binding && isReplicated
      ? [[queue, { exchange: binding.exchange, routingKey: binding.routingKey }] as const]
      : [];
  });
  const routed = new Map(entries.slice(0, MOST_ROUTED));

  const roleOf = (queue: ResolvedQueue): Pick<TrafficQueue, 'role' | 'reason'> => {
    if (!lasting.has(queue)) return { role: 'idle', reason: 'it is not meant to outlast a restart or a pause' };
    if (services.has(queue)) return { role: 'idle', reason: "the service's messages may come to it" };
    if (isShovelled(queue)) return { role: 'idle', reason: 'a shovel empties it' };
    if (busy.has(queue)) return { role: 'busy' };
    if (roomOf(queue) < BATCH) return { role: 'idle', reason: 'its length limit would drop messages by design' };
    if (ttlOf(queue) >= LONG_MS) return { role: shared.has(queue) || queue.type === 'stream' ? 'drifting' : 'resting' };
    if (moves(queue) && ttlOf(queue) >= SHORT_MS) return { role: 'passing' };
    return { role: 'idle', reason: `its time to live of ${timeSpan(ttlOf(queue))} would drop messages by design` };
  };
  const leadsOn = (queue: ResolvedQueue): boolean =>
    isShovelled(queue) || (model.deadLetters.get(queue)?.deadEnd === undefined && queue.deadLettering !== undefined);
  const passed = new Set([...traces.byVhost.values()].flatMap(({ through = [] }) => through));
  const queues = modelled.map(({ written: { label, vhost, name }, queue }): TrafficQueue => {
    const entry = routed.get(queue);
    return {
      ...{ label, vhost, name, lasts: lasting.has(queue), moves: moves(queue) },
      isRead: queue.type !== 'stream' && !isShovelled(queue) && (!services.has(queue) || drained.has(queue)),
      isFollowed: compared.has(label) || (passed.has(label) && leadsOn(queue)) || service.queues.includes(label),
      ...roleOf(queue),
      ...(entry && { entry }),
    };
  });
  return { queues, traces };
}
