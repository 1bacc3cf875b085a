// The true counts, from the broker's ledger of where each physical message went. Nothing here reads the history.

const DEATHS = ['rejected', 'expired', 'maxlen', 'deliveryLimit'];
/** Of the physical duplicates of one copy, the best fate in a queue counts. `dropped` is by a TTL or a length limit. */
const FATES = ['lost', 'dropped', 'discarded', 'processed'];

const acksIn = ({ replies }) => replies.filter(({ reply }) => reply === 'ack').length;
const isClaimed = ({ tries }) => tries.some(({ answer }) => answer === 'confirmed' || answer === 'written');

/** Each physical message's stays, from its publish to its last. */
function journeysOf({ stays, queues }) {
  const followed = new Set(stays.map(({ previous }) => previous));
  const hasMovedOn = (stay) =>
    DEATHS.includes(stay.end) ? queues.get(stay.queue).deadLetter : stay.end === 'acked' && followed.has(stay);
  const journeyTo = (stay) => (stay ? [...journeyTo(stay.previous), stay] : []);
  return stays.filter((stay) => !hasMovedOn(stay)).map(journeyTo);
}

/** One journey's fate in each queue, as far as its stay number `last`. */
function fatesUpTo(journey, last, queues) {
  const fates = new Map();
  const book = (queue, fate) => fates.get(queue) === 'processed' || fates.set(queue, fate);
  const absence = ['expired', 'maxlen'].includes(journey.at(-1).end) ? 'dropped' : 'lost';
  for (const [index, stay] of journey.slice(0, last + 1).entries()) {
    const isRejected = stay.replies.at(-1)?.reply === 'reject';
    const { deadLetter } = queues.get(stay.queue);
    if (acksIn(stay) > 0) book(stay.queue, 'processed');
    if (index < last) book(stay.queue, journey[index + 1].came === 'shovelled' ? 'processed' : 'discarded');
    else book(stay.queue, isRejected ? 'discarded' : absence);
    if (index === last && isRejected && deadLetter) book(deadLetter, absence);
  }
  return fates;
}

function bestOf(allFates) {
  const best = new Map();
  for (const [queue, fate] of allFates.flatMap((fates) => [...fates]))
    if (FATES.indexOf(fate) > FATES.indexOf(best.get(queue))) best.set(queue, fate);
  return best;
}

function countAnswers(account, { tries }) {
  const answers = tries.map(({ answer }) => answer);
  account.attempted++;
  if (answers.includes('confirmed')) account.confirmed++;
  else if (answers.includes('written')) account.written++;
}

function countCopy(truth, { message, origin }, journeys, queues) {
  const claimed = isClaimed(message) && message.to.includes(origin);
  const lastSeen = (journey) =>
    Math.max(
      0,
      journey.findLastIndex(({ replies }) => replies.length > 0),
    );
  const booked = bestOf(journeys.map((journey) => fatesUpTo(journey, lastSeen(journey), queues)));
  const stays = [...new Set(journeys.flat())];
  const shovelled = new Set(
    journeys.flatMap((journey) => journey.slice(0, lastSeen(journey) + 1)).filter(({ came }) => came === 'shovelled'),
  );
  for (const [queue, fate] of booked) {
    const account = truth.accounts[queue];
    const acks = stays.reduce((sum, stay) => sum + (stay.queue === queue ? acksIn(stay) : 0), 0);
    const moves = [...shovelled].filter(({ previous }) => previous.queue === queue).length;
    account.duplicated += Math.max(0, acks + moves - 1);
    if (claimed) account.claimed++;
    if (fate === 'processed' && !claimed) account.recovered++;
    if (claimed || fate === 'processed' || fate === 'discarded') account[fate]++;
  }
  if (!claimed || ![...booked.values()].includes('lost')) return;
  for (const [queue, fate] of bestOf(journeys.map((journey) => fatesUpTo(journey, journey.length - 1, queues)))) {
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
  const blank = { attempted: 0, confirmed: 0, written: 0, claimed: 0, processed: 0, discarded: 0, lost: 0, dropped: 0 };
  const accounts = Object.fromEntries(
    [...broker.queues.keys()].map((queue) => [queue, { ...blank, duplicated: 0, recovered: 0, strayed: 0 }]),
  );
  const truth = { accounts, losses: new Set() };
  const byCopy = new Map();
  for (const journey of journeysOf(broker))
    byCopy.set(journey[0].copy, [...(byCopy.get(journey[0].copy) ?? []), journey]);
  for (const message of publishers.flatMap(({ messages }) => messages)) {
    for (const queue of message.to) {
      countAnswers(accounts[queue], message);
      if (!message.copies[queue])
        byCopy.set({ message, origin: queue }, [[{ queue, replies: [], end: 'neverArrived' }]]);
    }
  }
  for (const [copy, journeys] of byCopy) countCopy(truth, copy, journeys, broker.queues);
  return truth;
}
