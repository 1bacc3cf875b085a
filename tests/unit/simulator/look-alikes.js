// A shovel adds no header. So when two copies of a message can meet through one, and one of them goes missing or comes
// twice, no history shows which it was. The counts may then be off by those copies. The verdicts may not.

/** The queues that a copy in this one may ever be in. */
export function reachOf(label, broker, reach = new Set()) {
  if (label === undefined || reach.has(label)) return reach;
  reach.add(label);
  const onward = broker.shovels.filter(({ from }) => from === label).map(({ to }) => to);
  for (const next of [broker.queues.get(label).deadLetter, ...onward]) reachOf(next, broker, reach);
  return reach;
}

/** `copies` are one message's, each as `{ origin, isClaimed, journeys }`. Adds to the leeway of queues and of the total. */
export function allowForLookAlikes(leeway, copies, broker) {
  const reach = (copy) => reachOf(copy.origin, broker);
  const joins = (one, other) => broker.shovels.some(({ from, to }) => reach(one).has(from) && reach(other).has(to));
  const alike = copies.filter((one) =>
    copies.some((other) => one !== other && (joins(one, other) || joins(other, one))),
  );
  const settles = ({ reply }) => reply === 'ack' || reply === 'reject';
  const isSettled = ({ replies }) => replies.some(settles);
  const lostReply = ({ replies, end }) =>
    replies.filter(settles).length > (['acked', 'autoAcked', 'rejected'].includes(end) ? 1 : 0);
  const isRepeated = alike.some(({ journeys }) => journeys.length > 1 || journeys[0].some(lostReply));
  const lasts = alike.map(({ journeys }) => journeys[0].at(-1));
  const differ = (values) => new Set(values).size > 1;
  // If only one of them was claimed, it matters which of them met which end.
  const isLopsided = differ(alike.map(({ isClaimed }) => isClaimed)) && differ(lasts.map(({ end }) => end));
  if (!isRepeated && !isLopsided && lasts.every(isSettled)) return;
  for (const queue of new Set(alike.flatMap((copy) => [...reach(copy)]))) leeway.queues[queue] += alike.length;
  if (isRepeated || alike.some(({ isClaimed }) => !isClaimed)) leeway.total += alike.length;
}
