// The true cause of each loss, from how the broker's ledger says that the copy ended. Nothing here reads the history.

import { reachOf } from './look-alikes.js';

const BY_END = {
  purged: 'purged',
  deleted: 'queue-gone',
  transient: 'not-persistent',
  autoAcked: 'auto-ack',
  deliveryLimit: 'delivery-limit',
  maxlen: 'length-limit',
  expired: 'expired',
  down: 'dead-letter-dropped',
  // These two are planted, and nothing that RabbitMQ documents explains them.
  vanished: 'unknown',
  droppedDeadLetter: 'unknown',
};

/** A stream counts nothing. So its oldest messages, missing when it may have closed a segment, look like retention. */
function looksLikeRetention(queue, { tries: [{ sentAt }] }, { queues, stays }) {
  const { segmentBytes, ttl, maxBytes } = queues.get(queue);
  const isKeptEarlier = ({ end, previous, copy: { message } }) =>
    end === 'acked' &&
    !previous &&
    message.tries.length === 1 &&
    message.tries[0].answer === 'confirmed' &&
    message.tries[0].answeredAt < sentAt - 1;
  if (!(segmentBytes < 1e6) || stays.some((stay) => stay.queue === queue && isKeptEarlier(stay))) return [];
  return [maxBytes && 'length-limit', ttl < 60_000 && 'expired'].filter(Boolean);
}

/** The brokers count each lap of a cycle as a drop, so the counts do not show which laps were a copy's last. */
function limitsInCycles(reach, { queues, stays }) {
  const isInCycle = (label) =>
    reach.has(label) && reachOf(queues.get(label).deadLetter, { queues, shovels: [] }).has(label);
  return stays.flatMap(({ queue, end }) =>
    ['maxlen', 'expired'].includes(end) && isInCycle(queue) ? [BY_END[end]] : [],
  );
}

/** The first is what ended the copy. The others are as true. */
function causesOf({ end, came, queue, whyRefused }, message, broker) {
  const { deletedAt = Infinity } = broker.queues.get(queue);
  if (end === 'endlessCycle') return [BY_END[came]];
  if (end === 'droppedDeadLetter' && deletedAt < Infinity) return ['unknown', 'unroutable'];
  if (end === 'refusedDeadLetter') return whyRefused === 'queue-gone' ? [whyRefused, 'unroutable'] : [whyRefused];
  if (end === 'neverArrived') {
    const isConfirmed = message.tries.some(({ answer }) => answer === 'confirmed');
    if (!isConfirmed && message.routedTo.has(queue)) return ['unconfirmed'];
    return [deletedAt <= message.tries.at(-1).answeredAt ? 'queue-gone' : 'unroutable'];
  }
  return [BY_END[end] ?? 'unknown'];
}

/**
 * One lost copy: its `cause`, and `anyway` all that it may be given. No history shows that a copy was gone already
 * when something came that could have taken it, such as a purge, so that is no wrong cause.
 */
export function lossOf({ origin, message, journeys }, broker) {
  const causes = journeys.flatMap((journey) => causesOf(journey.at(-1), message, broker));
  const reach = reachOf(origin, broker);
  const isReached = ({ queue, end }) =>
    end === 'down' ? [...reach].some((each) => broker.queues.get(each).deadLetter === queue) : reach.has(queue);
  const later = broker.sweeps.filter(
    (sweep) =>
      isReached(sweep) && sweep.at >= message.tries[0].sentAt && !(sweep.end === 'transient' && message.isPersistent),
  );
  const anyway = new Set([
    ...causes,
    ...later.map(({ end }) => BY_END[end]),
    ...limitsInCycles(reach, broker),
    ...[...reach].flatMap((queue) => looksLikeRetention(queue, message, broker)),
  ]);
  if (!message.tries.some(({ answer }) => answer === 'confirmed')) anyway.add('unconfirmed');
  return { cause: causes[0], anyway };
}

/** By cause, the drops of duplicates and of unclaimed copies. The brokers count them like those of lost copies. */
export function spareDrops({ stays, queues }, lostByQueue) {
  // What a stream drops is in no count, so it takes nothing from one.
  const lost = Object.entries(lostByQueue).flatMap(([queue, copies]) =>
    queues.get(queue).type === 'stream' ? [] : copies,
  );
  const drops = stays.filter(({ queue }) => queues.get(queue).type !== 'stream' && !queues.get(queue).deadLetter);
  const spare = (end) =>
    drops.filter((stay) => stay.end === end).length - lost.filter(({ cause }) => cause === BY_END[end]).length;
  return Object.fromEntries(
    ['maxlen', 'expired', 'deliveryLimit'].map((end) => [BY_END[end], Math.max(0, spare(end))]),
  );
}

/** The causes that a result gives to more of a queue's copies than they can be true of. */
export function wrongCauses(label, lost, { losses }, margin, spare) {
  return losses.flatMap(({ cause, count }) => {
    const most = lost.filter(({ anyway }) => anyway.has(cause)).length;
    if (cause === 'unknown' || count <= most + margin + (spare[cause] ?? 0)) return [];
    return [{ kind: `cause ${cause}`, text: `${label} lost at most ${most} as ${cause}, not ${count}` }];
  });
}

/** For each true cause, how many of a queue's copies had it, and how many of those the result named. */
export function namedCauses(lost, { losses }) {
  const counts = new Map();
  for (const { cause } of lost) counts.set(cause, (counts.get(cause) ?? 0) + 1);
  return [...counts].map(([cause, copies]) => ({
    cause,
    copies,
    named: Math.min(copies, losses.find((loss) => loss.cause === cause)?.count ?? 0),
  }));
}
