// Which messages each queue gets in the rehearsal of a plan.
import { timeSpan } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { deadLetterRoute } from '../../../definitions/model/dead-letters.js';
import { queueKindOf, type ResolvedQueue } from '../../../definitions/model/queue.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { Labels } from '../../../scenario/labels.js';
import { MESSAGE_BYTES, SHORT_MS } from '../rehearsal/sample.js';
import { modelOf, type Production } from './production.js';

export const BATCH = 20;
export const RATE = 5;
/** Each takes two connections, which all move at once when their node stops. */
const MOST_BUSY = 20;
/** Longer than a rehearsal takes. */
const LONG_MS = 7_200_000;
/** What a busy queue must have room for while its consumer reconnects. */
const ROOM = 1000;

export interface TrafficQueue extends Named {
  readonly label: string;
  /**
   * `busy` has a publisher and a consumer. `resting` gets a batch at the start, which must be there after each stage.
   * `drifting` gets the same, but dead letters may change its count. `passing` gets a batch for its move alone.
   */
  readonly role: 'busy' | 'resting' | 'drifting' | 'passing' | 'idle';
  /** Why an idle queue gets no messages. */
  readonly reason?: string;
  /** It must be there at the end. */
  readonly lasts: boolean;
}

/** `after` has the queues of the corrected definitions, by id. */
export function trafficOf(
  production: Production,
  after: ReadonlyMap<string, Pick<ResolvedQueue, 'type'>>,
): TrafficQueue[] {
  const { broker } = modelOf(production);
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
  const roomOf = ({ type, maxLength = Infinity, maxLengthBytes = Infinity }: ResolvedQueue): number =>
    Math.min(maxLength, maxLengthBytes / (MESSAGE_BYTES + (type === 'stream' ? 1000 : 0)));
  const targetsOf = (queue: ResolvedQueue): readonly ResolvedQueue[] =>
    queue.deadLettering && ttlOf(queue) < LONG_MS ? deadLetterRoute(queue, queue.name, broker).queues : [];
  const keeps = (queue: ResolvedQueue): boolean =>
    lasting.has(queue) && ttlOf(queue) >= LONG_MS && roomOf(queue) >= ROOM;
  const handsOn = (queue: ResolvedQueue): boolean => targetsOf(queue).length > 0 && targetsOf(queue).every(keeps);
  const fed = new Set(modelled.flatMap(({ queue }) => targetsOf(queue)));

  // A stream is read only at the end, so it needs room for everything. Of each kind, some queues are left to rest.
  const canBeBusy = (queue: ResolvedQueue): boolean =>
    lasting.has(queue) &&
    (queue.type === 'stream' ? keeps(queue) && roomOf(queue) >= 50 * ROOM : roomOf(queue) >= ROOM) &&
    (ttlOf(queue) >= LONG_MS || (moves(queue) && ttlOf(queue) >= SHORT_MS));
  const kinds = grouped(
    modelled.map(({ queue }) => queue).filter(canBeBusy),
    (queue) => `${moves(queue)} ${queueKindOf(queue)} ${queue.vhost}`,
  );
  const ranked = [...kinds.values()].flatMap((alike) =>
    alike.slice(0, Math.ceil(alike.length / 2)).map((queue, rank) => ({ queue, rank })),
  );
  const chosen = ranked.sort((a, b) => a.rank - b.rank).slice(0, MOST_BUSY);
  const busy = new Set(chosen.map(({ queue }) => queue));

  const roleOf = (queue: ResolvedQueue): Pick<TrafficQueue, 'role' | 'reason'> => {
    if (!lasting.has(queue)) return { role: 'idle', reason: 'it is not meant to outlast a restart or a pause' };
    if (busy.has(queue)) return { role: 'busy' };
    if (roomOf(queue) < BATCH) return { role: 'idle', reason: 'its length limit would drop messages by design' };
    if (ttlOf(queue) >= LONG_MS) return { role: fed.has(queue) || queue.type === 'stream' ? 'drifting' : 'resting' };
    if (moves(queue) && ttlOf(queue) >= SHORT_MS) return { role: 'passing' };
    if (handsOn(queue)) return { role: 'drifting' };
    return { role: 'idle', reason: `its time to live of ${timeSpan(ttlOf(queue))} would drop messages by design` };
  };
  return modelled.map(({ written: { label, vhost, name }, queue }) => ({
    ...{ label, vhost, name, lasts: lasting.has(queue) },
    ...roleOf(queue),
  }));
}
