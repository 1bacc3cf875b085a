// The true counts, from the broker's ledger of where each physical message went. Nothing here reads the history.

import { lossOf } from './causes.js';
import { allowForLookAlikes } from './look-alikes.js';

export const COUNTS = [
  ...['attempted', 'confirmed', 'refused', 'written', 'claimed'],
  ...['processed', 'discarded', 'lost', 'duplicated', 'recovered'],
];
const DEATHS = ['rejected', 'expired', 'maxlen', 'deliveryLimit'];
/** From the worst to the best. `dropped` is by a TTL or a length limit. */
const FATES = ['lost', 'dropped', 'discarded', 'processed'];

const acksIn = ({ replies }) => replies.filter(({ reply }) => reply === 'ack').length;

/** Each physical message's stays, from its publish to its last. */
function journeysOf({ stays, queues }) {
  const followed = new Set(stays.map(({ previous }) => previous));
  const hasMovedOn = (stay) =>
    DEATHS.includes(stay.end)
      ? queues.get(stay.queue).deadLetter
      : stay.end === 'acked' && followed.has(stay) && acksIn(stay) === 0;
  const journeyTo = (stay) => (stay ? [...journeyTo(stay.previous), stay] : []);
  return stays.filter((stay) => !hasMovedOn(stay)).map(journeyTo);
}

/** How each stay of a journey ended, as far as its stay number `last`. A `lap` counts the stays in one queue. */
function endsUpTo(journey, last, queues) {
  const laps = new Map();
  const end = (queue, fate) => ({ queue, fate, lap: laps.set(queue, (laps.get(queue) ?? 0) + 1).get(queue) });
  const absence = ['expired', 'maxlen'].includes(journey.at(-1).end) ? 'dropped' : 'lost';
  return journey.slice(0, last + 1).flatMap((stay, index) => {
    const { deadLetter } = queues.get(stay.queue);
    const isProcessed = acksIn(stay) > 0 || (index < last && journey[index + 1].came === 'shovelled');
    const isRejected = index === last && stay.replies.at(-1)?.reply === 'reject';
    const own = end(stay.queue, isProcessed ? 'processed' : index < last || isRejected ? 'discarded' : absence);
    // A reject that the broker never heard still books the copy to the dead-letter queue, wherever it went instead.
    return isRejected && deadLetter ? [own, end(deadLetter, stay.end === 'rejected' ? absence : 'lost')] : [own];
  });
}

/** A copy's fate in each queue: processed if it ever was, and else the best that a duplicate met on the last lap. */
function fatesOf(ends) {
  const rank = ({ fate, lap }) => (fate === 'processed' ? Infinity : lap * FATES.length + FATES.indexOf(fate));
  const best = new Map();
  for (const end of ends) if (!best.has(end.queue) || rank(end) > rank(best.get(end.queue))) best.set(end.queue, end);
  return new Map([...best].map(([queue, { fate }]) => [queue, fate]));
}

function countAnswers(account, { tries }) {
  const answers = tries.map(({ answer }) => answer);
  account.attempted++;
  if (answers.includes('confirmed')) account.confirmed++;
  else if (answers.includes('written')) account.written++;
  else if (answers.every(Boolean)) account.refused++;
}

function countCopy(truth, copy, broker) {
  const { isClaimed, journeys } = copy;
  const { queues } = broker;
  const lastSeen = (journey) =>
    Math.max(
      0,
      journey.findLastIndex(({ replies }) => replies.length > 0),
    );
  const booked = fatesOf(journeys.flatMap((journey) => endsUpTo(journey, lastSeen(journey), queues)));
  const stays = [...new Set(journeys.flat())];
  for (const [queue, fate] of booked) {
    const account = truth.accounts[queue];
    const acks = stays.reduce((sum, stay) => sum + (stay.queue === queue ? acksIn(stay) : 0), 0);
    account.duplicated += Math.max(0, acks - 1);
    if (isClaimed) account.claimed++;
    if (fate === 'processed' && !isClaimed) account.recovered++;
    if (isClaimed || fate === 'processed' || fate === 'discarded') account[fate]++;
    if (isClaimed && (fate === 'lost' || fate === 'dropped')) truth.lost[queue].push(lossOf(copy, broker));
  }
  if (!isClaimed || ![...booked.values()].includes('lost')) return;
  for (const [queue, fate] of fatesOf(journeys.flatMap((journey) => endsUpTo(journey, journey.length - 1, queues)))) {
    const isUnseen = (journey) => journey.at(-1).queue === queue && lastSeen(journey) < journey.length - 1;
    if (fate !== 'lost') continue;
    if (booked.get(queue) !== 'lost' && journeys.some(isUnseen)) truth.accounts[queue].strayed++;
    for (const last of journeys.map((journey) => journey.at(-1))) if (last.queue === queue) truth.losses.add(last.end);
  }
}

/**
 * Each queue's account, and the causes of the losses. A loss is booked where the copy was last known to be. `strayed`
 * counts those that really were lost in this queue, but are booked to an earlier one, which they left unseen.
 */
export function truthOf({ broker, publishers }) {
  const each = (keys, make) => Object.fromEntries([...keys].map((key) => [key, make()]));
  const accounts = each(broker.queues.keys(), () => each([...COUNTS, 'dropped', 'strayed'], () => 0));
  const truth = {
    accounts,
    lost: each(broker.queues.keys(), () => []),
    losses: new Set(),
    leeway: { total: 0, queues: each(broker.queues.keys(), () => 0) },
  };
  const byCopy = new Map();
  for (const journey of journeysOf(broker))
    byCopy.set(journey[0].copy, [...(byCopy.get(journey[0].copy) ?? []), journey]);
  for (const message of publishers.flatMap(({ messages }) => messages)) {
    for (const queue of message.to) countAnswers(accounts[queue], message);
    if (message.tries.length === 0) continue;
    const isSafe = message.tries.some(({ answer }) => answer === 'confirmed' || answer === 'written');
    const copies = [...new Set([...message.to, ...message.routedTo])].map((origin) => ({
      origin,
      message,
      isClaimed: isSafe && message.to.includes(origin),
      journeys: byCopy.get(message.copies[origin]) ?? [[{ queue: origin, replies: [], end: 'neverArrived' }]],
    }));
    for (const copy of copies) countCopy(truth, copy, broker);
    allowForLookAlikes(truth.leeway, copies, broker);
  }
  return truth;
}
